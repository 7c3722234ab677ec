"""Known wrong versions of the operators. A kernel that returns what one returns has its mistake."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from .. import reference
from .._util.dtypes import (
    EXACT,
    FLOAT16_MAX,
    Array,
    arithmetic_dtype,
    as_dtype,
    float_info,
    rounded,
)
from .._util.shapes import as_dims, reduced_shape
from ..ops.ctc_batch import check_batch, checked_labels
from .case import Case, Outputs, as_rows

VECTOR_WIDTHS = (2, 4, 8, 16, 32, 64, 128, 256)
EPSILONS = (1e-5, 1e-6, 1e-7, 1e-8, 1e-9, 1e-10, 1e-12, 1e-20, 1e-30)
OPTION_VALUES: dict[str, tuple[object, ...]] = {
    "dim": (None, 0, -1),
    "reduction": ("none", "sum", "mean", "batchmean"),
    "log_target": (False, True),
    "blank": (0,),
    "zero_infinity": (False, True),
}


class Variant(NamedTuple):
    """A wrong operator. It gives its first outputs, or None where it says nothing of a case."""

    cause: str
    detail: str
    compute: Callable[[Case], Outputs | None]


def variants(case: Case) -> Iterator[Variant]:
    """The wrong versions of a case's operator. Of two that fit alike, the first is named."""
    for option, values in OPTION_VALUES.items():
        for value in values if option in case.options else ():
            detail = f"It acts as if {option} were always {value!r}."
            yield Variant("ignored-option", detail, partial(_with_option, option, value))
    yield from _OWN[case.operator]()
    if not case.is_ctc:
        for inputs, results in ((True, True), (True, False), (False, True)):
            yield Variant("flushes-subnormals", "", partial(_flushed, inputs, results))
        yield Variant("skips-nan", "", _without_nan)
        for width in VECTOR_WIDTHS:
            detail = f"It handles whole blocks of {width} only."
            yield Variant("drops-tail", detail, partial(_without_tail, width))
    if case.dtype.name == "float16":
        yield Variant("saturates", "", _saturated)


def _with_option(option: str, value: Any, case: Case) -> Outputs | None:
    if case.is_ctc and value == "batchmean":
        return None
    if option == "blank":  # The labels may hold that class, which the reference refuses.
        return _ctc_with(case, blank=value)
    return case.golden(**{option: value})


def _flushed(inputs: bool, results: bool, case: Case) -> Outputs | None:
    if case.dtype.name in EXACT:
        return None
    smallest = float(float_info(case.dtype).smallest_normal)

    def flush(array: Array) -> Array:
        wide = array.astype(float)
        return np.where(np.abs(wide) < smallest, wide * 0, wide)

    golden = case.golden(*map(flush, case.arrays)) if inputs else case.golden()
    return (flush(golden[0]),) if results else golden


def _saturated(case: Case) -> Outputs:
    return tuple(np.nan_to_num(rounded(output, case.dtype)) for output in case.golden())


def _reducing(rule: Callable[[Array], Array], case: Case) -> Outputs:
    """Apply a rule for the last axis to the axes of a sum or a logsumexp."""
    result = rule(as_rows(case.arrays[0].astype(float), case.axes))
    return (np.reshape(result, reduced_shape(case.shape, case.axes, case.options["keepdim"])),)


def _neutral(case: Case) -> float:
    return -np.inf if case.operator == "logsumexp" else 0


def _without_nan(case: Case) -> Outputs | None:
    if "dim" not in case.options:
        return None
    x = case.arrays[0].astype(float)
    return case.golden(np.where(np.isnan(x), _neutral(case), x))


def _without_tail(width: int, case: Case) -> Outputs | None:
    kept = case.length // width * width
    if "dim" in case.options:
        operator = getattr(reference, case.operator)
        return _reducing(lambda rows: operator(rows[..., :kept], -1), case)
    terms = case.golden(reduction="none")[0] if case.axes else case.golden()[0]
    terms = np.where(np.arange(terms.size).reshape(terms.shape) < kept, terms, 0)
    return _kl_reduced(terms, case) if case.axes else (terms,)


def _one_axis(which: int, case: Case) -> Outputs | None:
    dims = as_dims(case.options["dim"])
    return case.golden(dim=dims[which]) if len(dims) > 1 else None


