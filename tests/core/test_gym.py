from collections import Counter
from dataclasses import replace
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd
import pytest
from gymnasium import wrappers
from gymnasium.envs.toy_text import FrozenLakeEnv
from gymnasium.utils.env_checker import check_env
from hypothesis import given, settings
from strategies import deterministic, generate_worlds

from qcore import BUILT_IN, InputError, WorldError, load_world, parse_world, solve
from qcore.env.dynamics import get_dynamics
from qcore.gym import WorldEnv, from_gymnasium, run_from

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("name", BUILT_IN)
def test_built_in_worlds_pass_check_env(name):
    check_env(gymnasium.make(f"gridq/{name}-v0").unwrapped)


@settings(deterministic, max_examples=30)
@given(generate_worlds().filter(lambda world: world.max_steps != 1))  # check_env forbids so short a limit
def test_any_world_passes_check_env(world):
    env = gymnasium.make("gridq/World-v0", world=world)
    check_env(env.unwrapped)
    assert from_gymnasium(env) == world


def test_a_fall_does_not_end_the_episode():
    env = gymnasium.make("gridq/cliff-v0", render_mode="ansi")
    assert env.reset()[0] == 36
    assert env.step(1)[:4] == (36, -100, False, False)
    assert env.render().endswith("@CCCCCCCCCCG\n")


def test_a_picture_shows_the_agent_where_it_is():
    env = gymnasium.make("gridq/cliff-v0", render_mode="rgb_array")

    def agent():
        picture = env.render()
        assert picture.dtype == "uint8" and picture.shape[2] == 3
        ys, xs = (picture == (0xFF, 0xC5, 0x3D)).all(axis=2).nonzero()
        picture[:] = 0  # which must not spoil the next one
        return int(4 * ys.mean() / picture.shape[0]), int(12 * xs.mean() / picture.shape[1])

    env.reset()
    assert agent() == agent() == (3, 0)
    env.step(0)
    env.step(1)
    assert agent() == (2, 1)


@pytest.mark.parametrize("action", range(4))
def test_every_action_exits(action):
    env = WorldEnv(replace(parse_world("SG"), pay="leave"))
    env.reset()
    assert env.step(1)[4]["action_mask"].tolist() == [1, 0, 0, 0]
    assert env.step(action)[1:3] == (1, True)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(0)


def test_a_time_limit_truncates_each_episode():
    env = WorldEnv(replace(parse_world("S..G"), max_steps=2))
    for _ in range(2):
        env.reset()
        assert [env.step(1)[2:4] for _ in range(2)] == [(False, False), (False, True)]


@pytest.mark.parametrize("action", [-1, 4, 0.5, "up"])
def test_an_invalid_action_is_refused(action):
    env = WorldEnv("maze")
    env.reset()
    with pytest.raises(InputError, match="from 0 to 3"):
        env.step(action)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("FrozenLake-v1", {}),
        ("FrozenLake8x8-v1", {"is_slippery": False}),
        ("FrozenLake-v1", {"desc": ["SFH", "SFG"], "success_rate": 0.75, "reward_schedule": (5, -3, -0.1)}),
        ("CliffWalking-v1", {}),
        ("CliffWalking-v1", {"is_slippery": True}),
    ],
)
def test_an_env_becomes_a_world_with_the_same_outcomes(name, options):
    env = gymnasium.make(name, **options)
    tables = get_dynamics(from_gymnasium(env))
    assert tables.starts.tolist() == env.unwrapped.initial_state_distrib.nonzero()[0].tolist()
    for state in tables.action_counts.nonzero()[0]:
        for action in range(4):
            ours, theirs, at = Counter(), Counter(), (state, action)
            for chance, *outcome in env.unwrapped.P[state][3 - action if "Lake" in name else action]:
                theirs[tuple(outcome)] += chance
            for chance, *outcome in zip(
                tables.probability,
                tables.next_state[at],
                tables.reward[at],
                tables.terminated[at],
                strict=True,
            ):
                ours[tuple(outcome)] += chance
            assert dict(ours) == pytest.approx(dict(theirs))


