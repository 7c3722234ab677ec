"""Every control of every explorer, driven to its extremes, and the debugger's actions."""

import io

import ipywidgets as widgets
import numpy as np
import pytest
import soundfile

import npuops
from npuops import samples, workbook

import planted

CLIP, OTHER = samples.speech("austen_0880"), samples.speech("austen_0890")
WRONG = "He was an ill disposed old man."
NOISE = np.random.default_rng(0).random((3, 5, 400))


def debugger(text=WRONG, emissions=CLIP.emissions, **options):
    return workbook.debug_ctc(emissions, text, vocab=CLIP.vocab, **options)


EXPLORERS = {
    "rounding": workbook.explore_rounding,
    "rounding, own": lambda: workbook.explore_rounding(NOISE, "float32"),
    "dispatch": workbook.explore_dispatch,
    "dispatch, own": lambda: workbook.explore_dispatch(npuops.kl_div, NOISE, NOISE[0], "sum"),
    "axes": workbook.explore_axes,
    "axes, own": lambda: workbook.explore_axes(NOISE[None], [0, -1]),
    "logsumexp": workbook.explore_logsumexp,
    "logsumexp, own": lambda: workbook.explore_logsumexp(NOISE[0, 0]),
    "kl_div": workbook.explore_kl_div,
    "kl_div, own": lambda: workbook.explore_kl_div(np.log(NOISE), NOISE.round()),
    "lattice": workbook.explore_lattice,
    "lattice, own": lambda: workbook.explore_lattice(CLIP.emissions, CLIP.text, vocab=CLIP.vocab),
    "descent": workbook.explore_descent,
    "descent, own": lambda: workbook.explore_descent(
        "he was", CLIP.emissions[:30], vocab=CLIP.vocab
    ),
    "precision": workbook.explore_precision,
    "precision, own": lambda: workbook.explore_precision(NOISE),
    "errors": lambda: workbook.explore_errors(NOISE.astype("f2"), NOISE),
    "two runs": lambda: workbook.compare_runs(
        CLIP.emissions, np.roll(CLIP.emissions, 1, 0), CLIP.text, vocab=CLIP.vocab
    ),
    "debugger": lambda: debugger(audio=CLIP.audio),
    "debugger, 5 frames": lambda: workbook.debug_ctc(NOISE[0, :, :4], [1, 1, 2]),
    "debugger, wildcard": lambda: debugger("he * man"),
    "debugger, batch": lambda: debugger(
        [WRONG, OTHER.text], [CLIP.emissions, OTHER.emissions], audio=[CLIP.audio, None]
    ),
    "debugger, 2 minutes": lambda: debugger(
        f"{WRONG} " * 40, np.tile(CLIP.emissions, (40, 1)), audio=np.tile(CLIP.audio.samples, 40)
    ),
}
TYPED = ["", "0", "-inf", "inf, nan", "1e39", "-7e-8", "aa", "$x_ <script>", "a " * 200]


def extremes(control):
    if isinstance(control, widgets.Text):
        return TYPED
    if isinstance(control, widgets.Checkbox):
        return [not control.value, control.value]
    if hasattr(control, "options"):
        return list(
            control.options.values() if isinstance(control.options, dict) else control.options
        )
    return [control.min, control.max]


@pytest.mark.parametrize("name", EXPLORERS)
def test_every_control_to_its_extremes(name):
    explorer = EXPLORERS[name]()
    for key, control in explorer.controls.items():
        first, values, seen = (
            control.value,
            extremes(control),
            {explorer.png + explorer.summary.encode()},
        )
        for value in values:
            control.value = value  # As the browser does it.
            assert explorer.problem is None or isinstance(control, widgets.Text), (key, value)
            seen.add(explorer.png + (explorer.problem or explorer.summary).encode())
        control.value = first
        assert explorer.problem is None
        assert len(seen) > 1 or len(set(values)) == 1 or key == "chip", key
    for end in (0, -1):
        for control in explorer.controls.values():
            if not isinstance(control, widgets.Text):
                control.value = extremes(control)[end]
                assert explorer.problem is None
    assert explorer._repr_mimebundle_().keys() == {
        "application/vnd.jupyter.widget-view+json",
        "image/png",
        "text/plain",
    }


