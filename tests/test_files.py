"""Files in and out, through the command line."""

import csv
import html
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
import srt
import webvtt
from PIL import Image
from praatio import textgrid

from npuops import CHIPS, ctc, samples
from npuops.catalogue import OPERATORS
from npuops.cli import main
from npuops.ctc.io.emissions_file import read_emissions_file
from npuops.ctc.io.vocabulary_file import read_vocabulary_file

import planted

CLIP, NPZ = samples.speech("austen_0880"), str(samples.FOLDER / "austen_0880.npz")
TABLE = np.array([[0.5, -1.25, 2e-05], [1.5, 0.25, -3.0], [-2.0, 7.5, 0.125]])
NASTY = ["<script>", "=1+1", "$x_", "-->", '"a,b"', "&amp;", "{\\an8}é"]


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rows(separator, prefix=lambda i: ""):
    return "".join(
        prefix(i) + separator.join(map(str, row)) + "\n" for i, row in enumerate(TABLE.tolist())
    )


@pytest.mark.parametrize(
    "content",
    [
        rows(",").encode(),
        rows(";").replace("\n", ";\r\n").encode("utf-8-sig"),
        rows(";").replace(".", ",").encode(),
        rows("\t").encode("utf-16"),
        rows("   ", lambda i: " ").encode(),
        ("sep=;\nMy emissions;;\n\na;b;blank\n" + rows(";") + ";;\n\n").encode(),
        (",0,1,2\n" + rows(",", lambda i: f"{i},")).encode(),
        rows('","', lambda i: '"').replace("\n", '"\n').replace(".", ",").encode(),
    ],
)
def test_tables_as_people_save_them(content):
    Path("x.csv").write_bytes(content)
    np.testing.assert_array_equal(read_emissions_file(Path("x.csv"))[0], TABLE)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("v.json", '{"a": 1, " ": 0, "\\"": 2}'),
        ("v.txt", ' a"'),
        ("v.txt", '\ufeff a"\r\n\r\n'),
        ("v.txt", ' \r\na\r\n"\r\n'),
        ("v.txt", '\na\n"\n'),
        ("v.txt", 'a 1\n  0\n" 2\n'),
        ("v.txt", '0\t \n1\ta\n2\t"\n'),
        ("v.csv", 'token,id\n ,0\na,1\n"""",2\n'),
        ("v.csv", 'token,id,,\n ,0.0,,\na,1.0,,\n"""",2.0,,\n'),
        ("v.csv", 'My tokens\nid;count;token\n0;7; \n1;9;a\n2;1;""""\n'),
        ("v.vocab", ' \t0\na\t-1.5\n"\t-2\n'),
    ],
)
def test_vocabularies_as_people_save_them(name, content):
    Path(name).write_bytes(content.encode())
    found = ctc.align(np.eye(4)[[3, 1, 0, 2]], 'a "', vocab=read_vocabulary_file(Path(name)))
    assert (found.blank, found.path.tolist()) == (3, [3, 1, 0, 2])


@pytest.mark.parametrize("pattern", ["{t}, {i}", "{t}: {i}", "{t};{i}", "{i},{t}", "{i} {t}"])
def test_a_token_may_be_the_separator(pattern):
    tokens = dict(enumerate('a,b;:"7'))
    Path("v.txt").write_text("".join(pattern.format(t=t, i=i) + "\n" for i, t in tokens.items()))
    assert read_vocabulary_file(Path("v.txt")) == tokens


def clip_table(header=None, before=(), after=(), scores=CLIP.emissions):
    columns = [*before, *np.asarray(scores, float).T, *after]
    cells = [["" if np.isnan(v) else f"{v:.9g}" for v in row] for row in zip(*columns, strict=True)]
    with Path("x.csv").open("w", newline="") as file:
        csv.writer(file).writerows([header, *cells] if header else cells)
    Path("vocab.json").write_text(json.dumps(CLIP.vocab))
    return ["x.csv", "--vocab", "vocab.json", "--text", CLIP.text, "--json"]


FRAMES, BEST, SORTED = np.arange(149), CLIP.emissions.argmax(1), np.argsort(CLIP.vocab)
AS_TEXT = sorted(map(str, range(32)))


