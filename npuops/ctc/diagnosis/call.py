"""The call that `diagnose` examines, as it stands after the repairs so far."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..._util.dtypes import Array
from ..decode import collapse
from ..fit import SAMPLE_SIZE, Fit, fit_of
from ..reading import NO_VOCABULARY, Search
from ..text.listings import Listings
from ..text.vocabulary import Vocabulary
from .findings import Finding


@dataclass(eq=False)
class Item:
    """One utterance of the batch."""

    number: int
    transcript: str | list[Any] | None = None  # Text or tokens, until they are spelled as labels.
    labels: Array = field(default_factory=lambda: np.zeros(0, int))
    padded: Array = field(default_factory=lambda: np.zeros((0, 1)))  # With the frames beyond.
    path: Array = field(default_factory=lambda: np.zeros(0, int))  # The argmax of `padded`.
    frames: int = 0
    lost: bool = False  # Whether a repair needs something that the arguments do not hold.
    loss: float | None = None

    @property
    def scores(self) -> Array:
        """The frames within its length."""
        return self.padded[: self.frames]

    @property
    def best(self) -> Array:
        """The likeliest class of each of those frames."""
        return self.path[: self.frames]

    @property
    def top(self) -> Array:
        """The score of that class."""
        return self.scores[np.arange(self.frames), self.best]

    @property
    def target(self) -> str | list[Any]:
        """Its text, tokens or ids."""
        return self.labels.tolist() if self.transcript is None else self.transcript


@dataclass(eq=False)
class Call:
    """The items, what they share, and the findings."""

    items: list[Item] = field(default_factory=list)
    classes: int = 0
    blank: int = 0
    listings: Listings = NO_VOCABULARY
    vocabulary: Vocabulary | None = None  # Known once the reading is.
    findings: list[Finding] = field(default_factory=list)

    @property
    def sound(self) -> list[Item]:
        """The items whose scores mean something."""
        return [item for item in self.items if item.frames and not item.lost]

    def report(self, finding: Finding, *items: Item) -> None:
        """Add a finding about some items. It names the item, if there is just one."""
        self.findings.append(replace(finding, item=items[0].number if len(items) == 1 else None))

    def search(self, items: list[Item]) -> Search:
        """Set up the search for a reading of some items."""
        return Search([item.best for item in items], [item.target for item in items], self.classes)

    def fit(self, path: Array, labels: Array) -> Fit:
        """Score labels against a path. Of long ones the ends count, where lengths go wrong."""
        hypothesis = collapse(path, self.blank)[-SAMPLE_SIZE:]
        return fit_of(hypothesis, labels[-SAMPLE_SIZE:].tolist(), self.classes - 1)

    def name(self, label: int) -> str:
        """Name a class, with its token if that is known."""
        if self.vocabulary and self.vocabulary.ids and 0 <= label < self.classes:
            return f"{label} ({self.vocabulary.tokens[label]!r})"
        return str(label)
