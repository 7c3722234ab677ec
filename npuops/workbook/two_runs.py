"""Two runs of one utterance side by side: two checkpoints, or float32 against float16."""

from typing import Any

import numpy as np

from .._util.report import Block, Table, plural
from ..ctc import align
from . import timeline
from .lettering import key, shortened
from .look import BLUE, ORANGE, new_figure, panel
from .shell import Explorer, ladder, slider


def compare_runs(
    first: Any,
    second: Any,
    transcript: Any,
    *,
    vocab: Any = None,
    blank: int | None = None,
    frame_seconds: float | None = None,
    names: tuple[str, str] = ("first", "second"),
) -> Explorer:
    """Align one transcript to two sets of emissions, and show the loss and the words that moved."""
    a, b = (
        align(run, transcript, vocab=vocab, blank=blank, frame_seconds=frame_seconds)
        for run in (first, second)
    )
    if (frames := len(a.path)) != len(b.path):
        raise ValueError(
            f"the runs have {frames} and {len(b.path)} frames; "
            "compare runs of one recording at one frame rate"
        )
    shifts = b.word_edges - a.word_edges
    moved = sorted(np.flatnonzero(shifts.any(1)).tolist(), key=lambda i: -np.abs(shifts[i]).max())
    if a.loss is None or b.loss is None:
        change = f"best path {a.score:.2f} -> {b.score:.2f} ({b.score - a.score:+.2f})"
    else:
        change = f"loss {a.loss:.2f} -> {b.loss:.2f} ({round(b.loss - a.loss, 2) + 0.0:+.2f})"
    said: list[Block] = [
        f"{names[0]} -> {names[1]}: {change}; {len(moved)} of {plural(len(a.words), 'word')} moved"
    ]
    if moved:
        rows = [(a.words[i].text, a.words[i].start, *(f"{n:+}" for n in shifts[i])) for i in moved]
        said.append(Table(("word", "at frame", "start moved by", "end moved by"), rows, most=5))

    figure = new_figure(3.5)
    strips = ((0, 0.3), (0.33, 0.36), (0.78, 0.4))
    axes = [
        [panel(figure, 0.95, top + offset, 7.45, height, bare=True) for offset, height in strips]
        for top in (0.32, 1.82)
    ]

    def draw(frame: int, zoom: int) -> list[Block]:
        view = timeline.window_around(frame, zoom, frames)
        for run, name, (words, path, regret) in zip((a, b), names, axes, strict=True):
            timeline.draw_words(words, run, view, set(moved), shortened(name, 11))
            timeline.draw_path(path, run, run.path, view, "forced", a.path != b.path)
            timeline.draw_regret(regret, run, view)
            timeline.cursor(regret, frame)
        timeline.time_axis(axes[1][2], view, a.frame_seconds)
        key(axes[0][0], {"differs between the runs": ORANGE, "the same": BLUE})
        return said

    start = a.words[moved[0]].start if moved else 0
    return Explorer(
        figure,
        draw,
        {
            "frame": slider("frame", start, 0, frames - 1),
            "zoom": ladder(
                "frames in view", timeline.zoom_steps(frames), timeline.first_zoom(frames)
            ),
        },
    )