@pytest.mark.parametrize(
    "table",
    [
        {"before": [FRAMES * 0.02]},
        {"before": [FRAMES + 100]},
        {"before": [FRAMES, (FRAMES / 49.95).round(2)], "header": ["", "time", *CLIP.vocab]},
        {"after": [BEST]},
        {"after": [BEST + 1, CLIP.emissions.max(1)]},
        {"before": [BEST], "after": [FRAMES * 20]},
        {"header": sorted(CLIP.vocab), "scores": CLIP.emissions[:, SORTED]},
        {"header": AS_TEXT, "scores": CLIP.emissions[:, list(map(int, AS_TEXT))]},
        {
            "header": [f"class_{c}" for c in AS_TEXT],
            "scores": CLIP.emissions[:, [*map(int, AS_TEXT)]],
        },
        {
            "header": [f"p_{t.lower()}" for t in sorted(CLIP.vocab)],
            "scores": CLIP.emissions[:, SORTED],
        },
        {"header": [f"class {c}" for c in range(32)]},
    ],
    ids=lambda table: ", ".join(table),
)
def test_a_table_s_columns_are_checked_against_its_numbers(table, capsys):
    assert main(["align", *clip_table(**table)]) == 0
    assert json.loads(capsys.readouterr().out)["loss"] == pytest.approx(0.031782, abs=1e-5)


@pytest.mark.parametrize("frame", [0, 40])
@pytest.mark.parametrize("table", [{}, {"before": [FRAMES], "header": ["", *map(str, range(32))]}])
def test_a_row_of_empty_cells_is_nan(frame, table, capsys):
    command = clip_table(scores=np.where(FRAMES[:, None] == frame, np.nan, CLIP.log_probs), **table)
    assert main(["diagnose", *command]) == 1
    (finding,) = json.loads(capsys.readouterr().out)["findings"]
    assert (finding["code"], finding["position"]) == ("non-finite", frame)
    assert main(["align", *command]) == 2
    assert f"frame {frame} " in capsys.readouterr().err


