"""What the user gave for each item: emissions and sound, a text file, and the image of a line."""

import codecs
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from ..._util.arrays import as_array
from ..._util.files import read_text
from ...ctc.batch import Source

_MARKED_ENCODINGS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_LINE_END = re.compile(r"\r\n|\r|\n")
_LARGEST_IMAGE = 16_000, 160  # Pixels. Some browsers draw nothing wider.
_CHANNELS = 1, 3, 4


@dataclass(frozen=True, eq=False)
class Given:
    """One item. Nothing is checked until it is examined, so a bad item stops no other."""

    source: Source
    image: Any = None
    encoding: str | None = None  # That of a text file which begins with a byte order mark.

    def encoded(self, text: str) -> bytes:
        """Text in the encoding of the file that it came from."""
        return f"\ufeff{text}".encode(self.encoding) if self.encoding else text.encode()


def encoding_of(path: Path) -> str | None:
    """The encoding that a text file's byte order mark names, if it has one."""
    if not path.is_file():  # A pipe can be read only once.
        return None
    with path.open("rb") as file:
        start = file.read(3)
    return next((name for mark, name in _MARKED_ENCODINGS.items() if start.startswith(mark)), None)


def read_text_file(transcript: Any) -> tuple[Any, str | None]:
    """The text and the encoding of a `Path`. Any other transcript stays as it is."""
    if not isinstance(transcript, PathLike):
        return transcript, None
    return read_text(Path(transcript), keep_line_ends=True), encoding_of(Path(transcript))


def with_line_ends_of(original: str, typed: str) -> str:
    """Give back to some text the line ends that a browser's text box has turned into \\n."""
    ends, lines = _LINE_END.findall(original), typed.split("\n")
    if len(ends) != len(lines) - 1:
        return (ends[0] if ends else "\n").join(lines)
    return "".join(line + end for line, end in zip(lines, [*ends, ""], strict=True))


def with_images(sources: Iterable[Source], image: Any, encoding: str | None) -> list[Given]:
    """Pair each item with its image."""
    items = [Given(source, None, encoding) for source in sources]
    if image is None:
        return items
    if isinstance(image, Mapping):
        by_name = {str(name): one for name, one in image.items()}
        images = [by_name.get(item.source.name) for item in items]
    elif isinstance(image, list | tuple):
        images = list(image)
    elif getattr(image, "ndim", 0) == 4 or (getattr(image, "ndim", 0) == 3 and len(items) > 1):
        images = list(as_array(image))
        if len(images) == len(items):
            images = [_unpadded(one, item.source) for one, item in zip(images, items, strict=True)]
    else:
        images = [image]
    if len(images) != len(items):
        raise ValueError(
            f"there are {len(items)} transcripts, but image has {len(images)} items; "
            "give one of each per item"
        )
    return [replace(item, image=one) for item, one in zip(items, images, strict=True)]


def _unpadded(pixels: Any, source: Source) -> Any:
    """Images that come in one array are padded as their emissions are."""
    if source.input_length is None:
        return pixels
    pixels = _channels_last(pixels)
    share = source.input_length / len(source.emissions)
    return pixels[:, : max(1, round(pixels.shape[1] * share))]


def _channels_last(pixels: Any) -> Any:
    first = pixels.ndim == 3 and pixels.shape[0] in _CHANNELS and pixels.shape[2] not in _CHANNELS
    return np.moveaxis(pixels, 0, -1) if first else pixels


def read_image(image: Any) -> Image.Image:
    """A line's image, on white, from a file's path, a Pillow image or an array of pixels."""
    if isinstance(image, str | PathLike):
        try:
            with Image.open(image) as file:
                image = ImageOps.exif_transpose(file)
        except (UnidentifiedImageError, Image.DecompressionBombError):
            raise ValueError(f"{image} cannot be read as a line's image; use PNG or JPEG") from None
    if isinstance(image, Image.Image) and image.mode.startswith(("I", "F")):
        image = np.asarray(image)  # Pillow would clip its values to 8 bits, not scale them.
    if not isinstance(image, Image.Image):
        image = _from_pixels(_channels_last(as_array(image)))
    white = Image.new("RGBA", image.size, "white")
    line = Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")
    line.thumbnail(_LARGEST_IMAGE)
    return line


def _from_pixels(pixels: Any) -> Image.Image:
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    if not pixels.size or not (pixels.ndim == 2 or pixels.shape[2:] in ((3,), (4,))):
        raise ValueError(
            f"the image has shape {pixels.shape}; pass a file's path, or (height, width) pixels "
            "with or without channels"
        )
    if pixels.dtype != np.uint8:  # A model's input is scaled in some way of its own.
        values = np.nan_to_num(pixels.astype(float), posinf=0, neginf=0)
        pixels = (255 * (values - values.min()) / (np.ptp(values) or 1)).astype(np.uint8)
    return Image.fromarray(pixels)
