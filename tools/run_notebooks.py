"""Execute the lessons in place, and store only what is the same from one run to the next.

Usage: python tools/run_notebooks.py [NOTEBOOK ...]
"""

import base64
import io
import os
import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from PIL import Image

LESSONS = Path(__file__).parents[1] / "notebooks"
WIDGET = "application/vnd.jupyter.widget-view+json"


def compact(png: str) -> str:
    """The picture with a palette, at a quarter of the size."""
    out = io.BytesIO()
    image = Image.open(io.BytesIO(base64.b64decode(png)))
    image.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(
        out, "PNG", optimize=True
    )
    return base64.b64encode(out.getvalue()).decode()


def run(path: Path) -> None:
    notebook = nbformat.read(path, 4)
    options = {"record_timing": False, "store_widget_state": False, "coalesce_streams": True}
    NotebookClient(notebook, resources={"metadata": {"path": path.parent}}, **options).execute()
    notebook.metadata = {
        "kernelspec": notebook.metadata.kernelspec,
        "language_info": {"name": "python"},
    }
    for cell in notebook.cells:
        for data in (output.data for output in cell.get("outputs", []) if "data" in output):
            # A widget without its kernel shows as an error. Without it, its still shows.
            if data.pop(WIDGET, None) and "image/png" in data:
                data["image/png"] = compact(data["image/png"])
    nbformat.write(notebook, path)


if __name__ == "__main__":
    os.environ.pop("JPY_SESSION_NAME", None)  # Or, run from Jupyter, it would store stills twice.
    for path in [*map(Path, sys.argv[1:])] or sorted(LESSONS.glob("*.ipynb")):
        print(path.name)
        run(path)
