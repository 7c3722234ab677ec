"""The vendor's precision standards. Each is a rule on finite values, given in float64."""

from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

import numpy as np

from .._util.dtypes import EXACT, HALVES, Array, as_dtype, ulp

Verdict = Literal["pass", "warning", "fail"]

# rtol, atol, and the cap on any one error.
_CANN = {
    "float16": (2**-9, 2**-9, 0.1),
    "bfloat16": (2**-6, 2**-6, 1.0),
    "float32": (2**-10, 2**-16, 0.01),
}
_CANN_SHARE = 0.99
_CANN_CAP_ULPS = 32
_CANN_9 = {"float16": 2**-10, "bfloat16": 2**-7, "float32": 2**-13}
_CANN_9_FLOOR = 1e-7
# The reference's epsilon, which is one step wider but for bfloat16; a coarse and a fine limit.
_MSPROBE = {
    "float16": (2**-23, 1e-2, 1e-3),
    "bfloat16": (2**-8, 1e-2, 1e-3),
    "float32": (2**-52, 1e-3, 1e-4),
}
_MSPROBE_COSINE = 0.99
_MSPROBE_ABSOLUTE = 1e-3


class Ruling(NamedTuple):
    """What a rule says."""

    verdict: Verdict
    reason: str
    errors: Array  # Relative, as the rule defines them.
    allowed: Array | float  # The absolute error beyond which an element counts against the verdict.
    limits: Mapping[str, float]  # On the relative errors, by name.


Rule = Callable[[Array, Array, str], Ruling]  # Of the result, the golden, and the result's dtype.


def verdict_of(passed: bool | np.bool_) -> Verdict:
    """Pass or fail."""
    return "pass" if passed else "fail"


def relative_errors(actual: Array, golden: Array) -> Array:
    """The errors relative to the golden, with CANN's floor under the divisor."""
    return np.abs(actual - golden) / (np.abs(golden) + _CANN_9_FLOOR)


def _cann(actual: Array, golden: Array, dtype: str) -> Ruling:
    rtol, atol, cap = _CANN.get(dtype, _CANN["float32"])
    distance = np.abs(actual - golden)
    tolerance = atol + rtol * np.abs(golden)
    close = np.count_nonzero(distance <= tolerance)
    large = (distance > cap) | (tolerance > cap)  # Elsewhere the cap cannot matter.
    caps = np.maximum(cap, _CANN_CAP_ULPS * ulp(golden[large], as_dtype(dtype)))
    beyond = np.count_nonzero(distance[large] > caps)
    tolerance[large] = np.minimum(tolerance[large], caps)
    reason = (
        f"{close:,} of {actual.size:,} elements are within {atol:.2e} + {rtol:.2e} * |expected| "
        f"({_CANN_SHARE:.0%} wanted), and {beyond:,} are off by more than both {cap:g} and "
        f"{_CANN_CAP_ULPS} ULP (none allowed)."
    )
    verdict = verdict_of(close / actual.size >= _CANN_SHARE and not beyond)
    errors = relative_errors(actual, golden)
    return Ruling(verdict, reason, errors, tolerance, {"rtol": rtol})


def _cann_9(actual: Array, golden: Array, dtype: str) -> Ruling:
    of_mean = _CANN_9.get(dtype, _CANN_9["float32"])
    of_largest = 10 * of_mean
    errors = relative_errors(actual, golden)
    mean, largest = errors.mean(), errors.max()
    reason = (
        f"The mean relative error is {mean:.2e} (limit {of_mean:.2e}), and the largest "
        f"{largest:.2e} (limit {of_largest:.2e})."
    )
    allowed = (of_largest if mean < of_mean else of_mean) * (np.abs(golden) + _CANN_9_FLOOR)
    limits = {"limit of the largest": of_largest, "limit of the mean": of_mean}
    verdict = verdict_of(mean < of_mean and largest < of_largest)
    return Ruling(verdict, reason, errors, allowed, limits)


def _torch_npu(actual: Array, golden: Array, dtype: str) -> Ruling:
    limit, floor = (1e-3, 6e-8) if dtype in HALVES else (1e-4, 1e-9)
    distance = np.abs(actual - golden)
    scale = np.maximum(np.abs(actual), np.abs(golden)) + floor
    errors, limits = distance / scale, {"a miss": limit}
    if dtype == "bfloat16":
        allowed = limit + limit * np.abs(golden)
        misses = np.count_nonzero(distance > allowed)
        reason = (
            f"bfloat16 allows no miss of allclose(rtol=1e-3, atol=1e-3), and there are {misses:,}."
        )
        return Ruling(verdict_of(not misses), reason, errors, allowed, limits)
    absolute, relative = np.count_nonzero(distance > limit), np.count_nonzero(errors > limit)
    most = limit * actual.size
    reason = (
        f"Of {actual.size:,} elements, {absolute:,} miss {limit:g} absolutely and {relative:,} "
        f"relatively; it fails if both exceed {most:g}."
    )
    verdict = verdict_of(absolute <= most or relative <= most)
    return Ruling(verdict, reason, errors, limit * np.maximum(scale, 1), limits)


