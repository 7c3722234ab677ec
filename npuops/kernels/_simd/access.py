"""The instructions that read and write lanes of one array. `storage` offers them to the loops."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.np.numpy_support import as_dtype

from ..._util.dtypes import BOOL, FLOAT32, INT64, DType
from .halves import BFLOAT16_BITS, FLOAT16_BITS, narrow, widen
from .lanes import LANES, Lanes, LanesType, lane_numbers, vector_type

_IN_MEMORY: dict[DType, DType] = {
    FLOAT16_BITS: np.dtype("u2"),
    BFLOAT16_BITS: np.dtype("u2"),
    BOOL: np.dtype("u1"),
}


def dtype_of(numba_type: Any) -> DType:
    """The dtype of an array's elements, or of lanes."""
    if isinstance(numba_type, LanesType):
        return numba_type.dtype
    if isinstance(numba_type.dtype, types.Record):
        return FLOAT16_BITS if "float16" in numba_type.dtype.fields else BFLOAT16_BITS
    return as_dtype(numba_type.dtype)


class Access:
    """Emits reads and writes of one array. They are bounds-checked when Numba's own are."""

    def __init__(self, context: Any, builder: Any, array_type: Any, value: Any) -> None:
        self.context, self.builder = context, builder
        self.dtype = dtype_of(array_type)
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
        with builder.if_else(equals(builder, step, 1), likely=True) as (adjacent, apart):
            with adjacent:
                builder.store(self.read(start), raw)
            with apart, builder.if_else(equals(builder, step, 2)) as (alternate, scattered):
                with alternate:
                    builder.store(self._read_alternate(start), raw)
                with scattered:
                    places = [self._at(start, step, step.type(lane)) for lane in range(LANES)]
                    builder.store(self.pick(places), raw)
        return builder.load(raw)

    def _read_alternate(self, start: Any) -> Any:
        """Every other element, as in one part of a complex array, from two overlapping reads."""
        low, high = self.read(start), self.read(self.builder.add(start, start.type(LANES - 1)))
        evens = [*range(0, LANES, 2), *range(LANES + 1, 2 * LANES, 2)]
        return self.builder.shuffle_vector(low, high, lane_numbers(evens))

    def read_some(self, start: Any, step: Any, count: Any) -> Any:
        builder, raw = self.builder, cgutils.alloca_once(self.builder, self.vector, zfill=True)
        # Reading on past a short run is the quickest, where the array goes on.
        roomy = at_least(builder, builder.sub(self.size, start), LANES)
        with builder.if_else(builder.and_(equals(builder, step, 1), roomy), likely=True) as (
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
        count = builder.select(at_least(builder, count, LANES), count.type(LANES), count)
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
        return lanes.astype(computed_in(like))

    def encode(self, lanes: Lanes) -> Any:
        return narrow(lanes, self.dtype).astype(self.raw).value


def computed_in(dtype: DType) -> DType:
    """The dtype of the lanes that hold elements of this one."""
    return {"f": dtype, "V": FLOAT32}.get(dtype.kind, INT64)


def at_least(builder: Any, value: Any, limit: int) -> Any:
    return builder.icmp_signed(">=", value, value.type(limit))


def equals(builder: Any, value: Any, constant: int) -> Any:
    return builder.icmp_signed("==", value, value.type(constant))
