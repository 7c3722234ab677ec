"""Render the lessons, with their stored outputs, as static HTML.

Usage: python tools/make_site.py [FOLDER]   (default: site)
"""

import re
import sys
from pathlib import Path

from nbconvert import HTMLExporter

ROOT = Path(__file__).parents[1]


def make_site(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for number, lesson in enumerate(sorted((ROOT / "notebooks").glob("*.ipynb"))):
        page, _ = HTMLExporter().from_filename(str(lesson))
        page = re.sub(r'href="(\w+)\.ipynb"', r'href="\1.html"', page)
        for name in (lesson.stem, "index")[: 1 + (number == 0)]:
            (folder / f"{name}.html").write_text(page, "utf-8")


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if sys.argv[1:] else ROOT / "site"
    make_site(folder)
    print(f"Open {folder / 'index.html'}")
