"""Plans: they agree with calls, follow the vendor's tables, and give advice that works."""

import pickle
import re
from itertools import product

import numpy as np
import pytest

import npuops
from npuops import CHIPS, Spec, UnsupportedError, advice, explain, find_chip, native

from cases import DTYPES

LABELS = np.array([[1, 2], [2, 0]]), [2, 2], [2, 1]
CALLS = {
    npuops.sum: lambda x: (x, -1, True),
    npuops.logsumexp: lambda x: (x, 0),
    npuops.reciprocal: lambda x: (x,),
    npuops.kl_div: lambda x: (x, x, "none"),
    npuops.ctc_loss: lambda x: (x, *LABELS),
    npuops.ctc_loss_and_grad: lambda x: (x, *LABELS, 0, "none"),
    native.reduce_sum: lambda x: (x, [1]),
    native.reduce_logsumexp: lambda x: (x, [1], True),
    native.reciprocal: lambda x: (x,),
    native.kl_div: lambda x: (x, x),
    native.ctc_loss: lambda x: (x, *LABELS),
}


def named(function):
    return function.__module__ + "." + function.__name__


def launches(plan):
    return [f"{step.kernel}@{step.engine}" for step in plan.steps]


@pytest.mark.parametrize("function", CALLS, ids=named)
def test_plan_and_call_agree_for_every_chip_and_dtype(function):
    for chip, dtype in product(CHIPS, DTYPES):
        plan = explain(function, *CALLS[function](Spec((2, 2, 3), dtype)), chip=chip)
        arguments = CALLS[function](np.ones((2, 2, 3), dtype))
        if plan.refusal:
            with pytest.raises(UnsupportedError, match=re.escape(f"{plan.refusal} {plan.advice}")):
                function(*arguments, chip=chip.name)
            continue
        results = function(*arguments, chip=chip.name)
        results = results if isinstance(results, tuple) else (results,)
        assert [Spec(r.shape, r.dtype) for r in results] == list(plan.outputs)


@pytest.mark.parametrize("function", CALLS, ids=named)
def test_following_the_advice_reaches_aicore(function):
    for chip, dtype in product(CHIPS, [*DTYPES, "uint16"]):
        for wanted in [None, *DTYPES] if function is npuops.sum else [None]:
            options = {"dtype": wanted} if wanted else {}
            plan = explain(function, *CALLS[function](Spec((2, 2, 3), dtype)), chip=chip, **options)
            assert bool(plan.advice) == (plan.verdict == "refused" or "AiCpu" in plan.verdict)
            if not plan.changes:
                continue
            instead, x = function, Spec((2, 2, 3), dtype)
            for change in plan.changes:
                match change:
                    case advice.Convert():
                        x = Spec(x.shape, change.dtype)
                    case advice.PassDtype():
                        options = {"dtype": change.dtype}
                    case advice.CallInstead():
                        instead = getattr(npuops, change.operator)
            assert explain(instead, *CALLS[function](x), chip=chip, **options).on_aicore, plan


def test_advice_names_its_cost():
    assert "costs range" in explain(npuops.sum, Spec(4, "int32"), chip="910A").advice
    assert "costs precision" in explain(npuops.logsumexp, Spec(4, "float64"), chip="A2").advice
    assert "costs" not in explain(npuops.logsumexp, Spec(4, "bfloat16"), chip="910A").advice


def test_nine_dimensions_are_refused_above_the_native_layer():
    x = Spec((1,) * 9)
    for function in (npuops.sum, npuops.logsumexp, npuops.reciprocal, npuops.kl_div):
        plan = explain(function, *CALLS[function](x), chip="A2")
        assert "9 dimensions" in plan.refusal
        assert plan.changes == (advice.Reshape(8),)
    assert explain(native.reduce_sum, x, [0], chip="A2").on_aicore


@pytest.mark.parametrize(
    ("x", "options", "chip", "expected"),
    [
        (Spec(4, "int32"), {}, "910A", "Cast@AiCore ReduceSum@AiCpu"),
        (Spec(4, "int32"), {}, "310P", "Cast@AiCore ReduceSum@AiCore"),
        (Spec(4, "int32"), {"dtype": "int32"}, "310P", "Sum@AiCpu"),
        (Spec(4, "int8"), {}, "310P", "Cast@AiCpu ReduceSum@AiCore"),
        (Spec(2**24 - 1, "bool"), {}, "910A", "Cast@AiCore ReduceSum@AiCore Cast@AiCpu"),
        (Spec(2**24, "bool"), {}, "910A", "Cast@AiCore ReduceSum@AiCpu"),
        (Spec(4, "float32"), {"dtype": bool}, "A2", "Cast@AiCore ReduceAny@AiCore"),
        (Spec((), "int32"), {}, "A2", "Cast@AiCore"),
        (Spec(0, "bfloat16"), {}, "910A", ""),
    ],
)
def test_sum_casts_first(x, options, chip, expected):
    assert launches(explain(npuops.sum, x, chip=chip, **options)) == expected.split()


