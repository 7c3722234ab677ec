"""Check the input lengths: against the array, its padding, and the labels."""

import numpy as np

from ..decode import shortfall
from ..emissions import padded_frames
from ..fit import SIGNIFICANT
from .call import Call, Item
from .findings import Finding

_SUBSAMPLING = 1.5  # Between a length that is a few frames off and the smallest stride, 2.
_MIN_FRAMES = 8  # In fewer, a short length is as likely to be meant.


def input_lengths(call: Call, given: list[int] | None) -> None:
    """Find lengths that lie outside the array, or that count its padding."""
    room = max(len(item.padded) for item in call.items)
    lengths = given or [len(item.padded) for item in call.items]
    ratio = max(lengths) / room
    rescaled = ratio >= _SUBSAMPLING and sum(n > room for n in lengths) > len(lengths) / 2
    if rescaled:
        message = (
            f"input_lengths go up to {max(lengths):,}, which is {ratio:.1f} times the {room:,} "
            "frames: they were counted before the model's subsampling."
        )
        fix = "Use the model's output lengths; for wav2vec2, (samples - 400) // 320 + 1."
        call.report(Finding("lengths", message, fix), *call.items)
    for item, length in zip(call.items, lengths, strict=True):
        own = len(item.padded)
        item.frames = own if length < 0 else min(round(length / ratio) if rescaled else length, own)
        padding = padded_frames(item.scores)
        if item.frames and not item.scores[-1].any() and call.classes > 1:
            padding = max(padding, int(np.flip(item.scores.any(1)).argmax()))
        item.frames -= padding
        if own and not rescaled and not 0 <= length <= own:
            message = f"The input length is {length:,}, but log_probs has {own:,} frames."
            call.report(Finding("lengths", message, "Use the model's output length."), item)
        elif padding and not rescaled:
            message = f"The last {padding} frames are the same for every class: padding is scored."
            fix = f"Use the item's own length, {item.frames}, not the batch's."
            call.report(Finding("lengths", message, fix, position=item.frames), item)


def too_short(call: Call, item: Item) -> None:
    """Find too few frames for the labels, or a length that cuts the speech off."""
    given, problem = item.frames, shortfall(item.labels, item.frames)
    fix = "Drop the item, subsample less, or use larger tokens."
    if given < len(item.padded):
        gain = call.fit(item.path, item.labels).score - max(
            call.fit(item.best, item.labels).score, 0
        )
        if gain >= SIGNIFICANT:
            rest = item.padded[given:]
            is_output = np.isfinite(rest.max(1)) & (rest.min(1) < rest.max(1))
            item.frames += int(np.append(is_output, False).argmin())
    if item.frames > given:
        fix = (
            f"The speech goes on to frame {item.frames}: use that length, and subsample only once."
        )
    if problem:
        message = f"The target {problem}. Its loss is inf, or a silent 0 with zero_infinity=True."
        call.report(Finding("too-short", message, fix, position=given), item)
    elif item.frames > given:
        message = (
            f"The input length, {given}, cuts the speech off: later frames read on in the text."
        )
        call.report(Finding("lengths", message, fix, position=given), item)


def subsampled_twice(call: Call) -> None:
    """Note that no item uses over half of the frames. An untrained model gives no other sign."""
    room = max(len(item.padded) for item in call.items)
    longest = max(item.frames for item in call.items)
    if not longest or longest > (room + 1) // 2 or room < _MIN_FRAMES:
        return
    if any(np.nan_to_num(item.padded[longest:]).any() for item in call.items):  # Not just padding.
        message = (
            f"The longest input length is {longest:,}, of {room:,} frames: the lengths were "
            "probably subsampled twice. The rest of the speech is never scored."
        )
        fix = "Use the model's output lengths as they are, unless every item is padded that far."
        note = Finding("short-lengths", message, fix, position=longest, severity="note")
        call.report(note, *call.items)
