"""Cleaning a corpus from Python and the command line: a manifest in, the corrected one out."""

import csv
import json
import re
from pathlib import Path

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from npuops import ctc, samples, workbook
from npuops._util.names import pair_names
from npuops.cli import main
from npuops.ctc.io.transcripts_file import read_transcripts_file

import planted

CLIP, OTHER = samples.speech("austen_0880"), samples.speech("austen_0890")
WRONG, RIGHT = 'He was not, "an ill" disposed old man.', 'He was not, "an ill" disposed young man.'
FINE = "Unless to be rather cold hearted and rather selfish is to be ill disposed"
VOCAB = {"vocab": CLIP.vocab}


def quoted(text):
    return '"' + text.replace('"', '""') + '"'


def lines(pattern, quote=str, head="", tail="", joint=""):
    """A manifest's layout, as a function of the texts by id."""
    return lambda texts: (
        head + joint.join(pattern.format(name, quote(t)) for name, t in texts.items()) + tail
    )


def as_json(pattern, **around):
    return lines("{{" + pattern + "}}\n", json.dumps, **around)


MANIFESTS = {
    "kaldi": ("text", lines("{}  {} \n\n")),
    "windows": ("text.txt", lines("{}\t{}\r\n", head="\ufeff")),
    "paddleocr": ("rec_gt.txt", lines("my lines/{}.png\t{}\n")),
    "nemo": ("m.json", as_json('"audio_filepath": "wavs/{}.wav",  "duration": 3.10, "text":{}')),
    "funasr": ("m.jsonl", as_json('"key": "{0}", "source": "wavs/{0}.wav", "target": {1}')),
    "datasets": (
        "m.jsonl",
        as_json('"audio": {{"path": "wavs/{}.wav"}}, "n": "\\u00e9", "text": {}'),
    ),
    "list": ("m.json", as_json('"text": {1}, "id": "{0}"', head="[\n", joint=",", tail="]\n")),
    "mapping": ("m.json", lines('"{}" : {}', json.dumps, "{\n", "\n}", ",\n")),
    "speechbrain": ("m.json", lines('"{}": {{"wrd": {}, "n": [1]}}', json.dumps, "{", "}", ", ")),
    "common voice": ("a.tsv", lines("x\t{}.mp3\t{}\t2\n", head="client_id\tpath\tsentence\tup\n")),
    "lj speech": ("metadata.csv", lines("{0}|{1}|{1}\n")),
    "audiofolder": (
        "metadata.csv",
        lines("wavs/{}.wav,{}\r\n", quoted, "file_name,transcription\r\n"),
    ),
    "no header": ("a.csv", lines("{},{},spk1\n", quoted)),
    "spreadsheet": (
        "a.csv",
        lines("7;{};{}\n", quoted, "Mine;;\n\nSpeaker;ID;Transcript\n", ";;\n"),
    ),
    "text first": ("a.csv", lines("{1}, {0}\n", quoted, "text, id\n")),
}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("logits", "wavs"):
        Path(name).mkdir()
    for name, clip in {"u0": CLIP, "u1": OTHER, "u2": CLIP}.items():
        np.save(f"logits/{name}.npy", clip.emissions)
        soundfile.write(f"wavs/{name}.wav", clip.audio.samples, clip.audio.rate)
    Path("vocab.json").write_text(json.dumps(CLIP.vocab))
    return Path("logits")


def written(name, content, encoding="utf-8"):
    Path(name).write_bytes(content.encode(encoding))
    return Path(name)


def texts_in(path):
    return [(entry.name, entry.text) for entry in read_transcripts_file(path).entries]


@pytest.mark.parametrize("kind", MANIFESTS)
def test_a_manifest_comes_back_with_only_the_texts_changed(kind, folder):
    name, layout = MANIFESTS[kind]
    manifest = written(name, layout({"u2": WRONG, "u1": FINE, "u0": WRONG}))
    view = workbook.debug_ctc(folder, manifest, **VOCAB)
    view.save_transcripts("same")
    assert Path("same").read_bytes() == manifest.read_bytes()
    view.accept().next_suspect().accept().save_transcripts("out")
    assert list(view.transcripts.values()) == [RIGHT, FINE, RIGHT]
    assert Path("out").read_bytes() == layout({"u2": RIGHT, "u1": FINE, "u0": RIGHT}).encode()
    assert (view.examined.audio is not None) == ("wavs/" in layout({"u": ""}))


