"""Is a kernel right? `verify` runs it on edge cases, and `compare` judges one result."""

from .case import Case
from .comparison import Comparison, compare
from .outcome import Outcome
from .results import Verification
from .runner import verify
from .standards import STANDARDS
from .suite import cases

__all__ = [
    "STANDARDS",
    "Case",
    "Comparison",
    "Outcome",
    "Verification",
    "cases",
    "compare",
    "verify",
]
