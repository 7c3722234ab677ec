"""All that may not match: tags, ignored words, wildcards and noise, in any model's scale."""

import json
import re
import tracemalloc

import numpy as np
import pytest
import srt
from hypothesis import given, settings
from hypothesis import strategies as st

from npuops import ctc, kernels, samples

import planted
from oracle import log_softmax

CLIP, CORPUS = samples.speech("austen_0880"), samples.corpus()
TRUE = "He was not an ill disposed young man"
LOSS = 0.031782


def review(text, **options):
    return ctc.review(CLIP.emissions, text, vocab=CLIP.vocab, **options)


def model_of(tokens, rng, others=(), sharpness=16):
    vocab = ["<pad>", *dict.fromkeys([*tokens, *others])]
    labels = [vocab.index(token) for token in tokens]
    return planted.simulated(rng, labels, len(vocab), sharpness=sharpness), vocab


def cues_of(alignment, tmp_path):
    alignment.save(tmp_path / "out.srt")
    return [cue.content for cue in srt.parse((tmp_path / "out.srt").read_text("utf-8"))]


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("place", [0, 3, 8])
@pytest.mark.parametrize(
    "tag",
    ["[laughter]", "<noise>", "<sil>", "{breath}", "[a door slams]", "<|en|>", "<unk>", "[12]"],
)
def test_text_in_brackets_is_optional(tag, place, strict):
    words = TRUE.split()
    found = review(" ".join([*words[:place], tag, *words[place:]]), strict=strict)
    assert (found.verdict, found.alignment.loss) == ("ok", pytest.approx(LOSS, abs=1e-5))
    assert [word.text for word in found.alignment.words if word.spoken] == words
    assert found.reference == found.hypothesis == TRUE.upper().split()


def test_text_in_brackets_is_timed_if_it_was_said():
    found = review("He was not [an ill disposed] young man")
    assert found.verdict == "ok"
    starts = [word.start for word in found.alignment.words]
    assert starts == [word.start for word in review(TRUE).alignment.words]


@pytest.mark.parametrize("tag", ["<noise>", "[inaudible]", "<sil>"])
@pytest.mark.parametrize("missing", ["not", "ill"])
def test_a_tag_hides_no_missing_word(tag, missing):
    found = review(TRUE.replace(missing, tag))
    assert [(edit.new, edit.verdict) for edit in found.edits] == [(missing.upper(), "wrong")]
    assert found.apply(*found.edits).replace(f"{tag} ", "") == TRUE


def test_brackets_that_the_model_reads_are_characters(rng):
    logits, vocab = model_of("see [12] now", rng, "3")
    found = ctc.review(logits, "see [13] now", vocab=vocab)
    assert found.apply(*found.edits) == "see [12] now"


def test_a_tag_stays_in_its_subtitle(tmp_path):
    text = TRUE.replace("an", "[coughs] an", 1)
    found = ctc.align(CLIP.emissions, text, vocab=CLIP.vocab, frame_seconds=0.02)
    assert " ".join(cues_of(found, tmp_path)) == text


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("typed", ["So we left.", "Uh, so we, you know, left.", "So um we left."])
@pytest.mark.parametrize("said", ["so we left", "um so uh um you know we left uh"])
def test_ignored_words_may_be_in_either_alone(rng, said, typed, strict):
    logits, vocab = model_of(said, rng, "umhyoknwdx")
    options = {"vocab": vocab, "ignore": ["um", "Uh", "you know"], "strict": strict}
    found = ctc.review(logits, typed, **options)
    assert (found.verdict, found.alignment.untranscribed) == ("ok", ())
    assert found.alignment.loss < 0.1
    assert found.reference == found.hypothesis == ["so", "we", "left"]
    found = ctc.review(logits, typed.replace("left", "mood"), **options)
    assert found.apply(*found.edits) == typed


def test_ignore_takes_a_list():
    with pytest.raises(TypeError, match="list of words"):
        review(TRUE, ignore="um uh")


