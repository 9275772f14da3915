"""Checks each lesson's claims on the scene as played, and its general claims on at least 95% of seeds."""

import math
from itertools import product

import numpy as np
import pytest
from lesson_driver import LessonDriver, replay_scene
from pytest import approx
from runs import build_world, compile_run, follow_greedy_path, take_actions

from gridq.drawing.curves import RunCurves
from gridq.figures.sessions import create_session
from gridq.lessons.catalog import LESSONS, SECTIONS, load_built_in_lesson
from gridq.lessons.progress import Phase
from gridq.session.sampler import Sampler
from qcore import Run, evaluate, load_world, solve, sweep
from qcore.env import get_dynamics

pytestmark = pytest.mark.usefixtures("clock")

UP, RIGHT, DOWN, LEFT = range(4)


def verify_scene(lesson, index, answer, *phrases):
    """Play the scene, check its `answer` and that its card has all `phrases`, and return the run."""
    driver = LessonDriver(lesson, index).play_scene()
    scene = load_built_in_lesson(lesson).scenes[index]
    assert (scene.answer, driver.session.notice, driver.progress.phase) == (answer, "", Phase.EXPLAIN)
    assert " ".join(scene.explain.split()[:5]) in driver.card
    assert [phrase for phrase in phrases if phrase not in driver.card] == []
    return driver.run


def replay_seeds(lesson, index, seeds=60):
    return [replay_scene(lesson, index, seed) for seed in range(100, 100 + seeds)]


def is_mostly_true(flags):
    return np.mean(list(flags)) >= 0.95


def count_positive(run):
    return int((run.values > 0).sum())


def count_updated(run):
    return np.count_nonzero(np.nan_to_num(run.q))


def get_scene(lesson, index):
    return load_built_in_lesson(lesson).scenes[index]


@pytest.mark.parametrize("name", LESSONS)
def test_each_lesson_has_scenes_and_questions(name):
    lesson = load_built_in_lesson(name)
    assert len(lesson.scenes) >= 3 and len(lesson.questions) >= 3 and lesson.summary


def test_the_course_begins_with_q_learning_and_has_each_lesson_once():
    assert next(iter(SECTIONS.values()))[:2] == ("scores", "backward")
    assert len(set(LESSONS)) == len(LESSONS) == 17


def test_scores():
    run = verify_scene("scores", 0, "One", "0.5")
    assert (count_updated(run), run.q[1, 2, RIGHT]) == (1, 0.5)
    update = verify_scene("scores", 1, "0.225", "0.45").last_update
    assert (update.old, update.reward, update.future, update.target, update.new) == (0, 0, 0.5, 0.45, 0.225)
    run = verify_scene("scores", 2, "The best, 0.5", "from 0.225 to 0.3375")
    assert run.q[1, 2].tolist() == [0, 0.5, -0.5, 0]
    assert (run.last_update.old, run.last_update.target, run.last_update.new) == approx((0.225, 0.45, 0.3375))
    run = verify_scene("scores", 3, "0.81")
    assert run.episodes == 30 and run.q[1, :3, RIGHT] == approx([0.81, 0.9, 1], abs=1e-5)


def test_the_updates_that_questions_ask_for():
    def compute_update(q0, alpha, rows, **keys):
        return Run(build_world(rows, **keys), q0=q0, alpha=alpha).step("right").new

    assert compute_update(0.2, 0.5, "S 0.9") == approx(0.55)
    assert [compute_update(0.6, alpha, "SX") for alpha in (0.5, 0.1, 0)] == approx([-0.2, 0.44, 0.6])


