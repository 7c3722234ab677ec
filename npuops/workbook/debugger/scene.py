"""What is drawn for a whole item: its words, its suspects, and a few numbers for each frame.

Places in time are frames, and places in the text are characters. What is too large to hold for
a whole hour is in `parts`.
"""

import io
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Literal

import numpy as np
from PIL import Image

from ..._util.audio import Audio
from ..._util.dtypes import Array
from ...ctc import Alignment, Edit, Span
from ..look import display_tokens, window_around
from .examined import Examined

FIRST_SPAN = 165  # Frames. Up to here, every letter in view can still be read.
MIN_FRAMES = 5

# A model marks a letter with a spike, so the sound begins before it and rings on after it.
_LEAD_SECONDS, _TAIL_SECONDS = 0.06, 0.5
_CONTEXT_SECONDS = 1.0  # Played on each side of the place where a passage was not read.

Interval = tuple[float, float]


@dataclass(frozen=True)
class View:
    """Where the user is looking: `span` frames from `start`, with the cursor at `frame`."""

    start: float = 0
    span: float = 1
    frame: int = 0
    layer: str = "posterior"
    suspect: int | None = None  # The one that is selected.

    def around(self, frame: int, span: float, frames: int) -> "View":
        """Put the cursor at a frame, with `span` frames in view around it."""
        window = window_around(frame, max(round(span), MIN_FRAMES), frames)
        return replace(self, start=window.start, span=len(window), frame=frame)

    @property
    def frames(self) -> range:
        """The frames that are in view, if only in part."""
        return range(int(self.start), int(np.ceil(round(self.start + self.span, 6))))


@dataclass
class Word:
    """A written word, or speech that is "missing" from the text and so has no characters."""

    text: str
    text_start: int
    text_end: int
    start: int
    end: int
    mark: Literal["", "unread", "unchecked", "missing"]
    tip: str
    suspect: int | None = None
    sound: Interval | None = None


@dataclass(frozen=True)
class Suspect:
    """A suggested edit."""

    verdict: str
    old: str
    new: str
    gain: str
    start: int
    end: int
    sound: Interval | None
    change: tuple[int, int, str]


@dataclass(frozen=True, eq=False)
class Strips:
    """What is drawn along the time axis. Only `greedy` means anything if it is not `aligned`."""

    aligned: bool
    frame_seconds: float | None
    blank: int
    signs: dict[int, str]
    greedy: Array
    forced: Array
    regret: Array
    states: Array
    labels: Array
    loudness: Array | None  # Each frame's peak, as a share of the highest.
    sound_seconds: float
    image: bytes | None  # A PNG.


@dataclass(frozen=True, eq=False)
class Scene:
    """An item that cannot be read has no strips, and one that cannot be aligned has no words."""

    headline: str
    warnings: list[str]
    notes: list[str]
    text: str
    words: list[Word] = field(default_factory=list)  # In the order of the text, and so of time.
    suspects: list[Suspect] = field(default_factory=list)
    strips: Strips | None = None


def scene_of(item: Examined) -> Scene:
    """Decide what an item shows, and what each of its words and suspects plays."""
    scene = Scene(item.headline, item.warnings, item.notes, item.text)
    if item.source is None:
        return scene
    alignment = item.alignment
    strips = _strips(item)
    if item.problem:
        return replace(scene, strips=strips)

    words = written_words(alignment)
    for number, edit in enumerate(item.suspects):
        for word in words[edit.index : edit.index + edit.count]:
            word.suspect = number
    for word in reversed(_missing_words(alignment, item.suspects, words)):
        words.insert(bisect_left(words, word.text_start, key=lambda w: w.text_start), word)

    sound_of = _sounds(words, alignment) if item.audio else lambda start, end: None
    suspects = [suspect_of(e, item.text, sound_of(e.start, e.end)) for e in item.suspects]
    for word in words:
        if word.suspect is not None and item.suspects[word.suspect].count <= 1:
            word.sound = suspects[word.suspect].sound  # A wrong word sits on a part of the speech.
        elif word.mark != "unread":
            word.sound = sound_of(word.start, word.end)
    return replace(scene, words=words, suspects=suspects, strips=strips)


def signs_of(alignment: Alignment, *labels: Array) -> dict[int, str]:
    """Return the symbol that is drawn for the blank, and for each class in some arrays."""
    used = np.bincount(np.concatenate([[alignment.blank], *map(np.ravel, labels)]))
    classes = np.flatnonzero(used).tolist()
    return dict(zip(classes, display_tokens(alignment.vocabulary, classes), strict=True))


def _strips(item: Examined) -> Strips:
    alignment, audio, image = item.alignment, item.audio, item.image
    greedy, labels = alignment.emissions.best, alignment.transcript.labels
    seconds, small = alignment.frame_seconds, np.min_scalar_type(alignment.log_probs.shape[1])
    return Strips(
        aligned=not item.problem,
        frame_seconds=seconds,
        blank=int(alignment.blank),
        signs=signs_of(alignment, greedy, labels),
        greedy=greedy.astype(small),
        forced=alignment.path.astype(small),
        regret=alignment.regret.astype(np.float32),
        states=alignment.states.astype(np.int32),
        labels=labels.astype(small),
        loudness=_loudness(audio, len(greedy), seconds) if audio and seconds else None,
        sound_seconds=audio.seconds if audio else 0,
        image=_png(image) if image else None,
    )


