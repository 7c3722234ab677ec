"""logsumexp's launches, with the values after each."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from ..._util.arrays import as_array
from ..._util.dtypes import FLOAT32, Array, rounded
from ...ops.logsumexp import logsumexp
from ...plan import explain
from ..grid import Cell, Grid, Sheet
from ..look import PALE_BLUE, PALE_ORANGE, RED, WHITE, numbers
from ..shell import Explorer, entry, slider, toggle

_MOST_SHOWN = 10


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


def _cells(output: Array, launch: int, step: int) -> list[Cell]:
    """A launch's values, which stay hidden until `step` has come to it."""
    values, picks = np.atleast_1d(output)[:_MOST_SHOWN], {"step": launch}
    if launch > step:
        return [Cell("?", WHITE, picks=picks) for _ in values]
    fill = PALE_ORANGE if launch == step else PALE_BLUE
    cells = [
        Cell(text, fill, None if np.isfinite(value) else RED, picks=picks)
        for text, value in zip(numbers(values), values, strict=True)
    ]
    if output.size > _MOST_SHOWN:
        cells.append(Cell(f"and {output.size - _MOST_SHOWN:,} more", picks=picks))
    return cells


def _read(values: str) -> Array:
    try:
        row = np.array(values.replace(",", " ").split(), float)
    except ValueError:
        row = np.empty(0)
    if not row.size:
        raise ValueError(f"{values[:40]!r} is not a list of numbers; type some such as 1, 2, -inf")
    return row


def explore_logsumexp(x: ArrayLike = (88, 90, 85, 89)) -> Explorer:
    """Step through the launches of logsumexp, with or without the shift by the maximum.

    Parameters
    ----------
    x : array_like
        The values, which are taken as one row of float32.

    Returns
    -------
    Explorer

    Examples
    --------
    >>> from npuops import workbook
    >>> workbook.explore_logsumexp([10000, 10001, 10002])
    Add: Add the shift back. The chain gives 10002.407, and npuops 10002.407.
    """

    def draw(values: str, offset: int, shifted: bool, step: int) -> list[str | Grid]:
        row = rounded(_read(values) + offset, FLOAT32)
        trace = _trace(row, shifted)
        last = len(trace) - 1
        step = last if step == controls["step"].max else min(step, last)  # The end stays the end.
        controls["step"].max, controls["step"].value = last, step
        rows = {name: _cells(output, n, step) for n, (name, _, output) in enumerate(trace)}
        name, purpose, _ = trace[step]
        (chain,), (ours,) = numbers(trace[-1][2]), numbers(logsumexp(row))
        return [
            f"{name}: {purpose} The chain gives {chain}, and npuops {ours}.",
            Grid("The values after each launch", [Sheet("", [], rows, width=5.5)]),
        ]

    controls = {
        "values": entry("values", ", ".join(numbers(as_array(x), 9)), "18em"),
        "offset": slider("add to each", 0, -300, 300, 10),
        "shifted": toggle("subtract the maximum", True),
        "step": slider("step", 9, 0, 9),
    }
    return Explorer(None, draw, controls)
