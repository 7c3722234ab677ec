"""Operators outside the five: the tables, the rules about shapes, and the device's dtypes."""

import csv
import os
import pickle
from pathlib import Path

import pytest

if not os.environ.get("NPUOPS_REQUIRE_ALL"):
    pytest.importorskip("torch", reason="npuops.torch needs the peers extra")

import torch
import torch.nn.functional as F

import npuops
from npuops.routes.rules import RULES
from npuops.torch import trace

CHIPS = ("910A", "310P", "310B", "A2", "950")
LETTERS = {"AiCore": "+", "AiCpu": "-", None: "?"}


def floats(*shape, dtype=torch.float32):
    return torch.rand(shape).to(dtype)


def ints(*shape, dtype=torch.int64):
    return torch.zeros(shape, dtype=dtype)


def bools(*shape):
    return torch.ones(shape, dtype=torch.bool)


def text(result):
    return " ".join(str(result).split())


def table(name):
    path = Path(npuops.__file__).parent / "routes" / name
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


def test_the_tables_name_real_operators_and_kernels_with_their_sources():
    kernels, operators = table("kernels.csv"), table("operators.csv")
    names = {row["kernel"] for row in kernels} | {"ReduceSum", ""}
    for row in operators:
        packet, overload = row["operator"].split(".")
        assert overload in getattr(torch.ops.aten, packet).overloads()
        assert row["kernel"] in names
    assert {row["same_as"] for row in kernels} <= names
    assert RULES.keys() <= {row["operator"] for row in operators}
    assert all("@" in row["source"] for row in kernels + operators)


