"""Time npuops.torch beside torch alone, and the reading of profiles.

Usage: python benchmarks/routing.py
"""

import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F

import npuops
from npuops import samples
from npuops.torch import ctc_loss, trace

from timing import best_seconds, duration

CTC_SIZES = [(500, 16, 32, 100), (100, 256, 32, 20), (2000, 1, 32, 400), (400, 16, 5000, 80)]
MODEL_SIZES = [(20, 4, 32), (50, 8, 64), (100, 8, 128)]
UNREAD_COLUMNS = 36  # Counters of the cores, which make a real file 46 columns wide.


def forward_and_backward(function: Callable[..., torch.Tensor], x: torch.Tensor, *rest) -> None:
    x.grad = None
    function(x, *rest).backward()


def losses() -> None:
    for frames, items, classes, labels in CTC_SIZES:
        x = torch.randn(frames, items, classes).log_softmax(-1).requires_grad_()
        batch = x, torch.randint(1, classes, (items, labels)), [frames] * items, [labels] * items
        contenders = {"torch": F.ctc_loss, "npuops": ctc_loss}
        times = best_seconds(
            {name: partial(forward_and_backward, f, *batch) for name, f in contenders.items()}
        )
        print(
            f"ctc_loss {frames, items, classes, labels}: {duration(times['npuops'])}, "
            f"{times['torch'] / times['npuops']:.1f}x torch's"
        )


def training_step(frames: int, items: int, width: int) -> Callable[[], None]:
    layers = [torch.nn.TransformerEncoderLayer(width, 4, 2 * width) for _ in range(2)]
    model = torch.nn.Sequential(*layers, torch.nn.Linear(width, 32), torch.nn.LogSoftmax(-1))
    optimizer = torch.optim.Adam(model.parameters())
    x, targets = torch.randn(frames, items, width), torch.randint(1, 32, (items, 5))

    def step() -> None:
        optimizer.zero_grad()
        F.ctc_loss(model(x), targets, [frames] * items, [5] * items).backward()
        optimizer.step()

    return step


def traced(step: Callable[[], None], check: bool) -> None:
    with trace("910A", check=check):
        step()


def traces() -> None:
    for size in MODEL_SIZES:
        step = training_step(*size)
        calls = {"traced": partial(traced, step, False), "checked": partial(traced, step, True)}
        times = best_seconds({"plain": step} | calls, rounds=9)
        ratios = ", ".join(f"{name} {times[name] / times['plain']:.2f}x" for name in calls)
        print(f"a step {size} of {duration(times['plain'])}: {ratios}")


def write_profile(path: Path, count: int) -> None:
    """The sample's rows over and over, each with a duration of its own."""
    header, *lines = samples.PROFILE.read_text("utf-8").splitlines()
    rows = [line.split(",", 6) for line in lines]
    with path.open("w", encoding="utf-8") as file:
        print(header + ",counter" * UNREAD_COLUMNS, file=file)
        for n, time in enumerate(np.random.default_rng(0).lognormal(3, 2, count)):
            cells = rows[n % len(rows)]
            print(
                *cells[:5], f"{time:.3f}", cells[6] + ",0.125" * UNREAD_COLUMNS, sep=",", file=file
            )


def profiles(path: Path) -> None:
    for count in (1000, 10**6):
        write_profile(path, count)
        seconds = timeit.timeit(lambda: repr(npuops.read_profile(path)), number=1)
        print(
            f"a profile of {count:,} rows, {path.stat().st_size / 1e6:.1f} MB: {duration(seconds)}"
        )


if __name__ == "__main__":
    # On a shared machine, torch's threads wait for each other, which would flatter every ratio.
    torch.set_num_threads(1)
    npuops.set_num_threads(1)
    losses()
    traces()
    with tempfile.TemporaryDirectory() as scratch:
        profiles(Path(scratch, "kernel_details.csv"))
