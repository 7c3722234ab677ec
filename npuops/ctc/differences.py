"""Where the words of the reference differ from those of the hypothesis."""

import re
from collections.abc import Iterator
from itertools import pairwise

from rapidfuzz.distance import Levenshtein

from .scale import CONTEXT_WORDS
from .spans import Timing
from .text.transcript import Difference, Transcript

_PLAIN_GAP = re.compile(r"[ \t-]*")


def word_differences(timing: Timing) -> Iterator[Difference]:
    """Yield each run of word errors, outside the passages, wildcards and optional words."""
    transcript = timing.transcript
    parts, count = transcript.parts, len(transcript.hypothesis.words)
    settled = [*transcript.passages, *transcript.absorbed]
    settled += [
        Difference(range(i, i + 1), part.heard)
        for i, part in enumerate(parts)
        if part.heard is not None
    ]
    settled.sort(key=lambda one: (one.reference.start, one.reference.stop, one.hypothesis.start))
    i = j = 0
    for reference, heard in [*settled, (range(len(parts), len(parts)), range(count, count))]:
        yield from _between(timing, range(i, reference.start), range(j, max(j, heard.start)))
        i, j = reference.stop, max(j, heard.stop)


def _between(timing: Timing, reference: range, heard: range) -> Iterator[Difference]:
    parts, hypothesis = timing.transcript.parts, timing.transcript.hypothesis
    spoken = [i for i in reference if parts[i].spoken]
    letters, texts = [parts[i].letters for i in spoken], hypothesis.texts[heard.start : heard.stop]
    if letters == texts:
        return

    def at_the_same_time(i: int, j: int) -> bool:
        """Whether two equal words are one. In another text, some are equal by chance."""
        frames, before, after = timing.part_frames, i - CONTEXT_WORDS, i + CONTEXT_WORDS
        start = frames[before, 0] if before >= 0 else 0
        stop = frames[after, 1] if after < len(frames) else len(timing.states)
        return bool(start <= hypothesis.word_frames[j, 1] < stop)

    a = b = 0
    for match in Levenshtein.editops(letters, texts, score_hint=1).as_matching_blocks():
        if match.size and not at_the_same_time(spoken[match.a], heard[match.b]):
            continue
        if match.a > a:
            yield from _by_phrase(timing, spoken[a : match.a], heard[b : match.b])
        elif match.b > b:
            place = spoken[a] if a < len(spoken) else spoken[-1] + 1 if spoken else reference.start
            yield Difference(range(place, place), heard[b : match.b])
        a, b = match.a + match.size, match.b + match.size


def _by_phrase(timing: Timing, members: list[int], heard: range) -> Iterator[Difference]:
    """Cut a difference at the tags, punctuation and line ends in it, so that edits keep those."""
    text, parts = timing.transcript.text, timing.transcript.parts
    start, first_heard = members[0], heard.start
    for passed, (before, i) in enumerate(pairwise(members), 1):
        plain = _PLAIN_GAP.fullmatch(text[parts[before].stop : parts[i].start])
        if i == before + 1 and (plain or not heard):
            continue
        cut = heard.start + passed
        if len(members) != len(heard):
            middle = (timing.part_frames[before, 1] + timing.part_frames[i, 0]) // 2
            cut = timing.transcript.hypothesis.words_between(0, middle).stop
        cut = min(max(cut, first_heard), heard.stop)
        yield Difference(range(start, before + 1), range(first_heard, cut))
        start, first_heard = i, cut
    yield Difference(range(start, members[-1] + 1), range(first_heard, heard.stop))


def widened(transcript: Transcript, difference: Difference, tokens: bool) -> Difference:
    """Widen a difference to whole typed words, as where `spoken` gives several parts for one.

    With `tokens`, also widen it to whole tokens, as where one spells several characters.
    """
    parts, hypothesis = transcript.parts, transcript.hypothesis

    def splits(i: int, j: int) -> bool:
        if not 0 < i < len(parts):
            return False
        shares_token = parts[i].role == "spelled" and not parts[i].labels
        in_token = tokens and (shares_token or hypothesis.shares_token(j))
        return in_token or parts[i].start < parts[i - 1].stop

    reference, heard = difference
    a, b, c, d = reference.start, reference.stop, heard.start, heard.stop
    while splits(a, c):
        a, c = a - 1, max(c - 1, 0)
    while splits(b, d):
        b, d = b + 1, min(d + 1, len(hypothesis.words))
    return Difference(range(a, b), range(c, d))
