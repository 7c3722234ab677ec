"""An alignment as JSON, CSV, CTM, subtitles or a Praat TextGrid. A user's words stay plain text."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..._util.files import write_whole
from ..._util.tables import as_csv
from ..text.script import bare
from ..text.vocabulary import run_together
from .subtitles import as_srt, as_vtt, frame_seconds

if TYPE_CHECKING:
    from ..alignment import Alignment
    from ..spans import Span


_SPANS = ("words", "tokens", "lines", "untranscribed")


def _fields(span: "Span") -> dict[str, Any]:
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
    header = [
        "text",
        "start",
        "end",
        "confidence",
        "regret",
        "start_seconds",
        "end_seconds",
        "spoken",
    ]
    rounded = (
        replace(word, confidence=round(word.confidence, 4), regret=round(word.regret, 4))
        for word in alignment.words
    )
    return as_csv(header, ([getattr(word, field) for field in header] for word in rounded))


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
    numbers = transcript.written[slice(*transcript.word_parts[word])]
    places = [transcript.parts[i].start for i in numbers]
    for i in numbers:
        part, (start, end) = transcript.parts[i], alignment.timing.part_frames[i].tolist()
        if not part.spoken or part.role == "wildcard" or part.start < transcript.words[word, 0]:
            continue
        token = bare(transcript.text[part.start : part.end]).replace("’", "'")
        if places.count(part.start) > 1 or not any(map(str.isalpha, token)):
            token = bare(part.key).lower()  # What is said for it, if that is known.
        if tokens and transcript.text[transcript.parts[i - 1].end : part.start] == "-":
            earlier, start, _ = tokens.pop()
            token = f"{earlier}-{token}"
        if token:
            tokens.append((token, start, end))
    return tokens


def _intervals(spans: "Sequence[Span]", seconds: float) -> list[tuple[float, float, str]]:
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
    seconds = frame_seconds(alignment)
    tiers = {
        "words": _intervals(alignment.words, seconds),
        "tokens": _intervals(alignment.tokens, seconds),
    }
    length = round(len(alignment.path) * seconds, 9)
    extent = ["xmin = 0", f"xmax = {length}"]
    lines = [
        'File type = "ooTextFile"',
        'Object class = "TextGrid"',
        "",
        *extent,
        "tiers? <exists>",
        "size = 2",
        "item []:",
    ]
    for number, (tier, spans) in enumerate(tiers.items(), 1):
        intervals, covered = [], 0.0
        for start, end, text in [*spans, (length, length, "")]:
            intervals += [
                part for part in ((covered, start, ""), (start, end, text)) if part[0] < part[1]
            ]
            covered = end
        header = [
            'class = "IntervalTier"',
            f'name = "{tier}"',
            *extent,
            f"intervals: size = {len(intervals)}",
        ]
        lines += [f"    item [{number}]:", *(" " * 8 + line for line in header)]
        for index, (start, end, text) in enumerate(intervals, 1):
            fields = (
                f"xmin = {start}",
                f"xmax = {end}",
                'text = "{}"'.format(text.replace('"', '""')),
            )
            lines += [f"        intervals [{index}]:", *(" " * 12 + line for line in fields)]
    return "\n".join(lines) + "\n"


FORMATS: dict[str, Callable[["Alignment", str], str]] = {
    ".json": _json,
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
            "use .json, .csv, .ctm, .srt, .vtt or .TextGrid, or save a debugger as .png or .html"
        )
    write_whole(path, FORMATS[path.suffix.lower()](alignment, path.stem).encode())
