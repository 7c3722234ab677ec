"""The debugger as one HTML file, which holds every answer that Python would have given."""

import base64
import html
import zlib
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from string import Template

from ...ctc import Edit
from ...ctc.io.subtitles import cues
from .examined import Examined
from .given import Given
from .parts import all_parts, part_of
from .scene import View, opening_view, scene_of
from .wire import RULES, asset, module, packed

MOST_PAGE_ITEMS = 100
MOST_SAMPLES = 150_000_000  # Two and a half hours at 16 kHz, and a page of some 300 MB.
MOST_FRAMES = 1_000_000
_ROUNDING = 1e-6  # Frames, from a cue's seconds.
_QUICKEST = 1  # zlib's level. Higher ones take thrice the time for a few percent.


@dataclass(frozen=True)
class _Cue:
    """A subtitle in seconds, and the characters of the text that it was made from."""

    start: float
    end: float
    text: str
    text_start: int = 0
    text_end: int = 0


def page_of(
    title: str, items: Iterable[tuple[int, Given, Examined]], view: View, table: object
) -> str:
    """The page's text. It opens on the first item, at `view`, and loads nothing from anywhere."""
    stored: list[str] = []
    samples = frames = 0
    for number, given, item in items:
        samples += len(item.audio.samples) if item.audio else 0
        frames += item.frames
        if samples > MOST_SAMPLES or frames > MOST_FRAMES:
            raise ValueError(
                f"a page holds {MOST_SAMPLES:,} samples and {MOST_FRAMES:,} frames, and this one "
                f"would hold at least {samples:,} and {frames:,}; resample to 16 kHz, or split it"
            )
        opening = opening_view(item, view.layer) if stored else view
        if not stored:
            stored.append(_element("start", {"item": number, "table": table, "rules": RULES}))
        stored += _elements(number, given, item, opening)
    return Template(asset("page.html")).substitute(
        title=html.escape(title),
        style=asset("debugger.css"),
        stored="\n".join(stored),
        script=module("page"),
    )


def _element(name: str, value: object) -> str:
    """Base64 has no character that HTML acts on, so a user's text stays text."""
    data = base64.b64encode(zlib.compress(packed(value), _QUICKEST)).decode()
    return f'<script type="application/octet-stream" id="{name}">{data}</script>'


def _elements(number: int, given: Given, item: Examined, view: View) -> Iterator[str]:
    timed = not item.problem and item.alignment.frame_seconds
    scene = scene_of(item)
    suspects = [
        vars(suspect) | {"passage": _passage_cues(item, edit) if timed else None}
        for suspect, edit in zip(scene.suspects, item.suspects, strict=True)
    ]
    whole = {
        "scene": vars(scene) | {"suspects": suspects},
        "view": view,
        "encoding": given.encoding,
        "cues": _cues(item) if timed else [],
    }
    yield _element(str(number), whole)
    for name in all_parts(item):
        yield _element(f"{number}/{name}", part_of(item, name))


def _cues(item: Examined) -> list[_Cue]:
    alignment = item.alignment
    seconds, places = alignment.frame_seconds or 1, alignment.transcript.words.tolist()
    spoken = [n for n, word in enumerate(alignment.words) if word.spoken]
    starts = [alignment.words[n].start for n in spoken]
    found = []
    for start, end, text in cues(alignment):
        first, stop = (bisect_left(starts, time / seconds - _ROUNDING) for time in (start, end))
        last = spoken[max(first, stop - 1)]
        text_end = places[last + 1][0] if last + 1 < len(places) else len(item.text)
        line = item.text[places[last][1] : text_end].splitlines() or [""]
        found.append(
            _Cue(start, end, text, places[spoken[first]][0], places[last][1] + len(line[0]))
        )
    return found


def _passage_cues(item: Examined, edit: Edit) -> list[_Cue] | None:
    """The cues that an untranscribed passage gets if its edit is accepted. None for other edits."""
    alignment, source = item.alignment, item.source
    spans = [s for s in alignment.untranscribed if s.start < edit.end and edit.start < s.end]
    if not spans or source is None:
        return None
    start, end = spans[0].start, spans[-1].end
    own = replace(source, emissions=alignment.log_probs[start:end], blank=alignment.blank)
    try:
        found = cues(own.aligned(edit.change.text, progress=False))
    except ValueError:  # The change takes in a neighbour, for which these frames have no room.
        return None
    offset = start * (alignment.frame_seconds or 1)
    return [_Cue(offset + begins, offset + ends, text) for begins, ends, text in found]
