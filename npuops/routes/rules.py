"""Route a PyTorch call: by the tables, unless its shapes or options decide.

A rule takes the chip's name, the deciding dtype and the operator's own arguments. It returns None
to leave the call to the tables. Its figures are from the source file of the operator's row.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

from .._util.dtypes import EXACT, as_dtype, rounded
from .._util.shapes import Shape
from ..chips import Chip
from .tables import KEEP_THE_SHAPE, Route, kernel_of, no_bfloat16, route_kernel

OLD = ("910A", "310P", "310B")
_SPLIT = "Split it into smaller calls."
_FLAT_INDEX = "Flatten the indexed axes, and use one index into them."


class Operand(NamedTuple):
    """What the rules see of a tensor."""

    shape: Shape
    dtype: str
    strides: Shape
    selected: int | None  # How many elements a mask selects. None on the meta device.

    @property
    def size(self) -> int:
        return math.prod(self.shape)


Indices: TypeAlias = Sequence[Operand | None]  # None stands for a slice.


class Signature(NamedTuple):
    """All of a call that can decide its route. It names no chip."""

    operator: str  # With its overload, as in "cumsum.default".
    dtype: str = ""  # Of the tensor that `deciding_tensor` names. Empty if npuops cannot tell.
    has_bfloat16: bool = False
    arguments: tuple[Any, ...] = ()  # These two only for an operator that has a rule.
    options: tuple[tuple[str, Any], ...] = ()


@lru_cache(maxsize=4096)
def route_call(call: Signature, chip: Chip, jit_compile: bool) -> Route:
    """Return where a chip runs the deciding kernel of a call."""
    if call.has_bfloat16 and not chip.bfloat16:
        return no_bfloat16(chip)
    if jit_compile:
        return Route(None, "In JIT mode the graph compiler picks the engine.")
    name, dtype = kernel_of(call.operator, call.dtype, chip)
    if not name:
        return Route(None, f"npuops has no route for this call of {call.operator} on {chip}.")
    rule = RULES.get(call.operator)
    if rule and (route := rule(chip.name, dtype, *call.arguments, **dict(call.options))):
        return route
    route = route_kernel(name, dtype, chip)
    if dtype == call.dtype:
        return route
    return route._replace(reason=f"{call.dtype} is computed in {dtype}, and {route.reason}")


def _sort(
    chip: str, dtype: str, x: Operand, dim: int = -1, descending: bool = False, stable: bool = False
) -> Route | None:
    length = x.shape[dim] if x.shape else 1
    if length == 1:
        return Route(None, "An axis of length 1 is not sorted.")
    if chip == "310B" and dtype not in EXACT:
        if length > 100_000:
            return Route("AiCpu", "The sorted axis is longer than 100,000.", "Use topk.")
        if stable and not descending:
            advice = "Sort the negated keys in descending order."
            return Route("AiCpu", "It is a stable ascending sort.", advice)
    return None


def _topk(chip: str, dtype: str, x: Operand, k: int, dim: int = -1, *_: bool) -> Route | None:
    if chip == "910A" and dtype == "float16" and x.size > 32_768 and k < 8:
        advice = "Take the top 8, and slice them."
        return Route("AiCpu", "It takes fewer than 8 of over 32,768 elements.", advice)
    if chip == "950" and dtype == "int64" and 65_000 < x.size < 25_000_000 and x.shape[dim] < 22:
        advice = "Use int32 keys, if the values fit."
        return Route("AiCpu", "Over 65,000 int64 elements lie in rows shorter than 22.", advice)
    return None


def _masks(indices: Indices) -> list[Operand]:
    return [index for index in indices if index and index.dtype in ("bool", "uint8")]


def _index_shapes(indices: Indices) -> dict[int, Shape]:
    """Return the shape of each indexed axis's index. A mask becomes an index for each axis."""
    shapes: list[Shape | None] = []
    for index in indices:
        if index and index.selected is not None:
            shapes += [(index.selected,)] * len(index.shape)
        else:
            shapes.append(index.shape if index else None)
    return {axis: shape for axis, shape in enumerate(shapes) if shape is not None}