@pytest.mark.parametrize("typed", ["the cat sat", "cat sat", "a dog the cat sat", "dog cat sat"])
def test_a_tag_that_the_model_emits_is_never_proposed(rng, typed):
    tags, words = ["<|en|>", "<|NEUTRAL|>", "<|Speech|>", "<|woitn|>"], ["▁the", "▁cat", "▁sat"]
    logits, vocab = model_of([*tags, *words], rng, ["▁a", "▁dog"])
    found = ctc.review(logits, typed, vocab=vocab)
    assert found.apply(*found.edits) == "the cat sat"
    assert found.alignment.untranscribed == ()
    assert ctc.review(logits, words, vocab=vocab).edits == ()


MARKED = [
    "<noise>",
    "[a door slams]",
    "{breath}",
    "<i>very</i>",
    '<a href="https://x.org/a">very</a>',
    "<b><i>very much</i></b>",
    "[very](https://x.org/a)",
    "**very**",
    "(very)",
    "“very”",
    "dis-",
    "very",
    "<br>",
]
TOKEN = re.compile(r"\[very\]\(\S+\)|\[[^]]*\]|\{[^}]*\}|<[^>]*>|\S")


@settings(max_examples=500)
@given(st.dictionaries(st.integers(0, 8), st.sampled_from(MARKED), max_size=3), st.integers(0, 12))
def test_an_edit_takes_whole_tokens(extras, replaced):
    words = ["house" if i == replaced else word for i, word in enumerate(TRUE.lower().split())]
    text = " ".join(filter(None, (x for i in range(9) for x in (extras.get(i), *words[i : i + 1]))))
    found = review(text)
    for edits in [found.edits, *([edit] for edit in found.edits)]:
        after = found.apply(*edits)
        assert set(TOKEN.findall(after)) - set(TRUE.lower()) <= set(TOKEN.findall(text))
        for opening, closing in ("<i>", "</i>"), ("<a ", "</a>"), ("<b>", "</b>"), "()", "“”":
            assert after.count(opening) == after.count(closing)
        assert after.count("-") == after.count("dis-")
    assert review(found.apply(*found.edits)).edits == ()


@pytest.mark.parametrize(
    ("typed", "mended"),
    [
        ("not <noise> very an", "not <noise> an"),
        ("not an <i>very</i> ill", "not an ill"),
        ("not an <i>very ill</i>", "not an <i>ill</i>"),
        ("not an #very ill", "not an ill"),
        ("not an ill dis- disposed", "not an ill disposed"),
        ("not an ill dis- young", "not an ill disposed young"),
    ],
)
def test_the_edits_beside_tags_and_false_starts(typed, mended):
    rest = TRUE[TRUE.index(re.findall(r"\w\w+", mended)[-1], 9) :].partition(" ")[2]
    found = review(f"He was {typed} {rest}")
    assert found.apply(*found.edits) == f"He was {mended} {rest}"


@pytest.mark.parametrize("word", ["y**ng", "y*ung", "y****"])
def test_a_censored_word_is_one_word(word, tmp_path):
    text = TRUE.replace("young", word)
    found = ctc.align(CLIP.emissions, text, vocab=CLIP.vocab, frame_seconds=0.02)
    assert (found.words[6].text, found.words[6].heard) == (word, "YOUNG")
    assert cues_of(found, tmp_path) == [text]


@pytest.mark.parametrize("stars", ["*" * 2000, "* " * 2000])
def test_a_run_of_stars_takes_little_memory(stars):
    review("* man")
    tracemalloc.start()
    found = review(f"He was {stars} young man")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found.edits == ()
    assert peak < 20 * 2**20


def drowned(logits, how, rng):
    if how == "garbled":
        return logits / 4 + 2.5 * rng.standard_normal(logits.shape)
    return 0.3 * rng.standard_normal(logits.shape) + 7 * (np.arange(logits.shape[1]) == 0)


@pytest.mark.parametrize("how", ["garbled", "blank"])
@pytest.mark.parametrize("order", ["nnc", "cnn", "ncn", "nn", "nnnnc"])
def test_a_matching_text_loses_no_word_in_noise(rng, order, how):
    twice, other = samples.speech("austen_0890"), samples.speech("austen_0920")
    copies = [drowned(twice.emissions, how, rng) if c == "n" else twice.emissions for c in order]
    emissions = np.concatenate([CLIP.emissions, *copies, other.emissions])
    text = "\n".join([CLIP.text, *[twice.text] * len(order), other.text])
    found = ctc.align(emissions, text, vocab=CLIP.vocab)
    assert (found.untranscribed, all(word.spoken for word in found.words)) == ((), True)


