"""Emissions, transcripts and audio, batched or not, as items to align one at a time."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sized
from dataclasses import dataclass, replace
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
from .reading import read_input
from .text.listings import read_listings

_FRAMES_SHORT = 2  # By which a model's frames may end before the sound does.
_LEAST_PADDING = 320  # Samples: a usual frame.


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
    batch_frames: int | None = None  # Those of the longest item, if the audio is padded to it.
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
        audio, seconds = self._timed_audio(self.batch_frames or len(scores), length or len(scores))
        return replace(
            self,
            emissions=scores[:length],
            transcript=self._labels_or_text(scores[:length]),
            audio=audio,
            frame_seconds=seconds,
            input_length=None,
            target_length=None,
            batch_frames=None,
            padded=False,
        )

    def _timed_audio(self, frames: int, own: int) -> tuple[Audio | None, float | None]:
        """The sound without its padding, and the length of a frame. `own` frames are no padding."""
        if self.audio is None:
            return None, self.frame_seconds
        audio = read_audio(self.audio, self.sample_rate)
        # Padded sound is all zeros from where the emissions' padding begins, or a little later.
        beyond = audio.between(audio.seconds * (own + _FRAMES_SHORT) / frames, audio.seconds)
        if own == frames or beyond.any():
            return audio, self.frame_seconds or audio.seconds / own
        seconds = self.frame_seconds or audio.seconds / frames
        return Audio(audio.between(0, own * seconds), audio.rate), seconds

    def _labels_or_text(self, scores: Any) -> Any:
        if isinstance(self.transcript, Exception):
            raise self.transcript
        if _is_missing(self.transcript):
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
                blank = read_input(scores, row, self.vocab, self.blank)[1].blank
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
    if isinstance(emissions, Mapping) and hasattr(transcripts, "to_dict"):  # A pandas Series.
        by_id = transcripts.to_dict()
        transcripts = by_id if any(key in emissions for key in by_id) else transcripts
    if isinstance(transcripts, Mapping):
        names, emissions, transcripts = _by_key(emissions, transcripts, names)
    elif isinstance(emissions, Mapping):
        names, emissions = list(emissions) if names is None else names, emissions.values()
    if isinstance(transcripts, Iterable) and not hasattr(transcripts, "__getitem__"):
        transcripts = list(transcripts)
    counts = _lengths(target_lengths, "target_lengths")
    items, rows = _items_and_rows(emissions, transcripts, counts)
    # For each argument, the field of a source that it fills, and its values.
    columns: dict[str, tuple[str, Any]] = {
        "names": ("name", [str(name) for name in (range(len(rows)) if names is None else names)]),
        "audio": ("audio", _recordings(audio, len(rows))),
        "input_lengths": ("input_length", _lengths(input_lengths, "input_lengths")),
        "target_lengths": ("target_length", counts),
    }
    for argument, (_, values) in {"emissions": ("", items), **columns}.items():
        if isinstance(values, Sized) and len(values) != len(rows):
            raise ValueError(
                f"there are {len(rows)} transcripts, but {argument} has {len(values)} items; "
                "give one of each per item"
            )
    given = {field: values for field, values in columns.values() if values is not None}
    shared |= {"vocab": None if vocab is None else read_listings(vocab), "padded": len(rows) > 1}
    if _is_padded(given.get("audio")) and shared.get("frame_seconds") is None:
        shared["batch_frames"] = _most_frames(items, given["audio"])

    def sources() -> Iterator[Source]:
        remaining = iter(items)
        for number, row in enumerate(rows):
            own = {name: values[number] for name, values in given.items()}
            yield Source(next(remaining, None), row, **own, **shared)
        for number, item in enumerate(remaining, len(rows)):
            yield Source(item, None, str(number))

    return sources()


def _lengths(lengths: Any, name: str) -> list[int] | None:
    return None if lengths is None else whole_numbers(as_array(lengths).ravel(), name).tolist()


def _recordings(audio: Any, items: int) -> Any:
    """A recording for each item. For a single item, a list or a table may be its own samples."""
    if audio is None:
        return None
    several = isinstance(audio, list) or getattr(audio, "ndim", 0) == 2
    return audio if several and (items > 1 or len(audio) == 1) else [audio]


def _is_padded(recordings: Any) -> bool:
    """Whether several recordings are rows of one length, of which some end in zeros."""
    rows = [] if recordings is None else list(recordings)
    shapes = {tuple(getattr(row, "shape", ())) for row in rows}
    if len(rows) < 2 or len(shapes) > 1 or len(shapes.pop()) != 1:
        return False
    return any(map(_ends_in_zeros, rows))


def _ends_in_zeros(samples: Any) -> bool:
    return not samples[-_LEAST_PADDING:].any()


def _most_frames(items: Iterable[Any], recordings: Any) -> int:
    """The frames of the longest item, to which the others' sound is padded."""
    at_hand = items if isinstance(items, Sized) else [None] * len(recordings)
    lengths, lacks_longest = [], False
    for item, samples in zip(at_hand, recordings, strict=True):
        try:
            lengths.append(len(item_scores(item)))
        except (TypeError, ValueError):  # A path, or an item that will say what is wrong with it.
            lacks_longest = lacks_longest or not _ends_in_zeros(samples)
    if lacks_longest or not lengths:
        raise ValueError(
            "the audio is padded, and the longest item's emissions are not at hand as an array, "
            "so the frames' length is unknown; give frame_seconds, such as 0.02"
        )
    return max(lengths)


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
    emissions: Any, transcripts: Any, lengths: list[int] | None
) -> tuple[Iterable[Any], list[Any]]:
    """Each item's emissions, and its text or labels."""
    counts = None if lengths is None else np.array(lengths, int)
    if not isinstance(emissions, str | PathLike):
        listed = _has_stand_ins(transcripts)
        rows = list(transcripts) if listed else target_rows(transcripts, counts, batched=True)[0]
        is_array = isinstance(emissions, list | tuple) or hasattr(emissions, "shape")
        is_stream = isinstance(emissions, Iterable) and not is_array
        of_names = isinstance(emissions, list | tuple) and all(
            isinstance(e, str) for e in emissions
        )
        if is_stream or of_names or _has_stand_ins(emissions) or is_listed(emissions, len(rows)):
            return emissions, rows
        if (emissions := as_array(emissions)).ndim == 3:
            time_first = emissions.shape[1] == len(rows)  # PyTorch's order, where both would fit.
            return emissions.swapaxes(0, 1) if time_first else emissions, rows
    return [emissions], target_rows(transcripts, counts, batched=False)[0]


def _has_stand_ins(values: Any) -> bool:
    """Whether a list is empty, or has a path, an error or nothing in the place of an item."""
    if not isinstance(values, list | tuple):
        return False
    return not values or any(
        isinstance(value, PathLike | Exception) or _is_missing(value) for value in values
    )


def _is_missing(value: Any) -> bool:
    """None, or the NaN that pandas puts for an empty cell."""
    return value is None or (isinstance(value, float) and math.isnan(value))
