"""Sixteen numbers at a time: a SIMD value for Numba loops.

LLVM's auto-vectoriser leaves the end of every row to scalar code, and halves its width in a loop
that mixes float32 with float64, so the kernels spell their vectors out. LLVM maps them to
whatever registers the CPU has. A function marked `lanewise` is ordinary arithmetic on `Lanes`;
it runs once, at compile time, and leaves its instructions in the loop that calls it.
"""

import inspect
import operator
from collections.abc import Callable, Iterable
from functools import partialmethod
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.types.containers import Tuple
from numba.core.types.misc import unliteral
from numba.extending import intrinsic, models, register_model
from numba.np.numpy_support import as_dtype, from_dtype

from ..._util.dtypes import BOOL, DType

LANES = 16


def element_type(dtype: DType) -> Any:
    """The LLVM type of one lane."""
    if dtype.kind == "f":
        return {2: ir.HalfType(), 4: ir.FloatType(), 8: ir.DoubleType()}[dtype.itemsize]
    return ir.IntType(1 if dtype == BOOL else 8 * dtype.itemsize)


def vector_type(dtype: DType) -> Any:
    """The LLVM type of all lanes."""
    return ir.VectorType(element_type(dtype), LANES)


def lane_numbers(lanes: Iterable[int]) -> Any:
    """The constant that tells a shuffle where each lane comes from."""
    return ir.Constant(vector_type(np.dtype(np.int32)), list(lanes))


class Lanes:
    """A vector while it is being compiled. A right operand takes the left one's dtype."""

    def __init__(self, builder: Any, value: Any, dtype: DType) -> None:
        self.builder, self.value, self.dtype = builder, value, dtype

    def like(self, other: Any) -> "Lanes":
        """Other lanes, a constant, or a list with a constant per lane, in this dtype."""
        if isinstance(other, Lanes):
            return other.astype(self.dtype)
        numbers = np.broadcast_to(np.asarray(other).astype(self.dtype), LANES).tolist()
        return self._with(ir.Constant(vector_type(self.dtype), numbers))

    def _with(self, value: Any, dtype: Any = None) -> "Lanes":
        return Lanes(self.builder, value, self.dtype if dtype is None else np.dtype(dtype))

    def _apply(self, float_op: str, signed_op: str, unsigned_op: str, other: Any) -> "Lanes":
        name = {"f": float_op, "i": signed_op}.get(self.dtype.kind, unsigned_op)
        return self._with(getattr(self.builder, name)(self.value, self.like(other).value))

    def _compare(self, symbol: str, other: Any) -> "Lanes":
        float_op = "fcmp_unordered" if symbol == "!=" else "fcmp_ordered"
        name = {"f": float_op, "i": "icmp_signed"}.get(self.dtype.kind, "icmp_unsigned")
        return self._with(
            getattr(self.builder, name)(symbol, self.value, self.like(other).value), BOOL
        )

    __add__: Any = partialmethod(_apply, "fadd", "add", "add")
    __sub__: Any = partialmethod(_apply, "fsub", "sub", "sub")
    __mul__: Any = partialmethod(_apply, "fmul", "mul", "mul")
    __truediv__: Any = partialmethod(_apply, "fdiv", "", "")
    __and__: Any = partialmethod(_apply, "", "and_", "and_")
    __or__: Any = partialmethod(_apply, "", "or_", "or_")
    __lshift__: Any = partialmethod(_apply, "", "shl", "shl")
    __rshift__: Any = partialmethod(_apply, "", "ashr", "lshr")
    __lt__: Any = partialmethod(_compare, "<")
    __gt__: Any = partialmethod(_compare, ">")
    __eq__: Any = partialmethod(_compare, "==")
    __ne__: Any = partialmethod(_compare, "!=")

    def __neg__(self) -> "Lanes":
        return self._with(self.builder.fneg(self.value))

    def __abs__(self) -> "Lanes":
        return self._call("fabs")

    def fma(self, factor: Any, addend: Any) -> "Lanes":
        """self * factor + addend, in one instruction where the CPU has it."""
        return self._call("fmuladd", factor, addend)

    def negative(self) -> "Lanes":
        """Where a float's sign bit is set, which costs no comparison."""
        return self.view(f"i{self.dtype.itemsize}") < 0

    def any(self) -> "Lanes":
        """Whether any lane of a mask is set. Only good as a function's result."""
        bits = self.builder.bitcast(self.value, ir.IntType(LANES))
        return self._with(self.builder.icmp_unsigned("!=", bits, bits.type(0)))

    def _call(self, name: str, *others: Any) -> "Lanes":
        operands = [self.value, *(self.like(other).value for other in others)]
        signature = ir.FunctionType(self.value.type, [self.value.type] * len(operands))
        symbol = f"llvm.{name}.v{LANES}f{8 * self.dtype.itemsize}"
        function = cgutils.get_or_insert_function(self.builder.module, signature, symbol)
        return self._with(self.builder.call(function, operands))

    def astype(self, dtype: Any) -> "Lanes":
        """The values in another dtype, converted as C converts them."""
        source, target = self.dtype, np.dtype(dtype)
        if source == target:
            return self
        if target == BOOL:
            return self != 0
        if source.kind == "f" and target.kind == "f":
            name = "fpext" if target.itemsize > source.itemsize else "fptrunc"
        elif source.kind == "f":
            whole = self.builder.fptosi(self.value, vector_type(np.dtype(np.int64)))
            return self._with(whole, np.int64).astype(target)
        elif target.kind == "f":
            name = "sitofp" if source.kind == "i" else "uitofp"
        elif element_type(target).width <= element_type(source).width:
            name = "trunc"
        else:
            name = "sext" if source.kind == "i" else "zext"
        return self._with(getattr(self.builder, name)(self.value, vector_type(target)), target)

    def view(self, dtype: Any) -> "Lanes":
        """The same bits as another dtype."""
        return self._with(self.builder.bitcast(self.value, vector_type(np.dtype(dtype))), dtype)

    def take(self, lanes: Any) -> "Lanes":
        """The lanes in another order."""
        return self._with(self.builder.shuffle_vector(self.value, self.value, lane_numbers(lanes)))

    def fold(
        self, combine: Callable[["Lanes", "Lanes"], "Lanes"], first: int = 0, step: int = 1
    ) -> "Lanes":
        """Lanes first::step, combined pairwise into one number. Only good as a final result."""
        folded, distance = self, LANES
        while (distance := distance // 2) >= step:
            folded = combine(folded, folded.take(lane ^ distance for lane in range(LANES)))
        return folded._with(self.builder.extract_element(folded.value, cgutils.int32_t(first)))


def where(mask: Lanes, chosen: Any, otherwise: Any) -> Lanes:
    """np.where. One of the two choices may be a constant."""
    model = chosen if isinstance(chosen, Lanes) else otherwise
    value = mask.builder.select(mask.value, model.like(chosen).value, model.like(otherwise).value)
    return Lanes(mask.builder, value, model.dtype)


def maximum(a: Lanes, b: Any) -> Lanes:
    """The larger one, and `b` if either is NaN."""
    return where(a > b, a, b)


def minimum(a: Lanes, b: Any) -> Lanes:
    """The smaller one, and `b` if either is NaN."""
    return where(a < b, a, b)


class LanesType(types.Type):
    """What Numba calls a vector."""

    def __init__(self, dtype: DType) -> None:
        self.dtype = dtype
        super().__init__(f"{dtype}x{LANES}")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: LanesType) -> None:
        super().__init__(manager, lanes, vector_type(lanes.dtype))


