"""No turn does more than a slice of costly work, and a link is priced by its cost. Work is counted."""

import json
import math
from dataclasses import replace
from urllib.parse import urlencode

import numpy as np
import pytest
from control_events import list_events
from page_driver import PageDriver

import qcore
from gridq.live.connection import MAX_STRUCTURE_LENGTH, is_cheap_json
from gridq.sharing import change_log
from gridq.sharing.limits import is_within_budget
from gridq.sharing.link import parse_query, write_link
from gridq.sharing.scene import Scene
from gridq.ui.page_factory import open_page
from qcore.exact import named_policies
from qcore.run import learner

SOLVE_SLICES = 4  # added to each solve, which stands for that of a large world
LARGE_WORLD = qcore.parse_world("\n".join(["S" + "." * 99, *["." * 100] * 98, "." * 99 + "G"]))
WALL_EVENTS = [("board", {"kind": kind, "row": 0, "column": 2, "shift": False}) for kind in ("press", "tap")]


class MeteredPage:
    """A page whose deadline has always passed, and which fails if a turn does a whole solve."""

    def __init__(self, monkeypatch):
        self.turn_slices = self.solve_count = 0
        solve_world = named_policies.solving

        def solve_slowly(*arguments):
            self.solve_count += 1
            for _ in range(SOLVE_SLICES):
                self.turn_slices += 1
                assert self.turn_slices < SOLVE_SLICES  # fails here, so that the traceback names the caller
                yield
            return qcore.job.finish(solve_world(*arguments))

        monkeypatch.setattr(learner, "MAX_BLOCKING_STATES", 0)
        monkeypatch.setattr(named_policies, "_optimal_policies", {})
        monkeypatch.setattr(named_policies, "MAX_CACHED_POLICIES", 1)
        monkeypatch.setattr(named_policies, "solving", solve_slowly)

    def run_turn(self, function, *arguments):
        self.turn_slices = 0
        return function(*arguments)

    def open_link(self, **parameters):
        named_policies._optimal_policies.clear()
        named_policies.build_named_policy.cache_clear()
        self.page = self.run_turn(open_page, urlencode({"world": "S../..G", "seed": 1} | parameters))

    def send_events(self, *events, max_turns=300):
        for event in events:
            self.run_turn(self.page.handle_event, *event)
        for _ in range(max_turns):
            if self.page.is_busy:
                self.run_turn(self.page.run_slice, 0.03, -math.inf)
        self.run_turn(self.page.render_frame)


@pytest.mark.slow
@pytest.mark.parametrize("tab", ["learn", "edit"])
def test_no_control_solves_for_the_optimal_policy_within_one_turn(tab, monkeypatch):
    parameters = {"algorithm": "td", "policy": "optimal", "step": 5, "tab": tab}
    events = list_events(PageDriver.open_link(urlencode({"world": "S../..G"} | parameters)))
    metered = MeteredPage(monkeypatch)
    for event in events:
        metered.open_link(**parameters)
        metered.send_events(event, ("gamma", "0.5"), ("step", ""), ("back", ""), max_turns=60)
    assert metered.solve_count > len(events)


@pytest.mark.parametrize("algorithm", ["td", "policy-evaluation", "policy-iteration"])
def test_a_policy_that_is_solved_in_slices_gives_the_same_run(algorithm, monkeypatch):
    metered = MeteredPage(monkeypatch)
    metered.open_link(algorithm=algorithm, policy="optimal", step=2, tab="edit")
    metered.send_events(("gamma", "0.5"), ("brush", "wall"), *WALL_EVENTS, *[("step", "")] * 3, ("back", ""))
    run = metered.page.session.run
    monkeypatch.undo()
    expected = Scene.from_run(run).build_run()
    assert (run.steps, len(run.changes)) == (4, 2)
    np.testing.assert_array_equal(run.values, expected.values)
    np.testing.assert_array_equal(run.chances, expected.chances)


def build_scene(name, values, **settings):
    changes = tuple((step, name, value) for step, value in enumerate(values))
    return Scene(LARGE_WORLD, qcore.settings.Settings(**settings), changes, len(changes))


