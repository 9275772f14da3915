"""A policy given as rows of arrows, or as an array."""

import numpy as np
import pytest

from qcore import InputError, Run, evaluate, load_world, parse_world, solve

WORLD = parse_world("S...\n.#.G")
DRAWING = ">>v./^#>."


def test_evaluation_gives_the_values_computed_by_hand():
    run = Run(WORLD, algorithm="policy-evaluation", policy=DRAWING)
    run.advance(300)
    corner = (0.25 + 0.25 * 0.9 * 0.9) / (1 - 0.5 * 0.9)  # random: the goal, one step left, or a bump
    np.testing.assert_allclose(run.values, [[0.729, 0.81, 0.9, corner], [0.6561, np.nan, 1, np.nan]])
    np.testing.assert_allclose(run.values, evaluate(WORLD, run.chances))
    assert run.policy == DRAWING


@pytest.mark.parametrize(
    "policy",
    [
        "\n  →→↓·\r\n  ↑#→G\n",
        "> > v . / ^ # > .",
        ">>v /^ >?",
        [">>v.", "^#>."],
        [[1, 1, 2, -1], [0, -1, 1, -1]],
        np.array([[1, 1, 2, np.nan], [0, np.nan, 1, np.nan]]),
        [["right", ">", "↓", ""], ["up", "#", "right", "exit"]],
        Run(WORLD, algorithm="td", policy=DRAWING).chances,
    ],
)
def test_equivalent_forms(policy):
    expected = Run(WORLD, algorithm="td", policy=DRAWING).chances
    np.testing.assert_array_equal(Run(WORLD, algorithm="td", policy=policy).chances, expected)


def test_prediction_follows_the_arrows_and_rewinds_across_a_change():
    run = Run(WORLD, algorithm="td", policy=DRAWING)
    assert [run.step().action for _ in range(4)] == ["right", "right", "down", "right"]
    run.policy = "v.../^#.."
    assert run.step().action == "down"
    run.rewind(2)
    assert run.policy == DRAWING


def test_policy_iteration_starts_from_the_drawing():
    world = load_world("book")
    run = Run(world, algorithm="policy-iteration", policy="<<<./v#v./>>>>")
    assert run.arrows[2, 0].tolist() == [False, True, False, False]
    assert list(run.iter_converge())
    np.testing.assert_allclose(run.values, solve(world).values, atol=1e-4)


@pytest.mark.parametrize(
    ("policy", "cause"),
    [
        (">>v.", "2 rows"),
        (">>v./^#>", "Row 2"),
        (">>↘./^#>.", "down-right"),
        ("evry", "rows of arrows"),
        ([[1, 9, 1, 1]] * 2, "array"),
        ([[1, 1], [1]], "array"),
        (np.tile([0.5, 0.5, 0, 0], (2, 4, 1)), r"At \(0, 0\)"),
        (">" * 50_000, "limit"),
    ],
    ids=range(8),
)
def test_invalid_policy_names_the_cause(policy, cause):
    run = Run(WORLD, algorithm="td")
    with pytest.raises(InputError, match=cause):
        run.policy = policy
    assert run.changes == []
