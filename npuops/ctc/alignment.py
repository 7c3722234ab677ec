"""Forced alignment: the best path that spells a transcript, and what it costs the model."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from numbers import Real
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from tqdm import tqdm

from .. import kernels
from .._util.dtypes import Array
from .._util.report import Block, Report, Table, nats, plural, shortened
from ..ops.ctc_batch import require_room
from .decode import shortfall
from .emissions import Emissions, Kind
from .forward_backward import loss_of
from .hearing import Hearing
from .io.export import save
from .passages import fit_to_recording
from .reading import read_input
from .spans import Span, Timing
from .text.listings import Vocab
from .text.transcript import Transcript, as_text_or_row, read_transcript
from .text.vocabulary import Vocabulary

MOST_ALIGNED_CELLS = 2**41  # Eleven hours of speech, in about 3 GiB if the text is wholly wrong.
_BAR_CELLS = 2**30  # From here on an alignment can be slow enough for a progress bar.
_WILDCARD_COST = 2.0**-10  # Nats a frame: just enough for a wildcard to leave silence alone.
_STRAY_COST = 5.0  # Nats a frame, for a wildcard over speech that the text spells elsewhere.
_POOR_CONFIDENCE = 1 / 3
_MOST_NOTED = 5  # Passages that get a note each.


@dataclass(frozen=True, eq=False, repr=False)
class Alignment(Report):
    """The best path of a transcript through a model's emissions. `align` makes one.

    Attributes
    ----------
    path : ndarray, shape (T,)
        The class of each frame. Under a wildcard it is the model's own choice.
    score : float
        The path's log-probability.
    regret : ndarray, shape (T,)
        The likeliest class's log-probability in each frame, less the path's.
    words : tuple of Span
        One for each written word, as typed. In scripts without spaces, for each character.
    tokens, lines, untranscribed : tuple of Span
        The labels, the typed lines that have words, and the speech that has no text.

    Examples
    --------
    >>> from npuops import ctc, samples
    >>> clip = samples.speech("austen_0880")
    >>> found = ctc.align(clip.emissions, clip.text, vocab=clip.vocab)
    >>> len(found.words), round(found.loss, 2)
    (8, 0.03)
    """

    path: Array
    score: float
    regret: Array
    words: tuple[Span, ...]
    emissions: Emissions
    timing: Timing
    scores: Array  # The log-probabilities, with one more column if there is a wildcard.

    @property
    def transcript(self) -> Transcript:
        """The text, and the `labels` that were aligned."""
        return self.timing.transcript

    @property
    def vocabulary(self) -> Vocabulary:
        """The token of each class."""
        return self.transcript.vocabulary

    @property
    def log_probs(self) -> Array:
        """The emissions as (T, C) log-probabilities."""
        return self.emissions.log_probs

    @property
    def kind(self) -> Kind:
        """What the emissions were taken for."""
        return self.emissions.kind

    @property
    def blank(self) -> int:
        """The class that was taken for the blank."""
        return self.vocabulary.blank

    @property
    def frame_seconds(self) -> float | None:
        """The time from one frame to the next."""
        return self.timing.frame_seconds

    @property
    def states(self) -> Array:
        """The lattice state of each frame: 2j + 1 for label j, and even for a blank."""
        return self.timing.states

    @property
    def set_aside(self) -> tuple[str, ...]:
        """The transcript's punctuation that the vocabulary lacks."""
        return self.transcript.set_aside

    @cached_property
    def tokens(self) -> tuple[Span, ...]:
        """A span for each label."""
        return self.timing.tokens()

    @cached_property
    def lines(self) -> tuple[Span, ...]:
        """A span for each typed line that has words. Its score is its `confidence`."""
        return self.timing.lines()

    @cached_property
    def untranscribed(self) -> tuple[Span, ...]:
        """The speech that has no text. Each span's `text` is what the model heard."""
        return self.timing.untranscribed()

    @cached_property
    def word_edges(self) -> Array:
        """Each word's first frame and the one after its last, (words, 2)."""
        return np.array([(word.start, word.end) for word in self.words], int).reshape(-1, 2)

    @cached_property
    def spelled(self) -> Hearing:
        """The labels that the path spells. A wildcard's are those that the model heard there."""
        return Hearing.of(self.path, self.blank)

    @cached_property
    def loss(self) -> float:
        """The CTC loss over all paths, with each wildcard read as the model heard it."""
        return max(0.0, loss_of(self.log_probs, self.spelled.labels, self.blank))

    @cached_property
    def forced_loss(self) -> float:
        """The loss of the text as it was typed, with no passage left out."""
        parts = self.transcript.parts
        if all(part.spoken and part.role != "untranscribed" for part in parts):
            return self.loss
        text, vocab = self.transcript.text, self.vocabulary.tokens
        try:
            return align(self.log_probs, text, vocab=vocab, blank=self.blank, strict=True).loss
        except ValueError:
            return math.inf

    @property
    def disagrees(self) -> bool:
        """Whether the model finds most of the labels unlikely."""
        probability = self.timing.probability[self.timing.label_frames[:, 0]]
        return bool(probability.size and probability.mean() < _POOR_CONFIDENCE)

    @property
    def notes(self) -> tuple[str, ...]:
        """What was assumed, added, set aside or left out."""
        notes = [
            f"The emissions were taken for {self.kind}, and class {self.blank} for the blank.",
            *self.emissions.notes,
            *filter(None, [self.vocabulary.note]),
            *self.transcript.notes,
        ]
        if self.set_aside:
            notes.append(
                f"Set aside, as the vocabulary lacks them: {', '.join(map(repr, self.set_aside))}."
            )
        if unchecked := [part.key for part in self.transcript.parts if part.role == "unchecked"]:
            listed = shortened(", ".join(dict.fromkeys(unchecked)), 200)
            notes.append(f"Timed but not checked, as the vocabulary cannot spell them: {listed}.")
        notes += self._passage_notes()
        if self.disagrees:
            notes.append(
                "The model disagrees with most of this transcript, so the times mean little; "
                "diagnose looks for the cause."
            )
        return tuple(notes)

    def _passage_notes(self) -> list[str]:
        notes = [
            f"Untranscribed speech at {self._when(span)}: {shortened(span.text, 60)!r}."
            for span in self.untranscribed
        ]
        for spoken, group in groupby(self.transcript.parts, key=lambda part: part.spoken):
            if not spoken:
                parts = list(group)
                text = " ".join(self.transcript.text[parts[0].start : parts[-1].end].split())
                notes.append(f"Not spoken, and left out of subtitles: {shortened(text, 60)!r}.")
        if len(notes) > _MOST_NOTED:
            more = plural(len(notes) - _MOST_NOTED, "more passage")
            notes[_MOST_NOTED:] = [f"And {more}, untranscribed or not spoken; review lists all."]
        return notes

    def _when(self, span: Span) -> str:
        if self.frame_seconds:
            return f"{span.start_seconds:.2f}-{span.end_seconds:.2f}"
        return f"{span.start}-{span.end}"

    def save(self, path: str | PathLike[str]) -> None:
        """Write .json, .csv, .ctm, .srt, .vtt or .TextGrid. A failed write keeps the old file."""
        save(self, path)

    def blocks(self) -> list[Block]:
        rows = [
            (w.text, self._when(w), f"{w.confidence:.2f}", f"{w.regret:.1f}")
            if w.spoken
            else (w.text, "not spoken", "", "")
            for w in self.words
        ]
        unit = "seconds" if self.frame_seconds else "frames"
        return [
            f"{plural(len(self.words), 'word')} in {plural(len(self.path), 'frame')}: "
            f"best path {nats(self.score)}, loss {nats(self.loss)}",
            Table(("word", unit, "confidence", "regret"), rows),
            *self.notes,
        ]


