"""Build an elementwise kernel from a formula. This handles broadcasting, strides and threads."""

import operator
from collections.abc import Callable
from functools import reduce

import numpy as np

from ..._util.dtypes import Array, DType, arithmetic_dtype
from .control import Variable, loop
from .lanes import LANES, Lanes, Value, first_lanes, where
from .layout import Granularity, lay_out
from .memory import Memory, example_of, memory_of, typed
from .pool import in_tasks
from .tracing import traced
from .walk import Walk

_GRAIN = Granularity(task=1 << 15)
_AHEAD = 16 * LANES  # Elements. Long arithmetic keeps the CPU from seeing the next loads in time.


class Elementwise:
    """A formula on `Lanes`, applied to each element of non-empty arrays that broadcast."""

    def __init__(self, formula: Callable[..., Lanes]) -> None:
        self.formula = formula
        self._write = self._compile(summed=False)
        self._sum = self._compile(summed=True)

    def __call__(self, *arrays: Array, dtype: DType) -> Array:
        """Return the results, computed in float32 or better and rounded to `dtype`."""
        layout = lay_out(_GRAIN, (), *[(x.shape, x.strides, x.itemsize) for x in arrays])
        out = np.empty(layout.size, dtype)
        inputs, like = tuple(map(memory_of, arrays)), example_of(arithmetic_dtype(dtype))
        self._write(layout.tasks, layout.table, inputs, like, typed(out))
        return layout.shaped(out)

    def sum(self, *arrays: Array, dtype: DType) -> float:
        """Return the sum of the results, without rounding or storing them."""
        layout = lay_out(_GRAIN, (), *[(x.shape, x.strides, x.itemsize) for x in arrays])
        sums = np.empty(layout.tasks)
        inputs, like = tuple(map(memory_of, arrays)), example_of(arithmetic_dtype(dtype))
        self._sum(layout.tasks, layout.table, inputs, like, sums)
        return sum(sums.tolist())

    def _compile(self, summed: bool) -> Callable[..., None]:
        def do_task(
            task: Value, table: Memory, arrays: tuple[Memory, ...], like: Memory, out: Memory
        ) -> None:
            walk, inputs = Walk(table, task, len(arrays)), [x.cast_like(like) for x in arrays]
            contiguous = reduce(operator.and_, [step == 1 for step in (walk.out_step, *walk.steps)])
            total = Variable(like.zeros().widen())
            for tile in walk.tiles():
                sources = list(zip(inputs, tile.starts, walk.steps, strict=True))
                subtotal = Variable(like.zeros())
                whole = where(contiguous, tile.width // LANES * LANES, 0)
                for j in loop(0, whole, LANES):
                    if len(sources) > 1:  # The CPU keeps up with a single input by itself.
                        for x, start, _ in sources:
                            x.prefetch(start + j + _AHEAD)
                    results = self.formula(*(x.read(start + j) for x, start, _ in sources))
                    if summed:
                        subtotal.value += results
                    else:
                        out.write(tile.place + j, results)
                for j in loop(whole, tile.width, LANES):
                    count = tile.width - j
                    results = self.formula(
                        *(x.load(start + j * step, step, count) for x, start, step in sources)
                    )
                    if summed:
                        subtotal.value += where(first_lanes(count), results, 0)
                    else:
                        out.store(tile.place + j * walk.out_step, walk.out_step, count, results)
                total.value += subtotal.value
            if summed:
                out[task] = total.value.reduce(operator.add).lane(0)

        name = f"{self.formula.__module__}.{self.formula.__name__}"
        return in_tasks(traced(do_task), name=f"{name}.sum" if summed else name)
