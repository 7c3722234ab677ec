"""How every loop is compiled and cached."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# No loop allocates, so Numba's reference counting (_nrt) is off and passing an array is free.
_OPTIONS = {"error_model": "numpy", "_nrt": False}

# Numba's cache only watches the file that defines a kernel, not the files of its helpers.
_SOURCES = zlib.crc32(
    b"".join(p.read_bytes() for p in sorted(Path(__file__).parents[1].rglob("*.py")))
)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile an entry point that releases the GIL and is cached on disk."""
    # This names the cache file. Numba would also mix up code with and without bounds checks.
    function.__qualname__ += f"_{_SOURCES:08x}" + "_checked" * bool(numba.config.BOUNDSCHECK)
    compiled = numba.njit(function, nogil=True, no_cfunc_wrapper=True, **_OPTIONS)
    with suppress(RuntimeError):  # Raised when no folder is writable: compile in each process.
        compiled.enable_caching()
    return compiled


def helper(function: Function) -> Function:
    """Let kernels call a function. It stays plain, so a kernel that holds it can be cached."""
    return register_jitable(forceinline=True, **_OPTIONS)(function)
