"""The debugger under real pointer and key events in Chromium: saved, and live in JupyterLab."""

import codecs
import json
import re

import nbformat
import numpy as np
import pytest
import soundfile
import srt
import test_browser as browser
import test_cleaning as cleaning
from playwright.sync_api import expect

from npuops import ctc, samples, workbook
from npuops.cli import main
from npuops.workbook.debugger import page as saved_page

import planted

page, lab = browser.page, browser.lab

CLIP, OTHER = samples.speech("austen_0880"), samples.speech("austen_0890")
WRONG, RIGHT = "He was an ill disposed old man.", "He was not an ill disposed young man."
GUTTER = 60  # Pixels to the left of the first frame.
ROWS = {"all": 10, "audio": 50, "words": 100, "cells": 330}  # Pixels down, where there is sound.

# Notes the samples that reach the sound card, and the text that reaches the canvas.
SPY = """
window.played = [];
const start = AudioBufferSourceNode.prototype.start;
AudioBufferSourceNode.prototype.start = function (when, offset, duration) {
  const at = (seconds) => Math.round(seconds * this.buffer.sampleRate);
  const samples = this.buffer.getChannelData(0).slice(at(offset), at(offset) + at(duration));
  played.push({ when: at(when), samples: [...samples] });
  start.call(this, when, offset, duration);
};
const pen = CanvasRenderingContext2D.prototype, { clearRect, fillText } = pen;
pen.clearRect = function (...rest) { window.drawn = []; clearRect.apply(this, rest); };
pen.fillText = function (...rest) { window.drawn?.push(rest[0]); fillText.apply(this, rest); };
"""


class User:
    """Someone at a debugger."""

    def __init__(self, page):
        self.page, self.root = page, page.locator(".npuops-debugger")
        self.canvas, self.text, self.tip = map(self.root.locator, ("canvas", ".text", ".tip"))
        self.suspects, self.selected = map(self.root.locator, (".suspects li", ".word.selected"))
        self.press = page.keyboard.press

    def word(self, text):
        return self.text.get_by_text(text, exact=True).first

    def button(self, name):
        return self.root.get_by_role("button", name=name, exact=True).first

    def place(self, share, row):
        box = self.canvas.bounding_box()
        return box["x"] + GUTTER + share * (box["width"] - GUTTER - 1), box["y"] + ROWS[row]

    def frame_at(self, share):
        self.page.mouse.move(*self.place(share, "audio"))
        self.drawn()
        return int(re.match(r"Frame (\d+)", self.tip.inner_text())[1])

    def drawn(self):
        """The texts on the canvas, once it has caught up."""
        wait = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
        self.page.evaluate(wait)
        return self.page.evaluate("drawn")

    def hears(self, audio, first, last, parts=1):
        """Assert that just the sound from one frame to another was played, without a break."""
        self.page.wait_for_function(f"() => played.length >= {parts}")
        played = self.page.evaluate("played.splice(0)")
        heard = np.concatenate([part["samples"] for part in played])
        np.testing.assert_allclose(heard, audio.between(first * 0.02, last * 0.02), atol=1e-4)
        assert played[-1]["when"] - played[0]["when"] == len(heard) - len(played[-1]["samples"])

    def saves(self, what):
        with self.page.expect_download() as download:
            self.button(f"Save {what}").click()
        return download.value.path().read_bytes()

    def retypes(self, word, typed):
        self.word(word).dblclick()
        self.page.keyboard.insert_text(typed)
        self.press("Enter")
        expect(self.root.locator("input")).to_have_count(0)


def speech(text=WRONG, clip=CLIP):
    options = {"vocab": clip.vocab, "audio": clip.audio, "frame_seconds": 0.02}
    return workbook.debug_ctc(clip.emissions, text, **options)


def simulated(rng, said, typed):
    vocab = ["<pad>", *sorted(set(said + typed))]
    logits = planted.simulated(rng, [vocab.index(char) for char in said], len(vocab))
    return workbook.debug_ctc(logits, typed, vocab=vocab, frame_seconds=0.02)


