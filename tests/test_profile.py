"""Profiles: the model agrees with real devices, and a file reads the same however it was saved."""

import csv
import json
import math
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import npuops
from npuops import read_profile, samples
from npuops.cli import main

HEADER = [
    *("Name", "Type", "Accelerator Core", "Duration(us)"),
    *("Input Shapes", "Input Data Types", "Output Shapes", "Output Data Types"),
]

# What devices with vector cores recorded, in the test data of Huawei's Ascend/msprof-analyze
# (8399c1cd) and Ascend/msinsight (4e16fca1).
RECORDED = [
    *[("Cast", "BOOL", to, "AI_VECTOR_CORE") for to in ("FLOAT16", "FLOAT", "INT32", "INT64")],
    *[("Cast", source, "FLOAT", "AI_VECTOR_CORE") for source in ("DT_BF16", "FLOAT16", "INT32")],
    *[("Cast", "FLOAT", to, "AI_VECTOR_CORE") for to in ("FLOAT16", "DT_BF16", "INT32")],
    ("Cast", "INT32", "INT64", "AI_VECTOR_CORE"),
    ("Cast", "INT64", "INT32", "AI_CORE"),
    ("Cast", "INT32", "UINT64", "AI_CPU"),
    ("ReduceSum", "FLOAT;INT64", "FLOAT", "MIX_AIV"),
    ("ReduceSumD", "FLOAT", "FLOAT", "AI_VECTOR_CORE"),
    ("Reciprocal", "FLOAT", "FLOAT", "AI_VECTOR_CORE"),
]


@pytest.fixture
def write(tmp_path):
    def write(rows, encoding="utf-8", **dialect):
        path = tmp_path / "kernel_details.csv"
        with path.open("w", encoding=encoding, newline="") as file:
            csv.writer(file, **dialect).writerows(rows)
        return path

    return write


def row(kernel, source, target, core, duration=1):
    return [f"{kernel}7", kernel, core, duration, '"4"', source, '"4"', target]


def sample_rows():
    return list(csv.reader(samples.PROFILE.read_text().splitlines()))


def text(profile):
    return " ".join(str(profile).split())


def test_the_model_agrees_with_what_devices_recorded(write):
    profile = read_profile(write([HEADER, *(row(*fact) for fact in RECORDED)]), chip="A2")
    engines = ["AiCpu" if core == "AI_CPU" else "AiCore" for *_, core in RECORDED]
    assert [launch.engine for launch in profile.launches] == engines
    assert [launch.predicted for launch in profile.launches] == engines
    assert [chip.name for chip in profile.fitting_chips] == ["A2", "A3", "950"]


def test_a_bool_sum_is_planned_as_a_310p_recorded_it():
    """In opensensor/vllm-ascend (a4f42f56), chunk-512-kernels.csv. It has no dtypes."""
    plan = npuops.explain(npuops.sum, npuops.Spec(512, "bool"), chip="310P")
    recorded = [("Cast", "AiCore"), ("ReduceSum", "AiCore"), ("Cast", "AiCpu")]
    assert [(step.kernel, step.engine) for step in plan.steps] == recorded


def test_time_on_aicpu_comes_by_kernel_and_dtype_worst_first():
    profile = read_profile(samples.PROFILE, chip="910A")
    assert [(s.kernel, s.dtype, s.count, s.microseconds) for s in profile.on_aicpu] == [
        ("CTCLossV2Grad", "float32", 2, 28400.5),
        ("CTCLossV2", "float32", 2, 18200.5),
        ("Index", "int64", 2, 500.5),
        ("ReduceSum", "int64", 2, 180.5),
        ("Cast", "float32 to int64", 2, 140.5),
        ("Cast", "int64 to float32", 2, 120.5),
    ]
    gradient, loss, index, total, count, cast = profile.on_aicpu
    assert gradient.advice == loss.advice
    assert "at most 12,414 classes" in loss.advice
    assert index.predicted is None  # Its dtype is on the list, so its shapes must be the cause.
    assert "if the index tensors differ in shape" in index.reason
    assert 'dtype="int32"' in total.advice
    assert 'dtype="int32"' in count.advice  # That Cast is within the sum of a mask.
    assert ".int()" in cast.advice
    assert profile.disagreements == ()
    assert profile.launches[-1].engine is None  # Communication.


def test_the_wrong_chip_disagrees():
    profile = read_profile(samples.PROFILE, chip="310P")
    (wrong,) = profile.disagreements
    assert (wrong.kernel, wrong.engine, wrong.predicted) == ("ReduceSum", "AiCpu", "AiCore")
    assert "covers 20 of 28 launches, and agrees with 18" in text(profile)
    assert "Chips that fit: 910A" in text(profile)


def test_without_a_chip_only_what_the_fitting_chips_agree_on_is_said():
    profile = read_profile(samples.PROFILE)
    assert {launch.predicted for launch in profile.launches} == {None}
    _, loss, _, total, _, cast = profile.on_aicpu
    # The 910A has a larger buffer than the 310B, and the 610Lite sums no int32 on AiCore.
    assert (loss.reason, loss.advice) == ("It depends on the chip; name the one that ran it.", None)
    assert (total.reason, total.advice) == ("int64 is not on ReduceSum's AiCore list.", None)
    assert ".int()" in cast.advice


