"""Known wrong versions of the operators. A kernel that returns what one returns has its mistake."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from .. import reference
from .._util.dtypes import EXACT, FLOAT16_MAX, HALVES, Array, as_dtype, float_info, rounded
from .._util.shapes import as_dims, reduced_shape
from .case import Case, Outputs, as_rows, from_rows
from .causes import RAISES, Variant, each
from .ctc_variants import ctc_variants
from .limits import finite

_TILES = tuple(2**k for k in range(1, 14))  # The widths of vectors, blocks and tiles.
_WIDTHS = (*_TILES, 16384, 32768, 65536, 3, 6, 20, 24, 40, 48, 96, 100, 1000)
_EPSILONS = (1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-9, 1e-10, 1e-12, 1e-20, 1e-30)
_OPTION_VALUES: dict[str, tuple[object, ...]] = {
    "dim": (None, 0, -1),
    "reduction": ("none", "sum", "mean"),
    "log_target": (False, True),
    "zero_infinity": (False, True),
}
_TAILS: dict[str, Callable[[int, int], int]] = {  # How many of n elements are taken.
    "takes whole blocks of {} only": lambda width, n: n // width * width,
    "takes whole blocks of {} only, beyond the first": lambda width, n: max(n // width, 1) * width,
    "stops after {} elements": lambda width, n: width,
    "has a count of elements that wraps around at {}": lambda width, n: n % width,
}
_COUNTS = {"stops one element early": partial(lambda fewer, n: max(n - fewer, 0), 1)} | {
    words.format(width): partial(count, width)
    for width in _WIDTHS
    for words, count in _TAILS.items()
}
Step = Callable[[Array], Any]  # One step of an operator. Rows run along the last axis.


def variants(case: Case) -> Iterator[Variant]:
    """List the wrong versions of a case's operator. Of two that fit alike, the first is named."""
    task = case.task
    yield Variant("writes-nothing", "", lambda c: _changed(c, after=np.zeros_like))
    if task.backward:
        yield from _of_backward(case)
    if task.reference is None:
        yield from _OWN.get(case.operator, ctc_variants)(case)
    if case.operator == "logsumexp" and (task.backward or task.reference):
        yield from each("no-shift", "", _exp_dtypes(case), _unshifted_rows)
        yield from each("epsilon", "It adds {:g} to the total.", _EPSILONS, _guarded_softmax)
    is_squared = task.reference or (task.backward and case.operator == "reciprocal")
    if is_squared and case.dtype.name not in EXACT:
        yield Variant("low-precision", "Here it is the square of the input.", _with_narrow_squares)
    for option in task.passed_on(case.options):
        detail = f"On these cases it acts as if {option} were {{!r}}."
        values = _OPTION_VALUES.get(option, ())
        yield from each("ignored-option", detail, values, partial(_with_option, option))
    if "dim" in case.options and not task.backward:
        detail = "Of several axes in dim, it takes only the {}."
        yield from each("ignored-option", detail, {"first": 0, "last": -1}, _with_one_axis)
        yield Variant("empty-dim", "", lambda c: c.arrays if c.options["dim"] == () else None)
    if not case.is_ctc:
        is_total = "dim" in case.options and not task.backward and not task.reference
        for fill in (0,) if is_total else (0, np.nan, None):
            yield from each("drops-tail", "It {}.", _COUNTS, partial(_first, fill))
    if "dim" in case.options:
        yield from each("drops-tail", "It stops after {} rows.", (*_WIDTHS, 65535), _first_rows)
    if case.dtype.name not in EXACT:
        yield from _of_special_values(case)
    yield from each("empty-input", "It returns {}.", (0, np.nan, -np.inf), _filled_if_empty)
    yield Variant("empty-input", "It raises.", lambda c: None if c.size else RAISES)


def _changed(case: Case, before: Step | None = None, after: Step = np.asarray) -> Outputs:
    """Compute the golden, with a step before it on the first array, and one after it."""
    arrays = [np.asarray(before(case.arrays[0].astype(float)))] if before else []
    return tuple(map(after, case.golden(*arrays)))


