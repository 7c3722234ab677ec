"""The dtypes that npuops knows, and their families.

Families hold names, because the bfloat16 dtype lives in ml_dtypes, which takes longer to import
than a first call may take. It is imported only when somebody asks for bfloat16.
"""

from collections.abc import Collection
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
DType: TypeAlias = np.dtype[Any]

BOOL: DType = np.dtype("bool")
INT32: DType = np.dtype("int32")
INT64: DType = np.dtype("int64")
FLOAT16: DType = np.dtype("float16")
FLOAT32: DType = np.dtype("float32")
FLOAT64: DType = np.dtype("float64")

FLOAT16_MAX = 65504

HALVES = ("float16", "bfloat16")
FLOATS = (*HALVES, "float32", "float64")
INTEGERS = ("int8", "uint8", "int16", "int32", "int64")
COMPLEX = ("complex64", "complex128")
DEVICE_DTYPES = (*FLOATS, *INTEGERS, "bool", *COMPLEX)  # Those that some chip computes in.
WIDE_UNSIGNED = ("uint16", "uint32", "uint64")  # Of the operators, only Cast takes these.
ALL_DTYPES = (*DEVICE_DTYPES, *WIDE_UNSIGNED)
EXACT = (*INTEGERS, *WIDE_UNSIGNED, "bool")

# PyTorch's names, and those of the vendor's profiler. To both, "float" has 32 bits.
_ALIASES = {"float": "float32", "int": "int32", "long": "int64", "cfloat": "complex64"}
_ALIASES |= {"fp16": "float16", "bf16": "bfloat16", "fp32": "float32", "fp64": "float64"}


def as_dtype(value: Any) -> DType:
    """The dtype that a name, a NumPy type or a torch dtype stands for."""
    if isinstance(value, str) or type(value).__module__ == "torch":
        value = str(value).lower().removeprefix("torch.").removeprefix("dt_")
        value = _ALIASES.get(value, value)
        if value == "bfloat16":
            import ml_dtypes

            return np.dtype(ml_dtypes.bfloat16)
    try:
        dtype: DType | None = np.dtype(value)
    except (TypeError, SyntaxError):
        dtype = None
    if dtype is None or dtype.name not in ALL_DTYPES:
        raise TypeError(
            f"npuops cannot compute in dtype {value}; use one of {listed(DEVICE_DTYPES)}"
        )
    return dtype if dtype.isnative else dtype.newbyteorder("=")


def arithmetic_dtype(dtype: DType) -> DType:
    """The dtype that arithmetic on `dtype` is done in: float32 for the two 16-bit floats."""
    return FLOAT32 if dtype.char in "eE" else dtype


def rounded(values: Array | float, dtype: DType) -> Array:
    """Round float64 values to a dtype. An overflow gives inf without a warning."""
    if type(values) is float and abs(values) < FLOAT16_MAX:  # This spares errstate's cost.
        return np.array(values, dtype)
    with np.errstate(over="ignore"):
        return np.array(values, dtype)


def converted(values: Array, dtype: DType) -> Array:
    """Return a copy in another dtype, without a warning for overflow or imaginary parts."""
    if values.dtype.kind == "c" and dtype.kind not in "cb":
        values = values.real
    with np.errstate(over="ignore", invalid="ignore"):
        return np.array(values, dtype, order="C")


def listed(names: Collection[str]) -> str:
    """Join dtype names in the usual order, for a message."""
    return ", ".join(name for name in ALL_DTYPES if name in names)


def float_info(dtype: DType) -> "np.finfo[Any]":
    """Return `np.finfo`, also for bfloat16."""
    if dtype.name != "bfloat16":
        return np.finfo(dtype)
    import ml_dtypes

    return ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]


def ulp(values: Array, dtype: DType) -> Array:
    """Return the unit in the last place of each finite value, if it were held in `dtype`."""
    if dtype.name in EXACT:
        return np.ones(values.shape)
    info = float_info(dtype)
    _, exponents = np.frexp(np.maximum(np.abs(values), np.float64(info.smallest_normal)))
    return np.ldexp(float(info.eps) / 2, exponents)
