"""Watch a PyTorch step, on two levels.

The dispatcher sees every kernel, forward and backward. It sees the two losses only in pieces,
though, so those are taken whole from the Python call above it.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from types import FrameType
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch._ops import OpOverload
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from .. import ctc
from .._util.arrays import Spec, spec_of
from .._util.dtypes import FLOAT32, HALVES
from .._util.shapes import as_flag
from ..chips import Chip, find_chip
from ..ctc.emissions import as_scores
from . import kl_checks
from .loss import ctc_loss
from .report import Event, Finding, Place, Record, Trace

F = torch.nn.functional

_NOT_THE_USER = tuple(f"{folder}{os.sep}" for folder in (*torch.__path__, Path(__file__).parent))
_NO_LAUNCH = {"_unsafe_view", "empty", "empty_like", "empty_strided", "new_empty"}  # Like views.
_COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd
_PROMOTING = {"add", "sub", "mul", "div", "add_", "sub_", "mul_", "div_"}
_ATEN_REDUCTIONS = ("none", "mean", "sum")


@contextmanager
def trace(chip: str | Chip, *, jit_compile: bool = False, check: bool = True) -> Iterator[Trace]:
    """Record what a PyTorch step would launch on a chip, by file and line.

    The step runs as it would without this, on CPU or meta tensors.

    Parameters
    ----------
    chip : str or Chip
    jit_compile : bool
        The mode to plan for, as in `npuops.explain`.
    check : bool
        Whether to look for mistakes in the values that reach ctc_loss and kl_div.

    Yields
    ------
    Trace
        It fills as the step runs. Print it afterwards.

    Examples
    --------
    >>> import torch
    >>> from npuops.torch import trace
    >>> with trace("910A") as t:
    ...     count = (torch.arange(8) > 2).sum()
    >>> [(call.operator, call.plan.verdict) for call in t.calls]
    [('sum', 'AiCore + AiCpu')]
    """
    record = Record()
    result = Trace(find_chip(chip), as_flag(jit_compile, "jit_compile"), record)
    kernels = _Kernels(record)
    with _Losses(kernels, as_flag(check, "check")), kernels:
        try:
            yield result
        finally:
            kernels.paused = True  # A hook may outlive the block.


def _here() -> Place:
    """The innermost line that is neither torch's nor ours."""
    frame: FrameType = sys._getframe(1)
    while frame.f_back and frame.f_code.co_filename.startswith(_NOT_THE_USER):
        frame = frame.f_back
    return Place(frame.f_code.co_filename, frame.f_lineno)


def _spec(tensor: Tensor) -> Spec:
    if tensor.layout != torch.strided or tensor.is_nested:
        raise TypeError("only dense tensors are modelled")
    return spec_of(tensor)


def _has_values(tensor: Tensor) -> bool:
    """Meta tensors have none to check, and those inside torch.func's transforms hide theirs."""
    return tensor.is_cpu and not torch._C._functorch.is_functorch_wrapped_tensor(tensor)


def _lengths(lengths: Any) -> Spec | tuple[int, ...]:
    if isinstance(lengths, Tensor) and lengths.is_meta:
        return _spec(lengths)
    return tuple(np.ravel(lengths.tolist() if isinstance(lengths, Tensor) else lengths).tolist())


