"""Real recordings: text that nobody read, speech without text, and any length."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import srt
from hypothesis import given, settings
from hypothesis import strategies as st

import npuops
from npuops import ctc, kernels, samples
from npuops.cli import main

import planted
from oracle import log_softmax

CHAPTER, CORPUS = samples.chapter(), samples.corpus()
SENTENCES = [n for n, text in enumerate(CORPUS.said) if len(text.split()) > 3]


def align_chapter(**options):
    return ctc.align(
        CHAPTER.emissions, CHAPTER.text, vocab=CHAPTER.vocab, frame_seconds=0.02, **options
    )


def test_the_chapter_s_introduction_is_absorbed_and_its_unread_lines_are_marked():
    found = align_chapter()
    assert [word.text for word in found.words] == CHAPTER.text.split()
    assert next(word for word in found.words if word.spoken).start_seconds == 8.44
    assert [span.text[:24] for span in found.untranscribed] == [
        "THIS IS A FREE RECORDING",
        "END OF CHAPTER ONE",
    ]
    assert [line.text[:11] for line in found.lines if not line.spoken] == [
        "CHAPTER I",
        "The Lamp Se",
        "The village",
    ]
    assert all(word.start == word.end for word in found.words if not word.spoken)
    assert not any(word.spoken for word in found.words if word.text == "*")
    with np.load(samples.FOLDER / "chapter.npz") as arrays:
        said = arrays["spoken_seconds"][1:-1]
    read = [line for line in found.lines if line.spoken]
    np.testing.assert_allclose([(w.start_seconds, w.end_seconds) for w in read], said, atol=0.3)
    assert min(line.confidence for line in read) > 0.9
    assert "Untranscribed speech at 0.00-7.66" in repr(found)
    assert "Not spoken" in repr(found)


def test_strict_forces_everything():
    found = align_chapter(strict=True)
    assert all(word.spoken for word in found.words)
    assert found.untranscribed == ()


def test_review_offers_each_passage_as_one_edit():
    found = ctc.review(CHAPTER.emissions, CHAPTER.text, vocab=CHAPTER.vocab)
    judged = [edit for edit in found.edits if edit.verdict != "unsure"]
    assert [(edit.kind, edit.old[:11], edit.new[:9]) for edit in judged] == [
        ("delete", "The village", ""),
        ("replace", "CHAPTER I T", "THIS IS A"),
        ("insert", "", "END OF CH"),
    ]
    assert "matches.\n\n* * *\n\nThe winter" in found.apply(*judged)
    assert found.apply(*judged).endswith("had gone.\nEnd of chapter one.\n")


def test_the_chapter_s_subtitles(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["align", str(samples.FOLDER / "chapter.npz"), "-o", "out.srt"]) == 0
    assert "Not spoken" in capsys.readouterr().out
    cues = [cue.content for cue in srt.parse(Path("out.srt").read_text("utf-8"))]
    lines = [line.text for line in align_chapter().lines if line.spoken]
    assert " ".join(cues) == " ".join(lines)
    assert all(any(cue in line for line in lines) for cue in cues)
    assert all(10 <= len(cue) <= 42 and not cue.endswith(("Mr.", "Dr.")) for cue in cues)
    assert main(["align", str(samples.FOLDER / "chapter.npz"), "--json", "--strict"]) == 0
    assert json.loads(capsys.readouterr().out)["untranscribed"] == []


@pytest.mark.parametrize("line_end", ["\n", "\r\n", " \n  "])
def test_a_line_that_is_wrapped_after_a_title_does_not_end_its_cue(tmp_path, line_end):
    def cues(text):
        found = ctc.align(CHAPTER.emissions, text, vocab=CHAPTER.vocab, frame_seconds=0.02)
        found.save(tmp_path / "out.srt")
        return (tmp_path / "out.srt").read_text("utf-8")

    wrapped = CHAPTER.text.replace("Mr. ", f"Mr.{line_end}").replace("Dr. ", f"Dr.{line_end}")
    assert wrapped != CHAPTER.text
    assert cues(wrapped) == cues(CHAPTER.text)


def recording(rng, count=7):
    *said, other = rng.permutation(SENTENCES)[: count + 1].tolist()
    emissions = np.concatenate([CORPUS.emissions[n] for n in said])
    return emissions, [CORPUS.said[n] for n in said], CORPUS.said[other]


@pytest.mark.parametrize("punctuated", [True, False])
def test_a_sentence_too_many_too_few_or_swapped(rng, punctuated):
    timed, marked = [], []
    for trial in range(90):
        emissions, sentences, other = recording(rng)
        truth = ctc.align(emissions, " ".join(sentences), vocab=CORPUS.vocab).words
        assert all(word.spoken for word in truth)
        text, origins = planted.mismatched(sentences, other, trial, rng)
        found = ctc.align(
            emissions, text if punctuated else text.replace(".", ""), vocab=CORPUS.vocab
        )
        for word, origin in zip(found.words, origins, strict=True):
            if origin is None:
                marked.append(not word.spoken)
            else:
                off = max(abs(word.start - truth[origin].start), abs(word.end - truth[origin].end))
                timed.append(word.spoken and off <= 5)
    assert np.mean(timed) >= 0.996
    assert np.mean(marked) >= 0.95


def test_the_edits_of_passages_and_of_the_words_beside_them_give_back_what_was_said(rng):
    def words_of(text):
        return re.findall(r"[a-z']+", text.lower())

    pool = " ".join(CORPUS.said).split()
    reviews = {
        n: ctc.review(CORPUS.emissions[n], CORPUS.said[n], vocab=CORPUS.vocab) for n in SENTENCES
    }
    cleanly_read = [n for n, found in reviews.items() if "agrees" in found.headline]
    for _ in range(600):
        chosen = rng.choice(cleanly_read, 3, replace=False)
        emissions = np.concatenate([CORPUS.emissions[n] for n in chosen])
        said = " ".join(CORPUS.said[n] for n in chosen)
        typed, at = said.split(), rng.integers(len(said.split()))
        typed[at : at + rng.choice([0, 4, 6])] = rng.choice(pool, rng.choice([1, 2, 6]))
        found = ctc.review(emissions, " ".join(typed), vocab=CORPUS.vocab)
        assert words_of(found.apply(*found.edits)) == words_of(said)


def test_a_word_or_two_stay_forced_and_so_does_another_text():
    clip = samples.speech("austen_0880")
    for text in (
        "He was not an ill disposed",
        "He was not at all an ill disposed young man",
        CORPUS.said[0],
    ):
        found = ctc.align(clip.emissions, text, vocab=clip.vocab)
        assert (found.untranscribed, all(word.spoken for word in found.words)) == ((), True)
        assert found.loss > 20


def test_a_sentence_lost_in_noise_stays_even_if_it_is_said_again(rng):
    clear, other = samples.speech("austen_0890"), samples.speech("austen_0920")
    noisy = clear.emissions / 4 + 2.5 * rng.standard_normal(clear.emissions.shape)
    for order in ([noisy, clear.emissions], [clear.emissions, noisy]):
        emissions = np.concatenate([other.emissions, *order, other.emissions])
        text = "\n".join([other.text, clear.text, clear.text, other.text])
        found = ctc.align(emissions, text, vocab=clear.vocab)
        assert (found.untranscribed, all(word.spoken for word in found.words)) == ((), True)


@pytest.mark.parametrize(
    "unread",
    [
        "We walked home through the quiet streets of the old town.",
        "They said that she poured the tea into a blue cup.",
        "Это предложение никто не читал.",
        "1914 1915 1916 1917 1918",
    ],
)
def test_an_unread_line_is_marked_alone_whatever_it_holds(unread):
    emissions, said = np.concatenate(CORPUS.emissions[1:3]), CORPUS.said[1:3]
    found = ctc.review(emissions, "\n".join([said[0], unread, said[1]]), vocab=CORPUS.vocab)
    assert " ".join(word.text for word in found.alignment.words if not word.spoken) == unread
    assert found.apply(*found.edits) == "\n".join(said)


def test_ids_are_always_forced():
    clip = samples.speech("austen_0880")
    assert ctc.align(clip.emissions, clip.targets[:11], vocab=clip.vocab).untranscribed == ()


def test_a_chinese_passage(rng):
    said = [
        "明天上午九点在三楼会议室开会。",
        "请把这份文件交给财务部门的同事。",
        "他每天骑自行车上班。",
    ]
    unread = "图书馆的自习室晚上十点关门。"
    vocab = ["<pad>", *sorted(set("".join(said) + unread) - {"。"})]
    sentences = [[vocab.index(char) for char in text[:-1]] for text in said]
    logits = np.concatenate([planted.simulated(rng, labels, len(vocab)) for labels in sentences])
    found = ctc.review(logits, said[1] + unread + said[2], vocab=vocab)
    assert "".join(word.text for word in found.alignment.words if not word.spoken) == unread
    assert [span.text for span in found.alignment.untranscribed] == [said[0][:-1]]
    assert found.apply(*found.edits) == "".join(said)


def best_score(log_probs, labels):
    """Viterbi over every cell."""
    states = np.zeros(2 * len(labels) + 1, int)
    states[1::2] = labels
    may_skip = np.r_[False, False, states[2:] != states[:-2]]
    row = np.r_[0.0, np.full(len(states) - 1, -np.inf)]
    for frame in log_probs:
        skipping = np.where(may_skip, np.r_[-np.inf, -np.inf, row[:-2]], -np.inf)
        row = np.maximum.reduce([row, np.r_[-np.inf, row[:-1]], skipping]) + frame[states]
    return row[-2:].max()


@settings(max_examples=30)
@given(
    st.integers(0, 10**6),
    st.sampled_from([0, 2, 5, 12]),
    st.sampled_from(["true", "slips", "gap", "surplus", "other", "tight"]),
    st.sampled_from(["float32", "float64"]),
)
def test_pruning_loses_neither_the_best_path_nor_any_of_the_loss(seed, sharpness, text, dtype):
    rng = np.random.default_rng(seed)
    said = rng.integers(1, 6, 900)
    log_probs = log_softmax(planted.simulated(rng, said, 6, sharpness=sharpness)).astype(dtype)
    labels = {
        "true": said,
        "slips": np.where(rng.random(900) < 0.05, 1, said),
        "gap": np.r_[said[:200], said[500:]],
        "surplus": np.r_[said[:300], rng.integers(1, 6, 400), said[300:]],
        "other": rng.integers(1, 6, 900),
        "tight": np.ones((len(log_probs) + 1) // 2, int),
    }[text]
    found = ctc.align(log_probs, labels)
    assert ctc.collapse(found.path) == labels.tolist()
    assert found.score == pytest.approx(best_score(log_probs.astype(float), labels), rel=1e-9)
    exact = npuops.ctc_loss(log_probs.astype(float), labels, len(log_probs), len(labels), 0, "sum")
    totals = npuops.logsumexp(log_probs, 1)
    assert kernels.pruned_loss(log_probs, totals, labels, 0, np.inf) == pytest.approx(
        exact, rel=1e-5, abs=1e-4
    )
    assert kernels.pruned_loss(log_probs, totals, labels, 0, exact - 1) == np.inf


def test_an_hour_of_chapters_has_its_loss_and_its_passages():
    one = align_chapter()
    emissions, text = np.tile(CHAPTER.emissions, (100, 1)), CHAPTER.text * 100
    found = ctc.align(emissions, text, vocab=CHAPTER.vocab, progress=False)
    assert found.loss == pytest.approx(100 * one.loss, rel=0.01)
    starts = np.array([word.start for word in one.words if word.spoken])
    expected = starts + len(CHAPTER.emissions) * np.arange(100)[:, None]
    assert [word.start for word in found.words if word.spoken] == expected.ravel().tolist()
