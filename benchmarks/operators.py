"""Time every operator beside torch, NumPy, SciPy and optax, and check that the results agree.

Usage: python benchmarks/operators.py [--seed N] [WORD ...]   (the words select cases by name)
"""

import argparse
import statistics
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import numpy as np
import optax
import scipy.special
import torch
from torch.nn import functional

import npuops
from npuops._util.dtypes import DEVICE_DTYPES, FLOATS, Array, as_dtype

from timing import best_seconds, duration


@dataclass(frozen=True)
class Case:
    """One call, and the peers that compute the same. torch comes first, and is checked against."""

    elements: int
    ours: Callable[[], Any]
    peers: dict[str, Callable[[], Any]]
    bytes_moved: int = 0  # Set where memory bounds the operator.


def tensor(x: Array) -> torch.Tensor:
    if x.dtype.name == "bfloat16":
        return torch.from_numpy(x.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(x)


def sample(shape: tuple[int, ...], dtype: str = "float32", view: str = "") -> Array:
    """Positive numbers around 1, in an array that is contiguous, "transposed" or "strided"."""
    stored = {"transposed": shape[::-1], "strided": (*shape[:-1], 2 * shape[-1])}.get(view, shape)
    x = (0.5 + np.random.default_rng(shape).random(stored, np.float32)).astype(as_dtype(dtype))
    return x.T if view == "transposed" else x[..., ::2] if view == "strided" else x


def reduction(
    name: str, shape: Any, axes: Any, dtype: str = "float32", view: str = "", chip: Any = None
) -> Case:
    x = sample(shape, dtype, view)
    peers = {"torch": partial(getattr(torch, name), tensor(x), axes)}
    if name == "sum":
        peers["numpy"] = partial(np.sum, x, axes)
    elif dtype in ("float32", "float64"):
        peers["scipy"] = partial(scipy.special.logsumexp, x, axes)
        peers["numpy"] = partial(numpy_logsumexp, x, axes)
    ours = partial(getattr(npuops, name), x, axes, chip=chip)
    return Case(x.size, ours, peers, x.nbytes + ours().nbytes if name == "sum" else 0)


def numpy_logsumexp(x: Array, axes: Any) -> Array:
    peak = x.max(axes, keepdims=True)
    return np.log(np.exp(x - peak).sum(axes)) + peak.squeeze(axes)


def reciprocal(shape: Any, dtype: str = "float32", view: str = "", chip: Any = None) -> Case:
    x = sample(shape, dtype, view)
    ours = partial(npuops.reciprocal, x, chip=chip)
    peers = {"torch": tensor(x).reciprocal, "numpy": partial(np.divide, 1, x, dtype=ours().dtype)}
    return Case(x.size, ours, peers, x.nbytes + ours().nbytes)


def kl_div(
    shape: Any,
    how: str,
    dtype: str = "float32",
    view: str = "",
    log: bool = False,
    target_shape: Any = None,
    chip: Any = None,
) -> Case:
    x, target = -sample(shape, dtype, view), sample(target_shape or shape, dtype, view)
    divisor = {"mean": x.size, "batchmean": len(x)}.get(how, 1)

    def with_numpy() -> Array:
        terms = np.exp(target) * (target - x) if log else target * (np.log(target) - x)
        return terms if how == "none" else terms.sum() / divisor

    peers = {
        "torch": partial(
            functional.kl_div, tensor(x), tensor(target), reduction=how, log_target=log
        )
    }
    if dtype in ("float32", "float64"):
        peers["numpy"] = with_numpy
    return Case(x.size, partial(npuops.kl_div, x, target, how, log, chip=chip), peers)


def ctc(
    shape: Any, labels: int, grad: bool, dtype: str = "float32", view: str = "", chip: Any = None
) -> Case:
    (frames, items, classes), rng = shape, np.random.default_rng(shape)
    batch_first = torch.from_numpy(
        rng.standard_normal((items, frames, classes)).astype(dtype)
    ).log_softmax(2)
    x = (
        batch_first.transpose(0, 1)
        if view == "transposed"
        else batch_first.transpose(0, 1).contiguous()
    )
    share = rng.uniform(0.3, 1, items) if view == "ragged" else np.ones(items)
    rest = (
        rng.integers(1, classes, (items, labels)),
        (share * frames).astype(int),
        (share * labels).astype(int),
    )
    tensors = [torch.from_numpy(a) for a in rest]

    def with_torch() -> Any:
        loss = functional.ctc_loss(x.requires_grad_(grad), *tensors, reduction="sum")
        return (loss, *torch.autograd.grad(loss, x)) if grad else loss

    peers = {"torch": with_torch}
    if dtype == "float32":
        pads = [
            (np.arange(n) >= lengths[:, None]).astype(dtype)
            for n, lengths in zip((frames, labels), rest[1:], strict=True)
        ]
        on_jax = jax.device_put((batch_first.numpy(), pads[0], rest[0], pads[1]))
        compiled = jax.jit(jax.value_and_grad(optax_loss) if grad else optax_loss)
        peers["optax"] = lambda: jax.block_until_ready(compiled(*on_jax))
    ours = partial(
        npuops.ctc_loss_and_grad if grad else npuops.ctc_loss, x.numpy(), *rest, 0, "sum", chip=chip
    )
    return Case(int(rest[1] @ (2 * rest[2] + 1)), ours, peers)


def optax_loss(*arguments: Any) -> Any:
    return optax.ctc_loss(*arguments).sum()


def native(name: str) -> Case:
    """A vendor function, beside the peers of the operator that it serves."""
    square, call = (1000, 1000), getattr(npuops.native, name)
    case = {
        "reduce_sum": lambda: reduction("sum", square, 1),
        "reduce_logsumexp": lambda: reduction("logsumexp", square, 1),
        "reciprocal": lambda: reciprocal(square),
        "kl_div": lambda: kl_div(square, "mean"),
        "ctc_loss": lambda: ctc((500, 16, 32), 100, False),
    }[name]()
    arguments = case.ours.args  # type: ignore[attr-defined]
    if name == "ctc_loss":
        return Case(case.elements, lambda: call(*arguments[:4], chip="A2")[0].sum(), case.peers)
    return Case(case.elements, partial(call, *arguments, chip="A2"), case.peers, case.bytes_moved)


def cases(seed: int) -> Iterator[partial[Case]]:
    rng, square, large = np.random.default_rng(seed), (1000, 1000), (4096, 8192)

    def random_shape() -> tuple[int, ...]:
        shares = rng.dirichlet(np.ones(rng.integers(2, 5)))
        return tuple(max(2, round(n)) for n in (10 ** rng.uniform(5.2, 7.3)) ** shares)

    for name in ("sum", "logsumexp"):
        for shape in ((4, 8), (316, 317), square, large, (400_000, 5), (5, 400_000), (50_000, 32)):
            yield from (partial(reduction, name, shape, axes) for axes in (1, 0))
        yield from (
            partial(reduction, name, (128, 125, 130), axes) for axes in (1, (0, 2), (0, 1, 2))
        )
        yield from (
            partial(reduction, name, square, 1, view=view) for view in ("transposed", "strided")
        )
        for dtype in DEVICE_DTYPES if name == "sum" else (*FLOATS, "int32"):
            if dtype != "float32":
                yield partial(reduction, name, square, 1, dtype)
        yield partial(reduction, name, square, 1, chip="A2")
        for shape in (random_shape() for _ in range(6)):
            axes = rng.choice(len(shape), rng.integers(1, len(shape)), replace=False)
            yield partial(reduction, name, shape, tuple(sorted(axes.tolist())))
    for shape in ((4, 8), (316, 317), (5000, 1000), large, random_shape()):
        yield partial(reciprocal, shape)
    yield from (
        partial(reciprocal, square, dtype) for dtype in (*FLOATS, "int8", "int64", "complex64")
    )
    yield from (partial(reciprocal, square, view=view) for view in ("transposed", "strided"))
    yield partial(reciprocal, square, "float16", chip="910A")
    for how in ("batchmean", "none"):
        yield from (
            partial(kl_div, shape, how)
            for shape in ((4, 8), (316, 317), square, large, random_shape())
        )
        yield partial(kl_div, square, how, log=True)
        yield partial(kl_div, square, how, target_shape=(1000,))
    yield from (partial(kl_div, square, "mean", dtype) for dtype in FLOATS)
    yield from (partial(kl_div, square, "sum", view=view) for view in ("transposed", "strided"))
    yield partial(kl_div, square, "sum", chip="A2")
    for grad in (False, True):
        frames = int(rng.integers(200, 900))
        drawn = (
            (frames, int(rng.integers(4, 40)), int(rng.integers(28, 100))),
            frames // int(rng.integers(3, 9)),
        )
        sized = [
            ((10, 2, 5), 3),
            ((100, 256, 32), 20),
            ((500, 16, 32), 100),
            ((2000, 1, 32), 400),
            ((400, 16, 5000), 80),
        ]
        yield from (partial(ctc, shape, labels, grad) for shape, labels in (*sized, drawn))
        for option in (
            {"view": "ragged"},
            {"view": "transposed"},
            {"dtype": "float64"},
            {"chip": "A2"},
        ):
            yield partial(ctc, (500, 32, 32), 100, grad, **option)
    yield from (partial(native, name) for name in npuops.native.__all__)


def check_agreement(case: Case) -> None:
    ours, theirs = (
        r if isinstance(r, tuple) else (r,) for r in (case.ours(), case.peers["torch"]())
    )
    for mine, other in zip(ours, theirs, strict=True):
        # torch's own float32 CTC gradient is the least accurate result here.
        loose = mine.dtype.itemsize == 2 or len(ours) == 2
        expected = other.detach().to(torch.complex128).numpy()
        if mine.dtype == np.float16 and not np.isfinite(expected).all():
            expected = np.where(
                np.isfinite(expected), expected, mine
            )  # torch overflows on the way.
        np.testing.assert_allclose(mine.astype(complex), expected, *[3e-2 if loose else 1e-4] * 2)


def bandwidth(size: int) -> float:
    """Bytes a second for a working set of this size: the best of torch's plain reads and copies."""
    x = torch.ones(size // 4)
    halves = x[: len(x) // 2], x[-(len(x) // 2) :]
    calls = {
        "sum": x.sum,
        "dot": partial(torch.dot, *halves),
        "copy": partial(halves[0].copy_, halves[1]),
    }
    return size / min(best_seconds(calls, rounds=3).values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=int(np.random.default_rng().integers(1000)))
    parser.add_argument("words", nargs="*")
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # torch warns of kl_div's mean, and NumPy of 1 / 0.
    print(
        f"seed {options.seed}, {npuops.get_num_threads()} threads; "
        "the ratio is peer time / npuops time"
    )
    ratios: dict[str, list[float]] = {}
    slow = []
    for make in cases(options.seed):
        words = [make.func.__name__, *make.args, *(f"{k}={v}" for k, v in make.keywords.items())]
        name = (
            " ".join(map(str, words))
            .removeprefix("reduction ")
            .replace(" True", " grad")
            .replace(" False", "")
        )
        if not all(word in name for word in options.words):
            continue
        case = make()
        check_agreement(case)
        tiny = {"np.sum": partial(np.sum, sample((4, 8)))} if case.elements < 1000 else {}
        times = best_seconds({"npuops": case.ours, **case.peers, **tiny})
        mine = times.pop("npuops")
        peer = min(case.peers, key=times.__getitem__)
        ratio, remark = times[peer] / mine, ""
        if tiny:
            remark = f"{mine / times['np.sum']:.1f} np.sum calls"
        elif case.bytes_moved and case.elements >= 10**6:
            remark = f"{case.bytes_moved / mine / bandwidth(case.bytes_moved):.0%} of bandwidth"
        print(
            f"{name:56}{duration(mine):>9}  {peer:6}{duration(times[peer]):>9} {ratio:6.2f}x  "
            f"{remark}"
        )
        ratios.setdefault(name.split()[0], []).append(ratio)
        if case.elements >= 10**5 and ratio < 0.9:
            slow.append(name)
    for group, values in {**ratios, "all": [r for rs in ratios.values() for r in rs]}.items():
        print(
            f"geometric mean, {group}: {statistics.geometric_mean(values):.2f}x over "
            f"{len(values)} cases"
        )
    print("below 0.9x at 100,000 elements or more:", "; ".join(slow) or "none")


if __name__ == "__main__":
    main()
