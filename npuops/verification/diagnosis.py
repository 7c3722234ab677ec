"""Find the known mistake behind each failure.

First come the wrong variants, whose outputs have to match. Then come the symptoms, for mistakes
that have no one output. One case can match by chance, so a cause has to fit the run as a whole.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from .._util.dtypes import EXACT, FLOAT16, FLOAT32, HALVES, Array, rounded, ulp
from .case import Case, Outputs, as_rows
from .limits import Precision, limits
from .outcome import Outcome
from .variants import Variant, variants

_TRIAL_SIZE = 1000  # Every variant is tried on the cases up to this size.
_TRIAL_FRAMES = 20
_MATCH_RTOL = 1e-5
_MOST_OF_THEM = 0.9

Test = Callable[[Outcome], bool]
Named = dict[Outcome, tuple[str, str]]  # The code of a failure's cause, and any detail.


@np.errstate(all="ignore")
def diagnosed(outcomes: Sequence[Outcome]) -> list[Outcome]:
    """The same outcomes, with a cause for each failure that has a known one."""
    named: Named = {}
    for dtype in dict.fromkeys(outcome.case.dtype for outcome in outcomes if outcome.failed):
        named |= _by_variants([o for o in outcomes if o.case.dtype == dtype and o.actual])
    left = [outcome for outcome in outcomes if outcome.failed and outcome not in named]
    for code, explains in _SYMPTOMS:
        named |= dict.fromkeys(explains(left), (code, ""))
        left = [outcome for outcome in left if outcome not in named]
    return [
        replace(o, cause=named[o][0], detail=named[o][1]) if o in named else o for o in outcomes
    ]


def _close(actual: Array, wanted: Array, limit: Array | float, case: Case) -> Array:
    """Where `actual`, in the result's dtype, is `wanted` as rounded, or is within the limit."""
    x, y = (rounded(array, case.result_dtype).astype(float) for array in (actual, wanted))
    return (x == y) | (np.isnan(x) & np.isnan(y)) | (np.abs(x - wanted) <= limit)


def _matches(actual: Outputs, wanted: Outputs, outcome: Outcome) -> bool:
    """Whether some outputs are the wanted ones, which may be fewer, but for rounding."""
    for x, y, limit in zip(actual, map(np.asarray, wanted), outcome.limits, strict=False):
        if x.shape != y.shape:
            return False
        size = np.nan_to_num(y.astype(float), posinf=0, neginf=0)
        slack = ulp(size, outcome.case.dtype) + _MATCH_RTOL * np.abs(size)
        own = limit if limit.shape == y.shape else limit.max(initial=0)
        if not _close(x, y, slack + own if y.dtype.kind != "i" else 0, outcome.case).all():
            return False
    return True


def _prediction(variant: Variant, outcome: Outcome) -> bool | None:
    """Whether the kernel did as the variant does, or None if the variant gets the case right."""
    wrong = variant.compute(outcome.case)
    if wrong is None:
        return None
    if outcome.failed and _matches(outcome.actual, wrong, outcome):
        return None if _values_pass(outcome, wrong) else True
    return None if _matches(outcome.expected, wrong, outcome) else False


def _values_pass(outcome: Outcome, outputs: Outputs) -> bool:
    triples = zip(map(np.asarray, outputs), outcome.expected, outcome.limits, strict=False)
    return all(
        x.shape == y.shape and _close(x, y, limit, outcome.case).all() for x, y, limit in triples
    )


def _is_small(case: Case) -> bool:
    return case.size <= _TRIAL_SIZE and not (case.is_ctc and case.length > _TRIAL_FRAMES)


def _by_variants(outcomes: list[Outcome]) -> Named:
    """A variant fits if the kernel follows it on most of the cases that the variant gets wrong."""
    failures = [o for o in outcomes if o.failed and not _values_pass(o, o.actual)]
    small = {outcome for outcome in outcomes if _is_small(outcome.case)}
    fitting = []
    for variant in variants(failures[0].case) if failures else ():
        if any(_prediction(variant, failure) for failure in failures if failure in small):
            predictions = [_prediction(variant, outcome) for outcome in small]
            if (lead := predictions.count(True) - predictions.count(False)) > 0:
                fitting.append((lead, variant))
    named: Named = {}
    for _, variant in sorted(fitting, key=lambda pair: -pair[0]):
        for failure in failures:
            if failure not in named and _prediction(variant, failure):
                named[failure] = variant.cause, variant.detail
    return named


def _each(fits: Test) -> Callable[[list[Outcome]], list[Outcome]]:
    """A symptom that speaks for itself."""
    return lambda failures: list(filter(fits, failures))


