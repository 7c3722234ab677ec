"""Five Huawei Ascend operators, run and explained on any laptop.

This is a model read from the vendor's sources. It is not device output.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from . import native, reference
from ._util.arrays import Spec
from .chips import CHIPS, Chip, find_chip
from .ops.cast import cast
from .ops.ctc_loss import ctc_loss, ctc_loss_and_grad
from .ops.kl_div import kl_div
from .ops.logsumexp import logsumexp
from .ops.reciprocal import reciprocal
from .ops.sum import sum
from .plan import Plan, Step, UnsupportedError, explain
from .profile import Launch, Profile, read_profile
from .threads import get_num_threads, set_num_threads
from .verification import Case, Comparison, Verification, cases, compare, verify

if TYPE_CHECKING:
    from . import ctc as ctc
    from . import samples as samples
    from . import torch as torch
    from . import workbook as workbook

__version__ = "0.2.0"
__all__ = [
    "CHIPS",
    "Case",
    "Chip",
    "Comparison",
    "Launch",
    "Plan",
    "Profile",
    "Spec",
    "Step",
    "UnsupportedError",
    "Verification",
    "cases",
    "cast",
    "compare",
    "ctc_loss",
    "ctc_loss_and_grad",
    "explain",
    "find_chip",
    "get_num_threads",
    "kl_div",
    "logsumexp",
    "native",
    "read_profile",
    "reciprocal",
    "reference",
    "set_num_threads",
    "sum",
    "verify",
]


def __getattr__(name: str) -> object:
    if name not in ("ctc", "samples", "torch", "workbook"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return import_module(f".{name}", __name__)
