"""Find the known mistake behind each failure.

First come the wrong variants, whose outputs have to match. Then come the symptoms, for mistakes
that have no one output. One case can match by chance, so a cause has to fit the run as a whole.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._util.dtypes import ulp
from .case import Case, Outputs
from .outcome import Outcome, close
from .symptoms import SYMPTOMS
from .variants import Variant, variants

_TRIAL_SIZE = 1000  # Every variant is tried on the cases up to this size.
_TRIAL_FRAMES = 20
_MATCH_RTOL = 1e-5

Named = dict[Outcome, tuple[str, str]]  # The code of a failure's cause, and any detail.


@np.errstate(all="ignore")
def diagnosed(outcomes: Sequence[Outcome]) -> list[Outcome]:
    """The same outcomes, with a cause for each failure that has a known one."""
    named: Named = {}
    for dtype in dict.fromkeys(outcome.case.dtype for outcome in outcomes if outcome.failed):
        named |= _by_variants([o for o in outcomes if o.case.dtype == dtype and o.actual])
    left = [outcome for outcome in outcomes if outcome.failed and outcome not in named]
    for code, explains in SYMPTOMS.items():
        named |= dict.fromkeys(explains(left, outcomes), (code, ""))
        left = [outcome for outcome in left if outcome not in named]
    return [
        replace(o, cause=named[o][0], detail=named[o][1]) if o in named else o for o in outcomes
    ]


def _matches(actual: Outputs, wanted: Outputs, outcome: Outcome) -> bool:
    """Whether some outputs are the wanted ones, which may be fewer, but for rounding."""
    for x, y, limit in zip(actual, map(np.asarray, wanted), outcome.limits, strict=False):
        if x.shape != y.shape:
            return False
        size = np.nan_to_num(y.astype(float), posinf=0, neginf=0)
        slack = ulp(size, outcome.case.dtype) + _MATCH_RTOL * np.abs(size)
        own = limit if limit.shape == y.shape else limit.max(initial=0)
        if not close(x, y, slack + own, outcome.case).all():
            return False
    return True


def _prediction(variant: Variant, outcome: Outcome) -> bool | None:
    """Whether the kernel did as the variant does, or None if the variant gets the case right."""
    wrong = variant.compute(outcome.case)
    if wrong is None:
        return None
    if outcome.failed and _matches(outcome.actual, wrong, outcome):
        return None if outcome.accepts(wrong) else True
    return None if _matches(outcome.expected, wrong, outcome) else False


def _is_small(case: Case) -> bool:
    return case.size <= _TRIAL_SIZE and not (case.is_ctc and case.length > _TRIAL_FRAMES)


def _by_variants(outcomes: list[Outcome]) -> Named:
    """A variant fits if the kernel follows it on most of the cases that the variant gets wrong."""
    failures = [o for o in outcomes if o.failed and not o.accepts(o.actual)]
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
