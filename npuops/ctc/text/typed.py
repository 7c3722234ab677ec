"""Typed text as written words, and as the parts that are said."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Mapping, Sequence
from functools import cache

from .hypothesis import Hypothesis
from .script import FREE_STARS, TYPED_WORD, is_unspaced
from .spelling import SILENT, Part, Pronunciation, Speller, pronunciations, said_as
from .vocabulary import WILDCARD, WORD_START, Vocabulary

Extent = tuple[int, int]  # A first character of the text, and the one after the last.

# Each may hold one more pair of its brackets. A link of Markdown has its target after it.
_BRACKETED = re.compile(
    r"<(?!\s)[^<>\n]+>|\{(?:[^{}]|\{[^{}]*\})++\}"
    r"|\[(?:[^\[\]]|\[[^\[\]]*\])++\](?P<link>\((?:[^()\n]|\([^()\n]*\))++\))?"
)
_MARKUP = re.compile(r"</?(?P<name>[A-Za-z]\w*+)[^<>\n]*>")
_EMPHASIS = re.compile(r"(?<![\w*])(\*{1,3})(?=[^\s*])([^*\n]*[^\s*])\1(?![\w*])")
_BETWEEN_BARS = re.compile(r"[^|\s](?:[^|\n]*[^|\s])?")
_INNER_STOP = re.compile(r"\.(?= +\w|,)")
_FALSE_START = re.compile(r"-(?! *\r?\n)(?=[\s,]|$)")  # As in "dis- disposed".
_BROKEN_WORD = re.compile(r"[-\u00ad] *\r?\n *")
_MOSTLY_TOKENS = 0.8  # Leaves room for slips among phonemes. Few words of a language are tokens.


def typed_one_by_one(text: str, vocabulary: Vocabulary) -> bool:
    """Whether a text is tokens with spaces between them, as phonemes are typed."""
    barred = " | " in text
    if vocabulary.subwords or vocabulary.for_print or not (vocabulary.has_long_tokens or barred):
        return False
    chunks = text.replace("|", " ").split()
    known = sum(chunk in vocabulary.ids or chunk.upper() in vocabulary.ids for chunk in chunks)
    return known >= _MOSTLY_TOKENS * len(chunks) > 0 and not is_unspaced(text)


def words_and_parts(
    text: str, speller: Speller, hypothesis: Hypothesis, spoken: Mapping[str, str]
) -> tuple[list[Extent], list[Part]]:
    """Return the extents of a text that may be words, and its parts. Both are in order."""
    vocabulary = speller.vocabulary
    written = hypothesis.characters  # A sign that the model writes is a character like any other.
    plain = without_delimiters(text, vocabulary)
    plain, bracketed, tags = _without_brackets(plain, speller, written)
    plain, stars = _without_stars(plain, speller, written)
    parts = [*tags, *stars]
    own_words = [(part.start, part.stop) for part in parts]

    pattern = re.compile(r"[^|\s]+|\|") if vocabulary.one_by_one else TYPED_WORD
    matches = list(pattern.finditer(plain))
    written_words = _BETWEEN_BARS.finditer(plain) if vocabulary.one_by_one == "bars" else matches
    words = sorted([*own_words, *(match.span() for match in written_words)])
    if spoken:
        given = list(_spoken_matches(plain, spoken))
        parts += [part for match in given for part in _spoken_parts(match, spoken, speller)]
        matches = list(pattern.finditer(_filled(plain, [match.span() for match in given], " ")))
    parts += _chosen_parts(matches, speller, hypothesis)
    parts.sort(key=lambda part: part.start)
    return words, _with_optional(parts, bracketed)


def _filled(text: str, extents: Sequence[Extent], filler: str) -> str:
    if not extents:
        return text
    chars = list(text)
    for start, stop in extents:
        chars[start:stop] = filler * (stop - start)
    return "".join(chars)


def without_delimiters(text: str, vocabulary: Vocabulary) -> str:
    """Put spaces for the delimiters that people copy from a model's output."""
    bars = vocabulary.one_by_one == "bars"
    for delimiter in "\ufeff", WORD_START, *([] if bars else ["|"]):
        if delimiter in text and delimiter not in vocabulary.alphabet:
            text = re.sub(rf"(?<!<){re.escape(delimiter)}(?!>)", " ", text)
    if bars:  # Those at the ends are not between words.
        text = re.sub(r"^[\s|]+|(?<![\s|])[\s|]+$", lambda match: " " * len(match[0]), text)
    return text


