"""Emit the loops over one task's tiles and panels, which `layout.py` defines."""

from collections.abc import Iterator
from typing import NamedTuple

from .control import Variable, loop
from .lanes import Value, minimum, where
from .layout import Header
from .memory import Memory


class Tile(NamedTuple):
    """A run of adjacent results: its offsets in the result and in each input, and its length."""

    place: Value
    starts: list[Value]
    width: Value


class Panel(NamedTuple):
    """Input values for a tile: their offset, the number for each result, and that of results."""

    start: Value
    depth: Value
    width: Value


class Walk:
    """The part of a layout that one task loops over."""

    def __init__(self, table: Memory, task: Value, inputs: int) -> None:
        self.header = Header(*(table[i] for i in range(len(Header._fields))))
        self._table, self._task = table, task
        self._row_length = 3 + inputs
        origins, across = len(self.header), len(self.header) + self._row_length
        self._origins = self._row(task.like(origins))[3:]
        self.out_step, *self.steps = self._row(task.like(across))[2:]
        self._tile_loops = task.like(across + self._row_length)
        self._panel_loops = self._tile_loops + self.header.tile_loops * self._row_length

    def tiles(self) -> Iterator[Tile]:
        """The loop over the task's tiles."""
        header = self.header
        first = self._task // header.parts * header.tiles_per_task
        partials = self._task % header.parts * header.results
        for tile in loop(first, minimum(first + header.tiles_per_task, header.tiles)):
            advance, place, *offsets = self._locate(self._tile_loops, self._panel_loops, tile)
            starts = [a + b for a, b in zip(self._origins, offsets, strict=True)]
            yield Tile(partials + place, starts, minimum(header.width, header.kept_size - advance))

    def panels(self, tile: Tile) -> Iterator[Panel]:
        """The loop over the panels that the task reduces into a tile."""
        header, part = self.header, self._task % self.header.parts
        first, last = (n * header.panels // header.parts for n in (part, part + 1))
        for panel in loop(first, last):
            advance, _, offset = self._locate(self._panel_loops, self._table.size, panel)
            start, remaining = tile.starts[0] + offset, header.reduced_size - advance
            is_whole = remaining > 0  # Or else it is the leftover of joined rows.
            yield Panel(
                start=where(is_whole, start, start + remaining * header.reduced_step),
                depth=where(is_whole, minimum(header.depth, remaining), 1),
                width=where(is_whole, tile.width, header.leftover),
            )

    def _row(self, start: Value) -> list[Value]:
        return [self._table[start + column] for column in range(self._row_length)]

    def _locate(self, first_row: Value, end: Value, index: Value) -> list[Value]:
        """As np.unravel_index over some loops, and then each column's sum of steps."""
        rest = Variable(index)
        offsets = [Variable(index.like(0)) for _ in range(self._row_length - 1)]
        for row in loop(first_row, end, self._row_length):
            size, *steps = self._row(row)
            position, rest.value = rest.value % size, rest.value // size
            for offset, step in zip(offsets, steps, strict=True):
                offset.value += position * step
        return [offset.value for offset in offsets]
