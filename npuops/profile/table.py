"""The profiler's CSV files, as it writes them and as a spreadsheet saves them again."""

import csv
import math
import re
from collections.abc import Iterator
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from .._util.files import read_lines
from .._util.report import shortened


class Row(NamedTuple):
    """The cells of one launch that matter here, as written. A missing column gives ""."""

    name: str
    type: str
    core: str
    input_dtypes: str
    output_dtypes: str
    input_shapes: str
    output_shapes: str


# Each field's heading in kernel_details.csv, and in op_summary_*.csv where that differs.
_HEADINGS = {
    "name": ("name", "opname"),
    "type": ("type", "optype"),
    "core": ("acceleratorcore", "tasktype"),
    "input_dtypes": ("inputdatatypes",),
    "output_dtypes": ("outputdatatypes",),
    "input_shapes": ("inputshapes",),
    "output_shapes": ("outputshapes",),
    "duration": ("durationus", "taskdurationus"),
}
_SEPARATORS = ",;\t|"
_MAX_TITLE_LINES = 50
_MAX_REMARK_CELLS = 2  # A short line with more than these is a launch that was cut off.
_TOTALS = ("", "total", "grand total", "sum", "合计", "总计")
_NO_VALUE = ("", "N/A")

# A number with a decimal point or a decimal comma, and perhaps with its thousands grouped.
_NUMBERS = {
    ".": re.compile(r"([1-9]\d{0,2}([,'’\s]\d{3})+|\d+)(\.\d*)?([eE][-+]?\d+)?"),
    ",": re.compile(r"([1-9]\d{0,2}([.'’\s]\d{3})+|\d+)(,\d*)?([eE][-+]?\d+)?"),
}


def read_table(path: Path) -> tuple[list[Row], list[float]]:
    """A row and a duration in microseconds for each launch. NaN stands for no duration."""
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".db"):
        raise ValueError(f"{path} is not a CSV file; save or export it as CSV")
    lines = read_lines(path)
    start = list(islice(lines, _MAX_TITLE_LINES))
    first, separator, header = _find_header(path, start)
    reader = csv.reader(chain(start[first:], lines), delimiter=separator, skipinitialspace=True)
    try:
        rows, durations = _cells(reader, header)
    except (csv.Error, EOFError) as error:
        raise ValueError(
            f"{path}, line {first + reader.line_num:,}: {error}; check that the file is whole"
        ) from None
    if not rows:
        raise ValueError(f"{path} has a header but no launches; profile at least one step")
    return rows, _microseconds(path, durations, separator)


def _column(header: list[str], field: str) -> int | None:
    plain = [re.sub(r"[^a-z]", "", cell.lower()) for cell in header]
    return next((plain.index(name) for name in _HEADINGS[field] if name in plain), None)


def _find_header(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    """The number of lines up to the header's end, its separator, and its cells."""
    for number, line in enumerate(lines, 1):
        for separator in _SEPARATORS:
            header = line.rstrip().rstrip(separator).split(separator)
            if None not in (_column(header, "name"), _column(header, "duration")):
                return number, separator, header
    if not lines:
        raise ValueError(f"{path} is empty; check the step that wrote it")
    raise ValueError(
        f'{path} has no columns "Name" and "Duration(us)", or "Op Name" and "Task Duration(us)"; '
        "pass the profiler's kernel_details.csv or op_summary_*.csv"
    )


def _cells(reader: Iterator[list[str]], header: list[str]) -> tuple[list[Row], list[str]]:
    columns = {field: _column(header, field) for field in _HEADINGS}
    last = max(column for column in columns.values() if column is not None)
    # An empty cell is appended to each line, for the columns that the file lacks.
    pick = itemgetter(*(-1 if columns[field] is None else columns[field] for field in Row._fields))
    duration, has_types = columns["duration"] or 0, columns["type"] is not None
    known: dict[tuple[str, ...], Row | None] = {}  # Most launches repeat, and then share a row.
    rows, durations = [], []
    for cells in reader:
        if len(cells) <= last:
            if sum(map(bool, cells)) > _MAX_REMARK_CELLS:
                raise EOFError(f"it has {len(cells)} of the header's {len(header)} cells")
            continue  # An empty line, or a remark.
        cells.append("")
        picked = pick(cells)
        if picked not in known:
            known[picked] = _as_launch(Row._make(map(str.strip, picked)), has_types)
        if row := known[picked]:
            rows.append(row)
            durations.append(cells[duration])
    return rows, durations


def _as_launch(row: Row, has_types: bool) -> Row | None:
    """None for a line of totals, and for the header of a second file that was joined on."""
    is_total = not any(row[1:]) and (has_types or row.name.lower() in _TOTALS)
    is_header = row.name.lower().replace(" ", "") in _HEADINGS["name"]
    return None if is_total or is_header else row


def _microseconds(path: Path, cells: list[str], separator: str) -> list[float]:
    """The whole column says which mark is the decimal one, as 1,234 alone does not."""
    distinct = {cell for cell in cells if cell.strip() not in _NO_VALUE}
    misfits = {
        mark: {cell for cell in distinct if not number.fullmatch(cell.strip())}
        for mark, number in _NUMBERS.items()
    }
    marks = [mark for mark in _NUMBERS if not misfits[mark]]
    if not marks:
        fewest = min(misfits.values(), key=len)
        cell = next(cell for cell in cells if cell in fewest)
        raise ValueError(
            f"{path}: the duration {shortened(cell, 30)!r} of launch {cells.index(cell) + 1:,} is "
            "not a number like the others; use the file as the profiler wrote it"
        )
    mark = marks[0] if len(marks) == 1 else _usual_mark(path, distinct, separator)
    grouping = re.compile(r"[.'’\s]" if mark == "," else r"[,'’\s]")
    values = {cell: float(grouping.sub("", cell).replace(",", ".")) for cell in distinct}
    return [values.get(cell, math.nan) for cell in cells]


def _usual_mark(path: Path, cells: set[str], separator: str) -> str:
    """The decimal mark of cells such as 1,234 or 1.234, which could also be thousands."""
    usual = "," if separator == ";" else "."
    marked = sorted(cell for cell in cells if "," in cell or "." in cell)
    # Whole numbers beside those hint at thousands, unless the file is as the profiler wrote it.
    may_be_thousands = len(marked) < len(cells) and separator != ","
    if marked and (may_be_thousands or usual not in marked[0]):
        name = "comma" if "," in marked[0] else "point"
        raise ValueError(
            f"{path}: the duration {marked[0]!r} may have a decimal {name} or a thousands "
            "separator; save the column with two decimals, or use the file as the profiler wrote it"
        )
    return usual
