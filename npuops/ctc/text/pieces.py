"""Parts as labels. Where a text has several spellings, the model's own is taken."""

import unicodedata
from collections.abc import Sequence
from functools import cache, partial

from rapidfuzz.distance import Levenshtein

from .script import is_unspaced
from .spelling import Part
from .vocabulary import SPECIAL, Unit, Vocabulary, run_together


def with_labels(
    parts: Sequence[Part], vocabulary: Vocabulary, heard: Sequence[Unit], labels: Sequence[int]
) -> list[Part]:
    """Give each part its labels. `heard` holds the units of `labels`, the model's reading."""
    keys = [unicodedata.normalize("NFC", part.key) for part in parts]
    optional = _optional_delimiters(keys, vocabulary)
    has_choice = vocabulary.has_long_tokens or (any(optional) and vocabulary.delimiter in labels)
    partners = _partners(keys, heard) if has_choice else {}
    own = _own_labels(keys, partners, heard, labels)
    # A word that the model spells in a way of its own is likely to be spelled so elsewhere.
    usual = {keys[i]: found for i, found in own.items() if not is_unspaced(keys[i])}
    spell = cache(partial(_spell, vocabulary))

    def heard_delimiter(i: int) -> bool:
        j = partners.get(i, partners.get(i - 1, -2) + 1)
        return 0 < j < len(heard) and labels[heard[j].first - 1] == vocabulary.delimiter

    result = []
    for i, (start, end, key, role, *_) in enumerate(parts):
        found = None
        if role in ("spelled", "guessed"):
            found = own[i] if i in own else usual.get(keys[i]) or spell(key)
            role = "unchecked" if found is None else role
        delimited = heard_delimiter(i) if optional[i] else True
        found = (vocabulary.wildcard,) if found is None else found
        result.append(Part(start, end, keys[i], role, found, delimited))
    return result


def _optional_delimiters(keys: list[str], vocabulary: Vocabulary) -> list[bool]:
    """For each part, whether the model is free to put a delimiter before it or not."""
    if vocabulary.one_by_one:
        return [vocabulary.one_by_one == "spaces"] * len(keys)
    return list(map(run_together, ["", *keys], keys))


def _partners(keys: list[str], heard: Sequence[Unit]) -> dict[int, int]:
    """For each part, the heard unit in its place, if there is one."""
    changes = Levenshtein.opcodes(keys, [unit.text for unit in heard], score_hint=64)
    return {
        i: j
        for change in changes
        for i, j in zip(
            range(change.src_start, change.src_end),
            range(change.dest_start, change.dest_end),
            strict=False,
        )
    }


def _own_labels(
    keys: list[str], partners: dict[int, int], heard: Sequence[Unit], labels: Sequence[int]
) -> dict[int, tuple[int, ...]]:
    """The model's labels for each part that it read. One token may spell several characters."""
    own = {}
    for i, j in partners.items():
        if j and heard[j].first < heard[j - 1].last:
            continue
        count = 1
        while j + count < len(heard) and heard[j + count].first < heard[j + count - 1].last:
            count += 1
        if keys[i : i + count] == [unit.text for unit in heard[j : j + count]]:
            own[i] = tuple(labels[heard[j].first : heard[j + count - 1].last])
            own.update(dict.fromkeys(range(i + 1, i + count), ()))
    return own


def _spell(vocabulary: Vocabulary, key: str) -> tuple[int, ...] | None:
    if vocabulary.one_by_one == "bars" and key == "|" and vocabulary.delimiter is not None:
        return (vocabulary.delimiter,)
    if key in vocabulary.ids and (vocabulary.one_by_one or SPECIAL.fullmatch(key)):
        return (vocabulary.ids[key],)
    if not vocabulary.subwords:
        ways = [key]
    elif is_unspaced(key):
        ways = [key, f" {key}"]
    else:
        ways = [f" {key}"] if key.isalnum() else [f" {key}", key]
    return next(filter(None, (fewest_pieces(way.encode(), vocabulary) for way in ways)), None)


def fewest_pieces(text: bytes, vocabulary: Vocabulary) -> tuple[int, ...]:
    """The fewest labels that spell some text, or none if no labels do."""
    pieces = vocabulary.pieces
    # For each place that pieces reach: their number, and where the last one starts.
    reached = {0: (0, 0)}
    for end in range(1, len(text) + 1):
        ways = [
            (reached[start][0] + 1, start)
            for start in range(max(0, end - vocabulary.longest_piece), end)
            if start in reached and text[start:end] in pieces
        ]
        if ways:
            reached[end] = min(ways)
    labels, end = [], len(text) if len(text) in reached else 0
    while end:
        start = reached[end][1]
        labels.append(pieces[text[start:end]])
        end = start
    return tuple(reversed(labels))