@pytest.mark.parametrize("kind", MANIFESTS)
def test_an_item_that_the_manifest_lacks_is_added_to_it(kind, folder):
    name, layout = MANIFESTS[kind]
    manifest = written(name, layout({"u0": RIGHT, "u1": FINE}))
    view = workbook.debug_ctc(folder, manifest, **VOCAB)
    assert view.accept().transcripts["u2"] == CLIP.text
    view.save_transcripts(manifest)
    assert [text for _, text in texts_in(manifest)] == [RIGHT, FINE, CLIP.text]
    assert ctc.review_corpus(folder, manifest, **VOCAB).ok


@pytest.mark.parametrize("kind", MANIFESTS)
@given(text=st.text("aé𝒳 ,;\"'|\t\n{}:\\", max_size=8).map(lambda text: f"a{text}b"))
def test_any_text_survives_being_written(kind, text, tmp_path_factory):
    name, layout = MANIFESTS[kind]
    path = tmp_path_factory.getbasetemp() / name
    file = read_transcripts_file(written(path, layout({"u0": "a", "u1": "b", "u2": "c"})))
    slot = file.entries[1].slot
    if slot.quoting in "\t|" and slot.quoting in text:
        text = text.replace("\n", " ")  # With both, it would be read as two rows.
    path.write_bytes(file.with_texts([(slot, text)]))
    expected = re.sub("\n+", " ", text) if slot.quoting == "line" else text
    assert [text for _, text in texts_in(path)] == ["a", expected, "c"]


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.csv", 'u1,"Hello, there",spk1\nu2,Hi,spk2\n', ["Hello, there", "Hi"]),
        ("a.csv", "u1,Hello,spk1\nu2,Hi, you,spk2\n", ["Hello", "Hi, you"]),
        ("a.csv", "u1,Hello, there\nu2,1,000 men; more\n", ["Hello, there", "1,000 men; more"]),
        ("a.csv", "u1,a\nu2,b\nu3,label\nu4,c\n", ["a", "b", "label", "c"]),
        ("a.csv", "u1,a,s\nu2,text,audio\n", ["a", "text"]),
        ("a.csv", "u1,text\nu2,b\n", ["text", "b"]),
        ("a.csv", "clip,text\nu1,a\nu2\n", ["a", ""]),
        ("a.tsv", 'u1\t"two\nlines"\nu2\t"Yes," I said\n', ["two\nlines", '"Yes," I said']),
        ("a.json", '{"u1": "a", "label": "b"}', ["a", "b"]),
        (
            "a.jsonl",
            '{"id": 1, "text": "a"}\n{"id": 2}\n{"id": 3, "text": null}',
            ["a", None, None],
        ),
        ("text", "u1 a\nu2\n", ["a", ""]),
    ],
)
def test_what_a_manifest_holds_is_read_and_can_be_replaced(name, content, expected, tmp_path):
    path = written(tmp_path / name, content)
    file = read_transcripts_file(path)
    assert [entry.text for entry in file.entries] == expected
    path.write_bytes(file.with_texts((entry.slot, "new") for entry in file.entries))
    assert texts_in(path) == [(entry.name, "new") for entry in file.entries]
    assert ("spk1" in path.read_text()) == ("spk1" in content)


def test_a_repeated_id_and_a_broken_line_are_problems(folder):
    manifest = written("a.json", '{"u0": "a", "u1": "b", "u0": "c", "u2": 7}')
    view = workbook.debug_ctc(folder, manifest, **VOCAB)
    problems = [item.problem for item in view.corpus.items[:3]]
    assert problems == [*["this id has 2 transcripts"] * 2, "its text is not a string"]
    assert view.transcripts == {"u0": "a", "u1": "b", "u0 (2)": "c", "u2": ""}
    manifest = written("a.jsonl", '{"id": "u0", "text": "a"}\n{"id": "u1", "te\n')
    assert "line 2 is not valid" in ctc.review_corpus(folder, manifest, **VOCAB).items[0].problem


