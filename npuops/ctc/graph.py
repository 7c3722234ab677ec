"""Decide which text goes with which speech, by one Viterbi search of a graph with priced arcs.

As in Kaldi and k2, all that may not match is a state or an arc with a price:

- A garbage state between words skips text that nobody read, and absorbs speech that has no text.
- A number, or a `*`, is one label that accepts any frame.
- A tag or an ignored word has a free arc around it, and the blank accepts one that was said.

Prices are in *leads*, the nats by which this model's labels lead the blank. A frame that disagrees
with its label costs up to one lead.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import groupby, pairwise

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.fuzz import partial_ratio_alignment

from .. import kernels
from .._util.dtypes import INT64, Array
from .scale import CONFIDENT, CONTEXT_WORDS, Scale
from .text.hypothesis import Hypothesis
from .text.script import ends_sentence, may_sound_alike
from .text.spelling import UNSPELLED, Part
from .text.transcript import Difference, Transcript

# For each label that the garbage skips or absorbs: a fifth of what a label of another text costs.
# That is more for subwords, which unlike letters never agree by chance.
_GARBAGE_LETTER, _GARBAGE_SUBWORD = 0.15, 0.3
_UNKNOWN = 1.3  # A number pays so many times that, so that it takes no passage.
# To enter or leave the garbage, for each label of a word. Between sentences it outweighs a word
# that agrees by chance. Inside one it keeps a passage from swallowing words up to a slip nearby.
_SENTENCE_EDGE, _EDGE = 0.3, 1.0
# A frame weighs its confidence to this power, so text is cheap to keep where the model guesses.
_DOUBT = 4
_WORDS_PER_SIGN = 2  # In any language: French has four words for 97.
_FOUND = 75  # The similarity, of 100, at which text is among some speech. Chance gives 50.
_FEWEST_WORDS = 3  # A shorter disagreement is a mistake for review to find, and no passage.
_LEAST_KEPT = 0.2  # With less of the text and the speech left, it is another text, and is forced.
_BAND_WORDS = 30  # How far the search looks to either side, where nothing guides it.

_TIE = np.finfo(np.float32).eps  # A price that only breaks a tie.
_WILDCARD, _NUMBER = -2, -1  # Labels that index the last two columns of the prices.
# English and Chinese. In another language, a number takes what its neighbours leave.
_NUMBER_WORD = re.compile(
    r"zero|oh|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve"
    r"|(thir|four|fif|six|seven|eigh|nine)teen(th)?|(twen|thir|for|fif|six|seven|eigh|nine)t(y|ieth)"
    r"|first|second|third|(four|fif|six|seven|eigh|nin|ten|eleven|twelf)th"
    r"|(hundred|thousand|million|billion)(th)?|point|percent|(dollar|cent|pound|euro)s?"
    r"|[零〇一二两三四五六七八九十百千万亿点]",
    re.IGNORECASE,
)


def fit_to_speech(scale: Scale, find_passages: bool) -> Transcript:
    """Return the transcript with its passages, optional words and unspelled words settled."""
    transcript = scale.transcript
    hypothesis, parts = transcript.hypothesis, transcript.parts
    if not _has_choices(transcript, find_passages):
        return transcript
    labels, ranges = _graph_labels(transcript)
    garbage = _GARBAGE_SUBWORD if transcript.vocabulary.subwords else _GARBAGE_LETTER
    edges, arcs = _edges_and_arcs(scale, ranges, len(labels))
    emissions, prices, band = (
        scale.emissions,
        _frame_prices(scale, garbage),
        _band(scale, ranges, len(labels)),
    )
    frames, detours = kernels.cheapest_path(
        emissions.log_probs, emissions.top, scale.lead, prices, labels, edges, arcs, garbage, band
    )
    end = len(hypothesis.path)
    starts, stops = (
        np.append(frames[:, 0], end)[ranges[:, 0]],
        np.append(0, frames[:, 1])[ranges[:, 1]],
    )
    passages = [
        Difference(
            range(*ranges[:, 0].searchsorted([a, b]).tolist()), hypothesis.words_between(*at)
        )
        for a, b, *at in (detours.tolist() if find_passages else [])
    ]
    passages = _true_passages(scale, passages)

    parts = _with_heard_words(parts, hypothesis, starts, stops, forced=not find_passages)
    for reference, _ in passages:
        for i in reference:
            parts[i] = parts[i]._replace(spoken=False, heard=None)
    transcript = replace(transcript, parts=parts, passages=passages)
    return replace(transcript, absorbed=_absorbed(transcript, starts, stops))


def _has_choices(transcript: Transcript, find_passages: bool) -> bool:
    """Whether the search could find anything. Most short texts are spared it."""
    parts = transcript.parts
    if transcript.ignored or any(p.role in UNSPELLED or p.optional is not None for p in parts):
        return True
    reference, hypothesis = [part.letters for part in parts], transcript.hypothesis.texts
    errors = Levenshtein.distance(reference, hypothesis, score_cutoff=_FEWEST_WORDS)
    differs = errors >= _FEWEST_WORDS or not transcript.vocabulary.marks_words
    return find_passages and differs and bool(reference and hypothesis)


def _graph_labels(transcript: Transcript) -> tuple[Array, Array]:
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


def _edges_and_arcs(scale: Scale, ranges: Array, count: int) -> tuple[Array, Array]:
    """Return the price of the garbage's edge at each position, and the arcs around options."""
    text, parts = scale.transcript.text, scale.transcript.parts
    edges, arcs = np.full(count + 1, np.inf), np.full(count + 1, -1)
    for (before, part), position in zip(pairwise(parts), ranges[1:, 0].tolist(), strict=True):
        if before.stop <= part.start and (
            part.optional is None or part.optional != before.optional
        ):
            between = text[before.stop - 1 : part.start]  # The model may write the full stop.
            stops = "\n" in between or (ends_sentence(between) and before.role != "guessed")
            edges[position] = _SENTENCE_EDGE if stops else _EDGE
    if _SENTENCE_EDGE not in edges:  # Without punctuation, any word may end a sentence.
        edges[edges == _EDGE] = _SENTENCE_EDGE
    edges[[0, -1]] = _SENTENCE_EDGE
    for group in _optional_groups(parts):
        arcs[ranges[group[-1], 1]] = ranges[group[0], 0]
    return edges * scale.word_labels, arcs


