"""From a path through the lattice to tokens, words and lines in time."""

from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise

import numpy as np

from .._util.dtypes import Array
from .decode import runs
from .hearing import Hearing
from .text.numbers import said_length
from .text.spelling import OPEN_ROLES, Part
from .text.transcript import Transcript
from .text.vocabulary import joined

_LETTERS_PER_PAUSE = 0.5  # What a frame of pause is worth, where a wildcard's speech is shared out.


@dataclass(frozen=True, slots=True)
class Span:
    """A token, a word or a line in time. A CTC model marks a token with a spike, not a duration.

    Attributes
    ----------
    text : str
        As it was typed. For speech that has no text, what the model heard.
    start, end : int
        The first frame, and the one after the last.
    confidence : float
        The mean probability of its tokens' frames.
    regret : float
        Summed over its frames and those up to the next span, where a missing word hides.
    start_seconds, end_seconds : float or None
        None if the frames' length is unknown.
    spoken : bool
        False if nobody read it. The span is then empty.
    heard : str or None
        What the model heard, where there were no letters to check that against.

    Examples
    --------
    >>> from npuops import ctc, samples
    >>> clip = samples.speech("austen_0880")
    >>> word = ctc.align(clip.emissions, clip.text, vocab=clip.vocab, frame_seconds=0.02).words[0]
    >>> word.text, word.start, word.end, word.end_seconds
    ('HE', 13, 16, 0.32)
    """

    text: str
    start: int
    end: int
    confidence: float
    regret: float
    start_seconds: float | None = None
    end_seconds: float | None = None
    spoken: bool = True
    heard: str | None = None


