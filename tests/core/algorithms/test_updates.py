"""The later rules against numbers worked by hand, or against dense reference implementations."""

import numpy as np
import pytest
from runs import LEARNERS, build_world, take_actions

from qcore import Run, load_world, sweep
from qcore.algorithms import ALGORITHMS
from qcore.algorithms.td_prediction import EpisodeBuffer

UP, RIGHT, DOWN, LEFT = range(4)
STOCHASTIC_WORLD = build_world("S..X/.#../S..G", slip=0.2, step_reward=[-1, 0.5], max_steps=25, pay="leave")


@pytest.mark.parametrize(
    ("special", "reference"),
    [
        ({"algorithm": "n-step-sarsa"}, "sarsa"),
        ({"algorithm": "sarsa-lambda", "trace_decay": 0}, "sarsa"),
        ({"algorithm": "td-lambda", "trace_decay": 0}, "td"),
    ],
)
def test_one_step_is_a_special_case(special, reference):
    runs = (
        Run(STOCHASTIC_WORLD, alpha_power=0.5, **special),
        Run(STOCHASTIC_WORLD, alpha_power=0.5, algorithm=reference),
    )
    for run in runs:
        run.advance(episodes=30)
    np.testing.assert_array_equal(runs[0].q, runs[1].q)


@pytest.mark.parametrize(("algorithm", "action"), [("td", None), ("n-step-sarsa", "right")])
def test_an_n_step_update_names_its_cell_and_rewards(algorithm, action):
    run = Run(build_world("S...G", step_reward=-1), algorithm=algorithm, n_steps=3, gamma=0.5, q0=8)
    first, second, third, last = take_actions(run, "right right right right")
    assert (first.kind, second.kind, second.question) == ("waiting", "waiting", None)
    assert (third.kind, third.updated_state, third.updated_action) == ("n-step", (0, 0), action)
    assert (third.rewards, third.target, third.question.answer) == ((-1, -1, -1), -1.75 + 8 / 8, 3.625)
    assert (last.updated_state, last.rewards, last.updates) == ((0, 1), (-1, -1, 1), 3)
    assert run.q[0, :4, RIGHT].tolist() == [3.625, 3.375, 3.75, 4.5]


def test_lowering_n_flushes_due_updates():
    run = Run(build_world("S....G", step_reward=-1), algorithm="td", n_steps=9, gamma=1, alpha=1)
    take_actions(run, "right right right")
    run.n_steps = 1
    assert run.step("right").updates == 4
    assert run.values[0, :5].tolist() == [-4, -3, -2, -1, 0]


@pytest.mark.parametrize(("every_visit", "value"), [(False, -1.5), (True, -1.25)])
def test_first_or_every_visit(every_visit, value):
    run = Run(build_world("S.0", step_reward=-1), algorithm="mc-prediction", every_visit=every_visit, gamma=1)
    take_actions(run, "right left right right")
    assert run.values[0, 0] == value


def test_td_lambda_equals_the_dense_version():
    run = Run(STOCHASTIC_WORLD, algorithm="td-lambda", alpha=0.2)
    v, traces = run.values.copy(), np.zeros(STOCHASTIC_WORLD.shape)
    for u in run.stepping(500):
        traces *= 0.9 * 0.9
        traces[traces < 1e-4], traces[u.state] = 0, 1
        v += 0.2 * (u.reward + (0 if u.terminated else 0.9 * v[u.next_state]) - v[u.state]) * traces
        traces *= not (u.terminated or u.truncated)
        np.testing.assert_allclose(run.traces[..., 0], traces)
    np.testing.assert_allclose(run.values, v)


def test_prioritized_sweeping_propagates_to_predecessors():
    run = Run(build_world("S..G"), algorithm="prioritized-sweeping", planning_steps=2, alpha=1)
    update = take_actions(run, "right right right")[-1]
    assert (update.question.answer, update.updates) == (1, 2)
    assert run.planned == [((0, 2), "right"), ((0, 1), "right")]
    assert run.queue == [((0, 0), "right", pytest.approx(0.81))]
    assert run.tables["priorities"].sum() == pytest.approx(0.81)


