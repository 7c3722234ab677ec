"""npuops compare: judge a device's dump against golden values."""

import math
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

from .._util.dtypes import Array, as_dtype
from .._util.files import read_arrays, require_size, write_whole
from .._util.shapes import Shape
from ..verification import STANDARDS, compare
from .common import print_json, protect_inputs, whole_numbers

MOST_ELEMENTS = 2**28  # Comparing takes about 50 bytes for each.


def add_to(commands: Any) -> None:
    """Add the command."""
    parser = commands.add_parser(
        "compare", help="judge a result by a precision standard; exit 1 on failure"
    )
    add = parser.add_argument
    add("actual", type=Path, metavar="ACTUAL", help="the result: .npy, or raw little-endian .bin")
    add("expected", type=Path, metavar="EXPECTED", help="the golden values, likewise")
    add("--standard", choices=STANDARDS, default="cann", help="default: cann")
    add("--dtype", help="the dtype of a .bin file, such as float16 or DT_BF16")
    add("--expected-dtype", help="that of EXPECTED, if it differs")
    add("--shape", type=whole_numbers, help="the shape of a .bin file (default: the other file's)")
    add("-o", "--output", type=Path, metavar="PNG", help="write the error map")
    add("--json", action="store_true", help="print JSON")
    parser.set_defaults(run=_run)


def _read(path: Path, dtype: str | None) -> Array:
    if path.suffix.lower() in (".npy", ".npz"):
        arrays = list(read_arrays(path).values())
        if len(arrays) != 1:
            raise ValueError(f"{path} holds {len(arrays)} arrays; save the one to compare as .npy")
        return arrays[0]
    size = path.stat().st_size
    require_size(path, size, 16 * MOST_ELEMENTS, "compare it in slices")
    with path.open("rb") as file:
        if path.suffix.lower() != ".bin" or file.read(6) == b"\x93NUMPY":
            raise ValueError(
                f"{path} is not raw data in a .bin file; "
                "name NumPy files .npy, and convert others with numpy.save"
            )
    if dtype is None:
        raise ValueError(f"{path} is raw data, which does not say what it holds; pass --dtype")
    if size % as_dtype(dtype).itemsize:
        raise ValueError(
            f"{path} has {size:,} bytes, which is no whole number of {as_dtype(dtype)} values; "
            "check --dtype, and that the file is whole"
        )
    return np.memmap(path, as_dtype(dtype), "r")


def _shaped(path: Path, array: Array, shape: Shape) -> Array:
    if not isinstance(array, np.memmap):
        return array
    if array.size != math.prod(shape):
        raise ValueError(
            f"{path} holds {array.size:,} {array.dtype} values, but the shape {shape} has "
            f"{math.prod(shape):,}; check --dtype and --shape, and that the file is whole"
        )
    return array.reshape(shape)


def _run(options: Namespace) -> int:
    paths, output = (options.actual, options.expected), options.output
    if output and output.suffix.lower() != ".png":
        raise ValueError(f"the error map is a PNG, but {output.name} has another suffix; use .png")
    protect_inputs(output, *paths)
    arrays = (
        _read(paths[0], options.dtype),
        _read(paths[1], options.expected_dtype or options.dtype),
    )
    if arrays[0].size > MOST_ELEMENTS:
        raise ValueError(
            f"{paths[0]} has {arrays[0].size:,} elements, and the limit is {MOST_ELEMENTS:,}; "
            "compare it in slices"
        )
    shape = (
        arrays[isinstance(arrays[0], np.memmap)].shape if options.shape is None else options.shape
    )
    actual, expected = (
        _shaped(path, array, shape) for path, array in zip(paths, arrays, strict=True)
    )
    report = compare(actual, expected, options.standard)
    if output and report.errors.size:
        from ..workbook import explore_errors

        write_whole(output, explore_errors(actual, expected, options.standard).png)
    if options.json:
        names = "standard", "verdict", "passed", "reason", "figures", "mismatches"
        print_json(
            {name: getattr(report, name) for name in names}
            | {"worst": [e._asdict() for e in report.worst]}
        )
    else:
        print(report)
    return int(not report.passed)