def test_bfloat16_and_bytes_in_numpy_s_files(capsys):
    text, vocab = np.bytes_(CLIP.text), np.array(CLIP.vocab, "S")
    np.savez("x.npz", logits=CLIP.emissions.astype(planted.BFLOAT16), transcript=text, vocab=vocab)
    assert main(["align", "x.npz", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["loss"] == pytest.approx(0.0318, abs=0.005)


def test_ctm_holds_words_as_nist_s_validator_wants_them():
    text = "“He was not — an ill-disposed young—man, *”"
    ctc.align(CLIP.emissions, text, vocab=CLIP.vocab, frame_seconds=0.02).save("take 1.a.ctm")
    lines = [line.split() for line in Path("take 1.a.ctm").read_text("utf-8").splitlines()]
    assert [line[4] for line in lines] == ["He", "was", "not", "an", "ill-disposed", "young", "man"]
    assert {line[0] for line in lines} == {"take_1_a"}


def test_a_read_only_file_is_not_replaced(capsys):
    Path("out.srt").write_text("old")
    Path("out.srt").chmod(0o444)
    assert main(["align", NPZ, "-o", "out.srt"]) == 2
    assert "read-only" in capsys.readouterr().err
    assert Path("out.srt").read_text() == "old"


def test_chinese_cues_break_at_punctuation_and_keep_their_limits(rng):
    text = (
        "今天天气很好，我们一起去公园散步吧！" + "这条河从山里流出来一直通向大海" * 4 + "。好吗？"
    )
    vocab = ["<pad>", *sorted(set(text) - set("，。！？"))]
    logits = planted.simulated(rng, [vocab.index(c) for c in text if c in vocab], len(vocab))
    ctc.align(logits, text, vocab=vocab, frame_seconds=0.04).save("out.srt")
    cues = [cue.content for cue in srt.parse(Path("out.srt").read_text("utf-8"))]
    assert (cues[0], cues[1], cues[-1]) == ("今天天气很好，", "我们一起去公园散步吧！", "好吗？")
    assert "".join(cues) == text
    assert max(map(len, cues)) <= 21


@pytest.mark.parametrize("header", [None, "{}", "{}.0"])
@pytest.mark.parametrize("first", [None, 0, 1])
def test_probabilities_that_are_mostly_whole_numbers(header, first, capsys):
    before = [] if first is None else [FRAMES + first]
    names = header and [""] * len(before) + [header.format(c) for c in range(32)]
    command = clip_table(names, before, scores=np.exp(CLIP.log_probs.astype(float)).round(2))
    assert "1,0,0" in Path("x.csv").read_text()
    assert main(["align", *command]) == 0
    assert json.loads(capsys.readouterr().out)["loss"] == pytest.approx(0.002, abs=5e-4)


@pytest.mark.parametrize(
    ("content", "vocab", "classes"),
    [
        (".1,.8,.1 .3,.6,.1 .5,.1,.4 .7,.1,.2 .9,.05,.05", None, 3),
        (".1,2,-1 .3,2.5,.1 .5,.1,4 .7,.1,.2 .9,.05,.05", "ab", 3),
        (".1,2,-1 .3,2.5,.1 .5,.1,4 .7,.1,.2 .9,.05,.05", "-a", 2),
        ("0,2,-1 .02,2.5,.1 .04,.1,4 .06,.1,.2", None, 2),
        (".01,.8,.2 .03,.6,.4 .05,.1,.9", None, 2),
        (" ".join(f"{n / 20},{0.9 - n / 20:.2f},.1" for n in range(18)), None, 3),
    ],
)
def test_a_rising_column_is_a_class_unless_something_shows_otherwise(content, vocab, classes):
    Path("x.csv").write_text(content.replace(" ", "\n"))
    assert read_emissions_file(Path("x.csv"), vocab)[0].shape[1] == classes


def test_the_fit_decides_on_a_doubtful_column():
    vocab, labels = [*"abcdefghijklmnopqrstuvwxyz"], [3, 9, 14, 20, 6]
    logits = 9.5 * np.eye(27)[labels]
    np.savetxt("x.txt", np.column_stack([logits[:, :26], [50, 51.5, 52, 56, 57]]))
    np.savetxt("y.txt", np.column_stack([logits[:, :26], [0.1, 0.3, 0.4, 0.7, 0.9]]))
    assert read_emissions_file(Path("x.txt"), vocab, "djoug")[0].shape == (5, 26)
    assert read_emissions_file(Path("y.txt"), vocab, "djoug")[0].shape == (5, 27)


def test_whole_numbers_that_count_up_are_data():
    Path("x.csv").write_text("1,2,3\n2,0,0\n3,0,5\n")
    assert read_emissions_file(Path("x.csv"))[0].shape == (3, 3)


def test_every_emissions_format_gives_the_same_loss(capsys):
    np.save("x.npy", CLIP.emissions)
    np.savez("x.npz", CLIP.emissions)
    np.savetxt("x.txt", CLIP.emissions)
    Path("x.json").write_text(json.dumps({"logits": CLIP.emissions.tolist()}))
    Path("vocab.txt").write_text("\n".join(CLIP.vocab))
    Path("text.txt").write_text(CLIP.text.title() + "\r\n", "utf-16")
    for name in ("x.npy", "x.npz", "x.txt", "x.json"):
        assert (
            main(["align", name, "--vocab", "vocab.txt", "--text-file", "text.txt", "--json"]) == 0
        )
        assert json.loads(capsys.readouterr().out)["loss"] == pytest.approx(0.031782, abs=1e-5)


@pytest.fixture
def nasty(rng):
    text = " ".join(NASTY)
    vocab = ["<pad>", *sorted(set(text))]
    logits = planted.simulated(rng, [vocab.index(char) for char in text], len(vocab))
    np.savez("nasty.npz", logits=logits, vocab=vocab, transcript=text, frame_seconds=0.02)
    return ctc.align(logits, text, vocab=vocab, frame_seconds=0.02)


def saved(suffix):
    assert main(["align", "nasty.npz", "-o", f"out{suffix}"]) == 0
    return Path(f"out{suffix}")


def test_srt_reads_back(nasty):
    cues = list(srt.parse(saved(".srt").read_text("utf-8")))
    assert html.unescape(" ".join(cue.content for cue in cues)).split() == NASTY
    assert not any(markup in cue.content for cue in cues for markup in ("<s", "-->", "{\\"))
    assert (cues[0].start.total_seconds(), cues[-1].end.total_seconds()) == (
        nasty.words[0].start_seconds,
        nasty.words[-1].end_seconds,
    )


def test_vtt_reads_back(nasty):
    cues = webvtt.read(str(saved(".vtt")))
    assert " ".join(cue.text for cue in cues).split() == NASTY
    assert cues[0].start == f"00:00:{nasty.words[0].start_seconds:06.3f}"


def test_textgrid_reads_back(nasty):
    grid = textgrid.openTextgrid(str(saved(".TextGrid")), includeEmptyIntervals=False)
    assert [tuple(e) for e in grid.getTier("words").entries] == [
        (w.start_seconds, w.end_seconds, w.text) for w in nasty.words
    ]
    assert grid.validate()


def test_json_csv_and_ctm_read_back(nasty):
    assert [
        word["text"] for word in json.loads(saved(".json").read_text("utf-8"))["words"]
    ] == NASTY
    with saved(".csv").open(encoding="utf-8-sig", newline="") as file:
        assert [row["text"] for row in csv.DictReader(file)] == [
            "<script>",
            "'=1+1",
            "$x_",
            "'-->",
            *NASTY[4:],
        ]
    lines = [line.split() for line in saved(".ctm").read_text("utf-8").splitlines()]
    assert [line[4] for line in lines] == ["<script>", "=1+1", "$x", ">", "a,b", "amp", "an8}é"]
    assert [float(line[2]) for line in lines] == [w.start_seconds for w in nasty.words]


def test_pictures_and_pages_keep_text_as_text(nasty):
    assert Image.open(saved(".png")).width > 900
    page = saved(".html").read_text("utf-8")
    assert "<script>" not in page
    assert "<script>" not in nasty._repr_html_()


def test_subtitles_break_at_pauses_and_keep_punctuation():
    text = f"{CLIP.text} — {CLIP.text}."
    ctc.align(np.tile(CLIP.emissions, (2, 1)), text, vocab=CLIP.vocab, frame_seconds=0.04).save(
        "out.srt"
    )
    assert [cue.content for cue in srt.parse(Path("out.srt").read_text("utf-8"))] == [
        f"{CLIP.text} —",
        f"{CLIP.text}.",
    ]


def test_a_failed_write_leaves_the_old_file(nasty, monkeypatch):
    def full_disk(path, data):
        with path.open("wb") as file:
            file.write(data[:5])
        raise OSError(28, "No space left on device")

    Path("out.srt").write_text("old")
    monkeypatch.setattr(Path, "write_bytes", full_disk)
    assert main(["align", "nasty.npz", "-o", "out.srt"]) == 2
    assert Path("out.srt").read_text() == "old"
    assert sorted(path.name for path in Path().iterdir()) == ["nasty.npz", "out.srt"]


def test_diagnose_exits_1_on_an_error(capsys):
    assert main(["diagnose", NPZ, "--json"]) == 1
    assert [f["code"] for f in json.loads(capsys.readouterr().out)["findings"]] == ["logits"]
    np.savez("batch.npz", **planted.batched([planted.speech(name) for name in samples.NAMES]))
    assert main(["diagnose", "batch.npz"]) == 0


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("align missing.npy", "missing.npy: No such file"),
        ("align empty.npy", "is empty"),
        ("align empty.csv", "is empty"),
        ("align cut.npy", "truncated"),
        ("align cut.npz", "truncated"),
        ("align objects.npy", "pickle"),
        ("align model.pt", "pickle"),
        ("align archive.npz", "archive of something else"),
        ("align text.npy", "not a NumPy file"),
        ("align binary.csv", "not UTF-8"),
        ("align speech.wav", "is a recording"),
        ("align cut.json", "not valid JSON"),
        ("align ragged.csv", "line 3: 2 numbers"),
        ("align typo.csv", "line 1, column 2: 'l.5'"),
        ("align huge.csv", "the limit is 512 MiB"),
        ("align x.npy", "no transcript"),
        ("align x.npy --text he", "--vocab"),
        ("align x.npy --text he --vocab counts.txt", "not ids"),
        ("align clip.npz --text 42", "lacks '2', '4'"),
        ("align clip.npz --audio x.npy", "cannot be read as audio"),
        ("align clip.npz -o out.doc", "no known suffix"),
        ("align clip.npz -o nowhere/out.srt", "does not exist"),
        ("align x.csv --text he -o x.csv", "also an input"),
        ("align x.npy --text he --vocab vocab.json -o out.srt", "--frame-seconds"),
        ("explain sum --chip 910B", "ambiguous"),
        ("explain reciprocal --dim 0", "has no --dim"),
        ("compare x.bin x.npy", "pass --dtype"),
        ("compare x.bin x.npy --dtype float16", "the shape (149, 32) has 4,768"),
    ],
)
def test_a_mistake_gives_one_clear_message(command, words, capsys):
    np.save("x.npy", CLIP.emissions)
    np.save("objects.npy", np.array([{}]))
    with zipfile.ZipFile("archive.npz", "w") as archive:
        archive.writestr("data.pkl", "x")
    with Path("huge.csv").open("wb") as file:
        file.truncate(2**29 + 1 if "huge" in command else 0)
    array, clip = Path("x.npy").read_bytes(), Path(NPZ).read_bytes()
    files = {
        "empty.npy": b"",
        "empty.csv": b"",
        "cut.npy": array[:999],
        "cut.npz": clip[:999],
        "clip.npz": clip,
        "text.npy": b"1,2",
        "binary.csv": array,
        "cut.json": b"[[1,",
        "ragged.csv": b"1,5,3\n1,5,3\n1,5",
        "typo.csv": b"1,l.5,3\n1,5,3",
        "x.csv": b"1,2",
        "counts.txt": b"a 900\nb 80\n",
        "x.bin": CLIP.emissions.tobytes(),
        "vocab.json": json.dumps(CLIP.vocab).encode(),
    }
    for name, content in files.items():
        Path(name).write_bytes(content)
    assert main(command.split()) == 2
    out, err = capsys.readouterr()
    assert words in err
    assert (out, err.count("\n")) == ("", 1)


