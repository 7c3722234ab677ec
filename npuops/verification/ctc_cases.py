"""The factors of the CTC loss and its gradient, and how they make a call."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.random import Generator

from .. import reference
from .._util.dtypes import Array, DType
from .._util.shapes import Shape
from .case import STRIDED, Task
from .factors import Choice, Factor, Level, levels, named

_FRAMES = {
    "few-frames": (8, 1, 2, 3, 7, 9, 15, 16, 17),
    "many-frames": (31, 32, 33, 63, 64, 65, 127, 128, 129, 255, 256, 257),
}
_LABELS = {
    "few-labels": (3, 1, 2, 4, 7, 8),
    "many-labels": (15, 16, 31, 32, 33, 63, 64, 65, 127, 128, 129),
    "empty-target": (0,),
}
_CLASSES = {"few-classes": (6, 2, 3, 8, 9), "many-classes": (31, 33, 129, 257, 1025, 5000)}
_BATCHES = {"small-batch": (2, 3, 6, 7), "one-item": (1,), "large-batch": (9, 33, 65, 130)}
# What lies beyond each item's frames, and beyond its labels. None leaves valid values there.
_PADDING: dict[str, list[Any]] = {
    "unpadded": [None],
    "ragged": [(None, None)],
    "padding": [(np.nan, -1), (10000, 10000), (0, 0)],
}
_SPREADS = {"ordinary": 1, "uniform": 0, "unequal": 10, "very-unequal": 100, "huge": 1000}
_MAX_STEPS = 270  # Frames times items. The reference takes them one by one.
_MAX_ELEMENTS = 2**16


def factors(task: Task, dtype: DType) -> dict[str, Factor]:
    """List the factors. Those that restrict each other come first."""
    values = [*_SPREADS, "confident", "confident-wrong"]
    if task.operator == "ctc_loss" and not task.backward:  # Libraries differ on their gradient.
        values += ["minus-inf", "nan"]
    layouts = named("contiguous", "offset", "transposed", "sliced", "reversed")
    return {
        "rank": levels({"batched": [3], "unbatched": [2]}),
        "batch": levels(_BATCHES),
        "frames": levels(_FRAMES),
        "labels": levels(_LABELS),
        "classes": levels(_CLASSES),
        "fit": named("roomy", "tight", "impossible", "no-frames"),
        "values": named(*values),
        "repeats": named("distinct", "repeats"),
        "padding": levels(_PADDING),
        "form": named("rows-of-targets", "concatenated"),
        "layout": layouts,
        "target_layout": layouts,
        "blank": levels({"first-blank": [0], "inner-blank": [1, 2], "last-blank": [-1]}),
        "reduction": named("none", "sum", "mean"),
        "zero_infinity": levels({"keep-infinity": [False], "zero-infinity": [True]}),
    }


def extras(found: Mapping[str, Factor]) -> list[Choice]:
    """List the largest sizes, and what needs three factors at once."""
    alone = {"batch": Level("one-item", 1)}
    chosen = [{"labels": Level("many-labels", n)} | alone for n in (257, 520, 1030)]
    chosen += [{"frames": Level("many-frames", n)} | alone for n in (600, 2100)]
    chosen += [{"classes": Level("many-classes", 70000)} | alone]
    for fit in found["fit"][1:]:
        chosen += [{"fit": fit, "repeats": Level("repeats", "repeats")}]
        chosen += [
            {"fit": fit, "reduction": reduction, "zero_infinity": found["zero_infinity"][-1]}
            for reduction in found["reduction"]
        ]
    return chosen


def allowed(chosen: Mapping[str, Any]) -> bool:
    """Tell whether the values of some factors make a call with one right answer."""
    batch, labels = chosen.get("batch", 1), chosen.get("labels", 1)
    if chosen.get("form") == "concatenated" and chosen.get("target_layout") in STRIDED:
        return False  # PyTorch reads these out of bounds, and may crash.
    if chosen.get("rank") == 2 and (batch > 1 or chosen.get("form") == "concatenated"):
        return False
    if chosen.get("fit") in ("impossible", "no-frames") and chosen.get("values") == "nan":
        return False  # The loss would be NaN for one reason, and infinite for another.
    return not (chosen.get("fit") == "impossible" and labels == 0)


def cheap(chosen: Mapping[str, Any]) -> bool:
    """Tell whether a call is small enough to be one of hundreds."""
    steps = chosen.get("batch", 1) * max(chosen.get("frames", 1), chosen.get("labels", 1))
    return steps <= _MAX_STEPS and steps * chosen.get("classes", 1) <= _MAX_ELEMENTS


def _labels(rng: Generator, count: int, classes: int, blank: int, repeats: bool) -> Array:
    """Draw labels, of which the first is the highest. Neighbours are equal only in `repeats`."""
    steps = rng.integers(1, max(classes - 1, 2), count)
    if repeats:
        steps[1::3] = 0
    steps[:1] = -1
    return np.delete(np.arange(classes), blank)[steps.cumsum() % (classes - 1)]


def _frames_needed(labels: Array) -> int:
    return len(labels) + int(np.count_nonzero(np.diff(labels) == 0))


def _items(
    chosen: Mapping[str, Any], classes: int, blank: int, rng: Generator
) -> tuple[list[Array], Array]:
    """Draw each item's labels and its number of frames. One item has the chosen sizes."""
    batch, longest = chosen["batch"], chosen["labels"]
    counts = np.full(batch, min(longest, chosen["frames"]) if longest < 4 else longest)
    if chosen["padding"]:
        others = np.arange(batch) != rng.integers(batch)
        counts[others] = rng.integers(1, longest + 1 if longest else 4, others.sum())
    items = [_labels(rng, n, classes, blank, chosen["repeats"] == "repeats") for n in counts]
    needed = np.array([_frames_needed(labels) for labels in items])
    most = needed.max()
    frames = np.full(batch, chosen["frames"] + (most + most // 4) * (most > chosen["frames"]))
    if chosen["padding"]:
        frames[others] = rng.integers(needed, frames + 1)[others]
    item = rng.integers(batch)
    fits = {"tight": max(needed[item], 1), "impossible": max(needed[item] - 1, 0), "no-frames": 0}
    frames[item] = fits.get(chosen["fit"], frames[item])
    return items, frames


def _logits(kind: str, shape: Shape, items: list[Array], blank: int, rng: Generator) -> Array:
    logits = rng.normal(0, _SPREADS.get(kind, 1), shape)
    if kind.startswith("confident"):  # One class stands out in each frame: a label, or the blank.
        for item, labels in enumerate(items):
            path = np.full(len(logits), blank)
            spoken = (labels if kind == "confident" else labels[::-1])[: len(path[::2])]
            path[: 2 * len(spoken) : 2] = spoken
            logits[np.arange(len(path)), item, path] += rng.choice([6, 30])
    elif kind == "minus-inf":  # A class is impossible for a while, or throughout.
        logits[1:3, :, blank] = -np.inf
        logits[:, 0, rng.integers(shape[-1])] = -np.inf
        logits[np.isinf(logits).all(-1)] = 0
    elif kind == "nan":
        logits[0, 0] = np.nan
    return logits


def build(
    task: Task, chosen: Mapping[str, Any], dtype: DType, rng: Generator
) -> tuple[list[Array], list[str], dict[str, Any], Shape]:
    """Make a call's arrays, their layouts, its options, and the shape of its result."""
    classes = max(chosen["classes"], chosen["blank"] + 1)
    blank = chosen["blank"] % classes
    items, frames = _items(chosen, classes, blank, rng)
    counts = np.array([len(labels) for labels in items])
    frame_fill, label_fill = chosen["padding"] or (None, None)
    spare = 0 if frame_fill is None else 2
    shape = max(frames.max(), 1) + spare, len(items), classes
    scores = _logits(chosen["values"], shape, items, blank, rng)
    if task.reference is None:  # A user's loss may start from logits.
        scores = scores - reference.logsumexp(scores, -1, keepdim=True)
    width = max(counts.max(), 1) + spare
    targets = np.array([_labels(rng, width, classes, blank, False) for _ in items])
    if frame_fill is not None:
        scores[np.arange(len(scores))[:, None] >= frames] = frame_fill
        targets[:] = label_fill
    for row, labels in zip(targets, items, strict=True):
        row[: len(labels)] = labels

    if chosen["rank"] == 2:
        arrays = [scores[:, 0], items[0], frames[0, ...], counts[0, ...]]
    else:
        labels = np.concatenate(items) if chosen["form"] == "concatenated" else targets
        arrays = [scores, labels, frames, counts]
    arrays[1:] = [array.astype(np.int64) for array in arrays[1:]]
    options = {"blank": blank} | {name: chosen[name] for name in ("reduction", "zero_infinity")}
    result_shape = arrays[2].shape if chosen["reduction"] == "none" else ()
    return arrays, [chosen["layout"], *[chosen["target_layout"]] * 3], options, result_shape