def _optional_groups(parts: Sequence[Part]) -> list[list[int]]:
    optional = [i for i, part in enumerate(parts) if part.optional is not None]
    return [list(group) for _, group in groupby(optional, lambda i: parts[i].optional)]


def _frame_prices(scale: Scale, garbage: float) -> Array:
    """Return the kernel's table of prices. Speech is paid for at the first frame of each label."""
    emissions, hypothesis = scale.emissions, scale.transcript.hypothesis
    vocabulary, rows = hypothesis.vocabulary, len(emissions.top) + 1
    starts, _, stops = hypothesis.word_frames.T

    def inside(starts: Array, stops: Array) -> Array:
        steps = np.bincount(starts, minlength=rows + 1) - np.bincount(stops, minlength=rows + 1)
        return steps[:rows].cumsum() > 0

    speech = np.bincount(hypothesis.starts[hypothesis.is_speech], minlength=rows)
    pause_starts, pause_stops = np.append(0, stops), np.append(starts, rows)
    long = pause_stops - pause_starts >= scale.word_labels * scale.label_frames
    paused = inside(pause_starts[long], pause_stops[long])
    ignored, is_number = list(scale.transcript.ignored), cache(_NUMBER_WORD.fullmatch)
    numbers = [j for j, text in enumerate(hypothesis.texts) if is_number(text)]

    # Even a coin's toss weighs a little, so that the text still lies where it fits best.
    weight = np.append(scale.frame_confidence.clip(0.5) ** _DOUBT, 0)
    silent = emissions.log_probs[:, [vocabulary.blank, *vocabulary.gap]].max(1)
    blank = np.append((emissions.top - silent) / scale.lead, 0).clip(0, 1)
    blank = np.where(inside(starts[ignored], stops[ignored]), _TIE * speech, blank)
    # Speech is best cut in a pause, and a word is not to be cut at all.
    cut = scale.word_labels * (inside(starts + 1, stops) + garbage * ~paused)
    start = scale.word_labels * ~inside(starts, starts + 1)
    # A * is garbage without edges, and just wins a tie with it. A number is drawn to number words.
    wildcard = garbage * speech * (1 - _TIE)
    number = (
        _UNKNOWN
        * garbage
        * (np.where(inside(starts[numbers], stops[numbers]), -speech, speech) + paused)
    )
    columns = blank * weight, garbage * speech, cut * weight, start * weight, weight
    return np.column_stack([*columns, wildcard * weight, number * weight])


