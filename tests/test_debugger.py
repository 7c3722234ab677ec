"""The debugger from Python: what it opens on, what it edits and saves, and what its scene holds."""

import codecs
import io
import re

import numpy as np
import pytest
import soundfile
from matplotlib.figure import Figure
from PIL import Image

from npuops import ctc, samples, workbook
from npuops.cli import main
from npuops.workbook.debugger import fonts, page, parts
from npuops.workbook.debugger.images import read_image
from npuops.workbook.debugger.scene import scene_of
from npuops.workbook.debugger.state import with_line_ends_of

import planted

CLIPS = [samples.speech(name) for name in samples.NAMES]
CLIP, OTHER, _ = CLIPS
WRONG, RIGHT = "He was an ill disposed old man.", "He was not an ill disposed young man."
UNSPELLABLE = "4242 2424 <b>"


def debugger(text=WRONG, emissions=CLIP.emissions, **options):
    return workbook.debug_ctc(emissions, text, vocab=CLIP.vocab, **options)


def with_nan(emissions):
    return np.where(np.arange(len(emissions))[:, None] == 7, np.nan, emissions)


def test_it_opens_on_the_worst_suspect_and_accepts_one_after_another():
    view = debugger()
    assert repr(view).splitlines()[-1] == (
        "wrong: old -> YOUNG, 59.5 nats; wrong: insert NOT, 43.0 nats"
    )
    assert view.view.frame == view.suspect.start == 107
    assert view.accept().suspect.new == "NOT"
    assert view.view.frame == view.suspect.start
    assert view.accept().examined.text == RIGHT
    assert (view.suspect, view.accept().examined.text) == (None, RIGHT)
    assert "agrees with every word" in repr(view)


def test_undo_takes_back_edits_and_dismissals_in_turn():
    view = debugger().dismiss()
    assert "1 dismissed" in repr(view)
    assert view.accept().examined.text == "He was not an ill disposed old man."
    assert view.suspect is None  # The dismissal outlives the realignment.
    assert (view.undo().examined.text, view.suspect.new) == (WRONG, "NOT")
    assert view.undo().suspect.new == "YOUNG"
    assert view.undo().examined.text == WRONG


def test_the_frame_chooses_the_suspect():
    view = debugger()
    assert view.next_suspect().suspect.new == "NOT"
    assert view.set(frame=110).suspect.new == "YOUNG"
    assert view.set(frame=80, zoom=40).view.frames == range(60, 100)
    assert view.set(frame=10**6, zoom=1).view.frames == range(144, 149)


@pytest.mark.parametrize(
    ("values", "message"),
    [({"layer": "gamma"}, "use emissions, posterior"), ({"item": 1}, "from 0 to 0")],
)
def test_set_names_what_it_takes(values, message):
    with pytest.raises(ValueError, match=message):
        debugger().set(**values)


def test_text_that_cannot_be_aligned_is_kept(tmp_path):
    view = debugger(frame_seconds=0.02).set(text=UNSPELLABLE)
    assert "lacks '2', '4'" in view.problem
    view.accept().save(tmp_path / "out.txt")
    assert (tmp_path / "out.txt").read_text() == UNSPELLABLE
    with pytest.raises(ValueError, match="no alignment to save"):
        view.save(tmp_path / "out.srt")
    assert (view.undo().problem, view.examined.findings, view.suspect.new) == (None, (), "YOUNG")


def test_an_impossible_transcript_opens_with_its_finding():
    view = debugger(CLIP.targets, CLIP.emissions[:30])
    assert "error [too-short]" in repr(view)
    assert view.examined.text == CLIP.text
    assert "agrees with every word" in repr(view.set(text="he was"))


def test_a_wrong_blank_is_shown_without_its_echoes():
    view = debugger(CLIP.text, blank=31)
    assert [finding.code for finding in view.examined.findings] == ["wrong-blank"]
    assert view.suspect is None


def test_a_model_that_cannot_judge_offers_no_edit():
    view = debugger(emissions=CLIP.emissions / 4)
    assert view.examined.review.edits
    assert "cannot judge the text" in repr(view)
    assert (view.suspect, view.accept().examined.text) == (None, WRONG)


def test_ids_without_a_vocabulary_are_edited_as_numbers(rng):
    view = workbook.debug_ctc(planted.simulated(rng, [1, 2, 3], 5), [1, 4, 3])
    assert view.accept().examined.alignment.transcript.labels.tolist() == [1, 2, 3]
    assert view.undo().examined.text == "1 4 3"


