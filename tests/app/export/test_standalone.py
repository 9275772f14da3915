"""The WebAssembly of a prepared widget, run in Node.js, against the page's own frames."""

import json
import math
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import qcore
from gridq.export.prepare import build_links, parse_link, prepare_links, prepare_widget
from gridq.session.drivers import FreePlay
from gridq.session.session import Session
from gridq.sharing.scene import Scene
from gridq.text import numbers
from gridq.ui.page import Page
from qcore.algorithms import ALGORITHMS

needs_node = pytest.mark.skipif(not shutil.which("node"), reason="Node.js is not installed.")
COMPILED = [name for name, spec in ALGORITHMS.items() if not spec.make_python_loop]
WORLD = qcore.load_world("maze")
ACTIONS = [
    ("advance", 1),
    ("advance", 60),
    ("alpha", 0.25),
    ("advance", 700),
    ("epsilon", 0.5),
    ("advance", 3000),
]


def run_node(**request):
    formats = prepare_links([], WORLD, {}, repr)["formats"]
    command = ["node", Path(__file__).with_name("standalone.mjs")]
    output = subprocess.check_output(command, input=json.dumps(request | {"formats": formats}), text=True)
    return json.loads(output)


def run_standalone(link, actions, **settings):
    scene = parse_link(link, WORLD, {"seed": 3})
    [result] = run_node(
        cases=[{"prepared": prepare_widget(scene), "settings": settings, "actions": actions}]
    )["runs"]
    return result, Page(Session(scene.world, **scene.settings._asdict() | settings))


def apply_action(page, name, value):
    if name == "advance":
        page.session.run.advance(value)
    else:
        page.session.update_settings(**{name: value})
    page.run_slice(0.0, math.inf)
    return json.loads(json.dumps(page.render_frame()))


def assert_same_frames(link, actions=ACTIONS, **settings):
    """Return the standalone result and the page's run. A standalone verdict may be absent."""
    result, page = run_standalone(link, actions, **settings)
    page.run_slice(0.0, math.inf)
    for action, actual in zip(actions, result["frames"], strict=True):
        expected, verdict = apply_action(page, *action), page.session.evaluator.verdict
        assert actual["board"]["cells"] == expected["board"]["cells"]
        assert actual["board"]["motion"]["stops"][-1] == expected["board"]["motion"]["stops"][-1]
        assert (actual["terrain"], actual["layers"]) == (expected["terrain"], expected["layers"])
        assert actual["state"]["verdictKind"] in (None, verdict.kind)
        if actual["state"]["verdictKind"] not in (None, "suboptimal"):
            assert actual["status"] == expected["status"]
    np.testing.assert_array_equal(Scene.from_document(result["scene"]).build_run().q, page.session.run.q)
    return result, page.session.run


@needs_node
@pytest.mark.slow
@pytest.mark.parametrize("algorithm", COMPILED)
def test_every_compiled_algorithm_shows_the_frames_of_the_page(algorithm):
    result, run = assert_same_frames(f"world=book&algorithm={algorithm}")
    actual = np.frombuffer(bytes.fromhex(result["table"])).reshape(run.q_by_state.shape)
    if algorithm == "dqn" or (
        run.facts.takes_table and run.facts.policy != "learned"
    ):  # softmax calls the platform's exp
        assert actual.tobytes() == run.q_by_state.tobytes()


@needs_node
@pytest.mark.slow
@pytest.mark.parametrize("world", qcore.BUILT_IN)
def test_every_built_in_world_shows_the_frames_of_the_page(world):
    result, run = assert_same_frames(f"world={world}")
    assert result["table"] == run.q_by_state.tobytes().hex()


@needs_node
@pytest.mark.slow
def test_one_image_serves_other_numeric_settings():
    settings = {"alpha": 0.9, "epsilon": 0.7, "epsilon_decay": 0.9, "planning_steps": 40}
    result, run = assert_same_frames(
        "algorithm=dyna-q", [("advance", 900), ("planning_steps", 2), ("advance", 99)], **settings
    )
    assert result["table"] == run.q_by_state.tobytes().hex()


