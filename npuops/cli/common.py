"""What several commands share."""

import argparse
import re
from pathlib import Path
from typing import Any

from .._util.files import as_json
from .._util.shapes import Shape


def whole_numbers(text: str) -> Shape:
    """A shape or some axes, typed as 2,3 or 2x3 or (2, 3)."""
    try:
        return tuple(int(part) for part in re.split(r"[\s,x]+", text.strip("()[] ")) if part)
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"{text!r} is not a list of whole numbers such as 8,128"
        ) from None


def print_json(data: Any) -> None:
    """Print data as strict JSON."""
    print(as_json(data))


def protect_inputs(output: Path | None, *inputs: Path | None) -> None:
    """Refuse to write over a file that the command reads."""
    if (
        output
        and output.exists()
        and any(path and path.exists() and output.samefile(path) for path in inputs)
    ):
        raise ValueError(f"{output} is also an input, which would be lost; write to another file")
