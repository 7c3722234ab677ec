"""logsumexp's launches, with the values after each."""

from typing import Any

import numpy as np

from ..._util.arrays import as_array
from ..._util.dtypes import FLOAT32, Array, rounded
from ...ops.logsumexp import logsumexp
from ...plan import explain
from ..lettering import write
from ..look import GREY, INK, PALE_BLUE, PALE_ORANGE, RED, boxes, new_figure, number, panel
from ..shell import Explorer, entry, slider, toggle

_MOST_SHOWN = 7


def _trace(x: Array, shifted: bool) -> list[tuple[str, str, Array]]:
    """Each launch's name, purpose and float32 output. The last kernel is shown in three parts."""
    why = {step.kernel: step.reason for step in explain(logsumexp, x, chip="A2").steps}
    with np.errstate(all="ignore"):
        peak = x.max()
        shift = np.float32(0 if np.isinf(peak) or not shifted else peak)
        terms = np.exp(x - shift)
        total = np.log(terms.sum())
        before = {
            "ReduceMax": peak,
            "Abs": abs(peak),
            "Equal": np.isinf(peak),
            "MaskedFill": shift,
            "Sub": x - shift,
        }
        inside = {"exp": terms, "sum": terms.sum(), "log": total}
        return [
            ("input", "The values, as float32.", x),
            *((name, why[name], values) for name, values in before.items() if shifted),
            *(
                (f"ReduceLogSumExp: {name}", why["ReduceLogSumExp"], values)
                for name, values in inside.items()
            ),
            *([("Add", why["Add"], total + shift)] if shifted else []),
        ]


def explore_logsumexp(x: Any = (88, 90, 85, 89)) -> Explorer:
    """Step through logsumexp of a row of values, with or without the shift by the maximum."""
    figure = new_figure(3.3)
    ax = panel(figure, 0.2, 0.1, 8.6, 3.1, bare=True)

    def draw(values: str, offset: int, shifted: bool, step: int) -> str:
        try:
            row = rounded(np.array(values.replace(",", " ").split(), float) + offset, FLOAT32)
            row.max()
        except ValueError:
            raise ValueError(
                f"{values[:40]!r} is not a list of numbers; type some such as 1, 2, -inf"
            ) from None
        trace = _trace(row, shifted)
        step = min(step, len(trace) - 1)
        ax.set(xlim=(0, 10.2), ylim=(10, 0))
        for y, (name, _, output) in enumerate(trace):
            write(ax, 0, y + 0.5, name, 9, INK if y <= step else GREY, align="left", bold=y == step)
            cells = np.atleast_1d(output)[: _MOST_SHOWN * (y <= step)]
            columns = 2.4 + 1.07 * np.arange(len(cells))
            boxes(ax, columns, y + 0.08, 1.02, 0.84, PALE_ORANGE if y == step else PALE_BLUE)
            texts = [str(cell) if cells.dtype == bool else number(cell) for cell in cells]
            write(
                ax,
                columns + 0.51,
                y + 0.5,
                texts,
                9,
                [INK if np.isfinite(cell) else RED for cell in cells],
            )
            write(ax, 10, y + 0.5, "…" * (y <= step and output.size > _MOST_SHOWN))
        result = (
            f"The chain gives {number(trace[-1][2], 5)}, and npuops {number(logsumexp(row), 5)}."
        )
        return f"{trace[step][0]}: {trace[step][1]} {result}"

    controls = {
        "values": entry("values", ", ".join(number(v, 9) for v in as_array(x).flat), "18em"),
        "offset": slider("add to each", 0, -300, 300, 10),
        "shifted": toggle("subtract the maximum", True),
        "step": slider("step", 9, 0, 9),
    }
    return Explorer(figure, draw, controls)
