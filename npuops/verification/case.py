"""A case: one call of an operator, as data."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from inspect import signature
from itertools import starmap, zip_longest
from typing import Any

import numpy as np

from .. import reference
from .._util.arrays import as_array, spec_of
from .._util.dtypes import EXACT, INT64, Array, DType
from .._util.shapes import Shape, as_dims, resolve_axes_or_all
from ..chips import Chip
from .tensors import flush_to_zero

Outputs = tuple[Array, ...]

STRIDED = ("transposed", "sliced", "expanded", "reversed")
OPTIONAL = ("reversed", "concatenated", "unbatched")  # A kernel may leave these to its wrapper.
_GAP_VALUE = 77  # What lies in the storage of a view, outside the view.


@dataclass(frozen=True)
class Task:
    """What a kernel is meant to compute, and which calls it takes. The fields are `verify`'s."""

    operator: str
    options: Mapping[str, Any] = field(default_factory=dict)
    ranks: tuple[int, ...] | None = None
    strided: bool = True
    backward: bool = False
    reference: Callable[..., Any] | None = None
    chip: Chip | None = None
    seed: int = 0

    def passed_on(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """Leave out the options that are pinned to one value, which the kernel does not get."""
        pinned = [name for name, value in self.options.items() if not isinstance(value, list)]
        return {name: value for name, value in options.items() if name not in pinned}


@dataclass(frozen=True, eq=False, repr=False)
class Case:
    """One call of an operator.

    Attributes
    ----------
    operator : str
    name : str
        The dtype, the kind and a detail, such as "float16-length-4097".
    kind : str
        What the case was made for, such as "length", "nan" or "repeats".
    kinds : tuple of str
        That, and the kind of its values, its length, its layout and each option.
    arrays : tuple of ndarray
        The positional arguments, read-only. `arguments` gives copies for a kernel.
    options : mapping
        The operator's options. `keywords` gives those for a kernel.
    grad_output : ndarray or None
        In a backward case, the gradient of some loss by the operator's result.
    layouts : tuple of str
        How each array, and then `grad_output`, lies in memory. Empty if all are contiguous.

    Examples
    --------
    >>> [case] = npuops.cases(npuops.sum, only="float16-length-9")
    >>> case
    <Case float16-length-9: sum(float16[3,9], dim=-1, keepdim=False)>
    >>> result = npuops.sum(*case.arguments(), **case.options)
    >>> npuops.compare(result, case.golden()[0]).passed
    True
    """

    task: Task
    name: str
    kind: str
    kinds: tuple[str, ...]
    arrays: tuple[Array, ...]
    options: Mapping[str, Any]
    grad_output: Array | None = None
    layouts: tuple[str, ...] = ()

    @property
    def operator(self) -> str:
        """The operator's name."""
        return self.task.operator

    @property
    def dtype(self) -> DType:
        """The dtype of the first array."""
        return self.arrays[0].dtype

    @property
    def is_ctc(self) -> bool:
        """Whether the operator is the CTC loss, with its gradient or without."""
        return self.operator.startswith("ctc_loss")

    @property
    def is_optional(self) -> bool:
        """Whether this is a form of the call that a kernel may decline, by raising anything."""
        return any(kind in OPTIONAL for kind in self.kinds)

    @property
    def inputs(self) -> dict[str, Array]:
        """The arrays by the operator's names for them, and `grad_output` if there is one."""
        names = signature(getattr(reference, self.operator)).parameters
        inputs = dict(zip(names, self.arrays, strict=False))
        return inputs if self.grad_output is None else inputs | {"grad_output": self.grad_output}

    @property
    def output_names(self) -> tuple[str, ...]:
        """A name for each output."""
        return ("loss", "grad") if self.operator == "ctc_loss_and_grad" else ("output",)

    @property
    def shape(self) -> Shape:
        """The shape of the first array, or for kl_div that to which both broadcast."""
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
        """Make fresh copies of the arrays, in their layouts."""
        return tuple(starmap(_laid_out, zip_longest(self.arrays, self.layouts[: len(self.arrays)])))

    def keywords(self) -> dict[str, Any]:
        """Return the options that are not pinned, and a fresh copy of any `grad_output`."""
        keywords = self.task.passed_on(self.options)
        if self.grad_output is not None:
            layout = self.layouts[-1] if self.layouts else None
            keywords["grad_output"] = _laid_out(self.grad_output, layout)
        return keywords

    def golden(self, *arrays: Array, **options: Any) -> Outputs:
        """Compute each output of the reference. Any arguments replace the case's own."""
        if arrays or options:
            return self._computed(*arrays, **options)
        return tuple(output.copy() for output in self._own_golden)

    @cached_property
    def _own_golden(self) -> Outputs:
        return self._computed()

    @flush_to_zero(False)
    def _computed(self, *arrays: Array, **options: Any) -> Outputs:
        arrays += self.arrays[len(arrays) :]
        own = {} if self.grad_output is None else {"grad_output": self.grad_output}
        options = {**self.options, **own, **options}
        if self.task.reference is None:
            function = getattr(reference, self.operator + "_backward" * self.task.backward)
            result = function(*arrays, **options)
        else:
            keywords = {key: _widened(x) for key, x in self.task.passed_on(options).items()}
            result = self.task.reference(*map(_widened, arrays), **keywords)
        return tuple(map(as_array, result if isinstance(result, tuple) else (result,)))

    def result_dtype(self, golden: Array) -> DType:
        """The dtype that a kernel has to return in place of this golden output."""
        return INT64 if golden.dtype.name in EXACT else self.dtype

    def call(self) -> str:
        """Write the call, with each array's dtype and shape in its place."""
        words = [
            f"{layout or ''} {spec_of(array)}".removeprefix("contiguous").strip()
            for array, layout in zip_longest(self.inputs.values(), self.layouts)
        ]
        gradient = [f"grad_output={words.pop()}"] if self.task.backward else []
        words += [f"{name}={value!r}" for name, value in self.options.items()]
        name = "kernel" if self.task.reference else self.operator
        return f"{name}({', '.join(words + gradient)})"

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"<Case {self.name}: {self.call()}>"


def _widened(value: Any) -> Any:
    """Copy an array for a user's reference, with floats in float64. Options stay as they are."""
    if not isinstance(value, np.ndarray):
        return value
    return value.copy() if value.dtype.name in EXACT else value.astype(float)


def _laid_out(array: Array, layout: str | None) -> Array:
    if layout == "offset":  # Like x[2:] of a longer array: contiguous, but not from the start.
        start = 2 * math.prod(array.shape[1:])
        view = np.full(start + array.size, _GAP_VALUE, array.dtype)[start:].reshape(array.shape)
    elif layout == "sliced":  # Every other element, and a gap after each row.
        *rows, length = array.shape
        view = np.full((*rows, 2 * length + 3), _GAP_VALUE, array.dtype)[..., :-3:2]
    elif layout == "expanded":  # The first axis has the stride 0, so its slices have to be equal.
        view = np.broadcast_to(array[:1].copy(), array.shape)
        view.flags.writeable = True  # As a tensor is. Numba has another type for read-only arrays.
        return view
    elif layout == "reversed":
        view = np.flip(np.empty(array.shape, array.dtype))
    else:
        return array.T.copy().T if layout == "transposed" else array.copy()
    view[...] = array
    return view


def as_rows(array: Array, axes: Shape) -> Array:
    """Merge the given axes of an array into a last one."""
    kept = [n for axis, n in enumerate(array.shape) if axis not in axes]
    length = math.prod(array.shape[axis] for axis in axes)
    return np.moveaxis(array, axes, range(len(kept), array.ndim)).copy().reshape(*kept, length)


def from_rows(rows: Array, shape: Shape, axes: Shape) -> Array:
    """Undo `as_rows`, for an array of this shape."""
    order = [axis for axis in range(len(shape)) if axis not in axes] + list(axes)
    return rows.reshape([shape[axis] for axis in order]).transpose(np.argsort(order).tolist())
