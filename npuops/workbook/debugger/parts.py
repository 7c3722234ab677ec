"""What is fetched only for the frames in view: likely classes, the lattice's cells, and sound."""

import io
import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import soundfile

from ..._util.audio import Audio
from ..._util.dtypes import Array
from ...ctc import Alignment, Lattice, lattice
from .examined import Examined
from .scene import View, signs_of

PART_FRAMES = 256
PART_SECONDS = 5  # Of sound.
MAX_CELL_FRAMES = 600  # In a wider view, a cell would be under two pixels wide.
MAX_CLASSES = 20  # Rows of the emissions' heat map.
DISPUTED_WEIGHT = 100  # For a row, a frame counts so many times if the path and the model differ.
MIN_PROBABILITY = 0.01  # A class that has less in all the frames in view gets no row.

_FLAC = {"format": "FLAC", "subtype": "PCM_16"}
# A fifth of the size. Opus is smaller still, but takes twelve times as long to encode.
_VORBIS = {"format": "OGG", "subtype": "VORBIS", "compression_level": 0.9}
_LOSSY_RATE = 16_000
_CANDIDATES = 6  # Classes a frame, beside the path's.
_WHOLE_CELLS = 2**22  # A lattice up to this size is computed once, exactly.
_MARGIN = 100  # Frames to either side of a part of a larger one.
_BAND_CELLS = 2**21  # What an item's lattice may take, in a band along the best path.
_NARROWEST_BAND, _WIDEST_BAND = 33, 257


@dataclass(frozen=True)
class Layer:
    """One way to colour the cells, and the values at the two ends of its scale."""

    title: str
    low: float
    high: float
    decimals: int


LAYERS = {
    "emissions": Layer("the probability of the classes that matter in view", 0, 1, 3),
    "posterior": Layer("the share of all paths in each cell", 0, 1, 3),
    "alpha": Layer("log alpha, less each frame's highest", -100, 0, 1),
    "beta": Layer("log beta, less each frame's highest", -100, 0, 1),
    "gradient": Layer("softmax less posterior, for each cell's class", -1, 1, 3),
}


@dataclass(frozen=True, eq=False)
class Classes:
    """For each frame, its likeliest classes in order, and last the class that the path takes."""

    width: int
    classes: Array  # (frames, width)
    probabilities: Array
    signs: dict[int, str]


@dataclass(frozen=True, eq=False)
class Cells:
    """For each frame, `width` states from its first one. NaN where no path can be."""

    width: int
    first_states: Array
    values: Array  # (frames, width)


@dataclass(frozen=True, eq=False)
class Sound:
    """Some seconds of sound, which times `peak` fill the waveform's strip."""

    encoded: bytes
    rate: int
    peak: float


Part = Classes | Cells | Sound


def part_of(item: Examined, name: str, lossless: bool = True) -> Part:
    """Compute the part with a name such as "alpha/3" or "sound/0"."""
    kind, _, number = name.partition("/")
    if kind == "sound" and item.audio:
        return _sound(item.audio, int(number), lossless)
    start = int(number) * PART_FRAMES
    frames = range(start, min(start + PART_FRAMES, item.frames))
    if kind == "emissions":
        return classes_of(item.alignment, frames)
    return cells_of(item.alignment, frames, kind)


def all_parts(item: Examined, layers: list[str]) -> list[str]:
    """List the names of all of an item's parts, those of the same frames together."""
    kinds = ["emissions"] if item.problem else layers
    names = [f"{kind}/{n}" for n in range(math.ceil(item.frames / PART_FRAMES)) for kind in kinds]
    if item.audio:
        names += [f"sound/{n}" for n in range(math.ceil(item.audio.seconds / PART_SECONDS))]
    return names


