import re
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest
from exported import fill_runtime_cache
from PIL import Image
from playwright.sync_api import Error, expect
from tab import ROOT, Tab, wait_until

import qcore
from gridq.cli import main
from gridq.export import bundle, folder
from qcore import sheets

STARTUP_TIMEOUT = 180_000  # ms for Python to start, on a busy machine
WIDGET = "course/week 1/widget"


@pytest.fixture(scope="module")
def site(browser, tmp_path_factory):
    fill_runtime_cache()
    root = tmp_path_factory.mktemp("site")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(folder, "BUILT_IN", ["book", "cliff", "frozen-lake"])
        assert main(["export", str(root / WIDGET), "dyna-maze", "--alpha", "0.3", "--seed", "4"]) == 0
    return root


@pytest.fixture
def host(site, new_tab):
    """A host that knows no modern file types. Python's packages arrive only once `python` is set."""
    state = SimpleNamespace(
        python=threading.Event(), missing="", js="text/javascript", requests=[], policy=""
    )
    external_requests, tabs = [], []

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            state.requests.append(self.path)
            if "packages-" in self.path:
                state.python.wait()
            if state.missing and state.missing in self.path:
                self.send_error(404)
            else:
                super().do_GET()

        def end_headers(self):
            if state.policy:
                self.send_header("Content-Security-Policy", state.policy)
            super().end_headers()

        def guess_type(self, path):
            return {".html": "text/html", ".js": state.js, ".css": "text/css"}.get(Path(path).suffix, "")

        def log_message(self, *_):
            pass

    def open_blank_tab(within=WIDGET, **options):
        tab, url_prefix = new_tab(**options), f"{state.url}{within}/".replace(" ", "%20")
        tabs.append(tab)
        tab.page.context.route(
            lambda url: not url.startswith(url_prefix),
            lambda route: (external_requests.append(route.request.url), route.abort()),
        )
        return tab

    def open_widget(query="", **options):
        tab = open_blank_tab(**options)
        tab.page.goto(f"{state.url}{WIDGET}/{query}")
        return tab

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=site)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        state.url, state.blank, state.visit = (
            f"http://127.0.0.1:{server.server_port}/",
            open_blank_tab,
            open_widget,
        )
        yield state
        for tab in tabs:  # before the host goes, since Python may still be downloading
            tab.close_context()
        state.python.set()
        server.shutdown()
    assert external_requests == []


def start_python(host, tab):
    host.python.set()
    tab.root.locator("[data-live]").wait_for(timeout=STARTUP_TIMEOUT)
    expect(get_notice(tab)).to_have_count(0)


def get_notice(tab):
    return tab.root.locator(".waiting p:visible")


def download_q_table(tab):
    tab.click_button("Share")
    with tab.page.expect_download() as download:
        tab.root.locator("[name=export][value=q]").click()
    return download.value.path().read_bytes().decode()


def download_file(tab, button):
    with tab.page.expect_download() as download:
        tab.click_button(button)
    return download.value.path()


def test_python_takes_over_the_full_page_under_the_documented_content_security_policy(host):
    assert folder.POLICY in (ROOT / "docs/reference/export.md").read_text("utf-8")
    host.policy = folder.POLICY  # a violation is a console error, which fails the test
    tab = host.visit().wait_ready()
    expect(get_notice(tab)).to_contain_text("Python is starting")
    wait_until(lambda: tab.steps > 100)
    tab.click_button("Pause")
    expect(tab.get_button("Play")).to_be_visible()
    run = qcore.Run(qcore.load_world("dyna-maze"), alpha=0.3, seed=4)
    run.advance(tab.steps)
    for value in "0.6", "0.9":
        tab.get_slider("learning rate").fill(value)
    tab.click_button("Step")
    run.alpha = 0.9
    run.step()
    tab.expect_status(f"Step {run.steps} ")
    tab.page.reload()
    tab.expect_status(f"Step {run.steps} ")
    tab.click_button("More")
    tab.click_button("Episode")
    expect(get_notice(tab)).to_contain_text("in a moment")
    assert tab.find_axe_violations() == []

    start_python(host, tab)
    run.advance(episodes=1)
    tab.expect_status(f"Step {run.steps} ")
    expect(tab.get_slider("learning rate")).to_have_value("0.9")
    expect(tab.page.locator("#policy")).to_be_hidden()
    assert download_q_table(tab) == sheets.q_csv(run)
    assert Image.open(download_file(tab, "Grid PNG")).format == "PNG"
    tab.page.keyboard.press("Escape")

    tab.paste_map(["S....", "....G"], replaces="Dyna")
    tab.click_button("Compare")
    tab.page.locator("[name=both_step]").click()
    expect(tab.page.locator("[data-html=b_status]")).to_contain_text("Step 1")
    tab.click_button("Lessons")
    tab.page.locator(".lesson [name=lesson]").first.click()
    expect(tab.get_button("All lessons")).to_be_visible()

    host.python.clear()
    tab.page.reload()  # only Python can restore what it stored
    expect(get_notice(tab)).to_contain_text("Starting Python")
    expect(tab.root.locator(".grid:visible")).to_have_count(0)


