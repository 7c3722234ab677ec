"""Look inside CTC: the lattice, the best path, the wrong word, and the mistake in a call."""

from .alignment import Alignment, align
from .confusions import Confusion
from .corpus import Corpus, CorpusItem, review_corpus
from .decode import collapse, frames_needed, greedy
from .diagnosis.findings import Diagnosis, Finding
from .diagnosis.sequence import diagnose
from .edits import Review, review
from .forward_backward import Lattice, lattice
from .proposals import Edit
from .spans import Span

__all__ = [
    "Alignment",
    "Confusion",
    "Corpus",
    "CorpusItem",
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
    "review_corpus",
]