# The engine of the last call on each of CHIPS: + for AiCore, - for AiCpu, ? for unknown.
@pytest.mark.parametrize(
    ("call", "engines"),
    [
        ("floats(4) + 1", "+++++"),
        ("ints(4, dtype=torch.int16) * 2", "----+"),
        ("ints(4, dtype=torch.int16) * 0.5", "+++++"),
        ("ints(4, dtype=torch.int16) == ints(4)", "+++++"),
        ("ints(4, dtype=torch.int16) == ints()", "-----"),
        ("floats(2, 2) @ floats(2, 2)", "???++"),
        ("ints(2, 2) @ ints(2, 2)", "?????"),
        ("floats(4).erfinv()", "?????"),
        ("ints(4).sqrt()", "-----"),
        ("torch.ones(4, dtype=torch.int64)", "-----"),
        ("torch.arange(4)", "++-++"),
        ("torch._foreach_sqrt([floats(4)])", "???++"),
        ("ints(4).sort()", "----+"),
        ("bools(4).argsort()", "----+"),
        ("floats(4).sort()", "+++++"),
        ("floats(4).sort(stable=True)", "++-++"),
        ("floats(100_001).sort(descending=True)", "++-++"),
        ("ints(4, 1).sort()", "?????"),
        ("ints(4).topk(2)", "----+"),
        ("floats(32_769).topk(7)", "-++++"),
        ("floats(32_769).topk(8)", "+++++"),
        ("ints(4000, 21).topk(2)", "-----"),
        ("bools(4).cumsum(0)", "----+"),
        ("bools(4).cumsum(0, dtype=torch.int32)", "+++++"),
        ("floats(4, 4)[ints(3), ints(3)]", "+++++"),
        ("floats(4, 4)[ints(3, 1), ints(3)]", "-----"),
        ("floats(4, 4, 4)[ints(3), :, ints(3)]", "----+"),
        ("floats(4, 4)[bools(4, 4)]", "---++"),
        ("floats(4, 4)[bools(4), ints(4)]", "---++"),
        ("floats(4, 4)[bools(4), ints(1)]", "-----"),
        ("floats(4)[ints(500_001)]", "---++"),
        ("ints(4, dtype=torch.int16)[ints(2)]", "-----"),
        ("ints(4).index_put_((ints(100),), ints())", "+++++"),
        ("ints(4).index_put_((ints(101),), ints())", "----+"),
        ("floats(4).index_put_((ints(101),), floats())", "--+++"),
        ("floats(4).index_put_((ints(101),), floats(), accumulate=True)", "+++++"),
        ("floats(4).index_put_((ints(20_001),), floats(), accumulate=True)", "--+++"),
        ("ints(4, 80).index_put_((ints(2),), ints())", "----+"),
        ("ints(4, 120).index_put_((ints(2),), ints())", "+++++"),
        ("floats(2, 4).__setitem__((slice(None), ints(2)), 0)", "--+++"),
        ("floats(4, 4).index_put_((ints(3, 1), ints(3)), floats())", "----+"),
        ("floats(4).__setitem__(bools(4), 0)", "???++"),
        ("ints(4).__setitem__(bools(4), 0)", "---?+"),
        ("ints(2, 4).scatter_add(1, ints(2, 4), ints(2, 4))", "----+"),
        ("bools(2, 4).scatter(1, ints(2, 4), bools(2, 4))", "----+"),
        ("bools(48, 4).scatter(1, ints(48, 4), True)", "---?+"),
        ("floats(2, 3, 4).scatter(2, ints(2, 3, 1), 0.0)", "???++"),
        ("floats(2, 3, 4).scatter(2, ints(2, 1, 1), 0.0)", "????+"),
        ("floats(4, 4).gather(1, ints(4, 2))", "+++++"),
        ("bools(4, 4).gather(1, ints(4, 2))", "----+"),
        ("floats(1000, 1000).gather(1, ints(1000, 3))", "???++"),
        ("ints(1000, 1000).gather(1, ints(1000, 3))", "????+"),
        ("floats(4, 4).gather(0, ints(0))", "+++++"),
        ("bools(4).nonzero()", "---++"),
        ("ints(4).nonzero()", "----+"),
        ("floats().nonzero()", "----+"),
        ("floats(4).masked_select(bools(4))", "---++"),
        ("floats(5000).multinomial(1, generator=torch.Generator())", "----+"),
        ("floats(5001).multinomial(1)", "---++"),
        ("floats(4) > 0.9", "+++++"),
        ("floats(4) > -torch.inf", "----+"),
        ("floats(4, dtype=torch.float16) >= 0.9", "----+"),
        ("ints(4) == 0.5", "----+"),
        ("torch.div(ints(4), 2, rounding_mode='floor')", "---++"),
        ("torch.div(ints(4), 2, rounding_mode='trunc')", "?????"),
        ("F.pad(ints(4), (0, 1))", "----+"),
        ("F.pad(ints(4), (0, -1))", "?????"),
        ("floats(4, 4).t().copy_(floats(4, 4))", "+++++"),
        ("floats(4, 4)[:, ::2].copy_(floats(4, 2))", "????+"),
    ],
)
def test_a_call_runs_where_the_vendor_s_source_sends_it(call, engines):
    with trace("A2") as t:
        eval(call)
    last = [t.on(chip).others[-1] for chip in CHIPS]
    assert "".join(LETTERS[other.engine] for other in last) == engines
    assert all(other.reason and bool(other.advice) == (other.engine == "AiCpu") for other in last)
    assert t.on("A3").others[-1].engine == t.others[-1].engine
    assert t.on("610Lite").others[-1].engine is None
    assert t.on("A2", jit_compile=True).others[-1].engine is None
    assert pickle.loads(pickle.dumps(t)).others == t.others


def test_a_meta_mask_hides_its_count():
    x, mask = torch.empty(4, 2, device="meta"), torch.empty(4, dtype=torch.bool, device="meta")
    with trace("A2") as t:
        x[mask] = x[0]
    assert t.unmodelled == {"index_put_": 1}


def test_a_16_bit_float_beside_float32_needs_no_cast():
    half, single = floats(4, dtype=torch.float16), floats(4)
    with trace("910A") as t:
        half + single, single * half
    assert t.calls == ()
    assert [call.engine for call in t.others] == ["AiCore", "AiCore"]


