"""A verdict on a transcript, in any script and however it was typed."""

import re
import tracemalloc

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from npuops import ctc, samples

import planted

CLIPS = {name: samples.speech(name) for name in ("austen_0880", "austen_0890")}
CLIP = CLIPS["austen_0880"]
TRUE = "He was not an ill disposed young man"
AGREES = "agrees with every word"


def review(text, **options):
    return ctc.review(CLIP.emissions, text, vocab=CLIP.vocab, **options)


def model_of(said, rng, extra=""):
    """Emissions that read `said` letter by letter, and their vocabulary."""
    vocab = ["<pad>", *sorted(set(said + extra))]
    labels = [vocab.index(char) for char in said]
    return planted.simulated(rng, labels, len(vocab), sharpness=16), vocab


@pytest.mark.parametrize(
    ("typed", "old", "new", "mended"),
    [
        ("He was not an well-disposed young man", "well", "ILL", "an ill-disposed young"),
        ("He was not an ill disposed old-man", "old", "YOUNG", "disposed young-man"),
        ("He was not an ill disposed young—woman", "woman", "MAN", "young—man"),
        ("He was not an ill-tempered young man", "tempered", "DISPOSED", "an ill-disposed young"),
        ("She was not an ill disposed young man", "She", "HE", "He was"),
        ("He was not an ill disposed young.", "", "MAN", "young man."),
        ("He was not an ill disposed young man, sir.", "sir.", "", "young man."),
        ("Sir, he was not an ill disposed young man", "Sir,", "", "He was"),
        ("“Was not an ill disposed young man.”", "", "HE", "“He was not"),
        ("He was not an ill disposed (very) young man", "(very)", "", "disposed young"),
        ("He was not an ill disposed “very young” man", "“very", "", "disposed “young” man"),
        ("He was not very\r\nan ill disposed young man\r\n", "very", "", "not\r\nan ill"),
        ("He was not an ill disposed young , man", None, None, None),
    ],
)
def test_an_edit_is_of_the_wrong_part_and_keeps_the_rest(typed, old, new, mended):
    found = review(typed)
    assert [(edit.old, edit.new) for edit in found.edits] == ([] if old is None else [(old, new)])
    corrected = found.apply(*found.edits)
    assert (mended or typed) in corrected
    assert AGREES in repr(review(corrected))


# Each form puts some of the words between punctuation. A mistake is planted among the others, since
# no model can tell on which side of a comma a missing word belongs.
FORMS = [
    lambda words: " ".join(words),
    lambda words: " ".join(words).upper() + "\n",
    lambda words: " ".join(words).title(),
    lambda words: " ".join(words).capitalize() + ".",
    lambda words: "“" + " ".join(words).capitalize() + "!”\r\n",
    lambda words: "\ufeff'" + " ".join(words).capitalize() + "?'",
    lambda words: "  (" + " ".join(words).capitalize() + "…)\n\n",
    lambda words: "**" + " ".join(words).capitalize() + "**",
]
SPARE = ["house", "never", "green", "window", "yellow"]


def planted_mistake(words, kind, at, other):
    middle = {"replace": [other], "delete": [other, words[at]], "insert": []}[kind]
    return [*words[:at], *middle, *words[at + 1 :]]


@settings(max_examples=600)
@given(
    st.sampled_from(list(CLIPS)),
    st.sampled_from(FORMS),
    st.sampled_from(["replace", "delete", "insert"]),
    st.integers(0, 99),
    st.sampled_from(SPARE),
)
def test_a_planted_word_is_found_and_the_edit_gives_back_the_text(name, form, kind, at, other):
    clip = CLIPS[name]
    words = clip.text.lower().split()
    at %= len(words)
    found = ctc.review(
        clip.emissions, form(planted_mistake(words, kind, at, other)), vocab=clip.vocab
    )
    assert AGREES not in repr(found)
    assert [(edit.kind, edit.index) for edit in found.edits] == [(kind, at)]
    assert found.apply(*found.edits) == form(words)


