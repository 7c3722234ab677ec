"""Judge a result against golden values."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._util.arrays import as_array
from .._util.dtypes import COMPLEX, EXACT, FLOAT16, FLOATS, Array, DType, as_dtype, rounded, ulp
from .._util.report import Block, Report, Table, plural
from .._util.shapes import Shape, as_choice
from ..chips import Chip, find_chip
from .standards import STANDARDS, Ruling, Verdict, apply_limit, apply_standard, exact_distance
from .tensors import flush_to_zero

ROUNDING = "rounding"  # In place of a standard's name, where each element has a limit of its own.
_WORST_SHOWN = 5
_DIGITS = 6
_FAR_FROM_ZERO = 0.1  # No standard takes 0 for a value of this size.
_SEVERITY = {"pass": 0, "warning": 1, "fail": 2}


class Element(NamedTuple):
    """One place in the two arrays."""

    at: Shape
    actual: Any
    expected: Any
    error: float  # Relative.
    ulps: float
    ratio: float  # The error over its limit.


def _nothing() -> Array:
    return np.empty(0)


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Report):
    """A verdict, and the figures behind it.

    Attributes
    ----------
    standard : str
    verdict : {"pass", "warning", "fail"}
    reason : str
        The standard's counts, beside its limits.
    figures : mapping of str to float
        max_abs_error, mean_rel_error, max_rel_error and max_ulp_error.
    errors, ulps, ratios : ndarray, of the result's shape
        Each element's error: relative as the standard defines it, in units in the last place of
        the result's dtype, and over the element's limit. A wrong NaN or infinity has inf.
    limits : mapping of str to float
        The standard's limits on relative errors.
    worst : tuple of (at, actual, expected, error, ulps, ratio)
        The five elements with the highest ratio.
    mismatches : tuple of str
        Of shape, dtype, NaN or infinity. Any of them fails.
    notes : tuple of str
        Such as that the verdict says nothing, because all zeros would pass too.
    parts : tuple of Comparison
        One for each output, if there are several. The other attributes are those of the worst.
    passed : bool
        Whether the verdict is "pass". That is also the truth value of the comparison.

    Examples
    --------
    >>> report = npuops.compare(np.float16([1, 2, 3.5]), [1.0, 2.0, 3.0])
    >>> report.passed, report.worst[0].at, report.figures["max_ulp_error"]
    (False, (2,), 256.0)
    """

    standard: str
    verdict: Verdict
    reason: str
    figures: Mapping[str, float] = field(default_factory=dict)
    errors: Array = field(default_factory=_nothing)
    limits: Mapping[str, float] = field(default_factory=dict)
    worst: tuple[Element, ...] = ()
    mismatches: tuple[str, ...] = ()
    ulps: Array = field(default_factory=_nothing)
    ratios: Array = field(default_factory=_nothing)
    notes: tuple[str, ...] = ()
    parts: tuple[Comparison, ...] = ()

    @property
    def passed(self) -> bool:
        """Whether the verdict is "pass", which msprobe's warning is not."""
        return self.verdict == "pass"

    def __bool__(self) -> bool:
        return self.passed

    def blocks(self) -> list[Block]:
        blocks: list[Block] = [f"{self.standard}: {self.verdict}"]
        if not self.parts:
            return blocks + self.details()
        for index, part in enumerate(self.parts):
            blocks += [f"Output {index}: {part.verdict}", *part.details()]
        return blocks

    def details(self) -> list[Block]:
        """List what the report shows under its verdict."""
        blocks: list[Block] = [*self.mismatches, self.reason, *self.notes]
        return [*blocks, tabulated(self.worst)] if self.worst else blocks


def tabulated(elements: Sequence[Element]) -> Table:
    """Make a table of some elements, actual beside expected."""
    rows = [
        (list(e.at), *_told_apart(e.actual, e.expected), _size(e.ulps), _size(e.ratio))
        for e in elements
    ]
    return Table(("worst at", "actual", "expected", "ULP", "error / limit"), rows)


def _size(value: float) -> str:
    return f"{value:,.0f}" if 100 <= value < 1e7 else f"{value:.3g}"


def _told_apart(*values: Any) -> list[str]:
    """Two numbers, with as many digits as it takes to see that they differ."""
    for digits in range(_DIGITS, 18):
        texts = [str(v) if isinstance(v, int) else f"{v:.{digits}g}" for v in values]
        if texts[0] != texts[1]:
            break
    return texts