@pytest.fixture(autouse=True)
def _spied_on_and_without_errors(page):
    errors = []
    page.add_init_script(SPY)
    page.on("dialog", lambda dialog: dialog.accept())  # The warning about unsaved edits.
    page.on("pageerror", lambda error: errors.append(error.stack))
    yield
    # The debugger's module runs from a blob or a file. JupyterLab's own errors are not its concern.
    assert not [stack for stack in errors if re.search("blob:|file:", stack)]


@pytest.fixture
def saved(page, tmp_path):
    """Opens a debugger's saved page, which must load nothing."""
    requests, path = [], tmp_path / "page.html"
    page.on("request", lambda request: requests.append(request.url))

    def opened(view):
        view.save(path)
        page.goto(path.as_uri())
        expect(page.locator(".headline")).not_to_be_empty()
        return User(page)

    yield opened
    assert set(requests) == {path.as_uri()}


@pytest.fixture
def live(page, lab, tmp_path):
    """Runs cells in JupyterLab, with `clip` and `options` at hand."""
    start = (
        "import numpy as np; from npuops import samples, workbook; clip = samples.speech()\n"
        "options = dict(vocab=clip.vocab, frame_seconds=0.02)"
    )

    def opened(*cells):
        notebook = nbformat.v4.new_notebook(
            cells=[*map(nbformat.v4.new_code_cell, [start, *cells])]
        )
        notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
        nbformat.write(notebook, tmp_path / "lessons" / "mine.ipynb")
        page.goto(lab.replace("00_start", "mine"))
        browser.run_all(page)
        expect(page.locator(".headline")).not_to_be_empty(timeout=browser.PATIENCE)
        return User(page)

    return opened


def listens_and_corrects(user):
    """What the page and the widget both do, on WRONG."""
    user.word("disposed").click()
    user.hears(CLIP.audio, 73, 110)
    user.page.mouse.click(*user.place(71 / 149, "words"))
    expect(user.selected).to_have_text("ill")
    user.hears(CLIP.audio, 65, 76)
    user.root.locator(".word.missing").click()
    user.hears(CLIP.audio, 27, 62)  # The gap, and not the next word.

    user.button("Accept").dblclick(delay=120)
    expect(user.text).to_have_text("He was an ill disposed young man.")
    expect(user.suspects).to_have_text([re.compile("wrong.*insert NOT")])
    user.press("l")
    user.hears(CLIP.audio, 27, 62)  # What is now on offer.

    user.word("ill").dblclick()
    user.page.keyboard.type("all")
    user.button("Accept").click()
    expect(user.root.get_by_role("alert")).to_contain_text("First apply your typing")
    expect(user.root.locator("input")).to_have_value("all")
    user.press("Escape")
    user.button("Dismiss").click()
    expect(user.suspects).to_have_count(0)
    user.press("u")
    expect(user.suspects).to_have_count(1)
    user.press("a")
    expect(user.text).to_have_text(RIGHT)
    assert user.saves(".txt") == RIGHT.encode()
    assert [cue.content for cue in srt.parse(user.saves(".srt").decode())] == [RIGHT]

    user.retypes("man.", "man!")
    expect(user.text).to_have_text(RIGHT.replace(".", "!"))
    user.button("Undo").click()
    expect(user.text).to_have_text(RIGHT)


def test_the_page_listens_and_corrects(saved):
    user = saved(speech())
    listens_and_corrects(user)
    expect(user.root).to_contain_text("2 edits made here")


