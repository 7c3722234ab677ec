"""Parts as labels. Where a text has several spellings, the model's own is taken."""

from collections.abc import Sequence
from functools import lru_cache

from rapidfuzz.distance import Levenshtein

from .hypothesis import Hypothesis
from .script import differ_only_in_case, is_unspaced, run_together
from .spelling import UNSPELLED, Part
from .vocabulary import SPECIAL, Vocabulary


def with_labels(
    text: str, parts: Sequence[Part], hypothesis: Hypothesis, one_case: bool
) -> list[Part]:
    """Give each part its labels, and the delimiter before it."""
    vocabulary, texts = hypothesis.vocabulary, hypothesis.texts
    letters = [part.letters for part in parts]
    partners = _partners(letters, texts)
    for i, j in partners.items() if one_case else ():
        # Case is not a matter of single letters: in Turkish, I is the capital of a dotless i.
        typed = text[parts[i].start : parts[i].stop]
        if not (typed + texts[j]).isascii() and differ_only_in_case(typed, texts[j]):
            letters[i] = texts[j]
    own = _own_labels(letters, partners, hypothesis) if vocabulary.has_long_tokens else {}
    # A word that the model spells in a way of its own is likely to be spelled so elsewhere.
    usual = {letters[i]: labels for i, labels in own.items() if not is_unspaced(letters[i])}

    def gap(i: int) -> tuple[int, ...]:
        if vocabulary.one_by_one == "bars":
            return ()  # The delimiters are parts themselves.
        if not (vocabulary.one_by_one or run_together(letters[i - 1], letters[i])):
            return vocabulary.gap
        # No typed space says whether the model puts a delimiter here.
        return hypothesis.gap_before(partners.get(i, partners.get(i - 1, -1) + 1))

    result = []
    for i, (start, stop, _, role, _, _, optional, *_) in enumerate(parts):
        labels: tuple[int, ...] = ()
        if role not in UNSPELLED:
            labels = own[i] if i in own else usual.get(letters[i]) or _spell(vocabulary, letters[i])
            role = role if labels or i in own else "unchecked"
        result.append(Part(start, stop, letters[i], role, labels, gap(i), optional))
    return result


def _partners(reference: list[str], hypothesis: list[str]) -> dict[int, int]:
    """Map each word of the reference to the word of the hypothesis in its place, if it has one."""
    partners: dict[int, int] = {}
    for block in Levenshtein.opcodes(reference, hypothesis, score_hint=1):
        sides = range(block.src_start, block.src_end), range(block.dest_start, block.dest_end)
        partners.update(zip(*sides, strict=False))
    return partners


def _own_labels(
    letters: list[str], partners: dict[int, int], hypothesis: Hypothesis
) -> dict[int, tuple[int, ...]]:
    """Return the model's labels for each part that it read. A token may spell several parts."""
    own, words = {}, hypothesis.words
    for i, j in partners.items():
        if hypothesis.shares_token(j):
            continue
        count = 1
        while hypothesis.shares_token(j + count):
            count += 1
        if letters[i : i + count] == hypothesis.texts[j : j + count]:
            own[i] = tuple(hypothesis.labels[words[j].start : words[j + count - 1].stop])
            own.update(dict.fromkeys(range(i + 1, i + count), ()))
    return own


@lru_cache(maxsize=2**16)
def _spell(vocabulary: Vocabulary, word: str) -> tuple[int, ...]:
    if vocabulary.one_by_one == "bars" and word == "|":
        return vocabulary.gap
    if word in vocabulary.ids and (vocabulary.one_by_one or SPECIAL.fullmatch(word)):
        return (vocabulary.ids[word],)
    marked = f"{word} " if vocabulary.style == "subword-nmt" else f" {word}"
    if not vocabulary.subwords:
        ways = [word]
    elif is_unspaced(word):
        ways = [word, marked]
    else:
        ways = [marked] if word.isalnum() else [marked, word]
    return next(filter(None, (_fewest_pieces(way.encode(), vocabulary) for way in ways)), ())


def _fewest_pieces(text: bytes, vocabulary: Vocabulary) -> tuple[int, ...]:
    """Return the fewest labels that spell some text, or none if no labels do."""
    pieces = vocabulary.pieces
    # For each place that pieces reach: their number, and where the last one starts.
    reached = {0: (0, 0)}
    for stop in range(1, len(text) + 1):
        ways = [
            (reached[start][0] + 1, start)
            for start in range(max(0, stop - vocabulary.longest_piece), stop)
            if start in reached and text[start:stop] in pieces
        ]
        if ways:
            reached[stop] = min(ways)
    labels, stop = [], len(text) if len(text) in reached else 0
    while stop:
        start = reached[stop][1]
        labels.append(pieces[text[start:stop]])
        stop = start
    return tuple(reversed(labels))
