"""Text that nobody read, and speech that has no text.

Between two anchors, the words at either end that resemble the model's reading are kept. What is
left in the middle is a passage, if it is long enough and the emissions bear it out.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from rapidfuzz import fuzz, process
from rapidfuzz.distance import Levenshtein

from .._util.dtypes import INT64, Array
from .anchors import UNKNOWN, Letters, anchors
from .decode import SURE
from .emissions import Emissions
from .forward_backward import loss_of
from .hearing import Hearing
from .text.script import ends_sentence, is_unspaced
from .text.spelling import OPEN_ROLES, Part
from .text.transcript import Transcript, assembled
from .text.vocabulary import Unit

# Lengths are in words of the text's own mean length. Two Chinese characters count as a word.
_ANCHOR_WORDS = 3.5
_FEWEST_WORDS, _FEWEST_SWAPPED = 3, 4  # A shorter disagreement stays forced.
_MOST_KEPT = 30  # At each end of a stretch between anchors.
_MOST_WEIGHED = 100  # A longer passage is judged by its letters alone.
_LONG_NUMBER = 1.7  # The words that each digit may take beyond the one that is expected.

# Scores are in letters. A kept letter earns something, and an edit among those costs 1.
_KEPT_LETTER = 0.25
_UNKNOWN_REBATE = 0.7  # For a letter of a number, which has to be edited whatever was said.
_MID_SENTENCE, _MID_SPEECH = 0.45, 0.2  # The costs of a cut there, for each letter of a mean word.
_UNRELATED = 0.6  # Edits a letter. Two unrelated English sentences have about 0.8.
_FOUND = 80  # The similarity, of 100, at which a passage is in the heard words after all.

_FORWARDS = 0.75  # A passage that was said costs less than this share of what it does backwards.
_ENOUGH_TIME = 0.5  # Of what the reader's pace would need.
_SILENT = 0.9999  # The blank's median probability in a pause. In noise it is lower.
_LEAST_KEPT = 0.2  # With less, this is another text altogether, and it stays forced.
_CONFINED_CELLS = 2**27


class Passage(NamedTuple):
    """Some written parts, and the heard units in their place. Either may be none."""

    first: int
    last: int
    first_heard: int
    last_heard: int


def fit_to_recording(
    transcript: Transcript, emissions: Emissions, hearing: Hearing, strict: bool
) -> tuple[Transcript, Array]:
    """The transcript with its passages marked, and the frames that no wildcard should cover.

    A wildcard could wait at no cost for the whole recording, which would keep the aligner from
    dropping any cell behind it. So in a long one it is confined between its anchors.
    """
    frames = len(emissions.best)
    astray = np.zeros(frames, bool)
    confined = frames * len(transcript.labels) > _CONFINED_CELLS
    has_wildcard = transcript.vocabulary.wildcard in transcript.labels
    if (
        not transcript.parts
        or not hearing.labels.size
        or (strict and not (confined and has_wildcard))
    ):
        return transcript, astray
    match = _Match(transcript, emissions, hearing)
    passages = [] if strict or not match.units else match.passages()
    if confined and match.units:
        astray = match.frames_without_wildcards(passages)
    if not passages:
        return transcript, astray

    parts = list(transcript.parts)
    for first, last, first_heard, last_heard in reversed(passages):
        marked = [part._replace(spoken=False) for part in parts[first:last]]
        if first_heard < last_heard:
            place = parts[last - 1].end if last else 0
            letters = match.heard.between(first_heard, last_heard)
            delimited = not is_unspaced(letters[0])
            wildcard = (transcript.vocabulary.wildcard,)
            marked.append(Part(place, place, letters, "untranscribed", wildcard, delimited))
        parts[first:last] = marked
    return transcript.with_parts(parts, frames, hearing.labels[[0, -1]].tolist()), astray


@dataclass(frozen=True, eq=False)
class _Match:
    """A text beside the model's reading."""

    transcript: Transcript
    emissions: Emissions
    hearing: Hearing

    @cached_property
    def units(self) -> list[Unit]:
        vocabulary = self.transcript.vocabulary
        if vocabulary.marks_words:
            return list(self.transcript.heard)
        return self.hearing.units(vocabulary, slice(None))

    @cached_property
    def heard(self) -> Letters:
        return Letters([unit.text for unit in self.units])

    @cached_property
    def unit_letters(self) -> float:
        lengths = [len(part.key) for part in self.transcript.parts if part.role == "spelled"]
        return sum(lengths) / len(lengths) if lengths else 1.0

    @property
    def word_letters(self) -> float:
        return max(self.unit_letters, 2.0)

    @cached_property
    def written(self) -> Letters:
        """A word that cannot be spelled is given the length that it may have when it is said."""
        sizes = {"unchecked": round(self.unit_letters), "wildcard": 0}
        return Letters(
            [
                UNKNOWN * (sizes[role] * len(key)) if role in sizes else key
                for _, _, key, role, *_ in self.transcript.parts
            ]
        )

    @cached_property
    def anchors(self) -> Array:
        """The anchors, with the start and the end of both texts."""
        found = anchors(self.written, self.heard, round(_ANCHOR_WORDS * self.word_letters))
        ends = len(self.transcript.parts), len(self.units)
        return np.concatenate([[(0, 0)], found, [ends]])

    @cached_property
    def gaps(self) -> tuple[Array, Array]:
        """The frames before each heard unit, and after the last: their first, and their end."""
        starts, ends = self.hearing.frames(self.units)
        return np.r_[0, ends], np.r_[starts, len(self.emissions.best)]

    @cached_property
    def letter_frames(self) -> float:
        """The reader's pace, pauses aside."""
        steps = np.diff(self.gaps[1][:-1]) / np.diff(self.heard.offsets)[:-1].clip(1)
        return float(np.median(steps)) if steps.size else 1.0

    @cached_property
    def pauses(self) -> Array:
        """How much of a pause comes before each heard unit, from 0 to 1 for a word's length."""
        share = (self.gaps[1] - self.gaps[0]) / max(self.letter_frames * self.word_letters, 1)
        share[[0, -1]] = 1
        return share.clip(0, 1)

    def passages(self) -> list[Passage]:
        """The passages in order, or none if the text is wholly another."""
        offsets = np.column_stack(
            [self.written.offsets[self.anchors[:, 0]], self.heard.offsets[self.anchors[:, 1]]]
        )
        long_steps = np.diff(offsets, axis=0).max(1) >= self.word_letters * _FEWEST_WORDS / 2
        found: list[Passage] = []
        for n in np.flatnonzero(long_steps).tolist():
            (first, first_heard), (last, last_heard) = self.anchors[n : n + 2].tolist()
            if self._differ(Passage(first, last, first_heard, last_heard)):
                # A passage may end in a word that it shares with the text before the next anchor.
                if n + 2 < len(offsets) and not long_steps[n + 1]:
                    last, last_heard = self.anchors[n + 2].tolist()
                found += self._passages_in(Passage(first, last, first_heard, last_heard))
        written, heard = len(self.written.text), len(self.heard.text)
        kept = written - sum(len(self.written.between(p.first, p.last)) for p in found)
        enough = max(2 * self.word_letters, _LEAST_KEPT * min(written, heard))
        return found if kept >= enough else []

    def _letters(self, passage: Passage) -> tuple[str, str]:
        return self.written.between(*passage[:2]), self.heard.between(*passage[2:])

    def _differ(self, stretch: Passage) -> bool:
        """A quick test of whether a stretch has enough edits to hold a passage."""
        least = round(self.word_letters * _FEWEST_WORDS / 2)
        return Levenshtein.distance(*self._letters(stretch), score_cutoff=least) >= least

    def _passages_in(self, stretch: Passage) -> Iterator[Passage]:
        passage = self._middle(stretch)
        parts, (written, heard) = self.transcript.parts, self._letters(passage)
        inside = parts[passage.first : passage.last]
        unread = self._words([part.key for part in inside if part.role not in OPEN_ROLES])
        extra = self._count_heard(passage)
        around = parts[stretch.first : stretch.last]
        if extra >= _FEWEST_WORDS and any(part.role == "wildcard" for part in around):
            return  # The user has said where the speech without text is.
        if max(unread, extra) < (_FEWEST_SWAPPED if written and heard else _FEWEST_WORDS):
            return

        if len(heard) > len(written) >= 2 * self.word_letters and unread < _MOST_WEIGHED:
            found = fuzz.partial_ratio_alignment(written, heard, score_cutoff=_FOUND)
            at = self.heard.offsets[passage.first_heard] + (found.dest_start if found else 0)
            if (j := int(np.abs(self.heard.offsets - at).argmin())) > passage.first_heard:
                yield from self._passages_in(stretch._replace(last=passage.first, last_heard=j))
                yield from self._passages_in(stretch._replace(first=passage.first, first_heard=j))
                return
        opens, closes = self._break_before(passage.first), self._break_before(passage.last)
        if unread < _FEWEST_WORDS and min(opens, closes) < 1:
            # A word or two beside a passage were more likely misheard than unread.
            at_start = Levenshtein.distance(written, heard[: len(written)]) - closes
            at_end = Levenshtein.distance(written, heard[len(heard) - len(written) :]) - opens
            place = passage.last if at_start < at_end else passage.first
            passage, written = passage._replace(first=place, last=place), ""
        if (written and self._is_unread(passage, stretch)) or (
            not written and extra >= _FEWEST_WORDS and self._is_untranscribed(passage)
        ):
            yield passage

    def _count_heard(self, passage: Passage) -> float:
        units = self.units[passage.first_heard : passage.last_heard]
        if not self.transcript.vocabulary.marks_words:
            return len(units) / self.word_letters
        return self._words([unit.text for unit in units])

    def _words(self, texts: list[str]) -> float:
        """Some units as a number of words. A character or a phoneme is only a part of one."""
        if self.transcript.vocabulary.one_by_one:
            return len(texts) / 3
        return sum(0.5 if is_unspaced(text) else 1 for text in texts)

    def _break_before(self, index: int) -> float:
        """1 at the end of a line or a sentence, a half at other punctuation, and else 0."""
        parts = self.transcript.parts
        if index in (0, len(parts)):
            return 1.0
        before = parts[index - 1]
        # Punctuation that the vocabulary has is within the part.
        between = self.transcript.text[before.end - 1 : parts[index].start]
        if "\n" in between or (ends_sentence(between) and before.role != "guessed"):
            return 1.0
        return 0.5 if between[1:].strip() else 0.0

    def _cost_of_cut(self, index: int) -> float:
        return _MID_SENTENCE * self.unit_letters * (1 - self._break_before(index))

    def _middle(self, stretch: Passage) -> Passage:
        """What is left of a stretch when the best start and the best end are kept."""
        starts, ends = self._cuts(stretch, from_start=True), self._cuts(stretch, from_start=False)
        in_order = (starts[1][:, None] <= ends[1]) & (starts[2][:, None] <= ends[2])
        scores = np.where(in_order, starts[0][:, None] + ends[0], -np.inf)
        # Where nothing written is left out, the text is cut only once.
        once = np.array([self._cost_of_cut(place) for place in ends[1].tolist()])
        scores += np.where(starts[1][:, None] == ends[1], once, 0)
        a, b = np.unravel_index(scores.argmax(), scores.shape)
        return Passage(int(starts[1][a]), int(ends[1][b]), int(starts[2][a]), int(ends[2][b]))

    def _cuts(self, stretch: Passage, from_start: bool) -> tuple[Array, Array, Array]:
        """For each written place near one end: the best score, the place, and the heard place."""

        def kept(letters: Letters, first: int, last: int) -> tuple[Array, list[str]]:
            places = np.arange(first, last + 1)
            away = np.abs(letters.offsets[places] - letters.offsets[first if from_start else last])
            places = places[away <= _MOST_KEPT * self.word_letters]
            spans = [(first, at) if from_start else (at, last) for at in places.tolist()]
            return places, [letters.between(*span) for span in spans]

        places, written = kept(self.written, *stretch[:2])
        heard_places, heard = kept(self.heard, *stretch[2:])
        by_text = [
            _KEPT_LETTER * len(text)
            + _UNKNOWN_REBATE * text.count(UNKNOWN)
            - self._cost_of_cut(place)
            for place, text in zip(places.tolist(), written, strict=True)
        ]
        by_speech = _KEPT_LETTER * np.array([*map(len, heard)])
        by_speech -= _MID_SPEECH * self.unit_letters * (1 - self.pauses[heard_places])
        edits = process.cdist(written, heard, scorer=Levenshtein.distance, dtype=np.int32)
        scores = np.add.outer(by_text, by_speech) - edits
        # The few best heard places for each written one, and the end itself, which always fits.
        rows = np.repeat(np.arange(len(places)), min(4, len(heard)))
        columns = np.argsort(-scores, axis=1, kind="stable")[:, :4].ravel()
        end = 0 if from_start else -1
        rows, columns = np.append(rows, end), np.append(columns, end)
        return scores[rows, columns], places[rows], heard_places[columns]

    def _frames(self, passage: Passage) -> slice:
        """From the end of the speech before a passage to the start of the speech after it."""
        return slice(self.gaps[0][passage.first_heard], self.gaps[1][passage.last_heard])

    def _is_sure(self, passage: Passage) -> bool:
        return (
            self.emissions.sureness(self.transcript.vocabulary.blank, self._frames(passage)) > SURE
        )

    def _is_untranscribed(self, passage: Passage) -> bool:
        nearby = self.transcript.parts[max(0, passage.first - 2) : passage.last + 2]
        signs = sum(len(part.key) for part in nearby if part.role == "unchecked")
        may_be_number = len(self._letters(passage)[1]) <= _LONG_NUMBER * self.unit_letters * signs
        stands_apart = min(self.pauses[passage.first_heard], self.pauses[passage.last_heard]) == 1
        return self._is_sure(passage) and (stands_apart or not may_be_number)

    def _is_unread(self, passage: Passage, stretch: Passage) -> bool:
        """Whether the emissions rule a passage out. Noise can hide words that were said."""
        (written, heard), frames = self._letters(passage), self._frames(passage)
        known = written.replace(UNKNOWN, "")
        if frames.stop - frames.start >= _ENOUGH_TIME * self.letter_frames * len(known):
            if self._count_heard(passage) >= _FEWEST_WORDS:
                if not self._is_sure(passage):
                    return False
            elif np.median(np.exp(self.emissions.top[frames])) < _SILENT:
                return False
        if max(len(written), len(heard)) > _MOST_WEIGHED * self.word_letters:
            limit = 4 * round(_MOST_WEIGHED * self.word_letters)
            written, heard = known[:limit], heard[:limit]
            return Levenshtein.normalized_distance(written, heard) >= _UNRELATED
        return not self._prefers_its_order(passage, stretch)

    def _prefers_its_order(self, passage: Passage, stretch: Passage) -> bool:
        """Whether the model finds a passage far likelier forwards than backwards."""
        parts, vocabulary = self.transcript.parts, self.transcript.vocabulary

        def labels(first: int, last: int) -> list[int]:
            return [
                c for c in assembled(parts[first:last], vocabulary)[0] if c != vocabulary.wildcard
            ]

        def loss(middle: list[int]) -> float:
            rows = labels(stretch.first, passage.first), middle, labels(passage.last, stretch.last)
            joint = [vocabulary.delimiter] if vocabulary.delimiter is not None else []
            whole = [label for row in rows if row for label in (*row, *joint)]
            return loss_of(scores, np.array(whole, INT64), vocabulary.blank)

        scores, own = self.emissions.log_probs[self._frames(stretch)], labels(*passage[:2])
        units = self.units[passage.first_heard : passage.last_heard]
        as_heard = loss(self.hearing.label_list[units[0].first : units[-1].last] if units else [])
        forwards, backwards = loss(own), loss(own[::-1])
        return forwards < np.inf and forwards - as_heard < _FORWARDS * (backwards - as_heard)

    def frames_without_wildcards(self, passages: list[Passage]) -> Array:
        """The frames between anchors that have no wildcard near them."""
        places = [i for i, part in enumerate(self.transcript.parts) if part.role in OPEN_ROLES]
        stretches = [(passage.first_heard, passage.last_heard) for passage in passages]
        for place in places:
            after = int(self.anchors[:, 0].searchsorted(place, "right"))
            before = int(self.anchors[:, 0].searchsorted(place)) - 1
            stretches.append((self.anchors[max(before, 0), 1], self.anchors[after, 1]))
        astray = np.ones(len(self.emissions.best), bool)
        for first, last in stretches:
            astray[
                self._frames(Passage(0, 0, max(first - 2, 0), min(last + 2, len(self.units))))
            ] = False
        return astray
