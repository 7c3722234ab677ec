"""The factors of sum, logsumexp, reciprocal and kl_div, and how they make a call."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.random import Generator

from .._util.dtypes import EXACT, FLOAT32, Array, DType, float_info
from .._util.shapes import Shape, as_dims, reduced_shape, resolve_axes_or_all
from . import values
from .case import STRIDED, Task, from_rows
from .factors import Choice, Factor, Level, levels, named


def _around(*exponents: int) -> list[int]:
    return [2**exponent + step for exponent in exponents for step in (1, 0, -1)]


# Vectors, blocks and tiles are powers of two, or three times one. Models like round numbers.
_LENGTHS = {
    "short": (9, 2, 3, 4, 5, 6, 7, 8, 12),
    "medium": (*_around(4, 5, 6, 7), 24, 48, 96, 100, 192),
    "long": (*_around(8, 9, 10, 11), 384, 1000),
    "very-long": (*_around(12, 13, 14), 3000, 6145, 12289),
    "longest": (65537, 32769, 70001),
    "single": (1,),
    "empty": (0,),
}
_ROWS = {
    "few-rows": (3, 2, 4, 7, 8, 9),
    "one-row": (1,),
    "many-rows": (33, 41, 49, 65, 129, 257, 1025),
    "empty": (0,),
}
# The vendor's standard asks for ranks 1 to 8.
_RANKS = {"matrix": (2,), "vector": (1,), "rank-3": (3,), "high-rank": (4, 5, 6, 7, 8), "0-d": (0,)}
_DIMS = {
    "last-axis": (-1,),
    "first-axis": (0,),
    "inner-axis": (1, 2, -2, -3),
    "axes": ((0, 1), (1, 2), (0, 2), (1,), (0, 1, 2), (1, 3)),
    "unsorted-axes": ((1, 0), (2, 0), (-1, -3), (-1, 1), (2, 0, 1), (3, 0, 1)),
}
_VOCABULARY = 151_936  # The logits of a Qwen model. There are more than float16 can count.
_MAX_ELEMENTS = 2**15
_SIDES = (3, 2, 1, 2, 1, 3, 1)  # The lengths of the axes that neither `length` nor `rows` fills.
# Gradients and users' operators square their values, which float32 has to hold as well.
_SQUARE_SAFE = 2.0**40
_LOG_OF_ZERO = -1000  # As -inf, a log target would make NaN of its term.
_VALUES = {
    "sum": values.SUM,
    "logsumexp": values.LOGSUMEXP,
    "reciprocal": values.RECIPROCAL,
    "kl_div": values.KL_DIV,
}


def _values_of(operator: str, dtype: DType) -> values.Values:
    return values.INTEGER_SUM if dtype.name in EXACT else _VALUES[operator]


def _is_squared(task: Task, dtype: DType) -> bool:
    return (task.backward or task.reference is not None) and dtype.name != "float16"


def factors(task: Task, dtype: DType) -> dict[str, Factor]:
    """List an operator's factors. Those that restrict each other come first."""
    found = {"length": levels(_LENGTHS), "rank": levels(_RANKS)}
    layouts = named("contiguous", "offset", *STRIDED)
    if task.operator in ("sum", "logsumexp"):
        every_axis = {"all-axes": (None,), "empty-dim": ((),)} if task.operator == "sum" else {}
        found["dim"] = levels({**_DIMS, **every_axis})
        found["keepdim"] = levels({"no-keepdim": [False], "keepdim": [True]})
    else:
        found["rank"] = levels({"vector": (1,)} | _RANKS)
    if task.reference and task.ranks is None:  # NumPy's functions disagree on the rows of a scalar.
        found["rank"] = tuple(level for level in found["rank"] if level.value)
    kinds = list(_values_of(task.operator, dtype))
    if _is_squared(task, dtype):
        kinds = [kind for kind in kinds if kind not in ("subnormal", "overflow")]
    found |= {"rows": levels(_ROWS), "values": named(*kinds), "layout": layouts}
    if task.operator == "kl_div":
        found["reduction"] = named("sum", "none", "mean", "batchmean")
        found["log_target"] = levels({"plain-target": [False], "log-target": [True]})
        found["target_layout"] = layouts
        found["broadcast"] = levels(
            {
                "same-shapes": [""],
                "broadcast-target": ["target row", "target column"],
                "broadcast-input": ["input row", "input column"],
            }
        )
    return found


def extras(found: Mapping[str, Factor]) -> list[Choice]:
    """List the largest sizes, and what needs three factors at once."""

    def extra(kind: str, length: int, rows: int, values: str = "ordinary") -> Choice:
        return {
            "length": Level(kind, length),
            "rows": Level("many-rows" if rows > 1 else "one-row", rows),
            "values": Level(values, values),
        }

    chosen = [extra("longest", length, 1) for length in (131073, 2**20 + 3)]
    chosen += [extra("short", 2, rows) for rows in (4097, 65537, 70001)]
    chosen += [
        extra("long", 1031, 67),
        *(extra("longest", n, 2, "equal") for n in (70001, _VOCABULARY)),
    ]
    chosen += [extra("medium", 131, 160, "peak"), extra("very-long", 8200, 31, "peak")]
    chosen += [extra("very-long", 20001, 4, "faint-crowd")]
    chosen = [each for each in chosen if each["values"] in found["values"]]
    # An elementwise kl_div is mostly a kernel of its own, which has to meet every length too.
    if (elementwise := Level("none", "none")) in found.get("reduction", ()):
        chosen += [{"reduction": elementwise, "length": length} for length in found["length"]]
    return chosen