def _with_option(option: str, value: Any, case: Case) -> Outputs | None:
    try:
        return case.golden(**{option: value})
    except Exception:  # The value may not go with the case's other arguments.
        return None


def _with_one_axis(which: int, case: Case) -> Outputs | None:
    dims = as_dims(case.options["dim"])
    return _with_option("dim", dims[which], case) if len(dims) > 1 else None


def _filled_if_empty(fill: float, case: Case) -> Outputs | None:
    return None if case.size else _changed(case, after=lambda y: np.full(y.shape, fill))


def _with_narrow_squares(case: Case) -> Outputs:
    return _changed(case, lambda x: np.sign(x) * rounded(x * x, case.dtype).astype(float) ** 0.5)


def _first(fill: float | None, count_of: Callable[[int], int], case: Case) -> Outputs | None:
    """Take only the first elements of each row. Unwritten outputs keep `fill`, or the input."""
    if (count := count_of(case.length)) >= case.length:
        return None
    if case.axes and not case.task.backward and not case.task.reference:
        return _total(case, pick=lambda rows: rows[..., :count])
    golden = case.golden()[0]
    unwritten = from_rows(np.arange(case.size) % case.length >= count, case.shape, case.axes)
    left = case.arrays[0].astype(float) if fill is None else fill
    return (np.where(unwritten, left, golden),) if golden.shape == case.shape else None


