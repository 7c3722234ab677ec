"""The graph of a transcript: its labels, and the prices of its states and arcs, in leads."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import groupby, pairwise

import numpy as np

from ..._util.dtypes import INT64, Array
from ..scale import Scale
from ..text.script import ends_sentence
from ..text.spelling import UNSPELLED, Part
from ..text.transcript import Transcript

# For each label that the garbage skips or absorbs: a fifth of what a label of another text costs.
# That is more for subwords, which unlike letters never agree by chance.
_GARBAGE_LETTER, _GARBAGE_SUBWORD = 0.15, 0.3
_NUMBER_FACTOR = 1.3  # A number pays a little more than the garbage, so that it takes no passage.
# To enter or leave the garbage, for each label of a word. Between sentences it outweighs a word
# that agrees by chance. Inside one it keeps a passage from swallowing words up to a slip nearby.
_SENTENCE_ENTRY, _WORD_ENTRY = 0.3, 1.0
# A frame weighs its confidence to this power, so text is cheap to keep where the model guesses.
# Spoken words begin to be lost in noise at a power of 2.
_DOUBT = 4

_TIE = np.finfo(np.float32).eps  # A price that only breaks a tie.
_WILDCARD, _NUMBER = -2, -1  # Labels that index the last two columns of the frames' prices.
# English and Chinese. In another language, a number takes what its neighbours leave.
NUMBER_WORD = re.compile(
    r"zero|oh|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve"
    r"|(thir|four|fif|six|seven|eigh|nine)teen(th)?|(twen|thir|for|fif|six|seven|eigh|nine)t(y|ieth)"
    r"|first|second|third|(four|fif|six|seven|eigh|nin|ten|eleven|twelf)th"
    r"|(hundred|thousand|million|billion)(th)?|point|percent|(dollar|cent|pound|euro)s?"
    r"|[零〇一二两三四五六七八九十百千万亿点]",
    re.IGNORECASE,
)


def garbage_price(transcript: Transcript) -> float:
    """Return what the garbage state pays for a label that it skips or absorbs."""
    return _GARBAGE_SUBWORD if transcript.vocabulary.subwords else _GARBAGE_LETTER


def graph_labels(transcript: Transcript) -> tuple[Array, Array]:
    """Return the labels, without delimiters, and each part's range of them."""
    labels, ranges, start = list[int](), list[tuple[int, int]](), 0
    for part in transcript.parts:
        if part.labels or part.role in UNSPELLED:  # Else it shares the token before.
            start = len(labels)
        if part.role in UNSPELLED:
            labels.append(_WILDCARD if part.role == "wildcard" else _NUMBER)
        elif part.labels != transcript.vocabulary.gap:
            labels += part.labels
        ranges.append((start, len(labels)))
    return np.array(labels, INT64), np.array(ranges, INT64).reshape(-1, 2)


def entry_prices_and_arcs(scale: Scale, ranges: Array, count: int) -> tuple[Array, Array]:
    """Return each position's price to enter or leave the garbage, and the arcs that skip tags."""
    text, parts = scale.transcript.text, scale.transcript.parts
    entries, arcs = np.full(count + 1, np.inf), np.full(count + 1, -1)
    for (before, part), position in zip(pairwise(parts), ranges[1:, 0].tolist(), strict=True):
        in_brackets = part.optional is not None and part.optional == before.optional
        if before.stop <= part.start and not in_brackets:
            between = text[before.stop - 1 : part.start]  # The model may write the full stop.
            stops = "\n" in between or (ends_sentence(between) and before.role != "guessed")
            entries[position] = _SENTENCE_ENTRY if stops else _WORD_ENTRY
    if _SENTENCE_ENTRY not in entries:  # Without punctuation, any word may end a sentence.
        entries[entries == _WORD_ENTRY] = _SENTENCE_ENTRY
    entries[[0, -1]] = _SENTENCE_ENTRY
    for group in optional_groups(parts):
        arcs[ranges[group[-1], 1]] = ranges[group[0], 0]
    return entries * scale.labels_per_word, arcs


def optional_groups(parts: Sequence[Part]) -> list[list[int]]:
    """Return the numbers of the parts in each tag, wildcard or ignored phrase."""
    optional = [i for i, part in enumerate(parts) if part.optional is not None]
    return [list(group) for _, group in groupby(optional, lambda i: parts[i].optional)]


def frame_prices(scale: Scale) -> Array:
    """Return the kernel's table of prices. Speech is paid for at the first frame of each label."""
    emissions, hypothesis = scale.emissions, scale.transcript.hypothesis
    garbage, rows = garbage_price(scale.transcript), len(emissions.top) + 1
    starts, _, stops = hypothesis.word_frames.T

    def inside(starts: Array, stops: Array) -> Array:
        steps = np.bincount(starts, minlength=rows + 1) - np.bincount(stops, minlength=rows + 1)
        return steps[:rows].cumsum() > 0

    speech = np.bincount(hypothesis.starts[hypothesis.is_speech], minlength=rows)
    pause_starts, pause_stops = np.append(0, stops), np.append(starts, rows)
    long = pause_stops - pause_starts >= scale.labels_per_word * scale.frames_per_label
    paused = inside(pause_starts[long], pause_stops[long])
    ignored, is_number = list(scale.transcript.ignored), cache(NUMBER_WORD.fullmatch)
    numbers = [j for j, text in enumerate(hypothesis.texts) if is_number(text)]

    # Even a coin's toss weighs a little, so that the text still lies where it fits best.
    weight = np.append(scale.frame_confidence.clip(0.5) ** _DOUBT, 0)
    blank = np.append((emissions.top - scale.silence) / scale.lead, 0).clip(0, 1)
    blank = np.where(inside(starts[ignored], stops[ignored]), _TIE * speech, blank)
    # Speech is best cut in a pause, and a word is not to be cut at all.
    cut = scale.labels_per_word * (inside(starts + 1, stops) + garbage * ~paused)
    start = scale.labels_per_word * ~inside(starts, starts + 1)
    # A * is garbage that is free to enter, and wins a tie with it. Numbers prefer number words.
    wildcard = garbage * speech * (1 - _TIE)
    number = np.where(inside(starts[numbers], stops[numbers]), -speech, speech) + paused
    number = _NUMBER_FACTOR * garbage * number
    if any(part.role == "unchecked" for part in scale.transcript.parts):
        spelled = list(scale.transcript.matched)  # As "million" is in "$5 million".
        number = np.where(inside(starts[spelled], stops[spelled]), speech, number)
    columns = blank * weight, garbage * speech, cut * weight, start * weight, weight
    return np.column_stack([*columns, wildcard * weight, number * weight])
