"""The cases of sum, logsumexp, reciprocal and kl_div.

Every case has one right answer, which plain float32 arithmetic reaches with no overflow on the way.
"""

from collections.abc import Iterator
from itertools import permutations, product
from typing import Any

import numpy as np
from numpy.random import Generator

from .. import reference
from .._util.dtypes import EXACT, FLOAT32, Array, DType, float_info
from .._util.shapes import Dims, Shape
from .case import Layout, Recipe

# Vectors, blocks and tiles are powers of two, or three times one. Models like round numbers.
_AROUND_POWERS = {2**k + step for k in range(1, 15) for step in (-1, 0, 1)}
LENGTHS = sorted(_AROUND_POWERS | {6, 12, 24, 48, 96, 100, 192, 384, 1000, 3000, 6145, 12289})
LONG_LENGTHS = (32769, 65537, 131073)
ROW_COUNTS = (1, 2, 7, 8, 9, 33, 41, 49, 65, 129, 257, 1025, 4097, 65537)
VOCABULARY = 151_936  # The logits of a Qwen model. There are more than float16 can count.
MILLION = 2**20 + 3
# The vendor's standard asks for ranks 1 to 8, with lengths of 2^k and 2^k - 1.
RANKED_SHAPES = (
    (255,),
    (16, 31),
    (7, 8, 15),
    (4, 3, 8, 7),
    (3, 4, 2, 7, 4),
    (2, 3, 4, 1, 3, 8),
    (3, 2, 1, 4, 3, 2, 7),
    (2, 3, 2, 1, 3, 2, 4, 3),
)
DIMS: tuple[int | Shape, ...]
DIMS = (*range(-3, 3), (1,), *permutations(range(3), 2), (-1, -3), (-1, 1), (0, 1, 2), (2, 0, 1))
STRIDED: tuple[Layout, ...] = ("transposed", "sliced", "reversed")
SPECIALS = {"nan": np.nan, "inf": np.inf, "minus-inf": -np.inf}
REDUCTIONS = ("none", "sum", "mean", "batchmean")


def _text(shape: Shape | int | None) -> str:
    """A shape or some axes, as part of a name."""
    numbers = shape if isinstance(shape, tuple) else (shape,)
    return "_".join(map(str, numbers)).replace("-", "minus")


def _signed(rng: Generator, shape: Shape | int) -> Array:
    """Values of either sign, none so small that it could go missing unnoticed."""
    return np.asarray(rng.uniform(0.5, 2, shape) * rng.choice([-1, 1], shape))


def _prescribed(rng: Generator, shape: Shape) -> Iterator[tuple[str, Array]]:
    """The two distributions of the vendor's standard."""
    yield f"{len(shape)}-uniform", rng.uniform(-5, 5, shape)
    yield f"{len(shape)}-normal", rng.normal(rng.uniform(-5, 5), rng.uniform(0.1, 2), shape)


def _range_of(dtype: DType) -> tuple[float, float]:
    """The smallest normal value and the largest, of `dtype` or of float32 if that is narrower."""
    info = float_info(FLOAT32 if dtype.itemsize > FLOAT32.itemsize else dtype)
    return float(info.smallest_normal), float(info.max)


