"""The lessons are checked, their checks can fail, and their cells can be run again."""

import dis
import os
import re
import subprocess
import sys
from itertools import pairwise
from pathlib import Path
from types import CodeType

import nbformat
import numba
import numpy as np
import pytest
import run_notebooks

import npuops
from npuops.workbook import check

FOLDER = Path(__file__).parents[1] / "notebooks"
LESSONS = {path.name: nbformat.read(path, 4) for path in sorted(FOLDER.glob("*.ipynb"))}


def nbval(path, **environment):
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-x",
        "--nbval",
        "--nbval-current-env",
        "-p",
        "no:cacheprovider",
        path,
    ]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


@pytest.mark.parametrize("name", LESSONS)
def test_nbval_compares_every_cell(name):
    lesson = LESSONS[name]
    code = [cell for cell in lesson.cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    assert not any(cell.metadata or "NBVAL" in cell.source.upper() for cell in code)
    assert sum("\ncheck(" in cell.source for cell in code) >= 3
    assert any("predict(..." in cell.source for cell in code)
    kinds = {kind for cell in code for output in cell.outputs for kind in output.get("data", {})}
    assert kinds <= {"text/plain", "text/html", "image/png"}  # A stored widget shows as broken.
    explorers = [cell for cell in code if re.search(r"workbook\.\w+\(", cell.source)]
    assert explorers
    for cell in explorers:
        still = cell.outputs[-1].data
        assert "image/png" in still or "<table" in still["text/html"]
    assert "widgets" not in lesson.metadata
    for link in re.findall(r"\]\((\w+\.ipynb)\)", "".join(cell.source for cell in lesson.cells)):
        assert link in LESSONS


def test_a_wrong_stored_answer_is_rejected(tmp_path):
    for stored, status in (("6.0\n", 0), ("6.1\n", 1)):
        cell = nbformat.v4.new_code_cell(
            "import npuops; print(npuops.sum([1.0, 5.0]))", execution_count=1
        )
        cell.outputs = [nbformat.v4.new_output("stream", text=stored)]
        nbformat.write(nbformat.v4.new_notebook(cells=[cell]), tmp_path / "canary.ipynb")
        assert nbval(tmp_path / "canary.ipynb").returncode == status


@pytest.mark.parametrize(
    ("kernel", "lesson"),
    [
        ("map_reciprocal", "01"),
        ("reduce_sum", "03"),
        ("reduce_logsumexp", "04"),
        ("kl_sum", "05"),
        ("ctc_nll", "06"),
    ],
)
def test_an_operator_that_is_2_percent_wrong_fails_its_lesson(kernel, lesson, tmp_path):
    startup = tmp_path / "profile_default" / "startup"
    startup.mkdir(parents=True)
    (startup / "spoil.py").write_text(
        "import numpy, npuops.kernels\n"
        f"def spoiled(*arguments, right=npuops.kernels.{kernel}):\n"
        "    result = numpy.asarray(right(*arguments))\n"
        "    return numpy.array(1.02 * result).astype(result.dtype)\n"
        f"npuops.kernels.{kernel} = spoiled\n"
    )
    done = nbval(next(FOLDER.glob(f"{lesson}_*.ipynb")), IPYTHONDIR=str(tmp_path))
    assert done.returncode == 1
    assert "AssertionError" in done.stdout or "Cell outputs differ" in done.stdout


@pytest.mark.parametrize("name", LESSONS)
def test_the_cell_after_a_prediction_is_folded(name):
    for cell, following in pairwise(LESSONS[name].cells):
        if "predict(..." in cell.source:
            for output in following.get("outputs", []):
                assert output.data["text/html"].startswith("<details><summary"), following.source


@pytest.mark.parametrize("name", LESSONS)
def test_the_text_after_a_prediction_is_folded_or_starts_a_new_section(name):
    cells = LESSONS[name].cells
    for index, cell in enumerate(cells):
        if "predict(..." in cell.source:
            text = next(later.source for later in cells[index:] if later.cell_type == "markdown")
            assert text.startswith(("<details>", "#")), text


@pytest.mark.parametrize("name", LESSONS)
def test_a_bare_inf_or_nan_is_a_guess(name):
    first = next(cell.source for cell in LESSONS[name].cells if cell.cell_type == "code")
    assert "from numpy import inf, nan" in first


@pytest.mark.parametrize("name", LESSONS)
def test_no_exercise_fails_before_it_is_begun(name):
    assert "Nothing was tested" not in nbformat.writes(LESSONS[name])


def test_running_a_lesson_shows_what_changed_and_keeps_one_that_fails(tmp_path):
    for name, source in (("stale", "print('narrow')"), ("false", "print(1)\nassert False")):
        cell = nbformat.v4.new_code_cell(source)
        cell.outputs = [nbformat.v4.new_output("stream", text="wide\n")]
        metadata = LESSONS["00_start.ipynb"].metadata
        nbformat.write(nbformat.v4.new_notebook(cells=[cell], metadata=metadata), tmp_path / name)
    command = [sys.executable, run_notebooks.__file__, "false", "stale"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert re.search(r"-wide\s+\+narrow", done.stdout)
    assert "wide" in (tmp_path / "false").read_text()
    assert "wide" not in (tmp_path / "stale").read_text()


def names(code, *operations):
    found = {i.argval for i in dis.get_instructions(code) if i.opname in operations}
    inner = (names(const, *operations) for const in code.co_consts if isinstance(const, CodeType))
    return found.union(*inner)


@pytest.mark.parametrize("name", LESSONS)
def test_no_cell_rebinds_what_an_earlier_one_reads(name):
    """Or the earlier cell, when it is run again, would give another answer."""
    read = set()
    for cell in LESSONS[name].cells:
        if cell.cell_type == "code":
            code = compile(cell.source, name, "exec")
            bound = names(code, "STORE_NAME")
            assert not bound & read, cell.source
            read |= names(code, "LOAD_NAME", "LOAD_GLOBAL") - bound


@pytest.mark.parametrize("name", [name for name in LESSONS if name[:2] in "01 03 04 05 06 09 10"])
def test_the_reader_s_own_version_can_pass_verify(name):
    cells = LESSONS[name].cells
    ((task, answer),) = [pair for pair in pairwise(cells) if "One that passes" in pair[1].source]
    setup, call = task.source.rsplit("\n", 1)
    names = {"np": np, "npuops": npuops, "njit": numba.njit, "check": check}
    exec(setup, names)
    assert not eval(call, names).passed
    exec(re.search(r"```python\n(.*?)```", answer.source, re.DOTALL)[1], names)
    assert (report := eval(call, names)).passed, report
