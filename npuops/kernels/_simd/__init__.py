"""The machinery under the kernels: vectors, memory, exp and log, the two drivers, and threads."""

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
from .layout import Sizes, origin_of
from .map import Elementwise
from .memory import example_of, memory_of, typed
from .pool import in_tasks
from .reduce import reduction
from .tracing import lanewise

__all__ = [
    "LANES",
    "Block",
    "Elementwise",
    "Lanes",
    "Sizes",
    "Value",
    "add",
    "add_at",
    "add_up",
    "any_nonzero",
    "broadcast",
    "example_of",
    "exp",
    "fast_exp",
    "fast_log1p",
    "flushed_exp",
    "gather",
    "helper",
    "in_tasks",
    "kernel",
    "lanewise",
    "load",
    "log",
    "maximum",
    "memory_of",
    "minimum",
    "origin_of",
    "read",
    "reduction",
    "store",
    "typed",
    "where",
    "write",
    "xlogx",
    "zeros",
]
