"""npuops.torch: a trace sees a step and leaves it alone, and ctc_loss trains a model."""

import doctest
import inspect
import os
import pickle
import re
import runpy
from pathlib import Path

import nbformat
import pytest

if not os.environ.get("NPUOPS_REQUIRE_ALL"):
    pytest.importorskip("torch", reason="npuops.torch needs the peers extra")

import torch
import torch.nn.functional as F

import npuops
from npuops.torch import ctc_loss as ours
from npuops.torch import trace


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def next_line():
    return inspect.currentframe().f_back.f_lineno + 1


def text(result):
    return " ".join(str(result).split())


def verdicts(result):
    return [(call.operator, call.plan.verdict) for call in result.calls]


def ctc_batch(classes=6, device="cpu"):
    logits = torch.randn(12, 3, classes, device=device, requires_grad=True)
    targets = torch.tensor([[1, 2, 2], [3, 1, 0], [4, 0, 0]], device=device)
    return logits, targets, [12, 10, 7], [3, 2, 1]


def test_each_call_comes_with_its_line_and_plan():
    labels, x = torch.arange(8), torch.randn(4, 5)
    with trace("910A") as t:
        first = next_line()
        n = (labels > 2).sum()
        labels.float()
        1 / n
        x.logsumexp(-1, keepdim=True)
        torch.nn.KLDivLoss(reduction="batchmean")(x.log_softmax(-1), x.softmax(-1))
    assert verdicts(t) == [
        ("sum", "AiCore + AiCpu"),
        ("cast", "AiCpu"),
        ("reciprocal", "AiCore + AiCpu"),
        ("logsumexp", "AiCore"),
        ("kl_div", "AiCore"),
    ]
    assert [(c.file, c.line) for c in t.calls] == [(__file__, first + n) for n in range(5)]
    assert t.calls[3].plan == npuops.explain(npuops.logsumexp, x, -1, True, chip="910A")
    assert "On AiCpu, 1 call of reciprocal:" in text(t)
    assert f"test_torch.py:{first + 2} 1 / n" in text(t)
    assert ".int()" in text(t)
    assert "jit_compile=False" in text(t)
    assert {verdict for _, verdict in verdicts(t.on("A2"))} == {"AiCore"}
    assert "2**24" in text(t.on("910A", jit_compile=True))
    assert pickle.loads(pickle.dumps(t)).calls == t.calls


@pytest.mark.parametrize("mode", ["enable_grad", "inference_mode"])
def test_every_spelling_is_seen(mode):
    with getattr(torch, mode)():
        x, out = torch.rand(2, 3), torch.empty(3, dtype=torch.float64)
        with trace("A2", check=False) as t:
            torch.sum(x, 0, out=out), x.sum(dtype=torch.float16), torch.special.logsumexp(x, [0, 1])
            x.reciprocal_(), x.type_as(out), out.copy_(x[0]), x.to("cpu", copy=True)
            torch.kl_div(x, x, 0), F.kl_div(x, target=x, reduction="sum")
    assert [f"{call.operator} {call.plan.outputs[0]}" for call in t.calls] == [
        *("sum float64[3]", "sum float16[]", "logsumexp float32[]", "reciprocal float32[2,3]"),
        *("cast float64[2,3]", "cast float64[3]", "kl_div float32[2,3]", "kl_div float32[]"),
    ]
    assert ".double()" in text(t)


def test_a_cause_is_stated_once_with_its_lines_and_the_unknown_is_counted():
    x = torch.arange(4)
    with trace("A2") as t:
        first = next_line()
        for length in range(1, 4):
            x[:length].cumsum(0)
            (x > 0).cumsum(0).erfinv()
    assert "On A2, of 12 calls: 6 on AiCpu, 0 refused, 3 unknown" in text(t)
    assert text(t).count("Advice: Pass dtype=torch.int32") == 1
    assert f"test_torch.py:{first + 1} x[:length].cumsum(0)" in text(t)
    assert f"test_torch.py:{first + 2} (x > 0)" in text(t)
    assert t.others[0][:3] == ("cumsum", "AiCpu", "int64 is not on Cumsum's AiCore list.")
    assert (t.others[0].file, t.others[0].line) == (__file__, first + 1)
    assert t.unmodelled == {"erfinv": 3}


