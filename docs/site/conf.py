"""Sphinx's settings for `make site`. The pages are the README, the lessons and the manual."""

import shutil
from pathlib import Path

import nbformat
from docutils import nodes
from latex2mathml.converter import convert
from sphinx.application import Sphinx
from sphinx.writers.html5 import HTML5Translator

import npuops
from npuops import samples, workbook

project = html_title = "npuops"
release = npuops.__version__
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "docs/**", "notebooks/*.ipynb", "*/*/CREDITS.md"]
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

nb_execution_mode = "off"  # nbval has checked the stored outputs.
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
default_role = "literal"
autodoc_default_options = {"members": True, "exclude-members": "blocks"}
autodoc_typehints = "none"  # The docstrings give types with their shapes.
autodoc_mock_imports = ["torch"]  # The site builds without it.
napoleon_use_ivar, napoleon_use_rtype = True, False

html_theme = "furo"
html_static_path, html_css_files, html_js_files = ["static"], ["site.css"], ["site.js"]
html_math_renderer = "mathml"  # Browsers draw it themselves, so no page needs the network.
html_show_copyright = html_copy_source = False

CONTENTS = """
```{toctree}
:caption: Lessons
:glob:
:hidden:
notebooks/*
```
```{toctree}
:caption: Manual
:hidden:
%s
docs/site/live
CHANGELOG
npuops/samples/CREDITS
```
```{toctree}
:caption: Reference
:hidden:
docs/site/api
```
"""
READ_ONLY = """
```{note}
This page is a copy to read, and its explorers are stills. To make the predictions, move the
controls and do the exercises, open the lesson in JupyterLab with `npuops lab`.
```
"""
STILL = '<p class="still">This is a still. Its controls and clicks work in JupyterLab.</p>'


def prepare(app: Sphinx, name: str, source: list[str]) -> None:
    """Give the README its navigation, and mark up each lesson for reading without a kernel."""
    if name == root_doc:
        manual = sorted(
            Path(app.srcdir, "docs").glob("*.md"), key=lambda page: source[0].rfind(page.name)
        )
        source[0] += CONTENTS % "\n".join(f"docs/{page.stem}" for page in manual)
    elif name.startswith("notebooks/"):
        notebook = nbformat.reads(source[0], 4)
        notebook.cells[0].source += "\n" + READ_ONLY
        for cell in notebook.cells:
            if cell.get("outputs"):
                label_still(cell)
        source[0] = nbformat.writes(notebook)


def label_still(cell: nbformat.NotebookNode) -> None:
    """If a cell ends in an explorer, say that it is a still, and use its summary as alt text."""
    data = cell.outputs[-1].get("data", {})
    if "image/png" in data or "data-picks" in data.get("text/html", ""):
        cell.metadata.mystnb = {"image": {"alt": " ".join(data["text/plain"].split())}}
        cell.outputs.insert(-1, nbformat.v4.new_output("display_data", {"text/html": STILL}))


def write_formula(writer: HTML5Translator, node: nodes.Element) -> None:
    if isinstance(node, nodes.math_block):
        writer.body.append(f'<div class="formula">{convert(node.astext(), display="block")}</div>')
    else:
        writer.body.append(convert(node.astext()))
    raise nodes.SkipNode


def finish(app: Sphinx, error: Exception | None) -> None:
    """Add the front page under its usual name, and the debugger's saved pages."""
    if error:
        return
    site, chapter, line = Path(app.outdir), samples.chapter(), samples.printed("mixed")
    shutil.copy(site / f"{root_doc}.html", site / "index.html")
    text = chapter.text.replace("small shop", "large shop").replace("long and ", "")
    workbook.debug_ctc(
        chapter.emissions,
        text,
        vocab=chapter.vocab,
        audio=chapter.audio,
        frame_seconds=chapter.frame_seconds,
    ).save(site / "docs" / "site" / "chapter.html")
    text = line.text.replace("支持", "支")
    workbook.debug_ctc(line.emissions, text, vocab=line.vocab, image=line.image).save(
        site / "docs" / "site" / "print.html"
    )


def setup(app: Sphinx) -> None:
    app.add_html_math_renderer("mathml", (write_formula, None), (write_formula, None))
    app.connect("source-read", prepare)
    app.connect("build-finished", finish)
