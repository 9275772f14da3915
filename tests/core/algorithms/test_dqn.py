import zlib

import numpy as np
import pytest
from runs import build_world, follow_greedy_path, snapshot_run, take_actions

from qcore import Run, load_world
from qcore.algorithms import dqn

MAZE = load_world("maze")


def test_the_gradient_matches_finite_differences():
    rng, net = np.random.default_rng(0), dqn.Network.create_zeros(build_world("S..../...../....G"))
    net.weights[:], net.batch_targets[:] = rng.normal(size=net.weights.shape), rng.normal(size=dqn.BATCH_SIZE)
    net.states[:9], net.actions[:9], net.batch_slots[:9] = (
        rng.integers(15, size=9),
        rng.integers(4, size=9),
        range(9),
    )
    dqn.accumulate_gradient(net, 9)

    def compute_loss(weights):
        dqn.predict_batch(net, weights, 9)
        return np.mean((net.batch_q[range(9), net.actions[:9]] - net.batch_targets[:9]) ** 2) / 2

    deltas = 1e-6 * np.eye(net.weights.size).reshape(-1, *net.weights.shape)
    slopes = [
        (compute_loss(net.weights + delta) - compute_loss(net.weights - delta)) / 2e-6 for delta in deltas
    ]
    np.testing.assert_allclose(net.gradient.ravel(), slopes, atol=1e-6)


def test_a_seed_gives_these_bits_on_every_machine():
    run = Run(MAZE, algorithm="dqn")
    run.advance(steps=250)
    assert zlib.crc32(run.learner.q.astype("<f8").tobytes()) == 2366444183


def test_it_agrees_with_the_matrix_products_of_release_0_2_0():
    run = Run(MAZE, algorithm="dqn")
    run.advance(steps=250)
    assert run.q[0, 0].tolist() == pytest.approx(
        [0.14673607328877783, 0.22417616214518965, 0.04490845118412798, 0.16932911308246903], abs=1e-9
    )


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))  # benchmarks/learning.py --dqn-seeds 50 checks many more
def test_it_finds_the_best_path_through_the_maze(seed):
    run = Run(MAZE, algorithm="dqn", seed=seed)
    run.advance(steps=30_000)
    assert follow_greedy_path(run) == (16, 1)


def test_one_update_moves_cells_never_visited():
    run = Run(MAZE, algorithm="dqn")
    before = run.q
    run.step()
    assert (run.q[0, 9] != before[0, 9]).any()


def test_the_same_bits_in_any_chunks():
    whole, pieces = (Run(load_world("book"), algorithm="dqn") for _ in range(2))
    whole.advance(steps=450)
    for _ in range(450):
        pieces.step()
    assert snapshot_run(whole) == snapshot_run(pieces)


@pytest.mark.parametrize("target_network", [True, False])
def test_targets_come_from_the_lagging_copy_unless_it_is_off(target_network):
    run = Run(MAZE, algorithm="dqn", target_network=target_network)
    target = run.values
    for _ in range(2 * dqn.SYNC_INTERVAL + 10):
        current, update = run.values, run.step()
        if not update.terminated:
            assert update.future == pytest.approx((target if target_network else current)[update.next_state])
        if run.steps % dqn.SYNC_INTERVAL == 0:
            target = run.values


@pytest.mark.parametrize("replay", [True, False])
def test_only_replay_trains_on_earlier_moves(replay):
    runs = [Run(build_world("S..G"), algorithm="dqn", replay=replay) for _ in range(2)]
    for run, remembered in zip(runs, (0, 9), strict=True):
        run.step("right")
        run.learner.agent.memory.rewards[0] = remembered
        take_actions(run, "right left")
    assert np.array_equal(runs[0].q, runs[1].q, equal_nan=True) != replay


def test_a_resize_keeps_the_predictions_and_the_replay_buffer():
    run = Run(build_world("S../..G"), algorithm="dqn")
    take_actions(run, "down right up right")
    before = run.q
    run.world = build_world("S./../.G", moves=8)
    np.testing.assert_allclose(run.q[:2, :2, :4], before[:2, :2])
    network = run.learner.agent.memory
    assert network.states[: network.counters[1]].tolist() == [0, 2, 3]  # the fourth move left the new grid