def _sum_variants() -> Iterator[Variant]:
    for which, word in ((0, "first"), (-1, "last")):
        detail = f"Of several axes in dim, it takes only the {word}."
        yield Variant("ignored-option", detail, partial(_one_axis, which))


def _shifted_by(shift_of: Callable[[Array], Any], dtype: str | None, case: Case) -> Outputs:
    """logsumexp with some other shift. A dtype of None is the case's own."""
    arithmetic = as_dtype(dtype) if dtype else case.dtype

    def rule(rows: Array) -> Array:
        shift = np.nan_to_num(shift_of(rows), posinf=0, neginf=0) + np.zeros((*rows.shape[:-1], 1))
        total = rounded(rounded(np.exp(rows - shift), arithmetic).sum(-1, float), arithmetic)
        return shift[..., 0] + np.log(total.astype(float))

    return _reducing(rule, case)


def _padded_with_zeros(width: int, case: Case) -> Outputs:
    def rule(rows: Array) -> Array:
        padding = np.zeros((*rows.shape[:-1], -case.length % width))
        return reference.logsumexp(np.concatenate([rows, padding], -1), -1)

    return _reducing(rule, case)


def _logsumexp_variants() -> Iterator[Variant]:
    yield from _sum_variants()
    for dtype in ("float32", "float64", None):
        yield Variant("no-shift", "", partial(_shifted_by, lambda rows: 0, dtype))
    shifts: dict[str, Callable[[Array], Any]] = {
        "the maximum of the whole array": lambda rows: rows.max(initial=-np.inf),
        "a maximum that starts from 0": lambda rows: rows.max(-1, keepdims=True, initial=0),
        "a maximum that starts from -65504": lambda rows: rows.max(
            -1, keepdims=True, initial=-FLOAT16_MAX
        ),
        "the first element": lambda rows: rows[..., :1].sum(-1, keepdims=True),
        "the minimum": lambda rows: rows.min(-1, keepdims=True, initial=np.inf),
        "the mean": lambda rows: rows.sum(-1, keepdims=True) / rows.shape[-1],
    }
    for (name, shift), dtype in product(shifts.items(), ("float32", "float64")):
        yield Variant("wrong-shift", f"It shifts by {name}.", partial(_shifted_by, shift, dtype))
    for width in VECTOR_WIDTHS:
        detail = f"It fills each row up to a multiple of {width} with zeros, in place of -inf."
        yield Variant("reads-padding", detail, partial(_padded_with_zeros, width))


def _guarded_reciprocal(epsilon: float, case: Case) -> Outputs:
    x = case.arrays[0].astype(arithmetic_dtype(case.dtype))
    return (reference.reciprocal(x + x.dtype.type(epsilon)),)


def _reciprocal_variants() -> Iterator[Variant]:
    yield Variant("signed-zero", "", lambda case: case.golden(case.arrays[0].astype(float) + 0.0))
    for epsilon in EPSILONS:
        detail = f"It divides by x + {epsilon:g}."
        yield Variant("epsilon", detail, partial(_guarded_reciprocal, epsilon))


_KL_DIVISORS: dict[str, Callable[[Case], float]] = {
    "the number of elements": lambda case: case.size,
    "the length of the first axis": lambda case: (*case.shape, 1)[0],
    "the length of the last axis": lambda case: (1, *case.shape)[-1],
    "the number of rows": lambda case: float(np.prod(case.shape[:-1])),
    "all axes but the last": lambda case: float(np.prod(case.shape[:-1] or case.shape)),
    "the size of the input before broadcasting": lambda case: case.arrays[0].size,
    "the size of the target before broadcasting": lambda case: case.arrays[1].size,
    "the length of the target's first axis": lambda case: (*case.arrays[1].shape, 1)[0],
    "the number of targets above 0": lambda case: int(np.count_nonzero(case.arrays[1])),
    "one less than the number of elements": lambda case: case.size - 1,
    "1": lambda case: 1,
}


def _kl_reduced(terms: Array, case: Case) -> Outputs:
    reduction = case.options["reduction"]
    if reduction == "none":
        return (terms,)
    return (terms.sum() / np.float64(reference.kl_divisor(reduction, case.arrays[0], terms)),)


