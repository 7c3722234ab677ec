"""Record the calls of a PyTorch step.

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
from typing import Any, NamedTuple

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
from ..routes.rules import Signature
from . import kl_checks
from .loss import ctc_loss
from .report import Finding, Line, PlanArguments, Record, Trace
from .tensors import DeviceView, signature_by_dtypes

F = torch.nn.functional

_LIBRARIES = tuple(f"{folder}{os.sep}" for folder in (*torch.__path__, Path(__file__).parent))
# Neither views nor allocations launch a kernel. torch does not mark these two as views.
_VIEWS = {"_unsafe_view", "_local_scalar_dense"}
_ALLOCATORS = {"empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided"}
_COPIES = {"_to_copy", "copy_"}
_PLANNED = {"sum", "logsumexp", "reciprocal", "reciprocal_", "_ctc_loss_backward", *_COPIES}
_COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd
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
    >>> [(call.operator, call.engine) for call in t.others]
    [('arange', 'AiCore'), ('gt', 'AiCore')]
    """
    record = Record()
    result = Trace(find_chip(chip), as_flag(jit_compile, "jit_compile"), record)
    kernels = _KernelRecorder(record)
    with _LossRecorder(kernels, as_flag(check, "check")), kernels:
        try:
            yield result
        finally:
            kernels.paused = True  # A hook may outlive the block.


@cache
def _is_library(file: str) -> bool:
    return file.startswith(_LIBRARIES)


def _user_line(skip: int = 0) -> Line:
    """Return the innermost line that is neither torch's nor ours, from `skip` frames further up."""
    frame = sys._getframe(1 + skip)
    while _is_library(frame.f_code.co_filename) and (outer := frame.f_back):
        frame = outer
    return frame.f_code.co_filename, frame.f_lineno


def _has_values(tensor: Tensor) -> bool:
    """Return whether values can be read, unlike on the meta device or inside torch.func."""
    return tensor.is_cpu and not torch._C._functorch.is_functorch_wrapped_tensor(tensor)


def _lengths(lengths: Any) -> Spec | tuple[int, ...]:
    if isinstance(lengths, Tensor) and lengths.is_meta:
        return spec_of(lengths)
    return tuple(np.ravel(lengths.tolist() if isinstance(lengths, Tensor) else lengths).tolist())


def _skip_in_compiler(function: Callable[..., Any]) -> bool:
    """Keep torch.compile out of a function and its calls, if this torch can do that for free.

    Otherwise torch wraps `__torch_dispatch__` to the same end, at a cost for every call.
    """
    frames = torch._C._dynamo.eval_frame
    try:
        skip = frames._FrameAction.SKIP
        frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))
    except AttributeError:
        return False
    return True


class _KernelRecorder(TorchDispatchMode):
    """Records every call that launches a kernel."""

    supports_higher_order_operators = True  # Such as torch.cond, which counts as one call.

    def __init__(self, record: Record) -> None:
        super().__init__()
        self.record, self.device = record, DeviceView()
        self.paused = False
        self.origins: dict[int, Line] = {}  # Where each autograd node was made, by its number.

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return not _skip_in_compiler(cls.__torch_dispatch__)

    def add(self, operator: str, *arguments: object, **options: object) -> None:
        """Record a call of the five operators, or a cast."""
        call = PlanArguments(operator, arguments, tuple(options.items()))
        self.record.calls.append((call, _user_line(), self._origin()))

    def _origin(self) -> Line | None:
        node = torch._C._current_autograd_node()
        return None if node is None else self.origins.get(node._sequence_nr())

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        name, operator, run, is_composite = _describe(func)
        if is_composite and torch.is_inference_mode_enabled():
            with self:  # There, calls such as .to() arrive before torch has taken them apart.
                return func._op_dk(_COMPOSITE, *args, **kwargs)
        # Autograd has just numbered this call's node, if it has one.
        node = torch.autograd._get_sequence_nr() - 1
        if name or node not in self.origins:
            self.origins.setdefault(node, line := _user_line(skip=1))
        if name in ("_ctc_loss", "_ctc_loss_backward") and args[0].is_meta:
            result = _ctc_on_meta(name, args)
        else:
            result = run(*args, **kwargs)
        if not name:
            return result

        first = args[0] if args else None
        values = (*first, result) if type(first) is list else (*args, result)
        dtypes = tuple([value.dtype for value in values if isinstance(value, Tensor)])
        if torch.float64 in dtypes:
            self.device.follow(name, args, kwargs, result)
            dtypes = tuple(self.device.dtype(v) for v in values if isinstance(v, Tensor))
        if self.paused or name in _ALLOCATORS:
            return result
        try:
            if name in _PLANNED and self._add_planned(name, args, result):
                return result
            if isinstance(first, Tensor) and (first.layout is not torch.strided or first.is_nested):
                raise TypeError("only dense tensors are modelled")
            call = signature_by_dtypes(operator, dtypes)
            call = call or self.device.signature(operator, dtypes, args, kwargs)
        except TypeError:  # A dtype or a layout that npuops does not know.
            call = Signature(operator)
        self.record.others.append((call, line, self._origin()))
        return result

    def _add_planned(self, name: str, args: Any, result: Any) -> bool:
        """Record a call that has a plan. Return False for a copy that is no cast."""
        spec = self.device.spec
        match name:
            case "sum":
                self.add("sum", spec(args[0]), *_axes(args), dtype=spec(result).dtype)
            case "logsumexp":
                self.add("logsumexp", spec(args[0]), *_axes(args))
            case "reciprocal" | "reciprocal_":
                self.add("reciprocal", spec(args[0]))
            case "_ctc_loss_backward":
                _, x, targets, frames, counts, _, _, blank, *zero_infinity = args
                batch = spec(x), spec(targets), _lengths(frames), _lengths(counts)
                self.add("ctc_loss_backward", *batch, blank, "none", *zero_infinity)
            case _:
                source = args[1] if name == "copy_" else args[0]
                if not isinstance(source, Tensor) or source.dtype == result.dtype:
                    return False
                if spec(source).dtype == spec(result).dtype:  # As for .double() of float32.
                    return name == "_to_copy"
                self.add("cast", spec(source), spec(result).dtype)
        return True


