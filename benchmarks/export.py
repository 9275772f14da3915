"""Time and weigh an export in Chromium, each figure beside its baseline: python benchmarks/export.py [VISITS]

A prepared widget's baseline is one that was not prepared, and so waits for Python. It needs a C compiler.
"""

import gzip
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from functools import cache
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from mimetypes import guess_type
from pathlib import Path
from statistics import median
from urllib.parse import urlencode, urlsplit

import psutil
from harness import BENCHMARK_DIRECTORY, CHROMIUM, Tab, serve_directory
from playwright.sync_api import sync_playwright

import qcore
from gridq.export import runtime
from gridq.export.folder import write_folder
from gridq.export.single_file import write_file
from gridq.settings import SPEEDS

# isort: split
from exported import add_script, fill_runtime_cache  # on the path that `harness` adds

VISITS = int(sys.argv[1]) if sys.argv[1:] else 5
BYTES_PER_SECOND, CHUNK_BYTES = 9e6 / 8, 16384  # 4G
PREPARED, UNPREPARED = "world=cliff", "world=cliff seed=1"  # attributes
OPEN_WORLD = (BENCHMARK_DIRECTORY / "open-10x10.toml").read_text("utf-8")
IS_DRAWN_JS = """() => globalThis.Bokeh?.index.roots.some(
    view => view.model.document.get_model_by_name("heatmap").data.y.length)"""
IS_LIVE_JS = """() => document.getElementById("stage")?.shadowRoot?.querySelector("[data-live]")"""
BARE_PAGE = (
    """<script>new Worker("bare.js", { type: "module" }).onmessage = () => (window.ready = true)</script>"""
)
BARE_WORKER = """import { loadPyodide } from "./pyodide.mjs"; await loadPyodide(); postMessage(0);"""
ADVANCE_SCRIPT = """
import time, qcore

def main(world, algorithm):
    run = qcore.Run(qcore.parse_world(world), algorithm=algorithm, alpha=0.1, epsilon=0.2, keep_episodes=1000)
    run.compile()
    run.advance(seconds=0.3)  # while the browser optimises the kernel
    run = qcore.Run(run.world, algorithm=algorithm, alpha=0.1, epsilon=0.2, keep_episodes=1000)
    began = time.perf_counter()
    run.advance(seconds=1)
    return run.steps / (time.perf_counter() - began)
"""


def report_metric(label, samples, unit, baselines=None, baseline="", goal=""):
    line = f"{label}: {median(samples):.3g} {unit}"
    if baselines:
        ratios = [sample / other for sample, other in zip(samples, baselines, strict=True)]
        line += (
            f", {median(ratios):.2f} times {baseline} ({min(ratios):.2f} to {max(ratios):.2f}; goal {goal})"
        )
    print(line, flush=True)


def time_page_load(browser, url, *conditions):
    """Seconds until each condition holds, with nothing cached, and the files that were asked for."""
    with browser.new_context(viewport={"width": 1280, "height": 720}) as context:
        requested, seconds, page = {"index.html"}, [], context.new_page()
        context.on("request", lambda request: requested.add(urlsplit(request.url).path.rpartition("/")[2]))
        start_time = time.perf_counter()
        page.goto(url, wait_until="commit")
        for condition in conditions:
            page.wait_for_function(condition, polling=20, timeout=120_000)
            seconds.append(time.perf_counter() - start_time)
    return *seconds, requested