@dataclass(frozen=True, eq=False)
class Timing:
    """Where the best path puts each label and each part of a transcript."""

    transcript: Transcript
    states: Array
    probability: Array  # Of the path's class, in each frame.
    regret: Array
    hearing: Hearing  # The model's own reading.
    frame_seconds: float | None
    forced: bool  # Whether every word counts as spoken, even a * that absorbs nothing.

    @cached_property
    def label_frames(self) -> Array:
        """Each label's first frame and the one after its last, (labels, 2)."""
        visited, starts, ends = runs(self.states)
        return np.column_stack([starts, ends])[visited % 2 == 1]

    @cached_property
    def _parts(self) -> tuple[Array, dict[int, str]]:
        first, last = self.transcript.ranges.T
        starts, ends = np.r_[self.label_frames[:, 0], 0], np.r_[0, self.label_frames[:, 1]]
        frames, heard = np.column_stack([starts[first], ends[last]]), {}
        parts = self.transcript.parts
        is_open = [i for i, part in enumerate(parts) if part.role in OPEN_ROLES and part.spoken]
        for _, group in groupby(is_open, key=lambda i: first[i]):
            members = list(group)
            shares = self._shared_out([parts[i] for i in members], *frames[members[0]])
            for i, (start, end, text) in zip(members, shares, strict=True):
                frames[i], heard[i] = (start, end), text
        return _emptied(frames, first < last), heard

    @property
    def part_frames(self) -> Array:
        """Each part's first frame and the one after its last, (parts, 2)."""
        return self._parts[0]

    @property
    def part_heard(self) -> dict[int, str]:
        """What the model heard under each part that is a wildcard."""
        return self._parts[1]

    def _shared_out(self, parts: list[Part], start: int, end: int) -> list[tuple[int, int, str]]:
        """Share the speech under one wildcard among its parts, by their lengths and at pauses."""
        vocabulary, which = self.transcript.vocabulary, self.hearing.within(start, end)
        if any(part.role == "unchecked" for part in parts):
            which = self.hearing.whole_words(vocabulary, which)
        units = self.hearing.units(vocabulary, which)
        starts, ends = self.hearing.frames(units)
        starts, ends = starts.clip(start, end - 1), ends.clip(start + 1, end)
        if len(units) < len(parts):
            edges = np.linspace(start, end, len(parts) + 1).astype(int).tolist()
            texts = [
                joined([unit for unit, at in zip(units, starts, strict=True) if a <= at < b])
                for a, b in pairwise(edges)
            ]
            # Where there are fewer frames than parts, some have the same one.
            return [
                (a, max(b, a + 1), text)
                for (a, b), text in zip(pairwise(edges), texts, strict=True)
            ]
        weights = np.cumsum(
            [len(p.key) if p.role == "untranscribed" else said_length(p.key) for p in parts]
        )
        letters = np.cumsum([0, *(len(unit.text) for unit in units)])
        pauses = np.r_[0, starts[1:] - ends[:-1], 0]
        cuts = [0]
        for n, weight in enumerate(weights[:-1]):
            places = np.arange(cuts[-1] + 1, len(units) - len(parts) + n + 2)
            astray = np.abs(letters[places] - letters[-1] * weight / weights[-1])
            cuts.append(int(places[np.argmin(astray - _LETTERS_PER_PAUSE * pauses[places])]))
        return [
            (int(starts[a]), int(ends[b - 1]), joined(units[a:b]))
            for a, b in pairwise([*cuts, len(units)])
        ]

    def tokens(self) -> tuple[Span, ...]:
        """A span for each label."""
        vocabulary = self.transcript.vocabulary
        texts = list(map(vocabulary.token, self.transcript.labels.tolist()))
        return self._spans(texts, self.label_frames, np.ones(len(texts), bool))

    @cached_property
    def _words(self) -> tuple[Array, Array]:
        transcript = self.transcript
        spoken = transcript.ranges[:, 0] < transcript.ranges[:, 1]
        for i, heard in self.part_heard.items():
            spoken[i] = bool(heard) or self.forced or transcript.parts[i].role != "wildcard"
        frames = _emptied(self.part_frames, spoken)
        written = transcript.written
        return _enclosing(frames[written], spoken[written], transcript.word_parts)

    def words(self) -> tuple[Span, ...]:
        """A span for each written word."""
        transcript = self.transcript
        texts = [transcript.text[start:end] for start, end in transcript.words.tolist()]
        heard: list[str | None] = [None] * len(texts)
        for i in self.part_heard:
            if transcript.parts[i].role != "untranscribed":
                word = transcript.word_at(transcript.parts[i].start)
                heard[word] = " ".join(filter(None, (heard[word], self.part_heard[i])))
        return self._spans(texts, *self._words, heard)

    def lines(self) -> tuple[Span, ...]:
        """A span for each typed line that has words."""
        texts, ranges, offset = [], [], 0
        starts = self.transcript.words[:, 0]
        for line in self.transcript.text.splitlines(keepends=True):
            first, last = starts.searchsorted([offset, offset + len(line)])
            offset += len(line)
            if first < last and line.replace("*", " ").strip():
                texts.append(line.strip().lstrip("\ufeff"))
                ranges.append((first, last))
        return self._spans(texts, *_enclosing(*self._words, np.array(ranges, int).reshape(-1, 2)))

    def untranscribed(self) -> tuple[Span, ...]:
        """A span for each stretch of speech that has no text."""
        parts = self.transcript.parts
        found = [
            i for i, text in self.part_heard.items() if parts[i].role == "untranscribed" and text
        ]
        texts = [self.part_heard[i] for i in found]
        frames, spoken = self.part_frames[found], np.ones(len(found), bool)
        return self._spans(texts, frames, spoken, [*texts], regret=np.zeros(len(found)))

    @cached_property
    def _running_sums(self) -> tuple[Array, ...]:
        on_label = self.states % 2
        sums = on_label, on_label * self.probability, self.regret
        return tuple(np.r_[0, values.cumsum()] for values in sums)

    def _spans(
        self,
        texts: list[str],
        frames: Array,
        spoken: Array,
        heard: list[str | None] | None = None,
        regret: Array | None = None,
    ) -> tuple[Span, ...]:
        (start, end), (count, mass, regret_so_far) = frames.T, self._running_sums
        confidence = ((mass[end] - mass[start]) / np.maximum(count[end] - count[start], 1)).clip(
            0, 1
        )
        if regret is None:
            regret = np.zeros(len(texts))
            edges = np.r_[0, start[spoken][1:], len(self.states)]
            regret[spoken] = np.diff(regret_so_far[edges])[: spoken.sum()]
        nothing = [None] * len(texts)
        seconds = (
            (frames.T * self.frame_seconds).round(9).tolist()
            if self.frame_seconds
            else (nothing, nothing)
        )
        columns = (column.tolist() for column in (start, end, confidence, regret))
        return tuple(map(Span, texts, *columns, *seconds, spoken.tolist(), heard or nothing))


def _emptied(frames: Array, spoken: Array) -> Array:
    """With each part that was not spoken as an empty span, where the last spoken one ended."""
    ended = np.maximum.accumulate(np.where(spoken, frames[:, 1], 0))
    # Two parts may share a frame, and the spans have to stay in order.
    next_start = np.minimum.accumulate(np.where(spoken, frames[:, 0], ended.max(initial=0))[::-1])[
        ::-1
    ]
    return np.where(spoken[:, None], frames, np.minimum(ended, next_start)[:, None])


def _enclosing(frames: Array, spoken: Array, groups: Array) -> tuple[Array, Array]:
    """The frames from each group's first spoken member to its last, and whether it has one."""
    places = np.flatnonzero(spoken)
    first, last = places.searchsorted(groups.T)
    any_spoken = first < last
    result = frames[groups[:, 0]]
    result[any_spoken, 0] = frames[places[first[any_spoken]], 0]
    result[any_spoken, 1] = frames[places[last[any_spoken] - 1], 1]
    return result, any_spoken
