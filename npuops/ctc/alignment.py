"""Forced alignment: the Viterbi path that spells a transcript, and what it costs the model."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from tqdm import tqdm

from .. import kernels
from .._util.dtypes import Array
from .._util.files import write_whole
from .._util.report import Block, Report, Table, nats, plural, shortened
from ..ops.ctc_batch import require_room
from .cuts import Cuts
from .decode import shortfall
from .emissions import Emissions, Kind
from .forward_backward import loss_of
from .graph.search import resolve_transcript
from .io.export import FORMATS, span_fields
from .reading import read_input
from .scale import Scale
from .spans import Span, Timing
from .text.listings import Vocab
from .text.spelling import dropped_characters
from .text.transcript import Transcript, as_text_or_row, quoted, read_transcript
from .text.vocabulary import Vocabulary
from .text.word_breaks import with_dropped_spaces

MAX_ALIGNED_CELLS = 2**41  # Eleven hours of speech, in about 3 GiB if the text is wholly wrong.
_BAR_CELLS = 2**30  # From here on an alignment can be slow enough for a progress bar.
_NOTED_PASSAGES = 5  # Further ones are only counted.


@dataclass(frozen=True, eq=False, repr=False)
class Alignment(Report):
    """The Viterbi path of a transcript through a model's emissions. `align` makes one.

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
    emissions: Emissions
    timing: Timing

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
        """Whether the emissions were found to be logits, probabilities or log-probabilities."""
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
        return tuple(dropped_characters(self.transcript.text, self.transcript.parts)[0])

    @property
    def words(self) -> tuple[Span, ...]:
        """A span for each written word."""
        return self.timing.words

    @property
    def tokens(self) -> tuple[Span, ...]:
        """A span for each label."""
        return self.timing.tokens

    @cached_property
    def lines(self) -> tuple[Span, ...]:
        """A span for each typed line that has words, with its `score`."""
        return Cuts(self.timing).scored_lines()

    @property
    def untranscribed(self) -> tuple[Span, ...]:
        """The speech that has no text. Each span's `text` is what the model heard."""
        return self.timing.untranscribed

    @cached_property
    def word_edges(self) -> Array:
        """Each word's first frame and the one after its last, (words, 2)."""
        return np.array([(word.start, word.end) for word in self.words], int).reshape(-1, 2)

    @cached_property
    def loss(self) -> float:
        """The CTC loss over all paths, with each passage and wildcard as the model heard it."""
        return max(0.0, loss_of(self.log_probs, self.transcript.labels, self.blank))

    @cached_property
    def forced_loss(self) -> float:
        """The CTC loss of the verbatim text, with no passage left out or absorbed."""
        if not self.transcript.passages:
            return self.loss
        labels = replace(self.transcript, passages=()).labels
        return max(0.0, loss_of(self.log_probs, labels, self.blank))

    @property
    def disagrees(self) -> bool:
        """Whether the model would rather emit something else for most of the labels."""
        first_frames = self.timing.label_frames[:, 0]
        return bool(2 * np.count_nonzero(self.regret[first_frames]) > len(first_frames))

    @property
    def notes(self) -> tuple[str, ...]:
        """What was assumed, added, set aside or left out."""
        transcript = self.transcript
        notes = [
            f"The emissions were taken for {self.kind}, and class {self.blank} for the blank.",
            *self.emissions.notes,
            *filter(None, [self.vocabulary.note]),
            *transcript.notes,
        ]
        set_aside, simplified = dropped_characters(transcript.text, transcript.parts)
        unchecked = [p.letters for p in transcript.parts if p.role == "unchecked" and p.spoken]
        for what, items in (
            ("Read without their marks, as the vocabulary lacks them", simplified),
            ("Set aside, as the vocabulary lacks them", set_aside),
            ("Timed but not checked, as the vocabulary cannot spell them", unchecked),
        ):
            notes += [f"{what}: {quoted(items)}."] if items else []
        notes += self._passage_notes()
        if self.disagrees:
            notes.append(
                "The model disagrees with most of this transcript, so the times mean little; "
                "diagnose looks for the cause."
            )
        return tuple(notes)

    def _passage_notes(self) -> list[str]:
        text, parts = self.transcript.text, self.transcript.parts
        notes = [
            f"Untranscribed speech at {self._when(span)}: {shortened(span.text, 60)!r}."
            for span in self.untranscribed
        ]
        for unread in filter(None, (passage.reference for passage in self.transcript.passages)):
            words = " ".join(text[parts[unread[0]].start : parts[unread[-1]].stop].split())
            notes.append(f"Not spoken, and left out of subtitles: {shortened(words, 60)!r}.")
        if len(notes) > _NOTED_PASSAGES:
            more = plural(len(notes) - _NOTED_PASSAGES, "more passage")
            notes[_NOTED_PASSAGES:] = [f"And {more}; review lists all."]
        return notes

    def _when(self, span: Span) -> str:
        if self.frame_seconds:
            return f"{span.start_seconds:.2f}-{span.end_seconds:.2f}"
        return f"{span.start}-{span.end}"

    def save(self, path: str | PathLike[str]) -> None:
        """Write a file. A failed write keeps the old one.

        Parameters
        ----------
        path : str or Path
            The suffix picks the format: .json, .csv, .ctm, .srt, .vtt, .TextGrid, or .jsonl for a
            training cut of each line.
        """
        path = Path(path)
        write_whole(path, self.export(path.suffix, path.stem).encode())

    def export(self, suffix: str, name: str) -> str:
        """Return the text of the file that `save` writes. CTM holds the recording's `name`."""
        if suffix.lower() == ".json":
            return json.dumps(self.as_data(), ensure_ascii=False) + "\n"
        if suffix.lower() not in FORMATS:
            raise ValueError(
                f"{name}{suffix} has no known suffix; use .json, .jsonl, .csv, .ctm, .srt, .vtt or "
                ".TextGrid, or save a debugger as .png or .html"
            )
        return FORMATS[suffix.lower()](self.timing, name)

    def as_data(self) -> dict[str, Any]:
        """Return all that JSON output holds."""
        values = "score", "loss", "kind", "blank", "frame_seconds", "set_aside", "notes"
        spans = "words", "tokens", "lines", "untranscribed"
        return {
            **{name: getattr(self, name) for name in values},
            "frames": len(self.path),
            **{name: list(map(span_fields, getattr(self, name))) for name in spans},
            "path": self.path.tolist(),
        }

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
    """Find the exact best (Viterbi) path that spells a transcript.

    Parameters
    ----------
    emissions : array_like, shape (T, C)
        Logits, probabilities or log-probabilities.
    transcript : str, or sequence of tokens or ids
        Text is fitted to the vocabulary, a `*` in it absorbs any speech, and what stands in
        brackets is optional. Tokens and ids are used exactly.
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
        Words that the text or the speech may have alone, such as ``["um", "uh"]``.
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
    seconds, given = _checked_seconds(frame_seconds), as_text_or_row(transcript)
    output, vocabulary = read_input(emissions, given, vocab, blank)
    if output.reversed and seconds:
        raise ValueError(
            "the model reads this transcript reversed, from its last character to its first, so "
            "times would be wrong; look for a flip of the frames or of the text"
        )
    is_text, frames = isinstance(given, str), len(output.best)
    scale = Scale(output, read_transcript(given, vocabulary, output.best, spoken, ignore))
    if is_text and vocabulary.for_print:
        scale = _with_dropped_spaces(scale)
    fitted = scale.transcript
    if is_text or any(part.role == "wildcard" for part in fitted.parts):
        fitted = resolve_transcript(scale, find_passages=is_text and not strict)
    if is_text and shortfall(fitted.labels, frames):
        fitted = replace(fitted, ends=((), ()))  # The outer delimiters were only our addition.
    if problem := shortfall(fitted.labels, frames):
        raise ValueError(
            f"the transcript {problem}; "
            "shorten it, or check that the emissions are whole and are (frames, classes)"
        )
    states = _viterbi(output, fitted.labels, vocabulary.blank, progress)
    path = np.where(states % 2, np.append(fitted.labels, 0)[states // 2], vocabulary.blank)
    on_path = output.log_probs[np.arange(frames), path].astype(float)
    timing = Timing(fitted, scale, states, np.exp(on_path), output.top - on_path, seconds)
    return Alignment(path, float(on_path.sum()), timing.regret, output, timing)


def _with_dropped_spaces(scale: Scale) -> Scale:
    """Restore to an OCR model's hypothesis the spaces that narrowly lost to the blank."""
    emissions, transcript = scale.emissions, scale.transcript
    space = transcript.vocabulary.delimiter
    if space is None or [part.letters for part in transcript.parts] == transcript.hypothesis.texts:
        return scale
    likely = emissions.top - emissions.log_probs[:, space] < scale.lead
    hypothesis = with_dropped_spaces(transcript.hypothesis, transcript.parts, likely)
    return Scale(emissions, replace(transcript, hypothesis=hypothesis))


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


def _viterbi(emissions: Emissions, labels: Array, blank: int, progress: bool) -> Array:
    """Return each frame's lattice state on the best path."""
    scores, top, best = emissions.log_probs, emissions.top, emissions.best
    cells = len(scores) * (2 * len(labels) + 1)
    instead = "split the recording and its transcript"
    require_room(cells, "the alignment", instead, MAX_ALIGNED_CELLS)
    starts_label = (best != blank) & (best != np.append(blank, best[:-1]))
    if cells < _BAR_CELLS and np.array_equal(best[starts_label], labels):
        # Most short utterances are read without a slip, and no path beats the greedy one.
        return np.asarray(2 * starts_label.cumsum() - (best != blank))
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
