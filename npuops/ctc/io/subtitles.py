"""An alignment as subtitles: cues that end where a reader would pause, in SRT or WebVTT."""

import html
import re
import unicodedata
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import regex

from ..spans import Timing
from ..text.script import bare, ends_sentence
from ..text.spelling import ABBREVIATIONS
from ..text.typed import without_delimiters
from ..text.vocabulary import WILDCARD

_CUE_COLUMNS = 42  # The usual limit of a subtitle's line. A Chinese character fills two.
_CUE_SECONDS = 6.0  # And the usual limit of its time on screen.
_CUE_PAUSE = 0.8  # Seconds. A cue would linger over a longer silence.
_BREAK_COLUMNS = 6  # What a cue gives up to end at a natural break: about a word.
_JOINING = re.compile(
    "and|but|or|so|that|which|who|where|when|while|because|if|to|in|on|at|for|with|from|by",
    re.IGNORECASE,
)
_LEANING = re.compile(
    f"{_JOINING.pattern}|of|than|an?|the|my|your|his|its|our|their", re.IGNORECASE
)
_TITLE = re.compile(r"\W*(capt|col|dr|gen|lt|mrs?|ms|prof|rev|sgt)\.", re.IGNORECASE)
_TRAILING = regex.compile(r"\p{P}*\s*\Z", regex.REVERSE)
_THAI_LEADING_VOWELS = tuple("เแโใไ")


class _Phrase(NamedTuple):
    """A spoken word with the punctuation around it, and a space after it if one was typed."""

    text: str
    start: float
    end: float
    closes: bool  # Whether a cue has to end here.
    abbreviated: bool


def frame_seconds(timing: Timing) -> float:
    """The frames' length, for a format that cannot do without it."""
    if timing.frame_seconds is None:
        raise ValueError(
            "this format holds seconds, and the frames' length is unknown; "
            "give frame_seconds (--frame-seconds), such as 0.02"
        )
    return timing.frame_seconds


def cues(timing: Timing) -> list[tuple[float, float, str]]:
    """Each cue's start, end and text."""
    found, sentence = [], []
    for phrase in _phrases(timing):
        sentence.append(phrase)
        if phrase.closes:
            found += [(cue[0].start, cue[-1].end, _text(cue)) for cue in _split_into_cues(sentence)]
            sentence = []
    return found


def _phrases(timing: Timing) -> Iterator[_Phrase]:
    seconds, words, vocabulary = frame_seconds(timing), timing.words, timing.transcript.vocabulary
    text = without_delimiters(timing.transcript.text, vocabulary)
    edges = timing.transcript.words.tolist()
    # A tag or an ignored word that was not heard stays, with the spoken word beside it.
    unread = {i for passage in timing.transcript.passages for i in passage.reference}
    first_parts = timing.transcript.word_parts[:, 0].tolist()
    kept = [
        n
        for n, word in enumerate(words)
        if word.spoken or first_parts[n] in unread or not word.text.strip(WILDCARD)
    ]
    words, edges = tuple(words[n] for n in kept), [edges[n] for n in kept]
    shown = [
        word.spoken and not (word.heard is not None and not word.text.strip(WILDCARD))
        for word in words
    ]
    for i, (start, end) in enumerate(edges):
        if not shown[i]:
            continue
        last = i + 1 == len(words)
        # Free-standing punctuation goes with the word before it, or else with its line's first.
        before = text[edges[i - 1][1] if i else 0 : start]
        lead = _lines(before)[-1] if not i or len(_lines(before)) > 1 else ""
        after = _lines(text[end : len(text) if last else edges[i + 1][0]])
        if len(after) == 2 and _TITLE.fullmatch(text[start:end]):
            after = [after[0] + " "]  # The line was only wrapped, and the name follows.
        typed = re.sub(r"\s+", " ", lead + text[start:end] + after[0]).lstrip()
        core, marks = bare(text[start:end]), _TRAILING.search(typed)[0]
        abbreviated = marks.strip() == "." and _is_abbreviation(core)
        stops = ends_sentence(marks) and not abbreviated
        shares_frames = not last and shown[i + 1] and words[i + 1].start < words[i].end
        closes = last or len(after) > 1 or not shown[i + 1]
        if not closes and not shares_frames and not abbreviated:
            pause = (words[i + 1].start - words[i].end) * seconds
            closes = stops or "，" in marks or "；" in marks or pause > _CUE_PAUSE
        yield _Phrase(typed, words[i].start * seconds, words[i].end * seconds, closes, abbreviated)


