"""Turn the differences between a text and the model's reading into edits, each with its gain."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise
from typing import Literal, NamedTuple

import numpy as np

from .._util.report import shortened
from .alignment import Alignment
from .differences import Difference, Timed, differences, heard_units
from .gains import Gain, Scales, Verdict
from .hearing import Hearing
from .text.numbers import is_number_word
from .text.rewriting import Change, Leaning, Rewriter
from .text.script import ends_sentence
from .text.spelling import OPEN_ROLES, Part
from .text.transcript import spelled_labels
from .text.vocabulary import Unit, joined, run_together

Kind = Literal["replace", "insert", "delete"]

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

    Examples
    --------
    >>> from npuops import ctc, samples
    >>> clip = samples.speech("austen_0880")
    >>> found = ctc.review(clip.emissions, "He was an ill disposed young man", vocab=clip.vocab)
    >>> (edit,) = found.edits
    >>> edit.kind, edit.index, edit.new, edit.verdict
    ('insert', 2, 'NOT', 'wrong')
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


class _Proposal(NamedTuple):
    """An edit, with the parts that it takes out and the heard units that it puts in."""

    edit: Edit
    old: range
    new: Sequence[Timed]
    gain: Gain


def proposed_edits(alignment: Alignment) -> list[Edit]:
    """The edits that lower the loss, in the order of the text. Any of them can be made together."""
    judge, proposals = _Judge(alignment), list[_Proposal]()
    for proposal in _proposals(judge):
        while proposals and _clash(proposals[-1], proposal):
            proposal = judge.as_one(proposals.pop(), proposal)
        proposals.append(proposal)
    return [proposal.edit for proposal in proposals]


def _clash(first: _Proposal, second: _Proposal) -> bool:
    """Whether two edits change the same characters, or insert at the same place."""
    a, b = first.edit.change, second.edit.change
    return b.start < a.end or (a.start, a.end) == (b.start, b.end)


def _proposals(judge: "_Judge") -> Iterator[_Proposal]:
    alignment, parts = judge.alignment, judge.parts

    def kind(i: int) -> str:
        if not parts[i].spoken or parts[i].role == "untranscribed":
            return "passage"
        return "open" if parts[i].role in OPEN_ROLES else "spelled"

    # The spelled parts between two wildcards or passages are compared on their own frames.
    first, start = 0, 0
    for name, group in groupby(range(len(parts)), kind):
        members = list(group)
        if name == "spelled":
            continue
        frames = alignment.timing.part_frames[[i for i in members if parts[i].spoken] or members]
        opens, closes = int(frames[0, 0]), int(frames[:, 1].max())
        if name == "passage":  # A heard word that it cuts goes to the written one that shares it.
            opens = judge.word_around(opens).stop
            closes = max(opens, judge.word_around(closes).start)
        yield from judge.word_edits(range(first, members[0]), start, opens)
        if name == "passage":
            yield from judge.passage_edit(range(members[0], members[-1] + 1), opens, closes)
        first, start = members[-1] + 1, closes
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
    def scales(self) -> Scales:
        return Scales(self.alignment)

    @cached_property
    def long_pause(self) -> float:
        """The frames from which a pause parts two sentences: about what a word takes."""
        steps = np.diff(self.alignment.timing.part_frames[:, 0])
        return float(np.median(steps[steps > 0])) if steps.any() else np.inf

    def word_around(self, frame: int) -> range:
        """The frames of the heard word that a delimiter at a frame would split, or none."""
        vocabulary, before = self.alignment.vocabulary, self.hearing.within(0, frame).stop
        word = self.hearing.whole_words(vocabulary, slice(max(before - 1, 0), before))
        if word.stop == before or vocabulary.delimiter is None or vocabulary.for_print:
            return range(frame, frame)
        return range(self.hearing.starts[word.start], self.hearing.ends[word.stop - 1])

    def word_edits(self, numbers: range, start: int, end: int) -> Iterator[_Proposal]:
        """The edits among some spelled parts, which lie in the frames from `start` to `end`."""
        written = self._timed(numbers)
        own, which = self.said.within(start, end), self.hearing.within(start, end)
        heard = heard_units(self.hearing, which, self.alignment.vocabulary, written, self.said)
        heard = self._without_numbers(heard, numbers)

        def between(units: list[Timed], inner: range, outer: slice) -> slice:
            """The labels of some units, with the delimiters on both sides."""
            first = units[inner.start - 1].last if inner.start else outer.start
            return slice(first, units[inner.stop].first if inner.stop < len(units) else outer.stop)

        def trimmed(hearing: Hearing, outer: slice) -> slice:
            """Without the delimiter by a passage, which the two paths may put on either side."""
            first, last, delimiter = outer.start, outer.stop, self.alignment.vocabulary.delimiter
            if start > 0 and hearing.labels[first] == delimiter:
                first += 1
            if end < len(self.alignment.path) and hearing.labels[last - 1] == delimiter:
                last -= 1
            return slice(first, last)

        def weighed(difference: Difference) -> _Proposal:
            old, new = difference
            all_old, all_new = own, which
            if old and new:
                all_old, all_new = trimmed(self.said, own), trimmed(self.hearing, which)
            labels = self.hearing.label_list[between(heard, new, all_new)]
            gain = self.scales.gain(between(written, old, all_old), labels)
            return self._proposal(
                *self._narrowed(numbers[old.start : old.stop], heard[new.start : new.stop]), gain
            )

        for stretch in differences(written, heard):
            found = list(map(weighed, stretch))
            clashing = any(_clash(a, b) for a, b in pairwise(found))
            only_together = len(found) > 1 and min(one.gain.nats for one in found) <= 0
            if clashing or only_together:
                (old, new), (last_old, last_new) = stretch[0], stretch[-1]
                found = [
                    weighed((range(old.start, last_old.stop), range(new.start, last_new.stop)))
                ]
            yield from (one for one in found if one.gain.nats > 0)

    def as_one(self, first: _Proposal, second: _Proposal) -> _Proposal:
        """A passage and the edit beside it. The words' gain was taken with the passage made."""
        old, heard = range(first.old.start, second.old.stop), [*first.new, *second.new]
        if first.new and second.new:
            spaced = not run_together(first.new[-1].text, second.new[0].text)
            heard[len(first.new)] = second.new[0]._replace(spaced=spaced)
        frames = slice(first.gain.frames.start, second.gain.frames.stop)
        return self._proposal(old, heard, Gain(first.gain.nats + second.gain.nats, frames))

    def _timed(self, numbers: range) -> list[Timed]:
        """Some parts, with their ranges of the path's labels."""
        frames = self.alignment.timing.part_frames[numbers.start : numbers.stop]
        firsts = self.said.ends.searchsorted(frames[:, 0], "right").tolist()
        lasts = self.said.starts.searchsorted(frames[:, 1]).tolist()
        timed: list[Timed] = []
        for i, first, last, (start, end) in zip(
            numbers, firsts, lasts, frames.tolist(), strict=True
        ):
            tied = bool(timed) and (first < timed[-1].last or self._shares_text(i))
            timed.append(Timed(self.parts[i].key, first, last, start, end, tied=tied))
        return timed

    def _without_numbers(self, heard: list[Timed], numbers: range) -> list[Timed]:
        """Drop the speech of a number beside these parts that an extra word was forced onto."""
        keys = [self.parts[i].key for i in numbers]
        vocabulary, heard = self.alignment.vocabulary, list(heard)
        for beside, end in ((numbers.start - 1, 0), (numbers.stop, -1)):
            if not (0 <= beside < len(self.parts) and self.parts[beside].role == "unchecked"):
                continue
            while heard and heard[end].text not in (keys[-2:] if end else keys[:2]):
                unit = slice(heard[end].first, heard[end].last)
                is_scrap = self.hearing.whole_words(vocabulary, unit) != unit
                if not (is_scrap or is_number_word(heard[end].text)):
                    break
                heard.pop(end)
        return heard

    def _shares_text(self, i: int) -> bool:
        """Whether a part is said for the same characters as the one before, as with `spoken`."""
        return 0 < i < len(self.parts) and self.parts[i].start < self.parts[i - 1].end

    def _narrowed(self, old: range, new: list[Timed]) -> tuple[range, list[Timed]]:
        """An edit without the right characters that only a shared token tied to it."""

        def is_right(i: int, unit: Timed) -> bool:
            return self.parts[i].key == unit.text and not (
                self._shares_text(i) or self._shares_text(i + 1)
            )

        while old and new and len(old) + len(new) > 2 and is_right(old[0], new[0]):
            old, new = old[1:], new[1:]
        while old and new and len(old) + len(new) > 2 and is_right(old[-1], new[-1]):
            old, new = old[:-1], new[:-1]
        return old, new

    def passage_edit(self, numbers: range, opens: int, closes: int) -> Iterator[_Proposal]:
        """One edit for an unread passage, for untranscribed speech, or for both in one place.

        The alignment has made this edit already, so its gain is the cost of undoing it.
        """
        vocabulary, frames = self.alignment.vocabulary, self.alignment.timing.part_frames
        start = int(frames[numbers.start - 1, 1]) if numbers.start else 0
        following = numbers.stop < len(self.parts)
        end = int(frames[numbers.stop, 0]) if following else len(self.alignment.path)
        unread = [i for i in numbers if not self.parts[i].spoken]
        which = self.hearing.within(opens, closes)
        heard = heard_units(self.hearing, which, vocabulary, [], self.said)
        if not unread and not heard:
            return
        as_read = [self.parts[i]._replace(spoken=True) for i in unread]
        labels = spelled_labels(as_read, vocabulary)
        before, after = vocabulary.gap if numbers.start else [], vocabulary.gap if labels else []
        undone = self.scales.gain(self.said.within(start, end), before + labels + after)
        covered = range(unread[0], unread[-1] + 1) if unread else numbers[:0]
        yield self._proposal(covered, heard, Gain(-undone.nats, undone.frames))

    def _proposal(self, old: range, new: Sequence[Timed], gain: Gain) -> _Proposal:
        """An edit that puts heard units in the place of some parts."""
        transcript, frames = self.alignment.transcript, self.alignment.timing.part_frames
        edges = frames[old.start : old.stop].ravel().tolist()
        edges += [frame for unit in new for frame in (unit.start, unit.end)]
        first, last = (bisect_left(transcript.written, i) for i in (old.start, old.stop))
        written, words = self.rewriter.parts, [(unit.text, unit.spaced) for unit in new]
        offset = written[first].start if first < len(written) else len(transcript.text)
        index = transcript.word_at(offset)
        typed, count = "", 0
        if first < last:
            count = transcript.word_at(written[last - 1].end - 1) + 1 - index
            typed = self._typed(first, last)
        kind: Kind
        if first < last and new:
            kind, change = "replace", self.rewriter.replace(first, last, words)
        elif first < last:
            kind, change = "delete", self.rewriter.delete(first, last)
        else:
            kind, change = "insert", self.rewriter.insert(first, words, self._leaning(new))

        guessed = len(old) <= 2 and any(self.parts[i].role == "guessed" for i in old)
        verdict = self.scales.verdict(gain, guessed)
        heard = joined([Unit(unit.text, 0, 0, unit.spaced) for unit in new])
        edit = Edit(
            kind, index, typed, heard, gain.nats, verdict, count, min(edges), max(edges), change
        )
        return _Proposal(edit, old, new, gain)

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
        apart = min(left, right) >= self.long_pause
        # A reader of print would have seen a full stop.
        may_end = ends_sentence(new[-1].text) or not self.alignment.vocabulary.for_print
        if apart and may_end and new[-1].end - new[0].start > 2 * self.long_pause:
            return "alone"
        return "left" if left <= right else "right"
