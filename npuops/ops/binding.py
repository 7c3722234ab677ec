"""Decorators that check an operator's arguments, cache its plans, and let `explain` find them."""

from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from .._util.arrays import Spec, spec_of
from .._util.dtypes import DType, as_dtype
from .._util.shapes import Shape, as_choice, as_dims, as_flag, as_int
from ..chips import Chip, find_chip

Answer = TypeVar("Answer")
Function = TypeVar("Function", bound=Callable[..., Any])
Reader = Callable[[Any, str], object]  # From an argument and its name to a hashable value.

_find_chip = lru_cache(find_chip)


def _read_chip(value: Any, name: str) -> Chip | None:
    if value is None:
        return None
    return _find_chip(value) if isinstance(value, str) else find_chip(value)


def _read_dtype(value: Any) -> DType:
    if value is None:  # NumPy would read that as float64.
        raise TypeError('dtype is None; pass one such as "float32"')
    return as_dtype(value)


_READERS: dict[object, Reader] = {
    Spec: lambda value, name: spec_of(value),
    Shape: as_dims,
    bool: as_flag,
    int: as_int,
    DType: lambda value, name: _read_dtype(value),
    DType | None: lambda value, name: None if value is None else as_dtype(value),
    Chip | None: _read_chip,
}


def _reader(annotation: object) -> Reader:
    if get_origin(annotation) is Literal:
        choices = get_args(annotation)
        return lambda value, name: as_choice(value, name, choices)
    return _READERS[annotation]


def planner(rule: Callable[..., Answer]) -> Callable[..., Answer]:
    """Convert and check a planning function's positional arguments, and cache its results.

    An array becomes its `Spec`, an axis a tuple, and a name a `Chip`, as the function's annotations
    ask. An argument that cannot be converted raises an error that names the parameter.
    """
    annotations = get_type_hints(rule)
    del annotations["return"]
    readers = [(_reader(annotation), name) for name, annotation in annotations.items()]
    cached = lru_cache(maxsize=512)(rule)

    @wraps(rule)
    def plan(*values: object) -> Answer:
        pairs = zip(readers, values, strict=True)
        return cached(*[read(value, name) for (read, name), value in pairs])

    return plan


def planned_by(
    plan: Callable[..., object], jit: Callable[..., object] | None = None
) -> Callable[[Function], Function]:
    """Give a public function the planner that `explain` calls with the same arguments.

    `jit` makes the plan for JIT mode, from that plan and the arguments by name.
    """

    def attach(function: Function) -> Function:
        function.planner = plan  # type: ignore[attr-defined]
        function.jit_planner = jit  # type: ignore[attr-defined]
        return function

    return attach