def _indexing(chip: str, indices: Indices) -> Route | None:
    """The conditions that reading and writing share."""
    masks = _masks(indices)
    if masks and chip in OLD:
        return Route("AiCpu", "A mask needs NonZero, which has no AiCore version.", KEEP_THE_SHAPE)
    if any(mask.selected is None for mask in masks):
        return Route(None, "It depends on the values of a mask, which a meta tensor lacks.")
    shapes = _index_shapes(indices)
    if len(set(shapes.values())) > 1:
        advice = "Apply torch.broadcast_tensors to the indices first. That costs memory."
        return Route("AiCpu", "The index tensors differ in shape.", advice)
    if chip != "950" and max(shapes) - min(shapes) >= len(shapes):
        advice = "Permute the indexed axes next to each other first."
        return Route("AiCpu", "A slice lies between two index tensors.", advice)
    return None


def _index(chip: str, dtype: str, x: Operand, indices: Indices) -> Route | None:
    if route := _indexing(chip, indices):
        return route
    shapes = [*_index_shapes(indices).values()]
    if chip in OLD and len(shapes) == len(x.shape) and math.prod(shapes[0]) > 500_000:
        advice = "Flatten the tensor, and use index_select."
        return Route("AiCpu", "Over 500,000 indices cover every axis.", advice)
    return None


def _index_put(
    chip: str, dtype: str, x: Operand, indices: Indices, values: Operand, *flags: bool
) -> Route | None:
    accumulate = any(flags[:1])
    route = _indexed_write(chip, dtype, x, indices, values, accumulate)
    if len(indices) == len(_masks(indices)) == values.size == 1 and not accumulate:
        older = route or route_kernel("IndexPutV2", dtype, chip)
        if older.engine != route_kernel("MaskedFill", dtype, chip).engine:
            return Route(None, "torch_npu since August 2026 routes this as masked_fill instead.")
    return route


def _indexed_write(
    chip: str, dtype: str, x: Operand, indices: Indices, values: Operand, accumulate: bool
) -> Route | None:
    if chip != "950" and (route := _indexing(chip, indices)):
        return route
    shapes = _index_shapes(indices)
    count = max(map(math.prod, shapes.values()))
    if len(values.shape) >= 8 or count > 60_000_000:
        return Route("AiCpu", "The values have 8 axes, or there are over 60M indices.", _SPLIT)
    if chip == "950":
        return None
    if len(shapes) >= 5 and count > 41_000_000:
        return Route(None, "With five index tensors, the limit is between 41M and 54M indices.")
    limits_all = chip in ("910A", "310P")
    if limits_all and min(shapes) > 0:
        return Route("AiCpu", "A slice comes before the first index tensor.", _FLAT_INDEX)
    if not (limits_all or dtype in ("int64", "uint8") or (chip, dtype) == ("310B", "int8")):
        return None
    row, leading = math.prod(x.shape[max(shapes) + 1 :]), math.prod(x.shape[: min(shapes)])
    awkward = 70 < row <= 100 or (row <= 100 and x.size > 5_400_000)
    if limits_all and accumulate and dtype in ("float16", "float32"):
        too_large = awkward if count <= 100 else count > 20_000 and row <= 1024
    else:
        too_large = awkward or count > 100 or row * leading > 128
    if too_large:
        reason = f"AiCore takes only small indexed writes of {dtype}."
        advice = "Use torch.where, which touches every element"
        return Route("AiCpu", reason, f"{advice}." if limits_all else f"{advice}, or int32 data.")
    return None


def _scatter(chip: str, dtype: str, x: Operand, dim: int, index: Operand, src: Any) -> Route | None:
    if chip == "950":
        return None

    def middle_axes(operand: Operand) -> list[int]:
        shape = list(operand.shape or (1,))
        shape[dim] = shape[-1]  # The device swaps `dim` with the last axis.
        return shape[1:-1]

    if dtype == "bool" and chip not in OLD and x.shape and dim in (-1, len(x.shape) - 1):
        if x.shape[-1] < 40_000 and math.prod(x.shape[:-1]) >= 48:
            return Route(None, "CANN 9.0 and 9.1 keep such a bool scatter on AiCore; others don't.")
    elif dtype in ("int8", "uint8", "int32", "float16", "bfloat16", "float32"):
        operands = [operand for operand in (index, src) if isinstance(operand, Operand)]
        differ = any(middle_axes(operand) != middle_axes(x) for operand in operands)
        if chip in OLD or differ or max(x.shape, default=1) > 819_200:
            return Route(None, "On this chip, the source does not settle a scatter of this shape.")
    return None