def test_text_beside_a_long_silence_is_still_unread():
    silence = np.tile(CLIP.emissions[:5], (60, 1))
    emissions = np.concatenate([silence, CLIP.emissions])
    found = ctc.align(emissions, f"The first chapter of the book\n{TRUE}", vocab=CLIP.vocab)
    assert [line.spoken for line in found.lines] == [False, True]


@pytest.mark.parametrize("sharpness", [9, 14, 40])
def test_passages_and_verdicts_do_not_depend_on_the_model_s_scale(rng, sharpness):
    said = "we walked home in the rain the stars came out one by one"
    logits, vocab = model_of(said, rng, "bcdfgjpqvxz", sharpness)
    unread = "A cold wind blew from the north."
    text = f"We walked home in the rain. {unread} The stars came out one by one."
    found = ctc.review(logits, text.replace("came", "flew"), vocab=vocab)
    assert [(edit.old, edit.verdict) for edit in found.edits] == [
        (unread, "wrong"),
        ("flew", "wrong"),
    ]


def test_several_mistakes_do_not_excuse_each_other():
    found = review("He was never an ill tempered young woodsman")
    assert [edit.verdict for edit in found.edits] == ["wrong"] * 3


@pytest.mark.parametrize(
    ("said", "typed"),
    [("eye strain", "eyestrain"), ("archaeological", "archeological"), ("okay", "OK")],
)
def test_another_spelling_is_at_most_worth_a_check(rng, said, typed):
    logits, vocab = model_of(f"it is {said} he says", rng, sharpness=30)
    assert ctc.review(logits, f"it is {typed} he says", vocab=vocab).verdict == "check"


def test_a_silent_recording_shows_any_text_to_be_wrong():
    assert (
        ctc.review(np.tile(CLIP.emissions[:5], (30, 1)), TRUE, vocab=CLIP.vocab).verdict == "wrong"
    )


@pytest.mark.parametrize(
    ("said", "typed", "wrong"),
    [
        ("ılık iyi su", "ILIK İYİ SU", "ILIK KUL SU"),
        ("ılık iyi su", "Ilık iyi su", "Ilık kul su"),
        ("ILIK İYİ SU", "ılık iyi su", "ılık kul su"),
        ("die straße ist da", "DIE STRASSE IST DA", "DIE STRASSE SEE DA"),
        ("ο δρομος ειναι", "Ο ΔΡΟΜΟΣ ΕΙΝΑΙ", "Ο ΔΡΟΜΟΣ ΜΟΝΟ"),
    ],
)
def test_case_follows_the_language(rng, said, typed, wrong):
    logits, vocab = model_of(said, rng, "σ" * said.islower())
    found = ctc.review(logits, typed, vocab=vocab)
    assert (found.verdict, found.alignment.regret.any()) == ("ok", False)
    found = ctc.review(logits, wrong, vocab=vocab)
    assert found.apply(*found.edits) == typed


def test_a_dotted_i_is_another_letter(rng):
    logits, vocab = model_of("ılık su", rng, "i")
    assert [edit.new for edit in ctc.review(logits, "ilik su", vocab=vocab).edits] == ["ılık"]


def test_funasr_s_subwords(rng):
    said = ["he", "was", "un@@", "able", "to", "s@@", "it", "你", "好"]
    logits, vocab = model_of(said, rng, ["st@@", "and", "un", "我"])
    found = ctc.review(logits, "He was unable to sit 你好", vocab=vocab)
    assert (found.verdict, len(found.alignment.words)) == ("ok", 7)
    for wrong in ("He was able to sit 你好", "He was unable to stand 我好", "He was to sit 你好"):
        found = ctc.review(logits, wrong, vocab=vocab)
        assert found.apply(*found.edits) == "He was unable to sit 你好"