def test_the_standard_envs_are_the_built_in_worlds():
    lake = from_gymnasium(gymnasium.make("FrozenLake-v1"))
    assert lake == replace(load_world("frozen-lake"), description="")
    lake = from_gymnasium(gymnasium.make("FrozenLake-v1", is_slippery=False))
    assert lake == replace(load_world("frozen-lake-no-slip"), name=lake.name, description="")
    assert from_gymnasium(gymnasium.make("CliffWalking-v1")) == replace(load_world("cliff"), description="")


def test_other_envs_are_refused():
    with pytest.raises(WorldError, match="got CartPoleEnv"):
        from_gymnasium(gymnasium.make("CartPole-v1"))


@settings(deterministic, max_examples=30)
@given(generate_worlds())
def test_value_iteration_on_p_gives_the_exact_values(world):
    table = gymnasium.make("gridq/World-v0", world=world).unwrapped.P
    v = [0.0] * len(table)
    for _ in range(40):
        v = [
            max(
                sum(p * (r + 0.5 * v[to] * (not done)) for p, to, r, done in outcomes)
                for outcomes in actions.values()
            )
            for actions in table.values()
        ]
    assert v == pytest.approx(np.nan_to_num(solve(world, 0.5).values.ravel()).tolist(), abs=1e-9)


@pytest.mark.parametrize("name", ["FrozenLake-v1", "CliffWalking-v1", "gridq/book-v0"])
def test_a_table_goes_in_by_the_environments_own_order_of_actions(name, tmp_path):
    env = gymnasium.make(name)
    table = np.zeros((env.observation_space.n, 4))
    for _ in range(60):
        for state, action in np.ndindex(table.shape):
            outcomes = env.unwrapped.P[state][action]
            table[state, action] = sum(
                p * (r + 0.7 * table[to].max() * (not done)) for p, to, r, done in outcomes
            )
    np.save(tmp_path / "q.npy", table)
    for source in table, tmp_path / "q.npy", {state: row for state, row in enumerate(table) if row.any()}:
        run = run_from(env, source, gamma=0.7)
        np.testing.assert_allclose(run.q, solve(run.world, run.gamma).q, atol=1e-6)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (np.zeros((64, 4)), r"\(64, 4\).*\(16, 4\)"),
        ({16: [0] * 4}, r"no state \[16\]"),
        ("q.csv", "Cannot read"),
    ],
)
def test_a_table_that_does_not_fit_is_refused(table, message):
    with pytest.raises(InputError, match=message):
        run_from(gymnasium.make("FrozenLake-v1"), table)


def test_an_exit_is_worth_the_best_of_the_actions_that_stood_for_it():
    env, table = gymnasium.make("gridq/book-v0"), np.zeros((12, 4))
    table[3, 0], table[7, 0] = 0.5, -0.5  # by an agent that heeds the mask
    assert run_from(env, table).values[:2, 3].tolist() == [0.5, -0.5]
    table[3], table[7] = [0.5, 1.0, 0.4, 0.0], [-0.5, -0.2, -0.3, -0.9]
    assert run_from(env, table).values[:2, 3].tolist() == [1.0, -0.2]


def test_columns_that_name_their_actions_are_not_reordered_twice():
    env, table = gymnasium.make("FrozenLake-v1"), np.arange(64.0).reshape(16, 4)
    named = pd.DataFrame(table, columns=["left", "down", "right", "up"])
    assert run_from(env, named).q[0, 0].tolist() == run_from(env, table).q[0, 0].tolist() == [3, 2, 1, 0]


def make_corridor(row="SFG"):
    return gymnasium.make("FrozenLake-v1", desc=[row], is_slippery=False)


def test_a_frame_is_read_by_its_index():
    learned = {1: [0.81, 0.9, 1, 0.9], 0: [0.81, 0.81, 0.9, 0.81], 2: [0, 0, 0, 0]}
    run = run_from(make_corridor(), pd.DataFrame.from_dict(learned, orient="index"))
    assert run.values[0, :2].tolist() == [0.9, 1]


