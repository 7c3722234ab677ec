"""Checks of how a sound call fits: room for the target, and what the model makes of it."""

import math
from dataclasses import replace

from ..decode import SURE, collapse, shortfall
from ..emissions import broken_frames, kind_of
from .case import Case, Item, each_item, fit_of, prefers_order, rates
from .findings import Finding

_BEYOND_GUESSING = 3  # Nats a label.


def _lengthened(case: Case, item: Item) -> Item | None:
    """The item with the model's frames beyond its length, if those hold the rest of its labels."""
    rest = item.padded[item.frames :]
    usable = min(
        [len(rest), *broken_frames(rest)[:1], *(rest.min(1) == rest.max(1)).nonzero()[0][:1]]
    )
    if item.lost or not usable or kind_of(rest[:usable]) != "log-probabilities":
        return None
    longer = replace(item, frames=item.frames + int(usable))
    before, after = fit_of([item], case.blank), fit_of([longer], case.blank)
    return longer if after.mends(before) and after.error_rate < before.error_rate / 2 else None


@each_item
def too_short(case: Case, item: Item) -> tuple[Finding, Item] | None:
    """Too few frames for the labels, or a length that cuts the speech off."""
    problem = None if item.lost else shortfall(item.labels, item.frames)
    if longer := _lengthened(case, item):
        fix = (
            f"The speech goes on to frame {longer.frames}: "
            "use that length, and subsample lengths only once."
        )
        evidence = rates(fit_of([item], case.blank), fit_of([longer], case.blank))
        if not problem:
            message = (
                f"The input length, {item.frames}, cuts the speech off: "
                f"with all its frames, {evidence}."
            )
            return Finding("lengths", message, fix, position=item.frames), longer
    elif not problem:
        return None
    else:
        fix = "Drop the item, subsample less, or use larger tokens."
    message = f"The target {problem}. Its loss is inf, or a silent 0 with zero_infinity=True."
    return Finding("too-short", message, fix, position=item.frames), longer or item


@each_item
def blank_collapse(case: Case, item: Item) -> tuple[Finding, Item] | None:
    """The model says next to nothing."""
    heard = len(collapse(item.best, case.blank))
    if item.lost or not item.frames or heard >= item.labels.size / 10:
        return None
    if shortfall(item.labels, item.frames):  # No model could emit them all.
        return None
    message = (
        f"The model emits {heard} labels where the target has {item.labels.size}: "
        "nearly every frame is blank."
    )
    return Finding(
        "blank-collapse",
        message,
        "Early training looks like this. If it lasts, check the learning rate and the data.",
    ), item


@each_item
def other_transcript(case: Case, item: Item) -> tuple[Finding, Item] | None:
    """A model that is sure of itself hears something else."""
    if item.lost or item.labels.size < 5 or shortfall(item.labels, item.frames):
        return None
    heard, fit = collapse(item.best, case.blank), fit_of([item], case.blank)
    if (
        fit.error_rate < 0.6
        or len(heard) < item.labels.size / 10
        or item.sureness(case.blank) <= SURE
    ):
        return None
    # A model that is just leaving blank collapse is sure of the few labels that it emits, and
    # misses the rest. Unlike another text, they still cost it little, or less than backwards.
    guessing = item.labels.size * (math.log(case.classes) + _BEYOND_GUESSING)
    if item.loss(case.blank, guessing) <= guessing or prefers_order(item, case.blank):
        return None
    reading = f" It hears {case.vocabulary.text(heard)[:60]!r}." if case.vocabulary else ""
    message = (
        f"The model is sure of itself, yet {fit.error_rate:.0%} of its labels differ from the "
        f"target's.{reading}"
    )
    return Finding(
        "other-transcript", message, "Check that audio and text were sorted and shuffled together."
    ), item
