"""Builders and assertions for tests of learning."""

import numpy as np

from qcore import Run, parse_world
from qcore.algorithms import ALGORITHMS

TABULAR = [name for name, each in ALGORITHMS.items() if each.takes_table]
LEARNERS = [name for name, each in ALGORITHMS.items() if each.has_agent]
COMPILED = [name for name, each in ALGORITHMS.items() if not each.make_python_loop]


def build_world(rows, **keys):
    """Return a world from `rows` separated by `/`, and the world file's `keys`."""
    lines = [f"{key} = {value!r}" for key, value in keys.items()]
    return parse_world("\n".join([*lines, 'map = """', *rows.split("/"), '"""']))


def compile_run(world, **settings):
    """Return a run whose kernel is compiled. Kernels are cached across tests."""
    run = Run(world, **settings)
    run.compile()
    return run


def take_actions(run, actions):
    return [run.step(move) for move in actions.split()]


def snapshot_run(run):
    """Return the run's complete internal and public state, for bitwise comparison."""
    agent = run.learner.agent
    tables = *agent[:5], run.returns, run.lengths, *agent.memory
    rng_state = agent.rng.bit_generator.state["state"]["state"].tolist()
    displayed = run.last_update, run.learner.get_trail(64)
    return run.world, run.settings, run.now, rng_state, displayed, [table.tobytes() for table in tables]


def matches_mean(samples, mean, deviation, seeds=2000):
    """Whether the samples' mean is within four standard errors of one that was found over `seeds` seeds."""
    return abs(np.mean(samples) - mean) <= 4 * deviation * np.sqrt(1 / len(samples) + 1 / seeds)


def matches_proportion(flags, proportion, seeds=2000):
    return matches_mean(flags, proportion, np.sqrt(proportion * (1 - proportion)), seeds)


def follow_greedy_path(run):
    """(steps, last reward) of the greedy episode in a deterministic world, or None if it cycles."""
    dynamics, q = run.learner.dynamics, run.learner.agent.q
    state = dynamics.starts[0]
    for steps in range(1, len(q) + 1):
        index = state, q[state].argmax(), 0
        if dynamics.terminated[index]:
            return steps, dynamics.reward[index]
        state = dynamics.next_state[index]
    return None
