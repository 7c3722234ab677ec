"""An edit of what is said, as a change to what was typed: capitals, punctuation and lines stay."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import regex

from .script import ends_sentence, is_unspaced
from .spelling import Part
from .vocabulary import run_together

# Whether new words go with those before them, with those after, or are a sentence of their own.
Leaning = Literal["left", "right", "alone"]

_PAIRS = dict(zip("\"'*_“‘«‹„([{「『（《〈【", "\"'*_”’»›“)]}」』）》〉】", strict=True))
_CLOSERS = frozenset(_PAIRS.values())
_PAUSE_MARKS = regex.compile(r"[,;:，、；：]")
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


class _Gap(NamedTuple):
    """What stands between two words: the first one's punctuation, space, and the second one's."""

    closing: str
    space: str
    opening: str


def _gap(text: str) -> _Gap:
    if spaced := regex.fullmatch(r"(\S*)(\s(?:.*\s)?)(\S*)", text, regex.DOTALL):
        return _Gap(*spaced.groups())
    opening = regex.search(r"[\p{Ps}\p{Pi}]*\Z", text)[0]
    return _Gap(text.removesuffix(opening), "", opening)


@dataclass(frozen=True, eq=False)
class Rewriter:
    """Changes a text in the style in which it was typed."""

    text: str
    parts: Sequence[Part]  # The written ones.
    one_case: bool  # Whether the model's words say nothing about capitals.

    def _typed(self, index: int) -> str:
        return self.text[self.parts[index].start : self.parts[index].end]

    def _edges_before(self, index: int) -> tuple[int, int]:
        """The characters between a part and the one before it."""
        start = self.parts[index - 1].end if index else 0
        return start, self.parts[index].start if index < len(self.parts) else len(self.text)

    def _before(self, index: int) -> str:
        return self.text[slice(*self._edges_before(index))]

    def _starts_sentence(self, index: int) -> bool:
        if index == 0:
            return True
        stopped = ends_sentence(self._typed(index - 1)[-1:] + self._before(index))
        following = self._typed(index)[:1] if index < len(self.parts) else ""
        goes_on = _QUOTED_CRY.search(self._before(index)) and following.islower()
        return stopped and not goes_on and self.parts[index - 1].role != "guessed"

    @cached_property
    def _own_spellings(self) -> dict[str, str]:
        """How the text spells each word inside a sentence, so that names keep their capital."""
        spellings: dict[str, str] = {}
        for i, part in enumerate(self.parts):
            if part.role == "spelled" and self._before(i) == " ":
                typed = self._typed(i)
                if typed.casefold() == part.key.casefold() or not typed.isascii():
                    spellings[part.key] = max(typed, spellings.get(part.key, ""))  # Small wins.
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

    def _styled(self, words: Sequence[tuple[str, bool]], capital: bool) -> str:
        """The model's words, each with whether a space comes before it, in the text's style."""
        text = ""
        for word, spaced in words:
            if self.one_case and self._style == "upper":
                word = word.upper() if self.parts else word
            elif self.one_case and not word.startswith(("<", "[")):
                word = self._own_spellings.get(word, word.lower())
                pronoun = self._style == "sentence" and _PRONOUN.fullmatch(word)
                if pronoun or self._style == "title" or (capital and not text):
                    word = _capitalised(word)
            gap = " " if spaced and text and not run_together(text[-1], word) else ""
            text += gap + word
        curly = self.one_case and "’" in self.text and "'" not in self.text
        return text.replace("'", "’") if curly else text

    def replace(self, first: int, last: int, words: Sequence[tuple[str, bool]]) -> Change:
        """Put other words in the place of some parts."""
        old, starts = self._typed(first), self._starts_sentence(first)
        starts_line = "\n" in self._before(first)
        named = not (old.isupper() or _PRONOUN.fullmatch(old))
        capital = old[:1].isupper() and (starts or starts_line or named)
        start, end = self.parts[first].start, self.parts[last - 1].end
        # Quotes and brackets that open or close among the old words still have their other half.
        inner = _unpaired("".join(self._before(i) for i in range(first + 1, last)))
        opening = "".join(mark for mark in inner if mark in _PAIRS and mark not in _CLOSERS)
        closing = "".join(mark for mark in inner if mark not in opening)
        return Change(start, end, opening + self._styled(words, capital) + closing)

    def insert(self, index: int, words: Sequence[tuple[str, bool]], leaning: Leaning) -> Change:
        """Put words before a part, or after the last one."""
        start, end = self._edges_before(index)
        between, at_end = self.text[start:end], index == len(self.parts)
        if not self.parts:
            return Change(0, 0, self._styled(words, capital=False))
        following = "" if at_end else self._typed(index)
        starts = self._starts_sentence(index) and self._style != "lower"
        if hole := index and _HOLE.search(between):
            capital = starts and ends_sentence(between[: hole.start()])
            return Change(start + hole.start(), start + hole.start(), self._styled(words, capital))

        unstarted = starts and following[:1].islower()
        if leaning == "alone" and starts and not unstarted and ends_sentence(self.text):
            return self._sentence(index, words)
        leans_left = (leaning != "right" and not unstarted) or _CLOSING.match(words[0][0])
        if at_end or (index and leans_left):
            new = self._styled(words, capital=False)
            hyphen = between if between in _HYPHENS else None
            return Change(start, start, (hyphen or self._space(self._typed(index - 1), new)) + new)
        heads_line = following[:1].isupper() and "\n" in between and self._is_common(index)
        new = self._styled(words, capital=starts or heads_line)
        new += between if index and between in _HYPHENS else self._space(new, following)
        if (starts or heads_line) and self._style == "sentence" and self._is_common(index):
            return Change(end, end + 1, new + following[0].lower())
        return Change(end, end, new)

    def _is_common(self, index: int) -> bool:
        """Whether a word owes its capital only to its place."""
        typed, part = self._typed(index), self.parts[index]
        if not self.one_case or part.role != "spelled" or _PRONOUN.fullmatch(typed):
            return False
        return (
            typed == typed.capitalize() and not self._own_spellings.get(part.key, "")[:1].isupper()
        )

    def _space(self, left: str, right: str) -> str:
        return "" if run_together(left[-1:], right[:1]) or _CLOSING.match(right) else " "

    def _sentence(self, index: int, words: Sequence[tuple[str, bool]]) -> Change:
        start, end = self._edges_before(index)
        new, gap = self._styled(words, capital=True), _gap(self.text[start:end])
        if not ends_sentence(new[-1]):
            new += "。" if is_unspaced(new[-1]) else "."
        by_lines = len(self.text.strip().splitlines()) > 1
        line_end = "\r\n" if "\r\n" in self.text else "\n"
        inside_line = 0 < index < len(self.parts) and "\n" not in gap.space
        space = line_end if by_lines and not inside_line else self._space(new, new)
        if index == 0:
            at = int(self.text.startswith("\ufeff"))
            return Change(at, at, new + space)
        return Change(start + len(gap.closing), start + len(gap.closing), space + new)

    def delete(self, first: int, last: int) -> Change:
        """Take some parts out, and make one gap of the two around them."""
        start, end = self._edges_before(first)[0], self._edges_before(last)[1]
        left, right = self._gaps_around(first, last)
        # Quotes and brackets go with the words if both halves are theirs.
        inner = "".join(self._before(i) for i in range(first + 1, last))
        unpaired = _unpaired(left.opening + inner + right.closing)
        opening = "".join(mark for mark in left.opening if mark in unpaired or mark not in _PAIRS)
        closers = "".join(mark for mark in unpaired if mark in _CLOSERS and mark not in opening)
        own = "".join(mark for mark in right.closing if mark in closers or mark not in _CLOSERS)

        at_end, heads_line = last == len(self.parts), "\n" in left.space
        heads_sentence = self._starts_sentence(first)
        if heads_sentence or (heads_line and (at_end or "\n" in right.space)):
            closing = left.closing + closers  # The words' own comma or full stop goes with them.
        elif at_end or (left.closing and ends_sentence(own)):
            closing = _PAUSE_MARKS.sub("", left.closing).rstrip("—–") + own
        else:
            closing = left.closing + (closers if _PAUSE_MARKS.search(left.closing) else own)
        if at_end:
            return Change(start, end, closing + right.space + right.opening)

        space = left.space if first == 0 else self._space_between(first, last, left, right, closing)
        text = closing + space + opening + right.opening
        if self.one_case and (heads_sentence or heads_line) and self._typed(first)[:1].isupper():
            return Change(start, end + 1, text + self.text[end].upper())
        return Change(start, end, text)

    def _gaps_around(self, first: int, last: int) -> tuple[_Gap, _Gap]:
        """A hyphen ties two words, so it stays only if the deleted ones had one on both sides."""
        before, after = self._before(first), self._before(last)
        left, right = _gap(before), _gap(after)
        if first == 0 and not left.space:
            marks = before.lstrip("\ufeff")
            left = _Gap("", before.removesuffix(marks), marks)
        elif before in _HYPHENS:
            left = _Gap("", before if after in _HYPHENS else "", "")
        if last == len(self.parts) and not right.space:
            right = _Gap(after, "", "")
        elif after in _HYPHENS:
            right = _Gap("", "", "")
        return left, right

    def _space_between(self, first: int, last: int, left: _Gap, right: _Gap, closing: str) -> str:
        """The wider of two spaces stays: a line end before a dash, and that before a blank."""
        spaces = left.space, right.space
        wider = max(spaces, key=lambda space: (space.count("\n"), len(space.strip()), bool(space)))
        if all(spaces) or "\n" in wider:
            return wider
        tight = closing.endswith(("—", "–")) or not self._space(
            self._typed(first - 1), self._typed(last)
        )
        return "" if tight else wider


def _capitalised(word: str) -> str:
    return word[:1].upper() + word[1:]


def _unpaired(punctuation: str) -> str:
    """The quotes and brackets whose other half is not in the same punctuation."""
    open_marks: list[str] = []
    for mark in regex.findall(r"\*+|_+|.", punctuation):
        if open_marks and _PAIRS.get(open_marks[-1][0]) == mark[0]:
            open_marks.pop()
        elif mark[0] in _PAIRS or mark[0] in _CLOSERS:
            open_marks.append(mark)
    return "".join(open_marks)
