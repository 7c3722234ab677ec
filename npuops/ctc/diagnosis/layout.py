"""Which axis of log_probs is which."""

from collections.abc import Iterator
from itertools import permutations
from typing import NamedTuple

import numpy as np

from ..._util.dtypes import Array
from ..emissions import kind_of
from .arguments import Arguments, UnreadableError
from .case import Fit, fit_of, rates
from .findings import Finding


class _Reading(NamedTuple):
    """One way to see the scores as (T, N, C)."""

    scores: Array
    mistake: str
    fix: str


def _readings(scores: Array, items: int) -> Iterator[_Reading]:
    """The readings with the right number of items. Those that keep the last axis come first."""
    names, last = "TNC" if scores.ndim == 3 else "TC", scores.ndim - 1
    for order in sorted(permutations(range(scores.ndim)), key=lambda order: order[-1] != last):
        turned = scores.transpose(order) if scores.ndim == 3 else scores.transpose(order)[:, None]
        if turned.shape[1] == items:
            held = ", ".join(names[order.index(axis)] for axis in range(scores.ndim))
            mistake = f"is ({held}) = {scores.shape}, not ({', '.join(names)})"
            yield _Reading(turned, mistake, f"Use log_probs.permute{order}.")
    if scores.ndim == 3 and scores.shape[1] == items > 1:
        unscrambled = scores.reshape(items, len(scores), -1).transpose(1, 0, 2)
        mistake = "was reshaped from (N, T, C), which scrambles items and frames"
        yield _Reading(unscrambled, mistake, "Use transpose(0, 1), not reshape or view.")


def arrange(call: Arguments) -> tuple[Array, list[Finding]]:
    """The scores as (T, N, C): as given, unless the shapes or the fit speak for another reading."""
    if call.listed:
        return call.scores, []
    vocab_size = len(call.vocab.choices[0].tokens) if call.vocab else None
    readings = list(_readings(call.scores, len(call.rows)))
    if not readings:
        message = (
            f"log_probs has shape {call.scores.shape}, but there are {len(call.rows)} targets."
        )
        raise UnreadableError("layout", message, "Pass (T, N, C), with one target per item.")

    def fit(reading: _Reading) -> Fit:
        items = call.items(reading.scores)
        # The blank may be wrong too, so also try the class that is most often on top.
        busiest = np.bincount(np.concatenate([item.best for item in items]), minlength=1).argmax()
        fits = (fit_of(items, blank) for blank in {call.blank, int(busiest)})
        return min(fits, key=lambda fit: fit.error_rate)

    def plausibility(reading: _Reading) -> int:
        frames, _, classes = reading.scores.shape
        signs = (
            vocab_size is not None and classes - vocab_size in (0, 1, 2),
            call.frames is not None and call.frames.max() == frames,
            all(row.max(initial=0) < classes for row in call.rows),
            kind_of(reading.scores[:1]) != "logits",
        )
        return sum(map(bool, signs))

    given = readings[0] if call.scores.ndim == 2 or call.scores.shape[1] == len(call.rows) else None
    chosen, evidence = max(readings, key=plausibility), ""
    # One sign can be another mistake: a softmax over time looks like transposed classes.
    if given and plausibility(chosen) < plausibility(given) + 2:
        chosen = given
    if len(readings) > 1 and (before := fit(chosen)).error_rate > 0.3:
        after, best = min(((fit(r), r) for r in readings), key=lambda pair: pair[0].error_rate)
        if after.mends(before):
            chosen, evidence = best, f": with that undone, {rates(before, after)}"
    finding = Finding("layout", f"log_probs {chosen.mistake}{evidence}.", chosen.fix)
    return chosen.scores, [] if chosen is given else [finding]
