import gc
import signal
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from runs import TABULAR, build_world, compile_run, snapshot_run, take_actions

from qcore import InputError, Run, load_world
from qcore.algorithms import ALGORITHMS
from qcore.kernels import jit
from qcore.run import episode_limits

UP, RIGHT, DOWN, LEFT = range(4)
MAZE = load_world("maze")


def test_the_defaults_and_the_shapes():
    run = Run(build_world("S#/.G", gamma=0.7))
    assert run.settings[:6] == ("q-learning", 0.5, 0.7, 0.2, 0, 0)
    np.testing.assert_array_equal(run.values, [[0, np.nan], [0, np.nan]])
    assert run.q.shape == run.visits.shape == run.traces.shape == (2, 2, 4)
    assert run.last_update is None


def test_exit_is_the_only_action_where_a_cell_ends_on_leaving():
    run = Run(build_world("SG", pay="leave"), alpha=1)
    run.step("right")
    with pytest.raises(InputError, match="Choose from exit"):
        run.step("up")
    update = run.step()
    assert (update.action, update.next_state, update.reward, update.terminated) == ("exit", None, 1, True)
    np.testing.assert_array_equal(run.q[0, 1], [1, np.nan, np.nan, np.nan])


def test_advance_counts_from_now_and_stops_at_the_first_limit():
    run = Run(build_world("S.G", step_reward=-1))
    run.advance(episodes=1500)
    run.advance(episodes=1500, steps=10**9)
    assert (run.episodes, run.lengths.sum()) == (3000, run.steps)
    np.testing.assert_array_equal(run.returns, 2 - run.lengths)
    before = run.steps
    run.advance(steps=5, episodes=100)
    run.advance(steps=0)
    run.advance(episodes=0)
    assert run.steps == before + 5


def test_iter_converge_stops_at_convergence_or_at_max_sweeps():
    run = Run(build_world("S..G"), algorithm="value-iteration")
    assert [planning.k for planning in run.iter_converge(2)] == [0, 1]
    assert not run.planning.has_settled
    assert [planning.k for planning in run.iter_converge()][:1] == [2]
    assert run.planning.has_settled
    assert list(run.iter_converge()) == list(Run(MAZE).iter_converge()) == []


def test_a_setting_acts_on_the_very_next_step():
    run = Run(MAZE, epsilon=0)
    run.advance(steps=10)
    run.alpha, run.gamma, run.epsilon = 1, 0, 1
    update = run.step()
    assert (update.alpha, update.gamma, update.explored) == (1, 0, True)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("alpha", 1.01, "alpha must be a number from 0 to 1"),
        ("gamma", float("nan"), "gamma must be"),
        ("epsilon", "0.1", "epsilon must be"),
        ("epsilon", True, "epsilon must be"),
        ("q0", float("inf"), "q0 must be"),
        ("seed", -1, "seed must be a whole number"),
        ("planning_steps", 1001, "from 0 to 1,000"),
        ("planning_steps", 2.5, "whole number"),
        ("replay", "no", "true or false"),
        ("algorithm", "SARSA", "Did you mean 'sarsa'"),
        ("epsilom", 0.1, "Did you mean 'epsilon'"),
    ],
)
def test_a_bad_setting_is_named_and_changes_nothing(name, value, message):
    with pytest.raises(InputError, match=message):
        Run(MAZE, **{name: value})
    run = Run(MAZE)
    with pytest.raises(InputError, match=message):
        setattr(run, name, value)
    assert snapshot_run(run) == snapshot_run(Run(MAZE))
    assert not run.changes


@pytest.mark.parametrize("limits", [{}, {"steps": -1}, {"steps": 1.5}, {"episodes": "3"}, {"seconds": "1"}])
def test_invalid_advance_limits_are_rejected(limits):
    with pytest.raises(InputError, match=r"must be|at least one"):
        Run(MAZE).advance(**limits)


def test_a_name_is_not_a_world():
    with pytest.raises(TypeError, match="load_world"):
        Run("maze", gamma=0.5)


def test_an_unreachable_end_is_detected_early():
    run = Run(build_world("GS./##./##.", wind=[0, 0, -2]))  # the wind blows down into a dead end
    with pytest.raises(InputError, match=r"No end can be reached from the agent's cell, in row ., column 3"):
        run.advance(episodes=10**6)
    assert 0 < run.now.length < 100 * episode_limits.REACHABILITY_CHECK_STEPS


