"""Turn a Python function on `Value`, `Lanes` and `Memory` into a Numba intrinsic.

The function runs at compile time, and leaves its instructions in the loop that calls it.
"""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.registry import cpu_target
from numba.core.types.containers import BaseTuple, Tuple
from numba.core.types.misc import unliteral
from numba.extending import intrinsic, models, register_model
from numba.np.numpy_support import as_dtype, from_dtype

from ..._util.dtypes import INT64, DType
from .halves import BFLOAT16_BITS, FLOAT16_BITS
from .lanes import LANES, Lanes, Value
from .memory import Memory


class LanesType(types.Type):
    """Numba's type for a vector of LANES numbers."""

    def __init__(self, dtype: DType) -> None:
        self.dtype = dtype
        super().__init__(f"{dtype}x{LANES}")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: LanesType) -> None:
        super().__init__(manager, lanes, Lanes.llvm_type(lanes.dtype))


def traced(function: Callable[..., Any]) -> Any:
    """Make a function callable from Numba. It may return a value, a tuple of them, or None."""

    def trace(context: Any, builder: ir.IRBuilder, kinds: Any, values: Any, checked: bool) -> Any:
        pairs = zip(kinds, values, strict=True)
        return function(*(_wrap(context, builder, kind, value, checked) for kind, value in pairs))

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> Any:
        result = trace(context, builder, signature.args, values, context.enable_boundscheck)
        if isinstance(result, tuple):
            return context.make_tuple(builder, signature.return_type, [r.llvm for r in result])
        return context.get_dummy_value() if result is None else result.llvm

    def infer(typing: Any, *kinds: Any) -> Any:
        if returns_nothing:
            return types.void(*kinds), emit
        # A dry run in a throwaway function tells the result's type.
        context = cpu_target.target_context
        header = ir.FunctionType(ir.VoidType(), [context.get_value_type(kind) for kind in kinds])
        dry = ir.Function(ir.Module(), header, "dry")
        result = trace(context, ir.IRBuilder(dry.append_basic_block()), kinds, dry.args, False)
        return _numba_type(result)(*kinds), emit

    signature = inspect.signature(function)
    returns_nothing = signature.return_annotation is None
    names = ["typing", *signature.parameters]
    parameters = [inspect.Parameter(n, inspect.Parameter.POSITIONAL_OR_KEYWORD) for n in names]
    infer.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    infer.__name__ = function.__name__
    return intrinsic(infer)


def lanewise(function: Callable[..., Any]) -> Any:
    """As `traced`, for arithmetic on `Lanes`. A number that is passed is copied to every lane."""

    @wraps(function)
    def on_lanes(*values: Value) -> Any:
        return function(*(v if isinstance(v, Lanes) else Lanes.repeat(v) for v in values))

    return traced(on_lanes)


def _wrap(context: Any, builder: ir.IRBuilder, kind: Any, value: ir.Value, checked: bool) -> Any:
    if isinstance(kind, LanesType):
        return Lanes(builder, value, kind.dtype)
    if isinstance(kind, BaseTuple):
        items = zip(kind, cgutils.unpack_tuple(builder, value), strict=True)
        return tuple(_wrap(context, builder, *item, checked) for item in items)
    if not isinstance(kind, types.Array):
        return Value(builder, value, as_dtype(unliteral(kind)))
    if isinstance(kind.dtype, types.Record):
        dtype = FLOAT16_BITS if "float16" in kind.dtype.fields else BFLOAT16_BITS
    else:
        dtype = as_dtype(kind.dtype)
    array = context.make_array(kind)(context, builder, value)
    size = Value(builder, array.nitems, INT64)
    return Memory(array.data, size, dtype, dtype, context if checked else None)


def _numba_type(result: Value | tuple[Value, ...]) -> Any:
    if isinstance(result, tuple):
        return Tuple([_numba_type(part) for part in result])
    return LanesType(result.dtype) if isinstance(result, Lanes) else from_dtype(result.dtype)
