"""Check an item's labels: that they are classes, and what the model makes of them."""

import math

import numpy as np
from rapidfuzz.distance import Levenshtein

from ..._util.dtypes import Array
from ..._util.report import shortened
from ..decode import collapse, frames_needed, runs, shortfall
from ..fit import MAX_ALPHABET, outnumbers
from ..reading import BLANK_SHARE
from .call import Call, Item
from .findings import Finding, Severity

_MIN_REPEATS = 3  # Text doubles its letters, and seldom triples them.
_UNKNOWN_SHARE = 1 / 3  # Punctuation and accents make fewer unknown tokens than this.
_COLLAPSED = 0.1  # The share of the labels below which a model emits next to nothing.
_WORSE_THAN_GUESSING = 2  # Times the loss of a guess. A true text costs less, even in noise.


def invalid_labels(call: Call, item: Item) -> None:
    """Find ids that a kernel would read beyond the array for, and the blank as a label."""
    outside = (item.labels < 0) | (item.labels >= call.classes)
    if outside.any():
        what = f"ids such as {item.labels[outside][0]}, outside 0 to {call.classes - 1},"
        fix = "Remove such ids, or give the model a class for each."
        _drop(call, item, outside, "label-out-of-range", what, fix)
    if (blanks := item.labels == call.blank).any():
        what, fix = f"the blank, {call.name(call.blank)},", "Keep the blank out of the text's ids."
        _drop(call, item, blanks, "blank-in-targets", what, fix)


def _drop(call: Call, item: Item, wrong: Array, code: str, what: str, fix: str) -> None:
    places = np.flatnonzero(wrong).tolist()
    listed = shortened(", ".join(map(str, places)), 40)
    message = f"The target holds {what} at position{'s' * (len(places) > 1)} {listed}."
    if wrong[places[0] :].all() and code != "unknown-tokens":
        message += " That is its end, so padding may have been counted."
        fix = f"Use the target length {places[0]}, if that is padding. {fix}"
    call.report(Finding(code, message, fix, position=places[0]), item)
    item.labels = item.labels[~wrong]


def counted_padding(call: Call, item: Item) -> None:
    """Find a target that ends in a run of one id which the model never emits."""
    values, starts, stops = runs(item.labels)
    if not values.size or stops[-1] - starts[-1] < _MIN_REPEATS or values[-1] in item.best:
        return
    label, length = int(values[-1]), int(starts[-1])
    is_unknown = call.vocabulary and label == call.vocabulary.unknown
    if not is_unknown and call.fit(item.best, item.labels[:length]).significant:
        message = (
            f"The target ends in {stops[-1] - length} times {call.name(label)}, which the model "
            "does not emit: padding is being counted."
        )
        fix = f"Use the target length {length}."
        call.report(Finding("lengths", message, fix, position=length), item)
        item.labels = item.labels[:length]


def unknown_tokens(call: Call, item: Item) -> None:
    """Find what a tokenizer leaves of text in the wrong case, or with foreign characters."""
    labels, vocabulary = item.labels, call.vocabulary
    if labels.size < _MIN_REPEATS or not vocabulary:
        return
    fix = "Match the text's case and characters to the vocabulary before tokenizing."
    commonest = int(np.bincount(labels).argmax())
    share = np.mean(labels == commonest)
    if commonest == vocabulary.unknown:
        swamped = share > _UNKNOWN_SHARE
    elif commonest == vocabulary.delimiter:  # The letters between them were dropped.
        swamped = frames_needed(labels) - labels.size > labels.size / 2
    else:  # Without names, one id fills most of the target, and a trained model never emits it.
        is_silent = not vocabulary.ids and share > 1 / 2 and commonest not in item.best
        swamped = is_silent and outnumbers(labels.size, 0) and _is_trained(call, item)
    if swamped:
        message = (
            f"{share:.0%} of the labels are {call.name(commonest)}: "
            "the tokenizer did not know the text's letters."
        )
        position = int((labels == commonest).argmax())
        call.report(Finding("unknown-tokens", message, fix, position=position), item)
        item.lost = True
    elif vocabulary.unknown is not None and vocabulary.unknown not in item.best:
        unknown = labels == vocabulary.unknown
        if unknown.any() and call.fit(item.best, labels[~unknown]).significant:
            what = f"{call.name(vocabulary.unknown)}, which the model does not emit,"
            _drop(call, item, unknown, "unknown-tokens", what, fix)


