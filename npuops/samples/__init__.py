"""Real speech with a real model's emissions. CREDITS.md, beside this file, says whose they are."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .._util.audio import Audio, read_audio
from .._util.dtypes import Array
from .._util.report import Block, Report
from .._util.shapes import as_choice
from ..ctc.emissions import to_log_probs
from ..ctc.io.reading import read_emissions_file

NAMES = ("austen_0880", "austen_0890", "austen_0920")
FOLDER = Path(__file__).parent


@dataclass(frozen=True, eq=False, repr=False)
class Speech(Report):
    """One clip, and what facebook/wav2vec2-base-960h made of it."""

    name: str
    emissions: Array  # (T, 32) logits.
    text: str
    vocab: list[str]  # The blank is class 0.
    audio: Audio
    frame_seconds: float

    @property
    def log_probs(self) -> Array:
        """The emissions after log_softmax."""
        return to_log_probs(self.emissions, "logits")

    @property
    def targets(self) -> Array:
        """The text as ids, with the delimiter that this model emits after every word."""
        return np.array([self.vocab.index(char) for char in self.text.replace(" ", "|") + "|"])

    def blocks(self) -> list[Block]:
        frames, classes = self.emissions.shape
        return [
            f"{self.name}: {self.audio.seconds:.2f} s, {frames} frames of {classes} classes",
            self.text,
        ]


def speech(name: str = NAMES[0]) -> Speech:
    """A bundled clip of Sense and Sensibility, by one of NAMES."""
    logits, rest = read_emissions_file(FOLDER / f"{as_choice(name, 'the sample', NAMES)}.npz")
    audio = read_audio(FOLDER / f"{name}.wav")
    return Speech(name, logits, rest["transcript"], rest["vocab"], audio, rest["frame_seconds"])
