"""The report on a kernel."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import count, groupby

import numpy as np

from .._util.dtypes import Array
from .._util.report import Block, Code, Report, Table, plural
from .case import OPTIONAL, Case, Task
from .causes import CAUSES
from .comparison import tabulated
from .outcome import Outcome
from .tensors import flush_to_zero

# These come after the other causes, however many cases they fail.
_LATER = {"low-precision": 1, "empty-dim": 1, None: 2, "wrong-dtype": 3, "stale-output": 4}
_MAX_VALUES_SHOWN = 12


@dataclass(frozen=True, eq=False, repr=False)
class Verification(Report):
    """What a kernel did on an operator's cases. It is true only if the kernel passed.

    Attributes
    ----------
    operator : str
    outcomes : tuple of Outcome
        One for each case, in order.
    passed : bool
        Whether some case ran, and none failed.
    failures : tuple of Outcome
        The most telling first. Each has `case`, `comparison`, `cause`, and `repeat`.
    skipped : tuple of Outcome
    causes : tuple of str
        The codes of the known mistakes that were found.

    Examples
    --------
    >>> npuops.verify(lambda x: 1 / x, npuops.reciprocal, "float32", only="subnormal")
    reciprocal: pass. ... cases in float32.
    """

    operator: str
    outcomes: tuple[Outcome, ...]

    @property
    def passed(self) -> bool:
        """Whether some case ran, and none failed."""
        return not self.failures and len(self.skipped) < len(self.outcomes)

    @property
    def failures(self) -> tuple[Outcome, ...]:
        """The failures by cause, the commonest first and the unexplained last, and then by size."""
        failed = [outcome for outcome in self.outcomes if outcome.failed]
        counts = Counter(map(_group_of, failed))

        def order(outcome: Outcome) -> tuple[object, ...]:
            group, case = _group_of(outcome), outcome.case
            # An error shows itself, and a wrong value does not, so values come first.
            rank = _LATER.get(outcome.cause, 0), bool(group[1]), -counts[group], str(group)
            return *rank, case.size < 2, bool(case.layouts), case.size

        return tuple(sorted(failed, key=order))

    @property
    def skipped(self) -> tuple[Outcome, ...]:
        """The cases that the kernel declined."""
        return tuple(outcome for outcome in self.outcomes if outcome.skipped)

    @property
    def causes(self) -> tuple[str, ...]:
        """The codes of the known mistakes that were found."""
        return tuple(dict.fromkeys(failure.cause for failure in self.failures if failure.cause))

    def repeated_by(self, line: Callable[[Case], str]) -> Verification:
        """Copy the report, with this line of code or command for running each case again."""
        outcomes = tuple(replace(each, repeat=line(each.case)) for each in self.outcomes)
        return replace(self, outcomes=outcomes)

    def __bool__(self) -> bool:
        return self.passed

    @flush_to_zero(False)
    def blocks(self) -> list[Block]:
        blocks: list[Block] = [self._headline()]
        for (cause, what), members in groupby(self.failures, _group_of):
            group = list(members)
            if cause:
                known = CAUSES[cause]
                words = " ".join(filter(None, (known["what"], group[0].detail, known["mend"])))
            else:
                words = f"{what or 'The values are wrong.'} {self._shared_by(group)}"
            blocks += ["", f"[{cause or 'no known cause'}] {plural(len(group), 'case')}. {words}"]
            blocks += _example(group[0])
        if self.skipped:
            reasons = Counter(map(_why_skipped, self.skipped))
            rows = [(number, reason) for reason, number in reasons.most_common()]
            blocks.append(Table(("skipped", "because of"), rows, most=5))
        return blocks

    def _headline(self) -> str:
        task = self.outcomes[0].case.task if self.outcomes else Task(self.operator)
        name = (
            f"your operator, on the cases of {self.operator}" if task.reference else self.operator
        )
        name += ", backward" * task.backward
        ran = [outcome.case for outcome in self.outcomes if not outcome.skipped]
        if not ran:
            return f"{name}: fail. Nothing was tested."
        dtypes = ", ".join(dict.fromkeys(case.dtype.name for case in ran))
        tested = f"{plural(len(ran), 'case')} in {dtypes}"
        if self.skipped:
            tested += f", with {len(self.skipped):,} more skipped"
        if not self.passed:
            return f"{name}: fail. {len(self.failures):,} of {tested}."
        met = {kind for case in ran for kind in (case.dtype.name, *case.kinds)}
        missed = [
            k for o in self.skipped for k in (o.case.dtype.name, *o.case.kinds) if k not in met
        ]
        never = f" Never ran: {', '.join(dict.fromkeys(missed))}." if missed else ""
        return f"{name}: pass. {tested}.{never}"

    def _shared_by(self, group: list[Outcome]) -> str:
        """Say what all cases of a group have, and not all cases of the run."""
        everywhere = set.intersection(*(set(outcome.case.kinds) for outcome in self.outcomes))
        cases = [outcome.case for outcome in group]
        shared = [
            kind
            for kind in cases[0].kinds
            if kind not in everywhere and all(kind in case.kinds for case in cases)
        ]
        low, high = (pick(case.length for case in cases) for pick in (min, max))
        lengths = f"{low:,}" if low == high else f"{low:,} to {high:,}"
        kinds = f" Kinds that all have: {', '.join(shared)}." if shared else ""
        return f"{'Frames' if cases[0].is_ctc else 'Length'}: {lengths}.{kinds}"


def _group_of(outcome: Outcome) -> tuple[str | None, str]:
    """Tell apart failures with no known cause: wrong values, wrong shapes, and each exception."""
    if outcome.cause:
        return outcome.cause, ""
    if outcome.error is not None:
        return None, f"The kernel raises {type(outcome.error).__name__}."
    shapes = [[array.shape for array in arrays] for arrays in (outcome.actual, outcome.expected)]
    return None, "" if shapes[0] == shapes[1] else "The shape is wrong."


def _why_skipped(outcome: Outcome) -> str:
    if isinstance(outcome.error, NotImplementedError):
        return outcome.comparison.mismatches[0]
    form = next(kind for kind in outcome.case.kinds if kind in OPTIONAL)
    return f"{type(outcome.error).__name__} on {form} input, which is optional"


def _example(failure: Outcome) -> list[Block]:
    case = failure.case
    blocks: list[Block] = [f"Smallest: {case.call()}"]
    shown = [
        f"{name} = {_listed(array)}"
        for name, array in case.inputs.items()
        if array.size <= _MAX_VALUES_SHOWN
    ]
    if shown:
        blocks.append("; ".join(shown))
    comparison = failure.comparison
    if comparison.parts:
        names = case.output_names if case.is_ctc else map("output {}".format, count())
        wrong = [name for name, part in zip(names, comparison.parts, strict=False) if not part]
        if wrong:
            blocks.append(f"Wrong: {' and '.join(wrong)}.")
    blocks += comparison.mismatches
    worst = [element for element in comparison.worst if element.ratio > 1] or comparison.worst
    if worst and comparison.figures["max_ulp_error"] > 1:
        blocks.append(tabulated(worst[:3]))
    return [*blocks, Code(failure.repeat)]


def _listed(array: Array) -> str:
    values = array if array.dtype.kind in "iub" else array.astype(float)
    text = np.array2string(values, separator=", ", formatter={"float": "{:.6g}".format})
    return " ".join(text.split())
