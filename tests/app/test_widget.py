import json
from types import SimpleNamespace

import nbformat
import numpy as np
import panel as pn
import pytest
from nbclient import NotebookClient
from nbconvert import HTMLExporter

import gridq
import qcore
from qcore.algorithms import ALGORITHMS


class Browser:
    """One display of a widget, which shows every frame at once."""

    def __init__(self, widget):
        self.screen, self.sent_count = {}, 0
        timer = SimpleNamespace(running=True)  # the test gives the turns
        self.connection = widget._displays.add_connection(
            lambda text: self.screen.update(json.loads(text)), timer
        )
        self.send_control("hello")

    def send_control(self, name, value=None):
        self.sent_count += 1
        self.connection.receive_message(json.dumps({"name": name, "value": value, "number": self.sent_count}))
        self.run_tick()

    def run_tick(self):
        self.connection.run_turn()
        self.connection.receive_message(json.dumps({"shown": self.screen["number"]}))


def return_seven(q, state, action, reward, next_state, terminated, alpha, gamma):
    return 7.0


def is_same_table(table, other):
    return np.array_equal(table, other, equal_nan=True)


def test_settings_are_params_that_follow_the_run_both_ways():
    widget = gridq.Widget("cliff", alpha=0.3)
    assert (widget.run.alpha, widget.gamma, widget.param.alpha.bounds) == (0.3, 1, (0, 1))
    widget.epsilon = 0.05
    Browser(widget).send_control("alpha", "0.9")
    assert (widget.run.epsilon, widget.alpha) == (0.05, 0.9)


def test_two_widgets_share_nothing():
    one, other = gridq.Widget(), gridq.Widget()
    one.alpha = 1.0
    one.run.advance(steps=10)
    assert (other.run.steps, other.alpha) == (0, 0.5)


def test_a_bad_keyword_is_named():
    with pytest.raises(ValueError, match="Did you mean 'alpha'"):
        gridq.Widget(alhpa=0.3)


def test_notebooks_show_grids_in_which_names_stay_text():
    world = qcore.parse_world('name = "<b>"\nmap = "S.G"')
    run = qcore.Run(world, alpha=1)
    run.step("right"), run.step("right")
    assert "&lt;b&gt;" in world._repr_html_()
    assert "→<br>1" in run._repr_html_()
    assert "→<br>0.9" in qcore.solve(world)._repr_html_()


def test_bound_functions_follow_the_learning():
    widget, events = gridq.Widget("book"), []
    params = widget.param.steps, widget.param.episodes, widget.param.q
    pn.bind(lambda *values: events.append(values), *params, watch=True)
    browser = Browser(widget)
    browser.send_control("step")
    widget.run.advance(episodes=3)
    assert widget.episodes == 3  # before any frame
    browser.run_tick()
    browser.send_control("show", "all")
    assert [values[:2] for values in events] == [(1, 0), (widget.run.steps, 3)]
    assert is_same_table(events[-1][2], widget.run.q)


def test_the_world_follows_both_ways():
    widget, events = gridq.Widget("cliff", alpha=0.3), []
    widget.param.watch(lambda event: events.append(event.new), "world")
    widget.run.advance(steps=5)
    widget.world = "book"
    assert (widget.run.world.shape, widget.steps, widget.gamma, widget.alpha) == ((3, 4), 0, 0.9, 0.3)
    with pytest.raises(ValueError, match="book"):
        widget.world = "boook"
    Browser(widget).send_control("world", "windy")
    assert events == [qcore.load_world("book"), qcore.load_world("windy")]


def test_a_watcher_may_change_a_setting():
    widget = gridq.Widget("book")
    widget.param.watch(lambda event: setattr(widget, "epsilon", 1 / (1 + event.new)), "steps")
    Browser(widget).send_control("step")
    assert widget.run.epsilon == widget.epsilon == 0.5


def test_what_is_refused_changes_nothing():
    widget = gridq.Widget(rule=return_seven)
    with pytest.raises(ValueError, match="not for dqn"):
        widget.algorithm = "dqn"
    with pytest.raises(AttributeError, match="advance"):
        widget.steps = 10
    with pytest.raises(ValueError, match="shape"):
        widget.q = np.zeros((2, 2))
    assert (widget.algorithm, widget.steps) == ("q-learning", 0)


def test_an_assignment_counts_though_the_param_was_behind_the_run():
    widget, tables = gridq.Widget("cliff"), []
    widget.run.alpha = 0.1
    widget.alpha = 0.5
    assert widget.run.alpha == 0.5

    widget.param.watch(lambda event: tables.append(event.new), "q")
    widget.run.advance(10)
    widget.refresh()
    saved = tables[-1]
    widget.run.advance(500)
    widget.q = saved
    assert is_same_table(widget.run.q, saved)

    world, widget.run.world = widget.world, qcore.load_world("book")
    widget.world = world
    assert widget.run.world == world


def test_a_gamma_given_with_a_world_prevails_in_either_order():
    for news in {"gamma": 0.5, "world": "book"}, {"world": "book", "gamma": 0.5}:
        (widget := gridq.Widget("cliff")).param.update(**news)
        assert (widget.run.world.name, widget.run.gamma, widget.gamma) == ("Book grid", 0.5, 0.5)


