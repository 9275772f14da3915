"""`<gridq-widget>`, an exported iframe and a live file, in an export that has no Python to fall back on."""

import json
from urllib.parse import urlencode

import numpy as np
import pytest
from engines import ENGINES, launch_browser
from playwright.sync_api import Error, expect
from tab import Tab, serve_directory, wait_until

import qcore
from gridq.cli import main
from gridq.export import bundle, folder, single_file
from gridq.text.numbers import format_compact

HEAD = '<!doctype html><html lang="en"><meta charset=utf-8><title>Article</title><link rel=icon href=data:,>'
SCRIPT = '<script type="module" src="widget/gridq.js"></script>'
DEMO = '<gridq-widget id="demo" world="book" play="0"></gridq-widget>'
TYPED_RULE = {"algorithm": "expression", "score_expression": "Q + 1 / sqrt(1 + visits)"}
# Drags each slider between two batches of steps.
SLIDER_MOVES = [("alpha", 0.25), ("epsilon", 0.6), ("gamma", 0.5), ("epsilon", 0.05)]
DRAG_SLIDERS_JS = """(async () => {
    const demo = document.getElementById("demo");
    await demo.ready;
    for (const [name, value] of %s) {
        await demo.advanceSteps(20000);
        const slider = demo.shadowRoot.querySelector(`[name=${name}]`);
        slider.value = value;
        slider.dispatchEvent(new Event("input", { bubbles: true }));
    }
    return demo.advanceSteps(20000);
})()"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Yield a function that publishes an HTML body beside an export, and returns its URL."""
    root = tmp_path_factory.mktemp("site")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bundle, "build_runtime", lambda: ({}, b""))
        patch.setattr(folder, "BUILT_IN", ["book", "cliff"])
        links = ["world=book&algorithm=sarsa", urlencode({"world": "book"} | TYPED_RULE)]
        folder.write_folder(root / "widget", qcore.load_world("maze"), {}, links)
    with serve_directory(root) as url:

        def publish_page(body, script=SCRIPT):
            (page := root / f"{len(list(root.iterdir()))}.html").write_text(HEAD + script + body, "utf-8")
            return url + page.name

        yield publish_page


@pytest.fixture
def open_article(site, new_tab):
    def open_tab(body=DEMO, **options):
        tab = new_tab(**options)
        tab.page.goto(site(body))
        tab.page.evaluate("demo.ready")
        return tab.wait_ready()

    return open_tab


def create_run(step_count=0, world="book", **settings):
    run = qcore.Run(qcore.load_world(world), **settings)
    run.advance(step_count)
    return run


def assert_state(state, run):
    assert (state["steps"], state["episodes"]) == (run.steps, run.episodes)
    assert state["settings"] == run.settings._asdict()
    np.testing.assert_array_equal(np.array(state["values"], float), run.values)


def assert_slider_moves(evaluate):
    run = create_run(20_000)
    for name, value in SLIDER_MOVES:
        setattr(run, name, value)
        run.advance(20_000)
    assert_state(evaluate(DRAG_SLIDERS_JS % json.dumps(SLIDER_MOVES)), run)


def test_slider_moves_give_the_bits_of_python_in_chromium(open_article):
    assert_slider_moves(open_article().page.evaluate)


@pytest.mark.parametrize("engine", ENGINES)
def test_slider_moves_give_the_bits_of_python_in_other_engines(site, engine):
    with launch_browser(engine) as browser:
        browser.open_url(site(DEMO))
        assert_slider_moves(browser.evaluate_js)
        wait_until(lambda: browser.is_visible("canvas"))


def test_a_typed_rule_gives_the_bits_of_python(open_article):
    attributes = "".join(f'{name}="{value}" ' for name, value in TYPED_RULE.items())
    tab = open_article(DEMO.replace("play=", f"{attributes}play="))
    assert_state(tab.page.evaluate("demo.advanceSteps(500)"), create_run(500, **TYPED_RULE))


def test_the_controls_play_step_and_reset(open_article):
    tab = open_article()
    tab.click_button("Step")
    tab.expect_status("Step 1 ")
    tab.click_button("Play")
    wait_until(lambda: tab.steps > 50)
    tab.click_button("Pause")
    expect(tab.get_button("Play")).to_be_visible()
    run = create_run(tab.steps)
    assert_state(tab.page.evaluate("demo.getState()"), run)
    tab.enter_text("alpha:typed", "0,125")
    tab.click_button("Reset")
    assert_state(tab.page.evaluate("demo.advanceSteps(300)"), create_run(300, alpha=0.125))