@pytest.mark.parametrize("device", ["cpu", "meta"])
@pytest.mark.parametrize("mode", ["enable_grad", "inference_mode"])
def test_double_gives_float32(device, mode):
    with getattr(torch, mode)():
        x, count = torch.ones(2, 3, device=device), torch.ones(2, dtype=torch.int32, device=device)
        with trace("A2") as t:
            (x.double().t()[0] * count.to(torch.float64)).sort()[0].reciprocal().sum().float()
    assert [f"{call.operator} {call.plan.outputs[0]}" for call in t.calls] == [
        *("cast float32[2]", "reciprocal float32[2]", "sum float32[]")
    ]
    assert [call.engine for call in t.others] == ["AiCore", "AiCore"]


def test_double_gives_float32_in_the_backward_pass_and_the_losses():
    x = torch.randn(2, 3, requires_grad=True)
    with trace("A2") as t:
        wide = x.double().log_softmax(-1)
        loss = F.kl_div(wide, wide.exp(), reduction="sum") + wide.float().exp().sum()
        loss.backward()
    assert "0 on AiCpu, 0 refused" in text(t)


def test_float64_from_the_host_stays_float64():
    x, wide = torch.ones(3, requires_grad=True), torch.ones(3, dtype=torch.float64)
    with trace("A2") as t:
        (x.double() * wide).sum()
    assert [call.engine for call in t.others] == ["AiCpu"]
    assert [call.plan.verdict for call in t.calls] == ["AiCpu"]
    assert "from the host" in text(t)


def test_a_grad_scaler_has_no_aicpu_call():
    model, scaler = torch.nn.Linear(3, 1), torch.amp.GradScaler("cpu")
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    with trace("A2") as t:
        scaler.scale(model(torch.ones(2, 3)).sum()).backward()
        scaler.step(optimizer)
        scaler.update()
    assert "reciprocal" in [call.operator for call in t.calls]
    assert "0 on AiCpu, 0 refused" in text(t)


def transformer_step():
    layers = [torch.nn.TransformerEncoderLayer(16, 2, 32) for _ in range(3)]
    model = torch.nn.Sequential(torch.nn.Embedding(9, 16), *layers, torch.nn.Linear(16, 9))
    optimizer, tokens = torch.optim.AdamW(model.parameters()), torch.randint(9, (5, 2))

    def step():
        F.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten()).backward()
        optimizer.step()

    return step


@pytest.mark.parametrize("chip", ["A2", "950"])
def test_nine_calls_in_ten_of_a_step_are_known(chip):
    step = transformer_step()
    with trace(chip) as t:
        step()
    assert t.unmodelled.total() == sum(call.engine is None for call in t.others)
    assert t.unmodelled.total() < 0.1 * len(t.others)


@pytest.mark.parametrize("jit_compile", [False, True])
def test_a_chip_without_bfloat16_says_so_once(jit_compile):
    step = transformer_step()
    with trace("910A", jit_compile=jit_compile) as t, torch.autocast("cpu"):
        step()
    assert text(t).count("bfloat16") == 1
    assert "910A has no bfloat16. Advice: Autocast to float16" in text(t)
    assert "dtype=" not in text(t)
    assert len(str(t).splitlines()) < 20


def test_many_causes_fit_a_screen():
    x = torch.ones(4, dtype=torch.float64)
    names = ["abs", "cos", "exp", "log", "neg", "rsqrt", "sigmoid", "sin", "sqrt", "argmax"]
    names += ["max", "min", "mean"]
    with trace("A2") as t:
        for name in names:
            getattr(x, name)()
    assert "rarer causes in max, min, mean" in text(t)
    assert len(str(t).splitlines()) <= 40


def test_a_compiled_function_is_traced_without_being_compiled():
    def refuse(*_):
        raise AssertionError("something was compiled")

    with trace("A2") as t:
        torch.compile(lambda x: x.cumsum(0), backend=refuse)(torch.arange(4))
    assert t.others[-1].operator == "cumsum"
