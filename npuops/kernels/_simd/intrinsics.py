"""Vector loads, stores and sums for hand-written Numba loops, such as those of CTC."""

import operator

from .control import loop
from .lanes import LANES, Lanes, Value, minimum
from .memory import Memory
from .tracing import lanewise, traced


@traced
def zeros(like: Memory) -> Lanes:
    """Lanes of zeros, in the dtype that arithmetic on this array's elements uses."""
    return like.zeros()


@traced
def read(array: Memory, start: Value) -> Lanes:
    """array[start : start + LANES], which all have to exist."""
    return array.read(start)


@traced
def write(array: Memory, start: Value, lanes: Lanes) -> None:
    """array[start : start + LANES] = lanes, which all have to exist."""
    array.write(start, lanes)


@traced
def load(array: Memory, start: Value, step: Value, count: Value) -> Lanes:
    """Up to `count` >= 1 elements, `step` apart. The spare lanes hold anything."""
    return array.load(start, step, count)


@traced
def store(array: Memory, start: Value, step: Value, count: Value, lanes: Lanes) -> None:
    """Write up to `count` lanes, `step` apart."""
    array.store(start, step, count, lanes)


@traced
def broadcast(array: Memory, index: Value) -> Lanes:
    """array[index] in every lane."""
    return array.gather([index] * LANES)


@traced
def gather(array: Memory, base: Value, offsets: Memory, start: Value) -> Lanes:
    """array[base + offsets[start : start + LANES]]."""
    return array.gather([base + offsets[start + lane] for lane in range(LANES)])


@traced
def add_at(array: Memory, indices: Memory, start: Value, count: Value, lanes: Lanes) -> None:
    """np.add.at(array, indices[start : start + count], lanes), for up to LANES indices."""
    for lane in loop(0, minimum(count, LANES)):
        array[indices[start + lane]] += lanes.lane(lane)


@lanewise
def add(a: Lanes, b: Lanes) -> Lanes:
    """a + b, in the dtype of a."""
    return a + b


@lanewise
def add_up(lanes: Lanes) -> Value:
    """The sum of all lanes."""
    return lanes.reduce(operator.add).lane(0)


@lanewise
def any_nonzero(lanes: Lanes) -> Value:
    """Whether a lane holds anything but zero."""
    return (lanes != 0).any()
