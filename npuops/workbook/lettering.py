"""Text in pictures, drawn as outlines.

Hundreds of labels take a few milliseconds this way, where Matplotlib's own take one each. And
nothing here reads a user's dollar signs as mathematics.
"""

from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font
from matplotlib.path import Path
from matplotlib.transforms import Affine2D

from .._util.dtypes import Array
from .look import DPI, INK

_EM = 100  # The size at which outlines are taken from the font.
_FALLBACKS = (
    "Noto Sans CJK",
    "Source Han",
    "WenQuanYi",
    "PingFang",
    "Microsoft YaHei",
    "Noto Sans",
    "Arial Unicode",
)


@cache
def _font_files(bold: bool) -> list[Any]:
    others = {
        font.name: font.fname for font in fontManager.ttflist if font.name.startswith(_FALLBACKS)
    }
    return [
        findfont(FontProperties(family="DejaVu Sans", weight="bold" if bold else "normal")),
        *others.values(),
    ]


@cache
def _glyph(char: str, bold: bool) -> tuple[Array, Array, float]:
    """A character's outline and advance, in units of the font's size."""
    fonts = map(get_font, _font_files(bold))
    font = next((font for font in fonts if font.get_char_index(ord(char))), None)
    if font is None:
        return _glyph("□", bold)
    font.clear()
    font.set_size(_EM, 72)
    advance = font.load_char(ord(char)).linearHoriAdvance / 2**16
    vertices, codes = font.get_path()
    return np.reshape(vertices, (-1, 2)) / _EM, np.asarray(codes, np.uint8), advance / _EM


def shortened(text: str, most: int) -> str:
    """At most this many characters, the last an ellipsis if some are left out."""
    return text if len(text) <= most else text[: most - 1] + "…"


def width_of(text: str, size: float, bold: bool = False) -> float:
    """A text's width in pixels."""
    return sum(_glyph(char, bold)[2] for char in text) * size * DPI / 72


@lru_cache(maxsize=4096)
def _outline(text: str, anchor: float, bold: bool, upright: bool) -> Path:
    vertices, codes, advances = zip(*(_glyph(char, bold) for char in text or " "), strict=True)
    starts = np.cumsum((0, *advances))
    x = np.repeat(starts[:-1] - anchor * starts[-1], [len(part) for part in codes])
    points = np.concatenate(vertices) + np.c_[x, np.full(len(x), -0.36)]  # Half a capital's height.
    return Path(points if upright else points[:, ::-1] * (-1, 1), np.concatenate(codes))


def write(
    ax: Axes,
    x: Any,
    y: Any,
    texts: str | Sequence[str],
    size: float = 9,
    color: Any = INK,
    *,
    align: str = "center",
    bold: bool = False,
    upright: bool = True,
    within: str = "data",
    shift: tuple[float, float] = (0, 0),
) -> None:
    """Put texts at x and y, which broadcast, moved by `shift` points.

    `within` says what x and y count in: "data", "axes" (0 to 1), or data for only "x" or "y".
    """
    texts = [texts] if isinstance(texts, str) else texts
    if not len(texts):
        return
    anchor = {"left": 0, "center": 0.5, "right": 1}[align]
    frames = {
        "data": ax.transData,
        "axes": ax.transAxes,
        "x": ax.get_xaxis_transform(),
        "y": ax.get_yaxis_transform(),
    }
    letters = PathCollection(
        [_outline(text, anchor, bold, upright) for text in texts],
        offsets=np.column_stack([np.broadcast_to(np.ravel(v), len(texts)) for v in (x, y)]),
        offset_transform=frames[within]
        + Affine2D().translate(shift[0] * DPI / 72, shift[1] * DPI / 72),
        transform=Affine2D().scale(size * DPI / 72),
        facecolors=color,
        edgecolors=color,
        linewidths=[0.15, 0.15],  # With only one, Matplotlib would measure a lone outline, slowly.
        snap=False,
        clip_on=False,
        zorder=5,
    )
    ax.add_collection(letters, autolim=False)


def caption(ax: Axes, title: str = "", x: str = "", y: str = "", y_gap: float = 36) -> None:
    """A panel's title, and the names of its axes."""
    write(ax, 0, 1, title, 9.5, align="left", bold=True, within="axes", shift=(0, 11))
    write(ax, 0.5, 0, x, within="axes", shift=(0, -25))
    write(ax, 0, 0.5, y, upright=False, within="axes", shift=(-y_gap, 0))


def key(ax: Axes, entries: dict[str, str], shift: float = 11) -> None:
    """A legend above a panel's right end, from names to colours."""
    used = 0.0
    for name, color in reversed(entries.items()):
        write(ax, 1, 1, name, 8.5, align="right", within="axes", shift=(-used, shift))
        used += width_of(name, 8.5) * 72 / DPI + 3
        write(ax, 1, 1, "■", 9.5, color, align="right", within="axes", shift=(-used, shift + 1))
        used += 18
