"""The lessons' exercises: for each, the right answer, and inputs by rising size."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .. import ctc, native
from .._util.arrays import Spec
from .._util.dtypes import Array
from ..chips import CHIPS
from ..comparison import compare
from ..ctc.emissions import kind_of, to_log_probs
from ..ops.ctc_loss import ctc_loss
from ..ops.kl_div import kl_div
from ..ops.logsumexp import logsumexp
from ..ops.reciprocal import reciprocal
from ..ops.sum import sum
from ..plan import Plan, explain

Exercise = tuple[Callable[..., Any], list[tuple[Any, ...]]]

INF = np.inf
_TABLE = np.array([[1.0, 3.0], [2.0, 6.0]])
_CUBE = np.arange(1.0, 25).reshape(2, 3, 4)
_P = np.array([[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]])
_Q = np.array([[0.3, 0.3, 0.4], [0.5, 0.25, 0.25]])
_FRAMES = np.log(np.r_[_P, _Q])


def _each(*values: Any, dtype: Any = float) -> list[tuple[Any, ...]]:
    return [(np.array(value, dtype),) for value in values]


def _sum_plan(dtype: str, chip: Any) -> Plan:
    return explain(sum, Spec(8, dtype), chip=chip)


def _off_by(golden: float, dtype: str, *errors: float, rest: int = 0) -> tuple[Array, Array]:
    """A result with these relative errors, and `rest` exact elements, beside its golden values."""
    expected = np.full(len(errors) + rest, golden, float)
    return (expected * (1 + np.pad(errors, (0, rest)))).astype(dtype), expected


def _judged(standard: str) -> Callable[[Array, Array], bool]:
    return lambda actual, golden: compare(actual, golden, standard).passed


_PLANS = [(_sum_plan(d, c),) for d, c in (("float32", "A2"), ("int32", "910A"), ("int8", "910A"))]

EXERCISES: dict[str, Exercise] = {
    # 00 Start
    "seconds_of": (lambda frame: frame * 0.02, [(0,), (1,), (149,)]),
    "runs_on_aicore": (
        lambda dtype, chip: _sum_plan(dtype, chip).on_aicore,
        [("float32", "910A"), ("int32", "910A"), ("bfloat16", "910A"), ("int32", "A2")],
    ),
    "blank_share": (lambda x: np.mean(x.argmax(1) == 0), _each(_P[:1], _P, _FRAMES[:3])),
    # 01 Reciprocal
    "result_dtype": (
        lambda name: reciprocal(np.ones(1, name)).dtype.name,
        [(name,) for name in ("float16", "float64", "int64", "uint8", "bool")],
    ),
    "float16_gap": (
        lambda x: float(np.spacing(np.float16(x))),
        [(1.0,), (3.0,), (0.3,), (2048.0,), (5000.0,)],
    ),
    "saturating_reciprocal": (
        lambda x: reciprocal(x, chip="910A"),
        _each([4], [0], [-1e-6], [np.nan, 2], dtype="float16"),
    ),
    # 02 AiCore or AiCpu
    "kernels_on_aicpu": (
        lambda plan: [s.kernel for s in plan.steps if s.engine == "AiCpu"],
        _PLANS,
    ),
    "sum_kernel": (
        lambda dtype, chip: "{0.kernel} on {0.engine}".format(
            explain(native.reduce_sum, Spec(8, dtype), [0], chip=chip).steps[0]
        ),
        [
            ("float32", "910A"),
            ("int8", "A2"),
            ("int64", "910A"),
            ("int64", "310P"),
            ("int32", "310P"),
        ],
    ),
    "chips_for": (
        lambda dtype: [c.name for c in CHIPS if _sum_plan(dtype, c).on_aicore],
        [("float64",), ("bfloat16",), ("int32",), ("float16",)],
    ),
    # 03 Sum and keep_dim
    "shape_after": (
        lambda shape, axes, keep: native.reduce_sum(np.ones(shape), axes, keep).shape,
        [
            ((2, 3), [0], False),
            ((2, 3), [1], True),
            ((2, 3), [], False),
            ((2, 3, 4), [-1, 0], True),
        ],
    ),
    "normalise_rows": (lambda x: x / sum(x, -1, True), _each(_TABLE[:1], _TABLE, _CUBE)),
    "float16_mean": (
        lambda x: np.float16(sum(x, dtype="float32") / x.size),
        _each([1, 2], [60000, 60000], np.ones(5000), dtype="float16"),
    ),
    # 04 LogSumExp
    "log_add": (
        lambda a, b: logsumexp([a, b]),
        [(0.0, 0.0), (1000.0, 1000.0), (-1000.0, -1001.0), (-INF, 2.0), (-INF, -INF)],
    ),
    "log_softmax": (lambda x: to_log_probs(x, "logits"), _each(_TABLE[:1], _TABLE, 1000 * _TABLE)),
    "log_mean_exp": (
        lambda x: logsumexp(x) - np.log(x.size),
        _each([3], [1, 1], [1000, 1002, 999]),
    ),
    # 05 KL divergence
    "kl_from_probabilities": (
        lambda p, q: kl_div(np.log(q), p, "sum"),
        [(_P[0], _P[0]), (_P[0], _Q[0]), (np.eye(3)[0], _Q[0])],
    ),
    "mean_to_batchmean": (
        lambda mean, shape: mean * np.prod(shape[1:]),
        [(0.5, (4,)), (0.5, (4, 10)), (0.5, (4, 7, 10))],
    ),
    "kl_per_token": (
        lambda x, p: kl_div(x, p, "sum") * p.shape[-1] / p.size,
        [(np.log(_Q), _P), (np.log([_Q, _P, _Q]), np.array([_P, _Q, _P]))],
    ),
    # 06 The CTC lattice
    "collapse": (
        lambda path: ctc.collapse(path, "-"),
        [("a",), ("aa",), ("a-a",), ("hhe-l-ll-o",)],
    ),
    "frames_needed": (ctc.frames_needed, [("",), ("cat",), ("aa",), ("aba",), ("bookkeeper",)]),
    "ctc_mean": (
        lambda losses, lengths: np.mean(np.divide(losses, np.maximum(lengths, 1))),
        [([6.0], [3]), ([6.0, 1.0], [3, 1]), ([6.0, 1.0], [3, 0])],
    ),
    "one_label_probability": (
        lambda p: np.exp(-ctc_loss(np.log(p), [1], len(p), 1)),
        _each(_P[:1], _P, np.r_[_P, _Q]),
    ),
    # 07 Debugging CTC
    "kind_of": (kind_of, _each(_P, np.log(_P), _TABLE, np.log(_P) - 1, _P / 2)),
    "hidden_items": (
        lambda targets, lengths: [
            n for n, t in enumerate(targets) if ctc.frames_needed(t) > lengths[n]
        ],
        [([[1, 2]], [2]), ([[1, 2]], [1]), ([[1, 2, 3], [1, 1]], [3, 2])],
    ),
    "regret": (
        lambda x, path: x.max(1) - x[np.arange(len(x)), path],
        [(_FRAMES[:1], np.array([1])), (_FRAMES, np.array([0, 1, 0, 1]))],
    ),
    # 08 Verifying a device
    "cann_errors": (
        lambda actual, golden: compare(actual, golden).errors,
        [_off_by(2, "float32", 0.5), _off_by(-2, "float32", -0.25), _off_by(0, "float32", 0)],
    ),
    "passes_cann": (
        _judged("cann"),
        [
            _off_by(1, "float16", 0),
            _off_by(1, "float16", 0.002),
            _off_by(1, "float16", 0.002, rest=3),
            _off_by(1, "float16", 0.02, rest=99),
        ],
    ),
    "passes_torch_npu": (
        _judged("torch_npu"),
        [
            _off_by(1, "float32", 0.01),
            _off_by(1e-6, "float32", 0.5),
            _off_by(1e4, "float32", 1e-5),
            _off_by(1, "float32", 9, rest=19_999),
        ],
    ),
}
