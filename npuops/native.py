"""The five vendor functions, one layer below PyTorch's. Each file holds one routing rule."""

from .ops.native_ctc_loss import ctc_loss
from .ops.native_kl_div import kl_div
from .ops.native_reciprocal import reciprocal
from .ops.native_reduce_logsumexp import reduce_logsumexp
from .ops.native_reduce_sum import reduce_sum

__all__ = ["ctc_loss", "kl_div", "reciprocal", "reduce_logsumexp", "reduce_sum"]
