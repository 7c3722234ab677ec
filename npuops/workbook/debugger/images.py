"""The image of a line of text, laid along the frames that an OCR model made of it."""

from os import PathLike
from typing import Any

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from ..._util.arrays import as_array
from ...ctc import Alignment
from ...ctc.decode import collapse

_MAX_SIZE = 16_000, 160  # Pixels. Some browsers draw nothing wider.
_CHANNELS = 1, 3, 4
# Widths as shares of the line's height.
_NARROWEST_LABEL, _WIDEST_FRAME = 1 / 8, 1 / 2
_PADDLE_FRAME = 8 / 48  # PaddleOCR scales a line to a height of 48, and reads 8 pixels a frame.
_PADDLE_MIN_FRAMES = 320 // 8  # It pads a line to 320 pixels, or to the longest of its batch.


def read_image(image: Any) -> Image.Image:
    """Read a file's path, a Pillow image or an array of pixels, and put it on white."""
    if isinstance(image, str | PathLike):
        try:
            with Image.open(image) as file:
                image = ImageOps.exif_transpose(file)
        except (UnidentifiedImageError, Image.DecompressionBombError):
            raise ValueError(f"{image} cannot be read as a line's image; use PNG or JPEG") from None
    if isinstance(image, Image.Image) and image.mode.startswith(("I", "F")):
        image = np.asarray(image)  # Pillow would clip its values to 8 bits, not scale them.
    if not isinstance(image, Image.Image):
        image = _from_pixels(channels_last(as_array(image)))
    white = Image.new("RGBA", image.size, "white")
    return Image.alpha_composite(white, image.convert("RGBA")).convert("RGB")


def channels_last(pixels: Any) -> Any:
    """Turn (channels, height, width) into (height, width, channels)."""
    first = pixels.ndim == 3 and pixels.shape[0] in _CHANNELS and pixels.shape[2] not in _CHANNELS
    return np.moveaxis(pixels, 0, -1) if first else pixels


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


def along_frames(line: Image.Image, alignment: Alignment, padded_width: int | None) -> Image.Image:
    """Pad a line as the model's input was padded, so that the frames run from edge to edge."""
    backwards = alignment.emissions.reversed
    best = alignment.emissions.best[:: -1 if backwards else 1]
    frames, labels = len(best), collapse(best, alignment.blank)
    inked = [label for label in set(labels) if alignment.vocabulary.token(label).strip()]
    last = np.flatnonzero(np.isin(best, inked)).max(initial=0)

    def fits(width: float) -> bool:
        """Whether the model reads no character in the padding, give or take a frame."""
        return bool(line.width <= width and (last - 1) * width / frames <= line.width)

    paddle_width = round(frames * _PADDLE_FRAME * line.height)
    is_paddle = frames >= _PADDLE_MIN_FRAMES and fits(paddle_width)
    width = padded_width or (paddle_width if is_paddle else line.width)
    narrowest, widest = len(labels) * _NARROWEST_LABEL, frames * _WIDEST_FRAME
    if not (fits(width) and narrowest <= line.width / line.height <= widest):
        padding = f", padded to {padded_width}," if padded_width else ""
        raise ValueError(
            f"an image {line.width} pixels wide and {line.height} high{padding} cannot be the line "
            f"in whose {frames} frames the model reads {len(labels)} labels; "
            "pass that line alone"
        )
    padded = Image.new("RGB", (width, line.height), "lightgrey")
    padded.paste(line)
    padded.thumbnail(_MAX_SIZE)
    return ImageOps.mirror(padded) if backwards else padded
