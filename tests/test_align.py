"""The lattice, the best path, and text as people type it."""

import pickle
import signal
import subprocess
import sys
import tracemalloc
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import npuops
from npuops import ctc, samples

import oracle
import planted

CLIP = samples.speech("austen_0880")


def align(text, **options):
    return ctc.align(CLIP.emissions, text, vocab=CLIP.vocab, **options)


def spoken(rng, text, vocab):
    return planted.simulated(rng, [vocab.index(char) for char in text], len(vocab))


@pytest.mark.parametrize(
    ("name", "loss"),
    [("austen_0880", 0.031782), ("austen_0890", 0.254935), ("austen_0920", 11.282059)],
)
def test_the_samples_have_the_losses_that_torch_gives(name, loss):
    clip = samples.speech(name)
    assert ctc.align(clip.emissions, clip.text, vocab=clip.vocab).loss == pytest.approx(
        loss, abs=1e-5
    )


def test_the_posterior_is_the_share_of_paths_through_a_cell(rng):
    x, target = oracle.log_softmax(rng.standard_normal((6, 3))), [0, 0, 1]
    x[2, 1] = -np.inf
    lattice, paths = ctc.lattice(x, target, blank=2), oracle.path_scores(x, target, blank=2)
    expected = sum(
        np.exp(score + lattice.nll) * np.eye(3)[list(path)] for path, score in paths.items()
    )
    np.testing.assert_allclose(lattice.class_posterior(3), expected, atol=1e-13)
    np.testing.assert_allclose(lattice.log_alpha, oracle.log_alpha(x, target, 2))
    np.testing.assert_allclose(
        lattice.log_beta, oracle.log_alpha(x[::-1], target[::-1], 2)[::-1, ::-1]
    )
    assert lattice.nll == npuops.ctc_loss(x, target, 6, 3, 2, "sum")


def test_an_impossible_lattice_is_empty():
    lattice = ctc.lattice(np.zeros((2, 2)), [1, 1])
    assert lattice.nll == np.inf
    assert not lattice.posterior.any()


def test_oversized_lattices_are_refused_at_once():
    with pytest.raises(ValueError, match=r"18,000,180,000 cells.*ctc\.align"):
        ctc.lattice(np.zeros((180_000, 2)), np.ones(50_000, int))
    with pytest.raises(ValueError, match="split the recording"):
        ctc.align(np.zeros((3_000_000, 3), np.float32), np.tile([1, 2], 400_000))


@given(
    st.lists(st.lists(st.integers(1, 3), min_size=3, max_size=3), min_size=1, max_size=6),
    st.lists(st.integers(1, 2), max_size=3),
)
def test_the_best_path_is_exact_with_ties(weights, target):
    probabilities = np.divide(weights, np.sum(weights, 1, keepdims=True))
    paths = oracle.path_scores(np.log(probabilities), target)
    if not paths:
        with pytest.raises(ValueError, match=f"needs {ctc.frames_needed(target)} frames"):
            ctc.align(probabilities, target)
        return
    found = ctc.align(probabilities, target)
    assert found.score == pytest.approx(max(paths.values()))
    assert paths[tuple(found.path)] == pytest.approx(found.score)


@given(
    st.sampled_from([1, 15, 16, 63, 64, 65, 300]),
    st.sampled_from([0, 1, 7, 64, 700]),
    st.sampled_from(["even", "early", "late"]),
    st.integers(0, 99),
)
def test_checkpoints_lose_no_path(count, spare, where, seed):
    rng = np.random.default_rng(seed)
    target = rng.integers(1, 4, count).tolist()
    logits = rng.integers(0, 4, (ctc.frames_needed(target) + spare, 4)).astype(float)
    logits[
        {"even": slice(0), "early": slice(len(logits) - spare, None), "late": slice(spare)}[where],
        0,
    ] += 30
    found = ctc.align(logits, target)
    assert oracle.spelled(found.path, 0) == target
    assert found.score == pytest.approx(
        oracle.log_alpha(found.log_probs, target, combine=np.maximum)[-1, -2:].max()
    )