@flush_to_zero(False)
def compare(
    actual: ArrayLike | Sequence[ArrayLike],
    expected: ArrayLike | Sequence[ArrayLike],
    standard: str = "cann",
    *,
    chip: str | Chip | None = None,
) -> Comparison:
    """Judge a result against golden values, by one of the vendor's precision standards.

    Parameters
    ----------
    actual : array_like, or a tuple of them such as (loss, grad)
        The result. Its dtype selects the limits.
    expected : array_like, or a tuple of them
        The golden values, best in float64 and computed from the inputs that the device saw.
    standard : {"cann", "cann_9", "torch_npu", "msprobe"}
        "cann" is the current rule for contributed operators, and "cann_9" that of CANN 9.0 and 9.1.
    chip : str or Chip, optional
        On a chip that saturates, float16 has ±65504 for an overflow, and 0 for NaN.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> overflowed = np.float16([1, np.inf])
    >>> npuops.compare(overflowed, [1.0, 70000.0]).passed
    True
    >>> npuops.compare(overflowed, [1.0, 70000.0], chip="910A").mismatches
    ('inf mismatch in 1 element, the first at [1].',)
    """
    as_choice(standard, "standard", STANDARDS)
    are_tuples = isinstance(actual, tuple) and isinstance(expected, tuple)
    several = any(_has_several_outputs(value, are_tuples) for value in (actual, expected))
    results, goldens = (
        [as_array(x) for x in (value if several and isinstance(value, tuple | list) else [value])]
        for value in (actual, expected)
    )
    if len(results) != len(goldens):
        raise ValueError(
            f"actual has {plural(len(results), 'output')}, and expected has {len(goldens)}; "
            "pass the same outputs in both"
        )
    parts = []
    for result, golden in zip(results, goldens, strict=True):
        # A device has no 0-d arrays, so it dumps a scalar as one element.
        if {result.shape, golden.shape} == {(), (1,)} and standard != "torch_npu":
            golden = golden.reshape(result.shape)
        parts.append(_with_notes(judge(result, golden, standard, chip), result, golden))
    return joined(parts)


def _has_several_outputs(value: Any, are_tuples: bool) -> bool:
    """Tell a sequence of outputs from the rows of one array, which have one shape and dtype."""
    if not isinstance(value, tuple | list) or not any(hasattr(item, "dtype") for item in value):
        return False
    arrays = [as_array(item) for item in value]
    are_alike = len({(array.shape, array.dtype) for array in arrays}) == 1
    return not are_alike or (are_tuples and arrays[0].ndim > 0)


def joined(parts: Sequence[Comparison]) -> Comparison:
    """Join the comparisons of several outputs into one, with the verdict of the worst."""
    if len(parts) == 1:
        return parts[0]
    worst = max(parts, key=lambda part: (_SEVERITY[part.verdict], part.ratios.max(initial=0)))
    return replace(worst, parts=tuple(parts))


def refused(standard: str, mismatch: str) -> Comparison:
    """Make the comparison of a failure that leaves no values to compare."""
    return Comparison(standard, "fail", "No values were compared.", mismatches=(mismatch,))


def perfect(golden: Array, dtype: DType, chip: str | Chip | None = None) -> Array:
    """Round the golden once, which is the best that a kernel can return."""
    saturates = chip is not None and find_chip(chip).saturates
    result = rounded(golden if dtype.kind == "c" else golden.real, dtype)
    return np.asarray(np.nan_to_num(result)) if saturates and dtype == FLOAT16 else result


def _where_true(mask: Array) -> Array | slice:
    """The mask as an index. If it is all true that is a slice, which copies nothing."""
    return slice(None) if mask.all() else mask


def _with_notes(report: Comparison, actual: Array, golden: Array) -> Comparison:
    """Say if the standard cannot tell right from wrong on these values."""
    if actual.dtype.name in EXACT or actual.shape != golden.shape or not actual.size:
        return report
    if report.passed and np.mean(np.isfinite(golden) & (np.abs(golden) > _FAR_FROM_ZERO)) > 0.5:
        return report  # Zeros cannot pass, so there is no need to try them.
    golden = golden.ravel()
    best = perfect(golden, actual.dtype)
    finite = _where_true(np.isfinite(best))
    best = best[finite]
    golden = best if report.standard == "torch_npu" else golden[finite]
    if not best.size:
        return report
    with np.errstate(all="ignore"):
        if not report.passed:
            is_empty = apply_standard(report.standard, best, golden).verdict != "pass"
            rival = f"the golden itself, perfectly rounded to {actual.dtype}, would fail too"
        else:
            zeros = apply_standard(report.standard, np.zeros_like(best), golden)
            is_empty = zeros.verdict == "pass" and bool(best.any())
            rival = "a result of all zeros would pass too"
    note = f"This verdict says little: {rival}. Go by the errors in ULP, or use npuops.verify."
    return replace(report, notes=(note,)) if is_empty else report


