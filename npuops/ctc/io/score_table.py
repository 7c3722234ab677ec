"""Read a table of scores, a frame a line, and find the columns that are no class."""

import io
import math
import re
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..._util.dtypes import Array
from ..._util.files import read_text
from ..._util.tables import SEPARATORS, Row, find_separator, split_rows
from ..emissions import kind_of
from ..fit import SIGNIFICANT
from .vocabulary_file import MAX_EXTRA_LINES

_PREFIX = re.compile(r"[^\W\d]+?[_ ]|[^\W\d]+(?=\d)")  # As in "p_A" or "class0".
_NO_CLASS = re.compile(
    r"|(frame|time|index|idx|row|step|start|end|sec|argmax|pred|best|max|unnamed).*", re.IGNORECASE
)


class ScoreTable(NamedTuple):
    """Scores of (T, C), and the header's cell for each class if it names them."""

    scores: Array
    header: list[str] | None


def read_score_tables(path: Path) -> list[ScoreTable]:
    """Read a file in each way that its numbers leave open, the widest first.

    A column at either end may hold times, row numbers, or the best class or score. It is dropped
    if that leaves the frames normalised, or if chance would hardly make a class look so.
    Otherwise the table comes both with it and without. An empty cell is NaN, as pandas writes it.
    """
    table, names = _numbers_and_header(path)
    whole = table[~np.isnan(table).any(1)]
    candidates, open_ones = [range(table.shape[1])], []
    for columns in candidates:  # The list grows, as either end may be dropped.
        evidence = {}
        if len(whole) > 1 and len(columns) > max(2, table.shape[1] - MAX_EXTRA_LINES):
            for end, rest in (columns[0], columns[1:]), (columns[-1], columns[:-1]):
                evidence[rest] = _evidence(
                    whole[:, end], whole[:, rest], names[end] if names else None
                )
        candidates += [rest for rest in evidence if evidence[rest] and rest not in candidates]
        if max(evidence.values(), default=0) < SIGNIFICANT:
            open_ones.append(columns)
    errors = [_normalisation_error(whole[:, kept]) for kept in candidates]
    if min(errors) < math.inf:
        return [_in_class_order(table, names, candidates[errors.index(min(errors))])]
    return [_in_class_order(table, names, kept) for kept in open_ones]


def _evidence(values: Array, others: Array, name: str | None) -> float:
    """Return -log of the chance that a class looks as much like an extra column as this one."""
    if not np.isfinite(values).all() or not np.ptp(values):
        return 0
    steps = np.diff(values)
    if values[0] >= 0 and steps.min() > 0:
        counts_up = (
            values[0] in (0, 1)
            and np.allclose(steps, steps[0])
            and (others != others.round()).any()
        )
        if (counts_up and steps.size > 1) or (name is not None and _NO_CLASS.fullmatch(name)):
            return math.inf
        return math.lgamma(len(values) + 1)
    for scores in others, others[:, :-1], others[:, 1:]:  # One more summary may stand beside it.
        top = scores.max(1)
        for summary in values, *(_picked(scores, values - first) for first in (0, 1)):
            if (summary == top).all():
                return len(values) * math.log(scores.shape[1])
    return 0


def _picked(scores: Array, classes: Array) -> Array:
    """Return each frame's score of the given class, or NaN unless all of those are classes."""
    if not np.isin(classes, np.arange(scores.shape[1])).all():
        return np.full(len(scores), np.nan)
    return scores[np.arange(len(scores)), classes.astype(int)]


def _normalisation_error(scores: Array) -> float:
    """Return how far the frames are from summing to 1, on average, or inf for logits."""
    scores = scores[scores.any(1)]  # Frames of zeros are padding.
    if not scores.size or (kind := kind_of(scores)) == "logits":
        return math.inf
    return float(np.abs((scores if kind == "probabilities" else np.exp(scores)).sum(1) - 1).mean())


