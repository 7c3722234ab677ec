"""The known mistakes: what each one is, and how to mend it."""

from typing import NamedTuple


class Cause(NamedTuple):
    """A known mistake."""

    what: str
    mend: str


CAUSES = {
    "narrow-accumulator": Cause(
        "The running total is kept in too few bits, so it drops small terms or overflows.",
        "Keep it in float32 or wider, and round once at the end.",
    ),
    "low-precision": Cause(
        "The steps are rounded to 16 bits, or a function is a rough approximation.",
        "Widen the inputs to float32, use full-precision functions, and round once at the end.",
    ),
    "keepdim": Cause(
        "The values are right, but axes of length 1 are missing or left over.",
        "Keep each reduced axis if keepdim is true, drop it if not, and leave the others alone.",
    ),
    "ignored-option": Cause("An option has no effect.", "Pass it on to where it is needed."),
    "no-shift": Cause(
        "exp is taken of the values as they are, and overflows or underflows.",
        "Subtract their maximum first, and add it to the logarithm of the total.",
    ),
    "wrong-shift": Cause(
        "The shift is not the row's maximum, so exp still overflows or underflows.",
        "Take the maximum over the reduced axes, starting from -inf.",
    ),
    "infinite-shift": Cause(
        "An infinite maximum is subtracted from itself, which gives NaN.",
        "Shift by 0 where the maximum is infinite.",
    ),
    "wrong-divisor": Cause(
        "The total is divided by the wrong count.",
        "In kl_div, 'mean' divides by the number of terms, and 'batchmean' by the input's first "
        "axis. In CTC, 'mean' divides by each target's length, at least 1, and by the batch size.",
    ),
    "zero-target": Cause(
        "A target of 0 gives 0 * log(0), which is NaN.",
        "Let target * log(target) be 0 where the target is 0.",
    ),
    "wrong-formula": Cause(
        "The kernel computes another function.", "Hold it against npuops.reference."
    ),
    "epsilon": Cause(
        "A small constant guards against 0, and spoils the results for small values.",
        "Remove it, and treat an exact 0 apart if it needs that.",
    ),
    "signed-zero": Cause("-0 is taken for +0.", "Keep the sign: 1 / -0 is -inf."),
    "skips-repeats": Cause(
        "A path may skip the blank between two equal labels, which merges them.",
        "Allow the step from s - 2 only onto a label that differs from the label there.",
    ),
    "never-skips": Cause(
        "Every path has to pass through every blank.",
        "Add the step from s - 2, onto a label that differs from the label there.",
    ),
    "one-start-state": Cause(
        "Paths start in one state only.", "Start on both the first blank and the first label."
    ),
    "one-end-state": Cause(
        "Paths end in one state only.", "Add up the last label and the last blank."
    ),
    "best-path-only": Cause(
        "The result is the score of the best path, and not that of all paths.",
        "Combine paths with logaddexp in place of max.",
    ),
    "empty-target": Cause(
        "A target without labels goes wrong.",
        "Its lattice is one blank: there is no label to start or end on.",
    ),
    "reads-padding": Cause(
        "What lies beyond the real data changes the result.",
        "Stop at each item's own lengths, and leave 0 in the gradient beyond them. Mask by "
        "selecting, because 0 * NaN is NaN.",
    ),
    "gradient-by-log-probs": Cause(
        "The gradient is minus the posterior, which is the derivative by log_probs.",
        "PyTorch and the device return the derivative by the logits: add exp(log_probs).",
    ),
    "drops-tail": Cause(
        "The elements after the last whole block are left out.",
        "Add a masked or scalar pass over the remainder.",
    ),
    "ignores-strides": Cause(
        "Only strided input goes wrong.",
        "Step by its strides, or make it contiguous first.",
    ),
    "skips-nan": Cause("A NaN in the input does not reach the result.", "Let it propagate."),
    "flushes-subnormals": Cause(
        "Values below the smallest normal number are taken for 0.",
        "Turn flush-to-zero off, or if it is meant, skip the cases of the kind 'subnormal'.",
    ),
    "saturates": Cause(
        "An overflow gives ±65504, and NaN gives 0.",
        "If the chip saturates, name it with chip=. Otherwise remove the clamp.",
    ),
    "changes-input": Cause(
        "The kernel writes to an array that belongs to its caller.", "Work on a copy."
    ),
    "wrong-dtype": Cause(
        "The values are right, but their dtype is not.",
        "Return the input's dtype, or int64 for a sum of integers.",
    ),
    "wrong-signature": Cause(
        "The kernel does not take the operator's arguments.",
        "Take the arrays by position and every option by keyword, if need be through a lambda.",
    ),
}
