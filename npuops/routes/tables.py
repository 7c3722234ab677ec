"""Look up a PyTorch operator's kernel in operators.csv, and a kernel's engine in kernels.csv.

docs/model.md describes the columns.
"""

import csv
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import NamedTuple

from .._util.dtypes import ALL_DTYPES, COMPLEX, EXACT, as_dtype
from ..advice import NARROWED_INTEGERS, narrowing_cost
from ..chips import CHIPS, Chip, find_chip
from ..ops import kl_div, logsumexp, reciprocal
from ..plan import Engine

KEEP_THE_SHAPE = "Keep the shape with torch.where. Later work then covers masked elements too."
_ON_THE_HOST = "No other dtype helps. Compute it on the host, or once for many steps."
_ADVICE = {  # For kernels that have no AiCore version on some chip.
    "MaskedSelect": KEEP_THE_SHAPE,
    "NonZero": KEEP_THE_SHAPE,
    "MultinomialWithReplacement": "Sample on the host, or on A2 from over 5,000 values a call.",
    "StatelessBernoulli": "Draw the mask on the host, or leave out the dropout.",
}


class Route(NamedTuple):
    """Where a call or a launch runs, why, and what would keep it on AiCore."""

    engine: Engine | None  # None if it is unknown, or refused.
    reason: str
    advice: str | None = None
    refused: bool = False


NO_ROUTE = Route(None, "npuops does not model this kernel.")


class Kernel(NamedTuple):
    """A row of kernels.csv."""

    aicore_dtypes: tuple[str, ...]
    otherwise: str = "AiCpu"  # Where other dtypes run. Empty if the source does not say.
    dtype_of: str = "input"
    same_as: str = ""
    exception: str = ""


def _read(name: str) -> list[dict[str, str]]:
    return list(csv.DictReader(Path(__file__).with_name(name).read_text("utf-8").splitlines()))


@cache
def _kernels() -> dict[tuple[str, str], Kernel]:
    kernels = {
        (row["kernel"], chip): Kernel(
            tuple(row["aicore_dtypes"].split()), *(row[field] for field in Kernel._fields[1:])
        )
        for row in _read("kernels.csv")
        for chip in row["chips"].split()
    }
    for chip in CHIPS:  # The five operators have their own lists.
        kernels["ReduceSum", chip.name] = Kernel(chip.sum_on_aicore)
        kernels["Reciprocal", chip.name] = Kernel(reciprocal.ON_AICORE)
        kernels["ReduceLogSumExp", chip.name] = Kernel(logsumexp.ON_AICORE, otherwise="")
        kernels["KLDivV2", chip.name] = Kernel(kl_div.ACCEPTED, otherwise="")
    return kernels


@cache
def _operators() -> dict[str, list[dict[str, str]]]:
    operators = defaultdict(list)
    for row in _read("operators.csv"):
        operators[row["operator"]].append(row)
    return dict(operators)


def deciding_tensor(operator: str) -> str | None:
    """Return whose dtype routes an operator: "input", "result" or "promoted". None if unknown."""
    return next((row["dtype_of"] for row in _operators().get(operator, [])), None)


def kernel_of(operator: str, dtype: str, chip: Chip) -> tuple[str, str]:
    """Return the kernel that an operator launches, or "" if unknown, and the dtype that it gets."""
    for row in _operators().get(operator, []):
        dtypes = row["dtypes"].split() or ALL_DTYPES
        if chip.name in row["chips"].split() and dtype in dtypes:
            return row["kernel"], row["computes_in"] or dtype
    return "", dtype


def find_kernel(name: str, chip: Chip) -> Kernel | None:
    """Return a kernel's row for a chip, if it has one."""
    return _kernels().get((name, chip.name))


@cache
def reads_output(name: str) -> bool:
    """Return whether a kernel's list is for its output, as its first input is a shape or mask."""
    return any((row := find_kernel(name, chip)) and row.dtype_of == "output" for chip in CHIPS)


def no_bfloat16(chip: Chip) -> Route:
    """Return the refusal of any call that has a bfloat16 tensor, on a chip without that dtype."""
    advice = "Autocast to float16 instead, and keep the weights in float32 or float16."
    return Route(None, f"{chip} has no bfloat16.", advice, refused=True)


def route_kernel(name: str, dtype: str, chip: str | Chip) -> Route:
    """Return where a chip runs a kernel, by the dtype alone. Some shapes are routed otherwise.

    Examples
    --------
    >>> npuops.routes.route_kernel("Cumsum", "int64", "A2").engine
    'AiCpu'
    """
    if (kernel := find_kernel(name, find_chip(chip))) is None:
        return NO_ROUTE
    if dtype not in ALL_DTYPES:
        return Route(None, f"npuops does not model {dtype}.")
    if dtype in kernel.aicore_dtypes:
        return Route("AiCore", f"{dtype} is on {name}'s AiCore list.")
    if not kernel.otherwise:
        return Route(None, f"The source does not show what becomes of {dtype} in {name}.")
    if not kernel.aicore_dtypes:
        return Route("AiCpu", f"{name} has no AiCore version.", _ADVICE.get(name, _ON_THE_HOST))
    return Route("AiCpu", f"{dtype} is not on {name}'s AiCore list.", _advice(name, dtype, kernel))


def _advice(name: str, dtype: str, kernel: Kernel) -> str:
    """Advise the dtype on the kernel's list that loses the least."""
    if name == "NonZero":
        return "Call (x != 0).nonzero(). That costs one more kernel."
    if name == "Cumsum" and dtype in EXACT:
        return f"Pass dtype=torch.int32. {NARROWED_INTEGERS['int32']}"
    candidates = ["int32", "float32"] if dtype in EXACT else ["float32"]
    if dtype == "bool":
        candidates = ["uint8", "int8", *candidates]
    for candidate in candidates:
        if candidate in kernel.aicore_dtypes and dtype not in COMPLEX:
            cost = narrowing_cost(as_dtype(candidate), as_dtype(dtype))
            return f"Use {candidate} here. {cost}".rstrip()
    return _ON_THE_HOST
