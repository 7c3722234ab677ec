"""Read and write users' files: within size limits, never through pickle, and all or nothing."""

import errno
import io
import json
import math
import os
import shutil
import stat
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from tokenize import TokenError

import numpy as np

from .dtypes import Array, as_dtype

MAX_ARRAY_BYTES = 2**32
MAX_TEXT_BYTES = 2**29
_MAX_READ_BYTES = 2**24  # A larger array is mapped, which for a small one takes thrice as long.
_AS_UTF8 = "save it as UTF-8, or check its suffix"
_WRITABLE = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH


def require_size(path: Path, size: int, most: int, instead: str) -> None:
    """Refuse an empty or oversized file before it is read."""
    if not size:
        raise ValueError(f"{path} is empty; check the step that wrote it")
    if size > most:
        raise ValueError(
            f"{path} holds {size / 2**20:,.0f} MiB, and the limit is {most / 2**20:,.0f} MiB; "
            f"{instead}"
        )


@dataclass(frozen=True)
class TextFile:
    """A file's text, with its own line ends, and what it takes to write text in the same way."""

    path: Path
    text: str
    encoding: str = "utf-8"
    mark: str = ""  # The byte order mark, if the file starts with one.

    def encoded(self, text: str) -> bytes:
        """Encode some text as this file is encoded."""
        return (self.mark + text).encode(self.encoding)


def read_text_file(path: Path) -> TextFile:
    """Read a file in UTF-8 or UTF-16."""
    if path.is_file():  # A pipe has no size.
        require_size(
            path, path.stat().st_size, MAX_TEXT_BYTES, "save arrays as .npy, and split long texts"
        )
    data = path.read_bytes()
    encoding = json.detect_encoding(data).removesuffix("-sig")
    if encoding in ("utf-16", "utf-32"):  # Under these names, Python drops the mark.
        encoding += "-le" if data.startswith(b"\xff") else "-be"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text (byte {error.start:,}); {_AS_UTF8}") from None
    mark = "\ufeff" if text.startswith("\ufeff") else ""
    return TextFile(path, text.removeprefix(mark), encoding, mark)


def read_text(path: Path) -> str:
    """Return the text of a file in UTF-8 or UTF-16, with every line end as \\n."""
    return read_text_file(path).text.replace("\r\n", "\n").replace("\r", "\n")


def read_lines(path: Path, errors: str = "strict") -> Iterator[str]:
    """Yield the lines of a file in UTF-8 or UTF-16, with their ends. `errors` is as for `open`."""
    with path.open("rb") as file:
        try:
            encoding = json.detect_encoding(file.peek(4)[:4])
            yield from io.TextIOWrapper(file, encoding, errors, newline="")
        except UnicodeDecodeError:
            raise ValueError(f"{path} is not UTF-8 text; {_AS_UTF8}") from None


def read_json(path: Path) -> object:
    """Return the value that a JSON file holds."""
    try:
        return json.loads(read_text(path))
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"{path} is not valid JSON ({error}); check that it is whole") from None


def read_arrays(path: Path) -> dict[str, Array]:
    """Return an .npz file's arrays by name, or an .npy file's array under the name ""."""
    instead = "split it"
    require_size(path, size := path.stat().st_size, MAX_ARRAY_BYTES, instead)
    with path.open("rb") as file:
        if not file.read(6).startswith((b"\x93NUMPY", b"PK")):
            raise ValueError(
                f"{path} is not a NumPy file, whatever its suffix; write it with numpy.save"
            )
    try:
        loaded = np.load(
            path, mmap_mode="r" if size > _MAX_READ_BYTES else None, allow_pickle=False
        )
        if isinstance(loaded, np.ndarray):
            return {"": _named_dtype(np.asarray(loaded))}
        with loaded:
            size = sum(member.file_size for member in loaded.zip.infolist())
            arrays = {name: loaded[name] for name in loaded} if size <= MAX_ARRAY_BYTES else {}
    except (ValueError, EOFError, MemoryError, TokenError, zipfile.BadZipFile, zlib.error) as error:
        if "object" in str(error).lower():
            raise ValueError(
                f"{path} holds Python objects, which only pickle can read; "
                "save plain numeric arrays"
            ) from None
        raise ValueError(f"{path} is truncated or damaged ({error}); write it again") from None
    require_size(path, size, MAX_ARRAY_BYTES, instead)
    if not all(isinstance(array, np.ndarray) for array in arrays.values()):
        raise ValueError(
            f"{path} is an archive of something else, such as torch.save writes; use numpy.save"
        )
    return {name: _named_dtype(array) for name, array in arrays.items()}


def _named_dtype(array: Array) -> Array:
    """Restore bfloat16, which NumPy saves as two untyped bytes."""
    return array.view(as_dtype("bfloat16")) if array.dtype == "V2" else array


def write_whole(path: Path, data: bytes) -> None:
    """Write a file atomically, so that a failure leaves the old file as it was."""
    target = path.resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(
            f"the folder {path.parent} does not exist; create it, or write elsewhere"
        )
    # Swapping needs only the folder's permission, so the file's own has to be looked at.
    if target.exists() and not (target.stat().st_mode & _WRITABLE and os.access(target, os.W_OK)):
        raise PermissionError(errno.EACCES, "the file is read-only; write to another", str(path))
    with TemporaryDirectory(dir=target.parent, prefix=".npuops-") as folder:
        draft = Path(folder, target.name)
        draft.write_bytes(data)
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)


def as_json(data: object) -> str:
    """Format data as strict JSON, in which inf and NaN become strings."""

    def strict(value: object) -> object:
        if isinstance(value, dict):
            return {key: strict(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [strict(item) for item in value]
        return str(value) if isinstance(value, float) and not math.isfinite(value) else value

    return json.dumps(strict(data), default=str)
