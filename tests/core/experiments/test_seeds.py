from itertools import islice, product

import numpy as np
import pytest
from runs import LEARNERS, build_world, compile_run, follow_greedy_path

from qcore import InputError, Run, load_world, sweep, sweep_setting, sweeping
from qcore.experiments import rollouts, seeds, worker
from qcore.experiments.rollouts import Rollouts
from qcore.experiments.statistics import compute_band
from qcore.kernels import jit

CLIFF, BOOK = load_world("cliff"), load_world("book")


def get_arrays(result):
    return [each.tolist() for each in vars(result).values() if isinstance(each, np.ndarray)]


@pytest.mark.parametrize("algorithm", LEARNERS)
def test_row_i_is_the_run_with_seed_i(algorithm):
    result = sweep(BOOK, seeds=3, episodes=12, algorithm=algorithm, epsilon=0.5)
    for seed in range(3):
        run = Run(BOOK, seed=seed, algorithm=algorithm, epsilon=0.5)
        run.advance(episodes=12)
        np.testing.assert_array_equal(result.returns[seed], run.returns)
        np.testing.assert_array_equal(result.lengths[seed], run.lengths)


def test_a_network_is_evaluated_on_all_of_its_predictions(monkeypatch):
    tables = []
    monkeypatch.setattr(rollouts, "Rollouts", lambda *fields: tables.append(fields[0]) or Rollouts(*fields))
    sweep(BOOK, 1, 4, algorithm="dqn", checks=2)
    run = Run(BOOK, algorithm="dqn")
    for table in np.split(tables[0], 2):
        run.advance(episodes=2)
        np.testing.assert_array_equal(table, run.q_by_state)


def test_the_seed_setting_is_the_first_seed():
    assert sweep(BOOK, 2, 5, seed=3).lengths.tolist() == sweep(BOOK, 5, 5).lengths[3:].tolist()


@pytest.mark.slow
def test_threads_slices_and_the_compiler_change_nothing(monkeypatch):
    compile_run(BOOK)
    expected = get_arrays(sweep(BOOK, 40, 30, threads=1))
    assert get_arrays(sweep(BOOK, 40, 30, threads=3)) == expected
    monkeypatch.setattr(jit, "AVAILABLE", False)
    monkeypatch.setattr(seeds, "SLICE_SECONDS", 1e-5)
    assert get_arrays(sweep(BOOK, 40, 30, threads=3)) == expected
    assert get_arrays(list(sweeping(BOOK, 40, 30))[-1]) == expected


@pytest.mark.slow
@pytest.mark.skipif(not jit.AVAILABLE, reason="numba is not installed.")
@pytest.mark.parametrize("algorithm", LEARNERS)
def test_a_block_of_seeds_equals_one_seed_at_a_time(algorithm, monkeypatch):
    world = build_world("S..G/S.#./S...", slip=0.2)
    rollouts.compile_rollouts(compile_run(world, algorithm=algorithm))
    lengths = {"episodes": 6}, {"steps": 40, "measure": "error"}
    calls, call_batch = [], worker.call_batch
    monkeypatch.setattr(worker, "call_batch", lambda *arguments: calls.append(1) or call_batch(*arguments))
    for length, margin in product(lengths, (worker.STEP_MARGIN, 1)):  # at 1, some seeds must be run again
        monkeypatch.setattr(worker, "STEP_MARGIN", margin)
        settings = {"algorithm": algorithm, "seed": 5, "epsilon": 0.5, **length}
        expected = list(sweeping(world, 8, **settings))[-1]
        assert get_arrays(sweep(world, 8, threads=2, **settings)) == get_arrays(expected)
    assert bool(calls) == (algorithm != "dqn")


def test_the_greedy_policy_is_evaluated_apart_from_learning():
    result = sweep(CLIFF, 8, 300, algorithm="sarsa", checks=3, epsilon=0.1)
    assert result.checks.tolist() == [100, 200, 300]
    assert not result.greedy_ended.all()
    for seed, check in np.ndindex(8, 3):
        run = Run(CLIFF, algorithm="sarsa", epsilon=0.1, seed=seed)
        run.advance(episodes=result.checks[check])
        path = follow_greedy_path(run)
        assert result.greedy_ended[seed, check] == bool(path)
        assert result.greedy_lengths[seed, check] == (path[0] if path else result.horizon)


def test_sweeping_yields_completed_seeds_and_never_waits_for_the_compiler(monkeypatch):
    waits = set()
    monkeypatch.setattr(jit, "AVAILABLE", False)
    monkeypatch.setattr(jit.Kernel, "compile_if_needed", lambda *_, wait: waits.add(wait))
    monkeypatch.setattr(seeds, "SLICE_SECONDS", 1e-4)
    parts = [(part.completed_seeds, part.returns.tolist()) for part in sweeping(CLIFF, 3, 20)]
    assert sorted({done for done, _ in parts}) == [0, 1, 2, 3]
    assert all(rows == parts[-1][1][:done] for done, rows in parts)
    assert waits == {False}


def test_a_huge_sweep_can_be_started_and_cancelled():
    *_, part = islice(sweeping(CLIFF, 2, 10_000_000, algorithm="dqn"), 3)
    assert (part.completed_seeds, part.seeds) == (0, 2)


def test_a_band_is_students_95_percent_interval():
    assert compute_band(np.array([1.0, 3.0])) == pytest.approx((2, 2 - 12.706, 2 + 12.706))
    for count, t in (6, 2.571), (11, 2.228), (101, 1.984):
        samples = np.arange(count)
        assert compute_band(samples).high - samples.mean() == pytest.approx(
            t * samples.std(ddof=1) / count**0.5, 2e-3
        )


@pytest.mark.filterwarnings("error")
def test_a_band_of_too_few_seeds_is_nan():
    result = sweep(BOOK, 1, 4)
    assert np.isfinite(result.learning.mean).all()
    assert np.isnan(
        [*result.learning.low, *result.take_seeds(0).greedy.mean, result.take_seeds(0).score.mean]
    ).all()


def test_a_sweep_over_one_setting():
    reports = []
    results = sweep_setting(
        BOOK, "epsilon", [0.1, 1], 5, 20, alpha=0.3, progress=lambda *r: reports.append(r)
    )
    assert list(results) == [0.1, 1]
    assert get_arrays(results[1]) == get_arrays(sweep(BOOK, 5, 20, epsilon=1, alpha=0.3))
    assert reports == sorted(reports)
    assert reports[-1] == (10, 10)


@pytest.mark.parametrize(
    ("world", "keywords", "message"),
    [
        (load_world("teleports"), {}, "No end can be reached"),
        (CLIFF, {"seeds": 0}, "seeds must be"),
        (CLIFF, {"episodes": 0}, "episodes must be"),
        (CLIFF, {"seeds": 10**6}, "limit of 20,000,000"),
        (CLIFF, {"algorithm": "sarsaa"}, "Did you mean"),
        (CLIFF, {"seed": 2**53 - 1}, "seed must be"),
    ],
)
def test_bad_input_is_refused_before_any_work(world, keywords, message):
    for function in sweep, sweeping:
        with pytest.raises(InputError, match=message):
            function(world, **keywords)


@pytest.mark.parametrize("threads", [1, 3])
def test_a_trapped_seed_is_named(threads):
    world = build_world("S#SG")
    compile_run(world)
    with pytest.raises(
        InputError, match=r"Seed 0: No end can be reached from the agent's cell, in row 1, column 1"
    ):
        sweep(world, 50, 100, threads=threads)
