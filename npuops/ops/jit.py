"""What the operators launch in JIT mode, where torch_npu takes the legacy acl_op path.

That path only names kernels, and the graph compiler picks their engines. Each function here takes
the call's arguments, already checked, and the outputs that it has in the other mode.
"""

from collections.abc import Mapping
from typing import Any

from .._util.arrays import Spec, spec_of
from .._util.dtypes import BOOL, EXACT, FLOAT16, FLOAT32, DType
from .._util.shapes import as_dims, reduced_shape, resolve_axes_or_all
from ..plan import Plan
from .draft import Draft

Arguments = Mapping[str, Any]


class JitDraft(Draft):
    """A `Draft` for JIT mode, where the graph compiler picks the engine of every launch."""

    def __init__(self, other_mode: Plan, *inputs: Spec) -> None:
        assert other_mode.chip is not None
        super().__init__(other_mode.call, other_mode.chip, *other_mode.outputs)
        if not self.chip.legacy_path:
            self.refuse(f"{self.chip} has no legacy acl_op path, which JIT mode takes.")
        for spec in (*inputs, *self.outputs):
            if not self.chip.has((spec.dtype.name,)):
                self.refuse(f"{self.chip} has no {spec.dtype}, so we assume that JIT mode fails.")

    def cast(self, x: Spec, dtype: DType, purpose: str = "The call asks for it") -> None:
        if x.dtype != dtype:
            self.launch(
                "Cast", "compiler", Spec(x.shape, dtype), f"{purpose}.", dst_type=dtype.name
            )


def cast(plan: Plan, call: Arguments) -> Plan:
    """acl_op::npu_dtype_cast."""
    x = spec_of(call["input"])
    draft = JitDraft(plan, x)
    draft.cast(x, plan.outputs[0].dtype)
    return draft.finish()


def sum(plan: Plan, call: Arguments) -> Plan:
    """acl_op::sum."""
    x, (out,) = spec_of(call["input"]), plan.outputs
    draft = JitDraft(plan, x)
    if not x.size:
        return draft.finish()
    is_exact = out.dtype.name in EXACT
    total = Spec(out.shape, FLOAT32 if is_exact else out.dtype)
    draft.cast(x, total.dtype, f"The sum is taken in {total.dtype}")
    draft.launch("ReduceSum", "compiler", total, "Add up.", keep_dims=bool(call["keepdim"]))
    draft.cast(total, out.dtype, f"The result is {out.dtype}")
    if is_exact:
        draft.note("JIT mode sums whole numbers in float32, so a total above 2**24 is inexact.")
    return draft.finish()


def logsumexp(plan: Plan, call: Arguments) -> Plan:
    """acl_op::logsumexp."""
    x, keepdim = spec_of(call["input"]), bool(call["keepdim"])
    axes = resolve_axes_or_all(as_dims(call["dim"]), x.shape)
    peaks = Spec(reduced_shape(x.shape, axes, keep=True), x.dtype)
    out = Spec(plan.outputs[0].shape, x.dtype)
    draft = JitDraft(plan, x)
    draft.outputs = (out,)
    if x.size:
        draft.launch("ReduceMax", "compiler", peaks, "Find each maximum.", keep_dims=True)
        draft.launch("Abs", "compiler", out, "Take the absolute value of each maximum.")
        draft.launch("Equal", "compiler", Spec(out.shape, BOOL), "Mark the infinite ones.")
        draft.launch("MaskedFill", "compiler", out, "Shift those by 0 instead.")
        draft.launch("Sub", "compiler", x, "Subtract the shift.")
        draft.launch("ReduceLogSumExp", "compiler", out, "exp, sum and log.", keep_dims=keepdim)
        draft.launch("Add", "compiler", out, "Add the shift back.")
    else:
        draft.note("An empty input goes through exp, sum and log, which give -inf.")
    if x.dtype != FLOAT32:
        draft.note(f"JIT mode does not cast to float32: the chain and its result are {x.dtype}.")
    return draft.finish()


def reciprocal(plan: Plan, call: Arguments) -> Plan:
    """acl_op::reciprocal."""
    x, (out,) = spec_of(call["input"]), plan.outputs
    draft = JitDraft(plan, x)
    draft.cast(x, out.dtype, "Whole numbers are inverted as float32")
    draft.launch("Reciprocal", "compiler", out, "Divide 1 by each element.")
    return draft.finish()


def ctc_loss(
    draft: JitDraft, log_probs: Spec, log_alpha: Spec, backward: bool, **attrs: Any
) -> None:
    """acl_op::_ctc_loss, or its backward. `attrs` are the kernel's attributes."""
    wide = FLOAT32 if log_probs.dtype == FLOAT16 else log_probs.dtype
    losses = Spec(log_alpha.shape[:1], log_probs.dtype)
    inputs = [losses, log_probs, losses, log_alpha] if backward else [log_probs]
    outputs = [log_probs] if backward else [losses, log_alpha]
    for spec in inputs:
        draft.cast(spec, wide, "The kernel works in float32")
    kernel, reason = "CTCLossV2", "Its blank attribute also carries the longest target, times C."
    if backward:
        kernel, reason = "CTCLossV2Grad", "The gradient."
    draft.launch(kernel, "compiler", Spec(outputs[0].shape, wide), reason, **attrs)
    for spec in outputs:
        draft.cast(Spec(spec.shape, wide), spec.dtype, "The results are float16 again")
