"""Five Huawei Ascend operators, run and explained on any laptop.

This is a model read from the vendor's sources. It is not device output. Importing the package
loads the operators and their plans. The tools, such as `verify` and `ctc`, load on first use.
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
from .threads import get_num_threads, set_num_threads

if TYPE_CHECKING:
    from . import ctc as ctc
    from . import routes as routes
    from . import samples as samples
    from . import torch as torch
    from . import workbook as workbook
    from .profile import Launch, Profile, read_profile
    from .verification import Case, Comparison, Verification, cases, compare, verify

__version__ = "0.3.0"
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

# Each tool's subpackage, and the names that this package takes from it.
_TOOLS = {
    "ctc": (),
    "profile": ("Launch", "Profile", "read_profile"),
    "routes": (),
    "samples": (),
    "torch": (),
    "verification": ("Case", "Comparison", "Verification", "cases", "compare", "verify"),
    "workbook": (),
}


def __getattr__(name: str) -> object:
    for tool, names in _TOOLS.items():
        if name == tool or name in names:
            module = import_module(f".{tool}", __name__)
            return module if name == tool else getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
