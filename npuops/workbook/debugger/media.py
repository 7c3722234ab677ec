"""Pair each item of a batch with its recording and its image."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from ..._util.arrays import as_array
from ..._util.audio import Excerpt
from ..._util.batches import item_scores
from ..._util.names import AUDIO_SUFFIXES, IMAGE_SUFFIXES, files_in, pair_names
from ...ctc.batch import Batch, Source, is_folder
from ...ctc.io.transcripts_file import Entry, read_transcripts_file
from .images import channels_last

_SUFFIXES = {"audio": AUDIO_SUFFIXES, "image": IMAGE_SUFFIXES}
_MIN_PADDING = 320  # Samples: a usual frame.


def media_of(batch: Batch, kind: str, given: Any) -> list[Any]:
    """Return each item's "audio" or "image". It may be None, or the error in finding it."""
    count, suffixes = len(batch.names), _SUFFIXES[kind]
    if isinstance(given, str | PathLike) and (count > 1 or batch.folder) and not is_folder(given):
        if Path(given).suffix == ".scp":  # Kaldi's list of recordings. Its commands are not run.
            rows = read_transcripts_file(Path(given)).entries
            given = {e.name: _named_file(str(e.text), Path(given).parent, None) for e in rows}
        elif batch.folder:
            raise ValueError(f"{kind} is {given}, which is not a folder; pass that of the files")
    if given is not None and not (isinstance(given, Mapping) or is_folder(given)):
        batch.require_order(**{kind: given})
        listed = list(given) if _is_list(given, kind, count) else [given]
        if len(listed) != count:
            raise ValueError(
                f"there are {count} transcripts, but {kind} has {len(listed)} items; "
                "give one of each per item"
            )
        return listed

    by_name: dict[str, Any] = {}
    if isinstance(given, Mapping):
        by_name = {str(name): value for name, value in given.items()}
    elif folder := given or batch.folder:
        by_name = files_in(Path(folder), suffixes)
    entries = batch.file.entries if batch.file else []
    paths = [entry.path for entry in entries] + batch.names[len(entries) :]
    by_id, by_path = (pair_names(names, list(by_name)) for names in (batch.names, paths))
    found = []
    for number, (name, path) in enumerate(zip(batch.names, paths, strict=True)):
        key = by_id.get(name) or by_path.get(path)
        value: Any = by_name[key] if isinstance(key, str) else key
        if batch.file and given is None and path.lower().endswith(suffixes):
            value = _named_file(path, batch.file.file.path.parent, value)
        elif value is None and given is not None:
            value = ValueError(f"{kind} has nothing of this name")
        is_file = kind == "audio" and isinstance(value, Path) and number < len(entries)
        found.append(_excerpt(value, entries[number]) if is_file else value)
    return found


def _is_list(given: Any, kind: str, count: int) -> bool:
    """Tell a value for each item from one item's own samples or pixels."""
    axes = getattr(given, "ndim", 0)
    if kind == "image":
        return isinstance(given, list | tuple) or axes == 4 or (axes == 3 and count > 1)
    return (isinstance(given, list) or axes == 2) and (count > 1 or len(given) == 1)


def _named_file(name: str, manifest_folder: Path, otherwise: Any) -> Any:
    """Find the file that a manifest names. Common Voice keeps its files in clips/."""
    folders = manifest_folder, manifest_folder / "clips", Path()
    paths = [folder / name.replace("\\", "/") for folder in folders]
    return next(filter(os.path.isfile, paths), otherwise or paths[0])


def _excerpt(path: Path, entry: Entry) -> Path | Excerpt:
    offset, duration = entry.fields.get("offset"), entry.fields.get("duration")
    return Excerpt(path, offset, duration) if isinstance(offset, int | float) else path


def unpadded_images(images: Any, sources: list[Source]) -> list[Any]:
    """Cut images that came in one array as their emissions are cut."""
    cut = []
    for pixels, source in zip(map(channels_last, as_array(images)), sources, strict=True):
        share = source.input_length / len(source.emissions) if source.input_length else 1
        cut.append(pixels[:, : max(1, round(pixels.shape[1] * share))])
    return cut


def timed_by_padded_audio(sources: list[Source], audio: list[Any], rate: int) -> list[Source]:
    """Set `frame_seconds` if the audio is padded with zeros, to the frames of the longest item."""
    shapes = {tuple(getattr(samples, "shape", ())) for samples in audio}
    if len(shapes) != 1 or len(shapes.pop()) != 1 or sources[0].frame_seconds:
        return sources
    is_padded = [not samples[-_MIN_PADDING:].any() for samples in audio]
    if not any(is_padded) or (len(sources) == 1 and sources[0].input_length is None):
        return sources
    frames = {}
    for number, source in enumerate(sources):
        with suppress(TypeError, ValueError):  # A path, or an item that will say what is wrong.
            frames[number] = len(item_scores(source.emissions))
    if not frames or any(n not in frames and not padded for n, padded in enumerate(is_padded)):
        raise ValueError(
            "the audio is padded, and the longest item's emissions are not at hand as an array, "
            "so the frames' length is unknown; give frame_seconds, such as 0.02"
        )
    seconds = len(audio[0]) / rate / max(frames.values())
    return [replace(source, frame_seconds=seconds) for source in sources]
