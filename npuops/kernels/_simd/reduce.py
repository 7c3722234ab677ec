"""Build a reduction from three functions. This handles its strides, tiles and threads."""

from collections.abc import Callable
from typing import Generic, TypeVar

import numpy as np

from ..._util.dtypes import Array, DType, arithmetic_dtype
from ..._util.shapes import Shape
from .block import Across, Along, Block
from .control import loop
from .lanes import LANES, Lanes, Value, first_lanes, minimum, where
from .layout import DEPTH_ACROSS, MAX_TILE_WIDTH, SHORT_RUN, Granularity, lay_out
from .memory import Memory, example_of, memory_of, typed
from .pool import in_tasks
from .tracing import traced
from .walk import Panel, Walk

State = TypeVar("State", bound=tuple[Lanes, ...])


def reduction(
    start: Callable[[Lanes], State],
    step: Callable[[State, Block], State],
    finish: Callable[[State], Lanes],
    grain: Granularity,
) -> Callable[[Array, Shape, DType], Array]:
    """Make `reduce(x, axes, dtype)`, which casts a non-empty x to `dtype` and drops the axes.

    `start(zeros)` gives the state of LANES results before any value, as a named tuple.
    `step(state, block)` takes in more values, and `finish(state)` gives the results. Where threads
    share a result, their partial results are merged by the same three functions.
    """

    def do_task(task: Value, table: Memory, x: Memory, like: Memory, out: Memory) -> None:
        walk, x = Walk(table, task, inputs=1), x.cast_like(like)
        initial = start(x.zeros())
        states = _States(initial, x)
        for tile in walk.tiles():
            for j in loop(0, tile.width, LANES):
                states[j] = initial
            for panel in walk.panels(tile):
                _reduce_panel(panel, walk, x, states, step)
            for j in loop(0, tile.width, LANES):
                place = tile.place + j * walk.out_step
                out.store(place, walk.out_step, tile.width - j, finish(states[j]))

    run = in_tasks(traced(do_task), name=step.__module__)

    def reduce(x: Array, axes: Shape, dtype: DType, read_as: DType | None = None) -> Array:
        layout = lay_out(grain, axes, (x.shape, x.strides, x.itemsize))
        like = example_of(dtype if read_as is None else read_as)
        out = np.empty(layout.size, arithmetic_dtype(dtype) if layout.partials else dtype)
        run(layout.tasks, layout.table, memory_of(x), like, typed(out))
        if layout.partials:
            out = reduce(out.reshape(layout.partials), (0, 2), dtype, read_as=out.dtype)
        return layout.shaped(out)

    return reduce


class _States(Generic[State]):
    """The states of a tile's results, LANES at a time: an array on the stack for each field."""

    def __init__(self, example: State, x: Memory) -> None:
        self._type: Callable[..., State] = type(example)
        self._fields = [x.on_stack(MAX_TILE_WIDTH, lanes.dtype) for lanes in example]

    def __getitem__(self, j: Value) -> State:
        return self._type(*(field.read(j) for field in self._fields))

    def __setitem__(self, j: Value, state: State) -> None:
        for field, lanes in zip(self._fields, state, strict=True):
            field.write(j, lanes)

    def set_first(self, count: Value, j: Value, state: State) -> None:
        """Set the states of only the first `count` results from j on."""
        before, self[j] = self[j], state
        with j.builder.if_then((count < LANES).llvm):
            pairs = zip(state, before, strict=True)
            self[j] = self._type(*(where(first_lanes(count), new, old) for new, old in pairs))


def _reduce_panel(
    panel: Panel,
    walk: Walk,
    x: Memory,
    states: _States[State],
    step: Callable[[State, Block], State],
) -> None:
    """Update the states with each block of a panel."""
    apart, down = walk.steps[0], walk.header.reduced_step
    with down.builder.if_else((walk.header.along != 0).llvm) as (along, across):
        with along:
            for j in loop(0, panel.width, LANES):
                results = minimum(panel.width - j, LANES)
                block = Along(x, panel.start + j * apart, down, panel.depth, results, apart)
                states[j] = step(states[j], block)
        with across:
            adjacent = where(apart == 1, panel.width // LANES * LANES, 0)
            for j in loop(0, adjacent, LANES):
                states[j] = step(states[j], Across(x, panel.start + j, down, panel.depth))
            # Strided results, and the last few, are gathered once for all passes over them.
            gathered = x.on_stack(DEPTH_ACROSS * LANES, x.zeros().dtype)
            for j in loop(adjacent, panel.width, LANES):
                count = panel.width - j
                _gather(x, panel.start + j * apart, apart, down, panel.depth, count, gathered)
                copy = Across(gathered, j.like(0), j.like(LANES), panel.depth)
                states.set_first(count, j, step(states[j], copy))


def _gather(
    x: Memory, start: Value, apart: Value, down: Value, depth: Value, count: Value, to: Memory
) -> None:
    """Copy a block, so that its results lie side by side."""
    builder = start.builder
    # Short rows that follow each other, as in points of three coordinates, need only shuffling.
    packed = (down == 1) & (apart == depth) & (depth > 1) & (depth < SHORT_RUN) & (count >= LANES)
    for columns in range(2, SHORT_RUN):
        with builder.if_then((packed & (depth == columns)).llvm):
            for n, column in enumerate(x.read_columns(start, columns)):
                to.write(start.like(n * LANES), column)
    for i in loop(0, where(packed, 0, depth)):
        to.write(i * LANES, x.load(start + i * down, apart, count))
