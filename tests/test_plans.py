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
    npuops.cast: lambda x: (x, "float16"),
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


def follow(change, dtype, chip):
    """The dtype after a Convert, which has to be honest about its own Cast."""
    cast = explain(npuops.cast, Spec(2, dtype), change.dtype, chip=chip)
    assert change.cast == cast.verdict
    assert ("on the host" in str(change)) == (not cast.on_aicore and not change.by_parts)
    return change.dtype


@pytest.mark.parametrize("function", CALLS, ids=named)
def test_following_the_advice_reaches_aicore(function):
    wishes = {npuops.sum: [None, *DTYPES], npuops.cast: [*DTYPES, "uint32"]}.get(function, [None])
    for chip, dtype, wanted in product(CHIPS, [*DTYPES, "uint16"], wishes):
        options = {"dtype": wanted} if wanted else {}
        arguments = CALLS[npuops.reciprocal if function is npuops.cast else function]
        plan = explain(function, *arguments(Spec((2, 2, 3), dtype)), chip=chip, **options)
        assert bool(plan.advice) == (plan.verdict == "refused" or "AiCpu" in plan.verdict)
        if not plan.changes:
            continue
        instead = function
        for change in plan.changes:
            match change:
                case advice.Convert(argument) if argument != "target":  # That goes as the input.
                    dtype = follow(change, dtype, chip)
                case advice.PassDtype():
                    options = {"dtype": change.dtype}
                case advice.CallInstead():
                    instead = getattr(npuops, change.operator)
        x = Spec((2, 2, 3), dtype)
        assert explain(instead, *arguments(x), chip=chip, **options).on_aicore, plan


@pytest.mark.parametrize(
    ("function", "dtype", "arguments", "chip", "method"),
    [
        (npuops.reciprocal, "int64", (), "910A", ".int()"),
        (npuops.logsumexp, "int64", (), "310P", ".int()"),
        (npuops.cast, "int64", ("float32",), "910A", ".int()"),
        (npuops.cast, "float32", ("int64",), "910A", ".int()"),
        (npuops.cast, "int16", ("float16",), "310P", ".float()"),
        (npuops.sum, "int8", (), "310P", ".int()"),
        (npuops.sum, "bool", (), "310P", ".long()"),
    ],
)
def test_advice_works_for_a_value_on_the_device(function, dtype, arguments, chip, method):
    (change,) = explain(function, Spec(4, dtype), *arguments, chip=chip).changes
    assert change.cast == "AiCore"
    assert method in str(change)


def test_advice_never_drops_a_fraction_on_the_way():
    (change,) = explain(npuops.cast, Spec(4), "bool", chip="610Lite").changes
    assert (change.dtype, change.cast) == ("bool", "AiCpu")  # By int32, 0.5 would turn False.


def test_the_cast_lists_are_as_long_as_the_vendor_s():
    """Counted in cast.cpp, less repeats and the dtypes that NumPy lacks, such as float8."""
    lengths = {chip.name: len(chip.casts_on_aicore) for chip in CHIPS}
    assert [lengths[name] for name in ("610Lite", "910A", "310P", "A2", "950")] == [
        *(23, 32, 35, 89, 111)
    ]


@pytest.mark.parametrize(
    ("source", "target", "chips"),
    [
        ("int64", "uint32", "A2 A3 950"),
        ("uint16", "int8", "A2 A3 950"),
        ("uint32", "float32", "950"),
        ("uint16", "bool", "950"),
        ("float32", "int8", "310P A2 A3 950"),
        ("int32", "uint64", ""),
    ],
)
def test_where_a_cast_runs_on_aicore(source, target, chips):
    plans = [explain(npuops.cast, Spec(4, source), target, chip=chip) for chip in CHIPS]
    assert [plan.chip.name for plan in plans if plan.on_aicore] == chips.split()
    assert {plan.verdict for plan in plans} <= {"AiCore", "AiCpu"}


