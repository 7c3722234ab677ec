"""The input of a reduction's `step`: a run of values for each of up to LANES results."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self, TypeAlias

from .control import Variable, loop
from .lanes import LANES, Lanes, Value, first_lanes, where
from .memory import Memory

Merge: TypeAlias = Callable[[Lanes, Lanes], Lanes]

# Several accumulators hide the latency of a merge, and round less. A mapped block uses only one,
# since its arithmetic hides the latency and needs the registers.
_CHAINS = 4
_AHEAD = 4 * LANES  # Elements. Long arithmetic keeps the CPU from seeing the next loads in time.


@dataclass(frozen=True, eq=False)
class Block(ABC):
    """`depth` values, `step` apart, for each result. Lane j of a reduction is result j's."""

    x: Memory
    start: Value
    step: Value
    depth: Value
    term: Callable[..., Lanes] | None = field(default=None, kw_only=True)
    given: tuple[Lanes, ...] = field(default=(), kw_only=True)

    def map(self, term: Callable[..., Lanes], *given: Lanes) -> Self:
        """The block of `term(value, *given)`, where each of `given` has a lane for each result."""
        return replace(self, term=term, given=given)

    @abstractmethod
    def reduce(self, merge: Merge, identity: float) -> Lanes:
        """Reduce each result's values with `merge`, in no fixed order."""

    def _terms(self, values: Lanes, prefetch: Value) -> Lanes:
        if self.term is None:
            return values
        self.x.prefetch(prefetch)
        return self.term(values, *self.given)

    def _merge_vectors(
        self, merge: Merge, identity: float, count: Value, vector: Callable[[Value], Lanes]
    ) -> Lanes:
        """Merge `vector(i)` for i below `count`, lane by lane."""
        width = 1 if self.term else _CHAINS
        empty, in_chains = self.x.zeros().like(identity), count // width * width
        total, builder = Variable(empty), count.builder
        with builder.if_then((in_chains > 0).llvm):
            chains = [Variable(empty) for _ in range(width)]
            for i in loop(0, in_chains, width):
                for n, chain in enumerate(chains):
                    chain.value = merge(vector(i + n), chain.value)
            total.value = _pairwise(merge, [chain.value for chain in chains])
        for n in range(width - 1):
            with builder.if_then((count % width > n).llvm):
                total.value = merge(vector(in_chains + n), total.value)
        return total.value


@dataclass(frozen=True, eq=False)
class Across(Block):
    """The results lie side by side, so that a vector holds one value for each."""

    def reduce(self, merge: Merge, identity: float) -> Lanes:
        def vector(i: Value) -> Lanes:
            place = self.start + i * self.step
            return self._terms(self.x.read(place), prefetch=place + _AHEAD)

        return self._merge_vectors(merge, identity, self.depth, vector)


@dataclass(frozen=True, eq=False)
class Along(Block):
    """A vector holds values of one result. Each run is merged into a vector, and then its lanes."""

    results: Value
    result_step: Value

    def reduce(self, merge: Merge, identity: float) -> Lanes:
        totals = self.x.on_stack(LANES * LANES, self.x.zeros().dtype)
        arrays = [self.x.on_stack(LANES, lanes.dtype) for lanes in self.given]
        for array, lanes in zip(arrays, self.given, strict=True):
            array.write(self.start.like(0), lanes)

        def each_run(condition: Value, merge_run: Callable[[Along], Lanes]) -> None:
            for j in loop(0, where(condition, self.results, 0)):
                given = tuple(Lanes.repeat(array[j]) for array in arrays)
                run = replace(self, start=self.start + j * self.result_step, given=given)
                totals.write(j * LANES, merge_run(run))

        whole, adjacent, long = self.depth >= LANES, self.step == 1, self.depth > 2 * LANES
        each_run(self.depth < LANES, lambda run: run._short_run(identity))
        each_run(whole & adjacent & ~long, lambda run: run._two_vectors(merge, identity))
        each_run(adjacent & long, lambda run: run._long_run(merge, identity, strided=False))
        each_run(whole & ~adjacent, lambda run: run._long_run(merge, identity, strided=True))
        return _merge_lanes(merge, [totals.read(self.start.like(j * LANES)) for j in range(LANES)])

    def _long_run(self, merge: Merge, identity: float, strided: bool) -> Lanes:
        next_block = self.results * self.depth * self.step

        def values_from(i: Value) -> Lanes:
            place = self.start + (i * self.step if strided else i)
            values = self.x.load(place, self.step, i.like(LANES)) if strided else self.x.read(place)
            return self._terms(values, prefetch=place + next_block)

        vectors, rest = self.depth // LANES, self.depth % LANES
        total = Variable(
            self._merge_vectors(merge, identity, vectors, lambda i: values_from(i * LANES))
        )
        with rest.builder.if_then((rest > 0).llvm):
            seen = first_lanes(rest.like(LANES) - rest)  # The last vector overlaps those before.
            last = where(seen, identity, values_from(self.depth - LANES))
            total.value = merge(last, total.value)
        return total.value

    def _two_vectors(self, merge: Merge, identity: float) -> Lanes:
        """Reduce a run of one to two vectors without a loop. The two reads may overlap."""
        places = self.start, self.start + self.depth - LANES
        first, last = (
            self._terms(self.x.read(at), prefetch=at + self.result_step * LANES) for at in places
        )
        seen = first_lanes(self.depth.like(2 * LANES) - self.depth)
        return merge(where(seen, identity, last), first)

    def _short_run(self, identity: float) -> Lanes:
        values = self.x.load(self.start, self.step, self.depth)
        terms = self._terms(values, prefetch=self.start + self.result_step * LANES)
        return where(first_lanes(self.depth), terms, identity)


def _merge_lanes(merge: Merge, vectors: list[Lanes]) -> Lanes:
    """Lane j gets the merge of all lanes of vector j."""
    # Each round halves the vectors, and the lanes that a result is spread over. Far lanes come
    # first, while the vectors are many: they lie in other registers, and need no shuffle.
    while distance := len(vectors) // 2:
        near = [LANES + lane - distance if lane & distance else lane for lane in range(LANES)]
        far = [lane + distance for lane in near]
        pairs = zip(vectors[:distance], vectors[distance:], strict=True)
        vectors = [merge(a.take(near, then=b), a.take(far, then=b)) for a, b in pairs]
    return vectors[0]


def _pairwise(merge: Merge, vectors: list[Lanes]) -> Lanes:
    """Merge a power of two of vectors, neighbours first."""
    while len(vectors) > 1:
        vectors = [merge(a, b) for a, b in zip(vectors[::2], vectors[1::2], strict=True)]
    return vectors[0]
