"""Sound that goes with emissions."""

from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from .arrays import as_array
from .dtypes import Array
from .files import MOST_ARRAY_BYTES, require_size


@dataclass(frozen=True, eq=False, repr=False)
class Audio:
    """One channel of float32 samples between -1 and 1."""

    samples: Array
    rate: int

    @property
    def seconds(self) -> float:
        """The length."""
        return len(self.samples) / self.rate

    def between(self, start: float, end: float) -> Array:
        """The samples from one time to another."""
        return self.samples[max(0, round(start * self.rate)) : max(0, round(end * self.rate))]

    @cached_property
    def peak(self) -> float:
        """The largest amplitude, or 1 in silence."""
        peak = float(max(np.fmax.reduce(self.samples), -np.fmin.reduce(self.samples)))
        return peak if 0 < peak < np.inf else 1.0

    def __repr__(self) -> str:
        return f"<Audio: {self.seconds:.2f} s at {self.rate:,} Hz>"


def read_audio(audio: Any, rate: int = 16_000) -> Audio:
    """Audio from a file's path, a pair of samples and rate, or samples at `rate`."""
    if isinstance(audio, Audio):
        return audio
    if isinstance(audio, str | PathLike):
        audio = _read_file(Path(audio))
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


def _read_file(path: Path) -> tuple[Array, int]:
    instead = "split it, or save it as mono at 16 kHz"
    require_size(path, path.stat().st_size, MOST_ARRAY_BYTES, instead)
    try:
        with soundfile.SoundFile(path) as file:
            require_size(path, 4 * file.frames * file.channels, MOST_ARRAY_BYTES, instead)
            return file.read(dtype="float32"), file.samplerate
    except soundfile.LibsndfileError as error:
        raise ValueError(
            f"{path} cannot be read as audio ({error.error_string}); use WAV, FLAC, Ogg or MP3"
        ) from None