def test_a_frame_length_that_the_audio_contradicts_is_refused(capsys):
    with pytest.raises(ValueError, match=r"frame_seconds is 0\.01, but the audio says 0\.02"):
        debugger(audio=CLIP.audio, frame_seconds=0.01)
    with pytest.raises(ValueError, match=r"lasts 5\.3 s, for 149 frames"):
        debugger(audio=OTHER.audio, frame_seconds=0.02)
    clip, sound = (str(samples.FOLDER / f"{CLIP.name}.{suffix}") for suffix in ("npz", "wav"))
    assert main(["align", clip, "--audio", sound, "--frame-seconds", "0.01"]) == 2
    assert "is 0.01, but the audio says 0.02" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        (b"", "utf-8"),
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
    ],
)
def test_the_saved_text_is_the_users_file_with_the_edits(mark, encoding, tmp_path):
    text = "  “He was not\r\n\r\n\tan ill-disposed  {} man.”\n"
    (tmp_path / "in.txt").write_bytes(mark + text.format("old").encode(encoding))
    debugger(tmp_path / "in.txt").accept().save(tmp_path / "out.txt")
    assert (tmp_path / "out.txt").read_bytes() == mark + text.format("young").encode(encoding)


def test_a_text_box_does_not_change_line_ends():
    assert with_line_ends_of("a\r\nb\nc", "x\nb\nc") == "x\r\nb\nc"
    assert with_line_ends_of("a\r\nb", "a\nb\nc") == "a\r\nb\r\nc"


def test_a_batch_opens_on_its_worst_item():
    emissions = [CLIP.emissions[:30] if n == 11 else CLIP.emissions for n in range(16)]
    view = debugger([CLIP.text] * 16, emissions)
    assert view.item == 11
    assert "too-short" in repr(view)


@pytest.mark.parametrize("broken", [0, 1])
def test_an_item_with_a_nan_shows_only_itself(broken, tmp_path):
    emissions, texts = [CLIP.emissions] * 2, [WRONG] * 2
    emissions[broken], texts[broken] = with_nan(OTHER.emissions), OTHER.text
    view = debugger(texts, emissions, frame_seconds=0.02)
    good = view.set(item=1 - broken).png
    view.set(item=broken).accept()
    assert "frame 7 of the emissions" in view.problem
    assert (view.examined.text, view.suspect) == (OTHER.text, None)
    assert view.png != good
    with pytest.raises(ValueError, match="no alignment to save"):
        view.save(tmp_path / "out.srt")
    assert view.set(item=1 - broken).examined.text == WRONG


def test_a_lone_item_that_cannot_be_read_is_an_error():
    with pytest.raises(ValueError, match="frame 7 of the emissions"):
        debugger(emissions=with_nan(CLIP.emissions))
    with pytest.raises(FileNotFoundError):
        debugger(audio="no-such-file.wav")


def test_a_padded_batch_in_either_layout_keeps_each_items_edits():
    call = planted.batched([planted.speech(name) for name in samples.NAMES])
    x, targets = call.pop("log_probs"), call.pop("targets")
    for emissions in (x, x.transpose(1, 0, 2)):
        view = debugger(targets, emissions, names="abc", **call).set(item=0, text="he was")
        assert (view.set(item="b").examined.text, view.examined.frames) == (OTHER.text, 264)
        assert view.set(item=0).examined.text == "he was"
        assert view.undo().examined.text == CLIP.text


def test_zero_padded_audio_keeps_its_times():
    call = planted.batched([planted.speech(name) for name in samples.NAMES])
    audio = np.zeros((3, max(len(clip.audio.samples) for clip in CLIPS)), np.float32)
    for row, clip in zip(audio, CLIPS, strict=True):
        row[: len(clip.audio.samples)] = clip.audio.samples
    texts, listed = [clip.text for clip in CLIPS], [clip.emissions for clip in CLIPS]
    for view in (
        debugger(call.pop("targets"), call.pop("log_probs"), audio=audio, **call),
        debugger(texts, listed, audio=audio),
        debugger(texts, listed, audio=list(audio)),
        debugger(texts, iter(listed), audio=audio),
        debugger(texts, [logits[None] for logits in listed], audio=audio),
        debugger(texts, [listed[0], np.array(3.0), listed[2]], audio=audio),
    ):
        words = view.set(item=0).examined.alignment.words
        assert words[-2].start_seconds == pytest.approx(2.14, abs=0.02)
        assert not view.examined.warnings
    with pytest.raises(ValueError, match="give frame_seconds"):
        debugger(texts, [*listed[:2], None], audio=audio)