def test_the_widget_listens_corrects_realigns_and_survives_a_reload(live, page):
    user = live(f"workbook.debug_ctc(clip.emissions, {WRONG!r}, audio=clip.audio, **options)")
    listens_and_corrects(user)
    expect(user.root).to_contain_text("The model agrees with every word")
    expect(page.locator(".jp-Cell")).to_have_count(2)  # JupyterLab took no A for its own.

    user.button("Edit text").click()
    user.root.locator("textarea").fill("4242 2424")
    user.press("Control+Enter")
    expect(user.root).to_contain_text("Cannot align")
    assert user.saves(".txt") == b"4242 2424"
    user.press("u")
    user.word("young").click()
    with page.expect_response(lambda r: r.request.method == "PUT" and "/contents/" in r.url):
        user.press("Control+s")  # The notebook's own shortcut still works from here.
    user.press("a")
    expect(page.locator(".jp-Cell")).to_have_count(2)

    paper = "canvas => canvas.toDataURL()"
    user.page.mouse.move(0, 0)
    expect(user.button("Play")).to_be_visible()
    user.drawn()
    light = user.canvas.evaluate(paper)
    page.get_by_role("menuitem", name="Settings", exact=True).click()
    page.locator(".lm-Menu").get_by_text("Theme", exact=True).click()
    page.get_by_text("JupyterLab Dark", exact=True).click()
    page.wait_for_function(
        "light => document.querySelector('.npuops-debugger canvas').toDataURL() != light", arg=light
    )

    with page.expect_response(lambda r: r.request.method == "PUT" and "/contents/" in r.url):
        browser.choose(page, "File", "docmanager:save")
    page.reload()
    expect(user.selected).to_have_text("young", timeout=browser.PATIENCE)
    user.drawn()
    assert page.evaluate("played") == []

    browser.save_restart_and_reload(page)
    expect(page.locator(".npuops-still img")).to_be_visible(timeout=browser.PATIENCE)


def test_the_widget_and_python_follow_each_other_through_a_batch(live, page):
    user = live(
        "broken = clip.emissions.copy(); broken[7] = np.nan\n"
        "long = np.tile(clip.emissions, (100, 1))\n"
        f"texts = [{RIGHT + ' '!r} * 100, 'Broken text', {WRONG!r}]\n"
        "view = workbook.debug_ctc([long, broken, clip.emissions], texts, **options)\nview",
        "print(view.item, view.view.layer, round(view.view.span))",
        "view.set(item=2, zoom=20, layer='beta');",
    )
    rows = user.root.locator("tbody tr")
    expect(rows.locator("td:first-child")).to_have_text(["1", "2", "0"])
    expect(user.button("beta")).to_have_attribute("aria-pressed", "true")
    user.button("Accept").click()
    expect(rows.nth(1)).not_to_contain_text("YOUNG")

    rows.first.click()
    expect(user.text).to_have_text("Broken text")
    expect(user.canvas).to_be_hidden()
    expect(user.suspects).to_have_count(0)

    rows.last.click()
    expect(user.root).to_contain_text("800 words")
    page.mouse.click(*user.place(0.5, "all"))
    user.button("alpha").click()
    user.press("-")
    page.mouse.move(*user.place(0.5, "cells"))
    expect(user.tip).to_contain_text(re.compile(r"Frame 74\d\d.*State \d+, .: alpha -?\d"))
    page.wait_for_timeout(500)  # Python hears of the view once it has settled.
    page.locator(".jp-Cell .cm-content").nth(2).click()
    user.press("Control+Enter")
    expect(page.get_by_text("0 alpha 330")).to_be_visible()


def test_wheel_drag_and_overview_move_the_view(saved, page):
    user = saved(speech(samples.chapter().text, samples.chapter()).set(frame=900, zoom=200))
    assert (user.frame_at(0.001), user.frame_at(0.251)) == (800, 850)
    page.mouse.wheel(0, -300)
    user.drawn()
    assert (user.frame_at(0.251), user.frame_at(0.751)) == (850, 900)

    page.mouse.down()
    page.mouse.move(*user.place(0.251, "audio"), steps=5)
    page.mouse.up()
    assert user.frame_at(0.251) == 900
    assert page.evaluate("played") == []

    page.mouse.click(*user.place(1750 / 1830, "all"))
    assert user.frame_at(0.5) == pytest.approx(1750, abs=2)
    assert "END OF CHAPTER ONE" in user.drawn()
    expect(user.root.locator(".word.missing").last).to_be_in_viewport()
    user.press("0")
    assert user.frame_at(0.5) == pytest.approx(915, abs=1)


