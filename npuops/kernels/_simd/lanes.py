"""Symbolic numbers for code generation: a scalar `Value`, and `Lanes`, a SIMD vector of sixteen.

Arithmetic on them computes nothing. It emits the LLVM instruction, so a formula that is written
as ordinary Python becomes vector code, in whatever registers the CPU has. The kernels spell their
vectors out because LLVM's auto-vectoriser leaves the end of every row to scalar code, and halves
its width in a loop that mixes float32 with float64.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, Self, TypeAlias, TypeVar

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numpy.typing import DTypeLike

from ..._util.dtypes import BOOL, INT64, DType

LANES = 16

Operand: TypeAlias = "Value | float | list[int]"  # A list has a constant for each lane.
SomeValue = TypeVar("SomeValue", bound="Value")

_INSTRUCTIONS = {  # For floats, signed integers and unsigned integers.
    "+": ("fadd", "add", "add"),
    "-": ("fsub", "sub", "sub"),
    "*": ("fmul", "mul", "mul"),
    "/": ("fdiv", "sdiv", "udiv"),
    "%": ("frem", "srem", "urem"),
    "&": (None, "and_", "and_"),
    "|": (None, "or_", "or_"),
    "<<": (None, "shl", "shl"),
    ">>": (None, "ashr", "lshr"),
}
_FLOAT_TYPES = {2: ir.HalfType(), 4: ir.FloatType(), 8: ir.DoubleType()}


def parts_of(dtype: DType) -> int:
    """Return the number of real numbers in an element: two if it is complex."""
    return 2 if dtype.kind == "c" else 1


def part_type(dtype: DType) -> ir.Type:
    """The LLVM type of one such number."""
    if dtype.kind in "fc":
        return _FLOAT_TYPES[dtype.itemsize // parts_of(dtype)]
    return ir.IntType(1 if dtype == BOOL else 8 * dtype.itemsize)


class Value:
    """One number. Unlike in NumPy, the right operand takes the dtype of the left one."""

    def __init__(self, builder: ir.IRBuilder, llvm: ir.Value, dtype: DTypeLike) -> None:
        self.builder, self.llvm = builder, llvm
        self.dtype: DType = np.dtype(dtype)

    @staticmethod
    def llvm_type(dtype: DType) -> ir.Type:
        return part_type(dtype)

    def like(self, other: Operand) -> Self:
        """A constant or another value, in the dtype of this one."""
        if isinstance(other, Value):
            return self._new(other.astype(self.dtype).llvm)
        return self._new(self.llvm.type(other))

    def astype(self, dtype: DTypeLike) -> Self:
        """The value in another dtype, converted as C converts it."""
        source, target = self.dtype, np.dtype(dtype)
        if source == target:
            return self
        if target == BOOL:
            return self._compare("!=", 0)
        if source.kind == "f" and target.kind == "f":
            name = "fpext" if target.itemsize > source.itemsize else "fptrunc"
        elif source.kind == "f":
            whole = self.builder.fptosi(self.llvm, self.llvm_type(INT64))
            return self._new(whole, INT64).astype(target)
        elif target.kind == "f":
            name = "sitofp" if source.kind == "i" else "uitofp"
        elif part_type(target).width <= part_type(source).width:
            name = "trunc"
        else:
            name = "sext" if source.kind == "i" else "zext"
        return self._new(getattr(self.builder, name)(self.llvm, self.llvm_type(target)), target)

    def view(self, dtype: DTypeLike) -> Self:
        """The same bits as another dtype."""
        return self._new(self.builder.bitcast(self.llvm, self.llvm_type(np.dtype(dtype))), dtype)

    def __add__(self, other: Operand) -> Self:
        return self._apply("+", other)

    def __sub__(self, other: Operand) -> Self:
        return self._apply("-", other)

    def __mul__(self, other: Operand) -> Self:
        return self._apply("*", other)

    def __truediv__(self, other: Operand) -> Self:
        return self._apply("/", other)

    def __rtruediv__(self, other: float) -> Self:
        return self.like(other) / self

    def __floordiv__(self, other: Operand) -> Self:
        """For integers that are not negative, as `%` is."""
        return self._apply("/", other)

    def __mod__(self, other: Operand) -> Self:
        return self._apply("%", other)

    def __and__(self, other: Operand) -> Self:
        return self._apply("&", other)

    def __or__(self, other: Operand) -> Self:
        return self._apply("|", other)

    def __lshift__(self, other: Operand) -> Self:
        return self._apply("<<", other)

    def __rshift__(self, other: Operand) -> Self:
        return self._apply(">>", other)

    def __invert__(self) -> Self:
        return self._new(self.builder.not_(self.llvm))

    def __neg__(self) -> Self:
        return self._new(self.builder.fneg(self.llvm))

    def __lt__(self, other: Operand) -> Self:
        return self._compare("<", other)

    def __gt__(self, other: Operand) -> Self:
        return self._compare(">", other)

    def __ge__(self, other: Operand) -> Self:
        return self._compare(">=", other)

    def __eq__(self, other: Operand) -> Self:  # type: ignore[override]
        return self._compare("==", other)

    def __ne__(self, other: Operand) -> Self:  # type: ignore[override]
        return self._compare("!=", other)

    def __bool__(self) -> bool:
        raise TypeError("a value is unknown while it is being compiled; choose with `where`")

    def _new(self, llvm: ir.Value, dtype: DTypeLike | None = None) -> Self:
        return type(self)(self.builder, llvm, self.dtype if dtype is None else dtype)

    def _apply(self, symbol: str, other: Operand) -> Self:
        for_floats, signed, unsigned = _INSTRUCTIONS[symbol]
        name = {"f": for_floats, "c": for_floats, "i": signed}.get(self.dtype.kind, unsigned)
        if name is None or (self.dtype.kind == "c" and symbol not in "+-"):
            raise TypeError(f"no instruction does {symbol} on {self.dtype}")
        return self._new(getattr(self.builder, name)(self.llvm, self.like(other).llvm))

    def _compare(self, symbol: str, other: Operand) -> Self:
        for_floats = "fcmp_unordered" if symbol == "!=" else "fcmp_ordered"  # NaN equals nothing.
        name = {"f": for_floats, "i": "icmp_signed"}.get(self.dtype.kind, "icmp_unsigned")
        return self._new(
            getattr(self.builder, name)(symbol, self.llvm, self.like(other).llvm), BOOL
        )


class Lanes(Value):
    """LANES numbers. Complex ones lie as in memory, each real part before its imaginary part."""

    @staticmethod
    def llvm_type(dtype: DType) -> ir.Type:
        return ir.VectorType(part_type(dtype), LANES * parts_of(dtype))

    @classmethod
    def full(cls, builder: ir.IRBuilder, constant: float | list[int], dtype: DType) -> Self:
        """As np.full."""
        numbers = np.full(LANES, constant).astype(dtype)
        parts = numbers.view(numbers.real.dtype).tolist()
        return cls(builder, ir.Constant(cls.llvm_type(dtype), parts), dtype)

    @classmethod
    def repeat(cls, value: Value) -> Self:
        """One number in every lane."""
        blank = cls.llvm_type(value.dtype)(ir.Undefined)
        first = value.builder.insert_element(blank, value.llvm, cgutils.int32_t(0))
        return cls(value.builder, first, value.dtype).take([0] * LANES)

    def like(self, other: Operand) -> Self:
        if not isinstance(other, Value):
            return self.full(self.builder, other, self.dtype)
        converted = other.astype(self.dtype)
        return self._new(converted.llvm) if isinstance(other, Lanes) else self.repeat(converted)

    def astype(self, dtype: DTypeLike) -> Self:
        target: DType = np.dtype(dtype)
        if self.dtype == target or "c" not in (self.dtype.kind, target.kind):
            return super().astype(target)
        if target == BOOL:
            return self.real.astype(BOOL) | self.imag.astype(BOOL)
        if target.kind != "c":
            return self.real.astype(target)
        if self.dtype.kind == "c":
            resize = self.builder.fpext if target > self.dtype else self.builder.fptrunc
            return self._new(resize(self.llvm, self.llvm_type(target)), target)
        return self.astype(np.finfo(target).dtype).with_imag(0)

    def widen(self) -> Self:
        """The values with 64 bits, or 64 for each part."""
        return self.astype(np.promote_types(self.dtype, "f8" if self.dtype.kind in "fc" else "i8"))

    @property
    def real(self) -> Self:
        return self._shuffle(self, range(0, 2 * LANES, 2), np.finfo(self.dtype).dtype)

    @property
    def imag(self) -> Self:
        return self._shuffle(self, range(1, 2 * LANES, 2), np.finfo(self.dtype).dtype)

    def with_imag(self, imag: Operand) -> Self:
        """The complex numbers that have these real parts."""
        pairs = [part for lane in range(LANES) for part in (lane, LANES + lane)]
        return self._shuffle(self.like(imag), pairs, np.promote_types(self.dtype, "c8"))

    def __abs__(self) -> Self:
        return self._call("fabs")

    def fma(self, factor: Operand, addend: Operand) -> Self:
        """self * factor + addend, fused into one instruction where the CPU has it."""
        return self._call("fmuladd", factor, addend)

    def signbit(self) -> Self:
        """As np.signbit."""
        return self.view(f"i{self.dtype.itemsize}") < 0

    def any(self) -> Value:
        """Whether any lane of a mask is set."""
        bits = self.builder.bitcast(self.llvm, ir.IntType(LANES))
        return Value(self.builder, bits, f"u{LANES // 8}").astype(BOOL)

    def lane(self, index: Value | int) -> Value:
        """The real number in one lane."""
        position = index.llvm if isinstance(index, Value) else cgutils.int32_t(index)
        return Value(self.builder, self.builder.extract_element(self.llvm, position), self.dtype)

    def take(self, lanes: Iterable[int], then: Self | None = None) -> Self:
        """The lanes in another order. Those of `then` are numbered from LANES."""
        count = parts_of(self.dtype)
        parts = [count * lane + part for lane in lanes for part in range(count)]
        return self._shuffle(self if then is None else then, parts, self.dtype)

    def reduce(self, merge: Callable[[Self, Self], Self]) -> Self:
        """All lanes merged in pairs. Every lane gets the result."""
        merged, distance = self, LANES // 2
        while distance:
            merged = merge(merged, merged.take(lane ^ distance for lane in range(LANES)))
            distance //= 2
        return merged.take([0] * LANES)

    def _shuffle(self, other: Self, parts: Iterable[int], dtype: DType) -> Self:
        order = list(parts)
        mask = ir.Constant(ir.VectorType(cgutils.int32_t, len(order)), order)
        return self._new(self.builder.shuffle_vector(self.llvm, other.llvm, mask), dtype)

    def _call(self, name: str, *others: Operand) -> Self:
        operands = [self.llvm, *(self.like(other).llvm for other in others)]
        signature = ir.FunctionType(self.llvm.type, [self.llvm.type] * len(operands))
        symbol = f"llvm.{name}.v{LANES}f{8 * self.dtype.itemsize}"
        function = cgutils.get_or_insert_function(self.builder.module, signature, symbol)
        return self._new(self.builder.call(function, operands))


def where(mask: Value, chosen: SomeValue | float, otherwise: SomeValue | float) -> SomeValue:
    """As np.where. One of the two choices may be a constant."""
    model: Any = chosen if isinstance(chosen, Value) else otherwise
    if model.dtype.kind == "c" and isinstance(mask, Lanes):
        mask = mask._shuffle(mask, np.repeat(range(LANES), 2).tolist(), BOOL)
    choices = model.like(chosen).llvm, model.like(otherwise).llvm
    return model._new(mask.builder.select(mask.llvm, *choices))


def maximum(a: SomeValue | float, b: SomeValue | float) -> SomeValue:
    """The larger one. Unlike np.maximum, it gives `b` if either is NaN."""
    return where(a > b, a, b)  # type: ignore[arg-type]


def minimum(a: SomeValue | float, b: SomeValue | float) -> SomeValue:
    """The smaller one. Unlike np.minimum, it gives `b` if either is NaN."""
    return where(a < b, a, b)  # type: ignore[arg-type]


def first_lanes(count: Value) -> Lanes:
    """The mask of the first `count` lanes."""
    return Lanes.full(count.builder, list(range(LANES)), np.dtype(np.int32)) < count
