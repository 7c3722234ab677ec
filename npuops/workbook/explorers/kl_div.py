"""Two distributions, the terms of their KL divergence, and each reduction."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from ..._util.dtypes import Array
from ..._util.report import Block, Table
from ...ctc.emissions import as_scores, to_log_probs
from ...ops.kl_div import kl_div
from ..look import BLUE, GREEN, GREY, ORANGE, PALE_BLUE, RED, binned, new_plot, title
from ..shell import Explorer, slider

_MOST_STEPS, _MOST_BARS = 150, 16  # Beyond these, neighbours share a step or a bar.


def _example() -> tuple[Array, Array]:
    """Four bumps of four widths, and a model's: twice as flat, and one class to the right."""
    peaks, widths = np.array([[5, 4, 6, 5]]).T, np.array([[2, 1, 4, 8]]).T
    logits = -((np.arange(12.0) - peaks) ** 2) / widths
    return to_log_probs(np.roll(logits, 1, 1) / 2, "logits"), np.exp(to_log_probs(logits, "logits"))


def _fixed(value: Any, decimals: int = 4) -> str:
    return f"{round(float(value), decimals) + 0.0:.{decimals}f}"  # No minus before a zero.


def _finite(values: Array) -> Array:
    return np.nan_to_num(values, posinf=0, neginf=0)


def _draw_row(upper: Axes, lower: Axes, input: Array, target: Array, row: int) -> None:
    """One row's two distributions, and its terms."""
    terms = kl_div(input, target, "none")
    columns = np.c_[target, np.exp(input.clip(None, 20)), terms]
    edges, sums = binned(_finite(columns), np.add, _MOST_STEPS)
    p, q, heights = sums.T
    upper.stairs(p, edges - 0.5, fill=True, color=BLUE, label="target")
    upper.stairs(q, edges - 0.5, color=ORANGE, linewidth=2, label="exp(input)")
    upper.legend(loc="upper right", ncols=2, fontsize=9, frameon=False, borderaxespad=0)
    upper.set_ylim(0, 1.35 * max(0.4, p.max(), q.max()))
    title(upper, f"Row {row}")
    lower.stairs(heights, edges - 0.5, fill=True, color=GREEN)
    lower.axhline(0, color=GREY, linewidth=0.8)
    lower.set_ylim(min(-0.1, 1.1 * heights.min()), max(0.3, 1.1 * heights.max()))
    title(lower, f"Its terms add up to {_fixed(terms.sum(), 3)}")


def _draw_batch(ax: Axes, sums: Array, chosen: int, batchmean: float) -> None:
    """The sum of each item's terms, and their average."""
    edges, totals = binned(_finite(sums), np.add, _MOST_BARS)
    widths = np.diff(edges)
    heights = totals / widths
    colors = [GREEN if start <= chosen < stop else PALE_BLUE for start, stop in pairwise(edges)]
    ax.bar(edges[:-1] + (widths - 1) / 2, heights, 0.8 * widths, color=colors)
    ax.axhline(batchmean, color=RED, linestyle="--")
    ax.set_ylim(min(0, 1.1 * heights.min()), max(0.1, 1.1 * heights.max()))
    title(ax, f"batchmean\n{_fixed(batchmean, 3)} (dashed)")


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
    sum = 0.0000, batchmean = 0.0000, mean = 0.0000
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
    figure, axes = new_plot(
        3.9,
        [["upper", "upper", "batch"], ["lower", "lower", "batch"]],
        left=0.11,
        right=0.95,
        top=0.88,
        bottom=0.12,
        hspace=0.35,
        wspace=0.5,
    )
    upper, batch, lower = axes["upper"], axes["batch"], axes["lower"]
    upper.set(xlim=(-0.5, classes - 0.5), xticks=[], ylabel="probability")
    lower.set(xlim=(-0.5, classes - 0.5), xlabel="class", ylabel="nats")
    batch.set(xlim=(-0.6, len(input) - 0.4), ylabel="the sum of its terms")
    batch.set_xlabel("row" if input.ndim == 2 else "index on axis 0")
    for ax in (lower, batch):
        ax.locator_params(axis="x", nbins=6, integer=True, min_n_ticks=1)

    def draw(move: int, input_sharpness: float, target_sharpness: float, row: int) -> list[Block]:
        # At 1 the user's arrays stay as they are, even if they are not normalised.
        x, p = np.roll(input, move, -1), target
        if input_sharpness != 1:
            x = to_log_probs(x * input_sharpness, "logits")
        if target_sharpness != 1:
            p = p**target_sharpness / (p**target_sharpness).sum(-1, keepdims=True)
        divisors = {"sum": 1, "batchmean": len(x), "mean": x.size}
        results = {name: float(kl_div(x, p, name)) for name in divisors}
        _draw_row(upper, lower, x.reshape(-1, classes)[row], p.reshape(-1, classes)[row], row)
        sums = kl_div(x, p, "none").reshape(len(x), -1).sum(1)
        _draw_batch(batch, sums, row * classes * len(x) // x.size, results["batchmean"])
        rows = [(name, f"{n:,}", _fixed(results[name])) for name, n in divisors.items()]
        return [
            ", ".join(f"{name} = {_fixed(value)}" for name, value in results.items()),
            Table(("reduction", "divides the sum of all terms by", "result"), rows),
        ]

    controls = {
        "move": slider("move the input", 0, -min(classes, 6), min(classes, 6)),
        "input_sharpness": slider("sharpen the input", 1, 0.25, 5, 0.25),
        "target_sharpness": slider("sharpen the target", 1, 0.25, 5, 0.25),
        "row": slider("row", 0, 0, input.size // classes - 1),
    }
    return Explorer(figure, draw, controls)
