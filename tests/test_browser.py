"""Real JupyterLab in a real browser on loopback."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.parse
import urllib.request

import nbformat
import pytest
from playwright.sync_api import expect, sync_playwright

PATIENCE = 120_000  # Milliseconds. The first run also compiles the kernels.
STORED = ".jp-RenderedImage img, .jp-RenderedHTML td[style*='border']"
LIVE = ".jp-OutputArea-output.lm-Panel > *"  # A widget that has its kernel.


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


def wait_until_listening(port):
    """The server prints its address a moment before it answers there."""
    for _ in range(PATIENCE // 100):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.1)
    pytest.fail("JupyterLab did not start")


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
            address = next(filter(None, addresses))[0]
            wait_until_listening(urllib.parse.urlsplit(address).port)
            yield address
        finally:
            server.terminate()
            server.communicate()


def choose(page, menu, command):
    page.get_by_role("menuitem", name=menu, exact=True).click()
    page.locator(f".lm-Menu [data-command='{command}']").click()


def wait_for_kernel(page):
    expect(page.get_by_text("| Idle")).to_be_visible(timeout=PATIENCE)


def run_all(page):
    wait_for_kernel(page)
    choose(page, "Run", "runmenu:run-all")
    expect(page.locator(LIVE).first).to_be_visible(timeout=PATIENCE)
    expect(page.locator(".jp-InputPrompt", has_text="*")).to_have_count(0, timeout=PATIENCE)
    expect(page.locator("[data-mime-type='application/vnd.jupyter.stderr']")).to_have_count(0)


def save_restart_and_reload(page):
    with page.expect_response(lambda r: r.request.method == "PUT" and "/contents/" in r.url):
        choose(page, "File", "docmanager:save")
    choose(page, "Kernel", "kernelmenu:restart")
    with page.expect_response(lambda r: "/restart" in r.url, timeout=PATIENCE):
        page.locator(".jp-Dialog .jp-mod-accept").click()
    page.reload()
    wait_for_kernel(page)


def test_the_server_wants_its_token(lab):
    with pytest.raises(urllib.error.HTTPError, match="403"):
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            lab.split("/lab")[0] + "/api/contents"
        )


@pytest.mark.parametrize("lesson", ["00_start", "01_reciprocal", "02_aicore_or_aicpu"])
def test_the_second_visit_shows_the_still_picture(lesson, lab, page):
    error, still = page.get_by_text("Error displaying widget"), page.locator(".npuops-still")
    page.goto(lab.replace("00_start", lesson))
    expect(page.locator(STORED).first).to_be_visible(timeout=PATIENCE)
    expect(error).to_have_count(0)
    run_all(page)
    expect(still).to_be_hidden()

    save_restart_and_reload(page)
    expect(error).to_have_count(1, timeout=PATIENCE)  # JupyterLab has given up on the widget.
    expect(error).to_be_hidden()
    expect(still).to_be_visible()
    assert still.locator("img, table").first.bounding_box()["height"] > 200

    run_all(page)
    expect(still).to_be_hidden()


def test_clicks_choose_cells_and_answers_stay_folded(lab, page, tmp_path):
    sources = [
        "from npuops import workbook\nwith workbook.folded():\n    print(6 * 7, 'it is')",
        *(f"workbook.explore_{name}()" for name in ("dispatch", "axes", "lattice")),
    ]
    notebook = nbformat.read(tmp_path / "lessons" / "00_start.ipynb", 4)
    notebook.cells = [*map(nbformat.v4.new_code_cell, sources)]
    nbformat.write(notebook, tmp_path / "lessons" / "clicks.ipynb")
    page.goto(lab.replace("00_start", "clicks"))
    run_all(page)

    expect(page.get_by_text("42 it is")).to_be_hidden()
    page.get_by_text("Show the answer").click()
    expect(page.get_by_text("42 it is")).to_be_visible()
    for picks, said in [
        ({"chip": "A2", "dtype": "float64"}, "sum of float64 on A2: AiCpu"),
        ({"cell": 7}, "Result #7 adds 3 of the cells, to 57"),
        ({"frame": 1, "state": 1}, "alpha[1, 1] = (0.5 + 0.3) * 0.3 = 0.24"),
    ]:
        page.locator(f".npuops-board [data-picks='{json.dumps(picks)}']").first.click()
        expect(page.get_by_text(said)).to_be_visible(timeout=PATIENCE)

    page.get_by_label("target").fill("dog")
    page.get_by_label("target").press("Enter")
    expect(page.get_by_text("the vocabulary lacks")).to_be_visible(timeout=PATIENCE)
    expect(page.locator(".npuops-stale:has(.npuops-board)")).to_have_css("opacity", "0.25")