def _png(image: Image.Image) -> bytes:
    out = io.BytesIO()
    image.save(out, "PNG")
    return out.getvalue()


@lru_cache(maxsize=1)  # An edit changes everything but this.
def _loudness(audio: Audio, frames: int, seconds: float) -> Array:
    edges = (np.arange(frames + 1) * seconds * audio.rate).round().astype(int)
    samples = audio.samples[: max(edges[-1], 1)]
    starts = edges[:-1][edges[:-1] < len(samples)]
    peaks = np.zeros(frames, np.float32)
    peaks[: len(starts)] = np.fmax(
        np.fmax.reduceat(samples, starts), -np.fmin.reduceat(samples, starts)
    )
    return np.nan_to_num(peaks / audio.peak)


def written_words(alignment: Alignment) -> list[Word]:
    """Return the words of the text, without their suspects and sounds."""
    places = alignment.transcript.words.tolist()
    return [_written(span, *place) for span, place in zip(alignment.words, places, strict=True)]


def _written(span: Span, text_start: int, text_end: int) -> Word:
    place = span.text, text_start, text_end, span.start, span.end
    if not span.spoken:
        return Word(*place, "unread", "not spoken")
    if span.heard is not None:
        return Word(*place, "unchecked", f"not checked; the model heard {span.heard or 'nothing'}")
    return Word(*place, "", f"confidence {span.confidence:.2f}, regret {span.regret:.1f}")


def _missing_words(alignment: Alignment, edits: Sequence[Edit], written: list[Word]) -> list[Word]:
    """Return the untranscribed passages, and the words that an edit would insert."""
    heard: dict[tuple[int, int], tuple[str, int | None]] = {}
    for span in alignment.untranscribed:
        over = (n for n, e in enumerate(edits) if e.start < span.end and span.start < e.end)
        heard[span.start, span.end] = span.text, next(over, None)
    taken = {number for _, number in heard.values()}
    for number, edit in enumerate(edits):
        if edit.kind == "insert" and number not in taken:
            heard[edit.start, edit.end] = edit.new, number

    missing = []
    for (start, end), (text, suspect) in sorted(heard.items()):
        after = bisect_left(written, start + 1, key=lambda word: word.start)
        # It goes between its neighbours, and there on the line where its edit would put it.
        earliest = written[after - 1].text_end if after else 0
        latest = written[after].text_start if after < len(written) else earliest
        place = earliest if suspect is None else edits[suspect].change.start
        place = min(max(place, earliest), latest)
        missing.append(Word(text, place, place, start, end, "missing", "not in the text", suspect))
    return missing


def _sounds(words: list[Word], alignment: Alignment) -> Callable[[int, int], Interval | None]:
    """Return a function that widens some frames into an interval to play, up to the next word."""
    seconds, frames = alignment.frame_seconds or 1, len(alignment.path)
    lead, tail, context = (s / seconds for s in (_LEAD_SECONDS, _TAIL_SECONDS, _CONTEXT_SECONDS))
    starts = [*sorted(word.start for word in words if word.mark != "unread"), frames]

    def sound_of(start: int, end: int) -> Interval:
        if start == end:
            return max(0, start - context), min(frames, end + context)
        return max(0, start - lead), min(starts[bisect_left(starts, end)], end + tail)

    return sound_of


def suspect_of(edit: Edit, text: str, sound: Interval | None = None) -> Suspect:
    """Describe an edit of a text for the browser."""
    gain, change = f"{edit.gain:.1f} nats", _narrowed(text, *edit.change)
    return Suspect(edit.verdict, edit.old, edit.new, gain, edit.start, edit.end, sound, change)


def in_full(edit: Edit) -> str:
    """Format an edit with its verdict, and with every word that accepting it would write."""
    change = (
        f"{edit.old} -> {edit.new}"
        if edit.kind == "replace"
        else f"{edit.kind} {edit.old}{edit.new}"
    )
    return f"{edit.verdict}: {change}, {edit.gain:.1f} nats"


def _narrowed(text: str, start: int, end: int, typed: str) -> tuple[int, int, str]:
    """Trim from a change the punctuation that it would only write again."""
    while start < end and typed[:1] == text[start] and not typed[0].isalnum():
        start, typed = start + 1, typed[1:]
    while start < end and typed[-1:] == text[end - 1] and not typed[-1].isalnum():
        end, typed = end - 1, typed[:-1]
    return start, end, typed


def opening_view(item: Examined, layer: str) -> View:
    """Return a view of the worst suspect, or else of the first word."""
    if not item.frames:
        return View(layer=layer)
    if item.suspects:
        suspect, frame = 0, min(item.suspects[0].start, item.frames - 1)
    else:
        suspect, frame = None, next((w.start for w in item.alignment.words if w.spoken), 0)
    return View(layer=layer, suspect=suspect).around(frame, FIRST_SPAN, item.frames)


def view_of_suspect(item: Examined, view: View, number: int) -> View:
    """Select a suspect, and move only if it is out of sight."""
    edit = item.suspects[number]
    frame = min(edit.start, item.frames - 1)
    view = replace(view, suspect=number, frame=frame)
    in_sight = view.start <= edit.start and edit.end <= view.start + view.span <= item.frames
    return view if in_sight else view.around(frame, view.span, item.frames)
