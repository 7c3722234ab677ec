"""Sums: each block in the input's own precision, and the blocks' totals in 64 bits."""

from operator import add
from typing import NamedTuple

from ._simd import Block, Granularity, Lanes, reduction


class State(NamedTuple):
    """The sum so far."""

    total: Lanes


def start(zeros: Lanes) -> State:
    # A float32 total would drift, and stop growing at 2**24 times the values' size.
    return State(total=zeros.widen())


def step(state: State, block: Block) -> State:
    return State(total=state.total + block.reduce(add, identity=0))


def finish(state: State) -> Lanes:
    return state.total


reduce_sum = reduction(
    start, step, finish, Granularity(task=1 << 16, min_tasks=7, depth_along=8192)
)