def _first_rows(count: int, case: Case) -> Outputs | None:
    def mask_of(rows: Array) -> Array:
        return np.arange(case.size // case.length) >= count

    return _in_rows(mask_of, 0, case) if case.size > count * case.length else None


def _of_special_values(case: Case) -> Iterator[Variant]:
    info = float_info(case.dtype)

    def flush(x: Array) -> Array:
        return np.where(np.abs(x) < float(info.smallest_normal), x * 0, x)

    def nan_to(fill: float) -> Step:
        return lambda x: np.where(np.isnan(x), fill, x)

    sides = [(flush, np.asarray), (None, flush), (flush, flush)]
    yield from each("flushes-subnormals", "", sides, lambda steps, c: _changed(c, *steps))
    if case.operator == "kl_div":
        yield Variant(
            "flushes-subnormals",
            "",
            lambda c: c.golden(*(flush(x.astype(float)) for x in c.arrays)),
        )
    fills = {fill: nan_to(fill) for fill in (0, -np.inf, np.inf)}
    yield from each("skips-nan", "It takes NaN for {}.", fills, lambda f, c: _changed(c, f))
    yield from each("skips-nan", "It gives {} for NaN.", fills, lambda f, c: _changed(c, after=f))
    tops = product({float(info.max), FLOAT16_MAX}, (np.nan, 0))
    yield from each("saturates", "It stops at ±{0[0]:.6g}.", tops, _saturated)


def _saturated(limits: tuple[float, float], case: Case) -> Outputs:
    top, nan = limits
    return _changed(case, after=lambda y: np.nan_to_num(y, nan=nan).clip(-top, top))


def _maximum(rows: Array, start: float = -np.inf) -> Array:
    return rows.max(-1, keepdims=True, initial=start)


def _total(
    case: Case,
    pick: Step = np.asarray,
    add: Step = lambda terms: terms.sum(-1),
    shift: Step = _maximum,
    exp: Step = np.exp,
) -> Outputs | None:
    """Compute a sum, a logsumexp or a reduced kl_div, with some of its steps replaced."""
    x = case.arrays[0]
    if case.operator == "kl_div":
        terms = case.golden(reduction="none")[0]
        return _kl_reduced(add(pick(terms.ravel())), case) if case.axes else None
    rows = pick(as_rows(x.astype(np.int64 if x.dtype.name in EXACT else float), case.axes))
    if case.operator == "sum":
        result = np.asarray(add(rows)).astype(rows.dtype)
    else:
        peak = np.nan_to_num(shift(rows), posinf=0, neginf=0) + np.zeros((*rows.shape[:-1], 1))
        result = peak[..., 0] + np.log(np.asarray(add(exp(rows - peak)), float))
    return (result.reshape(reduced_shape(case.shape, case.axes, case.options["keepdim"])),)


def _narrow_total(how: tuple[str, int], case: Case) -> Outputs | None:
    """Add up each tile exactly, and then their totals one by one in a narrow dtype."""
    dtype, tile = as_dtype(how[0]), how[1]

    def add(terms: Array) -> Array:
        totals = np.add.reduceat(terms, np.arange(0, case.length, tile), -1)
        return np.add.accumulate(totals.astype(dtype), -1, dtype)[..., -1]

    return _total(case, add=add) if case.size else None


def _overlapping(width: int, case: Case) -> Outputs | None:
    whole = case.length // width * width
    taken = np.r_[:whole, case.length - width : case.length]
    return _total(case, pick=lambda rows: rows[..., taken]) if 0 < whole < case.length else None


def _into_the_next_row(width: int, case: Case) -> Outputs | None:
    def pick(rows: Array) -> Array:
        starts = np.arange(0, rows.size, case.length).reshape(*rows.shape[:-1], 1)
        taken = starts + np.arange(case.length + -case.length % width)
        return np.append(rows, np.zeros(width, rows.dtype))[taken]

    return _total(case, pick) if case.size else None


def _of_sum(case: Case) -> Iterator[Variant]:
    """List the mistakes of adding up a row, which logsumexp and kl_div can have too."""
    if case.task.backward:
        return
    name = case.dtype.name
    narrow = [name, "int32", "float32", "float64"] if name in EXACT else [*HALVES, "float32"]
    ways = product([name] if name in HALVES else narrow, (1, *_TILES[2:], 2**30))
    yield from each("narrow-accumulator", "Here it is {0[0]}.", ways, _narrow_total)
    detail = "The last block of {} is moved back to fit, and overlaps the one before."
    yield from each("counts-twice", detail, _TILES, _overlapping)
    detail = "It reads whole blocks of {}, and so into the next row."
    yield from each("reads-padding", detail, _TILES[1:6], _into_the_next_row)


def _in_rows(mask_of: Step, fill: float | None, case: Case) -> Outputs | None:
    """Put a value in the results of some rows, or with None, let them be anything."""
    golden, x = case.golden()[0], case.arrays[0].astype(float)
    if not x.size:
        return None
    mask = np.reshape(mask_of(as_rows(x, case.axes)), reduced_shape(x.shape, case.axes, True))
    mask = (
        np.broadcast_to(mask, x.shape) if golden.shape == x.shape else np.resize(mask, golden.shape)
    )
    return (np.ma.array(golden, mask=mask) if fill is None else np.where(mask, fill, golden),)


def _exp_dtypes(case: Case) -> list[str]:
    return list(dict.fromkeys(("float32", "float64", case.dtype.name)))


def _unshifted_rows(dtype: str, case: Case) -> Outputs | None:
    """Let the results be anything in the rows whose exponentials leave a dtype's range."""
    reach = np.log(float(float_info(as_dtype(dtype)).max))
    return _in_rows(lambda x: np.nan_to_num(abs(_maximum(x)), posinf=0) > reach, None, case)


def _shifted_by(how: tuple[str, str], case: Case) -> Outputs | None:
    """Shift by something else than the maximum, so that exp may leave the range of a dtype."""
    shift, dtype = _SHIFTS[how[0]], as_dtype(how[1])
    reach = -np.log(float(float_info(dtype).smallest_normal))

    def exp(x: Array) -> Array:
        return np.where(np.abs(x) < reach, np.exp(x), rounded(np.exp(x), dtype).astype(float))

    return _total(case, shift=shift, exp=exp)


def _guarded_softmax(epsilon: float, case: Case) -> Outputs | None:
    x, golden = case.arrays[0].astype(float), case.golden()[0]
    total = np.exp(x - x.max(case.axes, keepdims=True, initial=-np.inf)).sum(
        case.axes, keepdims=True
    )
    return (golden / (1 + finite(epsilon / total)),) if golden.shape == x.shape else None


def _nan_if_a_tile_is_masked(how: tuple[int, int | None], case: Case) -> Outputs | None:
    """Subtract the maximum of each tile, or of the first, even if that tile is all -inf."""
    starts, count = np.arange(0, case.length, how[0]), how[1]

    def mask_of(rows: Array) -> Any:
        masked = np.logical_and.reduceat(rows == -np.inf, starts, -1)
        return masked[..., :count].any(-1) & ~masked.all(-1)

    return _in_rows(mask_of, np.nan, case)


_SHIFTS: dict[str, Step] = {
    "0": lambda x: 0,
    "the maximum of the whole array": lambda x: x.max(initial=-np.inf),
    "a maximum that starts from 0": partial(_maximum, start=0),
    "a maximum that starts from -65504": partial(_maximum, start=-FLOAT16_MAX),
    "the largest magnitude": lambda x: _maximum(abs(x)),
    "the last element": lambda x: _maximum(x[..., -1:]),
    "the minimum": lambda x: -_maximum(-x),
    "the mean": lambda x: x.sum(-1, keepdims=True) / x.shape[-1],
    **{
        f"the maximum of the first {n}": partial(lambda n, x: _maximum(x[..., :n]), n)
        for n in (1, *_TILES[2:])
    },
}


def _not_rescaled(how: tuple[int, Step], case: Case) -> Outputs | None:
    """Shift each tile by its own maximum, or by the running one, and add the totals as they are."""
    width, running = how

    def exp(rows: Array) -> Array:
        peaks = running(np.maximum.reduceat(rows, np.arange(0, case.length, width), -1))
        return np.exp(rows - finite(peaks)[..., np.arange(case.length) // width])

    return _total(case, exp=exp) if case.length > width else None


def _padded(how: tuple[int, float], case: Case) -> Outputs:
    width, fill = how
    return _changed(case, after=lambda y: np.logaddexp(y, fill + np.log(-case.length % width)))


def _of_logsumexp(case: Case) -> Iterator[Variant]:
    cause = "nan-from-masked-row" if case.task.backward else "infinite-shift"
    peaks = [[-np.inf], [np.inf], [np.inf, -np.inf]]
    yield from each(
        cause, "", peaks, lambda p, c: _in_rows(lambda x: np.isin(_maximum(x), p), np.nan, c)
    )
    if case.task.backward:
        return
    yield from each(cause, "", product((1, *_TILES), (1, None)), _nan_if_a_tile_is_masked)
    yield from each("no-shift", "", product(["0"], _exp_dtypes(case)), _shifted_by)
    shifts = product(_SHIFTS, _exp_dtypes(case))
    yield from each("wrong-shift", "It shifts by {0[0]}.", shifts, _shifted_by)
    tiles = product(_TILES, (np.asarray, partial(np.maximum.accumulate, axis=-1)))
    detail = "It does not rescale the totals of its tiles of {0[0]} to one maximum."
    yield from each("wrong-shift", detail, tiles, _not_rescaled)
    detail = "It fills each row up to a multiple of {0[0]} with {0[1]}, in place of -inf."
    yield from each("reads-padding", detail, product(_TILES, (0, -10000)), _padded)
    detail = "It adds {:g} to the total."
    yield from each(
        "epsilon", detail, _EPSILONS, lambda e, c: _total(c, add=lambda x: x.sum(-1) + e)
    )
    yield from _of_sum(case)


_GUARDS: dict[str, Callable[[Array, float], Array]] = {
    "adds {:g} to": lambda x, e: x + np.float32(e),
    "adds {:g} to the size of": lambda x, e: x + np.copysign(e, x),
    "puts a floor of {:g} under the size of": lambda x, e: np.copysign(np.abs(x).clip(e), x),
    "puts {:g} for 0 in": lambda x, e: np.where(x == 0, e, x),
}
_GUARDED = {
    w.format(e): partial(lambda g, e, x: g(x, e), g, e)
    for w, g in _GUARDS.items()
    for e in _EPSILONS
}


def _of_reciprocal(case: Case) -> Iterator[Variant]:
    yield Variant("signed-zero", "", lambda c: _changed(c, lambda x: x + 0.0))
    yield from each("epsilon", "It {} x.", _GUARDED, lambda guard, c: _changed(c, guard))


_KL_DIVISORS: dict[str, Callable[[Case], float]] = {
    "the number of elements": lambda case: case.size,
    "the length of the first axis": lambda case: (*case.shape, 1)[0],
    "the length of the input's first axis": lambda case: (*case.arrays[0].shape, 1)[0],
    "the length of the last axis": lambda case: (1, *case.shape)[-1],
    "the number of rows": lambda case: float(np.prod(case.shape[:-1])),
    "all axes but the last": lambda case: float(np.prod(case.shape[:-1] or case.shape)),
    "the size of the input before broadcasting": lambda case: case.arrays[0].size,
    "the size of the target before broadcasting": lambda case: case.arrays[1].size,
    "the length of the target's first axis": lambda case: (*case.arrays[1].shape, 1)[0],
    "the number of targets that are not 0": lambda case: int(np.count_nonzero(case.arrays[1])),
    "one less than the number of elements": lambda case: case.size - 1,
    "1": lambda case: 1,
    **{
        f"the size, padded to blocks of {n}": partial(lambda n, case: case.size + -case.size % n, n)
        for n in _TILES[2:]
    },
}
# Of the input x, the target t and its logarithm.
_KL_TERMS: dict[str, Callable[[Array, Array, Array], Array]] = {
    "the divergence in the other direction": lambda x, t, log_t: np.exp(x) * (x - log_t),
    "the cross-entropy, without target * log(target)": lambda x, t, log_t: -t * x,
    "the negative of each term": lambda x, t, log_t: t * (x - log_t),
    "each term, clamped at 0": lambda x, t, log_t: np.maximum(t * (log_t - x), 0),
    "the logarithm of the input once more": lambda x, t, log_t: t * (log_t - np.log(x)),
    "SciPy's kl_div, which adds q - p": lambda x, t, log_t: t * (log_t - x) - t + np.exp(x),
}


def _kl_reduced(total: Any, case: Case) -> Outputs:
    terms = np.broadcast_to(0, case.shape)
    return (
        np.asarray(total, float)
        / reference.kl_divisor(case.options["reduction"], case.arrays[0], terms),
    )


def _kl_divided(how: tuple[str, str], case: Case) -> Outputs | None:
    if case.options["reduction"] not in how[0].split(" and "):
        return None
    return (case.golden(reduction="sum")[0] / np.float64(_KL_DIVISORS[how[1]](case)),)


def _kl_with(term: Callable[[Array, Array, Array], Array], case: Case) -> Outputs:
    x, target = (array.astype(float) for array in case.arrays)
    if case.options["log_target"]:
        terms = term(x, np.exp(target), target)
    else:
        terms = term(x, target, np.log(np.where(target == 0, 1, target)))
    return (terms,) if case.options["reduction"] == "none" else _kl_reduced(terms.sum(), case)


def _kl_with_target(term: Callable[[Array, Array], Array], case: Case) -> Outputs | None:
    """Compute kl_div with another term where the target is not a logarithm."""
    return None if case.options["log_target"] else _kl_with(lambda x, t, _: term(x, t), case)


def _mean_of_means(width: int, case: Case) -> Outputs | None:
    if case.options["reduction"] != "mean" or case.size <= width:
        return None
    terms, starts = case.golden(reduction="none")[0].ravel(), np.arange(0, case.size, width)
    return (
        np.asarray(np.mean(np.add.reduceat(terms, starts) / np.diff(starts, append=case.size))),
    )


def _of_kl_div(case: Case) -> Iterator[Variant]:
    ways = product(("sum", "mean", "batchmean", "mean and batchmean"), _KL_DIVISORS)
    yield from each("wrong-divisor", "For {0[0]} it divides by {0[1]}.", ways, _kl_divided)
    if case.task.backward:
        detail = "It does not add up the gradient of an input that was broadcast."
        yield Variant(
            "missing-broadcast", detail, lambda c: _changed(c, lambda x: x + np.zeros(c.shape))
        )
        return
    yield from each("wrong-formula", "It computes {}.", _KL_TERMS, _kl_with)
    detail = "It averages the means of tiles of {}, so a short last tile weighs too much."
    yield from each("wrong-divisor", detail, (*_TILES, 1000), _mean_of_means)
    clamped = partial(_total, add=lambda terms: np.maximum(terms.sum(), 0))
    yield Variant("wrong-formula", "It clamps the total at 0.", clamped)
    yield Variant("zero-target", "", partial(_kl_with_target, lambda x, t: t * (np.log(t) - x)))
    masked = partial(_kl_with_target, lambda x, t: np.where(t > 0, t * (np.log(t) - x), 0))
    yield Variant("skips-nan", "The test target > 0 is false for NaN; test target == 0.", masked)
    for outside in (np.asarray, None):  # The guard may be only inside the logarithm.
        yield from each("epsilon", "It {} the target.", _GUARDED, partial(_kl_guarded, outside))
    yield from _of_sum(case)


def _kl_guarded(outside: Step | None, guard: Step, case: Case) -> Outputs | None:
    return _kl_with_target(lambda x, t: (outside or guard)(t) * (np.log(guard(t)) - x), case)


_GRAD_OUTPUTS: dict[str, Step] = {
    "1": np.ones_like,
    "its first element": lambda g: np.resize(g.ravel()[:1], g.shape),
    "its mean": lambda g: np.full(g.shape, g.sum() / g.size),
    "its sum": lambda g: np.full(g.shape, g.sum()),
    "its size": np.abs,
}
_ALIGNMENTS: dict[str, Callable[[Array, Case], Array]] = {
    "does not put back the axes that keepdim=False dropped": lambda g, c: g,
    "puts the dropped axis back last": lambda g, c: g if c.options["keepdim"] else g[..., None],
    "tiles it, as if the first axes had been reduced": lambda g, c: np.resize(g, c.shape),
    "repeats it, as if the last axes had been reduced": lambda g, c: g.repeat(c.length).reshape(
        c.shape
    ),
    "adds the reduced axes even if keepdim kept them": lambda g, c: np.expand_dims(g, c.axes),
}


def _misaligned(align: Callable[[Array, Case], Array], case: Case) -> Outputs:
    grad_output = np.asarray(case.grad_output, float)
    try:
        return (case.golden(grad_output=np.ones(grad_output.shape))[0] * align(grad_output, case),)
    except ValueError:
        return RAISES


def _of_backward(case: Case) -> Iterator[Variant]:
    def with_grad_output(change: Step, case: Case) -> Outputs:
        return case.golden(grad_output=change(np.asarray(case.grad_output, float)))

    yield from each("ignores-grad-output", "It uses {} instead.", _GRAD_OUTPUTS, with_grad_output)
    yield Variant("wrong-formula", "The sign is wrong.", partial(_changed, after=np.negative))
    if "dim" in case.options:
        yield from each("missing-broadcast", "It {}.", _ALIGNMENTS, _misaligned)
        detail = "It returns grad_output as it is."
        yield Variant("missing-broadcast", detail, lambda c: (np.asarray(c.grad_output, float),))
        detail = "It divides by the number of terms, as the gradient of a mean does."
        yield Variant("wrong-divisor", detail, lambda c: (c.golden()[0] / c.length,))


_OWN = {
    "sum": _of_sum,
    "logsumexp": _of_logsumexp,
    "reciprocal": _of_reciprocal,
    "kl_div": _of_kl_div,
}