def test_nested_dicts_and_csv_files_use_the_environments_action_order():
    expected = [[0.79, 0.9, 0.8, 0.81], [0.87, 1, 0.88, 0.82]]
    table = {0: {0: 0.81, 1: 0.8, 2: 0.9, 3: 0.79}, 1: {0: 0.82, 1: 0.88, 2: 1.0, 3: 0.87}}
    assert run_from(make_corridor(), table).q[0, :2].tolist() == expected
    path = Path(__file__).parent / "cases" / "run-from-csv.csv"
    with pytest.raises(InputError, match=r"line 1: .*'links'.*numbered from 0 to 3"):
        run_from(make_corridor(), path)
    numbered = path.read_bytes().replace(b"links,unten,rechts,oben", b"0,1,2,3")
    assert run_from(make_corridor(), numbered).q[0, :2].tolist() == expected


def charge_step(state, reward, terminated, truncated, info):
    return state, reward if terminated else -0.1, terminated, truncated, info


class CostlyWrapper(gymnasium.Wrapper):
    def step(self, action):
        return charge_step(*self.env.step(action))


class CostlyLake(FrozenLakeEnv):
    def step(self, a):
        return charge_step(*super().step(a))


def test_rewards_changed_by_a_wrapper_or_a_subclass_are_kept_and_the_env_is_untouched():
    for inner in CostlyWrapper(make_corridor()), CostlyLake(desc=["SFG"], is_slippery=False):
        env = wrappers.TimeLimit(wrappers.RecordEpisodeStatistics(wrappers.FlattenObservation(inner)), 7)
        env.reset(seed=0)
        before = repr(env.unwrapped.P), env.unwrapped.s, env.np_random.bit_generator.state
        world = from_gymnasium(env)
        assert (solve(world, 0.9).start_value, world.max_steps) == (pytest.approx(0.8), 7)
        assert before == (repr(env.unwrapped.P), env.unwrapped.s, env.np_random.bit_generator.state)
        assert env.env.episode_count == 0


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (lambda state, to, reward, ends: (to, 10 if ends else reward, ends), -2),
        (lambda state, to, reward, ends: (to, -5 if reward == -100 else reward, ends or reward == -100), -5),
        (lambda state, to, reward, ends: (to, 0 if (to, reward) == (state, -1) else reward, ends), 0),
        (lambda state, to, reward, ends: (to, reward - (to % 12 == 5), ends), -14),
    ],
    ids=["goal", "terminal cliff", "bump", "by column"],
)
def test_edits_of_p_are_kept(edit, expected):
    env = gymnasium.make("CliffWalking-v1")
    for state, actions in env.unwrapped.P.items():
        for action, outcomes in actions.items():
            actions[action] = [(probability, *edit(state, *rest)) for probability, *rest in outcomes]
    assert solve(from_gymnasium(env), 1).start_value == expected


@pytest.mark.parametrize("letter", "X#h3")
def test_other_letters_of_a_lake_are_ice(letter):
    assert solve(from_gymnasium(make_corridor(f"S{letter}G")), 0.9).start_value == pytest.approx(0.9)


@pytest.mark.parametrize("name", ["FrozenLake-v1", "gridq/book-v0", "gridq/noisy-v0"])
def test_a_wrapper_is_rejected_by_name_only_if_no_world_matches(name):
    env = gymnasium.make(name)
    assert from_gymnasium(gymnasium.Wrapper(env)) == from_gymnasium(env)
    for wrapped in (
        wrappers.TransformAction(env, lambda action: (action + 1) % 4, env.action_space),
        wrappers.TransformObservation(env, lambda state: state ^ 1, env.observation_space),
        wrappers.StickyAction(env, 0.5),
    ):
        with pytest.raises(WorldError, match=type(wrapped).__name__):
            from_gymnasium(wrapped)


def test_an_edit_that_no_world_matches_is_named():
    env = gymnasium.make("FrozenLake-v1", is_slippery=False)
    env.unwrapped.P[4][1] = [(1.0, 14, 0, False)]
    with pytest.raises(WorldError, match=r"state 4, action 1 \(down\)"):
        from_gymnasium(env)
    env = gymnasium.make("FrozenLake-v1")
    env.unwrapped.initial_state_distrib[:2] = 0.5
    with pytest.raises(WorldError, match="initial_state_distrib"):
        from_gymnasium(env)
