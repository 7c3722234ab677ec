"""The cases of the CTC loss and its gradient."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from numpy.random import Generator

from .. import reference
from .._util.dtypes import Array, DType
from .array_cases import STRIDED
from .case import Layout, Recipe

FRAME_COUNTS = (1, 2, 3, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 128, 129, 255, 256, 257)
LABEL_COUNTS = (1, 2, 3, 4, 7, 8, 15, 16, 31, 32, 33, 63, 64, 65, 127, 128, 129, 257)
CLASS_COUNTS = (2, 3, 8, 9, 31, 33, 129, 257, 1025, 5000, 70000)
BATCH_SIZES = (1, 2, 7, 9, 33, 65, 130)
REDUCTIONS = ("none", "sum", "mean")
CLASSES = 6


def _log_softmax(logits: Array) -> Array:
    return logits - reference.logsumexp(logits, -1, keepdim=True)


def _labels(rng: Generator, count: int, classes: int = CLASSES, blank: int = 0) -> list[int]:
    """Labels of which no two neighbours are equal, so that only the cases of repeats have any."""
    steps = rng.integers(1, max(classes - 1, 2), count)
    return np.delete(np.arange(classes), blank)[steps.cumsum() % (classes - 1)].tolist()


def _case(
    rng: Generator,
    kind: str,
    detail: object,
    items: Sequence[tuple[int, Sequence[int]]],  # Each item's frames and labels.
    reduction: str = "none",
    *,
    classes: int = CLASSES,
    blank: int = 0,
    zero_infinity: bool = False,
    spread: float = 1,
    spare: int = 0,  # Frames and labels of padding, beyond the longest item's.
    layouts: tuple[Layout, ...] = (),
) -> Recipe:
    frames = np.array([count for count, _ in items], np.int64)
    counts = np.array([len(labels) for _, labels in items], np.int64)
    log_probs = _log_softmax(rng.normal(0, spread, (frames.max() + spare, len(items), classes)))
    width = max(counts.max() + spare, 1)
    targets = np.array([_labels(rng, width, classes, blank) for _ in items], np.int64)
    for row, (_, labels) in zip(targets, items, strict=True):
        row[: len(labels)] = labels
    options = {"blank": blank, "reduction": reduction, "zero_infinity": zero_infinity}
    return Recipe(kind, detail, (log_probs, targets, frames, counts), options, layouts)


def _with_log_probs(recipe: Recipe, log_probs: Array) -> Recipe:
    return recipe._replace(arrays=(log_probs, *recipe.arrays[1:]))


def _sizes(rng: Generator) -> Iterator[Recipe]:
    case, labels = partial(_case, rng), partial(_labels, rng)
    for n in FRAME_COUNTS:
        yield case("frames", n, [(n, labels(min(n // 2 + 1, 3)))])
    for n in LABEL_COUNTS:
        yield case("labels", n, [(n + n // 4 + 2, labels(n))])
    for n in CLASS_COUNTS:
        yield case("classes", n, [(4, [n - 1]), (4, [n // 2])], classes=n)
    for n in BATCH_SIZES:
        yield case("batch", n, [(4, labels(2)) for _ in range(n)])
        items = [(int(rng.integers(3, 8)), labels(int(rng.integers(1, 4)))) for _ in range(n)]
        yield case("batch", f"{n}-ragged", items)
    yield case("batch", "as-long-as-time", [(CLASSES, labels(2)) for _ in range(CLASSES)])
    yield case("long", "ragged", [(130, labels(70)), (300, labels(5)), (40, labels(33))])
    yield case("long", 600, [(600, labels(60, 30))], classes=30)
    yield case("long", 1100, [(1100, labels(520))])
    yield case("long", 2100, [(2100, labels(9))])


def _targets(rng: Generator) -> Iterator[Recipe]:
    case = partial(_case, rng)
    for labels in ([1, 1], [1, 2, 2], [3, 3, 3, 3], [1, 1, 2, 2, 1, 1], [1, 2, 1, 2, 1]):
        name = "".join(map(str, labels))
        needed = len(labels) + int(np.count_nonzero(np.diff(labels) == 0))
        yield case("repeats", name, [(needed + 4, labels)])
        yield case("tight", name, [(needed, labels)])
        yield case("impossible", name, [(needed - 1, labels)])
    yield case("repeats", "long", [(150, np.repeat(_labels(rng, 35), 2).tolist())])
    yield case("tight", "long", [(70, _labels(rng, 70))])
    for reduction in REDUCTIONS:
        yield case("empty-target", f"alone-{reduction}", [(4, [])], reduction)
        yield case("empty-target", f"mixed-{reduction}", [(5, [2, 1]), (5, [])], reduction)
        for zero_infinity in (False, True):
            detail = f"{reduction}-zero_infinity" if zero_infinity else reduction
            options = partial(case, reduction=reduction, zero_infinity=zero_infinity)
            yield options("options", detail, [(7, [1, 2, 3]), (7, [4, 5, 1])])
            yield options("impossible", detail, [(3, [1, 2]), (3, [1, 2, 3, 4]), (3, [5])])
    yield case("empty-target", "one-frame", [(1, [])])
    yield case("impossible", "all", [(2, [1, 2, 3])], "mean", zero_infinity=True)
    for blank in (2, CLASSES - 1):
        yield case("blank", blank, [(6, [0, 1, 3]), (6, [4, 0, 1])], blank=blank)
        yield case("blank", f"{blank}-repeats", [(7, [0, 0, 1]), (7, [3, 3, 0])], blank=blank)
        yield case("blank", f"{blank}-empty", [(4, []), (4, [0])], blank=blank)


def _batches(rng: Generator) -> Iterator[Recipe]:
    case = partial(_case, rng)
    ragged = [(5, [1, 2]), (9, [3, 1, 4, 5]), (2, [2]), (7, [5, 4, 3])]
    yield case("ragged", "frames", [(3, [1, 2]), (6, [3, 4])])
    yield case("ragged", "labels", [(6, [1]), (6, [3, 4, 2])])
    yield case("ragged", "empty", [(3, []), (6, [3, 4])])
    for reduction in REDUCTIONS:
        yield case("ragged", reduction, ragged, reduction)
        yield case("padding", f"spare-{reduction}", ragged, reduction, spare=3)
    for name, value in (("nan", np.nan), ("huge", 10000)):
        recipe = case("padding", f"frames-{name}", ragged, spare=1)
        log_probs, _, frames, _ = recipe.arrays
        log_probs[np.arange(len(log_probs))[:, None] >= frames] = value
        yield recipe
    for name, value in (("blank", 0), ("negative", -1), ("huge", 10000)):
        recipe = case("padding", f"labels-{name}", ragged, spare=1)
        _, targets, _, counts = recipe.arrays
        targets[np.arange(targets.shape[1]) >= counts[:, None]] = value
        yield recipe
    for reduction in ("none", "mean"):
        recipe = case("concatenated", reduction, ragged, reduction)
        log_probs, _, *lengths = recipe.arrays
        targets = np.array([label for _, labels in ragged for label in labels], np.int64)
        yield recipe._replace(arrays=(log_probs, targets, *lengths))
        recipe = case("unbatched", reduction, [(5, [1, 2])], reduction)
        log_probs, *others = recipe.arrays
        yield recipe._replace(arrays=(log_probs[:, 0], *(array[0, ...] for array in others)))
    for layout in STRIDED:
        yield case("strided", layout, ragged, layouts=(layout,))
        yield case("strided", f"{layout}-all", ragged, layouts=(layout,) * 4)


def _values(rng: Generator) -> Iterator[Recipe]:
    case, items = partial(_case, rng), [(8, [1, 2, 3]), (8, [4, 5, 1])]
    yield case("uniform", "scores", items, spread=0)
    for spread, zero_infinity in product((10, 100, 1000), (False, True)):
        detail = f"{spread}-zero_infinity" if zero_infinity else spread
        yield case("unequal", detail, items, spread=spread, zero_infinity=zero_infinity)
    path = [0, 1, 1, 0, 2, 3, 3, 0]
    for margin in (6, 30):
        log_probs = _log_softmax(margin * np.eye(CLASSES)[path, None])
        yield _with_log_probs(case("confident", margin, items[:1]), log_probs)
        yield _with_log_probs(case("confident", f"{margin}-wrong", items[1:]), log_probs)
    recipe = case("unnormalised", "scores", items)
    yield _with_log_probs(recipe, recipe.arrays[0] - rng.uniform(0, 1, (8, 2, 1)))


def gradient_cases(rng: Generator, dtype: DType) -> Iterator[Recipe]:
    """The cases of ctc_loss_and_grad."""
    for family in (_sizes, _targets, _batches, _values):
        yield from family(rng)


def loss_cases(rng: Generator, dtype: DType) -> Iterator[Recipe]:
    """The same, and scores that are not finite, where libraries differ on the gradient."""
    yield from gradient_cases(rng, dtype)
    case, items = partial(_case, rng), [(6, [1, 2]), (6, [3, 4])]
    places: dict[str, Any]
    places = {"some": np.s_[1:3, :, :2], "unused": np.s_[:, :, 5], "a-label": np.s_[:, 0, 2]}
    for (name, place), zero_infinity in product(places.items(), (False, True)):
        detail = f"{name}-zero_infinity" if zero_infinity else name
        recipe = case("minus-inf", detail, items, zero_infinity=zero_infinity)
        recipe.arrays[0][place] = -np.inf
        yield recipe
    for zero_infinity in (False, True):
        recipe = case("nan", f"frame-{zero_infinity}", items, zero_infinity=zero_infinity)
        recipe.arrays[0][3, 0] = np.nan
        yield recipe
