"""The solver against policy iteration in exact fractions, on small random worlds."""

from fractions import Fraction

import numpy as np
import pytest

import qcore
from qcore import Cell, World
from qcore.env.dynamics import get_dynamics

ALMOST_ONE = 1 - Fraction(1, 10**80)


def build_random_world(seed):
    rng = np.random.default_rng(seed)

    def choose_option(*options):
        return options[rng.integers(len(options))]

    rows, columns = choose_option((1, 4), (1, 7), (2, 3), (2, 4), (3, 3), (4, 2))
    grid = rng.choice(list("....##GXHABJ"), rows * columns)
    grid[rng.integers(grid.size)] = "S"
    return World(
        map=grid.reshape(rows, columns).tolist(),
        cells={
            "A": Cell(choose_option(1, 0, -2)),
            "B": Cell(choose_option(-1, (-3, 1))),
            "J": Cell(choose_option(0, 1, -1), jump="S"),
        },
        step_reward=choose_option(0, 0, 0, -1, -0.25, 0.5),
        bump_reward=choose_option(None, None, -1, 0),
        pay=choose_option("enter", "leave"),
        slip=choose_option(0, 0, 0.25, 0.5, 1, 1 / 64),
        slip_to=choose_option("sides", "sides", "any"),
        wind=choose_option((), (), rng.integers(-1, 2, columns)),
        moves=choose_option(4, 4, 4, 8),
    )


def solve_exactly(world, gamma, epsilon=0):
    """V* and Q*, by the textbook's policy iteration."""
    d, slip, epsilon = get_dynamics(world), Fraction(world.slip), Fraction(epsilon)
    probabilities = [1 - slip] + [slip / (len(d.probability) - 1) for _ in d.probability[1:]]
    states = np.flatnonzero(d.action_counts).tolist()
    count = len(states)

    def compute_backup(state, action):
        """Q as a row of weights: one for each state's value, and the reward last."""
        row = np.full(count + 1, Fraction(0))
        for outcome, probability in enumerate(probabilities):
            index = state, action, outcome
            row[-1] += probability * Fraction(d.reward[index])
            if not d.terminated[index]:
                row[states.index(d.next_state[index])] += gamma * probability
        return row

    backups = [
        np.array([compute_backup(state, action) for action in range(d.action_counts[state])])
        for state in states
    ]
    policy = [0] * count
    while True:
        rows = np.array(
            [(1 - epsilon) * b[c] + epsilon * b.sum(0) / len(b) for b, c in zip(backups, policy, strict=True)]
        )
        for pivot in range(count):
            diagonal, rows[pivot, pivot] = rows[pivot, pivot], 0
            rows[pivot] /= 1 - diagonal
            for other in np.flatnonzero(rows[:, pivot]):
                weight, rows[other, pivot] = rows[other, pivot], 0
                rows[other] += weight * rows[pivot]
        q = [b @ [*rows[:, -1], 1] for b in backups]
        improved = [c if row[c] == row.max() else row.argmax() for row, c in zip(q, policy, strict=True)]
        if improved == policy:
            return rows[:, -1], q
        policy = improved


def assert_exact_solution(world, gamma, epsilon=0):
    solution = qcore.solve(world, gamma, epsilon)
    values, q = solve_exactly(world, ALMOST_ONE if gamma == 1 else Fraction(gamma), epsilon)
    expected = values.astype(float), np.concatenate(q).astype(float)
    for actual, reference in zip((solution.values, solution.q), expected, strict=True):
        limit = np.where(abs(reference) > 1e40, np.copysign(np.inf, reference), reference)
        np.testing.assert_allclose(actual[~np.isnan(actual)], limit, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("gamma", [0, 0.9, 1 - 1e-6, 1 - 1e-9, 1 - 2**-53])
def test_discounted_values(gamma):
    for seed in range(20, 40):
        assert_exact_solution(build_random_world(seed), gamma)


@pytest.mark.parametrize("epsilon", [0, 0.125, 1])
def test_a_value_at_gamma_one_is_the_limit(epsilon):
    for seed in range(20 if epsilon else 120):
        assert_exact_solution(build_random_world(seed), 1, epsilon)


@pytest.mark.parametrize("gamma", [1 - 2**-53, 1])
@pytest.mark.parametrize("step_reward", [0, 0.5])
def test_very_long_episodes(step_reward, gamma):
    assert_exact_solution(
        World([list("S........X")], slip=1 / 1024, slip_to="any", step_reward=step_reward), gamma
    )


@pytest.mark.parametrize("gamma", [2**-10, 2**-40])
def test_a_best_move_is_truly_best_or_said_to_be_undecided(gamma):
    for seed in range(60):
        solution = qcore.solve(build_random_world(seed), gamma)
        stands = ~np.isnan(solution.values)
        _, q = solve_exactly(solution.world, Fraction(gamma))
        for row, best, undecided in zip(q, solution.best[stands], solution.undecided[stands], strict=True):
            right = set(np.flatnonzero(row == row.max()))
            assert right <= set(np.flatnonzero(undecided)) or right == set(np.flatnonzero(best)), seed
