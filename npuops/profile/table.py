"""Read the profiler's CSV files, as it writes them and as a spreadsheet saves them again."""

import math
import re
from collections.abc import Iterator
from itertools import islice
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from .._util import tables
from .._util.report import shortened


class LaunchRow(NamedTuple):
    """The cells of one launch that matter here, as written. A missing column gives ""."""

    name: str
    type: str
    core: str
    input_dtypes: str
    output_dtypes: str
    input_shapes: str
    output_shapes: str


# The field under each heading of kernel_details.csv and of op_summary_*.csv.
_FIELDS = {
    **dict.fromkeys(["name", "opname"], "name"),
    **dict.fromkeys(["type", "optype"], "type"),
    **dict.fromkeys(["acceleratorcore", "tasktype"], "core"),
    **dict.fromkeys(["durationus", "taskdurationus"], "duration"),
    "inputdatatypes": "input_dtypes",
    "outputdatatypes": "output_dtypes",
    "inputshapes": "input_shapes",
    "outputshapes": "output_shapes",
}
_MAX_TITLE_LINES = 50
_MAX_REMARK_CELLS = 2  # A short line with more than these is a launch that was cut off.
_TOTALS = ("", "total", "grand total", "sum", "合计", "总计")
_NO_VALUE = ("", "N/A")

# A number with a decimal point or a decimal comma, and perhaps with its thousands grouped.
_NUMBERS = {
    ".": re.compile(r"([1-9]\d{0,2}([,'’\s]\d{3})+|\d+)(\.\d*)?([eE][-+]?\d+)?"),
    ",": re.compile(r"([1-9]\d{0,2}([.'’\s]\d{3})+|\d+)(,\d*)?([eE][-+]?\d+)?"),
}


def find_file(folder: Path) -> Path:
    """Return the profile in a folder. torch_npu's also holds the same launches as op_summary."""
    for pattern in ("kernel_details.csv", "op_summary*.csv"):
        files = sorted(folder.rglob(pattern))
        if len(files) == 1:
            return files[0]
        if files:
            raise ValueError(
                f"{folder} holds {len(files):,} profiles, of several runs or ranks; "
                f"pass one, such as {files[0]} or {files[-1]}"
            )
    raise ValueError(
        f"{folder} holds no kernel_details.csv or op_summary_*.csv; check that the profiler "
        "finished, or parse its raw data with torch_npu.profiler.profiler.analyse"
    )


def read_launches(path: Path) -> tuple[list[LaunchRow], list[float]]:
    """Return a row and a duration in microseconds for each launch. NaN stands for no duration."""
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".db"):
        raise ValueError(f"{path} is not a CSV file; save or export it as CSV")
    separator, columns, lines = _find_header(path)
    last = max(columns.values())
    # An empty cell is appended to each line, for the columns that the file lacks.
    pick = itemgetter(*(columns.get(field, -1) for field in LaunchRow._fields))
    known: dict[tuple[str, ...], LaunchRow | None] = {}  # Launches that repeat share a row.
    rows, durations = [], []
    for number, cells, _ in lines:
        if len(cells) <= last:
            if sum(map(bool, cells)) > _MAX_REMARK_CELLS:
                raise ValueError(
                    f"{path}, line {number:,}: it has {len(cells)} of the {last + 1} cells that "
                    "are needed; check that the file is whole"
                )
            continue  # An empty line, or a remark.
        cells.append("")
        picked = pick(cells)
        if picked not in known:
            known[picked] = _as_launch(LaunchRow._make(map(str.strip, picked)), "type" in columns)
        if row := known[picked]:
            rows.append(row)
            durations.append(cells[columns["duration"]])
    if not rows:
        raise ValueError(f"{path} has a header but no launches; profile at least one step")
    return rows, _microseconds(path, durations, separator)


def _find_header(path: Path) -> tuple[str, dict[str, int], Iterator[tables.Row]]:
    """Return the separator, the column of each field, and the lines below the header."""
    line = None
    for separator in tables.SEPARATORS:  # The header decides: cells hold tabs and semicolons too.
        # The columns that matter are ASCII, so a remark in another encoding does no harm.
        _, lines = tables.read_table(path, separator, errors="replace")
        for line in islice(lines, _MAX_TITLE_LINES):
            plain = [re.sub(r"[^a-z]", "", cell.lower()) for cell in line.cells]
            columns = {_FIELDS[cell]: plain.index(cell) for cell in plain if cell in _FIELDS}
            if "name" in columns and "duration" in columns:
                return separator, columns, lines
    if line is None:
        raise ValueError(f"{path} is empty; check the step that wrote it")
    raise ValueError(
        f'{path} has no columns "Name" and "Duration(us)", or "Op Name" and "Task Duration(us)"; '
        "pass the profiler's kernel_details.csv or op_summary_*.csv"
    )


def _as_launch(row: LaunchRow, has_types: bool) -> LaunchRow | None:
    """Return the row, or None if it holds totals or repeats the header."""
    is_total = not any(row[1:]) and (has_types or row.name.lower() in _TOTALS)
    is_header = row.name.lower() in ("name", "op name")
    return None if is_total or is_header else row


def _microseconds(path: Path, cells: list[str], separator: str) -> list[float]:
    """Parse the durations. The whole column decides the decimal mark, as 1,234 alone cannot."""
    distinct = {cell for cell in cells if cell.strip() not in _NO_VALUE}
    stripped = [cell.strip() for cell in distinct]
    marks = [mark for mark, number in _NUMBERS.items() if all(map(number.fullmatch, stripped))]
    if not marks:
        misfits = (
            [cell for cell in cells if cell in distinct and not number.fullmatch(cell.strip())]
            for number in _NUMBERS.values()
        )
        cell = min(misfits, key=len)[0]
        raise ValueError(
            f"{path}: the duration {shortened(cell, 30)!r} of launch {cells.index(cell) + 1:,} is "
            "not a number like the others; use the file as the profiler wrote it"
        )
    mark = marks[0] if len(marks) == 1 else _usual_mark(path, distinct, separator)
    grouping = re.compile(r"[.'’\s]" if mark == "," else r"[,'’\s]")
    values = {cell: float(grouping.sub("", cell).replace(",", ".")) for cell in distinct}
    return [values.get(cell, math.nan) for cell in cells]


def _usual_mark(path: Path, cells: set[str], separator: str) -> str:
    """Pick the decimal mark where every cell, like 1,234, could also mean thousands."""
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
