"""Judge a result against golden values, by one of the vendor's three precision standards."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from ._util.arrays import as_array
from ._util.dtypes import COMPLEX, EXACT, FLOATS, Array, as_dtype, rounded
from ._util.report import Block, Report, Table, plural
from ._util.shapes import Shape, as_choice

Verdict = Literal["pass", "warning", "fail"]


class Element(NamedTuple):
    """One place in the two arrays."""

    at: Shape
    actual: Any
    expected: Any
    error: float


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Report):
    """A verdict, and the figures behind it."""

    standard: str
    verdict: Verdict
    reason: str
    figures: Mapping[str, float]
    errors: Array  # Each element's relative error as the standard defines it; inf for a mismatch.
    limits: Mapping[str, float] = field(
        default_factory=dict
    )  # Its limits on relative errors, by name.
    worst: tuple[Element, ...] = ()
    mismatches: tuple[str, ...] = ()  # Of shape, dtype, NaN or inf. Any of them fails.

    @property
    def passed(self) -> bool:
        """Whether the verdict is "pass". msprobe's warning is none."""
        return self.verdict == "pass"

    def blocks(self) -> list[Block]:
        rows = [
            (list(e.at), f"{e.actual:.6g}", f"{e.expected:.6g}", f"{e.error:.2e}")
            for e in self.worst
        ]
        table = [Table(("worst at", "actual", "expected", "relative error"), rows)] if rows else []
        return [f"{self.standard}: {self.verdict}", *self.mismatches, self.reason, *table]


class _Ruling(NamedTuple):
    verdict: Verdict
    reason: str
    errors: Array
    limits: Mapping[str, float]


def _verdict(passed: Any) -> Verdict:
    return "pass" if passed else "fail"


def _equal(actual: Array, golden: Array) -> _Ruling:
    wrong = actual != golden
    errors = np.where(
        wrong,
        (np.abs(actual.astype(float) - golden) / np.abs(golden.astype(float)).clip(1)).clip(1e-300),
        0,
    )
    return _Ruling(
        _verdict(not wrong.any()),
        f"The values have to be equal, and {wrong.sum():,} of {wrong.size:,} differ.",
        errors,
        {},
    )


def _cann(actual: Array, golden: Array, dtype: str) -> _Ruling:
    limit = {"float16": 2**-10, "bfloat16": 2**-7}.get(dtype, 2**-13)
    errors = np.abs(actual - golden) / (np.abs(golden) + 1e-7)
    mean, most = errors.mean(), errors.max()
    reason = (
        f"The mean relative error is {mean:.2e} (limit {limit:.2e}), and the largest {most:.2e} "
        f"(limit {10 * limit:.2e})."
    )
    return _Ruling(
        _verdict(mean < limit and most < 10 * limit),
        reason,
        errors,
        {"limit of the largest": 10 * limit, "limit of the mean": limit},
    )


def _torch_npu(actual: Array, golden: Array, dtype: str) -> _Ruling:
    distance = np.abs(actual - golden)
    limit, floor = (1e-3, 6e-8) if dtype.endswith("float16") else (1e-4, 1e-9)
    errors = distance / (np.maximum(np.abs(actual), np.abs(golden)) + floor)
    if dtype == "bfloat16":
        misses = int((distance > 1e-3 + 1e-3 * np.abs(golden)).sum())
        return _Ruling(
            _verdict(not misses),
            f"bfloat16 allows no miss of allclose(rtol=1e-3, atol=1e-3), and there are {misses:,}.",
            errors,
            {"a miss": limit},
        )
    absolute, relative, allowed = (
        int((distance > limit).sum()),
        int((errors > limit).sum()),
        limit * actual.size,
    )
    reason = (
        f"Of {actual.size:,} elements, {absolute:,} miss {limit:g} absolutely and {relative:,} "
        f"relatively; it fails if both exceed {allowed:g}."
    )
    return _Ruling(_verdict(min(absolute, relative) <= allowed), reason, errors, {"a miss": limit})


def _cosine(actual: Array, golden: Array) -> float:
    peaks = np.abs(actual).max(), np.abs(golden).max()
    if actual.size == 1 or min(peaks) <= 2**-52:
        return float(actual.size == 1 or max(peaks) <= 2**-52)
    a, b = actual / peaks[0], golden / peaks[1]
    return float(np.vdot(a, b).real / np.linalg.norm(a) / np.linalg.norm(b))


