"""Batches in every form, and the review of a corpus."""

import csv
import gc
import json
import re
import weakref
from pathlib import Path

import jiwer
import numpy as np
import pytest

import npuops
from npuops import ctc, samples
from npuops.cli import main

import planted

CORPUS = samples.corpus()
THREE = [planted.speech(name) for name in samples.NAMES]
LOSSES = [0.031782, 0.254935, 11.282059]


@pytest.fixture(scope="module")
def corpus():
    return ctc.review_corpus(CORPUS.emissions, CORPUS.transcripts, vocab=CORPUS.vocab)


def test_the_big_faults_lead_and_a_digit_is_no_fault(corpus):
    assert {item.index for item in corpus.items[:5]} == {4, 7, 8, 27, 30}
    assert {item.verdict for item in corpus.items[1:5]} == {"wrong"}
    assert (corpus.items[0].loss, "needs 78 frames" in corpus.items[0].problem) == (np.inf, True)
    assert {1, 15} <= {item.index for item in corpus.items[:10]}
    second = next(item for item in corpus.items if "2nd" in item.text)
    assert (second.verdict, second.edits, second.wer, second.problem) == ("unchecked", (), 0, None)


def test_error_rates_are_jiwer_s(corpus):
    def plain(text):
        return " ".join(re.sub("[^A-Z' ]", " ", text.replace("2nd", "second").upper()).split())

    written = [plain(text) for text in CORPUS.transcripts]
    heard = [plain("".join(CORPUS.vocab[c] for c in ctc.greedy(x))) for x in CORPUS.emissions]
    assert corpus.wer == pytest.approx(jiwer.wer(written, heard))
    assert corpus.cer == pytest.approx(jiwer.cer(written, heard))
    for item in corpus.items:
        pair = written[item.index], heard[item.index]
        assert (item.wer, item.cer) == pytest.approx((jiwer.wer(*pair), jiwer.cer(*pair)))


def test_an_iterator_s_items_are_not_kept(corpus):
    alive = []

    def emissions():
        for scores in CORPUS.emissions:
            gc.collect(0)
            assert sum(ref() is not None for ref in alive) <= 1
            alive.append(weakref.ref(copy := scores.copy()))
            yield copy

    assert ctc.review_corpus(emissions(), iter(CORPUS.transcripts), vocab=CORPUS.vocab) == corpus


def test_one_bad_item_never_stops_the_rest():
    good, text = CORPUS.emissions[0], CORPUS.said[0]
    emissions = [good * np.nan, good[:, :9], good[0], None, good, good, good]
    texts = [text, text, text, text, "он был", None, text]
    found = ctc.review_corpus(emissions, texts, vocab=CORPUS.vocab, names="abcdefg")
    causes = ["frame 0", "9 classes", "shape (32,)", "no emissions", "lacks", "no transcript"]
    for item, name, cause in zip(found.items, "abcdef", causes, strict=False):
        assert (item.name, item.verdict, cause in item.problem) == (name, "problem", True)
    assert (found.items[-1].name, found.items[-1].verdict, found.wer) == ("g", "ok", 0)
    with pytest.raises(ValueError, match="2 transcripts, but emissions has 1"):
        ctc.review_corpus([good], [text, text], vocab=CORPUS.vocab)


def test_a_number_or_silence_hides_no_missing_speech():
    clip, silence = samples.speech("austen_0880"), np.tile(CORPUS.emissions[0][:1], (200, 1))
    found = ctc.review_corpus(
        [clip.emissions, silence], ["He was 5 man", clip.text], vocab=clip.vocab
    )
    assert [(item.verdict, item.loss > 100) for item in found.items] == [("wrong", True)] * 2


def forms():
    call = planted.batched(THREE)
    listed, rows = [clip.log_probs for clip in THREE], [clip.labels for clip in THREE]
    frames, counts = call["input_lengths"], call["target_lengths"]
    yield listed, rows, None, None
    yield listed, [row.tolist() for row in rows], frames, counts
    yield [x[None] for x in listed], call["targets"], None, None
    yield listed, call["targets"].clip(0), None, None
    yield listed, np.pad(call["targets"].clip(0), ((0, 0), (0, 5))), None, None
    yield listed, np.concatenate(rows), None, counts
    yield call["log_probs"], rows, frames, None
    yield call["log_probs"], call["targets"].clip(0), frames, None
    yield call["log_probs"], np.concatenate(rows), frames, counts


