"""What the kernels are built from: SIMD vectors, exp and log, map and reduce loops, and threads."""

from .block import Block
from .elementary import exp, fast_exp, fast_log1p, flushed_exp, log, xlogx
from .intrinsics import (
    add,
    add_at,
    add_up,
    any_nonzero,
    broadcast,
    gather,
    load,
    read,
    store,
    write,
    zeros,
)
from .jit import helper, kernel
from .lanes import LANES, Lanes, Value, maximum, minimum, where
from .layout import Granularity, origin_of
from .map import Elementwise
from .memory import example_of, memory_of, typed
from .pool import in_tasks
from .reduce import reduction
from .tracing import lanewise