def _msprobe(actual: Array, golden: Array, dtype: str) -> _Ruling:
    # The epsilon is that of the reference, which is one step wider; bfloat16 has its own.
    epsilon, coarse, fine = {"float16": (2**-23, 1e-2, 1e-3), "bfloat16": (2**-8, 1e-2, 1e-3)}.get(
        dtype, (2**-52, 1e-3, 1e-4)
    )
    distance = np.abs(actual - golden)
    errors = distance / (np.abs(golden) + epsilon)
    limits = {"fails if many exceed": coarse, "warns if some exceed": fine}
    if (cosine := _cosine(actual, golden)) <= 0.99:
        return _Ruling(
            "fail",
            f"The cosine similarity is {cosine:.4f}, and has to exceed 0.99.",
            errors,
            limits,
        )
    if distance.max() < 1e-3:
        return _Ruling(
            "pass",
            f"The largest absolute error, {distance.max():.2e}, is below 0.001.",
            errors,
            limits,
        )
    shares = {limit: float(np.mean(errors < limit)) for limit in (coarse, fine)}
    reason = "; ".join(
        f"{share:.2%} of the relative errors are below {limit:g} (more than {1 - limit:.2%} wanted)"
        for limit, share in shares.items()
    )
    verdict: Verdict = (
        "fail" if shares[coarse] <= 1 - coarse else "pass" if shares[fine] > 1 - fine else "warning"
    )
    return _Ruling(verdict, reason + ".", errors, limits)


_RULES: dict[str, Callable[[Array, Array, str], _Ruling]] = {
    "cann": _cann,
    "torch_npu": _torch_npu,
    "msprobe": _msprobe,
}
STANDARDS = tuple(_RULES)


def _index(flat: Any, shape: Shape) -> Shape:
    return tuple(map(int, np.unravel_index(flat, shape)))


def _judge(
    actual: Array, golden: Array, standard: str, dtype: str
) -> tuple[_Ruling, dict[str, Array], float]:
    """The ruling on the finite elements, the others' mismatches, and the largest distance."""
    wide = complex if "c" in (actual.dtype.kind, golden.dtype.kind) else float
    x, y = actual.astype(wide), golden.astype(wide)
    finite, wrong = np.isfinite(x) & np.isfinite(y), {}
    if not finite.all():
        wrong = {
            "NaN": np.isnan(x) != np.isnan(y),
            "inf": ~finite & ~np.isnan(x) & ~np.isnan(y) & (x != y),
        }
        x[~finite] = y[~finite] = 0
    with np.errstate(over="ignore"):
        exact = dtype == "bool" or (dtype in EXACT and standard != "torch_npu")
        ruling = (
            _equal(actual, np.where(finite, golden, actual))
            if exact
            else _RULES[standard](x, y, dtype)
        )
        return ruling, wrong, float(np.abs(x - y).max())


def compare(actual: Any, expected: Any, standard: str = "cann") -> Comparison:
    """Judge `actual`, whose dtype selects the limits, against `expected`, which may be wider.

    `standard` is "cann", "torch_npu" or "msprobe". docs/verification.md spells each one out.
    """
    as_choice(standard, "standard", STANDARDS)
    actual, expected = as_array(actual), as_array(expected)
    dtype, other, shape = as_dtype(actual.dtype), as_dtype(expected.dtype), actual.shape
    if shape != expected.shape:
        mismatch = f"Shape mismatch: actual is {shape}, and expected is {expected.shape}."
        return Comparison(
            standard, "fail", "No values were compared.", {}, np.empty(0), mismatches=(mismatch,)
        )
    if not actual.size:
        return Comparison(standard, "pass", "Both arrays are empty.", {}, np.empty(shape))
    mismatches = []
    if standard == "torch_npu" and dtype != other:
        # Its tests round the golden values to the device's dtype, and then demand equal dtypes.
        if other.itemsize > dtype.itemsize and any(
            {dtype.name, other.name} <= set(kind) for kind in (FLOATS, COMPLEX)
        ):
            expected = rounded(expected, dtype)
        else:
            mismatches.append(f"Dtype mismatch: actual is {dtype}, and expected is {other}.")

    actual, expected = actual.ravel(), expected.ravel()
    (verdict, reason, errors, limits), wrong, distance = _judge(
        actual, expected, standard, dtype.name
    )
    figures = {
        "max_abs_error": distance,
        "mean_rel_error": float(errors.mean()),
        "max_rel_error": float(errors.max()),
    }
    for name, places in wrong.items():
        if places.any():
            mismatches.append(
                f"{name} mismatch in {plural(int(places.sum()), 'element')}, the first at "
                f"{list(_index(places.argmax(), shape))}."
            )
            errors[places] = np.inf
    cutoff = np.partition(errors, -min(5, errors.size))[-min(5, errors.size)]
    top = [*np.flatnonzero(errors > cutoff), *np.flatnonzero(errors == cutoff)[:5]]
    worst = tuple(
        Element(_index(i, shape), actual[i].item(), expected[i].item(), float(errors[i]))
        for i in sorted(top, key=lambda i: -errors[i])[:5]
        if errors[i]
    )
    return Comparison(
        standard,
        "fail" if mismatches else verdict,
        reason,
        figures,
        errors.reshape(shape),
        limits,
        worst,
        tuple(mismatches),
    )