def test_an_hour_fits_in_500_mib_with_a_progress_bar(rng, capsys):
    target = rng.integers(1, 32, 50_000)
    path = np.zeros(180_000, int)
    path[20_000:170_000:3] = target
    logits = 8 * np.eye(32, dtype=np.float32)[path]
    tracemalloc.start()
    found = ctc.align(logits, target)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(found.path, path)
    assert peak < 300 * 2**20  # The interpreter and its libraries take the rest.
    assert "aligning" in capsys.readouterr().err


@pytest.mark.skipif(sys.platform == "win32", reason="no SIGINT to send")
def test_ctrl_c_stops_a_long_alignment():
    code = (
        "import numpy as np, npuops; "
        "npuops.ctc.align(np.zeros((900_000, 3), 'f4'), np.tile([1, 2], 120_000))"
    )
    restore = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
    with subprocess.Popen([sys.executable, "-c", restore + code], stderr=subprocess.PIPE) as child:
        seen = b""
        while seen.count(b"aligning") < 3:
            seen += child.stderr.read1() or pytest.fail(seen.decode())
        child.send_signal(signal.SIGINT)
        assert b"KeyboardInterrupt" in child.stderr.read()
    assert child.returncode == -signal.SIGINT


def test_spans_and_regret_add_up():
    found = align("he was an ill disposed young man", frame_seconds=0.02)
    assert "".join(token.text for token in found.tokens) == "HE|WAS|AN|ILL|DISPOSED|YOUNG|MAN|"
    assert (found.words[0].start, found.words[0].end, found.words[0].end_seconds) == (13, 16, 0.32)
    assert max(found.words, key=lambda word: word.regret).text == "was"
    for spans in (found.words, found.tokens):
        assert sum(span.regret for span in spans) == pytest.approx(found.regret.sum())
    assert found.score == pytest.approx(CLIP.log_probs.max(1).sum() - found.regret.sum(), abs=1e-4)


def test_all_three_kinds_of_emissions_agree():
    kinds = {
        "logits": CLIP.emissions[None],
        "log-probabilities": CLIP.log_probs,
        "probabilities": np.exp(CLIP.log_probs),
    }
    for kind, emissions in kinds.items():
        found = ctc.align(emissions, CLIP.targets)
        assert found.kind == kind
        np.testing.assert_array_equal(found.path, align(CLIP.text).path)


@pytest.mark.parametrize(
    ("text", "set_aside"),
    [
        ("he was not an ill disposed young man", ""),
        ("\ufeff He  was\r\nnot\tan\xa0ill disposed young man\n", ""),
        ("HE|WAS|NOT|AN|ILL|DISPOSED|YOUNG|MAN|", ""),
        ("“He was not — an ill-disposed, young man…”", "“—-,…”"),
        ("‘He was not an ill disposed young man.’", "‘.’"),
    ],
)
def test_text_as_people_type_it(text, set_aside):
    found = align(text)
    np.testing.assert_array_equal(found.transcript.labels, CLIP.targets)
    assert "".join(found.set_aside) == set_aside
    assert all(word.text in text for word in found.words)


@pytest.mark.parametrize("typed", ["NFC", "NFD"])
@pytest.mark.parametrize("stored", ["NFC", "NFD"])
def test_either_unicode_form_and_curly_apostrophes(rng, typed, stored):
    said, text = (
        unicodedata.normalize(stored, "l'été fin"),
        unicodedata.normalize(typed, "L’Été ﬁn"),
    )
    vocab = ["<pad>", *sorted(set(said))]
    found = ctc.align(spoken(rng, said, vocab), text, vocab=vocab)
    assert not found.regret.any()
    assert [word.text for word in found.words] == text.split()


def test_a_text_that_is_mostly_unspellable_is_refused():
    with pytest.raises(ValueError, match=r"lacks 'б', 'л', 'н', 'о', 'ы' \(in 'он', 'был'\)"):
        align("он был a")


def test_outer_delimiters_follow_the_model(rng):
    for said in ("a|b", "|a|b", "a|b|", "|a|b|"):
        found = ctc.align(spoken(rng, said, "-|ab"), "a b", vocab="-|ab")
        assert "".join(token.text for token in found.tokens) == said
        assert [found.path[word.start] for word in found.words] == [2, 3]