def test_the_tables_agree_with_the_public_records(write):
    """evidence.csv has a row for each kernel, dtype and engine that a public source reports."""
    lines = Path(__file__).with_name("evidence.csv").read_text("utf-8").splitlines()
    outcomes = {}
    for record in csv.DictReader(lines):
        kernel, (source, _, target) = record["kernel"], record["dtype"].partition(" to ")
        core = "AI_CPU" if record["engine"] == "AiCpu" else "AI_CORE"
        path = write([HEADER, row(kernel, source, target or source, core)])
        (launch,) = read_profile(path, record["chip"] or "A2").launches
        outcome = launch.predicted and launch.predicted == record["engine"]
        if source:
            outcomes.setdefault((record["agrees"], outcome), []).append(f"{kernel} {source}")
    assert len(outcomes.pop(("yes", True))) == 135
    assert outcomes == {
        # The rows here have no shapes, and these kernels' routes can depend on them.
        ("yes", None): ["Index float16"],
        ("no", True): ["IndexPut float32"],
        ("no", None): ["NonZero float32"],
        # docs/model.md explains these.
        ("no", False): ["Mul int64"],
        ("undecided", False): ["TensorEqual float64"],
    }


def test_other_kernels_get_their_reasons_from_the_tables(write):
    rows = [
        row("TopK", "INT64;INT32", "INT64;INT32", "AI_CPU"),
        row("Fill", "INT64;DOUBLE", "DOUBLE", "AI_CPU"),
        row("SelectV2", "BOOL;FLOAT;FLOAT", "FLOAT", "AI_VECTOR_CORE"),
        row("MatMulV2", "INT8", "INT32", "AI_CORE"),
        row("Add", "DT_HIFLOAT8", "DT_HIFLOAT8", "AI_CORE"),
        row("FlashAttentionScore", "FLOAT16", "FLOAT16", "MIX_AIC"),
    ]
    profile = read_profile(write([HEADER, *rows]), "A2")
    top, fill, *_ = profile.launches
    assert [launch.predicted for launch in profile.launches] == [
        *("AiCpu", "AiCpu", "AiCore", None, None, None)
    ]
    assert top.reason == "int64 is not on TopKV2's AiCore list."
    assert "float32" in top.advice
    assert fill.dtype == "float64"


LENGTHS = st.sampled_from([-1, 0, 1, 8, 3000, 13_000, 2**62, 10**24, 10**400])
DTYPES = st.sampled_from(["FLOAT", "FLOAT16", "DOUBLE", "INT32", "INT64", "BOOL", "COMPLEX64", "?"])


@given(lengths=st.tuples(*[LENGTHS] * 5), dtypes=st.tuples(DTYPES, DTYPES))
def test_any_ctc_row_gets_a_reason(tmp_path_factory, lengths, dtypes):
    frames, items, classes, labels, width = lengths
    shapes = f"{frames},{items},{classes};{items},{labels}", f"{items};{items},{frames},{width}"
    cells = ["CTC", "CTCLossV2", "AI_CPU", 1, shapes[0], ";".join(dtypes), shapes[1], "FLOAT"]
    path = tmp_path_factory.getbasetemp() / "ctc.csv"
    path.write_text("\n".join("\t".join(map(str, line)) for line in (HEADER, cells)))
    for chip in (None, "910A", "A2"):
        profile = read_profile(path, chip)
        assert profile.launches[0].reason
        assert "CTCLossV2" in text(profile)


def test_the_profiler_s_folder_is_read_once(tmp_path):
    def put(name):
        path = tmp_path / name
        path.parent.mkdir(parents=True)
        path.write_bytes(samples.PROFILE.read_bytes())
        return path

    with pytest.raises(ValueError, match="holds no kernel_details"):
        read_profile(tmp_path)
    summary = put("host_1_ascend_pt/PROF_1/mindstudio_profiler_output/op_summary_2025.csv")
    assert read_profile(tmp_path).path == summary
    details = put("host_1_ascend_pt/ASCEND_PROFILER_OUTPUT/kernel_details.csv")
    assert read_profile(str(tmp_path)).path == details
    put("host_2_ascend_pt/ASCEND_PROFILER_OUTPUT/kernel_details.csv")
    with pytest.raises(ValueError, match=r"2 profiles.*host_1.*host_2"):
        read_profile(tmp_path)


def test_what_a_chip_lacks_or_refuses_does_not_fit(write):
    rows = row("Add", "FLOAT", "FLOAT", "MIX_AIV"), row("Cast", "DT_BF16", "FLOAT", "AI_CORE")
    profile = read_profile(write([HEADER, *rows]), chip="910A")
    assert "refuses bfloat16" in profile.disagreements[0].reason
    assert "vector cores and bfloat16, which 910A does not have" in text(profile)