@contextmanager
def serve_throttled(directory):
    """Serve `directory` gzipped on loopback, over one shared link. Yield its URL and the sizes sent."""
    link, sizes = threading.Lock(), []

    @cache
    def compress_file(path):
        return gzip.compress(path.read_bytes(), 6)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = compress_file(path := directory / Path(urlsplit(self.path).path).name)
            self.send_response(200)
            self.send_header("Content-Type", guess_type(path)[0] or "application/octet-stream")
            self.send_header("Content-Encoding", "gzip")
            self.end_headers()
            for offset in range(0, len(body), CHUNK_BYTES):
                sizes.append(len(chunk := body[offset : offset + CHUNK_BYTES]))
                with link:
                    time.sleep(len(chunk) / BYTES_PER_SECOND)
                self.wfile.write(chunk)

        def log_message(self, *_):
            pass

    for path in filter(Path.is_file, directory.iterdir()):
        compress_file(path)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/", sizes
        server.shutdown()


def write_article(widget, attributes, count=1):
    """Write a page of `count` elements, which sets `window.ready` once all work, and return its name."""
    elements = count * f"<gridq-widget {attributes} style='float: left; width: 600px'></gridq-widget>"
    script = """await Promise.all([...document.querySelectorAll("gridq-widget")].map((it) => it.ready))"""
    (path := widget / f"article-{len(list(widget.iterdir()))}.html").write_text(
        f"<!doctype html><link rel=icon href=data:,><script type=module src=gridq.js></script>{elements}"
        f"<script type=module>{script}; window.ready = true</script>"
    )
    return path.name


def bench_element(browser, widget):
    pages = [write_article(widget, attributes) for attributes in (PREPARED, UNPREPARED)]
    with serve_throttled(widget) as (url, sizes):

        def load_page(name):
            sizes.clear()
            *_, seconds, _ = time_page_load(browser, url + name, "window.ready", IS_DRAWN_JS)
            return seconds, sum(sizes) / 1e3

        (seconds, kilobytes), (python_seconds, python_kilobytes) = (
            zip(*map(load_page, [name] * VISITS), strict=True) for name in pages
        )
    report_metric("Element, gzipped until its sliders work (goal 500)", kilobytes, "kB")
    report_metric("With Python", [size / 1e3 for size in python_kilobytes], "MB")
    report_metric("Element, live at 9 Mbit/s", seconds, "s", python_seconds, "with Python", "0.1 at most")


def measure_element_speed(browser, url):
    """Steps per second of a prepared widget that plays flat out."""
    with browser.new_context() as context:
        (page := context.new_page()).goto(url)
        page.wait_for_function("window.ready")
        return page.evaluate(
            """async () => {
                const widget = document.querySelector("gridq-widget");
                const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
                await sleep(1000);
                const [{ steps }, startTime] = [await widget.setParameters({}), performance.now()];
                await sleep(3000);
                const state = await widget.pausePlayback();
                return (1000 * (state.steps - steps)) / (performance.now() - startTime);
            }"""
        )


def bench_startup(browser, url, widget):
    (bare := widget / "bare").mkdir()
    for name in runtime.PYODIDE_HASHES:
        (bare / name).write_bytes(runtime.fetch_pyodide_file(name).read_bytes())
    (bare / "index.html").write_text(BARE_PAGE)
    (bare / "bare.js").write_text(BARE_WORKER)
    rounds = [
        (
            *time_page_load(browser, url, IS_DRAWN_JS, IS_LIVE_JS),
            time_page_load(browser, f"{url}bare/", "window.ready")[0],
        )
        for _ in range(VISITS)
    ]
    drawn, live, requested, bare_seconds = zip(*rounds, strict=True)
    report_metric("Folder, first picture", drawn, "s")
    report_metric("Folder, live", live, "s", bare_seconds, "a bare loadPyodide", "1.8 at most")
    payloads = [path.read_bytes() for path in widget.iterdir() if path.name in requested[0]]
    report_metric(
        "A visit fetches, gzipped", [sum(len(gzip.compress(data, 6)) for data in payloads) / 1e6], "MB"
    )