class _Kernels(TorchDispatchMode):
    """Records the modelled operators, and counts the others."""

    supports_higher_order_operators = True  # Such as torch.cond, which counts as one call.

    def __init__(self, record: Record) -> None:
        super().__init__()
        self.record = record
        self.paused = False
        self.origins: dict[int, Place] = {}  # Where each autograd node was made, by its number.

    @contextmanager
    def pause(self) -> Iterator[None]:
        before, self.paused = self.paused, True
        try:
            yield
        finally:
            self.paused = before

    def add(self, operator: str, *arguments: object, **options: object) -> None:
        self.record.events.append(self._event(operator, arguments, options))

    def _event(self, operator: str, arguments: Any, options: Any) -> Event:
        node = torch._C._current_autograd_node()
        origin = None if node is None else self.origins.get(node._sequence_nr())
        return Event(operator, arguments, tuple(options.items()), _here(), origin)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if torch.is_inference_mode_enabled() and _is_composite(func):
            with self:  # There, calls such as .to() arrive before torch has taken them apart.
                return func._op_dk(_COMPOSITE, *args, **kwargs)
        # Autograd has just numbered this call's node, if it has one.
        if (node := torch.autograd._get_sequence_nr() - 1) not in self.origins:
            self.origins[node] = _here()

        name = _kernel_name(func)
        if name in ("_ctc_loss", "_ctc_loss_backward") and args[0].is_meta:
            result = _ctc_on_meta(name, args)
        else:
            result = func(*args, **kwargs)
        if name is None or self.paused:
            return result
        try:
            is_modelled = self._note(name, args, result)
        except TypeError:  # A dtype or a layout that npuops does not know.
            is_modelled = False
        if not is_modelled:
            self.record.others[name] += 1
        return result

    def _note(self, name: str, args: Any, result: Any) -> bool:
        """Record a call, and say whether it is modelled."""
        match name:
            case "sum":
                self.add("sum", _spec(args[0]), *_axes(args), dtype=_spec(result).dtype)
            case "logsumexp":
                self.add("logsumexp", _spec(args[0]), *_axes(args))
            case "reciprocal" | "reciprocal_":
                self.add("reciprocal", _spec(args[0]))
            case "_to_copy" if args[0].dtype != result.dtype:
                self.add("cast", _spec(args[0]), _spec(result).dtype)
            case "copy_" if isinstance(args[1], Tensor) and args[1].dtype != result.dtype:
                self.add("cast", _spec(args[1]), _spec(result).dtype)
            case "_ctc_loss_backward":
                _, x, targets, frames, counts, _, _, blank, *zero_infinity = args
                batch = _spec(x), _spec(targets), _lengths(frames), _lengths(counts)
                self.add("ctc_loss_backward", *batch, blank, "none", *zero_infinity)
            case _:
                if name in _PROMOTING and isinstance(result, Tensor):
                    self._note_promotions(args, result)
                return False
        return True

    def _note_promotions(self, args: Any, result: Tensor) -> None:
        for operand in args:
            if isinstance(operand, Tensor) and operand.dtype != result.dtype:
                arguments = _spec(operand), _spec(result).dtype
                self.record.promotions.append(self._event("cast", arguments, {}))


@cache
def _kernel_name(func: Any) -> str | None:
    """An operator's name without its overload, or None if it launches nothing."""
    if not isinstance(func, OpOverload):
        return func.name()
    name = func.overloadpacket.__name__
    return None if func.is_view or name in _NO_LAUNCH or func.namespace == "profiler" else name


@cache
def _is_composite(func: Any) -> bool:
    """Whether torch runs an operator as calls of others."""
    if not isinstance(func, OpOverload) or func.namespace != "aten":
        return False
    has_kernel = partial(torch._C._dispatch_has_kernel_for_dispatch_key, func.name())
    return has_kernel(_COMPOSITE) and not has_kernel(torch._C.DispatchKey.CPU)


def _axes(args: Any) -> tuple[tuple[int, ...], bool]:
    """dim and keepdim. The dispatcher leaves out arguments that have their default."""
    dim = args[1] if len(args) > 1 else None
    return tuple(dim or ()), len(args) > 2 and bool(args[2])


def _ctc_on_meta(name: str, args: Any) -> Any:
    """torch has no meta kernels for CTC. These are the shapes that they would give."""
    if name == "_ctc_loss_backward":
        return torch.empty_like(args[1])
    log_probs, targets = args[:2]
    frames, items, _ = log_probs.shape
    return log_probs.new_empty(items), log_probs.new_empty(items, frames, 2 * targets.shape[-1] + 1)


