"""What several commands share."""

import argparse
import json
import math
import re
from pathlib import Path
from typing import Any

from .._util.shapes import Shape


def whole_numbers(text: str) -> Shape:
    """A shape or some axes, typed as 2,3 or 2x3 or (2, 3)."""
    try:
        return tuple(int(part) for part in re.split(r"[\s,x]+", text.strip("()[] ")) if part)
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a list of whole numbers such as 8,128"
        ) from None


def _strict(value: Any) -> Any:
    """JSON has no inf or NaN, so those are spelled as strings."""
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def print_json(data: Any) -> None:
    """Print data as strict JSON."""
    print(json.dumps(_strict(data), default=str))


def protect_inputs(output: Path | None, *inputs: Path | None) -> None:
    """Refuse to write over a file that the command reads."""
    if (
        output
        and output.exists()
        and any(path and path.exists() and output.samefile(path) for path in inputs)
    ):
        raise ValueError(f"{output} is also an input, which would be lost; write to another file")
