"""Advice as data: the changes that get a call accepted, and onto AiCore. Each prints as words."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from ._util.dtypes import EXACT, DType

# What it costs to hold whole numbers in these dtypes instead of int64.
NARROWED_INTEGERS = {
    "int32": "That costs range: an int32 total wraps around beyond 2,147,483,647.",
    "float32": "That costs precision: float32 holds whole numbers exactly only up to 2**24.",
}
_NARROWED_FLOATS = "That costs precision and range: float32 has 7 digits, and ends at 3.4e38."
_SUBJECTS = {"input": "the input", "target": "the target", "targets": "the targets"}
_METHODS = {"int32": ".int()", "int64": ".long()", "float32": ".float()"}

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
    """Give an argument another dtype. Unless that Cast runs on AiCore, do it on the host."""

    argument: str
    dtype: str
    cast: Literal["AiCore", "AiCpu", "refused"]  # Where the device would run this conversion.
    cost: str = ""
    by_parts: bool = False  # A complex array has to be split first.

    def __str__(self) -> str:
        what = _SUBJECTS.get(self.argument, self.argument)
        if self.by_parts:
            words = (
                f"Work on the real and imaginary parts of {what} apart, "
                f"and convert each to {self.dtype}."
            )
        elif self.cast == "AiCore":
            method = _METHODS.get(self.dtype, f".to(torch.{self.dtype})")
            words = f"Convert {what} to {self.dtype} with {method}, a Cast that runs on AiCore."
        else:
            outcome = "runs on AiCpu" if self.cast == "AiCpu" else "is refused"
            words = (
                f"Make {what} {self.dtype} from the start, or convert on the host: "
                f"on the device, that Cast {outcome}."
            )
        return f"{words} {self.cost}".rstrip()


@dataclass(frozen=True)
class PassDtype:
    """Pass `sum` or `cast` this dtype argument."""

    dtype: str
    cost: str = ""

    def __str__(self) -> str:
        return f'Pass dtype="{self.dtype}". {self.cost}'.rstrip()


@dataclass(frozen=True)
class Reshape:
    """Reshape the inputs to at most `rank` dimensions."""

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
class SkipEmptyTargets:
    """Keep the items that have no labels out of a CTC call."""

    def __str__(self) -> str:
        return (
            "Leave out the items that have no labels, as the vendor asks. "
            "Such an item's loss is minus the sum of the blank's column over its frames."
        )


@dataclass(frozen=True)
class TurnJitOff:
    """Leave JIT mode."""

    def __str__(self) -> str:
        return "Call torch.npu.set_compile_mode(jit_compile=False)."


@dataclass(frozen=True)
class CallInstead:
    """Call another of the operators, which launches this kernel."""

    operator: str
    kernel: str

    def __str__(self) -> str:
        return f"Call npuops.{self.operator}, whose {self.kernel} runs on AiCore."


Change: TypeAlias = (
    Convert | PassDtype | Reshape | Limit | SkipEmptyTargets | TurnJitOff | CallInstead
)


def narrowing_cost(new: DType, *old: DType) -> str:
    """Describe what is lost when int32 or float32 replaces the old dtypes."""
    costs = []
    for dtype in old:
        is_wide = dtype.itemsize >= 4 or dtype.name == "bfloat16"
        if new.name == "int32" and is_wide and dtype != new:
            costs.append("That costs range: int32 wraps around beyond 2,147,483,647.")
        elif new.name == "float32" and is_wide and dtype.name in EXACT:
            costs.append(NARROWED_INTEGERS["float32"])
        elif new.name == "float32" and dtype.name in ("float64", "complex128"):
            costs.append(_NARROWED_FLOATS)
    return " ".join(dict.fromkeys(costs))
