"""Test servers, and a Playwright page wrapper that reads what the widget draws."""

import io
import os
import re
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import psutil
from axe_playwright_python.sync_playwright import Axe
from PIL import Image
from playwright.sync_api import expect

ROOT = Path(__file__).parents[2]
SCRIPTS = Path(sys.executable).parent


def find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, timeout=20):
    """Poll `condition` and return its first truthy value. Fail after `timeout` seconds."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"The condition was still false after {timeout} s."
        time.sleep(0.03)
    return value


@contextmanager
def start_process(*command, cwd=ROOT, env=None):
    """Start `command`, and kill its process tree on exit. `env` extends the current environment."""
    with tempfile.NamedTemporaryFile() as log:
        process = subprocess.Popen(command, cwd=cwd, env=os.environ | (env or {}), stdout=log, stderr=log)
        try:
            yield SimpleNamespace(process=process, log=Path(log.name).read_text)
        finally:
            children = psutil.Process(process.pid).children(recursive=True) if process.poll() is None else []
            for each in process, *children:
                with suppress(psutil.NoSuchProcess):
                    each.kill()
            process.wait()


def is_listening(server, port):
    """Return whether `server` itself listens on `port`, so that no test connects to another process."""
    assert server.process.poll() is None, server.log()
    sockets = psutil.Process(server.process.pid).net_connections()
    return any(each.status == psutil.CONN_LISTEN and each.laddr.port == port for each in sockets)


@contextmanager
def start_server(*command, port=None, cwd=ROOT, env=None):
    """Start `command` (default: `gridq serve`) from this environment on a free loopback port."""
    program, *arguments = command or ("gridq", "serve", "--no-browser")
    port = port or find_free_port()
    with start_process(SCRIPTS / program, *arguments, "--port", str(port), cwd=cwd, env=env) as server:
        wait_until(lambda: is_listening(server, port), 90)
        yield SimpleNamespace(url=f"http://localhost:{port}/", port=port, **vars(server))


@contextmanager
def serve_directory(directory):
    """Serve `directory` on loopback, and yield its URL."""

    class SilentHandler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SilentHandler, directory=directory)) as host:
        threading.Thread(target=host.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{host.server_port}/"
        host.shutdown()


class Tab:
    """A browser tab. `root` is `page`, or the frame or element in it that holds the widget."""

    def __init__(self, page, root=None):
        self.page, self.root = page, root or page
        self.console, self.origins = [], set()
        page.on("console", lambda message: self.console.append(message.text))
        page.on("pageerror", lambda error: self.console.append(str(error)))
        page.on("request", lambda request: self.origins.add(urlsplit(request.url).netloc))

    def open_url(self, url):
        self.page.goto(url)
        return self.wait_ready()

    def close_context(self):
        """Close the browser context, ignoring the console messages of aborted downloads."""
        messages, self.console = self.console, []
        self.page.context.close()
        self.console = messages

    def wait_ready(self):
        self.root.locator(".plot canvas:visible").first.wait_for()
        wait_until(lambda: self.get_glyph_data("heatmap")["y"])
        return self

    def get_button(self, name):
        return self.root.get_by_role("button", name=name, exact=True)

    def click_button(self, name):
        self.get_button(name).click()

    def choose_option(self, name, value):
        self.root.locator(f"select[name='{name}']").select_option(value)

    def enter_text(self, name, text):
        box = self.root.locator(f"[name='{name}']:visible")
        box.fill(text)
        box.press("Enter")

    def paste_map(self, rows, *, replaces):
        """Replace the world whose text matches `replaces` with the map `rows`, and return the text box."""
        self.click_button("Edit world")
        self.click_button("Text")
        text = self.root.get_by_label("The world as text")
        expect(text).to_have_value(re.compile(replaces))
        text.fill("\n".join(rows))
        self.click_button("Apply")
        wait_until(lambda: self.get_shape() == [len(rows), len(rows[0])])
        return text

    def get_slider(self, name):
        return self.root.get_by_role("slider", name=re.compile(name))

    @property
    def status(self):
        return self.root.locator(".status").first

    @property
    def steps(self):
        return int(re.search(r"Step (\d+)", self.status.text_content())[1])

    def expect_status(self, text):
        expect(self.status).to_contain_text(text)

    @property
    def grid(self):
        return self.root.locator(".grid:visible").first

    def get_shape(self):
        return self.grid.evaluate(
            "grid => ['--rows', '--columns'].map(name => +getComputedStyle(grid).getPropertyValue(name))"
        )

    def get_point(self, row, column, y_fraction=0.5, x_fraction=0.5):
        """Return the page coordinates of a point in a cell."""
        box, (rows, columns) = self.grid.bounding_box(), self.get_shape()
        x = box["x"] + (column + x_fraction) * box["width"] / columns
        return x, box["y"] + (row + y_fraction) * box["height"] / rows

    def get_color(self, row, column, y_fraction=0.7, x_fraction=0.14):
        """Return a pixel's RGB value. The default point avoids the cell's arrow, number and marks."""
        x, y = self.get_point(row, column, y_fraction, x_fraction)
        screenshot = self.page.screenshot(clip={"x": int(x), "y": int(y), "width": 1, "height": 1})
        return Image.open(io.BytesIO(screenshot)).convert("RGB").getpixel((0, 0))

    def get_agent_cell(self):
        """Return the (row, column) at which the agent is drawn."""
        agent, grid = self.grid.locator(".agent").bounding_box(), self.grid.bounding_box()
        row = round((agent["y"] - grid["y"]) / agent["height"])
        return row, round((agent["x"] - grid["x"]) / agent["width"])

    def get_glyph_data(self, name):
        """Return the data columns of the first plot's glyph `name`: heatmap, arrows or numbers."""
        return self.grid.evaluate(
            """(grid, name) => {
                const plot = Bokeh.index.roots.find(view => grid.contains(view.el));
                return { ...plot?.model.document.get_model_by_name(name).data ?? { y: [] }, image: null };
            }""",
            name,
        )

    def get_labels(self):
        """Return the text drawn in each cell, by (row, column)."""
        data = self.get_glyph_data("numbers")
        return {
            (int(-y), int(x)): text for x, y, text in zip(data["x"], data["y"], data["text"], strict=True)
        }

    def open_table(self):
        """Open the first grid's table by keyboard, and return the locator of its cells."""
        self.grid.press("Tab")
        self.page.keyboard.press("Enter")
        cells = self.root.locator(".value-table td button")
        expect(cells.first).to_be_focused()
        return cells

    def find_axe_violations(self):
        violations = Axe().run(self.page).response["violations"]
        return [(violation["id"], [node["html"] for node in violation["nodes"]]) for violation in violations]
