"""Cases as raw files, for a kernel that Python cannot call.

A folder holds manifest.json, and a folder for each case with its inputs and goldens. The kernel's
harness adds the outputs.
"""

import json
import math
import re
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from .._util.arrays import Spec, spec_of
from .._util.dtypes import Array
from .._util.files import MOST_ARRAY_BYTES, read_json, read_text, require_size
from .case import Case
from .diagnosis import diagnosed
from .outcome import Outcome, judged, raised
from .results import Verification
from .runner import check_rule, with_bar
from .suite import Names, operator_name, selected

MANIFEST = "manifest.json"
SKIP_MARK = "skipped"  # A file that a harness leaves in place of outputs. Its text is the reason.
_PLAIN_NAME = re.compile(r"\w[\w.-]*")  # So that a manifest cannot lead out of its folder.


def write_cases(cases: Sequence[Case], folder: Path) -> int:
    """Write the cases that a raw file can hold, which has no strides. Returns their number."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise ValueError(f"{folder} exists and is not an empty folder; write to a new one")
    contiguous = [case for case in cases if not case.layouts]
    if not contiguous:
        raise ValueError("no case is left to write; raw files cannot hold the strided ones")
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder, prefix=".npuops-") as name:  # A failure leaves nothing.
        draft = Path(name)
        entries = [_write_case(case, draft) for case in contiguous]
        manifest = {"operator": cases[0].operator, "cases": entries}
        (draft / MANIFEST).write_text(json.dumps(manifest, indent=1), "utf-8")
        for path in list(draft.iterdir()):
            path.rename(folder / path.name)
    return len(entries)


def _write_case(case: Case, folder: Path) -> dict[str, object]:
    def entry(name: str, spec: Spec) -> dict[str, Any]:
        return {"file": f"{case.name}/{name}.bin", "dtype": spec.dtype.name, "shape": spec.shape}

    def write(name: str, array: Array) -> dict[str, Any]:
        described = entry(name, spec_of(array))
        array.tofile(folder / described["file"])
        return described

    (folder / case.name).mkdir()
    goldens = dict(zip(case.output_names, case.golden(), strict=True))
    return {
        "name": case.name,
        "kind": case.kind,
        "options": dict(case.options),
        "inputs": list(map(write, case.argument_names, case.arrays)),
        "goldens": [write(f"golden_{name}", golden) for name, golden in goldens.items()],
        "outputs": [entry(name, Spec(g.shape, case.result_dtype)) for name, g in goldens.items()],
    }


def verify_folder(
    folder: Path,
    *,
    standard: str | None = None,
    chip: str | None = None,
    only: Names | None = None,
    skip: Names = (),
) -> Verification:
    """Judge the outputs in a folder of cases. One that is missing or cut short fails its case."""
    check_rule(standard, chip)
    operator, cases = _read_cases(folder)
    outcomes = [
        _judge_files(case, folder / case.name, standard, chip)
        for case in with_bar(selected(cases, only, skip), None)
    ]
    return Verification(operator, tuple(diagnosed(outcomes)))


def _read_cases(folder: Path) -> tuple[str, list[Case]]:
    path = folder / MANIFEST
    if not path.is_file():
        raise ValueError(f"{folder} has no {MANIFEST}; write the folder with `npuops cases`")
    manifest: Any = read_json(path)
    try:
        operator = operator_name(manifest["operator"])
        return operator, [_read_case(operator, entry, folder) for entry in manifest["cases"]]
    except (KeyError, IndexError, TypeError, AttributeError) as error:
        raise ValueError(
            f"{path} is not as `npuops cases` wrote it ({error!r}); write the folder again"
        ) from None


def _read_case(operator: str, entry: Any, folder: Path) -> Case:
    files = [item["file"].split("/") for item in entry["inputs"]]
    for name in (entry["name"], *(part for parts in files for part in parts)):
        if not _PLAIN_NAME.fullmatch(name):
            raise ValueError(f"{folder / MANIFEST} names {name!r}, which is no plain file name")
    arrays = tuple(
        _read_raw(folder.joinpath(*parts), Spec(item["shape"], item["dtype"]))
        for parts, item in zip(files, entry["inputs"], strict=True)
    )
    options = {
        key: tuple(value) if isinstance(value, list) else value
        for key, value in entry["options"].items()
    }
    return Case(operator, entry["name"], entry["kind"], arrays, options)


def _read_raw(path: Path, spec: Spec) -> Array:
    size, wanted = path.stat().st_size, math.prod(spec.shape) * spec.dtype.itemsize
    if size != wanted:
        raise ValueError(f"{path} has {size:,} bytes, and {spec} takes {wanted:,}")
    if size:
        require_size(path, size, MOST_ARRAY_BYTES, "write the folder again")
    return np.fromfile(path, spec.dtype).reshape(spec.shape)


def _judge_files(case: Case, folder: Path, standard: str | None, chip: str | None) -> Outcome:
    if (mark := folder / SKIP_MARK).is_file():
        reason = read_text(mark).strip() if mark.stat().st_size else ""
        return raised(case, NotImplementedError(reason), standard)
    golden = case.golden()
    try:
        actual = tuple(
            _read_raw(folder / f"{name}.bin", Spec(output.shape, case.result_dtype))
            for name, output in zip(case.output_names, golden, strict=True)
        )
    except (OSError, ValueError) as error:
        return raised(case, error, standard)
    return judged(case, actual, golden, standard, chip)