@needs_node
@pytest.mark.slow
@pytest.mark.parametrize(("algorithm", "setting"), [("q-learning", "gamma"), ("sarsa", "epsilon")])
def test_the_verdict_is_absent_while_its_target_differs_from_the_prepared_one(algorithm, setting):
    actions = [("advance", 3000), (setting, 0.5), (setting, 0.8)]
    result, _ = run_standalone(f"world=S..G&algorithm={algorithm}&alpha=0.05&{setting}=0.8", actions)
    assert [frame["state"]["verdictKind"] for frame in result["frames"]] == ["optimal", None, "optimal"]


@needs_node
@pytest.mark.slow
def test_auto_speed_and_motion_are_those_of_the_page():
    result, page = run_standalone("world=maze", [("tick", 0.03)] * 400)
    session = page.session
    session.set_display(narrate=False)
    page.run_slice(0.0, math.inf)
    session.start_driver(FreePlay(session))
    for frame in result["frames"]:
        session.tick_count = 0  # makes the verdict due
        page.run_slice(0.03, math.inf)
        assert frame["state"]["steps"] == session.run.steps
        assert frame["board"]["motion"]["stops"] == list(
            map(list, page.render_frame()["board"]["motion"]["stops"])
        )
    assert session.run.steps > 1000


@needs_node
@pytest.mark.slow
def test_a_typed_rule_halts_at_the_same_step():
    link = "algorithm=expression&update_expression=1/(5-step)"
    result, _ = run_standalone(link, [("advance", 5), ("advance", 100)])
    assert (result["scene"]["step"], result["frames"][0]["state"]["verdictKind"]) == (5, "diverged")


@needs_node
def test_numbers_are_formatted_as_in_python():
    rng = np.random.default_rng(0)
    values = [*(np.arange(-400, 400) / 16), *(rng.uniform(-1, 1, 500) * 10.0 ** rng.integers(-7, 9, 500))]
    cases = [
        (value, spec)
        for value in values
        for spec in (".2f", ".1f", ".0f", ".2g", ".6g", ".12g")
        if abs(value) > 0.5 or spec[-1] == "g"
    ]
    cases = [(value, spec) for value, spec in cases if spec != ".12g" or abs(value) > 1e-4]
    expected = [numbers._replace_symbols(format(value + 0.0, spec)) for value, spec in cases]
    assert run_node(numbers=cases)["numbers"] == expected


def test_a_run_that_only_python_can_replay_is_not_prepared():
    (run := qcore.Run(WORLD)).step("right")
    assert prepare_widget(Scene.from_run(run))["run"] is None
    assert prepare_widget(parse_link("algorithm=value-iteration", WORLD, {}))["run"] is None


def test_attributes_become_a_link_for_each_learner():
    attributes = {
        "id": "a",
        "data-x": "1",
        "world": "cliff",
        "alpha-decay": "0.9",
        "labels": '{"Play": "Los"}',
    }
    assert build_links(attributes) == ["world=cliff&alpha_decay=0.9"]
    assert build_links({"alpha": "0.1", "versus": "alpha=0.9&seed=1"}) == ["alpha=0.1", "alpha=0.9&seed=1"]


@pytest.mark.parametrize(
    ("attributes", "cause"),
    [
        ({"epsilon": "2"}, "from 0 to 1"),
        ({"epsilo": "0"}, "epsilon"),
        ({"labels": "[1]"}, "JSON"),
        ({"labels": "{"}, "JSON"),
        ({"versus": "algorithm=sars"}, "sarsa"),
    ],
)
def test_a_bad_attribute_is_refused_with_its_cause(attributes, cause):
    with pytest.raises(qcore.InputError, match=cause):
        build_links(attributes)
