"""Find the known mistake behind each failure, and name it only once it has been checked.

A variant is the operator with one mistake, and has to return what the kernel returns. A control is
the case with one thing changed, such as its layout, and has to change what the kernel returns.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from .._util.dtypes import EXACT, FLOAT32, HALVES, as_dtype, ulp
from .case import STRIDED, Case, Outputs
from .causes import RAISES, Variant
from .limits import Precision, finite, limits
from .outcome import Outcome, agree
from .variants import variants

_AGREEMENT = 0.8  # The share of a variant's wrong results that the kernel has to have too.
_SECOND_MISTAKE = 1 / 16  # The part of an error that a variant may leave to a smaller mistake.
_GROSS = 8  # An error of so many limits is no rounding error that matches by chance.
_ANY_MARGIN = 0.1  # For naming, a variant need be only just wrong.
_SAMPLE = 12  # So many failures stand for all, where trying all would be slow.
_SMALL = 600  # Variants are examined on the cases up to this size, if enough of those fail.
_PLAIN = {"ordinary", "uniform", "normal", "distributions", "positive"}

Run = Callable[[Case], Outcome]
Named = dict[Outcome, tuple[str, str]]  # The code of a failure's cause, and any detail.


@np.errstate(all="ignore")
def diagnosed(outcomes: Sequence[Outcome], run: Run | None = None) -> list[Outcome]:
    """Give each failure its cause, if that is known. `run` calls the kernel on a control."""
    named: Named = {}
    # Each dtype is examined by itself, so that its causes do not depend on what else was run.
    for dtype in dict.fromkeys(o.case.dtype for o in outcomes if o.failed and not o.cause):
        ran = [o for o in outcomes if o.case.dtype == dtype and not o.skipped and not o.cause]
        ran.sort(key=lambda outcome: (outcome.case.size, outcome.case.name))
        wrong = [o for o in ran if o.failed and not o.has_right_values]
        named |= _by_form([o for o in ran if o.failed]) | _by_variants(ran, wrong)
        named |= _by_rounding(ran, [o for o in wrong if o not in named], run)
        if run:
            named |= _by_controls([o for o in wrong if o not in named], run)
    return [
        replace(o, cause=named[o][0], detail=named[o][1]) if o in named else o for o in outcomes
    ]


def _by_form(failures: list[Outcome]) -> Named:
    """Name what is wrong with results whose values are right."""
    right = [o for o in failures if o.has_right_values]
    named = {o: ("wrong-dtype", "") for o in right if "Dtype" in str(o.comparison.mismatches)}
    misshapen = [o for o in failures if o.actual and o.actual[0].shape != o.expected[0].shape]
    kept = [o for o in misshapen if o in right and "keepdim" in o.case.options]
    # Reducing the wrong axes also gives the right values now and then, where those have length 1.
    if len(kept) > len(misshapen) / 4:
        named |= dict.fromkeys(kept, ("keepdim", ""))
    return named | {o: ("changes-input", "") for o in failures if o.changed_input}


def _follows(variant: Variant, outcome: Outcome, margin: float = 2) -> bool | None:
    """Tell whether the kernel went wrong as the variant does, or None if the variant is right.

    A variant that is only just wrong matches any kernel that is only just wrong. So it counts as
    right unless it is off by `margin` times what a match allows.
    """
    case, wrong = outcome.case, variant.compute(outcome.case)
    if wrong is RAISES:
        return outcome.error is not None
    if wrong is None or outcome.error is not None:
        return None
    slack = []
    for output, golden, limit in zip(wrong, outcome.expected, outcome.limits, strict=False):
        y = np.asarray(output, float)
        if y.shape != golden.shape:
            limit, golden = finite(limit).max(initial=0), np.zeros(())
        rounding = ulp(finite(y), case.dtype) * (case.dtype.name not in EXACT)
        slack.append(limit + rounding + _SECOND_MISTAKE * finite(np.abs(y - golden)))
    is_masked = any(map(np.ma.is_masked, wrong))
    if not is_masked and agree(outcome.expected, wrong, [margin * x for x in slack], case):
        return None
    return not outcome.has_right_values and agree(outcome.actual, wrong, slack, case)


def _sort_of(failure: Outcome) -> str:
    """Tell apart the wrong results that many mistakes share, such as NaN, from other numbers."""
    if failure.error is not None:
        return type(failure.error).__name__
    value = failure.comparison.worst[0].actual if failure.comparison.worst else 1
    return "number" if np.isfinite(value) and value != 0 else str(abs(value))


def _by_variants(ran: list[Outcome], left: list[Outcome]) -> Named:
    """Take the variant that reproduces the most failures, and go on with the rest."""
    named: Named = {}
    follows = cache(_follows)
    while left:
        sorts = [[o for o in left if _sort_of(o) == sort] for sort in set(map(_sort_of, left))]
        most = max(_SMALL, *(o.case.size for of_sort in sorts for o in of_sort[:3]))
        trial = [o for o in ran if o.case.size <= most and o not in named]
        failures = [o for o in left if o.case.size <= most]
        small = [o for o in failures if o.case.size <= _SMALL]
        sample = small[:: len(small) // _SAMPLE + 1] + [of_sort[0] for of_sort in sorts] + left[1:2]
        best, best_score = None, (1, 0)  # One failure may match by chance.
        for variant in variants(left[0].case):
            if any(follows(variant, outcome) for outcome in sample):
                hits = [o for o in failures if follows(variant, o)]
                misses = [o for o in trial if follows(variant, o) is False]
                score = len(hits), -len(misses)
                if score > best_score and _is_borne_out(variant, hits, misses, failures):
                    best, best_score = variant, score
        if best is None:
            break
        named |= {o: (best.cause, best.detail) for o in left if _follows(best, o, _ANY_MARGIN)}
        for o in (o for o in ran if o.failed and o.has_right_values):  # Only the shape is wrong.
            shapes = [np.shape(y) for y in best.compute(o.case) or o.expected]
            if shapes[0] == o.actual[0].shape != o.expected[0].shape:
                named[o] = best.cause, best.detail
        left = [o for o in left if o not in named]
    return named


def _is_borne_out(
    variant: Variant, hits: list[Outcome], misses: list[Outcome], failures: list[Outcome]
) -> bool:
    """Weigh the cases on which the kernel does as the variant against those where it does not."""
    masks = [np.ma.getmaskarray((variant.compute(o.case) or [0])[-1]) for o in hits]
    is_masked = any(mask.any() for mask in masks)
    sorts = list(map(_sort_of, hits))
    gross = [o for o in hits if not o.comparison.worst or o.comparison.worst[0].ratio > _GROSS]
    if sum(_sort_of(o) == "number" for o in gross) >= 3 and not is_masked:
        # The same wrong numbers are no chance. The kernel may well pass on another of its paths.
        return len(hits) >= _AGREEMENT * (len(hits) + sum(o in failures for o in misses))
    alike = [o for o in failures if sorts.count(_sort_of(o)) > len(hits) / 4]
    if len(hits) < len(alike) / 2 or all(mask.all() for mask in masks):
        return False  # The variant explains too little, or would match any error.
    explains_all = all(o in hits or _follows(variant, o, _ANY_MARGIN) for o in failures)
    if explains_all and not is_masked:
        # Smaller inputs, and other options than all the failures have, may take another path.
        shared = set.intersection(*({*o.case.options.items()} for o in hits))
        misses = [o for o in misses if o.case.size >= hits[0].case.size]
        misses = [o for o in misses if shared <= {*o.case.options.items()}]
    against = sum(o in alike or o not in failures for o in misses)  # Others have other mistakes.
    needed = _AGREEMENT if not explains_all else 1 / 2 if is_masked else 1 / 4
    return len(hits) >= needed * (len(hits) + against)


def _by_rounding(ran: list[Outcome], wrong: list[Outcome], run: Run | None) -> Named:
    """Name too few bits, which give no one wrong result, if they can make nearly all that is left.

    A small slip is within their reach too. But they spoil most plain cases in float32, and in 16
    bits they do that as well, or else the kernel is right on the same values in float32.
    """
    wrong = [o for o in wrong if o.actual and o.actual[0].size == o.expected[0].size]
    fitting = [o for o in wrong if _is_within_reach(o, narrow_total=True)]
    # An overflow on the way is beyond any reach, and says nothing against too few bits.
    beyond = [o for o in wrong if o not in fitting and _sort_of(o) == "number"]
    if not fitting or len(beyond) > len(fitting) / 8:
        return {}
    if not any(_PLAIN & {*o.case.kinds} or o.case.dtype.name in EXACT for o in fitting):
        return {}  # Rounding does not keep to special values.
    plain = [o for o in ran if _PLAIN & {*o.case.kinds} and 1 < o.case.size <= _SMALL and o.actual]
    is_shown = fitting[0].case.dtype.name in EXACT
    overflows = []
    if run and fitting[0].case.dtype.name in HALVES:

        def is_cured(o: Outcome) -> bool:
            control = run(_in_float32(o.case)).actual  # There is none if it takes no float32.
            return not control or agree(control, o.expected, o.limits, o.case)

        is_shown = all(map(is_cured, fitting[:: len(fitting) // _SAMPLE + 1]))
        overflows = [o for o in wrong if o not in fitting and _sort_of(o) == "inf" and is_cured(o)]
        plain = [run(_in_float32(o.case)) for o in plain[::3] if not is_shown]
    if not is_shown and sum(not o.has_right_values for o in plain) <= len(plain) / 2:
        return {}
    steps = [o for o in fitting if _is_within_reach(o, narrow_total=False)]
    steps = steps + overflows if any(map(_has_no_long_total, steps)) else []
    named = dict.fromkeys(fitting + overflows, ("narrow-accumulator", ""))
    return named | dict.fromkeys(steps, ("low-precision", ""))


def _in_float32(case: Case) -> Case:
    arrays = tuple(x.astype(FLOAT32) if x.dtype == case.dtype else x for x in case.arrays)
    grad_output = None if case.grad_output is None else case.grad_output.astype(FLOAT32)
    return replace(case, arrays=arrays, grad_output=grad_output)


def _is_within_reach(outcome: Outcome, narrow_total: bool) -> bool:
    """Tell whether steps in fewer bits, and if so asked a total too, can be this far off."""
    case, name = outcome.case, outcome.case.dtype.name
    if name in EXACT:  # Whole numbers that went through a float keep its digits.
        loose: Outputs = (np.abs(outcome.expected[0]) * 2.0**-20,)
    else:
        narrow = as_dtype({"float32": "bfloat16", "float64": "float32"}.get(name, name))
        precision = Precision(narrow, narrow if narrow_total else FLOAT32)
        loose = limits(case, outcome.expected, precision, 2 if name in HALVES else 1)
    return agree(outcome.actual, outcome.expected, loose, case)


def _has_no_long_total(outcome: Outcome) -> bool:
    case = outcome.case
    if case.task.backward and case.operator != "logsumexp":
        return True
    if case.is_ctc:  # The lattice's totals are right if the loss is.
        return any(outcome.comparison.parts[:1])
    has_steps = case.operator != "sum" or case.dtype.itemsize > 2 or case.task.reference
    return bool(has_steps) and case.dtype.name not in EXACT and (not case.axes or case.length <= 4)


def _by_controls(wrong: list[Outcome], run: Run) -> Named:
    """Run the failures again: made contiguous, as they are, and with other padding."""

    def differs(outcome: Outcome, control: Case) -> bool:
        again = run(control).actual
        return bool(outcome.actual) and not agree(again, outcome.actual, outcome.limits, control)

    views = [o for o in wrong if o.case.layouts]
    cured = [o for o in views if run(replace(o.case, layouts=()))]
    layouts = [{*o.case.layouts} & {"offset", *STRIDED} for o in cured]
    # A reversed view starts at the end of its storage, so it has an offset too.
    is_offset = {"offset"} in layouts and all(each & {"offset", "reversed"} for each in layouts)
    detail = "Here it is the storage offset that goes wrong, and not the strides." * is_offset
    # Another layout may change the order of additions, and so cure a rounding error by chance.
    named = dict.fromkeys(cured if len(cured) > len(views) / 2 else (), ("ignores-strides", detail))
    left = [o for o in wrong if o not in named]
    if any(differs(o, o.case) for o in left[:_SAMPLE]):
        return named | {o: ("unrepeatable", "") for o in left if differs(o, o.case)}
    padded = [o for o in left if o.case.is_ctc and "unpadded" not in o.case.kinds]
    return named | {o: ("reads-padding", "") for o in padded if differs(o, _repadded(o.case))}


def _repadded(case: Case) -> Case:
    """Change what lies beyond each item's frames and labels in a CTC case."""
    log_probs, targets, frames, counts = case.arrays
    beyond = np.greater_equal.outer(np.arange(len(log_probs)), frames)[..., None]
    log_probs = np.where(beyond, np.array(-1, case.dtype), log_probs)
    if targets.ndim == 2:
        beyond = np.arange(targets.shape[1]) >= counts[:, None]
        blank, label = case.options["blank"], int(not case.options["blank"])
        targets = np.where(beyond, np.where(targets == blank, label, blank), targets)
    return replace(case, arrays=(log_probs, targets, frames, counts))
