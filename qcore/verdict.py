"""Compare a run with the exact solution: `judging_run(solution, run)`, solved for `target_of(run)`."""

import math
from collections.abc import Hashable
from enum import Enum
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import numpy as np

from qcore.algorithms import PolicyKind
from qcore.env.dynamics import BoolArray, FloatArray, get_action_mask, get_dynamics
from qcore.env.world import World
from qcore.exact.chain import Chain, build_chain
from qcore.exact.evaluation import MAX_FINITE, TIE_TOLERANCE, evaluate_policy
from qcore.exact.solution import Solution
from qcore.exact.target import Target as Target
from qcore.exact.target import get_exact_values
from qcore.exact.target import solving_for as solving_for
from qcore.formatting import format_significant
from qcore.job import Job
from qcore.learning.policy import get_greedy_mask
from qcore.run.run import Run
from qcore.validation import InputError

ACCURACY_TOLERANCE = 0.05  # the largest accurate RMS error, as a fraction of the largest exact value

type VerdictKind = Literal[
    "unrewarded", "loops", "suboptimal", "undecided", "optimal", "inaccurate", "accurate", "diverged"
]


class Reason(Enum):
    """The finding behind a verdict. Each member's value is its kind and the template of its text."""

    DIVERGED = "diverged", "the weights have diverged"
    HALTED = "diverged", "the rule gave a number that is not finite"
    UNREWARDED = "unrewarded", "no reward found yet"
    UNDECIDED = "undecided", "its moves are too close to the best to tell apart"
    LOOPS = "loops", "the greedy path loops"
    MAY_LOOP = "loops", "the greedy path can get caught in a loop"
    OPTIMAL = "optimal", "{scope}the {policy} is optimal"
    OPTIMAL_NONTERMINATING = "optimal", "{scope}the {policy} is optimal, though it reaches no end"
    OPTIMAL_MYOPIC = "optimal", "the {policy} is optimal for γ = 0: only one step counts"
    OPTIMAL_MYOPIC_FROM_START = "optimal", "{scope}the {policy} is optimal for γ = 0"
    OPTIMAL_SOFT = "optimal", "the greedy path is that of the best ε-soft policy"
    SUBOPTIMAL_SOFT = "suboptimal", "the greedy path is not that of the best ε-soft policy"
    SUBOPTIMAL_MYOPIC = "suboptimal", "some greedy moves miss the best reward one step ahead"
    NEARLY_OPTIMAL = "suboptimal", "the {policy} is all but optimal: a few arrows are wrong"
    TIED_AT_START = "suboptimal", "all moves still tie at the start"
    TERMINATES_EARLY = "suboptimal", "it ends the episode, but going on is worth more"
    ENDS_IN_PIT = "suboptimal", "the greedy path ends in a pit"
    LOWER_FINAL_REWARD = "suboptimal", "it ends on a reward of {actual} and the best path on {best}"
    LOWER_GAIN = "suboptimal", "it earns {actual} a step and the best is {best}"
    LOWER_VALUE = "suboptimal", "its {policy} is worth {actual} and the best is {best}"
    LONGER_TO_GOAL = "suboptimal", "it reaches the goal in {actual} steps and the best is {best}"
    LONGER_TO_OTHER_GOAL = "suboptimal", "it reaches a goal in {actual} steps and the best is {best}"
    LONGER_TO_TERMINAL = "suboptimal", "it reaches an end in {actual} steps and the best is {best}"
    EXACT_VALUES = "accurate", "the values are those of the policy"
    SMALL_ERROR = "accurate", "the values are off by {actual} (RMS error)"
    LARGE_ERROR = "inaccurate", "the values are off by {actual} (RMS error)"
    INFINITE_VALUES = "inaccurate", "this policy may never reach an end, so some of its values are infinite"


class Verdict(NamedTuple):
    """The result of comparing a policy, or its values, with the exact solution."""

    reason: Reason
    actual: float = 0.0  # the quantity that `reason` names, for the judged policy
    best: float = 0.0  # the same quantity for the optimal policy
    digits: int = 3  # significant digits in `text`
    is_global: bool = True  # false if the policy is optimal only in the states reachable from a start
    is_stochastic: bool = False  # the run follows a softmax policy, whose greedy policy was judged
    is_typed_rule: bool = False  # the run's own fixed point is unknown, so `text` names the reference

    @property
    def kind(self) -> VerdictKind:
        """The category of `reason`."""
        return self.reason.value[0]

    @property
    def is_reached(self) -> bool:
        """Whether `kind` is `optimal` or `accurate`."""
        return self.kind in ("optimal", "accurate")

    @property
    def text(self) -> str:
        """The verdict as a lowercase clause for display."""
        actual, best = (format_significant(value, self.digits) for value in (self.actual, self.best))
        scope = "" if self.is_global else "from the start, "
        policy = "greedy policy" if self.is_stochastic else "policy"
        _, template = self.reason.value
        template += " (against Q*)" * (self.is_typed_rule and self.kind != "unrewarded")
        return template.format_map({"scope": scope, "policy": policy, "actual": actual, "best": best})