def test_keys_step_through_words_and_suspects(saved):
    user = saved(speech())
    user.word("ill").click()
    for key, word in [("Right", "disposed"), ("Left", "ill"), ("Down", "old"), ("Right", "man.")]:
        user.press(f"Arrow{key}")
        expect(user.selected).to_have_text(word)
    user.press("a")  # No suspect is selected.
    expect(user.suspects).to_have_count(2)
    user.press("ArrowUp")
    expect(user.root.locator("li.selected")).to_contain_text("insert NOT")


def test_space_plays_on_across_parts_with_a_playhead(saved, page):
    user = saved(speech(OTHER.text, OTHER))
    page.mouse.click(*user.place(0.99, "all"))
    frame = user.frame_at(0.6)
    page.mouse.click(*user.place(0.6, "audio"))
    user.press("Space")
    expect(user.root.locator(".word.playing")).to_have_text("DISPOSED")
    user.hears(OTHER.audio, frame, 264, parts=2)
    expect(user.button("Play")).to_be_visible()


def test_hovering_tells_the_classes_and_the_cells_value(saved, page):
    view = speech()
    user, alignment = saved(view), view.examined.alignment
    assert user.frame_at(107.5 / 149) == 107
    expect(user.tip).to_contain_text(f"Y {np.exp(alignment.log_probs[107].max()):.3f}, ")
    expect(user.tip).to_contain_text(f"at a regret of {alignment.regret[107]:.1f}")

    user.button("alpha").click()
    page.mouse.move(*user.place(70.5 / 149, "cells"))
    expect(user.tip).to_contain_text("alpha")
    state, value = re.search(r"State (\d+), .: alpha (\S+)", user.tip.inner_text()).groups()
    alpha = ctc.lattice(alignment.log_probs, alignment.transcript.labels).log_alpha[70]
    assert float(value) == pytest.approx(alpha[int(state)] - alpha.max(), abs=0.06)

    before = user.drawn()
    user.button("emissions").click()
    assert user.drawn().count("Y") == before.count("Y") + 1  # It has a row now.


def test_a_disputed_class_gets_a_row_among_many(saved, rng):
    said = "the quick brown fox jumps over the lazy dog"
    user = saved(simulated(rng, said, said.replace("z", "7")))
    before = user.drawn()
    user.button("emissions").click()
    after = user.drawn()
    assert [after.count(sign) - before.count(sign) for sign in "z7"] == [1, 1]


def test_an_image_has_a_strip_and_nothing_has_none(saved):
    line = samples.printed()
    for image, strips in ((None, set()), (line.image, {"image"})):
        typed = line.text.replace("气", "猫")
        user = saved(workbook.debug_ctc(line.emissions, typed, vocab=line.vocab, image=image))
        assert {"image", "audio"} & set(user.drawn()) == strips
        expect(user.button("Play")).to_be_hidden()
    user.button("Accept").click()
    expect(user.text).to_have_text(line.text)


def test_arabic_runs_from_right_to_left(saved, rng):
    text = "ذهب الولد إلى المدرسة"
    user = saved(simulated(rng, text, text))
    lefts = [user.word(word).bounding_box()["x"] for word in text.split()]
    assert lefts == sorted(lefts, reverse=True)


def test_text_stays_text_and_the_pages_subtitles_are_pythons(saved, rng, tmp_path):
    text = '𝒳 <script> <b>x</b> $x_ --> &amp; {\\an8}é "a,b" old'
    view = simulated(rng, text, text)
    user = saved(view)
    expect(user.text).to_have_text(text)
    for suffix in (".srt", ".vtt"):
        view.save(tmp_path / f"out{suffix}")
        assert user.saves(suffix) == (tmp_path / f"out{suffix}").read_bytes()
    user.retypes("old", "<img src=x>")  # The first letter is two units long in JavaScript.
    assert user.saves(".txt").decode() == text.replace("old", "<img src=x>")


