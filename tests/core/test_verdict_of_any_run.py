import numpy as np
import pytest
from runs import build_world

from qcore import Run, load_world
from qcore.job import finish
from qcore.verdict import Reason, evidence, judging_run, solving_for, target_of

WALK = load_world("random-walk")


def get_verdict(run):
    return finish(judging_run(finish(solving_for(target_of(run))), run))


def test_prediction_is_measured_against_its_own_policy():
    run = Run(WALK, algorithm="td", policy="left right", q0=0.5, alpha=0.02)
    target, before = target_of(run), evidence(run)
    np.testing.assert_allclose(finish(solving_for(target)).values[0, 1:6], np.arange(1, 6) / 6)
    assert get_verdict(run)[:2] == (Reason.LARGE_ERROR, pytest.approx(18**-0.5))
    assert get_verdict(run).text == "the values are off by 0.24 (RMS error)"
    run.advance(episodes=500)
    assert get_verdict(run).is_reached
    assert hash(target_of(run)) == hash(target) and evidence(run) != before


def test_a_policy_that_never_ends_has_no_finite_values():
    run = Run(load_world("corners"), algorithm="policy-evaluation", policy="up")
    assert get_verdict(run).reason is Reason.INFINITE_VALUES
    assert "Any γ below 1" in finish(solving_for(target_of(run))).explanation


@pytest.mark.parametrize(
    ("algorithm", "steps", "text"),
    [
        ("value-iteration", 0, "all moves still tie at the start"),
        ("value-iteration", 3, "the policy is optimal"),
        ("policy-iteration", 0, "all moves still tie at the start"),
        ("policy-iteration", 300, "the policy is optimal"),
        ("policy-evaluation", 1000, "the values are those of the policy"),
        ("actor-critic", 0, "no reward found yet"),
        ("actor-critic", 500, "the greedy policy is optimal"),
        ("linear-q", 500, "the policy is optimal"),
    ],
)
def test_verdict_text_for_each_family(algorithm, steps, text):
    run = Run(build_world("S..G"), algorithm=algorithm)
    run.advance(steps=steps)
    assert get_verdict(run).text == text


def test_a_planners_values_count_for_the_learner_that_takes_over():
    run = Run(build_world("S..G"), algorithm="value-iteration")
    run.advance(steps=3)
    run.algorithm = "q-learning"
    assert get_verdict(run).kind == "optimal"


def test_diverged_weights_are_not_judged():
    run = Run(build_world("XSX.G"), algorithm="linear-q", alpha=1, epsilon=1)
    run.advance(episodes=500)
    assert get_verdict(run).kind == "diverged"
