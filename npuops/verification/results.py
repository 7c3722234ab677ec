"""The report on a kernel."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from .._util.dtypes import Array
from .._util.report import Block, Code, Report, Table, plural
from .case import Case
from .causes import CAUSES
from .comparison import tabulated
from .outcome import Outcome
from .patterns import shared_by

# These come after the other causes, however many cases they fail.
_LATER = {"low-precision": 1, None: 2, "wrong-dtype": 3}
_GROUPS_SHOWN = 3
_MOST_VALUES_SHOWN = 12


@dataclass(frozen=True, eq=False, repr=False)
class Verification(Report):
    """What a kernel did on an operator's cases.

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
    reciprocal: pass. 2 cases in float32.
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
        counts = Counter(outcome.cause for outcome in failed)

        def order(outcome: Outcome) -> tuple[object, ...]:
            cause, size = outcome.cause, outcome.case.size
            shows_no_values = size == 0
            return _LATER.get(cause, 0), -counts[cause], str(cause), shows_no_values, size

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
        """The same report, with this line of code or command for running each case again."""
        outcomes = tuple(replace(each, repeat=line(each.case)) for each in self.outcomes)
        return replace(self, outcomes=outcomes)

    def __bool__(self) -> bool:
        return self.passed

    def blocks(self) -> list[Block]:
        blocks: list[Block] = [self._headline()]
        groups: dict[str | None, list[Outcome]] = {}
        for failure in self.failures:
            groups.setdefault(failure.cause, []).append(failure)
        for position, (cause, group) in enumerate(groups.items()):
            count = plural(len(group), "case")
            if cause:
                what, mend = CAUSES[cause]
                words = " ".join(filter(None, (what, group[0].detail, mend)))
                blocks += ["", f"[{cause}] {count}. {words}"]
            else:
                same_bug = " Mend the above first, which may clear these too." if position else ""
                blocks += ["", f"[no known cause] {count}. {self._pattern(group)}{same_bug}"]
            if position < _GROUPS_SHOWN:
                blocks += _example(group[0])
        if self.skipped:
            reasons = Counter(map(_why_skipped, self.skipped))
            rows = [(count, reason) for reason, count in reasons.most_common()]
            blocks.append(Table(("skipped", "because of"), rows, most=5))
        return blocks

    def _headline(self) -> str:
        ran = [outcome for outcome in self.outcomes if not outcome.skipped]
        if not ran:
            return f"{self.operator}: fail. Nothing was tested."
        dtypes = ", ".join(dict.fromkeys(outcome.case.dtype.name for outcome in ran))
        tested = f"{plural(len(ran), 'case')} in {dtypes}"
        if self.skipped:
            tested += f", with {len(self.skipped):,} more skipped"
        if self.passed:
            return f"{self.operator}: pass. {tested}."
        return f"{self.operator}: fail. {len(self.failures):,} of {tested}."

    def _pattern(self, group: list[Outcome]) -> str:
        passing = [outcome.case for outcome in self.outcomes if outcome.comparison.passed]
        return shared_by([outcome.case for outcome in group], passing)


def _why_skipped(outcome: Outcome) -> str:
    if isinstance(outcome.error, NotImplementedError):
        return outcome.comparison.mismatches[0]
    form = "reversed" if outcome.case.layouts else outcome.case.kind
    return f"{type(outcome.error).__name__} on {form} input, which is optional"


def _example(failure: Outcome) -> list[Block]:
    case = failure.case
    blocks: list[Block] = [f"Smallest: {case.call()}"]
    shown = [
        f"{name} = {_listed(array)}"
        for name, array in zip(case.argument_names, case.arrays, strict=True)
        if array.size <= _MOST_VALUES_SHOWN
    ]
    if shown:
        blocks.append("; ".join(shown))
    comparison = failure.comparison
    if comparison.parts:
        wrong = [
            n
            for n, part in zip(case.output_names, comparison.parts, strict=True)
            if not part.passed
        ]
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