def test_the_page_corrects_a_chapter_as_python_does(saved, tmp_path):
    chapter, path = samples.chapter(), tmp_path / "chapter.txt"
    path.write_bytes(codecs.BOM_UTF16_LE + chapter.text.replace("\n", "\r\n").encode("utf-16-le"))
    view = speech(path, chapter)
    user, edits = saved(view), view.examined.suspects
    for left in reversed(range(len(edits))):
        user.button("Accept").click()
        expect(user.suspects).to_have_count(left)
    corrected = view.examined.review.apply(*edits)
    assert user.saves(".txt") == codecs.BOM_UTF16_LE + corrected.encode("utf-16-le")

    view.set(text=corrected).save(tmp_path / "realigned.srt")
    ours, theirs = (
        list(srt.parse(text))
        for text in (user.saves(".srt").decode(), (tmp_path / "realigned.srt").read_text())
    )
    assert " ".join(c.content for c in ours) == " ".join(c.content for c in theirs)
    for a, b in ((ours[0], theirs[0]), (ours[-1], theirs[-1])):
        assert abs(a.start - b.start).total_seconds() < 0.1


def test_a_batchs_page_keeps_each_items_edits(saved):
    emissions = [CLIP.emissions, CLIP.emissions[:20], CLIP.emissions * np.nan]
    user = saved(workbook.debug_ctc(emissions, [WRONG, RIGHT, "NaN"], vocab=CLIP.vocab))
    rows = user.root.locator("tbody tr")
    expect(user.root.locator(".warnings")).to_contain_text("too-short")
    rows.last.click()
    user.button("Accept").click()
    user.press("[")
    expect(user.text).to_have_text("NaN")
    user.press("]")
    expect(user.text).to_have_text("He was an ill disposed young man.")


def test_the_page_follows_the_theme_and_fits_a_phone(saved, page):
    user = saved(speech())
    ink = "c => c.getContext('2d').getImageData(0, 90, 50, 20).data.filter((_, i) => i % 4 == 0)"
    assert max(user.canvas.evaluate(ink)) == 0
    page.emulate_media(color_scheme="dark")
    page.set_viewport_size({"width": 390, "height": 700})
    expect(user.canvas).to_have_js_property("width", 362)
    user.drawn()
    assert max(user.canvas.evaluate(ink)) == 255
    assert page.evaluate("document.documentElement.scrollWidth") == 390


SAID = OTHER.text.lower()
FAULTY = {
    "a": WRONG,
    "b": SAID.replace("cold", "warm").replace("selfish", "selfizh"),
    "c": RIGHT,
    "d": RIGHT.replace("was", "waz"),
    "e": RIGHT.replace("disposed", "dispozed"),
}
CLEAN = dict.fromkeys("abcde", RIGHT) | {"b": SAID, "f": CLIP.text}


def manifest_of(texts):
    """NeMo's form, as Windows saves it. Item f has emissions, and at first no entry."""
    rows = (
        {"audio_filepath": f"wavs/{name}.wav", "𝒳": 1, "text": text}
        if name != "f"
        else {"audio_filepath": name, "text": text}
        for name, text in texts.items()
    )
    return (
        "\ufeff" + "".join(json.dumps(row, ensure_ascii=False) + "\r\n" for row in rows)
    ).encode()


@pytest.fixture
def corpus(tmp_path):
    """A corpus's folder. Item a lacks its audio."""
    for name in ("logits", "wavs"):
        (tmp_path / name).mkdir()
    for name in CLEAN:
        clip = OTHER if name == "b" else CLIP
        np.save(tmp_path / f"logits/{name}.npy", clip.emissions)
        if name != "a":
            soundfile.write(tmp_path / f"wavs/{name}.wav", clip.audio.samples, clip.audio.rate)
    (tmp_path / "manifest.jsonl").write_bytes(manifest_of(FAULTY))
    (tmp_path / "vocab.json").write_text(json.dumps(CLIP.vocab))
    return tmp_path


def marks(user, name):
    return user.root.locator("tbody tr", has_text=f"wavs/{name}.wav").locator(".marks")


