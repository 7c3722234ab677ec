"""Look inside CTC: the lattice, the best path, the wrong word, and the mistake in a call."""

from .alignment import Alignment, Span, align
from .decode import collapse, frames_needed, greedy
from .diagnosis.findings import Diagnosis, Finding
from .diagnosis.sequence import diagnose
from .edits import Edit, Review, review
from .forward_backward import Lattice, lattice

__all__ = [
    "Alignment",
    "Diagnosis",
    "Edit",
    "Finding",
    "Lattice",
    "Review",
    "Span",
    "align",
    "collapse",
    "diagnose",
    "frames_needed",
    "greedy",
    "lattice",
    "review",
]