@pytest.mark.parametrize(
    ("ids", "files", "expected"),
    [
        ("a/001.wav b/001.wav", "a/001.npy", "a/001.npy -"),
        ("a/002.wav b/001.wav", "a/001.npy a/002.npy", "a/002.npy -"),
        ("a/001.wav b/001.wav", "001.npy", "? ?"),
        ("a/001.wav b/001.wav", "a/001.npy c/001.npy", "a/001.npy -"),
        ("a/001.wav b/001.wav", "a/002.npy b/002.npy", "- -"),
        ("s1/ch1/001 s2/ch1/001", "s1/ch1/001.npy s2/ch1/001.npy", "s1/ch1/001.npy s2/ch1/001.npy"),
        (r"C:\data\a\1.wav /d/b/1.flac", "x/a/1.npy x/b/1.npz", "x/a/1.npy x/b/1.npz"),
        ("u1 u2", "u1/logits.npy u2/logits.npy", "u1/logits.npy u2/logits.npy"),
        ("u1/audio.wav u2/audio.wav", "u2/logits.npy u1/logits.npy", "u1/logits.npy u2/logits.npy"),
        ("u1/logits u2/logits", "u1/logits.npy", "u1/logits.npy -"),
        ("utt.1 utt.2 u3.wav", "utt.2.npy spk/u3.wav.npy", "- utt.2.npy spk/u3.wav.npy"),
        ("u1", "a/u1.npy b/u1.npy", "?"),
    ],
)
def test_an_id_gets_its_own_file_or_none(ids, files, expected):
    pairs = pair_names(ids.split(), files.split())
    found = [pairs.get(name, "-") for name in ids.split()]
    assert " ".join(file if isinstance(file, str) else "?" for file in found) == expected


@pytest.mark.parametrize("suffix", [".jsonl", ".json", ".csv", ".tsv", ".txt"])
def test_transcripts_that_had_no_file_get_one(suffix, tmp_path):
    emissions = {"a 1": CLIP.emissions, "b": OTHER.emissions}
    view = workbook.debug_ctc(emissions, {"b": FINE, "a 1": WRONG}, **VOCAB)
    view.accept().save_transcripts(tmp_path / f"out{suffix}")
    assert texts_in(tmp_path / f"out{suffix}") == [("b", FINE), ("a 1", RIGHT)]


def test_a_manifest_keeps_its_encoding_and_is_not_saved_over_other_changes(folder):
    layout = lines("{} {}\r\n", head="\ufeff")
    manifest = written("text", layout({"u0": WRONG, "u1": FINE, "u2": WRONG}), "utf-16-be")
    view, second = (workbook.debug_ctc(folder, manifest, **VOCAB) for _ in range(2))
    view.accept().save_transcripts(manifest)
    view.next_suspect().accept().save_transcripts(manifest)
    assert manifest.read_bytes() == layout({"u0": RIGHT, "u1": FINE, "u2": RIGHT}).encode(
        "utf-16-be"
    )
    with pytest.raises(ValueError, match="has changed since it was read"):
        second.save_transcripts(manifest)


def test_audio_comes_by_name_and_an_item_without_it_can_be_edited(folder):
    Path("wavs/u0.wav").unlink()
    texts = {"u2": RIGHT, "u1": FINE, "u0": WRONG}
    for audio in (Path("wavs"), {"u1": OTHER.audio, "u2": CLIP.audio}):
        view = workbook.debug_ctc(folder, texts, audio=audio, **VOCAB)
        assert "audio has nothing of this name" in repr(view)
        assert view.accept().examined.text == RIGHT
        assert view.set(item="u1").examined.audio.seconds == OTHER.audio.seconds
    scp = written("wav.scp", "u0 sox u0.sph -t wav - |\nu1 wavs/u1.wav\n")
    view = workbook.debug_ctc(folder, texts, audio=scp, **VOCAB)
    assert [bool(view.set(item=name).examined.audio) for name in texts] == [False, True, False]


def test_a_frame_length_is_refused_for_a_corpus_and_another_recording_is_left_out(folder):
    texts = {"u2": RIGHT, "u1": FINE, "u0": WRONG}
    with pytest.raises(ValueError, match=r"frame_seconds is 0\.01, but the audio says 0\.02"):
        workbook.debug_ctc(folder, texts, audio="wavs", frame_seconds=0.01, **VOCAB)
    Path("wavs/u1.wav").replace("wavs/u0.wav")
    view = workbook.debug_ctc(folder, texts, audio="wavs", frame_seconds=0.02, **VOCAB)
    assert "but the audio says 0.036" in repr(view)
    assert (view.examined.audio, view.examined.alignment.frame_seconds) == (None, None)