@pytest.mark.slow
def test_a_greedy_loop_raises_at_the_step_limit():
    run = compile_run(build_world("S.G", step_reward=1), epsilon=0, gamma=0.5)
    run.step("up")
    with pytest.raises(InputError, match="passed 10,000,000 steps"):
        run.advance(episodes=1)
    run.epsilon = 1
    run.advance(episodes=1)
    assert run.episodes == 1


def test_a_world_without_an_end_runs_by_steps_or_by_time():
    run = Run(load_world("teleports"))
    run.advance(steps=100)
    run.advance(seconds=0.01)
    assert run.steps > 100
    assert run.episodes == 0


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer signal")
@pytest.mark.parametrize("is_compiled", [True, False])
def test_ctrl_c_stops_a_run_and_leaves_it_consistent(is_compiled, monkeypatch):
    run, reference = (compile_run(MAZE, algorithm="dyna-q") for _ in range(2))
    gc.disable()  # Python drops a Ctrl-C that lands in a collection's callbacks, such as Hypothesis's
    handler = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with monkeypatch.context() as patch:
            patch.setattr(jit, "AVAILABLE", jit.AVAILABLE and is_compiled)
            for attempt in range(1, 20):
                with pytest.raises(KeyboardInterrupt):
                    signal.setitimer(signal.ITIMER_REAL, attempt * 3e-4)
                    run.advance(seconds=30)
    finally:
        gc.enable()
        signal.signal(signal.SIGALRM, handler)
    reference.advance(steps=run.steps)
    assert snapshot_run(run) == snapshot_run(reference)
    run.rewind(run.steps)


def test_an_edit_keeps_what_was_learned_about_what_still_exists():
    run = Run(build_world("S.G/#.."), q0=2)
    run.advance(steps=200)
    before = run.q
    run.world = build_world("S.../.#../...G", moves=8)
    np.testing.assert_array_equal(run.q[0, :2, :4], before[0, :2])
    np.testing.assert_array_equal(run.q[1, 2, :4], before[1, 2])
    assert np.isnan(run.q[1, 1]).all()
    assert {*run.q[0, 2], *run.q[1, 0], *run.q[2, 0], *run.q[0, 0, 4:]} == {2}


def test_exit_does_not_inherit_from_up():
    run = Run(build_world("S.G", pay="leave", step_reward=-1))
    take_actions(run, "right up")
    run.world = build_world("SXG", pay="leave")
    np.testing.assert_array_equal(run.q[0, 1], [0, np.nan, np.nan, np.nan])
    assert run.step().action == "exit"


@pytest.mark.parametrize("edited", ["S.#G", "S.XG", "SG"])
def test_an_agent_that_loses_its_cell_goes_back_to_the_start(edited):
    run = Run(build_world("S..G"), algorithm="sarsa")
    take_actions(run, "right right")
    run.world = build_world(edited)
    assert run.state == run.step().state == (0, 0)


@pytest.mark.parametrize("algorithm", [name for name in TABULAR if name != "q-learning"])
def test_a_change_of_algorithm_keeps_the_table(algorithm):
    run = Run(MAZE)
    run.advance(episodes=100)
    before = run.q
    run.algorithm = algorithm
    np.testing.assert_array_equal(run.q, before)
    update = run.step()
    assert (update.algorithm, update.old) == (algorithm, before[update.state][update.action])


def test_the_trail_lists_the_latest_moves():
    run = Run(load_world("cliff"))
    take_actions(run, "up right down")
    assert run.learner.get_trail(5) == [(36, 24), (24, 25), (25, 37)]


@pytest.mark.slow
def test_memory_stays_flat_in_a_long_run():
    run = compile_run(MAZE, keep_episodes=100)
    run.advance(steps=100_000)
    references = sys.getrefcount(run.learner.agent.rng)
    tracemalloc.start()
    for _ in range(300):
        run.advance(steps=20_000)
    gc.collect()
    leaked = sys.getrefcount(run.learner.agent.rng) - references
    allocated_bytes = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert allocated_bytes < 1_500_000
    assert len(run.returns) == 100 < run.episodes
    assert len(run.checkpoints()) <= 141
    assert leaked == 0


@pytest.mark.slow
def test_a_small_job_never_loads_the_compiler():
    job = f"""
import sys, qcore
for name in {list(ALGORITHMS)}:
    qcore.Run(qcore.load_world("cliff"), algorithm=name).advance(steps=300)
qcore.sweep(qcore.load_world("cliff"), 2, 5)
assert "numba" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", job], check=True)
