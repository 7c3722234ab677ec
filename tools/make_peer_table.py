"""Run npuops.verify on PyTorch, NumPy, SciPy and JAX, and print the table of docs/verification.md.

Usage: python tools/make_peer_table.py (with the bench extra installed)
"""

from collections.abc import Callable
from importlib.metadata import version
from typing import Any

import numpy as np

import npuops

Kernels = dict[str, Callable[..., Any]]
DTYPES = ("float32", "float16", "bfloat16")


def torch_kernels() -> Kernels:
    import torch
    from torch.nn.functional import ctc_loss, kl_div

    def ctc_loss_and_grad(log_probs, *arrays, **options):
        leaf = log_probs.detach().requires_grad_()
        loss = ctc_loss(leaf, *arrays, **options)
        return loss, torch.autograd.grad(loss.sum(), leaf)[0]

    functions = torch.sum, torch.logsumexp, torch.reciprocal, kl_div, ctc_loss, ctc_loss_and_grad
    return {function.__name__: function for function in functions}


def with_numpy_s_names(function: Callable[..., Any]) -> Callable[..., Any]:
    def kernel(x, dim, keepdim):
        if not x.ndim and dim is not None:
            raise NotImplementedError("only PyTorch lets a 0-d array have an axis")
        return function(x, axis=None if dim == () else dim, keepdims=keepdim)

    return kernel


def numpy_kernels() -> Kernels:
    return {"sum": with_numpy_s_names(np.sum), "reciprocal": np.reciprocal}


def scipy_kernels() -> Kernels:
    from scipy.special import logsumexp

    return {"logsumexp": with_numpy_s_names(logsumexp)}


def jax_kernels() -> Kernels:
    import jax

    return {
        "sum": with_numpy_s_names(jax.numpy.sum),
        "logsumexp": with_numpy_s_names(jax.nn.logsumexp),
        "reciprocal": jax.numpy.reciprocal,
    }


def cell(report: npuops.Verification) -> str:
    ran = len(report.outcomes) - len(report.skipped)
    if not report.failures:
        return "pass" if ran else "not implemented"
    causes = dict.fromkeys(f"`{f.cause}`" if f.cause else "other" for f in report.failures)
    return f"{len(report.failures)} of {ran} fail: {', '.join(causes)}"


if __name__ == "__main__":
    print("| Library | Operator |", " | ".join(DTYPES), "|\n|---|---|---|---|---|")
    for kernels in (torch_kernels, numpy_kernels, scipy_kernels, jax_kernels):
        library = kernels.__name__.removesuffix("_kernels")
        device = "cpu" if library == "torch" else None
        for operator, kernel in kernels().items():
            cells = [cell(npuops.verify(kernel, operator, dtype, device)) for dtype in DTYPES]
            name = f"{library} {version(library).split('+')[0]}"
            print(f"| {name} | {operator} |", " | ".join(cells), "|", flush=True)
