"""Search the graph, and read from its cheapest path which words were spoken, and where."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.fuzz import partial_ratio_alignment

from ... import kernels
from ..._util.dtypes import Array
from ..decode import runs
from ..scale import Scale
from ..text.script import may_sound_alike
from ..text.spelling import UNSPELLED, Part
from ..text.transcript import Difference, Transcript
from .band import BAND_WORDS, search_band
from .prices import (
    NUMBER_WORD,
    entry_prices_and_arcs,
    frame_prices,
    garbage_price,
    graph_labels,
    optional_groups,
)

_MIN_WORDS = 3  # A shorter disagreement is a mistake for review to find, and no passage.
_MIN_KEPT = 0.2  # With less of the text and the speech left, it is another text, and is forced.
_FOUND = 75  # The similarity, of 100, at which text is among some speech. Chance gives 50.
_WORDS_PER_SIGN = 2  # The most that a digit takes in any language: French has four words for 97.


def resolve_transcript(scale: Scale, find_passages: bool) -> Transcript:
    """Return the transcript with its passages, optional words and unspelled words settled."""
    transcript, emissions = scale.transcript, scale.emissions
    if not _has_choices(transcript, find_passages):
        return transcript
    labels, ranges = graph_labels(transcript)
    entries, arcs = entry_prices_and_arcs(scale, ranges, len(labels))
    prices, band = frame_prices(scale), search_band(scale, ranges, len(labels))

    def search(entries: Array) -> tuple[Array, Array]:
        graph = prices, labels, entries, arcs, garbage_price(transcript)
        return kernels.cheapest_path(emissions.log_probs, emissions.top, scale.lead, *graph, band)

    label_frames, detours = search(entries)
    detours[:, :2] = ranges[:, 0].searchsorted(detours[:, :2])  # From labels to parts.
    passages = _passages(scale, detours)
    skipped = {i for first, last in detours[:, :2] for i in range(first, last)}
    skipped.difference_update(*(passage.reference for passage in passages))
    if any(_is_open(transcript.parts[i]) for i in skipped):
        # A number lies in a detour that was no passage, so search again with only the passages.
        ends = [
            i for passage in passages for i in (passage.reference.start, passage.reference.stop)
        ]
        allowed = np.isin(np.arange(len(entries)), np.append(ranges[:, 0], len(labels))[ends])
        label_frames, _ = search(entries + len(prices) * ~allowed)
    starts = np.append(label_frames[:, 0], len(emissions.top))[ranges[:, 0]]
    stops = np.append(0, label_frames[:, 1])[ranges[:, 1]]
    _share_out_numbers(transcript, starts, stops)

    parts = _with_heard_words(scale, starts, stops, keep_wildcards=not find_passages)
    passages = passages if find_passages else []
    for passage in passages:
        for i in passage.reference:
            parts[i] = parts[i]._replace(spoken=False, heard=None)
    transcript = replace(transcript, parts=parts, passages=passages)
    return replace(transcript, absorbed=[*_unmatched_fillers(transcript, (starts + stops) / 2)])


def _is_open(part: Part) -> bool:
    """Whether only the search can say what speech a part stands for, if any."""
    return part.role in UNSPELLED or part.optional is not None


def _has_choices(transcript: Transcript, find_passages: bool) -> bool:
    """Whether the search could find anything. Most short texts are spared it."""
    parts = transcript.parts
    if transcript.ignored or any(map(_is_open, parts)):
        return True
    reference, hypothesis = [part.letters for part in parts], transcript.hypothesis.texts
    errors = Levenshtein.distance(reference, hypothesis, score_cutoff=_MIN_WORDS)
    differs = errors >= _MIN_WORDS or not transcript.vocabulary.marks_words
    return find_passages and differs and bool(reference and hypothesis)


def _passages(scale: Scale, detours: Array) -> list[Difference]:
    """Keep the detours that are unread text or untranscribed speech, and not just mistakes."""
    transcript, passages = scale.transcript, []
    parts, hypothesis = transcript.parts, transcript.hypothesis
    for first, last, start, stop in detours.tolist():
        if all(part.optional is not None for part in parts[first:last]):
            first = last  # Tags alone are no unread text.
        detour = Difference(range(first, last), hypothesis.words_between(start, stop))
        for one in _split_at_spoken_text(transcript, detour):
            written = [parts[i].letters for i in one.reference if parts[i].optional is None]
            said = [hypothesis.texts[j] for j in one.hypothesis if j not in transcript.ignored]
            unshared = Counter(written) - Counter(said), Counter(said) - Counter(written)
            words = max(scale.length_in_words([*rest.elements()]) for rest in unshared)
            if words >= _MIN_WORDS + bool(written and said) and not may_sound_alike(written, said):
                passages.append(one)
    sizes = np.array([len(part.labels) for part in parts])
    kept = sizes.sum() - sum(sizes[passage.reference].sum() for passage in passages)
    shorter = min(sizes.sum(), hypothesis.is_speech.sum())
    enough = max((_MIN_WORDS - 1) * scale.labels_per_word, _MIN_KEPT * shorter)
    return passages if kept >= round(enough) else []


def _split_at_spoken_text(transcript: Transcript, detour: Difference) -> list[Difference]:
    """Split a detour in two if the little text that it skips is plainly among its speech."""
    (reference, heard), (written, said) = detour, transcript.letters_of(detour)
    is_short = 0 < len(written) < len(said) and len(reference) < BAND_WORDS
    if not (found := is_short and partial_ratio_alignment(written, said, score_cutoff=_FOUND)):
        return [detour]
    offsets = np.cumsum([0, *(len(transcript.hypothesis.texts[j]) for j in heard)])
    start, stop = (np.abs(offsets - at).argmin() for at in (found.dest_start, found.dest_end))
    before, after = reference[:0], reference[len(reference) :]
    return [Difference(before, heard[:start]), Difference(after, heard[stop:])]


def _share_out_numbers(transcript: Transcript, starts: Array, stops: Array) -> None:
    """Share the frames of numbers in a row by their lengths, as nothing marks where one ends."""
    is_number = np.array([p.role == "unchecked" for p in transcript.parts], bool) & (starts < stops)
    values, run_starts, run_stops = runs(is_number)
    for members in map(range, run_starts[values], run_stops[values]):
        lengths = np.cumsum([0, *(len(transcript.parts[i].letters) for i in members)])
        cuts = np.interp(lengths, lengths[[0, -1]], [starts[members[0]], stops[members[-1]]])
        starts[members], stops[members] = cuts[:-1], cuts[1:]


def _with_heard_words(
    scale: Scale, starts: Array, stops: Array, keep_wildcards: bool
) -> list[Part]:
    """Give each unspelled or optional part the hypothesis words in its frames."""
    parts, hypothesis = list(scale.transcript.parts), scale.transcript.hypothesis

    def heard_at(i: int) -> range:
        return hypothesis.words_between(starts[i], stops[i])

    def has_no_speech(i: int) -> bool:
        return 0 <= i < len(parts) and not _is_open(parts[i]) and not heard_at(i)

    for i, part in enumerate(parts):
        if part.role == "unchecked":
            heard = _own_words(scale, part, heard_at(i), has_no_speech(i - 1), has_no_speech(i + 1))
            parts[i] = part._replace(heard=heard)
        elif _is_open(part):
            parts[i] = part._replace(heard=heard_at(i))
    for group in optional_groups(parts):
        spelled = [parts[i] for i in group if parts[i].role not in UNSPELLED]
        said = [hypothesis.texts[j] for part in spelled for j in part.heard or ()]
        matches = may_sound_alike(said, (part.letters for part in spelled))
        is_kept = keep_wildcards and parts[group[0]].role == "wildcard"
        if not (is_kept or (matches and any(parts[i].heard for i in group))):
            for i in group:
                parts[i] = parts[i]._replace(spoken=False, heard=None)
    return parts


def _own_words(
    scale: Scale, part: Part, heard: range, share_first: bool, share_last: bool
) -> range:
    """Return the words that an unspelled part keeps, of those in its frames.

    It keeps all number words. Of the others it leaves one to a neighbour that has no speech, and
    it keeps no more than its length allows.
    """
    texts = scale.transcript.hypothesis.texts
    numbers = [j for j in heard if NUMBER_WORD.fullmatch(texts[j])]
    if share_first and heard[1:] and heard[0] not in numbers:
        heard = heard[1:]
    if share_last and heard[1:] and heard[-1] not in numbers:
        heard = heard[:-1]
    limit = _WORDS_PER_SIGN * len(part.letters)
    if scale.length_in_words([texts[j] for j in heard if j not in numbers]) <= limit:
        return heard
    return range(numbers[0], numbers[-1] + 1) if numbers else heard[:limit]


def _unmatched_fillers(transcript: Transcript, part_middles: Array) -> Iterator[Difference]:
    """Yield an insertion for each filler or tag of the hypothesis that the text lacks."""
    taken = {j for part in transcript.parts for j in part.heard or ()}
    taken.update(j for passage in transcript.passages for j in passage.hypothesis)
    for j in sorted(transcript.ignored - taken):
        i = int(part_middles.searchsorted(transcript.hypothesis.word_frames[j, 1]))
        yield Difference(range(i, i), range(j, j + 1))
