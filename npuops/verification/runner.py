"""Run a kernel on an operator's cases."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Sequence
from types import FrameType

from numpy.typing import DTypeLike

from .._util.shapes import as_choice
from ..chips import Chip, find_chip
from .case import Case
from .diagnosis import diagnosed
from .outcome import run_case
from .results import Verification
from .standards import STANDARDS
from .suite import Names, Operator, cases, operator_name
from .tensors import check_device

_QUIET_SECONDS = 2  # A run that ends sooner shows no progress bar.


def verify(
    function: Callable[..., object],
    operator: Operator,
    dtypes: DTypeLike | Sequence[DTypeLike] | None = None,
    device: str | None = None,
    *,
    standard: str | None = None,
    chip: str | Chip | None = None,
    only: Names | None = None,
    skip: Names = (),
    seed: int = 0,
    progress: bool | None = None,
) -> Verification:
    """Run a kernel on an operator's edge cases, and name what is wrong with it.

    Parameters
    ----------
    function : callable
        The kernel. It gets the operator's arrays by position, and all of its options (`dim`,
        `keepdim`, `reduction`, `log_target`, `blank`, `zero_infinity`) by keyword. It returns the
        input's dtype, and may raise NotImplementedError to skip a case.
    operator : function or str
        `npuops.sum`, `logsumexp`, `reciprocal`, `kl_div`, `ctc_loss` or `ctc_loss_and_grad`.
    dtypes : dtype or sequence of dtype, optional
        By default float32, float16 and bfloat16.
    device : str, optional
        With "cpu", "npu" and so on, the kernel gets torch tensors there instead of NumPy arrays.
    standard : {"cann", "cann_9", "torch_npu", "msprobe"}, optional
        A vendor's rule. By default the limit is what float32 arithmetic costs on each case.
    chip : str or Chip, optional
        On a chip that saturates, float16 has ±65504 for an overflow, and 0 for NaN.
    only, skip, seed
        Which cases to run, as for `npuops.cases`. `only` also takes a `Case`.
    progress : bool, optional
        Whether a long run shows a progress bar. By default it does in a terminal and in Jupyter.

    Returns
    -------
    Verification

    Examples
    --------
    >>> def forgetful(x, dim, keepdim):
    ...     return npuops.reference.sum(x, dim).astype(x.dtype)
    >>> report = npuops.verify(forgetful, npuops.sum, dtypes=["float16"])
    >>> report.passed, report.failures[0].cause
    (False, 'keepdim')
    """
    if not callable(function):
        raise TypeError(f"the kernel is a {type(function).__name__}; pass a function")
    name = operator_name(operator)
    check_rule(standard, chip)
    if device is not None:
        check_device(device := str(device))
    if isinstance(only, Case) and only.operator == name:
        chosen = [only]
    else:
        chosen = cases(name, dtypes, only=only, skip=skip, seed=seed)
    outcomes = [
        run_case(function, case, device, standard, chip) for case in with_bar(chosen, progress)
    ]
    kernel = _name_of(function, sys._getframe(1))
    settings = {"device": device, "standard": standard, "chip": chip and str(chip), "seed": seed}

    def repeat(case: Case) -> str:
        words = [kernel, f"npuops.{name}", repr(case.dtype.name), f"only={case.name!r}"]
        words += [f"{key}={value!r}" for key, value in settings.items() if value]
        return f"npuops.verify({', '.join(words)})"

    return Verification(name, tuple(diagnosed(outcomes))).repeated_by(repeat)


def _name_of(function: object, caller: FrameType) -> str:
    """What the caller would type for the function."""
    for name, value in (caller.f_globals | dict(caller.f_locals)).items():
        if value is function and not name.startswith("_"):
            return name
    module, name = (str(getattr(function, key, "")) for key in ("__module__", "__name__"))
    is_importable = getattr(sys.modules.get(module), name, None) is function
    return f"{module}.{name}" if is_importable else "kernel"


def check_rule(standard: str | None, chip: str | Chip | None) -> None:
    """Refuse an unknown standard or chip before any case runs."""
    if standard is not None:
        as_choice(standard, "standard", STANDARDS)
    if chip is not None:
        find_chip(chip)


def with_bar(chosen: Sequence[Case], progress: bool | None) -> Iterable[Case]:
    """The cases, behind a progress bar that leaves nothing behind."""
    from tqdm import tqdm

    # A notebook shows its stderr in red.
    stream = sys.stdout if "ipykernel" in sys.modules else sys.stderr
    shown = _is_watched() if progress is None else progress
    options = {"unit": "case", "delay": _QUIET_SECONDS, "leave": False}
    return tqdm(chosen, file=stream, disable=not shown, **options)


def _is_watched() -> bool:
    """Whether this is a terminal or a live notebook, and not a log or a notebook run in a batch."""
    ipython = sys.modules.get("IPython")
    kernel = getattr(ipython and ipython.get_ipython(), "kernel", None)
    if kernel is None:
        return sys.stderr.isatty()
    return bool(kernel.get_parent().get("content", {}).get("allow_stdin"))
