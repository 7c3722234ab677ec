"""npuops inside PyTorch code. This is the only part of the package that needs torch."""

from importlib.util import find_spec

if find_spec("torch") is None:
    raise ModuleNotFoundError("npuops.torch needs PyTorch; run: pip install torch", name="torch")

from .loss import ctc_loss
from .recorder import trace
from .report import Call, Finding, OtherCall, Trace

__all__ = ["Call", "Finding", "OtherCall", "Trace", "ctc_loss", "trace"]