def test_the_queue_equals_a_dictionary_of_priorities():
    world = build_world("S..X/.#../S..G", slip=0.3, step_reward=[-1.37, 0.513, 0.0771])
    run = Run(world, algorithm="prioritized-sweeping", planning_steps=2, alpha=0.3, epsilon=0.5)
    q, model, queue = run.q.copy(), {}, {}

    def compute_priority(move):
        reward, ahead = model[move]
        return reward + (0.9 * q[ahead].max() if ahead else 0) - q[move[0]][move[1]]

    def enqueue_pair(move):
        if abs(compute_priority(move)) > 1e-4:
            queue[move] = max(abs(compute_priority(move)), queue.get(move, 0))

    for u in run.stepping(400):
        model[u.state, u.action] = u.reward, None if u.terminated else u.next_state
        enqueue_pair((u.state, u.action))
        for move in run.planned:
            assert queue[move] == max(queue.values())
            del queue[move]
            q[move[0]][move[1]] += 0.3 * compute_priority(move)
            for earlier in [each for each in model if model[each][1] == move[0]]:
                enqueue_pair(earlier)
        if u.step % 100 == 0:  # an edit builds the model's lists anew
            run.world = build_world("S..X./.#.../S..G.", slip=0.3, step_reward=[-1.37, 0.513, 0.0771])
            run.world = world
        assert {(position, action): priority for position, action, priority in run.queue} == pytest.approx(
            queue
        )


def test_the_actor_updates_by_the_td_error():
    run = Run(build_world("SG"), algorithm="actor-critic", actor_alpha=2)
    update = run.step("right")
    assert (update.new, update.preference, update.chance[0]) == (0.5, (0, 1.5), 0.25)
    assert run.tables["preferences"][0, 0].tolist() == [-0.5, 1.5, -0.5, -0.5]
    assert run.chances[0, 0, RIGHT] == update.chance[1] == pytest.approx(1 / (1 + 3 * np.exp(-2)))
    run.algorithm = "reinforce"
    assert (run.chances[0, 0, RIGHT], run.values[0, 0]) == pytest.approx((update.chance[1], 0.5))


@pytest.mark.parametrize("algorithm", ["reinforce", "mc-prediction"])
def test_an_episode_past_capacity_is_learned_in_parts(algorithm):
    run = Run(build_world("S.", step_reward=1), algorithm=algorithm, alpha=1, every_visit=True)
    size = run.learner.snapshot_bytes
    run.advance(steps=EpisodeBuffer.capacity - 1)
    assert not run.values.any()
    assert run.step().updates == EpisodeBuffer.capacity
    assert run.values.all()
    run.advance(steps=5)
    assert run.learner.snapshot_bytes == size


def test_each_weight_actions_by_its_feature():
    run = Run(build_world("XS.G"), algorithm="linear-q")
    update = run.step("left")
    assert update.weights == (
        ("bias", 1, 0, -0.5),
        ("distance to a goal", 1, 0, -0.5),
        ("pit ahead", 1, 0, -0.5),
    )
    assert update.new == run.q[0, 1, LEFT] == -1.5
    assert run.q[0, 2, RIGHT] == -0.5  # which it has never tried
    run.world = build_world("XS..G/.....")
    assert list(run.weights.values()) == [-0.5, -0.5, 0, -0.5, 0]


def test_tiles_generalize_to_adjacent_states():
    run = Run(build_world("S...G", step_reward=9), algorithm="linear-q", features="tiles", alpha=1)
    run.step("right")
    assert run.q[0, :4, RIGHT] == pytest.approx([3, 2, 1, 0])
    assert run.weights["right in rows 1–1, columns 1–3 (tiling 1)"] == pytest.approx(3)


