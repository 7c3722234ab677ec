"""Time the tools around the operators, at a usual size and at ten times that.

Usage: python benchmarks/tools.py
"""

import itertools
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

import npuops
from npuops import ctc, samples, workbook

from timing import best_seconds, duration, peak_mib

CLIP = samples.speech("austen_0890")
Timed = Iterator[tuple[str, Callable[[], Any]]]


def speech(times: int) -> tuple[Any, str, Any]:
    """The clip some times over, with a wrong word each time: emissions, text and audio."""
    text = " ".join([CLIP.text.replace("COLD", "WARM")] * times)
    audio = np.tile(CLIP.audio.samples[: 320 * len(CLIP.emissions)], times)
    return np.tile(CLIP.emissions, (times, 1)), text, audio


def python(*arguments: Any, **environment: str) -> None:
    command = [sys.executable, *map(str, arguments)]
    subprocess.run(command, env=os.environ | environment, check=True, capture_output=True)


def functions(scale: int) -> Timed:
    emissions, text, _ = speech(2 * scale)
    count = 16 * scale
    batch = np.tile(CLIP.log_probs[:, None], (1, count, 1)), np.tile(CLIP.targets, (count, 1))
    golden = np.random.default_rng(0).random(10**6 * scale)
    yield "align (10 s of speech)", partial(ctc.align, emissions, text, vocab=CLIP.vocab)
    yield "review (10 s, 2 edits)", partial(ctc.review, emissions, text, vocab=CLIP.vocab)
    data, repeats = samples.corpus(), 28 * scale
    corpus = data.emissions * repeats, data.transcripts * repeats
    review = partial(ctc.review_corpus, *corpus, vocab=data.vocab, progress=False)
    yield "review_corpus (1,008 utterances)", review
    yield "diagnose (16 items)", partial(ctc.diagnose, *batch)
    yield "diagnose (16 items, shifted ids)", partial(ctc.diagnose, batch[0], batch[1] + 1)
    yield "compare (a million values)", partial(npuops.compare, golden.astype("f4"), golden)
    yield "explain (a million values)", partial(npuops.explain, npuops.logsumexp, golden, chip="A2")


def commands(scale: int, folder: Path) -> Timed:
    _, text, _ = speech(2 * scale)
    clip, dump = folder / f"clip{scale}.npz", folder / f"dump{scale}.npy"
    log_probs = np.tile(CLIP.log_probs, (2 * scale, 1))
    np.savez(clip, log_probs=log_probs, transcript=text, vocab=CLIP.vocab, frame_seconds=0.02)
    np.save(dump, np.ones(10**6 * scale, "f4"))
    run = partial(partial, python, "-m", "npuops")
    yield "npuops explain", run("explain", "sum", "--shape", 10**6 * scale)
    yield "npuops align -o .srt", run("align", clip, "-o", folder / "out.srt")
    yield "npuops align -o .html", run("align", clip, "-o", folder / "out.html")
    yield "npuops diagnose", run("diagnose", clip)
    yield "npuops compare", run("compare", dump, dump)


def moving(explorer: workbook.Explorer, control: str, *values: Any) -> Callable[[], Any]:
    turns = itertools.cycle(values)
    return lambda: explorer.set(**{control: next(turns)})


def explorers(scale: int) -> Timed:
    x, (emissions, text, _) = (
        np.random.default_rng(0).random((4 * scale, 16, 512)),
        speech(scale),
    )
    runs = workbook.compare_runs(emissions, np.roll(emissions, 1, 0), text, vocab=CLIP.vocab)
    yield "redraw rounding", moving(workbook.explore_rounding(x), "power", -3, 5)
    yield (
        "redraw dispatch",
        moving(workbook.explore_dispatch(npuops.sum, x), "dtype", "int8", "bool"),
    )
    yield "redraw axes", moving(workbook.explore_axes(x), "axis0", True, False)
    yield "redraw logsumexp", moving(workbook.explore_logsumexp(x[:, 0, :8]), "offset", 10, 90)
    yield "redraw kl_div", moving(workbook.explore_kl_div(np.log(x), x), "input_sharpness", 2, 3)
    yield (
        "redraw lattice",
        moving(workbook.explore_lattice(emissions, text, vocab=CLIP.vocab), "frame", 9, 99),
    )
    yield (
        "redraw descent",
        moving(
            workbook.explore_descent("ab", x[:, :6, :3].reshape(-1, 3), vocab="-ab"), "step", 3, 80
        ),
    )
    yield "redraw precision", moving(workbook.explore_precision(x), "length", 16, 256)
    yield "redraw two runs", moving(runs, "frame", 9, 199)


def against_torch() -> None:
    rng = np.random.default_rng(0)
    x, labels = torch.randn(10_000, 32).log_softmax(1), torch.from_numpy(rng.integers(1, 32, 2000))
    peer = partial(torch.nn.functional.ctc_loss, x, labels, (10_000,), (2000,))
    times = best_seconds({"align": partial(ctc.align, x, labels), "torch": peer})
    print(f"align, T = 10,000, L = 2,000: {times['torch'] / times['align']:.1f}x torch's ctc_loss")


def start_up(folder: Path) -> None:
    for call in ("sum(x)", "logsumexp(x)", "ctc_loss_and_grad(x, [1], 4, 1)"):
        # Leaving at once keeps the interpreter's shutdown out of the time to the first result.
        code = f"import os, numpy, npuops; x = numpy.ones((4, 4), 'f4'); npuops.{call}; os._exit(0)"
        run, start = (
            partial(python, "-c", code, NUMBA_CACHE_DIR=str(folder / call[:3])),
            time.perf_counter(),
        )
        run()
        cold = time.perf_counter() - start
        print(
            f"first {call.partition('(')[0]}: "
            f"{duration(cold)} cold, {duration(best_seconds({'': run}, 2)[''])} warm"
        )


def verification() -> None:
    for operator in (npuops.sum, npuops.kl_div, npuops.ctc_loss_and_grad):
        times = best_seconds({"verify": partial(npuops.verify, operator, operator)}, rounds=2)
        print(f"verify, our own {operator.__name__}: {duration(times['verify'])}")


def main(folder: Path) -> None:
    print(f"{'':36}{'usual':>10}{'ten times':>11}   peak MiB")
    for group in (functions, partial(commands, folder=folder), explorers):
        for (name, usual), (_, large) in zip(group(1), group(10), strict=True):
            times = best_seconds({"usual": usual, "large": large}, rounds=2)
            memory = f"{peak_mib(usual):6.1f} {peak_mib(large):6.1f}" if group is functions else ""
            print(f"{name:36}{duration(times['usual']):>10}{duration(times['large']):>11} {memory}")
    verification()
    against_torch()
    start_up(folder)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
