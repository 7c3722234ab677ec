"""Describe the tensors of a call as a device would hold them."""

from __future__ import annotations

from functools import cache
from typing import Any
from weakref import WeakSet

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves

from .._util.arrays import Spec, spec_of
from .._util.dtypes import FLOAT32
from ..routes.rules import RULES, Operand, Signature
from ..routes.tables import deciding_tensor


class DeviceView:
    """Gives each tensor the dtype that it would have on a device.

    There `.double()` gives float32. The step still runs in float64 here, so this remembers which
    float64 memory came from such a cast, or was computed from that alone.
    """

    def __init__(self) -> None:
        self._narrowed: WeakSet[Any] = WeakSet()  # Storages, so that views share the answer.
        self._nodes: set[int] = set()  # The autograd nodes of calls that took such a tensor.

    def dtype(self, tensor: Tensor) -> torch.dtype:
        """Return a tensor's dtype on the device."""
        is_double = tensor.dtype is torch.float64 and torch._C._has_storage(tensor)
        is_narrowed = is_double and tensor.untyped_storage() in self._narrowed
        return torch.float32 if is_narrowed else tensor.dtype

    def follow(self, name: str, args: Any, kwargs: Any, result: Any) -> None:
        """Mark a call's float64 results, unless a true float64 tensor went into them."""
        doubles = _doubles((args, kwargs))
        if any(self.dtype(tensor) is torch.float64 for tensor in doubles):
            return
        if doubles:
            self._nodes.add(torch.autograd._get_sequence_nr() - 1)
        elif (node := torch._C._current_autograd_node()) is not None:
            if node._sequence_nr() not in self._nodes:
                return
        elif name != "_to_copy" or "device" in kwargs:  # Only a cast of the dtype alone narrows.
            return
        self._narrowed.update(tensor.untyped_storage() for tensor in _doubles(result))

    def spec(self, tensor: Tensor) -> Spec:
        """Return a tensor's shape and dtype, or raise TypeError if npuops does not know them."""
        if tensor.layout is not torch.strided or tensor.is_nested:
            raise TypeError("only dense tensors are modelled")
        is_narrowed = self.dtype(tensor) is not tensor.dtype
        return Spec(tensor.shape, FLOAT32) if is_narrowed else spec_of(tensor)

    def signature(self, operator: str, dtypes: Any, args: Any, kwargs: Any) -> Signature:
        """Return the signature of a call whose dtypes do not tell all."""
        dtype = _deciding_dtype(operator, dtypes)
        if dtype is None and deciding_tensor(operator):
            dtype = torch.promote_types(torch.result_type(args[0], args[1]), dtypes[-1])
            if dtype is torch.float64 and dtype not in dtypes:
                dtype = torch.float32
        if operator not in RULES:
            args, kwargs = (), {}
        arguments = tuple(map(self._operand, args))
        options = tuple((name, self._operand(value)) for name, value in kwargs.items())
        return Signature(operator, _name(dtype), torch.bfloat16 in dtypes, arguments, options)

    def _operand(self, value: Any, is_index: bool = False) -> Any:
        """An argument without its data. The rules' only lists of tensors are indices."""
        if isinstance(value, Tensor):
            is_mask = is_index and value.dtype in (torch.bool, torch.uint8) and not value.is_meta
            selected = int(value.count_nonzero()) if is_mask else None
            return Operand(tuple(value.shape), _name(self.dtype(value)), value.stride(), selected)
        if isinstance(value, list):
            return tuple(self._operand(item, is_index=True) for item in value)
        return None if isinstance(value, torch.Generator) else value


@cache
def signature_by_dtypes(operator: str, dtypes: tuple[torch.dtype, ...]) -> Signature | None:
    """Return a call's signature if the dtypes of its tensors and result are enough, as is usual."""
    dtype = _deciding_dtype(operator, dtypes)
    if operator in RULES or (dtype is None and deciding_tensor(operator)):
        return None
    return Signature(operator, _name(dtype), torch.bfloat16 in dtypes)


def _deciding_dtype(operator: str, dtypes: tuple[torch.dtype, ...]) -> torch.dtype | None:
    match deciding_tensor(operator):
        case "input":
            return dtypes[0]
        case "result":
            return dtypes[-1]
        # Ranks matter only if the tensors' dtypes differ. A Python scalar's effect shows in the
        # result, except where integers are compared with it.
        case "promoted" if len(set(dtypes[:-1])) == 1:
            if len(dtypes) > 2 or dtypes[0].is_floating_point or dtypes[-1] is not torch.bool:
                return torch.promote_types(dtypes[0], dtypes[-1])
    return None


def _doubles(values: Any) -> list[Tensor]:
    tensors = (value for value in tree_leaves(values) if isinstance(value, Tensor))
    return [t for t in tensors if t.dtype is torch.float64 and torch._C._has_storage(t)]


@cache
def _name(dtype: torch.dtype | None) -> str:
    return str(dtype or "").removeprefix("torch.")
