"""Invariants of all views: output and control names, memoization, and purity of rendering."""

import ast
import inspect
import re
from pathlib import Path

import pytest
from page_driver import PageDriver

import gridq
from gridq.settings import TABS
from gridq.ui.learn import curve
from qcore.algorithms import ALGORITHMS

SCRIPT_KEYS = {
    "keys",
    "playing",
    "kept",
    "kept_step",
    "own_worlds",
    "preferences",
    "record",
    "download",
}  # read in static/live
EXCLUDED_CONTROLS = {"tab", "many_run", "many_open"}  # they leave the tab under test, or start a long job
CONTROL_SEQUENCE = [
    *(("algorithm", name) for name in ALGORITHMS),
    *[("algorithm", "q-learning"), ("softmax", True), ("predict", True), ("step", ""), ("step", "")],
    *[("back", ""), ("alpha", "1"), ("key", "board:Shift+ArrowUp"), ("share", ""), ("alpha", "7")],
    *[("rule_toggle", ""), ("update_expression:text", "?"), ("rule_example", "bug")],
    *[("transitions_toggle", ""), ("transitions_text", "?"), ("transitions_load", "")],
    *[("tab", "edit"), ("brush", "reward"), ("brush", "jump"), ("rule:slip", "0.1"), ("rule:slip", "7")],
    *[("pane", "text"), ("world_text", "?"), ("tab", "compare"), ("many_against", "alpha")],
    *[
        ("a_algorithm", "td"),
        ("b_algorithm", "td"),
        ("a_algorithm", "expression"),
        ("b_algorithm", "expression"),
        ("both_transitions_toggle", ""),
    ],
    *[("tab", "lessons"), ("lesson", "scores"), ("lesson_scene", "3")],
]


def test_outputs_bindings_controls_and_handlers_match_by_name():
    driver = PageDriver.open_link("world=S.G")
    outputs, bindings, controls, handled = set(), set(), set(), set()
    for event in CONTROL_SEQUENCE:
        frame = driver.send_control(*event).frame
        markup = driver.page.html + "".join(value for value in frame.values() if isinstance(value, str))
        outputs |= frame.keys()
        bindings |= set(re.findall(r'data-(?:html|attrs|board)="([^"]+)"', markup))
        controls |= set(re.findall(r'<(?:input|select|button|textarea)[^>]* name="([^"]+)"', markup))
        handled |= {name for name in controls if driver.page.get_handler(name)}
    assert {name for name, _ in CONTROL_SEQUENCE if name != "key"} <= controls
    assert outputs - bindings - controls - SCRIPT_KEYS == set()
    assert bindings - outputs == {"a_highlights", "b_highlights"}  # those grids have no update card
    assert controls - handled == set()


def test_rendering_has_no_side_effects():
    rendered, unrendered = PageDriver.open_link("world=S.G&seed=1"), PageDriver.open_link("world=S.G&seed=1")
    for event in CONTROL_SEQUENCE:
        for driver in rendered, unrendered:
            driver.page.handle_event(*event)
            driver.page.run_slice(0.1, float("inf"))
        assert rendered.page.render_frame() == rendered.page.render_frame()
    assert rendered.page.build_scene() == unrendered.page.build_scene()
    assert rendered.page.take_events() == unrendered.page.take_events()
    for tab in TABS:
        assert rendered.send_control("tab", tab).frame == unrendered.send_control("tab", tab).frame


@pytest.mark.slow
def test_memoized_outputs_equal_fresh_ones_after_every_control():
    driver = PageDriver.open_link("world=S.G&seed=1")
    controls = set()

    def assert_is_fresh(event):
        memoized, fresh = driver.page.render_frame(), {"room": ""}
        for view in driver.page.visible_views:
            fresh |= {view.prefix + name: value for name, value in view.render_frame().items()}
        assert memoized == fresh, event

    def list_new_events():
        markup = driver.page.html + "".join(
            value for value in driver.frame.values() if isinstance(value, str)
        )
        for tag in re.findall(r"<(?:input|select|button|textarea)[^>]*>", markup):
            attributes = dict(re.findall(r' (name|value|type)="([^"]*)"', tag))
            name = attributes.get("name", "")
            if name not in controls | EXCLUDED_CONTROLS and driver.page.get_handler(name):
                controls.add(name)
                if attributes.get("type") != "file":
                    yield name, attributes.get("value", "1")
        for kind in "hover", "press", "drag", "tap", "leave":
            yield "board", {"kind": kind, "row": 0, "column": 1, "shift": True}

    for event in CONTROL_SEQUENCE:
        driver.send_control(*event)
        assert_is_fresh(event)
    for setup in CONTROL_SEQUENCE[len(ALGORITHMS) :]:
        driver.send_control(*setup)
        for event in list_new_events():
            driver.page.handle_event(*event)
            assert_is_fresh(event)
            driver.send_control("stop")
            assert_is_fresh(event)
    assert len(controls) > 80


def test_an_idle_page_renders_no_view(monkeypatch):
    driver = PageDriver.open_link("world=S.G&seed=1")
    for tab in TABS:
        frame = driver.send_control("tab", tab).page.render_frame()
        with monkeypatch.context() as patch:
            for view in driver.page.visible_views:
                assert isinstance(inspect.getattr_static(view, "render_outputs"), staticmethod)
                patch.setattr(view, "render_outputs", None)
            assert driver.run_tick().page.render_frame() == frame


def test_during_playback_a_slider_updates_at_once_and_the_curve_within_its_interval():
    driver = PageDriver("S.G", speed=100).send_control("play")
    while driver.session.tick_count % curve.REDRAW_TICKS or driver.run.episodes < 3:
        driver.run_tick()
    before = driver.frame
    after = driver.send_control("alpha", "0.25").frame
    assert (after["alpha"], after["curve"]) == (0.25, before["curve"])
    for _ in range(curve.REDRAW_TICKS):
        driver.run_tick()
    assert "α 0.25" in driver.get_text("curve")
    assert "α 0.75" in driver.send_control("play").send_control("alpha", "0.75").get_text("curve")


def test_only_a_session_assigns_to_itself():
    def is_of_a_session(node):
        return isinstance(node, ast.Attribute) and re.search(r"session\.", ast.unparse(node)) is not None

    assignments = [
        f"{path.name}:{node.lineno}"
        for path in Path(gridq.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if is_of_a_session(node) and isinstance(node.ctx, ast.Store)
    ]
    assert assignments == []


def test_the_view_in_the_design_doc_works():
    manual = (Path(__file__).parents[3] / "docs/design.md").read_text("utf-8")
    exec(re.search("```python\n(.*?)```", manual, re.DOTALL)[1], example := {})
    driver = PageDriver("SX")
    driver.page.views.append(example["Losses"](driver.session))
    assert driver.send_control("episode").send_control("episode").get_text("losses") == "2 episodes lost"
    assert driver.send_control("toggle_losses").get_text("losses") == ""
