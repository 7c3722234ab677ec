"""Two distributions, the terms of their KL divergence, and each reduction."""

from __future__ import annotations

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from ..._util.dtypes import Array
from ...ctc.emissions import as_scores, to_log_probs
from ...ops.kl_div import kl_div
from ..look import BLUE, GREEN, GREY, ORANGE, PALE_BLUE, RED, binned, new_plot, title, window_around
from ..shell import Explorer, slider

_MAX_BINS, _MAX_BARS = 150, 16  # More classes are binned. Of more rows, the nearest are shown.


def _example() -> tuple[Array, Array]:
    """Make four bell-shaped targets, and inputs that are flatter and one class to the right."""
    peaks, widths = np.array([[5, 4, 6, 5]]).T, np.array([[2, 1, 4, 8]]).T
    logits = -((np.arange(12.0) - peaks) ** 2) / widths
    return to_log_probs(np.roll(logits, 1, 1) / 2, "logits"), np.exp(to_log_probs(logits, "logits"))


def _draw_row(upper: Axes, lower: Axes, input: Array, target: Array) -> None:
    """Plot one row's two distributions above, and the terms of its divergence below."""
    terms = kl_div(input, target, "none")
    columns = np.c_[target, np.exp(input.clip(None, 20)), terms]
    edges, sums = binned(np.nan_to_num(columns, posinf=0, neginf=0), np.add, _MAX_BINS)
    p, q, heights = sums.T
    upper.stairs(p, edges - 0.5, fill=True, color=BLUE, label="target")
    upper.stairs(q, edges - 0.5, color=ORANGE, linewidth=2, label="exp(input)")
    upper.legend(loc="upper right", ncols=2, fontsize=9, frameon=False, borderaxespad=0)
    upper.set_ylim(0, 1.35 * max(0.4, p.max(), q.max()))
    lower.stairs(heights, edges - 0.5, fill=True, color=GREEN)
    lower.axhline(0, color=GREY, linewidth=0.8)
    lower.set_ylim(min(-0.1, 1.1 * heights.min()), max(0.3, 1.1 * heights.max()))


def _draw_batch(ax: Axes, sums: Array, chosen: int) -> None:
    """Plot the sum of each item's terms as a bar, and the average of all items as a line."""
    items = window_around(chosen, _MAX_BARS, len(sums))
    heights = np.nan_to_num(sums[items], posinf=0, neginf=0)
    ax.bar(items, heights, color=[GREEN if item == chosen else PALE_BLUE for item in items])
    ax.axhline(sums.mean(), color=RED, linestyle="--")
    ax.set_xlim(items.start - 0.6, items.stop - 0.4)
    ax.set_ylim(min(0, 1.1 * heights.min()), max(0.1, 1.1 * heights.max()))
    title(ax, f"batchmean\n{sums.mean():z.3f} (dashed)")


def explore_kl_div(input: ArrayLike | None = None, target: ArrayLike | None = None) -> Explorer:
    """Move and sharpen two distributions, and see the terms and each reduction of `kl_div`.

    Parameters
    ----------
    input, target : array_like, shape (..., C), optional
        Log-probabilities and probabilities. By default, four rows over 12 classes.

    Returns
    -------
    Explorer

    Examples
    --------
    >>> from npuops import workbook
    >>> workbook.explore_kl_div().set(move=-1, input_sharpness=2)
    sum = 0.0000, batchmean = 0.0000, mean = 0.0000. Row 0's divergence is 0.0000
    """
    input, target = (
        _example() if input is None and target is None else (as_scores(input), as_scores(target))
    )
    if input.shape != target.shape or not input.size or not input.ndim or not (target >= 0).all():
        raise ValueError(
            f"input is {input.shape} and target is {target.shape}; "
            "pass log-probabilities and probabilities of one shape"
        )
    classes = input.shape[-1]
    margins = {"left": 0.11, "right": 0.95, "top": 0.88, "bottom": 0.12}
    figure, axes = new_plot(3.9, "uub;llb", hspace=0.35, wspace=0.5, **margins)
    upper, batch, lower = axes["u"], axes["b"], axes["l"]
    upper.set(xlim=(-0.5, classes - 0.5), xticks=[], ylabel="probability")
    lower.set(xlim=(-0.5, classes - 0.5), xlabel="class", ylabel="nats")
    batch.set(xlabel="row" if input.ndim == 2 else "index on axis 0", ylabel="sum of its terms")
    title(lower, "The terms that add up to it")
    for ax in (lower, batch):
        ax.locator_params(axis="x", nbins=6, integer=True, min_n_ticks=1)

    def draw(move: int, input_sharpness: float, target_sharpness: float, row: int) -> str:
        # At 1 the user's arrays stay as they are, even if they are not normalised.
        x, p = np.roll(input, move, -1), target
        if input_sharpness != 1:
            x = to_log_probs(x * input_sharpness, "logits")
        if target_sharpness != 1:
            p = p**target_sharpness / (p**target_sharpness).sum(-1, keepdims=True)
        x_row, p_row = x.reshape(-1, classes)[row], p.reshape(-1, classes)[row]
        divergence = f"Row {row}'s divergence is {kl_div(x_row, p_row, 'sum'):z.4f}"
        _draw_row(upper, lower, x_row, p_row)
        title(upper, divergence)
        sums = kl_div(x, p, "none").reshape(len(x), -1).sum(1)
        _draw_batch(batch, sums, row * classes * len(x) // x.size)
        results = [f"{name} = {kl_div(x, p, name):z.4f}" for name in ("sum", "batchmean", "mean")]
        return f"{', '.join(results)}. {divergence}"

    controls = {
        "move": slider("move the input", 0, -min(classes, 6), min(classes, 6)),
        "input_sharpness": slider("sharpen the input", 1, 0.25, 5, 0.25),
        "target_sharpness": slider("sharpen the target", 1, 0.25, 5, 0.25),
        "row": slider("row", 0, 0, input.size // classes - 1),
    }
    return Explorer(figure, draw, controls)