def test_a_backward_call_knows_its_forward_line():
    bias = torch.zeros(3, dtype=torch.float64, requires_grad=True)
    with trace("A2") as t:
        forward = next_line()
        shifted = torch.ones(2, 3, dtype=torch.float64) + bias
        shifted.mean().backward()
    (call,) = t.calls
    assert (call.operator, call.line, call.origin.line) == ("sum", forward + 1, forward)
    assert f"test_torch.py:{forward} " in text(t)


@pytest.mark.parametrize("device", ["cpu", "meta"])
@pytest.mark.parametrize("loss", ["torch", "npuops"])
def test_ctc_is_seen_forward_and_backward(device, loss):
    logits, targets, frames, counts = ctc_batch(10_000, device)
    lengths = torch.tensor(frames, device=device), torch.tensor(counts, device=device)
    function = ours if loss == "npuops" else torch.nn.CTCLoss()
    with trace("310P") as t:
        function(logits.log_softmax(-1), targets, *lengths).backward()
    assert verdicts(t) == [("ctc_loss", "AiCpu"), ("ctc_loss_backward", "AiCpu")]
    assert [step.kernel for step in t.calls[1].plan.steps] == ["CTCLossV2Grad"]
    assert "classes" in t.calls[0].plan.advice
    assert all(call.plan.on_aicore for call in t.on("910A").calls)
    assert logits.grad.shape == logits.shape


def test_results_are_unchanged():
    model = torch.nn.Sequential(torch.nn.Linear(6, 6), torch.nn.Dropout(), torch.nn.LogSoftmax(-1))
    x, *labels = ctc_batch()

    def step():
        torch.manual_seed(1)
        log_probs = model(x)
        loss = F.ctc_loss(log_probs, *labels) + F.kl_div(log_probs, x.softmax(-1), reduction="sum")
        return loss, *torch.autograd.grad(loss, [x, *model.parameters()]), torch.rand(1)

    with trace("910A"):
        traced = step()
    assert all(map(torch.equal, traced, step()))


def test_autocast_runs_the_losses_in_float32():
    x = torch.randn(2, 5).bfloat16()
    with trace("A2") as t, torch.autocast("cpu"):
        loss = F.kl_div(x.log_softmax(-1), x.softmax(-1), reduction="sum")
    assert str(t.calls[-1].plan.outputs[0].dtype) in str(loss.dtype)
    assert "refused" in text(t.on("910A"))


def test_what_npuops_does_not_know_passes_through():
    x = torch.eye(3)
    with trace("A2") as t:
        x.to(torch.float8_e4m3fn), x.to_sparse().sum()
        assert torch.cond(x[0, 0] > 0, torch.neg, torch.exp, (x,))[0, 0] == -1
        torch.func.grad(lambda x: F.kl_div(x, x.exp(), reduction="sum"))(x)
    assert t.unmodelled["_to_copy"] == t.unmodelled["sum"] == 1


def test_a_failing_call_keeps_its_own_error_and_its_findings():
    logits, targets, _, counts = ctc_batch()
    with pytest.raises(RuntimeError, match="input_lengths"), trace("A2") as t:
        F.ctc_loss(logits.log_softmax(-1), targets, [48, 40, 28], counts)
    assert t.findings[0].severity == "error"
    assert "The call is wrong" in text(t)
    torch.ones(2).sum()
    assert len(t.calls) == 1


def test_ctc_is_diagnosed():
    logits, *labels = ctc_batch()
    with trace("A2") as t:
        line = next_line()
        F.ctc_loss(logits, *labels)
    assert [(f.code, f.operator, f.line) for f in t.findings] == [("logits", "ctc_loss", line)]
    assert isinstance(t.findings[0], npuops.ctc.Finding)
    with trace("A2", check=False) as t:
        F.ctc_loss(logits, *labels)
    assert t.findings == ()


def masked(x):
    return x.index_fill(-1, x.new_zeros(1).long(), -float("inf"))


def kl_findings(input, target, **options):
    with trace("A2") as t:
        F.kl_div(input, target, **{"reduction": "sum"} | options)
    return t.findings