def test_an_article_with_several_widgets_is_accessible(open_article):
    second = '<gridq-widget world="book" versus="algorithm=sarsa" play="0"></gridq-widget>'
    tab = open_article(f"<main><h1>Article</h1>{DEMO}{second}</main>")
    expect(tab.page.locator(".plot:has(canvas):visible")).to_have_count(3)
    cells = tab.open_table()
    tab.page.evaluate("demo.advanceSteps(2000)")
    expect(cells.nth(2)).to_contain_text(f"{format_compact(create_run(2000).values[0, 2])}, right")
    assert tab.find_axe_violations() == []
    tab.page.add_style_tag(content="body { background: #111; color: #eee }")
    tab.page.emulate_media(color_scheme="dark")
    expect(tab.page.locator(".gridq").first).to_have_attribute("data-host-theme", "dark")
    assert tab.find_axe_violations() == []


def test_the_prose_sets_and_shows_the_state(open_article):
    tab = open_article(
        f'{DEMO}<button data-gridq-for="demo" data-gridq-set="epsilon=0&step=400">Exploit</button>'
        '<p data-gridq-for="demo"><i data-gridq-show="episodes"></i> <i data-gridq-show="epsilon"></i></p>'
    )
    expect(tab.page.locator("body > p")).to_have_text("0 0.2")
    tab.page.evaluate(
        "window.events = [], demo.addEventListener('gridq-change', (it) => events.push(it.detail))"
    )
    tab.click_button("Exploit")
    run = create_run(400, epsilon=0)
    expect(tab.page.locator("body > p")).to_have_text(f"{run.episodes} 0")
    assert_state(tab.page.evaluate("events.at(-1)"), run)
    assert tab.page.evaluate("events.length") == 1

    tab.page.evaluate("demo.setAttribute('alpha', '0.1'), demo.setAttribute('algorithm', 'sarsa')")
    assert_state(
        tab.page.evaluate("demo.advanceSteps(200)"), create_run(200, algorithm="sarsa", alpha=0.1, epsilon=0)
    )
    state = tab.page.evaluate("demo.setParameters({world: 'cliff', algorithm: 'q-learning', step: 50})")
    assert_state(state, create_run(50, "cliff", alpha=0.1, epsilon=0))


def test_a_bad_value_is_refused_with_its_cause_and_the_run_is_kept(open_article):
    tab = open_article('<gridq-widget id="demo" world="book" step="100" gamma="high"></gridq-widget>')
    expect(tab.root.locator(".notice:visible")).to_contain_text("gamma must be a number from 0 to 1")
    for call, cause in [
        ("setParameters({alpha: 0.1, epsilon: 2})", "epsilon must be a number from 0 to 1"),
        *((f"setParameters({{alpha: {value}}})", "alpha must be") for value in ("NaN", "null", "''", "true")),
        ("setParameters({constructor: 1})", "no parameter 'constructor'"),
        ("setParameters({algorithm: 'sars'})", "algorithm must be one of"),
        ("setParameters('epsilon=0')", "must be an object"),
        *((f"advanceSteps({count})", "count must be a whole number") for count in ("-1", "1.5", "Infinity")),
    ]:
        with pytest.raises(Error, match=cause):
            tab.page.evaluate(f"demo.{call}")
    tab.page.evaluate("demo.setAttribute('epsilon', '<b>$&')")
    expect(tab.root.locator(".notice:visible")).to_contain_text("got '<b>$&'")
    tab.enter_text("alpha:typed", "7")
    expect(tab.root.locator("[name='alpha:typed']")).to_have_value("0.50")
    assert_state(tab.page.evaluate("demo.getState()"), create_run(100))


def test_it_follows_the_theme_font_and_accent_of_its_host_and_leaves_it_its_keys(open_article):
    tab = open_article(f'<body style="font-family: serif; --gridq-accent: gold">{DEMO}')
    expect(tab.status).to_have_css("font-family", "serif")
    expect(tab.get_button("Play")).to_have_css("background-color", "rgb(255, 215, 0)")
    assert min(tab.get_color(0, 0)) > 200
    tab.page.evaluate("Object.assign(document.body.style, {background: 'black', color: 'oklch(0.9 0 0)'})")
    wait_until(lambda: max(tab.get_color(0, 0)) < 60)
    expect(tab.root.locator(".gridq")).to_have_css("background-color", "rgba(0, 0, 0, 0)")
    tab.page.evaluate("demo.setAttribute('theme', 'light')")
    wait_until(lambda: min(tab.get_color(0, 0)) > 200)

    tab.page.keyboard.press(".")
    tab.grid.press(".")
    assert tab.page.evaluate("demo.pausePlayback()")["steps"] == 1


