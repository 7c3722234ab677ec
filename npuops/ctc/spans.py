"""From a path through the lattice to tokens, words and lines in time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._util.dtypes import Array
from .decode import runs
from .scale import Scale
from .text.spelling import UNSPELLED
from .text.transcript import Transcript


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
    score : float or None
        For a line, from 0 to 1. It is low where the text does not match the line's cut.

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
    score: float | None = None


@dataclass(frozen=True, eq=False)
class Timing:
    """Where the Viterbi path puts each label, part, word and line of a transcript."""

    transcript: Transcript
    scale: Scale
    states: Array
    probability: Array  # Of the path's class, in each frame.
    regret: Array
    frame_seconds: float | None

    @cached_property
    def label_frames(self) -> Array:
        """Each label's start and stop frame, (labels, 2)."""
        visited, starts, stops = runs(self.states)
        return np.column_stack([starts, stops])[visited % 2 == 1]

    @cached_property
    def part_frames(self) -> Array:
        """Each part's start and stop frame, (parts, 2). One that was not spoken is empty."""
        (first, last), parts = self.transcript.ranges.T, self.transcript.parts
        starts = np.append(self.label_frames[:, 0], len(self.states))[first]
        stops = np.append(0, self.label_frames[:, 1])[last]
        frames = np.column_stack([np.minimum(starts, stops), stops])
        for i in np.flatnonzero(first == last).tolist():
            if parts[i].spoken:  # The model heard nothing for it, so it gets the pause there.
                start = min(stops[i], len(self.states) - 1)
                frames[i] = start, max(starts[i], start + 1)
        return frames

    @cached_property
    def _word_bounds(self) -> tuple[Array, Array]:
        spoken = np.array([part.spoken for part in self.transcript.parts], bool)
        return _enclosing(self.part_frames, spoken, self.transcript.word_parts)

    @cached_property
    def tokens(self) -> tuple[Span, ...]:
        """A span for each label."""
        tokens = self.transcript.vocabulary.tokens
        texts = [tokens[label] for label in self.transcript.labels.tolist()]
        return self._spans(texts, self.label_frames, np.ones(len(texts), bool))

    @cached_property
    def words(self) -> tuple[Span, ...]:
        """A span for each written word."""
        transcript = self.transcript
        texts = [transcript.text[start:stop] for start, stop in transcript.words.tolist()]
        heard: list[str | None] = [None] * len(texts)
        for part in transcript.parts:
            if part.role in UNSPELLED and part.heard is not None:
                word = transcript.word_at(part.start)
                text = transcript.hypothesis.text_of(part.heard)
                heard[word] = f"{heard[word] or ''} {text}".strip()
        return self._spans(texts, *self._word_bounds, heard)

    @cached_property
    def line_words(self) -> tuple[list[str], Array]:
        """The typed lines that have words, and each one's range of those."""
        lines = self.transcript.text.splitlines(keepends=True)
        edges = self.transcript.words[:, 0].searchsorted(np.cumsum([0, *map(len, lines)]))
        kept = [n for n in np.flatnonzero(np.diff(edges)) if lines[n].replace("*", "").strip()]
        ranges = np.column_stack([edges[:-1], edges[1:]])[kept]
        return [lines[n].strip().lstrip("\ufeff") for n in kept], ranges

    @cached_property
    def lines(self) -> tuple[Span, ...]:
        """A span for each typed line that has words."""
        texts, ranges = self.line_words
        return self._spans(texts, *_enclosing(*self._word_bounds, ranges))

    @cached_property
    def untranscribed(self) -> tuple[Span, ...]:
        """A span for each passage of speech that has no text."""
        hypothesis = self.transcript.hypothesis
        heard = [passage.hypothesis for passage in self.transcript.passages if passage.hypothesis]
        texts = list(map(hypothesis.text_of, heard))
        frames = np.array(list(map(hypothesis.frames_of, heard)), int).reshape(-1, 2)
        spans = self._spans(texts, frames, np.ones(len(texts), bool), texts)
        return tuple(replace(span, regret=0.0) for span in spans)

    @cached_property
    def _running_sums(self) -> tuple[Array, ...]:
        on_label = self.states % 2
        sums = on_label, on_label * self.probability, self.regret
        return tuple(np.append(0, values.cumsum()) for values in sums)

    def _spans(
        self, texts: list[str], frames: Array, spoken: Array, heard: Sequence[str | None] = ()
    ) -> tuple[Span, ...]:
        (start, stop), (count, mass, regret_so_far) = frames.T, self._running_sums
        confidence = (mass[stop] - mass[start]) / np.maximum(count[stop] - count[start], 1)
        regret, edges = np.zeros(len(texts)), np.r_[0, start[spoken][1:], len(self.states)]
        regret[spoken] = np.diff(regret_so_far[edges])[: spoken.sum()]
        nothing = [None] * len(texts)
        seconds = [nothing, nothing]
        if self.frame_seconds:
            seconds = (frames.T * self.frame_seconds).round(9).tolist()
        columns = (column.tolist() for column in (start, stop, confidence.clip(0, 1), regret))
        return tuple(map(Span, texts, *columns, *seconds, spoken.tolist(), heard or nothing))


def _enclosing(frames: Array, spoken: Array, groups: Array) -> tuple[Array, Array]:
    """Return the frames from each group's first spoken member to its last, and if it has one."""
    places = np.flatnonzero(spoken)
    first, last = places.searchsorted(groups.T)
    any_spoken = first < last
    result = frames[groups[:, 0]]
    result[any_spoken, 0] = frames[places[first[any_spoken]], 0]
    result[any_spoken, 1] = frames[places[last[any_spoken] - 1], 1]
    return result, any_spoken