@np.errstate(all="ignore")
def judge(
    actual: Array, golden: Array, rule: str | Array, chip: str | Chip | None = None
) -> Comparison:
    """Compare one output, by a standard's name or by a limit for each element."""
    standard = rule if isinstance(rule, str) else ROUNDING
    dtype, shape, mismatches = as_dtype(actual.dtype), actual.shape, []
    if shape != golden.shape:
        mismatches.append(f"Shape mismatch: actual is {shape}, and expected is {golden.shape}.")
        if actual.squeeze().shape != golden.squeeze().shape:
            return refused(standard, mismatches[0])
    if standard == "torch_npu" and dtype != as_dtype(golden.dtype):
        # Its tests round the golden values to the device's dtype, and then demand equal dtypes.
        if _is_wider(golden.dtype, dtype):
            golden = rounded(golden, dtype)
        else:
            mismatches.append(f"Dtype mismatch: actual is {dtype}, and expected is {golden.dtype}.")

    actual, golden = actual.ravel(), _reachable(golden.ravel(), dtype, chip)
    finite = np.isfinite(actual) & np.isfinite(golden)
    wrong_nan = np.isnan(actual) != np.isnan(golden)
    wrong_inf = ~finite & ~np.isnan(actual) & ~np.isnan(golden) & (actual != golden)
    for name, places in (("NaN", wrong_nan), ("inf", wrong_inf)):
        if count := int(places.sum()):
            first = list(_index(places.argmax(), shape))
            mismatches.append(
                f"{name} mismatch in {plural(count, 'element')}, the first at {first}."
            )

    judged = _where_true(finite)
    x, y = actual[judged], golden[judged]
    if not x.size:
        reason = (
            "No finite values are left to compare." if actual.size else "Both arrays are empty."
        )
        ruling = Ruling("pass", reason, np.empty(0), 1.0, {})
    elif isinstance(rule, str):
        ruling = apply_standard(rule, x, y)
    else:
        ruling = apply_limit(rule.ravel()[judged], x, y)

    def everywhere(values: Array) -> Array:
        """From the finite elements to all: equal NaNs and infinities are exact."""
        if x.size == actual.size:
            return values
        spread = np.where(wrong_nan | wrong_inf, np.inf, 0)
        spread[finite] = values
        return spread

    distance = exact_distance(x, y)
    errors = everywhere(ruling.errors)
    ulps = everywhere(distance / ulp(y, dtype))
    ratios = everywhere(distance / ruling.allowed)
    counted = finite | wrong_nan | wrong_inf
    figures = {
        "max_abs_error": float(everywhere(distance).max(initial=0)),
        "mean_rel_error": float(errors.sum() / max(np.count_nonzero(counted), 1)),
        "max_rel_error": float(errors.max(initial=0)),
        "max_ulp_error": float(ulps.max(initial=0)),
    }
    worst = tuple(
        Element(_index(i, shape), *(a[i].item() for a in (actual, golden, errors, ulps, ratios)))
        for i in _highest(ratios)
    )
    return Comparison(
        standard,
        "fail" if mismatches else ruling.verdict,
        ruling.reason,
        figures,
        errors.reshape(shape),
        ruling.limits,
        worst,
        tuple(mismatches),
        ulps.reshape(shape),
        ratios.reshape(shape),
    )


def _is_wider(dtype: DType, other: DType) -> bool:
    same_family = any({dtype.name, other.name} <= set(family) for family in (FLOATS, COMPLEX))
    return same_family and dtype.itemsize > other.itemsize


def _reachable(golden: Array, dtype: DType, chip: str | Chip | None) -> Array:
    """The golden, but where `dtype` overflows or the chip saturates, what that gives."""
    if dtype.name in EXACT:
        return golden
    beyond = ~np.isfinite(perfect(golden, dtype))
    if not beyond.any():
        return golden
    reachable = golden.astype(complex if "c" in (golden.dtype.kind, dtype.kind) else float)
    reachable[beyond] = perfect(golden[beyond], dtype, chip)
    return reachable


def _index(flat: Any, shape: Shape) -> Shape:
    return tuple(map(int, np.unravel_index(flat, shape)))


def _highest(values: Array) -> list[int]:
    """The places of the few highest values above 0. Of equal ones, the first come first."""
    remaining = values.copy()
    places: list[int] = []
    while remaining.size and len(places) < _WORST_SHOWN:
        place = int(remaining.argmax())
        if not remaining[place]:
            break
        places.append(place)
        remaining[place] = 0
    return places
