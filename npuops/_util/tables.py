"""Read and write delimited text, as programs and spreadsheets save it.

This module splits a table into rows and cells. What the cells mean is left to its callers.
"""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, tee
from pathlib import Path
from typing import Any, NamedTuple

from .files import read_lines

# A tie goes to the first: a table with semicolons may have a decimal comma in every cell.
SEPARATORS = "\t|;,"
_SAMPLE_LINES = 200  # Enough to outnumber any titles above a table.


class Row(NamedTuple):
    """One record of a table. An empty line is a row with no cells."""

    line: int  # The number of its first line, from 1. A quoted cell may span several.
    cells: list[str]  # Without their quotes and leading spaces.
    source: str  # As it stands in the file, with its line end.


def read_table(
    path: Path, separators: str = SEPARATORS, errors: str = "strict"
) -> tuple[str, Iterator[Row]]:
    """Return a file's separator and its rows, which are read as they are needed.

    Titles and headers are rows too. `errors` is as for `open`.
    """
    lines = read_lines(path, errors)
    sample = list(islice(lines, _SAMPLE_LINES))
    separator = find_separator(sample, separators)
    return separator, split_rows(chain(sample, lines), separator)


def find_separator(lines: Sequence[str], separators: str = SEPARATORS) -> str:
    """Return the separator that splits the most rows into one and the same number of cells."""

    def regular_rows(separator: str) -> int:
        widths = Counter(len(row.cells) for row in split_rows(lines[:_SAMPLE_LINES], separator))
        return max((rows for width, rows in widths.items() if width > 1), default=0)

    return max(separators, key=regular_rows)


def split_rows(lines: Iterable[str], separator: str) -> Iterator[Row]:
    """Split lines, with their line ends, into rows. The separator " " is any run of spaces.

    Corpora such as Common Voice and LJ Speech do not escape the quotes of a sentence. So in a
    line that is not valid CSV, quotes are ordinary characters.
    """
    number = 1
    while True:
        lines, ahead = tee(lines)  # The csv module does not tell which text it has read.
        reader = csv.reader(ahead, delimiter=separator, skipinitialspace=True, strict=True)
        first = number
        try:
            for cells in reader:
                count = first + reader.line_num - number
                if count > 1 and _has_swallowed_rows(cells, separator):
                    break
                source = next(lines) if count == 1 else "".join(islice(lines, count))
                if separator == " " and cells and not cells[-1]:
                    cells.pop()
                yield Row(number, cells, source)
                number += count
            else:
                return
        except csv.Error:
            pass
        source = next(lines)
        cells = source.split() if separator == " " else source.rstrip("\r\n").split(separator)
        yield Row(number, [unquoted(cell.lstrip(" ")) for cell in cells], source)
        number += 1


def _has_swallowed_rows(cells: list[str], separator: str) -> bool:
    """Whether a cell of several lines is really a quotation that opens and closes in two rows."""
    is_rare_in_text = separator in "\t|"
    return is_rare_in_text and any(separator in cell and "\n" in cell for cell in cells)


def unquoted(cell: str) -> str:
    """Remove CSV's quotes from a cell, if it is wholly and properly quoted."""
    inner = cell[1:-1].replace('""', '"')
    return inner if inner and _quoted(inner) == cell else cell


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def around_cells(row: Row, start: int, stop: int, separator: str) -> tuple[str, str, str]:
    """Cut a row's source in three: before `cells[start:stop]`, those cells, and after them.

    To change a cell and nothing else in a file, put the new one between the first and the last.
    """
    body = row.source.rstrip("\r\n")
    pieces = body.split(separator)
    first, last = (n + sum(cell.count(separator) for cell in row.cells[:n]) for n in (start, stop))
    before = "".join(piece + separator for piece in pieces[:first])
    cells = separator.join(pieces[first:last])
    return before, cells, row.source[min(len(before) + len(cells), len(body)) :]


def as_csv(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """Format a table as CSV, such that a spreadsheet takes no text for a formula."""

    def cell(value: Any) -> Any:
        formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{value}" if formula else value

    out = io.StringIO()
    csv.writer(out).writerows([header, *([*map(cell, row)] for row in rows)])
    text = out.getvalue()
    return text if text.isascii() else f"\ufeff{text}"  # Excel needs the byte order mark.
