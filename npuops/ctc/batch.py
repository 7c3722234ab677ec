"""Split a batch or a corpus into items, to align one at a time."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from .._util.batches import is_missing, item_labels, item_scores, split_batch
from .._util.names import ARRAY_SUFFIXES, TABLE_SUFFIXES, files_in, pair_names, without_suffix
from .alignment import Alignment, align
from .io.emissions_file import read_emissions_file
from .io.transcripts_file import TranscriptsFile, read_transcripts_file
from .reading import read_input
from .text.listings import read_listings


@dataclass(frozen=True, eq=False)
class Source:
    """The arguments of `align` for one item. Nothing is checked until it is `resolved`."""

    emissions: Any  # An array, a file's path, None, or the error that kept it from being found.
    transcript: Any  # Text, tokens or ids, None, or the error that kept it from being read.
    name: str = "0"
    vocab: Any = None
    blank: int | None = None
    spoken: Mapping[str, str] | None = None
    ignore: Iterable[str] | None = None
    strict: bool = False
    frame_seconds: float | None = None
    input_length: int | None = None
    target_length: int | None = None
    padded: bool = False  # Whether its ids may end in padding of unknown length.

    def resolved(self) -> "Source":
        """Read the item's file and cut off its padding, or raise what is wrong with it."""
        for value in (self.transcript, self.emissions):
            if isinstance(value, Exception):
                raise value
        if is_missing(self.emissions):
            raise ValueError("there are no emissions for this transcript")
        if isinstance(self.emissions, str | PathLike):
            scores, stored = read_emissions_file(Path(self.emissions), self.vocab, self.transcript)
            transcript = stored.get("targets", stored.get("transcript"))
            return replace(
                self,
                emissions=scores,
                transcript=transcript if self.transcript is None else self.transcript,
                vocab=stored.get("vocab"),
                blank=stored.get("blank") if self.blank is None else self.blank,
                frame_seconds=self.frame_seconds or stored.get("frame_seconds"),
            ).resolved()

        scores, transcript = item_scores(self.emissions, self.input_length), self.transcript
        if is_missing(transcript):
            transcript = None
        elif not isinstance(transcript, str | bytes):
            transcript = item_labels(transcript, self.target_length)
            if self.padded and self.target_length is None:
                _, vocabulary = read_input(scores, transcript.tolist(), self.vocab, self.blank)
                transcript = item_labels(transcript, blank=vocabulary.blank)
        return replace(
            self,
            emissions=scores,
            transcript=transcript,
            input_length=None,
            target_length=None,
            padded=False,
        )

    def with_text(self, text: str | None) -> "Source":
        """Replace a resolved source's transcript. With no vocabulary, numbers in a text are ids."""
        if text is None:
            return self
        are_ids = self.vocab is None and all(map(str.isdecimal, text.split()))
        return replace(self, transcript=list(map(int, text.split())) if are_ids else text)

    def aligned(self, transcript: Any, progress: bool = False) -> Alignment:
        """Align a transcript to the emissions of a resolved source."""
        return align(
            self.emissions,
            transcript,
            vocab=self.vocab,
            blank=self.blank,
            frame_seconds=self.frame_seconds,
            spoken=self.spoken,
            ignore=self.ignore,
            strict=self.strict,
            progress=progress,
        )


@dataclass(frozen=True, eq=False)
class Batch:
    """The items of a batch or a corpus."""

    sources: Iterator[Source]  # Emissions that came as an iterator are read as this is.
    names: list[str]
    file: TranscriptsFile | None  # Its entries are the first items.
    folder: Path | None
    ordered: bool  # Whether the items have one order, which a list of anything else can follow.

    def require_order(self, **arguments: Any) -> None:
        """Refuse a list that would have to be paired with items that are paired by name."""
        for name, value in arguments.items():
            if value is not None and not self.ordered:
                raise ValueError(
                    f"{name} is a list, but the emissions and the transcripts are paired by name "
                    "and are not in one order; pair it by name too, or give its order as names="
                )


