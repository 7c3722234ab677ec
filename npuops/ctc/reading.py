"""Search for the way to read a model's output in which it fits the transcript.

A reading is a layout of the vocabulary with its blank, a shift of the ids, and a direction. All
are scored by `fit_of`, and the usual reading stands unless another fits significantly.
"""

import re
import unicodedata
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, product
from typing import Any

import numpy as np

from .._util.dtypes import Array
from ..ops.ctc_batch import checked_blank
from .decode import runs
from .emissions import Emissions, read_emissions
from .fit import SAMPLE_SIZE, SIGNIFICANT, Fit, fit_of, outnumbers
from .text.layouts import Layout, all_layouts, suits, usual_layouts
from .text.listings import Listing, Listings, read_listings
from .text.transcript import as_text_or_row
from .text.vocabulary import Vocabulary

NO_VOCABULARY = Listings([Listing({})])

_MAX_SHIFT = 4  # Tokenizers put up to four special tokens before the letters.
BLANK_SHARE = 1 / 4  # Most blanks are on top in more of the frames than this, and no letter is.
_REORDERED = 0.2  # The share of a text that renaming the classes must mend. Spellings change less.


@dataclass(frozen=True)
class Reading:
    """One way to read the input, and its fit."""

    layout: Layout
    fit: Fit
    shift: int = 0  # What has to be added to the transcript's ids.
    reversed: bool = False  # Whether the frames run against the text.

    def beats(self, usual: "Reading") -> bool:
        """Tell whether it has fewer errors and a better score than a usual reading."""
        # Around the same blank, another layout may gain a match or two on a good one by luck.
        is_close = usual.fit.significant and usual.layout.blank == self.layout.blank
        gain = self.fit.score - usual.fit.score
        return self.fit.error_rate < usual.fit.error_rate and gain > SIGNIFICANT * is_close


