"""Check integer, flag and axis arguments, and work out the shapes of reductions."""

import operator
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

Shape: TypeAlias = tuple[int, ...]
Dims: TypeAlias = int | Sequence[int] | None

_FLAG_TYPES = int, np.integer, np.bool_


def as_int(value: Any, name: str) -> int:
    """Check that an argument is an integer of any type but bool, and return it as an int."""
    try:
        if not isinstance(value, bool):
            return operator.index(value)
    except TypeError:
        pass
    raise TypeError(f"{name} is {value!r}, which is not an integer; pass an int")


def as_flag(value: Any, name: str) -> bool:
    """Check that an argument is True or False. Any other value is likely a misplaced one."""
    if isinstance(value, _FLAG_TYPES) and value in (0, 1):
        return bool(value)
    raise TypeError(f"{name} is {value!r}, which is not a flag; pass True or False")


def as_choice(value: Any, name: str, choices: tuple[str, ...]) -> str:
    """Check that an argument is one of the allowed strings."""
    if isinstance(value, str) and value in choices:
        return value
    raise ValueError(f"{name} is {value!r}, which is unknown; pass one of {', '.join(choices)}")


def as_dims(dim: Any, name: str = "dim") -> Shape:
    """An axis, several axes or None, as a tuple. The axes are not yet checked against a shape."""
    if dim is None:
        return ()
    if type(dim) is int:
        return (dim,)
    several = isinstance(dim, list | tuple | range) or getattr(dim, "ndim", 0) == 1
    return tuple([as_int(axis, name) for axis in (dim if several else [dim])])


def resolve_axes(dims: Shape, shape: Shape) -> Shape:
    """The axes in rising order, with negative ones counted from the end."""
    rank = max(len(shape), 1)  # As in PyTorch, a 0-d array answers to the axes 0 and -1.
    for dim in dims:
        if not -rank <= dim < rank:
            raise ValueError(
                f"axis {dim} is out of range for shape {shape}; "
                f"use an axis from {-rank} to {rank - 1}"
            )
    axes = sorted(dim % rank for dim in dims)
    if len(set(axes)) < len(axes):
        raise ValueError(
            f"the axes {list(dims)} name one axis of shape {shape} twice; list each once"
        )
    return tuple(axes) if shape else ()


@lru_cache(maxsize=512)
def resolve_axes_or_all(dims: Shape, shape: Shape) -> Shape:
    """As `resolve_axes`, where an empty list means every axis."""
    return resolve_axes(dims, shape) or tuple(range(len(shape)))


def reduced_shape(shape: Shape, axes: Shape, keep: bool) -> Shape:
    """The shape after a reduction. Kept axes have length 1."""
    return tuple(1 if i in axes else n for i, n in enumerate(shape) if keep or i not in axes)