def test_a_text_that_is_far_too_long_is_not_blamed_on_the_model():
    assert [finding.code for finding in debugger("a " * 900).examined.findings] == ["too-short"]


def test_what_each_word_and_suspect_plays():
    scene = scene_of(debugger(audio=CLIP.audio, frame_seconds=0.02).examined)
    words = {word.text: word for word in scene.words}
    assert list(words) == ["He", "was", "NOT", "an", "ill", "disposed", "old", "man."]
    assert words["ill"].sound == (words["ill"].start - 3, words["disposed"].start)
    assert words["was"].sound[1] == words["NOT"].start
    assert words["NOT"].sound == scene.suspects[1].sound == (27, words["an"].start)
    assert words["old"].sound == scene.suspects[0].sound == (104, 120)


def test_a_chapter_marks_what_was_not_read_not_written_and_not_checked():
    chapter = samples.chapter()
    view = debugger(chapter.text, chapter.emissions, audio=chapter.audio)
    words = scene_of(view.examined).words
    marks = {word.text: word.mark for word in words}
    assert marks["village"] == "unread"
    assert marks["1984,"] == "unchecked"
    assert marks["END OF CHAPTER ONE"] == "missing"
    for field in ("start", "end", "text_start"):  # The browser bisects them.
        places = [getattr(word, field) for word in words]
        assert places == sorted(places), field


@pytest.mark.parametrize("layer", ["posterior", "alpha", "beta", "gradient"])
def test_the_cells_are_the_lattices(layer):
    alignment = debugger().examined.alignment
    found = ctc.lattice(alignment.log_probs, alignment.transcript.labels)
    gradient = np.exp(alignment.log_probs) - found.class_posterior(len(CLIP.vocab))
    expected = {
        "posterior": found.posterior,
        "alpha": found.log_alpha - found.log_alpha.max(1, keepdims=True),
        "beta": found.log_beta - found.log_beta.max(1, keepdims=True),
        "gradient": gradient[:, found.states],
    }[layer]
    expected = np.where(np.isfinite(found.log_alpha + found.log_beta), expected, np.nan)
    cells = parts.cells_of(alignment, range(149), layer)
    np.testing.assert_allclose(
        cells.values, expected, atol=0.51 / 10 ** parts.LAYERS[layer].decimals
    )


def test_a_long_items_cells_match_its_whole_lattice():
    alignment = debugger(f"{WRONG} " * 25, np.tile(CLIP.emissions, (25, 1))).examined.alignment
    whole = ctc.lattice(alignment.log_probs, alignment.transcript.labels).posterior
    assert whole.size > parts._WHOLE_CELLS
    cells = parts.cells_of(alignment, range(1024, 1280), "posterior")
    states = cells.first_states[:, None] + np.arange(cells.width)
    expected = np.take_along_axis(whole[1024:1280], states, 1)
    np.testing.assert_allclose(cells.values, expected, atol=1e-3)


def test_sound_is_sent_in_parts_and_never_clipped():
    loud = np.tile(CLIP.audio.samples, 40) * 20
    view = debugger(f"{WRONG} " * 40, np.tile(CLIP.emissions, (40, 1)), audio=loud)
    assert len(view.widget.shown) < loud.nbytes / 10
    sent, _ = soundfile.read(io.BytesIO(parts.part_of(view.examined, "sound/1").encoded))
    np.testing.assert_allclose(sent, loud[80_000:160_000] / np.abs(loud).max(), atol=1e-4)


def test_a_request_about_an_older_scene_is_refused():
    view, request = debugger(audio=CLIP.audio), {"ask": "accept", "suspect": 0, "revision": 0}
    view._answer(request)
    with pytest.raises(ValueError, match="changed meanwhile"):
        view._answer(request)
    assert view.examined.text == "He was an ill disposed young man."
    assert (
        view._answer({"ask": "sound", "name": "sound/0", "item": 0, "revision": 0}).rate == 16_000
    )


def test_an_image_comes_as_a_file_or_as_any_models_input():
    path = samples.printed().image
    grey = np.asarray(Image.open(path))
    expected = np.asarray(read_image(path)).astype(int)
    channels_first = np.stack([grey / 127.5 - 1] * 3)
    deep = Image.fromarray(grey.astype(np.uint16) * 257)
    for image in (str(path), Image.open(path), grey, grey[..., None], channels_first, deep):
        assert np.abs(np.asarray(read_image(image)) - expected).max() <= 1
    with pytest.raises(ValueError, match="cannot be read as a line's image"):
        read_image(samples.FOLDER / "CREDITS.md")
    with pytest.raises(ValueError, match="image has 1 items"):
        debugger([WRONG] * 2, [CLIP.emissions] * 2, image=path)


