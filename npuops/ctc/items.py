"""Take emissions, transcripts and audio, batched or not, apart into items to align."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._util.arrays import as_array
from .._util.audio import Audio, read_audio
from ..ops.ctc_batch import as_labels
from .alignment import Alignment, align


@dataclass(frozen=True, eq=False)
class Source:
    """What the user gave for one item."""

    emissions: Any
    transcript: Any
    vocab: Any
    blank: int | None
    audio: Audio | None
    frame_seconds: float | None

    def aligned(self, transcript: Any) -> Alignment:
        """Align a transcript. Without `frame_seconds`, the audio's length tells it."""
        seconds = self.frame_seconds
        if seconds is None and self.audio:
            seconds = self.audio.seconds / max(np.shape(self.emissions)[:-1], default=1)
        return align(
            self.emissions, transcript, vocab=self.vocab, blank=self.blank, frame_seconds=seconds
        )


def sources_of(
    emissions: Any,
    transcript: Any,
    vocab: Any = None,
    audio: Any = None,
    blank: int | None = None,
    frame_seconds: float | None = None,
    rate: int = 16_000,
    input_lengths: Any = None,
    target_lengths: Any = None,
) -> list[Source]:
    """Each item's emissions, transcript and audio, without their padding."""
    listed = (
        isinstance(emissions, list | tuple) and len(emissions) > 0 and np.ndim(emissions[0]) == 2
    )
    scores: Any = [as_array(item) for item in emissions] if listed else as_array(emissions)
    texts = _transcripts(transcript, target_lengths, batched=listed or scores.ndim == 3)
    if not listed:
        # PyTorch's (T, N, C) comes first, where both would fit.
        time_first = scores.ndim == 3 and scores.shape[1] == len(texts)
        scores = (
            list(scores.swapaxes(0, 1) if time_first else scores) if scores.ndim == 3 else [scores]
        )
    one_each = (isinstance(audio, list) or getattr(audio, "ndim", 0) == 2) and len(audio) == len(
        texts
    )
    sounds = list(audio) if one_each else [audio] * (len(texts) if audio is None else 1)
    lengths = (
        [None] * len(texts) if input_lengths is None else as_array(input_lengths).ravel().tolist()
    )
    for name, values in {"emissions": scores, "audio": sounds, "input_lengths": lengths}.items():
        if len(values) != len(texts):
            raise ValueError(
                f"there are {len(texts)} transcripts, but {name} has {len(values)} items; "
                "give one of each per item"
            )
    for item, length in zip(scores, lengths, strict=True):
        if length is not None and not (isinstance(length, int) and 0 < length <= len(item)):
            raise ValueError(
                f"an input length is {length}, but there are {len(item)} frames; "
                "npuops.ctc.diagnose looks for the cause"
            )
    return [
        Source(
            item if length is None else item[:length],
            text,
            vocab,
            blank,
            None if sound is None else read_audio(sound, rate),
            frame_seconds,
        )
        for item, length, text, sound in zip(scores, lengths, texts, sounds, strict=True)
    ]


def _transcripts(transcript: Any, target_lengths: Any, batched: bool) -> list[Any]:
    if isinstance(transcript, str):
        return [transcript]
    rows = list(transcript if isinstance(transcript, list | tuple) else as_array(transcript))
    flat = not rows or (np.ndim(rows[0]) == 0 and not (batched and isinstance(rows[0], str)))
    if target_lengths is None:  # Then only a negative id can be told for padding.
        return [_unpadded(row) for row in ([rows] if flat else rows)]
    counts = as_array(target_lengths).ravel()
    rows = np.split(as_labels(rows), counts.cumsum()[:-1]) if flat else rows
    if len(rows) != len(counts) or any(
        not 0 <= n <= len(row) for row, n in zip(rows, counts, strict=True)
    ):
        raise ValueError(
            f"target_lengths is {counts.tolist()}, which does not fit the transcripts; "
            "npuops.ctc.diagnose looks for the cause"
        )
    return [row[:count] for row, count in zip(rows, counts, strict=True)]


def _unpadded(row: Any) -> Any:
    if isinstance(row, str) or (labels := as_labels(row)).dtype.kind != "i":
        return row
    return labels[: len(np.trim_zeros(labels >= 0, "b"))]
