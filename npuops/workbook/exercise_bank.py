"""The lessons' exercises, by the name of the function that the reader writes."""

import math

import numpy as np

from .. import ctc, native, reference
from .._util.arrays import Spec
from .._util.dtypes import DEVICE_DTYPES, FLOATS, INTEGERS
from ..chips import CHIPS
from ..ctc.emissions import kind_of
from ..ops.reciprocal import reciprocal
from ..ops.sum import sum
from ..plan import explain
from ..verification import compare
from . import exercise_inputs as inputs
from .judging import Exercise

_FLOAT16_ULP = 2**-10  # Adding in float32 can move a mean to the next float16.
_FLOAT32_ULP_AT_2000 = 2**-13  # The rounding error of the largest logits in float32.


def _runs_on_aicore(dtype: str, chip: str) -> bool:
    return explain(sum, Spec(8, dtype), chip=chip).on_aicore


def _sum_kernel(dtype: str, chip: str) -> str:
    (step,) = explain(native.reduce_sum, Spec(8, dtype), [0], chip=chip).steps
    return f"{step.kernel} on {step.engine}"


def _hidden_items(targets: list[list[int]], lengths: list[int]) -> list[int]:
    return [n for n, labels in enumerate(targets) if ctc.frames_needed(labels) > lengths[n]]


def _merged(peak_a: float, total_a: float, peak_b: float, total_b: float) -> tuple[float, float]:
    peak = max(peak_a, peak_b)
    if peak == -math.inf:
        return peak, 0.0
    return peak, total_a * math.exp(peak_a - peak) + total_b * math.exp(peak_b - peak)


EXERCISES: dict[str, Exercise] = {
    # 00 Start
    "seconds_of": Exercise(lambda frame: frame / 50, inputs.frame, [(0,), (1,)]),
    "blank_share": Exercise(lambda x: np.mean(x.argmax(1) == 0), inputs.emissions),
    "runs_on_aicore": Exercise(_runs_on_aicore, cases=inputs.DTYPES_ON_CHIPS),
    # 01 Reciprocal
    "result_dtype": Exercise(
        lambda name: explain(reciprocal, Spec(1, name), chip="A2").outputs[0].dtype.name,
        cases=[(name,) for name in (*FLOATS, *INTEGERS, "bool")],
    ),
    "float16_gap": Exercise(
        lambda x: float(np.spacing(np.float16(x))), inputs.normal_float16, atol=0, without="spacing"
    ),
    "saturating_reciprocal": Exercise(
        lambda x: reciprocal(x, chip="910A"),
        inputs.any_float16s,
        rtol=_FLOAT16_ULP,
        returns="float16",
    ),
    # 02 AiCore or AiCpu
    "kernels_on_aicpu": Exercise(
        lambda plan: [step.kernel for step in plan.steps if step.engine == "AiCpu"],
        inputs.plan,
        [inputs.plan_with_repeats()],
    ),
    "sum_kernel": Exercise(_sum_kernel, cases=inputs.DTYPES_ON_CHIPS, without="explain"),
    "chips_for": Exercise(
        lambda dtype: [chip.name for chip in CHIPS if _runs_on_aicore(dtype, chip.name)],
        cases=[(name,) for name in DEVICE_DTYPES],
        ordered=False,
    ),
    # 03 Sum and keep_dim
    "shape_after": Exercise(
        lambda shape, axes, keep: np.zeros(shape).sum(tuple(axes), keepdims=keep).shape,
        inputs.reduction,
        returns="tuple",
    ),
    "normalise_rows": Exercise(
        lambda x: x / x.sum(-1, keepdims=True), inputs.rows_with_nonzero_sums
    ),
    "float16_mean": Exercise(
        lambda x: np.float16(x.mean(dtype=float)),
        inputs.float16s,
        [(np.ones(5000, np.float16),), (np.full(50_000, 0.001, np.float16),)],
        rtol=_FLOAT16_ULP,
        returns="float16",
    ),
    # 04 LogSumExp
    "log_add": Exercise(
        np.logaddexp,
        inputs.two_logs,
        [(0.0, 0.0), (-np.inf, 2.0), (2.0, -np.inf), (-np.inf, -np.inf)],
        without="logaddexp",
    ),
    "log_softmax": Exercise(
        lambda x: x - reference.logsumexp(x, -1, True), inputs.logits, atol=2 * _FLOAT32_ULP_AT_2000
    ),
    "log_mean_exp": Exercise(lambda x: reference.logsumexp(x) - np.log(x.size), inputs.logits),
    # 05 KL divergence
    "kl_from_probabilities": Exercise(
        lambda p, q: reference.kl_div(np.log(q), p, "sum"),
        inputs.two_distributions,
        [(np.array([0.7, 0.3]), np.array([0.7, 0.3]))],
    ),
    "mean_to_batchmean": Exercise(
        lambda mean, shape: mean * math.prod(shape[1:]), inputs.mean_and_shape
    ),
    "kl_per_token": Exercise(
        lambda x, p: reference.kl_div(x, p) * x.shape[-1], inputs.input_and_target
    ),
    # 06 The CTC lattice
    "collapse": Exercise(lambda path: ctc.collapse(path, "-"), inputs.path),
    "frames_needed": Exercise(ctc.frames_needed, inputs.text, [("",), ("aa",)]),
    "ctc_mean": Exercise(
        lambda losses, lengths: np.mean(np.divide(losses, np.maximum(lengths, 1))),
        inputs.losses_and_lengths,
    ),
    "one_label_probability": Exercise(
        lambda p: np.exp(-reference.ctc_loss(np.log(p), [1], len(p), 1)),
        inputs.probabilities,
        atol=0,
    ),
    # 07 Debugging CTC
    "kind_of": Exercise(
        kind_of, inputs.scores_of_any_kind, [(np.array([[0.5, 0.5], [3.0, 1.0]]),)]
    ),
    "hidden_items": Exercise(_hidden_items, inputs.targets_and_lengths, ordered=False),
    "regret": Exercise(
        lambda x, path: x.max(1) - x[np.arange(len(x)), path], inputs.log_probs_and_path
    ),
    # 08 Verifying a device
    "cann_errors": Exercise(
        lambda actual, golden: compare(actual, golden, "cann_9").errors, inputs.actual_and_golden
    ),
    "passes_cann": Exercise(
        lambda actual, golden: compare(actual, golden, "cann_9").passed,
        inputs.near_cann_limits,
        without="compare",
    ),
    "passes_torch_npu": Exercise(
        lambda actual, golden: compare(actual, golden, "torch_npu").passed,
        inputs.near_torch_npu_limits,
    ),
    # 09 From formula to fast kernel
    "merge_means": Exercise(
        lambda a, m, b, n: np.average([a, b], weights=[m, n]), inputs.two_means
    ),
    "merge_states": Exercise(_merged, inputs.two_states),
    "power_of_two_bits": Exercise(
        lambda n: int(np.float32(2.0**n).view(np.int32)),
        cases=[(n,) for n in sorted(range(-126, 128), key=abs)],
        rtol=0,
    ),
    # 10 Gradients
    "reciprocal_backward": Exercise(lambda x, g: -g / x**2, inputs.x_and_grad_output),
    "log_softmax_backward": Exercise(
        lambda x, g: g - reference.logsumexp_backward(x, -1, grad_output=g.sum(-1)),
        inputs.x_and_grad_output,
    ),
    "row_mean_backward": Exercise(
        lambda x, g: reference.sum_backward(x, -1, grad_output=g) / x.shape[-1],
        inputs.x_and_grad_of_rows,
    ),
}