def test_value_flows_backward():
    run = verify_scene("backward", 0, "One", "32 steps")
    assert (run.steps, count_updated(run), run.values[0, 6]) == (32, 1, 0.5)
    assert count_positive(verify_scene("backward", 1, "Four")) == 4
    assert is_mostly_true(count_positive(run) in (4, 5) for run in replay_seeds("backward", 1))

    run = verify_scene("backward", 2, "More than 10 times", "25 arrivals, in 52 episodes")
    assert ((run.returns == 1).sum(), run.episodes) == (25, 52) and run.values[5, 0] > 0
    arrivals = run.lengths[run.returns == 1]
    assert arrivals[-5:].mean() < arrivals[:5].mean() / 3
    run.rewind(episode=51)
    assert run.values[5, 0] <= 0
    assert solve(run.world).values[5, 0] == approx(0.95**15)


def count_goals_until_start_positive(world, seed):
    run = compile_run(world, seed=seed)
    start = run.state
    while run.values[start] <= 0:
        run.advance(episodes=1)
    return (run.returns == 1).sum()


@pytest.mark.slow
def test_about_a_step_per_arrival():
    maze, corridor = load_world("maze"), build_world("S" + "." * 19 + "G")
    assert is_mostly_true(10 < count_goals_until_start_positive(maze, seed) < 40 for seed in range(40))
    assert is_mostly_true(17 <= count_goals_until_start_positive(corridor, seed) <= 20 for seed in range(40))


@pytest.mark.slow
def test_alpha():
    ice = get_scene("alpha", 0).world
    assert solve(ice).q[1, 0, RIGHT] == approx(0.6)
    run = verify_scene("alpha", 0, "Keeps jumping")
    run.rewind(0)
    updates = [run.step() for _ in range(600)]
    assert all(update.new * update.reward >= 0.8 for update in updates)
    assert {update.reward for update in updates[-50:]} == {-1, 1}

    assert 0 < verify_scene("alpha", 1, "Far below 0.6", "0.33").q[1, 0, RIGHT] < 0.33
    assert take_actions(Run(build_world("SG"), alpha=0.01), "right " * 40)[-1].new == approx(0.33, abs=0.005)
    assert verify_scene("alpha", 2, "Hovers near 0.6").q[1, 0, RIGHT] == approx(0.6, abs=0.05)
    assert is_mostly_true(abs(run.q[1, 0, RIGHT] - 0.6) < 0.15 for run in replay_seeds("alpha", 2, 40))
    run = verify_scene("alpha", 3, "Fast, then steady", "to −1", "at 0.6,", "more than 0.04")
    assert run.q[1, 0, RIGHT] == approx(run.returns.mean()) == approx(0.6, abs=0.05)
    scores = run.returns.cumsum() / np.arange(1, 601)
    assert (scores[0], scores[39]) == approx((-1, 0.6)) and abs(np.diff(scores[39:])).max() <= 0.04


@pytest.mark.parametrize(
    ("index", "answer", "scores", "final_reward"),
    [
        (0, "→ to the +10", [8.1, 9, 10], 10),
        (1, "← to the +1", [0.4, 2, 10], 1),
        (2, "→ to the +10", [1.6, 4, 10], 10),
    ],
)
def test_gamma(index, answer, scores, final_reward):
    run = verify_scene("gamma", index, answer, str(scores[0]))
    assert run.q[0, 1:4, RIGHT] == approx(scores, abs=1e-3) and run.q[0, 1, LEFT] == approx(1)
    assert is_mostly_true(follow_greedy_path(run)[1] == final_reward for run in replay_seeds("gamma", index))


def test_gamma_by_hand():
    def solve_q(gamma):
        return solve(get_scene("gamma", 0).world, gamma=gamma).q

    assert solve_q(0.315)[0, 1, RIGHT] < 1 < solve_q(0.32)[0, 1, RIGHT]
    assert solve_q(0.5)[0, 1, RIGHT] == approx(2.5)
    assert np.argwhere(solve_q(0) > 0).tolist() == [[0, 1, LEFT], [0, 3, RIGHT]]
    assert solve_q(1)[0, 2] == approx([10] * 4)


