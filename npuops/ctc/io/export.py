"""An alignment as JSON, CSV, CTM, cuts, subtitles or a TextGrid. A user's words stay plain text."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..._util.files import write_whole
from ..._util.tables import as_csv
from ..cuts import Cuts
from ..spans import Span
from ..text.script import bare, run_together
from .subtitles import as_srt, as_vtt, frame_seconds

if TYPE_CHECKING:
    from ..alignment import Alignment


_SPANS = ("words", "tokens", "lines", "untranscribed")
_CUT_MARGIN = 0.5  # Seconds of a long pause that a cut keeps. CTC spikes lag speech by up to 0.2.


def _fields(span: Span) -> dict[str, Any]:
    return {name: getattr(span, name) for name in span.__slots__}  # Far quicker than asdict.


def as_data(alignment: "Alignment") -> dict[str, Any]:
    """All that JSON output holds."""
    names = "score", "loss", "kind", "blank", "frame_seconds", "set_aside", "notes"
    return {
        **{name: getattr(alignment, name) for name in names},
        "frames": len(alignment.path),
        **{name: list(map(_fields, getattr(alignment, name))) for name in _SPANS},
        "path": alignment.path.tolist(),
    }


def _json(alignment: "Alignment", name: str) -> str:
    return json.dumps(as_data(alignment), ensure_ascii=False) + "\n"


def _csv(alignment: "Alignment", name: str) -> str:
    header = [field.name for field in fields(Span) if field.name not in ("heard", "score")]
    rounded = (
        replace(word, confidence=round(word.confidence, 4), regret=round(word.regret, 4))
        for word in alignment.words
    )
    return as_csv(header, ([getattr(word, field) for field in header] for word in rounded))


def _cuts(alignment: "Alignment", name: str) -> str:
    """Write a row for each spoken line, as NeMo's manifests have them."""
    seconds, rows = frame_seconds(alignment), []
    spoken, margin = [line for line in alignment.lines if line.spoken], _CUT_MARGIN / seconds
    pauses = Cuts(alignment.timing, alignment.scale).pauses
    for line, (before, after) in zip(spoken, pauses, strict=True):
        # A pause is shared with the speech on its other side, if there is any.
        start = max(before.stop - margin, (before.start + before.stop) / 2 if before.start else 0)
        is_last = after.stop == len(alignment.path)
        stop = min(after.start + margin, after.stop if is_last else (after.start + after.stop) / 2)
        offset, duration = round(start * seconds, 3), round((stop - start) * seconds, 3)
        rows.append(
            {"offset": offset, "duration": duration, "text": line.text, "score": line.score}
        )
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def _ctm(alignment: "Alignment", name: str) -> str:
    recording, seconds = re.sub(r"[^\w-]", "_", name), frame_seconds(alignment)
    return "".join(
        f"{recording} 1 {start * seconds:.3f} {(end - start) * seconds:.3f} {token} "
        f"{word.confidence:.3f}\n"
        for number, word in enumerate(alignment.words)
        for token, start, end in _ctm_tokens(alignment, number)
    )


def _ctm_tokens(alignment: "Alignment", word: int) -> list[tuple[str, int, int]]:
    """A word as NIST's tools take it, with no punctuation but hyphens and apostrophes."""
    transcript, tokens = alignment.transcript, list[tuple[str, int, int]]()
    numbers = range(*transcript.word_parts[word])
    places = [transcript.parts[i].start for i in numbers]
    for i in numbers:
        part, (start, end) = transcript.parts[i], alignment.timing.part_frames[i].tolist()
        if not part.spoken or part.role == "wildcard" or part.start < transcript.words[word, 0]:
            continue
        token = bare(transcript.text[part.start : part.stop]).replace("’", "'")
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


def _textgrid(alignment: "Alignment", name: str) -> str:
    from praatio.utilities.textgrid_io import getTextgridAsStr

    seconds = frame_seconds(alignment)
    length = round(len(alignment.path) * seconds, 9)
    tiers = [
        {"class": "IntervalTier", "name": tier, "xmin": 0, "xmax": length, "entries": intervals}
        for tier in ("words", "tokens")
        for intervals in [_intervals(getattr(alignment, tier), seconds)]
    ]
    grid = {"xmin": 0, "xmax": length, "tiers": tiers}
    return getTextgridAsStr(grid, "long_textgrid", includeBlankSpaces=True)


FORMATS: dict[str, Callable[["Alignment", str], str]] = {
    ".json": _json,
    ".jsonl": _cuts,
    ".csv": _csv,
    ".ctm": _ctm,
    ".srt": lambda alignment, _: as_srt(alignment),
    ".vtt": lambda alignment, _: as_vtt(alignment),
    ".textgrid": _textgrid,
}


def save(alignment: "Alignment", path: str | PathLike[str]) -> None:
    """Write the format that the path's suffix names."""
    path = Path(path)
    if path.suffix.lower() not in FORMATS:
        raise ValueError(
            f"{path.name} has no known suffix; "
            "use .json, .jsonl, .csv, .ctm, .srt, .vtt or .TextGrid, or save a debugger as .png or "
            ".html"
        )
    write_whole(path, FORMATS[path.suffix.lower()](alignment, path.stem).encode())