def read_batch(
    emissions: Any,
    transcripts: Any,
    *,
    names: Iterable[object] | None = None,
    input_lengths: Any = None,
    target_lengths: Any = None,
    vocab: Any = None,
    ignore: Iterable[str] | None = None,
    **shared: Any,
) -> Batch:
    """Pair emissions with transcripts. Only what concerns the whole batch raises here."""
    folder = Path(emissions) if is_folder(emissions) else None
    keys = None if names is None else [str(name) for name in names]
    file, ordered = None, True
    if isinstance(transcripts, PathLike) or (folder and isinstance(transcripts, str)):
        file = read_transcripts_file(Path(transcripts))
        if keys is not None:
            raise ValueError("names= cannot be used with a transcripts file, which has its own ids")
        keys, transcripts = [e.name for e in file.entries], [e.text for e in file.entries]
        if isinstance(emissions, list) and all(isinstance(e, str | PathLike) for e in emissions):
            emissions = {str(path): path for path in emissions}
    elif isinstance(transcripts, Mapping) or _is_series_by_name(transcripts, emissions):
        by_name = {str(name): text for name, text in transcripts.items()}
        keys = list(by_name) if keys is None else keys
        transcripts = [by_name.get(key) for key in keys]
    elif isinstance(emissions, Mapping):  # Its own order is the only one.
        keys, emissions = keys or list(map(str, emissions)), emissions.values()
    elif folder and transcripts is not None and keys is None:
        raise ValueError(f"the files of {folder} are paired by name; pass the transcripts by id")

    if folder or isinstance(emissions, Mapping):
        keys, transcripts = keys or [], [] if transcripts is None else list(transcripts)
        ordered = names is not None or (not folder and list(map(str, emissions)) == keys)
        by_key = _emission_files(folder, file, vocab) if folder else emissions
        emissions, unpaired = _paired(keys, by_key, folder, keep_unpaired=names is None)
        keys, transcripts = keys + unpaired, transcripts + [None] * len(unpaired)

    split = split_batch(emissions, transcripts, input_lengths, target_lengths)
    keys = list(map(str, range(len(split.targets)))) if keys is None else keys
    split.require_one_each(names=keys)
    shared["vocab"] = None if vocab is None else read_listings(vocab)
    shared["ignore"] = ignore if ignore is None or isinstance(ignore, str) else tuple(ignore)
    shared["padded"] = len(keys) > 1

    def sources() -> Iterator[Source]:
        remaining = iter(split.emissions)
        for n, (name, target) in enumerate(zip(keys, split.targets, strict=True)):
            frames, labels = (
                v[n] if v else None for v in (split.input_lengths, split.target_lengths)
            )
            yield Source(
                next(remaining, None),
                target,
                name,
                input_length=frames,
                target_length=labels,
                **shared,
            )
        for number, item in enumerate(remaining, len(keys)):
            yield Source(item, None, str(number), **shared)

    batch = Batch(sources(), keys, file, folder, ordered)
    batch.require_order(input_lengths=input_lengths, target_lengths=target_lengths)
    return batch


def is_folder(value: Any) -> bool:
    """Tell whether an argument is the path of a folder."""
    return isinstance(value, str | PathLike) and Path(value).is_dir()


def _is_series_by_name(transcripts: Any, emissions: Any) -> bool:
    """Tell a pandas Series whose index holds names from one that only numbers its rows."""
    if not hasattr(transcripts, "to_dict"):
        return False
    if isinstance(emissions, Mapping):
        return any(key in emissions for key in transcripts.to_dict())
    return is_folder(emissions)


def _emission_files(folder: Path, file: TranscriptsFile | None, vocab: Any) -> dict[str, Path]:
    """List a folder's arrays and tables. A table beside an array of its name is something else."""
    arrays = files_in(folder, ARRAY_SUFFIXES)
    taken = set(map(without_suffix, arrays))
    others = [file and file.file.path, vocab if isinstance(vocab, PathLike) else None]
    excluded = {Path(path).resolve() for path in others if path}
    return arrays | {
        name: path
        for name, path in files_in(folder, TABLE_SUFFIXES).items()
        if without_suffix(name) not in taken and path.resolve() not in excluded
    }


def _paired(
    ids: list[str], emissions: Mapping[Any, Any], folder: Path | None, keep_unpaired: bool
) -> tuple[Iterator[Any], list[str]]:
    """Return each id's emissions and then those that no id has, and the names of the latter."""
    keys = {str(key): key for key in emissions}
    tables = {key for key in keys if key.lower().endswith(TABLE_SUFFIXES)}
    pairs = pair_names(ids, sorted(tables)) | pair_names(ids, sorted(keys.keys() - tables))
    pairs |= {name: name for name in ids if name in keys}
    used = {key for key in pairs.values() if isinstance(key, str)}
    unpaired = [key for key in keys if key not in used and keep_unpaired]
    missing = ValueError(f"{folder} has no file of emissions for this id") if folder else None
    if folder:
        kinds = {*ARRAY_SUFFIXES, *(Path(key).suffix.lower() for key in used)}
        unpaired = [key for key in unpaired if key.lower().endswith(tuple(kinds))]
        if not (pairs or unpaired):
            raise ValueError(f"{folder} holds no emissions for these ids; name each ID.npy")
    repeated = {name: count for name, count in Counter(ids).items() if count > 1}
    pairs |= {name: ValueError(f"this id has {n} transcripts") for name, n in repeated.items()}
    found = [*(pairs.get(name, missing) for name in ids), *unpaired]
    items = (emissions[keys[key]] if isinstance(key, str) else key for key in found)
    return items, list(map(without_suffix, unpaired)) if folder else unpaired
