"""npuops compare: judge a device's dump against golden values."""

import math
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

from .._util.dtypes import FLOATS, HALVES, Array, DType, as_dtype, rounded
from .._util.files import read_arrays, require_size, write_whole
from .._util.shapes import Shape
from ..verification import STANDARDS, Comparison, compare
from ..verification.tensors import in_output_order, read_tensors
from .common import print_json, protect_inputs, whole_numbers

MAX_ELEMENTS = 2**28  # Comparing takes about 50 bytes for each.


def add_to(commands: Any) -> None:
    """Add the command."""
    parser = commands.add_parser(
        "compare", help="judge a result by a precision standard; exit 1 on failure"
    )
    add = parser.add_argument
    add("actual", type=Path, metavar="ACTUAL", help="the result: .npy, .pt, or raw .bin")
    add("expected", type=Path, metavar="EXPECTED", help="the golden values, likewise")
    add("--standard", choices=STANDARDS, default="cann", help="default: cann")
    add("--chip", help="expect this chip's saturation")
    add("--dtype", help="the dtype of the result, such as float16 or DT_BF16")
    add("--expected-dtype", help="that of EXPECTED, if it differs")
    add("--shape", type=whole_numbers, help="the shape of a .bin file (default: the other file's)")
    add("-o", "--output", type=Path, metavar="PNG", help="write the error map")
    add("--json", action="store_true", help="print JSON")
    parser.set_defaults(run=_run)


def _read(path: Path, dtype: str | None) -> list[Array]:
    """A file's arrays: one, or several outputs such as a loss and its gradient."""
    suffix = path.suffix.lower()
    if suffix in (".npy", ".npz"):
        arrays = in_output_order(read_arrays(path))
    elif suffix in (".pt", ".pth"):
        arrays = read_tensors(path)
    else:
        arrays = [_read_raw(path, dtype)]
    if not arrays:
        raise ValueError(f"{path} holds no array; check the step that wrote it")
    if (size := sum(array.size for array in arrays)) > MAX_ELEMENTS:
        raise ValueError(
            f"{path} has {size:,} elements, and the limit is {MAX_ELEMENTS:,}; compare it in slices"
        )
    return [_from_bits(array, as_dtype(dtype)) for array in arrays] if dtype else arrays


def _read_raw(path: Path, dtype: str | None) -> Array:
    size = path.stat().st_size
    require_size(path, size, 16 * MAX_ELEMENTS, "compare it in slices")
    with path.open("rb") as file:
        if path.suffix.lower() != ".bin" or file.read(6) == b"\x93NUMPY":
            raise ValueError(
                f"{path} is not raw data in a .bin file; "
                "name NumPy files .npy and PyTorch files .pt, and convert others with numpy.save"
            )
    if dtype is None:
        raise ValueError(f"{path} is raw data, which does not say what it holds; pass --dtype")
    if size % as_dtype(dtype).itemsize:
        raise ValueError(
            f"{path} has {size:,} bytes, which is no whole number of {as_dtype(dtype)} values; "
            "check --dtype, and that the file is whole"
        )
    return np.memmap(path, as_dtype(dtype), "r")


def _from_bits(array: Array, dtype: DType) -> Array:
    """NumPy has no bfloat16, so some tools save the bits of 16-bit floats as integers."""
    if dtype.name in HALVES and array.dtype.name in ("int16", "uint16"):
        return array.astype(np.uint16).view(dtype)
    return array


def _narrowed(path: Path, array: Array, dtype: DType) -> Array:
    """Other tools widen a result to save it. Its own dtype has to select the limits."""
    if not {array.dtype.name, dtype.name} <= set(FLOATS) or array.itemsize < dtype.itemsize:
        return array
    narrow = array if array.dtype == dtype else rounded(array, dtype)
    if narrow is not array and not np.array_equal(narrow, array, equal_nan=True):
        raise ValueError(
            f"{path} holds {array.dtype} values that {dtype} cannot hold; "
            "drop --dtype, or if it is meant for the golden, pass --expected-dtype"
        )
    return narrow


def _shaped(path: Path, array: Array, shape: Shape) -> Array:
    if not isinstance(array, np.memmap):
        return array
    if array.size != math.prod(shape):
        raise ValueError(
            f"{path} holds {array.size:,} {array.dtype} values, but the shape {shape} has "
            f"{math.prod(shape):,}; check --dtype and --shape, and that the file is whole"
        )
    return array.reshape(shape)


def _read_pair(options: Namespace) -> tuple[Any, Any]:
    actual = _read(options.actual, options.dtype)
    expected = _read(options.expected, options.expected_dtype or options.dtype)
    if options.dtype:
        actual = [_narrowed(options.actual, array, as_dtype(options.dtype)) for array in actual]
    if len(actual) > 1 or len(expected) > 1:
        return tuple(actual), tuple(expected)
    with_shape = expected[0] if isinstance(actual[0], np.memmap) else actual[0]
    shape = with_shape.shape if options.shape is None else options.shape
    return _shaped(options.actual, actual[0], shape), _shaped(options.expected, expected[0], shape)


def as_data(report: Comparison) -> dict[str, object]:
    """A comparison, for JSON."""
    names = "standard", "verdict", "passed", "reason", "figures", "mismatches", "notes"
    return {name: getattr(report, name) for name in names} | {
        "worst": [element._asdict() for element in report.worst],
        "parts": list(map(as_data, report.parts)),
    }


def _run(options: Namespace) -> int:
    output = options.output
    if output and output.suffix.lower() != ".png":
        raise ValueError(f"the error map is a PNG, but {output.name} has another suffix; use .png")
    protect_inputs(output, options.actual, options.expected)
    actual, expected = _read_pair(options)
    report = compare(actual, expected, options.standard, chip=options.chip)
    if output and report.errors.size:
        from ..workbook import explore_errors

        write_whole(
            output, explore_errors(actual, expected, options.standard, chip=options.chip).png
        )
    if options.json:
        print_json(as_data(report))
    else:
        print(report)
    return int(not report.passed)
