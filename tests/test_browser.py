"""Real JupyterLab in a real browser on loopback."""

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

import pytest
from playwright.sync_api import expect, sync_playwright

PATIENCE = 120_000  # Milliseconds. The first run also compiles the kernels.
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


@pytest.mark.parametrize("lesson", ["00_start", "01_reciprocal"])
def test_the_second_visit_shows_the_still_picture(lesson, lab, page):
    error, still = page.get_by_text("Error displaying widget"), page.locator(".npuops-still")
    page.goto(lab.replace("00_start", lesson))
    expect(page.locator(".jp-RenderedImage img")).to_be_visible(timeout=PATIENCE)
    expect(error).to_have_count(0)
    run_all(page)
    expect(still).to_be_hidden()

    save_restart_and_reload(page)
    expect(error).to_have_count(1, timeout=PATIENCE)  # JupyterLab has given up on the widget.
    expect(error).to_be_hidden()
    expect(still).to_be_visible()
    assert still.locator("img").evaluate("image => image.naturalWidth") > 600

    run_all(page)
    expect(still).to_be_hidden()
