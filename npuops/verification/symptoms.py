"""Mistakes that have no one wrong output, and are known by the way in which they fail.

A symptom takes the failures that are still unexplained, and the whole run. It returns those that
it explains.
"""

from collections.abc import Callable, Sequence

import numpy as np

from .._util.dtypes import EXACT, FLOAT16, FLOAT16_MAX, FLOAT32, HALVES, Array
from .case import Case, as_rows
from .limits import Precision, limits
from .outcome import Outcome, close

_MOST_OF_THEM = 0.9
_WIDESPREAD = 0.25  # The share of a dtype's cases.
_SEVERAL_KINDS = 3
_SHORT_LENGTH = 3
_SMALL_INPUT = 1e-3
_UNDERFLOWING_LOSS = 80  # exp(-80) is near the end of float32.

Test = Callable[[Outcome], bool]
Symptom = Callable[[list[Outcome], Sequence[Outcome]], list[Outcome]]


def _each(fits: Test) -> Symptom:
    """A symptom that speaks for itself."""
    return lambda failures, run: list(filter(fits, failures))


def _most(shows: Test, fits: Test) -> Symptom:
    """A symptom that counts only if nearly all the failures that show it fit the cause."""

    def explains(failures: list[Outcome], run: Sequence[Outcome]) -> list[Outcome]:
        showing = list(filter(shows, failures))
        fitting = list(filter(fits, showing))
        return fitting if len(fitting) >= _MOST_OF_THEM * len(showing) else []

    return explains


def _is_bad_call(outcome: Outcome) -> bool:
    """A TypeError from the call itself, before any line of the kernel ran."""
    error = outcome.error
    if not isinstance(error, TypeError) or error.__traceback__ is None:
        return False
    return error.__traceback__.tb_next is None and "argument" in str(error)


def _has_wrong_shape(outcome: Outcome) -> bool:
    return any(x.shape != y.shape for x, y in zip(outcome.actual, outcome.expected, strict=False))


def _has_wrong_values(outcome: Outcome) -> bool:
    comparable = bool(outcome.actual) and not _has_wrong_shape(outcome)
    return comparable and not outcome.accepts(outcome.actual)


def _only_dtype_is_wrong(outcome: Outcome) -> bool:
    is_wrong = any(output.dtype != outcome.case.result_dtype for output in outcome.actual)
    return is_wrong and outcome.accepts(outcome.actual)


def _differs_by_unit_axes(outcome: Outcome) -> bool:
    x, y = outcome.actual[0], outcome.expected[0]
    if "keepdim" not in outcome.case.options or x.squeeze().shape != y.squeeze().shape:
        return False
    return outcome.accepts((x.reshape(y.shape),))


def _stray_nans(outcome: Outcome) -> Array:
    return np.isnan(outcome.actual[0]) & ~np.isnan(outcome.expected[0])


def _has_stray_nan(outcome: Outcome) -> bool:
    return _has_wrong_values(outcome) and bool(_stray_nans(outcome).any())


def _nan_is_from_infinity(outcome: Outcome) -> bool:
    case = outcome.case
    if case.operator != "logsumexp":
        return False
    infinite = np.isinf(as_rows(case.arrays[0], case.axes)).any(-1) | (case.length == 0)
    return bool(infinite.ravel()[_stray_nans(outcome).ravel()].all())


def _has_zero_target(outcome: Outcome) -> bool:
    case = outcome.case
    return case.operator == "kl_div" and not case.options["log_target"] and not case.arrays[1].all()


def _shrinks_large_reciprocals(outcome: Outcome) -> bool:
    case, x, y = outcome.case, outcome.actual[0], outcome.expected[0]
    if case.operator != "reciprocal":
        return False
    wrong = ~close(x, y, outcome.limits[0], case)
    shrunk = (np.abs(x.astype(float)) < np.abs(y)) & (np.abs(y) > 1 / _SMALL_INPUT) & (x != 0)
    return bool(shrunk[wrong].all())


def _is_mean(outcome: Outcome) -> bool:
    return outcome.case.options.get("reduction") in ("mean", "batchmean")


def _is_varied(failures: list[Outcome]) -> bool:
    return len({outcome.case.kind for outcome in failures}) >= _SEVERAL_KINDS


def _wrong_divisor(failures: list[Outcome], run: Sequence[Outcome]) -> list[Outcome]:
    fitting = _most(_has_wrong_values, _is_mean)(failures, run)
    return fitting if _is_varied(fitting) else []


def _has_empty_target(outcome: Outcome) -> bool:
    return outcome.case.is_ctc and not outcome.case.arrays[3].all()


def _has_padding(outcome: Outcome) -> bool:
    if not outcome.case.is_ctc:
        return False
    log_probs, targets, frames, counts = outcome.case.arrays
    return bool((frames < len(log_probs)).any() or counts.sum() < targets.size)


def _is_usual_call(outcome: Outcome) -> bool:
    """A kernel may well get the optional forms wrong, whatever else is wrong with it."""
    return not outcome.case.is_optional


