"""The site, offline, on a phone and on a desktop."""

import subprocess
import sys
from pathlib import Path

import pytest
import test_browser as browser
from playwright.sync_api import expect

page = browser.page
ROOT = Path(__file__).parents[1]
FAULTS = """() => ({
  wider: document.documentElement.scrollWidth > innerWidth,
  cutOff: [...document.querySelectorAll("article pre")]
    .filter((code) => code.scrollWidth > code.clientWidth + 1).map((code) => code.innerText),
  withoutAlt: [...document.querySelectorAll("article img")]
    .filter((image) => !/ /.test(image.alt) || !image.naturalWidth).map((image) => image.src),
})"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    options = ["--quiet", "--fail-on-warning", "--conf-dir", ROOT / "docs" / "site"]
    subprocess.run([sys.executable, "-m", "sphinx", *options, ROOT, folder], check=True)
    return folder


@pytest.mark.parametrize("width", [390, 1400])
def test_every_page_is_whole_and_asks_for_nothing_outside(site, page, width):
    outside = []
    page.route("http*://**", lambda route: (outside.append(route.request.url), route.abort()))
    page.set_viewport_size({"width": width, "height": 900})
    sources = [*ROOT.glob("notebooks/*.ipynb"), *ROOT.glob("docs/*.md"), ROOT / "docs/site/api.rst"]
    for name in ["index.html", *(path.relative_to(ROOT).with_suffix(".html") for path in sources)]:
        page.goto((site / name).as_uri())
        assert page.evaluate(FAULTS) == {"wider": False, "cutOff": [], "withoutAlt": []}, name
        assert page.locator("article h1").first.inner_text().rstrip("¶\n") in page.title()
    assert outside == []


def test_formulas_search_and_the_debugger_work(site, page):
    page.goto((site / "notebooks" / "04_logsumexp.html").as_uri())
    expect(page.locator("math").first).to_be_visible()
    page.locator(".sidebar-search").fill("review_corpus")
    page.keyboard.press("Enter")
    expect(page.locator("ul.search")).to_contain_text("npuops.ctc.review_corpus")
    page.get_by_role("link", name="Try the debugger").click()
    debugger = page.frame_locator("iframe").first
    debugger.get_by_role("button", name="Accept").first.click()
    expect(debugger.get_by_role("button", name="Undo")).to_be_enabled()
