"""The operators by name, with a small call of each, for the command line and the tables."""

from collections.abc import Callable
from inspect import signature
from typing import Any

from . import native
from ._util.arrays import Spec
from .ops.cast import cast
from .ops.ctc_loss import ctc_loss, ctc_loss_and_grad
from .ops.kl_div import kl_div
from .ops.logsumexp import logsumexp
from .ops.reciprocal import reciprocal
from .ops.sum import sum

OPERATORS: dict[str, Callable[..., Any]] = {
    **{f.__name__: f for f in (sum, logsumexp, reciprocal, kl_div, ctc_loss, ctc_loss_and_grad)},
    "cast": cast,
    **{f"native.{name}": getattr(native, name) for name in native.__all__},
}


def example_arguments(name: str, dtype: Any) -> tuple[Any, ...]:
    """Return example arguments, small enough that only the dtype decides the route."""
    x, parameters = Spec((100, 8, 32), dtype), signature(OPERATORS[name]).parameters
    if "targets" in parameters:
        return x, Spec((8, 30), "int64"), [100] * 8, [30] * 8
    if "target" in parameters:
        return x, x
    if name == "cast":
        return x, "float32"
    return (x, -1) if {"dim", "axes"} & parameters.keys() else (x,)
