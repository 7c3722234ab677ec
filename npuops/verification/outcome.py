"""Judge what a kernel did on one case."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._util.dtypes import EXACT, INT64, Array
from .._util.report import plural, shortened
from .calling import Result
from .case import Case, Outputs
from .comparison import ROUNDING, Comparison, joined, judge, perfect, refused
from .limits import limits
from .standards import exact_distance

_LONGEST_MESSAGE = 300


@dataclass(frozen=True, eq=False, repr=False)
class Outcome:
    """What a kernel did on one case. It is true only if the case passed.

    Attributes
    ----------
    case : Case
    comparison : Comparison
    actual, expected : tuple of ndarray
        The kernel's outputs, if it returned any, and the golden ones.
    limits : tuple of ndarray
        The error that rounding explains, for each element of each output. NaN is not judged.
    cause : str or None
        The code of the known mistake that explains a failure.
    detail : str
        Which form of that mistake it is, if it has several.
    repeat : str
        A line that runs this case again.
    error : BaseException or None
        What the kernel raised, with its traceback.
    changed_input : bool
    """

    case: Case
    comparison: Comparison
    actual: Outputs = ()
    expected: Outputs = ()
    limits: Outputs = ()
    cause: str | None = None
    detail: str = ""
    repeat: str = ""
    error: BaseException | None = None
    changed_input: bool = False

    @property
    def skipped(self) -> bool:
        """Whether the kernel raised NotImplementedError, or any error on an optional case."""
        is_declined = self.case.is_optional and self.error is not None and self.cause is None
        return is_declined or isinstance(self.error, NotImplementedError)

    @property
    def failed(self) -> bool:
        """Whether the case ran, and did not pass."""
        return not self.skipped and not self.comparison.passed

    @cached_property
    def has_right_values(self) -> bool:
        """Whether the values are within the limits, whatever their dtype and axes of length 1."""
        return bool(self) or agree(self.actual, self.expected, self.limits, self.case)

    def __bool__(self) -> bool:
        return self.comparison.passed

    def __repr__(self) -> str:
        verdict = "skipped" if self.skipped else self.comparison.verdict
        return f"<{self.case.name}: {verdict}" + (f", {self.cause}>" if self.cause else ">")


def agree(actual: Outputs, wanted: Outputs, limits: Sequence[Array], case: Case) -> bool:
    """Tell whether outputs are the wanted ones, which may be fewer, as rounded or within limits.

    Axes of length 1 do not count, and neither do elements that are masked or have the limit NaN.
    """
    for output, other, limit in zip(actual, wanted, limits, strict=False):
        if np.squeeze(output).shape != np.squeeze(other).shape:
            return False
        x, y, limit = (np.asarray(array).ravel() for array in (output, other, limit))
        if limit.size != x.size:  # The limits are for another shape.
            limit = np.nanmax(limit, initial=0)
        fits = np.ma.getmaskarray(other).ravel() | np.isnan(limit) | (exact_distance(x, y) <= limit)
        if y.dtype.name not in EXACT:
            x, y = (perfect(array, case.dtype, case.task.chip) for array in (x, y))
            fits |= (x == y) | (np.isnan(x) & np.isnan(y))
        if not fits.all():
            return False
    return bool(actual)


@np.errstate(all="ignore")
def judged(case: Case, result: Result, standard: str | None) -> Outcome:
    """Judge a kernel's result, by a standard or else by the case's own limits."""
    try:
        with warnings.catch_warnings(action="ignore"):
            golden = case.golden() if result.error is None or case.task.reference else ()
            allowed = limits(case, golden) if result.error is None else ()
    except (Exception, SystemExit) as error:
        if case.task.reference is None:
            raise
        reason = f"the reference raised {type(error).__name__}: {error}"
        result = Result(error=NotImplementedError(reason))
    if result.error is None and len(result.outputs) != len(golden):
        count = plural(len(result.outputs), "output")
        result = Result(error=TypeError(f"the kernel returned {count}; return {len(golden)}"))
    if result.error is not None:
        message = f"{type(result.error).__name__}: {result.error}".removesuffix(": ")
        comparison = refused(standard or ROUNDING, shortened(message, _LONGEST_MESSAGE))
        return Outcome(case, comparison, cause=result.cause, error=result.error)

    dtypes = [case.result_dtype(output) for output in golden]
    actual = tuple(
        output if isinstance(output, np.ndarray) else perfect(np.array(output), dtype)
        for output, dtype in zip(result.outputs, dtypes, strict=True)
    )
    if case.dtype.kind in "iu" and actual[0].dtype == case.dtype:
        # PyTorch widens a sum of integers. The device's own kernel does not, and wraps around.
        actual, golden = (actual[0].astype(INT64),), (golden[0].astype(case.dtype).astype(INT64),)
    chip = case.task.chip if case.size else None  # An empty input's result is only filled in.
    parts = []
    for x, y, limit, dtype in zip(actual, golden, allowed, dtypes, strict=True):
        values = x.astype(dtype, copy=False)
        if x.shape == y.shape:
            values = np.where(np.isnan(limit), perfect(y, dtype, chip), values)
        part = judge(values, y, standard or np.nan_to_num(limit, nan=np.inf, posinf=np.inf), chip)
        if x.dtype != dtype:
            part = with_mismatch(
                part, f"Dtype mismatch: actual is {x.dtype}, and expected is {dtype}."
            )
        parts.append(part)
    comparison = joined(parts)
    if result.changed:
        comparison = with_mismatch(comparison, f"The kernel changed its argument {result.changed}.")
    return Outcome(case, comparison, actual, golden, allowed, changed_input=bool(result.changed))


def with_mismatch(comparison: Comparison, mismatch: str) -> Comparison:
    """Fail a comparison for a reason other than its values."""
    return replace(comparison, verdict="fail", mismatches=(mismatch, *comparison.mismatches))