def _in_class_order(table: Array, names: list[str] | None, columns: range) -> ScoreTable:
    if not names:
        return ScoreTable(table[:, columns], None)
    header = [names[column] for column in columns]
    prefix = _PREFIX.match(header[0])
    if prefix and all(name.startswith(prefix[0]) for name in header):
        header = [name.removeprefix(prefix[0]) for name in header]
    if sorted(header) == sorted(map(str, range(len(header)))):  # Class numbers, in any order.
        return ScoreTable(table[:, np.take(columns, np.argsort([*map(int, header)]))], None)
    return ScoreTable(table[:, columns], header)


def _numbers_and_header(path: Path) -> tuple[Array, list[str] | None]:
    """Read the rows of numbers, and the header above them. Titles are dropped."""
    lines = io.StringIO(read_text(path)).readlines()
    rows = split_rows(lines, find_separator(lines, SEPARATORS + " "))
    filled = [row for row in rows if row.source.strip(" \n") and not row.source.startswith("# ")]
    while filled and not _width(filled[-1].cells):
        filled.pop()
    width = max((_width(row.cells) for row in filled[len(filled) // 2 :]), default=0)
    # Among logits that are whole numbers, a short row that counts up may be a frame like any.
    last = [_number(cell) or 0 for row in filled[1:][-2:] for cell in row.cells[1:]]
    is_ambiguous = all(n % 1 == 0 for n in last) and any(n not in (0, 1) for n in last)
    header, first = None, 0
    for number, row in enumerate(filled):
        if _is_frame(row.cells[: _width(row.cells)], is_ambiguous):
            break
        if _width(row.cells) > max(1, width / 2):
            header, first = row.cells, number + 1
        elif _width(row.cells) or (first and not header):  # A title, or the empty row under one.
            first = number + 1
    else:
        raise ValueError(f"{path} holds no rows of numbers; save one frame per line, or use .npy")
    table = _numbers(filled[first:], _width(header or []), path)
    if not header or _width(header) > table.shape[1]:
        return table, None
    header = header[: table.shape[1]]
    return table, [""] * (table.shape[1] - len(header)) + header  # R leaves out the index's name.


def _is_frame(cells: list[str], is_ambiguous: bool) -> bool:
    """Tell a row of scores from a title, and from a header, whose digits or ids count up."""
    filled = [cell.strip() for cell in cells if cell.strip()]
    numbers = sorted(n for n in map(_number, filled) if n is not None)
    if len(numbers) > 1 and len(cells) > 2 and all(b - a == 1 for a, b in pairwise(numbers)):
        as_ids = not is_ambiguous and sum(map(str.isdecimal, filled)) == len(numbers)
        if as_ids or math.lgamma(len(numbers) + 1) >= SIGNIFICANT:
            return False
    return len(numbers) > len(filled) / 2


def _numbers(rows: list[Row], named: int, path: Path) -> Array:
    widths = [_width(row.cells) for row in rows]
    width = max(widths[: max(1, len(rows) // 2)]) or max(widths)
    width = max(width, min(named, len(rows[0].cells)))  # A named column may be empty all through.
    table = np.empty((len(rows), width))
    for frame, (line, cells, _), filled in zip(table, rows, widths, strict=True):
        if filled > width or len(cells) < width:
            raise ValueError(
                f"{path}, line {line}: {filled} numbers, where other lines have {width}; "
                "check that the file is whole"
            )
        values = [_number(cell) if cell.strip() else np.nan for cell in cells[:width]]
        if None in values:
            column = values.index(None)
            raise ValueError(
                f"{path}, line {line}, column {column + 1}: {cells[column][:30]!r} is not a "
                "number; keep only the emissions in the file"
            )
        frame[:] = values
    return table


def _width(cells: list[str]) -> int:
    """Count the cells up to the last one that is filled."""
    return next((n + 1 for n in reversed(range(len(cells))) if cells[n].strip()), 0)


def _number(cell: str) -> float | None:
    try:
        return float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        return None
