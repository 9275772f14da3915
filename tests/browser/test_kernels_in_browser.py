"""Plain Python, native code and WebAssembly give the same bits, in each engine."""

import math
from functools import cache
from pathlib import Path
from unittest import mock

import histories
import pytest
from engines import ENGINES, launch_browser
from exported import add_script, fill_runtime_cache
from tab import serve_directory, wait_until

import qcore
from gridq.export import folder
from qcore import precompile
from qcore.kernels import jit

BOTH_ARE_LIVE = """[0, 1].every((index) =>
    frames[index].document.getElementById("stage")?.shadowRoot?.querySelector("[data-live]"))"""


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    fill_runtime_cache()
    site = tmp_path_factory.mktemp("site")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(folder, "BUILT_IN", [])
        folder.write_folder(site, qcore.load_world("book"), {})
    add_script(site, Path(histories.__file__).read_text("utf-8"))
    frames = 2 * "<iframe src='./?view=embed&play=0&parts=buttons,status,card' width=500 height=520></iframe>"
    (site / "two.html").write_text(f"<!doctype html>{frames}")
    with serve_directory(site) as address:
        yield address


@pytest.fixture(scope="module")
def native():
    precompile.compile_kernels(wasm=False)
    return histories.main(True)


@cache
def uses_the_math_library(name):
    """Whether this history calls exp, log or pow. Found by watching it run in plain Python."""
    if name == "sweep":
        return False
    algorithm, moves, settings = name.split(", ")
    functions = {name: mock.Mock(wraps=getattr(math, name)) for name in ("exp", "log", "pow")}
    with mock.patch.multiple(math, **functions), mock.patch.object(jit, "AVAILABLE", False):
        histories.hash_history(algorithm, int(moves[0]), histories.SETTINGS[settings])
    return any(function.called for function in functions.values())


def assert_digests_match(wasm, plain, native):
    assert wasm == plain
    assert wasm.keys() == native.keys()
    # Each system's own library rounds exp, log and pow in its own way.
    exact = [name for name in native if not uses_the_math_library(name)]
    assert len(exact) > len(native) / 3
    assert {name: wasm[name] for name in exact} == {name: native[name] for name in exact}


def test_the_same_bits_in_chromium(new_tab, url, native):
    page = new_tab().page
    page.goto(f"{url}script.html")
    assert_digests_match(page.evaluate("main(true)"), page.evaluate("main(false)"), native)


@pytest.mark.parametrize("engine", ENGINES)
def test_the_same_bits_and_live_widgets_in_other_engines(engine, url, native):
    with launch_browser(engine) as browser:
        browser.open_url(f"{url}script.html")
        assert_digests_match(browser.evaluate_js("main(true)"), browser.evaluate_js("main(false)"), native)

        browser.open_url(f"{url}two.html")
        wait_until(lambda: browser.evaluate_js(BOTH_ARE_LIVE), 180)
        browser.enter_frame()
        browser.click_element("[name=step]")
        wait_until(lambda: "Step 1" in browser.get_text(".status"))