@settings(max_examples=600)
@given(
    st.lists(
        st.sampled_from([" ", " ", "-", "—", ", ", "/", "\n", " – ", "; “", "” "]),
        min_size=7,
        max_size=7,
    ),
    st.sets(st.integers(0, 7), min_size=1, max_size=2),
    st.sampled_from(SPARE),
)
@example(gaps=["-", "-", "-", "-", " ", " ", "-"], places={5}, other="window")
def test_wrong_words_between_any_punctuation_are_replaced_alone(gaps, places, other):
    def typed(words):
        text = "".join(word + gap for word, gap in zip(words, [*gaps, "."], strict=True))
        return text[0].upper() + text[1:]

    words = TRUE.lower().split()
    found = review(typed([other if i in places else word for i, word in enumerate(words)]))
    assert found.alignment.loss > 20
    assert found.apply(*found.edits) == typed(words)


@pytest.mark.parametrize(
    "word", ["1455", "$5", "3rd", "B52", "3.5", "молодой", "€", "https://a.org/b?c=1", "jo@b.org"]
)
def test_a_word_that_cannot_be_spelled_is_timed_and_listed(word):
    found, true = review(TRUE.replace("young", word)), review(TRUE).alignment.words[6]
    timed = found.alignment.words[6]
    assert (timed.text, timed.start, timed.end) == (word, true.start, true.end)
    assert [(span.text, span.heard) for span in found.unchecked] == [(word, "YOUNG")]
    assert found.edits == ()
    assert AGREES not in repr(found)


def test_numbers_in_a_row_share_the_speech():
    found = review("He was not 1 22 333333 young man")
    assert [span.heard for span in found.unchecked] == ["AN", "ILL", "DISPOSED"]


def test_marks_that_the_vocabulary_lacks_fall_away(rng):
    found = review("Hé wås nøt an iłl dispösed young man")
    assert AGREES in repr(found)
    assert any("'é', 'å', 'ø', 'ł', 'ö'" in note for note in found.alignment.notes)
    for said, typed in [
        ("كتب الولد", "كَتَبَ الوَلَدُ"),
        ("שלום עולם", "שָׁלוֹם עוֹלָם"),
        ("viêt nam", "Việt Nam"),
    ]:
        logits, vocab = model_of(said, rng)
        aligned = ctc.align(logits, typed, vocab=vocab)
        assert not aligned.regret.any()
        assert [word.text for word in aligned.words] == typed.split()


def test_abbreviations_follow_what_was_said(rng):
    said = "mister and missus lee saw doctor king of saint ives on high street to day in the usa"
    logits, vocab = model_of(said, rng)
    typed = "Mr. & Mrs. Lee saw Dr. King of St. Ives on High St. to-day in the U.S.A."
    assert AGREES in repr(ctc.review(logits, typed, vocab=vocab))
    logits, vocab = model_of("herr lee und frau lee", rng)
    found = ctc.review(logits, "Hr. Lee & Fr. Lee", vocab=vocab)
    assert {edit.verdict for edit in found.edits} == {"check"}


def test_spoken_gives_exact_control(rng):
    logits, vocab = model_of("in nineteen eighty four new york paid five dollars", rng, "sx")
    spoken = {"1984": "nineteen eighty-four", "N. Y.": "new york", "$5": "five dollars", "98": "x"}
    found = ctc.review(logits, "In 1984, N. Y. paid $5.", vocab=vocab, spoken=spoken)
    assert AGREES in repr(found)
    assert [word.text for word in found.alignment.words] == [
        "In",
        "1984,",
        "N.",
        "Y.",
        "paid",
        "$5.",
    ]
    spoken["1984"] = "nineteen sixty four"
    found = ctc.review(logits, "In 1984, N. Y. paid $5.", vocab=vocab, spoken=spoken)
    assert found.apply(*found.edits) == "In nineteen eighty four, N. Y. paid $5."
    with pytest.raises(ValueError, match="cannot spell '19'"):
        review(TRUE, spoken={"young": "19"})