@pytest.mark.parametrize(("emissions", "targets", "frames", "counts"), list(forms()))
def test_every_call_reads_a_batch_alike(emissions, targets, frames, counts):
    diagnosis = ctc.diagnose(emissions, targets, frames, counts)
    assert diagnosis.findings == ()
    assert sorted(row.loss for row in diagnosis.items) == pytest.approx(LOSSES, abs=1e-4)
    found = ctc.review_corpus(
        emissions, targets, vocab=THREE[0].vocab, input_lengths=frames, target_lengths=counts
    )
    assert sorted(item.loss for item in found.items) == pytest.approx(LOSSES, abs=1e-4)
    lengths = [len(clip.logits) for clip in THREE], [len(clip.labels) for clip in THREE]
    assert npuops.ctc_loss(emissions, targets, *lengths, reduction="none") == pytest.approx(
        LOSSES, abs=1e-4
    )


def test_diagnose_names_the_bad_items_of_a_list():
    emissions = [
        THREE[0].log_probs,
        THREE[1].log_probs[:, :9],
        THREE[2].log_probs,
        THREE[0].log_probs,
    ]
    texts = [samples.speech(name).text for name in samples.NAMES[:2]] + ["he was 42", "he was"]
    diagnosis = ctc.diagnose(emissions, texts, vocab=THREE[0].vocab)
    assert [(f.code, f.item) for f in diagnosis.errors] == [("layout", 1), ("unknown-tokens", 2)]
    assert {row.item: row.loss for row in diagnosis.items}[0] == pytest.approx(LOSSES[0], abs=1e-4)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("logits").mkdir()
    for n in (0, 1, 2):
        np.save(f"logits/u{n}.npy", CORPUS.emissions[n])
    Path("vocab.json").write_text(json.dumps(CORPUS.vocab))


TEXTS = {
    "u0": 'The train left, "the station" at noon.',
    "u1": CORPUS.transcripts[1],
    "u2": CORPUS.said[2],
}


def each(pattern, quote=str):
    return "".join(pattern.format(name, quote(text)) + "\n" for name, text in TEXTS.items())


def quoted(text):
    return '"' + text.replace('"', '""') + '"'


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("text", each("{} {}")),
        ("text.txt", "\ufeff" + each("{}\t{}\r")),
        ("a.jsonl", each('{{"id": "{}", "text": {}}}', json.dumps)),
        ("manifest.json", each('{{"audio_filepath": "/data/{}.wav", "text": {}}}', json.dumps)),
        ("a.json", json.dumps(TEXTS)),
        ("a.csv", each("{},{}", quoted)),
        ("a.csv", each("{},{}")),
        ("a.csv", "My corpus;;\n\nSpeaker;ID;Transcript\n" + each("7;{};{}", quoted) + ";;\n"),
        ("metadata.csv", each("{0}|{1}|{1}")),
        ("a.tsv", "client_id\tpath\tsentence\tage\n" + each("x\t{}.mp3\t{}\t")),
    ],
)
def test_the_command_reads_transcripts_as_corpora_have_them(name, content, capsys):
    Path(name).write_bytes(content.encode())
    assert main(["review", "logits", name, "--vocab", "vocab.json", "--json"]) == 1
    items = json.loads(capsys.readouterr().out)["items"]
    assert [item["verdict"] for item in items] == ["wrong", "ok", "ok"]
    assert sorted(item["text"] for item in items) == sorted(TEXTS.values())


@pytest.mark.usefixtures("folder")
def test_missing_and_broken_files_are_rows(capsys):
    Path("logits/u1.npy").write_bytes(b"\x93NUMPY")
    Path("text").write_text(f"u0 {CORPUS.said[0]}\nu1 a\n=u9 b\n")
    assert main(["review", "logits", "text", "--vocab", "vocab.json", "-o", "out.csv"]) == 1
    assert "4 items: 3 problem, 1 ok" in capsys.readouterr().out
    with Path("out.csv").open(newline="", encoding="utf-8-sig") as file:
        rows = {row["name"]: row["problem"] for row in csv.DictReader(file)}
    assert "truncated" in rows["u1"]
    assert "no file" in rows["'=u9"]
    assert "no transcript" in rows["u2"]


@pytest.mark.usefixtures("folder")
def test_a_sound_corpus_exits_0_and_is_saved_as_json():
    Path("text").write_text("".join(f"u{n} {CORPUS.said[n]}\n" for n in range(3)))
    assert main(["review", "logits", "text", "--vocab", "vocab.json", "-o", "out.json"]) == 0
    assert json.loads(Path("out.json").read_text())["ok"]
    assert main(["review", "logits", "text", "--vocab", "vocab.json", "-o", "vocab.json"]) == 2
