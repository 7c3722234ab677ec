"""Delimited text, as programs and spreadsheets save it."""

import csv
import re
from pathlib import Path

import numpy as np

from ..._util.dtypes import Array
from ..._util.files import read_text

_STEADY_ROWS, _RISING_ROWS = 3, 12  # From which a column that counts, or only rises, is no class.
_EVEN_STEPS = 0.1  # How far rounding may move the steps of a column of times.
_MOSTLY = 0.9
_PREFIX = re.compile(r"[^\W\d]+?[_ ]|[^\W\d]+(?=\d)")  # As in "p_A" or "class0".
_SEPARATORS = ";\t|,"
_NO_CLASS = re.compile(
    r"|(frame|time|index|idx|row|step|start|end|sec|argmax|pred|best|max|unnamed).*", re.IGNORECASE
)


def read_scores_table(path: Path) -> tuple[Array, list[str] | None]:
    """A frame a line, and the header's cell for each class if there is one.

    Titles are dropped, and so are columns that hold times, row numbers or the best class.
    An empty cell is NaN, as pandas writes it.
    """
    lines = read_text(path).split("\n")
    filled = [line for line in lines if re.search(r"\d", line)]
    typical = filled[len(filled) // 2] if filled else ""
    # Decimal commas are about as many as the separators, and a token's own | far fewer.
    most = max(map(typical.count, _SEPARATORS))
    separator = next((mark for mark in _SEPARATORS if 2 * typical.count(mark) >= most > 0), " ")
    # Only among fractions is a run of 0, 1, 2 surely a numbering and not data.
    fractions = not re.fullmatch(r"[\d\s;,|-]*", typical) or (separator != "," and "," in typical)
    try:
        rows = [
            (number, _cells(line, separator))
            for number, line in enumerate(lines, 1)
            if line.strip(" ") and not line.startswith("# ")
        ]
    except csv.Error as error:
        raise ValueError(f"{path} is not a table ({error}); check its suffix") from None
    while rows and not _width(rows[-1][1]):
        rows.pop()
    width = max((_width(cells) for _, cells in rows[len(rows) // 2 :]), default=0)

    header, first = None, 0
    for n, (_, cells) in enumerate(rows):
        if _is_data(cells, fractions):
            break
        if _width(cells) > max(1, width / 2):
            header, first = cells, n + 1
        elif _width(cells) or (first and not header):  # A title, or the empty row under one.
            first = n + 1
    else:
        raise ValueError(f"{path} holds no rows of numbers; save one frame per line, or use .npy")
    table = _numbers(rows[first:], _width(header or []), path)
    names = None
    if header:
        header = header[: max(_width(header), table.shape[1])]
        names = [""] * (table.shape[1] - len(header)) + header  # R leaves out the index's name.
    classes = _class_columns(table, names) if fractions else list(range(table.shape[1]))
    if not names or len(names) != table.shape[1]:
        return table[:, classes], None
    named = [names[column] for column in classes]
    prefix = _PREFIX.match(named[0])
    if prefix and all(name.startswith(prefix[0]) for name in named):
        named = [name.removeprefix(prefix[0]) for name in named]
    if sorted(named) == sorted(map(str, range(len(named)))):  # Class numbers, in any order.
        return table[:, classes][:, np.argsort([*map(int, named)])], None
    return table[:, classes], named


def _cells(line: str, separator: str) -> list[str]:
    if separator == " ":
        return line.split()
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def _width(cells: list[str]) -> int:
    """The number of cells up to the last one that is filled."""
    return next((n + 1 for n in reversed(range(len(cells))) if cells[n].strip()), 0)


def _number(cell: str) -> float | None:
    try:
        return float(cell.replace(",", ".").replace("−", "-"))
    except ValueError:
        return None


def _is_data(cells: list[str], fractions: bool) -> bool:
    filled = [cell.strip() for cell in cells if cell.strip()]
    numbers = [cell for cell in filled if _number(cell) is not None]
    numbering = len(numbers) < len(filled) or len(set(numbers)) == len(numbers) >= _STEADY_ROWS
    if fractions and numbering and all(map(str.isdecimal, numbers)):
        return False  # Class numbers, or digits among a vocabulary's tokens.
    return len(numbers) > len(filled) / 2


def _numbers(rows: list[tuple[int, list[str]]], named: int, path: Path) -> Array:
    widths = [_width(cells) for _, cells in rows]
    width = max(widths[: max(1, len(rows) // 2)]) or max(widths)
    width = max(width, min(named, len(rows[0][1])))  # A named column may be empty all through.
    table = np.full((len(rows), width), np.nan)
    for row, (line, cells), filled in zip(table, rows, widths, strict=True):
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
        row[:] = values
    return table


def _class_columns(table: Array, names: list[str] | None) -> list[int]:
    """The columns that are left when those at either end that are no class are dropped."""
    whole = table[~np.isnan(table).all(1)]
    columns = list(range(table.shape[1]))

    def is_extra(column: int) -> bool:
        named = bool(names and len(names) == table.shape[1] and _NO_CLASS.fullmatch(names[column]))
        return _counts(table[:, column], named) or _repeats_the_best(whole, columns, column)

    while len(columns) > 2 and (extra := [c for c in (columns[0], columns[-1]) if is_extra(c)]):
        columns.remove(extra[0])
    return columns


def _counts(column: Array, named: bool) -> bool:
    """Whether a column rises as times or row numbers do."""
    steps = np.diff(column)
    steps = steps[~np.isnan(steps)]
    if not steps.size or steps.min() <= 0:
        return False
    if named or steps.size + 1 >= _RISING_ROWS:
        return True
    numbering = (steps == 1).all() and column[0] % 1 == 0
    steady = steps.size > _STEADY_ROWS and np.ptp(steps) <= _EVEN_STEPS * steps.mean()
    return bool((numbering and steps.size + 1 >= _STEADY_ROWS) or steady)


def _repeats_the_best(table: Array, columns: list[int], column: int) -> bool:
    """Whether a column holds the best class of the others, or its score."""
    rest = [c for c in columns if c != column]
    rows = table[~np.isnan(table[:, columns]).any(1)]
    if len(rows) < _RISING_ROWS:
        return False
    values, others = rows[:, column], rows[:, rest]
    # One more summary may stand beside this one, and rounding may tie two classes.
    tables = others, others[:, :-1], others[:, 1:]
    if np.ptp(values.clip(-1e30)) and any((values == scores.max(1)).all() for scores in tables):
        return True
    if not np.isfinite(values).all() or (values % 1).any() or not values.any():
        return False
    matches = (values == scores.argmax(1) + first for scores in tables for first in (0, 1))
    return any(np.mean(match) > _MOSTLY for match in matches)
