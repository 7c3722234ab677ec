"""Find the passages, and mark them in the transcript."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
from rapidfuzz import fuzz
from rapidfuzz.distance import Levenshtein

from ..._util.dtypes import Array
from ..emissions import Emissions
from ..hearing import Hearing
from ..text.script import is_unspaced
from ..text.spelling import Part
from ..text.transcript import Transcript
from .edges import middle, slid, without_numbers
from .evidence import MOST_WEIGHED, is_unread, is_untranscribed
from .match import FEWEST_WORDS, Match, Stretch
from .wildcards import frames_astray

_FEWEST_SWAPPED = 4  # Words, where others were heard in their place.
_LEAST_KEPT = 0.2  # With less, this is another text altogether, and it stays forced.
_FOUND = 80  # The similarity, of 100, at which a passage is among the heard words after all.


def fit_to_recording(
    transcript: Transcript, emissions: Emissions, hearing: Hearing, strict: bool
) -> tuple[Transcript, Array]:
    """The transcript with its passages marked, and the frames that no wildcard should cover."""
    match, frames = Match(transcript, emissions, hearing), len(emissions.best)
    astray = np.zeros(frames, bool)
    if not transcript.parts or not transcript.heard:
        return transcript, astray
    passages = [] if strict else _passages(match)
    if passages or transcript.vocabulary.wildcard in transcript.labels:
        astray = frames_astray(match, passages)
    if passages:
        ends = hearing.labels[[0, -1]].tolist()
        transcript = transcript.with_parts(_marked(match, passages), frames, ends)
    return transcript, astray


def _passages(match: Match) -> list[Stretch]:
    """The passages in order, or none if the text is wholly another."""
    least = round(match.word_letters * FEWEST_WORDS / 2)  # Letters that a passage differs in.
    written, heard = match.written.offsets, match.heard.offsets
    steps = np.maximum(np.diff(written[match.anchors[:, 0]]), np.diff(heard[match.anchors[:, 1]]))
    is_long = np.append(steps >= least, True)
    found: list[Stretch] = []
    for n in np.flatnonzero(is_long[:-1]).tolist():
        letters = match.letters(match.between_anchors(n, n + 1))
        if Levenshtein.distance(*letters, score_cutoff=least) >= least:
            # A passage may end in a word that it shares with the text before the next anchor.
            found += _passages_in(match, match.between_anchors(n, n + (1 if is_long[n + 1] else 2)))
    kept = written[-1] - sum(len(match.letters(passage)[0]) for passage in found)
    enough = max(2 * match.word_letters, _LEAST_KEPT * min(written[-1], heard[-1]))
    if kept < enough:
        return []
    for n, passage in enumerate(found):
        lowest = found[n - 1].last + 1 if n else 0
        highest = found[n + 1].first - 1 if found[n + 1 :] else len(match.transcript.parts)
        found[n] = slid(match, passage, lowest, highest)
    return found


def _passages_in(match: Match, stretch: Stretch) -> Iterator[Stretch]:
    passage = without_numbers(match, middle(match, stretch))
    extra = match.heard_words(passage)
    # A word that cannot be spelled may be any speech, but not none.
    counted = ("spelled", "guessed") if extra else ("spelled", "guessed", "unchecked")
    keys = [part.key for part in match.parts(passage) if part.role in counted]
    unread = match.as_words(keys)
    if extra >= FEWEST_WORDS and any(part.role == "wildcard" for part in match.parts(stretch)):
        return  # The user has said where the speech without text is.
    # Words that both have do not count, so that two slips close together are no passage.
    shared = Counter(keys) & Counter(match.heard.words[passage.first_heard : passage.last_heard])
    differing = max(unread, extra) - match.as_words(list(shared.elements()))
    if differing < (_FEWEST_SWAPPED if all(match.letters(passage)) else FEWEST_WORDS):
        return

    if unread < MOST_WEIGHED and (place := _heard_later(match, passage)):
        yield from _passages_in(match, stretch._replace(last=passage.first, last_heard=place))
        yield from _passages_in(match, stretch._replace(first=passage.first, first_heard=place))
        return
    if unread < FEWEST_WORDS:
        passage = _without_stray_words(match, passage)
    if match.letters(passage)[0]:
        if is_unread(match, passage, stretch):
            yield passage
    elif extra >= FEWEST_WORDS and is_untranscribed(match, passage):
        yield passage


def _heard_later(match: Match, passage: Stretch) -> int | None:
    """The heard unit at which a text starts that was too short or too misheard for an anchor."""
    written, heard = match.letters(passage)
    if not len(heard) > len(written) >= 2 * match.word_letters:
        return None
    found = fuzz.partial_ratio_alignment(written, heard, score_cutoff=_FOUND)
    letter = match.heard.offsets[passage.first_heard] + (found.dest_start if found else 0)
    place = int(np.abs(match.heard.offsets - letter).argmin())
    return place if place > passage.first_heard else None


def _without_stray_words(match: Match, passage: Stretch) -> Stretch:
    """Keep a word or two that are no sentence of their own: they were more likely misheard."""
    opens, closes = match.break_before(passage.first), match.break_before(passage.last)
    if opens == closes == 1:
        return passage
    written, heard = match.letters(passage)
    said_first = Levenshtein.distance(written, heard[: len(written)]) - closes
    said_last = Levenshtein.distance(written, heard[len(heard) - len(written) :]) - opens
    place = passage.last if said_first < said_last else passage.first
    return passage._replace(first=place, last=place)


def _marked(match: Match, passages: list[Stretch]) -> list[Part]:
    """The parts, with the unread ones marked and a wildcard for the speech in their place."""
    parts, wildcard = list(match.transcript.parts), (match.transcript.vocabulary.wildcard,)
    for passage in reversed(passages):
        marked = [part._replace(spoken=False) for part in match.parts(passage)]
        if heard := match.letters(passage)[1]:
            place = parts[passage.last - 1].end if passage.last else 0
            delimited = not is_unspaced(heard[0])
            marked.append(Part(place, place, heard, "untranscribed", wildcard, delimited))
        parts[passage.first : passage.last] = marked
    return parts
