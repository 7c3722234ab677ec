"""Turn the differences between reference and hypothesis into edits, each with its gain."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from .._util.dtypes import INT64
from .._util.report import shortened
from .alignment import Alignment
from .differences import widened, word_differences
from .forward_backward import loss_of
from .scale import CONTEXT_WORDS
from .text.rewriting import Change, Rewriter, Side
from .text.script import ends_sentence
from .text.transcript import Difference, Transcript
from .text.vocabulary import Word, joined
from .verdicts import Verdict, verdict

_SHOWN_CHARACTERS = 60


@dataclass(frozen=True)
class Edit:
    """One change to a transcript.

    Attributes
    ----------
    kind : {"replace", "insert", "delete"}
    index : int
        The word's number, from 0. An insertion goes before it.
    old, new : str
        What is written, and what the model heard.
    gain : float
        The loss that it saves, in nats. It is inf if the old text has no room in its frames.
    verdict : {"wrong", "check", "unsure"}
    count : int
        How many written words it covers.
    start, end : int
        The frames that it concerns.
    change : tuple
        The first character that changes, the one after the last, and the text in their place.

    Examples
    --------
    >>> from npuops import ctc, samples
    >>> clip = samples.speech("austen_0880")
    >>> found = ctc.review(clip.emissions, "He was an ill disposed young man", vocab=clip.vocab)
    >>> (edit,) = found.edits
    >>> edit.kind, edit.index, edit.new, edit.verdict
    ('insert', 2, 'NOT', 'wrong')
    """

    kind: Literal["replace", "insert", "delete"]
    index: int
    old: str
    new: str
    gain: float
    verdict: Verdict
    count: int
    start: int
    end: int
    change: Change

    def __str__(self) -> str:
        old, new = shortened(self.old, _SHOWN_CHARACTERS), shortened(self.new, _SHOWN_CHARACTERS)
        change = {"insert": f"insert {new}", "delete": f"delete {old}"}
        return f"{change.get(self.kind, f'{old} -> {new}')}, {self.gain:.1f} nats"


class _Proposal(NamedTuple):
    difference: Difference
    gain: float
    change: Change


def proposed_edits(alignment: Alignment) -> list[Edit]:
    """Return the edits that lower the loss, in the text's order. Any can be made together."""
    transcript, editor = alignment.transcript, _Editor(alignment)
    found = list(map(editor.proposal, transcript.passages))
    for difference in editor.differences:
        found += editor.smallest(difference)
    proposals: list[_Proposal] = []
    for proposal in sorted(found, key=lambda one: [side.start for side in one.difference]):
        while proposals and _belong_together(proposals[-1], proposal):
            first, last = proposals.pop().difference, proposal.difference
            both = (range(a.start, b.stop) for a, b in zip(first, last, strict=True))
            proposal = editor.proposal(Difference(*both))
        proposals.append(proposal)
    return [
        editor.edit(proposal)
        for proposal in proposals
        # Where `spoken` is at fault, the model heard just what was typed.
        if transcript.text[proposal.change.start : proposal.change.end] != proposal.change.text
    ]


def _belong_together(first: _Proposal, second: _Proposal) -> bool:
    """Whether two edits change the same characters, or adjoin and do not both help alone."""
    a, b = first.change, second.change
    sides = zip(first.difference, second.difference, strict=True)
    adjoin = all(earlier.stop == later.start for earlier, later in sides)
    return b.start < a.end or a[:2] == b[:2] or (adjoin and min(first.gain, second.gain) < 0)