@dataclass(frozen=True, eq=False)
class Search:
    """What the readings are judged on: each item's greedy path, and its text, tokens or ids."""

    paths: Sequence[Array]
    transcripts: Sequence[str | list[Any]]
    classes: int

    @cached_property
    def counts(self) -> Array:
        """The number of frames in which each class is on top."""
        return np.bincount(np.concatenate([np.zeros(0, int), *self.paths]), minlength=self.classes)

    @cached_property
    def has_ids(self) -> bool:
        """Whether the transcripts are ids, which say nothing about the tokens' order."""
        return not any(isinstance(symbol, str) for row in self.transcripts for symbol in row[:1])

    @cached_property
    def _items(self) -> list[tuple[Array, str | list[Any]]]:
        """Each path without its repeats, and the start of its transcript."""
        starts = (row[:SAMPLE_SIZE] for row in self.transcripts)
        references = [_plain(row) if isinstance(row, str) else row for row in starts]
        return list(zip([runs(path)[0] for path in self.paths], references, strict=True))

    def scored(self, layout: Layout, shift: int = 0, reverse: bool = False) -> Reading:
        """Score one reading, on all items together."""
        hypothesis: list[Hashable] = []
        reference: list[Hashable] = []
        for symbols, row in self._items:
            labels = symbols[symbols != layout.blank][:: -1 if reverse else 1][:SAMPLE_SIZE]
            if isinstance(row, str):
                hypothesis += _plain(layout.spelled(labels.tolist()))
            elif row and isinstance(row[0], str):
                hypothesis += [layout.tokens[label] for label in labels.tolist()]
            else:
                hypothesis += (labels - shift).tolist()
            reference += row
        # The right symbols are no evidence for a direction. Only their order is.
        alphabet = len(set(reference)) if reverse else self.classes - 1
        return Reading(layout, fit_of(hypothesis, reference, alphabet), shift, reverse)

    def best(self, usual: list[Layout], others: Iterable[Layout]) -> Reading | None:
        """Return the reading that fits significantly and best, or else the usual one, if any."""
        readings = [self.scored(layout) for layout in self._distinct(usual)]
        best = max(readings, key=_score, default=None)
        if best and best.fit.reads_most and self.counts[best.layout.blank] == self.counts.max():
            return best  # This is the common case, and spares the other candidates.
        layouts = self._distinct(chain(usual, others))
        rival = self.best_among(layouts)
        best = rival if rival and (not best or rival.beats(best)) else best
        if not best:
            return None
        if not best.fit.reads_most:
            steps = range(1, _MAX_SHIFT + 1) if self.has_ids else ()
            changes = [(0, True), *((sign * step, False) for step in steps for sign in (-1, 1))]
            tried = layouts if self.has_ids or not usual else usual  # Text has too many layouts.
            changed = (self.scored(one, *change) for change, one in product(changes, tried))
            best = max(best, *changed, key=_score)
        if best.fit.significant:
            return best
        # A tiny example proves nothing, but among equally usual layouts an exact match decides.
        equals = [r for r in readings if r.layout.names_blank >= usual[0].names_blank]
        return min(equals, key=lambda reading: reading.fit.error_rate > 0, default=None)

    def best_among(self, layouts: Iterable[Layout]) -> Reading | None:
        """Return the layout with the highest score, significant or not. A tie goes to the first."""
        return max(map(self.scored, self._distinct(layouts)), key=_score, default=None)

    def best_of(self, listings: Listings, blank: int | None = None) -> Reading | None:
        """Return the best reading among all layouts of a vocabulary."""
        usual = usual_layouts(listings, self.counts, blank)
        return self.best(usual, all_layouts(listings, self.counts, blank))

    def _distinct(self, layouts: Iterable[Layout]) -> list[Layout]:
        first: dict[Hashable, Layout] = {}
        for layout in layouts:
            first.setdefault(layout.blank if self.has_ids else layout, layout)
        return list(first.values())

    def checked(self, reading: Reading | None, listings: Listings, blank: int | None) -> Reading:
        """Return a reading, or raise ValueError where its vocabulary is more likely wrong."""
        if reading is None:
            raise ValueError(_mismatch(listings, self.classes))
        layout, fit, counts = reading.layout, reading.fit, self.counts
        unproven = not fit.significant and fit.error_rate and listings is not NO_VOCABULARY
        if unproven and len(listings) > 1:
            languages = {one.listing: one for one in usual_layouts(listings, counts, layout.blank)}
            if len({one.tokens for one in languages.values()}) > 1:
                raise ValueError(
                    f"the vocabulary holds {len(listings)} languages, and with none of them does "
                    "the model read this transcript; pass one, such as vocab['eng']"
                )
        if fit.error_rate > _REORDERED and not self.has_ids and self._is_reordered(layout):
            raise ValueError(
                "the model reads the transcript letter for letter, but in other classes than the "
                "vocabulary gives; its tokens are in another order, or a line is missing or extra"
            )
        is_guess = unproven and blank is None and not layout.names_blank
        has_rival = counts.max() > BLANK_SHARE * counts.sum()
        if is_guess and has_rival and outnumbers(counts.max(), counts[layout.blank]):
            raise ValueError(
                f"the vocabulary names no blank, and the model is mostly in class "
                f"{counts.argmax()}, yet it does not read the transcript with that as the blank; "
                "check that the vocabulary is this model's, or pass blank"
            )
        return reading

    def _is_reordered(self, layout: Layout) -> bool:
        """Tell whether the labels repeat where the letters do, far better than they spell them."""
        hypothesis: list[int] = []
        reference: list[int] = []
        texts = []  # Without punctuation, which would count against the spelling alone.
        for symbols, row in self._items:
            texts.append(" ".join(re.findall(r"[\w']+", row)) if isinstance(row, str) else row)
            hypothesis += _repeats(symbols[symbols != self.counts.argmax()][:SAMPLE_SIZE].tolist())
            reference += _repeats(texts[-1])
        renamed = fit_of(hypothesis, reference, len(set(reference)))
        spelled = replace(self, transcripts=texts).scored(layout).fit
        return renamed.significant and renamed.error_rate < spelled.error_rate - _REORDERED


