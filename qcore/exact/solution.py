"""The public solver: Q* and V*, the best ε-soft policy, and the value of any policy."""

from collections import deque
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from qcore.env.dynamics import BoolArray, FloatArray, get_action_mask, get_dynamics
from qcore.env.html_grid import render_html_grid
from qcore.env.world import World
from qcore.exact.evaluation import MAX_FINITE, TIE_TOLERANCE, Evaluation, evaluate_policy
from qcore.exact.mdp import MDP, get_mdp
from qcore.exact.policy_iteration import find_best_actions, optimize_policy
from qcore.exact.tie_breaking import break_ties
from qcore.job import Job, finish
from qcore.settings import build_settings, validate_setting
from qcore.validation import InputError, format_mismatch

CACHED_FACTORIZATIONS = 2  # during one solve; each takes 20 MB at 100 × 100


@dataclass(frozen=True, eq=False)
class Solution:
    """Exact values. Tables are read-only and shaped as a run's, with NaN for absent states and actions.

    Attributes:
        world: The world that was solved.
        gamma: The discount.
        epsilon: The exploration rate, 0 for the optimal policy.
        values: State values [row, column].
        q: Action values [row, column, action].
        best: Whether each action is optimal, ties included.
        undecided: Whether each action is too close to another for floats to rank.
        policy: The probabilities [row, column, action] of one policy that attains `values`.
        start_value: The mean of `values` over the start states.
        explanation: Why some values are infinite or some actions undecided, or "".
        model: The solver's internal model.
    """

    world: World = field(repr=False)
    gamma: float
    epsilon: float
    values: FloatArray
    q: FloatArray = field(repr=False)
    best: BoolArray = field(repr=False)
    undecided: BoolArray = field(repr=False)
    policy: FloatArray = field(repr=False)
    start_value: float
    explanation: str
    model: MDP = field(repr=False)

    def _repr_html_(self) -> str:
        kind = f"the best ε-soft values for ε = {self.epsilon:g}" if self.epsilon else "the exact values"
        caption = f"{kind}, γ = {self.gamma:g}. {self.explanation}"
        return render_html_grid(self.world, caption, self.values, self.best)


def solve(world: World, gamma: float | None = None, epsilon: float = 0.0) -> Solution:
    """Compute the optimal values and policy.

    Args:
        world: The world to solve.
        gamma: The discount, by default `world.gamma`. At 1, each value is its limit as γ → 1.
        epsilon: If above 0, solve for the best policy that explores at this rate, which SARSA learns.

    Returns:
        The solution.

    Raises:
        InputError: If `gamma` or `epsilon` is not from 0 to 1.
    """
    return finish(solving(world, gamma, epsilon))


def solving(world: World, gamma: float | None = None, epsilon: float = 0.0) -> Job[Solution]:
    """Run `solve` as a job that yields between slices of work."""
    gamma, epsilon = _resolve_gamma(world, gamma), validate_setting("epsilon", epsilon)
    model = yield from get_mdp(world)
    mdp = model._replace(factorizations=deque(maxlen=CACHED_FACTORIZATIONS))
    choice, evaluation = yield from optimize_policy(mdp.add_exploration(epsilon), gamma)
    yield
    actions = evaluation.evaluate_actions(mdp, gamma)
    yield
    values, q = mdp.to_grid(evaluation.limit, world), mdp.to_grid(actions.limit, world)
    yield
    tied = find_best_actions(actions)
    if not epsilon:  # with ε = 1 all choices earn the same, so being chosen proves nothing
        tied[choice, np.arange(mdp.terminal)] = True
    ranking = yield from break_ties(mdp, gamma, epsilon, choice, tied)
    best, undecided = (mdp.to_grid(mask, world) > 0 for mask in (ranking.best, ranking.undecided))
    yield
    probs = (1 - epsilon) * np.eye(world.moves)[:, ranking.choice] + epsilon / world.moves
    policy = mdp.to_grid(probs, world)
    policy[np.isnan(q[..., 1]) & best[..., 0], 0] = 1.0  # `exit`
    for table in values, q, best, undecided, policy:
        table.flags.writeable = False
    start_value = float(evaluation.average_starts(mdp).limit)
    reason = _explain_infinite(evaluation) or _explain_undecided(undecided)
    return Solution(world, gamma, epsilon, values, q, best, undecided, policy, start_value, reason, model)


def evaluate(world: World, policy: ArrayLike, gamma: float | None = None) -> FloatArray:
    """Compute the exact state values of a policy.

    Args:
        world: The world to act in.
        policy: Probabilities [row, column, action]. Entries for absent actions are ignored.
        gamma: The discount, by default `world.gamma`.

    Returns:
        Values [row, column], with NaN where there is no state.

    Raises:
        InputError: If `gamma` is invalid, or `policy` has the wrong shape or is not a distribution.
    """
    gamma, probs = _resolve_gamma(world, gamma), _validate_policy(world, policy)
    mdp = finish(get_mdp(world))
    evaluation = finish(evaluate_policy(mdp, mdp.slip_matrix.T @ mdp.from_grid(probs), gamma))
    return mdp.to_grid(evaluation.limit, world)


def _resolve_gamma(world: World, gamma: float | None) -> float:
    return build_settings(world, {"gamma": gamma}).gamma


def _validate_policy(world: World, policy: ArrayLike) -> FloatArray:
    try:
        probs, shape = np.asarray(policy, float), (*world.state_space.shape, world.moves)
    except TypeError, ValueError:
        raise InputError(format_mismatch("policy", "an array of numbers", policy)) from None
    if probs.shape != shape:
        raise InputError(f"The policy must have the shape {shape}, as Q has; got {probs.shape}.")
    exists = world.state_space.to_grid(get_action_mask(get_dynamics(world)))
    probs = np.where(exists, probs, 0.0)
    totals = np.where(exists[..., 0], probs.sum(axis=-1), 1.0)
    invalid = ~((probs >= 0).all(axis=-1) & (abs(totals - 1) < 1e-6))
    if invalid.any():
        position = tuple(np.argwhere(invalid)[0].tolist())
        name, actual = f"The policy's probabilities at {position}", probs[position][exists[position]].tolist()
        raise InputError(f"{name} must be 0 or more and add up to 1; got {actual}.")
    scaled: FloatArray = probs / totals[..., None]
    return scaled


def _explain_undecided(undecided: BoolArray) -> str:
    if not (count := undecided.any(axis=-1).sum()):
        return ""
    return (
        f"In {count:,} {'cell' if count == 1 else 'cells'}, the best moves differ by too little for "
        "a computer's numbers to rank them. The arrows there are a best guess."
    )


def _explain_infinite(evaluation: Evaluation) -> str:
    limit, has_gain = evaluation.limit, abs(evaluation.gain.total) > TIE_TOLERANCE * evaluation.gain.scale
    reasons = {
        "+∞: the agent can collect reward for ever": has_gain & (limit > 0),
        "−∞: the agent cannot be sure to reach an end, and may go on paying for ever": has_gain & (limit < 0),
        f"more than {MAX_FINITE:.0e} either way, which is shown as infinite": ~has_gain & np.isinf(limit),
    }
    sentences = [
        f"{count:,} {'cell is' if count == 1 else 'cells are'} worth {reason}."
        for reason, cells in reasons.items()
        if (count := cells.sum())
    ]
    return " ".join(["At γ = 1,", *sentences, "Any γ below 1 gives finite values."]) if sentences else ""