@dataclass(frozen=True, eq=False)
class _Editor:
    """Weighs and words the changes to one aligned transcript."""

    alignment: Alignment

    @property
    def transcript(self) -> Transcript:
        return self.alignment.transcript

    @cached_property
    def differences(self) -> list[Difference]:
        return list(word_differences(self.alignment.timing))

    @cached_property
    def rewriter(self) -> Rewriter:
        return Rewriter(self.transcript.text, self.transcript.parts, self.transcript.one_case)

    @cached_property
    def labelled(self) -> list[int]:
        """The parts that put labels of their own on the path."""
        first, last = self.transcript.ranges.T
        return np.flatnonzero((first < last) & (last > np.append(0, last[:-1]))).tolist()

    def smallest(self, difference: Difference) -> Iterator[_Proposal]:
        """Yield an edit for each word if each of those helps, and else one edit for all."""
        reference, heard = difference
        if any(self.transcript.hypothesis.is_unknown(j) for j in heard):
            return  # The model cannot spell what it heard either.
        if not reference and not self._new_words(difference):
            return
        if len(reference) == len(heard) > 1:
            pairs = zip(reference, heard, strict=True)
            apart = [self.proposal(Difference(range(i, i + 1), range(j, j + 1))) for i, j in pairs]
            if all(proposal.gain > 0 for proposal in apart):
                yield from apart
                return
        whole = self.proposal(difference)
        if whole.gain <= 0:  # An extra word helps as long as it stands in for a missing one nearby.
            whole = whole._replace(gain=self._gain(whole.difference, self.differences))
        if whole.gain > 0:
            yield whole

    def proposal(self, difference: Difference) -> _Proposal:
        difference = widened(self.transcript, difference, tokens=False)
        reference, new = difference.reference, self._new_words(difference)
        if reference and new:
            change = self.rewriter.replace(reference.start, reference.stop, new)
        elif reference:
            change = self.rewriter.delete(reference.start, reference.stop)
        else:
            side = self._side_to_join(difference.hypothesis)
            change = self.rewriter.insert(reference.start, new, side)
        return _Proposal(difference, self._gain(difference), change)

    def _new_words(self, difference: Difference) -> list[Word]:
        hypothesis = self.transcript.hypothesis
        left_out = self.transcript.ignored | hypothesis.tagged
        return [hypothesis.words[j] for j in difference.hypothesis if j not in left_out]

    def _gain(self, difference: Difference, made: Sequence[Difference] = ()) -> float:
        """Return the loss that a change saves, computed on a window of words around it."""
        alignment, transcript, labelled = self.alignment, self.transcript, self.labelled
        difference = widened(transcript, difference, tokens=True)
        reference, frames = difference.reference, alignment.timing.part_frames
        before = bisect_left(labelled, reference.start) - 2 * CONTEXT_WORDS
        after = bisect_left(labelled, reference.stop) + 2 * CONTEXT_WORDS
        first, start = (labelled[before], frames[labelled[before], 0]) if before > 0 else (0, 0)
        last, stop = len(frames), len(alignment.path)
        if after < len(labelled):
            last, stop = labelled[after], frames[labelled[after] - 1, 1]
        others = [
            other
            for other in (*transcript.passages, *made)
            if first <= other.reference.start <= last and not difference.contains(other)
        ]

        def loss(changes: list[Difference]) -> float:
            labels = np.array(transcript.encode(range(first, last), changes)[0], INT64)
            return loss_of(alignment.log_probs[start:stop], labels, alignment.blank)

        is_whole = (
            not made and len(others) == len(transcript.passages) and last - first == len(frames)
        )
        return (alignment.loss if is_whole else loss(others)) - loss([*others, difference])

    def _side_to_join(self, heard: range) -> Side:
        """Say which neighbour some missing words go with: punctuation is at the longer pause."""
        hypothesis, scale = self.transcript.hypothesis, self.alignment.timing.scale
        (start, stop), frames = hypothesis.frames_of(heard), hypothesis.word_frames
        left = start - frames[heard.start - 1, 2] if heard.start else np.inf
        right = frames[heard.stop, 0] - stop if heard.stop < len(frames) else np.inf
        word = scale.labels_per_part * scale.frames_per_label
        # A reader of print would have seen a full stop.
        may_end = ends_sentence(hypothesis.texts[heard[-1]]) or not hypothesis.vocabulary.for_print
        if min(left, right) >= word and may_end and stop - start > 2 * word:
            return "alone"
        return "left" if left <= right else "right"

    def edit(self, proposal: _Proposal) -> Edit:
        transcript, ((reference, heard), gain, change) = self.transcript, proposal
        parts, new = transcript.parts, joined(self._new_words(proposal.difference))
        frames = self.alignment.timing.part_frames[reference].ravel().tolist()
        frames += transcript.hypothesis.frames_of(heard) if heard else ()
        judged = verdict(self.alignment.timing.scale, transcript, proposal.difference, gain)
        rest = min(frames), max(frames), change
        at_end = reference.start == len(parts)
        start = len(transcript.text) if at_end else parts[reference.start].start
        index = transcript.word_at(start)
        if not reference:
            return Edit("insert", index, "", new, gain, judged, 0, *rest)
        stop = parts[reference[-1]].stop
        words = slice(index, transcript.word_at(stop - 1) + 1)
        covered = transcript.word_parts[words]
        if covered.size and range(covered[0, 0], covered[-1, 1]) == reference:
            start, stop = transcript.words[words].flat[[0, -1]]  # Whole words keep their marks.
        old, count = " ".join(transcript.text[start:stop].split()), len(covered)
        return Edit("replace" if new else "delete", index, old, new, gain, judged, count, *rest)