def test_cast_gives_a_new_array_and_saturates_as_the_chip_does():
    x = np.float32([1e6, np.nan, -1.5])
    np.testing.assert_array_equal(npuops.cast(x, "float16"), [np.inf, np.nan, -1.5])
    assert npuops.cast(x, "float16", chip="910A").tolist() == [65504, 0, -1.5]
    assert npuops.cast([300, -1], "uint8").tolist() == [44, 255]
    assert npuops.cast([1.5 + 2j, 1j], "float32").tolist() == [1.5, 0]
    assert npuops.cast([0j, 1j], bool).tolist() == [False, True]
    assert not np.shares_memory(npuops.cast(x, "float32"), x)
    assert explain(npuops.cast, x, "float32", chip="A2").verdict == "no launch"
    with pytest.raises(TypeError, match="dtype is None"):
        npuops.cast(x, None)


@pytest.mark.parametrize("function", CALLS, ids=named)
def test_a_float64_plan_warns_of_double(function):
    assert ".double()" in str(explain(function, *CALLS[function](np.ones((2, 2, 3))), chip="A2"))
    assert ".double()" not in str(explain(function, *CALLS[function](Spec((2, 2, 3))), chip="A2"))


@pytest.mark.parametrize(
    ("function", "arguments", "expected"),
    [
        (npuops.sum, [Spec(4, "int32")], "Cast:float32 ReduceSum:float32 Cast:int64"),
        (npuops.sum, [Spec(4, "float16")], "ReduceSum:float16"),
        (npuops.reciprocal, [Spec(4, "int64")], "Cast:float32 Reciprocal:float32"),
        (npuops.cast, [Spec(4, "int64"), "float32"], "Cast:float32"),
        (npuops.kl_div, [Spec((2, 3)), Spec((2, 3))], "KLDiv:float32 RealDiv:float32"),
        (npuops.kl_div, [Spec((2, 3)), Spec((2, 3)), "batchmean"], "KLDiv:float32"),
        (
            npuops.logsumexp,
            [Spec(4, "float16")],
            "ReduceMax:float16 Abs:float16 Equal:bool MaskedFill:float16 Sub:float16 "
            "ReduceLogSumExp:float16 Add:float16",
        ),
        (
            npuops.ctc_loss,
            [Spec((2, 2, 3), "float16"), *LABELS],
            "Cast:float32 CTCLossV2:float32 Cast:float16 Cast:float16",
        ),
    ],
)
def test_jit_mode_launches_what_acl_op_names(function, arguments, expected):
    plan = explain(function, *arguments, chip="910A", jit_compile=True)
    assert [f"{step.kernel}:{step.dtype}" for step in plan.steps] == expected.split()
    assert plan.verdict == "compiler"
    assert plan.other_mode.steps == explain(function, *arguments, chip="910A").steps


def test_jit_mode_s_quirks():
    forward, backward = explain(
        npuops.ctc_loss_and_grad, Spec((2, 2, 3)), *LABELS, chip="310P", jit_compile=True
    ).steps
    assert (forward.attrs["blank"], backward.attrs["blank"]) == (2 * 3, 0)
    plan = explain(npuops.sum, Spec(4), chip="950", jit_compile=True)
    assert (plan.verdict, plan.changes) == ("refused", (advice.TurnJitOff(),))
    with pytest.raises(ValueError, match="one mode"):
        explain(native.reciprocal, Spec(4), chip="910A", jit_compile=True)


@pytest.mark.parametrize("chip", CHIPS, ids=str)
def test_a_plan_names_its_mode_where_jit_is_the_default(chip):
    text = " ".join(str(explain(npuops.sum, Spec(4, "int32"), chip=chip)).split())
    for words in ("(jit_compile=False)", "jit_compile=True", "ReduceSum (float32)", "inexact"):
        assert (words in text) == (chip.name in ("910A", "310P", "310B", "610Lite"))


def test_with_a_chip_batchmean_rounds_its_sum():
    x, target = np.full((16384, 64), -10.25, "float16"), np.full((16384, 64), 1 / 64, "float16")
    values = [npuops.kl_div(x, target, "batchmean", chip=chip) for chip in (None, "A2", "910A")]
    assert values == [np.float16(10.25 - np.log(64)), np.inf, np.float16(65504 / 16384)]
    assert np.isfinite(npuops.kl_div(x, target, "mean", chip="A2"))
    assert "overflows" in explain(npuops.kl_div, x, target, "batchmean", chip="A2").notes[0]