def _planted(values: Array, value: float) -> Array:
    """Rows with `value` first, in the middle, and last, and then rows without it."""
    planted = values.copy()
    planted[[0, 1, 2], [0, values.shape[1] // 2, -1]] = value
    return planted


def _reduce(
    kind: str,
    detail: object,
    x: Any,
    dim: Dims = -1,
    keepdim: bool = False,
    layouts: tuple[Layout, ...] = (),
) -> Recipe:
    return Recipe(kind, detail, (np.asarray(x, float),), {"dim": dim, "keepdim": keepdim}, layouts)


def _walks(rng: Generator) -> Iterator[Recipe]:
    """Does a reduction visit each element once, and put each result in its place?"""
    for n in (*LENGTHS, *LONG_LENGTHS):
        x = _signed(rng, (3, n))
        x[0, -1] = x[1, 0] = 24  # In 16 bits, only an element that stands out is missed.
        x[2] = x[2] / 16 - 0.25  # Below any padding of zeros.
        yield _reduce("length", n, x)
    for n in (3, 17, 65, 257, 1025, 4097):
        x = _signed(rng, (n, 5))
        x[-1, 0] = 24
        yield _reduce("columns", n, x, 0)
    for n in ROW_COUNTS:
        yield _reduce("rows", n, _signed(rng, (n, 3)))
        yield _reduce("rows", f"{n}-across", _signed(rng, (3, n)), 0)
    yield _reduce("rows", "long", _signed(rng, (67, 1031)))
    yield _reduce("peak", "everywhere", 24 * np.eye(131))
    x = np.zeros((2, LONG_LENGTHS[-1]))
    x[0, 0] = x[1, -1] = 32
    yield _reduce("peak", "at-the-ends", x)
    edges = [n for n in LENGTHS if n > 131 and n % 2 == 0 and n <= 8192]
    for step in (-1, 0):
        x = np.zeros((len(edges), 8200))
        x[range(len(edges)), np.add(edges, step)] = 24
        yield _reduce("peak", "before-edges" if step else "after-edges", x)

    for dim, keepdim in product(DIMS, (False, True)):
        detail = _text(dim) + ("-tuple" if dim == (1,) else "") + ("-keepdim" if keepdim else "")
        yield _reduce("axis", detail, _signed(rng, (2, 3, 5)), dim, keepdim)
    for axis in range(3):  # Here a wrong axis gives the right shape.
        yield _reduce("cube", axis, _signed(rng, (4, 4, 4)), axis)
    for axis, keepdim in product(range(3), (False, True)):
        yield _reduce("unit-axes", f"{axis}-{keepdim}", _signed(rng, (1, 5, 1)), axis, keepdim)
    for dim in ((1, 3), (2, 0), (3, 0, 1)):
        yield _reduce("axis", f"{_text(dim)}-of-4", _signed(rng, (3, 9, 5, 17)), dim)
    yield _reduce("axis", "middle", _signed(rng, (5, 131, 37)), 1)
    for shape in RANKED_SHAPES:
        for detail, x in _prescribed(rng, shape):
            yield _reduce("rank", detail, x, int(rng.integers(-len(shape), len(shape))))
    for layout, axis in product(STRIDED, range(3)):
        yield _reduce(
            "strided", f"{layout}-{axis}", _signed(rng, (3, 5, 18)), axis, layouts=(layout,)
        )
    for axis in range(2):
        x = np.tile(_signed(rng, 18), (5, 1))
        yield _reduce("strided", f"expanded-{axis}", x, axis, layouts=("expanded",))
    yield _reduce("single", "element", [1.5])
    yield _reduce("0-d", "dim", 1.5)
    yield _reduce("empty", "rows", np.empty((0, 3)))
    yield _reduce("empty", "length", np.empty((3, 0)))
    yield _reduce("empty", "keepdim", np.empty((2, 0, 3)), 1, True)


def _special_values(rng: Generator) -> Iterator[Recipe]:
    for (name, value), n in product(SPECIALS.items(), (3, 67, 4099)):
        yield _reduce(name, n, _planted(_signed(rng, (4, n)), value))
    for name, value in SPECIALS.items():
        yield _reduce(name, "only", [[value] * 3, [1, 2, 3]])
        yield _reduce(name, "column", _planted(_signed(rng, (4, 9)), value).T, 0)
    yield _reduce("inf", "both-signs", [[np.inf, 1, -np.inf], [-np.inf, np.inf, 1]])
    yield _reduce("nan", "and-inf", [[np.inf, np.nan], [np.nan, np.inf], [-np.inf, np.nan]])
    yield _reduce("zeros", "signed", [[0.0, -0.0], [-0.0, -0.0], [0.0, 0.0]])


def sum_cases(rng: Generator, dtype: DType) -> Iterator[Recipe]:
    """The cases of sum."""
    yield from _walks(rng)
    for keepdim in (False, True):
        yield _reduce("all-axes", keepdim, _signed(rng, (2, 3, 5)), None, keepdim)
    yield _reduce("0-d", "all-axes", -2.5, None)
    yield _reduce("empty", "all-axes", np.empty(0), None)
    yield _reduce("long", MILLION, _signed(rng, MILLION), None)
    if dtype.name in EXACT:
        # The total needs more bits than the input has, and more than a float has.
        value = 1 if dtype.kind == "b" else min(np.iinfo(dtype).max, 2**52 - 1)
        yield _reduce("huge", "total", np.full((2, 301), value))
        return
    yield from _special_values(rng)
    smallest, largest = _range_of(dtype)
    for n in (300, 3000, 30000):
        yield _reduce("ones", n, np.ones(n))
        yield _reduce("positive", n, rng.random((4, n)))
    yield _reduce("positive", "columns", rng.random((5000, 4)), 0)
    yield _reduce("positive", "long", rng.random(300_000) / 16)
    yield _reduce("huge", "values", _signed(rng, (4, 9)) * largest / 32)
    yield _reduce("huge", "overflow", np.outer([1, -1], np.full(4, largest / 2)))
    yield _reduce("tiny", "values", np.abs(_signed(rng, (4, 9))) * smallest * 4)
    yield _reduce("subnormal", "values", rng.uniform(0.1, 0.9, (4, 9)) * smallest)
    yield _reduce("unequal", "sizes", _signed(rng, (4, 65)) * 10 ** rng.uniform(-4, 3, (4, 65)))
    yield _reduce("unequal", "large-first", np.r_[2048, np.full(500, 0.5)])
    for n in (1, 40, 5000):
        half = rng.uniform(5, 10, (4, n))
        yield _reduce("cancelling", n, np.c_[half, rng.random(4) + 0.01, -half])
    if dtype.name == "float16":  # The running total leaves the range, and comes back.
        yield _reduce("cancelling", "huge", [60000, 60000, 8, -60000, -60000])


def logsumexp_cases(rng: Generator, dtype: DType) -> Iterator[Recipe]:
    """The cases of logsumexp."""
    yield from _walks(rng)
    yield from _special_values(rng)
    smallest, largest = _range_of(dtype)
    for offset in (12, 100, 1000, 30000):
        yield _reduce("huge", offset, _signed(rng, (2, 5)) + offset)
        yield _reduce("huge", f"minus-{offset}", _signed(rng, (2, 5)) - offset)
    yield _reduce("huge", "largest", np.outer([1, -1], [0.5, 0.25, 0.5]) * largest)
    yield _reduce("tiny", "values", _signed(rng, (2, 5)) * smallest * 4)
    yield _reduce("tiny", "result", np.c_[np.zeros(4), [-3, -5, -7, -9]])
    offsets = np.array([[-1000], [0], [1000]])
    yield _reduce("unequal", "rows", _signed(rng, (3, 5)) + offsets)
    yield _reduce("unequal", "columns", (_signed(rng, (3, 5)) + offsets).T, 0)
    yield _reduce("unequal", "sizes", rng.normal(0, 300, (8, 33)))
    for n in (5, 300, 9000):
        yield _reduce("unequal", f"peak-{n}", _planted(_signed(rng, (4, n)), 1000))
        ramp = np.sort(rng.uniform(-20, 20, n))
        yield _reduce("sorted", n, [ramp, ramp[::-1]])
        masked = _signed(rng, (3, n))
        masked[0, :-1] = masked[1, 1:] = masked[2, ::2] = -np.inf
        yield _reduce("masked", n, masked)
        yield _reduce("masked", f"{n}-finite", masked.clip(-largest / 2))
    for gap in (6, 9, 12, 17):  # Each is negligible beside the peak, but not all together.
        yield _reduce("faint-crowd", gap, np.r_[rng.normal(-gap, 0.1, 20000), 0])
    for n in (2, 300, 5000):
        yield _reduce("equal", n, np.full((2, n), [[0.0], [-3.0]]))
    yield _reduce("long", VOCABULARY, rng.normal(0, 0.01, VOCABULARY))
    yield _reduce("long", MILLION, np.r_[rng.normal(0, 2, MILLION - 1), 16])


def reciprocal_cases(rng: Generator, dtype: DType) -> Iterator[Recipe]:
    """The cases of reciprocal."""

    def case(kind: str, detail: object, x: Any, layouts: tuple[Layout, ...] = ()) -> Recipe:
        return Recipe(kind, detail, (np.asarray(x, float),), {}, layouts)

    for n in (*LENGTHS, *LONG_LENGTHS, MILLION):
        yield case("length", n, _signed(rng, n))
    for n in ROW_COUNTS:
        yield case("rows", n, _signed(rng, (n, 3)))
    for shape in RANKED_SHAPES:
        for detail, x in _prescribed(rng, shape):
            yield case("rank", detail, x)
    for layout in STRIDED:
        yield case("strided", layout, _signed(rng, (3, 5, 18)), (layout,))
    yield case("strided", "expanded", np.tile(_signed(rng, 18), (5, 1)), ("expanded",))
    yield case("unit-axes", "1_5_1", _signed(rng, (1, 5, 1)))
    yield case("0-d", "value", 3.0)
    yield case("empty", "flat", np.empty(0))
    yield case("empty", "rows", np.empty((3, 0, 2)))
    for name, value in (SPECIALS | {"zero": 0.0, "minus-zero": -0.0}).items():
        yield case(name, "among-others", [2, value, -4])
        yield case(name, 67, _planted(_signed(rng, (4, 67)), value))
    smallest, largest = _range_of(dtype)
    yield case("mantissas", "1-to-2", np.linspace(1, 2, 4097))
    powers = 2.0 ** np.arange(np.log2(smallest), -np.log2(smallest))
    yield case("exponents", "powers-of-two", np.r_[powers, -powers])
    yield case("exponents", "all", powers * rng.uniform(1, 2, (4, powers.size)))
    yield case("tiny", "values", _signed(rng, 9) * smallest * 4)
    yield case("huge", "values", _signed(rng, 9) / smallest / 4)
    yield case("subnormal", "inputs", np.array([0.75, -0.5, 0.3]) * smallest)
    yield case("subnormal", "results", np.array([0.99, -0.75, 0.5]) * largest)
    yield case("tiny", "overflow", np.array([1, -1]) * smallest / 16)


def kl_div_cases(rng: Generator, dtype: DType) -> Iterator[Recipe]:
    """The cases of kl_div."""

    def log_softmax(shape: Shape, spread: float = 1) -> Array:
        logits = rng.normal(0, spread, shape)
        return logits - reference.logsumexp(logits, -1, keepdim=True)

    def pair(*shape: int, spread: float = 1) -> tuple[Array, Array]:
        return log_softmax(shape, spread), np.exp(log_softmax(shape, spread))

    def case(
        kind: str,
        detail: object,
        arrays: tuple[Any, Any],
        reduction: str = "sum",
        log_target: bool = False,
        layouts: tuple[Layout, ...] = (),
    ) -> Recipe:
        x, target = (np.asarray(array, float) for array in arrays)
        detail = f"{detail}-{reduction}" + ("-log" if log_target else "")
        options = {"reduction": reduction, "log_target": log_target}
        return Recipe(kind, detail, (x, np.log(target) if log_target else target), options, layouts)

    every_option = list(product(REDUCTIONS, (False, True)))
    for n in (*LENGTHS, *LONG_LENGTHS):
        x, target = -rng.uniform(2, 4, n), rng.uniform(0.5, 1, n) / max(n / 1024, 1)
        yield case("length", n, (x, target), "none")
        x[[0, -1]], target[[0, -1]] = -200, 1  # In 16 bits, only a term that stands out is missed.
        yield case("length", n, (x, target))
    for n, reduction in product(ROW_COUNTS, ("mean", "batchmean")):
        yield case("rows", n, pair(n, 3), reduction)
    for shape, options in product([(5,), (3, 5), (2, 3, 5), (1, 7), (33, 130)], every_option):
        yield case("options", _text(shape), pair(*shape), *options)
    for shape in RANKED_SHAPES:
        for detail, x in _prescribed(rng, shape):
            yield case("rank", detail, (x, rng.random(shape)), *every_option[rng.integers(8)])
    shapes = [((3, 5), (5,)), ((3, 5), (3, 1)), ((1, 5), (3, 5)), ((2, 1, 5), (3, 5))]
    for (first, second), reduction in product(shapes, REDUCTIONS):
        arrays = log_softmax(first), rng.uniform(0.1, 1, second)
        if reduction != "batchmean" or first[0] > 1:  # Else it is unclear what the batch is.
            yield case("broadcast", f"{_text(first)}-and-{_text(second)}", arrays, reduction)
    for n in (3, 4097, LONG_LENGTHS[-1]):
        yield case("peak", n, (np.r_[-8, np.zeros(n - 2), -16], np.ones(n)))
    for layout, reduction in product(STRIDED, ("none", "sum")):
        pairs: list[tuple[Layout, ...]]
        pairs = [(layout, layout), (layout, "contiguous"), ("contiguous", layout)]
        for layouts in pairs:
            yield case("strided", "-".join(layouts), pair(3, 5, 18), reduction, layouts=layouts)
    arrays = log_softmax((5, 18)), np.tile(rng.random(18), (5, 1))
    yield case("strided", "expanded", arrays, layouts=("contiguous", "expanded"))
    for reduction in REDUCTIONS:
        yield case("0-d", "values", (-1.5, 0.75), reduction)
        yield case("empty", "rows", (np.empty((3, 0)), np.empty((3, 0))), reduction)
        yield case("zero-target", "one", (log_softmax((3,)), [0.25, 0, 0.75]), reduction)
        yield case("zero-target", "one-hot", (log_softmax((4, 67)), np.eye(4, 67)), reduction)

    smallest, largest = _range_of(dtype)
    for reduction in ("none", "sum"):
        yield case("zero-target", "all", (log_softmax((2, 3)), [[0.0] * 3, [-0.0] * 3]), reduction)
        x, target = pair(4, 67)
        for name, value in SPECIALS.items():
            yield case(name, "input", (_planted(x, value), target), reduction)
        yield case("nan", "target", (x, _planted(target, np.nan)), reduction)
        tiny = np.geomspace(smallest * 4, 1e-3, 33)
        for log_target in (False, True):
            options = reduction, log_target
            yield case("equal", "distributions", (np.log(target), target), *options)
            yield case("unequal", "sizes", (log_softmax((4, 33), 30), pair(4, 33)[1]), *options)
            yield case("tiny", "targets", (log_softmax((33,)), tiny), *options)
            yield case("huge", "inputs", (np.full(3, -largest / 8), [0.5, 0.25, 0.25]), *options)
            yield case("unnormalised", "both", (_signed(rng, 9), rng.uniform(1, 50, 9)), *options)
            yield case("certain", "target", ([-0.5, 0, -3], [1, 1, 1]), *options)
    yield case("negative", "total", ([0.0, -0.125], [0.25, 0.5]))
    for reduction in ("mean", "batchmean"):  # The total overflows float16, and the result does not.
        yield case("huge", "total", (np.full((64, 8), -2000), np.full((64, 8), 0.125)), reduction)
    for reduction in ("sum", "mean"):
        yield case(
            "long", "terms", (-rng.uniform(1, 2, 20000), rng.uniform(0.5, 1, 20000)), reduction
        )
    yield case("long", VOCABULARY, pair(2, VOCABULARY, spread=2), "batchmean")
