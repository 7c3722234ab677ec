"""Emissions and vocabularies from files, as programs, Windows and spreadsheets save them."""

import csv
import re
from pathlib import Path
from typing import Any

import numpy as np

from ..._util.dtypes import Array
from ..._util.files import read_arrays, read_json, read_text

_SCORE_NAMES = ("log_probs", "logits", "emissions", "probs", "probabilities")
_EXTRAS = (
    "vocab",
    "transcript",
    "frame_seconds",
    "blank",
    "targets",
    "input_lengths",
    "target_lengths",
)
_TOKEN_AND_ID = re.compile(r'(?P<token>.*?)[ \t,;]"?(?P<id>\d+)"?\s*')
_ID_AND_TOKEN = re.compile(r'"?(?P<id>\d+)"?[ \t,;](?P<token>.+)')
_TOKEN_AND_SCORE = re.compile(r"(?P<token>.+)\t(0|-[\d.e+-]+)")  # SentencePiece's .vocab


def read_emissions_file(path: Path) -> tuple[Array, dict[str, Any]]:
    """The scores, and whatever else an .npz or .json file holds that has an argument's name."""
    suffix = path.suffix.lower()
    if suffix in (".pt", ".pth", ".pkl", ".pickle"):
        raise ValueError(
            f"{path} would need pickle, which can run code; save the array with numpy.save"
        )
    if suffix not in (".npy", ".npz", ".json"):
        try:
            return _read_table(path), {}
        except csv.Error as error:
            raise ValueError(f"{path} is not a table ({error}); check its suffix") from None
    content = read_json(path) if suffix == ".json" else read_arrays(path)
    named = content if isinstance(content, dict) else {"": content}
    names = [name for name in _SCORE_NAMES if name in named][:1] or [
        name for name in named if name not in _EXTRAS
    ]
    if len(names) != 1:
        raise ValueError(
            f"{path} holds {', '.join(list(named)[:12]) or 'nothing'}; "
            f"name the emissions one of {', '.join(_SCORE_NAMES)}"
        )
    try:
        scores = np.asarray(named[names[0]], float if suffix == ".json" else None)
    except (TypeError, ValueError):
        raise ValueError(
            f"{path} does not hold rows of numbers of one length; "
            "save the emissions as (frames, classes)"
        ) from None
    extras = {
        name: value.tolist() if isinstance(value, np.ndarray) else value
        for name, value in named.items()
        if name in _EXTRAS
    }
    return scores, extras


def _number(cell: str) -> float | None:
    try:
        return float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        return None


def _counts_up(numbers: list[float] | Array) -> bool:
    return len(numbers) >= 3 and numbers[0] in (0, 1) and bool((np.diff(numbers) == 1).all())


def _read_table(path: Path) -> Array:
    """Delimited numbers, a frame a line. Titles, a header and row numbers are dropped."""
    lines = read_text(path).split("\n")
    filled = [line for line in lines if re.search(r"\d", line)]
    typical = filled[len(filled) // 2] if filled else ""
    separator = next((mark for mark in ";\t|," if mark in typical), " ")
    # Only among fractions is a run of 0, 1, 2 surely a numbering and not data.
    fractions = not re.fullmatch(r"[\d\s;,|-]*", typical) or (separator != "," and "," in typical)
    rows: list[Array] = []
    for number, line in enumerate(lines, 1):
        cells = (
            line.split()
            if separator == " "
            else next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        )
        while cells and not cells[-1].strip():
            cells.pop()
        if not cells or line.startswith("# "):
            continue
        values = [_number(cell) for cell in cells]
        numbers = [value for value in values if value is not None]
        if not rows and (len(numbers) <= len(cells) / 2 or (fractions and _counts_up(numbers))):
            continue
        if len(numbers) < len(cells):
            column = values.index(None)
            raise ValueError(
                f"{path}, line {number}, column {column + 1}: "
                f"{cells[column][:30]!r} is not a number; keep only the emissions in the file"
            )
        if rows and len(numbers) != len(rows[0]):
            raise ValueError(
                f"{path}, line {number}: {len(numbers)} numbers, where earlier lines have "
                f"{len(rows[0])}; check that the file is whole"
            )
        rows.append(np.array(numbers))
    if not rows:
        raise ValueError(f"{path} holds no rows of numbers; save one frame per line, or use .npy")
    table = np.array(rows)
    return table[:, 1:] if fractions and _counts_up(table[:, 0]) else table


def read_vocabulary_file(path: Path) -> Any:
    """vocab.json, a token a line with or without ids, or one line of characters."""
    if path.suffix.lower() == ".json":
        return read_json(path)
    # One space is a token. A longer run of them is a stray line.
    lines = re.sub(r"(?m)^[ \t]{2,}(\n|$)", "", read_text(path)).rstrip("\n").split("\n")
    if len(filled := [line for line in lines if line.strip()]) == 1:
        characters = _unquoted(filled[0].rstrip(" "))
        return characters + " " * (" " not in characters and filled[0].endswith(" "))
    for pattern in (_TOKEN_AND_ID, _ID_AND_TOKEN):
        matches = [pattern.fullmatch(line) for line in filled]
        if len(filled) > 1 and all(matches[1:]):  # The first line may be a header.
            pairs = {int(m["id"]): _unquoted(m["token"].strip(" ") or " ") for m in matches if m}
            if len(pairs) < len(filled) - 1 or max(pairs) > len(filled):
                raise ValueError(
                    f"the numbers in {path} are not ids, as they repeat or skip; "
                    "list the tokens alone, in the order of the classes"
                )
            return pairs
    scored = [_TOKEN_AND_SCORE.fullmatch(line) for line in lines]
    return (
        [m["token"] for m in scored if m]
        if all(scored)
        else [_unquoted(line.strip() or line[:1]) for line in lines]
    )


def _unquoted(cell: str) -> str:
    """A cell as a spreadsheet would show it."""
    quoted = re.fullmatch(r'"((?:[^"]|"")+)"', cell)
    return quoted[1].replace('""', '"') if quoted else cell
