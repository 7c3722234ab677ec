"""verify: its cases, its limits, its report, and its commands."""

import json
import math
import shlex
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import npuops
from npuops import cases, reference, verify
from npuops._util.dtypes import as_dtype
from npuops.cli import main
from npuops.verification.causes import CAUSES
from npuops.verification.suite import NAMES
from npuops.verification.variants import variants

from make_peer_table import torch_kernels


def right_sum(x, dim, keepdim):
    return reference.sum(x, dim, keepdim).astype(x.dtype)


def right_reciprocal(x):
    return reference.reciprocal(x).astype(x.dtype)


@pytest.mark.parametrize("operator", NAMES)
def test_our_own_kernels_pass(operator):
    report = verify(getattr(npuops, operator), operator, ["float32", "float16", "bf16", "float64"])
    assert report.passed, report
    assert not report.skipped


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32", "int64", "bool"])
def test_our_sum_of_whole_numbers_passes(dtype):
    assert verify(npuops.sum, npuops.sum, dtype).passed


@pytest.mark.parametrize("operator", NAMES)
def test_torch_passes_in_float32(torch, operator):
    report = verify(torch_kernels()[operator], operator, "float32", "cpu", seed=1)
    assert report.passed, report
    assert not report.skipped


def test_torch_overflows_on_a_vocabulary_of_float16_logits(torch):
    report = verify(torch.logsumexp, npuops.logsumexp, "float16", "cpu")
    [first] = [failure for failure in report.failures if failure.case.length == 151_936]
    assert (first.actual[0][0], first.cause) == (np.inf, "narrow-accumulator")
    assert first.repeat.startswith("npuops.verify(torch.logsumexp, npuops.logsumexp, 'float16'")


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_tensors_keep_their_strides(torch, dtype):
    contiguous = []

    def kernel(x):
        contiguous.append(x.is_contiguous())
        return 1 / x

    assert verify(kernel, npuops.reciprocal, dtype, "cpu", only="strided", skip="reversed").passed
    assert False in contiguous
    in_place = verify(torch.Tensor.reciprocal_, npuops.reciprocal, dtype, "cpu", only="0-d")
    assert in_place.causes == ("changes-input",)
    with pytest.raises(ValueError, match="cannot use the device"):
        verify(kernel, npuops.reciprocal, device="no-such")


@pytest.mark.parametrize("operator", NAMES)
def test_cases_are_named_and_seeded(operator):
    first, again, other = (cases(operator, "float16", seed=seed) for seed in (0, 0, 1))
    assert len({case.name.lower() for case in first}) == len(first)
    data = [[case.arrays[0].tobytes() for case in run] for run in (first, again, other)]
    assert data[0] == data[1] != data[2]
    for case in first:
        assert [a.tobytes() for a in case.arguments()] == [a.tobytes() for a in case.arrays]
    assert {variant.cause for variant in variants(first[0])} <= CAUSES.keys()


def test_every_cause_is_described_and_documented():
    page = (Path(__file__).parents[1] / "docs" / "verification.md").read_text("utf-8")
    assert [code for code in CAUSES if f"`{code}`" not in page] == []


@pytest.mark.parametrize("case", cases(npuops.sum, "float16", only="empty"), ids=str)
def test_a_case_serves_parametrize(case):
    report = verify(right_sum, npuops.sum, only=case)
    assert [outcome.case for outcome in report.outcomes] == [case]
    assert report.passed


def test_the_limit_is_one_ulp_in_half_precision():
    def off_by(steps, x):
        result = right_reciprocal(x)
        return (result.view(np.int16) + np.int16(steps) * (result == 1 / x.astype(float))).view(
            "f2"
        )

    run = partial(verify, operator=npuops.reciprocal, dtypes="float16", only="exponents")
    assert run(partial(off_by, 1)).passed
    assert not run(partial(off_by, 2)).passed
    assert run(partial(off_by, 2), standard="cann").passed


def test_an_unknown_mistake_is_described_and_has_a_line_that_repeats_it():
    def odd(x):
        return right_reciprocal(x) * x.dtype.type(1.5 if x.size > 4096 else 1)

    report = verify(odd, npuops.reciprocal, "float32", seed=3)
    assert "Length: 4,097 to 1,048,579" in repr(report)
    failure = report.failures[0]
    assert (failure.cause, failure.case.shape) == (None, (4097,))
    assert failure.repeat in repr(report)
    assert eval(failure.repeat).failures[0].comparison.worst == failure.comparison.worst


