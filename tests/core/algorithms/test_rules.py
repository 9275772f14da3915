"""Each rule against numbers worked by hand, or against dense reference implementations."""

import numpy as np
import pytest
from runs import COMPILED, LEARNERS, build_world, compile_run, snapshot_run, take_actions

from qcore import Run, load_world
from qcore.algorithms import ALGORITHMS
from qcore.kernels import jit
from qcore.settings import Settings

UP, RIGHT, DOWN, LEFT = range(4)
STOCHASTIC_WORLD = build_world("S..X/.#../S..G", slip=0.2, step_reward=[-1, 0.5], max_steps=25, pay="leave")
SCHEDULES = {"alpha_power": 0.6, "epsilon_power": 0.2, "alpha_decay": 0.99, "epsilon_decay": 0.98, "q0": 1}
SCHEDULES |= {"n_steps": 4, "every_visit": True, "features": "tiles"}


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{}, SCHEDULES, {"softmax": True, "temperature": 0.7}])
@pytest.mark.parametrize("algorithm", COMPILED)
def test_the_same_bits_compiled_or_not_in_any_chunks(algorithm, settings, monkeypatch):
    for world in STOCHASTIC_WORLD, load_world("cliff"):
        fast = compile_run(world, algorithm=algorithm, **settings)
        assert fast.learner.kernel.is_compiled == jit.AVAILABLE
        fast.advance(steps=1000)
        with monkeypatch.context() as patch:
            patch.setattr(jit, "AVAILABLE", False)
            plain = Run(world, algorithm=algorithm, **settings)
            for steps in [1] * 100 + [7, 93, 800]:
                plain.advance(steps=steps)
        assert snapshot_run(fast) == snapshot_run(plain)


@pytest.mark.slow
def test_the_same_bits_with_eight_actions(monkeypatch):
    runs = [compile_run(load_world("windy-kings"), algorithm="sarsa") for _ in range(2)]
    runs[0].advance(steps=2000)
    monkeypatch.setattr(jit, "AVAILABLE", False)
    runs[1].advance(steps=2000)
    assert snapshot_run(runs[0]) == snapshot_run(runs[1])


@pytest.mark.parametrize(
    "settings",
    [
        {"algorithm": "q-lambda", "trace_decay": 0},
        {"algorithm": "dyna-q", "planning_steps": 0},
        {"algorithm": "dyna-q-plus", "planning_steps": 0},
        {"algorithm": "expected-sarsa", "epsilon": 0},
        {"algorithm": "linear-q", "features": "table"},
        {"algorithm": "linear-q", "features": "table", **{"q0": 2, "alpha_power": 0.5, "softmax": True}},
    ],
)
def test_special_cases_are_q_learning(settings):
    runs = Run(STOCHASTIC_WORLD, **settings), Run(STOCHASTIC_WORLD, **settings | {"algorithm": "q-learning"})
    for run in runs:
        run.advance(episodes=100)
    np.testing.assert_array_equal(runs[0].q, runs[1].q)
    np.testing.assert_array_equal(runs[0].returns, runs[1].returns)


@pytest.mark.parametrize("algorithm", LEARNERS)
def test_update_terms_satisfy_the_formula(algorithm):
    run, kinds = Run(STOCHASTIC_WORLD, algorithm=algorithm, planning_steps=0, q0=0.3), set()
    for _ in range(200):
        before, u = run.q, run.step()  # where only V is learned, that is the Q of each move
        kinds.add(u.kind)
        assert np.isfinite([u.old, u.future, u.target, u.alpha, u.new]).all()
        if u.kind not in ("waiting", "return"):
            assert u.target == pytest.approx(u.reward + u.gamma * u.future)
        if u.kind not in ("gradient", "linear", "queued"):
            assert u.new == pytest.approx(u.old + u.alpha * u.td_error)
        if algorithm != "double-q" and (algorithm, u.kind) != ("reinforce", "return"):
            assert (u.old, u.new) == pytest.approx((before[u.state][u.action], run.q[u.state][u.action]))
    special = {"double-q": {"table-a", "table-b"}, "monte-carlo": {"waiting", "return"}, "dqn": {"gradient"}}
    special |= {"mc-prediction": {"waiting", "return"}, "reinforce": {"waiting", "return"}}
    special |= {"linear-q": {"linear"}, "prioritized-sweeping": {"queued"}, "expression": {"expression"}}
    assert kinds == special.get(algorithm, {"bootstrap"})


def test_specs_declare_their_settings():
    for algorithm in ALGORITHMS.values():
        assert {*algorithm.settings, *algorithm.ignored_settings} <= set(Settings._fields)
    assert [name for name, each in ALGORITHMS.items() if each.uses("bonus")] == ["dyna-q-plus"]
    assert [name for name, each in ALGORITHMS.items() if each.has_agent and not each.uses("alpha")] == ["dqn"]
    assert Run(STOCHASTIC_WORLD).step().formula == "Q ← Q + α [r + γ max Q′ − Q]"


@pytest.mark.parametrize(
    ("settings", "future"),
    [
        ({"epsilon": 0.2}, 0.8 * 4 + 0.2 * 2.5),
        ({"epsilon": 0.2, "epsilon_power": 1}, 0.9 * 4 + 0.1 * 2.5),  # its second visit there
        ({"softmax": True, "temperature": 1}, np.average([1, 2, 3, 4], weights=np.exp([1, 2, 3, 4]))),
    ],
)
def test_expected_sarsa_weighs_by_the_policy(settings, future):
    run = Run(build_world("S.G"), algorithm="expected-sarsa", **settings)
    take_actions(run, "right left")
    run.learner.agent.q[1] = 1, 2, 3, 4
    assert run.step("right").future == pytest.approx(future)


