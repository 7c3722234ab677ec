"""Emissions, transcripts and audio, batched or not, as items to align one at a time."""

from collections.abc import Iterable, Iterator, Mapping, Sized
from dataclasses import dataclass, replace
from itertools import zip_longest
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from .._util.arrays import as_array
from .._util.audio import Audio, read_audio
from .._util.batches import as_labels, is_listed, item_scores, target_rows, unpadded_length
from ..ops.ctc_batch import whole_numbers
from .alignment import Alignment, align
from .io.emissions_file import read_emissions_file
from .text.layouts import read_vocabulary
from .text.listings import read_listings


@dataclass(frozen=True, eq=False)
class Source:
    """What the user gave for one item. Nothing is checked until it is `resolved`."""

    emissions: Any  # An array, a file's path, or None if there are none.
    transcript: Any  # Or None, or the error that kept it from being read.
    name: str = "0"
    vocab: Any = None
    blank: int | None = None
    spoken: Mapping[str, str] | None = None
    strict: bool = False
    frame_seconds: float | None = None
    audio: Any = None
    sample_rate: int = 16_000
    input_length: int | None = None
    target_length: int | None = None
    padded: bool = False  # Whether its ids may end in padding of unknown length.

    def resolved(self) -> "Source":
        """With its files read and its padding cut off. It raises what is wrong with this item."""
        if isinstance(self.emissions, Exception):
            raise self.emissions
        if self.emissions is None:
            raise ValueError("there are no emissions for this transcript")
        if isinstance(self.emissions, str | PathLike):
            scores, stored = read_emissions_file(Path(self.emissions), self.vocab)
            transcript = stored.get("targets", stored.get("transcript"))
            return replace(
                self,
                emissions=scores,
                transcript=transcript if self.transcript is None else self.transcript,
                vocab=stored.get("vocab"),
                blank=stored.get("blank") if self.blank is None else self.blank,
                frame_seconds=self.frame_seconds or stored.get("frame_seconds"),
            ).resolved()

        scores, length = item_scores(self.emissions), self.input_length
        if length is not None and not 0 < length <= len(scores):
            raise ValueError(
                f"the input length is {length}, but there are {len(scores)} frames; "
                "npuops.ctc.diagnose looks for the cause"
            )
        audio = None if self.audio is None else read_audio(self.audio, self.sample_rate)
        seconds = self.frame_seconds
        if audio and seconds is None:
            seconds = audio.seconds / (
                len(scores) if self._is_padded(audio) else length or len(scores)
            )
        if audio and seconds and length and self._is_padded(audio):
            audio = Audio(audio.between(0, length * seconds), audio.rate)
        return replace(
            self,
            emissions=scores[:length],
            transcript=self._labels_or_text(scores[:length]),
            audio=audio,
            frame_seconds=seconds,
            input_length=None,
            target_length=None,
            padded=False,
        )

    def _is_padded(self, audio: Audio) -> bool:
        """Whether the sound ends in zeros just where the emissions' padding would begin."""
        if self.input_length is None:
            return False
        share = self.input_length / len(item_scores(self.emissions))
        margin = 2 / len(item_scores(self.emissions))  # A model's frames end a little early.
        return not audio.between((share + margin) * audio.seconds, audio.seconds).any()

    def _labels_or_text(self, scores: Any) -> Any:
        if isinstance(self.transcript, Exception):
            raise self.transcript
        if self.transcript is None:
            raise ValueError("there is no transcript for these emissions")
        if isinstance(self.transcript, str | bytes):
            return self.transcript
        row, count = as_labels(self.transcript), self.target_length
        if count is not None and not 0 <= count <= row.size:
            raise ValueError(
                f"the target length is {count}, but the row holds {row.size} labels; "
                "npuops.ctc.diagnose looks for the cause"
            )
        if count is None and row.ndim == 1:
            blank = None
            if self.padded:
                best = scores.argmax(1)
                blank = read_vocabulary(
                    self.vocab, scores.shape[1], self.blank, best, row.tolist()
                ).blank
            count = unpadded_length(row, blank)
        return row[:count] if row.ndim == 1 else row

    def aligned(self, transcript: Any, progress: bool = True) -> Alignment:
        """Align a transcript to the emissions of a source that is resolved."""
        return align(
            self.emissions,
            transcript,
            vocab=self.vocab,
            blank=self.blank,
            frame_seconds=self.frame_seconds,
            spoken=self.spoken,
            strict=self.strict,
            progress=progress,
        )


