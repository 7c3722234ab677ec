"""Typed text as written words, and as the parts that are said."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache

from .script import WORD, is_unspaced
from .spelling import Part, Reading, Speller
from .vocabulary import WILDCARD, WORD_START, Vocabulary

Stretch = tuple[int, int]  # Of the text.

_EMPHASIS = re.compile(r"(?<![\w*])(\*{1,3})(?=[^\s*])([^*\n]*[^\s*])\1(?![\w*])")
_TAG = re.compile(r"</?(?P<name>[A-Za-z]\w{0,20})\b[^<>\n]{0,200}>")
_BETWEEN_BARS = re.compile(r"[^|\s](?:[^|\n]*[^|\s])?")
_INNER_STOP = re.compile(r"\.(?= +\w|,)")
_BROKEN_WORD = re.compile(r"[-\u00ad] *\r?\n *")
_SILENT_STAR = "⁎"  # Stands in for the asterisks of **emphasis**, which are punctuation.
_MOSTLY_TOKENS = 0.8


def typed_one_by_one(text: str, vocabulary: Vocabulary) -> bool:
    """Whether a text is tokens with spaces between them, as phonemes are typed."""
    barred = " | " in text
    if vocabulary.subwords or vocabulary.for_print or not (vocabulary.has_long_tokens or barred):
        return False
    chunks = text[:10_000].replace("|", " ").split()
    known = sum(chunk in vocabulary.ids or chunk.upper() in vocabulary.ids for chunk in chunks)
    return known >= _MOSTLY_TOKENS * len(chunks) > 0 and not is_unspaced(text[:10_000])


def words_and_parts(
    text: str, speller: Speller, spoken: Mapping[str, str]
) -> tuple[list[Stretch], list[Part]]:
    """The stretches of a text that may be words, and its parts. Both are in order."""
    plain, stars = _without_marks(text, speller)
    parts = [Part(*star, WILDCARD, "wildcard") for star in stars]
    if speller.vocabulary.one_by_one == "bars":
        words = [match.span() for match in _BETWEEN_BARS.finditer(plain)]
        pattern = re.compile(r"[^|\s]+|\|")
    else:
        words, pattern = [], re.compile(r"\S+") if speller.vocabulary.one_by_one else WORD
    matches = list(pattern.finditer(plain))
    words = words or [match.span() for match in matches]

    if spoken:
        given = list(_spoken_matches(plain, spoken))
        parts += [part for match in given for part in _said_as(match, spoken, speller)]
        matches = list(pattern.finditer(_blanked(plain, [match.span() for match in given])))
    parts += _chosen_parts(matches, speller)
    if stars or spoken:
        parts.sort(key=lambda part: part.start)
    if _SILENT_STAR in speller.set_aside:
        del speller.set_aside[_SILENT_STAR]
        speller.set_aside[WILDCARD] = None
    return sorted(words + stars), parts


def _without_marks(text: str, speller: Speller) -> tuple[str, list[Stretch]]:
    """The text, at the same offsets, with spaces for delimiters and wildcards; and the latter."""
    vocabulary = speller.vocabulary
    bars = vocabulary.one_by_one == "bars"
    gaps = "\ufeff" + WORD_START + ("" if bars or speller.has("|") else "|")
    plain = re.sub(f"[{gaps}]", " ", text)
    if bars:  # Those at the ends are not between words.
        plain = re.sub(r"^[\s|]+|(?<![\s|])[\s|]+$", lambda match: " " * len(match[0]), plain)
    if "<" in plain and not speller.has("<"):
        plain = _without_tags(plain)
    if WILDCARD not in plain:
        return plain, []
    if any(WILDCARD in unit.text for unit in speller.heard):
        return plain, []  # The model reads it, so it is a character.
    if vocabulary.writes_stars:
        stars = [match.span() for match in re.finditer(r"(?<!\S)\*+(?!\S)", plain)]
    else:
        plain = _EMPHASIS.sub(lambda match: match[0].replace(WILDCARD, _SILENT_STAR), plain)
        stars = [match.span() for match in re.finditer(r"\*+", plain)]
    return _blanked(plain, stars), stars


def _without_tags(text: str) -> str:
    """Markup such as <i>this</i>, as punctuation of the same length. A lone <noise> is a word."""
    names = {"br", *(tag["name"] for tag in _TAG.finditer(text) if tag[0].startswith("</"))}
    return _TAG.sub(
        lambda tag: ">".rjust(len(tag[0]), "<") if tag["name"] in names else tag[0], text
    )


def _blanked(text: str, stretches: Sequence[Stretch]) -> str:
    chars = list(text)
    for start, end in stretches:
        chars[start:end] = " " * (end - start)
    return "".join(chars)


def _spoken_matches(text: str, spoken: Mapping[str, str]) -> Iterator[re.Match[str]]:
    """Each key of `spoken` in the text, where it is not just a part of a word or a number."""
    if not isinstance(spoken, Mapping) or not all(
        isinstance(key, str) and key.strip() and isinstance(value, str)
        for key, value in spoken.items()
    ):
        raise TypeError('spoken has to map text to text, as in {"Mr.": "mister"}')
    keys = sorted(spoken, key=len, reverse=True)

    def continues(inside: str, outside: str) -> bool:
        if inside.isdigit() and re.fullmatch(r"[.,:]\d", outside):
            return True
        return (
            (inside + outside[:1]).isalnum()
            and bool(outside)
            and not (is_unspaced(inside + outside[0]))
        )

    for match in re.finditer("|".join(map(re.escape, keys)), text):
        start, end = match.span()
        before, after = text[max(0, start - 2) : start][::-1], text[end : end + 2]
        if not continues(text[start], before) and not continues(text[end - 1], after):
            yield match


def _said_as(match: re.Match[str], spoken: Mapping[str, str], speller: Speller) -> Reading:
    said = spoken[match[0]]
    if said.strip() == WILDCARD:
        return (Part(*match.span(), match[0], "unchecked"),)
    parts = speller.said_as(said, *match.span(), "spelled")
    if lacking := [part.key for part in parts if part.role == "unchecked"]:
        raise ValueError(
            f"spoken gives {said!r} for {match[0]!r}, and the vocabulary cannot spell "
            f"{lacking[0]!r}; write it as it is said"
        )
    return parts


def _chosen_parts(matches: Sequence[re.Match[str]], speller: Speller) -> list[Part]:
    """Each word's parts. Of several readings, the one that the model heard is taken."""
    space = " " if speller.vocabulary.marks_words else ""
    heard = space.join(["", *(unit.text for unit in speller.heard), ""])
    readings_of = cache(speller.readings)

    @cache
    def chosen(word: str, before: str) -> Reading:
        def evidence(reading: Reading) -> tuple[bool, bool]:
            said = space.join(["", *(part.key for part in reading), ""])
            return before + said in heard, said in heard

        return max(readings_of(word), key=evidence)

    parts: list[Part] = []
    for match in matches:
        readings, at = readings_of(match[0]), match.start()
        before = parts[-1].key if parts else ""
        for start, end, key, role, *_ in chosen(match[0], before) if readings[1:] else readings[0]:
            part = Part(at + start, at + end, key, role)
            if role == "guessed" and _INNER_STOP.match(match.string, part.end):
                part = part._replace(end=part.end + 1)  # The stop is the abbreviation's own.
            broken = parts and _BROKEN_WORD.fullmatch(match.string, parts[-1].end, part.start)
            if broken and space + parts[-1].key + key + space in heard:
                first = parts.pop()
                part = part._replace(start=first.start, key=first.key + key)
            parts.append(part)
    return parts
