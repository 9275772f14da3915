import json

import pytest

from gridq.cli import main
from qcore.algorithms import ALGORITHMS


@pytest.fixture
def train(capsys):
    def run_train(arguments):
        assert main(["train", *arguments.split()]) == 0
        return capsys.readouterr().out

    return run_train


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_it_names_only_the_settings_that_the_algorithm_uses(train, algorithm):
    stdout, facts = train(f"book --algorithm {algorithm} --steps 50"), ALGORITHMS[algorithm]
    heading = stdout.splitlines()[0]
    assert [", α " in heading, ", ε " in heading] == [facts.uses("alpha"), facts.uses("epsilon")]
    assert ("Episode " in stdout, "Sweep " in stdout) == (facts.has_agent, not facts.has_agent)
    assert "nan" not in stdout
    assert json.loads(train(f"book --algorithm {algorithm} --steps 50 --json"))["steps"] == 50


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("book --algorithm value-iteration", "Sweep 24 · settled · the policy is optimal"),
        ("book --algorithm value-iteration --steps 3", "Sweep 3 · not settled"),
        ("book --algorithm policy-iteration", "Improvement 3 · settled · the policy is optimal"),
        ("corners --algorithm policy-evaluation", "-14.0  -20.0  -22.0"),
        (
            "corners --algorithm policy-evaluation --policy up",
            "not settled · this policy may never reach an end",
        ),
        ("random-walk --algorithm td --policy left,right", "(RMS error)"),
        ("cliff --algorithm linear-q --alpha 1 --episodes 5", "The weights diverged at step"),
        ("book --algorithm linear-q --episodes 5", "Weights: bias"),
    ],
)
def test_the_verdict_suits_the_algorithm(train, words, expected):
    assert expected in train(words)


def test_a_predictor_names_no_best_moves(train):
    assert "Best moves" not in train("random-walk --algorithm td --episodes 5")


def test_json_has_a_planners_settled_values(train):
    answer = json.loads(train("book --algorithm value-iteration --json"))
    assert answer["values"][2][0] == pytest.approx(0.4907, abs=1e-4)
