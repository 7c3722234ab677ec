"""Fonts for a user's text in a still picture. Matplotlib's own lacks Chinese, among others."""

import warnings
from contextlib import suppress
from functools import cache

from matplotlib.figure import Figure
from matplotlib.font_manager import findSystemFonts, fontManager, get_font
from matplotlib.text import Text

from ..look import RED, png_of

_OWN = "DejaVu Sans"
_REGULAR = 400


@cache
def _family_with(char: str) -> str | None:
    """Return an installed font family that has a character."""
    if family := _listed_family_with(char):
        return family
    _list_new_fonts()
    return _listed_family_with(char)


@cache
def _list_new_fonts() -> None:
    """Matplotlib lists the system's fonts once, and never sees those that are installed later."""
    for path in set(findSystemFonts()) - {font.fname for font in fontManager.ttflist}:
        with suppress(OSError, RuntimeError):  # It cannot read every kind.
            fontManager.addfont(path)


def _listed_family_with(char: str) -> str | None:
    # The last resort has every character, as a box.
    fonts = [font for font in fontManager.ttflist if not font.name.startswith("Last Resort")]
    fonts.sort(
        key=lambda font: (
            font.name != _OWN,
            font.style != "normal" or font.weight != _REGULAR,
            "Sans" not in font.name or "Mono" in font.name,
            not font.name.endswith("SC"),  # Of the regional forms, Simplified Chinese.
            font.name,
        )
    )
    return next((font.name for font in fonts if _has(font.fname, char)), None)


def _has(path: str, char: str) -> bool:
    try:
        return bool(get_font(path).get_char_index(ord(char)))
    except (OSError, RuntimeError):  # Matplotlib's list may name a font that has since gone.
        return False


def choose_fonts(figure: Figure) -> None:
    """Give each text the fonts that it needs. If there is none, say so in the picture."""
    lacking = False
    for text in figure.findobj(Text):
        chars = [char for char in text.get_text() if not char.isascii() and char.isprintable()]
        families = {char: _family_with(char) for char in chars}
        text.set_fontfamily(list(dict.fromkeys([_OWN, *filter(None, families.values())])))
        lacking = lacking or None in families.values()
    if lacking:
        advice = "No installed font has some of these characters. Install Noto, or save as .html."
        figure.text(0.01, 0.005, advice, size=8, color=RED)


def png_with_fonts(figure: Figure) -> bytes:
    """Render a figure as a PNG, with the fonts that its texts need."""
    choose_fonts(figure)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # The picture says so, once.
        return png_of(figure)
