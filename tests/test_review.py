"""Finding the wrong word."""

import sys

import numpy as np
import pytest

from npuops import ctc, samples

import planted

CLIP = samples.speech("austen_0880")


def review(text, emissions=CLIP.emissions):
    return ctc.review(emissions, text, vocab=CLIP.vocab)


@pytest.mark.parametrize("name", ["austen_0880", "austen_0890"])
def test_the_top_edit_undoes_the_planted_mistake_and_saves_what_it_says(rng, name):
    clip = samples.speech(name)
    true = review(clip.text, clip.emissions)
    assert true.edits == ()
    for kind, index, text in planted.wrong_words(clip.text.split(), rng):
        found = review(text, clip.emissions)
        top = found.edits[0]
        assert (top.kind, top.index, found.apply(top)) == (kind, index, clip.text)
        assert top.gain == pytest.approx(found.alignment.loss - true.alignment.loss, abs=1e-3)


def test_an_edit_keeps_the_user_s_spelling_around_it():
    found = review('He was not an ill-disposed "old," man.')
    assert str(found.edits[0]) == '"old," -> YOUNG, 59.5 nats'
    assert found.edits[0].verdict == "wrong"
    assert found.apply(found.edits[0]) == 'He was not an ill-disposed "young," man.'


@pytest.mark.parametrize(
    ("text", "kind", "count"),
    [
        ("HE WAS YOUNG MAN", "insert", 0),
        (CLIP.text + " AT ALL", "delete", 2),
        ("", "insert", 0),
        ("HE WAS NOT AN ILLDISPOSED YOUNG MAN", "replace", 1),
    ],
)
def test_runs_of_words_are_one_edit(text, kind, count):
    found = review(text)
    (edit,) = found.edits
    assert (edit.kind, edit.count, found.apply(edit)) == (kind, count, CLIP.text)


def test_a_small_gain_is_only_worth_a_check():
    clip = samples.speech("austen_0920")
    assert [(e.old, e.verdict) for e in review(clip.text, clip.emissions).edits] == [("A", "check")]


def test_an_unsure_model_calls_nothing_wrong(rng):
    for emissions in (CLIP.emissions / 4, CLIP.emissions / 3 + 2 * rng.standard_normal((149, 32))):
        found = review(CLIP.text.replace("YOUNG", "OLD"), emissions)
        assert found.unsure
        assert {edit.verdict for edit in found.edits} == {"unsure"}


def test_edits_in_a_long_repeated_text_are_scored_nearby(monkeypatch):
    module, sizes = sys.modules["npuops.ctc.proposals"], []
    loss_of = module.loss_of
    monkeypatch.setattr(
        module, "loss_of", lambda x, *rest: sizes.append(len(x)) or loss_of(x, *rest)
    )
    words = CLIP.text.split() * 100
    words[406] = "OLD"
    found = review(" ".join(words), np.tile(CLIP.emissions, (100, 1)))
    assert [(e.index, e.new, round(e.gain, 1)) for e in found.edits] == [(406, "YOUNG", 59.5)]
    assert len(sizes) == 2
    assert max(sizes) < 700


def test_subword_and_undelimited_vocabularies(rng):
    clip = planted.subwords(rng)
    wrong = clip.labels.copy()
    wrong[7] = 2 + (wrong[7] + 50) % 400
    assert [(e.kind, e.index) for e in ctc.review(clip.logits, wrong, vocab=clip.vocab).edits] == [
        ("replace", 3)
    ]
    logits = planted.simulated(rng, [1, 2, 3, 1], 4)
    assert [(e.old, e.new) for e in ctc.review(logits, "甲乙 丙乙", vocab="-甲乙丙").edits] == [
        ("乙", "甲")
    ]