def test_odd_dtypes_and_shapes_are_not_guessed_at(write):
    rows = [
        row("Cast", "DT_HIFLOAT8", "FLOAT", "AI_CORE"),
        row("Cast", "N/A", "N/A", "AI_CPU"),
        row("Cast", "FLOAT", "FLOAT", "AI_CORE"),
        row("CTCLossV2", "FLOAT", "FLOAT", "AI_CPU", "N/A"),
    ]
    profile = read_profile(write([HEADER, *rows]), chip="A2")
    assert [launch.predicted for launch in profile.launches] == [None] * 4
    assert math.isnan(profile.launches[-1].microseconds)
    assert "no duration for 1 row" in text(profile)


def test_level_0_says_what_it_lacks_and_reads_the_names(write):
    names = ["aclnnReduceSum_ReduceSumOpAiCpu_Sum", "aclnnAdd_AddAiCore_Add", "trans_Cast_12"]
    profile = read_profile(write([HEADER[:4], *([name, "N/A", "N/A", 5] for name in names)]), "A2")
    assert [(launch.kernel, launch.engine, launch.predicted) for launch in profile.launches] == [
        ("Sum", "AiCpu", None),
        ("Add", "AiCore", None),
        ("Cast", None, None),
    ]
    for words in ("level 0", "ProfilerLevel.Level1", "engine of 1 row"):
        assert words in text(profile)


def with_durations(rows, spell):
    return [rows[0], *([*r[:5], spell(float(r[5])), *r[6:]] for r in rows[1:])]


def as_op_summary(rows):
    names = {"Name": "Op Name", "Type": "OP Type", "Accelerator Core": "Task Type"}
    names["Duration(us)"] = "Task Duration(us)"
    return [[names.get(cell, cell) for cell in rows[0]], *rows[1:]]


def german(number):
    return f"{number:,.2f}".translate(str.maketrans(",.", ".,"))


@pytest.mark.parametrize(
    ("change", "options"),
    [
        (as_op_summary, {}),
        (list, {"encoding": "utf-8-sig", "quoting": csv.QUOTE_ALL}),
        (lambda rows: [["第七次"], *(["備註|慢", *cells] for cells in rows)], {"encoding": "gbk"}),
        (lambda rows: [*rows[:3], [*rows[3], "很慢"], *rows[4:]], {"encoding": "gbk"}),
        (list, {"encoding": "utf-16", "delimiter": "\t"}),
        (lambda rows: with_durations(rows, german), {"delimiter": ";"}),
        (lambda rows: with_durations(rows, german), {}),
        (lambda rows: with_durations(rows, "{:,.2f}".format), {}),
        (lambda rows: [["Run 7"], [], *rows, [""] * 10, ["Total", *[""] * 4, 9, *[""] * 4]], {}),
        (lambda rows: [*rows, ["Summe", *[""] * 4, 9, *[""] * 4]], {}),
        (lambda rows: [*rows[:9], rows[0], *rows[9:]], {}),
        (lambda rows: [cells[::-1] for cells in rows], {}),
        (lambda rows: [[cell.strip('"') for cell in cells] for cells in rows], {}),
    ],
)
def test_a_spreadsheet_s_copy_reads_the_same(write, change, options):
    saved = write(change(sample_rows()), **options)
    assert read_profile(saved, "910A").launches == read_profile(samples.PROFILE, "910A").launches


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        ([], "is empty"),
        ([HEADER], "no launches"),
        ([["OP Type", "Count", "Total Time(us)"], ["Cast", 1, 2]], "kernel_details.csv or op_sum"),
        ([HEADER, row("Add", "", "", "AI_CORE", "1,234")], "decimal comma or a thousands"),
        ([HEADER, row("Add", "", "", "AI_CORE", "02. Mai")], "'02. Mai' of launch 1"),
        ([HEADER, row("Add", "", "", "AI_CORE", -4)], "'-4' of launch 1"),
        ([HEADER, row("Add", "", "", "AI_CORE")[:5]], "line 2: it has 5 of"),
    ],
)
def test_a_bad_file_gets_its_cause(write, rows, words):
    with pytest.raises(ValueError, match=words):
        read_profile(write(rows))


@pytest.mark.parametrize("delimiter", ";\t")
@pytest.mark.parametrize("thousands", ["4.975", "4,975"])
def test_whole_durations_with_grouped_thousands_are_not_taken_for_fractions(
    write, delimiter, thousands
):
    rows = [HEADER, *(row("Add", "", "", "AI_CORE", cell) for cell in ("497", thousands))]
    with pytest.raises(ValueError, match="or a thousands separator"):
        read_profile(write(rows, delimiter=delimiter))


def test_the_command(capsys):
    assert main(["profile", str(samples.PROFILE), "--chip", "310P", "--json"]) == 0
    data = json.loads(capsys.readouterr().out)
    assert data["on_aicpu"][0]["kernel"] == "CTCLossV2Grad"
    assert [wrong["kernel"] for wrong in data["disagreements"]] == ["ReduceSum"]
    assert main(["profile", str(samples.PROFILE), "--chip", "Ascend910B"]) == 2
    assert '"A2" if the name is from a profile' in capsys.readouterr().err
