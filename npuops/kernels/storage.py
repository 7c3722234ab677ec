"""Move lanes between a loop and arrays of any dtype and stride."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic
from numba.np.numpy_support import as_dtype, from_dtype
from numpy.lib.stride_tricks import as_strided

from ..dtypes import BOOL, FLOAT32, INT64, Array, DType
from .halves import BFLOAT16_BITS, FLOAT16_BITS, narrow, widen
from .lanes import LANES, Lanes, LanesType, lane_numbers, lanes_of, vector_type, where

BLOCK = 2048  # The length of a scratch array.

_RECORDS = {"e": FLOAT16_BITS, "E": BFLOAT16_BITS}
_IN_MEMORY: dict[DType, DType] = {
    FLOAT16_BITS: np.dtype("u2"),
    BFLOAT16_BITS: np.dtype("u2"),
    BOOL: np.dtype("u1"),
}


def typed(array: Array) -> Array:
    """The same memory, with a dtype that Numba accepts."""
    record = _RECORDS.get(array.dtype.char)
    return array if record is None else array.view(record)


def memory_of(array: Array) -> Array:
    """A read-only 1-d view from the array's lowest address to its highest. Nothing is copied."""
    if array.flags.forc:
        flat = array.ravel("K")
        flat.setflags(False)  # type: ignore[call-arg]  # Twice as quick as by keyword.
        return typed(flat)
    ascending = typed(array)[tuple(slice(None, None, -1 if s < 0 else 1) for s in array.strides)]
    span = sum((n - 1) * s for n, s in zip(array.shape, ascending.strides, strict=True))
    return as_strided(ascending, (span // array.itemsize + 1,), (array.itemsize,), writeable=False)


def _dtype_of(numba_type: Any) -> DType:
    """The dtype of an array's elements, or of lanes."""
    if isinstance(numba_type, LanesType):
        return numba_type.dtype
    if isinstance(numba_type.dtype, types.Record):
        return FLOAT16_BITS if "float16" in numba_type.dtype.fields else BFLOAT16_BITS
    return as_dtype(numba_type.dtype)


class _Access:
    """Emits reads and writes of one array. They are bounds-checked when Numba's own are."""

    def __init__(self, context: Any, builder: Any, array_type: Any, value: Any) -> None:
        self.context, self.builder = context, builder
        self.dtype = _dtype_of(array_type)
        self.raw = _IN_MEMORY.get(self.dtype, self.dtype)
        self.vector = vector_type(self.raw)
        array = context.make_array(array_type)(context, builder, value)
        self.data = builder.bitcast(array.data, self.vector.element.as_pointer())
        self.size = array.nitems

    def pointer_to(self, index: Any, count: int = 1) -> Any:
        if self.context.enable_boundscheck:
            for end in (index, self.builder.add(index, index.type(count - 1))):
                cgutils.do_boundscheck(self.context, self.builder, end, self.size)
        pointer = self.builder.gep(self.data, [index])
        return pointer if count == 1 else self.builder.bitcast(pointer, self.vector.as_pointer())

    def read(self, start: Any) -> Any:
        return self.builder.load(self.pointer_to(start, LANES), align=1)

    def pick(self, indices: list[Any]) -> Any:
        raw = self.vector(ir.Undefined)
        for lane, index in enumerate(indices):
            element = self.builder.load(self.pointer_to(index), align=1)
            raw = self.builder.insert_element(raw, element, cgutils.int32_t(lane))
        return raw

    def read_whole(self, start: Any, step: Any) -> Any:
        builder, raw = self.builder, cgutils.alloca_once(self.builder, self.vector)
        with builder.if_else(_is(builder, step, 1), likely=True) as (adjacent, apart):
            with adjacent:
                builder.store(self.read(start), raw)
            with apart, builder.if_else(_is(builder, step, 2)) as (alternate, scattered):
                with alternate:  # Every other element, as in one part of a complex array.
                    low, high = (
                        self.read(start),
                        self.read(builder.add(start, start.type(LANES - 1))),
                    )
                    evens = [*range(0, LANES, 2), *range(LANES + 1, 2 * LANES, 2)]
                    builder.store(builder.shuffle_vector(low, high, lane_numbers(evens)), raw)
                with scattered:
                    builder.store(
                        self.pick([self._at(start, step, step.type(n)) for n in range(LANES)]), raw
                    )
        return builder.load(raw)

    def read_some(self, start: Any, step: Any, count: Any) -> Any:
        builder, raw = self.builder, cgutils.alloca_once(self.builder, self.vector, zfill=True)
        # Reading on past a short run is the quickest, where the array goes on.
        roomy = _at_least(builder, builder.sub(self.size, start), LANES)
        with builder.if_else(builder.and_(_is(builder, step, 1), roomy), likely=True) as (
            at_once,
            singly,
        ):
            with at_once:
                builder.store(self.read(start), raw)
            with singly:
                spilled = cgutils.alloca_once(builder, self.vector, zfill=True)
                for in_array, in_lanes in self._each(start, step, count, spilled):
                    builder.store(builder.load(in_array, align=1), in_lanes)
                builder.store(builder.load(spilled), raw)
        return builder.load(raw)

    def write(self, start: Any, raw: Any) -> None:
        self.builder.store(raw, self.pointer_to(start, LANES), align=1)

    def write_some(self, start: Any, step: Any, count: Any, raw: Any) -> None:
        builder, spilled = self.builder, cgutils.alloca_once_value(self.builder, raw)
        count = builder.select(_at_least(builder, count, LANES), count.type(LANES), count)
        for in_array, in_lanes in self._each(start, step, count, spilled):
            builder.store(builder.load(in_lanes), in_array, align=1)

    def _at(self, start: Any, step: Any, lane: Any) -> Any:
        return self.builder.add(start, self.builder.mul(step, lane))

    def _each(self, start: Any, step: Any, count: Any, spilled: Any) -> Iterator[tuple[Any, Any]]:
        """Emit a loop over `count` lanes, with pointers to each in the array and in `spilled`."""
        lanes = self.builder.bitcast(spilled, self.data.type)
        with cgutils.for_range(self.builder, count) as lane:
            yield (
                self.pointer_to(self._at(start, step, lane.index)),
                self.builder.gep(lanes, [lane.index]),
            )

    def decode(self, raw: Any, like: DType) -> Lanes:
        """Stored lanes, cast to `like`, in the dtype that arithmetic on that uses."""
        lanes = widen(Lanes(self.builder, raw, self.raw), self.dtype)
        if like != self.dtype:
            lanes = widen(narrow(lanes, like), like)
        return lanes.astype(_computed_in(like))

    def encode(self, lanes: Lanes) -> Any:
        return narrow(lanes, self.dtype).astype(self.raw).value


def _computed_in(dtype: DType) -> DType:
    return {"f": dtype, "V": FLOAT32}.get(dtype.kind, INT64)


def _at_least(builder: Any, value: Any, limit: int) -> Any:
    return builder.icmp_signed(">=", value, value.type(limit))


def _is(builder: Any, value: Any, constant: int) -> Any:
    return builder.icmp_signed("==", value, value.type(constant))


@intrinsic
def zeros(typing: Any, like: Any) -> Any:
    """Lanes of zeros, in the dtype that arithmetic on this array's elements uses."""
    dtype = _computed_in(_dtype_of(like))
    return LanesType(dtype)(like), lambda *_: vector_type(dtype)(None)


@intrinsic
def load(typing: Any, memory: Any, start: Any, step: Any, count: Any, like: Any, fill: Any) -> Any:
    """Up to `count` >= 1 elements, `step` apart, cast to `like`'s dtype. Spare lanes get `fill`."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        source, (start, step, count) = _Access(context, builder, memory, args[0]), args[1:4]
        result = cgutils.alloca_once(builder, vector_type(signature.return_type.dtype))
        with builder.if_else(_at_least(builder, count, LANES), likely=True) as (whole, partial):
            with whole:
                builder.store(
                    source.decode(source.read_whole(start, step), _dtype_of(like)).value, result
                )
            with partial:
                lanes = source.decode(source.read_some(start, step, count), _dtype_of(like))
                used = lanes_of(builder, types.int32, builder.trunc(count, cgutils.int32_t))
                filled = where(used > list(range(LANES)), lanes, lanes_of(builder, fill, args[5]))
                builder.store(filled.value, result)
        return builder.load(result)

    index = types.int64
    return LanesType(_computed_in(_dtype_of(like)))(memory, index, index, index, like, fill), build


@intrinsic
def store(typing: Any, memory: Any, start: Any, step: Any, count: Any, lanes: Any) -> Any:
    """Write up to `count` lanes, `step` apart, cast or rounded to the array's dtype."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        target, (start, step, count) = _Access(context, builder, memory, args[0]), args[1:4]
        raw = target.encode(lanes_of(builder, lanes, args[4]))
        is_run = builder.and_(_is(builder, step, 1), _at_least(builder, count, LANES))
        with builder.if_else(is_run, likely=True) as (whole, partial):
            with whole:
                target.write(start, raw)
            with partial:
                target.write_some(start, step, count, raw)

    return types.void(memory, types.int64, types.int64, types.int64, lanes), build


@intrinsic
def read(typing: Any, array: Any, start: Any) -> Any:
    """array[start : start + LANES], from an array that is padded to hold them."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        source = _Access(context, builder, array, args[0])
        return source.decode(source.read(args[1]), source.dtype).value

    return LanesType(_computed_in(_dtype_of(array)))(array, types.int64), build


@intrinsic
def write(typing: Any, array: Any, start: Any, lanes: Any) -> Any:
    """array[start : start + LANES] = lanes, in an array that is padded to hold them."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        target = _Access(context, builder, array, args[0])
        target.write(args[1], target.encode(lanes_of(builder, lanes, args[2])))

    return types.void(array, types.int64, lanes), build


@intrinsic
def gather(typing: Any, memory: Any, base: Any, offsets: Any, start: Any) -> Any:
    """memory[base + offsets[start : start + LANES]]."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        source, table = (_Access(context, builder, signature.args[i], args[i]) for i in (0, 2))
        places = [table.pointer_to(builder.add(args[3], args[3].type(n))) for n in range(LANES)]
        raw = source.pick([builder.add(args[1], builder.load(place)) for place in places])
        return source.decode(raw, source.dtype).value

    result = LanesType(_computed_in(_dtype_of(memory)))
    return result(memory, types.int64, offsets, types.int64), build


@intrinsic
def broadcast(typing: Any, memory: Any, index: Any) -> Any:
    """memory[index] in every lane."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        source = _Access(context, builder, memory, args[0])
        return source.decode(source.pick([args[1]] * LANES), source.dtype).value

    return LanesType(_computed_in(_dtype_of(memory)))(memory, types.int64), build


@intrinsic
def prefetch(typing: Any, memory: Any, index: Any) -> Any:
    """Start to bring memory[index] into the cache. Any index is safe, as nothing is read."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        place = builder.gep(_Access(context, builder, memory, args[0]).data, [args[1]])
        header = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        hint = cgutils.get_or_insert_function(builder.module, header, "llvm.prefetch.p0")
        for_reading_soon = map(cgutils.int32_t, (0, 3, 1))
        builder.call(hint, [builder.bitcast(place, cgutils.voidptr_t), *for_reading_soon])

    return types.void(memory, types.int64), build


@intrinsic
def scratch(typing: Any, like: Any) -> Any:
    """BLOCK uninitialised elements of some lanes' dtype, on the calling function's stack."""
    array_type = types.Array(from_dtype(like.dtype), 1, "C")

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = cgutils.alloca_once(builder, vector_type(like.dtype).element, size=BLOCK)
        data.align = 64
        length, stride = (context.get_constant(types.intp, n) for n in (BLOCK, like.dtype.itemsize))
        array = context.make_array(array_type)(context, builder)
        context.populate_array(
            array, data=data, shape=[length], strides=[stride], itemsize=stride, meminfo=None
        )
        return array._getvalue()

    return array_type(like), build
