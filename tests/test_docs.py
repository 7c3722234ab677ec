"""The examples in the README and docs/ run, and the generated parts are current."""

import doctest
import os
import re
import shlex
import shutil
from pathlib import Path

import pytest

from npuops import ctc, samples
from npuops.cli import main

from make_tables import PAGE, updated_page

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE
    )


def pages_with(language):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if blocks(page, language)], ids=lambda page: page.name
    )


@pytest.fixture(autouse=True)
def _as_if_in_a_clone(tmp_path, monkeypatch):
    shutil.copytree(samples.FOLDER, tmp_path / "npuops" / "samples")
    monkeypatch.chdir(tmp_path)


@pages_with("pycon")
def test_python_sessions(page, request):
    if ">>> import torch" in page.read_text("utf-8"):
        request.getfixturevalue("torch")
    session = doctest.DocTestParser().get_doctest(
        "\n".join(blocks(page, "pycon")), {}, page.name, None, 0
    )
    outcome = doctest.DocTestRunner(optionflags=FLAGS).run(session)
    assert outcome.attempted > 0
    assert outcome.failed == 0


@pages_with("console")
def test_commands(page, capsys):
    for example in "".join(blocks(page, "console")).split("$ npuops ")[1:]:
        command, expected = example.split("\n", 1)
        main(shlex.split(command))
        output = capsys.readouterr().out
        assert doctest.OutputChecker().check_output(expected, output, FLAGS), output


@pytest.mark.skipif(
    not os.environ.get("NPUOPS_REAL_MODEL"), reason="NPUOPS_REAL_MODEL=1 downloads a model for this"
)
def test_the_hugging_face_page():
    page, names = ROOT / "docs" / "hugging-face.md", {}
    short, long = blocks(page, "python")
    *setup, last = short.splitlines()
    exec("\n".join(setup), names)
    assert re.search("It reports `(.*)`", page.read_text("utf-8"))[1] in repr(eval(last, names))
    exec(long, names)
    assert Path("chapter.srt").read_text("utf-8").startswith("1\n00:00:08,4")
    chapter = samples.chapter()
    whole = ctc.align(chapter.emissions, chapter.text, vocab=chapter.vocab)
    assert len(names["found"].path) == len(whole.path)
    pairs = zip(names["found"].words, whole.words, strict=True)
    assert max(abs(pieced.start - word.start) for pieced, word in pairs) <= 5


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / link).exists(), link


def test_the_generated_tables_are_current():
    assert PAGE.read_text("utf-8") == updated_page(), "run tools/make_tables.py"


def test_every_finding_code_is_documented():
    source = "".join(path.read_text("utf-8") for path in Path(ctc.__file__).parent.rglob("*.py"))
    raised = set(re.findall(r'Finding\(\s*"([\w-]+)"', source))
    documented = set(
        re.findall(
            r"^\| `([\w-]+)` \|", (ROOT / "docs" / "diagnose.md").read_text("utf-8"), re.MULTILINE
        )
    )
    assert len(raised) > 10
    assert raised <= documented
