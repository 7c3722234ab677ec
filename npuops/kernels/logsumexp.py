"""logsumexp in one pass over memory: each block is shifted by the largest value so far."""

from operator import add
from typing import NamedTuple

import numpy as np

from ._simd import Block, Granularity, Lanes, fast_exp, log, maximum, minimum, reduction, where

SLACK = 2  # A value may exceed the shift by this much. Rescaling more often adds error.


class State(NamedTuple):
    """The values so far have the logsumexp `shift + log(total)`."""

    shift: Lanes
    total: Lanes


def weight(x: Lanes, shift: Lanes) -> Lanes:
    return fast_exp(minimum(SLACK, x - shift))  # Only x = inf ever meets that limit.


def start(zeros: Lanes) -> State:
    return State(shift=zeros - np.inf, total=zeros.widen())


def step(state: State, block: Block) -> State:
    peak = block.reduce(maximum, identity=-np.inf)
    shift = where(peak - state.shift > SLACK, peak, state.shift)
    largest = float(np.finfo(shift.dtype).max)
    finite_shift = minimum(maximum(shift, -largest), largest)  # inf - inf would be NaN.
    rescaled = state.total * weight(state.shift, finite_shift)
    return State(shift, rescaled + block.map(weight, finite_shift).reduce(add, identity=0))


def finish(state: State) -> Lanes:
    return state.shift + log(state.total.astype(state.shift.dtype))


reduce_logsumexp = reduction(start, step, finish, Granularity(task=1 << 15, depth_along=4096))