def _band(scale: Scale, ranges: Array, count: int) -> Array:
    """Return the positions to search in each frame, so that the work is linear in the frames."""
    parts, words, frames = _anchors(scale).T
    times, positions = np.arange(frames[-1]), np.r_[0, ranges[parts[1:-1], 0], count]
    # A passage may repeat the words beside it, and so take their anchors. Give it more room.
    jumps = np.abs(np.diff(parts - words, append=parts[-1] - words[-1])) >= _FEWEST_WORDS
    spare = np.convolve(jumps, np.ones(2 * CONTEXT_WORDS + 1))[CONTEXT_WORDS:-CONTEXT_WORDS] > 0
    here = np.arange(len(frames))
    low = positions.take(here - CONTEXT_WORDS * spare, mode="clip")
    high = positions.take(here + 1 + CONTEXT_WORDS * spare, mode="clip")
    low, high = np.minimum.accumulate(low[::-1])[::-1], np.maximum.accumulate(high)

    # Between anchors that lie far apart, keep near the straight line from one to the next.
    before, reach = frames.searchsorted(times, "right") - 1, round(_BAND_WORDS * scale.word_labels)
    lag = reach * scale.label_frames
    low = np.maximum(low[before], np.interp(times - lag, frames, positions).astype(int) - reach)
    high = np.minimum(high[before], np.interp(times + lag, frames, positions).astype(int) + reach)
    return np.column_stack([low, high + 1])