def test_an_unprepared_link_shows_only_its_world_and_then_the_servers_table(host):
    host.js = "text/plain"
    tab = host.visit("?world=frozen-lake&algorithm=sarsa&seed=7&step=12000000").wait_ready()
    expect(get_notice(tab)).to_contain_text("Starting Python")
    assert tab.get_shape() == [4, 4]
    expect(tab.status).to_be_hidden()
    expect(tab.get_slider("learning rate")).to_be_hidden()

    start_python(host, tab)
    wait_until(lambda: tab.steps == 12_000_000, 120)  # more than a link may ask for without kernels
    run = qcore.Run(qcore.load_world("frozen-lake"), algorithm="sarsa", alpha=0.3, seed=7)
    run.advance(12_000_000)
    assert download_q_table(tab) == sheets.q_csv(run)

    svg = ElementTree.parse(download_file(tab, "Grid SVG")).getroot()
    assert f"{run.values[3, 2]:.2f}" in svg.itertext()
    assert len(Image.open(download_file(tab, "Grid PNG")).getcolors(2**24)) > 100
    assert ElementTree.parse(download_file(tab, "Curve SVG")).getroot().tag.endswith("svg")
    tab.console[:] = [line for line in tab.console if "MIME type" not in line]


def test_elements_fetch_one_python_on_need_and_keep_their_runs(host, site):
    (site / WIDGET / "article.html").write_text(
        '<!doctype html><link rel=icon href=data:,><script type=module src="gridq.js"></script>'
        '<gridq-widget id=first world=book play=0 parts="buttons,status,epsilon_decay"></gridq-widget>'
        "<gridq-widget id=second world=cliff></gridq-widget>"
    )
    page = host.visit("article.html", height=1400).page
    first, second = (Tab(page, page.locator(f"#{name}")) for name in ("first", "second"))
    page.evaluate("first.advanceSteps(500), first.setParameters({epsilon: 0.6}), first.advanceSteps(500)")
    page.mouse.click(*first.get_point(0, 0))
    assert not any("packages-" in path or "pyodide" in path for path in host.requests)
    boxes = [first.root.bounding_box(), first.get_slider("decay").bounding_box()]

    page.evaluate("first.setAttribute('path', ''), second.setAttribute('show', 'all')")
    steps = second.steps
    wait_until(lambda: second.steps > steps)  # while Python is held back
    steps = second.steps
    for tab in first, second:
        start_python(host, tab)
    assert sum("packages-" in path for path in host.requests) == 1
    wait_until(lambda: second.steps > steps)
    assert page.evaluate("second.pausePlayback()")["steps"] > steps
    assert [first.root.bounding_box(), first.get_slider("decay").bounding_box()] == boxes

    with pytest.raises(Error, match="Did you mean 'sarsa'"):
        page.evaluate("first.setParameters({alpha: 1, algorithm: 'sars'})")
    page.evaluate("first.style.marginTop = '3000px'")  # commands also work off screen
    state = page.evaluate(
        "async () => { for (let i = 0; i < 19; i++) first.advanceSteps(5); return first.advanceSteps(5) }"
    )
    run = qcore.Run(qcore.load_world("book"), alpha=0.3, seed=4)
    run.advance(500)
    run.epsilon = 0.6
    run.advance(600)
    assert (state["steps"], state["episodes"], state["settings"]) == (
        1100,
        run.episodes,
        run.settings._asdict(),
    )
    np.testing.assert_array_equal(np.array(state["values"], float), run.values)


def test_no_other_world_stands_in_for_one_in_the_link(host):
    tab = host.visit("?world=S..G")
    expect(get_notice(tab)).to_contain_text("Starting Python")
    expect(tab.root.locator(".grid:visible")).to_have_count(0)


@pytest.mark.parametrize(("query", "motion"), [("", "reduce"), ("?play=0", "no-preference")])
def test_it_waits_for_play_when_it_should(host, query, motion):
    tab = host.visit(query, reduced_motion=motion).wait_ready()
    expect(tab.get_button("Play")).to_be_visible()
    assert tab.steps == 0
    tab.click_button("Play")
    wait_until(lambda: tab.steps > 0)