def test_every_call_and_command_takes_words_to_ignore(folder, capsys):
    text, options = f"Um, {RIGHT}", VOCAB | {"ignore": ["um", "uh"]}
    assert ctc.review_corpus([CLIP.emissions], [text], **options).items[0].verdict == "ok"
    assert not workbook.debug_ctc(CLIP.emissions, text, **options).suspect
    assert "0.03 -> 0.03" in workbook.compare_runs(*[CLIP.emissions] * 2, text, **options).summary
    written("text", f"u0 {text}\nu1 {FINE}\nu2 {RIGHT}\n")
    np.save("u0.npy", CLIP.log_probs)
    for command, expected in [
        (["review", "logits", "text"], "3 ok"),
        (["align", "u0.npy", "--text", text], "agrees with every word"),
        (["diagnose", "u0.npy", "--text", text], "0.03"),
    ]:
        assert main([*command, "--vocab", "vocab.json", "--ignore", "uh,um"]) == 0
        assert expected in capsys.readouterr().out


def test_a_manifests_excerpt_of_a_recording_is_cut_out(folder):
    soundfile.write(
        "long.wav", np.r_[OTHER.audio.samples[:16_000], CLIP.audio.samples, [0.1] * 9000], 16_000
    )
    entry = {"id": "u0", "audio_filepath": "long.wav", "offset": 1, "duration": 2.99, "text": RIGHT}
    view = workbook.debug_ctc(folder, written("m.json", json.dumps(entry)), **VOCAB).set(item="u0")
    np.testing.assert_allclose(view.examined.audio.samples, CLIP.audio.samples, atol=1e-4)


def test_a_list_is_never_paired_with_mappings_in_another_order():
    emissions, audio = {"a": CLIP.emissions, "b": OTHER.emissions}, [CLIP.audio, OTHER.audio]
    for lists in ({"audio": audio}, {"input_lengths": [149, 264]}):
        with pytest.raises(ValueError, match="is a list, but"):
            workbook.debug_ctc(emissions, {"b": FINE, "a": WRONG}, **lists, **VOCAB)
    for texts, names in (({"a": WRONG, "b": FINE}, None), ({"b": FINE, "a": WRONG}, "ab")):
        view = workbook.debug_ctc(emissions, texts, audio=audio, names=names, **VOCAB)
        assert view.set(item="a").examined.audio is CLIP.audio


def test_a_list_of_files_is_paired_with_a_manifest_by_name(folder):
    manifest = written("text", f"u1 {FINE}\nu2 {RIGHT}\nu0 {RIGHT}\n")
    assert ctc.review_corpus(sorted(folder.iterdir()), manifest, **VOCAB).wer == 0


def test_a_good_item_settles_the_blank_for_one_that_proves_nothing():
    emissions, letters = np.roll(CLIP.emissions[:, [0, *range(4, 32)]], -1, 1), CLIP.vocab[4:]
    corpus = ctc.review_corpus([emissions] * 2, [RIGHT, "quiz"], vocab=letters)
    assert [(item.verdict, item.heard) for item in corpus.items] == [
        ("wrong", CLIP.text),
        ("ok", CLIP.text),
    ]


def test_words_that_cannot_be_spelled_are_unchecked_in_every_output(folder, capsys):
    written("text", f"u0 he was not an ill disposed 1999 2000\nu1 {FINE}\nu2 {RIGHT}\n")
    item = next(i for i in ctc.review_corpus(folder, Path("text"), **VOCAB).items if i.name == "u0")
    assert (item.verdict, [word.text for word in item.unchecked]) == ("unchecked", ["1999", "2000"])
    for suffix in ("csv", "json", "html"):
        assert main(["review", "logits", "text", "--vocab", "vocab.json", "-o", f"o.{suffix}"]) == 0
        assert "3 items: 1 unchecked, 2 ok" in capsys.readouterr().out
    with Path("o.csv").open(newline="") as file:
        assert {row["name"]: row["unchecked"] for row in csv.DictReader(file)}["u0"] == "1999 2000"
    items = {item["name"]: item for item in json.loads(Path("o.json").read_text())["items"]}
    assert (items["u0"]["verdict"], len(items["u0"]["unchecked"])) == ("unchecked", 2)


