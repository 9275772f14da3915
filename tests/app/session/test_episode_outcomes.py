"""The classification of logged episodes, against the last update of each."""

import pytest

import qcore
from gridq.session.episode_outcomes import EpisodeOutcome, classify_episodes, classify_terminal

CUSTOM_WORLDS = {
    "a limit": 'max_steps = 4\nmap = "X.S..G"',
    "costs": 'step_reward = -0.1\nmap = "X.S.G"',
    "ambiguous returns": 'map = "X.S.cG"\n[cells]\nc = { reward = -2 }',
    "a hole at the limit": 'max_steps = 2\nmap = "H.S.G"\n[cells]\nH = { reward = 0, ends = true }',
    "noisy ends": 'map = "P.S.G"\n[cells]\nP = { reward = [-3, -1], ends = true }',
}


def record_outcomes(run, episodes):
    outcomes = []
    for _ in range(episodes):
        run.advance(episodes=1)
        update = run.last_update
        cell = run.world.legend[run.world.map[update.landing[0]][update.landing[1]]]
        outcomes.append(classify_terminal(cell) if update.terminated else EpisodeOutcome.TRUNCATED)
    return outcomes


@pytest.mark.parametrize(
    "name", ["maze", "book", "aima", "bridge", "cliff", "frozen-lake", "noisy", *CUSTOM_WORLDS]
)
def test_each_outcome_matches_the_last_update(name):
    run = qcore.Run(
        qcore.parse_world(CUSTOM_WORLDS[name]) if name in CUSTOM_WORLDS else qcore.load_world(name),
        epsilon=0.5,
    )
    assert record_outcomes(run, 60) == classify_episodes(run).tolist()


def test_the_log_has_final_states_and_follows_a_rewind():
    run = qcore.Run(qcore.World(["X.S.G"], max_steps=2))
    for action in "right", "right", "right", "up", "left", "left":
        run.step(action)
    assert (run.final_states.tolist(), run.terminations.tolist()) == ([4, 3, 0], [True, False, True])
    run.rewind(3)
    run.step("right")
    assert (run.final_states.tolist(), run.terminations.tolist()) == ([4, 4], [True, True])


def test_the_log_keeps_outcomes_when_it_grows():
    run = qcore.Run(qcore.World(["XSG"]), epsilon=1.0)
    run.advance(episodes=1100)
    assert (classify_episodes(run) == EpisodeOutcome.GOAL).tolist() == (run.returns > 0).tolist()


def test_an_episode_is_classified_in_the_world_where_it_ended():
    run = qcore.Run(qcore.parse_world("X.S.G"), epsilon=1.0)
    before_edit = record_outcomes(run, 20)
    run.world = qcore.parse_world("G..S.X")
    assert before_edit + record_outcomes(run, 20) == classify_episodes(run).tolist()


def test_an_episode_that_spans_an_edit_is_classified():
    run = qcore.Run(qcore.World(["S..G", "...X"], step_reward=-1))
    run.step("right"), run.step("right")
    run.world = qcore.World(["S..G", "...X"])
    run.step("right")
    assert (run.returns.tolist(), classify_episodes(run).tolist()) == ([-1], [EpisodeOutcome.GOAL])
