"""Resolution of ties between actions that are due only to floating-point precision.

A reward 300 steps away adds γ³⁰⁰ of itself to a value, which is lost beside the cost of the next step. So
bumping into a wall can seem as good as heading for the goal. Moves that truly tie, such as two paths of one
length, do so at any γ. That gives the test: evaluate them again at a γ under which every step counts.
"""

from typing import NamedTuple

import numpy as np

from qcore.env.dynamics import BoolArray
from qcore.env.graph import IndexArray
from qcore.exact.evaluation import NEAR_ONE_GAMMA, TIE_TOLERANCE, Sum, evaluate_policy
from qcore.exact.mdp import MDP
from qcore.exact.policy_iteration import UNDERFLOW, find_ties, improve_policy
from qcore.job import Job

MIN_DISCOUNT = 1e-6  # if no reward is discounted by a factor below this, floats resolve them all


class ActionRanking(NamedTuple):
    choice: IndexArray  # [state] the action of one best policy
    best: BoolArray  # [action, state]
    undecided: BoolArray  # [action, state] too close to rank. Of these, `best` has the likeliest


def break_ties(
    mdp: MDP, gamma: float, epsilon: float, choice: IndexArray, tied: BoolArray
) -> Job[ActionRanking]:
    """Remove from `tied` [action, state] the actions that tie only through rounding."""
    choice = _restrict_choice(tied, choice)
    may_lose_precision = 0 < gamma < 1 and (gamma**mdp.terminal < MIN_DISCOUNT or gamma > NEAR_ONE_GAMMA)
    if not may_lose_precision or tied.sum(axis=0).max() == 1:
        return ActionRanking(choice, tied, np.zeros_like(tied))
    test_gamma = 1 - 1 / (mdp.terminal + 1)

    def compute_q(gamma: float) -> Job[Sum]:
        probs = mdp.add_exploration(epsilon).get_probabilities(choice)
        evaluation = yield from evaluate_policy(mdp, probs, gamma)
        return evaluation.evaluate_actions(mdp, gamma).bias

    def rank_actions(problem: MDP, gamma: float) -> Job[tuple[IndexArray, BoolArray]]:
        """Return the best of the `tied` actions in `problem` at `gamma`."""
        exploring = problem.add_exploration(epsilon)
        improved, evaluation = yield from improve_policy(exploring, gamma, choice, tied)
        best = find_ties(evaluation.evaluate_actions(problem, gamma).bias, tied)
        return _restrict_choice(best, improved), best

    def retest_ties() -> Job[BoolArray]:
        """Return the `tied` actions that also equal the chosen one at `test_gamma`."""
        return tied & _match_chosen_value(choice, (yield from compute_q(test_gamma)), TIE_TOLERANCE)

    best = yield from retest_ties()
    if gamma > NEAR_ONE_GAMMA or (best == tied).all():  # near 1, it is the cost of a delay that gets lost
        return ActionRanking(choice, best, tied & (best != tied).any(axis=0))

    rewards, counts = np.unique(mdp.reward, return_counts=True)
    choice, tied = yield from rank_actions(_shift_rewards(rewards[counts.argmax()], mdp, gamma), gamma)
    values = (yield from compute_q(gamma)).total[choice, np.arange(mdp.terminal)]
    if ((yield from retest_ties()) == tied).all():
        return ActionRanking(choice, tied, np.zeros_like(tied))

    ambiguous = ((yield from rank_actions(mdp, test_gamma))[1] != tied).any(axis=0)
    # 1 now and 2 a step later truly tie at γ = 0.5. The least change of γ ends such a tie.
    perturbed_q = yield from compute_q(gamma - 1e-6 * gamma * (1 - gamma))
    ambiguous &= (_match_chosen_value(choice, perturbed_q, 10 * TIE_TOLERANCE) | ~tied).all(axis=0)
    if not ambiguous.any():
        return ActionRanking(choice, tied, np.zeros_like(tied))

    # Guess: head for what pays more than staying among these cells does.
    baseline = (1 - gamma) * float(np.median(values[ambiguous]))
    guess, best = yield from rank_actions(_shift_rewards(baseline, mdp, gamma), test_gamma)
    choice, best = np.where(ambiguous, guess, choice), np.where(ambiguous, best, tied)
    return ActionRanking(choice, best, tied & ambiguous)


def _shift_rewards(offset: float, mdp: MDP, gamma: float) -> MDP:
    """Subtract `offset` from the reward of every step, including those after termination.

    All values fall alike, so the ranking stays. Subtracting the commonest reward restores precision.
    """
    shift = offset * np.where(mdp.next_state == mdp.terminal, 1 / (1 - gamma), 1.0)
    reward = mdp.reward - shift
    return mdp._replace(reward=np.where(abs(reward) > TIE_TOLERANCE * abs(shift), reward, 0.0))


def _restrict_choice(allowed: BoolArray, choice: IndexArray) -> IndexArray:
    """Return `choice`, with the first allowed action wherever its own is not."""
    return np.where(allowed[choice, np.arange(len(choice))], choice, allowed.argmax(axis=0))


def _match_chosen_value(choice: IndexArray, q: Sum, tolerance: float) -> BoolArray:
    """Return whether each [action, state] has the same value as the action in `choice`."""
    chosen = choice, np.arange(len(choice))
    equal: BoolArray = abs(q.total - q.total[chosen]) <= tolerance * (q.scale + q.scale[chosen]) + UNDERFLOW
    return equal
