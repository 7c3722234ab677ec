"""Call a kernel on one case, in this process."""

import warnings
from collections.abc import Callable
from traceback import walk_tb
from typing import Any, NamedTuple

import numpy as np

from .._util.dtypes import EXACT, FLOATS, Array
from .._util.report import shortened
from .case import Case
from .tensors import require_torch, to_device, to_numpy


class Result(NamedTuple):
    """What came of calling a kernel."""

    outputs: tuple[Array | float, ...] = ()
    error: BaseException | None = None
    cause: str | None = None  # Of an error that speaks for itself, such as a crash.
    changed: str | None = None  # The name of an input that the kernel wrote to.


def call(function: Callable[..., Any], device: str | None, case: Case) -> Result:
    """Call the kernel on copies of the case's arrays, and read what it returns."""
    arguments: list[Any] = list(case.arguments())
    keywords = case.keywords()
    inputs = arguments + ([keywords.pop("grad_output")] if case.task.backward else [])
    if device:
        inputs = [to_device(array, device) for array in inputs]
        arguments = inputs[: len(arguments)]
    by_autograd = bool(device and case.task.backward)
    if by_autograd:
        arguments[0] = arguments[0].detach().requires_grad_()
    elif case.task.backward:
        keywords["grad_output"] = inputs[-1]
    try:
        # The cases overflow and divide by zero on purpose.
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            if by_autograd:
                returned = _differentiated(function, arguments, keywords, inputs[-1])
            else:
                returned = function(*arguments, **keywords)
        outputs = tuple(map(_read, returned if isinstance(returned, tuple | list) else [returned]))
    except SystemExit as error:
        return Result(error=error, cause="exits")
    except Exception as error:
        return Result(error=error, cause="wrong-signature" if _is_bad_call(error) else None)
    for (name, before), after in zip(case.inputs.items(), inputs, strict=True):
        if before.tobytes() != to_numpy(after).tobytes():
            return Result(outputs, changed=name)
    return Result(outputs)


def _differentiated(
    function: Callable[..., Any], arguments: list[Any], keywords: dict[str, Any], grad_output: Any
) -> Any:
    torch = require_torch("autograd")
    with torch.enable_grad():
        return torch.autograd.grad(function(*arguments, **keywords), arguments[0], grad_output)


def _read(value: Any) -> Array | float:
    if type(value) in (int, float):  # A Python number has no dtype to get wrong.
        return value
    array = to_numpy(value)
    if array.dtype.name not in FLOATS + EXACT:
        raise TypeError(f"the kernel returned {shortened(repr(value), 40)}; return a real array")
    return array.copy()  # The kernel may use its buffer again.


def _is_bad_call(error: Exception) -> bool:
    """Tell whether the call itself raised a TypeError, before any line of the kernel ran."""
    files = {frame.f_code.co_filename for frame, _ in walk_tb(error.__traceback__)}
    return isinstance(error, TypeError) and files == {__file__} and "argument" in str(error)
