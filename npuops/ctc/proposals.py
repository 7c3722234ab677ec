"""Turn the differences between a text and the model's reading into edits, each with its gain."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise
from typing import Literal

import numpy as np

from .._util.dtypes import INT64
from .._util.report import shortened
from .alignment import Alignment
from .decode import SURE
from .differences import Difference, Timed, differences, heard_units
from .forward_backward import loss_of
from .hearing import Hearing
from .text.rewriting import Change, Leaning, Rewriter
from .text.spelling import OPEN_ROLES, Part
from .text.transcript import assembled
from .text.vocabulary import Unit, joined

Kind = Literal["replace", "insert", "delete"]
Verdict = Literal["wrong", "check", "unsure"]

CHECK_GAIN, _WRONG_GAIN = 10, 20  # Nats. Below the second, a model's slip looks like a typo.
# A character has a fifth of a word's labels, so the first limit shrinks with what one is worth.
_CHECK_SHARE, _LEAST_CHECK_GAIN = 0.4, 3
_VERY_SURE = 0.95  # Under moderate noise a model can be sure of the wrong word; see docs/ctc.md.
_MARGIN = 250  # Frames scored on either side of an edit. Paths have long since met again by then.
_OVERLOOKED_SPACE = 8  # Nats. A reader of print drops most spaces, but only narrowly.
_MOST_SHOWN = 60  # Characters.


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
    """

    kind: Kind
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
        old, new = shortened(self.old, _MOST_SHOWN), shortened(self.new, _MOST_SHOWN)
        change = {"insert": f"insert {new}", "delete": f"delete {old}"}
        return f"{change.get(self.kind, f'{old} -> {new}')}, {self.gain:.1f} nats"


def proposed_edits(alignment: Alignment) -> Iterator[Edit]:
    """The edits that lower the loss, in the order of the text."""
    judge = _Judge(alignment)
    parts = alignment.transcript.parts

    def kind(i: int) -> str:
        if not parts[i].spoken or parts[i].role == "untranscribed":
            return "passage"
        return "open" if parts[i].role in OPEN_ROLES else "spelled"

    # The spelled parts between two wildcards or passages are compared on their own frames.
    first, start = 0, 0
    for name, group in groupby(range(len(parts)), kind):
        members = list(group)
        if name != "spelled":
            frames = alignment.timing.part_frames[
                [i for i in members if parts[i].spoken] or members
            ]
            yield from judge.word_edits(range(first, members[0]), start, int(frames[0, 0]))
            first, start = members[-1] + 1, int(frames[:, 1].max())
        if name == "passage":
            yield from judge.passage_edit(range(members[0], members[-1] + 1))
    yield from judge.word_edits(range(first, len(parts)), start, len(alignment.path))


