"""Move lanes between a loop and arrays of any dtype and stride."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic
from numba.np.numpy_support import from_dtype
from numpy.lib.stride_tricks import as_strided

from ..._util.dtypes import Array
from .access import Access, at_least, computed_in, dtype_of, equals
from .halves import BFLOAT16_BITS, FLOAT16_BITS
from .jit import helper
from .lanes import LANES, LanesType, lanes_of, vector_type, where

BLOCK = 2048  # The length of a scratch array.

_RECORDS = {"e": FLOAT16_BITS, "E": BFLOAT16_BITS}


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


@intrinsic
def zeros(typing: Any, like: Any) -> Any:
    """Lanes of zeros, in the dtype that arithmetic on this array's elements uses."""
    dtype = computed_in(dtype_of(like))
    return LanesType(dtype)(like), lambda *_: vector_type(dtype)(None)


@intrinsic
def load(typing: Any, memory: Any, start: Any, step: Any, count: Any, like: Any, fill: Any) -> Any:
    """Up to `count` >= 1 elements, `step` apart, cast to `like`'s dtype. Spare lanes get `fill`."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        source, (start, step, count) = Access(context, builder, memory, args[0]), args[1:4]
        result = cgutils.alloca_once(builder, vector_type(signature.return_type.dtype))
        with builder.if_else(at_least(builder, count, LANES), likely=True) as (whole, partial):
            with whole:
                builder.store(
                    source.decode(source.read_whole(start, step), dtype_of(like)).value, result
                )
            with partial:
                lanes = source.decode(source.read_some(start, step, count), dtype_of(like))
                used = lanes_of(builder, types.int32, builder.trunc(count, cgutils.int32_t))
                filled = where(used > list(range(LANES)), lanes, lanes_of(builder, fill, args[5]))
                builder.store(filled.value, result)
        return builder.load(result)

    index = types.int64
    return LanesType(computed_in(dtype_of(like)))(memory, index, index, index, like, fill), build


@intrinsic
def store(typing: Any, memory: Any, start: Any, step: Any, count: Any, lanes: Any) -> Any:
    """Write up to `count` lanes, `step` apart, cast or rounded to the array's dtype."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        target, (start, step, count) = Access(context, builder, memory, args[0]), args[1:4]
        raw = target.encode(lanes_of(builder, lanes, args[4]))
        is_run = builder.and_(equals(builder, step, 1), at_least(builder, count, LANES))
        with builder.if_else(is_run, likely=True) as (whole, partial):
            with whole:
                target.write(start, raw)
            with partial:
                target.write_some(start, step, count, raw)

    return types.void(memory, types.int64, types.int64, types.int64, lanes), build


@intrinsic
def read_as(typing: Any, array: Any, start: Any, like: Any) -> Any:
    """array[start : start + LANES], which all have to exist, cast to `like`'s dtype."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        source = Access(context, builder, array, args[0])
        return source.decode(source.read(args[1]), dtype_of(like)).value

    return LanesType(computed_in(dtype_of(like)))(array, types.int64, like), build


@helper
def read(array: Array, start: int) -> Any:
    """array[start : start + LANES], which all have to exist."""
    return read_as(array, start, array)


@intrinsic
def write(typing: Any, array: Any, start: Any, lanes: Any) -> Any:
    """array[start : start + LANES] = lanes, which all have to exist."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        target = Access(context, builder, array, args[0])
        target.write(args[1], target.encode(lanes_of(builder, lanes, args[2])))

    return types.void(array, types.int64, lanes), build


@intrinsic
def gather(typing: Any, memory: Any, base: Any, offsets: Any, start: Any) -> Any:
    """memory[base + offsets[start : start + LANES]]."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        source, table = (Access(context, builder, signature.args[i], args[i]) for i in (0, 2))
        places = [table.pointer_to(builder.add(args[3], args[3].type(n))) for n in range(LANES)]
        raw = source.pick([builder.add(args[1], builder.load(place)) for place in places])
        return source.decode(raw, source.dtype).value

    result = LanesType(computed_in(dtype_of(memory)))
    return result(memory, types.int64, offsets, types.int64), build


@intrinsic
def broadcast(typing: Any, memory: Any, index: Any) -> Any:
    """memory[index] in every lane."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        source = Access(context, builder, memory, args[0])
        return source.decode(source.pick([args[1]] * LANES), source.dtype).value

    return LanesType(computed_in(dtype_of(memory)))(memory, types.int64), build


@intrinsic
def prefetch(typing: Any, memory: Any, index: Any) -> Any:
    """Start to bring memory[index] into the cache. Any index is safe, as nothing is read."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        place = builder.gep(Access(context, builder, memory, args[0]).data, [args[1]])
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
