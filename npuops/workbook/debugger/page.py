"""The debugger as one HTML file, which holds every answer that Python would have given."""

import base64
import hashlib
import html
import zlib
from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from string import Template

from ...ctc import Edit
from ...ctc.io.subtitles import cues
from .corrections import Corrections
from .examined import Examined
from .parts import LAYERS, all_parts, part_of
from .scene import Scene, View, opening_view, scene_of, suspect_of
from .wire import RULES, asset, module, packed

MAX_PAGE_ITEMS = 100
MAX_SAMPLES = 200_000_000  # Three and a half hours at 16 kHz, or one at 48 kHz.
MAX_FRAMES = 1_000_000
# Items beyond this share of a page get compressed sound and no alpha or beta, which takes an hour
# of speech from 120 MB to 25.
_FULL_SHARE = 0.02
_ROUNDING = 1e-6  # Frames, from a cue's seconds.


@dataclass(frozen=True)
class _Cue:
    """A subtitle in seconds, and the characters of the text that it was made from."""

    start: float
    end: float
    text: str
    text_start: int = 0
    text_end: int = 0


def page_of(
    title: str, corrections: Corrections, examine: Callable[[int], Examined], first: int, view: View
) -> str:
    """Return the HTML of a page that opens on one item, at `view`, and loads nothing."""
    drafts = [history[-1] for history in corrections.drafts]
    # Items that cannot be aligned come first, and must not crowd out all the others.
    problems = [n for n in corrections.order if corrections.drafts[n][0].row.problem]
    others = sorted(corrections.order[len(problems) :], key=lambda n: drafts[n].row.verdict == "ok")
    worst = problems[: MAX_PAGE_ITEMS // 2] + others + problems[MAX_PAGE_ITEMS // 2 :]
    stored: list[str] = []
    held: set[int] = set()
    samples = frames = 0
    for number in dict.fromkeys([first, *worst[:MAX_PAGE_ITEMS]]):
        item = examine(number)
        samples += len(item.audio.samples) if item.audio else 0
        frames += item.frames
        if (share := max(samples / MAX_SAMPLES, frames / MAX_FRAMES)) > 1:
            if held:
                break
            raise ValueError(
                f"a page holds {MAX_SAMPLES:,} samples and {MAX_FRAMES:,} frames, and this item "
                f"has {samples:,} and {frames:,}; resample to 16 kHz, or split it"
            )
        opening = view if number == first else opening_view(item, view.layer)
        stored += _elements(number, item, opening, share <= _FULL_SHARE)
        held.add(number)

    table, drafts = corrections.table(), [history[-1] for history in corrections.drafts]
    if table and len(held) < len(drafts):
        table["caption"] += f". This page shows the worst {len(held)}"
        table["rows"] = [row | {"hidden": row["index"] not in held} for row in table["rows"]]
        # A group is accepted in every item, so its other members need their texts and suspects.
        for number in sorted({n for group in table["groups"] for n, _ in group["members"]} - held):
            text = drafts[number].text
            suspects = [suspect_of(edit, text) for edit in drafts[number].suspects]
            stored.append(_element(str(number), {"scene": Scene("", [], [], text, [], suspects)}))
    # The browser keeps the edits that are made on the page under this key.
    contents = [
        (draft.row.name, draft.text, [e.change for e in draft.suspects]) for draft in drafts
    ]
    key = hashlib.sha256(packed([contents, sorted(held)])).hexdigest()
    file = corrections.file_for_browser()
    start = {"item": first, "table": table, "rules": RULES, "file": file, "key": key}
    stored.append(_element("start", start))
    return Template(asset("page.html")).substitute(
        title=html.escape(title),
        style=asset("debugger.css"),
        stored="\n".join(stored),
        script=module("page"),
    )


def _element(name: str, value: object) -> str:
    """Store a value in the page. Base64 has no character that HTML acts on, so text stays text."""
    data = base64.b64encode(zlib.compress(packed(value))).decode()
    return f'<script type="application/octet-stream" id="{name}">{data}</script>'


def _elements(number: int, item: Examined, view: View, in_full: bool) -> Iterator[str]:
    timed = not item.problem and item.alignment.frame_seconds
    scene = scene_of(item)
    suspects = [
        vars(suspect) | {"passage": _passage_cues(item, edit) if timed else None}
        for suspect, edit in zip(scene.suspects, item.suspects, strict=True)
    ]
    layers = [name for name in LAYERS if in_full or name not in ("alpha", "beta")]
    whole = {
        "scene": vars(scene) | {"suspects": suspects},
        "view": view if view.layer in layers else replace(view, layer=View().layer),
        "layers": layers,
        "cues": _cues(item) if timed else [],
    }
    yield _element(str(number), whole)
    for name in all_parts(item, layers):
        yield _element(f"{number}/{name}", part_of(item, name, lossless=in_full))


def _cues(item: Examined) -> list[_Cue]:
    alignment = item.alignment
    seconds, places = alignment.frame_seconds or 1, alignment.transcript.words.tolist()
    spoken = [n for n, word in enumerate(alignment.words) if word.spoken]
    starts = [alignment.words[n].start for n in spoken]
    found = []
    for start, end, text in cues(alignment.timing):
        first, stop = (bisect_left(starts, time / seconds - _ROUNDING) for time in (start, end))
        last = spoken[max(first, stop - 1)]
        text_end = places[last + 1][0] if last + 1 < len(places) else len(item.text)
        line = item.text[places[last][1] : text_end].splitlines() or [""]
        found.append(
            _Cue(start, end, text, places[spoken[first]][0], places[last][1] + len(line[0]))
        )
    return found


def _passage_cues(item: Examined, edit: Edit) -> list[_Cue] | None:
    """Return the cues that an untranscribed passage gets if its edit is accepted, or None."""
    alignment, source = item.alignment, item.source
    spans = [s for s in alignment.untranscribed if s.start < edit.end and edit.start < s.end]
    if not spans or source is None:
        return None
    start, end = spans[0].start, spans[-1].end
    own = replace(source, emissions=alignment.log_probs[start:end], blank=alignment.blank)
    try:
        found = cues(own.aligned(edit.change.text).timing)
    except ValueError:  # The change takes in a neighbour, for which these frames have no room.
        return None
    offset = start * (alignment.frame_seconds or 1)
    return [_Cue(offset + begins, offset + ends, text) for begins, ends, text in found]
