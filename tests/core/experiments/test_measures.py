import csv

import numpy as np
import pytest
from runs import build_world

from qcore import InputError, Run, load_world, sweep, sweep_setting, sweeping
from qcore.algorithms import ALGORITHMS
from qcore.experiments import MEASURES, default_measure, measures_for
from qcore.job import finish
from qcore.sheets import sweeps_csv
from qcore.verdict import errors_of, solving_for, target_of

BOOK = load_world("book")
CHANGES = [(25, "gamma", 0.5), (10, "world", build_world("S../..G", step_reward=-1, moves=8))]


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_by_step_and_through_changes_row_i_is_the_run_with_seed_i(algorithm):
    result = sweep(BOOK, 2, steps=40, changes=CHANGES, algorithm=algorithm, measure="error", checks=4)
    run, rewards, errors = Run(BOOK, seed=1, algorithm=algorithm), [], []
    for step in range(40):
        for _, name, value in [change for change in CHANGES if change[0] == step]:
            setattr(run, name, value)
        if step in (0, 10, 25):
            solution = finish(solving_for(target_of(run)))
        rewards.append(run.step().reward * run.facts.has_agent)
        errors.append(np.sqrt(np.nanmean(errors_of(solution, run) ** 2)))
    np.testing.assert_allclose(result.cumulative[1], np.cumsum(rewards))
    np.testing.assert_allclose(result.errors[1], errors)
    assert result.returns[1].tolist() == run.returns[: result.returns.shape[1]].tolist()
    assert result.greedy_lengths.all()


def test_errors_that_were_not_recorded_are_computed_on_demand():
    result = sweep(BOOK, 3, 5)
    assert "error" not in result.measures
    assert result.errors.tolist() == sweep(BOOK, 3, 5, measure="error").errors.tolist()


@pytest.mark.parametrize("length", [{"episodes": 6}, {"steps": 3}, {"steps": 200}])
@pytest.mark.filterwarnings("error")
def test_every_measure_plots_and_is_written_at_any_stage(length):
    *_, result = sweeping(BOOK, 3, measure="error", **length)
    for part in result, result.take_seeds(0):
        for measure in MEASURES:
            curve = part.curve(measure, 4)
            assert len(curve.x) == len(curve.band.mean) <= 4
            assert part.summary(measure).mean.shape == ()
    lines = list(csv.DictReader(sweeps_csv([result]).splitlines()))
    assert [line[result.unit] for line in lines[:2]] == ["1", "2"]
    assert float(lines[-1]["cumulative"]) == result.summary("cumulative").mean
    assert float(lines[-1]["error_low"]) == result.curve("error").band.low[-1]


@pytest.mark.parametrize(
    ("world", "algorithm", "measure"),
    [
        ("cliff", "sarsa", "return"),
        ("dyna-maze", "dyna-q", "steps"),
        ("frozen-lake", "sarsa", "return"),
        ("random-walk", "td", "error"),
        ("teleports", "sarsa", "cumulative"),
        ("book", "value-iteration", "error"),
    ],
)
def test_the_default_measure(world, algorithm, measure):
    assert default_measure(load_world(world), [algorithm]) == measure
    assert measure in measures_for(load_world(world), [algorithm])


def test_a_custom_rule_is_used_in_every_seed():
    def update_at_half_rate(q, state, action, reward, next_state, terminated, alpha, gamma):
        target = reward + gamma * (0 if terminated else max(q[next_state]))
        return q[state, action] + alpha / 2 * (target - q[state, action])

    custom = sweep_setting(BOOK, "alpha", [1], 3, 10, rule=update_at_half_rate, measure="error")[1]
    assert custom.errors.tolist() == sweep(BOOK, 3, 10, alpha=0.5).errors.tolist()


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"episodes": 5, "steps": 5}, "not both"),
        ({"steps": 10**6}, "steps pass the limit"),
        ({"algorithm": "value-iteration"}, "no episodes to compare"),
        ({"measure": "errors"}, "Did you mean 'error'"),
        ({"changes": (5, "alpha", 1)}, "A change is"),
        ({"changes": [(5, "alpha", 2)]}, "alpha must be"),
        ({"changes": [(5, "algorithm", "x")]}, "no algorithm"),
        ({"changes": [(5, "seed", 2)]}, "every run the same"),
        ({"changes": [(5, "alpha", 1)], "steps": 5}, "never be made"),
        ({"algorithm": "td", "policy": "up-left"}, "no diagonal"),
    ],
)
def test_bad_input_is_refused_before_any_work(keywords, message):
    with pytest.raises(InputError, match=message):
        sweeping(BOOK, **keywords)