@pytest.mark.parametrize(
    ("arguments", "log_target", "code", "words"),
    [
        (lambda x, y: (x.softmax(-1), y.softmax(-1)), False, "probabilities", "sum to 1"),
        (lambda x, y: (x, y.softmax(-1)), False, "logits", "not 0"),
        (lambda x, y: (x.log_softmax(-1) / 2, y.softmax(-1)), False, "logits", "not 0"),
        (lambda x, y: (x.log_softmax(-1), y), False, "target-not-normalised", "softmax"),
        (lambda x, y: (x.log_softmax(-1), y), True, "target-not-normalised", "log_softmax"),
        (lambda x, y: (x.log_softmax(-1), y.softmax(0)), False, "target-not-normalised", "axis"),
        (
            lambda x, y: (x.log_softmax(-1), y.softmax(-1) * 1.01),
            *(False, "target-not-normalised", "1.01"),
        ),
        (
            lambda x, y: (x.log_softmax(-1), y.log_softmax(-1)),
            *(False, "target-not-normalised", "log_target=True"),
        ),
        (
            lambda x, y: (x.log_softmax(-1), y.softmax(-1)),
            *(True, "target-not-normalised", "log_target is True"),
        ),
        (
            lambda x, y: (masked(x).log_softmax(-1), masked(y).softmax(-1)),
            *(False, "infinite-input", "NaN"),
        ),
        (lambda x, y: (masked(x).log_softmax(-1), y.softmax(-1)), False, "infinite-input", "inf."),
        (lambda x, y: (x.log(), y.softmax(-1)), False, "non-finite", "NaN"),
    ],
)
def test_kl_div_s_mistakes_are_named(arguments, log_target, code, words):
    (finding,) = kl_findings(*arguments(*torch.randn(2, 4, 7)), log_target=log_target)
    assert (finding.code, finding.severity) == (code, "error")
    assert words in str(finding)


def test_a_masked_log_target_is_named():
    x, y = torch.randn(2, 4, 7)
    x, y = x.log_softmax(-1), masked(y).log_softmax(-1)
    assert F.kl_div(x, y, reduction="sum", log_target=True).isnan()
    assert [f.code for f in kl_findings(x, y, log_target=True)] == ["infinite-target"]


@pytest.mark.parametrize("dtype", ["float32", "float64", "bfloat16", "float16"])
def test_right_calls_of_kl_div_have_no_findings(dtype):
    x, y = (3 * torch.randn(2, 3, 5, 3000)).to(getattr(torch, dtype))
    padded = y.softmax(-1) * (torch.arange(5) < 3)[:, None]
    one_hot = F.one_hot(y.argmax(-1), 3000).to(x.dtype)
    maps = x.flatten(1).log_softmax(-1).view_as(x), y.flatten(1).softmax(-1).view_as(y)
    for target in (y.softmax(-1), padded, one_hot, y[0, 0].softmax(-1)):
        assert kl_findings(x.log_softmax(-1), target) == ()
    assert kl_findings(x.log_softmax(-1).float(), y.softmax(-1).float()) == ()
    assert kl_findings(x.log_softmax(1), y.softmax(1)) == ()
    assert kl_findings(*maps) == ()
    assert kl_findings(x.log_softmax(-1).flatten(), y.softmax(-1).flatten()) == ()
    mask = (torch.arange(5) < 3)[:, None]
    assert kl_findings(x.log_softmax(-1) * mask, y.log_softmax(-1) * mask, log_target=True) == ()
    assert kl_findings(x.log_softmax(-1), y.log_softmax(-1), log_target=True) == ()


@pytest.mark.filterwarnings("ignore:reduction")
@pytest.mark.parametrize(
    ("shape", "reduction", "words"),
    [
        ((4, 7), "mean", "divides by 28, the number of terms"),
        ((4, 7), "mean", "1/7 of their mean"),
        ((4, 5, 7), "batchmean", "divides by 4, the first axis alone"),
        ((4, 5, 7), "batchmean", "5 times their mean"),
        ((4, 7), "batchmean", None),
        ((4, 5, 7), "none", None),
    ],
)
def test_the_divisor_is_a_note(shape, reduction, words):
    x = torch.randn(shape)
    findings = kl_findings(x.log_softmax(-1), x.softmax(-1), reduction=reduction)
    assert [(f.code, f.severity) for f in findings] == ([("reduction", "note")] if words else [])
    assert all(words in finding.message for finding in findings)


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize("zero_infinity", [False, True])
def test_ctc_loss_is_torch_s(reduction, zero_infinity):
    logits, targets, frames, counts = ctc_batch()
    logits, frames = logits.double(), [3, *frames[1:]] if zero_infinity else frames
    upstream = torch.rand(3 if reduction == "none" else (), dtype=torch.float64)
    results = []
    for function in (ours, F.ctc_loss):
        log_probs = logits.log_softmax(-1)
        loss = function(log_probs, targets, frames, counts, 0, reduction, zero_infinity)
        results.append((loss, *torch.autograd.grad(loss, [log_probs, logits], upstream)))
    torch.testing.assert_close(*results)