def test_an_own_rule_stays_out_of_scenes_and_lessons():
    widget = gridq.Widget("cliff", rule=return_seven, view="page")
    browser = Browser(widget)
    browser.send_control("share")
    assert (
        "cannot hold your own rule" in browser.screen["sharing"]
        and "Scene file" not in browser.screen["sharing"]
    )
    browser.send_control("algorithm", "sarsa")
    assert "A rule for sarsa" in browser.screen["notice"] and "went wrong" not in browser.screen["notice"]
    browser.send_control("tab", "lessons")
    browser.send_control("lesson", "scores")
    assert widget.run.rule is None and "does not use your rule" in browser.screen["notice"]


def test_a_run_is_shown_as_it_stands_and_goes_on():
    run = qcore.Run(qcore.load_world("cliff"), alpha=0.3, seed=4)
    run.advance(steps=50)
    widget = gridq.Widget(run, epsilon=0.4)
    Browser(widget).send_control("step")
    assert (widget.run, run.steps, widget.alpha, widget.seed, run.epsilon) == (run, 51, 0.3, 4, 0.4)
    with pytest.raises(ValueError, match="Another seed needs a new run"):
        gridq.Widget(run, seed=5)


@pytest.mark.parametrize("steps", [0, 5])
def test_a_runs_own_rule_outlives_reset(steps):
    run = qcore.Run(qcore.load_world("book"), rule=return_seven)
    run.advance(steps=steps)
    widget = gridq.Widget(run)
    Browser(widget).send_control("reset")
    assert run.steps == steps
    assert widget.run.step().new == 7


@pytest.mark.parametrize("recipient", ["the widget", "the run", "the param"])
def test_reset_returns_to_the_table_that_was_given(recipient):
    world = qcore.load_world("book")
    table = qcore.solve(world).q
    if recipient == "the run":
        widget = gridq.Widget(qcore.Run(world, q=table))
    else:
        widget = gridq.Widget(world, q=table if recipient == "the widget" else None)
    if recipient == "the param":
        widget.q = table
    assert is_same_table(widget.q, table)
    browser = Browser(widget)
    widget.run.advance(episodes=5)
    assert not is_same_table(widget.q, table)
    browser.send_control("reset")
    assert is_same_table(widget.q, table)
    browser.send_control("world", "cliff")
    assert "without your table" in browser.screen["notice"]


def test_two_displays_agree_and_play_at_the_speed_of_one(clock):
    widget = gridq.Widget("cliff", speed=10)
    one, other = Browser(widget), Browser(widget)
    one.send_control("alpha", "0.25")
    one.send_control("play")
    for _ in range(20):
        clock.advance_time(0.1)
        one.run_tick(), other.run_tick()
    assert 19 <= widget.steps <= 22
    assert (other.screen["alpha"], other.screen["heard"]) == (0.25, 1)

    other.send_control("episode")
    while widget._page.is_busy:
        other.run_tick()
    one.run_tick()
    assert one.screen["status"] == other.screen["status"]


@pytest.mark.slow
def test_a_saved_notebook_is_small_and_pictures_each_run_as_it_was_left():
    sources = (
        "import gridq, qcore\nrun = qcore.Run(qcore.load_world('cliff'))\ngridq.Widget(run)",
        "run.advance(steps=123)",
        "world = qcore.parse_world('S' + '\\n'.join(['.' * 100] * 100)[1:-1] + 'G')\n"
        "gridq.Widget(world, q=qcore.solve(world).q, show='all')",
    )
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source) for source in sources])
    NotebookClient(notebook, timeout=300, store_widget_state=True).execute()
    state, outputs = notebook.metadata.widgets, [cell.outputs for cell in notebook.cells]
    assert "_esm" in json.dumps(state)
    assert max(len(json.dumps([each, state])) for each in outputs) < 300_000
    assert "step 123" in outputs[0][-1].data["text/html"].lower()
    assert HTMLExporter().from_notebook_node(notebook)[0].count("pip install anywidget") == 2


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_any_run_can_be_given_pictured_and_reset(algorithm):
    run = qcore.Run(qcore.parse_world('name = "<i>"\nmap = "S.G"'), algorithm=algorithm)
    run.advance(steps=3)
    widget = gridq.Widget(run, show="error")
    picture = widget._repr_mimebundle_()["text/html"]
    assert "<b>&lt;i&gt;</b>" in picture and f"step {run.steps}" in picture
    Browser(widget).send_control("reset")
    assert (widget.steps, widget.algorithm) == (0, algorithm)


def test_world_settings_and_a_drawn_policy_are_params():
    widget = gridq.Widget("book", algorithm="td", slip=0.5)
    widget.param.update(step_reward=-1, policy=np.ones((3, 4), int))
    assert (widget.slip, widget.world.slip, widget.world.step_reward) == (0.5, 0.5, (-1,))
    assert widget.run.policy == ">>>>/>>>>/>>>>"
    widget.world = "cliff"
    assert (widget.slip, widget.policy) == (0, "random")
