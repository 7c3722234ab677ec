"""Look inside CTC: the lattice, the best path, the wrong word, and the mistake in a call."""

from .align import Alignment, Span, align
from .decode import collapse, frames_needed, greedy
from .diagnose import diagnose
from .findings import Diagnosis, Finding
from .lattice import Lattice, lattice
from .review import Edit, Review, review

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
