"""Digests of a scripted run of every algorithm. It also runs in the browser."""

import warnings
from dataclasses import replace
from hashlib import sha256

import numpy as np

import qcore
from qcore import editing
from qcore.algorithms import ALGORITHMS
from qcore.experiments import rollouts
from qcore.kernels import jit

WORLD = qcore.parse_world('''
slip = 0.2
step_reward = [-1, 0.5]
max_steps = 25
pay = "leave"
map = """
S..X
.#..
S..G
"""
''')
COMPILED_ALGORITHMS = [
    name
    for name in ALGORITHMS
    if not isinstance(qcore.Run(WORLD, algorithm=name).learner.kernel, jit.InterpretedKernel)
]
SETTINGS = {
    "arithmetic": {"alpha_decay": 0.99, "epsilon_decay": 0.98, "q0": 1},
    "exp and pow": {"softmax": True, "temperature": 0.7, "alpha_power": 0.6},
}


def compute_digest(*values):
    hasher = sha256()
    for value in values:
        hasher.update(value.tobytes() if isinstance(value, np.ndarray) else repr(value).encode())
    return hasher.hexdigest()[:16]


def hash_history(algorithm, moves, settings):
    """Return a digest of the run's state after each of its steps, edits and rewinds."""
    run, digests = qcore.Run(replace(WORLD, moves=moves), algorithm=algorithm, seed=3, **settings), []
    run.compile()
    kernel = run.learner.kernel
    assert kernel.is_compiled == jit.AVAILABLE
    plain_seconds = kernel._python_seconds

    def record_steps(steps):
        run.advance(steps=steps)
        agent = run.learner.agent
        digests.append(
            compute_digest(agent.q, agent.visits, *agent.memory, run.returns, run.now, run.learner.last)
        )

    record_steps(1)
    record_steps(200)
    run.world = editing.paint(run.world, [(0, 1)], "wall")
    run.alpha = 0.3
    record_steps(200)
    run.rewind(150)
    record_steps(100)  # through the edit again
    run.rewind(77)
    run.world = replace(run.world, map=[[*row, "."] for row in run.world.map])
    record_steps(150)
    assert (kernel._python_seconds == plain_seconds) == jit.AVAILABLE, "Some steps ran the other way."
    return compute_digest(digests)


def hash_sweep():
    result = qcore.sweep(WORLD, 40, 30, threads=1)
    return compute_digest(result.returns, result.greedy_returns, result.greedy_lengths)


def main(is_compiled):
    """Return the digests by name, from compiled kernels if `is_compiled`, else from the interpreter."""
    available = jit.AVAILABLE
    assert available
    jit.AVAILABLE = is_compiled
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            digests = {
                f"{algorithm}, {moves} moves, {name}": hash_history(algorithm, moves, settings)
                for algorithm in COMPILED_ALGORITHMS
                for moves in (4, 8)
                for name, settings in SETTINGS.items()
            }
            qcore.experiments.compile_rollouts(qcore.Run(WORLD))
            assert rollouts.rollout_kernel.is_compiled == is_compiled
            return digests | {"sweep": hash_sweep()}
    finally:
        jit.AVAILABLE = available