@pytest.mark.slow
def test_epsilon():
    greedy = verify_scene("epsilon", 0, "To the +1")
    assert (greedy.returns == 1).all() and greedy.q[1, 1].tolist() == [0, 0, 0, 1]
    assert is_mostly_true(follow_greedy_path(run) == (1, 1) for run in replay_seeds("epsilon", 0))

    random = verify_scene("epsilon", 1, "To the +10", "8.1")
    assert follow_greedy_path(random) == (3, 10) and random.values[1, 1] == approx(8.1, abs=0.005)
    assert random.returns.mean() < 1
    assert is_mostly_true(follow_greedy_path(run) == (3, 10) for run in replay_seeds("epsilon", 1))

    averaging = verify_scene("epsilon", 2, "To the +1")
    assert follow_greedy_path(averaging) == (1, 1) and (averaging.lengths == random.lengths).all()
    assert (random.returns == -1).sum() > 5 * (random.returns == 10).sum()
    assert is_mostly_true(follow_greedy_path(run) == (1, 1) for run in replay_seeds("epsilon", 2, 20))

    assert (verify_scene("epsilon", 3, "At once").returns[2000:] == 10).all()
    assert is_mostly_true((run.returns[2000:] == 10).all() for run in replay_seeds("epsilon", 3, 20))


def test_how_run_the_best_move_is_taken():
    run = Run(build_world("#H#/HSG/#H#"), epsilon=0.2)
    run.step("right")
    run.advance(steps=20_000)
    assert run.returns.mean() == approx(0.85, abs=0.01)


def test_a_rare_reward():
    run = verify_scene("limits", 0, "Never", "once in 50,000")
    assert (run.episodes, run.returns.sum(), count_updated(run)) == (1000, 0, 0)
    assert 0 < evaluate(run.world, np.full(run.q.shape, 0.25), gamma=1)[1, 0] < 1 / 50_000
    assert is_mostly_true(run.returns.sum() == 0 for run in replay_seeds("limits", 0))

    assert verify_scene("limits", 1, "Hundreds of times", "340 times").returns.sum() == 340
    assert is_mostly_true(200 <= run.returns.sum() < 1000 for run in replay_seeds("limits", 1))


def test_a_large_world():
    run = verify_scene("limits", 2, "Under a tenth", "21 cells of 624", "60,000")
    assert (count_positive(run), np.isfinite(run.values).sum(), run.values[24, 0]) == (21, 624, 0)
    assert 60_000 < run.steps < 61_000
    assert is_mostly_true(count_positive(run) < 62 for run in replay_seeds("limits", 2, 20))


def test_the_cliff():
    run = verify_scene("cliff", 0, "Along the edge", "13 steps", "averaged −47")
    assert (follow_greedy_path(run)[0], round(run.returns[400:].mean())) == (13, -47)
    run = verify_scene("cliff", 1, "Well away from the edge", "17 steps", "averaged −25")
    assert (follow_greedy_path(run)[0], round(run.returns[400:].mean())) == (17, -25)
    assert (verify_scene("cliff", 2, "−13").returns[500:] == -13).all()

    q, sarsa = (
        sweep(run.world, 200, 500, checks=1, **get_scene("cliff", index).settings) for index in (0, 1)
    )
    assert is_mostly_true(q.greedy_returns == -13)
    assert is_mostly_true(sarsa.greedy_returns != -13) and len(np.unique(sarsa.greedy_returns)) > 1
    assert is_mostly_true(sarsa.returns[:, 400:].mean(axis=1) > q.returns[:, 400:].mean(axis=1))
    assert (q.returns[:, -1] >= sarsa.returns[:, -1]).mean() > 0.5


def test_without_exploring_sarsa_aims_at_the_max():
    run = Run(load_world("cliff"), algorithm="sarsa", epsilon=0)
    for _ in range(300):
        values, update = run.values, run.step()
        assert update.terminated or update.future == values[update.next_state]


