"""Pick-ups and doors: parsing, dynamics, solving, learning and editing."""

import csv

import numpy as np
import pytest

from qcore import Cell, Run, World, WorldError, editing, load_world, parse_world, solve, sweep, write_world
from qcore.algorithms import ALGORITHMS
from qcore.algorithms.features import get_features
from qcore.gym import WorldEnv
from qcore.job import finish
from qcore.path import greedy_path
from qcore.sheets import q_csv, updates_csv
from qcore.verdict import errors_of, judging_run

KEY_AND_DOOR = 'K = { once = true }\nD = { requires = "K" }'


def build_world(rows, cells=KEY_AND_DOOR, rules=""):
    return parse_world(f"{rules}\nmap = {rows.split('/')}\n[cells]\n{cells}")


CORRIDOR = build_world("K.S.DG")
SLIPPERY = build_world(
    "S.#.G/..D../K.#.C",
    f"{KEY_AND_DOOR}\nC = {{ once = true, reward = 0.5 }}",
    "gamma = 0.95\nstep_reward = -0.01\nslip = 0.2",
)


@pytest.mark.parametrize(
    ("world", "expected"),
    [
        (build_world("SC./.XG", "C = { once = true, reward = 1 }"), 1.81),
        (CORRIDOR, 0.531441),
        (SLIPPERY, 0.748575),
    ],
)
def test_start_value_matches_an_independent_solver(world, expected):
    assert solve(world).start_value == pytest.approx(expected, abs=1e-6)
    planner = Run(world, algorithm="value-iteration")
    planner.advance(300)
    np.testing.assert_allclose(planner.values, solve(world).values, atol=1e-6)


@pytest.mark.parametrize(("name", "expected"), [("key-door", 0.9**12), ("vault", 0.2 * 0.95**4 + 0.95**30)])
def test_built_in_world_has_the_value_of_its_shortest_route(name, expected):
    assert solve(load_world(name)).start_value == pytest.approx(expected)


def test_gymnasium_observes_and_renders_the_layer():
    env = WorldEnv(CORRIDOR, "ansi")
    assert (env.reset()[0], env.observation_space.n, env.render()) == (2, 12, "K.@.DG\n")
    assert [env.step(action)[0] for action in (3, 3, 1)] == [1, 6, 7]
    assert env.render() == ".@S..G\n"


def test_sweep_reaches_the_optimal_return():
    world = build_world("CSKDG", f"{KEY_AND_DOOR}\nC = {{ once = true, reward = 2 }}")
    assert sweep(world, 5, 100).greedy.mean[-1] == 3


def test_table_round_trips_through_csv():
    run = Run(SLIPPERY)
    run.advance(500)
    np.testing.assert_array_equal(Run(SLIPPERY, q=q_csv(run).encode()).q, run.q)


def test_features_by_cell_give_all_layers_the_same_values():
    run = Run(CORRIDOR, algorithm="linear-q", features="cells")
    run.advance(episodes=3)
    assert run.q[0, 0, 3].any()
    np.testing.assert_array_equal(run.q[0, 0, 1:4], run.q[1, 0, 1:4])


def test_door_blocks_until_the_key_is_collected_and_an_episode_resets_the_layer():
    run = Run(CORRIDOR)
    updates = [run.step(action) for action in ["right"] * 2 + ["left"] * 3 + ["right"] * 5]
    assert [update.landing[1] for update in updates] == [3, 3, 2, 1, 0, 1, 2, 3, 4, 5]
    assert [update.next_layer for update in updates] == [0] * 4 + [1] * 6
    assert (run.episodes, run.layer, run.q.shape) == (1, 0, (2, 1, 6, 4))


def test_pickup_pays_once():
    run = Run(build_world("SCG", "C = { once = true, reward = 5 }", "step_reward = -1"))
    assert [run.step(action).reward for action in ("right", "up", "left", "right")] == [5, -1, -1, -1]


def test_layer_bits_follow_reading_order():
    run = Run(build_world("BSA", "A = { once = true }\nB = { once = true }"))
    run.step("right")
    assert (run.layer, run.now.state, run.world.describe_layer(run.layer)) == (2, 8, "with A")


def test_world_without_a_start_never_starts_on_a_pickup_or_a_door():
    assert Run(build_world("K.DG")).learner.dynamics.starts.tolist() == [1]


@pytest.mark.parametrize(
    ("rows", "cells", "rules", "cause"),
    [
        ("SABCE", "\n".join(f"{label} = {{ once = true }}" for label in "ABCE"), "", "limit is 3"),
        ("SKK", KEY_AND_DOOR, "", "not 2 times"),
        ("SDG", KEY_AND_DOOR, "", "not 0 times"),
        ("SDG", 'D = { requires = "G" }', "", "once = true"),
        ("SK", KEY_AND_DOOR, 'pay = "leave"', "enter"),
        ("SK" + "." * 4999, KEY_AND_DOOR, "", "10,002 states"),
        ("SK", "K = { once = true, ends = true }", "", "neither end"),
        ("SK", "K = { once = 1 }", "", "true or false"),
        ("SKD", 'K = { once = true }\nD = { requires = "K", reward = 1 }', "", "only 'requires'"),
        ("SKJ", 'K = { once = true }\nJ = { jump = "K" }', "", "neither a pick-up"),
        ("KD", KEY_AND_DOOR, "", "nowhere to stand"),
        ("SK", KEY_AND_DOOR, "format = 3", "newer gridq"),
    ],
    ids=lambda text: text[:12],
)
def test_invalid_world_is_rejected(rows, cells, rules, cause):
    with pytest.raises(WorldError, match=cause):
        build_world(rows, cells, rules)


