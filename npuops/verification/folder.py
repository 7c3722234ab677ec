"""Cases as raw files, for a kernel that Python cannot call.

A folder holds manifest.json, and a folder for each case with its inputs and goldens. The kernel's
harness adds the outputs. An output can pass only once: it would pass again even if the harness had
since been broken, and had written nothing.
"""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from .._util.arrays import Spec, spec_of
from .._util.dtypes import Array
from .._util.files import MAX_ARRAY_BYTES, read_json, read_text, require_size, write_whole
from ..chips import find_chip
from .calling import Result
from .case import Case, Task
from .diagnosis import diagnosed
from .outcome import Outcome, judged, with_mismatch
from .results import Verification
from .runner import with_bar
from .suite import Names, operator_name, selected

MANIFEST = "manifest.json"
JUDGED = "judged.json"  # When each output that has been judged was written.
SKIP_MARK = "skipped"  # A file that a harness leaves in place of outputs. Its text is the reason.
_PLAIN_NAME = re.compile(r"\w[\w.-]*")  # So that a manifest cannot lead out of its folder.


def write_cases(cases: Sequence[Case], folder: Path) -> None:
    """Write cases as raw files, which have no strides."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise ValueError(f"{folder} exists and is not an empty folder; write to a new one")
    if not cases:
        raise ValueError("no case is left to write; skip fewer")
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder, prefix=".npuops-") as name:  # A failure leaves nothing.
        draft = Path(name)
        entries = [_write_case(case, draft) for case in cases]
        task = cases[0].task
        manifest = {"operator": task.operator, "backward": task.backward, "cases": entries}
        (draft / MANIFEST).write_text(json.dumps(manifest, indent=1), "utf-8")
        for path in list(draft.iterdir()):
            path.rename(folder / path.name)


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
        "kinds": case.kinds,
        "options": dict(case.options),
        "inputs": [write(name, array) for name, array in case.inputs.items()],
        "goldens": [write(f"golden_{name}", golden) for name, golden in goldens.items()],
        "outputs": [
            entry(name, Spec(g.shape, case.result_dtype(g))) for name, g in goldens.items()
        ],
    }


def verify_folder(
    folder: Path,
    *,
    standard: str | None = None,
    chip: str | None = None,
    only: Names | None = None,
    skip: Names = (),
    again: bool = False,
) -> Verification:
    """Judge the outputs in a folder of cases.

    An output fails its case if it is missing or cut short, or, but for `again`, was judged before.
    """
    operator, cases = _read_cases(folder, chip)
    chosen = selected({case.name: case.kinds for case in cases}, only, skip)
    kept = selected({case.name: case.kinds for case in cases}, None, skip)
    # The cases that `only` leaves out are still evidence for a cause.
    run = [
        _judge_files(c, folder / c.name, standard) for c in with_bar(cases, None) if c.name in kept
    ]
    outcomes = [outcome for outcome in diagnosed(run) if outcome.case.name in chosen]
    return Verification(operator, tuple(outcomes if again else _fresh_only(outcomes, folder)))


def _fresh_only(outcomes: list[Outcome], folder: Path) -> list[Outcome]:
    """Fail each right output that has not been written since it was last judged."""
    record = folder / JUDGED
    stamps = read_json(record) if record.exists() else {}
    if not isinstance(stamps, dict):
        raise ValueError(f"{record} is not as `npuops verify` wrote it; delete it and the outputs")
    checked = []
    for outcome in outcomes:
        files = [f"{outcome.case.name}/{name}.bin" for name in outcome.case.output_names]
        now = {file: (folder / file).stat().st_mtime_ns for file in files if outcome.actual}
        stale = [file for file in now if stamps.get(file) == now[file]]
        if stale and outcome.comparison.passed:
            comparison = with_mismatch(outcome.comparison, f"{stale[0]} was judged before.")
            outcome = replace(outcome, comparison=comparison, cause="stale-output")
        checked.append(outcome)
        stamps |= now
    write_whole(record, json.dumps(stamps, indent=1).encode())
    return checked


def _read_cases(folder: Path, chip: str | None) -> tuple[str, list[Case]]:
    path = folder / MANIFEST
    if not path.is_file():
        raise ValueError(f"{folder} has no {MANIFEST}; write the folder with `npuops cases`")
    manifest: Any = read_json(path)
    try:
        task = Task(operator_name(manifest["operator"]), backward=bool(manifest.get("backward")))
        task = replace(task, chip=find_chip(chip) if chip else None)
        return task.operator, [_read_case(task, entry, folder) for entry in manifest["cases"]]
    except (KeyError, IndexError, TypeError, AttributeError) as error:
        raise ValueError(
            f"{path} is not as `npuops cases` wrote it ({error!r}); write the folder again"
        ) from None


def _read_case(task: Task, entry: Any, folder: Path) -> Case:
    files = [item["file"].split("/") for item in entry["inputs"]]
    for name in (entry["name"], *(part for parts in files for part in parts)):
        if not _PLAIN_NAME.fullmatch(name):
            raise ValueError(f"{folder / MANIFEST} names {name!r}, which is no plain file name")
    arrays = [
        _read_raw(folder.joinpath(*parts), Spec(item["shape"], item["dtype"]))
        for parts, item in zip(files, entry["inputs"], strict=True)
    ]
    options = {
        key: tuple(value) if isinstance(value, list) else value
        for key, value in entry["options"].items()
    }
    kinds = tuple(entry.get("kinds", [entry["kind"]]))
    grad_output = arrays.pop() if task.backward else None
    return Case(task, entry["name"], entry["kind"], kinds, tuple(arrays), options, grad_output)


def _read_raw(path: Path, spec: Spec) -> Array:
    size, wanted = path.stat().st_size, math.prod(spec.shape) * spec.dtype.itemsize
    if size != wanted:
        raise ValueError(f"{path} has {size:,} bytes, and {spec} takes {wanted:,}")
    if size:
        require_size(path, size, MAX_ARRAY_BYTES, "write the folder again")
    return np.fromfile(path, spec.dtype).reshape(spec.shape)


def _judge_files(case: Case, folder: Path, standard: str | None) -> Outcome:
    if (mark := folder / SKIP_MARK).is_file():
        reason = read_text(mark).strip() if mark.stat().st_size else ""
        return judged(case, Result(error=NotImplementedError(reason)), standard)
    specs = [Spec(output.shape, case.result_dtype(output)) for output in case.golden()]
    try:
        files = [folder / f"{name}.bin" for name in case.output_names]
        result = Result(tuple(map(_read_raw, files, specs)))
    except (OSError, ValueError) as error:
        result = Result(error=error, cause="no-output")
    return judged(case, result, standard)