def _kl_divided(reduction: str, divisor: Callable[[Case], float], case: Case) -> Outputs | None:
    if case.options["reduction"] != reduction:
        return None
    return (case.golden(reduction="sum")[0] / np.float64(divisor(case)),)


def _kl_with(formula: Callable[[Array, Array, Array], Array], case: Case) -> Outputs:
    """kl_div with another term, of the input x, the target t and its logarithm."""
    x, target = (array.astype(float) for array in case.arrays)
    if case.options["log_target"]:
        return _kl_reduced(formula(x, np.exp(target), target), case)
    return _kl_reduced(formula(x, target, np.log(np.where(target == 0, 1, target))), case)


def _kl_guarded(guard: np.ufunc, epsilon: float, case: Case) -> Outputs | None:
    if case.options["log_target"]:
        return None
    return _kl_with(lambda x, t, log_t: t * (np.log(guard(t, epsilon)) - x), case)


def _kl_clamped(case: Case) -> Outputs | None:
    return (np.maximum(case.golden()[0], 0),) if case.axes or not case.shape else None


def _kl_div_variants() -> Iterator[Variant]:
    for reduction, (name, divisor) in product(("sum", "mean", "batchmean"), _KL_DIVISORS.items()):
        detail = f"For {reduction!r} it divides by {name}."
        yield Variant("wrong-divisor", detail, partial(_kl_divided, reduction, divisor))
    formulas: dict[str, Callable[[Array, Array, Array], Array]] = {
        "the divergence in the other direction": lambda x, t, log_t: np.exp(x) * (x - log_t),
        "the cross-entropy, without target * log(target)": lambda x, t, log_t: -t * x,
        "the negative of each term": lambda x, t, log_t: t * (x - log_t),
        "each term, clamped at 0": lambda x, t, log_t: np.maximum(t * (log_t - x), 0),
        "the logarithm of the input once more": lambda x, t, log_t: t * (log_t - np.log(x)),
    }
    for name, formula in formulas.items():
        yield Variant("wrong-formula", f"It computes {name}.", partial(_kl_with, formula))
    yield Variant("wrong-formula", "It clamps the total at 0.", _kl_clamped)
    masked = partial(_kl_with, lambda x, t, log_t: np.where(t > 0, t * (log_t - x), 0))
    yield Variant("skips-nan", "The test target > 0 is false for NaN; test target == 0.", masked)
    for epsilon, guard in product(EPSILONS, (np.add, np.maximum)):
        detail = f"It keeps the target {epsilon:g} away from 0 before it takes the logarithm."
        yield Variant("epsilon", detail, partial(_kl_guarded, guard, epsilon))


def _ctc_with(
    case: Case,
    *,
    blank: int | None = None,
    combine: np.ufunc = np.logaddexp,
    skips: Callable[[Array], Any] = lambda states: states[2:] != states[:-2],
    starts: slice = slice(0, 2),
    ends: slice = slice(-2, None),
) -> Outputs:
    """The loss on a lattice with other rules."""
    log_probs, targets, input_lengths, target_lengths = case.arrays
    batch = check_batch(log_probs, targets, input_lengths, target_lengths, case.options["blank"])
    items = np.split(checked_labels(targets, batch), batch.target_lengths.cumsum()[:-1])
    scores, losses = log_probs.astype(float).reshape(batch.shape), []
    for item, (frames, labels) in enumerate(zip(batch.input_lengths, items, strict=True)):
        states = np.full(2 * len(labels) + 1, batch.blank if blank is None else blank)
        states[1::2] = labels
        emitted = scores[:frames, item, states]
        alpha = np.full(len(states), -np.inf)
        alpha[starts] = emitted[0, starts]
        for frame in emitted[1:]:
            sources = np.full((3, len(states)), -np.inf)
            sources[0], sources[1, 1:] = alpha, alpha[:-1]
            sources[2, 2:] = np.where(skips(states), alpha[:-2], -np.inf)
            alpha = combine.reduce(sources) + frame
        losses.append(-combine.reduce(alpha[ends], initial=-np.inf))
    return _ctc_reduced(np.array(losses), case)


