"""Vocabularies as toolkits write them, and every guess about one put to the emissions."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from npuops import ctc, samples
from npuops.cli import main

import planted
from oracle import log_softmax

CLIP = samples.speech("austen_0880")
LETTERS = [" " if token == "|" else token for token in CLIP.vocab[4:]]
LOGITS = CLIP.emissions[:, [0, *range(4, 32)]]  # The blank, the space, and the letters.
LOSS = ctc.align(LOGITS, CLIP.text, vocab=["<pad>", *LETTERS]).loss
BLANK_LAST = np.roll(LOGITS, -1, 1)
SPACE_LAST = LOGITS[:, [0, *range(2, 29), 1]]


def by_id(tokens):
    return {token: i for i, token in enumerate(tokens)}


def lines(tokens, pattern="{token}"):
    return "".join(pattern.format(token=token, id=i) + "\n" for i, token in enumerate(tokens))


def with_idle(logits, place):
    """With one more class, which the model never emits."""
    return np.insert(logits, place, -60, axis=1)


NAMED = ["<blk>", "|", *LETTERS[1:]]
OTHER_LANGUAGE = by_id(["<pad>", "|", *reversed(LETTERS[1:])])
FORMS = {
    "blank first, left out": (LOGITS, "".join(LETTERS)),
    "blank last, left out": (BLANK_LAST, LETTERS),
    "blank in the middle, left out": (np.roll(LOGITS, 5, 1), LETTERS[-5:] + LETTERS[:-5]),
    "ids that leave no room for a first blank": (LOGITS, by_id(LETTERS)),
    "a last blank spelled ~": (BLANK_LAST, [*LETTERS, "~"]),
    "a first blank spelled blank": (LOGITS, ["blank", *LETTERS]),
    "a blank named at the wrong end": (BLANK_LAST, ["<blank>", *LETTERS]),
    "PaddleOCR": (SPACE_LAST, LETTERS[1:]),
    "PaddleOCR with its space added": (SPACE_LAST, [*LETTERS[1:], " "]),
    "PaddleOCR with one ▁": (with_idle(SPACE_LAST, 5), [*LETTERS[1:5], "▁", *LETTERS[5:]]),
    "PaddleOCR with ##": (with_idle(SPACE_LAST, 5), [*LETTERS[1:5], "##", *LETTERS[5:]]),
    "PaddleOCR that lists a space": (with_idle(SPACE_LAST, 28), [*LETTERS[1:], " "]),
    "PaddleOCR that emits its listed space": (with_idle(LOGITS, 29), LETTERS),
    "PaddleOCR with a letter twice": (with_idle(SPACE_LAST, 1), ["A", *LETTERS[1:]]),
    "a title that is no word": (BLANK_LAST, ["#1", *LETTERS]),
    "a last token that has no class": (LOGITS, [*NAMED, "end"]),
    "a lost first space": (BLANK_LAST, LETTERS[1:]),
    "icefall": (LOGITS, ("tokens.txt", lines([*NAMED, "#0", "#1"], "{token} {id}"))),
    "token, id": (LOGITS, ("v.csv", "token, id\n" + lines(NAMED, "{token}, {id}"))),
    "a header line": (LOGITS, ("v.txt", "token\n" + lines(NAMED))),
    "a header line and no blank": (BLANK_LAST, ("v.txt", "character\n" + lines(LETTERS))),
    "DeepSpeech": (
        BLANK_LAST,
        ("alphabet.txt", "# One label a line.\n" + lines(LETTERS) + "# End\n"),
    ),
    "MMS": (
        LOGITS,
        ("vocab.json", json.dumps({"xyz": OTHER_LANGUAGE, "eng": by_id(NAMED), "a": {"a": 0}})),
    ),
    "tokenizer.json": (
        LOGITS,
        (
            "tokenizer.json",
            json.dumps(
                {"added_tokens": [{"id": 29, "content": "<s>"}], "model": {"vocab": by_id(NAMED)}}
            ),
        ),
    ),
    "a unigram tokenizer.json": (
        LOGITS,
        ("tokenizer.json", json.dumps({"model": {"vocab": [[token, -1.0] for token in NAMED]}})),
    ),
    "a tokenizer": (LOGITS, SimpleNamespace(get_vocab=lambda: by_id(NAMED))),
}


@pytest.fixture(params=FORMS)
def form(request, tmp_path):
    logits, vocab = FORMS[request.param]
    if isinstance(vocab, tuple):
        (tmp_path / vocab[0]).write_text(vocab[1], "utf-8")
        vocab = tmp_path / vocab[0]
    return logits, vocab


def test_every_layout_gives_the_true_loss_and_finds_the_wrong_word(form, tmp_path, capsys):
    logits, vocab = form
    found = ctc.review(logits, CLIP.text, vocab=vocab)
    assert (found.edits, found.alignment.loss) == ((), pytest.approx(LOSS, abs=1e-5))
    blank = found.alignment.blank
    assert ctc.align(logits, CLIP.text, vocab=vocab, blank=blank).loss == found.alignment.loss
    assert ctc.diagnose(log_softmax(logits), CLIP.text, blank=blank, vocab=vocab).findings == ()
    wrong = ctc.review(logits, CLIP.text.replace("YOUNG", "OLD"), vocab=vocab)
    assert [(edit.old, edit.new) for edit in wrong.edits] == [("OLD", "YOUNG")]
    if isinstance(vocab, Path):
        np.save(tmp_path / "x.npy", logits)
        command = ["align", str(tmp_path / "x.npy"), "--vocab", str(vocab), "--json"]
        assert main([*command, "--text", CLIP.text]) == 0
        assert json.loads(capsys.readouterr().out)["loss"] == pytest.approx(LOSS, abs=1e-5)


@settings(max_examples=300)
@given(
    st.permutations(range(1, 29)),
    st.sampled_from([0, 28, 13]),
    st.sampled_from([None, "<blank>", "-", "~", "ϵ"]),
    st.sampled_from(["logits", "probabilities", "log-probabilities"]),
    st.sampled_from([CLIP.text, "He was not an ill-disposed old man.", "Something else entirely"]),
)
def test_a_guess_fits_the_emissions_or_is_refused(order, blank, name, kind, text):
    columns = [*order[:blank], 0, *order[blank:]]
    vocab = [LETTERS[c - 1] if c else name for c in columns if c or name]
    scores = {"logits": LOGITS, "log-probabilities": log_softmax(LOGITS)}.get(kind)
    scores = np.exp(log_softmax(LOGITS)) if scores is None else scores
    try:
        found = ctc.align(scores[:, columns], text, vocab=vocab, strict=True)
    except ValueError as error:
        assert (text, blank) == ("Something else entirely", 13), error  # noqa: PT017
        return
    true = ctc.align(LOGITS, text, vocab=["<pad>", *LETTERS], strict=True)
    assert (found.blank, found.kind) == (blank, kind)
    assert found.loss == pytest.approx(true.loss, abs=1e-3)


def test_paddleocr_s_dictionary_works_as_it_is():
    line = samples.printed("mixed")
    for options in ({}, {"blank": 0}):
        found = ctc.review(line.emissions, line.text, vocab=str(line.vocab), **options)
        assert (found.edits, found.alignment.blank) == ((), 0)
    for sign in "*|":  # They are characters there.
        found = ctc.review(line.emissions, line.text.replace("华", sign), vocab=line.vocab)
        assert [(edit.old, edit.new) for edit in found.edits] == [(sign, "华")]


def test_an_untrained_model_keeps_the_blank_that_is_given(rng):
    flat = log_softmax(0.3 * rng.standard_normal(LOGITS.shape) + rng.standard_normal(29))
    assert ctc.diagnose(flat, CLIP.text, blank=0, vocab=LETTERS).ok


def test_a_file_of_languages_that_do_not_fit_is_refused():
    vocab = {"xyz": OTHER_LANGUAGE, "abc": by_id(["<pad>", "|", *np.roll(LETTERS[1:], 9).tolist()])}
    with pytest.raises(ValueError, match="holds 2 languages"):
        ctc.align(LOGITS, CLIP.text, vocab=vocab)


@pytest.mark.parametrize("vocab", [sorted(CLIP.vocab), [*CLIP.vocab[:5], *sorted(CLIP.vocab[5:])]])
def test_a_vocabulary_in_another_order_is_refused(vocab):
    with pytest.raises(ValueError, match="another order, or a line is missing"):
        ctc.review(CLIP.emissions, "He was not an ill-disposed young man.", vocab=vocab)


@pytest.mark.parametrize("joint", [", ", " . . . ", "] ["])
def test_much_punctuation_is_no_other_order(joint):
    text = f"[{joint.join(CLIP.text.split())}]!!!"
    assert ctc.align(CLIP.emissions, text, vocab=CLIP.vocab).loss == pytest.approx(0.0318, abs=1e-3)


def test_a_missing_line_is_refused_although_most_letters_still_read():
    clip = samples.speech("austen_0920")
    with pytest.raises(ValueError, match="a line is missing"):
        ctc.align(clip.emissions, clip.text, vocab=clip.vocab[:11] + clip.vocab[12:])


def test_align_refuses_shifted_ids_and_finds_their_blank():
    with pytest.raises(ValueError, match=r"off by \+1"):
        ctc.align(CLIP.emissions, CLIP.targets + 1)
    with pytest.raises(ValueError, match="transpose"):
        ctc.align(CLIP.emissions.T, CLIP.targets)
    found = ctc.align(np.roll(CLIP.emissions, -1, 1), CLIP.targets - 1)
    assert (found.blank, found.loss) == (31, pytest.approx(0.0318, abs=1e-4))


def test_print_that_is_read_against_its_script(rng):
    text = "ذهب الولد إلى المدرسة في الصباح"
    vocab = sorted(set(text) - {" "})
    classes = ["", *vocab, " "]
    logits = planted.simulated(rng, [classes.index(c) for c in text[::-1]], len(classes))
    found = ctc.review(logits, text, vocab=vocab)
    assert (found.alignment.emissions.reversed, found.edits) == (True, ())
    assert any("backwards" in note for note in found.alignment.notes)
    (finding,) = ctc.diagnose(log_softmax(logits), text, vocab=vocab).findings
    assert (finding.code, finding.loss_after) == (
        "reversed",
        pytest.approx(found.alignment.loss, abs=1e-4),
    )


def test_a_long_number_hides_no_direction(rng):
    text = "رقم الهاتف 0123456789 في المكتب"
    vocab = ["<blank>", *sorted(set(text + "abcdefghijklmnopqrstuvwxyz"))]
    printed = text[::-1].replace("9876543210", "0123456789")
    logits = planted.simulated(rng, [vocab.index(c) for c in printed], len(vocab))
    assert ctc.align(logits, text, vocab=vocab).emissions.reversed


def test_a_few_swapped_characters_are_no_direction(rng):
    vocab = ["<blank>", *map(chr, range(0x4E00, 0x5E00))]
    logits = planted.simulated(rng, [7, 80, 900], len(vocab), sharpness=20)
    found = ctc.review(logits, vocab[900] + vocab[80] + vocab[7], vocab=vocab)
    assert (found.alignment.emissions.reversed, bool(found.edits)) == (False, True)


def test_a_short_clip_shows_its_blank_whatever_the_text(rng):
    logits = 12 * np.eye(27)[[0, 0, 3, 0, 1, 0, 20, 0]] + rng.standard_normal((8, 27))
    assert ctc.align(logits, "dog", vocab="abcdefghijklmnopqrstuvwxyz").blank == 0


def simulated(rng, tokens, classes, blank=0):
    labels = [classes.index(token) for token in tokens.split()]
    return planted.simulated(rng, labels, len(classes), blank, sharpness=18)


@pytest.mark.parametrize(
    ("said", "others"),
    [
        ("▁the ▁c at ▁sat ▁ o n ▁the ▁caf é", "▁dog ▁cat"),
        ("the c ##at sat on the caf ##é", "dog cat"),
        ("The Ġc at Ġsat Ġon Ġthe Ġcaf Ã ©", "Ġdog Ġcat Ġ"),
        ("▁the ▁cat ▁sat ▁on ▁the ▁caf <0xC3> <0xA9>", "▁dog"),
    ],
    ids=["SentencePiece", "WordPiece", "byte-level", "byte fallback"],
)
def test_subwords_of_every_kind(rng, said, others):
    vocab = ["<pad>", *dict.fromkeys(f"{said} {others}".split())]
    logits, true = simulated(rng, said, vocab), "The cat sat on the café."
    for transcript in (true, said.split()):
        found = ctc.review(logits, transcript, vocab=vocab)
        assert (found.edits, len(found.alignment.words)) == ((), 6)
        assert not found.alignment.regret.any()
    for wrong in ("The dog sat on the café.", "The cat on the café.", "The cat sat on the dog."):
        found = ctc.review(logits, wrong, vocab=vocab)
        assert found.apply(*found.edits) == true


def test_bert_makes_a_word_of_every_sign(rng):
    said = "the cat didn ' t sit , it ran ."
    vocab = ["[PAD]", *dict.fromkeys(f"{said} dog ##s ##. ##,".split())]
    logits, true = simulated(rng, said, vocab), "The cat didn't sit, it ran."
    assert ctc.review(logits, true, vocab=vocab).edits == ()
    for wrong in ("The dogs didn't sit, it ran.", "The cat sit, it ran.", true.replace(",", "")):
        found = ctc.review(logits, wrong, vocab=vocab)
        assert found.apply(*found.edits) == true


def test_nemo_s_vocab_txt_lacks_unk_and_the_blank(rng):
    listed = ["the", "c", "##at", "sat", "▁", "##o", "##n", "dog"]
    logits = simulated(rng, "the c ##at sat ▁ ##o ##n", ["<unk>", *listed, "<blank>"], blank=9)
    found = ctc.review(logits, "The dog sat on.", vocab=listed)
    assert (found.alignment.blank, found.apply(*found.edits)) == (9, "The cat sat on.")


def test_subwords_that_hold_several_characters(rng):
    vocab = ["<blk>", "▁", "▁我们", "今天", "公园", *"我们今明天去公园回"]
    logits = simulated(rng, "▁我们 今天 去 ▁ 公园", vocab)
    found = ctc.align(logits, "我们今天去公园。", vocab=vocab)
    assert [word.text for word in found.words] == [*"我们今天去公", "园。"]
    assert not found.regret.any()
    wrong = ctc.review(logits, "我们明天去公园。", vocab=vocab)
    assert [(edit.old, edit.new) for edit in wrong.edits] == [("明", "今")]


@pytest.mark.parametrize("said", ["DH AH0 | K AE1 T", "DH AH0 K AE1 T", "DH AH0 | K AE1 T |"])
@pytest.mark.parametrize("typed", ["DH AH0 | K AE1 T", "DH AH0 K AE1 T"])
def test_phonemes_are_typed_with_spaces(rng, said, typed):
    vocab = ["<pad>", *dict.fromkeys(f"{said} B D H AE0".split())]
    logits = simulated(rng, said, vocab)
    assert not ctc.align(logits, typed, vocab=vocab).regret.any()
    found = ctc.review(logits, typed.replace("K", "B"), vocab=vocab)
    assert [(edit.old, edit.new) for edit in found.edits] == [("B", "K")]
    assert found.apply(*found.edits) == typed


@pytest.mark.parametrize(
    "wrong",
    [
        "The cat on the mat",
        "The cat sat the mat",
        "The dog sat on the mat",
        "The cat sat on a the mat",
        "The cat sat on the mats",
    ],
)
def test_words_stay_apart_without_a_delimiter(rng, wrong):
    vocab = ["-", *"thecasonmdg"]
    found = ctc.review(simulated(rng, " ".join("thecatsatonthemat"), vocab), wrong, vocab=vocab)
    assert found.apply(*found.edits) == "The cat sat on the mat"


def test_mms_fa_s_star_is_the_wildcard():
    vocab = ["-", *(letter.lower() for letter in LETTERS[1:]), "*"]
    merged = np.column_stack([np.logaddexp(LOGITS[:, 0], LOGITS[:, 1]), LOGITS[:, 2:]])
    log_probs = log_softmax(merged)
    with_star = np.column_stack([log_probs, np.zeros(len(log_probs))])
    full = ctc.align(log_probs, CLIP.text, vocab=vocab)
    for scores in (log_probs, with_star):
        found = ctc.align(scores, "He was * young man", vocab=vocab)
        assert (found.kind, found.loss) == ("log-probabilities", pytest.approx(full.loss))
        assert found.words[3].start == full.words[6].start


@pytest.mark.parametrize(
    "damage", ["a row of zeros", "padding", "two decimals", "log padding", "logit padding"]
)
def test_probabilities_as_they_are_stored(damage):
    probabilities = np.exp(CLIP.log_probs)
    scores = {
        "a row of zeros": np.where(np.arange(149)[:, None] == 3, 0, probabilities),
        "padding": np.pad(probabilities, ((0, 200), (0, 0))),
        "two decimals": probabilities.round(2),
        "log padding": np.pad(CLIP.log_probs, ((0, 200), (0, 0))),
        "logit padding": np.pad(CLIP.emissions, ((0, 60), (0, 0)), constant_values=-100),
    }[damage]
    assert ctc.align(scores, CLIP.text, vocab=CLIP.vocab).loss == pytest.approx(0.03, abs=0.03)
    found = ctc.review(scores, CLIP.text.replace("YOUNG", "OLD"), vocab=CLIP.vocab)
    assert [(edit.new, edit.verdict) for edit in found.edits] == [("YOUNG", "wrong")]