def target_of(run: Run) -> Target:
    """Return the `Target` that `run` converges to. A decaying ε is rounded, to reuse solutions."""
    epsilon = run.now.epsilon if run.settings.epsilon_decay == 1 else round(run.now.epsilon, 2)
    return run.facts.get_target(run.world, run.settings, epsilon)


def evidence(run: Run) -> Hashable:
    """Return a cache key for the verdict on `run`: all of its inputs except the target."""
    if run.facts.has_fixed_policy:
        return run.algorithm, run.values.tobytes(), _has_converged(run)
    return run.algorithm, run.arrows.tobytes(), has_been_rewarded(run), bool(run.divergence)


def judging_run(solution: Solution, run: Run) -> Job[Verdict]:
    """Return a job that judges `run`, as it is at this call, against the `solution` for its target."""

    def complete_verdict(result: Verdict | Job[Verdict], **flags: Any) -> Job[Verdict]:
        verdict = result if isinstance(result, Verdict) else (yield from result)
        return verdict._replace(**flags)

    if run.divergence:
        return complete_verdict(Verdict(Reason.DIVERGED if run.facts.derive_q else Reason.HALTED))
    if run.facts.has_fixed_policy:
        return complete_verdict(_judge_values(solution, run))
    job = judging(solution, np.where(np.isnan(solution.q), np.nan, run.arrows), has_been_rewarded(run))
    is_stochastic = run.facts.policy == PolicyKind.LEARNED
    return complete_verdict(job, is_stochastic=is_stochastic, is_typed_rule=run.facts.has_expression)


def errors_of(solution: Solution, run: Run) -> FloatArray:
    """Return the values of `run` minus those of `solution`, [row, column]; NaN where either is not finite."""
    errors: FloatArray = run.values - get_exact_values(solution, run.facts.has_v)
    return errors


def _has_converged(run: Run) -> bool:
    return bool((planning := run.planning) and planning.has_settled)


def _judge_values(solution: Solution, run: Run) -> Verdict:
    if np.isinf(solution.values).any():
        return Verdict(Reason.INFINITE_VALUES)
    error, largest = math.sqrt(np.nanmean(errors_of(solution, run) ** 2)), np.nanmax(abs(solution.values))
    if error <= 1e-9 * largest:
        return Verdict(Reason.EXACT_VALUES)
    is_close = error <= ACCURACY_TOLERANCE * (largest or 1.0) and (run.facts.has_agent or _has_converged(run))
    return Verdict(Reason.SMALL_ERROR if is_close else Reason.LARGE_ERROR, error, digits=2)


def has_been_rewarded(run: Run) -> bool:
    """Return whether `run` may have had a positive reward or, in a world with none, a negative one."""
    visits, counters = run.learner.agent.visits, run.now
    if run.learner.has_prior_values or not run.facts.has_agent:
        return True
    positive, negative = get_reward_signs(run.world)
    if counters.total_return > 0 or counters.episode_return > 0:
        return True
    if counters.total_return == counters.episode_return == 0 and not (positive.any() and negative.any()):
        return False
    learned = run.q_by_state[visits > 0] > max(0.0, run.settings.q0)  # from a reward that an edit removed
    return bool(visits[positive if positive.any() else negative].any() or learned.any())


@lru_cache(maxsize=32)
def get_reward_signs(world: World) -> tuple[BoolArray, BoolArray]:
    """Return two [state, action] masks: the reward may be positive, and it may be negative."""
    dynamics = get_dynamics(world)
    offsets = dynamics.reward_offsets[:-1].astype(np.intp)

    def can_sample(mask: BoolArray) -> BoolArray:
        outcomes = np.logical_or.reduceat(mask, offsets)[dynamics.reward_list] & (dynamics.probability > 0)
        possible: BoolArray = outcomes.any(axis=-1) & get_action_mask(dynamics)
        return possible

    return can_sample(dynamics.reward_values > 0), can_sample(dynamics.reward_values < 0)


