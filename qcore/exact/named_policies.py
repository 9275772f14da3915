"""The policies that the `policy` setting can name or draw, and their exact values."""

from functools import lru_cache

import numpy as np

from qcore.env.drawn_policy import RANDOM, is_drawn_policy, read_drawing
from qcore.env.dynamics import FloatArray, get_action_mask, get_dynamics
from qcore.env.world import ACTIONS, World
from qcore.exact.evaluation import evaluate_policy
from qcore.exact.mdp import get_mdp
from qcore.exact.solution import Solution, solving
from qcore.job import Job, finish
from qcore.validation import InputError

MAX_CACHED_POLICIES = 16

_optimal_policies: dict[tuple[World, float], FloatArray] = {}  # least recently used first


def check_policy(world: World, policy: str) -> None:
    """Raise `InputError` if `policy`, a validated setting, does not fit the shape or actions of `world`."""
    actions = policy.split()
    if is_drawn_policy(policy):
        actions = [ACTIONS[int(read_drawing(policy, world).max(initial=0))]]
    if unavailable := [action for action in actions if action in ACTIONS[world.moves :]]:
        raise InputError(
            f"The policy names {unavailable[0]!r}, but this world has no diagonal moves. "
            "Choose another policy, or give the world 8 moves."
        )


def is_optimal_policy_cached(world: World, gamma: float) -> bool:
    return (world, gamma) in _optimal_policies


def find_optimal_policy(world: World, gamma: float) -> Job[FloatArray]:
    """Return a job for the optimal probabilities [state, action], which must not be modified."""
    if (probs := _optimal_policies.pop((world, gamma), None)) is None:
        probs = world.state_space.to_states(np.nan_to_num((yield from solving(world, gamma)).policy))
    _optimal_policies[world, gamma] = probs
    for key in list(_optimal_policies)[:-MAX_CACHED_POLICIES]:
        _optimal_policies.pop(key, None)
    return probs


@lru_cache(maxsize=8)
def build_named_policy(world: World, policy: str, gamma: float) -> FloatArray:
    """Return read-only probabilities [state, action]. A state with only `exit` takes it."""
    check_policy(world, policy)
    dynamics = get_dynamics(world)
    if policy == "optimal":
        probs = finish(find_optimal_policy(world, gamma))
    else:
        if is_drawn_policy(policy):
            drawn = read_drawing(policy, world)[:, None]
            selected = (drawn == np.arange(world.moves)) | (drawn == RANDOM)
        else:
            selected = np.array([policy == "random" or a in policy.split() for a in ACTIONS[: world.moves]])
        is_exit = dynamics.action_counts[:, None] == 1
        probs = np.where(is_exit, 1.0, selected / selected.sum(axis=-1, keepdims=True)) * get_action_mask(
            dynamics
        )
    probs.flags.writeable = False
    return probs


def solve_named_policy(world: World, policy: str, gamma: float) -> Job[Solution]:
    """Evaluate the named `policy`. The result's `best` marks the actions that it takes."""
    if policy == "optimal":
        return (yield from solving(world, gamma))
    probs = world.state_space.to_grid(build_named_policy(world, policy, gamma))
    mdp = yield from get_mdp(world)
    evaluation = yield from evaluate_policy(mdp, mdp.slip_matrix.T @ mdp.from_grid(probs), gamma)
    yield
    values = mdp.to_grid(evaluation.limit, world)
    q = mdp.to_grid(evaluation.evaluate_actions(mdp, gamma).limit, world)
    tables = values, q, probs > 0, np.zeros(q.shape, bool), np.where(np.isnan(q), np.nan, probs)
    for table in tables:
        table.flags.writeable = False
    explanation = ""
    if count := np.isinf(values).sum():
        explanation = (
            f"From {count:,} {'cell' if count == 1 else 'cells'} this policy may never reach an end, "
            "so at γ = 1 its reward adds up without limit. Any γ below 1 gives finite values."
        )
    return Solution(world, gamma, 0.0, *tables, float(evaluation.average_starts(mdp).limit), explanation, mdp)
