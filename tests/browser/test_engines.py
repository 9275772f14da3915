"""The page, an embed and an export in Firefox and WebKit."""

import subprocess

import pytest
from engines import ENGINES, launch_browser
from tab import SCRIPTS, serve_directory, wait_until


@pytest.fixture(scope="module", params=ENGINES)
def engine(request):
    with launch_browser(request.param) as browser:
        yield browser


webkit_only = pytest.mark.parametrize("engine", ["webkit"], indirect=True)


@pytest.fixture
def host(server, tmp_path):
    """A page on another site, with the widget in an iframe."""
    frame = f"<iframe src='{server.url}?view=embed&world=book' width=700 height=520></iframe>"
    (tmp_path / "index.html").write_text(f"<!doctype html>{frame}")
    with serve_directory(tmp_path) as url:
        yield url


def advance_to_step(browser, number):
    browser.click_element("[name=step]")
    wait_until(lambda: f"Step {number}" in browser.get_text(".status"))


def is_book_grid_drawn(browser):
    """Whether its canvas has the wall and the floor in the light theme's colours."""
    wall, floor = browser.get_point(".grid", 0.36, 0.28), browser.get_point(".grid", 0.97, 0.28)
    screenshot = browser.take_screenshot()
    return screenshot.getpixel(wall) == (0x34, 0x3B, 0x49) and min(screenshot.getpixel(floor)) > 100


def test_the_page_draws_steps_and_opens_its_menus(engine, server):
    engine.open_url(server.url + "?world=book&theme=light")
    wait_until(lambda: is_book_grid_drawn(engine))
    advance_to_step(engine, 1)
    assert not engine.is_visible("[popover]")
    engine.click_element("[name=share]")
    wait_until(lambda: engine.is_visible("[popover]"))


def test_an_embed_steps(engine, host):
    engine.open_url(host)
    engine.enter_frame()
    advance_to_step(engine, 1)


def test_an_exported_file_plays(engine, tmp_path):
    subprocess.run([SCRIPTS / "gridq", "export", tmp_path / "run.html", "book"], check=True)
    engine.open_url((tmp_path / "run.html").as_uri())
    wait_until(lambda: is_book_grid_drawn(engine))
    first = engine.get_text(".status")
    wait_until(lambda: engine.get_text(".status") != first)


@webkit_only
def test_back_returns_to_a_live_page_with_its_run(engine, server, host):
    engine.open_url(server.url + "?world=book")
    advance_to_step(engine, 1)
    engine.evaluate_js("window.isOld = true")
    engine.open_url(host)
    engine.navigate_back()
    wait_until(lambda: engine.evaluate_js("!window.isOld") and "Step 1" in engine.get_text(".status"))
    advance_to_step(engine, 2)


@webkit_only
def test_a_run_survives_a_reload_of_its_host(engine, host):
    engine.open_url(host)
    engine.enter_frame()
    advance_to_step(engine, 1)
    engine.reload_page()
    engine.enter_frame()
    wait_until(lambda: "Step 1" in engine.get_text(".status"))


@webkit_only
def test_painting_past_the_edge_selects_no_text(engine, server):
    engine.open_url(server.url + "?world=book&tab=edit")
    wait_until(lambda: engine.is_visible("canvas"))
    engine.drag_pointer(
        engine.get_point(".grid", 0.85, 0.4), engine.get_point(".grid", 0.85, 0.6), engine.get_point("aside")
    )
    assert engine.evaluate_js("getSelection().type") != "Range"