def test_logsumexp_is_a_chain():
    plan = explain(npuops.logsumexp, Spec((8192, 151936), "bfloat16"), -1, chip="A2")
    chain = "Cast ReduceMax Abs Equal MaskedFill Sub ReduceLogSumExp Add Cast"
    assert launches(plan) == [f"{kernel}@AiCore" for kernel in chain.split()]
    assert (plan.steps[1].shape, plan.steps[3].dtype, plan.steps[-1].shape) == (
        (8192, 1),
        bool,
        (8192,),
    )


def ctc_plan(
    chip, frames=100, items=2, classes=32, labels=30, dtype="float32", targets="int64", width=None
):
    arrays = Spec((frames, items, classes), dtype), Spec((items, width or labels), targets)
    return explain(npuops.ctc_loss_and_grad, *arrays, [frames] * items, [labels] * items, chip=chip)


@pytest.mark.parametrize(
    ("chip", "size", "most", "options", "within"),
    [
        ("A2", "labels", 999, {}, "CTCLossV3"),
        ("910A", "labels", 999, {}, "CTCLossV2"),
        ("A3", "classes", 200_000, {}, "CTCLossV3"),
        ("910A", "classes", 12453, {}, "CTCLossV2"),
        ("910A", "classes", 12478, {"targets": "int32"}, "CTCLossV2"),
        ("310P", "classes", 9266, {}, "CTCLossV2"),
        ("310P", "classes", 9291, {"targets": "int32"}, "CTCLossV2"),
        ("910A", "items", 21674, {}, "CTCLossV2"),
        ("310B", "items", 24319, {"targets": "int32"}, "CTCLossV2"),
    ],
)
def test_ctc_falls_off_aicore_at_the_published_sizes(chip, size, most, options, within):
    assert launches(ctc_plan(chip, **{size: most}, **options)) == [
        f"{within}@AiCore",
        f"{within}Grad@AiCore",
    ]
    beyond = ctc_plan(chip, **{size: most + 1}, **options)
    assert launches(beyond) == ["CTCLossV2@AiCpu", "CTCLossV2Grad@AiCpu"]
    assert f"{most + 1:,}" in beyond.steps[0].reason


def test_ctc_special_routes():
    assert launches(ctc_plan("A2", items=9000)) == ["CTCLossV2@AiCore", "CTCLossV3Grad@AiCore"]
    assert ctc_plan("950", labels=5000, dtype="bfloat16").on_aicore
    assert ctc_plan("950", labels=0).verdict == "AiCpu"
    assert "8,181 exceeds" in ctc_plan("A2", items=8181, dtype="float16").refusal
    assert launches(ctc_plan("910A", targets="float32"))[0] == "Cast@AiCpu"
    assert "DO_COMPATIBILITY" in ctc_plan("A2").notes[0]
    assert "call fails" in ctc_plan("950").notes[0]


@pytest.mark.parametrize("chip", CHIPS, ids=str)
def test_following_ctc_advice_reaches_aicore(chip):
    grid = (
        [100, 80_000],
        [2, 40_000],
        [32, 300_000],
        [0, 30, 1500],
        ["float16", "float64"],
        ["int64", "uint8"],
    )
    for frames, items, classes, labels, dtype, targets in product(*grid):
        call = {"frames": frames, "items": items, "classes": classes, "labels": labels}
        call |= {"dtype": dtype, "targets": targets}
        plan = ctc_plan(chip, **call)
        for change in plan.changes:
            match change:
                case advice.Limit(size, most):
                    call["labels" if size == "longest_target" else size] = most
                case advice.Convert(("log_probs",)):
                    call["dtype"] = change.dtype
                case advice.Convert(("targets",)):
                    call["targets"] = change.dtype
                case advice.PadTargets():
                    call["width"] = 1
        assert ctc_plan(chip, **call).on_aicore, plan


def test_a_spec_can_stand_for_lengths():
    lengths = Spec(4, "int64")
    plan = explain(
        native.ctc_loss, Spec((50, 4, 8)), Spec((4, 10), "int64"), lengths, lengths, chip="A2"
    )
    assert plan.outputs[1].shape == (4, 50, 24)
    assert "taken to be 10" in plan.notes[-1]


@pytest.mark.parametrize(
    ("name", "chip"),
    [
        *[
            (example, chip.name)
            for chip in CHIPS
            for example in (chip.name.lower(), *chip.examples)
        ],
        ("910b3", "A2"),
        ("Ascend910B2C", "A2"),
        ("DAV_2201", "A2"),
        ("Atlas A2", "A2"),
        ("atlas 200i a2", "310B"),
        ("ASCEND910_93", "A3"),
        ("Ascend950PR_9599", "950"),
        ("Ascend910", "910A"),
    ],
)
def test_chips_answer_to_the_names_that_users_see(name, chip):
    assert find_chip(name).name == chip


@pytest.mark.parametrize(
    ("name", "words"),
    [("910B", '"910A".*"A2"'), ("ascend910b", "ambiguous"), ("H100", "unknown.*950")],
)
def test_unclear_chip_names_are_refused(name, words):
    with pytest.raises(ValueError, match=words):
        npuops.sum([1.0], chip=name)


def test_plans_pickle_and_are_the_caller_s_own():
    plan = explain(npuops.sum, Spec(4, "int32"), chip="910A")
    assert pickle.loads(pickle.dumps(plan)) == plan
    plan.steps[0].attrs.clear()
    assert explain(npuops.sum, Spec(4, "int32"), chip="910A").steps[0].attrs
