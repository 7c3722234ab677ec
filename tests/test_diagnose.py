"""Naming the mistake: each planted cause, alone, and no alarm on a correct call."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from npuops import ctc, samples

import planted
from oracle import log_softmax

CLIPS = {name: planted.speech(name) for name in samples.NAMES}
CLIPS["subwords"] = planted.subwords(np.random.default_rng(1))
CLIPS["blank last"] = planted.blank_last(CLIPS["austen_0890"])
CLIP, THREE = CLIPS["austen_0880"], [CLIPS[name] for name in samples.NAMES]


def codes(diagnosis):
    return [(finding.code, finding.item) for finding in diagnosis.errors]


@pytest.fixture(params=[(name, named) for name in CLIPS for named in (True, False)], ids=str)
def clip(request):
    name, named = request.param
    return CLIPS[name] if named else replace(CLIPS[name], vocab=None)


def test_each_mistake_is_named_and_nothing_else(clip, rng):
    healthy = clip.diagnose().items[0].loss
    for code, diagnosis in planted.mistakes(clip, rng):
        assert [finding.code for finding in diagnosis.errors] == [code]
        after = diagnosis.errors[0].loss_after
        if code not in (
            "softmax-axis",
            "non-finite",
            "too-short",
            "unknown-tokens",
            "softmax-twice",
            "missing-delimiter",  # Only those come back that the model emits.
        ):
            assert after == pytest.approx(healthy, abs=1e-3), code


def test_correct_calls_raise_no_alarm(clip, rng):
    for name, diagnosis in planted.correct_calls(clip, rng):
        assert diagnosis.ok, (name, diagnosis)


@settings(max_examples=500)
@given(
    st.integers(2, 40),
    st.integers(0, 12),
    st.integers(1, 4),
    st.sampled_from([0.05, 1, 5]),
    st.integers(0, 10**6),
)
def test_small_random_calls_raise_no_alarm(classes, count, items, scale, seed):
    rng = np.random.default_rng(seed)
    log_probs = log_softmax(
        scale * rng.standard_normal((2 * count + rng.integers(1, 9), items, classes))
    )
    diagnosis = ctc.diagnose(log_probs, rng.integers(1, classes, (items, count)))
    assert diagnosis.ok, diagnosis


def test_notes():
    silent = log_softmax(CLIP.logits + 60 * (np.arange(32) == 0))
    cases = {
        "half-precision": CLIP.diagnose(log_probs=CLIP.log_probs.astype("f2").astype("f4")),
        "zero-probability": CLIP.diagnose(
            log_probs=np.where(CLIP.log_probs < -20, -np.inf, CLIP.log_probs)
        ),
        "blank-collapse": CLIP.diagnose(log_probs=silent),
        "other-transcript": CLIP.diagnose(targets=CLIPS["austen_0920"].labels[-40:]),
    }
    for code, diagnosis in cases.items():
        assert [(finding.code, finding.severity) for finding in diagnosis.findings] == [
            (code, "note")
        ]
    assert CLIP.diagnose().findings == ()


@pytest.mark.parametrize("vocab", [CLIP.vocab, None])
def test_labels_without_a_final_delimiter_stop_no_training(vocab):
    diagnosis = CLIP.diagnose(targets=CLIP.labels[:-1], vocab=vocab)
    diagnosis.raise_for_errors()
    assert [(f.code, f.severity, round(f.loss_after, 3)) for f in diagnosis.findings] == [
        ("missing-delimiter", "note", 0.032)
    ]


@pytest.mark.parametrize("shift", [1, -1])
def test_shifted_subwords_with_the_blank_last_are_only_shifted(rng, shift):
    for _ in range(20):
        labels = np.minimum(rng.zipf(1.3, 12) + 1, rng.integers(100, 1000, 12))
        logits = planted.simulated(rng, labels, 1025, blank=1024, sharpness=16)
        diagnosis = ctc.diagnose(log_softmax(logits), labels + shift, blank=1024)
        assert codes(diagnosis) == [("id-shift", 0)]


def test_a_batch_or_one_item_may_be_reversed():
    emissions, rows = [c.log_probs for c in THREE], [c.labels for c in THREE]
    assert codes(ctc.diagnose(emissions, [row[::-1] for row in rows])) == [("reversed", None)]
    assert codes(ctc.diagnose(emissions, [*rows[:2], rows[2][::-1]])) == [("reversed", 2)]


def test_swapped_transcripts_are_no_reshape(rng):
    for _ in range(20):
        rows = rng.integers(1, 500, (2, 20))
        clips = [planted.Clip(planted.simulated(rng, row, 500, 0, 16), row, None) for row in rows]
        assert ctc.diagnose(**planted.batched(clips) | {"targets": rows[::-1]}).ok


def test_the_right_labels_in_another_order_show_no_other_blank(rng):
    for _ in range(100):
        labels = np.r_[rng.integers(0, 1024, 9), 3, 3, 3]
        log_probs = log_softmax(planted.simulated(rng, rng.permutation(labels), 1025, 1024, 16))
        assert ctc.diagnose(log_probs, labels, blank=1024).ok


def test_ignored_words_cost_nothing():
    texts = ["He was um not an [laughter] ill disposed young man"] * 2
    diagnosis = CLIP.diagnose(log_probs=[CLIP.log_probs] * 2, targets=texts, ignore=iter(["um"]))
    assert diagnosis.findings == ()
    assert [round(item.loss, 3) for item in diagnosis.items] == [0.032, 0.032]


def test_batch_layouts():
    call = planted.batched(THREE)
    x = call["log_probs"]
    first = x.transpose(1, 0, 2)
    for wrong in (first, x.transpose(1, 2, 0), first.reshape(x.shape)):
        diagnosis = ctc.diagnose(**call | {"log_probs": wrong})
        assert codes(diagnosis) == [("layout", None)]
        assert diagnosis.findings[0].loss_after == pytest.approx(11.5688, abs=1e-3)


def test_a_square_batch_is_told_by_its_fit(rng):
    labels = rng.permuted(np.tile(np.arange(1, 9), (12, 1)), axis=1)[:, :6]
    path = np.zeros((12, 12), int)
    path[:, ::2] = labels
    batch_first = log_softmax(10 * np.eye(9)[path] + rng.standard_normal((12, 12, 9)))
    assert codes(ctc.diagnose(batch_first, labels)) == [("layout", None)]
    assert ctc.diagnose(batch_first.transpose(1, 0, 2), labels).ok


def test_mistakes_in_a_padded_batch():
    call = planted.batched(THREE)
    samples_ = [320 * n + 80 for n in call["input_lengths"]]
    assert codes(ctc.diagnose(**call | {"input_lengths": samples_})) == [("lengths", None)]
    assert codes(ctc.diagnose(**call | {"input_lengths": [302] * 3})) == [
        ("lengths", 0),
        ("lengths", 1),
    ]
    assert codes(ctc.diagnose(**call | {"input_lengths": [149, 132, 302]})) == [("lengths", 1)]
    assert codes(ctc.diagnose(**call | {"target_lengths": [37, 97, 97]})) == [
        ("label-out-of-range", 1)
    ]
    assert codes(
        ctc.diagnose(**call | {"targets": call["targets"].clip(1), "target_lengths": [97, 74, 97]})
    ) == [("lengths", 0)]
    assert codes(ctc.diagnose(**call | {"targets": call["targets"] + [[0], [1], [0]]})) == [
        ("id-shift", 1)
    ]
    assert codes(ctc.diagnose(**call | {"log_probs": log_softmax(call["log_probs"], 1)})) == [
        ("softmax-axis", None)
    ]
    assert ctc.diagnose(call["log_probs"], [c.labels for c in THREE], call["input_lengths"]).ok


def test_two_causes_are_both_named():
    diagnosis = CLIP.diagnose(log_probs=CLIP.logits, targets=np.insert(CLIP.labels, 5, 0))
    assert [(f.code, round(f.loss_after, 3)) for f in diagnosis.findings] == [
        ("logits", 0.032),
        ("blank-in-targets", 0.032),
    ]
    assert diagnosis.findings[1].position == 5


def test_the_other_convention_for_the_blank_and_the_ids():
    clip = planted.blank_last(CLIP)
    diagnosis = ctc.diagnose(clip.log_probs, clip.labels + 1, blank=0)
    assert [(f.code, round(f.loss_after, 3)) for f in diagnosis.findings] == [
        ("wrong-blank", 0.032),
        ("id-shift", 0.032),
    ]


def test_the_table_shows_what_zero_infinity_hides():
    diagnosis = ctc.diagnose(**planted.batched(THREE) | {"input_lengths": [37, 264, 302]})
    assert "needs 38 frames (37 labels + 1 repeat), has 37" in diagnosis.findings[0].message
    assert [(row.item, row.spare_frames) for row in diagnosis.items] == [
        (0, -1),
        (2, 202),
        (1, 188),
    ]
    assert diagnosis.hidden == (0,)
    with pytest.raises(ValueError, match="too-short, item 0"):
        diagnosis.raise_for_errors()


def test_text_targets():
    assert CLIP.diagnose(targets="He was not an ill-disposed young man.").findings == ()
    assert codes(CLIP.diagnose(targets="he was 42")) == [("unknown-tokens", None)]


JUNK = st.sampled_from(
    [
        None,
        "text",
        [],
        [[]],
        [[1], [1, 2]],
        {},
        1.5,
        -1,
        10**30,
        [np.nan],
        ["a"],
        [None],
        1j,
        np.zeros((1,) * 4),
    ]
)
SCORES = arrays(
    st.sampled_from(["f4", "f8", "i1"]),
    array_shapes(min_dims=2, max_dims=3, min_side=1, max_side=4),
)
INTEGERS = arrays(
    int, array_shapes(min_dims=0, max_dims=2, min_side=0, max_side=3), elements=st.integers(-2, 6)
)


@settings(max_examples=3000)
@given(
    st.one_of(SCORES, SCORES, SCORES, JUNK),
    st.one_of(INTEGERS, INTEGERS, JUNK),
    st.none() | INTEGERS | JUNK,
    st.none() | INTEGERS | JUNK,
    st.integers(-1, 4) | JUNK,
    st.sampled_from([None, None, "-a ", ["<unk>", "|"], 5]),
)
def test_it_never_raises(log_probs, targets, input_lengths, target_lengths, blank, vocab):
    diagnosis = ctc.diagnose(log_probs, targets, input_lengths, target_lengths, blank, vocab=vocab)
    assert all(finding.message and finding.fix for finding in diagnosis.findings)
    assert diagnosis.items or not diagnosis.ok
    assert "error" in repr(diagnosis)


@pytest.mark.parametrize("probabilities", [[[1.0], [0.0]], [[0.0], [1.0]]])
def test_a_frame_of_zeros_is_no_double_softmax(probabilities):
    diagnosis = ctc.diagnose(np.array(probabilities), [])
    assert [finding.code for finding in diagnosis.findings] == ["probabilities", "zero-probability"]


def untrained(rng, scale, items=4):
    """The logits of a fresh linear head on features that drift from frame to frame."""
    features = np.cumsum(rng.standard_normal((149, items, 64)), 0) / 12 + rng.standard_normal(
        (149, items, 64)
    )
    return scale * (features @ rng.standard_normal((64, 32)) / 8 + rng.standard_normal(32) / 3)


TARGETS = np.tile(CLIP.labels, (4, 1))


@pytest.mark.parametrize("scale", [0.1, 0.3, 0.6, 1, 3])
def test_a_double_softmax_shows_on_an_untrained_model(rng, scale):
    twice = log_softmax(np.exp(log_softmax(untrained(rng, scale)))).astype(np.float32)
    assert codes(ctc.diagnose(twice, TARGETS)) == [("softmax-twice", None)]


@pytest.mark.parametrize("dtype", ["float32", "float16", planted.BFLOAT16])
@pytest.mark.parametrize("scale", [1e-4, 1e-3, 2e-3, 4e-3, 0.01, 0.03, 0.5])
def test_a_head_near_zero_is_no_mistake(rng, scale, dtype):
    for _ in range(5):
        diagnosis = ctc.diagnose(log_softmax(untrained(rng, scale)).astype(dtype), TARGETS)
        assert diagnosis.ok, diagnosis


def test_lengths_subsampled_twice_get_a_note(rng):
    log_probs = log_softmax(untrained(rng, 0.5))
    found = ctc.diagnose(log_probs, TARGETS, [74, 70, 60, 50]).findings
    assert [(f.code, f.severity) for f in found] == [("short-lengths", "note")]
    assert ctc.diagnose(log_probs, TARGETS, [149, 70, 60, 50]).findings == ()


@pytest.mark.parametrize("bias", range(6, 20))
def test_leaving_blank_collapse_is_no_other_transcript(bias):
    for clip in THREE:
        shy = replace(clip, logits=clip.logits + bias * (np.arange(32) == 0))
        assert "other-transcript" not in [finding.code for finding in shy.diagnose().findings]


def test_thirteen_minutes_with_shifted_ids():
    clip = THREE[1]
    diagnosis = ctc.diagnose(np.tile(clip.log_probs, (150, 1)), np.tile(clip.labels, 150) + 1)
    assert codes(diagnosis) == [("id-shift", 0)]
    assert diagnosis.findings[0].loss_after == pytest.approx(150 * 0.254935, rel=1e-4)