def parts_in(item: Examined, view: View) -> list[str]:
    """List the parts that a view draws its cells from."""
    if not item.frames or view.span > MAX_CELL_FRAMES:
        return []
    kinds = ["emissions"] if item.problem else dict.fromkeys(["emissions", view.layer])
    numbers = range(view.frames[0] // PART_FRAMES, view.frames[-1] // PART_FRAMES + 1)
    return [f"{kind}/{n}" for n in numbers for kind in kinds]


def _sound(audio: Audio, number: int, lossless: bool) -> Sound:
    samples = audio.between(number * PART_SECONDS, (number + 1) * PART_SECONDS)
    scale = max(audio.peak, 1)  # A model's normalised input goes beyond 1.
    samples = np.nan_to_num(samples / scale).clip(-1, 1)
    out = io.BytesIO()
    rate = audio.rate if lossless else min(audio.rate, _LOSSY_RATE)
    if rate < audio.rate:  # Resample, by cutting off the spectrum.
        count = max(1, round(len(samples) * rate / audio.rate))
        samples = np.fft.irfft(np.fft.rfft(samples), count) * count / len(samples)
    soundfile.write(out, samples, rate, **(_FLAC if lossless else _VORBIS))
    return Sound(out.getvalue(), rate, audio.peak / scale)


def classes_of(alignment: Alignment, frames: range) -> Classes:
    """Return the likeliest classes of some frames."""
    scores = alignment.log_probs[frames.start : frames.stop]
    count = min(_CANDIDATES, scores.shape[1])
    top = np.sort(np.argpartition(-scores, count - 1)[:, :count])
    order = np.argsort(-np.take_along_axis(scores, top, 1), kind="stable")
    classes = np.c_[np.take_along_axis(top, order, 1), alignment.path[frames.start : frames.stop]]
    probabilities = np.exp(np.take_along_axis(scores, classes, 1)).round(3).astype(np.float32)
    return Classes(count + 1, classes.astype(np.int32), probabilities, signs_of(alignment, classes))


def cells_of(alignment: Alignment, frames: range, layer: str) -> Cells:
    """Return one layer of the lattice in some frames, in a band along the best path."""
    labels, length = alignment.transcript.labels, len(alignment.path)
    count = 2 * len(labels) + 1
    width = min(count, max(_NARROWEST_BAND, min(_BAND_CELLS // length, _WIDEST_BAND)))
    first = (alignment.states[frames.start : frames.stop] - width // 2).clip(0, count - width)
    states = first[:, None] + np.arange(width)

    start, stop = 0, length
    if length * count > _WHOLE_CELLS:
        start, stop = max(0, frames.start - _MARGIN), min(length, frames.stop + _MARGIN)
    found, offset = _lattice_of(alignment, start, stop)
    times = slice(frames.start - start, frames.stop - start)
    if layer == "gradient":
        classes = np.where(states % 2, np.append(labels, 0)[states // 2], alignment.blank)
        softmax = np.exp(alignment.log_probs[frames.start : frames.stop])
        gradient = softmax - found.class_posterior(softmax.shape[1], times)
        values = np.take_along_axis(gradient, classes, 1)
    elif layer == "posterior":
        values = _band(found.posterior[times], states - offset, 0)
    else:
        scores = (found.log_alpha if layer == "alpha" else found.log_beta)[times]
        values = _band(scores - scores.max(1, keepdims=True), states - offset, -np.inf)
    values = np.where(_reachable(labels, length, frames, states), values, np.nan)
    rounded = values.round(LAYERS[layer].decimals).clip(np.finfo(np.float32).min) + 0.0
    return Cells(width, first.astype(np.int32), rounded.astype(np.float32))


def _band(values: Array, columns: Array, outside: float) -> Array:
    inside = (columns >= 0) & (columns < values.shape[1])
    return np.where(inside, np.take_along_axis(values, np.where(inside, columns, 0), 1), outside)


@lru_cache(maxsize=1)
def _lattice_of(alignment: Alignment, start: int, stop: int) -> tuple[Lattice, int]:
    """Return some frames' lattice, between the best path's states there, and its first state."""
    labels, states = alignment.transcript.labels, alignment.states
    first, last = states[start] // 2, (states[stop - 1] + 1) // 2
    found = lattice(alignment.log_probs[start:stop], labels[first:last], blank=alignment.blank)
    return found, 2 * int(first)


def _reachable(labels: Array, length: int, frames: range, states: Array) -> Array:
    """Mark the cells that a path can reach, and from which it can still finish."""

    def earliest(labels: Array) -> Array:
        repeats = np.r_[0, (labels[1:] == labels[:-1]).cumsum()][: len(labels)]
        on_label = np.arange(len(labels)) + repeats
        return np.r_[0, np.c_[on_label, on_label + 1].ravel()]

    time = np.array(frames)[:, None]
    latest = length - 1 - earliest(labels[::-1])[::-1]
    return (earliest(labels)[states] <= time) & (time <= latest[states])
