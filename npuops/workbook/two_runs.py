"""Two runs of one utterance side by side: two checkpoints, or float32 against float16."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._util.report import Block, Table, plural, shortened
from ..ctc import align
from ..ctc.text.listings import Vocab
from .debugger import strips as draw
from .debugger.fonts import choose_fonts
from .debugger.scene import FIRST_SPAN, written_words
from .look import GREY, window_around
from .shell import Explorer, option_slider, slider

_SPANS = 5, 10, 20, 40, 80, 150, 300, 600, 1500, 6000, 30_000
_HEIGHTS = {"words": 0.3, "forced": 0.36, "regret": 0.45}  # Inches.


def compare_runs(
    first: ArrayLike,
    second: ArrayLike,
    transcript: str | ArrayLike,
    *,
    vocab: Vocab | None = None,
    blank: int | None = None,
    frame_seconds: float | None = None,
    spoken: Mapping[str, str] | None = None,
    ignore: Iterable[str] | None = None,
    names: tuple[str, str] = ("first", "second"),
) -> Explorer:
    """Align one transcript to two sets of emissions, and show its loss and the words that moved.

    Parameters
    ----------
    first, second : array_like, shape (T, C)
    transcript, vocab, blank, frame_seconds, spoken, ignore
        As for `ctc.align`.
    names : (str, str)

    Returns
    -------
    Explorer
        With the controls `frame` and `zoom`. What differs between the runs is orange.

    Examples
    --------
    >>> from npuops import samples, workbook
    >>> clip = samples.speech("austen_0880")
    >>> halved = clip.emissions.astype("float16")
    >>> workbook.compare_runs(clip.emissions, halved, clip.text, vocab=clip.vocab)
    first -> second: loss 0.03 -> 0.03 (+0.00); 0 of 8 words moved
    """
    options: dict[str, Any] = {"vocab": vocab, "blank": blank, "frame_seconds": frame_seconds}
    options |= {"spoken": spoken, "ignore": ignore}
    a, b = align(first, transcript, **options), align(second, transcript, **options)
    if (frames := len(a.path)) != len(b.path):
        raise ValueError(
            f"the runs have {frames} and {len(b.path)} frames; "
            "compare runs of one recording at one frame rate"
        )
    shifts = b.word_edges - a.word_edges
    moved = sorted(np.flatnonzero(shifts.any(1)).tolist(), key=lambda i: -np.abs(shifts[i]).max())
    before, after = a.forced_loss, b.forced_loss  # Each `loss` may leave out other words.
    change = f"loss {before:.2f} -> {after:.2f} ({round(after - before, 2) + 0.0:+.2f})"
    said: list[Block] = [
        f"{names[0]} -> {names[1]}: {change}; {len(moved)} of {plural(len(a.words), 'word')} moved"
    ]
    if moved:
        rows = [(a.words[i].text, a.words[i].start, *(f"{n:+}" for n in shifts[i])) for i in moved]
        said.append(Table(("word", "at frame", "start moved by", "end moved by"), rows, most=5))

    runs = [(run, written_words(run)) for run in (a, b)]
    for _, words in runs:
        for rank, i in enumerate(moved):
            words[i].suspect = rank
    figure, axes = draw.stacked(
        {f"{name} {n}": height for n in range(2) for name, height in _HEIGHTS.items()}
    )
    figure.text(0.01, 0.02, "Orange differs between the runs.", size=9, color=GREY)

    def redraw(frame: int, zoom: int) -> list[Block]:
        view = window_around(frame, zoom, frames)
        for n, (run, words) in enumerate(runs):
            for name in _HEIGHTS:
                title = shortened(names[n], 11) if name == "words" else name
                draw.name_strip(axes[f"{name} {n}"], title, view)
            draw.words(axes[f"words {n}"], words, view)
            draw.path(axes[f"forced {n}"], run, run.path, a.path != b.path, view)
            draw.regret(axes[f"regret {n}"], run, view)
            axes[f"regret {n}"].axvline(frame + 0.5, color=GREY, linewidth=0.7, linestyle=":")
        draw.time_axis(axes["regret 1"], a.frame_seconds, view)
        choose_fonts(figure)
        return said

    spans = [*(span for span in _SPANS if span < frames), frames]
    controls = {
        "frame": slider("frame", a.words[moved[0]].start if moved else 0, 0, frames - 1),
        "zoom": option_slider("frames in view", spans, max(s for s in spans if s <= FIRST_SPAN)),
    }
    return Explorer(figure, redraw, controls)