@pytest.mark.slow
def test_maximization_bias():
    run = verify_scene("bias", 0, "Less", "−20")
    exact = solve(run.world).values
    assert exact[2, 0] == approx(0.36, abs=0.005) and exact[2, 0] < exact[1, 0] < exact[0, 0] < exact[0, 1]
    always_down = np.zeros(run.q.shape)
    always_down[..., DOWN], always_down[0, 2] = 1, (1, 0, 0, 0)
    assert evaluate(run.world, always_down)[2, 0] == approx(-20)

    single = verify_scene("bias", 1, "Far too high", "12.9")
    double = verify_scene("bias", 2, "Somewhat too low", "−2.05", "1,842 times", "only 61")
    assert (round(single.values[2, 0], 1), single.episodes) == (12.9, 61)
    assert (round(double.values[2, 0], 2), double.episodes) == (-2.05, 1842)
    assert single.values[1, 2] > 5

    singles, doubles = (
        np.array([run.values[2, 0] for run in replay_seeds("bias", index)]) for index in (1, 2)
    )
    assert is_mostly_true(singles > 2) and is_mostly_true(doubles < singles) and doubles.mean() < 0.36
    assert np.mean([max(rewards) for rewards in product((-1, 1), repeat=4)]) == 0.875


def test_planning():
    run = verify_scene("planning", 0, "A handful", "96 steps", "14 would do")
    assert (count_positive(run), np.isfinite(run.values).sum(), run.lengths[2]) == (3, 46, 96)
    assert solve(run.world).values[2, 0] == approx(0.95**13)
    assert is_mostly_true(count_positive(run) <= 5 for run in replay_seeds("planning", 0))

    run = verify_scene("planning", 1, "Nearly all", "14 steps")
    assert (count_positive(run), run.lengths[2]) == (46, 14)
    run.rewind(run.lengths[0] - 1)
    assert count_updated(run) == 0
    run.compile()
    planned, unplanned = (
        sweep(run.world, 100, 3, **get_scene("planning", index).settings | {"seed": 0}).lengths
        for index in (1, 0)
    )
    assert is_mostly_true(planned[:, 1:].sum(axis=1) < unplanned[:, 1:].sum(axis=1))


def test_a_shortcut():
    run = verify_scene("planning", 2, "The old way")
    assert (follow_greedy_path(run)[0], run.episodes, run.lengths.min()) == (16, 305, 16)
    visit_count = run.visits[4, 8, UP]  # of the action into the gap
    run.rewind(3000)
    assert follow_greedy_path(run)[0] == 16 and run.visits[4, 8, UP] == visit_count > 0
    run = verify_scene("planning", 3, "The shortcut", "375 times", "305 times")
    assert (follow_greedy_path(run)[0], run.episodes) == (10, 375)

    dyna_q, dyna_q_plus = (replay_seeds("planning", index, 20) for index in (2, 3))
    assert is_mostly_true(run.lengths.min() >= 16 for run in dyna_q)
    assert is_mostly_true(run.lengths.min() < 16 for run in dyna_q_plus)
    assert is_mostly_true(a.episodes < b.episodes for a, b in zip(dyna_q, dyna_q_plus, strict=True))


@pytest.mark.slow
def test_from_table_to_network():
    unvisited = [0, 1, 3, 4]
    run = verify_scene("network", 0, "Nothing", "Five scores")
    assert (run.episodes, count_updated(run)) == (200, 5) and not run.q[unvisited].any()

    run = verify_scene("network", 1, "That → is good there too")
    assert not run.visits[unvisited].any() and (run.q[unvisited].argmax(axis=-1) == RIGHT).all()
    for each in (run, *replay_seeds("network", 1, 3)):
        first = Run(each.world, **each.settings._asdict()).q
        assert (each.q[unvisited, :, RIGHT] > first[unvisited, :, RIGHT]).all()

    assert follow_greedy_path(verify_scene("network", 2, "Yes", "12,000 steps")) == (16, 1)


