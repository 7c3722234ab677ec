"""Renew the README's picture of the debugger.

Usage: python tools/make_screenshot.py
"""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from npuops import samples, workbook

PICTURE = Path(__file__).parents[1] / "docs" / "debugger.png"


def main() -> None:
    clip, text = samples.speech("austen_0880"), "He was an ill disposed old man."
    view = workbook.debug_ctc(clip.emissions, text, vocab=clip.vocab, audio=clip.audio)
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        saved = Path(folder, "page.html")
        view.save(saved)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 960, "height": 800}, device_scale_factor=1.5)
        page.goto(saved.as_uri())
        page.locator("canvas").hover(position={"x": 689, "y": 262})  # Over the Y of "young".
        page.wait_for_timeout(500)  # For the sound and the cells to be unpacked.
        page.locator(".npuops-debugger").screenshot(path=PICTURE)


if __name__ == "__main__":
    main()