def lines_and_emissions():
    chosen = [n for n, text in enumerate(CORPUS.said) if len(text.split()) > 6]
    return [CORPUS.said[n] for n in chosen], [CORPUS.emissions[n] for n in chosen]


@pytest.mark.parametrize("dropped", [slice(0, 2), slice(2, 4), slice(-2, None), slice(1, 5)])
def test_lines_that_lack_words_have_the_lowest_scores(dropped):
    lines, emissions = lines_and_emissions()
    damaged = range(1, len(lines), 4)
    for n in damaged:
        words = lines[n].split()
        del words[dropped]
        lines[n] = " ".join(words)
    found = ctc.align(np.concatenate(emissions), "\n".join(lines), vocab=CORPUS.vocab)
    scores = [line.score for line in found.lines]
    assert sorted(np.argsort(scores)[: len(damaged)]) == list(damaged)
    assert 0 <= min(scores) < max(scores) <= 1


def test_cuts_lie_in_the_pauses_and_leave_out_what_does_not_match(tmp_path):
    lines, emissions = lines_and_emissions()
    text = "\n".join([lines[0], lines[2], "Nobody has ever read this line aloud.", lines[3]])
    found = ctc.align(np.concatenate(emissions[:4]), text, vocab=CORPUS.vocab, frame_seconds=0.02)
    found.save(tmp_path / "cuts.jsonl")
    rows = list(map(json.loads, (tmp_path / "cuts.jsonl").read_text("utf-8").splitlines()))
    assert [row["text"] for row in rows] == [lines[0], lines[2], lines[3]]
    edges = 0.02 * np.cumsum([0, *map(len, emissions)])
    spoken = [line for line in found.lines if line.spoken]
    for row, line, n in zip(rows, spoken, (0, 2, 3), strict=True):
        start, stop = row["offset"], row["offset"] + row["duration"]
        assert edges[n] - 0.15 <= start <= max(line.start_seconds - 0.1, 0)
        assert line.end_seconds + 0.1 <= stop <= edges[n + 1] + 0.15
        assert row["score"] == line.score > 0.7
    assert [line.score for line in found.lines if not line.spoken] == [0]


def least_cost(regret, prices, labels, edges, arcs, skip):
    """The graph's least cost, by relaxing every arc in every frame."""
    count = len(labels)
    blank, label, garbage = np.full((3, count + 1), np.inf)
    blank[0] = 0
    for t, (on_blank, on_garbage, cut, start, weight, *_) in enumerate(prices):
        ready = np.minimum(blank, np.r_[np.inf, label[:-1] + cut * (labels < 0)])
        for _ in range(count + 2):
            garbage = np.minimum.reduce(
                [garbage, ready + edges + cut, np.r_[np.inf, garbage[:-1] + skip]]
            )
            by_arc = np.where(arcs >= 0, ready[arcs], np.inf)
            ready = np.minimum.reduce([ready, garbage + edges + cut, by_arc])
        if t == len(regret):
            return ready[-1]
        own = [prices[t, c] if c < 0 else min(regret[t, c], 1) * weight for c in labels]
        label[:-1] = np.minimum(label[:-1], ready[:-1] + start * (labels < 0)) + own
        blank, garbage = ready + on_blank, garbage + on_garbage
    raise AssertionError


@given(st.integers(0, 10**6), st.integers(0, 6), st.integers(1, 9))
def test_the_search_finds_the_cheapest_path(seed, count, length):
    rng = np.random.default_rng(seed)
    log_probs = log_softmax(rng.standard_normal((length, 4)))
    top, prices = log_probs.max(1), rng.random((length + 1, 7))
    labels, edges = rng.integers(-2, 4, count), rng.random(count + 1) / 2
    arcs = np.where(rng.random(count + 1) < 0.2, np.arange(count + 1) - 2, -1).clip(-1)
    band = np.tile([0, count + 1], (length + 1, 1))
    frames, detours = kernels.cheapest_path(
        log_probs, top, 1.0, prices, labels, edges, arcs, 0.3, band
    )

    regret, cost = top[:, None] - log_probs, prices[:-1, 0].copy()
    extra = 0.0
    for c, (start, stop) in zip(labels, frames, strict=True):
        at = slice(start, stop)
        cost[at] = prices[at, c] if c < 0 else regret[at, c].clip(max=1) * prices[at, 4]
        extra += (prices[start, 3] + prices[stop, 2]) * (c < 0 and start < stop)
    for first, last, start, stop in detours:
        cost[start:stop] = prices[start:stop, 1]
        extra += edges[first] + edges[last] + prices[[start, stop], 2].sum() + 0.3 * (last - first)
    assert cost.sum() + extra == pytest.approx(least_cost(regret, prices, labels, edges, arcs, 0.3))