def test_stacked_images_lose_their_padding():
    emissions, images = np.stack([CLIP.emissions] * 2), np.zeros((2, 1, 32, 596))
    view = debugger(["he was", RIGHT], emissions, image=images, input_lengths=[30, 149])
    assert [view.set(item=n).examined.image.width for n in (0, 1)] == [120, 596]


VIEWS = {
    "speech": lambda: debugger(audio=CLIP.audio),
    "one frame": lambda: workbook.debug_ctc([[0.1, 0.9]], [1]),
    "no text": lambda: debugger(""),
    "wildcard": lambda: debugger("he * man $x_{"),
    "no alignment": lambda: debugger(UNSPELLABLE),
    "two minutes": lambda: debugger(f"{WRONG} " * 40, np.tile(CLIP.emissions, (40, 1))),
}


@pytest.mark.parametrize("name", VIEWS)
def test_every_layer_and_zoom_has_a_picture_and_a_page(name, tmp_path):
    view = VIEWS[name]()
    for layer, zoom in zip(parts.LAYERS, (5, 10**6, 40, 150, 600), strict=True):
        assert Image.open(io.BytesIO(view.set(layer=layer, zoom=zoom).png)).width > 900
    view.save(tmp_path / "page.html")
    assert 'id="0/emissions/0"' in (tmp_path / "page.html").read_text("utf-8")
    assert view._repr_mimebundle_().keys() == {
        "application/vnd.jupyter.widget-view+json",
        "image/png",
        "text/plain",
    }


def test_a_picture_finds_a_font_or_says_that_it_has_none(monkeypatch):
    def texts_for(text):
        figure = Figure()
        figure.text(0, 0, text)
        fonts.choose_fonts(figure)
        return figure.texts

    (text,) = texts_for("a ℊ")  # Matplotlib has this letter, but not in its usual font.
    assert len(text.get_fontfamily()) == 2
    monkeypatch.setattr(fonts, "_family_with", lambda char: None)
    assert "No installed font" in texts_for("华")[1].get_text()


def test_a_page_that_no_browser_would_open_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(page, "MAX_SAMPLES", 1000)
    with pytest.raises(ValueError, match="a page holds 1,000 samples"):
        debugger(audio=CLIP.audio).save(tmp_path / "page.html")
    assert not list(tmp_path.iterdir())


def test_a_long_page_takes_under_30_mb_an_hour(rng, tmp_path, monkeypatch):
    monkeypatch.setattr(page, "_FULL_SHARE", 0)
    monkeypatch.setattr(parts, "_BAND_CELLS", 0)  # As narrow as an hour's.
    emissions, audio = np.tile(OTHER.emissions, (20, 1)), np.tile(OTHER.audio.samples, 20)
    noisy = emissions + rng.normal(0, 0.5, emissions.shape)
    debugger(f"{OTHER.text} " * 20, noisy, audio=audio).save(tmp_path / "page.html")
    stored = re.findall('octet-stream"[^<]*', (tmp_path / "page.html").read_text("utf-8"))
    assert sum(map(len, stored)) * 3600 / (20 * OTHER.audio.seconds) < 30e6


def test_the_command_line_takes_an_image(tmp_path):
    line, heights = samples.printed(), []
    command = ["align", samples.FOLDER / "chinese.npz", "--vocab", line.vocab, "-o"]
    for options in ([], ["--image", line.image]):
        assert main(list(map(str, [*command, tmp_path / "out.png", *options]))) == 0
        heights.append(Image.open(tmp_path / "out.png").height)
    assert heights[1] > heights[0] + 50


def test_two_runs_report_the_loss_and_the_moved_words():
    def compared(second):
        return workbook.compare_runs(CLIP.emissions, second, CLIP.text, vocab=CLIP.vocab)

    same, later = compared(CLIP.emissions.astype("f2")), compared(np.roll(CLIP.emissions, 1, 0))
    assert same.summary == "first -> second: loss 0.03 -> 0.03 (+0.00); 0 of 8 words moved"
    assert "8 of 8 words moved" in later.summary
    assert len({later.set(frame=f, zoom=z).png for f, z in ((0, 5), (148, 5), (0, 149))}) == 3
    assert later.problem is None
