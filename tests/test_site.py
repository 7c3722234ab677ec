"""The site, offline, on a phone and on a desktop."""

import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest
import test_browser as browser
from playwright.sync_api import expect

page = browser.page
ROOT = Path(__file__).parents[1]
# Every element is measured, whatever its kind, with the folded ones open.
FAULTS = """async () => {
  for (const fold of document.querySelectorAll("details")) fold.open = true;
  await new Promise((resolve) => setTimeout(resolve, 50));
  const all = (selector) => [...document.querySelectorAll(`article ${selector}`)];
  const edge = document.querySelector("article").getBoundingClientRect().right + 16;
  const saysSo = (block) => /Scroll/.test(getComputedStyle(block, "::before").content);
  const mayScroll = (element) =>
    element && !element.matches("table:has(thead), pre")
    && (saysSo(element) || mayScroll(element.parentElement));
  const isCut = (element) =>
    element.getBoundingClientRect().right > Math.min(edge, innerWidth)
    || (getComputedStyle(element).overflowX !== "visible"
      && element.scrollWidth > element.clientWidth + 1);
  return {
    wider: document.documentElement.scrollWidth > innerWidth,
    cutOff: all("*:not(.headerlink)").filter((element) => isCut(element) && !mayScroll(element))
      .map((element) => element.outerHTML.slice(0, 200)),
    withoutAlt: all("img")
      .filter((image) => !/ /.test(image.alt) || !image.naturalWidth).map((image) => image.src),
    unlabelledStills: all(".cell_output:has(img, [data-picks]):not(:has(.still))").length,
  };
}"""
NO_FAULTS = {"wider": False, "cutOff": [], "withoutAlt": [], "unlabelledStills": 0}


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
        assert page.evaluate(FAULTS) == NO_FAULTS, name
        assert page.locator("article h1").first.inner_text().rstrip("¶\n") in page.title()
    assert outside == []


def test_the_contents_list_every_page_and_the_reference_every_public_name(site, page):
    page.goto((site / "index.html").as_uri())
    for path in (*ROOT.glob("notebooks/*.ipynb"), *ROOT.glob("docs/*.md")):
        expect(page.locator(f".sidebar-tree a[href$='/{path.stem}.html']")).to_have_count(1)
    reference = (site / "docs" / "site" / "api.html").read_text("utf-8")
    for part in ("", ".ctc", ".native", ".reference", ".routes", ".workbook"):
        module = import_module(f"npuops{part}")
        for name in module.__all__:
            assert f'id="npuops{part}.{name}"' in reference or not callable(getattr(module, name))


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