def test_exceptions_fail_their_case_and_skips_are_visible():
    def kernel(x, dim, keepdim):
        if keepdim:
            raise NotImplementedError("<b>later</b>")
        return right_sum(x, dim, keepdim) if x.ndim else 1 / 0

    report = verify(kernel, npuops.sum, "float16")
    assert {failure.case.shape for failure in report.failures} == {()}
    assert isinstance(report.failures[0].error, ZeroDivisionError)
    assert "NotImplementedError: <b>later</b>" in repr(report)
    assert "<b>later" not in report._repr_html_()
    assert verify(kernel, npuops.sum, "float16", only="axes")
    assert not verify(kernel, npuops.sum, "float16", only="keepdim")
    assert not verify(kernel, npuops.sum, [])


@pytest.mark.parametrize(
    ("kernel", "cause"),
    [(np.sum, "wrong-signature"), (reference.sum, "wrong-dtype"), (lambda x, **_: None, None)],
)
def test_slips_in_the_call(kernel, cause):
    assert verify(kernel, npuops.sum, "float16", only="axes").failures[0].cause == cause


def test_a_chip_that_saturates():
    run = partial(verify, partial(npuops.reciprocal, chip="910A"), npuops.reciprocal, "float16")
    assert run().causes == ("saturates",)
    assert run(chip="910A").passed


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"operator": np.sum}, "pass one of sum, logsumexp"),
        ({"dtypes": "complex64"}, "no cases in complex64"),
        ({"only": "lenght"}, "or a kind: length"),
        ({"standard": "ieee"}, "pass one of cann"),
    ],
)
def test_bad_arguments_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        verify(right_sum, **{"operator": npuops.sum} | options)


def harness(folder, kernel):
    """What a program in another language would do, knowing only the manifest."""
    for case in json.loads((folder / "manifest.json").read_text())["cases"]:
        inputs = [
            np.fromfile(folder / item["file"], as_dtype(item["dtype"])).reshape(item["shape"])
            for item in case["inputs"]
        ]
        results = kernel(*inputs, **case["options"])
        results = results if isinstance(results, tuple) else (results,)
        for result, item, golden in zip(results, case["outputs"], case["goldens"], strict=True):
            assert (result.dtype.name, list(result.shape)) == (item["dtype"], item["shape"])
            assert (folder / golden["file"]).stat().st_size == 8 * result.size
            result.tofile(folder / item["file"])


@pytest.mark.parametrize("operator", NAMES)
def test_a_folder_of_right_outputs_passes(operator, tmp_path):
    assert main(["cases", operator, "-o", str(tmp_path), "--dtype", "bf16"]) == 0
    harness(tmp_path, getattr(npuops, operator))
    assert main(["verify", str(tmp_path)]) == 0


def test_a_folder_of_wrong_missing_and_skipped_outputs(tmp_path, capsys):
    folder = tmp_path / "my cases"
    write = ["cases", "kl_div", "-o", str(folder), "--dtype", "float32", "--only", "short"]
    assert main(write) == 0
    assert main(["verify", str(folder)]) == 1
    harness(folder, lambda x, t, reduction, log_target: npuops.kl_div(x, t, reduction))
    assert main(write) == 2  # It would overwrite the outputs.
    (folder / "float32-length-5" / "output.bin").write_bytes(b"12")
    (folder / "float32-mean-no1" / "skipped").write_text("no mean")
    capsys.readouterr()
    assert main(["verify", str(folder), "--json"]) == 1
    data = json.loads(capsys.readouterr().out)
    assert (data["causes"], data["skipped"]) == (
        ["ignored-option", "no-output"],
        ["float32-mean-no1"],
    )
    assert "has 2 bytes" in data["failures"][-1]["comparison"]["mismatches"][0]
    assert main(shlex.split(data["failures"][0]["repeat"])[1:]) == 1


@pytest.mark.parametrize(
    "spoil",
    [
        lambda text: text[:100],
        lambda text: "[]",
        lambda text: text.replace('"file": "', '"file": "../'),
        lambda text: text.replace('"dim"', '"axis"'),
        lambda text: text.replace('"float32",', '"float16",'),
    ],
)
def test_a_damaged_manifest_is_refused(spoil, tmp_path):
    main(["cases", "sum", "-o", str(tmp_path), "--only", "float32-length-9"])
    manifest = tmp_path / "manifest.json"
    manifest.write_text(spoil(manifest.read_text()))
    assert main(["verify", str(tmp_path)]) == 2


