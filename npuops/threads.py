"""How many threads a call may use. The count never changes a result."""

import operator
import os
from functools import cache

_chosen: int | None = None


def set_num_threads(count: int) -> None:
    """Limit the threads of each later call. No count changes a bit of any result.

    Parameters
    ----------
    count : int
        At least 1. It includes the caller's own thread.

    Examples
    --------
    >>> before = npuops.get_num_threads()
    >>> npuops.set_num_threads(1)
    >>> npuops.get_num_threads()
    1
    >>> npuops.set_num_threads(before)
    """
    global _chosen
    if operator.index(count) < 1:
        raise ValueError(f"the thread count is {count}, but a call needs a thread; pass 1 or more")
    _chosen = int(count)


def get_num_threads() -> int:
    """How many threads a call may use.

    Returns
    -------
    int
        The count from `set_num_threads`, else NPUOPS_NUM_THREADS, else the usable cores.

    Examples
    --------
    >>> npuops.get_num_threads() >= 1
    True
    """
    return _chosen or _default()


@cache
def _default() -> int:
    if text := os.environ.get("NPUOPS_NUM_THREADS", "").strip():
        if not text.isdecimal() or int(text) < 1:
            raise ValueError(f"NPUOPS_NUM_THREADS is {text!r}; set it to a whole number from 1 up")
        return int(text)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
