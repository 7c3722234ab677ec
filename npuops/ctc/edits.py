"""Find the wrong word: rank edits to a transcript by the loss that each one saves."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import pairwise

from numpy.typing import ArrayLike

from .._util.report import Block, Report, Table, plural
from .alignment import Alignment, align
from .decode import SURE
from .gains import CHECK_GAIN
from .proposals import Edit, proposed_edits
from .spans import Span
from .text.listings import Vocab


@dataclass(frozen=True, eq=False, repr=False)
class Review(Report):
    """What the model would change in a transcript. `review` makes one.

    Attributes
    ----------
    edits : tuple of Edit
        The edits that lower the loss, best first.
    sureness : float
        The model's mean top probability where it emits a label.
    alignment : Alignment

    Examples
    --------
    >>> from npuops import ctc, samples
    >>> clip = samples.speech("austen_0880")
    >>> found = ctc.review(clip.emissions, "He was an ill disposed young man", vocab=clip.vocab)
    >>> found.apply(*found.edits)
    'He was not an ill disposed young man'
    """

    edits: tuple[Edit, ...]
    sureness: float
    alignment: Alignment

    @property
    def unsure(self) -> bool:
        """Whether the model is too unsure of this clip to judge any transcript."""
        return self.sureness <= SURE

    @property
    def unchecked(self) -> tuple[Span, ...]:
        """The words that the vocabulary cannot spell, each with what the model `heard`."""
        stars = self.alignment.vocabulary.writes_stars  # Then a * may be meant as a character.
        return tuple(
            word
            for word in self.alignment.words
            if word.heard is not None and (stars or word.text.strip("*"))
        )

    @property
    def verdict(self) -> str:
        """The verdict on the whole text: "wrong", "check", "unchecked", "unsure" or "ok"."""
        found = {edit.verdict for edit in self.edits} | {"unsure" if self.unsure else "ok"}
        found |= {"unchecked"} if self.unchecked else set()
        return next(v for v in ("wrong", "check", "unchecked", "unsure", "ok") if v in found)

    @property
    def reference(self) -> list[str]:
        """The words of the text, in the model's letters."""
        parts, heard = self.alignment.transcript.parts, self.alignment.timing.part_heard
        written = [(i, p) for i, p in enumerate(parts) if p.role != "untranscribed"]
        return [word for i, part in written for word in (heard.get(i) or part.key).split()]

    @property
    def hypothesis(self) -> list[str]:
        """The words of the model's greedy decoding."""
        return [unit.text for unit in self.alignment.transcript.heard]

    @property
    def headline(self) -> str:
        """The verdict on the whole text, in a sentence."""
        if self.unsure:
            return (
                f"The model is unsure of this clip (mean top probability {self.sureness:.2f}), so "
                "it cannot judge the text"
            )
        if self.alignment.disagrees and len(self.edits) > 2:
            return (
                "The model hears another text: check the vocabulary, and that text and emissions "
                "belong together"
            )
        if self.edits:
            return f"{plural(len(self.edits), 'edit')} would lower the loss"
        if unchecked := len(self.unchecked):
            return f"No edit would lower the loss, but {plural(unchecked, 'word')} went unchecked"
        regrets = [word.regret for word in self.alignment.words] or [self.alignment.regret.sum()]
        if (regret := max(regrets)) > CHECK_GAIN:
            return (
                f"The model reads the same words but other labels, at a cost of {regret:.1f} "
                "nats in one word; check spoken if you gave it, or ask diagnose"
            )
        return "The model agrees with every word"

    def apply(self, *edits: Edit) -> str:
        """Make some of this review's edits, and leave all else as it was typed.

        Parameters
        ----------
        *edits : Edit
            Any of `edits`, in any order.

        Returns
        -------
        str
            The corrected text.
        """
        text = self.alignment.transcript.text
        changes = sorted({edit.change for edit in edits})
        if any(later.start < earlier.end for earlier, later in pairwise(changes)):
            raise ValueError("two of these edits overlap; pass only edits of this review")
        for start, end, new in reversed(changes):
            text = text[:start] + new + text[end:]
        return text

    def blocks(self) -> list[Block]:
        blocks: list[Block] = [self.headline]
        if rows := [(edit.verdict, edit.index, edit) for edit in self.edits]:
            blocks.append(Table(("verdict", "word", "edit"), rows, most=10))
        if heard := [(word.text, word.heard or "(nothing)") for word in self.unchecked]:
            blocks.append(Table(("unchecked", "the model heard"), heard, most=10))
        return blocks


def review(
    emissions: ArrayLike,
    transcript: str | ArrayLike,
    *,
    vocab: Vocab | None,
    blank: int | None = None,
    spoken: Mapping[str, str] | None = None,
    ignore: Iterable[str] | None = None,
    strict: bool = False,
) -> Review:
    """Compare a transcript with what the model heard.

    Parameters
    ----------
    emissions, transcript, vocab, blank, spoken, ignore, strict
        As for `align`.

    Returns
    -------
    Review
        The edits, best first, and the words that could not be checked.

    Examples
    --------
    >>> from npuops import ctc, samples
    >>> clip = samples.speech("austen_0880")
    >>> text = "He was not an ill-tempered young man."
    >>> found = ctc.review(clip.emissions, text, vocab=clip.vocab)
    >>> found.edits[0].old, found.edits[0].new, found.edits[0].verdict
    ('tempered', 'DISPOSED', 'wrong')
    >>> found.apply(found.edits[0])
    'He was not an ill-disposed young man.'
    """
    return review_alignment(
        align(
            emissions,
            transcript,
            vocab=vocab,
            blank=blank,
            spoken=spoken,
            ignore=ignore,
            strict=strict,
        )
    )


def review_alignment(alignment: Alignment) -> Review:
    """`review`, for an alignment that is there already."""
    text, edits = alignment.transcript.text, []
    for edit in sorted(proposed_edits(alignment), key=lambda edit: -edit.gain):
        if (
            text[edit.change.start : edit.change.end] != edit.change.text
        ):  # Or `spoken` is at fault.
            edits.append(edit)
    return Review(tuple(edits), alignment.emissions.sureness(alignment.blank), alignment)