def align(
    emissions: ArrayLike,
    transcript: str | ArrayLike,
    *,
    vocab: Vocab | None = None,
    blank: int | None = None,
    frame_seconds: float | None = None,
    spoken: Mapping[str, str] | None = None,
    ignore: Iterable[str] | None = None,
    strict: bool = False,
    progress: bool = True,
) -> Alignment:
    """Find the exact best path that spells a transcript.

    Parameters
    ----------
    emissions : array_like, shape (T, C)
        Logits, probabilities or log-probabilities.
    transcript : str, or sequence of tokens or ids
        Text is fitted to the vocabulary, and a `*` in it absorbs any speech. Tokens and ids are
        used exactly.
    vocab : sequence, str, mapping, tokenizer or path, optional
        The token of each class, as the model's toolkit writes it.
    blank : int, optional
        The blank's class. By default it follows from the vocabulary and the emissions, and is 0
        without a vocabulary.
    frame_seconds : float, optional
        The time from one frame to the next, for spans in seconds.
    spoken : mapping, optional
        How some text is said, as in ``{"1984": "nineteen eighty four"}``.
    ignore : iterable of str, optional
        Words that are left out of the text, such as ``["um", "uh"]``.
    strict : bool
        Force all of the text onto all of the speech. By default, passages that nobody read are
        left out, and speech that has no text is absorbed.
    progress : bool
        Whether a long alignment shows a bar on standard error.

    Returns
    -------
    Alignment

    Examples
    --------
    >>> from npuops import ctc, samples
    >>> clip = samples.speech("austen_0880")
    >>> found = ctc.align(clip.emissions, "An ill-disposed young man.", vocab=clip.vocab)
    >>> found.words[1].text, found.words[1].start
    ('ill-disposed', 68)
    >>> found.untranscribed[0].text
    'HE WAS NOT'
    """
    seconds = _checked_seconds(frame_seconds)
    spoken = {**dict.fromkeys(ignore or (), ""), **(spoken or {})} if ignore else spoken
    given = as_text_or_row(transcript)
    read, vocabulary = read_input(emissions, given, vocab, blank)
    frames = len(read.log_probs)
    hearing = Hearing.of(read.best, vocabulary.blank)
    spelled, astray = read_transcript(given, vocabulary, read.best, spoken), np.zeros(frames, bool)
    if isinstance(given, str):
        spelled, astray = fit_to_recording(spelled, read, hearing, strict)
    if problem := shortfall(spelled.labels, frames):
        raise ValueError(
            f"the transcript {problem}; "
            "shorten it, or check that the emissions are whole and are (frames, classes)"
        )

    scores, top = read.log_probs, read.top
    if vocabulary.wildcard in spelled.labels:
        cost = np.where(astray, _STRAY_COST, _WILDCARD_COST).astype(top.dtype)
        scores = np.column_stack([scores, top - cost])
    states = _best_states(scores, top, spelled.labels, vocabulary.blank, progress)
    path = np.where(states % 2, np.append(spelled.labels, 0)[states // 2], vocabulary.blank)
    path = np.where(path == vocabulary.wildcard, read.best, path)
    on_path = scores[np.arange(frames), path].astype(float)
    forced = strict or not isinstance(given, str)
    timing = Timing(spelled, states, np.exp(on_path), top - on_path, hearing, seconds, forced)
    return Alignment(
        path, float(on_path.sum()), timing.regret, timing.words(), read, timing, scores
    )


def _checked_seconds(frame_seconds: Any) -> float | None:
    if frame_seconds is None:
        return None
    if isinstance(frame_seconds, np.ndarray):
        frame_seconds = frame_seconds.item()
    if not (isinstance(frame_seconds, Real) and 0 < float(frame_seconds) < math.inf):
        raise ValueError(
            f"frame_seconds is {frame_seconds!r}; pass a positive number, such as 0.02"
        )
    return float(frame_seconds)


def _best_states(scores: Array, top: Array, labels: Array, blank: int, progress: bool) -> Array:
    cells = len(scores) * (2 * len(labels) + 1)
    instead = "split the recording and its transcript"
    require_room(cells, "the alignment", instead, MOST_ALIGNED_CELLS)
    if progress and cells >= _BAR_CELLS:
        with tqdm(total=len(scores), desc="aligning", unit=" frames", leave=False) as bar:
            states = kernels.best_states(scores, top, labels, blank, bar.update)
    else:
        states = kernels.best_states(scores, top, labels, blank, lambda _: None)
    if states is None:
        raise ValueError(
            "every path that spells the transcript has probability 0; "
            "pass logits or log_softmax, in which small probabilities do not round to 0"
        )
    return states
