"""Debian's Firefox and WebKit, driven through WebDriver. Playwright drives only its own builds of them.

with launch_browser("webkit") as browser:
    browser.open_url(url)
    browser.click_element("[name=step]")
    wait_until(lambda: "Step 1" in browser.get_text(".status"))
"""

import io
import json
import os
import shutil
import tempfile
from base64 import b64decode
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import ProxyHandler, build_opener

import pytest
from PIL import Image, ImageGrab
from tab import find_free_port, is_listening, start_process, wait_until
from websockets.sync.client import connect

PROGRAMS = {"firefox": ["firefox-esr"], "webkit": ["WebKitWebDriver", "Xvfb"]}
ENGINES = list(PROGRAMS)
WINDOW_SIZE = {"width": 1280, "height": 800}

# Expressions may use `find(selector)`: the first match that is drawn, looked for in shadow roots too.
SCRIPT = """(async () => {
    const roots = (root) => [root, ...[...root.querySelectorAll("*")].flatMap(
        (element) => element.shadowRoot ? roots(element.shadowRoot) : [])];
    const find = (selector) => roots(document).flatMap((root) => [...root.querySelectorAll(selector)])
        .find((element) => element.getClientRects().length);
    return JSON.stringify(await (%s) ?? null);
})()"""


class Browser:
    """Base class. A subclass provides navigation, screenshots, `_run_script` and `_perform_actions`."""

    def evaluate_js(self, expression):
        """Return the awaited value of the JavaScript `expression`."""
        return json.loads(self._run_script(SCRIPT % expression))

    def is_visible(self, selector):
        return self.evaluate_js(f"Boolean(find({selector!r}))")

    def get_text(self, selector):
        return self.evaluate_js(f"find({selector!r})?.textContent ?? ''")

    def get_point(self, selector, y_fraction=0.5, x_fraction=0.5):
        """Wait for the element `selector`, and return a point in it in its frame's coordinates."""
        wait_until(lambda: self.is_visible(selector))
        self.evaluate_js(f"find({selector!r}).scrollIntoView({{block: 'nearest'}})")
        box = self.evaluate_js(f"find({selector!r}).getBoundingClientRect()")
        return round(box["x"] + x_fraction * box["width"]), round(box["y"] + y_fraction * box["height"])

    def click_element(self, selector):
        self.drag_pointer(self.get_point(selector))

    def drag_pointer(self, *points):
        first, *rest = ({"type": "pointerMove", "x": x, "y": y} for x, y in points)
        steps = [first, {"type": "pointerDown", "button": 0}, *rest, {"type": "pointerUp", "button": 0}]
        self._perform_actions([{"type": "pointer", "id": "mouse", "actions": steps}])


class Firefox(Browser):
    """Driven over WebDriver BiDi, which Firefox implements without a separate driver."""

    def __init__(self, stack):
        profile = Path(stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        command = ["firefox-esr", "--headless", "--no-remote", "--profile", profile]
        stack.enter_context(start_process(*command, "--remote-debugging-port=0", env={"HOME": str(profile)}))
        endpoint_file = profile / "WebDriverBiDiServer.json"
        endpoint = json.loads(wait_until(lambda: endpoint_file.exists() and endpoint_file.read_text(), 90))
        address = f"ws://127.0.0.1:{endpoint['ws_port']}/session"
        self._socket = stack.enter_context(connect(address, proxy=None, max_size=None))
        self._command_ids = count()
        self._send_command("session.new", capabilities={})
        self._top_context = self._frame = self._send_command("browsingContext.create", type="tab")["context"]
        self._send_command("browsingContext.setViewport", context=self._top_context, viewport=WINDOW_SIZE)

    def _send_command(self, method, **params):
        self._socket.send(json.dumps({"id": next(self._command_ids), "method": method, "params": params}))
        response = json.loads(self._socket.recv(90))
        assert response["type"] == "success", response
        return response["result"]

    def open_url(self, url):
        self._frame = self._top_context
        self._send_command("browsingContext.navigate", context=self._top_context, url=url, wait="complete")

    def enter_frame(self):
        """Target the page's first iframe until the next navigation."""
        [page] = self._send_command("browsingContext.getTree", root=self._top_context)["contexts"]
        self._frame = page["children"][0]["context"]

    def take_screenshot(self):
        png = self._send_command("browsingContext.captureScreenshot", context=self._top_context)["data"]
        return Image.open(io.BytesIO(b64decode(png))).convert("RGB")

    def _run_script(self, script):
        response = self._send_command(
            "script.evaluate", expression=script, target={"context": self._frame}, awaitPromise=True
        )
        assert response["type"] == "success", response["exceptionDetails"]["text"]
        return response["result"]["value"]

    def _perform_actions(self, actions):
        self._send_command("input.performActions", context=self._frame, actions=actions)


class WebKit(Browser):
    """Driven over classic WebDriver, on a dedicated Xvfb display."""

    def __init__(self, stack):
        home = stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        screen = stack.enter_context(start_process("Xvfb", "-displayfd", "1", "-screen", "0", "1400x900x24"))
        display = wait_until(lambda: [line for line in screen.log().splitlines() if line.isdigit()])[0]
        port, self._display = find_free_port(), f":{display}"
        env = {"DISPLAY": self._display, "HOME": home, "WEBKIT_DISABLE_COMPOSITING_MODE": "1"}
        driver = stack.enter_context(start_process("WebKitWebDriver", f"--port={port}", env=env))
        wait_until(lambda: is_listening(driver, port))
        self._url = f"http://127.0.0.1:{port}/session"
        self._url += "/" + self._send_command("", capabilities={})["sessionId"]
        self._send_command("/timeouts", script=90_000)
        self._send_command("/window/rect", **WINDOW_SIZE)

    def _send_command(self, path, **body):
        data = json.dumps(body).encode()
        try:
            response = build_opener(ProxyHandler({})).open(self._url + path, data, 120)
        except HTTPError as error:
            raise AssertionError(error.read().decode()) from None
        return json.load(response)["value"]

    def open_url(self, url):
        self._send_command("/url", url=url)

    def navigate_back(self):
        self._send_command("/back")

    def reload_page(self):
        self._send_command("/refresh")

    def enter_frame(self):
        """Target the page's first iframe until the next navigation."""
        self._send_command("/frame", id=0)

    def take_screenshot(self):
        """Capture the X display, since the driver's screenshot command can hang."""
        width, height = self.evaluate_js("[innerWidth, innerHeight]")
        return ImageGrab.grab(
            (0, WINDOW_SIZE["height"] - height, width, WINDOW_SIZE["height"]), xdisplay=self._display
        )

    def _run_script(self, script):
        return self._send_command("/execute/sync", script=f"return {script}", args=[])

    def _perform_actions(self, actions):
        self._send_command("/actions", actions=actions)


@contextmanager
def launch_browser(engine):
    """Start `engine`, one of `ENGINES`. Outside CI, skip the test if it is not installed."""
    if not all(map(shutil.which, PROGRAMS[engine])) and not os.environ.get("CI"):
        pytest.skip(f"Not tested in {engine}, which needs {' and '.join(PROGRAMS[engine])}.")
    with ExitStack() as stack:
        yield {"firefox": Firefox, "webkit": WebKit}[engine](stack)