def _dispatch(func: Any, mode: _KernelRecorder, *args: Any, **kwargs: Any) -> Any:
    return mode.__torch_dispatch__(func, (), args, kwargs)


# An older torch, such as 2.5, has no such flag. It asks each operator for a rule instead.
if not hasattr(TorchDispatchMode, "supports_higher_order_operators"):
    for _func in torch._ops._higher_order_ops.values():
        _func.py_impl(_KernelRecorder)(partial(_dispatch, _func))


class _Operator(NamedTuple):
    """What the recorder needs to know of a torch operator."""

    name: str  # Empty for a view.
    overload: str  # Its name in the tables.
    run: Callable[..., Any]
    is_composite: bool = False  # Whether torch runs it as calls of others.


@cache
def _describe(func: Any) -> _Operator:
    if not isinstance(func, OpOverload):
        return _Operator(func.name(), func.name(), func)
    name = func.overloadpacket.__name__
    if func.namespace != "aten":
        return _Operator("" if func.namespace == "profiler" else name, name, func)
    is_view = func.is_view or torch.Tag.inplace_view in func.tags or name in _VIEWS
    has_kernel = partial(torch._C._dispatch_has_kernel_for_dispatch_key, func.name())
    is_composite = has_kernel(_COMPOSITE) and not has_kernel(torch._C.DispatchKey.CPU)
    # Calling _op directly spares a Python call.
    return _Operator("" if is_view else name, func.__name__, func._op, is_composite)


def _axes(args: Any) -> tuple[tuple[int, ...], bool]:
    """Return dim and keepdim. The dispatcher leaves out arguments that have their default."""
    dim = args[1] if len(args) > 1 else None
    return tuple(dim or ()), len(args) > 2 and bool(args[2])


def _ctc_on_meta(name: str, args: Any) -> Any:
    """Return empty results of the right shapes, since torch has no meta kernels for CTC."""
    if name == "_ctc_loss_backward":
        return torch.empty_like(args[1])
    log_probs, targets = args[:2]
    frames, items, _ = log_probs.shape
    return log_probs.new_empty(items), log_probs.new_empty(items, frames, 2 * targets.shape[-1] + 1)


class _LossRecorder(TorchFunctionMode):
    """Records kl_div and ctc_loss whole, and checks their values."""

    def __init__(self, kernels: _KernelRecorder, check: bool) -> None:
        super().__init__()
        self.kernels, self.check = kernels, check
        self.recorders: dict[Callable[..., Any], Callable[..., None]] = {
            F.kl_div: self._kl_div,
            torch.kl_div: self._aten_kl_div,
            F.ctc_loss: self._ctc_loss,
            torch.ctc_loss: self._ctc_loss,
            ctc_loss: self._ctc_loss,
        }

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func not in self.recorders:
            return func(*args, **kwargs) if kwargs else func(*args)
        kwargs = kwargs or {}
        self.kernels.paused = True  # The loss counts as one call, and not as its pieces.
        try:
            # First, so that the findings are there if the call fails. It gives its own error.
            try:
                self.recorders[func](*args, **kwargs)
            except (TypeError, ValueError):
                self.kernels.record.others.append((Signature(func.__name__), _user_line(), None))
            result = func(*args, **kwargs)
        finally:
            self.kernels.paused = False
        if func is ctc_loss and result.requires_grad:
            self._expect_backward(result)
        return result

    def _expect_backward(self, loss: Tensor) -> None:
        """Record the backward pass of our own ctc_loss, which the dispatcher does not see."""
        forward = self.kernels.record.calls[-1][0]
        x, targets, *rest = forward.arguments

        def note(grad: Tensor) -> None:
            if not self.kernels.paused:
                self.kernels.add("ctc_loss_backward", x, Spec(targets.shape, "int64"), *rest)

        loss.register_hook(note)

    def _argument(self, tensor: Tensor) -> Spec:
        """Return a loss's argument after autocast, which runs both losses in float32."""
        spec = self.kernels.device.spec(tensor)
        if spec.dtype.name in HALVES and tensor.is_cpu and torch.is_autocast_enabled("cpu"):
            self.kernels.add("cast", spec, FLOAT32)
            return Spec(spec.shape, FLOAT32)
        return spec

    def _add_findings(self, operator: str, findings: Any) -> None:
        file, line = _user_line()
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
        self._add_findings(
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
            self._add_findings("ctc_loss", diagnosis.findings)
        lengths = _lengths(input_lengths), _lengths(target_lengths)
        if isinstance(reduction, int):
            reduction = _ATEN_REDUCTIONS[reduction]
        specs = self._argument(log_probs), spec_of(targets)
        self.kernels.add("ctc_loss", *specs, *lengths, blank, reduction, zero_infinity)
