"""Emit vector loads and stores for arrays of any dtype and stride."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Self

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numpy.lib.stride_tricks import as_strided

from ..._util.dtypes import BOOL, FLOAT32, INT64, Array, DType
from .control import Variable, branch, loop
from .halves import BFLOAT16_BITS, FLOAT16_BITS, narrow, widen
from .lanes import LANES, Lanes, Value, part_type, parts_of, where

_CACHE_LINE = 64  # Bytes.

_RECORDS = {"e": FLOAT16_BITS, "E": BFLOAT16_BITS}
_STORED_AS: dict[DType, DType] = {
    FLOAT16_BITS: np.dtype("u2"),
    BFLOAT16_BITS: np.dtype("u2"),
    BOOL: np.dtype("u1"),
}


def typed(array: Array) -> Array:
    """Return a view that Numba accepts, which has no 16-bit floats."""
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


@lru_cache
def example_of(dtype: DType) -> Array:
    """Return an empty array, which is how a dtype is passed to a kernel."""
    return typed(np.empty(0, dtype))


def computed_in(dtype: DType) -> DType:
    """The dtype of the lanes that hold elements of this one."""
    if dtype in (FLOAT16_BITS, BFLOAT16_BITS):
        return FLOAT32
    return dtype if dtype.kind in "fc" else INT64


@dataclass(frozen=True, eq=False)
class Memory:
    """A 1-d array in the emitted code. Accesses are bounds-checked when Numba's own are."""

    data: ir.Value
    size: Value
    dtype: DType
    read_as: DType  # Elements are cast to this, and then widened for arithmetic.
    checker: Any = None  # Numba's context, if it checks bounds.

    def on_stack(self, size: int, dtype: DType) -> Self:
        """A new array, uninitialised.

        It belongs in an entry point, never in a `helper`. Numba compiles a helper alone before it
        inlines it, and LLVM then lets stack arrays share a slot without recording the stricter
        alignment. The second compile misaligns the slot, and a vector store to it segfaults.
        """
        builder, stored = self.size.builder, _STORED_AS.get(dtype, dtype)
        data = cgutils.alloca_once(builder, part_type(stored), size * parts_of(dtype))
        data.align = _CACHE_LINE
        return replace(self, data=data, size=self.size.like(size), dtype=dtype, read_as=dtype)

    def cast_like(self, other: Self) -> Self:
        """The same array, read as if it had first been cast to the other's dtype."""
        return replace(self, read_as=other.dtype)

    def zeros(self) -> Lanes:
        """Lanes of zeros, in the dtype that reading gives."""
        return Lanes.full(self.size.builder, 0, computed_in(self.read_as))

    def __getitem__(self, index: Value | int) -> Value:
        builder = self.size.builder
        return Value(builder, builder.load(self._pointer(self.size.like(index))), self.dtype)

    def __setitem__(self, index: Value, value: Value) -> None:
        self.size.builder.store(value.astype(self.dtype).llvm, self._pointer(index))

    def read(self, start: Value) -> Lanes:
        """array[start : start + LANES], which all have to exist."""
        return self._decode(self._read(start))

    def write(self, start: Value, lanes: Lanes) -> None:
        """array[start : start + LANES] = lanes, cast or rounded to the array's dtype."""
        self._write(start, self._encode(lanes))

    def gather(self, indices: list[Value]) -> Lanes:
        """array[indices]."""
        return self._decode(self._gather(indices))

    def read_columns(self, start: Value, columns: int) -> list[Lanes]:
        """array[start:].reshape(-1, columns)[:LANES].T, picked out of whole vectors."""
        return [self._decode(self._read_column(start, columns, n)) for n in range(columns)]

    def load(self, start: Value, step: Value, count: Value) -> Lanes:
        """Up to `count` >= 1 elements, `step` apart. The spare lanes hold anything."""
        room = self.size - start  # Where the array goes on, reading past a short run is quickest.

        def all_lanes() -> Lanes:
            return self._gather([start + step * lane for lane in range(LANES)])

        def some_lanes() -> Lanes:
            stored = Variable(Lanes.full(start.builder, 0, self._stored))
            for lane in loop(0, count):
                stored.value = self._insert(stored.value, lane, start + step * lane)
            return stored.value

        def one_by_one() -> Lanes:
            return branch(count >= LANES, all_lanes, some_lanes)

        def strided() -> Lanes:
            every_other = (step == 2) & (room >= 2 * LANES)
            return branch(every_other, lambda: self._read_column(start, 2, 0), one_by_one)

        adjacent = (step == 1) & (room >= LANES)
        return self._decode(branch(adjacent, lambda: self._read(start), strided))

    def store(self, start: Value, step: Value, count: Value, lanes: Lanes) -> None:
        """Write up to `count` lanes, `step` apart."""
        builder, stored, parts = start.builder, self._encode(lanes), parts_of(self.dtype)

        def put(lane: Value) -> None:
            for part in range(parts):
                number = builder.extract_element(stored.llvm, (lane * parts + part).llvm)
                builder.store(number, self._pointer(start + lane * step, part))

        with builder.if_then(((count >= LANES) & (step == 1)).llvm, likely=True):
            self._write(start, stored)
        with builder.if_then(((count >= LANES) & (step != 1)).llvm):
            for n in range(LANES):
                put(start.like(n))
        for lane in loop(0, where(count < LANES, count, 0)):
            put(lane)

    def prefetch(self, index: Value) -> None:
        """Start to bring array[index] into the cache. Any index is safe, as nothing is read."""
        builder, unchecked = index.builder, replace(self, checker=None)
        header = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        hint = cgutils.get_or_insert_function(builder.module, header, "llvm.prefetch.p0")
        address = builder.bitcast(unchecked._pointer(index), cgutils.voidptr_t)
        data_to_read_soon = map(cgutils.int32_t, (0, 3, 1))
        builder.call(hint, [address, *data_to_read_soon])

    @property
    def _stored(self) -> DType:
        return _STORED_AS.get(self.dtype, self.dtype)

    def _pointer(self, index: Value, part: int = 0) -> ir.Value:
        builder = index.builder
        if self.checker:
            cgutils.do_boundscheck(self.checker, builder, index.llvm, self.size.llvm)
        data = builder.bitcast(self.data, part_type(self._stored).as_pointer())
        return builder.gep(data, [(index * parts_of(self.dtype) + part).llvm])

    def _vector_pointer(self, start: Value) -> ir.Value:
        if self.checker:
            self._pointer(start + (LANES - 1))
        vector = Lanes.llvm_type(self._stored)
        return start.builder.bitcast(self._pointer(start), vector.as_pointer())

    def _read(self, start: Value) -> Lanes:
        vector = start.builder.load(self._vector_pointer(start), align=1)
        return Lanes(start.builder, vector, self._stored)

    def _read_column(self, start: Value, columns: int, column: int) -> Lanes:
        picked = Lanes.full(start.builder, 0, self._stored)
        for first in range(0, columns * LANES, LANES):
            places = [columns * lane + column - first for lane in range(LANES)]
            order = [LANES + p if 0 <= p < LANES else lane for lane, p in enumerate(places)]
            picked = picked.take(order, then=self._read(start + first))
        return picked

    def _write(self, start: Value, stored: Lanes) -> None:
        start.builder.store(stored.llvm, self._vector_pointer(start), align=1)

    def _insert(self, stored: Lanes, lane: Value, index: Value) -> Lanes:
        builder, vector, parts = lane.builder, stored.llvm, parts_of(self.dtype)
        for part in range(parts):
            number = builder.load(self._pointer(index, part), align=1)
            vector = builder.insert_element(vector, number, (lane * parts + part).llvm)
        return Lanes(builder, vector, self._stored)

    def _gather(self, indices: list[Value]) -> Lanes:
        stored = Lanes.full(self.size.builder, 0, self._stored)
        for lane, index in enumerate(indices):
            stored = self._insert(stored, index.like(lane), index)
        return stored

    def _decode(self, stored: Lanes) -> Lanes:
        lanes = widen(stored, self.dtype)
        if self.read_as != self.dtype:
            lanes = widen(narrow(lanes, self.read_as), self.read_as)
        return lanes.astype(computed_in(self.read_as))

    def _encode(self, lanes: Lanes) -> Lanes:
        return narrow(lanes, self.dtype).astype(self._stored)
