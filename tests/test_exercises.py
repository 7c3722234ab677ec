"""The checker passes right answers, fails wrong ones, and says why."""

import re
import textwrap
import tomllib
from pathlib import Path

import nbformat
import numpy as np
import pytest

import npuops
from npuops.workbook import check, predict
from npuops.workbook.exercise_bank import EXERCISES

HERE = Path(__file__).parent
LESSONS = [nbformat.read(path, 4) for path in sorted(HERE.parent.glob("notebooks/*.ipynb"))]
ANSWERS = tomllib.loads((HERE / "answers.toml").read_text("utf-8"))
SOLUTIONS = {
    re.match(r"def (\w+)", code)[1]: code
    for lesson in LESSONS
    for cell in lesson.cells
    for code in re.findall(
        r"<summary>Solution</summary>\s*```python\n(.*?)```", cell.source, re.DOTALL
    )
}
del SOLUTIONS["suspect"]  # verify judges lesson 8's bug hunt, in test_verify.py.
# For each exercise, a slip that a reader might make in its solution.
SLIPS = {
    "reciprocal_backward": ("-grad_output", "-1"),
    "log_softmax_backward": (".sum(-1, keepdims=True)", ""),
    "row_mean_backward": ("np.expand_dims(grad_output, -1)", "grad_output"),
    "merge_means": ("mean_b * count_b", "mean_b * count_a"),
    "merge_states": ("0 if peak == -np.inf else peak", "peak"),
    "power_of_two_bits": ("127", "128"),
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


def answer(name, code):
    """Check a function that sees only what its lesson imports."""
    lesson = next(nb for nb in LESSONS if any(f"check({name})" in c.source for c in nb.cells))
    first = next(cell.source for cell in lesson.cells if cell.cell_type == "code")
    names = {}
    exec("\n".join([*re.findall(r"^(?:import|from) .*", first, re.MULTILINE), code]), names)
    return check(names[name])


def short_answer(name, body):
    body = textwrap.indent(body if "return" in body else f"return {body}", "    ")
    header = f"import itertools, math, re\ndef {name}({ANSWERS[name]['arguments']}):\n"
    return answer(name, header + body)


def test_every_exercise_is_in_a_lesson_and_has_answers():
    assert len(LESSONS) == 11
    assert SOLUTIONS.keys() == EXERCISES.keys() == SLIPS.keys() == ANSWERS.keys()


@pytest.mark.parametrize("name", SOLUTIONS)
def test_the_solution_passes_and_a_typical_slip_fails(name):
    assert answer(name, SOLUTIONS[name]).passed
    right, wrong = SLIPS[name]
    assert right in SOLUTIONS[name]
    feedback = answer(name, SOLUTIONS[name].replace(right, wrong))
    assert not feedback.passed
    assert feedback.details.header == ("call", "yours", "right")


@pytest.mark.parametrize("name", ANSWERS)
def test_other_right_answers_pass(name):
    for body in ANSWERS[name]["right"]:
        feedback = short_answer(name, body)
        assert feedback.passed, (body, feedback)


@pytest.mark.parametrize("name", ANSWERS)
def test_wrong_answers_fail_and_the_difference_shows(name):
    for body in ANSWERS[name]["wrong"]:
        feedback = short_answer(name, body)
        assert not feedback.passed, body
        ((_, yours, right),) = feedback.details.rows
        assert yours != right, body
        assert not yours.startswith("NameError"), body
        assert not re.search(r"e-1\d", right), body  # Rounding noise is no right answer.


def test_feedback_shows_the_smallest_failing_input():
    feedback = short_answer("frames_needed", "len(text)")
    assert feedback.details.rows == [("frames_needed('aa')", "2", "3")]
    assert feedback.arguments == ("aa",)
    assert "ZeroDivisionError" in repr(short_answer("collapse", "1 / 0"))
    assert "waiting for you" in repr(short_answer("collapse", "..."))
    assert short_answer("kl_from_probabilities", "1").details.rows[0][2] == "0"


def test_an_error_is_shown_by_its_message():
    ((_, yours, _),) = short_answer("normalise_rows", "x / x.sum(9)").details.rows
    assert yours == "AxisError: axis 9 is out of bounds for array of dimension 1"


def test_an_exercise_that_is_not_begun_has_not_failed():
    def stub(x):
        raise NotImplementedError

    waiting = check(npuops.verify(stub, npuops.reciprocal, "float32"))
    assert not waiting
    assert "waiting for you" in waiting.headline
    assert "waiting for you" in repr(
        answer("collapse", "def collapse(p): raise NotImplementedError")
    )
    report = npuops.verify(np.negative, npuops.reciprocal, "float32")
    assert check(report) is report


def test_the_type_that_the_task_names_is_checked():
    feedback = short_answer("float16_mean", "x.astype(np.float32).mean()")
    assert "the task asks for a float16" in feedback.headline
    assert feedback.details.rows[0][1:] == ("float32", "float16")


def test_what_the_task_rules_out_is_refused():
    assert "without logaddexp" in repr(short_answer("log_add", "np.logaddexp(a, b)"))


def test_a_long_answer_is_shown_where_it_differs():
    body = "y = x / x.sum(-1, keepdims=True)\ny.flat[30:31] = 7\nreturn y"
    assert short_answer("normalise_rows", body).details.rows[0][1].startswith("7 at [")


def test_only_the_failing_call_s_prints_are_shown(capsys):
    short_answer("frames_needed", "print('got', text)\nreturn len(text)")
    assert capsys.readouterr().out == "got aa\n"


@pytest.mark.parametrize(
    ("guess", "actual"),
    [
        (11.1, npuops.logsumexp(np.zeros(65536))),
        ("aicpu", "AiCpu"),
        (np.int64, "int64"),
        (np.inf, np.float16(np.inf)),
        ("inf", np.float32(np.inf)),
        ("true", np.True_),
        ("(1, 3, 1)", (1, 3, 1)),
        ((False, True), [False, True]),
        (7, 7.000000000000001),
        ("yes", np.True_),
        (" No. ", False),
        ("Y", True),
        ("no, yes", [False, True]),
        (("no", "Yes"), [False, True]),
        ("-Infinity", -np.inf),
        ("NaN", np.nan),
        (".5", 0.5),
    ],
)
def test_right_guesses(guess, actual):
    assert predict(guess, actual).passed


@pytest.mark.parametrize(
    ("guess", "actual"),
    [
        (2049, np.float16(2048)),
        (2048.001, np.float16(2048)),
        ((3,), (1, 3, 1)),
        (True, 1),
        ("yes", False),
        ("yes", 1),
        ("not sure", False),
        ("-inf", np.inf),
        ("nan", np.inf),
        ("a lot", 3),
        ("", 3),
        (3, "helo"),
    ],
)
def test_wrong_guesses(guess, actual):
    feedback = predict(guess, actual)
    assert not feedback.passed
    said, happened = re.match(r"You said (.*), and it is (.*)\. Read", feedback.headline).groups()
    assert said != happened


def test_no_guess_gives_nothing_away():
    assert "2048" not in repr(predict(..., 2048))
