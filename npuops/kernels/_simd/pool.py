"""Share a kernel's tasks between the calling thread and worker threads.

Numba's own thread pools end the process on concurrent calls or after a fork, and an executor's
futures cost more than a sum of a million numbers. Here the caller starts at once, and every
thread claims the next task from a shared counter, so nobody waits for a worker to wake up.
Tasks are cut by shape alone and write to separate places: no result depends on the thread count.
"""

import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from types import SimpleNamespace
from typing import Any

import numpy as np
from numba.core import types
from numba.extending import intrinsic

from ...threads import get_num_threads
from .jit import helper, kernel

# The fields of a job: counts of its tasks, then the address of `_started` and its earlier value.
_TASKS, _CLAIMED, _FRONT, _BACK, _FINISHED, _STARTED_AT, _STARTED_BEFORE = range(7)
_MAX_POLLS = 300_000  # Polls, about 0.1 ms, before a waiting thread goes to sleep.
_LARGE_BYTES = 1 << 22

_started = np.zeros(1, np.int64)  # Counts the jobs that have started.
_STARTED_ADDRESS = _started.ctypes.data
_ALONE = np.zeros(0, np.int64)
_jobs: SimpleQueue[tuple[Any, ...]] = SimpleQueue()
_workers: list[threading.Thread] = []
_in_use = threading.Lock()


@intrinsic
def _increment(typing: Any, address: Any) -> Any:
    """Atomically add one to the int64 at an address, and return what it was."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        one = context.get_constant(types.int64, 1)
        return builder.atomic_rmw(
            "add", builder.inttoptr(args[0], one.type.as_pointer()), one, "acq_rel"
        )

    return types.int64(types.int64), build


@intrinsic
def _load(typing: Any, address: Any) -> Any:
    """Atomically read the int64 at an address."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load_atomic(
            builder.inttoptr(args[0], args[0].type.as_pointer()), "acquire", 8
        )

    return types.int64(types.int64), build


@helper
def _wait_for(address: Any, value: Any) -> bool:
    polls = 0
    while _load(address) < value and polls < _MAX_POLLS:
        polls += 1
    return polls < _MAX_POLLS


def in_tasks(do_task: Callable[..., None], name: str) -> Callable[..., None]:
    """From `do_task(task, *args)`, make `run(tasks, *args)`, which does tasks 0 to tasks - 1.

    `do_task` is a `helper`, or `traced`. The name is the kernel's own, for the disk cache.
    """

    def work(job: Any, is_worker: bool, *args: Any) -> bool:
        alone, counters = job.size == 0, np.int64(job.ctypes.data)
        if not (alone or is_worker):
            _increment(job[_STARTED_AT])
        while alone or _increment(counters + 8 * _CLAIMED) < job[_TASKS]:
            # The caller works from the front and workers from the back, so that on a repeated
            # call each core finds its part in its own cache.
            turn = 0 if alone else _increment(counters + 8 * (_BACK if is_worker else _FRONT))
            do_task(job[_TASKS] - 1 - turn if is_worker else turn, *args)
            if alone:
                return True
            _increment(counters + 8 * _FINISHED)
        # A worker polls until the next job starts, so that it neither sleeps nor takes the GIL.
        if is_worker:
            return _wait_for(job[_STARTED_AT], job[_STARTED_BEFORE] + 2)
        return _wait_for(counters + 8 * _FINISHED, job[_TASKS])

    work.__qualname__ = name
    compiled = kernel(work)

    def run(tasks: int, *args: Any) -> None:
        if tasks == 1:
            compiled(_ALONE, False, *args)
        else:
            _share(compiled, tasks, args)

    return run


def _share(compiled: Any, tasks: int, args: tuple[Any, ...]) -> None:
    job = np.array((tasks, 0, 0, 0, 0, _STARTED_ADDRESS, _started.item()), np.int64)
    errors: list[BaseException] = []
    # With several callers at once the cores are busy already, and the later ones work alone.
    if _in_use.locked():
        compiled(job, False, *args)
        return
    borrowed, owners = _borrowed(args), list(args)
    with _in_use:
        for _ in range(_start_workers(min(tasks, get_num_threads()) - 1)):
            _jobs.put((compiled, job, borrowed, owners, errors))
        if not compiled(job, False, *args):
            while not errors and not compiled(job, False, *args):
                time.sleep(1e-5)
    if errors:
        raise errors[0]
    owners.clear()  # Only now: after an error or Ctrl-C, a worker may still be at work.


def _borrowed(argument: object) -> object:
    """Return the argument with views that do not keep the inputs or a large result alive.

    A worker still holds its arguments for a moment after the call has returned. If it held an
    input, which kernels get read-only, the user could not close or resize that buffer. If it held
    a large result, the next call could not reuse that memory.
    """
    if isinstance(argument, tuple):  # A named tuple has to keep its type.
        return tuple.__new__(type(argument), map(_borrowed, argument))
    if isinstance(argument, np.ndarray) and (
        argument.nbytes >= _LARGE_BYTES or not argument.flags.writeable
    ):
        return np.asarray(SimpleNamespace(__array_interface__=argument.__array_interface__))
    return argument


def _start_workers(wanted: int) -> int:
    """Start workers up to the wanted number, as far as the system allows, and return how many."""
    with suppress(RuntimeError):  # Raised at the system's limit of threads.
        while len(_workers) < wanted:
            thread = threading.Thread(target=_run_worker, name="npuops", daemon=True)
            thread.start()
            _workers.append(thread)
    return min(wanted, len(_workers))


def _run_worker() -> None:
    while True:
        compiled, job, args, owners, errors = _jobs.get()
        try:
            compiled(job, True, *args)
        except Exception as error:
            errors.append(error)
        del args, owners  # Or the caller's arrays would live until the next job.


def _forget_workers() -> None:
    global _jobs, _workers, _in_use
    _jobs, _workers, _in_use = SimpleQueue(), [], threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_workers)