class _Losses(TorchFunctionMode):
    """Records kl_div and ctc_loss whole, and checks their values."""

    def __init__(self, kernels: _Kernels, check: bool) -> None:
        super().__init__()
        self.kernels, self.check = kernels, check
        self.notes: dict[Callable[..., Any], Callable[..., None]] = {
            F.kl_div: self._kl_div,
            torch.kl_div: self._aten_kl_div,
            F.ctc_loss: self._ctc_loss,
            torch.ctc_loss: self._ctc_loss,
            ctc_loss: self._ctc_loss,
        }

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func not in self.notes:
            return func(*args, **kwargs)
        with self.kernels.pause():
            # First, so that the findings are there if the call fails. It gives its own error.
            try:
                self.notes[func](*args, **kwargs)
            except (TypeError, ValueError):
                self.kernels.record.others[func.__name__] += 1
            result = func(*args, **kwargs)
        if func is ctc_loss and result.requires_grad:
            self._expect_backward(result)
        return result

    def _expect_backward(self, loss: Tensor) -> None:
        """Our own ctc_loss has no backward kernel for the dispatcher to see."""
        forward = self.kernels.record.events[-1]
        x, targets, *rest = forward.arguments

        def note(grad: Tensor) -> None:
            if not self.kernels.paused:
                self.kernels.add("ctc_loss_backward", x, Spec(targets.shape, "int64"), *rest)

        loss.register_hook(note)

    def _argument(self, tensor: Tensor) -> Spec:
        """Autocast runs both losses in float32."""
        spec = _spec(tensor)
        if spec.dtype.name in HALVES and tensor.is_cpu and torch.is_autocast_enabled("cpu"):
            self.kernels.add("cast", spec, FLOAT32)
            return Spec(spec.shape, FLOAT32)
        return spec

    def _found(self, operator: str, findings: Any) -> None:
        file, line = _here()
        self.kernels.record.findings += [
            Finding(**vars(finding), operator=operator, file=file, line=line)
            for finding in findings
        ]

    def _kl_div(
        self,
        input: Tensor,
        target: Tensor,
        size_average: bool | None = None,
        reduce: bool | None = None,
        reduction: str = "mean",
        log_target: bool = False,
    ) -> None:
        if size_average is not None or reduce is not None:
            reduction = torch.nn._reduction.legacy_get_string(size_average, reduce, False)
        shape = np.broadcast_shapes(input.shape, target.shape)
        specs = self._argument(input), self._argument(target)
        self.kernels.add("kl_div", *specs, reduction, log_target)
        if not self.check or not shape or 0 in shape:
            return
        errors: list[ctc.Finding] = []
        axes: tuple[int, ...] = (len(shape) - 1,)
        if _has_values(input) and _has_values(target):
            x, y = np.broadcast_arrays(as_scores(input), as_scores(target))
            x, y = kl_checks.unflattened(x, y, log_target)
            (errors, axes), shape = kl_checks.check_values(x, y, log_target), x.shape
        self._found(
            "kl_div", errors + kl_checks.check_reduction(input.shape, shape, axes, reduction)
        )

    def _aten_kl_div(
        self, input: Tensor, target: Tensor, reduction: int = 1, log_target: bool = False
    ) -> None:
        self._kl_div(input, target, reduction=_ATEN_REDUCTIONS[reduction], log_target=log_target)

    def _ctc_loss(
        self,
        log_probs: Tensor,
        targets: Tensor,
        input_lengths: Any,
        target_lengths: Any,
        blank: int = 0,
        reduction: str | int = "mean",
        zero_infinity: bool = False,
    ) -> None:
        if self.check and _has_values(log_probs):
            diagnosis = ctc.diagnose(log_probs, targets, input_lengths, target_lengths, blank)
            self._found("ctc_loss", diagnosis.findings)
        lengths = _lengths(input_lengths), _lengths(target_lengths)
        if isinstance(reduction, int):
            reduction = _ATEN_REDUCTIONS[reduction]
        specs = self._argument(log_probs), spec_of(targets)
        self.kernels.add("ctc_loss", *specs, *lengths, blank, reduction, zero_infinity)