def _cosine(actual: Array, golden: Array) -> float:
    peaks = np.abs(actual).max(), np.abs(golden).max()
    if actual.size == 1 or min(peaks) <= 2**-52:
        return float(actual.size == 1 or max(peaks) <= 2**-52)
    a, b = actual / peaks[0], golden / peaks[1]
    return float(np.vdot(a, b).real / np.linalg.norm(a) / np.linalg.norm(b))


def _msprobe(actual: Array, golden: Array, dtype: str) -> Ruling:
    epsilon, coarse, fine = _MSPROBE.get(dtype, _MSPROBE["float32"])
    distance, scale = np.abs(actual - golden), np.abs(golden) + epsilon
    errors = distance / scale
    limits = {"fails if many exceed": coarse, "warns if some exceed": fine}
    if (cosine := _cosine(actual, golden)) <= _MSPROBE_COSINE:
        reason = f"The cosine similarity is {cosine:.4f}, and has to exceed {_MSPROBE_COSINE}."
        return Ruling("fail", reason, errors, fine * scale, limits)
    if (largest := distance.max()) < _MSPROBE_ABSOLUTE:
        reason = f"The largest absolute error, {largest:.2e}, is below {_MSPROBE_ABSOLUTE}."
        return Ruling("pass", reason, errors, _MSPROBE_ABSOLUTE, limits)
    shares = {limit: float(np.mean(errors < limit)) for limit in (coarse, fine)}
    reason = "; ".join(
        f"{share:.2%} of the relative errors are below {limit:g} (more than {1 - limit:.2%} wanted)"
        for limit, share in shares.items()
    )
    verdict: Verdict = "pass" if shares[fine] > 1 - fine else "warning"
    if shares[coarse] <= 1 - coarse:
        verdict = "fail"
    return Ruling(verdict, reason + ".", errors, fine * scale, limits)


def _equal(actual: Array, golden: Array, dtype: str) -> Ruling:
    """For whole numbers, which come as they are: float64 has too few digits for them."""
    distance = exact_distance(actual, golden)
    differing = np.count_nonzero(distance)
    reason = f"The values have to be equal, and {differing:,} of {actual.size:,} differ."
    errors = distance / np.abs(golden.astype(float)).clip(1)
    return Ruling(verdict_of(not differing), reason, errors, 0.5, {})


def exact_distance(actual: Array, golden: Array) -> Array:
    """|actual - golden| in float64. It is 0 only for equal values, also beyond 2^53."""
    wide = complex if "c" in (actual.dtype.kind, golden.dtype.kind) else float
    x, y = actual.astype(wide, copy=False), golden.astype(wide, copy=False)
    distance = np.abs(x - y)
    if actual.dtype.kind in "iu" or golden.dtype.kind in "iu":
        large = np.isfinite(distance) & (np.abs(y) >= 2**53) & (wide is float)
        pairs = zip(actual[large].tolist(), golden[large].tolist(), strict=True)
        distance[large] = [abs(int(a) - int(g)) for a, g in pairs]
    return distance


_RULES: dict[str, Rule] = {
    "cann": _cann,
    "cann_9": _cann_9,
    "torch_npu": _torch_npu,
    "msprobe": _msprobe,
}
STANDARDS = tuple(_RULES)


def apply_standard(standard: str, actual: Array, golden: Array) -> Ruling:
    """A standard's ruling on finite values, each in its own dtype."""
    dtype = actual.dtype.name
    if dtype == "bool" or (dtype in EXACT and standard != "torch_npu"):
        return _equal(actual, golden, dtype)
    wide = complex if "c" in (actual.dtype.kind, golden.dtype.kind) else float
    return _RULES[standard](actual.astype(wide, copy=False), golden.astype(wide, copy=False), dtype)


def apply_limit(limit: Array, actual: Array, golden: Array) -> Ruling:
    """The ruling of `verify`, where each element has a limit of its own and none may miss it."""
    if actual.dtype.name in EXACT:
        return _equal(actual, golden, actual.dtype.name)
    x, y = actual.astype(float), golden.astype(float)
    misses = np.count_nonzero(np.abs(x - y) > limit)
    reason = (
        f"{misses:,} of {actual.size:,} finite elements are off by more than rounding explains."
    )
    return Ruling(verdict_of(not misses), reason, relative_errors(x, y), limit, {})
