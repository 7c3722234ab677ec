"""The five vendor functions, one layer below PyTorch's. Each is at the end of its file in ops/."""

from .ops.ctc_loss import native_ctc_loss as ctc_loss
from .ops.kl_div import native_kl_div as kl_div
from .ops.logsumexp import reduce_logsumexp
from .ops.reciprocal import native_reciprocal as reciprocal
from .ops.sum import reduce_sum

__all__ = ["ctc_loss", "kl_div", "reciprocal", "reduce_logsumexp", "reduce_sum"]
