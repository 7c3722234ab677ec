"""An alignment as CSV, CTM, cuts, subtitles or a TextGrid. A user's words stay plain text."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from typing import Any

from ..._util.tables import as_csv
from ..cuts import Cuts
from ..spans import Span, Timing
from ..text.script import bare, run_together
from .subtitles import as_srt, as_vtt, frame_seconds

_CUT_MARGIN = 0.5  # Seconds of a long pause that a cut keeps: more than a spike is ever off.


def span_fields(span: Span) -> dict[str, Any]:
    """Return a span as a dict, far more quickly than asdict does."""
    return {name: getattr(span, name) for name in span.__slots__}


def _csv(timing: Timing, name: str) -> str:
    header = [field.name for field in fields(Span) if field.name not in ("heard", "score")]
    rounded = (
        replace(word, confidence=round(word.confidence, 4), regret=round(word.regret, 4))
        for word in timing.words
    )
    return as_csv(header, ([getattr(word, field) for field in header] for word in rounded))


def _cuts(timing: Timing, name: str) -> str:
    """Write a row for each spoken line, as NeMo's manifests have them."""
    seconds, rows = frame_seconds(timing), []
    cuts, margin = Cuts(timing), _CUT_MARGIN / seconds
    spoken = [line for line in cuts.scored_lines() if line.spoken]
    for line, (before, after) in zip(spoken, cuts.pauses, strict=True):
        # A pause is shared with the speech on its other side, if there is any.
        start = max(before.stop - margin, (before.start + before.stop) / 2 if before.start else 0)
        is_last = after.stop == len(timing.states)
        stop = min(after.start + margin, after.stop if is_last else (after.start + after.stop) / 2)
        offset, duration = round(start * seconds, 3), round(max(stop - start, 1) * seconds, 3)
        rows.append(
            {"offset": offset, "duration": duration, "text": line.text, "score": line.score}
        )
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def _ctm(timing: Timing, name: str) -> str:
    recording, seconds = re.sub(r"[^\w-]", "_", name), frame_seconds(timing)
    return "".join(
        f"{recording} 1 {start * seconds:.3f} {(end - start) * seconds:.3f} {token} "
        f"{word.confidence:.3f}\n"
        for number, word in enumerate(timing.words)
        for token, start, end in _ctm_tokens(timing, number)
    )


def _ctm_tokens(timing: Timing, word: int) -> list[tuple[str, int, int]]:
    """A word as NIST's tools take it, with no punctuation but hyphens and apostrophes."""
    transcript, tokens = timing.transcript, list[tuple[str, int, int]]()
    numbers = range(*transcript.word_parts[word])
    places = [transcript.parts[i].start for i in numbers]
    for i in numbers:
        part, (start, end) = transcript.parts[i], timing.part_frames[i].tolist()
        if not part.spoken or part.role == "wildcard" or part.start < transcript.words[word, 0]:
            continue
        typed = transcript.text[part.start : part.stop]
        typed = typed if part.optional is None else part.letters.lower()  # Without its brackets.
        token = bare(typed).replace("’", "'")
        if places.count(part.start) > 1 or not any(map(str.isalpha, token)):
            token = bare(part.letters).lower()  # What is said for it, if that is known.
        if tokens and transcript.text[transcript.parts[i - 1].stop : part.start] == "-":
            earlier, start, _ = tokens.pop()
            token = f"{earlier}-{token}"
        if token:
            tokens.append((token, start, end))
    return tokens


def _intervals(spans: Sequence[Span], seconds: float) -> list[tuple[float, float, str]]:
    """The spoken spans in seconds. Praat allows no overlap, so words that share a token are one."""
    intervals: list[tuple[float, float, str]] = []
    for span in spans:
        start, end, text = round(span.start * seconds, 9), round(span.end * seconds, 9), span.text
        if span.spoken and intervals and start < intervals[-1][1]:
            start, _, earlier = intervals.pop()
            text = earlier + text if run_together(earlier, text) else f"{earlier} {text}"
        if span.spoken:
            intervals.append((start, end, text))
    return intervals


def _textgrid(timing: Timing, name: str) -> str:
    from praatio.utilities.textgrid_io import getTextgridAsStr

    seconds = frame_seconds(timing)
    length = round(len(timing.states) * seconds, 9)
    tier = {"class": "IntervalTier", "xmin": 0, "xmax": length}
    tiers = [
        tier | {"name": "words", "entries": _intervals(timing.words, seconds)},
        tier | {"name": "tokens", "entries": _intervals(timing.tokens, seconds)},
    ]
    grid = {"xmin": 0, "xmax": length, "tiers": tiers}
    return getTextgridAsStr(grid, "long_textgrid", includeBlankSpaces=True)


FORMATS: dict[str, Callable[[Timing, str], str]] = {
    ".jsonl": _cuts,
    ".csv": _csv,
    ".ctm": _ctm,
    ".srt": lambda timing, _: as_srt(timing),
    ".vtt": lambda timing, _: as_vtt(timing),
    ".textgrid": _textgrid,
}
