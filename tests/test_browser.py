"""Real JupyterLab in a real browser on loopback."""

import os
import re
import shutil
import subprocess
import sys
import urllib.error
import urllib.request

import pytest
from playwright.sync_api import expect, sync_playwright

PATIENCE = 120_000  # Milliseconds. The first run also compiles the kernels.


@pytest.fixture
def page():
    browser = next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    if not browser:
        (pytest.fail if os.environ.get("NPUOPS_REQUIRE_ALL") else pytest.skip)(
            "no Chromium on PATH"
        )
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=browser).new_page(
            viewport={"width": 1400, "height": 6000}
        )
        yield page


@pytest.fixture
def lab(tmp_path):
    """The address, with its token, of `npuops lab` on a copy of the lessons."""
    folders = {
        f"JUPYTER_{name}_DIR": str(tmp_path / name) for name in ("CONFIG", "DATA", "RUNTIME")
    }
    offline = [
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    command = [
        sys.executable,
        "-m",
        "npuops",
        "lab",
        tmp_path / "lessons",
        "--no-browser",
        "--allow-root",
        *offline,
    ]
    with subprocess.Popen(
        command, env=os.environ | folders, stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            addresses = (
                re.search(r"http://127\.0\.0\.1:\d+/\S*token=\w+", line) for line in server.stderr
            )
            yield next(filter(None, addresses))[0]
        finally:
            server.terminate()
            server.communicate()


def test_a_lesson_runs(lab, page):
    with pytest.raises(urllib.error.HTTPError, match="403"):
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            lab.split("/lab")[0] + "/api/contents"
        )
    page.goto(lab)
    expect(page.locator(".jp-RenderedImage img")).to_be_visible(timeout=PATIENCE)
    expect(page.get_by_text("Error displaying widget")).to_have_count(0)
    expect(page.get_by_text("| Idle")).to_be_visible(timeout=PATIENCE)
    page.get_by_role("menuitem", name="Run", exact=True).click()
    page.locator(".lm-Menu [data-command='runmenu:run-all']").click()
    expect(page.locator(".jupyter-widgets").first).to_be_visible(timeout=PATIENCE)
    expect(page.locator("[data-mime-type='application/vnd.jupyter.stderr']")).to_have_count(0)
