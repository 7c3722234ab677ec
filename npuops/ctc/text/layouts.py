"""List the ways to lay a vocabulary over a model's classes, as toolkits leave some classes out.

What the tokens look like decides only which layouts are usual. The others remain candidates.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from ..._util.dtypes import Array
from ..fit import outnumbers
from ..io.vocabulary_file import MAX_EXTRA_LINES
from .listings import Listing, Listings
from .vocabulary import SPECIAL, WILDCARD, Vocabulary

_BLANK = re.compile(r"[<\[](blank|blk|ctc_blank|eps|epsilon|b)[>\]]", re.IGNORECASE)
_PAD = re.compile(r"[<\[]pad[>\]]", re.IGNORECASE)
_BLANK_AT_AN_END = ("", "-", "_", "ε", "∅", "<s>")  # As torchaudio, DeepSpeech and fairseq have it.
_WITHOUT_CLASS = re.compile(rf"{SPECIAL.pattern}|#\d+|{re.escape(WILDCARD)}")
_TITLE = re.compile(r"[^\W\d_]{3}")
# For a list that is two short: what goes before it, what goes after it, and the note.
_WITH_BLANK_FIRST = (
    ((), (" ",), "As in PaddleOCR, the classes are the blank, the vocabulary and a space."),
    ((" ",), (), "The classes are the blank, a space and the vocabulary."),
)
_WITH_BLANK_LAST = (
    (("<unk>",), (), "As in NeMo, the classes are <unk>, the vocabulary and the blank."),
    ((" ",), (), "The classes are a space, the vocabulary and the blank."),
    ((), (" ",), "The classes are the vocabulary, a space and the blank."),
)


@dataclass(frozen=True, eq=False)
class Layout:
    """The blank, and the token of each class, or None where the vocabulary gives none."""

    tokens: tuple[str | None, ...]
    blank: int
    listing: Listing
    note: str = ""

    @cached_property
    def names_blank(self) -> bool:
        """Whether the blank's token says that it is one."""
        token = self.tokens[self.blank]
        return token is not None and (_is_blank_name(token) or token in _BLANK_AT_AN_END)

    def spelled(self, labels: list[int]) -> str:
        """Return the text of some labels, without the cost of building a `Vocabulary`."""
        surfaces = _surfaces(self.listing)
        return b"".join([surfaces[self.tokens[label]] for label in labels]).decode(errors="ignore")

    def vocabulary(self, counts: Array) -> Vocabulary:
        """Build the vocabulary. `counts` has the number of frames in which each class is on top.

        A token that is listed twice gets the class that the model emits. That is the last one
        by default, as in PaddleOCR's training.
        """
        plain = self._vocabulary
        emitted = {t: i for t, i in self._twins if counts[i] > counts[plain.ids[t]]}
        return replace(plain, ids={**plain.ids, **emitted}) if emitted else plain

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        ids = {t: i for i, t in enumerate(self.tokens) if t is not None and i != self.blank}
        unnamed = "<{}>" if self.listing.tokens else "{}"
        names = tuple(
            token if token is not None else "<blank>" if i == self.blank else unnamed.format(i)
            for i, token in enumerate(self.tokens)
        )
        return Vocabulary(
            names, self.blank, ids, f"{self.listing.note} {self.note}".strip() or None
        )

    @cached_property
    def _twins(self) -> list[tuple[str, int]]:
        ids = self._vocabulary.ids
        return [(t, i) for i, t in enumerate(self.tokens) if t and ids.get(t, i) > i != self.blank]


def usual_layouts(listings: Listings, counts: Array, blank: int | None) -> list[Layout]:
    """List the layouts that need no proof, the most usual first.

    A blank that another class outnumbers gives way to those that none does. One that has no name
    and is never on top comes after the busiest class.
    """
    classes = len(counts)
    found = [
        layout
        for listing in listings
        if len(listings) == 1 or suits(listing, classes)
        for trimmed in _trimmed(listing, classes)[0]
        for its_blank in (_usual_blanks(trimmed, classes) if blank is None else [blank])
        for layout in _layouts(trimmed, classes, its_blank)[0]
    ]
    most = counts.max()
    if found and not found[0].names_blank and not counts[found[0].blank]:
        found.sort(key=lambda layout: counts[layout.blank] < most)
    return [layout for layout in found if not outnumbers(most, counts[layout.blank])] or found


def all_layouts(listings: Listings, counts: Array, blank: int | None) -> Iterator[Layout]:
    """Yield every layout. The blank may also be either end, or one of the two busiest classes."""
    classes = len(counts)
    busiest = (-counts).argsort(kind="stable")[:2].tolist()
    rivals = [rival for rival in (0, classes - 1, *busiest) if counts[rival]]
    for listing in listings:
        usual, unusual = _trimmed(listing, classes)
        for trimmed in usual + unusual if len(listings) == 1 or suits(listing, classes) else []:
            blanks = [*_usual_blanks(trimmed, classes), *rivals] if blank is None else [blank]
            for its_blank in dict.fromkeys(blanks):
                for layouts in _layouts(trimmed, classes, its_blank):
                    yield from layouts


