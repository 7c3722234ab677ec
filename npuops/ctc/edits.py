"""Find the wrong word: rank edits to a transcript by the loss that each one saves."""

import math
from bisect import bisect_left
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from .._util.dtypes import INT64
from .._util.report import Block, Report, Table, plural
from .alignment import Alignment, align
from .decode import SURE, sureness
from .differences import TimedWord, differences, heard_words, written_words
from .forward_backward import loss_of

Verdict = Literal["wrong", "check", "unsure"]

_CHECK_GAIN, _WRONG_GAIN = 10, 20  # Nats. Below the second, a model's slip looks like a typo.
_VERY_SURE = 0.95  # Under moderate noise a model can be sure of the wrong word; see docs/ctc.md.
_MARGIN = 250  # Frames scored on either side of an edit. Paths have long since met again by then.


@dataclass(frozen=True)
class Edit:
    """One change to the transcript."""

    kind: Literal["replace", "insert", "delete"]
    index: int  # The word's number, from 0. An insertion goes before it.
    old: str
    new: str
    gain: float  # The loss that it saves, in nats.
    verdict: Verdict
    count: int  # How many written words it covers.
    start: int  # The frames that it concerns.
    end: int

    def __str__(self) -> str:
        change = {"insert": f"insert {self.new}", "delete": f"delete {self.old}"}
        return f"{change.get(self.kind, f'{self.old} -> {self.new}')}, {self.gain:.1f} nats"


@dataclass(frozen=True, eq=False, repr=False)
class Review(Report):
    """The edits that lower the loss, best first."""

    edits: tuple[Edit, ...]
    sureness: float  # The model's mean top probability where it emits a label.
    alignment: Alignment

    @property
    def unsure(self) -> bool:
        """Whether the model is too unsure of this clip to judge any transcript."""
        return self.sureness <= SURE

    def apply(self, edit: Edit) -> str:
        """The transcript's text with one edit made, and all else as it was typed."""
        text, words = self.alignment.transcript.text, self.alignment.transcript.words
        one_case = not any(map(str.islower, self.alignment.vocabulary.pieces))
        new = edit.new.lower() if one_case and text != text.upper() else edit.new
        if edit.index == len(words):
            return f"{text.rstrip()} {new}".lstrip()
        start, end = words[edit.index].offset, words[edit.index].offset
        if edit.kind == "insert":
            return f"{text[:start]}{new} {text[start:]}"
        last = words[edit.index + edit.count - 1]
        end = last.offset + len(last.text)
        if edit.kind == "delete":
            return (text[:start] + text[end:].lstrip(" ")).rstrip(" ")
        marks = "".join(self.alignment.set_aside)
        start, end = (
            end - len(text[start:end].lstrip(marks)),
            start + len(text[start:end].rstrip(marks)),
        )
        return text[:start] + new + text[end:]

    def blocks(self) -> list[Block]:
        if self.unsure:
            headline = (
                f"The model is unsure of this clip (mean top probability {self.sureness:.2f}), so "
                "it cannot judge the text"
            )
        else:
            headline = (
                f"{plural(len(self.edits), 'edit')} would lower the loss"
                if self.edits
                else "The model agrees with every word"
            )
        rows = [(edit.verdict, edit.index, edit) for edit in self.edits]
        return [headline, *([Table(("verdict", "word", "edit"), rows, most=10)] if rows else [])]


def review(emissions: Any, transcript: Any, *, vocab: Any, blank: int | None = None) -> Review:
    """Compare a transcript with what the model heard. The arguments are those of `align`."""
    return review_alignment(align(emissions, transcript, vocab=vocab, blank=blank))


def review_alignment(alignment: Alignment) -> Review:
    """`review`, for an alignment that is there already."""
    written, heard = written_words(alignment), heard_words(alignment)
    token_starts = [token.start for token in alignment.tokens]
    overall, edits = sureness(alignment.log_probs, alignment.blank), []
    for old, new in differences(written, heard):
        for part in _around_wildcards(old, written, alignment.vocabulary.wildcard):
            instead = [heard[j] for j in new] if part.start == old.start else []
            if part or instead:
                edits.append(_weigh(alignment, token_starts, part, instead, overall))
    useful = sorted((edit for edit in edits if edit.gain > 0), key=lambda edit: -edit.gain)
    return Review(tuple(useful), overall, alignment)


def _around_wildcards(old: range, written: list[TimedWord], wildcard: int) -> list[range]:
    cuts = [old.start - 1, *(i for i in old if written[i].labels == (wildcard,)), old.stop]
    return [range(a + 1, b) for a, b in pairwise(cuts)]


def _splice(alignment: Alignment, old: range, new: list[TimedWord]) -> tuple[int, int, list[int]]:
    """The range of labels that an edit takes out, and the labels that it puts in."""
    words, delimiter = alignment.transcript.words, alignment.vocabulary.delimiter
    gap = [] if delimiter is None else [delimiter]
    labels = [label for word in new for label in (*gap, *word.labels)][len(gap) :]
    if old and new:
        return words[old.start].first, words[old[-1]].last, labels
    if old.stop < len(words):  # A delimiter comes or goes with the words: the one after them,
        return words[old.start].first, words[old.stop].first, labels + gap * bool(new)
    start = words[old.start - 1].last if old.start else 0  # or at the end, the one before.
    return start, words[-1].last if words else 0, gap * bool(new and words) + labels


def _weigh(
    alignment: Alignment, token_starts: list[int], old: range, new: list[TimedWord], overall: float
) -> Edit:
    """Score an edit on the frames around it alone, cut where the best path enters a label."""
    spans: list[Any] = [*alignment.words[old.start : old.stop], *new]
    start, end = min(span.start for span in spans), max(span.end for span in spans)
    low, high, inserted = _splice(alignment, old, new)
    first = max(0, min(low, bisect_left(token_starts, start - _MARGIN)) - 1)
    last = max(high, bisect_left(token_starts, end + _MARGIN))
    frames = slice(
        token_starts[first] if first else 0,
        token_starts[last] if last < len(token_starts) else None,
    )
    labels, scores = alignment.transcript.labels, alignment.scores[frames]
    edited = np.concatenate([labels[first:low], np.array(inserted, INT64), labels[high:last]])
    gain = loss_of(scores, labels[first:last], alignment.blank) - loss_of(
        scores, edited, alignment.blank
    )

    if math.isnan(gain):  # Too long to score: the best path's regret there is the estimate.
        gain = float(alignment.regret[start:end].sum())

    # A noisy stretch in a clean recording is judged by its own sureness.
    nearby = sureness(alignment.log_probs[frames], alignment.blank)
    return Edit(
        kind="replace" if old and new else "insert" if new else "delete",
        index=old.start,
        old=" ".join(word.text for word in alignment.words[old.start : old.stop]),
        new=" ".join(word.text for word in new),
        gain=gain,
        verdict=_verdict(gain, min(overall, nearby)),
        count=len(old),
        start=start,
        end=end,
    )


def _verdict(gain: float, sure: float) -> Verdict:
    if sure <= SURE or gain <= _CHECK_GAIN:
        return "unsure"
    return "wrong" if gain > _WRONG_GAIN and sure > _VERY_SURE else "check"
