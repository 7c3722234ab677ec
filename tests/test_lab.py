"""Where `npuops lab` keeps the reader's copies, and what it tells JupyterLab."""

from pathlib import Path

import pytest
from jupyterlab.labapp import LabApp

from npuops.cli import main
from npuops.cli.lab import copy_lessons

ORIGINALS = Path(__file__).parents[1] / "notebooks"
LESSON = "03_sum_and_keep_dim.ipynb"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def lab(monkeypatch):
    """Run the command, and return the notebook that it opens and the options that it passes on."""
    launches = []
    monkeypatch.setattr(LabApp, "launch_instance", launches.append)

    def run(*arguments):
        assert main(["lab", *map(str, arguments)]) == 0
        url, root, *options = launches.pop()
        return Path(root.partition("=")[2], url.rpartition("/")[2]), options

    return run


def test_untouched_lessons_are_updated_and_edited_ones_kept():
    source, folder = Path("lessons"), Path("mine")
    source.mkdir()
    for release in ("1", "2"):
        for name in ("a.ipynb", "b.ipynb"):
            (source / name).write_text(release)
        kept = copy_lessons(source, folder)
        if release == "1":
            (folder / "b.ipynb").write_text("my notes")
    assert kept == ["b.ipynb"]
    assert [(folder / name).read_text() for name in ("a.ipynb", "b.ipynb")] == ["2", "my notes"]


def test_a_checkout_works_on_copies_too(lab, tmp_path):
    assert lab() == (tmp_path / "npuops-lessons" / "00_start.ipynb", [])


@pytest.mark.parametrize("inside", ["mine", "mine/data"])
def test_inside_the_copies_it_opens_them(inside, lab, tmp_path, monkeypatch):
    first, _ = lab("mine")
    first.write_text("my notes")
    Path("mine/data").mkdir()
    monkeypatch.chdir(inside)
    assert lab()[0] == first
    assert first.read_text() == "my notes"
    assert not list(tmp_path.rglob("npuops-lessons"))


def test_nested_copies_are_pointed_out(lab, capsys):
    lab("mine/npuops-lessons")
    lab("mine")
    assert "There are more copies in" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("typed", "folder", "passed_on"),
    [
        ("--ip 127.0.0.1", "npuops-lessons", "--ip=127.0.0.1"),
        ("--ip 127.0.0.1 mine", "mine", "--ip=127.0.0.1"),
        ("mine --browser firefox --port 8899", "mine", "--port=8899 --browser=firefox"),
        ("--no-browser mine", "mine", "--no-browser"),
        ("-y mine --ip=127.0.0.1", "mine", "-y --ip=127.0.0.1"),
        ("--ServerApp.port_retries 0", "npuops-lessons", "--ServerApp.port_retries=0"),
    ],
)
def test_an_option_s_value_is_no_folder(typed, folder, passed_on, lab, tmp_path):
    assert lab(*typed.split()) == (tmp_path / folder / "00_start.ipynb", passed_on.split())
    assert [path.name for path in tmp_path.iterdir()] == [folder]


@pytest.mark.parametrize(
    "typed", [LESSON, Path(LESSON).stem, f"npuops-lessons/{LESSON}", ORIGINALS / LESSON]
)
def test_a_lesson_s_name_opens_its_copy(typed, lab, tmp_path):
    for _ in ("first visit", "second visit"):
        notebook, _ = lab(typed)
        assert notebook == tmp_path / "npuops-lessons" / LESSON
        assert notebook.is_file()
    assert [path.name for path in tmp_path.iterdir()] == ["npuops-lessons"]


def test_a_notebook_of_one_s_own_opens_where_it_is(lab, tmp_path):
    Path("work.ipynb").write_text("{}")
    assert lab("work.ipynb")[0] == tmp_path / "work.ipynb"
    assert [path.name for path in tmp_path.iterdir()] == ["work.ipynb"]


def test_an_unknown_notebook_is_refused(tmp_path, capsys):
    assert main(["lab", "03_sum.ipynb"]) == 2
    assert LESSON in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