def test_explain_takes_every_operator_and_negative_axes(capsys):
    assert (
        main(
            [
                "explain",
                "sum",
                "--shape",
                "2x3x4",
                "--dim",
                "-1",
                "0",
                "--keepdim",
                "--dtype",
                "DT_BF16",
                "--chip",
                "A2",
                "--json",
            ]
        )
        == 0
    )
    assert json.loads(capsys.readouterr().out)["outputs"] == [
        {"shape": [1, 3, 1], "dtype": "bfloat16"}
    ]
    for operator in OPERATORS:
        assert main(["explain", operator]) == 0
        lines = capsys.readouterr().out.splitlines()
        assert [line.split()[0] for line in lines[: len(CHIPS)]] == [chip.name for chip in CHIPS]
        assert len(lines) == len(CHIPS) + (not operator.startswith("native"))  # One on JIT mode.
    assert (
        main(["explain", "cast", "--dtype", "int64", "--chip", "910A", "--jit-compile", "--json"])
        == 0
    )
    plan = json.loads(capsys.readouterr().out)
    assert (plan["verdict"], plan["other_mode"]["verdict"]) == ("compiler", "AiCpu")


@pytest.mark.parametrize("command", ["--help", "explain ctc_loss --chip A2"])
def test_help_and_explain_load_no_numba(command):
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "npuops", *command.split()],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "npuops.cli" in done.stderr
    assert "numba" not in done.stderr


def test_compare_reads_raw_dumps_and_draws_a_map():
    np.save("golden.npy", TABLE)
    TABLE.astype(planted.BFLOAT16).tofile("good.bin")
    (1.1 * TABLE).astype(planted.BFLOAT16).tofile("bad.bin")
    assert main(["compare", "good.bin", "golden.npy", "--dtype", "bf16"]) == 0
    assert (
        main(
            ["compare", "bad.bin", "good.bin", "--dtype", "bf16", "--shape", "3,3", "-o", "map.png"]
        )
        == 1
    )
    assert Image.open("map.png").width > 900