@pytest.mark.parametrize(
    "text", ["he was * young man", "* disposed young man", "he was not *", "* ill *"]
)
def test_a_wildcard_absorbs_untranscribed_speech(text):
    found, full = align(text), {word.text.lower(): word.start for word in align(CLIP.text).words}
    assert not found.regret.any()
    assert all(word.start == full[word.text] for word in found.words if word.text != "*")
    assert ctc.review(CLIP.emissions, text, vocab=CLIP.vocab).edits == ()


def test_subwords_from_ids_tokens_or_text(rng):
    vocab, labels = ["<blk>", "▁the", "▁c", "at", "s", "▁cat", "▁"], [1, 2, 3, 4]
    logits = planted.simulated(rng, labels, len(vocab))
    for transcript in (labels, [vocab[i] for i in labels], "the cats"):
        found = ctc.align(logits, transcript, vocab=vocab)
        assert [word.text for word in found.words] == ["the", "cats"]
        assert not found.regret.any()


@pytest.mark.parametrize(
    ("vocab", "blank"),
    [
        (None, 0),
        ("abc", 3),
        ("-abc", 0),
        ("abc_", 3),
        (["a", "[PAD]", "b", "c"], 1),
        ({"a": 0, "b": 1, "c": 3}, 2),
        ({1: "a", 2: "b", 3: "c"}, 0),
        (["<s>", "<pad>", "a", "b"], 0),
    ],
)
def test_the_blank_comes_from_the_vocabulary(vocab, blank):
    assert ctc.align(np.eye(4)[[blank] * 3], [], vocab=vocab).blank == blank


def test_added_tokens_beyond_the_classes_are_ignored():
    assert ctc.align(np.eye(3)[[1]], "a", vocab=["<pad>", "a", "b", "<s>"]).path.tolist() == [1]


def test_one_frame_and_the_collapse_rule():
    assert ctc.align(CLIP.emissions[:1], [5]).path.tolist() == [5]
    assert (ctc.collapse("aa-a"), ctc.collapse([0, 1, 1, 0, 1])) == ("aa", [1, 1])


def test_a_short_list_makes_room_for_the_given_blank():
    assert ctc.align(np.eye(3)[[0, 1, 2]], "ab", vocab="ab", blank=0).path.tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (
            lambda: ctc.align(np.zeros((82, 3)), [1, 1, 2, 2, 1, 1] + [2, 1] * 37),
            r"needs 83 frames \(80 labels \+ 3 repeats\), has 82",
        ),
        (lambda: ctc.align(CLIP.emissions, "he"), "no vocabulary"),
        (lambda: ctc.align(CLIP.emissions, [5, 0]), "label 1 of the transcript is 0"),
        (lambda: ctc.align(CLIP.emissions, [32]), "is 32"),
        (
            lambda: ctc.align(CLIP.emissions.T, "he", vocab=CLIP.vocab[4:]),
            "names 28 of the 149 classes",
        ),
        (lambda: ctc.align(CLIP.emissions.T, "he", vocab=CLIP.vocab), "transpose"),
        (lambda: ctc.align(CLIP.emissions[:, :9], "he", vocab=CLIP.vocab), "have 9 classes"),
        (lambda: ctc.align(np.full((2, 2), np.nan), [1]), "frame 0"),
        (lambda: ctc.align(np.eye(2)[[0, 0]], [1]), "probability 0"),
        (lambda: align(["HE", "WAS"]), "no label for 'HE', 'WAS'"),
        (lambda: ctc.align(CLIP.emissions, "he", vocab="vocab.json"), "file name"),
        (lambda: align("he", frame_seconds=-1), "positive"),
    ],
)
def test_bad_input_is_named(call, words):
    with pytest.raises(ValueError, match=words):
        call()


def test_results_pickle():
    arguments = CLIP.log_probs, CLIP.targets
    results = (
        ctc.lattice(*arguments),
        ctc.diagnose(*arguments),
        ctc.review(CLIP.emissions, "he *", vocab=CLIP.vocab),
    )
    for result in (*results, results[-1].alignment, npuops.compare([1.0], [2.0])):
        assert repr(pickle.loads(pickle.dumps(result))) == repr(result)