def missing_delimiter(call: Call, item: Item) -> None:
    """Find a word delimiter that the model emits and the target lacks."""
    hypothesis, labels = collapse(item.best, call.blank), item.labels.tolist()
    if not hypothesis or not labels or shortfall(item.labels, item.frames):
        return
    if call.vocabulary and call.vocabulary.ids:
        delimiter = call.vocabulary.delimiter
    else:  # The commonest label that is never doubled, and that stands at neither end.
        counts = np.bincount(item.labels)
        counts[[labels[0], labels[-1], *item.labels[1:][np.diff(item.labels) == 0]]] = 0
        ends = (c for c in (hypothesis[-1], hypothesis[0]) if c < len(counts))
        delimiter = next((c for c in ends if counts[c] == counts.max() >= _MIN_REPEATS), None)
    if delimiter is None:
        return
    places = [0] * (hypothesis[0] == delimiter != labels[0])
    places += [len(labels)] * (hypothesis[-1] == delimiter != labels[-1])
    where = " and ".join("after the last word" if n else "before the first word" for n in places)
    severity: Severity = "note"
    fix = f"Add id {delimiter} there to score this model. Training without it does no harm."
    between = delimiter not in labels and hypothesis[1:-1].count(delimiter) >= _MIN_REPEATS
    if between and _is_trained(call, item):
        inserted = (op for op in Levenshtein.editops(labels, hypothesis) if op.tag == "insert")
        places = [op.src_pos for op in inserted if hypothesis[op.dest_pos] == delimiter]
        where, severity, fix = "between the words", "error", f"Add id {delimiter} there."
    if not places:
        return
    mended = np.insert(item.labels, places, delimiter)
    if call.fit(item.best, mended).significant and not shortfall(mended, item.frames):
        message = (
            f"The model emits the word delimiter {call.name(delimiter)} {where}, and the target "
            "has none there."
        )
        finding = Finding("missing-delimiter", message, fix, position=places[0], severity=severity)
        call.report(finding, item)
        item.labels = mended


def unread_target(call: Call, item: Item) -> None:
    """Note a model that emits next to nothing, or that confidently reads another text."""
    if item.loss is None or not item.labels.size or shortfall(item.labels, item.frames):
        return
    hypothesis = collapse(item.best, call.blank)
    guess = math.log(min(call.classes, MAX_ALPHABET))  # The loss of guessing a label.
    if len(hypothesis) < _COLLAPSED * item.labels.size:
        message = (
            f"The model emits {len(hypothesis)} labels where the target has {item.labels.size}: "
            "nearly every frame is blank."
        )
        fix = "Early training looks like this. If it lasts, check the learning rate and the data."
        call.report(Finding("blank-collapse", message, fix, severity="note"), item)
    elif item.loss > _WORSE_THAN_GUESSING * item.labels.size * guess:
        fit = call.fit(item.best, item.labels)
        # A model that is leaving blank collapse misses most labels, but the few it emits are there.
        strays = len(hypothesis) - (1 - fit.error_rate) * max(len(hypothesis), item.labels.size)
        if (
            not fit.significant
            and strays > _COLLAPSED * item.labels.size
            and _is_trained(call, item)
        ):
            message = f"The model is confident, yet {fit.error_rate:.0%} of the labels differ."
            if call.vocabulary and call.vocabulary.ids:
                message += f" It hears {shortened(call.vocabulary.text(hypothesis), 60)!r}."
            fix = "Check that audio and text were sorted and shuffled together."
            call.report(Finding("other-transcript", message, fix, severity="note"), item)


def _is_trained(call: Call, item: Item) -> bool:
    """Tell whether the model emits varied labels between blanks, each likelier than all others."""
    blanks = item.best == call.blank
    hypothesis = np.array(collapse(item.best, call.blank), int)
    if not call.fit(item.best, hypothesis).significant or blanks.mean() < BLANK_SHARE:
        return False
    return bool(np.median(item.top[~blanks]) > math.log(1 / 2))
