"""npuops lab: open JupyterLab on the lessons."""

import hashlib
from argparse import Namespace
from pathlib import Path
from typing import Any
from urllib.parse import quote

from .._util.files import write_whole

_PACKAGE = Path(__file__).parents[1]
_RECORD = ".npuops-lessons"  # The digests of the copies that were made, a line each.
_FOLDER = "npuops-lessons"
_FIRST = "00_start.ipynb"
_OWN_FLAGS = ("--copy-only", "--help", "-h", "--")


def add_to(commands: Any) -> None:
    """Add the command."""
    parser = commands.add_parser(
        "lab",
        help="open the lessons in JupyterLab",
        description=(
            "Open your copies of the lessons in JupyterLab. "
            "Other options go to JupyterLab, as --no-browser or --ip 127.0.0.1."
        ),
    )
    parser.add_argument(
        "place",
        nargs="?",
        type=Path,
        metavar="DIR|NOTEBOOK",
        help=f"where your copies live (default: ./{_FOLDER}), or the notebook to open",
    )
    parser.add_argument(
        "--copy-only", action="store_true", help="copy the lessons, and do not start JupyterLab"
    )
    parser.add_argument("--port", type=int, help="default: JupyterLab's own")
    parser.set_defaults(run=_run)


def with_values_joined(arguments: list[str]) -> list[str]:
    """`--ip 127.0.0.1` as `--ip=127.0.0.1`, so that no option's value is taken for the folder."""
    joined: list[str] = []
    for word in arguments:
        if joined and not word.startswith("-") and _takes_a_value(joined[-1]):
            joined[-1] += f"={word}"
        else:
            joined.append(word)
    return joined


def _takes_a_value(word: str) -> bool:
    if not word.startswith("-") or "=" in word or word in _OWN_FLAGS:
        return False
    from jupyterlab.labapp import LabApp

    return word.lstrip("-") not in LabApp.flags


def copy_lessons(source: Path, folder: Path) -> list[str]:
    """Copy lessons that are missing, or untouched since their last copy. Return the others."""
    folder.mkdir(parents=True, exist_ok=True)
    record, kept = folder / _RECORD, []
    copied = set(record.read_text("latin-1").split()) if record.exists() else set()
    for lesson in sorted(source.glob("*.ipynb")):
        copy, content = folder / lesson.name, lesson.read_bytes()
        copied.add(hashlib.sha256(content).hexdigest())
        if copy.exists() and hashlib.sha256(copy.read_bytes()).hexdigest() not in copied:
            kept.append(lesson.name)
        elif not copy.exists() or copy.read_bytes() != content:
            write_whole(copy, content)
    write_whole(record, "\n".join(sorted(copied)).encode())
    return kept


def _usual_folder() -> Path:
    """The copies that we are in or beside, or else a new folder here."""
    here = Path.cwd()
    candidates = [here, here / _FOLDER, *here.parents]
    return next((folder for folder in candidates if (folder / _RECORD).is_file()), here / _FOLDER)


def _notebook_to_open(place: Path | None, source: Path) -> Path:
    """What the argument stands for: a folder's first lesson, a file, or a lesson by its name."""
    if place is None:
        return _usual_folder() / _FIRST
    if place.is_dir():
        return place / _FIRST
    lessons = sorted(lesson.name for lesson in source.glob("*.ipynb"))
    name = place.name.removesuffix(".ipynb") + ".ipynb"
    is_original = place.resolve().parent == source
    if place.is_file() and not is_original:
        if place.suffix != ".ipynb":
            raise ValueError(f"{place} is neither a folder nor a notebook")
        return place
    if name in lessons:
        is_bare_name = place.parent == Path()
        return (_usual_folder() if is_bare_name or is_original else place.parent) / name
    if place.suffix != ".ipynb":
        return place / _FIRST
    if (_usual_folder() / place).is_file():
        return _usual_folder() / place
    raise ValueError(f"there is no notebook {place}; the lessons are {', '.join(lessons)}")


def _run(options: Namespace) -> int:
    installed = (_PACKAGE / "lessons").is_dir()
    source = (_PACKAGE / "lessons" if installed else _PACKAGE.parent / "notebooks").resolve()
    notebook = _notebook_to_open(options.place, source)
    folder = notebook.parent.resolve()
    # A notebook of the user's own, among other work, gets no lessons strewn around it.
    is_elsewhere = notebook == options.place and notebook.exists()
    if is_elsewhere and not (folder / _RECORD).exists():
        print(f"The notebook is in {folder}", flush=True)
    else:
        if folder != source:
            for name in copy_lessons(source, folder):
                print(f"Kept your {name}. Move it away to get a fresh copy.")
        if (folder / _FOLDER / _RECORD).exists():
            print(f"There are more copies in {folder / _FOLDER}")
        print(f"The lessons are in {folder}", flush=True)
    if not options.copy_only:
        from jupyterlab.labapp import LabApp

        start = [
            f"--LabApp.default_url=/lab/tree/{quote(notebook.name)}",
            f"--ServerApp.root_dir={folder}",
        ]
        start += [] if options.port is None else [f"--port={options.port}"]
        LabApp.launch_instance([*start, *options.unknown])
    return 0