def _without_brackets(
    text: str, speller: Speller, written: str
) -> tuple[str, list[Extent], list[Part]]:
    """Silence brackets, and markup such as <i>this</i>.

    Also return the extents of bracketed text, and a part for each tag that is one of the tokens.
    """
    paired = {"br", *(tag["name"] for tag in _MARKUP.finditer(text) if tag[0].startswith("</"))}
    silent, bracketed, tags = list[Extent](), list[Extent](), list[Part]()
    for match in _BRACKETED.finditer(text):
        start, stop = match.span()
        if match[0][0] in written:
            continue
        if match[0] in speller.vocabulary.ids:
            tags.append(Part(start, stop, match[0], optional=start))
        elif (markup := _MARKUP.fullmatch(match[0])) and markup["name"] in paired:
            silent.append((start, stop))
        else:
            silent += [(start, start + 1), (stop - len(match["link"] or "") - 1, stop)]
            bracketed.append((start, stop))
    text = _filled(text, [(tag.start, tag.stop) for tag in tags], " ")
    return _filled(text, silent, SILENT), bracketed, tags


def _without_stars(text: str, speller: Speller, written: str) -> tuple[str, list[Part]]:
    """Take the wildcards out of a text, and silence the asterisks of **emphasis**."""
    if WILDCARD not in text or WILDCARD in written:
        return text, []
    if speller.stars:
        stars = [match.span() for match in re.finditer(r"(?<!\S)\*+(?!\S)", text)]
    else:
        text = _EMPHASIS.sub(lambda match: match[0].replace(WILDCARD, SILENT), text)
        stars = [match.span() for match in FREE_STARS.finditer(text)]
    parts = [Part(start, stop, WILDCARD, "wildcard", optional=start) for start, stop in stars]
    return _filled(text, stars, " "), parts


def _with_optional(parts: list[Part], bracketed: list[Extent]) -> list[Part]:
    """Mark the parts between brackets as optional, and give the brackets to the outer ones."""
    for start, stop in bracketed:
        first = bisect_right(parts, start, key=lambda part: part.stop)
        last = bisect_left(parts, stop, key=lambda part: part.start)
        for i in range(first, last):
            parts[i] = parts[i]._replace(
                start=min(start, parts[i].start) if i == first else parts[i].start,
                stop=max(stop, parts[i].stop) if i == last - 1 else parts[i].stop,
                optional=start,
            )
    return parts


def _spoken_matches(text: str, spoken: Mapping[str, str]) -> Iterator[re.Match[str]]:
    """Find each key of `spoken` in the text, where it is not just a piece of a word or number."""
    if not isinstance(spoken, Mapping) or not all(
        isinstance(key, str) and key.strip() and isinstance(value, str)
        for key, value in spoken.items()
    ):
        raise TypeError('spoken has to map text to text, as in {"Mr.": "mister"}')

    def continues(inside: str, outside: str) -> bool:
        pair = inside + outside[:1]
        in_number = inside.isdigit() and re.fullmatch(r"[.,:]\d", outside)
        return bool(in_number or (outside and pair.isalnum() and not is_unspaced(pair)))

    longest_first = sorted(spoken, key=len, reverse=True)
    for match in re.finditer("|".join(map(re.escape, longest_first)), text):
        start, stop = match.span()
        before, after = text[max(0, start - 2) : start][::-1], text[stop : stop + 2]
        if not continues(text[start], before) and not continues(text[stop - 1], after):
            yield match


def _spoken_parts(
    match: re.Match[str], spoken: Mapping[str, str], speller: Speller
) -> Pronunciation:
    said = spoken[match[0]]
    if said.strip() == WILDCARD:
        return (Part(*match.span(), match[0], "unchecked"),)
    parts = said_as(speller, said, *match.span(), "spelled")
    if lacking := [part.letters for part in parts if part.role == "unchecked"]:
        raise ValueError(
            f"spoken gives {said!r} for {match[0]!r}, and the vocabulary cannot spell "
            f"{lacking[0]!r}; write it as it is said"
        )
    return parts


def _chosen_parts(
    matches: Sequence[re.Match[str]], speller: Speller, hypothesis: Hypothesis
) -> list[Part]:
    """Return each word's parts. Of several pronunciations, take the one that the model heard."""
    space = " " if speller.vocabulary.marks_words else ""
    heard = space.join(["", *hypothesis.texts, ""])

    @cache
    def chosen(word: str, before: str) -> Pronunciation:
        def evidence(pronunciation: Pronunciation) -> tuple[bool, bool]:
            said = space.join(["", *(part.letters for part in pronunciation), ""])
            return before + said in heard, said in heard

        return max(pronunciations(speller, word), key=evidence)

    parts: list[Part] = []
    for match in matches:
        options, text, offset = pronunciations(speller, match[0]), match.string, match.start()
        before = parts[-1].letters if parts else ""
        for start, stop, letters, role, *_ in (
            chosen(match[0], before) if options[1:] else options[0]
        ):
            start, stop = offset + start, offset + stop
            broken = parts and _BROKEN_WORD.fullmatch(text, parts[-1].stop, start)
            if broken and space + parts[-1].letters + letters + space in heard:
                start, letters = parts[-1].start, parts.pop().letters + letters
            # An abbreviation's stop, and the hyphen of a false start, go wherever the word goes.
            stop += bool((_INNER_STOP if role == "guessed" else _FALSE_START).match(text, stop))
            parts.append(Part(start, stop, letters, role))
    return parts
