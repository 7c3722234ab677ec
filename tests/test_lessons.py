"""The lessons are checked, their checks can fail, and their exercises can be solved."""

import os
import re
import subprocess
import sys
from pathlib import Path

import nbformat
import numpy as np
import pytest

import npuops
from npuops.workbook import check, predict
from npuops.workbook.exercise_bank import EXERCISES

FOLDER = Path(__file__).parents[1] / "notebooks"
LESSONS = {path.name: nbformat.read(path, 4) for path in sorted(FOLDER.glob("*.ipynb"))}
SOLUTIONS = {
    re.match(r"def (\w+)", code)[1]: code
    for lesson in LESSONS.values()
    for cell in lesson.cells
    for code in re.findall(
        r"<summary>Solution</summary>\s*```python\n(.*?)```", cell.source, re.DOTALL
    )
}
# For each exercise, a slip that a reader might make in its solution.
SLIPS = {
    "seconds_of": ("0.02", "20"),
    "blank_share": ("axis=1", "axis=0"),
    "runs_on_aicore": (").on_aicore", ").refusal is None"),
    "result_dtype": ('"float" in name', '"int" not in name'),
    "float16_gap": ("2 ** np.floor(np.log2(x))", "x"),
    "saturating_reciprocal": ("nan=0", "nan=np.nan"),
    "kernels_on_aicpu": (' if step.engine == "AiCpu"', ""),
    "sum_kernel": ('dtype == "int64"', '"int" in dtype'),
    "chips_for": (
        "explain(npuops.sum, Spec(8, dtype), chip=c).on_aicore",
        "dtype in c.sum_on_aicore",
    ),
    "shape_after": ("axis % len(shape)", "axis"),
    "normalise_rows": (", keepdim=True", ""),
    "float16_mean": (', dtype="float32"', ""),
    "log_add": ("high if low == -np.inf else ", ""),
    "log_softmax": (", keepdim=True", ""),
    "log_mean_exp": (" - np.log(x.size)", " / x.size"),
    "kl_from_probabilities": ("np.log(q), p", "np.log(p), q"),
    "mean_to_batchmean": ("np.prod(shape[1:])", "shape[-1]"),
    "kl_per_token": (".reshape(-1, classes)", ""),
    "collapse": ("    merged =", '    path = path.replace("-", "")\n    merged ='),
    "frames_needed": ("len(text) + sum", "2 * len(text) + 1 + 0 * sum"),
    "ctc_mean": (
        "np.mean(np.array(losses) / np.maximum(lengths, 1))",
        "sum(losses) / sum(lengths)",
    ),
    "one_label_probability": ("return on + after", "return after"),
    "kind_of": ("np.allclose(npuops.logsumexp(x, 1), 0, atol=0.01)", "x.max() <= 0"),
    "hidden_items": ("ctc.frames_needed", "len"),
    "regret": ("log_probs.max(axis=1) -", "-"),
    "cann_errors": ("np.abs(golden) + 1e-7", "golden + 1e-7"),
    "passes_cann": (" and errors.max() < 10 * 2**-10", ""),
    "passes_torch_npu": (" or ", " and "),
}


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


def answer(name, code):
    """Check a function that sees only what its lesson imports."""
    lesson = next(
        nb for nb in LESSONS.values() if any(f"check({name})" in c.source for c in nb.cells)
    )
    first = next(cell.source for cell in lesson.cells if cell.cell_type == "code")
    names = {}
    exec("\n".join([*re.findall(r"^(?:import|from) .*", first, re.MULTILINE), code]), names)
    return check(names[name])


def test_there_are_nine_lessons_and_every_exercise_is_in_one():
    assert len(LESSONS) == 9
    assert SOLUTIONS.keys() == EXERCISES.keys() == SLIPS.keys()


@pytest.mark.parametrize("name", LESSONS)
def test_nbval_compares_every_cell(name):
    lesson = LESSONS[name]
    code = [cell for cell in lesson.cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    assert not any(cell.metadata or "NBVAL" in cell.source.upper() for cell in code)
    assert sum("\ncheck(" in cell.source for cell in code) >= 3
    assert any("predict(..." in cell.source for cell in code)
    kinds = {kind for cell in code for output in cell.outputs for kind in output.get("data", {})}
    assert kinds == {
        "text/plain",
        "text/html",
        "image/png",
    }  # A stored widget would show as broken.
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


@pytest.mark.parametrize("name", SOLUTIONS)
def test_the_solution_passes_and_a_typical_slip_fails(name):
    assert answer(name, SOLUTIONS[name]).passed
    right, wrong = SLIPS[name]
    assert right in SOLUTIONS[name]
    feedback = answer(name, SOLUTIONS[name].replace(right, wrong))
    assert not feedback.passed
    assert feedback.details.header == ("call", "yours", "right")


def test_feedback_shows_the_smallest_failing_input():
    feedback = answer("frames_needed", "def frames_needed(text): return len(text)")
    assert feedback.details.rows == [("frames_needed('aa')", "2", "3")]
    assert "ZeroDivisionError" in repr(answer("collapse", "def collapse(path): return 1 / 0"))
    assert "waiting for you" in repr(answer("collapse", "def collapse(path): return ..."))


def test_predictions():
    assert predict(11.1, npuops.logsumexp(np.zeros(65536))).passed
    assert predict("aicpu", "AiCpu").passed
    assert predict(np.inf, np.float16(np.inf)).passed
    assert not predict((3,), (1, 3, 1)).passed
    assert "You said 5000, and it is 2048" in repr(predict(5000, np.float16(2048)))
    assert "2048" not in repr(predict(..., 2048))
