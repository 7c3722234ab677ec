"""Checks of the blank and of the labels."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np
from rapidfuzz.distance import Levenshtein

from ..._util.dtypes import Array
from ..decode import SURE, collapse, runs, shortfall
from .case import Case, Item, each_item, fit_of, halves_loss, prefers_order, rates
from .findings import Finding

_SHIFTS = (-1, 1, -2, 2, -3, 3, -4, 4)
_WORTHWHILE_GAIN = 3  # Nats.


def wrong_blank(case: Case) -> Case:
    """Another class behaves as the blank."""
    items, valid = case.sound, 0 <= case.blank < case.classes
    best = np.concatenate([np.zeros(0, int), *(item.best for item in items)])
    share = np.bincount(best, minlength=case.classes) / max(best.size, 1)
    used = {label for item in items for label in item.labels.tolist()}
    rivals = [
        c
        for c in np.argsort(-share)[:12].tolist()
        if share[c] and c != case.blank and (c not in used or share[c] > 0.4)
    ][:3]

    def takes_over(rival: int) -> bool:
        if rival == named and misnamed and share[rival] > 0.3 and share[case.blank] < 0.05:
            return True
        # A blank at the other end often comes with labels that are off by one. Among
        # few classes, one of so many tries would fit by luck.
        for shift in (0, -1, 1) if case.classes >= 8 else (0,):
            shifted = [_shifted(item, shift) for item in items]
            after = fit_of(shifted, rival)
            if after.skilled and after.errors < before.errors:
                return halves_loss(items, case.blank, shifted, rival)
        return False

    named = case.vocabulary.blank if case.vocabulary else None
    if valid:
        before = fit_of(items, case.blank)
        misnamed = case.vocabulary and not case.vocabulary.is_named_blank(case.blank)
        rival = next(filter(takes_over, rivals), None)
    else:
        rival = (
            named
            if named is not None
            else min(rivals, key=lambda c: fit_of(items, c).errors, default=0)
        )
    if rival is None:
        return case
    given = (
        f"is on top in {share[case.blank]:.0%} of the frames"
        if valid
        else f"is not one of the {case.classes} classes"
    )
    message = (
        f"The given blank, {case.name(case.blank)}, {given}. "
        f"Class {case.name(rival)} behaves as the blank, with {share[rival]:.0%}."
    )
    return case.found(
        Finding("wrong-blank", message, f"Pass blank={rival}.", case.only_item),
        blank=rival,
    )


def _shift_of(items: Sequence[Item], blank: int) -> tuple[int, Finding] | None:
    before = fit_of(items, blank)
    if before.error_rate < 0.5:
        return None
    likeliest = _likeliest_shift(items)
    for shift in _SHIFTS:
        shifted = [_shifted(item, shift) for item in items]
        after = fit_of(shifted, blank)
        faintly = shift == likeliest and all(prefers_order(item, blank) for item in shifted)
        if (after.mends(before) or faintly) and halves_loss(items, blank, shifted, blank):
            message = (
                f"The label ids are off by {-shift:+}: with that undone, {rates(before, after)}."
            )
            fix = (
                f"{'Add' if shift > 0 else 'Subtract'} {abs(shift)}; "
                "build the ids from the model's own vocabulary, blank included."
            )
            return shift, Finding("id-shift", message, fix)
    return None


def _likeliest_shift(items: Sequence[Item]) -> int:
    """The shift that best matches how often the model emits each class, whatever the order."""
    emitted = np.log(np.pad(sum(np.exp(item.scores).sum(0) for item in items), 1) + 1e-9)
    labels = np.concatenate([item.labels for item in items])
    return max((0, *_SHIFTS), key=lambda shift: emitted.take(labels + shift + 1, mode="clip").sum())


def _shifted(item: Item, shift: int) -> Item:
    shifted = replace(item, labels=item.labels + shift)
    vars(shifted)["best"] = item.best  # The scores are the same, so spare the pass over them.
    return shifted


def id_shift(case: Case) -> Case:
    """Ids from a vocabulary that counts from another place, in the batch or in single items."""
    if len(case.items) > 1 and (outcome := _shift_of(case.sound, case.blank)):
        return case.found(
            outcome[1], items=tuple(_shifted(item, outcome[0]) for item in case.items)
        )
    return _item_shift(case)


@each_item
def _item_shift(case: Case, item: Item) -> tuple[Finding, Item] | None:
    outcome = None if item.lost else _shift_of([item], case.blank)
    return (outcome[1], _shifted(item, outcome[0])) if outcome else None


def _dropping(
    item: Item, wrong: Array, code: str, what: str, fix: str
) -> tuple[Finding, Item] | None:
    if not (places := np.flatnonzero(wrong)).size:
        return None
    listed = ", ".join(map(str, places[:8])) + ", ..." * (places.size > 8)
    message = f"The target holds {what} at position{'s' * (places.size > 1)} {listed}."
    if wrong[places[0] :].all() and code != "unknown-tokens":
        message += " That is its end, so padding may have been counted."
        fix = f"Use the target length {places[0]}, if that is padding. {fix}"
    return Finding(code, message, fix, position=int(places[0])), replace(
        item, labels=item.labels[~wrong]
    )


@each_item
def out_of_range(case: Case, item: Item) -> tuple[Finding, Item] | None:
    """Ids that torch and the device would read beyond the array."""
    wrong = (item.labels < 0) | (item.labels >= case.classes)
    what = f"ids such as {item.labels[wrong][:1].sum()}, outside 0 to {case.classes - 1},"
    return _dropping(
        item,
        wrong,
        "label-out-of-range",
        what,
        "Remove such ids, or give the model a class for each.",
    )


@each_item
def blank_in_targets(case: Case, item: Item) -> tuple[Finding, Item] | None:
    """The blank as a label, which gives a plausible and wrong loss."""
    what = f"the blank, {case.name(case.blank)},"
    return _dropping(
        item,
        item.labels == case.blank,
        "blank-in-targets",
        what,
        "Keep the blank's id out of the text's ids.",
    )


@each_item
def unknown_tokens(case: Case, item: Item) -> tuple[Finding, Item] | None:
    """What a tokenizer leaves of text in the wrong case or with foreign characters."""
    labels, vocabulary = item.labels, case.vocabulary
    if labels.size < 3:
        return None
    fix = "Match the text's case and characters to the vocabulary before tokenizing."
    commonest = int(np.bincount(labels).argmax())
    share = float(np.mean(labels == commonest))
    if vocabulary:
        swamped = share > (
            0.3
            if commonest == vocabulary.unknown
            else 0.9
            if commonest == vocabulary.delimiter
            else 1
        )
    else:  # Without names: one id fills the target, and a confident model never says it.
        sure = not item.lost and item.sureness(case.blank) > SURE
        swamped = (
            share > 0.6
            and min(labels.size, case.classes) >= 8
            and sure
            and commonest not in item.best
        )
    if swamped:
        message = (
            f"{share:.0%} of the labels are {case.name(commonest)}: "
            "the tokenizer did not know the text's letters."
        )
        return Finding(
            "unknown-tokens", message, fix, position=int((labels == commonest).argmax())
        ), replace(item, lost=True)
    if item.lost or not vocabulary or vocabulary.unknown is None or vocabulary.unknown in item.best:
        return None
    what = f"{case.name(vocabulary.unknown)}, which the model does not emit,"
    outcome = _dropping(item, labels == vocabulary.unknown, "unknown-tokens", what, fix)
    return outcome if outcome and _helps(item, outcome[1], case.blank) else None


def _helps(before: Item, after: Item, blank: int) -> bool:
    """Whether a small change to the labels helps a model that reads the rest of them."""
    reads = fit_of([after], blank).skilled or prefers_order(after, blank)
    return reads and not before.loss(blank) - after.loss(blank) <= _WORTHWHILE_GAIN


@each_item
def counted_padding(case: Case, item: Item) -> tuple[Finding, Item] | None:
    """A target that ends in a run of one id which the model never emits."""
    values, starts, ends = runs(item.labels)
    if item.lost or not values.size or ends[-1] - starts[-1] < 3 or values[-1] in item.best:
        return None
    if case.vocabulary and values[-1] == case.vocabulary.unknown:
        return None
    cut = replace(item, labels=item.labels[: starts[-1]])
    message = (
        f"The target ends in {ends[-1] - starts[-1]} times {case.name(values[-1])}, which the "
        "model does not emit: padding is being counted."
    )
    finding = Finding(
        "lengths", message, f"Use the target length {starts[-1]}.", position=int(starts[-1])
    )
    return (finding, cut) if _helps(item, cut, case.blank) else None


@each_item
def missing_delimiter(case: Case, item: Item) -> tuple[Finding, Item] | None:
    """The model emits a word delimiter at an end of the text, or all through it, that it lacks."""
    heard, labels = collapse(item.best, case.blank), item.labels.tolist()
    if item.lost or not heard or not labels or shortfall(item.labels, item.frames):
        return None
    # Without a vocabulary, a delimiter shows by being frequent and never doubled.
    frequent = (
        c
        for c in (heard[-1], heard[0])
        if labels.count(c) >= 0.115 * len(labels) and labels.count(c) > 1
    )
    guess = next(
        (
            c
            for c in frequent
            if (c, c) not in pairwise(labels)
            and (c == heard[-1] != labels[-1] or c == heard[0] != labels[0])
        ),
        None,
    )
    delimiter = case.vocabulary.delimiter if case.vocabulary else guess
    places = [0] * (heard[0] == delimiter != labels[0]) + [len(labels)] * (
        heard[-1] == delimiter != labels[-1]
    )
    where = " and ".join(
        "after the last word" if place else "before the first word" for place in places
    )
    if delimiter is not None and delimiter not in labels and heard.count(delimiter) > 3:
        insertions = (op for op in Levenshtein.editops(labels, heard) if op.tag == "insert")
        places, where = (
            [op.src_pos for op in insertions if heard[op.dest_pos] == delimiter],
            "between the words",
        )
    if delimiter is None or not places:
        return None
    mended = replace(item, labels=np.insert(item.labels, places, delimiter))
    message = (
        f"The model emits the word delimiter {case.name(delimiter)} {where}, and the target has "
        "none there."
    )
    finding = Finding(
        "missing-delimiter",
        message,
        f"Add id {delimiter} there; tokenizers often leave it out.",
        position=places[0],
    )
    return (finding, mended) if _helps(item, mended, case.blank) else None