def suits(listing: Listing, classes: int) -> bool:
    """Tell whether a listing has a token for each class, but for the blank and one more at most."""
    return any(len(trimmed.tokens) >= classes - 2 for trimmed in _trimmed(listing, classes)[0])


@lru_cache(maxsize=32)
def _trimmed(listing: Listing, classes: int) -> tuple[list[Listing], list[Listing]]:
    """Drop final tokens that have no class, or title lines. Return the usual ways, and the rest."""
    usual: list[Listing] = []
    unusual: list[Listing] = []
    listed = list(listing.tokens.values())
    for titles in range(min(MAX_EXTRA_LINES + 1, len(listed)) if _is_list(listing) else 1):
        tokens = dict(enumerate(listed[titles:])) if titles else listing.tokens
        kept = {i: token for i, token in tokens.items() if 0 <= i < classes}
        lost = [t for i, t in tokens.items() if i not in kept and not _WITHOUT_CLASS.fullmatch(t)]
        note = listing.note
        if titles:
            note += f" The vocabulary's first line, {listed[0][:30]!r}, was taken for a title."
            is_word = _TITLE.search(listed[0]) and not SPECIAL.fullmatch(listed[0])
            if not lost and len(kept) >= classes - 2:
                (usual if is_word and not usual else unusual).append(Listing(kept, note))
        elif len(lost) <= MAX_EXTRA_LINES:
            note += f" The model has no class for {', '.join(map(repr, lost))}." if lost else ""
            (unusual if lost else usual).append(Listing(kept, note))
    return usual, unusual


@lru_cache(maxsize=32)
def _usual_blanks(listing: Listing, classes: int) -> list[int]:
    """List the classes that some toolkit would take for the blank, the most usual first."""
    tokens, last, short = listing.tokens, classes - 1, classes - len(listing.tokens)
    if not tokens:
        return [0]
    named = [i for name in (_BLANK, _PAD) for i, token in tokens.items() if name.fullmatch(token)]
    at_an_end = [i for i in (0, last) if tokens.get(i) in _BLANK_AT_AN_END]
    if short == 0:
        unnamed = at_an_end if named else [*at_an_end, 0, last]
    elif short <= 2 and _is_list(listing):
        unnamed = [last, 0] if short == 1 else [0, last]
    else:
        unnamed = [i for i in range(classes) if short == 1 and i not in tokens] + at_an_end
    return list(dict.fromkeys(named + unnamed))


@lru_cache(maxsize=64)
def _layouts(listing: Listing, classes: int, blank: int) -> tuple[list[Layout], list[Layout]]:
    """Lay a listing over the classes, around a blank. Return the usual ways, and the rest."""
    listed, last = tuple(listing.tokens.values()), classes - 1
    short = classes - len(listed)

    def around_blank(tokens: tuple[str, ...], note: str) -> Layout:
        padded = (*tokens, *[None] * (last - len(tokens)))
        return Layout((*padded[:blank], None, *padded[blank:]), blank, listing, note)

    in_place = Layout(tuple(map(listing.tokens.get, range(classes))), blank, listing)
    if not _is_list(listing) or (short == 1 and blank == last):
        return [in_place], []
    if short == 0:  # The list may have been typed with its blank at the wrong end.
        note = f"The vocabulary has its blank at {last - blank}, and the model at {blank}."
        moved = around_blank(listed[1:] if blank else listed[:-1], note)
        return [in_place], [moved] if blank in (0, last) else []
    note = f"The vocabulary leaves out class {blank}, so its tokens move up by one there."
    others = [around_blank(listed, note)]
    if short == 2 and blank in (0, last):
        ways = _WITH_BLANK_LAST if blank else _WITH_BLANK_FIRST
        others = [around_blank((*before, *listed, *after), note) for before, after, note in ways]
    if short > 2 or _is_blank_name(in_place.tokens[blank] or ""):
        return [in_place], others
    return others, [in_place]


@lru_cache(maxsize=32)
def _surfaces(listing: Listing) -> Mapping[str | None, bytes]:
    """Map each token that a layout may hold to its text, which is the same in all of them."""
    tokens = tuple(listing.tokens.values())
    ids = {token: i for i, token in enumerate(tokens)}
    own = Vocabulary((*tokens, "<blank>"), len(tokens), ids).surfaces
    return {None: b"\0", " ": b" ", "<unk>": b"\0", **dict(zip(tokens, own, strict=False))}


def _is_list(listing: Listing) -> bool:
    """Tell whether the places count up from 0, so that the tokens are free to move."""
    return bool(listing.tokens) and list(listing.tokens) == list(range(len(listing.tokens)))


def _is_blank_name(token: str) -> bool:
    return bool(_BLANK.fullmatch(token) or _PAD.fullmatch(token))
