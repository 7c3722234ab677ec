"""Compile kernels with Numba, and cache them on disk."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy.ma  # noqa: F401  # Numba would import it in a first call, where no fork waits for it.
from numba.core.caching import FunctionCache
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# No loop allocates, so Numba's reference counting (_nrt) is off and passing an array is free.
_OPTIONS = {"error_model": "numpy", "_nrt": False}

# Numba's cache only watches the file that defines a kernel, not the files of its helpers.
_SOURCES = sorted(Path(__file__).parents[1].rglob("*.py"))
_CHECKSUM = zlib.crc32(b"".join(path.read_bytes() for path in _SOURCES))


class _Cache(FunctionCache):
    """Numba's disk cache, where a damaged file or a full disk costs a compile and nothing more."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # Unpickling damaged data can raise anything.
            with suppress(OSError):
                self.flush()  # Start a new index, so that the compile can be saved.
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):  # It reads the index too, which may still be the damaged one.
            super().save_overload(signature, compiled)

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        # Numba would add a hash of the closure, which differs in every process. The file's name
        # already says which kernel it is, and of which sources.
        return signature, codegen.magic_tuple()


def kernel(function: Callable[..., Any]) -> Any:
    """Compile an entry point that releases the GIL and is cached on disk."""
    if numba.config.DISABLE_JIT:
        raise RuntimeError(
            "NUMBA_DISABLE_JIT is set, but npuops's kernels are vector code that Python cannot "
            "run; unset it, or call npuops.reference, which is plain NumPy"
        )
    # This names the cache file. Numba would also mix up code with and without bounds checks.
    checks = "checked" if numba.config.BOUNDSCHECK else "unchecked"
    function.__qualname__ += f"_{_CHECKSUM:08x}_{checks}"
    compiled = numba.njit(function, nogil=True, no_cfunc_wrapper=True, **_OPTIONS)
    with suppress(RuntimeError):  # Raised when no folder is writable: compile in each process.
        compiled._cache = _Cache(function)
    return compiled


def helper(function: Function) -> Function:
    """Let kernels call a function, which is inlined. Python can still call it too."""
    return register_jitable(forceinline=True, **_OPTIONS)(function)
