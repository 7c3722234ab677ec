"""The scripts that the browser runs, and the binary format in which it gets its data."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from . import parts, scene

_SCRIPTS = "common wire edits files sound timeline transcript tips input corpus debugger offline"
_OWN_IMPORT = re.compile(r'^import [^;]+ from "\./\w+\.js";\n', re.MULTILINE)
_ALIGNMENT = 4  # Bytes. A typed array has to start at a multiple of its elements' size.

# The limits that both Python and JavaScript go by.
RULES = {
    "layers": parts.LAYERS,
    "part_frames": parts.PART_FRAMES,
    "part_seconds": parts.PART_SECONDS,
    "max_cell_frames": parts.MAX_CELL_FRAMES,
    "max_classes": parts.MAX_CLASSES,
    "disputed_weight": parts.DISPUTED_WEIGHT,
    "min_probability": parts.MIN_PROBABILITY,
    "min_frames": scene.MIN_FRAMES,
}


def asset(name: str) -> str:
    """Return the text of one of the files that the browser runs."""
    return (Path(__file__).parent / "browser" / name).read_text("utf-8")


def module(host: str) -> str:
    """Join the scripts into one module, since neither a widget nor a page can load files."""
    return _OWN_IMPORT.sub("", "\n".join(asset(f"{name}.js") for name in (*_SCRIPTS.split(), host)))


def packed(value: object) -> bytes:
    """Serialise a value as the length of some JSON, that JSON, and the arrays that it points to."""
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
