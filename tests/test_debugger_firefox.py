"""The saved page in Debian's Firefox, which Playwright cannot drive: over WebDriver BiDi."""

import itertools
import json
import os
import re
import shutil
import subprocess
import time

import pytest
import websocket

from npuops import samples, workbook
from npuops.workbook.debugger import page

PATIENCE = 120  # Seconds.
CLIP = samples.speech("austen_0880")
WRONG, RIGHT = "He was not an ill disposed old man.", "He was not an ill disposed young man."

# Notes errors, sound, and the last download.
SPY = """() => {
  Object.assign(window, { errors: [] });
  addEventListener("error", (event) => errors.push(event.message));
  addEventListener("unhandledrejection", (event) => errors.push(String(event.reason)));
  const { decodeAudioData } = BaseAudioContext.prototype, { createObjectURL } = URL;
  BaseAudioContext.prototype.decodeAudioData = async function (bytes) {
    const sound = await decodeAudioData.call(this, bytes);
    window.decoded = sound.length;
    return sound;
  };
  URL.createObjectURL = (blob) => {
    blob.text().then((text) => (window.saved = text));
    return createObjectURL(blob);
  };
}"""


class Firefox:
    def __init__(self, address):
        self.socket = websocket.create_connection(address, PATIENCE, suppress_origin=True)
        self.ids = itertools.count()
        self.send("session.new", capabilities={})
        self.context = self.send("browsingContext.create", type="tab")["context"]

    def send(self, method, **params):
        number = next(self.ids)
        self.socket.send(json.dumps({"id": number, "method": method, "params": params}))
        reply = next(
            r for r in map(json.loads, iter(self.socket.recv, "")) if r.get("id") == number
        )
        assert reply["type"] == "success", reply
        return reply["result"]

    def value(self, expression):
        """Wait until an expression is true, and return it."""
        target, deadline = {"context": self.context}, time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            reply = self.send(
                "script.evaluate", expression=expression, target=target, awaitPromise=True
            )
            if value := reply.get("result", {}).get("value"):
                return value
            time.sleep(0.1)
        pytest.fail(f"{expression} never became true")

    def act(self, kind, *actions):
        source = {"type": kind, "id": kind, "actions": actions}
        self.send("input.performActions", context=self.context, actions=[source])

    def click(self, selector):
        box = f"document.querySelector('{selector}').getBoundingClientRect()"
        x, y = (round(self.value(f"{box}.{side}")) + 5 for side in "xy")
        press = ({"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp"))
        self.act("pointer", {"type": "pointerMove", "x": x, "y": y}, *press)

    def press(self, key):
        self.act("key", *({"type": kind, "value": key} for kind in ("keyDown", "keyUp")))


@pytest.fixture
def firefox(tmp_path):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if not program:
        (pytest.fail if os.environ.get("NPUOPS_REQUIRE_ALL") else pytest.skip)("no Firefox on PATH")
    (profile := tmp_path / "profile").mkdir()
    command = [program, "--headless", "--profile", profile, "--remote-debugging-port", "0"]
    home = os.environ | {"HOME": str(tmp_path), "MOZ_HEADLESS_HEIGHT": "1400"}
    with subprocess.Popen(command, env=home, stderr=subprocess.PIPE, text=True) as process:
        try:
            addresses = (re.search(r"ws://127\.0\.0\.1:\d+", line) for line in process.stderr)
            yield Firefox(next(filter(None, addresses))[0] + "/session")
        finally:
            process.terminate()


def test_a_corpus_is_corrected_and_saved_in_firefox(firefox, tmp_path, monkeypatch):
    monkeypatch.setattr(page, "_FULL_SHARE", 0)
    emissions, audio, path = [CLIP.emissions] * 2, [CLIP.audio] * 2, tmp_path / "page.html"
    workbook.debug_ctc(emissions, [WRONG] * 2, vocab=CLIP.vocab, audio=audio).save(path)
    firefox.send("script.addPreloadScript", functionDeclaration=SPY)
    firefox.send(
        "browsingContext.navigate", context=firefox.context, url=path.as_uri(), wait="complete"
    )
    pixels = "document.querySelector('canvas').getContext('2d').getImageData(0, 0, 600, 400).data"
    assert firefox.value(f"{pixels}.some(Boolean)")
    assert firefox.value("window.decoded") == len(CLIP.audio.samples)

    firefox.click(".suspects .accept")
    firefox.press("n")
    firefox.value("document.querySelector('tbody tr:last-child.selected') !== null")
    firefox.press("a")
    firefox.value("document.querySelectorAll('tr.done').length === 2")
    firefox.click("button.all")
    assert [json.loads(line)["text"] for line in firefox.value("window.saved").splitlines()] == [
        RIGHT
    ] * 2
    assert firefox.value("JSON.stringify(errors)") == "[]"

    firefox.send("browsingContext.reload", context=firefox.context, wait="complete")
    firefox.value("document.querySelectorAll('tr.done').length === 2")
