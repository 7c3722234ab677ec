"""Read the recording that some emissions were computed from."""

from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from .arrays import as_array
from .dtypes import Array
from .files import MAX_ARRAY_BYTES, require_size

# A model's frames may cover a little more or less than its input: by its window and its tags, and
# by a frame for each chunk of a long recording.
_SLACK_FRAMES, _SLACK_SHARE = 5, 0.02


class FrameLengthError(ValueError):
    """The audio's duration contradicts `frame_seconds`."""


@dataclass(frozen=True)
class Excerpt:
    """A part of an audio file, in seconds, as NeMo's manifests give it."""

    path: Path
    offset: float
    duration: float | None


@dataclass(frozen=True, eq=False, repr=False)
class Audio:
    """One channel of float32 samples between -1 and 1."""

    samples: Array
    rate: int

    @property
    def seconds(self) -> float:
        """The duration."""
        return len(self.samples) / self.rate

    def between(self, start: float, end: float) -> Array:
        """Return the samples from one time to another."""
        return self.samples[max(0, round(start * self.rate)) : max(0, round(end * self.rate))]

    @cached_property
    def peak(self) -> float:
        """The largest amplitude, or 1 in silence."""
        peak = float(max(np.fmax.reduce(self.samples), -np.fmin.reduce(self.samples)))
        return peak if 0 < peak < np.inf else 1.0

    def __repr__(self) -> str:
        return f"<Audio: {self.seconds:.2f} s at {self.rate:,} Hz>"


def read_audio(audio: Any, rate: int = 16_000) -> Audio:
    """Read audio from a file's path, a pair of samples and rate, or samples at `rate`."""
    if isinstance(audio, Audio):
        return audio
    if isinstance(audio, str | PathLike):
        audio = Excerpt(Path(audio), 0, None)
    if isinstance(audio, Excerpt):
        audio = _read_file(audio.path, audio.offset, audio.duration)
    if isinstance(audio, tuple) and len(audio) == 2:
        audio, rate = audio[::-1] if np.ndim(audio[0]) == 0 else audio
    samples = as_array(audio)
    if (
        samples.ndim not in (1, 2)
        or not samples.size
        or samples.dtype.kind not in "fi"
        or rate <= 0
    ):
        raise ValueError(
            f"the audio is {samples.dtype}{list(samples.shape)} at {rate} Hz; "
            "pass a file's path, or (samples, rate)"
        )
    mono = (
        samples.mean(np.argmin(samples.shape), np.float32)
        if samples.ndim == 2
        else samples.astype(np.float32, copy=False)
    )
    return Audio(
        mono / np.iinfo(samples.dtype).max if samples.dtype.kind == "i" else mono, int(rate)
    )


def _read_file(path: Path, offset: float, duration: float | None) -> tuple[Array, int]:
    instead = "split it, or save it as mono at 16 kHz"
    require_size(path, path.stat().st_size, MAX_ARRAY_BYTES, instead)
    try:
        with soundfile.SoundFile(path) as file:
            count = round(duration * file.samplerate) if duration else file.frames
            require_size(path, 4 * count * file.channels, MAX_ARRAY_BYTES, instead)
            if offset:
                file.seek(round(offset * file.samplerate))
            return file.read(count, dtype="float32"), file.samplerate
    except soundfile.LibsndfileError as error:
        raise ValueError(
            f"{path} cannot be read as audio ({error.error_string}); use WAV, FLAC, Ogg or MP3"
        ) from None


def fit_to_frames(audio: Audio, frames: int, frame_seconds: float | None) -> tuple[Audio, float]:
    """Return the audio without any zero padding beyond the frames, and the length of a frame.

    A `frame_seconds` that contradicts the audio's duration is refused.
    """
    if frame_seconds is None:
        return audio, audio.seconds / frames
    expected = frames * frame_seconds
    slack = _SLACK_FRAMES * frame_seconds + _SLACK_SHARE * expected
    if (
        audio.seconds > expected + slack
        and not audio.between(expected + slack, audio.seconds).any()
    ):
        return Audio(audio.between(0, expected), audio.rate), frame_seconds
    if abs(audio.seconds - expected) > slack:
        raise FrameLengthError(
            f"frame_seconds is {frame_seconds:.3g}, but the audio says {audio.seconds / frames:.2g}"
            f": it lasts {audio.seconds:.1f} s, for {frames:,} frames; check the recording and its "
            "sample rate, or leave frame_seconds out"
        )
    return audio, frame_seconds
