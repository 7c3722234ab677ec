"""Find the wrong word: rank edits to a transcript by the loss that each one saves."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from numpy.typing import ArrayLike

from .._util.report import Block, Report, Table, plural
from .alignment import Alignment, align
from .proposals import Edit, proposed_edits
from .scale import CONFIDENT
from .spans import Span
from .text.listings import Vocab
from .text.spelling import UNSPELLED


@dataclass(frozen=True, eq=False, repr=False)
class Review(Report):
    """What the model would change in a transcript. `review` makes one.

    Attributes
    ----------
    edits : tuple of Edit
        The edits that lower the loss, best first.
    sureness : float
        The model's confidence: the mean probability of the labels that it emits, at their peaks.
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
        """Whether the model is guessing in this clip, and so cannot judge any transcript."""
        return self.sureness <= CONFIDENT

    @property
    def unchecked(self) -> tuple[Span, ...]:
        """The words that the vocabulary cannot spell, each with what the model `heard`."""
        alignment, transcript = self.alignment, self.alignment.transcript
        # Where the vocabulary has a *, one in the text may be meant as that character.
        roles = UNSPELLED if alignment.vocabulary.writes_stars else ("unchecked",)
        starts = (
            part.start for part in transcript.parts if part.role in roles and part.heard is not None
        )
        return tuple(alignment.words[n] for n in dict.fromkeys(map(transcript.word_at, starts)))

    @property
    def verdict(self) -> Literal["wrong", "check", "unchecked", "unsure", "ok"]:
        """The verdict on the whole text: the first of these that applies to any of it."""
        found = {edit.verdict for edit in self.edits}
        if "wrong" in found or "check" in found:
            return "wrong" if "wrong" in found else "check"
        if self.unchecked:
            return "unchecked"
        return "unsure" if found or self.unsure else "ok"

    @property
    def reference(self) -> list[str]:
        """The words of the text in the model's letters, for error rates.

        A word that cannot be spelled counts as what the model heard there, if it heard anything.
        """
        transcript, words = self.alignment.transcript, list[str]()
        for part in transcript.parts:
            if part.role in UNSPELLED and part.heard:
                heard = (j for j in part.heard if j not in transcript.ignored)
                words += [transcript.hypothesis.texts[j] for j in heard]
            elif part.optional is None:
                words.append(part.letters)
        return words

    @property
    def hypothesis(self) -> list[str]:
        """The words of the model's greedy decoding, without its tags and the optional words."""
        transcript = self.alignment.transcript
        spelled = (part for part in transcript.parts if part.role not in UNSPELLED)
        optional = transcript.ignored.union(*(part.heard or () for part in spelled))
        return [word for j, word in enumerate(transcript.hypothesis.texts) if j not in optional]

    @property
    def headline(self) -> str:
        """The verdict on the whole text, in a sentence."""
        if self.alignment.emissions.reversed:
            return (
                "The model reads this text reversed, from its last character to its first, so the "
                f"frames are counted from the end. {self._summary}"
            )
        return self._summary

    @property
    def _summary(self) -> str:
        alignment = self.alignment
        if self.unsure:
            return (
                f"The model is unsure of this clip (confidence {self.sureness:.2f}), so it cannot "
                "judge the text"
            )
        if alignment.disagrees and self.edits:
            return (
                "The model hears another text: check the vocabulary, and that text and emissions "
                "belong together"
            )
        if self.edits:
            return f"{plural(len(self.edits), 'edit')} would lower the loss"
        if unchecked := len(self.unchecked):
            return f"No edit would lower the loss, but {plural(unchecked, 'word')} went unchecked"
        regrets = [word.regret for word in alignment.words] or [alignment.regret.sum()]
        if (regret := max(regrets)) > alignment.timing.scale.lead:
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
    found = align(
        emissions, transcript, vocab=vocab, blank=blank, spoken=spoken, ignore=ignore, strict=strict
    )
    return review_alignment(found)


def review_alignment(alignment: Alignment) -> Review:
    """Review an alignment that is there already."""
    edits = sorted(proposed_edits(alignment), key=lambda edit: -edit.gain)
    return Review(tuple(edits), alignment.timing.scale.confidence, alignment)
