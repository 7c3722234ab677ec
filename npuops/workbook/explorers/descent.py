"""Gradient descent on the logits themselves, until the spikes form."""

from functools import lru_cache
from typing import Any

import numpy as np

from ..._util.dtypes import Array
from ...ctc.decode import greedy, shortfall
from ...ctc.emissions import read_emissions, to_log_probs
from ...ctc.text.layouts import read_vocabulary
from ...ctc.text.transcript import labels_for_loss
from ...ctc.text.vocabulary import Vocabulary
from ...ops.ctc_loss import ctc_loss_and_grad
from ..debugger.scene import BLANK_SIGN
from ..lettering import caption, write
from ..look import BLUE, RED, new_figure, panel, picture, shades
from ..shell import Explorer, entry, ladder

_STEPS = (0, 1, 2, 3, 5, 8, 12, 20, 30, 50, 80, 120)
_RATE, _BIAS_RATE = 0.5, 8.0
_MOST_ROWS = 14


def explore_descent(
    target: str = "hello", logits: Any = None, *, vocab: Any = None, blank: int | None = None
) -> Explorer:
    """Train (T, C) logits on one target. By default they are noise over the target's letters."""
    figure = new_figure(3.0)
    grid, curve = panel(figure, 0.7, 0.35, 5.3, 2.15), panel(figure, 6.85, 0.35, 1.95, 2.15)
    grid.set_yticks([])
    grid.locator_params(axis="x", nbins=6, integer=True)
    curve.locator_params(nbins=3)

    @lru_cache(maxsize=1)
    def train(text: str) -> tuple[Vocabulary, Array, list[float], dict[int, Array]]:
        letters = ["<blank>", *dict.fromkeys(text)]
        x = read_emissions(
            0.5 * np.random.default_rng(0).standard_normal((24, len(letters)))
            if logits is None
            else logits
        ).log_probs
        vocabulary = read_vocabulary(
            letters if logits is None else vocab, x.shape[1], blank, x.argmax(1)
        )
        labels = labels_for_loss(text, vocabulary, np.full(len(x), vocabulary.blank))
        if problem := shortfall(labels, len(x)):
            raise ValueError(f"the target {problem}; type a shorter one")
        losses, kept = [], dict[int, Array]()
        for step in range(_STEPS[-1] + 1):
            loss, gradient = ctc_loss_and_grad(
                x, labels, len(x), len(labels), vocabulary.blank, "sum"
            )
            losses.append(float(loss))
            kept |= {step: x} if step in _STEPS else {}
            # All frames share a bias for each class, as in a network. That breeds the spikes.
            x = to_log_probs(x - _RATE * gradient - _BIAS_RATE * gradient.mean(0), "logits")
        return vocabulary, labels, losses, kept

    def draw(target: str, step: int) -> str:
        vocabulary, labels, losses, kept = train(target)
        classes = list(dict.fromkeys([vocabulary.blank, *labels.tolist()]))[:_MOST_ROWS]
        frames = len(kept[step])
        grid.set(xlim=(-0.5, frames - 0.5), ylim=(len(classes), 0))
        picture(
            grid,
            shades(np.exp(kept[step][:, classes].T), "Blues"),
            (-0.5, frames - 0.5, 0, len(classes)),
        )
        signs = [BLANK_SIGN, *(vocabulary.token(c).replace(" ", "␣") for c in classes[1:])]
        write(
            grid,
            0,
            np.arange(len(classes)) + 0.5,
            signs,
            10,
            align="right",
            within="y",
            shift=(-5, 0),
        )
        caption(grid, "Probability, from 0 (white) to 1 (dark)", "frame", "class", 30)
        curve.set(xlim=(-4, _STEPS[-1] + 4), ylim=(0, 1.05 * max(losses) + 0.01))
        curve.plot(losses, color=BLUE)
        curve.plot(step, losses[step], "o", color=RED, clip_on=False)
        caption(curve, "Loss", "step", "nats", 30)
        reading = "".join(map(vocabulary.token, greedy(kept[step], vocabulary.blank)))
        return (
            f"After {step} steps the loss is {losses[step]:.2f}, and the greedy reading is "
            f"{reading!r}"
        )

    return Explorer(
        figure, draw, {"target": entry("target", target), "step": ladder("step", _STEPS, 80)}
    )