def measure_page_speed(browser, url):
    """Steps per second, as the status line counts them."""
    with browser.new_context() as context:
        tab = Tab(context.new_page())
        tab.page.goto(f"{url}?{urlencode({'world': OPEN_WORLD, 'alpha': 0.1, 'epsilon': 0.2, 'play': 1})}")
        tab.page.wait_for_function(IS_LIVE_JS, timeout=120_000)
        tab.click_button("More")
        tab.get_slider("Speed").fill(str(len(SPEEDS) - 1))
        tab.page.wait_for_timeout(1000)
        steps, start_time = tab.steps, time.perf_counter()
        tab.page.wait_for_timeout(3000)
        return (tab.steps - steps) / (time.perf_counter() - start_time)


def bench_learning(browser, url, widget):
    executable = widget.with_name("limit")
    subprocess.run(
        ["cc", "-O3", "-march=native", BENCHMARK_DIRECTORY / "limit.c", "-o", executable], check=True
    )
    add_script(widget, ADVANCE_SCRIPT)
    article = write_article(widget, f'world="{escape(OPEN_WORLD)}" alpha=0.1 epsilon=0.2 speed="flat out"')
    with browser.new_context() as context:
        (page := context.new_page()).goto(f"{url}script.html")
        rounds = [
            (
                page.evaluate("(it) => main(it, 'q-learning')", OPEN_WORLD),
                page.evaluate("(it) => main(it, 'expression')", OPEN_WORLD),
                measure_page_speed(browser, url),
                measure_element_speed(browser, url + article),
                subprocess.check_output([executable]),
            )
            for _ in range(VISITS)
        ]
    advance, expression, page_speeds, element_speeds, c_speeds = (
        [float(speed) / 1e6 for speed in speeds] for speeds in zip(*rounds, strict=True)
    )
    report_metric("Run.advance", advance, "million steps/s", c_speeds, "limit.c", "0.5")
    report_metric("Q-learning as an expression", expression, "million steps/s", advance, "Run.advance", "0.7")
    report_metric("On screen, flat out", page_speeds, "million steps/s", c_speeds, "limit.c", "0.25")
    report_metric("Element, flat out", element_speeds, "million steps/s", c_speeds, "limit.c", "0.5")


def measure_memory(playwright, url):
    """What the live widgets at `url` add to a fresh browser, by proportional set size."""

    def get_memory_usage():
        return sum(each.memory_full_info().pss for each in psutil.Process().children(recursive=True)) / 1e6

    with playwright.chromium.launch(executable_path=CHROMIUM) as browser:
        page = browser.new_page(viewport={"width": 1900, "height": 1100})
        page.wait_for_timeout(1000)
        before = get_memory_usage()
        page.goto(url)
        page.wait_for_function("window.ready", timeout=120_000)
        page.wait_for_timeout(3000)
        return get_memory_usage() - before


def main(directory):
    world, widget, single = qcore.load_world("maze"), directory / "widget", directory / "run.html"
    fill_runtime_cache()
    write_folder(widget, world, {}, [urlencode({"world": OPEN_WORLD})])
    write_file(single, world, {})
    report_metric("Folder", [sum(path.stat().st_size for path in widget.iterdir()) / 1e6], "MB")
    report_metric("File", [single.stat().st_size / 1e6], "MB")

    with sync_playwright() as playwright, serve_directory(widget) as url:
        with playwright.chromium.launch(executable_path=CHROMIUM) as browser:
            print(f"Chromium {browser.version}, medians of {VISITS}")
            report_metric(
                "File, first picture",
                [time_page_load(browser, single.as_uri(), IS_DRAWN_JS)[0] for _ in range(VISITS)],
                "s",
            )
            bench_element(browser, widget)
            bench_startup(browser, url, widget)
            bench_learning(browser, url, widget)
        prepared, with_python = (
            [measure_memory(playwright, url + write_article(widget, attributes, 5))]
            for attributes in (PREPARED, UNPREPARED)
        )
        report_metric("Five elements", prepared, "MB", with_python, "five with Python", "150 MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temp_directory:
        main(Path(temp_directory))