def test_explorers_state_what_they_show():
    assert "1/x is 65504 (saturated)" in workbook.explore_rounding(1e-6).set(chip="910A").summary
    assert "(2, 3, 4) -> (2, 3, 4)" in workbook.explore_axes().set(axis1=False).summary
    assert "gives inf, and npuops 90.412" in workbook.explore_logsumexp().set(shifted=False).summary
    assert (
        workbook.explore_kl_div().set(move=-1, input_sharpness=2).summary.startswith("sum = 0.00")
    )
    assert "alpha[3, 3] = (0.024 + 0.024) * 0.3" in workbook.explore_lattice(target="aa").summary
    assert (
        workbook.explore_precision().set(accumulator="wide", length=2048).summary.count("pass") == 3
    )


def test_a_refusal_shows_in_place():
    assert (
        "refuses bfloat16" in workbook.explore_rounding().set(dtype="bfloat16", chip="910A").problem
    )


def test_accepting_every_suggestion_restores_the_text():
    view = debugger()
    first = view.controls["frame"].value
    view.buttons["next"].click()
    assert (view.suspect.new, view.controls["frame"].value) == ("NOT", view.suspect.start)
    assert view.suspect.start != first
    view.buttons["accept"].click()
    view.buttons["accept"].click()
    assert view.controls["text"].value == "He was not an ill disposed young man."
    assert view.buttons["accept"].disabled
    assert "agrees with every word" in repr(view)


def test_a_bad_edit_shows_its_message_and_keeps_the_alignment():
    view = debugger()
    picture = view.png
    view.controls["text"].value = "4242 2424 <b>"
    assert "lacks '2', '4'" in view.problem
    assert (view.png, view.controls["text"].value) == (picture, "4242 2424 <b>")
    assert view.set(text=CLIP.text).problem is None


def test_an_impossible_transcript_opens_with_its_finding():
    view = debugger(CLIP.text, CLIP.emissions[:30])
    assert "error [too-short]" in repr(view)
    assert "agrees with every word" in repr(view.set(text="he was"))


def test_audio_of_another_length_is_pointed_out():
    assert "lasts 5.3 s, and the frames 3.0 s" in repr(
        debugger(audio=OTHER.audio, frame_seconds=0.02)
    )


def test_a_wrong_blank_is_shown_without_its_echoes():
    view = debugger(CLIP.text, blank=31)
    assert [finding.code for finding in view.examined.findings] == ["wrong-blank"]
    assert view.suspect is None


def test_listening_plays_the_word_at_the_frame():
    view = debugger(
        CLIP.text, audio=str(samples.FOLDER / "austen_0880.wav"), frame_seconds=0.02
    ).set(frame=110)
    view.buttons["listen"].click()
    sound, _ = soundfile.read(io.BytesIO(view.player.value), dtype="float32")
    young, man = view.examined.alignment.words[-2:]
    np.testing.assert_allclose(
        sound, CLIP.audio.between(young.start_seconds - 0.06, man.start_seconds), atol=1e-4
    )
    assert view.summary.startswith("Frame 110: the model says O")


def test_listening_at_a_suspect_plays_what_was_said_there():
    view = debugger(CLIP.text.replace("YOUNG", "OLD"), audio=CLIP.audio, frame_seconds=0.02)
    view.listen()
    assert bytes(view.player.value) == CLIP.audio.wav(107 * 0.02 - 0.06, 120 * 0.02)


def test_line_ends_do_not_reach_the_text_box():
    view = debugger("He was\nnot an ill disposed\r\nold man")
    assert view.controls["text"].value == "He was not an ill disposed old man"
    assert view.accept().controls["text"].value == "He was not an ill disposed young man"


def test_a_padded_batch_in_either_layout_keeps_each_item_s_edits():
    call = planted.batched([planted.speech(name) for name in samples.NAMES])
    x, targets = call.pop("log_probs"), call.pop("targets")
    for emissions in (x, x.transpose(1, 0, 2)):
        view = debugger(targets, emissions, **call).set(text="he was")
        assert view.set(item=1).controls["text"].value == OTHER.text
        assert view.controls["frame"].max == 263
        assert view.set(item=0).controls["text"].value == "he was"


def test_two_runs_report_the_loss_and_the_moved_words():
    same = workbook.compare_runs(
        CLIP.emissions, CLIP.emissions.astype("f2"), CLIP.text, vocab=CLIP.vocab
    )
    assert same.summary == "first -> second: loss 0.03 -> 0.03 (+0.00); 0 of 8 words moved"
    assert "8 of 8 words moved" in EXPLORERS["two runs"]().summary
