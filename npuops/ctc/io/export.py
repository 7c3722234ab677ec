"""An alignment as JSON, CSV, CTM, subtitles or a Praat TextGrid. A user's words stay plain text."""

import csv
import html
import io
import json
import re
from collections.abc import Callable, Iterator
from dataclasses import asdict
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..._util.files import write_whole

if TYPE_CHECKING:
    from ..alignment import Alignment, Span

_CUE_LETTERS, _CUE_SECONDS, _CUE_PAUSE = 42, 6.0, 0.8


def as_data(alignment: "Alignment") -> dict[str, Any]:
    """All that JSON output holds."""
    names = "score", "loss", "kind", "blank", "frame_seconds", "set_aside", "notes"
    return {
        **{name: getattr(alignment, name) for name in names},
        "frames": len(alignment.path),
        "words": [asdict(word) for word in alignment.words],
        "tokens": [asdict(token) for token in alignment.tokens],
        "path": alignment.path.tolist(),
    }


def _json(alignment: "Alignment", name: str) -> str:
    return json.dumps(as_data(alignment), ensure_ascii=False) + "\n"


def _csv(alignment: "Alignment", name: str) -> str:
    out = io.StringIO()
    writer = csv.DictWriter(
        out, ["text", "start", "end", "confidence", "regret", "start_seconds", "end_seconds"]
    )
    writer.writeheader()
    for word in alignment.words:
        # After an apostrophe a spreadsheet reads no formula.
        text = "'" * word.text.startswith(("=", "+", "-", "@")) + word.text
        writer.writerow(
            asdict(word)
            | {
                "text": text,
                "confidence": round(word.confidence, 4),
                "regret": round(word.regret, 4),
            }
        )
    return "\ufeff" * (not out.getvalue().isascii()) + out.getvalue()  # Excel needs the mark.


def _timed(alignment: "Alignment", spans: "tuple[Span, ...]") -> list[tuple[float, float, "Span"]]:
    if (seconds := alignment.frame_seconds) is None:
        raise ValueError(
            "this format holds seconds, and the frames' length is unknown; "
            "give frame_seconds (--frame-seconds), such as 0.02"
        )
    return [(round(span.start * seconds, 9), round(span.end * seconds, 9), span) for span in spans]


def _ctm(alignment: "Alignment", name: str) -> str:
    recording = re.sub(r"[\s;]", "_", name)
    return "".join(
        f"{recording} 1 {start:.3f} {end - start:.3f} {'_'.join(word.text.split())} "
        f"{word.confidence:.3f}\n"
        for start, end, word in _timed(alignment, alignment.words)
    )


def phrases(alignment: "Alignment") -> list[str]:
    """Each word with the free-standing punctuation after it, which has no span of its own."""
    text, offsets = alignment.transcript.text, [word.offset for word in alignment.transcript.words]
    gap = "\ufeff▁" + "|" * ("|" not in alignment.vocabulary.pieces)
    spaced = text.translate(dict.fromkeys(map(ord, gap), " "))
    cuts = [0, *offsets[1:], len(text)]
    return [" ".join(spaced[cuts[i] : cuts[i + 1]].split()) for i in range(len(offsets))]


def _cues(alignment: "Alignment", decimal: str) -> Iterator[tuple[str, str]]:
    """Subtitle lines and their times, broken at pauses, at full stops and by length."""
    cues: list[tuple[float, float, str]] = []
    for (start, end, _), phrase in zip(
        _timed(alignment, alignment.words), phrases(alignment), strict=True
    ):
        if cues:
            opened, closed, line = cues[-1]
            fits = len(line) + len(phrase) < _CUE_LETTERS and end - opened <= _CUE_SECONDS
            if fits and start - closed <= _CUE_PAUSE and not line.endswith((".", "?", "!")):
                cues[-1] = opened, end, f"{line} {phrase}"
                continue
        cues.append((start, end, phrase))
    for start, end, line in cues:
        yield f"{_clock(start, decimal)} --> {_clock(end, decimal)}", line


def _clock(seconds: float, decimal: str) -> str:
    whole, milliseconds = divmod(round(seconds * 1000), 1000)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}{decimal}{milliseconds:03}"


def _srt(alignment: "Alignment", name: str) -> str:
    cues = enumerate(_cues(alignment, ","), 1)
    return "".join(
        f"{number}\n{times}\n{_without_markup(line)}\n\n" for number, (times, line) in cues
    )


def _without_markup(line: str) -> str:
    """SRT has no escapes of its own, so only what a player would take for markup gets HTML's."""
    tags = re.sub(r"<(?=[/\w])|(?<=--)>|&(?=#?\w+;)", lambda match: html.escape(match[0]), line)
    return tags.replace("{\\", "&#123;\\")


def _vtt(alignment: "Alignment", name: str) -> str:
    cues = (
        f"{times}\n{html.escape(line, quote=False)}\n\n" for times, line in _cues(alignment, ".")
    )
    return "WEBVTT\n\n" + "".join(cues)


def _textgrid(alignment: "Alignment", name: str) -> str:
    tiers = {
        "words": _timed(alignment, alignment.words),
        "tokens": _timed(alignment, alignment.tokens),
    }
    length = round(len(alignment.path) * (alignment.frame_seconds or 0), 9)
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
        for start, end, text in [
            *((a, b, span.text) for a, b, span in spans),
            (length, length, ""),
        ]:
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
    ".srt": _srt,
    ".vtt": _vtt,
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
