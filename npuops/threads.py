"""How many threads a call may use. The count never changes a result."""

import operator
import os
from functools import cache

_chosen: int | None = None


def set_num_threads(count: int) -> None:
    """Let each later call use up to `count` threads, the caller's included."""
    global _chosen
    if operator.index(count) < 1:
        raise ValueError(f"the thread count is {count}, but a call needs a thread; pass 1 or more")
    _chosen = int(count)


def get_num_threads() -> int:
    """The count from `set_num_threads`, else NPUOPS_NUM_THREADS, else the usable cores."""
    return _chosen or _default()


@cache
def _default() -> int:
    if text := os.environ.get("NPUOPS_NUM_THREADS", "").strip():
        if not text.isdecimal() or int(text) < 1:
            raise ValueError(f"NPUOPS_NUM_THREADS is {text!r}; set it to a whole number from 1 up")
        return int(text)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
