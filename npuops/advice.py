"""The words of the advice that several operators give."""

from ._util.arrays import Spec
from ._util.dtypes import COMPLEX, DType
from .plan import MOST_DIMS

# What it costs to add whole numbers in these dtypes instead of int64.
NARROWED_SUM = {
    "int32": "That costs range: an int32 total wraps around beyond 2,147,483,647.",
    "float32": "That costs precision: float32 holds whole numbers exactly only up to 2**24.",
}
_COSTS = dict.fromkeys(
    ("int32", "int64", "uint32", "uint64"), NARROWED_SUM["float32"]
) | dict.fromkeys(
    ("float64", "complex128"),
    "That costs precision and range: float32 has 7 digits, and ends at 3.4e38.",
)


def convert(what: str, target: str, *dtypes: DType) -> str:
    """Advice to change a dtype on the host, where no Cast has to be launched."""
    if any(dtype.name in COMPLEX for dtype in dtypes):
        return (
            f"Work on the real and imaginary parts of {what} apart, and convert each to {target}."
        )
    return f"Convert {what} to {target} before it goes to the device."


def float32_cost(*dtypes: DType) -> str | None:
    """What is lost when float32 takes the place of these dtypes."""
    return together(*dict.fromkeys(_COSTS.get(dtype.name) for dtype in dtypes))


def to_float32(what: str, *dtypes: DType) -> str | None:
    """Advice to convert to float32, which every chip runs on AiCore, and what that costs."""
    return together(convert(what, "float32", *dtypes), float32_cost(*dtypes))


def fewer_dims(*inputs: Spec) -> str | None:
    """Advice to reshape, if an input has too many dimensions."""
    if all(len(spec.shape) <= MOST_DIMS for spec in inputs):
        return None
    return f"Reshape to at most {MOST_DIMS} dimensions, by merging axes that are treated alike."


def together(*advice: str | None) -> str | None:
    """All the advice that applies, or None."""
    return " ".join(filter(None, advice)) or None