def read_input(
    emissions: Any, transcript: Any, vocab: Any = None, blank: int | None = None
) -> tuple[Emissions, Vocabulary]:
    """Read emissions and their vocabulary in the way that fits a text, tokens or ids.

    A given blank is never overruled, and ids and axes are never changed. Where the input fits
    only with such a change, or where a guess could be wrong, ValueError names the cause.
    """
    read, given = read_emissions(emissions), as_text_or_row(transcript)
    frames, classes = read.log_probs.shape
    listings = NO_VOCABULARY if vocab is None else read_listings(vocab)
    blank = None if blank is None else checked_blank(blank, classes)
    path = np.delete(read.best, read.empty) if read.empty.size else read.best
    search = Search([path], [given], classes)
    reading = search.best_of(listings, blank)
    if not (reading and reading.fit.significant) and _is_transposed(read, given, listings):
        raise ValueError(
            f"the emissions have {frames} frames of {classes} classes, and the vocabulary or the "
            "transcript fits them the other way round; transpose them to (frames, classes)"
        )
    reading = search.checked(reading, listings, blank)
    if reading.shift:
        raise ValueError(
            f"the transcript's ids are off by {-reading.shift:+} from what the model reads; "
            "build them from the model's own vocabulary, blank included"
        )
    read = read.with_blank(reading.layout.blank)
    if reading.reversed:
        note = (
            "The model reads this text backwards, as it does right-to-left print, so the frames "
            "were reversed and count from the end."
        )
        flipped = read.log_probs[::-1].copy(), read.kind, read.best[::-1].copy()
        read = Emissions(*flipped, frames - 1 - read.empty, (*read.notes, note), reversed=True)
    return read, reading.layout.vocabulary(search.counts)


def _is_transposed(read: Emissions, transcript: str | list[Any], listings: Listings) -> bool:
    """Tell whether the first axis holds the classes, by the vocabulary's size or by the fit."""
    frames, classes = read.log_probs.shape
    if listings is not NO_VOCABULARY:
        if not any(suits(listing, frames) for listing in listings):
            return False
        if not any(suits(listing, classes) for listing in listings):
            return any(0 <= frames - len(listing.tokens) <= 2 for listing in listings)
    reading = Search([read.log_probs.argmax(0)], [transcript], frames).best_of(listings)
    return bool(reading and reading.fit.significant)


def _mismatch(listings: Listings, classes: int) -> str:
    """Say why a vocabulary has no layout."""
    count, highest = len(listings[0].tokens), max(listings[0].tokens, default=0)
    if len(listings) > 1:
        cause = f"none of the vocabulary's {len(listings)} languages has about {classes} tokens"
    elif highest < classes:
        cause = f"the vocabulary names {count} of the {classes} classes and has no blank token"
    else:
        cause = (
            f"the vocabulary has {count} tokens, with ids up to {highest}, but the emissions have "
            f"{classes} classes"
        )
    return f"{cause}; pass this model's vocabulary, and emissions as (frames, classes)"


def _score(reading: Reading) -> float:
    return reading.fit.score


def _plain(text: str) -> str:
    """Put text in one case and Unicode form, with single spaces. `upper` joins the Turkish i's."""
    folded = unicodedata.normalize("NFKC", text).upper().casefold()
    return " ".join(folded.replace("|", " ").split())


def _repeats(symbols: Sequence[Hashable]) -> list[int]:
    """List how far back each symbol last stood, or 0 where it is new."""
    last: dict[Hashable, int] = {}
    distances = []
    for place, symbol in enumerate(symbols):
        distances.append(place - last.get(symbol, place))
        last[symbol] = place
    return distances