def _needs_rows(chosen: Mapping[str, Any]) -> bool:
    """Tell whether the layouts or the broadcasting would make no difference to one row."""
    layouts = {chosen.get("layout"), chosen.get("target_layout")}
    return bool(layouts & {"transposed", "expanded"} or chosen.get("broadcast"))


def allowed(chosen: Mapping[str, Any]) -> bool:
    """Tell whether the values of some factors make a call with one right answer."""
    rank, length, rows = chosen.get("rank"), chosen.get("length", 1), chosen.get("rows", 1)
    layouts = {chosen.get("layout"), chosen.get("target_layout")}
    if (not length * rows or rank == 0) and chosen.get("values", "ordinary") != "ordinary":
        return False
    if chosen.get("broadcast") == "input row" and chosen.get("reduction") == "batchmean":
        return False  # It would be unclear what the batch is.
    if rank is None:
        return True
    dims = as_dims(chosen.get("dim", -1))
    axes = {dim % max(rank, 1) for dim in dims}
    if len(axes) < len(dims) or not all(-max(rank, 1) <= dim < max(rank, 1) for dim in dims):
        return False
    if rank < 2 and _needs_rows(chosen):
        return False
    if rank == 0 and (length != 1 or layouts & set(STRIDED)):
        return False
    has_rows = 0 < len(axes) < rank
    return (chosen.get("rows") != 1 or not _needs_rows(chosen)) if has_rows else rows == 1


def cheap(chosen: Mapping[str, Any]) -> bool:
    """Tell whether a call is small enough to be one of hundreds."""
    rows = chosen.get("rows", 1)
    return rows <= 1 + _needs_rows(chosen) or rows * chosen.get("length", 1) <= _MAX_ELEMENTS


def _split(count: int, parts: int) -> list[int]:
    """Share out about `count` elements among some axes. The last one takes the most."""
    sides: list[int] = []
    for side in _SIDES[: parts - 1]:
        sides.append(side if math.prod(sides) * side < count else 1)
    return [*sides, -(-count // math.prod(sides))] if parts else []


def build(
    task: Task, chosen: Mapping[str, Any], dtype: DType, rng: Generator
) -> tuple[list[Array], list[str], dict[str, Any], Shape]:
    """Make a call's arrays, their layouts, its options, and the shape of its result."""
    rank = chosen["rank"]
    axes = resolve_axes_or_all(as_dims(chosen.get("dim", -1)), (1,) * rank)
    along, across = _split(chosen["length"], len(axes)), _split(chosen["rows"], rank - len(axes))
    size = math.prod(across), math.prod(along)
    shape = tuple(along.pop(0) if axis in axes else across.pop() for axis in range(rank))
    draw = values.Draw(rng, *size, *_range_of(task, dtype))
    drawn = _values_of(task.operator, dtype)[chosen["values"]](draw)
    if task.operator == "kl_div":
        return _kl_div_call(drawn[0].reshape(shape), drawn[1].reshape(shape), chosen)
    arrays, layouts = [from_rows(drawn, shape, axes)], [chosen["layout"]]
    if task.operator == "reciprocal":
        return arrays, layouts, {}, shape
    options = {name: chosen[name] for name in ("dim", "keepdim")}
    return arrays, layouts, options, reduced_shape(shape, axes, chosen["keepdim"])


def _kl_div_call(
    x: Array, target: Array, chosen: Mapping[str, Any]
) -> tuple[list[Array], list[str], dict[str, Any], Shape]:
    result_shape = x.shape if chosen["reduction"] == "none" else ()
    if chosen["log_target"]:
        target = np.maximum(np.log(target), _LOG_OF_ZERO)
    arrays = {"input": x, "target": target}
    if chosen["broadcast"]:
        name, part = chosen["broadcast"].split()
        arrays[name] = arrays[name][..., :1] if part == "column" else arrays[name][:1]
        if chosen["broadcast"] == "target row" and len(x):
            arrays[name] = arrays[name][0]  # The ranks may differ too.
    options = {name: chosen[name] for name in ("reduction", "log_target")}
    return list(arrays.values()), [chosen["layout"], chosen["target_layout"]], options, result_shape


def _range_of(task: Task, dtype: DType) -> tuple[float, float]:
    """The smallest normal value and the largest value to draw, within the range of float32."""
    if dtype.name in EXACT:
        return 1, 1 if dtype.kind == "b" else np.iinfo(dtype).max
    if _is_squared(task, dtype):
        return 1 / _SQUARE_SAFE, _SQUARE_SAFE
    info = float_info(FLOAT32 if dtype.itemsize > FLOAT32.itemsize else dtype)
    return float(info.smallest_normal), float(info.max)