@pytest.mark.parametrize("missing", ["packages-", ".wasm", "worker-"])
def test_it_says_so_when_python_cannot_start(host, missing):
    host.missing = missing
    host.python.set()
    tab = host.visit().wait_ready()
    expect(get_notice(tab)).to_contain_text("Python could not run", timeout=STARTUP_TIMEOUT)
    expect(get_notice(tab)).to_contain_text(missing)
    steps = tab.steps
    wait_until(lambda: tab.steps > steps)
    tab.page.context.close()
    tab.console.clear()  # the browser's own word of the missing file


@pytest.mark.parametrize("missing", ["bokeh.min.js", "prepared-"])
def test_it_says_why_when_it_cannot_even_draw(host, missing):
    host.missing = missing
    tab = host.visit()
    expect(tab.page.get_by_role("alert")).to_contain_text(re.compile(f"cannot start. {missing}.* is missing"))
    tab.page.close()
    tab.console.clear()


@pytest.mark.parametrize(
    "policy",
    [
        "default-src 'self'",
        "default-src 'self' 'unsafe-inline'",
        "default-src 'self' 'wasm-unsafe-eval'",
        "script-src 'none'",
    ],
)
def test_a_stricter_content_security_policy_shows_the_required_one(host, policy):
    host.policy = policy
    tab = host.visit()
    expect(tab.page.get_by_text(folder.POLICY)).to_be_visible()
    assert not any("packages-" in path for path in host.requests)
    tab.page.close()
    tab.console.clear()  # the browser's violation reports


def test_the_iframes_of_a_page_share_one_python_but_not_their_runs(host, site):
    worlds = "book", "cliff", "frozen-lake"
    frames = (
        f"<iframe src='./?view=embed&play=0&parts=buttons,status,curve&world={name}' height=600></iframe>"
        for name in worlds
    )
    (site / WIDGET / "three.html").write_text("<!doctype html><link rel=icon href=data:,>" + "".join(frames))
    page = host.visit("three.html").page
    tabs = [Tab(page, frame.content_frame) for frame in page.locator("iframe").all()]
    for steps, tab in enumerate(tabs, 1):
        start_python(host, tab)
        for _ in range(steps):
            tab.click_button("Step")
    wait_until(lambda: [tab.steps for tab in tabs] == [1, 2, 3])
    assert [tab.get_shape() for tab in tabs] == [list(qcore.load_world(name).shape) for name in worlds]

    page.evaluate("document.querySelector('iframe').src = 'about:blank'")  # which was the first to ask
    tabs[2].click_button("Step")
    wait_until(lambda: tabs[2].steps == 4)
    assert sum("packages-" in path for path in host.requests) == 1


def test_each_bundled_part_has_its_licence(site):
    text = (site / WIDGET / "licenses.html").read_text("utf-8")
    headings = " ".join(re.findall("<h2>(.*)</h2>", text)).lower()
    for part in "pyodide", "cpython", "numpy", "bokeh", "popover", *bundle.LIBRARIES:
        assert part in headings
    for words in "Mozilla Public License 2.0", "PYTHON SOFTWARE FOUNDATION LICENSE", "NumPy Developers":
        assert words in text


def test_from_disk_the_folder_says_what_to_do(site, new_tab):
    tab = new_tab()
    tab.page.goto((site / WIDGET / "index.html").as_uri())
    expect(tab.page.get_by_text("python -m http.server")).to_be_visible()


def test_the_single_file_plays_and_scrubs_from_disk(new_tab, tmp_path):
    name = "</script><img src=x onerror=alert(1)><!--"
    world = qcore.World([list("S..G")], name=name, description=name)
    (tmp_path / "world.toml").write_text(qcore.write_world(world), "utf-8")
    assert main(["export", str(tmp_path / "run.html"), str(tmp_path / "world.toml")]) == 0
    tab = new_tab(reduced_motion="reduce", offline=True).open_url((tmp_path / "run.html").as_uri())
    expect(tab.page.locator("h1")).to_have_text(name)
    expect(tab.page.locator(".about")).to_have_text(name)
    assert tab.steps == 0

    tab.click_button("Play")
    wait_until(lambda: tab.steps > 0)
    tab.get_slider("Position").press("End")
    tab.expect_status("optimal")
    run = qcore.Run(world)
    run.advance(tab.steps)
    wait_until(
        lambda: tab.get_labels() == {(0, column): f"{run.values[0, column]:.2f}" for column in range(3)}
    )
    tab.get_slider("Position").press("Home")
    tab.expect_status("Step 0 ")
    assert tab.find_axe_violations() == []
    assert tab.origins <= {""}
