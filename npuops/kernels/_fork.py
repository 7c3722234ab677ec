"""Make a fork wait while another thread imports or compiles a kernel.

The child would inherit the locks that this thread holds, but not the thread, and wait for ever.
"""

import logging  # noqa: F401  # Numba logs as it compiles, so our hook has to run before logging's.
import os
import sys
import threading
from contextlib import ExitStack

importing = threading.RLock()
_held = ExitStack()


def _before_fork() -> None:
    importing.acquire()
    # While another thread is still importing Numba, the module is there without its lock.
    module = sys.modules.get("numba.core.compiler_lock")
    if compiling := getattr(module, "global_compiler_lock", None):
        _held.enter_context(compiling)


def _after_fork() -> None:
    _held.close()
    importing.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork
    )