def test_one_slider_alone_in_the_language_of_the_author(open_article):
    labels = {"Play": "Abspielen", "Pause": "Halt", "Episode": "Folge", "ε floor": "ε Minimum"}
    attributes = f"""parts="buttons,status,epsilon_floor" labels='{json.dumps(labels)}'"""
    tab = open_article(f'<gridq-widget id="demo" play="0" {attributes}></gridq-widget>')
    expect(tab.root.get_by_role("slider")).to_have_count(1)
    expect(tab.get_slider("ε Minimum")).to_be_visible()
    tab.click_button("Abspielen")
    tab.click_button("Halt")
    tab.expect_status("Folge 0")
    tab.page.evaluate("demo.removeAttribute('labels'), demo.removeAttribute('parts')")
    expect(tab.get_button("Play")).to_be_visible()
    expect(tab.root.get_by_role("slider")).to_have_count(3)


def test_two_learners_take_the_same_steps_and_slider_moves(open_article):
    tab = open_article(DEMO.replace("play=", 'versus="algorithm=sarsa" play='))
    tab.click_button("Play")
    wait_until(lambda: tab.steps > 30)
    step_count = tab.page.evaluate("demo.pausePlayback()")["steps"]
    tab.get_slider("exploration").fill("0.7")
    state = tab.page.evaluate("demo.advanceSteps(1000)")
    for learner, algorithm in (state, "q-learning"), (state["versus"], "sarsa"):
        run = create_run(step_count, algorithm=algorithm)
        run.epsilon = 0.7
        run.advance(1000)
        assert_state(learner, run)
    first, second = (grid.bounding_box() for grid in tab.root.locator(".grid:visible").all())
    assert (first["y"], first["width"]) == (second["y"], second["width"]) and first["x"] < second["x"]
    assert tab.page.evaluate("demo.resetRun()")["versus"]["steps"] == 0


def test_the_widget_covers_its_picture_without_a_layout_shift(site, new_tab):
    picture = '<svg style="display: block; width: 100%; height: 420px"></svg>'
    tab = new_tab(width=360)
    tab.page.goto(site(f'<gridq-widget id="demo" world="book" play="0">{picture}</gridq-widget><hr>', ""))
    box = tab.page.locator("hr").bounding_box()
    tab.page.evaluate("import('./widget/gridq.js').then(() => demo.ready)")
    tab.wait_ready()
    assert tab.page.locator("hr").bounding_box() == box
    assert tab.get_slider("exploration").bounding_box()["y"] < box["y"]
    expect(tab.page.locator("gridq-widget > svg")).to_be_hidden()


def test_an_iframe_obeys_only_its_parent(site, new_tab):
    listener = "<script>window.messages = []; onmessage = ({ data }) => messages.push(data)</script>"
    frames = '<iframe src="widget/?view=embed&world=book&play=0" height=500></iframe><iframe></iframe>'
    page = new_tab().page
    page.goto(site(frames, listener))
    page.wait_for_function("messages.some((it) => it.gridq === 'ready')")
    post = "(command) => top[0].postMessage({ gridq: 'command', ...command }, '*')"
    page.frames[2].evaluate(post, {"id": "sibling", "method": "advanceSteps", "argument": 7})
    for index, (method, argument) in enumerate(
        [("setParameters", {"alpha": 5}), ("share", 1), ("advanceSteps", 90)]
    ):
        page.evaluate(post, {"id": index, "method": method, "argument": argument})
    page.wait_for_function("messages.some((it) => it.gridq === 'change' && it.state.steps)")
    replies = {reply["id"]: reply for reply in page.evaluate("messages.filter((it) => it.gridq === 'reply')")}
    assert sorted(replies) == [0, 1, 2]
    assert "alpha must be" in replies[0]["error"] and "method must be" in replies[1]["error"]
    assert_state(replies[2]["state"], create_run(90))

    page.reload()
    Tab(page, page.locator("iframe").first.content_frame).expect_status("Step 90 ")


def test_a_live_file_has_working_sliders_from_disk(new_tab, tmp_path):
    path = tmp_path / "live.html"
    assert main(["export", str(path), "book", "--live", "--algorithm", "sarsa", "--step", "200"]) == 0
    assert path.stat().st_size < 2_000_000
    path.write_text(
        path.read_text("utf-8").replace(
            "<head>",
            f'<head><meta http-equiv="Content-Security-Policy" content="{single_file.LIVE_POLICY}">',
            1,
        ),
        "utf-8",
    )
    tab = new_tab(offline=True).open_url(path.as_uri())
    tab.expect_status("Step 200 ")
    tab.get_slider("learning rate").fill("1")
    run = create_run(200, algorithm="sarsa")
    run.alpha = 1
    for _ in range(5):
        tab.click_button("Step")
        run.step()
    tab.expect_status("Step 205 ")
    expected = {cell: format_compact(value) for cell, value in np.ndenumerate(run.values) if abs(value) > 0}
    assert tab.get_labels().items() >= expected.items()
    assert main(["export", str(path), "--live", "--algorithm", "value-iteration"]) == 2
