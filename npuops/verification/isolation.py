"""Call a kernel in a child process, so that a crash, an exit or a hang fails only its case.

The child is a new interpreter: a fork of the caller would inherit thread pools and device contexts
that no longer work. The two send each other pickles, over the child's stdin and stdout.
"""

import faulthandler
import os
import pickle
import pkgutil
import signal
import subprocess
import sys
import time
import traceback
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import IO, Any

import cloudpickle

from .calling import Result, call
from .case import Case
from .tensors import check_device, flush_to_zero

_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
_LOADING_SECONDS = 120  # Importing a framework takes longer than a call does.
_MAX_HANGS = 10  # In a row. The kernel is then given up on.


def imported(name: str) -> Callable[..., object]:
    """Import module:function. The module may be in the current folder, or be a .py file's path."""
    module, colon, function = name.rpartition(":")
    if not colon:
        raise ValueError(f"{name} is neither a folder nor module:function")
    file = Path(module)
    folder, module = (file.parent, file.stem) if file.suffix == ".py" else (Path(), module)
    sys.path.insert(0, str(folder.resolve()))
    try:
        found = pkgutil.resolve_name(f"{module}:{function}")
    except (Exception, SystemExit) as error:  # Importing runs the user's code.
        raise ValueError(f"{name} cannot be imported: {type(error).__name__}: {error}") from None
    if not callable(found):
        raise ValueError(f"{name} is a {type(found).__name__}; name a function")
    return found


class Child:
    """A process that calls the kernel, and is started again whenever it dies."""

    def __init__(self, kernel: object, device: str | None, flushing: bool, timeout: float) -> None:
        try:
            sent = kernel if isinstance(kernel, str) else cloudpickle.dumps(kernel)
        except Exception as error:
            raise TypeError(
                f"the kernel cannot be sent to a child process ({error}); "
                'pass its name, as "module:function"'
            ) from None
        self._setup, self._timeout = (sent, device, flushing), timeout
        self._process: Any = None
        self._is_loaded, self._slowest, self._hangs = False, 0.0, 0

    def __call__(self, case: Case) -> Result:
        if self._hangs >= _MAX_HANGS:
            return Result(error=NotImplementedError(f"not run, after {_MAX_HANGS} hangs in a row"))
        if not self._is_loaded:
            self._load()
        start = time.monotonic()
        reply = self._ask((replace(case, task=replace(case.task, reference=None)), self._timeout))
        seconds = time.monotonic() - start
        self._is_loaded = isinstance(reply, Result)
        if isinstance(reply, Result):
            self._slowest, self._hangs = max(self._slowest, seconds), 0
            return reply
        if seconds < self._timeout:
            cause = "exits" if reply in (0, 1) else "crashes"
            return Result(error=ChildProcessError(f"the process {_ended(reply)}"), cause=cause)
        error = TimeoutError(f"no result after {self._timeout:.3g} s")
        # The run has failed by now. Later hangs need not cost as long a wait.
        self._timeout, self._hangs = min(self._timeout, 1 + 4 * self._slowest), self._hangs + 1
        return Result(error=error, cause="hangs")

    def _load(self) -> None:
        if self._process is None:
            command = [sys.executable, "-u", "-c", _START, *map(str, sys.path)]
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        reply = self._ask(self._setup)
        if reply is not None:
            problem = f"while it loaded the kernel, the process {_ended(reply)}"
            raise ValueError(reply if isinstance(reply, str) else problem)

    def _ask(self, request: object) -> Any:
        """Return the child's reply, or its exit status if it dies."""
        try:
            _send(self._process.stdin, request)
            return pickle.load(self._process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            return self.close()

    def close(self) -> int:
        """End the process, and return its exit status."""
        process, self._process = self._process, None
        if process is None:
            return 0
        with suppress(subprocess.TimeoutExpired):
            process.communicate(timeout=5)  # The child ends when its stdin does.
        process.kill()
        return int(process.wait())


def _ended(status: int) -> str:
    if status < 0:
        return f"was killed by signal {-status} ({signal.strsignal(-status)})"
    return f"ended with status {status}"


def _send(pipe: IO[bytes], message: object) -> None:
    pipe.write(cloudpickle.dumps(message))
    pipe.flush()


def serve() -> None:
    """Be the child: load the kernel, and answer each case with its result."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(silence := os.open(os.devnull, os.O_RDWR), 0)
    os.dup2(2, 1)  # What the kernel prints must not get into the replies.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # This watchdog is a thread in C, which ends the process even where Python cannot run.
    end_after = partial(faulthandler.dump_traceback_later, exit=True, file=silence)
    with suppress(EOFError, BrokenPipeError):
        kernel, device, flushing = pickle.load(requests)
        if device and find_spec("torch"):
            import_module("torch")
        # No kernel has run here, so a fork is safe. It spares the imports after each crash.
        while sys.platform == "linux" and (worker := os.fork()):
            _send(replies, os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1]))
            pickle.load(requests)
        end_after(_LOADING_SECONDS)
        try:
            function = imported(kernel) if isinstance(kernel, str) else pickle.loads(kernel)
            check_device(device)
        except (Exception, SystemExit) as error:
            return _send(replies, str(error) or repr(error))
        reply = None
        with flush_to_zero(True) if flushing else nullcontext():
            while True:
                faulthandler.cancel_dump_traceback_later()
                _send(replies, reply)
                case, timeout = pickle.load(requests)
                end_after(timeout)
                reply = call(function, device, case)
                reply = reply._replace(error=reply.error and _portable(reply.error))


def _portable(error: BaseException) -> BaseException:
    """Copy an exception, so that the parent can unpickle it without the kernel's modules."""
    base = NotImplementedError if isinstance(error, NotImplementedError) else Exception
    copy: BaseException = type(type(error).__name__, (base,), {})(str(error))
    copy.add_note("".join(traceback.format_exception(error)))
    return copy