def test_ctc_loss_of_one_item_without_grad_and_twice():
    x = torch.randn(9, 4).log_softmax(-1).requires_grad_()
    labels = torch.tensor([1, 2]), torch.tensor(9), torch.tensor(2)
    loss = ours(x, *labels, reduction="none")
    for _ in range(3):
        loss.backward(retain_graph=True)
    (expected,) = torch.autograd.grad(F.ctc_loss(x, *labels, reduction="none"), x)
    torch.testing.assert_close(x.grad, 3 * expected)
    torch.testing.assert_close(ours(x.detach(), *labels), F.ctc_loss(x.detach(), *labels))


def test_a_loss_scale_reaches_a_float16_gradient():
    logits, *labels = ctc_batch()
    half = (8 * logits).log_softmax(-1).detach().half().requires_grad_()
    wide = half.detach().double().requires_grad_()
    loss = ours(half, *labels)
    (loss * 1024).backward()
    (F.ctc_loss(wide, *labels) * 1024).backward()
    assert loss.dtype == torch.float16
    torch.testing.assert_close(half.grad, wide.grad.half(), rtol=2e-3, atol=1e-4)


def test_ctc_loss_is_far_more_accurate():
    x = torch.randn(3000, 1, 32).log_softmax(-1)
    labels = torch.randint(1, 32, (1, 400)), [3000], [400]

    def gradient(function, x):
        x = x.clone().requires_grad_()
        return torch.autograd.grad(function(x, *labels, reduction="sum"), x)[0]

    exact = gradient(F.ctc_loss, x.double())
    error, torch_error = ((gradient(f, x) - exact).abs().max() for f in (ours, F.ctc_loss))
    assert error < 1e-5 < 1e-3 < torch_error


def test_ctc_loss_works_in_compiled_code():
    logits, *labels = ctc_batch()

    def loss(logits):
        return ours(logits.log_softmax(-1), *labels)

    results = [f(logits) for f in (loss, torch.compile(loss, backend="eager"))]
    torch.testing.assert_close(*[(r, *torch.autograd.grad(r, logits)) for r in results])


def test_a_small_model_learns_to_read():
    targets = torch.rand(16, 5).argsort(-1)[:, :3] + 1
    frames = F.one_hot(targets.repeat_interleave(3, 1), 6).float().transpose(0, 1)
    frames = frames + 0.1 * torch.randn_like(frames)
    model = torch.nn.Linear(6, 6)
    optimizer = torch.optim.Adam(model.parameters(), 0.2)
    for _ in range(80):
        optimizer.zero_grad()
        loss = ours(model(frames).log_softmax(-1), targets, [9] * 16, [3] * 16)
        loss.backward()
        optimizer.step()
    readings = [path.unique_consecutive() for path in model(frames).argmax(-1).T]
    assert [path[path > 0].tolist() for path in readings] == targets.tolist()
    assert loss < 0.1


def test_lesson_2_quotes_its_trace_truly(tmp_path):
    """The lesson has to run without torch, so its stored outputs cannot hold the report."""
    lesson = Path(__file__).parents[1] / "notebooks" / "02_aicore_or_aicpu.ipynb"
    cells = [cell.source for cell in nbformat.read(lesson, 4).cells]
    wanted = "from importlib", "def top_p", "launches =", 'if find_spec("torch"):\n    with'
    script = tmp_path / "lesson.py"
    code = [cell for cell in cells if cell.startswith(wanted)]
    script.write_text("\n".join(["import torch", *code]), "utf-8")
    quoted = re.search(r"```text\n(.*?)```", "".join(cells), re.DOTALL)[1]
    report = str(runpy.run_path(str(script))["sampling"]) + "\n"
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    assert doctest.OutputChecker().check_output(quoted, report, flags), report