def judging(solution: Solution, q: FloatArray, rewarded: bool = True) -> Job[Verdict]:
    """Return a job that judges the greedy policy of `q` in the states that it reaches from a start.

    Args:
        solution: The exact solution to compare with.
        q: Action values, [row, column, action]. The policy breaks ties uniformly.
        rewarded: If false, the verdict is `unrewarded`. See `has_been_rewarded`.

    Raises:
        InputError: `q` and `solution.q` differ in shape.
    """
    if q.shape != solution.q.shape:
        raise InputError(f"q must have the solution's shape, {solution.q.shape}; got {q.shape}.")
    if not rewarded:
        return Verdict(Reason.UNREWARDED)
    greedy = get_greedy_mask(q)
    yield
    chain = yield from build_chain(solution.model, greedy / np.maximum(greedy.sum(axis=-1, keepdims=True), 1))
    terminates = chain.terminal_mask.any()
    is_best = not chain.mdp.from_grid(greedy & ~solution.best & ~solution.undecided).any()
    if is_best and chain.mdp.from_grid(greedy & solution.undecided).any():
        if not terminates and (yield from build_chain(solution.model, solution.policy)).terminal_mask.any():
            return Verdict(Reason.LOOPS)
        return Verdict(Reason.UNDECIDED)
    is_global = not (greedy & (~solution.best | solution.undecided)).any()

    if solution.epsilon > 0:
        loops = not terminates and (solution.model.next_state == solution.model.terminal).any()
        return Verdict(Reason.OPTIMAL_SOFT if is_best else Reason.LOOPS if loops else Reason.SUBOPTIMAL_SOFT)
    if solution.gamma == 0:
        reason = Reason.OPTIMAL_MYOPIC if is_global else Reason.OPTIMAL_MYOPIC_FROM_START
        return Verdict(reason, is_global=is_global) if is_best else Verdict(Reason.SUBOPTIMAL_MYOPIC)
    if is_best and (solution.gamma < 1 or chain.length or (yield from _has_optimal_value(chain, solution))):
        avoids_end = not terminates and any(cell.ends for cell in solution.world.legend.values())
        return Verdict(Reason.OPTIMAL_NONTERMINATING if avoids_end else Reason.OPTIMAL, is_global=is_global)
    if chain.mdp.from_grid(greedy)[:, chain.mdp.starts].all():
        return Verdict(Reason.TIED_AT_START)
    return (yield from _explain_suboptimal(chain, solution))


def _has_optimal_value(chain: Chain, solution: Solution) -> Job[bool]:
    """Compare the values too: at γ = 1, a cycle of optimal actions may never collect their value."""
    evaluation = yield from evaluate_policy(chain.mdp, chain.probabilities, 1.0)
    best = solution.world.state_space.to_states(solution.values)[chain.mdp.cells]
    tolerance = 100 * TIE_TOLERANCE * np.minimum(evaluation.bias.scale + abs(best), MAX_FINITE)
    return bool((evaluation.limit >= best - tolerance).all())


def _explain_suboptimal(chain: Chain, solution: Solution) -> Job[Verdict]:
    best_chain = yield from build_chain(solution.model, solution.policy)
    if best_chain.terminal_mask.any() and not chain.terminal_mask.any():
        return Verdict(Reason.LOOPS)
    if chain.length and not best_chain.terminal_mask.any():
        return Verdict(Reason.TERMINATES_EARLY)
    if chain.length and best_chain.length and (verdict := _compare_paths(chain, best_chain, solution.world)):
        return verdict

    actual = yield from evaluate_policy(chain.mdp, chain.probabilities, solution.gamma)
    actual = actual.average_starts(chain.mdp)
    value = float(actual.limit)
    if value == -math.inf and solution.start_value > value:
        return Verdict(Reason.MAY_LOOP)
    if math.isinf(value):
        best = yield from evaluate_policy(best_chain.mdp, best_chain.probabilities, solution.gamma)
        best_gain = float(best.average_starts(best_chain.mdp).gain.total)
        verdict = _compare_numbers(Reason.LOWER_GAIN, float(actual.gain.total), best_gain)
    else:
        verdict = _compare_numbers(Reason.LOWER_VALUE, value, solution.start_value)
    return verdict or Verdict(Reason.NEARLY_OPTIMAL)


def _compare_paths(chain: Chain, best_chain: Chain, world: World) -> Verdict | None:
    """Compare two chains of fixed length by terminal and length. Return None if neither explains the loss."""
    terminals, best_terminals = _find_terminals(chain, world), _find_terminals(best_chain, world)
    if len(terminals) > 1 or len(best_terminals) > 1:
        return None
    (label, reward), (best_label, best_reward) = *terminals, *best_terminals
    is_goal = reward > 0 or label == "G"
    if label != best_label and reward < best_reward:
        if is_goal:
            return _compare_numbers(Reason.LOWER_FINAL_REWARD, reward, best_reward)
        return Verdict(Reason.ENDS_IN_PIT)
    if chain.length > best_chain.length:
        reason = Reason.LONGER_TO_GOAL if label == best_label else Reason.LONGER_TO_OTHER_GOAL
        return Verdict(reason if is_goal else Reason.LONGER_TO_TERMINAL, chain.length, best_chain.length)
    return None


def _find_terminals(chain: Chain, world: World) -> set[tuple[str, float]]:
    """Return the label and the final reward of each cell where `chain` can terminate."""
    directions, states = np.nonzero(chain.terminal_mask)
    landings = get_dynamics(world).landing[chain.mdp.cells[states], directions, 0]
    labels = [world.map[row][column] for row, column in map(world.state_space.decode_state, landings)]
    return set(zip(labels, chain.mdp.reward[chain.terminal_mask].tolist(), strict=True))


def _compare_numbers(reason: Reason, actual: float, best: float) -> Verdict | None:
    """Return a verdict with the fewest digits, 3 to 6, at which `actual` is below `best`, or else None."""
    for digits in range(3, 7):
        if actual < best and format_significant(actual, digits) != format_significant(best, digits):
            return Verdict(reason, actual, best, digits)
    return None
