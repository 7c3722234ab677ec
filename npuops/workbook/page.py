"""One self-contained HTML page of an alignment, in which a click on a word plays it."""

import base64
import html
from collections.abc import Sequence
from pathlib import Path
from string import Template

from .._util.report import Block, as_html
from .examined import LEAD, Examined

MOST_SAMPLES = 150_000_000  # Two and a half hours at 16 kHz. Browsers open no larger data URL.


def page_of(item: Examined, verdicts: Sequence[Block], png: bytes, title: str) -> str:
    """The page's text. It loads nothing from anywhere."""
    if item.audio and len(item.audio.samples) > MOST_SAMPLES:
        raise ValueError(
            f"the audio has {len(item.audio.samples):,} samples, and a page holds "
            f"{MOST_SAMPLES:,}; resample it to 16 kHz, or split it"
        )
    alignment, words = item.alignment, []
    doubts = {
        min(i, len(alignment.words) - 1): edit
        for edit in item.suspects
        for i in range(edit.index, edit.index + max(edit.count, 1))
    }
    seconds, starts = (
        alignment.frame_seconds or 0,
        [*alignment.word_edges[1:, 0], len(alignment.path)],
    )
    for i, word in enumerate(alignment.words):
        when = f"{word.start * seconds:.2f} s" if seconds else f"frame {word.start}"
        tip = f"{when}, confidence {word.confidence:.2f}, regret {word.regret:.1f}" + (
            f"; {doubts[i]}" if i in doubts else ""
        )
        start, end = (
            max(0, word.start * seconds - LEAD),
            min(starts[i] * seconds, word.end * seconds + 0.3),
        )
        words.append(
            f'<button class="word{" suspect" * (i in doubts)}" data-start="{start:.3f}" '
            f'data-end="{end:.3f}" title="{html.escape(tip)}">{html.escape(word.text)}</button>'
        )
    sound = (
        "<audio controls "
        f'src="data:audio/wav;base64,{base64.b64encode(item.audio.wav()).decode()}"></audio>'
        if item.audio
        else ""
    )
    return Template(Path(__file__).with_name("page.html").read_text("utf-8")).substitute(
        title=html.escape(title),
        verdicts=as_html(verdicts),
        audio=sound,
        hint="Click a word to hear it."
        if item.audio
        else "No audio was given, so words do not play.",
        words="\n".join(words),
        picture=base64.b64encode(png).decode(),
        notes=html.escape(" ".join(alignment.notes)),
    )