def _ctc_reduced(losses: Array, case: Case) -> Outputs:
    if case.options["zero_infinity"]:
        losses = np.where(losses == np.inf, 0, losses)
    if case.options["reduction"] == "none":
        return (losses.reshape(case.shape[1:-1]),)
    return ((losses * case.item_weights()).sum(),)


_CTC_DIVISORS: dict[str, Callable[[Array, Array, int], Any]] = {
    "the batch size alone": lambda frames, counts, width: counts.size,
    "its target's length alone": lambda frames, counts, width: np.maximum(counts, 1),
    "the total of the targets' lengths": lambda frames, counts, width: max(counts.sum(), 1),
    "the total of those lengths, each at least 1": lambda frames, counts, width: counts.clip(
        1
    ).sum(),
    "its frames and the batch size": lambda frames, counts, width: frames * counts.size,
    "the padded length and the batch size": lambda frames, counts, width: width * counts.size,
    "its target's length even if that is 0": lambda frames, counts, width: counts * counts.size,
}


def _ctc_divided(divisor: Callable[[Array, Array, int], Any], case: Case) -> Outputs | None:
    if case.options["reduction"] != "mean":
        return None
    _, targets, frames, counts = case.arrays
    losses = case.golden(reduction="none")[0]
    return (np.sum(losses / divisor(frames, counts, targets.shape[-1])),)


def _with_every_frame(case: Case) -> Outputs:
    log_probs, targets, frames, _ = case.arrays
    return case.golden(log_probs, targets, np.full_like(frames, len(log_probs)))[:1]


def _renormalised(case: Case) -> Outputs:
    x = case.arrays[0].astype(float)
    return case.golden(x - reference.logsumexp(x, -1, keepdim=True))[:1]


def _loss_variants() -> Iterator[Variant]:
    def over_any_blank(states: Array) -> Array:
        return np.arange(2, len(states)) % 2 == 1

    yield Variant("skips-repeats", "", partial(_ctc_with, skips=over_any_blank))
    yield Variant("skips-repeats", "It skips labels too.", partial(_ctc_with, skips=lambda _: True))
    yield Variant("never-skips", "", partial(_ctc_with, skips=lambda _: False))
    yield Variant("best-path-only", "", partial(_ctc_with, combine=np.maximum))
    for name, ends in (("blank", slice(-1, None)), ("label", slice(-2, -1))):
        detail = f"It counts only the paths that end on the last {name}."
        yield Variant("one-end-state", detail, partial(_ctc_with, ends=ends))
    for name, starts in (("blank", slice(0, 1)), ("label", slice(1, 2))):
        detail = f"It counts only the paths that start on the first {name}."
        yield Variant("one-start-state", detail, partial(_ctc_with, starts=starts))
    for name, divisor in _CTC_DIVISORS.items():
        detail = f"For 'mean' it divides each loss by {name}."
        yield Variant("wrong-divisor", detail, partial(_ctc_divided, divisor))
    yield Variant("reads-padding", "It runs every item to the last frame.", _with_every_frame)
    yield Variant("wrong-formula", "It applies log_softmax to its input.", _renormalised)


def _without_softmax(case: Case) -> Outputs:
    loss, grad = case.golden()
    softmax = np.exp(case.arrays[0].astype(float)) * case.item_weights()[:, None]
    return loss, np.where(grad.any(-1, keepdims=True), grad - softmax, 0)


def _gradient_variants() -> Iterator[Variant]:
    yield from _loss_variants()
    yield Variant("gradient-by-log-probs", "", _without_softmax)

    def with_gradient_of(case: Case, **options: object) -> Outputs:
        return case.golden()[0], case.golden(**options)[1]

    detail = "For 'mean' it divides the loss, and not the gradient."
    yield Variant("wrong-divisor", detail, partial(with_gradient_of, reduction="sum"))
    detail = "zero_infinity clears the loss, and not the gradient."
    yield Variant("ignored-option", detail, partial(with_gradient_of, zero_infinity=False))


_OWN = {
    "sum": _sum_variants,
    "logsumexp": _logsumexp_variants,
    "reciprocal": _reciprocal_variants,
    "kl_div": _kl_div_variants,
    "ctc_loss": _loss_variants,
    "ctc_loss_and_grad": _gradient_variants,
}
