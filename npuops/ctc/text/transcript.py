"""A transcript, given as text, tokens or ids, as labels and words."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from ..._util.batches import as_labels, whole_numbers
from ..._util.dtypes import INT64, Array
from ..._util.report import shortened
from .hypothesis import Hypothesis
from .pieces import with_labels
from .script import bare, is_unspaced
from .spelling import UNSPELLED, Part, Speller, said_as
from .typed import Extent, typed_one_by_one, words_and_parts
from .vocabulary import WILDCARD, Vocabulary, joined
from .word_breaks import with_word_breaks

_PHONEMES = 0.25  # Of tokens, the share with several letters. ARPAbet has more; digraphs are rarer.


class Difference(NamedTuple):
    """Some parts of the reference, and the hypothesis words in their place. One may be empty."""

    reference: range
    hypothesis: range

    def contains(self, other: "Difference") -> bool:
        """Whether another difference lies within this one, on both sides."""
        return all(
            a.start <= b.start and b.stop <= a.stop for a, b in zip(self, other, strict=True)
        )


@dataclass(frozen=True, eq=False)
class Transcript:
    """The reference text, cut into parts, and how it has been fitted to the hypothesis."""

    text: str
    hypothesis: Hypothesis
    parts: Sequence[Part]
    words: Array  # Each written word's start and stop in the text, (words, 2).
    ends: tuple[tuple[int, ...], tuple[int, ...]]  # The delimiters before and after all words.
    ignored: frozenset[int] = frozenset()  # The hypothesis words that are tags, or to be ignored.
    one_case: bool = False  # Whether the hypothesis says nothing about capitals.
    notes: tuple[str, ...] = ()
    passages: Sequence[Difference] = ()  # Text that nobody read, and speech that has no text.
    absorbed: Sequence[Difference] = ()  # Ignored words that only the speech has.

    @property
    def vocabulary(self) -> Vocabulary:
        """The token of each class."""
        return self.hypothesis.vocabulary

    @cached_property
    def word_parts(self) -> Array:
        """Each written word's range of parts, (words, 2)."""
        return _parts_within(self.words, self.parts)

    def word_at(self, offset: int) -> int:
        """Return the number of the word that holds a character, or else of the next word."""
        return int(self.words[:, 1].searchsorted(offset, "right"))

    @cached_property
    def matched(self) -> frozenset[int]:
        """The hypothesis words that a word diff pairs with an equal part that is not optional."""
        reference = [part.letters if part.optional is None else "" for part in self.parts]
        edits = Levenshtein.editops(reference, self.hypothesis.texts, score_hint=1)
        return frozenset(
            block.b + n for block in edits.as_matching_blocks() for n in range(block.size)
        )

    def letters_of(self, difference: Difference) -> tuple[str, str]:
        """Return the letters on the two sides of a difference, without spaces."""
        written = "".join(self.parts[i].letters for i in difference.reference)
        return written, "".join(self.hypothesis.texts[j] for j in difference.hypothesis)

    @cached_property
    def _encoded(self) -> tuple[Array, Array]:
        labels, ranges = self.encode(range(len(self.parts)), self.passages)
        return np.array(labels, INT64), np.array(ranges, INT64).reshape(-1, 2)

    @property
    def labels(self) -> Array:
        """The labels to align: the reference's, and the hypothesis's where it has none."""
        return self._encoded[0]

    @property
    def ranges(self) -> Array:
        """Each part's range of those labels, (parts, 2)."""
        return self._encoded[1]

    def encode(
        self, window: range, changes: Iterable[Difference]
    ) -> tuple[list[int], list[tuple[int, int]]]:
        """Return the labels of some parts with some changes made, and each part's range of them."""
        hypothesis, labels, ranges = self.hypothesis, list[int](), list[tuple[int, int]]()
        gap: tuple[int, ...] | None = () if window.start else self.ends[0]
        for part, heard in self._in_order(window, changes):
            start = len(labels)
            if heard:  # The delimiters around the model's words are the model's too.
                labels += hypothesis.gap_before(heard.start) if labels or not heard.start else ()
                start, gap = len(labels), hypothesis.gap_before(heard.stop)
                labels += hypothesis.labels_of(heard)
            elif part and part.labels:
                labels += part.gap if gap is None else gap
                start, gap = len(labels), None
                labels += part.labels
            elif part and part.role not in UNSPELLED and ranges:
                start = ranges[-1][0]  # It shares a token with the part before.
            if part or not heard:
                ranges.append((start, len(labels)))
        if labels and window.stop == len(self.parts):
            labels += self.ends[1] if gap is None else gap
        return labels, ranges

    def _in_order(
        self, window: range, changes: Iterable[Difference]
    ) -> Iterator[tuple[Part | None, range | None]]:
        """Yield each part or insertion with the hypothesis words that stand for it, if any do.

        A part that is left out comes as (None, None).
        """
        inserted, removed = dict[int, list[range]](), set[int]()
        for reference, heard in (*changes, *self.absorbed):
            # What lies just before or after a window is outside it, unless the text ends there.
            at_an_end = reference.start in {window.start, window.stop} & {0, len(self.parts)}
            if at_an_end or window.start < reference.start < window.stop:
                removed.update(reference)
                inserted.setdefault(reference.start, []).extend([heard] if heard else [])
        for i in range(window.start, window.stop + 1):
            if i in inserted:
                yield from ((None, heard) for heard in sorted(inserted[i], key=min))
            if i in window:
                part = self.parts[i]
                if i in removed or (part.optional is not None and not part.spoken):
                    yield None, None
                else:
                    yield part, part.heard if part.role in UNSPELLED else None


