import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from runs import build_world, compile_run, snapshot_run
from strategies import deterministic, generate_worlds

from qcore import InputError, Run, load_world
from qcore.algorithms import ALGORITHMS
from qcore.env.world import ACTIONS
from qcore.kernels import jit
from qcore.settings import FEATURES, POLICIES

MAZE = load_world("maze")
algorithms, proportions = st.sampled_from(list(ALGORITHMS)), st.sampled_from([0.0, 0.3, 0.9, 1.0])
fraction_settings = ["alpha", "gamma", "epsilon", "q0", "trace_decay", "epsilon_decay", "alpha_power"]
events = st.one_of(
    st.tuples(st.just("advance"), st.integers(1, 80)),
    st.tuples(st.just("rewind"), st.integers(0, 300)),
    st.tuples(st.just("move"), st.integers(0, 7)),
    st.tuples(st.just("world"), generate_worlds(4)),
    st.tuples(st.just("algorithm"), algorithms),
    st.tuples(st.sampled_from(fraction_settings), proportions),
    st.tuples(st.sampled_from(["seed", "planning_steps"]), st.integers(0, 9)),
    st.tuples(st.sampled_from(["softmax", "replay", "every_visit"]), st.booleans()),
    st.tuples(st.sampled_from(["n_steps", "evaluation_sweeps"]), st.integers(1, 9)),
    st.tuples(st.just("policy"), st.sampled_from(list(POLICIES))),
    st.tuples(st.just("features"), st.sampled_from(list(FEATURES))),
)


def apply_event(run, name, value):
    if name == "move":
        count = np.isfinite(run.q[run.state]).sum()
        run.step("exit" if count == 1 else ACTIONS[value % count])
    else:
        setattr(run, name, value)


def assert_matches_replay(world, algorithm, script):
    run, past, future, max_step = Run(world, algorithm=algorithm), [], [], 0
    for name, value in script:
        if name in ("advance", "rewind"):
            run.advance(steps=value) if name == "advance" else run.rewind(value % (max_step + 1))
            log = past + future
            past, future = [c for c in log if c[0] < run.steps], [c for c in log if c[0] >= run.steps]
        elif name == "move" and not run.choices:  # a planner cannot be driven
            continue
        elif name == "move" or not value == getattr(run, name) == getattr(run.now, name, value):
            past, future, max_step = [*past, (run.steps, name, value)], [], 0
            apply_event(run, name, value)
        max_step = max(max_step, run.steps)

    replay = Run(world, algorithm=algorithm)
    for step, name, value in past:
        replay.advance(steps=step - replay.steps)
        apply_event(replay, name, value)
    replay.advance(steps=run.steps - replay.steps)
    assert snapshot_run(run) == snapshot_run(replay)
    assert not np.isnan(run.q_by_state).any()
    assert np.nansum(run.chances[run.state]) == pytest.approx(1)
    assert np.isfinite(run.values[run.state])


@pytest.mark.slow
@settings(deterministic, max_examples=250)
@given(generate_worlds(4), algorithms, st.lists(events, min_size=8, max_size=25))
def test_any_history_equals_a_straight_replay(world, algorithm, script):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jit, "AVAILABLE", False)  # plain Python checks every index
        assert_matches_replay(world, algorithm, script)


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_every_algorithm_survives_edits_and_rewinds(algorithm, monkeypatch):
    edits = [
        build_world("S.X./..#G", pay="leave"),
        build_world("SG/..", pay="leave"),
        build_world("..S/X#./G..", slip=0.3),
        MAZE,
    ]
    script = [event for world in edits for event in [("advance", 70), ("world", world), ("move", 1)]]
    script += [
        ("planning_steps", 1000),
        ("advance", 3),
        ("planning_steps", 1),
        ("rewind", 100),
        ("advance", 250),
    ]
    compile_run(MAZE, algorithm=algorithm)
    assert_matches_replay(edits[2], algorithm, script)
    monkeypatch.setattr(jit, "AVAILABLE", False)
    assert_matches_replay(
        build_world("S../..G", moves=8), algorithm, [*script, ("world", build_world("SG", moves=8))]
    )


def test_rewind_goes_to_before_a_change_and_advancing_replays_it():
    run = Run(MAZE)
    run.advance(steps=120)
    earlier = snapshot_run(run)
    run.epsilon, run.world = 0.7, load_world("cliff")
    run.step("up")
    run.advance(steps=500)
    later = snapshot_run(run)
    run.rewind(120)
    assert snapshot_run(run) == earlier
    run.advance(steps=501)
    assert snapshot_run(run) == later


def test_a_new_change_discards_the_future():
    run = Run(MAZE)
    run.advance(steps=100)
    run.epsilon = 0.7
    run.advance(steps=100)
    run.rewind(50)
    run.alpha = 0.1
    with pytest.raises(InputError, match="from 0 to 50"):
        run.rewind(51)
    run.advance(steps=200)
    assert run.epsilon == 0.2


def test_rewind_to_an_episode_and_far_back_in_a_long_run():
    run, short = compile_run(MAZE), Run(MAZE)
    run.advance(steps=1_000_000)
    last, episodes = snapshot_run(run), run.episodes
    for episode in 0, 1, 700, episodes:
        run.rewind(episode=episode)
        short.advance(episodes=episode - short.episodes)
        assert snapshot_run(run) == snapshot_run(short)
    run.rewind(1_000_000)
    assert snapshot_run(run) == last


def test_stepping_and_rewinding_never_wait_for_the_compiler(monkeypatch):
    waits = []
    monkeypatch.setattr(jit.Kernel, "compile_if_needed", lambda *_, wait: waits.append(wait))
    run = Run(MAZE)
    run.step()
    run.advance(steps=50, seconds=1)
    run.rewind(21)
    assert set(waits) == {False}