def cleans_the_corpus(user):
    """The whole job, as the page and the widget both do it."""
    group, selected = user.root.locator(".groups li"), user.root.locator("tr.selected")
    expect(group).to_contain_text(re.compile("3× z.* → s, within words"))
    user.button("Dismiss all").click()
    expect(marks(user, "d")).to_have_text("done")
    user.press("u")
    expect(marks(user, "d")).to_have_text("")
    user.button("Accept all").click()
    expect(marks(user, "d")).to_have_text("edited, done")
    expect(marks(user, "b")).to_have_text("edited")
    expect(group).to_have_count(0)

    user.button("Edit text").click()  # The item that has no transcript is the first.
    user.page.keyboard.type(CLIP.text)
    user.press("Control+Enter")
    expect(user.root.locator("textarea")).to_have_count(0)
    expect(user.suspects).to_have_count(0)
    for name, count in (("a", 2), ("b", 1)):
        user.press("n")
        expect(selected).to_contain_text(f"wavs/{name}.wav")
        if name == "b":
            user.page.wait_for_function("() => played.length")
        else:
            expect(user.root).to_contain_text("Shown without its audio")
        for left in reversed(range(count)):
            user.press("a")
            expect(user.root.locator(".suspects li.selected")).to_have_count(min(left, 1))
            expect(user.root).not_to_have_class(re.compile("busy"))
        expect(marks(user, name)).to_have_text("edited, done")
    expect(marks(user, "c")).to_have_text("")
    expect(user.button("Next")).to_be_disabled()
    assert user.saves("all transcripts") == manifest_of(CLEAN)


def review_page(corpus):
    files = [corpus / name for name in ("logits", "manifest.jsonl", "vocab.json", "page.html")]
    assert main(list(map(str, ["review", *files[:2], "--vocab", files[2], "-o", files[3]]))) == 1
    return files[3].as_uri()


def test_a_corpus_is_cleaned_on_the_commands_page(corpus, page):
    page.goto(review_page(corpus))
    cleans_the_corpus(user := User(page))
    page.reload()
    expect(marks(user, "a")).to_have_text("edited, done")
    assert user.saves("all transcripts") == manifest_of(CLEAN)


def test_a_corpus_is_cleaned_in_jupyter_and_outlives_its_kernel(corpus, live, page):
    user = live(
        f"from pathlib import Path; corpus = Path({str(corpus)!r})\n"
        "workbook.debug_ctc(corpus / 'logits', corpus / 'manifest.jsonl', **options)"
    )
    cleans_the_corpus(user)
    user.word("disposed").dblclick()
    page.keyboard.type("disposed!")
    browser.choose(page, "Kernel", "kernelmenu:restart")
    # Wait for the restart: a server that is stopped during one leaves the new kernel running.
    with page.expect_response(lambda r: "/restart" in r.url, timeout=browser.PATIENCE):
        page.locator(".jp-Dialog .jp-mod-accept").click()
    expect(user.root).to_contain_text("The kernel has stopped", timeout=browser.PATIENCE)
    user.root.locator("input").press("Enter")
    assert user.saves(".txt").decode() == f"{SAID}!"
    assert user.saves("all transcripts") == manifest_of(CLEAN | {"b": f"{SAID}!"})


def test_the_text_is_saved_after_the_kernel_is_shut_down(live, page):
    user = live(f"workbook.debug_ctc(clip.emissions, {WRONG!r}, **options)")
    user.button("Accept").click()
    expect(user.root).to_contain_text("1 edit would")
    browser.choose(page, "Kernel", "kernelmenu:shutdown")
    expect(page.get_by_text("No Kernel").first).to_be_visible()
    user.button("Accept").click()
    expect(user.root).to_contain_text("The kernel has stopped")
    user.button("Accept").click()
    assert user.saves(".txt") == RIGHT.encode()


