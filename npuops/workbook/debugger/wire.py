"""What the browser is sent, and the bytes that it travels as, to the widget and into a page."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..._util.report import shortened
from ...ctc import CorpusItem
from . import parts, scene

_SCRIPTS = "common", "wire", "edits", "sound", "timeline", "transcript", "tips", "input", "debugger"
_OWN_IMPORT = re.compile(r'^import [^;]+ from "\./\w+\.js";\n', re.MULTILINE)
_ALIGNMENT = 4  # Bytes. A typed array has to start at a multiple of its elements' size.
_MOST_SHOWN = 140  # Characters of an item's problem or edits, in the table.

# The limits that both Python and JavaScript go by.
RULES = {
    "layers": parts.LAYERS,
    "part_frames": parts.PART_FRAMES,
    "part_seconds": parts.PART_SECONDS,
    "most_cell_frames": parts.MOST_CELL_FRAMES,
    "most_classes": parts.MOST_CLASSES,
    "disputed_weight": parts.DISPUTED_WEIGHT,
    "least_probability": parts.LEAST_PROBABILITY,
    "fewest_frames": scene.FEWEST_FRAMES,
}


def asset(name: str) -> str:
    """The text of one of the files that the browser runs."""
    return (Path(__file__).parent / "browser" / name).read_text("utf-8")


def module(host: str) -> str:
    """The scripts end to end as one module, since neither a widget nor a page can load files."""
    return _OWN_IMPORT.sub("", "\n".join(asset(f"{name}.js") for name in (*_SCRIPTS, host)))


def packed(value: object) -> bytes:
    """The length of some JSON, that JSON, and then the arrays and bytes that it points to."""
    heap = bytearray()

    def plain(value: Any) -> Any:
        if isinstance(value, bytes):
            value = np.frombuffer(value, np.uint8)
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray):
            return vars(value)
        pointer = {"dtype": value.dtype.name, "offset": len(heap), "length": value.size}
        heap.extend(value.tobytes())
        heap.extend(bytes(-len(heap) % _ALIGNMENT))
        return pointer

    header = json.dumps(value, default=plain, allow_nan=False, separators=(",", ":")).encode()
    header += b" " * (-len(header) % _ALIGNMENT)
    return len(header).to_bytes(4, "little") + header + heap


def table_of(items: Sequence[CorpusItem]) -> list[dict[str, Any]]:
    """The rows to choose an item from."""
    return [
        {
            "index": item.index,
            "name": item.name,
            "verdict": item.verdict,
            "loss": "" if item.loss is None else f"{item.loss:.1f}",
            "wer": "" if item.wer is None else f"{item.wer:.0%}",
            "reason": shortened(item.problem or "; ".join(map(str, item.edits[:3])), _MOST_SHOWN),
        }
        for item in items
    ]