@dataclass(frozen=True, eq=False)
class _Judge:
    alignment: Alignment

    @property
    def parts(self) -> Sequence[Part]:
        return self.alignment.transcript.parts

    @property
    def said(self) -> Hearing:
        return self.alignment.spelled

    @cached_property
    def hearing(self) -> Hearing:
        """The model's reading. In print, with the typed spaces that it only just dropped."""
        alignment, best = self.alignment, self.alignment.emissions.best
        if not alignment.vocabulary.for_print:
            return alignment.timing.hearing
        typed = (alignment.path == alignment.vocabulary.delimiter) & (best == alignment.blank)
        overlooked = typed & (alignment.regret < _OVERLOOKED_SPACE)
        return Hearing.of(np.where(overlooked, alignment.path, best), alignment.blank)

    @cached_property
    def rewriter(self) -> Rewriter:
        transcript = self.alignment.transcript
        written = [self.parts[i] for i in transcript.written]
        return Rewriter(transcript.text, written, transcript.one_case)

    @cached_property
    def sureness(self) -> float:
        return self.alignment.emissions.sureness(self.alignment.blank)

    @cached_property
    def check_gain(self) -> float:
        """The gain from which an edit deserves a look, by what this model gives for one unit."""
        alignment, spikes = self.alignment, self.hearing.starts
        spelled = [len(part.labels) for part in self.parts if part.role == "spelled"]
        if not spikes.size or not spelled:
            return CHECK_GAIN
        lead = alignment.emissions.top[spikes] - alignment.log_probs[spikes, alignment.blank]
        one_unit = np.median(lead) * np.median(spelled)
        return float(np.clip(_CHECK_SHARE * one_unit, _LEAST_CHECK_GAIN, CHECK_GAIN))

    @cached_property
    def long_pause(self) -> float:
        """The frames from which a pause parts two sentences: about what a word takes."""
        steps = np.diff(self.alignment.timing.part_frames[:, 0])
        return float(np.median(steps[steps > 0])) if steps.any() else np.inf

    def word_edits(self, numbers: range, start: int, end: int) -> Iterator[Edit]:
        """The edits among some spelled parts, which lie in the frames from `start` to `end`."""
        frames = self.alignment.timing.part_frames[numbers.start : numbers.stop]
        firsts = self.said.ends.searchsorted(frames[:, 0], "right").tolist()
        lasts = self.said.starts.searchsorted(frames[:, 1]).tolist()
        written: list[Timed] = []
        for i, first, last, edges in zip(numbers, firsts, lasts, frames.tolist(), strict=True):
            tied = bool(written) and (
                first < written[-1].last or self.parts[i].start < self.parts[i - 1].end
            )
            written.append(Timed(self.parts[i].key, first, last, edges[0], edges[1], tied=tied))
        own, which = self.said.within(start, end), self.hearing.within(start, end)
        heard = heard_units(self.hearing, which, self.alignment.vocabulary, written, self.said)

        def between(units: list[Timed], inner: range, outer: slice) -> slice:
            """The labels of some units, with the delimiters on both sides."""
            first = units[inner.start - 1].last if inner.start else outer.start
            return slice(first, units[inner.stop].first if inner.stop < len(units) else outer.stop)

        def weighed(difference: Difference) -> Edit:
            old, new = difference
            labels = self.hearing.label_list[between(heard, new, which)]
            window, saved = self._saved(between(written, old, own), labels)
            while old and new and written[old[0]].text == heard[new[0]].text:
                if old[1:] and self.parts[numbers[old[1]]].start < self.parts[numbers[old[0]]].end:
                    break
                old, new = old[1:], new[1:]  # A token tied them to the edit, but they are right.
            while old and new and written[old[-1]].text == heard[new[-1]].text:
                if (
                    old[:-1]
                    and self.parts[numbers[old[-1]]].start < self.parts[numbers[old[-2]]].end
                ):
                    break
                old, new = old[:-1], new[:-1]
            covered = range(numbers.start + old.start, numbers.start + old.stop)
            return self._edit(covered, heard[new.start : new.stop], saved, window)

        for stretch in differences(written, heard):
            edits = list(map(weighed, stretch))
            touching = any(b.change.start < a.change.end for a, b in pairwise(edits))
            only_together = len(edits) > 1 and min(edit.gain for edit in edits) <= 0
            if touching or only_together:
                (old, new), (last_old, last_new) = stretch[0], stretch[-1]
                edits = [
                    weighed((range(old.start, last_old.stop), range(new.start, last_new.stop)))
                ]
            yield from (edit for edit in edits if edit.gain > 0)

    def passage_edit(self, numbers: range) -> Iterator[Edit]:
        """One edit for an unread passage, for untranscribed speech, or for both in one place.

        The alignment has made this edit already, so its gain is the cost of undoing it.
        """
        vocabulary, frames = self.alignment.vocabulary, self.alignment.timing.part_frames
        start = int(frames[numbers.start - 1, 1]) if numbers.start else 0
        following = numbers.stop < len(self.parts)
        end = int(frames[numbers.stop, 0]) if following else len(self.alignment.path)
        unread = [i for i in numbers if not self.parts[i].spoken]
        heard: list[Timed] = []
        if len(unread) < len(numbers):
            which = self.hearing.within(*frames[numbers[-1]])
            heard = heard_units(self.hearing, which, vocabulary, [], self.said)
        if not unread and not heard:
            return
        as_read = [self.parts[i]._replace(spoken=True) for i in unread]
        labels = [c for c in assembled(as_read, vocabulary)[0] if c != vocabulary.wildcard]
        joint = [] if vocabulary.delimiter is None else [vocabulary.delimiter]
        restored = (joint if numbers.start else []) + (labels + joint if labels else [])
        window, saved = self._saved(self.said.within(start, end), restored)
        covered = range(unread[0], unread[-1] + 1) if unread else numbers[:0]
        yield self._edit(covered, heard, -saved, window)

    def _saved(self, old: slice, new: list[int]) -> tuple[slice, float]:
        """The frames around some labels of the path, and the loss that others would save there."""
        labels, starts = self.said.labels, self.said.starts
        frames, blank = len(self.alignment.path), self.alignment.blank
        opens = self.said.ends[old.start - 1] if old.start else 0
        closes = starts[old.stop] if old.stop < len(starts) else frames
        # The window is cut where the best path enters a label.
        first = max(0, min(old.start, int(starts.searchsorted(opens - _MARGIN))) - 1)
        last = int(starts.searchsorted(closes + _MARGIN))
        window = slice(
            starts[first] if first else 0, starts[last] if last < len(starts) else frames
        )
        edited = np.concatenate(
            [labels[first : old.start], np.array(new, INT64), labels[old.stop : last]]
        )
        scores = self.alignment.log_probs[window]
        return window, loss_of(scores, labels[first:last], blank) - loss_of(scores, edited, blank)

    def _edit(self, old: range, new: Sequence[Timed], gain: float, window: slice) -> Edit:
        """An edit that puts heard units in the place of some parts."""
        transcript, frames = self.alignment.transcript, self.alignment.timing.part_frames
        edges = [
            *frames[old.start : old.stop].ravel().tolist(),
            *(t for u in new for t in (u.start, u.end)),
        ]
        first = bisect_left(transcript.written, old.start)
        last, words = first + len(old), [(unit.text, unit.spaced) for unit in new]
        written = self.rewriter.parts
        index = (
            transcript.word_at(written[first].start)
            if first < len(written)
            else len(transcript.words)
        )
        typed, count = "", 0
        if old:
            count = transcript.word_at(written[last - 1].end - 1) + 1 - index
            typed = self._typed(first, last)
        kind: Kind
        if old and new:
            kind, change = "replace", self.rewriter.replace(first, last, words)
        elif old:
            kind, change = "delete", self.rewriter.delete(first, last)
        else:
            kind, change = "insert", self.rewriter.insert(first, words, self._leaning(new))

        # A noisy stretch in a clean recording is judged by its own sureness.
        sure = min(self.sureness, self.alignment.emissions.sureness(self.alignment.blank, window))
        guessed = any(self.parts[i].role == "guessed" for i in old) and len(old) <= 2
        verdict: Verdict = "wrong"
        if sure <= SURE or gain <= self.check_gain:
            verdict = "unsure"
        elif sure <= _VERY_SURE or gain <= _WRONG_GAIN or guessed:
            verdict = "check"
        text = joined([Unit(unit.text, 0, 0, unit.spaced) for unit in new])
        return Edit(kind, index, typed, text, gain, verdict, count, min(edges), max(edges), change)

    def _typed(self, first: int, last: int) -> str:
        """Some written parts as they were typed. Whole words come with their punctuation."""
        transcript, written = self.alignment.transcript, self.rewriter.parts
        start, end = written[first].start, written[last - 1].end
        a, b = transcript.word_at(start), transcript.word_at(end - 1)
        inside = a <= b < len(transcript.words)
        if inside and (transcript.word_parts[a, 0], transcript.word_parts[b, 1]) == (first, last):
            start, end = transcript.words[a, 0], transcript.words[b, 1]
        return " ".join(transcript.text[start:end].split())

    def _leaning(self, new: Sequence[Timed]) -> Leaning:
        """Punctuation goes where the longer pause is."""
        delimiter = self.alignment.vocabulary.delimiter
        labels, starts, ends = self.hearing.labels, self.hearing.starts, self.hearing.ends
        before = next((i for i in reversed(range(new[0].first)) if labels[i] != delimiter), None)
        after = next((i for i in range(new[-1].last, len(labels)) if labels[i] != delimiter), None)
        left = np.inf if before is None else new[0].start - ends[before]
        right = np.inf if after is None else starts[after] - new[-1].end
        if min(left, right) >= self.long_pause and len(new) > 2:
            return "alone"
        return "left" if left <= right else "right"