def test_only_a_world_with_pickups_has_a_format_number():
    assert write_world(SLIPPERY).startswith("format = 2\n")
    assert parse_world(write_world(SLIPPERY)) == SLIPPERY
    assert "format" not in write_world(parse_world("S.G"))


def test_digest_text_of_other_cells_is_unchanged():
    assert repr(Cell((1.0,), True)) == "Cell(reward=(1.0,), ends=True, jump=None)"
    assert World(("SK",), {"K": Cell(once=True)}) != World(("SK",), {"K": Cell()})


def test_agent_learns_opposite_actions_in_one_cell():
    run = Run(CORRIDOR)
    run.advance(episodes=100)
    assert run.q[:, 0, 2].argmax(axis=1).tolist() == [3, 1]
    assert [column for _, column in greedy_path(CORRIDOR, run.q)[0]] == [2, 1, 0, 1, 2, 3, 4, 5]
    assert finish(judging_run(solve(CORRIDOR), run)).kind == "optimal"


def test_error_excludes_states_behind_a_locked_door():
    world = build_world("KSD.G")
    assert np.isnan(errors_of(solve(world), Run(world))[:, 0, 3]).tolist() == [True, False]


@pytest.mark.parametrize(
    "settings",
    [{"algorithm": name} for name in ALGORITHMS]
    + [{"algorithm": "linear-q", "features": name} for name in ("tiles", "table", "cells")],
    ids=str,
)
def test_algorithm_replays_edits_of_pickups(settings):
    run = Run(SLIPPERY, **settings)
    without_key = editing.paint(SLIPPERY, [(2, 0)], "floor")
    for world in editing.add_pickup(SLIPPERY, (0, 1)), without_key, parse_world("S.G"), SLIPPERY:
        run.advance(40)
        run.world = world
    run.advance(40)
    expected = run.values
    run.rewind(10)
    run.advance(190)
    assert expected.shape == (4, 3, 5)
    np.testing.assert_array_equal(run.values, expected)


@pytest.mark.parametrize("algorithm", ["q-learning", "dqn"])
def test_values_follow_their_pickups_when_an_edit_renumbers_the_layers(algorithm):
    run = Run(build_world("..../K.SG"), algorithm=algorithm)
    for action in "left", "left", "right", "right", "right", "left", "left":
        run.step(action)
    expected = run.q
    run.world = editing.add_pickup(run.world, (0, 3))
    assert run.layer == 2
    np.testing.assert_allclose(run.q[[0, 2], 1], expected[:, 1])
    run.world = editing.paint(run.world, [(0, 3), (1, 0)], "floor")
    np.testing.assert_allclose(run.q[1], expected[1, 1])


def test_erasing_a_pickup_erases_its_doors():
    assert editing.paint(CORRIDOR, [(0, 0)], "floor") == parse_world("..S..G")
    world = editing.add_doors(editing.add_pickup(parse_world("..S..G"), (0, 0)), [(0, 0), (0, 4)], "K1")
    assert solve(world).start_value == pytest.approx(0.531441)


def test_hand_made_features_see_only_uncollected_pickups():
    names, _, values, _ = get_features(CORRIDOR, "hand-made")
    assert values[[1, 7], 3, names.index("pick-up ahead")].tolist() == [1, 0]
    assert values[[3, 9], 1, names.index("wall ahead")].tolist() == [1, 0]


def test_csv_files_have_layers():
    run = Run(CORRIDOR)
    for action in "left", "left", "right":
        run.step(action)
    updates = csv.DictReader(finish(updates_csv(run)).splitlines())
    assert [row["layer"] + row["next_layer"] for row in updates] == ["00", "01", "11"]
    visited = [row for row in csv.DictReader(q_csv(run).splitlines()) if row["visits"] != "0"]
    assert [(row["layer"], row["column"]) for row in visited] == [("0", "1"), ("0", "2"), ("1", "0")]


@pytest.mark.parametrize("algorithm", ["q-learning", "double-q", "dyna-q", "monte-carlo", "td", "reinforce"])
@pytest.mark.parametrize("layer", [0, 1])
@pytest.mark.parametrize("step_count", [0, 20])
def test_undoing_the_erasure_of_a_pickup_restores_its_layers(algorithm, layer, step_count):
    run = Run(CORRIDOR, algorithm=algorithm, epsilon=1, seed=1)
    run.advance(400)
    while run.layer != layer:
        run.step()
    expected = run.values.copy()
    run.world = editing.paint(CORRIDOR, [(0, 0)], "floor")
    run.advance(step_count)
    exists = ~np.isnan(expected[layer])
    expected[layer][exists] = run.values[exists]  # the layer that went on learning
    run.world = CORRIDOR
    assert run.layer == layer or run.state == (0, 2)
    np.testing.assert_array_equal(run.values, expected)
    run.step()
    np.testing.assert_array_equal(run.before_last_step().values, expected)
