"""Input lengths that lie outside the array, or that count its padding."""

from dataclasses import replace

import numpy as np

from ..._util.dtypes import Array
from .case import Case, Item
from .findings import Finding

_FEWEST_PADDED, _FEWEST_FRAMES, _SAMPLED_FRAMES, _FEW_STEPS = 3, 8, 64, 8


def _padding_at_end(item: Item) -> int:
    """The number of final frames that no model made: zeros, or one value for every class."""
    if not item.frames or item.scores[-1].min() != item.scores[-1].max():
        return 0
    varied = np.flatnonzero(item.scores.min(1) != item.scores.max(1))
    count = item.frames - 1 - int(varied[-1]) if varied.size else 0
    if not item.scores[-1].any():
        return count
    return count if count >= _FEWEST_PADDED and not _is_flat_by_rounding(item.scores[varied]) else 0


def _is_flat_by_rounding(scores: Array) -> bool:
    """Whether frames vary by so few steps of their format that some will not vary at all."""
    steps = np.diff(np.sort(scores[-_SAMPLED_FRAMES:].clip(-1e30), axis=1), axis=1)
    spread = np.median(steps.sum(1))
    return bool(spread < 1 and spread < _FEW_STEPS * steps[steps > 0].min(initial=np.inf))


def subsampled_twice(case: Case) -> Case:
    """No item uses more than half of the frames. An untrained model gives no other sign of it."""
    room, longest = len(case.items[0].padded), max(item.frames for item in case.items)
    if not longest or longest > (room + 1) // 2 or room < _FEWEST_FRAMES:
        return case
    if not any(np.nan_to_num(item.padded[longest:]).any() for item in case.items):
        return case  # The rest is padding, and no model's output.
    message = (
        f"The longest input length is {longest:,}, of {room:,} frames: the lengths were probably "
        "subsampled twice. The rest of the speech is never scored, and the loss will stick."
    )
    fix = "Use the model's output lengths as they are, unless every item is padded that far."
    return case.found(Finding("short-lengths", message, fix, case.only_item, longest))


def input_lengths(case: Case, given: Array | None) -> Case:
    """Check the lengths as they were given. The case's items have them clamped to the array."""
    room, items, findings = len(case.items[0].padded), list(case.items), list(case.findings)
    lengths = [room] * len(items) if given is None else given.tolist()
    ratio = max(lengths) / room
    rescaled = ratio >= 1.5 and sum(n > room for n in lengths) > len(lengths) / 2
    if rescaled:
        message = (
            f"input_lengths go up to {max(lengths):,}, which is {ratio:.1f} times the {room:,} "
            "frames: they were counted before the model's subsampling."
        )
        fix = "Use the model's output lengths; for wav2vec2, (samples - 400) // 320 + 1."
        findings.append(Finding("lengths", message, fix, case.only_item))
    for number, (item, length) in enumerate(zip(case.items, lengths, strict=True)):
        if rescaled or length < 0:
            item = replace(item, frames=round(length / ratio) if length >= 0 else room)
        padding = _padding_at_end(item)
        items[number] = item = replace(item, frames=item.frames - padding)
        if not rescaled and not 0 <= length <= room:
            message = f"The input length is {length:,}, but log_probs has {room:,} frames."
            fix = "Use the number of frames that the model put out."
            findings.append(Finding("lengths", message, fix, number))
        elif padding and not rescaled:
            message = f"The last {padding} frames are the same for every class: padding is scored."
            fix = f"Use the item's own length, {item.frames}, not the batch's."
            findings.append(Finding("lengths", message, fix, number, item.frames))
    return replace(case, items=tuple(items), findings=tuple(findings))