def test_a_function_by_name(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path / "elsewhere")  # This restores sys.path afterwards.
    Path("port.py").write_text("print('hi')\nright = lambda x: 1 / x\nwrong = lambda x: x\n")
    options = ["reciprocal", "--only", "float32-length-9", "--json"]
    assert main(["verify", "port:right", *options]) == 0
    assert json.loads(capsys.readouterr().out)["passed"]
    assert main(["verify", "port.py:wrong", *options]) == 1
    assert [main(["verify", name, *options]) for name in ("port:absent", "port")] == [2, 2]
    assert main(["verify", "port:right"]) == 2


def test_a_saturating_chip_s_own_model_passes_on_empty_input():
    for operator in (npuops.logsumexp, npuops.kl_div):
        kernel = partial(operator, chip="910A")
        assert verify(kernel, operator, "float16", chip="910A", only="empty").passed


def coarse_gradient(*arrays, **options):
    loss, grad = npuops.ctc_loss_and_grad(*arrays, **options)
    return loss, grad.astype("float16").astype(grad.dtype)


def gradient_in_padding(log_probs, targets, frames, counts, **options):
    loss, grad = npuops.ctc_loss_and_grad(log_probs, targets, frames, counts, **options)
    beyond = np.greater_equal.outer(np.arange(len(grad)), frames)
    return loss, np.where(beyond[..., None], 0.5, grad).astype(grad.dtype)


def batchmean_over_rows(x, target, reduction, log_target):
    result = npuops.kl_div(x, target, reduction=reduction, log_target=log_target)
    return (
        (result / math.prod(x.shape[1:-1])).astype(x.dtype) if reduction == "batchmean" else result
    )


def half_s_lowest_as_start(x, dim, keepdim):
    peak = np.nan_to_num(x.max(dim, keepdims=True, initial=-65504), posinf=0)
    result = np.log(np.exp(x - peak).sum(dim, float, keepdims=True)) + peak
    return (result if keepdim or not x.ndim else result.squeeze(dim)).astype(x.dtype)


@pytest.mark.parametrize(
    ("kernel", "operator", "cause"),
    [
        (coarse_gradient, "ctc_loss_and_grad", "low-precision"),
        (gradient_in_padding, "ctc_loss_and_grad", "reads-padding"),
        (batchmean_over_rows, "kl_div", "wrong-divisor"),
        (half_s_lowest_as_start, "logsumexp", "wrong-shift"),
    ],
)
def test_one_bug_is_one_finding(kernel, operator, cause):
    assert {failure.cause for failure in verify(kernel, operator, "float32").failures} == {cause}


def test_lesson_8_s_hunt_has_two_bugs_and_its_solution_none():
    lesson = Path(__file__).parents[1] / "notebooks" / "08_verifying_a_device.ipynb"
    sources = ["".join(cell["source"]) for cell in json.loads(lesson.read_text("utf-8"))["cells"]]
    task, answer = [source for source in sources if "def suspect" in source]
    setup, call = task.rsplit("\n", 1)
    exec(setup, names := {"np": np, "npuops": npuops})
    assert set(eval(call, names).causes) == {"wrong-shift", "infinite-shift"}
    exec(answer.split("```python")[1].split("```")[0], names)
    assert (report := eval(call, names)), report


def test_the_command_takes_what_verify_takes(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(Path(npuops.__file__).parents[1])
    Path("scan.py").write_text("own = lambda x, dim: x.cumsum(dim)\n")
    command = "verify scan:own sum --reference scan:own --dtype float16 --rank 2 --contiguous"
    assert main([*command.split(), "--option", "dim=[0,-1]", "keepdim=false", "--json"]) == 1
    first = json.loads(capsys.readouterr().out)["failures"][0]
    assert main([*shlex.split(first["repeat"])[1:], "--json"]) == 1
    assert json.loads(capsys.readouterr().out)["causes"] == [first["cause"]]


def test_a_folder_of_gradients(tmp_path):
    def kernel(x, grad_output, **options):
        return reference.sum_backward(x, **options, grad_output=grad_output).astype(x.dtype)

    assert main(["cases", "sum", "-o", str(tmp_path), "--backward", "--only", "axes"]) == 0
    harness(tmp_path, kernel)
    assert main(["verify", str(tmp_path)]) == 0
