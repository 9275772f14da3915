"""The claims of docs/index.md, checked against the runs that its own buttons describe."""

import re
from html import unescape
from pathlib import Path

import numpy as np
import pytest

import qcore
from gridq.sharing.link import read_link

PAGE = (Path(__file__).parents[2] / "docs/index.md").read_text("utf-8")
START = 3, 0
ROUTE = START, (3, 1), (3, 2), (2, 2), (2, 3), (2, 4), (1, 4), (0, 4), (0, 5)
UP, RIGHT = 0, 1


def open_scene(heading, label="Replay", seed=0):
    """Return the run that the button `label` opens, in the section `heading`."""
    section = PAGE.split(f"## {heading}\n")[1].split("</section>")[0]
    query = unescape(re.search(f'data-gridq-set="([^"]*)">{label}<', section)[1])
    scene, errors = read_link(query, qcore.load_world("maze"), {"seed": seed})
    assert errors == []
    return scene.build_run()


def get_positive_values(run):
    return {cell: value for cell, value in np.ndenumerate(run.values) if value > 0}


def test_the_first_two_updates_are_those_in_the_equations():
    assert get_positive_values(open_scene("One lucky step", "just before")) == {}
    assert get_positive_values(open_scene("One lucky step")) == {(0, 5): 0.5}
    run = open_scene("Good news travels backward")
    assert get_positive_values(run) == {(0, 5): 0.5, (0, 4): 0.225}
    run.rewind(700)
    assert get_positive_values(run) == {(0, 5): 0.5}
    labels = "1,088", "1,365", "1,500"
    counts = [len(get_positive_values(open_scene("Good news travels backward", label))) for label in labels]
    assert 2 < counts[0] < counts[1] < counts[2]


@pytest.mark.parametrize("gamma", [0.6, 0.9, 0.99])
def test_the_values_on_the_route_approach_the_powers_of_gamma(gamma):
    run = open_scene("A slope to climb")
    assert run.values[START] == pytest.approx(0.43, abs=0.005)
    run.gamma = gamma
    run.advance(3000)
    assert [run.values[cell] for cell in ROUTE] == pytest.approx(gamma ** np.arange(8, -1, -1), abs=0.01)


def test_the_agent_settles_for_the_small_prize_until_every_move_is_random():
    run = open_scene("Settling for less")
    assert (round(run.values[START], 2), run.q[START].argmax()) == (0.24, UP)
    run.epsilon = 1
    run.advance(50_000)
    assert (round(run.values[START], 2), run.q[START].argmax()) == (0.43, RIGHT)


@pytest.mark.parametrize(("gamma", "action"), [(0.7, UP), (0.815, UP), (0.825, RIGHT), (0.9, RIGHT)])
def test_gamma_decides_between_the_prizes(gamma, action):
    run = open_scene("How much is later worth?")
    run.gamma = gamma
    run.advance(100_000)
    assert run.q[START].argmax() == action
    assert run.values[START] == pytest.approx(max(0.3 * gamma**2, gamma**8), abs=0.002)


@pytest.mark.parametrize(("label", "cost", "edge_action"), [("Q-learning", 50, RIGHT), ("SARSA", 21, UP)])
def test_the_costs_and_routes_on_the_cliff(label, cost, edge_action):
    runs = [open_scene("Walking the cliff", label, seed) for seed in range(5)]
    assert -np.mean([run.returns[-3000:] for run in runs]) == pytest.approx(cost, rel=0.04)
    assert runs[0].q[2, 0].argmax() == edge_action