def old_print(rng):
    """Lines whose transcripts modernise the long s and the ampersand, and have one real slip."""
    printed = ["the ſun & the moon", "a poſſible cauſe", "bread & wine", "his houſe", "ſo be it"]
    vocab = ["<pad>", *sorted(set("".join(printed)))]
    emissions = [planted.simulated(rng, list(map(vocab.index, t)), len(vocab)) for t in printed]
    texts = [text.replace("ſ", "s").replace("&", "et") for text in printed]
    texts[0], printed[0] = "the ſun et the noon", printed[0]
    return emissions, texts, {"vocab": vocab}, printed


def test_confusions_show_a_convention_as_one_row(rng):
    emissions, texts, vocab, _ = old_print(rng)
    corpus = ctc.review_corpus(emissions, texts, **vocab)
    rows = [(group.old, group.new) for group in corpus.confusions]
    assert rows == [("s", "ſ"), ("et", "&"), ("noon", "moon")]
    assert sum(g.count for g in corpus.confusions) == sum(len(item.edits) for item in corpus.items)
    assert "s -> ſ, within words" in repr(corpus)


def test_a_group_is_accepted_dismissed_and_undone_as_one(rng):
    emissions, texts, vocab, printed = old_print(rng)
    view = workbook.debug_ctc(emissions, texts, **vocab).set(item=2)
    long_s, ampersand, _ = view.confusions
    view.accept(long_s)
    assert [view.transcripts[n] for n in "134"] == [printed[n] for n in (1, 3, 4)]
    assert [group.old for group in view.dismiss(ampersand).confusions] == ["noon"]
    assert view.next_suspect().suspect.old == "noon"
    assert list(view.set(item=2).undo().undo().transcripts.values()) == texts
    assert len(view.confusions) == 3


def test_the_loss_shown_is_that_of_the_text_as_typed():
    typed = OTHER.text.replace("RATHER COLD HEARTED", "A VERY GOOD KIND MAN")
    loss = ctc.align(OTHER.emissions, typed, strict=True, **VOCAB).loss
    view = workbook.debug_ctc(OTHER.emissions, typed, **VOCAB)
    assert loss > 100
    assert f"loss {loss:.2f}" in repr(view)
    assert "loss 0.25" in repr(view.accept())

    deaf = OTHER.emissions.copy()
    deaf[len(deaf) // 2 :] = deaf[0]
    loss = ctc.align(deaf, OTHER.text, strict=True, **VOCAB).loss
    runs = workbook.compare_runs(OTHER.emissions, deaf, OTHER.text, **VOCAB)
    assert f"loss 0.25 -> {loss:.2f}" in runs.summary


def test_a_long_suggestion_is_printed_whole():
    view = workbook.debug_ctc(np.r_[OTHER.emissions, CLIP.emissions], "", **VOCAB)
    assert f"{OTHER.text} {CLIP.text}" in repr(view)


def test_an_image_is_padded_as_the_models_input_was():
    line = samples.printed()
    whole, blank = Image.open(line.image), line.emissions[:1]
    short, emissions = whole.crop((0, 0, 160, 48)), np.r_[line.emissions[:20], blank.repeat(20, 0)]

    def shown(image, **options):
        return workbook.debug_ctc(
            emissions, "今天", vocab=line.vocab, image=image, **options
        ).examined.image

    assert shown(short).size == shown(whole.crop((0, 0, 320, 48))).size == (320, 48)
    assert shown(short.resize((320, 96))).size == (640, 96)
    assert shown(short, padded_width=280).size == (280, 48)
    for image, width in [(short.rotate(90, expand=True), None), (short, 100), (short, 900)]:
        with pytest.raises(ValueError, match="cannot be the line"):
            shown(image, padded_width=width)
    with pytest.raises(ValueError, match="cannot be the line"):
        shown(short.resize((2000, 48)))


def test_the_image_of_a_line_that_is_read_backwards_is_mirrored(rng):
    text, vocab = "ذهب الولد إلى المدرسة", ["<pad>", *sorted(set("ذهب الولد إلى المدرسة"))]
    emissions = planted.simulated(rng, list(map(vocab.index, text[::-1])), len(vocab))
    pixels = np.tile(np.linspace(0, 255, 8 * len(emissions)).astype(np.uint8), (32, 1))
    view = workbook.debug_ctc(emissions, text, vocab=vocab, image=pixels)
    assert view.examined.alignment.emissions.reversed
    assert not view.examined.warnings
    assert view.examined.image.getpixel((0, 0)) == (255, 255, 255)
