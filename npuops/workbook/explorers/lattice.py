"""A small lattice, cell by cell, with the arithmetic of each."""

from functools import lru_cache
from typing import Any

import numpy as np

from ... import ctc
from ...ctc.emissions import read_emissions
from ...ctc.text.layouts import read_vocabulary
from ...ctc.text.transcript import labels_for_loss
from ..debugger.scene import BLANK_SIGN, window_around
from ..lettering import caption, write
from ..look import ORANGE, PALE, RED, boxes, new_figure, number, panel, shades
from ..shell import Explorer, choice, entry, slider

_MOST_FRAMES, _MOST_STATES = 10, 11
_TITLES = {
    "alpha": "Alpha: the probability of all paths from the start to each cell",
    "beta": "Beta: the probability of all paths from each cell to the end",
    "posterior": "Posterior: the share of all paths that passes through each cell",
}
_EXAMPLE = [  # The blank, c, a and t.
    [0.3, 0.5, 0.1, 0.1],
    [0.4, 0.3, 0.2, 0.1],
    [0.2, 0.1, 0.6, 0.1],
    [0.4, 0.1, 0.3, 0.2],
    [0.2, 0.1, 0.1, 0.6],
    [0.6, 0.1, 0.1, 0.2],
]


def _neighbours(states: Any, state: int, direction: int) -> list[int]:
    """The states that a path can be in one frame earlier (-1) or later (+1)."""
    near = [s for s in (state, state + direction, state + 2 * direction) if 0 <= s < len(states)]
    return [s for s in near if abs(s - state) < 2 or states[s] != states[state]]


def explore_lattice(
    emissions: Any = None, target: str = "cat", *, vocab: Any = None, blank: int | None = None
) -> Explorer:
    """Type a target, step through the frames, and pick a cell. Without `vocab`, type ids."""
    log_probs = read_emissions(_EXAMPLE if emissions is None else emissions).log_probs
    best = log_probs.argmax(1)
    vocabulary = read_vocabulary(
        "-cat" if emissions is None else vocab, log_probs.shape[1], blank, best, target
    )
    figure = new_figure(3.9)
    ax = panel(figure, 0.9, 0.35, 7.9, 3.05, bare=True)

    @lru_cache(maxsize=1)
    def lattice_of(text: str) -> ctc.Lattice:
        labels = labels_for_loss(
            text if vocabulary.ids else [*map(int, text.split())], vocabulary, best
        )
        return ctc.lattice(log_probs, labels, blank=vocabulary.blank)

    def draw(target: str, layer: str, frame: int, state: int) -> str:
        found = lattice_of(target)
        controls["state"].max = len(found.states) - 1
        state, direction = (
            min(state, len(found.states) - 1),
            {"alpha": -1, "beta": 1, "posterior": 0}[layer],
        )
        times, rows = (
            window_around(frame, _MOST_FRAMES, len(log_probs)),
            window_around(state, _MOST_STATES, len(found.states)),
        )
        t, s = (grid.ravel() for grid in np.meshgrid(times, rows))

        def value(t: Any, s: Any, layer: str = layer) -> Any:
            return (
                found.posterior[t, s]
                if layer == "posterior"
                else np.exp(getattr(found, f"log_{layer}")[t, s])
            )

        values, known = (
            value(t, s),
            (t - frame) * direction >= 0,
        )  # Alpha is filled in from the left.
        tint = 0.1 + 0.55 * values / max(values.max(), 1e-300)
        ax.set(xlim=(times.start, times.stop), ylim=(rows.stop, rows.start))
        fills = np.where(
            (known & (values > 0))[:, None],
            shades(tint, "Blues") / 255,
            np.where(known, 0.89, 1)[:, None],
        )
        boxes(ax, t + 0.2, s + 0.1, 0.6, 0.8, fills[:, :3], PALE)
        write(
            ax,
            t[known] + 0.5,
            s[known] + 0.5,
            [number(v, 3) for v in values[known]],
            9 if len(times) < 8 else 7,
        )
        boxes(ax, frame + 0.2, state + 0.1, 0.6, 0.8, "none", RED, 2.5)
        signs = [BLANK_SIGN if i % 2 == 0 else vocabulary.token(found.states[i]) for i in rows]
        write(
            ax,
            0,
            np.array(rows) + 0.5,
            [f"{i}  {sign}" for i, sign in zip(rows, signs, strict=True)],
            10,
            align="right",
            within="y",
        )
        write(ax, np.array(times) + 0.5, 0, list(map(str, times)), within="x", shift=(0, -9))
        caption(ax, _TITLES[layer], "frame", "state", 46)

        emitted, other = float(np.exp(log_probs[frame, found.states[state]])), frame + direction
        if layer == "posterior":
            parts = (number(value(frame, state, name), 3) for name in ("alpha", "beta"))
            formula = (
                "{} * {}".format(*parts)
                + f" / {number(emitted, 3)} / {number(np.exp(-found.nll), 3)}"
            )
        elif 0 <= other < len(log_probs):
            sources = _neighbours(found.states, state, direction)
            for source in sources:
                ax.plot(
                    [other + 0.5 - 0.3 * direction, frame + 0.5 + 0.3 * direction],
                    [source + 0.5, state + 0.5],
                    color=ORANGE,
                    linewidth=2,
                )
            boxes(ax, other + 0.2, np.array(sources) + 0.1, 0.6, 0.8, "none", ORANGE, 2)
            formula = (
                f"({' + '.join(number(value(other, source), 3) for source in sources)}) * "
                f"{number(emitted, 3)}"
            )
        else:
            formula = f"{int(value(frame, state) > 0)} * {number(emitted, 3)}"
        return (
            f"{layer}[{frame}, {state}] = {formula} = {number(value(frame, state), 3)}. {found}"
        ).replace("\n", ". ")

    controls = {
        "target": entry(
            "target", target if isinstance(target, str) else " ".join(map(str, target)), "12em"
        ),
        "layer": choice("show", list(_TITLES), "alpha"),
        "frame": slider("frame", min(3, len(log_probs) - 1), 0, len(log_probs) - 1),
        "state": slider("state", 3, 0, 3),
    }
    return Explorer(figure, draw, controls)
