"""Loops, branches and variables of the code that is being emitted.

Python runs the body of each once, at compile time. The emitted code runs it as often as it says.
"""

from collections.abc import Callable, Iterator
from typing import Generic

from numba.core import cgutils

from .lanes import SomeValue, Value


class Variable(Generic[SomeValue]):
    """A value that a loop or a branch may change. LLVM keeps it in a register."""

    def __init__(self, initial: SomeValue) -> None:
        self._initial = initial
        self._slot = cgutils.alloca_once_value(initial.builder, initial.llvm)

    @property
    def value(self) -> SomeValue:
        builder = self._initial.builder
        return type(self._initial)(builder, builder.load(self._slot), self._initial.dtype)

    @value.setter
    def value(self, new: SomeValue) -> None:
        self._initial.builder.store(self._initial.like(new).llvm, self._slot)


def loop(start: Value | int, stop: Value, step: int = 1) -> Iterator[Value]:
    """As `range`, with a positive step."""
    bounds = (stop.like(bound).llvm for bound in (start, stop, step))
    with cgutils.for_range_slice(stop.builder, *bounds) as (index, _):
        yield Value(stop.builder, index, stop.dtype)
        last_block = stop.builder.block
    # Unrolling would cost every short run its set-up, and a first call its compile time.
    module = stop.builder.module
    hint = module.add_metadata(["llvm.loop.unroll.disable"])
    loop_id = module.add_metadata([f"loop {len(module.metadata)}"])
    loop_id.operands = loop_id, hint  # LLVM knows a loop's metadata by its reference to itself.
    last_block.terminator.set_metadata("llvm.loop", loop_id)


def branch(
    condition: Value,
    then: Callable[[], SomeValue],
    otherwise: Callable[[], SomeValue],
    likely: bool | None = None,
) -> SomeValue:
    """`then() if condition else otherwise()`. Unlike `where`, it computes only the chosen one."""
    builder, arrivals = condition.builder, []
    with builder.if_else(condition.llvm, likely) as arms:
        for arm, compute in zip(arms, (then, otherwise), strict=True):
            with arm:
                result = compute()
                arrivals.append((result.llvm, builder.block))
    chosen = builder.phi(result.llvm.type)
    for arrival in arrivals:
        chosen.add_incoming(*arrival)
    return type(result)(builder, chosen, result.dtype)