def count_greedy_steps(run):
    """Return the length of the greedy path in a deterministic world, or None if the path has a cycle."""
    dynamics = get_dynamics(run.world)
    arrows, state = run.arrows.reshape(len(dynamics.action_counts), -1), dynamics.starts[0]
    for steps in range(1, len(arrows)):
        index = state, arrows[state].argmax(), 0
        if dynamics.terminated[index]:
            return steps
        state = dynamics.next_state[index]
    return None


def test_the_bellman_equation():
    assert verify_scene("bellman", 0, "Three", "0.81").values[0, :5] == approx([0, 0, 0.81, 0.9, 1])
    run = verify_scene("bellman", 1, "0.72", "0.8 × 0.9 × 1")
    assert run.backup((0, 2)).new == approx(0.72) and np.count_nonzero(np.nan_to_num(run.values)) == 2

    run = verify_scene("bellman", 2, "It settles below 1", "0.49")
    assert run.planning.k == 30 and run.values[2, 0] == approx(0.49, abs=0.005)
    for position in np.argwhere(np.isfinite(run.values)).tolist():
        assert run.backup(position).new == approx(run.values[tuple(position)])

    run = verify_scene("bellman", 3, "−14", "(0 − 14 − 18 − 20) / 4")
    assert run.values[[0, 1, 0], [1, 1, 2]] == approx([-14, -18, -20], abs=1e-3)
    assert solve(run.world).values[0, 1] == -1

    assert verify_scene("bellman", 4, "Near 0.49").values[2, 0] == approx(0.49, abs=0.02)
    assert is_mostly_true(abs(run.values[2, 0] - 0.49) < 0.03 for run in replay_seeds("bellman", 4, 40))


def test_value_against_policy_iteration():
    run = verify_scene("iteration", 0, "16", "18 sweeps")
    assert run.values[5, 0] > 0
    run.rewind(15)
    assert run.values[5, 0] == 0
    run.advance(2)
    assert not run.planning.has_settled
    run.advance(1)
    assert run.planning.has_settled

    run = verify_scene("iteration", 1, "Optimal", "All 14 cells")
    assert (run.planning.improvements, run.planning.turned.sum()) == (1, 14)
    assert not (run.arrows & ~solve(run.world).best).any() and run.values[0, 1] == approx(-14, abs=1e-3)

    for index, answer, sweeps, improvements in (2, "Far more", 385, 12), (3, "At the same values", 24, 8):
        run = verify_scene("iteration", index, answer, f"{sweeps} sweeps", f"{improvements} improvements")
        assert run.planning[:3] == (sweeps, improvements, True)
        np.testing.assert_allclose(run.values, solve(run.world).values, atol=1e-5)


def test_one_sweep_to_an_evaluation_ends_where_value_iteration_does():
    world = load_world("book")
    run, values = Run(world, algorithm="policy-iteration", evaluation_sweeps=1), solve(world).values
    run.advance(100)
    np.testing.assert_allclose(run.values, values, atol=1e-5)


@pytest.mark.slow
def test_td_against_monte_carlo():
    def get_changed_mask(run):
        return (abs(run.values - 0.5) > 0).tolist()

    def compute_rms_error(run):
        return np.sqrt(np.mean((run.values[0, 1:6] - np.arange(1, 6) / 6) ** 2))

    td, monte_carlo = (
        verify_scene("prediction", 0, "One", "13 steps"),
        verify_scene("prediction", 1, "All that it visited"),
    )
    assert td.steps == monte_carlo.steps == 13
    assert td.values[0, 1:6] == approx([0.5, 0.5, 0.5, 0.5, 0.55])
    assert monte_carlo.values[0, 1:6] == approx([0.5, 0.55, 0.55, 0.55, 0.55])
    assert all(np.sum(get_changed_mask(run)) == 1 for run in replay_seeds("prediction", 0, 20))
    assert all(
        get_changed_mask(run) == run.visits.any(axis=-1).tolist() for run in replay_seeds("prediction", 1, 20)
    )

    td = verify_scene("prediction", 2, "A slope, from left to right", "0.054")
    monte_carlo = verify_scene("prediction", 3, "Larger", "0.19")
    assert (round(compute_rms_error(td), 3), round(compute_rms_error(monte_carlo), 2)) == (0.054, 0.19)
    assert (td.lengths == monte_carlo.lengths).all() and (np.diff(td.values[0, 1:6]) > 0).all()
    assert is_mostly_true((np.diff(run.values[0, 1:6]) > 0).all() for run in replay_seeds("prediction", 2))

    def sweep_errors(index, **changes):
        return sweep(td.world, 400, 100, **get_scene("prediction", index).settings | changes).errors[:, -1]

    assert is_mostly_true(sweep_errors(2) < sweep_errors(3))
    assert sweep_errors(3, alpha=0.04, every_visit=False).mean() < sweep_errors(2, alpha=0.15).mean()


