"""npuops lab: open JupyterLab on the lessons."""

import hashlib
from argparse import Namespace
from pathlib import Path
from typing import Any

from .._util.files import write_whole

_PACKAGE = Path(__file__).parents[1]
_RECORD = ".npuops-lessons"  # The digests of the copies that were made, a line each.


def add_to(commands: Any) -> None:
    """Add the command."""
    parser = commands.add_parser(
        "lab",
        help="open the lessons in JupyterLab",
        description=(
            "Open the lessons in JupyterLab. "
            "Other options go to JupyterLab, as --no-browser or --browser=firefox."
        ),
    )
    parser.add_argument(
        "folder",
        nargs="?",
        type=Path,
        metavar="DIR",
        help="where your copies live (default: ./npuops-lessons, or a checkout's notebooks/)",
    )
    parser.add_argument(
        "--copy-only", action="store_true", help="copy the lessons, and do not start JupyterLab"
    )
    parser.add_argument("--port", type=int, help="default: JupyterLab's own")
    parser.set_defaults(run=_run)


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


def _run(options: Namespace) -> int:
    installed = (_PACKAGE / "lessons").is_dir()
    source = _PACKAGE / "lessons" if installed else _PACKAGE.parent / "notebooks"
    folder = (options.folder or (Path("npuops-lessons") if installed else source)).resolve()
    if folder != source.resolve():
        for name in copy_lessons(source, folder):
            print(f"Kept your {name}. Move it away to get a fresh copy.")
    print(f"The lessons are in {folder}", flush=True)
    if not options.copy_only:
        from jupyterlab.labapp import LabApp

        start = ["--LabApp.default_url=/lab/tree/00_start.ipynb", f"--ServerApp.root_dir={folder}"]
        start += [] if options.port is None else [f"--port={options.port}"]
        LabApp.launch_instance([*start, *options.unknown])
    return 0
