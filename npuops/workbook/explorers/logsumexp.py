"""logsumexp's launches, with the values after each."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from ..._util.arrays import as_array
from ..._util.dtypes import FLOAT32, Array, rounded
from ...ops.logsumexp import logsumexp
from ...plan import explain
from ..grid import Cell, Grid, Sheet
from ..look import PALE_BLUE, PALE_ORANGE, RED, WHITE, format_numbers
from ..shell import Explorer, checkbox, parse_numbers, slider, text_box

_MAX_SHOWN = 10


@np.errstate(all="ignore")
def _steps(x: Array, shifted: bool) -> list[tuple[str, str, Array]]:
    """List each launch's name, purpose and output. ReduceLogSumExp is split into three steps."""
    why = {step.kernel: step.reason for step in explain(logsumexp, x, chip="A2").steps}
    peak = x.max()
    shift = np.float32(0 if np.isinf(peak) or not shifted else peak)
    terms = np.exp(x - shift)
    before = {"ReduceMax": peak, "Abs": abs(peak), "Equal": np.isinf(peak)}
    before |= {"MaskedFill": shift, "Sub": x - shift}
    return [
        ("input", "The values, as float32.", x),
        *((name, why[name], values) for name, values in before.items() if shifted),
        ("ReduceLogSumExp: exp", "Take exp of each value, which overflows above 88.7.", terms),
        ("ReduceLogSumExp: sum", "Add up the exponentials.", terms.sum()),
        ("ReduceLogSumExp: log", "Take the log of that total.", np.log(terms.sum())),
        *([("Add", why["Add"], np.log(terms.sum()) + shift)] if shifted else []),
    ]


def _cells(output: Array, launch: int, step: int) -> list[Cell]:
    """Make the cells of one launch's output. They show a question mark until `step` reaches it."""
    values, picks = np.atleast_1d(output)[:_MAX_SHOWN], {"step": launch}
    if launch > step:
        return [Cell("?", WHITE, picks=picks) for _ in values]
    fill = PALE_ORANGE if launch == step else PALE_BLUE
    cells = [
        Cell(text, fill, None if np.isfinite(value) else RED, picks=picks)
        for text, value in zip(format_numbers(values), values, strict=True)
    ]
    if output.size > _MAX_SHOWN:
        cells.append(Cell(f"and {output.size - _MAX_SHOWN:,} more", picks=picks))
    return cells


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
        typed = parse_numbers(values, "a list of numbers, such as 1, 2, -inf")
        if not typed:
            raise ValueError("type at least one number")
        row = rounded(np.array(typed, float) + offset, FLOAT32)
        steps = _steps(row, shifted)
        last = len(steps) - 1
        # A slider at its end stays there when the number of steps changes.
        step = last if step == controls["step"].max else min(step, last)
        controls["step"].max, controls["step"].value = last, step
        rows = {name: _cells(output, n, step) for n, (name, _, output) in enumerate(steps)}
        name, purpose, _ = steps[step]
        (chain,), (ours,) = format_numbers(steps[-1][2]), format_numbers(logsumexp(row))
        return [
            f"{name}: {purpose} The chain gives {chain}, and npuops {ours}.",
            Grid("The values after each launch", [Sheet("", [], rows, width=5.5)]),
        ]

    controls = {
        "values": text_box("values", ", ".join(format_numbers(as_array(x), 9)), "18em"),
        "offset": slider("add to each", 0, -300, 300, 10),
        "shifted": checkbox("subtract the maximum", True),
        "step": slider("step", 9, 0, 9),
    }
    return Explorer(None, draw, controls)
