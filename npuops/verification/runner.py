"""Run a kernel on an operator's cases."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from types import FrameType

from .._util.shapes import as_choice
from ..chips import Chip
from .calling import Result, call
from .case import Case, Task
from .diagnosis import diagnosed
from .isolation import Child
from .outcome import Outcome, judged
from .own_operator import with_gradient
from .results import Verification
from .standards import STANDARDS
from .suite import DTypes, Names, Operator, as_task, make_cases
from .tensors import check_device, flush_to_zero, is_flushing

TIMEOUT = 30
_QUIET_SECONDS = 2  # A run that ends sooner shows no progress bar.


def verify(
    function: Callable[..., object] | str,
    operator: Operator,
    dtypes: DTypes = None,
    device: str | None = None,
    *,
    options: Mapping[str, object] | None = None,
    ranks: int | Iterable[int] | None = None,
    strided: bool = True,
    backward: bool = False,
    reference: Callable[..., object] | None = None,
    standard: str | None = None,
    chip: str | Chip | None = None,
    only: Names | None = None,
    skip: Names = (),
    seed: int = 0,
    isolate: bool = False,
    timeout: float = TIMEOUT,
    progress: bool | None = None,
) -> Verification:
    """Run a kernel on an operator's edge cases, and name what is wrong with it.

    Parameters
    ----------
    function : callable or str
        The kernel. It gets the operator's arrays by position, and its options (`dim`, `keepdim`,
        `reduction`, `log_target`, `blank`, `zero_infinity`) by keyword. It returns the input's
        dtype, and may raise NotImplementedError to skip a case. A name such as "module:function"
        is imported and run in a child process.
    operator : function or str
        `npuops.sum`, `logsumexp`, `reciprocal`, `kl_div`, `ctc_loss` or `ctc_loss_and_grad`.
    dtypes : dtype or sequence of dtype, optional
        By default float32, float16 and bfloat16, or those of them that `chip` takes. float64 works
        too, and for sum, integers and bool.
    device : str, optional
        With "cpu", "npu" and so on, the kernel gets torch tensors there instead of NumPy arrays.
    options : mapping, optional
        The options that the kernel takes. One value pins an option, which is then not passed. A
        list gives the values that are passed.
    ranks : sequence of int, optional
        The numbers of axes that the kernel takes.
    strided : bool
        Whether it takes input that is not contiguous.
    backward : bool
        Judge the gradient of the first array. With `device`, autograd differentiates the kernel.
        Without, the kernel also gets `grad_output` by keyword, and returns that gradient.
    reference : callable, optional
        Your own operator in NumPy. It is called as the kernel is, on float64 arrays, and `operator`
        only lends its cases.
    standard : {"cann", "cann_9", "torch_npu", "msprobe"}, optional
        A vendor's rule. By default the limit is what float32 arithmetic costs on each case.
    chip : str or Chip, optional
        On a chip that saturates, float16 has ±65504 for an overflow, and 0 for NaN.
    only, skip : str, Case, or a sequence of them, optional
        Keep or drop cases by kind ("empty"), by name, or by a pattern of names ("*-length-4*").
    seed : int
        Another seed gives the same cases with other random values.
    isolate : bool
        Run the kernel in a child process, so that a crash or a hang fails only its case.
    timeout : float
        The seconds after which a call in a child process counts as a hang.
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
    if not callable(function) and not isinstance(function, str):
        raise TypeError(f"the kernel is a {type(function).__name__}; pass a function")
    if standard is not None:
        as_choice(standard, "standard", STANDARDS)
    if not 0 < timeout < 1e6:
        raise ValueError(f"timeout is {timeout!r}; pass a number of seconds above 0")
    device = None if device is None else str(device)
    task = as_task(operator, options, ranks, strided, backward, reference, chip, seed)
    if isinstance(only, Case):
        dtypes = only.dtype
        if replace(task, reference=None, chip=None) == Task(only.operator):  # The case says which.
            task = replace(only.task, reference=reference, chip=task.chip or only.task.chip)
    caller = sys._getframe(1)
    settings = {
        "device": device,
        "options": task.options or None,
        "ranks": task.ranks and list(task.ranks),
        "strided": None if task.strided else False,
        "backward": task.backward or None,
        "standard": standard,
        "chip": task.chip and task.chip.name,
        "skip": (skip := [str(skip)] if isinstance(skip, str | Case) else [*map(str, skip)])
        or None,
        "seed": task.seed or None,
        "isolate": isolate or None,
        "timeout": None if timeout == TIMEOUT else timeout,
    }
    rest = "".join(f", {key}={value!r}" for key, value in settings.items() if value is not None)
    if reference is not None:
        rest += f", reference={_name_of(reference, caller, 'reference')}"
        task = replace(task, reference=with_gradient(reference) if task.backward else reference)
    start = f"npuops.verify({_name_of(function, caller, 'kernel')}, npuops.{task.operator}"

    flushing = is_flushing()  # The kernel runs as its caller has set things up.
    with ExitStack() as stack, flush_to_zero(False):
        run: Callable[[Case], Result]
        if isolate or isinstance(function, str):
            run = stack.enter_context(closing(Child(function, device, flushing, timeout)))
        else:
            check_device(device)
            run = flush_to_zero(flushing)(partial(call, function, device))
        outcomes = _outcomes(
            lambda case: judged(case, run(case), standard), task, dtypes, only, skip, progress
        )
    report = Verification(task.operator, tuple(outcomes))
    return report.repeated_by(
        lambda case: f"{start}, {case.dtype.name!r}, only={case.name!r}{rest})"
    )


def _outcomes(
    run: Callable[[Case], Outcome],
    task: Task,
    dtypes: DTypes,
    only: Names | None,
    skip: Sequence[str],
    progress: bool | None,
) -> list[Outcome]:
    """Run the chosen cases, and find the causes of their failures."""
    chosen = (
        [only]
        if isinstance(only, Case) and only.task == task
        else make_cases(task, dtypes, only, skip)
    )
    outcomes = {case.name: run(case) for case in with_bar(chosen, progress)}
    # One case cannot show a cause to be true. So where `only` has left some out, they are run too.
    failing = [o.case.dtype for o in outcomes.values() if o.failed and o.cause is None]
    if only is not None and failing:
        others = make_cases(task, list(dict.fromkeys(failing)), None, skip)
        for case in with_bar([case for case in others if case.name not in outcomes], progress):
            outcomes[case.name] = run(case)
    named = {outcome.case.name: outcome for outcome in diagnosed(list(outcomes.values()), run)}
    return [named[case.name] for case in chosen]


def _name_of(function: object, caller: FrameType, otherwise: str) -> str:
    """Find what the caller would type for a function."""
    if isinstance(function, str):
        return repr(function)
    for name, value in (caller.f_globals | dict(caller.f_locals)).items():
        if value is function and not name.startswith("_"):
            return name
    module, name = (str(getattr(function, key, "")) for key in ("__module__", "__name__"))
    is_importable = getattr(sys.modules.get(module), name, None) is function
    return f"{module}.{name}" if is_importable else otherwise


def with_bar(chosen: Sequence[Case], progress: bool | None) -> Iterable[Case]:
    """Go through the cases with a progress bar that leaves nothing behind."""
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