def _reads_padding(failures: list[Outcome], run: Sequence[Outcome]) -> list[Outcome]:
    fitting = _most(_is_usual_call, _has_padding)(failures, run)
    if not any(outcome.case.kind == "padding" for outcome in fitting):
        return []
    return list(filter(_has_padding, failures))


def _within_narrow_limits(outcome: Outcome, narrow_total: bool = True) -> bool:
    """Whether arithmetic in fewer bits can be as far off as the kernel is."""
    case = outcome.case
    if case.dtype.name in EXACT:  # A narrow total wraps around, or rounds as a float.
        error, golden = (
            outcome.actual[0].astype(np.int64) - outcome.expected[0],
            outcome.expected[0],
        )
        return bool(((error % 256 == 0) | (np.abs(error) < np.abs(golden) * 2**-10)).all())
    if case.operator == "logsumexp" and case.length > FLOAT16_MAX and _overflows(outcome):
        return narrow_total  # Each term is at most 1, so only their total can overflow.
    wide = FLOAT32 if case.dtype.name in HALVES else case.dtype
    narrow = {"float32": FLOAT16, "float64": FLOAT32}.get(case.dtype.name, case.dtype)
    loose = limits(case, outcome.expected, Precision(narrow, narrow if narrow_total else wide))
    return all(
        (close(x, y, limit, case) | np.isinf(limit) | np.isnan(y)).all()
        for x, y, limit in zip(outcome.actual, outcome.expected, loose, strict=True)
    )


def _overflows(outcome: Outcome) -> bool:
    """Whether a float or an integer total left its range."""
    is_infinite = np.isinf(outcome.actual[0]) & np.isfinite(outcome.expected[0])
    return outcome.case.dtype.name in EXACT or bool(is_infinite.any())


def _has_tiny_likelihood(outcome: Outcome) -> bool:
    case = outcome.case
    return case.is_ctc and bool((case.golden(reduction="none")[0] > _UNDERFLOWING_LOSS).any())


def _lattice_underflows(failures: list[Outcome], run: Sequence[Outcome]) -> list[Outcome]:
    fitting = _most(_has_wrong_values, _has_tiny_likelihood)(failures, run)
    return fitting if any(o.case.kind == "unequal" and _overflows(o) for o in fitting) else []


def _is_widespread(failures: list[Outcome], run: Sequence[Outcome]) -> bool:
    dtypes = {outcome.case.dtype for outcome in failures}
    return len(failures) >= _WIDESPREAD * sum(outcome.case.dtype in dtypes for outcome in run)


def _rounding_errors(failures: list[Outcome], run: Sequence[Outcome]) -> list[Outcome]:
    """A lost term is a small error too. Too few bits, though, spoil many unrelated cases."""
    if any(outcome.case.kind == "peak" for outcome in failures):  # These need no precision.
        return []
    fitting = _most(_has_wrong_values, _within_narrow_limits)(failures, run)
    if any(o.case.is_ctc or o.case.dtype.name in ("float32", "float64") for o in fitting):
        return fitting if _is_widespread(fitting, run) else []
    if _is_varied(fitting) or _is_widespread(fitting, run):
        return fitting
    return list(filter(_overflows, fitting))


def _adds_little(case: Case) -> bool:
    if case.operator == "logsumexp":
        return case.length <= _SHORT_LENGTH
    return case.operator != "sum" and not case.axes


def _low_precision(failures: list[Outcome], run: Sequence[Outcome]) -> list[Outcome]:
    """Rounding errors that a wide total would leave, if some show where there is no long total."""
    if all(o.case.is_ctc and o.actual and o.accepts(o.actual[:1]) for o in failures):
        return _rounding_errors(failures, run)  # The lattice's totals gave the right losses.
    if not any(_adds_little(outcome.case) for outcome in failures):
        return []
    fitting = _rounding_errors(failures, run)
    return [o for o in fitting if _within_narrow_limits(o, narrow_total=False)]


SYMPTOMS: dict[str, Symptom] = {
    "changes-input": _each(lambda outcome: outcome.changed_input),
    "wrong-signature": _each(_is_bad_call),
    "keepdim": _most(_has_wrong_shape, _differs_by_unit_axes),
    "wrong-dtype": _each(_only_dtype_is_wrong),
    "ignores-strides": _most(_has_wrong_values, lambda outcome: bool(outcome.case.layouts)),
    "infinite-shift": _most(_has_stray_nan, _nan_is_from_infinity),
    "zero-target": _most(_has_stray_nan, _has_zero_target),
    "epsilon": _most(_has_wrong_values, _shrinks_large_reciprocals),
    "wrong-divisor": _wrong_divisor,
    "empty-target": _most(_is_usual_call, _has_empty_target),
    "no-shift": _lattice_underflows,
    "reads-padding": _reads_padding,
    "low-precision": _low_precision,
    "narrow-accumulator": _rounding_errors,
}
