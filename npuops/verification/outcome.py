"""Run a kernel on one case, and judge what it returns."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._util.dtypes import EXACT, FLOATS, INT64, Array, rounded
from .._util.report import shortened
from ..chips import Chip
from .case import Case, Outputs
from .comparison import ROUNDING, Comparison, joined, judge, perfect, refused
from .limits import limits
from .tensors import to_device, to_numpy

_LONGEST_MESSAGE = 300


@dataclass(frozen=True, eq=False, repr=False)
class Outcome:
    """What a kernel did on one case.

    Attributes
    ----------
    case : Case
    comparison : Comparison
    actual, expected : tuple of ndarray
        The kernel's outputs, if it returned any, and the golden ones.
    limits : tuple of ndarray
        The error that rounding explains, for each element of each output.
    cause : str or None
        The code of the known mistake that explains a failure.
    detail : str
        Which form of that mistake it is, if it has several.
    repeat : str
        A line that runs this case again.
    error : Exception or None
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
    error: Exception | None = None
    changed_input: bool = False

    @property
    def skipped(self) -> bool:
        """Whether the kernel raised NotImplementedError, or anything on an optional case."""
        is_refused = self.case.is_optional and self.error is not None
        return is_refused or isinstance(self.error, NotImplementedError)

    @property
    def failed(self) -> bool:
        """Whether the case ran, and did not pass."""
        return not self.skipped and not self.comparison.passed

    def accepts(self, outputs: Outputs) -> bool:
        """Whether these outputs, which may be fewer, are within the case's limits."""
        triples = zip(map(np.asarray, outputs), self.expected, self.limits, strict=False)
        return all(x.shape == y.shape and close(x, y, r, self.case).all() for x, y, r in triples)

    def __repr__(self) -> str:
        verdict = "skipped" if self.skipped else self.comparison.verdict
        return f"<{self.case.name}: {verdict}" + (f", {self.cause}>" if self.cause else ">")


def close(actual: Array, wanted: Array, limit: Array | float, case: Case) -> Array:
    """Where `actual`, in the result's dtype, is `wanted` as rounded, or is within the limit."""
    x, y = (rounded(array, case.result_dtype) for array in (actual, wanted))
    if case.dtype.name in EXACT:
        return np.asarray(x == y)
    return (x == y) | (np.isnan(x) & np.isnan(y)) | (np.abs(x.astype(float) - wanted) <= limit)


def run_case(
    function: Callable[..., object],
    case: Case,
    device: str | None,
    standard: str | None,
    chip: str | Chip | None,
) -> Outcome:
    """Call the kernel on copies of the case's arrays."""
    arguments = [to_device(a, device) if device else a for a in case.arguments()]
    try:
        # The cases overflow and divide by zero on purpose.
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            result = function(*arguments, **case.options)
        actual = _read_outputs(result, case)
    except Exception as error:
        return raised(case, error, standard)
    outcome = judged(case, actual, case.golden(), standard, chip)
    for position, (before, after) in enumerate(zip(case.arrays, arguments, strict=True)):
        if before.tobytes() != to_numpy(after).tobytes():
            comparison = _failed(outcome.comparison, f"The kernel changed argument {position}.")
            return replace(outcome, comparison=comparison, changed_input=True)
    return outcome


def raised(case: Case, error: Exception, standard: str | None) -> Outcome:
    """The outcome of a case that gave no result."""
    message = shortened(f"{type(error).__name__}: {error}".removesuffix(": "), _LONGEST_MESSAGE)
    return Outcome(case, refused(standard or ROUNDING, message), error=error)


def _read_outputs(result: object, case: Case) -> Outputs:
    results: Sequence[object] = [result]
    if case.operator == "ctc_loss_and_grad":
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise TypeError(f"the kernel returned a {type(result).__name__}; return (loss, grad)")
        results = result
    return tuple(_read_output(value, case) for value in results)


def _read_output(value: object, case: Case) -> Array:
    if type(value) in (int, float):  # A Python number has no dtype to get wrong.
        return perfect(np.array(value), case.result_dtype)
    array = to_numpy(value)
    if array.dtype.name not in FLOATS + EXACT:
        raise TypeError(f"the kernel returned {shortened(repr(value), 40)}; return a real array")
    return array.copy()  # The kernel may use its buffer again.


def judged(
    case: Case, actual: Outputs, golden: Outputs, standard: str | None, chip: str | Chip | None
) -> Outcome:
    """Judge a case's outputs, by a standard or else by the case's own limits."""
    if case.dtype.kind in "iu" and actual[0].dtype == case.dtype:
        # PyTorch widens a sum of integers. The device's own kernel does not, and wraps around.
        actual, golden = (actual[0].astype(INT64),), (golden[0].astype(case.dtype).astype(INT64),)
    if not case.size:
        chip = None  # The result is filled in, and no arithmetic saturates it.
    allowed = limits(case, golden)
    rules = [standard] * len(golden) if standard else allowed
    comparison = compare_outputs(case, actual, golden, rules, chip)
    if wrong := {output.dtype for output in actual} - {case.result_dtype}:
        mismatch = f"Dtype mismatch: actual is {wrong.pop()}, and expected is {case.result_dtype}."
        comparison = _failed(comparison, mismatch)
    return Outcome(case, comparison, actual, golden, allowed)


@np.errstate(all="ignore")
def compare_outputs(
    case: Case,
    actual: Outputs,
    golden: Outputs,
    rules: Sequence[str | Array],
    chip: str | Chip | None = None,
) -> Comparison:
    """Compare the shapes and the values, whatever the dtype."""
    results = [output.astype(case.result_dtype, copy=False) for output in actual]
    if len(golden) == 2 and results[1].shape == golden[1].shape:
        # An infinite loss has no gradient, so a kernel may leave anything there.
        undefined = np.isnan(golden[1])
        results[1] = np.where(undefined, perfect(golden[1], case.dtype, chip), results[1])
    return joined([judge(*triple, chip) for triple in zip(results, golden, rules, strict=True)])


def _failed(comparison: Comparison, mismatch: str) -> Comparison:
    return replace(comparison, verdict="fail", mismatches=(mismatch, *comparison.mismatches))
