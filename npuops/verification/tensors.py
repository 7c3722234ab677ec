"""What needs PyTorch, which is loaded only then: devices, flush-to-zero, and .pt files."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from .._util.arrays import as_array
from .._util.dtypes import Array
from .._util.files import MAX_ARRAY_BYTES, require_size


def require_torch(purpose: str) -> ModuleType:
    """PyTorch, or an error that says what needs it."""
    try:
        return import_module("torch")
    except ModuleNotFoundError:
        raise ValueError(f"{purpose} needs PyTorch, which is not installed; install it") from None


def check_device(device: str | None) -> None:
    """Refuse a device that is not there, which would otherwise fail every case."""
    if device is None:
        return
    torch = require_torch(f"device={device!r}")
    try:
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ValueError(
            f"PyTorch cannot use the device {device!r} ({str(error).splitlines()[0]}); "
            "check its name, and for an NPU import torch_npu first"
        ) from None


def is_flushing() -> bool:
    """Tell whether this thread's processor takes subnormal numbers for 0."""
    return sys.float_info.min / 2 * 2 != sys.float_info.min


@contextmanager
def flush_to_zero(on: bool) -> Iterator[None]:
    """Set flush-to-zero for a while. Under it, a golden is as wrong as a kernel that flushes."""

    def switch(wanted: bool) -> None:
        if wanted != is_flushing():  # Neither Python nor NumPy has such a switch.
            require_torch("undoing the flush-to-zero of some library").set_flush_denormal(wanted)

    before = is_flushing()
    switch(on)
    try:
        yield
    finally:
        switch(before)


def to_device(array: Array, device: str) -> Any:
    """A tensor with the array's values and its strides. Moving a view would make it contiguous."""
    torch = sys.modules["torch"]
    dtype = getattr(torch, array.dtype.name)
    if not array.size:
        return torch.empty(array.shape, dtype=dtype, device=device)
    if min(array.strides, default=0) < 0:  # A tensor cannot step backwards.
        array = array.copy()
    whole = array if array.base is None else array.base
    memory = torch.from_numpy(whole.reshape(-1).view(np.uint8)).view(dtype).to(device)
    offset = (array.ctypes.data - whole.ctypes.data) // array.itemsize
    return memory.as_strided(array.shape, [n // array.itemsize for n in array.strides], offset)


def to_numpy(value: Any) -> Array:
    """An array, from a tensor on any device or from whatever NumPy reads."""
    torch = sys.modules.get("torch")
    return as_array(value.cpu() if torch and isinstance(value, torch.Tensor) else value)


def in_output_order(named: Mapping[Any, Any]) -> list[Any]:
    """Named outputs by name, except that a loss comes first, as in (loss, grad)."""
    return [named[name] for name in sorted(named, key=lambda name: (name != "loss", str(name)))]


def read_tensors(path: Path) -> list[Array]:
    """The tensor in a file from torch.save, or each one of a tuple, a list or a dict."""
    require_size(path, path.stat().st_size, MAX_ARRAY_BYTES, "save it in slices")
    torch = require_torch(f"reading {path}")
    try:
        saved = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # A damaged file raises many kinds.
        raise ValueError(
            f"{path} is damaged, or holds objects that only pickle can read "
            f"({type(error).__name__}); save plain tensors with torch.save"
        ) from None
    if isinstance(saved, dict):
        saved = in_output_order(saved)
    tensors = saved if isinstance(saved, tuple | list) else [saved]
    if not all(isinstance(tensor, torch.Tensor) for tensor in tensors):
        raise ValueError(f"{path} holds something other than tensors; save only the outputs")
    return [as_array(tensor) for tensor in tensors]
