"""The five vendor functions, one layer below PyTorch's. Each file holds one routing rule."""

from .ctc_loss import ctc_loss
from .kl_div import kl_div
from .reciprocal import reciprocal
from .reduce_logsumexp import reduce_logsumexp
from .reduce_sum import reduce_sum

__all__ = ["ctc_loss", "kl_div", "reciprocal", "reduce_logsumexp", "reduce_sum"]