def lanes_of(builder: Any, numba_type: Any, value: Any) -> Lanes:
    """Wrap a compiled value. A number is copied to every lane."""
    if isinstance(numba_type, LanesType):
        return Lanes(builder, value, numba_type.dtype)
    dtype = as_dtype(unliteral(numba_type))
    first = builder.insert_element(vector_type(dtype)(ir.Undefined), value, cgutils.int32_t(0))
    return Lanes(builder, first, dtype).take([0] * LANES)


def lanewise(function: Callable[..., Any]) -> Any:
    """Make a function from `Lanes` to `Lanes`, or to a tuple of them, callable from a loop."""

    def type_call(typing: Any, *arguments: Any) -> Any:
        def trace(builder: Any, values: Any) -> Any:
            return function(*map(lanes_of, [builder] * len(values), arguments, values))

        def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            result = trace(builder, values)
            if isinstance(result, Lanes):
                return result.value
            return context.make_tuple(builder, signature.return_type, [r.value for r in result])

        # A dry run in a throwaway function tells the result's type.
        header = ir.FunctionType(ir.VoidType(), [_llvm_type(a) for a in arguments])
        dry = ir.Function(ir.Module(), header, "dry")
        return _numba_type(trace(ir.IRBuilder(dry.append_basic_block()), dry.args))(
            *arguments
        ), build

    names = ["typing", *inspect.signature(function).parameters]
    parameters = [inspect.Parameter(n, inspect.Parameter.POSITIONAL_OR_KEYWORD) for n in names]
    type_call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return intrinsic(type_call)


def _llvm_type(numba_type: Any) -> Any:
    if isinstance(numba_type, LanesType):
        return vector_type(numba_type.dtype)
    return element_type(as_dtype(unliteral(numba_type)))


def _numba_type(result: Any) -> Any:
    if not isinstance(result, Lanes):
        return Tuple([_numba_type(part) for part in result])
    is_vector = isinstance(result.value.type, ir.VectorType)
    return LanesType(result.dtype) if is_vector else from_dtype(result.dtype)


add = lanewise(lambda a, b: a + b)
add_up = lanewise(lambda a: a.fold(operator.add))
filled = lanewise(lambda like, value: like.like(value))
widened = lanewise(lambda a: a.astype(np.float64 if a.dtype.kind == "f" else a.dtype))
any_differ = lanewise(lambda a, b: (a != b).any())
