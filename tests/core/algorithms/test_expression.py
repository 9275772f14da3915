"""`algorithm="expression"` in a run: equivalence, inputs, scores, changes and results that are not finite."""

import math
import random
from dataclasses import replace
from statistics import fmean

import numpy as np
import pytest
from random_expressions import evaluate_in_python, generate_expression
from runs import build_world, compile_run, snapshot_run

from qcore import InputError, Run, load_world, sweep
from qcore.expressions import DEFAULT_UPDATE, INPUTS, SCORE_INPUTS
from qcore.kernels import jit

WORLD = build_world("S../.#X/..G", slip=0.2, step_reward=-0.1)
SARSA = DEFAULT_UPDATE.replace("max(Q_next)", "Q_next[next_action]")
EXPECTED_SARSA = DEFAULT_UPDATE.replace("max", "expected")


def build_run(update=DEFAULT_UPDATE, score="Q", world=WORLD, **settings):
    return Run(world, algorithm="expression", update_expression=update, score_expression=score, **settings)


@pytest.mark.parametrize("settings", [{}, {"softmax": True}, {"alpha_power": 0.6, "epsilon_power": 0.5}])
@pytest.mark.parametrize(
    "world", [load_world("key-door"), load_world("book"), replace(WORLD, moves=8, max_steps=5)]
)
@pytest.mark.parametrize(
    ("algorithm", "text"),
    [("q-learning", DEFAULT_UPDATE), ("sarsa", SARSA), ("expected-sarsa", EXPECTED_SARSA)],
)
def test_expression_matches_the_built_in_rule_to_the_bit(algorithm, text, world, settings):
    actual, expected = build_run(text, world=world, **settings), Run(world, algorithm=algorithm, **settings)
    for run in actual, expected:
        run.advance(400)
    assert (actual.q.tobytes(), actual.now) == (expected.q.tobytes(), expected.now)
    for name in "old", "future", "target", "new", "next_action":
        assert getattr(actual.last_update, name) == getattr(expected.last_update, name)


@pytest.mark.parametrize("score", ["Q", "Q + 1 / (1 + visits)"])
@pytest.mark.parametrize("softmax", [False, True])
def test_inputs_describe_the_transition(score, softmax):
    run = build_run(f"0.1 * ({' + '.join(INPUTS)}) / step", score, q0=0.5, softmax=softmax)
    for _ in range(60):
        q, u = run.q, run.step()
        values = [0.0] * 4 if u.terminated else q[u.next_state].tolist()
        expected = {
            "Q": q[u.state][u.action],
            "alpha": 0.5,
            "gamma": run.gamma,
            "epsilon": 0.2,
            "r": u.reward,
        }
        expected |= {"visits": run.visits[u.state][u.action], "state_visits": run.visits[u.state].sum()}
        expected |= {"step": run.steps, "row": u.state[0] + 1, "column": u.state[1] + 1}
        expected |= {"next_row": u.next_state[0] + 1, "next_column": u.next_state[1] + 1}
        expected |= {"max(Q_next)": max(values), "min(Q_next)": min(values), "mean(Q_next)": fmean(values)}
        expected |= {"Q_next[next_action]": values[u.next_action or 0], "terminated": +u.terminated}
        if u.state != u.next_state:  # so the update has not changed the next state's probabilities
            expected["expected(Q_next)"] = np.nan_to_num(run.chances[u.next_state]) @ values
        assert {name: u.inputs[name] for name in expected} == pytest.approx(expected)
    assert run.episodes


def test_greedy_action_has_the_highest_score():
    run = build_run(score="-visits", epsilon=0)
    for _ in range(100):
        visits, chances, update = run.visits[run.state], run.chances[run.state], run.step()
        assert visits[update.action] == visits.min()
        assert ((chances > 0) == (visits == visits.min())).all()


@pytest.mark.slow
def test_one_compiled_kernel_runs_random_expressions_as_python_does(monkeypatch):
    kernel, rng = compile_run(WORLD, algorithm="expression").learner.kernel, random.Random(2)
    layout_count = len(kernel._compiled)
    for _ in range(150):
        update, score = generate_expression(rng, INPUTS, 3), generate_expression(rng, SCORE_INPUTS, 1)
        snapshots = []
        for is_compiled in True, False:
            monkeypatch.setattr(jit, "AVAILABLE", is_compiled)
            run = build_run(update, score, q0=0.5)
            while run.steps < 12 and not run.divergence:
                u = run.step()
                assert run.divergence or u.new == evaluate_in_python(update, u.inputs), update
            snapshots.append((run.q.tobytes(), run.now, run.divergence))
        assert snapshots[0] == snapshots[1], (update, score)
    assert len(kernel._compiled) == layout_count


def test_change_applies_from_the_next_step_and_rewinds():
    run = build_run()
    run.advance(50)
    before = run.q
    run.update_expression = "7"
    assert run.q.tobytes() == before.tobytes()
    assert run.step().new == 7
    run.score_expression = "-visits"
    run.advance(50)
    expected = snapshot_run(run)
    run.rewind(20)
    assert run.update_expression == DEFAULT_UPDATE
    run.advance(81)
    assert snapshot_run(run) == expected
    with pytest.raises(InputError, match="'alpha'"):
        run.update_expression = "alpah"
    assert snapshot_run(run) == expected


@pytest.mark.parametrize(
    ("update", "score"),
    [
        *(
            (f"Q + 1 if step < 30 else {text}", "Q")
            for text in ("1 / 0", "log(0)", "sqrt(-1)", "(-1) ** 0.5")
        ),
        *((f"Q + 1 if step < 30 else {text}", "Q") for text in ("exp(1e3)", "9 ** 999", "1e308 * 10")),
        ("Q + 1", "1 / (30 - step)"),
    ],
)
def test_result_that_is_not_finite_stops_the_run_at_that_step(update, score):
    run = build_run(update, score)
    for _ in range(2):
        with pytest.raises(InputError, match="At step 30 "):
            run.advance(1000)
        assert (run.steps, np.nansum(run.q), run.last_update.kind) == (30, 29, "halted")
    with pytest.raises(InputError, match="At step 30 "):
        run.step("up")
    run.rewind(10)
    assert not run.divergence
    run.rewind(30)
    run.world = replace(WORLD, slip=0.1)
    assert run.divergence
    run.update_expression, run.score_expression = "Q + 2", "Q"
    run.advance(10)
    assert (run.divergence, np.nansum(run.q)) == ("", 49)


def test_switching_algorithm_after_a_halt_keeps_the_table():
    run = build_run("1 / (3 - step)")
    run.advance(3)
    expected, run.algorithm = run.q, "sarsa"
    assert run.q.tobytes() == expected.tobytes()


def test_stated_transition_needs_a_next_action_only_if_the_rule_reads_it():
    world = build_world("S..G")
    assert build_run("r + column", world=world).observe_transition((0, 1), "right", -1, (0, 2)).new == 1
    with pytest.raises(InputError, match="next_action"):
        build_run(SARSA, world=world).observe_transition((0, 1), "right", -1, (0, 2))


def test_sweep_reports_the_seeds_that_halted():
    result = sweep(WORLD, 3, 20, algorithm="expression", update_expression="1 / (5 - step)")
    assert result.diverged.all()
    assert math.isfinite(result.all_returns.sum())
