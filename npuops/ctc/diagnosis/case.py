"""A call under examination, and the measure of whether a repair mends it."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from rapidfuzz.distance import Levenshtein

from ..._util.dtypes import Array
from ..decode import collapse, frames_needed, sureness
from ..emissions import row_maxima
from ..forward_backward import loss_of
from ..text.vocabulary import Vocabulary
from .findings import Finding


@dataclass(frozen=True, eq=False)
class Item:
    """One utterance. A repair that needs what the arguments do not hold leaves it `lost`."""

    padded: Array  # Its scores, with the frames beyond its length.
    frames: int
    labels: Array
    lost: bool = False

    @property
    def scores(self) -> Array:
        """The frames within its length."""
        return self.padded[: self.frames]

    @cached_property
    def best(self) -> Array:
        """The likeliest class of each frame."""
        return self.scores.argmax(1)

    @cached_property
    def _losses(self) -> dict[int, float]:
        return {}

    def sureness(self, blank: int) -> float:
        """The mean top probability of the frames that are not blank."""
        return sureness(row_maxima(self.scores), self.best, blank)

    def loss(self, blank: int, limit: float = math.inf) -> float:
        """Its loss, leaving out labels that no kernel may see. Above `limit` it may be inf."""
        if blank in self._losses:
            return self._losses[blank]
        valid = (self.labels >= 0) & (self.labels < self.padded.shape[1]) & (self.labels != blank)
        loss = loss_of(self.scores, self.labels[valid], blank, limit)
        if loss <= limit:
            self._losses[blank] = loss
        return loss


@dataclass(frozen=True, eq=False)
class Case:
    """The items as they stand after the repairs so far."""

    items: tuple[Item, ...]
    blank: int
    vocabulary: Vocabulary | None = None
    findings: tuple[Finding, ...] = ()

    @property
    def classes(self) -> int:
        """The number of classes."""
        return int(self.items[0].padded.shape[1])

    @property
    def sound(self) -> list[Item]:
        """The items whose fit means something."""
        return [item for item in self.items if not item.lost]

    @property
    def only_item(self) -> int | None:
        """The item that a finding about the whole batch concerns, if there is just one."""
        return 0 if len(self.items) == 1 else None

    def found(self, finding: Finding, **repairs: Any) -> "Case":
        """With one more finding, and its repair."""
        return replace(self, findings=(*self.findings, finding), **repairs)

    def name(self, label: int) -> str:
        """A class, with its token if that is known."""
        known = self.vocabulary and 0 <= label < self.classes
        return (
            f"{label} ({self.vocabulary.tokens[label]!r})"
            if self.vocabulary and known
            else str(label)
        )


ItemCheck = Callable[[Case, Item], tuple[Finding, Item] | None]


def each_item(check: ItemCheck) -> Callable[[Case], Case]:
    """Turn a check of one item, which gives a finding and the repaired item, into one of a case."""

    def check_all(case: Case) -> Case:
        items, findings = list(case.items), list(case.findings)
        for number, item in enumerate(case.items):
            if outcome := check(case, item):
                findings.append(replace(outcome[0], item=number))
                items[number] = outcome[1]
        return replace(case, items=tuple(items), findings=tuple(findings))

    return check_all


@dataclass(frozen=True)
class Fit:
    """How the greedy reading of some items compares with their labels."""

    errors: int  # The edit distance.
    by_chance: int  # The same against the reversed labels: what an unrelated text would score.
    choices: float  # The log of the number of texts of this length: how hard they are to guess.
    length: int  # The longer of the two readings, summed over the items.

    @property
    def error_rate(self) -> float:
        """The share of labels that differ."""
        return self.errors / max(self.length, 1)

    @property
    def skilled(self) -> bool:
        """Whether the model reads these labels better than luck would."""
        exact = self.errors == 0 and self.choices > 6
        return exact or (
            self.by_chance - self.errors >= max(4.5, 0.13 * self.length) and self.error_rate < 0.72
        )

    def mends(self, before: "Fit") -> bool:
        """Whether a repair that gives this fit has clearly helped."""
        return (
            self.skilled
            and before.errors - self.errors >= 3
            and before.error_rate - self.error_rate >= 0.15
        )


def fit_of(items: Iterable[Item], blank: int) -> Fit:
    """Compare the greedy readings with the labels."""
    errors = by_chance = length = 0
    choices = 0.0
    for item in items:
        heard, labels = collapse(item.best, blank), item.labels.tolist()
        errors += Levenshtein.distance(heard, labels)
        by_chance += Levenshtein.distance(heard, labels[::-1])
        choices += len(labels) * math.log(max(item.padded.shape[1] - 1, 1))
        length += max(len(heard), len(labels))
    return Fit(errors, by_chance, choices, length)


def prefers_order(item: Item, blank: int) -> bool:
    """Whether the model finds the labels far likelier forwards than backwards.

    This still shows through noise that leaves nothing of the greedy reading.
    """
    if item.labels.size * math.log(max(item.padded.shape[1] - 1, 1)) < 80:  # Luck could do it.
        return False
    forwards = item.loss(blank)
    if forwards == math.inf or frames_needed(item.labels) > item.frames:
        return False
    return forwards < 0.8 * replace(item, labels=item.labels[::-1]).loss(blank, forwards / 0.8)


def halves_loss(before: Sequence[Item], blank: int, after: Sequence[Item], new_blank: int) -> bool:
    """Whether a repair at least halves the loss. Items that stay infinite are left out."""
    losses = [item.loss(new_blank) for item in after]
    enough = 2 * sum(loss for loss in losses if loss < math.inf)
    # A poor fit takes long to score exactly, and only has to be shown to be poor.
    pairs = zip(before, losses, strict=True)
    return sum(old.loss(blank, enough) for old, new in pairs if new < math.inf) >= enough


def rates(before: Fit, after: Fit) -> str:
    """The evidence for a repair, in words."""
    return (
        f"the greedy reading's error rate falls from {before.error_rate:.0%} to "
        f"{after.error_rate:.0%}"
    )