def _anchors(scale: Scale) -> Array:
    """Return rows of a part, a heard word and its frame, where the two sides agree for a while."""
    hypothesis, parts = scale.transcript.hypothesis, scale.transcript.parts
    starts, pace = hypothesis.word_frames[:, 0], round(scale.part_labels * scale.label_frames)
    # Noise gets words at the speaker's pace, or a repeated sentence could take another's anchors.
    slots = np.flatnonzero(scale.frame_confidence[::pace] <= CONFIDENT)
    drowned = np.setdiff1d(slots, starts // pace) * pace
    heard = sorted(
        [*zip(starts.tolist(), hypothesis.texts, strict=True), *((t, "") for t in drowned)]
    )
    edits = Levenshtein.editops(
        [part.letters for part in parts], [text for _, text in heard], score_hint=1
    )
    step = round(CONTEXT_WORDS * scale.word_labels / scale.part_labels)
    anchors = [
        (block.a + n, block.b + n, heard[block.b + n][0])
        for block in edits.as_matching_blocks()
        for n in range(step // 2, block.size - step // 2, step)
    ]
    return np.array([(0, 0, -1), *anchors, (len(parts), len(heard), len(hypothesis.path) + 1)])


def _true_passages(scale: Scale, detours: list[Difference]) -> list[Difference]:
    """Keep the detours that are passages: not the short or misheard ones, nor the whole text."""
    transcript, passages = scale.transcript, []
    parts, hypothesis = transcript.parts, transcript.hypothesis
    for reference, heard in (one for detour in detours for one in _around_text(transcript, detour)):
        written = [parts[i].letters for i in reference if parts[i].optional is None]
        said = [hypothesis.texts[j] for j in heard if j not in transcript.ignored]
        differing = (Counter(a) - Counter(b) for a, b in ((written, said), (said, written)))
        words = max(scale.as_words([*rest.elements()]) for rest in differing)
        if words >= _FEWEST_WORDS + bool(written and said) and not may_sound_alike(written, said):
            passages.append(Difference(reference, heard))
    kept = len(parts) - sum(len(passage.reference) for passage in passages)
    return passages if kept >= max(1, _LEAST_KEPT * min(len(parts), len(hypothesis.words))) else []


def _around_text(transcript: Transcript, detour: Difference) -> list[Difference]:
    """Split a detour whose text is too short to pay for two edges, yet was plainly said."""
    reference, heard = detour
    texts = transcript.hypothesis.texts[heard.start : heard.stop]
    written, said = "".join(transcript.parts[i].letters for i in reference), "".join(texts)
    found = 0 < len(written) < len(said) and partial_ratio_alignment(
        written, said, score_cutoff=_FOUND
    )
    if not found:
        return [detour]
    offsets = np.cumsum([0, *map(len, texts)])
    start, stop = (np.abs(offsets - at).argmin() for at in (found.dest_start, found.dest_end))
    return [
        Difference(reference[:0], heard[:start]),
        Difference(reference[len(reference) :], heard[stop:]),
    ]


def _with_heard_words(
    parts: Sequence[Part], hypothesis: Hypothesis, starts: Array, stops: Array, forced: bool
) -> list[Part]:
    """Give each unspelled or optional part the hypothesis words in its frames."""
    parts = list(parts)
    for unspelled, run in groupby(
        range(len(parts)), lambda i: parts[i].role == "unchecked" and stops[i] > starts[i]
    ):
        if unspelled:  # Nothing marks where one number ends, so they share the time by length.
            members = list(run)
            cuts = np.cumsum([0, *(len(parts[i].letters) for i in members)])
            cuts = starts[members[0]] + cuts / cuts[-1] * (stops[members[-1]] - starts[members[0]])
            starts[members], stops[members] = cuts[:-1], cuts[1:]
    for i, part in enumerate(parts):
        if part.role in UNSPELLED or part.optional is not None:
            heard = hypothesis.words_between(starts[i], stops[i])
            if part.role == "unchecked":
                heard = _at_most(_WORDS_PER_SIGN * len(part.letters), heard, hypothesis)
            parts[i] = part._replace(heard=heard)
    for group in _optional_groups(parts):
        spelled = [i for i in group if parts[i].role not in UNSPELLED]
        said = [hypothesis.texts[j] for i in spelled for j in parts[i].heard or ()]
        spoken = may_sound_alike(said, (parts[i].letters for i in spelled))
        kept = forced and parts[group[0]].role == "wildcard"
        if not (kept or (spoken and any(parts[i].heard for i in group))):
            for i in group:
                parts[i] = parts[i]._replace(spoken=False, heard=None)
    return parts


def _at_most(count: int, heard: range, hypothesis: Hypothesis) -> range:
    """If too many heard words are no number words, leave those for review to find."""
    numbers = [j for j in heard if _NUMBER_WORD.fullmatch(hypothesis.texts[j])]
    if len(heard) - len(numbers) <= count:
        return heard
    return range(numbers[0], numbers[-1] + 1) if numbers else heard[:count]


def _absorbed(transcript: Transcript, starts: Array, stops: Array) -> list[Difference]:
    """Place between the parts each ignored word of the hypothesis that nothing else stands for."""
    hypothesis, parts, absorbed = transcript.hypothesis, transcript.parts, []
    taken = {j for part in parts for j in part.heard or ()}
    taken.update(j for passage in transcript.passages for j in passage.hypothesis)
    middles = (starts + stops) / 2
    for j in sorted(transcript.ignored - taken):
        i = int(middles.searchsorted(hypothesis.word_frames[j, 1]))
        absorbed.append(Difference(range(i, i), range(j, j + 1)))
    return absorbed