@pytest.mark.slow
def test_features():
    run = verify_scene("features", 0, "All")
    assert count_positive(run) == 143 and [name for name, weight in run.weights.items() if weight] == [
        "bias",
        "goal ahead",
    ]
    assert all(count_positive(run) == 143 for run in replay_seeds("features", 0, 20))

    run = verify_scene("features", 1, "Under 60 steps", "27 steps")
    assert run.lengths.tolist() == [520, 27] and run.weights["distance to a goal"] < 0
    assert solve(run.world).values[11, 0] == approx(0.9**21)
    assert is_mostly_true(run.lengths[1] < 60 for run in replay_seeds("features", 1))
    with_a_table = sweep(run.world, 200, 2, alpha=0.1).lengths.mean(axis=0)
    assert with_a_table[1] > 0.6 * with_a_table[0]

    assert count_greedy_steps(verify_scene("features", 2, "No")) is None
    assert is_mostly_true(count_greedy_steps(run) is None for run in replay_seeds("features", 2, 40))
    run = verify_scene("features", 3, "Yes", "10 steps")
    assert count_greedy_steps(run) == 10 and solve(run.world).values[2, 0] == approx(0.9**9)
    assert is_mostly_true(count_greedy_steps(run) == 10 for run in replay_seeds("features", 3, 40))

    for run in verify_scene("features", 4, "Grow past a million"), *replay_seeds("features", 4, 20):
        assert run.divergence and np.nanmax(abs(run.q)) > 1e6


@pytest.mark.slow
def test_learning_a_policy_directly():
    probabilities = verify_scene("policy", 0, "All four", "25% to 48%").chances[0, :4, RIGHT]
    assert probabilities[0] > 0.25 and (np.diff(probabilities) > 0).all()
    assert round(probabilities[3], 2) == 0.48

    run = verify_scene("policy", 1, "It falls", "expected 2.9", "17% to 12%")
    assert round(run.last_update.old, 1) == 2.9
    assert [round(chance, 2) for chance in run.last_update.chance] == [0.17, 0.12]

    assert (verify_scene("policy", 2, "One").chances[0, :4, RIGHT] > 0.25).tolist() == [
        False,
        False,
        False,
        True,
    ]

    assert round(verify_scene("policy", 3, "Under 20 steps", "15 steps").lengths[-10:].mean()) == 15
    runs = replay_seeds("policy", 3)
    assert is_mostly_true(run.lengths[-10:].mean() < 20 for run in runs)
    assert {14, 16} <= set(map(count_greedy_steps, runs))


def test_the_chart_of_a_shrinking_alpha_shows_each_of_the_first_tries():
    curves = RunCurves(create_session(replay_scene("alpha", 3, seed=1)), (1, 0), Sampler())
    curves.run_slice(math.inf)
    line = curves.build_chart().lines[RIGHT]
    assert line.x[:4].tolist() == [0, 1, 2, 3] and line.y[:4] == approx([0, -1, 0, 1 / 3])