def test_a_0d_float32_target_makes_the_kernel_float32():
    x, target = np.float16([-1000, -2000]), np.array(1e-8, "float32")  # It is 0 in float16.
    plan = explain(npuops.kl_div, x, target, "none", chip="A2")
    steps = [f"{step.kernel}:{step.dtype}" for step in plan.steps]
    assert steps == ["Cast:float32", "KLDivV2:float32", "Cast:float16"]
    expected = (1e-8 * (np.log(1e-8) - x.astype(float))).astype("float16")
    np.testing.assert_array_equal(
        npuops.kl_div(x, target, "none", chip="A2"), expected, strict=True
    )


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
        ("310P", "classes", 9266, {}, "CTCLossV2"),
        ("910A", "items", 21674, {}, "CTCLossV2"),
        ("310B", "items", 16213, {}, "CTCLossV2"),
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


@pytest.mark.parametrize(
    ("chip", "items", "classes"), [("910A", 2, 12478), ("310P", 2, 9291), ("310B", 24319, 32)]
)
def test_int32_targets_gain_room_only_in_the_vendor_s_function(chip, items, classes):
    def plan(function, items, classes, targets):
        arrays = Spec((100, items, classes)), Spec((items, 30), targets)
        return explain(function, *arrays, [100] * items, [30] * items, chip=chip)

    assert launches(plan(native.ctc_loss, items, classes, "int32")) == ["CTCLossV2@AiCore"]
    assert plan(native.ctc_loss, items + 1, classes + 1, "int32").verdict == "AiCpu"
    assert "int32" in plan(native.ctc_loss, items, classes, "int64").advice
    widened = plan(npuops.ctc_loss, items, classes, "int32")
    assert launches(widened) == ["Cast@AiCore", "CTCLossV2@AiCpu"]
    assert "int32" not in plan(npuops.ctc_loss, items, classes, "int64").advice


def test_ctc_loss_takes_any_integer_targets():
    assert launches(ctc_plan("A2", targets="int16"))[:2] == ["Cast@AiCore", "CTCLossV3@AiCore"]
    x, (targets, *lengths) = np.zeros((2, 2, 3), "float32"), LABELS
    loss = npuops.ctc_loss(x, targets.astype("int16"), *lengths, chip="A2")
    assert loss == npuops.ctc_loss(x, *LABELS)


def test_empty_targets_are_to_be_left_out():
    assert ctc_plan("A2", labels=0).changes == (advice.SkipEmptyTargets(),)
    assert "A length is 0" in str(ctc_plan("A2", labels=0, width=1))
    x = np.log(np.random.default_rng(0).dirichlet(np.ones(3), 5))
    assert npuops.ctc_loss(x, [], 5, 0) == pytest.approx(-x[:, 0].sum())  # As the advice says.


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
        ["int64", "int8"],
    )
    for frames, items, classes, labels, dtype, targets in product(*grid):
        call = {"frames": frames, "items": items, "classes": classes, "labels": labels}
        call |= {"dtype": dtype, "targets": targets}
        plan = ctc_plan(chip, **call)
        for change in plan.changes:
            match change:
                case advice.Limit(size, most):
                    call["labels" if size == "longest_target" else size] = most
                case advice.Convert("log_probs"):
                    call["dtype"] = change.dtype
                case advice.Convert("targets"):
                    call["targets"] = change.dtype
                case advice.SkipEmptyTargets():
                    call["labels"] = 1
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
        ("910C", "A3"),
        ("Atlas 800I A3", "A3"),
        ("Atlas 900 A3 SuperPoD", "A3"),
        ("Atlas 200T A2 Box16", "A2"),
        ("Atlas 300I Duo", "310P"),
    ],
)
def test_chips_answer_to_the_names_that_users_see(name, chip):
    assert find_chip(name).name == chip


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("910B", '"A2" if .* from a profile.*"910A"'),
        ("ascend910b", "ambiguous"),
        ("H100", "unknown.*950"),
    ],
)
def test_unclear_chip_names_are_refused(name, words):
    with pytest.raises(ValueError, match=words):
        npuops.sum([1.0], chip=name)


def test_plans_pickle_and_are_the_caller_s_own():
    plan = explain(npuops.sum, Spec(4, "int32"), chip="910A")
    assert pickle.loads(pickle.dumps(plan)) == plan
    plan.steps[0].attrs.clear()
    assert explain(npuops.sum, Spec(4, "int32"), chip="910A").steps[0].attrs
