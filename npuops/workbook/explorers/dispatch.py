"""Where an operator runs, for every chip and dtype, and one cell's launches."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from ..._util.arrays import Spec, spec_of
from ..._util.dtypes import DEVICE_DTYPES
from ..._util.report import Block
from ...catalogue import OPERATORS, example_arguments
from ...chips import CHIPS, find_chip
from ...plan import Plan, explain
from ..lettering import caption, write
from ..look import INK, ORANGE, PALE, PALE_BLUE, PALE_ORANGE, boxes, new_figure, panel
from ..shell import Explorer, choice

_COLORS = {"AiCore": PALE_BLUE, "AiCpu": ORANGE, "mixed": PALE_ORANGE, "compiler": "#EBD3E1"}


def _flow(ax: Axes, plan: Plan) -> None:
    ax.set(xlim=(0, max(len(plan.steps), 5)), ylim=(0, 1))
    caption(ax, f"Launches on {plan.chip}, in order")
    if not plan.steps:
        write(ax, 0, 0.6, "None: the call is refused." if plan.refusal else "None.", align="left")
    x, size = np.arange(len(plan.steps)), 9 if len(plan.steps) < 7 else 7
    boxes(ax, x, 0.05, 0.84, 0.9, [_COLORS[step.engine] for step in plan.steps])
    write(
        ax,
        x + 0.42,
        0.75,
        [
            step.kernel.replace("ReduceLog", "Log") if size < 9 else step.kernel
            for step in plan.steps
        ],
        size,
        bold=True,
    )
    write(ax, x + 0.42, 0.5, [step.engine for step in plan.steps], size)
    write(ax, x + 0.42, 0.25, [step.dtype.name for step in plan.steps], size)
    write(ax, x[:-1] + 0.92, 0.5, ["→"] * len(x[:-1]), size)


def explore_dispatch(
    function: Callable[..., Any] = OPERATORS["sum"],
    *args: Any,
    chip: str = "910A",
    dtype: str | None = None,
    **kwargs: Any,
) -> Explorer:
    """See the chip by dtype matrix. Given a call's own arguments, it varies the data's dtype."""
    names = {operator: name for name, operator in OPERATORS.items()}
    if function not in names:
        raise TypeError(f"{function!r} is not an npuops operator; pass one such as npuops.sum")
    figure = new_figure(4.0)
    matrix, flow = (
        panel(figure, 0.85, 0.55, 8.0, 2.15, bare=True),
        panel(figure, 0.85, 3.1, 8.0, 0.8, bare=True),
    )

    @cache
    def plan_of(operator: str, chip: str, dtype: str) -> Plan:
        if not args:
            return explain(OPERATORS[operator], *example_arguments(operator, dtype), chip=chip)
        data = 2 if operator.endswith("kl_div") else 1
        return explain(
            function,
            *(Spec(spec_of(a).shape, dtype) for a in args[:data]),
            *args[data:],
            chip=chip,
            **kwargs,
        )

    def draw(operator: str, chip: str, dtype: str) -> list[Block]:
        verdicts = [plan_of(operator, c.name, d).verdict for c in CHIPS for d in DEVICE_DTYPES]
        words = ["mixed" if "+" in verdict else verdict for verdict in verdicts]
        y, x = np.divmod(np.arange(len(words)), len(DEVICE_DTYPES))
        matrix.set(xlim=(-0.03, len(DEVICE_DTYPES) + 0.03), ylim=(len(CHIPS) + 0.05, -0.05))
        boxes(matrix, x + 0.03, y + 0.06, 0.94, 0.88, [_COLORS.get(word, PALE) for word in words])
        write(matrix, x + 0.5, y + 0.5, words, 8)
        write(matrix, np.arange(len(DEVICE_DTYPES)) + 0.5, -0.35, DEVICE_DTYPES, 7.4)
        write(matrix, -0.12, np.arange(len(CHIPS)) + 0.5, [c.name for c in CHIPS], align="right")
        write(
            matrix,
            0,
            -1.15,
            f"{operator}, by the input's dtype and the chip (mixed: some launches on each engine)",
            9.5,
            align="left",
            bold=True,
        )
        boxes(
            matrix, DEVICE_DTYPES.index(dtype), CHIPS.index(find_chip(chip)), 1, 1, "none", INK, 2
        )
        plan = plan_of(operator, chip, dtype)
        _flow(flow, plan)
        return [f"{operator} of {dtype} on {chip}: {plan.verdict}", *plan.blocks()[1:]]

    controls = {
        "operator": choice(
            "operator", [names[function]] if args else list(OPERATORS), names[function]
        ),
        "chip": choice("chip", [c.name for c in CHIPS], find_chip(chip).name),
        "dtype": choice(
            "dtype", DEVICE_DTYPES, dtype or (spec_of(args[0]).dtype.name if args else "int32")
        ),
    }
    return Explorer(figure, draw, controls)
