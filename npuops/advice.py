"""Advice as data: the changes that get a call accepted, and onto AiCore. Each prints as words."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from ._util.dtypes import COMPLEX, DType

# What it costs to hold whole numbers in these dtypes instead of int64.
NARROWED_INTEGERS = {
    "int32": "That costs range: an int32 total wraps around beyond 2,147,483,647.",
    "float32": "That costs precision: float32 holds whole numbers exactly only up to 2**24.",
}
_NARROWED_FLOATS = "That costs precision and range: float32 has 7 digits, and ends at 3.4e38."
_SUBJECTS = {("input",): "the input", ("input", "target"): "each argument"}

SizeName: TypeAlias = Literal["items", "longest_target", "frames", "classes"]
LIMITS: dict[SizeName, str] = {
    "items": "Split the batch into at most {:,} items a call.",
    "longest_target": "Split the utterances so that a target has at most {:,} labels.",
    "frames": "Split the utterances into at most {:,} frames.",
    "classes": (
        "Keep at most {:,} classes: the loss reads only the blank's and the targets' columns."
    ),
}


@dataclass(frozen=True)
class Convert:
    """Give some arguments another dtype on the host, where no Cast has to be launched."""

    arguments: tuple[str, ...]
    dtype: str
    cost: str = ""
    by_parts: bool = False  # A complex array has to be split first.

    def __str__(self) -> str:
        what = _SUBJECTS.get(self.arguments, " and ".join(self.arguments))
        words = f"Convert {what} to {self.dtype} before it goes to the device."
        if self.by_parts:
            words = (
                f"Work on the real and imaginary parts of {what} apart, "
                f"and convert each to {self.dtype}."
            )
        return f"{words} {self.cost}".rstrip()


@dataclass(frozen=True)
class PassDtype:
    """Pass `sum` its dtype argument."""

    dtype: str
    cost: str = ""

    def __str__(self) -> str:
        return f'Pass dtype="{self.dtype}". {self.cost}'.rstrip()


@dataclass(frozen=True)
class Reshape:
    """Give the inputs no more than so many dimensions."""

    rank: int

    def __str__(self) -> str:
        return f"Reshape to at most {self.rank} dimensions, by merging axes that are treated alike."


@dataclass(frozen=True)
class Limit:
    """Keep one of the sizes of a CTC call at or below a limit."""

    size: SizeName
    most: int

    def __str__(self) -> str:
        return LIMITS[self.size].format(self.most)


@dataclass(frozen=True)
class PadTargets:
    """Give a CTC call's empty targets one column of padding."""

    def __str__(self) -> str:
        return "Pad the targets to shape (N, 1); their lengths stay 0."


@dataclass(frozen=True)
class CallInstead:
    """Call another of the operators, which launches this kernel."""

    operator: str
    kernel: str

    def __str__(self) -> str:
        return f"Call npuops.{self.operator}, whose {self.kernel} runs on AiCore."


Change: TypeAlias = Convert | PassDtype | Reshape | Limit | PadTargets | CallInstead


def float32_cost(*dtypes: DType) -> str:
    """What is lost when float32 takes the place of these dtypes."""
    costs = []
    for dtype in dtypes:
        if dtype.name in ("int32", "int64", "uint32", "uint64"):
            costs.append(NARROWED_INTEGERS["float32"])
        elif dtype.name in ("float64", "complex128"):
            costs.append(_NARROWED_FLOATS)
    return " ".join(dict.fromkeys(costs))


def to_float32(**arguments: DType) -> Convert:
    """Convert these arguments to float32, which every chip runs on AiCore."""
    by_parts = any(dtype.name in COMPLEX for dtype in arguments.values())
    return Convert(tuple(arguments), "float32", float32_cost(*arguments.values()), by_parts)
