"""Speech and print with real models' emissions. CREDITS.md says whose they are."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .._util.audio import Audio, read_audio
from .._util.dtypes import Array
from .._util.files import read_arrays
from .._util.report import Block, Report
from .._util.shapes import as_choice
from ..ctc.emissions import to_log_probs
from ..ctc.io.emissions_file import read_emissions_file

NAMES = ("austen_0880", "austen_0890", "austen_0920")
PRINTED = ("chinese", "mixed", "chinese_blurred")
FOLDER = Path(__file__).parent
PROFILE = FOLDER / "made_up_kernel_details.csv"  # In the profiler's format. Not device output.


@dataclass(frozen=True, eq=False, repr=False)
class Speech(Report):
    """A recording, and what facebook/wav2vec2-base-960h made of it.

    Attributes
    ----------
    name, text : str
    emissions : ndarray, shape (T, 32)
        Logits.
    vocab : list of str
        The blank is class 0.
    audio : Audio
        With its `samples` and its `rate`.
    frame_seconds : float
    """

    name: str
    emissions: Array
    text: str
    vocab: list[str]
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


@dataclass(frozen=True, eq=False, repr=False)
class Printed(Report):
    """A line of print, and what PaddleOCR's PP-OCRv4 made of it.

    Attributes
    ----------
    name, text : str
    emissions : ndarray, shape (T, 6625)
        Log-probabilities in float16. A frame is about 8 pixels wide.
    vocab, image : Path
        The model's dictionary as PaddleOCR writes it, and the line as a PNG.
    """

    name: str
    emissions: Array
    text: str
    vocab: Path
    image: Path

    def blocks(self) -> list[Block]:
        frames, classes = self.emissions.shape
        return [f"{self.name}: {frames} frames of {classes:,} classes", self.text]


@dataclass(frozen=True, eq=False, repr=False)
class Utterances(Report):
    """Short synthetic utterances, with mistakes planted in nine of their transcripts.

    Attributes
    ----------
    emissions : list of ndarray, shape (T, 32)
        Logits from facebook/wav2vec2-base-960h.
    transcripts, said : list of str
        The texts as a corpus would have them, and as they were said.
    vocab : list of str
    """

    emissions: list[Array]
    transcripts: list[str]
    said: list[str]
    vocab: list[str]

    def blocks(self) -> list[Block]:
        return [f"{len(self.emissions)} utterances, {sum(map(len, self.emissions)):,} frames"]


def _speech(name: str, audio_suffix: str) -> Speech:
    logits, rest = read_emissions_file(FOLDER / f"{name}.npz")
    audio = read_audio(FOLDER / f"{name}{audio_suffix}")
    return Speech(name, logits, rest["transcript"], rest["vocab"], audio, rest["frame_seconds"])


def speech(name: str = NAMES[0]) -> Speech:
    """Load a clip of Sense and Sensibility.

    Parameters
    ----------
    name : {"austen_0880", "austen_0890", "austen_0920"}

    Returns
    -------
    Speech

    Examples
    --------
    >>> from npuops import samples
    >>> samples.speech("austen_0880").text
    'HE WAS NOT AN ILL DISPOSED YOUNG MAN'
    """
    return _speech(as_choice(name, "the sample", NAMES), ".wav")


def chapter() -> Speech:
    """Load a book's page, whose synthetic reader adds an introduction and skips a paragraph.

    Returns
    -------
    Speech
        Its text has numbers and punctuation, and so no `targets`.

    Examples
    --------
    >>> from npuops import samples
    >>> samples.chapter().text.splitlines()[:2]
    ['CHAPTER I', 'The Lamp Seller']
    """
    return _speech("chapter", ".ogg")


def corpus() -> Utterances:
    """Load a small corpus with faulty transcripts.

    Returns
    -------
    Utterances

    Examples
    --------
    >>> from npuops import samples
    >>> samples.corpus().transcripts[1]
    'She poured the tea into a green cup.'
    """
    arrays = read_arrays(FOLDER / "corpus.npz")
    transcripts, said, vocab = (arrays[key].tolist() for key in ("transcripts", "spoken", "vocab"))
    return Utterances([arrays[f"u{n}"] for n in range(len(said))], transcripts, said, vocab)


def printed(name: str = PRINTED[0]) -> Printed:
    """Load a line of Chinese print.

    Parameters
    ----------
    name : {"chinese", "mixed", "chinese_blurred"}

    Returns
    -------
    Printed

    Examples
    --------
    >>> from npuops import samples
    >>> samples.printed("mixed").text
    '华为Ascend 910B芯片支持PyTorch 2.1版本'
    """
    scores, rest = read_emissions_file(FOLDER / f"{as_choice(name, 'the sample', PRINTED)}.npz")
    dictionary, image = FOLDER / "ppocr_keys_v1.txt", FOLDER / f"{name}.png"
    return Printed(name, scores, rest["transcript"], dictionary, image)