@pytest.mark.filterwarnings("error")
def test_divergence_is_explained_and_never_nan():
    settings = {"algorithm": "linear-q", "alpha": 1, "epsilon": 1}
    run = Run(build_world("XSX.G"), **settings)
    run.advance(episodes=500)
    assert "diverged at step" in run.divergence
    assert run.last_update.kind == "diverged"
    assert np.isfinite([*run.weights.values(), *run.q[0, 1]]).all()
    result = sweep(run.world, 2, 500, measure="error", **settings)
    assert result.diverged.all() and np.isfinite(result.errors).all()
    run.features = "table"
    assert not run.divergence and not run.q[0, 1].any()


def test_a_driven_update_reports_the_overridden_action():
    run = Run(build_world("S....G"), algorithm="sarsa", seed=2)
    updates = take_actions(run, "right right right right")
    expected = [None if u.next_action == "right" else u.next_action for u in updates[:-1]]
    assert [u.overrode for u in updates] == [None, *expected] and any(expected)
    assert run.step().overrode is None
    run.rewind(3)
    assert run.last_update == updates[2]


@pytest.mark.parametrize("policy", ["", "sideways", "random left", "exit", 3])
def test_a_policy_that_names_no_action_is_refused(policy):
    with pytest.raises(ValueError, match="policy must be"):
        Run(STOCHASTIC_WORLD, algorithm="td", policy=policy)


def test_a_policy_must_fit_the_world_and_nothing_is_lost_if_not():
    run = Run(build_world("S./.G", moves=8), algorithm="td", policy="Down-Right, up")
    assert run.chances[0, 0].tolist() == [0.5, 0, 0, 0, 0, 0.5, 0, 0]
    with pytest.raises(ValueError, match="no diagonal moves"):
        run.world = build_world("S./.G")
    assert (run.policy, run.changes) == ("down-right up", [])


def test_an_optimal_policy_follows_gamma():
    run = Run(build_world("1 S . . 10"), algorithm="td", policy="optimal", gamma=0.9)
    assert run.chances[0, 1, RIGHT] == 1
    run.gamma = 0.1
    assert run.chances[0, 1, LEFT] == 1


@pytest.mark.parametrize("algorithm", [name for name in ALGORITHMS if name != "dqn"])
def test_switching_algorithm_without_a_step_keeps_values(algorithm):
    run = Run(load_world("book"))
    run.advance(episodes=20)
    q = run.q
    run.algorithm = algorithm
    run.algorithm = "q-learning"
    np.testing.assert_array_equal(run.q, q)


def test_values_pass_from_one_family_to_the_next():
    run = Run(load_world("book"), algorithm="policy-evaluation")
    run.advance(steps=5)
    values = run.values
    run.algorithm = "td"
    np.testing.assert_array_equal(run.values, values)
    run.advance(steps=50)
    values = run.values
    run.algorithm = "sarsa"
    np.testing.assert_allclose(run.values, values, atol=1e-15)


@pytest.mark.parametrize("algorithm", LEARNERS)
@pytest.mark.parametrize("settings", [{"epsilon": 0.6}, {"softmax": True, "temperature": 1}])
def test_action_frequencies_match_chances(algorithm, settings):
    frozen = {"alpha": 0, "actor_alpha": 0, "policy": "left right", "planning_steps": 0}
    run = Run(build_world("SG", max_steps=1))
    run.step("right")
    for name, value in ({"algorithm": algorithm} | frozen | settings).items():
        setattr(run, name, value)
    expected = np.zeros(4)
    for _ in range(200):
        expected += run.chances[0, 0]
        run.step()
    assert run.visits[0, 0] == pytest.approx(expected, abs=28)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_each_term_of_a_formula_has_words(algorithm):
    facts = ALGORITHMS[algorithm]
    for formula in facts.formula, *facts.other_formulas.values():
        assert all(formula.words[text] for text, term in formula.pieces if term)
        assert all(symbol in str(formula) + formula.second_line for symbol in formula.words)
