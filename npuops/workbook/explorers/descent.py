"""Gradient descent on the logits themselves, until the spikes form."""

from __future__ import annotations

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from ..._util.dtypes import Array
from ...ctc.decode import greedy, shortfall
from ...ctc.emissions import to_log_probs
from ...ctc.reading import read_input
from ...ctc.text.listings import Vocab
from ...ctc.text.transcript import labels_for_loss
from ...ctc.text.vocabulary import Vocabulary
from ...ops.ctc_loss import ctc_loss_and_grad
from ..debugger.fonts import choose_fonts
from ..look import BLUE, RED, display_tokens, new_plot, title
from ..shell import Explorer, option_slider, text_box

_STEPS = (0, 1, 2, 3, 5, 8, 12, 20, 30, 50, 80, 120)
_RATE, _BIAS_RATE = 0.5, 8.0
_MAX_ROWS = 14


def explore_descent(
    target: str = "hello",
    logits: ArrayLike | None = None,
    *,
    vocab: Vocab | None = None,
    blank: int | None = None,
) -> Explorer:
    """Train logits on one target by gradient descent, and watch the spikes form.

    Parameters
    ----------
    target : str
    logits : array_like, shape (T, C), optional
        Where to start. By default, 24 frames of noise over the target's letters.
    vocab, blank : optional
        As for `ctc.align`, if you pass logits.

    Returns
    -------
    Explorer

    Examples
    --------
    >>> from npuops import workbook
    >>> workbook.explore_descent("hello")
    After 80 steps the loss is 0.41, and the greedy reading is 'hello'
    """
    figure, axes = new_plot(2.8, "ggc", left=0.09, right=0.97, top=0.88, bottom=0.17, wspace=0.5)
    grid, curve = axes.values()
    grid.set_xlabel("frame")
    grid.locator_params(axis="x", integer=True)
    title(grid, "Probability, from 0 (white) to 1 (dark)")
    curve.set(xlabel="step", ylabel="nats")
    title(curve, "Loss")

    @lru_cache(maxsize=1)
    def train(text: str) -> tuple[Vocabulary, Array, list[float], dict[int, Array]]:
        letters = ["<blank>", *dict.fromkeys(text)]
        noise = 0.5 * np.random.default_rng(0).standard_normal((24, len(letters)))
        start, tokens = (noise, letters) if logits is None else (logits, vocab)
        emissions, vocabulary = read_input(start, [], tokens, blank)
        x = emissions.log_probs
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
            # All frames share a bias for each class, as in a network. That causes the spikes.
            x = to_log_probs(x - _RATE * gradient - _BIAS_RATE * gradient.mean(0), "logits")
        return vocabulary, labels, losses, kept

    def draw(target: str, step: int) -> str:
        vocabulary, labels, losses, kept = train(target)
        classes = list(dict.fromkeys([vocabulary.blank, *labels.tolist()]))[:_MAX_ROWS]
        probabilities = np.exp(kept[step][:, classes].T)
        grid.imshow(probabilities, "Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
        grid.set(xlim=(-0.5, len(kept[step]) - 0.5), ylim=(len(classes) - 0.5, -0.5))
        names = display_tokens(vocabulary, classes)
        grid.set_yticks(range(len(classes)), names, parse_math=False)
        figure.texts.clear()  # The last target may have left a note on missing fonts.
        choose_fonts(figure)
        curve.plot(losses, color=BLUE)
        curve.plot(step, losses[step], "o", color=RED, clip_on=False)
        reading = "".join(map(vocabulary.token, greedy(kept[step], vocabulary.blank)))
        loss = losses[step]
        return f"After {step} steps the loss is {loss:.2f}, and the greedy reading is {reading!r}"

    controls = {"target": text_box("target", target), "step": option_slider("step", _STEPS, 80)}
    return Explorer(figure, draw, controls)
