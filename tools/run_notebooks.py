"""Execute lessons in place, and show each output that changed.

Only what is the same from one run to the next is stored. A lesson with a failing assertion is left
as it was. Read the changes before you commit them: nbval takes a stored output for the right one.

Usage: python tools/run_notebooks.py [LESSON ...]
A lesson is a path or a number, such as 4. By default all are run.
"""

import base64
import copy
import difflib
import html
import io
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError
from nbformat import NotebookNode
from PIL import Image

LESSONS = Path(__file__).parents[1] / "notebooks"
WIDGET = "application/vnd.jupyter.widget-view+json"


def compact(png: str) -> str:
    """Convert a picture to 256 colours, which takes a quarter of the space."""
    out = io.BytesIO()
    image = Image.open(io.BytesIO(base64.b64decode(png)))
    image.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(
        out, "PNG", optimize=True
    )
    return base64.b64encode(out.getvalue()).decode()


def output_lines(cell: NotebookNode, mime_type: str) -> list[str]:
    """Return the lines of a cell's outputs of one type. Printed text counts as text/plain."""
    bundles = [
        output.get("data", {"text/plain": output.get("text", "")}) for output in cell.outputs
    ]
    text = "\n".join(bundle.get(mime_type, "").rstrip() for bundle in bundles)
    if mime_type == "text/html":  # A line for each paragraph or table row, without the tags.
        text = html.unescape(re.sub(r"(<[^>]*>)+", " ", re.sub(r"</(p|tr)>", "\n", text)))
    return text.splitlines()


def changes(old: NotebookNode, new: NotebookNode) -> Iterator[str]:
    """Yield the diff of a cell's text, or else of its tables, and a note if its picture changed."""
    for mime_type in ("text/plain", "text/html"):
        before, after = output_lines(old, mime_type), output_lines(new, mime_type)
        if before != after:
            diff = difflib.unified_diff(before, after, n=1, lineterm="")
            yield from (line for line in list(diff)[2:] if not line.startswith("@@"))
            break
    if any(png := output_lines(new, "image/png")) and png != output_lines(old, "image/png"):
        yield "The picture changed."


def run(path: Path) -> None:
    """Execute a notebook, print what changed, and save it."""
    notebook = nbformat.read(path, 4)
    old_cells = copy.deepcopy(notebook.cells)
    options = {"record_timing": False, "store_widget_state": False, "coalesce_streams": True}
    NotebookClient(notebook, resources={"metadata": {"path": path.parent}}, **options).execute()
    notebook.metadata = {
        "kernelspec": notebook.metadata.kernelspec,
        "language_info": {"name": "python"},
    }
    for old, cell in zip(old_cells, notebook.cells, strict=True):
        for data in (output.data for output in cell.get("outputs", []) if "data" in output):
            # A widget without its kernel shows as an error. Without it, its still shows.
            if data.pop(WIDGET, None) and "image/png" in data:
                data["image/png"] = compact(data["image/png"])
        if cell.cell_type == "code" and (lines := list(changes(old, cell))):
            print(f"  [{cell.execution_count}] {cell.source.splitlines()[0]}", *lines, sep="\n    ")
    nbformat.write(notebook, path)


def find(lesson: str) -> Path:
    """Return the notebook that a path or a lesson's number stands for."""
    numbered = LESSONS.glob(f"{int(lesson):02}_*.ipynb") if lesson.isdecimal() else iter(())
    if not (path := next(numbered, Path(lesson))).is_file():
        sys.exit(f"there is no lesson {lesson}; pass a number or a path")
    return path


if __name__ == "__main__":
    os.environ.pop("JPY_SESSION_NAME", None)  # Or, run from Jupyter, it would store stills twice.
    failed = []
    for path in [*map(find, sys.argv[1:])] or sorted(LESSONS.glob("*.ipynb")):
        print(path.name, flush=True)
        try:
            run(path)
        except CellExecutionError as error:
            print(error)
            failed.append(path.name)
    sys.exit(f"These failed, and were not saved: {', '.join(failed)}" if failed else 0)