def sources_of(
    emissions: Any,
    transcripts: Any,
    *,
    names: Iterable[object] | None = None,
    audio: Any = None,
    input_lengths: Any = None,
    target_lengths: Any = None,
    vocab: Any = None,
    **shared: Any,
) -> Iterator[Source]:
    """Take a batch apart. Only what concerns the whole batch raises here.

    `emissions` may also be an iterator, which is read as the items are. Mappings are paired by key.
    """
    if isinstance(transcripts, Mapping):
        names, emissions, transcripts = _by_key(emissions, transcripts, names)
    elif isinstance(emissions, Mapping):
        names, emissions = list(emissions) if names is None else names, emissions.values()
    if isinstance(transcripts, Iterable) and not hasattr(transcripts, "__getitem__"):
        transcripts = list(transcripts)
    counts, lengths = (
        None if values is None else whole_numbers(as_array(values).ravel(), name)
        for name, values in (("target_lengths", target_lengths), ("input_lengths", input_lengths))
    )
    items, rows = _items_and_rows(emissions, transcripts, counts)
    one_each = isinstance(audio, list) or (getattr(audio, "ndim", 0) == 2 and len(rows) > 1)
    columns = {
        "name": [str(name) for name in (range(len(rows)) if names is None else names)],
        "audio": None
        if audio is None
        else audio
        if one_each and not _is_sound(audio, len(rows))
        else [audio],
        "input_length": None if lengths is None else lengths.tolist(),
        "target_length": None if counts is None else counts.tolist(),
    }
    given: dict[str, Any] = {name: values for name, values in columns.items() if values is not None}
    for name, values in {"emissions": items, **given}.items():
        if isinstance(values, Sized) and len(values) != len(rows):
            raise ValueError(
                f"there are {len(rows)} transcripts, but {_ARGUMENTS.get(name, name)} has "
                f"{len(values)} items; give one of each per item"
            )
    shared |= {"vocab": None if vocab is None else read_listings(vocab), "padded": len(rows) > 1}

    def source(number: int, item: Any, row: Any) -> Source:
        if number >= len(rows):
            return Source(item, None, str(number))
        return Source(
            item, row, **{name: values[number] for name, values in given.items()}, **shared
        )

    return (source(number, *pair) for number, pair in enumerate(zip_longest(items, rows)))


_ARGUMENTS = {"name": "names", "input_length": "input_lengths", "target_length": "target_lengths"}


def _is_sound(audio: Any, items: int) -> bool:
    """Whether a list is one recording's samples or channels."""
    return items == 1 and len(audio) != 1


def _by_key(
    emissions: Any, transcripts: Mapping[Any, Any], names: Iterable[object] | None
) -> tuple[list[Any], Any, list[Any]]:
    keys = list(transcripts if names is None else names)
    if isinstance(emissions, Mapping):
        if names is None:
            keys += [key for key in emissions if key not in transcripts]
        by_key = emissions
        emissions = (by_key.get(key) for key in keys)
    return keys, emissions, [transcripts.get(key) for key in keys]


def _items_and_rows(
    emissions: Any, transcripts: Any, counts: Any
) -> tuple[Iterable[Any], list[Any]]:
    """Each item's emissions, and its text or labels."""
    if isinstance(emissions, str | PathLike):
        return [emissions], target_rows(transcripts, counts, batched=False)[0]
    rows = (
        target_rows(transcripts, counts, batched=True)[0]
        if _has_rows(transcripts)
        else list(transcripts)
    )
    is_list = isinstance(emissions, list | tuple)
    of_paths = is_list and any(
        item is None or isinstance(item, str | PathLike | Exception) for item in emissions
    )
    if of_paths or is_listed(emissions, len(rows)) or (is_list and not emissions):
        return emissions, rows
    if not is_list and not hasattr(emissions, "shape") and isinstance(emissions, Iterable):
        return emissions, rows
    scores = as_array(emissions)
    if scores.ndim != 3:
        return [scores], target_rows(transcripts, counts, batched=False)[0]
    # PyTorch's (T, N, C) comes first, where both would fit.
    return np.swapaxes(scores, 0, 1) if scores.shape[1] == len(rows) else scores, rows


def _has_rows(transcripts: Any) -> bool:
    """False for a list in which an item has no transcript, or for no items at all."""
    if not isinstance(transcripts, list | tuple):
        return True
    return not any(row is None or isinstance(row, Exception) for row in transcripts)
