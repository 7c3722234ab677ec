"""Forced alignment: the best path that spells a transcript, and what it costs the model."""

import math
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from os import PathLike
from typing import Any

import numpy as np
from tqdm import tqdm

from .. import kernels
from .._util.dtypes import Array
from .._util.report import Block, Report, Table, nats, plural
from ..ops.ctc_batch import require_room
from .decode import runs, shortfall
from .emissions import Kind, read_emissions
from .forward_backward import loss_of
from .io.export import save
from .text.transcript import Transcript, read_transcript
from .text.vocabulary import Vocabulary, read_vocabulary

MOST_ALIGNED_CELLS = 2**41  # Eleven hours of speech, in about 3 GiB.
_BAR_CELLS = 2**30  # From here on an alignment is slow enough for a progress bar.
_WILDCARD_COST = 2.0**-10  # Nats a frame: just enough for a wildcard to leave silence alone.


@dataclass(frozen=True, slots=True)
class Span:
    """A token or a word in time. A CTC model marks a token with a spike, not with its duration."""

    text: str
    start: int
    end: int  # Exclusive.
    confidence: float  # The mean probability of its tokens' frames.
    regret: (
        float  # Summed over its frames and those up to the next span, where a missing word hides.
    )
    start_seconds: float | None = None
    end_seconds: float | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Alignment(Report):
    """The best path of a transcript through a model's emissions."""

    path: Array  # The class of each frame. Under a wildcard it is the model's own choice.
    score: float  # The path's log-probability.
    regret: Array  # Per frame: the likeliest class's log-probability, less the path's.
    tokens: tuple[Span, ...]
    words: tuple[Span, ...]
    kind: Kind  # What the emissions were taken for.
    frame_seconds: float | None
    states: Array  # The lattice state of each frame: 2j + 1 for label j, and even for a blank.
    scores: Array  # The log-probabilities, with one more column if there is a wildcard.
    transcript: Transcript
    vocabulary: Vocabulary

    @property
    def log_probs(self) -> Array:
        """The emissions as (T, C) log-probabilities."""
        return self.scores[:, : len(self.vocabulary.tokens)]

    @property
    def blank(self) -> int:
        """The class that was taken for the blank."""
        return self.vocabulary.blank

    @property
    def set_aside(self) -> tuple[str, ...]:
        """The transcript's punctuation that the vocabulary lacks."""
        return self.transcript.set_aside

    @cached_property
    def word_edges(self) -> Array:
        """Each word's first frame and the one after its last, (words, 2)."""
        return np.array([(word.start, word.end) for word in self.words], int).reshape(-1, 2)

    @cached_property
    def loss(self) -> float | None:
        """The CTC loss, over all paths. None beyond about 10 minutes of speech."""
        loss = loss_of(self.scores, self.transcript.labels, self.blank)
        return None if math.isnan(loss) else loss

    @property
    def notes(self) -> tuple[str, ...]:
        """What was assumed, added or set aside."""
        notes = [
            f"The emissions were taken for {self.kind}, and class {self.blank} for the blank.",
            *self.transcript.notes,
        ]
        if self.set_aside:
            notes.append(
                f"Set aside, as the vocabulary lacks them: {', '.join(map(repr, self.set_aside))}."
            )
        if self.tokens and sum(token.confidence for token in self.tokens) < len(self.tokens) / 3:
            notes.append(
                "The model disagrees with most of this transcript, so the times mean little; "
                "diagnose looks for the cause."
            )
        return tuple(notes)

    def save(self, path: str | PathLike[str]) -> None:
        """Write .json, .csv, .ctm, .srt, .vtt or .TextGrid. A failed write keeps the old file."""
        save(self, path)

    def blocks(self) -> list[Block]:
        def when(word: Span) -> str:
            return (
                f"{word.start_seconds:.2f}-{word.end_seconds:.2f}"
                if self.frame_seconds
                else f"{word.start}-{word.end}"
            )

        loss = "" if self.loss is None else f", loss {nats(self.loss)}"
        rows = [(w.text, when(w), f"{w.confidence:.2f}", f"{w.regret:.1f}") for w in self.words]
        return [
            f"{plural(len(self.words), 'word')} in {plural(len(self.path), 'frame')}: "
            f"best path {nats(self.score)}{loss}",
            Table(
                ("word", "seconds" if self.frame_seconds else "frames", "confidence", "regret"),
                rows,
            ),
            *self.notes,
        ]


