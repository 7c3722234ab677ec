"""Time alignment from text against ctc-segmentation, and the review of a large corpus.

Usage: python benchmarks/alignment.py [--seed N]
The speech is the bundled corpus's sentences in a random order, with the model's own slips.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import ctc_segmentation
import numpy as np

from npuops import ctc, samples

from timing import best_seconds, duration, peak_mib

CORPUS = samples.corpus()
HOUR = 180_000  # Frames.


def recording(frames: int, rng: np.random.Generator) -> tuple[np.ndarray, list[str]]:
    mean = np.mean([len(logits) for logits in CORPUS.emissions])
    order = rng.integers(len(CORPUS.said), size=round(frames / mean))
    return np.concatenate([CORPUS.emissions[n] for n in order]), [CORPUS.said[n] for n in order]


def align(logits: np.ndarray, lines: list[str]) -> object:
    """With the spans of words, lines and tokens, of which the last two are made on first use."""
    text = "\n".join(lines)
    found = ctc.align(logits, text, vocab=CORPUS.vocab, frame_seconds=0.02, progress=False)
    return found.words, found.lines, found.tokens


def segment(log_probs: np.ndarray, lines: list[str]) -> object:
    config = ctc_segmentation.CtcSegmentationParameters(char_list=CORPUS.vocab, index_duration=0.02)
    texts = [line.upper().replace(".", "") for line in lines]
    ids = [np.array([CORPUS.vocab.index(c) for c in text.replace(" ", "|")]) for text in texts]
    truth, starts = ctc_segmentation.prepare_token_list(config, ids)
    timings, scores, _ = ctc_segmentation.ctc_segmentation(config, log_probs, truth)
    return ctc_segmentation.determine_utterance_segments(config, starts, scores, timings, texts)


def once(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def alignments(rng: np.random.Generator) -> None:
    for name, frames in (("6 minutes", HOUR // 10), ("an hour", HOUR)):
        logits, lines = recording(frames, rng)
        log_probs = ctc.align(logits, []).log_probs
        calls = {
            "npuops": partial(align, logits, lines),
            "peer": partial(segment, log_probs, lines),
        }
        times = best_seconds(calls, rounds=2)
        ratio, memory = times["peer"] / times["npuops"], peak_mib(calls["npuops"])
        print(
            f"{name}: {duration(times['npuops'])}, {ratio:.0f}x ctc-segmentation, {memory:.0f} MiB"
        )
    chapter, untrained = samples.chapter(), rng.standard_normal(logits.shape, np.float32)
    others = {
        "an hour of chapters, with passages and numbers": (
            np.tile(chapter.emissions, (HOUR // len(chapter.emissions), 1)),
            [chapter.text] * (HOUR // len(chapter.emissions)),
        ),
        "an hour, wholly wrong text": (logits, [line[::-1] for line in lines]),
        "an hour, untrained model": (untrained, lines),
        "ten hours": recording(10 * HOUR, rng),
    }
    for name, arguments in others.items():
        print(f"{name}: {duration(once(partial(align, *arguments)))}")


def corpus(count: int, folder: Path) -> None:
    (folder / "logits").mkdir()
    numbers = np.arange(count) % len(CORPUS.said)
    for n, number in enumerate(numbers):
        np.save(folder / "logits" / f"u{n}.npy", CORPUS.emissions[number])
    texts = [CORPUS.transcripts[number] for number in numbers]
    (folder / "text").write_text("".join(f"u{n} {text}\n" for n, text in enumerate(texts)))
    (folder / "vocab.json").write_text(json.dumps(CORPUS.vocab))
    emissions = (CORPUS.emissions[number] for number in numbers)
    call = partial(ctc.review_corpus, emissions, texts, vocab=CORPUS.vocab, progress=False)
    command = [sys.executable, "-m", "npuops", "review", "logits", "text", "--vocab", "vocab.json"]
    run = partial(subprocess.run, [*command, "-o", "out.csv"], cwd=folder, capture_output=True)
    print(f"{count:,} utterances: {duration(once(call))}, as a command {duration(once(run))}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    alignments(np.random.default_rng(parser.parse_args().seed))
    with tempfile.TemporaryDirectory() as scratch:
        corpus(10_000, Path(scratch))
