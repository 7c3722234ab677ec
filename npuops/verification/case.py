"""A case: one call of an operator, as data."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from inspect import signature
from itertools import starmap, zip_longest
from typing import Any, Literal, NamedTuple

import numpy as np

from .. import reference
from .._util.arrays import spec_of
from .._util.dtypes import EXACT, INT64, Array, DType
from .._util.shapes import Shape, as_dims, resolve_axes_or_all

Layout = Literal["contiguous", "transposed", "sliced", "reversed", "expanded"]
Outputs = tuple[Array, ...]

_GAP_VALUE = 77  # What lies between the elements of a sliced array.


class Recipe(NamedTuple):
    """A case before it has a dtype. Its floats are in float64."""

    kind: str
    detail: object
    arrays: tuple[Array, ...]
    options: Mapping[str, Any]
    layouts: tuple[Layout, ...] = ()


@dataclass(frozen=True, eq=False, repr=False)
class Case:
    """One call of an operator.

    Attributes
    ----------
    operator : str
    name : str
        The dtype, the kind and a detail, such as "float16-length-4097".
    kind : str
        What the case is about, such as "length", "nan" or "repeats".
    arrays : tuple of ndarray
        The positional arguments, read-only. `arguments` gives copies for a kernel.
    options : mapping
        The keyword arguments.
    layouts : tuple of str
        How `arguments` lays each array out in memory. It is empty if all are contiguous.

    Examples
    --------
    >>> [case] = npuops.cases(npuops.sum, only="float16-length-9")
    >>> case
    <Case float16-length-9: sum(float16[3,9], dim=-1, keepdim=False)>
    >>> result = npuops.sum(*case.arguments(), **case.options)
    >>> npuops.compare(result, case.golden()[0]).passed
    True
    """

    operator: str
    name: str
    kind: str
    arrays: tuple[Array, ...]
    options: Mapping[str, Any]
    layouts: tuple[Layout, ...] = ()

    @property
    def dtype(self) -> DType:
        """That of the first array."""
        return self.arrays[0].dtype

    @property
    def result_dtype(self) -> DType:
        """That of each output."""
        return INT64 if self.dtype.name in EXACT else self.dtype

    @property
    def is_ctc(self) -> bool:
        """Whether the operator is the CTC loss, with its gradient or without."""
        return self.operator.startswith("ctc_loss")

    @property
    def is_optional(self) -> bool:
        """Whether this is a form of the call that a kernel may leave to its wrapper, by raising."""
        return self.kind in ("concatenated", "unbatched") or "reversed" in self.layouts

    @property
    def argument_names(self) -> tuple[str, ...]:
        """The operator's names for the arrays."""
        parameters = signature(getattr(reference, self.operator)).parameters
        return tuple(parameters)[: len(self.arrays)]

    @property
    def output_names(self) -> tuple[str, ...]:
        """A name for each output."""
        return ("loss", "grad") if self.operator == "ctc_loss_and_grad" else ("output",)

    @property
    def shape(self) -> Shape:
        """That of the first array, or for kl_div that to which both broadcast."""
        if self.operator == "kl_div":
            return np.broadcast_shapes(*(array.shape for array in self.arrays))
        return self.arrays[0].shape

    @property
    def size(self) -> int:
        """The number of elements in `shape`."""
        return math.prod(self.shape)

    @property
    def axes(self) -> Shape:
        """The axes along which values are combined. For CTC that is time."""
        if self.is_ctc:
            return (0,)
        if self.operator == "reciprocal" or self.options.get("reduction") == "none":
            return ()
        return resolve_axes_or_all(as_dims(self.options.get("dim")), self.shape)

    @property
    def length(self) -> int:
        """How many values are combined into one, or if none are, how many there are."""
        return math.prod(self.shape[axis] for axis in self.axes) if self.axes else self.size

    def arguments(self) -> tuple[Array, ...]:
        """Fresh copies of the arrays, in their layouts."""
        return tuple(starmap(_laid_out, zip_longest(self.arrays, self.layouts)))

    def golden(self, *arrays: Array, **options: object) -> Outputs:
        """Each output of `npuops.reference`. Any arguments replace the case's own."""
        arrays += self.arrays[len(arrays) :]
        result = getattr(reference, self.operator)(*arrays, **{**self.options, **options})
        return result if isinstance(result, tuple) else (result,)

    def item_weights(self) -> Array:
        """In a CTC case, what each item's loss is multiplied by."""
        counts = self.arrays[3].ravel()
        if self.options["reduction"] == "mean":
            return 1 / (counts.size * np.maximum(counts, 1))
        return np.ones(counts.size)

    def call(self) -> str:
        """The call, with each array's dtype and shape in its place."""
        arrays = [str(spec_of(array)) for array in self.arrays]
        for position, layout in enumerate(self.layouts):
            arrays[position] = f"{layout} {arrays[position]}"
        options = [f"{name}={value!r}" for name, value in self.options.items()]
        return f"{self.operator}({', '.join(arrays + options)})"

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"<Case {self.name}: {self.call()}>"


def _laid_out(array: Array, layout: Layout | None) -> Array:
    if layout == "sliced":
        *rows, length = array.shape
        view = np.full((*rows, 2 * length + 3), _GAP_VALUE, array.dtype)[..., 1:-2:2]
        view[...] = array
        return view
    if layout == "reversed":
        return np.flip(np.flip(array).copy())
    if layout == "expanded":  # The first axis has the stride 0. The case's rows have to be equal.
        view = np.broadcast_to(array[0].copy(), array.shape)
        view.flags.writeable = True  # As a tensor is. Numba has another type for read-only arrays.
        return view
    return array.T.copy().T if layout == "transposed" else array.copy()


def as_rows(array: Array, axes: Shape) -> Array:
    """The array with the given axes merged into a last one."""
    kept = [n for axis, n in enumerate(array.shape) if axis not in axes]
    length = math.prod(array.shape[axis] for axis in axes)
    return np.moveaxis(array, axes, range(len(kept), array.ndim)).reshape(*kept, length)