@pytest.mark.parametrize(
    "text", ["*", "* *", "he * man", TRUE.replace("ill disposed", "**ill disposed**")]
)
def test_a_wildcard_gives_the_loss_of_what_it_absorbs(text):
    assert review(text).alignment.loss == pytest.approx(0.031782, abs=1e-5)


def test_the_same_words_in_other_labels_are_no_agreement():
    found = ctc.review(CLIP.emissions, CLIP.targets[:-1], vocab=CLIP.vocab)
    assert "same words but other labels" in repr(found)


@pytest.fixture(scope="module")
def line():
    return samples.printed("chinese")


def test_a_character_is_the_unit_and_typed_spaces_are_optional(line):
    plain = ctc.align(line.emissions, line.text, vocab=line.vocab)
    spaced = ctc.align(
        line.emissions, "今天 天气 很好， 我们 一起 去 公园 散步。", vocab=line.vocab
    )
    assert plain.words == spaced.words
    assert [word.text for word in plain.words[3:6]] == ["气", "很", "好，"]
    assert plain.loss == spaced.loss < 0.1
    mixed = samples.printed("mixed")
    found = ctc.review(mixed.emissions, mixed.text.replace("910B", "310P"), vocab=mixed.vocab)
    assert [word.text for word in found.alignment.words[1:5]] == ["为", "Ascend", "310P", "芯"]
    assert found.apply(*found.edits) == mixed.text


def test_every_planted_character_gets_an_edit_of_its_own(line, rng):
    for kind, _, wrong in planted.wrong_characters(line.text, "人大中国山水", rng):
        found = ctc.review(line.emissions, wrong, vocab=line.vocab)
        (edit,) = found.edits
        assert (edit.kind, found.apply(edit)) == (kind, line.text)
        assert edit.verdict != "unsure"


def test_any_missing_start_of_a_line_comes_back_as_it_was_printed(line):
    for cut in range(1, 10):
        found = ctc.review(line.emissions, line.text[cut:], vocab=line.vocab)
        assert found.apply(*found.edits) == line.text


def test_a_passage_that_cuts_a_printed_word_loses_none_of_it():
    line = samples.printed("mixed")
    typed = line.text.replace("2.1", "2.有国为有了这大和")
    found = ctc.review(line.emissions, typed, vocab=line.vocab)
    assert found.apply(*found.edits) == line.text


@pytest.mark.parametrize(
    "marked", ["<i>{}</i>", '<font color="red">{}</font>', "{}<br>", "<b><i>{}</i></b>"]
)
def test_markup_is_not_said_and_stays(marked):
    true = TRUE.replace("young", marked.format("young"))
    assert AGREES in review(true).headline
    found = review(true.replace("young", "old"))
    assert found.apply(*found.edits) == true


def test_a_blurred_line_s_true_text_is_not_wrong():
    line = samples.printed("chinese_blurred")
    assert {e.verdict for e in ctc.review(line.emissions, line.text, vocab=line.vocab).edits} == {
        "unsure"
    }


@pytest.mark.parametrize(
    ("said", "true", "wrong", "old"),
    [
        ("今天很好我们去公园", "“今天很好，我们去公园。”", "“今天很好，他们去公园。”", "他"),
        ("今天很好我们去公园", "今天很好，我们去公园。", "今天很好啊，我们去公园。", "啊，"),
        ("今天很好我们去公园", "今天很好，我们去公园。", "今天很好，我们去公。", ""),
        ("今天 很好 我们 去 公园", "今天很好，我们去公园。", "今天很好，我们回公园。", "回"),
        (
            "きょうはコーヒーをのむ",
            "きょうは、コーヒーをのむ。",
            "きょうは、コーラーをのむ。",
            "ラ",
        ),
        ("ฉันกินข้าวที่บ้าน", "ฉันกินข้าว ที่บ้าน", "ฉันกินข้าว ทีบ้าน", "ที"),
    ],
)
def test_scripts_without_spaces_keep_their_punctuation(rng, said, true, wrong, old):
    logits, vocab = model_of(said, rng, extra=re.sub(r"\W", "", wrong))
    assert AGREES in repr(ctc.review(logits, true, vocab=vocab))
    found = ctc.review(logits, wrong, vocab=vocab)
    assert [edit.old for edit in found.edits] == [old]
    assert found.apply(*found.edits) == true


