"""Where an operator runs, for every chip and dtype, and one cell's launches."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

from ..._util.arrays import Spec, spec_of
from ..._util.dtypes import DEVICE_DTYPES
from ..._util.report import Block
from ...catalogue import OPERATORS, example_arguments
from ...chips import CHIPS, find_chip
from ...plan import Plan, explain
from ..grid import Cell, Grid, Sheet
from ..look import INK, ORANGE, PALE, PALE_BLUE, PALE_ORANGE
from ..shell import Explorer, dropdown

_COLORS = {"AiCore": PALE_BLUE, "AiCpu": ORANGE, "mixed": PALE_ORANGE, "compiler": "#EBD3E1"}


def _cell(plan: Plan, picks: dict[str, str], is_chosen: bool) -> Cell:
    word = "mixed" if "+" in plan.verdict else plan.verdict
    return Cell(word, _COLORS.get(word, PALE), INK if is_chosen else None, picks=picks)


def explore_dispatch(
    function: Callable[..., object] = OPERATORS["sum"],
    *args: object,
    chip: str = "910A",
    dtype: str | None = None,
    **kwargs: object,
) -> Explorer:
    """See where an operator runs for every dtype and chip, and click a cell for its launches.

    Parameters
    ----------
    function : callable
        An operator of `npuops` or `npuops.native`.
    *args, **kwargs
        A call's own arguments, of which the data's dtype is varied. By default, a small call.
    chip, dtype : str
        The cell that is chosen at first.

    Returns
    -------
    Explorer

    Examples
    --------
    >>> from npuops import workbook
    >>> workbook.explore_dispatch().set(chip="310P")
    sum of int32 on 310P: AiCore
    """
    names = {operator: name for name, operator in OPERATORS.items()}
    if function not in names:
        raise TypeError(f"{function!r} is not an npuops operator; pass one such as npuops.sum")

    @cache
    def plan_of(operator: str, chip: str, dtype: str) -> Plan:
        if not args:
            return explain(OPERATORS[operator], *example_arguments(operator, dtype), chip=chip)
        count = 2 if operator.endswith("kl_div") else 1  # The arguments whose dtype is varied.
        specs = [Spec(spec_of(array).shape, dtype) for array in args[:count]]
        return explain(function, *specs, *args[count:], chip=chip, **kwargs)  # type: ignore[arg-type]

    def draw(operator: str, chip: str, dtype: str) -> list[Block | Grid]:
        chips = [c.name for c in CHIPS]
        rows = {
            d: [
                _cell(plan_of(operator, c, d), {"chip": c, "dtype": d}, (c, d) == (chip, dtype))
                for c in chips
            ]
            for d in DEVICE_DTYPES
        }
        title = f"{operator}, by dtype and chip (mixed: some launches on each engine)"
        plan = plan_of(operator, chip, dtype)
        return [
            f"{operator} of {dtype} on {chip}: {plan.verdict}",
            Grid(title, [Sheet("", chips, rows, width=4.4)]),
            *plan.blocks()[1:],
        ]

    operators = [names[function]] if args else list(OPERATORS)
    dtype = dtype or (spec_of(args[0]).dtype.name if args else "int32")
    controls = {
        "operator": dropdown("operator", operators, names[function]),
        "chip": dropdown("chip", [c.name for c in CHIPS], find_chip(chip).name),
        "dtype": dropdown("dtype", DEVICE_DTYPES, dtype),
    }
    return Explorer(None, draw, controls)
