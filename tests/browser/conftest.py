import os
import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import Error, expect, sync_playwright
from tab import Tab, start_server, wait_until

TIMEOUT = 20_000  # ms; tests check what happens, and benchmarks how soon
NO_BROWSER_MESSAGE = (
    "!!! NO BROWSER: THE PAGE WAS NOT TESTED !!! Put chromium on PATH, name one in GRIDQ_CHROMIUM, "
    "or run `playwright install chromium`."
)
# A test's own server ends before its tabs do.
DISCONNECT_PATTERN = re.compile("Lost websocket|not connected so cannot send|ERR_CONNECTION_RE|status of 502")
# Not faults: advice on long links, and a note that a slow page connected just as its session expired.
SERVER_ADVICE = re.compile("Bokeh session token|scheduled to discard but came back to life")
expect.set_options(timeout=TIMEOUT)


@pytest.hookimpl(tryfirst=True)  # before `-m` deselects by marker
def pytest_collection_modifyitems(items):
    """Mark this directory's tests as slow. `items` also holds the tests of other directories."""
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="package")
def browser():
    candidates = map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))
    path = os.environ.get("GRIDQ_CHROMIUM") or next(filter(None, candidates), None)
    with sync_playwright() as playwright:
        try:
            # Chromium drops a wheel's turn that comes while it is still gliding after a key.
            chromium = playwright.chromium.launch(executable_path=path, args=["--disable-smooth-scrolling"])
        except Error:
            if path or os.environ.get("CI"):
                raise
            pytest.skip(NO_BROWSER_MESSAGE)
        yield chromium
        chromium.close()


@pytest.fixture(scope="package")
def server(browser):
    with start_server() as process:
        wait_until(process.log)  # its greeting
        yield process


@pytest.fixture
def new_tab(browser):
    """Return a factory of blank tabs. On teardown, assert that their consoles are empty."""
    tabs = []

    def create_tab(width=1280, height=720, **options):
        context = browser.new_context(viewport={"width": width, "height": height}, **options)
        context.set_default_timeout(TIMEOUT)
        tabs.append(Tab(context.new_page()))
        return tabs[-1]

    yield create_tab
    for tab in tabs:
        tab.close_context()
    assert [line for tab in tabs for line in tab.console if not DISCONNECT_PATTERN.search(line)] == []


@pytest.fixture
def visit(new_tab, server):
    """Return a function that opens the page with a query. On teardown, assert that no error was logged."""
    log_offset = len(server.log())
    yield lambda query="", **options: new_tab(**options).open_url(server.url + query)
    assert [line for line in server.log()[log_offset:].splitlines() if not SERVER_ADVICE.search(line)] == []
