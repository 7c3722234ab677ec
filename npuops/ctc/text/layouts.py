"""Which token is which class. Toolkits leave classes out, so each guess is put to the emissions."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from ..._util.dtypes import Array
from ...ops.ctc_batch import checked_blank
from ..decode import collapse
from .layout_fit import fit_of, is_cipher
from .listings import Listing, read_listings
from .vocabulary import BLANK, PAD, SPECIAL, WILDCARD, Vocabulary

_BLANK_AT_AN_END = ("", "-", "_", "ε", "∅", "<s>")  # As torchaudio, DeepSpeech and fairseq have it.
_WITHOUT_CLASS = re.compile(rf"{SPECIAL.pattern}|#\d+|{re.escape(WILDCARD)}")
_TITLE = re.compile(r"[^\W\d_]{3}")
_MOST_TITLE_LINES = 4

# The fit is the share of the model's reading that the transcript holds.
_PERFECT_FIT, _GOOD_FIT, _BETTER_FIT = 0.9, 0.5, 0.15
# The share of frames in which a class is on top.
_IDLE, _BUSY, _DOMINANT = 0.05, 0.1, 0.4
_FAR_MORE = 3


def read_vocabulary(
    vocab: Any,
    classes: int,
    blank: int | None,
    best: Array,
    transcript: str | Sequence[Any] = "",
    *,
    likely_blank: int | None = None,
) -> Vocabulary:
    """The layout of `vocab` that suits the emissions, whose likeliest classes are `best`.

    The usual layout stands unless another lets the model read the transcript clearly better.
    Where none reads it, the blank has to be a class that the model emits.
    """
    if blank is not None:
        blank = checked_blank(blank, classes)
    if vocab is None:
        blank = blank or 0
        return Vocabulary(
            tuple("<blank>" if i == blank else str(i) for i in range(classes)), blank, {}
        )
    listings = read_listings(vocab).choices
    share = np.bincount(best, minlength=classes) / max(best.size, 1)
    busiest = int(share.argmax())
    layouts = [one for listing in listings for one in _layouts(listing, classes, blank, busiest)]
    if len(listings) > 1:
        layouts = [one for one in layouts if len(one.ids) >= classes - 2]
    if not layouts or _looks_transposed(listings[0], classes, best.size):
        raise ValueError(_mismatch(listings, classes, best.size))
    named = _names_its_blank(listings[0])
    if likely_blank is not None and not named:
        layouts.sort(key=lambda layout: layout.blank != likely_blank)
    usual = layouts[0]
    if share[usual.blank] > _DOMINANT:
        layouts = [layout for layout in layouts if share[layout.blank] >= _IDLE]
    if named:  # A name is only overruled by a busier class.
        layouts = [layout for layout in layouts if share[layout.blank] >= share[usual.blank]]
    fits = []
    for layout in layouts:
        # With the space and the blank in each other's place, the letters still read the same.
        mostly_spaces = layout.delimiter is not None and share[layout.delimiter] > _DOMINANT
        fits.append(fit_of(layout, best, transcript) - (2 * _BETTER_FIT if mostly_spaces else 0))
        if fits[-1] >= _PERFECT_FIT:
            break
    if max(fits) >= _GOOD_FIT:
        return layouts[int(np.argmax(fits))] if max(fits) > fits[0] + _BETTER_FIT else usual
    orders = {layout.tokens for layout in layouts if layout.blank == usual.blank}
    if len(listings) > 1 and len(orders) > 1:
        raise ValueError(
            f"the vocabulary holds {len(listings)} languages, and with none of them does the "
            "model read this transcript; pass one, such as vocab['eng']"
        )
    if blank is None and likely_blank != usual.blank:
        usual = _by_activity(layouts, share, named)
    if isinstance(transcript, str) and is_cipher(collapse(best, busiest), transcript):
        raise ValueError(
            "the model reads the transcript letter for letter, but in other classes than the "
            "vocabulary gives; its tokens are in another order, or a line is missing or extra"
        )
    return usual


def _by_activity(layouts: list[Vocabulary], share: Array, named: bool) -> Vocabulary:
    """The usual layout, unless the model is far more often in another one's blank.

    An untrained model has a busiest class too, so only a name or an end can be believed.
    """
    usual, ends = layouts[0], (0, len(share) - 1)
    rivals = [
        one for one in layouts if share[one.blank] > max(_BUSY, _FAR_MORE * share[usual.blank])
    ]
    for rival in rivals:
        has_name = (
            rival.is_named_blank(rival.blank) or rival.tokens[rival.blank] in _BLANK_AT_AN_END
        )
        if named and has_name and not rival.note and share[usual.blank] < _IDLE:
            return rival
        unnamed_or_moved = not named or (rival.note and share[usual.blank] < _IDLE)
        if unnamed_or_moved and rival.blank in ends and share[rival.blank] > _DOMINANT:
            return rival
    if not named and any(share[rival.blank] > _DOMINANT for rival in rivals):
        raise ValueError(
            f"the vocabulary names no blank, and the model is mostly in class {share.argmax()}, "
            "yet it does not read the transcript with that as the blank; check that the "
            "vocabulary is this model's, or pass blank"
        )
    return usual


def _names_its_blank(listing: Listing) -> bool:
    return bool(_named_blanks(dict(zip(listing.places, listing.tokens, strict=True))))


def _named_blanks(named: dict[int, str]) -> list[int]:
    special = {i: token for i, token in named.items() if len(token) > 2}
    return [i for name in (BLANK, PAD) for i, token in special.items() if name.fullmatch(token)]


@lru_cache(maxsize=8)
def _layouts(
    listing: Listing, classes: int, blank: int | None, busiest: int
) -> tuple[Vocabulary, ...]:
    """Every way to lay a listing over the classes, the most usual first."""
    found: dict[tuple[Any, ...], Vocabulary] = {}
    for named, title_note in _without_extras(listing, classes):
        for tokens, its_blank, note in _arrangements(named, classes, blank, busiest):
            language = listing.language and f"The vocabulary {listing.language!r} is used."
            notes = " ".join(filter(None, (language, title_note, note))) or None
            names = tuple(
                tokens.get(i, "<blank>" if i == its_blank else f"<{i}>") for i in range(classes)
            )
            ids = {tokens[i]: i for i in sorted(tokens, reverse=True) if i != its_blank}
            found.setdefault((names, its_blank), Vocabulary(names, its_blank, ids, notes))
    return tuple(found.values())


def _without_extras(listing: Listing, classes: int) -> Iterator[tuple[dict[int, str], str | None]]:
    """The listing without final tokens that have no class, and then without title lines too."""
    named = dict(zip(listing.places, listing.tokens, strict=True))
    options: list[tuple[dict[int, str], str | None]] = [(named, None)]
    if listing.places == tuple(range(len(named))) and _TITLE.search(named.get(0, "")):
        for count in range(1, min(_MOST_TITLE_LINES + 1, len(named))):
            if count == 1 or not named[count - 1] or _TITLE.search(named[count - 1]):
                note = f"The vocabulary's first line, {named[0][:30]!r}, was taken for a title."
                options.append((dict(enumerate(listing.tokens[count:])), note))
            else:
                break
    if SPECIAL.fullmatch(named.get(0, "")):
        options = options[:1]
    for tokens, title_note in options:
        kept = {i: t for i, t in tokens.items() if i < classes or not _WITHOUT_CLASS.fullmatch(t)}
        if kept and min(kept) >= 0 and max(kept) < classes:
            yield kept, title_note


def _arrangements(
    named: dict[int, str], classes: int, blank: int | None, busiest: int
) -> Iterator[tuple[dict[int, str], int, str | None]]:
    """Tokens by class, the blank, and a note where the tokens had to be moved."""
    last, tokens, short = classes - 1, list(named.values()), classes - len(named)
    is_list, by_name = max(named) == len(named) - 1, _named_blanks(named)

    def with_gap(tokens: list[str], gap: int) -> dict[int, str]:
        return {i + (i >= gap): token for i, token in enumerate(tokens)}

    def wanted(blanks: Sequence[int]) -> Sequence[int]:
        return blanks if blank is None else [blank]

    if by_name and blank in (None, *by_name):
        yield from ((named, i, None) for i in wanted(by_name))
    if is_list and short == 1:
        for gap in wanted([last, 0, busiest]):
            note = f"The vocabulary leaves out class {gap}, so its tokens move up by one there."
            yield with_gap(tokens, gap), gap, None if gap == last else note
    if is_list and short == 2:
        note = "As in PaddleOCR, the classes are the blank, the vocabulary and a space."
        paddle = with_gap([*tokens, " "], 0), 0, note
        note = "As in NeMo, the classes are <unk>, the vocabulary and the blank."
        nemo = with_gap(["<unk>", *tokens], last), last, note
        note = "The classes are the vocabulary, a space and the blank."
        space_last = with_gap([*tokens, " "], last), last, note
        note = "The classes are a space, the vocabulary and the blank."
        space_first = with_gap([" ", *tokens], last), last, note
        note = "The classes are the blank, a space and the vocabulary."
        both_first = with_gap([" ", *tokens], 0), 0, note
        if any(token.startswith(("##", "▁")) for token in tokens):
            known = [nemo]
        else:
            known = [] if " " in tokens else [paddle, space_first, space_last, both_first]
        yield from (layout for layout in known if blank in (None, layout[1]))

    left_out = [i for i in range(classes) if i not in named]
    at_an_end = [i for i in (0, last) if named.get(i) in _BLANK_AT_AN_END]
    blanks = [*(left_out if short == 1 else []), *at_an_end]
    if short == 0 or by_name or at_an_end:
        blanks += [0, last, busiest]
    yield from ((named, i, None) for i in wanted(blanks))
    if blank is not None and is_list and short > 1:
        note = f"The vocabulary leaves out class {blank}, so its tokens move up by one there."
        yield with_gap(tokens, blank), blank, note
    if short == 0:  # A list that was typed with the blank at the wrong end.
        for end in {0, last}.intersection([*by_name, *at_an_end]):
            if blank in (None, last - end):
                note = f"The vocabulary has its blank at {end}, and the model at {last - end}."
                yield with_gap(tokens[:end] + tokens[end + 1 :], last - end), last - end, note


def _looks_transposed(listing: Listing, classes: int, frames: int) -> bool:
    return len(listing.tokens) < classes - 8 and frames - len(listing.tokens) in (0, 1)


def _mismatch(listings: Sequence[Listing], classes: int, frames: int) -> str:
    """Why a vocabulary has no layout."""
    count, highest = len(listings[0].tokens), max(listings[0].places, default=0)
    if len(listings) > 1:
        return (
            f"none of the vocabulary's {len(listings)} languages has about {classes} tokens, as "
            "the emissions need; pass this model's vocabulary"
        )
    if _looks_transposed(listings[0], classes, frames):
        return (
            f"the emissions have {frames} frames of {classes} classes, and the vocabulary has "
            f"{count} tokens; transpose them to (frames, classes)"
        )
    if count and listings[0].places[0] >= 0 and highest < classes:
        return (
            f"the vocabulary names {count} of the {classes} classes and has no blank token; "
            "check that it is this model's, and list a token for every class"
        )
    return (
        f"the vocabulary has {count} tokens, with ids up to {highest}, but the emissions have "
        f"{classes} classes; pass this model's vocabulary, and emissions as (frames, classes)"
    )