def _most(shows: Test, fits: Test) -> Callable[[list[Outcome]], list[Outcome]]:
    """A symptom that counts only if nearly all the failures that show it fit the cause."""

    def explains(failures: list[Outcome]) -> list[Outcome]:
        showing = list(filter(shows, failures))
        fitting = list(filter(fits, showing))
        return fitting if len(fitting) >= _MOST_OF_THEM * len(showing) else []

    return explains


def _bad_call(outcome: Outcome) -> bool:
    """A TypeError from the call itself, before any line of the kernel ran."""
    error = outcome.error
    if not isinstance(error, TypeError) or error.__traceback__ is None:
        return False
    return error.__traceback__.tb_next is None and "argument" in str(error)


def _has_wrong_shape(outcome: Outcome) -> bool:
    return any(x.shape != y.shape for x, y in zip(outcome.actual, outcome.expected, strict=False))


def _has_wrong_values(outcome: Outcome) -> bool:
    comparable = bool(outcome.actual) and not _has_wrong_shape(outcome)
    return comparable and not _values_pass(outcome, outcome.actual)


def _differs_by_unit_axes(outcome: Outcome) -> bool:
    x, y = outcome.actual[0], outcome.expected[0]
    if "keepdim" not in outcome.case.options or x.squeeze().shape != y.squeeze().shape:
        return False
    return _values_pass(outcome, (x.reshape(y.shape),))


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


def _has_empty_target(outcome: Outcome) -> bool:
    return outcome.case.is_ctc and not outcome.case.arrays[3].all()


def _has_padding(outcome: Outcome) -> bool:
    if not outcome.case.is_ctc:
        return False
    log_probs, targets, frames, counts = outcome.case.arrays
    return bool((frames < len(log_probs)).any() or counts.sum() < targets.size)


def _is_usual_call(outcome: Outcome) -> bool:
    """A kernel may well lack the other forms, whatever else is wrong with it."""
    return outcome.case.kind not in ("concatenated", "unbatched")


def _reads_padding(failures: list[Outcome]) -> list[Outcome]:
    fitting = _most(_is_usual_call, _has_padding)(failures)
    return fitting if any(o.case.kind == "padding" for o in fitting) else []


def _within(outcome: Outcome, narrow_total: bool) -> bool:
    """Whether arithmetic in fewer bits can be as far off as the kernel is."""
    case = outcome.case
    if case.dtype.name in EXACT:  # A narrow total wraps around, or rounds as a float.
        x, y = outcome.actual[0].astype(np.int64), outcome.expected[0]
        return bool((((x - y) % 256 == 0) | (np.abs(x - y) < np.abs(y) * 2**-10)).all())
    wide = FLOAT32 if case.dtype.name in HALVES else case.dtype
    narrow = {"float32": FLOAT16, "float64": FLOAT32}.get(case.dtype.name, case.dtype)
    loose = limits(case, outcome.expected, Precision(narrow, narrow if narrow_total else wide))
    return all(
        (_close(x, y, limit, case) | np.isinf(limit) | np.isnan(y)).all()
        for x, y, limit in zip(outcome.actual, outcome.expected, loose, strict=True)
    )


def _rounding_errors(failures: list[Outcome]) -> list[Outcome]:
    if any(outcome.case.kind == "peak" for outcome in failures):  # These need no precision.
        return []
    return _most(_has_wrong_values, lambda outcome: _within(outcome, narrow_total=True))(failures)


def _low_precision(failures: list[Outcome]) -> list[Outcome]:
    """Rounding errors that a wide total would leave, if some show where there is no long total."""
    if not any(_adds_little(outcome.case) for outcome in failures):
        return []
    return [o for o in _rounding_errors(failures) if _within(o, narrow_total=False)]


def _adds_little(case: Case) -> bool:
    if case.operator == "logsumexp":
        return case.length <= 3
    return case.operator != "sum" and not case.axes


def _only_dtype_is_wrong(outcome: Outcome) -> bool:
    is_wrong = any(output.dtype != outcome.case.result_dtype for output in outcome.actual)
    return is_wrong and _values_pass(outcome, outcome.actual)


_SYMPTOMS: tuple[tuple[str, Callable[[list[Outcome]], list[Outcome]]], ...] = (
    ("changes-input", _each(lambda outcome: outcome.changed_input)),
    ("wrong-signature", _each(_bad_call)),
    ("keepdim", _most(_has_wrong_shape, _differs_by_unit_axes)),
    ("wrong-dtype", _each(_only_dtype_is_wrong)),
    ("infinite-shift", _most(_has_stray_nan, _nan_is_from_infinity)),
    ("zero-target", _most(_has_stray_nan, _has_zero_target)),
    ("empty-target", _most(_is_usual_call, _has_empty_target)),
    ("reads-padding", _reads_padding),
    ("low-precision", _low_precision),
    ("narrow-accumulator", _rounding_errors),
)
