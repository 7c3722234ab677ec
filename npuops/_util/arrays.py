"""What callers pass as an array: data, or a `Spec` that stands in for it."""

import math
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

from .dtypes import Array, DType, as_dtype
from .shapes import Shape, as_dims


@dataclass(frozen=True, init=False, repr=False)
class Spec:
    """An array's shape and dtype, without its values: `Spec((8192, 151936), "bfloat16")`."""

    shape: Shape
    dtype: DType

    def __init__(self, shape: Any, dtype: Any = "float32") -> None:
        object.__setattr__(self, "shape", as_dims(shape, "a length of the shape"))
        object.__setattr__(self, "dtype", as_dtype(dtype))
        if any(n < 0 for n in self.shape):
            raise ValueError(f"the shape {self.shape} has a negative length; use lengths from 0 up")

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    def __repr__(self) -> str:
        return f"Spec({self.shape}, {self.dtype.name!r})"

    def __str__(self) -> str:
        return f"{self.dtype.name}[{','.join(map(str, self.shape))}]"


def as_array(value: Any) -> Array:
    """A plain, aligned NumPy array in this machine's byte order. It is a view where it can be."""
    array = value if type(value) is np.ndarray else _converted(value)
    if array.dtype.isnative and array.flags.aligned:
        return array
    return array.astype(array.dtype.newbyteorder("="))


def described(value: Any) -> tuple[Shape, Any]:
    """The shape and dtype of an array, a tensor on any device, or a `Spec`, fit for a cache key."""
    if type(value) is not np.ndarray and not (hasattr(value, "shape") and hasattr(value, "dtype")):
        value = as_array(value)
    return value.shape, value.dtype


def spec_of(value: Any) -> Spec:
    """The same, checked, as a `Spec`."""
    return Spec(*described(value))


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
    if "numpy.ma" in sys.modules and np.ma.is_masked(value):
        raise TypeError(
            "the array has masked values, which would be counted; pass array.filled(...)"
        )
    return np.asarray(value)
