"""An edit of what is said, as a change to what was typed: capitals, punctuation and lines stay."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import regex

from .script import ends_sentence, is_unspaced, lower, run_together, upper
from .spelling import Part
from .vocabulary import Word

# Whether new words go with those before them, with those after, or are a sentence of their own.
Side = Literal["left", "right", "alone"]

_PAIRS = dict(zip("\"'*_“‘«‹„([{「『（《〈【", "\"'*_”’»›“)]}」』）》〉】", strict=True))
_MARK = regex.compile(r"<[^<>]+>|\*+|_+|\s+|.")  # A tag of markup is one mark.
_OPENER = regex.compile(r"[\p{Ps}\p{Pi}]|<\w")
_PAUSE = regex.compile(r"[,;:，、；：—–]")
_CLOSING = regex.compile(r"[,.;:!?)]|'(?:s|t|d|m|ll|re|ve)?$", regex.IGNORECASE)
_QUOTED_CRY = regex.compile(r"[?!][\"'”’»]")  # As before "said he".
_HYPHENS = ("-", "‐", "‑", "/")
# Where a word was taken out and its spaces were left: "young , sir", or "an  disposed".
_HOLE = regex.compile(r"(?<=^ )(?= \Z|[,.;:!?)\]”’]|-\Z)|(?<=^-|[(\[“‘])(?= \Z)")
_PRONOUN = regex.compile(r"i(?:['’]\w+)?", regex.IGNORECASE)


class Change(NamedTuple):
    """Some characters of a text, and what takes their place."""

    start: int
    end: int
    text: str


class _Separator(NamedTuple):
    """What stands between two words: the first one's marks, space, and the second one's marks."""

    closing: list[str]
    space: str
    opening: list[str]


def _separator(text: str) -> _Separator:
    marks = _MARK.findall(text)
    spaces = [n for n, mark in enumerate(marks) if mark.isspace()]
    start = stop = len(marks)
    if spaces:
        start, stop = spaces[0], spaces[-1] + 1
    while not spaces and start and _OPENER.match(marks[start - 1]):
        start = stop = start - 1
    return _Separator(marks[:start], "".join(marks[start:stop]), marks[stop:])


@dataclass(frozen=True, eq=False)
class Rewriter:
    """Changes a text in the style in which it was typed."""

    text: str
    parts: Sequence[Part]
    one_case: bool  # Whether the model's words say nothing about capitals.

    def _typed(self, index: int) -> str:
        return self.text[self.parts[index].start : self.parts[index].stop]

    def _bounds_before(self, index: int) -> tuple[int, int]:
        """The characters between a part and the one before it."""
        start = self.parts[index - 1].stop if index else 0
        return start, self.parts[index].start if index < len(self.parts) else len(self.text)

    def _before(self, index: int) -> str:
        return self.text[slice(*self._bounds_before(index))]

    def _starts_sentence(self, index: int) -> bool:
        if index == 0:
            return True
        if not self.parts[index - 1].spoken and self.parts[index - 1].optional is not None:
            return self._starts_sentence(index - 1)
        stopped = ends_sentence(self._typed(index - 1)[-1:] + self._before(index))
        following = self._typed(index)[:1] if index < len(self.parts) else ""
        goes_on = _QUOTED_CRY.search(self._before(index)) and following.islower()
        return stopped and not goes_on and self.parts[index - 1].role != "guessed"

    @cached_property
    def _casing_by_word(self) -> dict[str, str]:
        """How the text spells each word inside a sentence, so that names keep their capital."""
        spellings: dict[str, str] = {}
        for i, part in enumerate(self.parts):
            if part.role == "spelled" and self._before(i) == " ":
                typed = self._typed(i)
                if typed.casefold() == part.letters.casefold() or not typed.isascii():
                    spellings[part.letters] = max(
                        typed, spellings.get(part.letters, "")
                    )  # Small wins.
        return spellings

    @cached_property
    def _style(self) -> Literal["upper", "title", "sentence", "lower"]:
        typed = [self._typed(i) for i in range(len(self.parts))]
        cased = [word for word in typed if word.lower() != word.upper()]
        if self.text == self.text.upper():
            return "upper" if cased or not self.text.strip() else "sentence"
        if sum(map(str.isupper, cased)) > max(2, len(cased) / 2):
            return "upper"
        if len(cased) > 2 and all(word[0].isupper() for word in cased):
            return "title"
        capitals = any(word[0].isupper() for word in cased)
        return "sentence" if capitals or ends_sentence(self.text) else "lower"

    @cached_property
    def _is_turkish(self) -> bool:
        return not {"İ", "ı"}.isdisjoint(self.text + "".join(part.letters for part in self.parts))

    def _styled(self, words: Sequence[Word], capital: bool) -> str:
        """Return some of the model's words in the text's style."""
        text, turkish = "", self._is_turkish
        for word, _, _, spaced in words:
            if self.one_case and self._style == "upper":
                word = upper(word, turkish) if self.parts else word
            elif self.one_case:
                word = self._casing_by_word.get(word, lower(word, turkish))
                pronoun = self._style == "sentence" and _PRONOUN.fullmatch(word)
                if pronoun or self._style == "title" or (capital and not text):
                    word = upper(word[:1], turkish) + word[1:]
            gap = " " if spaced and text and not run_together(text[-1], word) else ""
            text += gap + word
        curly = self.one_case and "’" in self.text and "'" not in self.text
        return text.replace("'", "’") if curly else text

    def replace(self, first: int, last: int, words: Sequence[Word]) -> Change:
        """Put other words in the place of some parts."""
        old, starts = self._typed(first), self._starts_sentence(first)
        starts_line = "\n" in self._before(first)
        named = not (old.isupper() or _PRONOUN.fullmatch(old))
        capital = old[:1].isupper() and (starts or starts_line or named)
        start, end = self.parts[first].start, self.parts[last - 1].stop
        opening, closing = self._unpaired(first, last, [], [])
        return Change(start, end, "".join([*opening, self._styled(words, capital), *closing]))

    def _unpaired(
        self, first: int, last: int, before: list[str], after: list[str]
    ) -> tuple[list[str], list[str]]:
        """Return the quotes, brackets and tags of some parts whose other halves lie outside."""
        inner = [_separator(self._before(i)) for i in range(first + 1, last)]
        opened, closed = list[str](), list[str]()
        for gap in [_Separator([], "", before), *inner, _Separator(after, "", [])]:
            for mark in gap.closing:
                if opened and _closer(opened[-1]) == mark:
                    opened.pop()
                elif mark[0] in _PAIRS.values() or len(mark) > 1:
                    closed.append(mark)
            opened += filter(_closer, gap.opening)
        return opened, closed

    def insert(self, index: int, words: Sequence[Word], side: Side) -> Change:
        """Put words before a part, or after the last one."""
        start, end = self._bounds_before(index)
        between, at_end = self.text[start:end], index == len(self.parts)
        if not self.parts:
            return Change(0, 0, self._styled(words, capital=False))
        following = "" if at_end else self._typed(index)
        starts = self._starts_sentence(index) and self._style != "lower"
        if hole := index and _HOLE.search(between):
            capital = starts and ends_sentence(between[: hole.start()])
            return Change(start + hole.start(), start + hole.start(), self._styled(words, capital))

        unstarted = starts and following[:1].islower()
        if side == "alone" and starts and not unstarted and ends_sentence(self.text):
            return self._sentence(index, words)
        leans_left = (side != "right" and not unstarted) or _CLOSING.match(words[0].text)
        if at_end or (index and leans_left):
            new = self._styled(words, capital=False)
            hyphen = between if between in _HYPHENS else None
            return Change(start, start, (hyphen or self._space(self._typed(index - 1), new)) + new)
        heads_line = (
            following[:1].isupper() and "\n" in between and self._has_capital_by_position(index)
        )
        new = self._styled(words, capital=starts or heads_line)
        new += between if index and between in _HYPHENS else self._space(new, following)
        if (
            (starts or heads_line)
            and self._style == "sentence"
            and self._has_capital_by_position(index)
        ):
            return Change(end, end + 1, new + following[0].lower())
        return Change(end, end, new)

    def _has_capital_by_position(self, index: int) -> bool:
        """Whether a word owes its capital only to its place."""
        typed, part = self._typed(index), self.parts[index]
        if not self.one_case or part.role != "spelled" or _PRONOUN.fullmatch(typed):
            return False
        return (
            typed == typed.capitalize()
            and not self._casing_by_word.get(part.letters, "")[:1].isupper()
        )

    def _space(self, left: str, right: str) -> str:
        return "" if run_together(left[-1:], right[:1]) or _CLOSING.match(right) else " "

    def _sentence(self, index: int, words: Sequence[Word]) -> Change:
        start, end = self._bounds_before(index)
        new, gap = self._styled(words, capital=True), _separator(self.text[start:end])
        if not ends_sentence(new[-1]):
            new += "。" if is_unspaced(new[-1]) else "."
        by_lines = len(self.text.strip().splitlines()) > 1
        line_end = "\r\n" if "\r\n" in self.text else "\n"
        inside_line = 0 < index < len(self.parts) and "\n" not in gap.space
        space = line_end if by_lines and not inside_line else self._space(new, new)
        if index == 0:
            at = int(self.text.startswith("\ufeff"))
            return Change(at, at, new + space)
        start += len("".join(gap.closing))
        return Change(start, start, space + new)

    def delete(self, first: int, last: int) -> Change:
        """Take some parts out, and make one gap of the two around them."""
        start, end = self._bounds_before(first)[0], self._bounds_before(last)[1]
        left, right = self._separators_around(first, last)
        # The words take their own marks with them, but for pauses and for halves of a pair.
        opening, closers = self._unpaired(first, last, left.opening, right.closing)
        opening = [mark for mark in left.opening if mark in "¿¡—–"] + opening
        pauses = [mark for mark in right.closing if _PAUSE.match(mark) or ends_sentence(mark)]
        own = [mark for mark in closers if mark not in right.closing]
        own += [mark for mark in right.closing if mark in closers or mark in pauses]

        at_end, heads_line = last == len(self.parts), "\n" in left.space
        heads_sentence = self._starts_sentence(first)
        if heads_sentence or (heads_line and (at_end or "\n" in right.space)):
            closing = left.closing + closers  # The words' own comma or full stop goes with them.
        elif at_end or (left.closing and any(map(ends_sentence, pauses))):
            closing = [mark for mark in left.closing if not _PAUSE.match(mark)] + own
        else:
            closing = left.closing + (closers if any(map(_PAUSE.match, left.closing)) else own)
        if at_end:
            return Change(start, end, "".join([*closing, right.space, *right.opening]))

        space = self._space_between(first, last, left, right, closing) if first else left.space
        text = "".join([*closing, space, *opening, *right.opening])
        if self.one_case and (heads_sentence or heads_line) and self._typed(first)[:1].isupper():
            return Change(start, end + 1, text + self.text[end].upper())
        return Change(start, end, text)

    def _separators_around(self, first: int, last: int) -> tuple[_Separator, _Separator]:
        """A hyphen ties two words, so it stays only if the deleted ones had one on both sides."""
        before, after = self._before(first), self._before(last)
        left, right = _separator(before), _separator(after)
        if first == 0 and not left.space:
            marks = before.lstrip("\ufeff")
            left = _Separator([], before.removesuffix(marks), _MARK.findall(marks))
        elif before in _HYPHENS:
            left = _Separator([], before if after in _HYPHENS else "", [])
        if last == len(self.parts) and not right.space:
            right = _Separator(_MARK.findall(after), "", [])
        elif after in _HYPHENS:
            right = _Separator([], "", [])
        return left, right

    def _space_between(
        self, first: int, last: int, left: _Separator, right: _Separator, closing: list[str]
    ) -> str:
        """Keep the stronger of two separators: a line end, or else a dash, or else a space."""
        spaces = left.space, right.space
        wider = max(spaces, key=lambda space: (space.count("\n"), len(space.strip()), bool(space)))
        if all(spaces) or "\n" in wider:
            return wider
        after_dash = closing[-1:] in (["—"], ["–"])
        return (
            wider
            if self._space(self._typed(first - 1), self._typed(last)) and not after_dash
            else ""
        )


def _closer(mark: str) -> str:
    """Return what closes a quote, a bracket or a tag, or nothing for any other mark."""
    if tag := regex.match(r"<(\w+)", mark):
        return f"</{tag[1]}>"
    return _PAIRS.get(mark[0], "") * len(mark)