def _scatter_add(chip: str, dtype: str, *arguments: Any) -> Route | None:
    if (chip, dtype) == ("950", "float64"):
        return Route("AiCpu", "AiCore does not add up float64.", "Use float32 here.")
    return _scatter(chip, dtype, *arguments)


def _gather(
    chip: str, dtype: str, x: Operand, dim: int, index: Operand, sparse_grad: bool = False
) -> Route | None:
    if chip == "950" or dtype == "float64" or not (x.shape and index.shape):
        return None
    lengths = enumerate(zip(x.shape, index.shape, strict=False))  # An empty index has any rank.
    agree = all(a == b for axis, (a, b) in lengths if axis != dim % len(x.shape))
    if chip not in OLD and agree and dtype in ("int32", "float16", "bfloat16", "float32"):
        return Route("AiCore", "Input and index agree off the axis, so GatherElementsV2 takes it.")
    size = x.size * as_dtype(dtype).itemsize
    if 0 in index.strides and (dtype == "bool" or size > 2**31):
        return Route(None, "An expanded index may take another kernel.")
    if size > 2**31:
        return Route("AiCpu", "The input is over 2 GiB.", _SPLIT)
    if dtype != "bool" and size > 3000 * 1024 and index.size > 2000:
        return Route(None, "A large gather stays on AiCore only if its rows fit on the chip.")
    return None


def _nonzero(chip: str, dtype: str, x: Operand) -> Route | None:
    if chip in ("A2", "A3") and not x.shape:
        return Route("AiCpu", "The tensor has no axes.", "Reshape it to one element.")
    return None


def _multinomial(chip: str, dtype: str, x: Operand, *_: Any, **__: Any) -> Route | None:
    if chip == "950" or (chip not in OLD and x.size > 5000):
        return Route("AiCore", f"{chip} samples from this many probabilities on AiCore.")
    return None


def _equal(chip: str, dtype: str, x: Operand, other: Any) -> Route | None:
    if chip != "950" and x.dtype in EXACT and isinstance(other, float):
        reason = "Integers are compared with a Python float in float64, which AiCore lacks."
        return Route("AiCpu", reason, "Compare with an int.")
    return None


def _greater(chip: str, dtype: str, x: Operand, other: Any) -> Route | None:
    if chip != "950" and x.dtype not in EXACT and isinstance(other, float):
        error = abs(float(rounded(other, as_dtype(x.dtype))) - other)
        if math.isinf(other) or error > 2**-23:
            reason = f"A Python float that {dtype} does not hold is compared in float64."
            return Route("AiCpu", reason, "Compare with a tensor, as in x > x.new_full((), value).")
    return _equal(chip, dtype, x, other)


def _divide(chip: str, dtype: str, x: Any, other: Any, rounding_mode: Any) -> Route | None:
    if rounding_mode != "floor" or not (isinstance(other, Operand) or dtype == "int64"):
        return Route(None, "Only floor division of tensors, or of int64, has a known route.")
    return None


def _pad(chip: str, dtype: str, x: Operand, pad: Shape, value: Any = 0) -> Route | None:
    return None if max(pad, default=0) > 0 else Route(None, "It only cuts, with another kernel.")


def _copy(chip: str, dtype: str, x: Operand, *_: Any) -> Route | None:
    span = 1 + sum((length - 1) * step for length, step in zip(x.shape, x.strides, strict=True))
    if chip != "950" and span > x.size:
        return Route(None, "A copy into a destination with gaps may run on either engine.")
    return None


RULES: dict[str, Callable[..., Route | None]] = {
    **dict.fromkeys(["sort.default", "sort.stable"], _sort),
    "topk.default": _topk,
    "index.Tensor": _index,
    **dict.fromkeys(["index_put.default", "index_put_.default"], _index_put),
    "_index_put_impl_.default": _index_put,
    **dict.fromkeys(["scatter.src", "scatter.value", "scatter_.src", "scatter_.value"], _scatter),
    **dict.fromkeys(["scatter_add.default", "scatter_add_.default"], _scatter_add),
    "gather.default": _gather,
    "nonzero.default": _nonzero,
    "multinomial.default": _multinomial,
    **dict.fromkeys(["eq.Scalar", "ne.Scalar"], _equal),
    **dict.fromkeys(["gt.Scalar", "ge.Scalar"], _greater),
    **dict.fromkeys(["div.Tensor_mode", "div.Scalar_mode"], _divide),
    "constant_pad_nd.default": _pad,
    "copy_.default": _copy,
}