def _lines(text: str) -> list[str]:
    return re.split(r"\r\n|[\n\r\u2028\u2029]", text)


def _is_abbreviation(core: str) -> bool:
    """A title, an initial, or letters with stops between them."""
    initial = len(core) == 1 and core.isupper() and core != "I"
    return core.lower() in ABBREVIATIONS or initial or bool(re.fullmatch(r"(\w\.)+[^\W\d]", core))


def _text(phrases: list[_Phrase]) -> str:
    return "".join(phrase.text for phrase in phrases).strip()


def _columns(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(2 if unicodedata.east_asian_width(char) in ("W", "F") else 1 for char in text)


def _split_into_cues(phrases: list[_Phrase]) -> Iterator[list[_Phrase]]:
    """Cut a sentence into cues within the limits: of even length, and at its natural breaks."""
    columns = np.cumsum([0, *(_columns(phrase.text) for phrase in phrases)]).tolist()
    breaks = [0.0, *(_worth_as_break(a, b) for a, b in pairwise(phrases))]
    # The cheapest way to each word: its cost, and where its last cue starts.
    cheapest = [(0.0, 0)]
    for end in range(1, len(phrases) + 1):
        ways: list[tuple[float, int]] = []
        for start in reversed(range(end)):
            width = columns[end] - columns[start] - phrases[end - 1].text.endswith(" ")
            lasts = phrases[end - 1].end - phrases[start].start
            if ways and (width > _CUE_COLUMNS or lasts > _CUE_SECONDS):
                break
            unused = max(0, _CUE_COLUMNS - width)
            cost = _CUE_COLUMNS / 2 + _BREAK_COLUMNS + unused**2 / _CUE_COLUMNS - breaks[start]
            ways.append((cheapest[start][0] + cost, start))
        cheapest.append(min(ways))
    ends = [len(phrases)]
    while ends[-1]:
        ends.append(cheapest[ends[-1]][1])
    return (phrases[start:end] for start, end in pairwise(reversed(ends)))


def _worth_as_break(before: _Phrase, after: _Phrase) -> float:
    """Say how good a place is for ending a cue, in columns that the cue may fall short for it."""
    word = before.text.strip()
    if before.abbreviated or after.start < before.end or word.endswith(_THAI_LEADING_VOWELS):
        return -(_CUE_COLUMNS**2)
    signs = min((after.start - before.end) / _CUE_PAUSE, 1) + before.text.endswith(" ")
    if not word.endswith(bare(word)[-1:]):
        signs += 2
    elif _LEANING.fullmatch(word):
        signs -= 2
    elif _JOINING.fullmatch(after.text.strip()):
        signs += 1
    return _BREAK_COLUMNS * signs


def _times(start: float, end: float, decimal: str) -> str:
    def clock(seconds: float) -> str:
        whole, milliseconds = divmod(round(seconds * 1000), 1000)
        return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}{decimal}{milliseconds:03}"

    return f"{clock(start)} --> {clock(end)}"


def as_srt(timing: Timing) -> str:
    """The text of an .srt file."""
    return "".join(
        f"{number}\n{_times(start, end, ',')}\n{_without_markup(text)}\n\n"
        for number, (start, end, text) in enumerate(cues(timing), 1)
    )


def _without_markup(line: str) -> str:
    """SRT has no escapes of its own, so only what a player would take for markup gets HTML's."""
    tags = re.sub(r"<(?=[/\w])|(?<=--)>|&(?=#?\w+;)", lambda match: html.escape(match[0]), line)
    return tags.replace("{\\", "&#123;\\")


def as_vtt(timing: Timing) -> str:
    """The text of a .vtt file."""
    return "WEBVTT\n\n" + "".join(
        f"{_times(start, end, '.')}\n{html.escape(text, quote=False)}\n\n"
        for start, end, text in cues(timing)
    )