def read_transcript(
    transcript: Any,
    vocabulary: Vocabulary,
    best: Array,
    spoken: Mapping[str, str] | None = None,
    ignore: Iterable[str] | None = None,
) -> Transcript:
    """Spell text for a model whose likeliest classes are `best`. Tokens and ids stay as given."""
    given = as_text_or_row(transcript)
    if isinstance(given, str):
        read = _from_text(given, vocabulary, best, {} if spoken is None else spoken)
    else:
        read = _from_labels(_labels_of(given, vocabulary, best), vocabulary, best)
    return _with_ignored(read, () if ignore is None else ignore, optional=isinstance(given, str))


def labels_for_loss(
    transcript: Any, vocabulary: Vocabulary, best: Array, ignore: Iterable[str] | None = None
) -> Array:
    """Return a transcript's labels for the loss itself, with optional words only if heard."""
    read = read_transcript(transcript, vocabulary, best, ignore=ignore)
    kept = {WILDCARD, *read.hypothesis.texts}
    parts = [p._replace(spoken=p.optional is None or p.letters in kept) for p in read.parts]
    if lacking := [part.letters for part in parts if part.role in UNSPELLED and part.spoken]:
        lacking = [WILDCARD if WILDCARD in letters else letters for letters in lacking]
        raise ValueError(
            f"the vocabulary cannot spell {quoted(lacking)}, and the loss has no wildcard; "
            "write such words as they are said"
        )
    return replace(read, parts=parts).labels


def as_text_or_row(transcript: Any) -> str | list[Any]:
    """Return a transcript as text, a list of tokens or a list of ids."""
    if isinstance(transcript, bytes):
        return transcript.decode()
    if isinstance(transcript, str):
        return str(transcript)
    given = as_labels(transcript)
    if given.ndim == 0 and given.dtype.kind in "US":
        return as_text_or_row(given.item())
    if given.ndim == 2 and len(given) == 1:
        given = given[0]
    if given.ndim != 1:
        raise ValueError(
            f"the transcript has shape {given.shape}; pass text, or one list of tokens or ids"
        )
    return (given if given.dtype.kind == "U" else whole_numbers(given, "the transcript")).tolist()


def quoted(items: Iterable[str]) -> str:
    """List some texts for a message, each of them once."""
    return shortened(", ".join(map(repr, dict.fromkeys(items))), 200)


def _labels_of(row: list[Any], vocabulary: Vocabulary, best: Array) -> list[int]:
    if row and isinstance(row[0], str):
        ids = dict(vocabulary.ids)
        if not (vocabulary.writes_stars or ids.get(WILDCARD, -1) in best):
            ids[WILDCARD] = vocabulary.wildcard
        if unknown := [token for token in row if token not in ids]:
            raise ValueError(
                f"the vocabulary has no label for {quoted(unknown)}; "
                "pass the model's tokens and vocab, or join words into one string"
            )
        return [ids[token] for token in row]
    for position, label in enumerate(row):
        if not 0 <= label < len(vocabulary.tokens) or label == vocabulary.blank:
            raise ValueError(
                f"label {position} of the transcript is {label}; use classes from 0 to "
                f"{len(vocabulary.tokens) - 1} other than the blank, {vocabulary.blank}, "
                "and no padding"
            )
    return row


def _from_labels(labels: list[int], vocabulary: Vocabulary, best: Array) -> Transcript:
    """Read labels as text. Phonemes, and letters without a delimiter, are written apart."""
    tokens = [vocabulary.token(label) for label in labels if label != vocabulary.delimiter]
    long = sum(token.isascii() and token[1:].isalnum() for token in tokens)
    undelimited = vocabulary.delimiter is None and not any(map(is_unspaced, tokens))
    if not vocabulary.subwords and (undelimited or long > _PHONEMES * len(tokens)):
        barred = vocabulary.delimiter in labels
        vocabulary = replace(vocabulary, one_by_one="bars" if barred else "spaces")
    spelled, parts, words = vocabulary.words(labels), list[Part](), list[Extent]()
    stop = used = 0
    for word in spelled:
        start = stop + (word.spaced and bool(parts))
        stop, gap = start + len(word.text), tuple(labels[used : word.start])
        own, used = tuple(labels[max(used, word.start) : word.stop]), word.stop
        if vocabulary.one_by_one == "bars" and parts and "|" not in (word.text, parts[-1].letters):
            words[-1] = words[-1][0], stop
        elif vocabulary.one_by_one != "bars" or word.text != "|":
            words.append((start, stop))
        if vocabulary.wildcard in own:
            parts.append(Part(start, stop, WILDCARD, "wildcard", (), gap, optional=start))
        else:
            parts.append(Part(start, stop, word.text, "spelled", own, gap))
    if labels and not parts:  # Nothing but delimiters.
        parts, used = [Part(0, 0, "", labels=tuple(labels))], len(labels)
    ends = parts[0].gap if parts else (), tuple(labels[used:])
    hypothesis, extents = Hypothesis.decode(best, vocabulary), np.array(words, INT64).reshape(-1, 2)
    return Transcript(joined(spelled), hypothesis, parts, extents, ends)