def test_a_reload_keeps_edits_dismissals_and_typing(saved, page):
    user = saved(speech())
    user.button("Accept").click()
    user.button("Dismiss").click()
    subtitles = user.saves(".srt")
    user.word("ill").dblclick()
    page.keyboard.type("all")
    page.reload()
    expect(user.root.locator("input")).to_have_value("all")
    user.press("Escape")
    expect(user.text).to_have_text("He was an ill disposed young man.")
    expect(user.suspects).to_have_count(0)
    assert user.saves(".srt") == subtitles
    user.press("u")
    page.reload()
    expect(user.suspects).to_have_count(1)
    expect(user.root.locator("input")).to_have_count(0)


def test_a_page_warns_before_unsaved_edits_are_left(saved, page):
    user, dialogs = saved(speech()), []
    page.on("dialog", lambda dialog: dialogs.append(dialog.type))
    user.button("Accept").click()
    user.saves(".srt")
    page.reload()
    user.saves(".txt")
    page.reload()
    assert dialogs == ["beforeunload"]


def test_a_group_reaches_the_items_that_a_page_does_not_show(corpus, page, monkeypatch):
    monkeypatch.setattr(saved_page, "MAX_PAGE_ITEMS", 2)
    page.goto(review_page(corpus))
    user = User(page)
    expect(user.root.locator("tbody tr")).to_have_count(2)
    user.button("Accept all").click()
    expect(user.root).to_contain_text("3 edited")
    expected = {name: text.replace("z", "s") for name, text in FAULTY.items()}
    assert user.saves("all transcripts") == manifest_of(expected)


@pytest.mark.parametrize("kind", ["windows", "common voice", "lj speech", "no header", "mapping"])
def test_the_page_writes_a_manifest_as_python_does(kind, corpus, saved):
    (name, layout), typed = cleaning.MANIFESTS[kind], 'He, "𝒳" |\nwas\tnot'
    (corpus / name).write_bytes(layout({"a": "é𝒳 he", "c": RIGHT}).encode("utf-16-le"))
    view = workbook.debug_ctc(corpus / "logits", corpus / name, vocab=CLIP.vocab)
    user = saved(view)
    for row in (view.corpus.items[0], next(one for one in view.corpus.items if one.index == 1)):
        user.root.locator("tbody tr").nth(view.corpus.items.index(row)).click()
        expect(user.root.locator("tr.selected bdi")).to_have_text(row.name)
        user.button("Edit text").click()
        user.root.locator("textarea").fill(typed)
        user.press("Control+Enter")
        expect(user.root.locator("tr.selected")).to_contain_text("edited")
        view.set(item=row.index, text=typed)
    view.save_transcripts(corpus / "out")
    assert user.saves("all transcripts") == (corpus / "out").read_bytes()


def test_two_tabs_of_a_page_share_their_edits(page, tmp_path):
    speech().save(path := tmp_path / "page.html")
    context = page.context.browser.new_context()
    first, second = (User(context.new_page()) for _ in range(2))
    for user in (first, second):
        user.page.goto(path.as_uri())
        expect(user.suspects).to_have_count(2)
    first.button("Accept").click()
    expect(second.suspects).to_have_count(1)
    second.button("Accept").click()
    expect(first.text).to_have_text(RIGHT)


def test_a_long_suggestion_is_shown_whole(saved):
    user = saved(workbook.debug_ctc(np.r_[OTHER.emissions, CLIP.emissions], "", vocab=CLIP.vocab))
    expect(user.suspects).to_contain_text(f"{OTHER.text} {CLIP.text}")


def test_compressed_sound_keeps_its_times(saved, page, monkeypatch):
    monkeypatch.setattr(saved_page, "_FULL_SHARE", 0)
    doubled = CLIP.audio.samples.repeat(2), 32_000
    view = workbook.debug_ctc(
        CLIP.emissions, RIGHT, vocab=CLIP.vocab, audio=doubled, frame_seconds=0.02
    )
    saved(view).word("disposed").click()
    page.wait_for_function("() => played.length")
    heard = page.evaluate("played[0].samples")
    assert np.corrcoef(heard, CLIP.audio.between(73 * 0.02, 107 * 0.02))[0, 1] > 0.9