def align(
    emissions: Any,
    transcript: Any,
    *,
    vocab: Any = None,
    blank: int | None = None,
    frame_seconds: float | None = None,
    progress: bool = True,
) -> Alignment:
    """Find the exact best path that spells a transcript.

    Args:
        emissions: (T, C) logits, probabilities or log-probabilities.
        transcript: Text, a list of tokens, or ids. A `*` absorbs untranscribed speech.
        vocab: A list of tokens, a string of characters, or a token-to-id mapping.
        blank: The blank's class. None takes it from the vocabulary, and is 0 without one.
        frame_seconds: The time from one frame to the next, for spans in seconds.
        progress: Whether a long alignment shows a bar on standard error.
    """
    if frame_seconds is not None:
        if isinstance(frame_seconds, np.ndarray):
            frame_seconds = frame_seconds.item()
        if not (isinstance(frame_seconds, Real) and 0 < frame_seconds < math.inf):
            raise ValueError(
                f"frame_seconds is {frame_seconds!r}; pass a positive number, such as 0.02"
            )
        frame_seconds = float(frame_seconds)
    scores, kind = read_emissions(emissions)
    best, top = scores.argmax(1), scores.max(1)
    vocabulary = read_vocabulary(vocab, scores.shape[1], blank, best)
    spelled = read_transcript(transcript, vocabulary, best)
    labels = spelled.labels
    if problem := shortfall(labels, len(scores)):
        raise ValueError(
            f"the transcript {problem}; "
            "shorten it, or check that the emissions are whole and are (frames, classes)"
        )
    if vocabulary.wildcard in labels:
        scores = np.column_stack([scores, top - _WILDCARD_COST])
    states = _best_states(scores, labels, vocabulary.blank, progress)

    path = np.where(states % 2, np.append(labels, 0)[states // 2], vocabulary.blank)
    path = np.where(path == vocabulary.wildcard, best, path)
    on_path = scores[np.arange(len(path)), path].astype(float)
    regret = top - on_path
    tokens, words = _spans(states, np.exp(on_path), regret, spelled, vocabulary, frame_seconds)
    return Alignment(
        path,
        float(on_path.sum()),
        regret,
        tokens,
        words,
        kind,
        frame_seconds,
        states,
        scores,
        spelled,
        vocabulary,
    )


def _best_states(scores: Array, labels: Array, blank: int, progress: bool) -> Array:
    cells = len(scores) * (2 * len(labels) + 1)
    require_room(
        cells, "the alignment", "split the recording and its transcript", MOST_ALIGNED_CELLS
    )
    hidden = not progress or cells < _BAR_CELLS
    with tqdm(
        total=len(scores), desc="aligning", unit=" frames", leave=False, disable=hidden
    ) as bar:
        states = kernels.best_states(scores, labels, blank, bar.update)
    if states is None:
        raise ValueError(
            "every path that spells the transcript has probability 0; "
            "pass logits or log_softmax, in which small probabilities do not round to 0"
        )
    return states


def _spans(
    states: Array,
    probability: Array,
    regret: Array,
    transcript: Transcript,
    vocabulary: Vocabulary,
    seconds: float | None,
) -> tuple[tuple[Span, ...], tuple[Span, ...]]:
    visited, *edges = runs(states)
    starts, ends = (edge[visited % 2 == 1] for edge in edges)
    on_label = states % 2
    frames, mass = (np.r_[0, values.cumsum()] for values in (on_label, on_label * probability))

    def spans(texts: list[str], start: Array, end: Array) -> tuple[Span, ...]:
        if not texts:
            return ()
        confidence = np.clip((mass[end] - mass[start]) / (frames[end] - frames[start]), 0, 1)
        columns = [start, end, confidence, np.add.reduceat(regret, np.r_[0, start[1:]])]
        columns += [(start * seconds).round(9), (end * seconds).round(9)] if seconds else []
        return tuple(map(Span, texts, *(column.tolist() for column in columns)))

    words = transcript.words
    return (
        spans([vocabulary.token(label) for label in transcript.labels.tolist()], starts, ends),
        spans(
            [w.text for w in words],
            starts[[w.first for w in words]],
            ends[[w.last - 1 for w in words]],
        ),
    )
