"""Keep each wildcard to its own speech.

Left alone, a number's wildcard would take its neighbours' speech wherever that hides a mistake in
them. In a long recording any wildcard could also wait to the end at no cost, which would keep the
aligner from dropping the cells behind it.
"""

from collections.abc import Sequence

import numpy as np

from ..._util.dtypes import Array
from ..text.spelling import OPEN_ROLES, Part
from .match import Match, Stretch

_LONG_CELLS = 2**27  # About five minutes of speech.
_SPARE_WORDS = 2  # On either side of a passage or a typed *.
_SKIPPED, _SKIPPED_BY_NUMBER = 2, 12  # Heard words that may lie between two that are written.


def frames_astray(match: Match, passages: Sequence[Stretch]) -> Array:
    """The frames that no wildcard should cover."""
    parts, frames = match.transcript.parts, len(match.emissions.best)
    is_long = frames * len(match.transcript.labels) > _LONG_CELLS
    if not is_long and not any(part.role == "unchecked" for part in parts):
        return np.zeros(frames, bool)
    allowed, anchored = (
        [_widened(match, passage) for passage in passages],
        match.anchors[:, 0].copy(),
    )
    for place, part in enumerate(parts):
        if part.role in OPEN_ROLES:
            before, after = anchored.searchsorted(place) - 1, anchored.searchsorted(place, "right")
            around = match.between_anchors(int(before), int(after))
            by_words = part.role == "unchecked" and match.transcript.vocabulary.marks_words
            allowed.append(_narrowed(match, around, place) if by_words else _widened(match, around))
    astray = np.ones(frames, bool)
    for stretch in allowed:
        astray[match.frames(stretch)] = False
    return astray


def _widened(match: Match, stretch: Stretch) -> Stretch:
    return stretch._replace(
        first_heard=max(stretch.first_heard - _SPARE_WORDS, 0),
        last_heard=min(stretch.last_heard + _SPARE_WORDS, len(match.units)),
    )


def _narrowed(match: Match, stretch: Stretch, place: int) -> Stretch:
    """A stretch without the heard words that the parts on either side of one account for."""
    parts, heard = (
        match.transcript.parts,
        match.heard.words[stretch.first_heard : stretch.last_heard],
    )
    before = _accounted_for(parts[stretch.first : place], heard)
    after = _accounted_for(parts[place + 1 : stretch.last][::-1], heard[::-1])
    if before + after > len(heard):
        return stretch
    return Stretch(place, place + 1, stretch.first_heard + before, stretch.last_heard - after)


def _accounted_for(parts: Sequence[Part], heard: Sequence[str]) -> int:
    """How many of some heard words go by, if each part is matched as early as it can be."""
    taken, reach = 0, _SKIPPED
    for part in parts:
        ahead = heard[taken : taken + reach + 1]
        if part.role in OPEN_ROLES:
            reach += _SKIPPED_BY_NUMBER
        elif part.key in ahead:
            taken, reach = taken + ahead.index(part.key) + 1, _SKIPPED
    return taken