def test_a_link_pays_for_each_solve_and_for_the_size_of_each_edit(monkeypatch):
    monkeypatch.setattr(qcore.kernels, "AVAILABLE", True)
    gammas, edits = [0.5 + index / 1000 for index in range(30)], [[[5, 5, "#"]], [[5, 5, "."]]] * 400
    assert is_within_budget(build_scene("gamma", gammas, algorithm="td"))
    assert is_within_budget(build_scene("gamma", gammas[:5], algorithm="td", policy="optimal"))
    assert not is_within_budget(build_scene("gamma", gammas, algorithm="td", policy="optimal"))
    assert not is_within_budget(build_scene("world", edits))
    assert is_within_budget(replace(build_scene("world", edits), world=qcore.load_world("maze")))


@pytest.mark.parametrize("is_compiled", [True, False])
def test_an_affordable_link_is_not_shortened(is_compiled, monkeypatch):
    monkeypatch.setattr(qcore.kernels, "AVAILABLE", is_compiled)
    assert is_within_budget(build_scene("gamma", [0.5, 0.6] * 10_000))
    walls = build_scene("world", [[[5, column, "#"]] for column in range(90)])
    assert is_within_budget(walls)
    paused = replace(walls, changes=tuple((0, *change[1:]) for change in walls.changes))  # one solve
    assert is_within_budget(
        replace(paused, settings=walls.settings._replace(algorithm="td", policy="optimal"))
    )


def build_long_scene():
    changes = tuple((step, "alpha", 0.1 + step % 2 / 2) for step in range(change_log.CHUNK_SIZE + 9))
    return Scene(qcore.load_world("corners"), qcore.settings.Settings(seed=1), changes, len(changes))


@pytest.mark.parametrize("source", ["link", "storage", "command"])
def test_events_wait_for_a_long_scene_and_nothing_is_stored_meanwhile(source):
    scene = build_long_scene()
    query = write_link(scene)
    page = open_page(query * (source == "link"))
    page.handle_event(
        "hello", {"kept": scene.to_json(), "kept_step": scene.step} if source == "storage" else {}
    )
    if source == "command":
        page.handle_event("command", {"id": 1, "method": "setParameters", "argument": parse_query(query)})
    page.handle_event("step", "")
    assert page.is_busy
    assert not {"kept", "kept_step"} & page.render_frame().keys()
    page.finish_jump()
    frame = page.render_frame()
    assert frame["kept_step"] == scene.step + 1
    assert Scene.from_json(frame["kept"]).changes == scene.changes


def test_cached_json_equals_the_document_after_a_change_inside_a_chunk():
    scene = build_long_scene()
    edited = replace(scene, changes=(*scene.changes[:5], (5, "policy", ">>"), *scene.changes[6:]))
    for each, version in (scene, 1), (edited, 2), (scene.seek_to(7), 1), (edited.seek_to(2), 2):
        assert each.to_json() == change_log.dump_json(each.to_document())
        assert each.format_version == version


def test_only_json_outside_strings_counts_against_a_message():
    values = [[], "\\", '"'] * MAX_STRUCTURE_LENGTH
    assert is_cheap_json(json.dumps({"value": json.dumps(values)}))
    for value in values, [0] * MAX_STRUCTURE_LENGTH, [""] * MAX_STRUCTURE_LENGTH:
        assert not is_cheap_json(json.dumps({"name": "\\", "value": value}))


@pytest.mark.slow
def test_a_scene_with_six_of_the_largest_tables_opens():
    run = qcore.Run(qcore.editing.with_rules(LARGE_WORLD, moves=8), seed=1)
    for seed in range(6):
        run.q = np.random.default_rng(seed).random(run.q.shape)
        run.step()
    assert Scene.from_json(Scene.from_run(run).to_json()).build_run().q.tobytes() == run.q.tobytes()


def test_a_damaged_packed_table_is_refused():
    with pytest.raises(qcore.InputError, match="base64"):
        change_log.apply_change(qcore.Run(qcore.load_world("maze")), "q", {"float64": "AAAA"})
