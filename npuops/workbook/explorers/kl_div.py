"""Two distributions, the terms of their KL divergence, and each reduction."""

from typing import Any

import numpy as np

from ...ctc.emissions import as_scores, to_log_probs
from ...ops.kl_div import kl_div
from ..lettering import caption, key, write
from ..look import BLUE, GREEN, GREY, ORANGE, binned, boxes, new_figure, panel
from ..shell import Explorer, slider


def _example() -> tuple[Any, Any]:
    """Four bumps, and a model whose own are twice as flat and one class to the right."""
    bump = -((np.arange(12.0) - 5) ** 2) / 4
    logits = np.array([np.roll(bump, shift) for shift in (0, -1, 1, 2)])
    return to_log_probs(np.roll(logits, 1, 1) / 2, "logits"), np.exp(to_log_probs(logits, "logits"))


def explore_kl_div(input: Any = None, target: Any = None) -> Explorer:
    """Shape log-probabilities `input` and probabilities `target`. Classes are on the last axis."""
    input, target = (
        _example() if input is None and target is None else (as_scores(input), as_scores(target))
    )
    if input.shape != target.shape or not input.size or not input.ndim or not (target >= 0).all():
        raise ValueError(
            f"input is {input.shape} and target is {target.shape}; "
            "pass log-probabilities and probabilities of one shape"
        )
    classes = input.shape[-1]
    figure = new_figure(4.0)
    top, bottom = panel(figure, 0.8, 0.35, 5.2, 1.35), panel(figure, 0.8, 2.2, 5.2, 1.3)
    table = panel(figure, 6.3, 0.35, 2.6, 3.15, bare=True)
    for ax in (top, bottom):
        ax.set_xlim(-0.6, classes - 0.4)
        ax.locator_params(axis="y", nbins=3)
        ax.locator_params(axis="x", nbins=6, integer=True)
    top.set_xticks([])

    def draw(move: int, input_sharpness: float, target_sharpness: float, row: int) -> str:
        # At 1 the user's arrays stay as they are, even if they are not normalised.
        x, p = np.roll(input, move, -1), target
        if input_sharpness != 1:
            x = to_log_probs(x * input_sharpness, "logits")
        if target_sharpness != 1:
            p = p**target_sharpness / (p**target_sharpness).sum(-1, keepdims=True)
        x_row, p_row = x.reshape(-1, classes)[row], p.reshape(-1, classes)[row]
        terms = kl_div(x_row, p_row, "none")
        edges, mass = binned(
            np.c_[p_row, np.exp(x_row.clip(None, 20)), np.nan_to_num(terms, posinf=0)], np.add, 150
        )
        left, width = edges[:-1] - 0.5, np.diff(edges)
        boxes(top, left + 0.1 * width, 0, 0.4 * width, mass[:, 0], BLUE)
        boxes(top, left + 0.5 * width, 0, 0.4 * width, mass[:, 1], ORANGE)
        boxes(bottom, left + 0.1 * width, 0, 0.8 * width, mass[:, 2], GREEN)
        bottom.axhline(0, color=GREY, linewidth=0.8)
        top.set_ylim(0, max(0.5, 1.05 * np.nan_to_num(mass[:, :2]).max()))
        bottom.set_ylim(min(-0.1, 1.1 * mass[:, 2].min()), max(0.3, 1.1 * mass[:, 2].max()))
        caption(top, f"Row {row}", y="probability")
        key(top, {"target": BLUE, "exp(input)": ORANGE})
        caption(
            bottom,
            f"Its terms, which add up to {round(float(terms.sum()), 3) + 0.0:.3f}",
            "class",
            "nats",
        )

        divisors = {"sum": 1, "batchmean": len(x), "mean": x.size}
        results = {name: float(kl_div(x, p, name)) for name in divisors}
        caption(table, f"All of shape {x.shape}")
        y = 0.9 - 0.25 * np.arange(3)
        write(table, 0, y, list(results), 10, align="left")
        write(
            table,
            1,
            y,
            [f"{round(value, 4) + 0.0:.4f}" for value in results.values()],
            10,
            align="right",
            bold=True,
        )
        write(
            table,
            0,
            y - 0.08,
            [f"the sum of all terms / {n:,}" for n in divisors.values()],
            8.5,
            GREY,
            align="left",
        )
        return ", ".join(f"{name} = {round(value, 4) + 0.0:.4f}" for name, value in results.items())

    controls = {
        "move": slider("move the input", 0, -min(classes, 6), min(classes, 6)),
        "input_sharpness": slider("sharpen the input", 1, 0.25, 5, 0.25),
        "target_sharpness": slider("sharpen the target", 1, 0.25, 5, 0.25),
        "row": slider("row", 0, 0, input.size // classes - 1),
    }
    return Explorer(figure, draw, controls)
