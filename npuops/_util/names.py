"""Pair the ids of a corpus with the files of a folder, or with the keys of a mapping."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

AUDIO_SUFFIXES = (".wav", ".flac", ".ogg", ".opus", ".mp3", ".m4a", ".aac", ".aiff", ".sph")
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".gif", ".webp")
ARRAY_SUFFIXES, TABLE_SUFFIXES = (".npy", ".npz"), (".json", ".csv", ".tsv", ".txt")
_KNOWN = (*AUDIO_SUFFIXES, *IMAGE_SUFFIXES, *ARRAY_SUFFIXES, *TABLE_SUFFIXES, ".pcm", ".webm")
_SUFFIXES = re.compile(f"(?:{'|'.join(map(re.escape, _KNOWN))})+$", re.IGNORECASE)
_ROOT = "/"  # Stands before every name, so that equal names share the longest ending.

_Parts = tuple[str, ...]


def files_in(folder: Path, suffixes: Collection[str]) -> dict[str, Path]:
    """Return the files below a folder that have one of some suffixes, by their relative paths."""
    found = {}
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        relative = Path(parent).relative_to(folder).parts
        for name in sorted(names):
            if name.lower().endswith(tuple(suffixes)) and not name.startswith("."):
                found["/".join([*relative, name])] = Path(parent, name)
    return found


def without_suffix(name: str) -> str:
    """Remove a file type from a name. Other dots stay, as in the id `utt.1`."""
    return _SUFFIXES.sub("", name)


def pair_names(ids: Sequence[str], files: Sequence[str]) -> dict[str, str | ValueError]:
    """Return the file of each id that has one, or the reason why it is ambiguous.

    An id and a file are a pair if their paths, less the suffixes, have an ending that no other id
    and no other file has. So `clips/a/1.wav` finds `a/1.npy`, and `b/1.wav` beside it does not.
    """
    id_parts, file_parts = _split(ids, files), _split(files, ids)
    ids_by_ending, files_by_ending = _by_ending(id_parts), _by_ending(file_parts)
    id_folders, file_folders = (
        {folder for parts in side.values() for folder in parts[1:-1]}
        for side in (id_parts, file_parts)
    )
    pairs: dict[str, str | ValueError] = {}
    for name, parts in id_parts.items():
        ending = next((parts[n:] for n in range(len(parts)) if parts[n:] in files_by_ending), ())
        if not ending:
            continue
        file, *other_files = files_by_ending[ending][:2]
        # Where the two paths part, a folder that the other side also has marks another item.
        own, theirs = (path[: -len(ending)][-1:] for path in (parts, file_parts[file]))
        if _ROOT not in own + theirs and (file_folders & {*own} or id_folders & {*theirs}):
            continue
        if other_files:
            pairs[name] = ValueError(f"both {file} and {other_files[0]} have this id")
        elif rival := next((other for other in ids_by_ending[ending] if other != name), None):
            pairs[name] = ValueError(f"it has no file of its own, as {file} also fits {rival}")
        else:
            pairs[name] = file
    return pairs


def _split(names: Sequence[str], others: Sequence[str]) -> dict[str, _Parts]:
    """Split paths. Where most share one file name, as in `u1/logits.npy`, the folder is the id."""
    split = {name: (_ROOT, *re.findall(r"[^/\\]+", without_suffix(name))) for name in names}
    common, count = [*Counter(parts[-1] for parts in split.values()).most_common(1), ("", 0)][0]
    is_generic = count > max(1, len(split) / 2) and not re.search(r"\d", common)
    if not is_generic or any(without_suffix(other).endswith(common) for other in others):
        return split
    return {name: parts[:-1] if parts[-1] == common else parts for name, parts in split.items()}


def _by_ending(paths: dict[str, _Parts]) -> dict[_Parts, list[str]]:
    names = defaultdict(list)
    for name, parts in paths.items():
        for start in range(len(parts)):
            names[parts[start:]].append(name)
    return names