def test_words_that_a_confident_model_lost_in_noise_are_not_wrong(rng):
    emissions = CLIP.emissions.copy()
    emissions[60:104] = drowned(emissions[60:104], "blank", rng) - 2 * np.eye(32)[0]
    found = ctc.review(emissions, TRUE, vocab=CLIP.vocab)
    assert not found.unsure
    assert [(edit.old, edit.verdict) for edit in found.edits] == [("an ill disposed", "check")]


@pytest.mark.parametrize("mirrored", [False, True])
def test_a_match_between_untranscribed_speech_and_unread_text_is_found(mirrored):
    lines, emissions = lines_and_emissions()
    said, written = (range(9, 20), range(12)) if mirrored else (range(12), range(9, 20))
    text = "\n".join(lines[n] for n in written)
    found = ctc.align(np.concatenate([emissions[n] for n in said]), text, vocab=CORPUS.vocab)
    assert [line.text for line in found.lines if line.spoken] == lines[9:12]


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("word", ["d******d", "***posed", "1999"])
def test_an_unspelled_word_keeps_its_speech_beside_a_mistake(word, strict):
    found = review(f"He was not an ill {word} old man.", strict=strict)
    assert found.apply(*found.edits) == f"He was not an ill {word} young man."
    assert [span.heard for span in found.unchecked] == ["DISPOSED"]


def test_a_number_takes_no_word_that_the_text_has(rng):
    logits, vocab = model_of("they raised five million dollars in may last year", rng)
    found = ctc.review(logits, "They raised $5 million in May last year.", vocab=vocab)
    assert [edit.kind for edit in found.edits] == ["insert"]


@pytest.mark.parametrize("typed", ["W AA Z | [noise] N AA T | IH L", "W AA Z | * | IH L"])
def test_tags_and_wildcards_among_phonemes(rng, typed):
    logits, vocab = model_of(
        ["HH", "IY", "|", "W", "AA", "Z", "|", "N", "AA", "T", "|", "IH", "L"], rng
    )
    assert ctc.review(logits, f"HH IY | {typed}", vocab=vocab).edits == ()


@pytest.mark.parametrize(
    "marked",
    [
        '[disposed](http://a.b/c "T")',
        "[disposed](http://a.b/C_(d))",
        "dispos[ed]",
        "[a [b] c] disposed",
        "{{cite {x} web}} disposed",
    ],
)
def test_links_and_nested_brackets_are_whole(marked):
    text = TRUE.replace("disposed", marked)
    found = ctc.align(CLIP.emissions, text, vocab=CLIP.vocab, frame_seconds=0.02)
    assert review(text).verdict == "ok"
    assert [line.split()[4] for line in found.export(".ctm", "a").splitlines()] == TRUE.split()


def test_an_ignored_phrase_is_a_word_like_any_where_the_text_has_it(rng):
    logits, vocab = model_of("do you know him well", rng, "s")
    found = ctc.review(logits, "Do you see him well", vocab=vocab, ignore=["you know"])
    assert found.apply(*found.edits) == "Do you know him well"


def test_a_tag_costs_a_line_nothing_and_an_unheard_number_does():
    emissions = np.concatenate([CLIP.emissions, samples.speech("austen_0890").emissions])
    assert ctc.align(emissions, f"{TRUE}. [end]", vocab=CLIP.vocab).lines[0].score == 1
    found = ctc.align(CLIP.emissions, f"{TRUE}\n42", vocab=CLIP.vocab)
    assert [line.score for line in found.lines] == [1, 0.5]