def _from_text(
    text: str, vocabulary: Vocabulary, best: Array, spoken: Mapping[str, str]
) -> Transcript:
    if not vocabulary.ids:
        raise ValueError(
            "the transcript is text, but there is no vocabulary; pass vocab, or pass ids"
        )
    if typed_one_by_one(text, vocabulary):
        barred = "|" in text.strip("| \r\n") and vocabulary.delimiter is not None
        vocabulary = replace(vocabulary, one_by_one="bars" if barred else "spaces")
    hypothesis = Hypothesis.decode(best, vocabulary)
    speller = Speller.for_model(hypothesis)
    extents, parts = words_and_parts(text, speller, hypothesis, spoken)
    parts = with_labels(text, parts, hypothesis, speller.one_case)
    _require_spellable([part for part in parts if part.optional is None], speller)
    if not vocabulary.marks_words:
        hypothesis = with_word_breaks(hypothesis, parts)

    # No text shows a delimiter at either end, yet some models emit one there.
    gap, typed = vocabulary.gap, "" if vocabulary.for_print else text.strip()
    lead = gap if hypothesis.gap_before(0) or typed.startswith("|") else ()
    final = gap if hypothesis.gap_before(len(hypothesis.words)) or typed.endswith("|") else ()
    words = np.array(extents, INT64).reshape(-1, 2)
    first, last = _parts_within(words, parts).T
    notes = []
    if vocabulary.subwords:
        notes.append(
            "The text was cut into subwords here; pass ids or tokens for the tokenizer's own cut."
        )
    if which := " and a ".join(["leading"] * len(lead) + ["final"] * len(final)):
        notes.append(f"A {which} word delimiter is used, as the model emits it.")
    read = Transcript(text, hypothesis, parts, words[first < last], (lead, final))
    return replace(read, one_case=speller.one_case, notes=tuple(notes))


def _with_ignored(read: Transcript, ignore: Iterable[str], optional: bool) -> Transcript:
    """Mark the model's tags, and the phrases to ignore in both the reference and the hypothesis."""
    phrases = [ignore] if isinstance(ignore, str) else list(ignore)
    if isinstance(ignore, str) or not all(isinstance(phrase, str) for phrase in phrases):
        raise TypeError('ignore has to be a list of words, as in ["um", "uh"]')
    hypothesis, parts = read.hypothesis, list(read.parts)
    if not (phrases or hypothesis.tagged):
        return read
    speller = Speller.for_model(hypothesis)
    wanted = [[part.letters for part in said_as(speller, one, 0, 0, "spelled")] for one in phrases]
    for found in _occurrences(wanted, [part.letters for part in parts] if optional else []):
        for i in (i for i in found if parts[i].optional is None):
            parts[i] = parts[i]._replace(optional=parts[found.start].start)
    read = replace(read, parts=parts)
    ignored = {j for j in hypothesis.tagged if not hypothesis.is_unknown(j)}
    for found in _occurrences(wanted, hypothesis.texts):
        if read.matched.isdisjoint(found):  # Else it is meant, as in "do you know him".
            ignored.update(found)
    return replace(read, ignored=frozenset(ignored))


def _occurrences(phrases: list[list[str]], words: list[str]) -> Iterator[range]:
    """Find phrases among words, whatever their case and punctuation."""
    words, *phrases = ([bare(word).casefold() for word in row] for row in (words, *phrases))
    for phrase, start in product(phrases, range(len(words))):
        if words[start : start + len(phrase)] == phrase:
            yield range(start, start + len(phrase))


def _parts_within(words: Array, parts: Sequence[Part]) -> Array:
    starts = np.array([part.start for part in parts], INT64)
    stops = np.array([part.stop for part in parts], INT64)
    first, last = stops.searchsorted(words[:, 0], "right"), starts.searchsorted(words[:, 1])
    return np.column_stack([first, last])


def _require_spellable(parts: Sequence[Part], speller: Speller) -> None:
    """Refuse a text that is mostly outside the vocabulary, since that is the wrong vocabulary."""
    lacking = [p.letters for p in parts if p.role == "unchecked" and WILDCARD not in p.letters]
    letters = "".join(lacking)
    if 2 * len(lacking) > len(parts) and 2 * len(letters) > sum(len(p.letters) for p in parts):
        missing = [c for c in sorted(set(letters)) if not any(map(speller.has, c + c.swapcase()))]
        raise ValueError(
            f"the vocabulary lacks {quoted(missing or lacking)} (in {quoted(lacking)}), and so "
            "most of the text; pass this model's vocabulary, or write the words as they are said"
        )
