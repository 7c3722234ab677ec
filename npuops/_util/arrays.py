"""Convert array arguments to NumPy arrays, or to a `Spec` of their shape and dtype."""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .dtypes import Array, DType, as_dtype
from .shapes import Shape, as_dims


@dataclass(frozen=True, init=False, repr=False)
class Spec:
    """An array's shape and dtype, without its values. `explain` takes it in an array's place.

    Parameters
    ----------
    shape : int or sequence of int
    dtype : dtype or str
        NumPy's, PyTorch's and the profiler's names all work.

    Examples
    --------
    >>> logits = npuops.Spec((8192, 151936), "bf16")
    >>> npuops.explain(npuops.logsumexp, logits, -1, chip="A2").outputs
    (Spec((8192,), 'bfloat16'),)
    """

    shape: Shape
    dtype: DType

    def __init__(self, shape: int | Sequence[int], dtype: DTypeLike = "float32") -> None:
        object.__setattr__(self, "shape", as_dims(shape, "a length of the shape"))
        object.__setattr__(self, "dtype", as_dtype(dtype))
        if any(n < 0 for n in self.shape):
            raise ValueError(f"the shape {self.shape} has a negative length; use lengths from 0 up")
        if any(n > sys.maxsize for n in self.shape):
            raise ValueError(f"the shape {self.shape} is too large; use lengths that fit in int64")

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    def __repr__(self) -> str:
        return f"Spec({self.shape}, {self.dtype.name!r})"

    def __str__(self) -> str:
        return f"{self.dtype.name}[{','.join(map(str, self.shape))}]"


def as_array(value: Any) -> Array:
    """Return an aligned NumPy array in native byte order, without a copy where possible."""
    array = value if type(value) is np.ndarray else _converted(value)
    # NumPy asks only that a complex number's parts are aligned. The kernels step by whole numbers.
    half_steps = array.dtype.kind == "c" and any(n % array.itemsize for n in array.strides)
    if array.dtype.isnative and array.flags.aligned and not half_steps:
        return array
    return array.astype(array.dtype.newbyteorder("="))


def described(value: Any) -> tuple[Shape, Any]:
    """Return the unchecked shape and dtype of an array-like, a tensor on any device, or a Spec."""
    if type(value) is not np.ndarray and not (hasattr(value, "shape") and hasattr(value, "dtype")):
        value = as_array(value)
    return value.shape, value.dtype


def spec_of(value: Any) -> Spec:
    """Return that shape and dtype as a `Spec`, which checks them."""
    return _cached_spec(*described(value))


_cached_spec = lru_cache(maxsize=512)(Spec)


def _converted(value: Any) -> Array:
    torch = sys.modules.get("torch")  # Whoever holds a tensor has imported it.
    if torch is not None and isinstance(value, torch.Tensor):
        if value.device.type != "cpu":
            raise TypeError(
                f"the tensor is on {value.device}, where npuops cannot read; pass tensor.cpu()"
            )
        if value.dtype == torch.bfloat16:
            bits: Array = value.detach().resolve_neg().view(torch.int16).numpy()
            return bits.view(as_dtype("bfloat16"))
        return value.numpy(force=True)
    if isinstance(value, Spec):
        raise TypeError(
            f"{value!r} has no values to compute with; pass an array, or use npuops.explain"
        )
    if "numpy.ma" in sys.modules and _has_masked_values(value):
        raise TypeError(
            "the array has masked values, which would be counted; pass array.filled(...)"
        )
    return np.asarray(value)


def _has_masked_values(value: object) -> bool:
    """Return whether an array, or any item of a sequence, has a mask that np.asarray would drop."""
    if not isinstance(value, Sequence) or isinstance(value, str | memoryview):
        return isinstance(value, np.ma.MaskedArray) and bool(np.ma.is_masked(value))
    # Looking at the types first spares a call for each number.
    nested = any(issubclass(kind, Sequence | np.ma.MaskedArray) for kind in set(map(type, value)))
    return nested and any(map(_has_masked_values, value))
