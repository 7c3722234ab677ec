"""Time the debugger as a user meets it: in JupyterLab and as a saved page, in headless Chromium.

Usage: python benchmarks/debugger.py
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import nbformat
import numpy as np
from playwright.sync_api import Page, sync_playwright

PATIENCE = 180_000  # Milliseconds.
TEN_MINUTES, AN_HOUR = 114, 682  # Times that the clip is repeated.

# A line for each repeat, and a wrong word in every fifth.
RECORDING = """
import numpy as np
from npuops import samples, workbook
clip, times = samples.speech("austen_0890"), {times}
lines = [clip.text.replace("COLD", "WARM") if n % 5 == 2 else clip.text for n in range(times)]
audio = np.tile(clip.audio.samples[: 320 * len(clip.emissions)], times)
emissions = np.tile(clip.emissions, (times, 1))
view = workbook.debug_ctc(emissions, "\\n".join(lines), vocab=clip.vocab, audio=audio)
view
"""

# From the click on Accept until a frame has been drawn with the edit, and one with the new verdict.
ACCEPT = """() => {
  const start = performance.now();
  const drawn = (selector) => new Promise((done) => {
    new MutationObserver((_, observer) => {
      observer.disconnect();
      requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));
    }).observe(document.querySelector(`.npuops-debugger ${selector}`), { childList: true });
  });
  const times = Promise.all([drawn(".text"), drawn(".headline")]);
  document.querySelector(".suspects .selected .accept").click();
  return times;
}"""

# Turn the wheel once a frame, and give the times between frames.
WHEEL = """async (turns) => {
  const canvas = document.querySelector(".npuops-debugger canvas"), times = [];
  const { x, y, width } = canvas.getBoundingClientRect();
  for (const [deltaX, deltaY] of turns) {
    const at = { clientX: x + width / 2, clientY: y + 50 };
    canvas.dispatchEvent(new WheelEvent("wheel", { deltaX, deltaY, ...at }));
    times.push(await new Promise(requestAnimationFrame));
  }
  return times.slice(1).map((time, n) => time - times[n]);
}"""
OCTAVE = 300  # The turn of the wheel that doubles the frames in view.


@contextmanager
def jupyterlab(folder: Path) -> Iterator[str]:
    """The address of a server on the folder."""
    homes = {f"JUPYTER_{name}_DIR": str(folder / name) for name in ("CONFIG", "DATA", "RUNTIME")}
    command = [sys.executable, "-m", "npuops", "lab", folder, "--no-browser", "--allow-root"]
    command += ["--LabApp.news_url=None"]
    with subprocess.Popen(
        command,
        env=os.environ | homes,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    ) as server:
        try:
            found = (re.search(r"http://127\S+token=\w+", line) for line in server.stderr)
            address = next(filter(None, found))[0]
            time.sleep(2)  # It prints the address before it listens.
            yield address
        finally:
            server.terminate()
            server.communicate()


def run(page: Page, address: str, folder: Path, times: int) -> None:
    notebook = nbformat.v4.new_notebook()
    notebook.cells = [nbformat.v4.new_code_cell(RECORDING.format(times=times))]
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, folder / f"{times}.ipynb")
    page.goto(address.replace("00_start", str(times)) + "&reset")
    page.get_by_text("| Idle").wait_for(timeout=PATIENCE)
    page.get_by_role("menuitem", name="Run", exact=True).click()
    page.locator(".lm-Menu [data-command='runmenu:run-all']").click()
    page.locator(".suspects li").first.wait_for(timeout=PATIENCE)


def accepting(page: Page, name: str, count: int) -> None:
    times = []
    for _ in range(count):
        page.wait_for_timeout(400)
        times.append(page.evaluate(ACCEPT))
    for stage, column in zip(("shows", "is realigned"), np.transpose(times), strict=True):
        print(f"{name}: an edit {stage} in {np.median(column):.0f} ms, at most {max(column):.0f}")


def moving(page: Page, name: str) -> None:
    def rate(turns: list[tuple[float, float]]) -> float:
        return round(1000 / float(np.mean(page.evaluate(WHEEL, turns))), 1)

    page.evaluate(WHEEL, [(0, -20 * OCTAVE), (0, 0)])
    rates: dict[str, Any] = {}
    for octaves in range(0, 16, 3):
        rates[f"pan {5 * 2**octaves}"] = rate([(15, 0)] * 60 + [(-15, 0)] * 30)
        page.evaluate(WHEEL, [(0, 3 * OCTAVE), (0, 0)])
    rates["zoom"] = rate([(0, -OCTAVE / 6)] * 92 + [(0, OCTAVE / 6)] * 92)
    print(f"{name}: frames a second {json.dumps(rates)}")


def main(folder: Path, page: Page) -> None:
    with jupyterlab(folder) as address:
        run(page, address, folder, TEN_MINUTES)
        accepting(page, "ten minutes, live", 15)
        run(page, address, folder, AN_HOUR)
        accepting(page, "an hour, live", 5)
        moving(page, "an hour, live")
        page.goto("about:blank")

    names: dict[str, Any] = {}
    exec(RECORDING.format(times=AN_HOUR), names)
    path, start = folder / "page.html", time.perf_counter()
    names["view"].save(path)
    saved = time.perf_counter()
    page.goto(path.as_uri(), timeout=PATIENCE)
    page.locator(".suspects li").first.wait_for(timeout=PATIENCE)
    print(
        f"an hour: {len(names['view'].widget.shown) / 1e6:.1f} MB to the widget; a page of "
        f"{path.stat().st_size / 1e6:.0f} MB, saved in {saved - start:.1f} s and open in "
        f"{time.perf_counter() - saved:.1f} s"
    )
    moving(page, "an hour, saved")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        main(Path(scratch), browser.new_page(viewport={"width": 1400, "height": 1200}))