def test_a_very_long_word_in_subwords_takes_little_memory(rng):
    vocab = ["<blk>", "▁a", "a", "b", "ab"]
    logits = np.zeros((60_000, 5), np.float32)
    tracemalloc.start()
    found = ctc.align(logits, "a" + "ab" * 20_000, vocab=vocab, progress=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.transcript.labels.tolist() == [1] + [4] * 20_000
    assert peak < 200 * 2**20


@settings(max_examples=1500)
@given(st.text(st.sampled_from("he was not man.,-—'“”*|&$5é\n\r 今，(\u0301\ufeff▁"), max_size=40))
def test_any_text_is_reviewed_or_refused_with_a_reason(text):
    try:
        found = review(text)
    except ValueError as error:
        assert "lacks" in str(error)  # noqa: PT017
        return
    assert found.alignment.loss >= 0
    assert all(word.text in text for word in found.alignment.words)
    assert AGREES not in repr(found) or found.alignment.loss < 20
    for edit in found.edits:
        assert found.apply(edit) != text


@pytest.mark.parametrize(
    ("true", "wrong", "old", "new"),
    [
        ("25 candles", "25 red candles", "red", ""),
        ("3rd of", "3rd day of", "day", ""),
        ("than $5", "than just $5", "just", ""),
        ("Mr. Harlow", "Mr.", "", "HARLOW"),
    ],
)
def test_a_number_hides_no_mistake_beside_it(true, wrong, old, new):
    chapter = samples.chapter()
    found = ctc.review(chapter.emissions, chapter.text.replace(true, wrong), vocab=chapter.vocab)
    edits = [(e.old, e.new) for e in found.edits if e.verdict == "wrong" and len(e.old + e.new) < 9]
    assert edits == [(old, new)]


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("$125", "one hundred and twenty five dollars"),
        ("1977", "nineteen hundred and seventy seven"),
        ("347", "dreihundert sieben und vierzig"),
        ("$1,234.89", "one thousand two hundred and thirty four dollars and eighty nine cents"),
    ],
)
def test_a_long_number_is_no_untranscribed_speech(rng, typed, said):
    logits, vocab = model_of(f"he paid {said} for it", rng)
    found = ctc.review(logits, f"He paid {typed} for it.", vocab=vocab)
    assert (found.edits, [word.heard for word in found.unchecked]) == ((), [said])


@pytest.mark.parametrize(
    ("true", "wrong"),
    [
        ("We saw John go home.", "We saw Mr. John go home."),
        ('"Was it?" asked the man.', '"Was?" asked the man.'),
        ("Then John left with John.", "John left with John."),
    ],
)
def test_a_stop_that_ends_no_sentence(rng, true, wrong):
    sentences = [re.sub("[^a-z ]", "", part.lower()) for part in true.split("?")]
    vocab = ["<pad>", *sorted(set("".join(sentences) + "mister"))]
    parts = [planted.simulated(rng, [*map(vocab.index, part)], len(vocab)) for part in sentences]
    found = ctc.review(np.concatenate(parts), wrong, vocab=vocab)
    assert found.apply(*found.edits) == true


def test_a_word_broken_at_a_line_end_is_whole():
    assert AGREES in repr(review(TRUE.replace("disposed", "dis-\nposed")))


def test_a_wrong_spoken_form_is_pointed_out():
    found = review(TRUE, spoken={"young": "old"})
    assert (found.edits, "check spoken" in found.headline) == ((), True)
