"""F.ctc_loss with autograd, on npuops's kernel."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.overrides import handle_torch_function, has_torch_function

from ..ops import ctc_loss as operator


class _CtcLoss(torch.autograd.Function):
    """The forward pass makes the gradient too, so no lattice is kept for the backward pass."""

    @staticmethod
    def forward(ctx: Any, log_probs: Tensor, *arguments: Any) -> Tensor:
        loss, grad = operator.ctc_loss_and_grad(log_probs, *arguments)
        ctx.save_for_backward(torch.from_numpy(grad))
        return torch.from_numpy(loss)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        (grad,) = ctx.saved_tensors
        if upstream.ndim:
            grad = grad * upstream[:, None]  # A loss for each item.
        elif upstream.item() != 1:  # A plain loss.backward() is spared a pass over the array.
            grad = grad * upstream
        return grad, *[None] * (len(ctx.needs_input_grad) - 1)


def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Tensor | Sequence[int],
    target_lengths: Tensor | Sequence[int],
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
) -> Tensor:
    """`torch.nn.functional.ctc_loss` for CPU tensors, faster and more accurate.

    Parameters
    ----------
    log_probs : Tensor, (T, N, C), or (T, C) for one item
        Log-probabilities. 16-bit floats work too.
    targets : Tensor, (N, S) or (sum(target_lengths),)
        A label that is out of range, or is the blank, is an error.
    input_lengths, target_lengths : Tensor or sequence of int, (N,)
    blank, reduction, zero_infinity
        As for `npuops.ctc_loss`.

    Returns
    -------
    Tensor, 0-d, or (N,) for "none"
        It can be differentiated once.

    Examples
    --------
    >>> import torch
    >>> from npuops.torch import ctc_loss
    >>> logits = torch.zeros(2, 1, 2, requires_grad=True)
    >>> ctc_loss(logits.log_softmax(-1), torch.tensor([[1]]), [2], [1]).backward()
    >>> logits.grad[0]
    tensor([[ 0.1667, -0.1667]])
    """
    arguments = targets, input_lengths, target_lengths, blank, reduction, zero_infinity
    if torch.compiler.is_compiling():  # The compiler cannot follow Numba, so it has to stay out.
        return torch.compiler.disable(ctc_loss)(log_probs, *arguments)
    if not isinstance(log_probs, Tensor):
        raise TypeError("log_probs is not a tensor; for arrays, call npuops.ctc_loss")
    if log_probs.is_meta:
        return torch.nn.functional.ctc_loss(log_probs, *arguments)
    if has_torch_function((log_probs,)):  # So that `trace` sees the call whole.
        return handle_torch_function(ctc_loss, (log_probs,), log_probs, *arguments)

    # A 16-bit gradient would underflow before a loss scale could reach it.
    is_half = log_probs.dtype in (torch.float16, torch.bfloat16)
    wide = log_probs.float() if is_half else log_probs
    if torch.is_grad_enabled() and wide.requires_grad:
        loss = _CtcLoss.apply(wide, *arguments)
    else:
        loss = torch.from_numpy(operator.ctc_loss(wide, *arguments))
    return loss.to(log_probs.dtype) if is_half and not torch.is_autocast_enabled("cpu") else loss