def test_alpha_by_visits():
    run = Run(build_world("SG"), alpha=1, alpha_power=0.5)
    assert [u.alpha for u in take_actions(run, "up up left up up")] == pytest.approx(
        [1, 2**-0.5, 1, 3**-0.5, 0.5]
    )


def test_double_q_selects_with_one_table_and_evaluates_with_the_other():
    seen = set()
    for seed in range(8):
        run = Run(build_world("S.G"), algorithm="double-q", seed=seed)
        run.learner.agent.memory.q[2:4] = [5, 1, 0, 0], [2, 7, 0, 0]  # A and B, in the middle cell
        update = run.step("right")
        seen.add((update.kind, update.future, update.formula[0]))
        assert run.q[0, 0, RIGHT] == update.new / 2
    assert seen == {("table-a", 2, "A"), ("table-b", 1, "B")}


@pytest.mark.parametrize(("gamma", "decay"), [(0.9, 0.9), (1, 1), (0.5, 0.1)])
def test_q_lambda_equals_the_dense_version(gamma, decay):
    run = Run(STOCHASTIC_WORLD, algorithm="q-lambda", gamma=gamma, trace_decay=decay, alpha=0.2)
    q, traces = run.q.copy(), np.zeros(run.q.shape)
    for _ in range(1000):
        u = run.step()
        future = 0 if u.terminated else np.nanmax(q[u.next_state])
        error = u.reward + gamma * future - q[u.state][u.action]
        traces *= gamma * decay * (q[u.state][u.action] == np.nanmax(q[u.state]))
        traces[traces < 1e-4] = 0
        traces[u.state][u.action] = 1
        q += 0.2 * error * traces
        traces *= not (u.terminated or u.truncated)
        np.testing.assert_array_equal(run.traces, traces)
    np.testing.assert_array_equal(run.q, q)


def test_only_a_non_greedy_driven_action_clears_traces():
    run = Run(build_world("S...G"), algorithm="q-lambda")
    run.learner.agent.q[2, UP] = 1
    take_actions(run, "right right")
    assert run.traces[0, :2, RIGHT] == pytest.approx([0.81, 1])
    run.step("right")
    assert np.argwhere(run.traces).tolist() == [[0, 2, RIGHT]]


@pytest.mark.parametrize("gamma", [0, 0.9, 1])
def test_monte_carlo_averages_first_visit_returns(gamma):
    world = build_world("S../.#./..G", slip=0.2, step_reward=[-1, 0.5], pay="leave")
    run = Run(world, algorithm="monte-carlo", gamma=gamma, alpha=1, alpha_power=1, epsilon=0.5)
    returns, episode = {}, []
    while run.episodes < 20:
        episode.append(run.step())
        if episode[-1].terminated:
            g, first = 0, {}
            for u in reversed(episode):
                g = first[u.state, u.action] = u.reward + gamma * g
            for key, g in first.items():
                returns.setdefault(key, []).append(g)
            episode = []
    for (state, action), samples in returns.items():
        assert run.q[state][action] == pytest.approx(np.mean(samples))


def test_monte_carlo_keeps_rewards_earned_in_a_removed_state():
    run = Run(build_world("S../..G", step_reward=-1), algorithm="monte-carlo", alpha=1, gamma=0.5)
    take_actions(run, "right right")
    run.world = build_world("S#./..G", step_reward=-1)
    run.step("down")
    assert run.q[0, 0, RIGHT] == -1 - 0.5 + 0.25


def test_dyna_plans_a_state_and_then_an_action_tried_there():
    run = Run(build_world("S..G"), algorithm="dyna-q", planning_steps=1000)
    take_actions(run, "up left right right")
    shares = {pair: run.planned.count(pair) / 1000 for pair in set(run.planned)}
    at_start = {((0, 0), action): 1 / 6 for action in ("up", "left", "right")}
    assert shares == pytest.approx(at_start | {((0, 1), "right"): 1 / 2}, abs=0.05)
    run.planning_steps = 0
    run.step()
    assert run.planned == [] == Run(STOCHASTIC_WORLD).planned


def test_dyna_plus_adds_a_bonus_for_untried_actions():
    run = Run(build_world("S.G"), algorithm="dyna-q-plus", planning_steps=100, bonus=0.1, alpha=1, gamma=0)
    take_actions(run, "up " * 10)
    assert run.q[0, 0] == pytest.approx([0, 0.3, 0.3, 0.3])


def test_dyna_keeps_its_model_through_an_edit_and_a_resize():
    run = Run(build_world("S.G/..."), algorithm="dyna-q", planning_steps=0, alpha=1)
    take_actions(run, "right right")
    run.world, run.planning_steps = build_world("S#G./...."), 200
    run.step("up")
    assert run.q[0, 0, RIGHT] == 0.9  # it still believes in the way through the new wall


def test_dyna_drops_transitions_from_a_new_exit_or_off_the_grid():
    run = Run(build_world("S..G", pay="leave"), algorithm="dyna-q", planning_steps=200)
    take_actions(run, "right up right right exit")
    run.world = build_world("SG.", pay="leave")
    run.step("left")
    assert set(run.planned) == {((0, 0), "right"), ((0, 0), "left")}
