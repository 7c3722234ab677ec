"""Timing on a machine that other work shares: contenders take turns, and each keeps its best."""

import time
import timeit
import tracemalloc
from collections.abc import Callable, Mapping


def best_seconds(calls: Mapping[str, Callable[[], object]], rounds: int = 5) -> dict[str, float]:
    """Each call's best time. A contender that is far behind sits out the later rounds."""
    best = {}
    for name, call in calls.items():
        call()
        best[name] = timeit.timeit(call, number=1)
    for turn in range(rounds):
        for name, call in calls.items():
            if turn > 1 and best[name] > max(0.02, 3 * sorted(best.values())[:2][-1]):
                continue
            time.sleep(0.01)  # The previous contender's threads spin for a while.
            number, repeat = max(1, int(0.002 / best[name])), 3 if best[name] < 0.02 else 1
            best[name] = min(
                best[name], min(timeit.repeat(call, number=number, repeat=repeat)) / number
            )
    return best


def duration(seconds: float) -> str:
    """Three digits, in a unit that suits them."""
    scale, unit = (
        (1, "s") if seconds >= 0.9995 else (1e3, "ms") if seconds >= 0.9995e-3 else (1e6, "µs")
    )
    return f"{seconds * scale:.3g} {unit}"


def peak_mib(call: Callable[[], object]) -> float:
    """The most memory that a call holds at once."""
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20
