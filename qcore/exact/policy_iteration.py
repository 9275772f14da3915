"""Policy iteration: evaluate a policy exactly, switch to better actions, and repeat until there are none."""

import heapq

import numpy as np

from qcore.env.dynamics import BoolArray
from qcore.env.graph import STATES_PER_YIELD, Graph, IndexArray
from qcore.exact.evaluation import (
    CLOSE_TOLERANCE,
    MAX_FINITE,
    NEAR_ONE_GAMMA,
    TIE_TOLERANCE,
    Evaluation,
    Sum,
    evaluate_policy,
    recenter_values,
)
from qcore.exact.mdp import MDP
from qcore.job import Job

NOISE_TOLERANCE = 1e-13  # an improvement smaller than this fraction of its terms may be rounding
UNDERFLOW = 1e-300  # floats lose digits below this
MAX_IDLE_PASSES = 6  # consecutive value iteration passes without a switch, before the next evaluation


def optimize_policy(mdp: MDP, gamma: float) -> Job[tuple[IndexArray, Evaluation]]:
    """Return an optimal action for each state, and that policy's evaluation."""
    choice = yield from _build_initial_policy(mdp, gamma)
    all_actions = np.ones(mdp.next_state.shape, bool)
    if gamma > NEAR_ONE_GAMMA:
        choice, evaluation = yield from improve_policy(mdp, 1.0, choice, all_actions)
        choice, evaluation = yield from _prefer_zero_cost_loops(mdp, choice, evaluation)
        if gamma == 1:
            return choice, evaluation
    return (yield from improve_policy(mdp, gamma, choice, all_actions))


def find_best_actions(actions: Evaluation) -> BoolArray:
    """Return whether each [action, state] has the best gain and, among those, the best bias."""
    return find_ties(actions.bias, find_ties(actions.gain, True))


def find_ties(actions: Sum, allowed: BoolArray | bool) -> BoolArray:
    tolerance = TIE_TOLERANCE * actions.scale + UNDERFLOW
    lower_bound = np.where(allowed, actions.total - tolerance, -np.inf).max(axis=0)
    tied: BoolArray = allowed & (actions.total + tolerance >= lower_bound)
    return tied


def improve_policy(
    mdp: MDP, gamma: float, choice: IndexArray, allowed: BoolArray
) -> Job[tuple[IndexArray, Evaluation]]:
    """Improve on `choice` with `allowed` actions. Each round must beat all before it, so it cannot cycle."""
    evaluation = yield from evaluate_policy(mdp, mdp.get_probabilities(choice), gamma)
    top_gain, top_bias = evaluation.gain.total, evaluation.bias.total
    better = yield from _improve_actions(mdp, gamma, choice, evaluation, allowed)
    while (switched := better != choice).any():
        gain, bias = yield from evaluate_policy(mdp, mdp.get_probabilities(better), gamma)
        # A loss too small to see in one step can add up over a long stay. Revert those switches.
        tolerance = TIE_TOLERANCE * (gain.scale + evaluation.gain.scale)
        if (regressed := switched & (gain.total + tolerance < evaluation.gain.total)).any():
            better = np.where(regressed, choice, better)
            continue
        if (gain.total - TIE_TOLERANCE * gain.scale - UNDERFLOW > top_gain).any():
            top_gain, top_bias = np.maximum(top_gain, gain.total), bias.total
        elif (np.minimum(bias.total - NOISE_TOLERANCE * bias.scale - UNDERFLOW, MAX_FINITE) > top_bias).any():
            top_bias = np.maximum(top_bias, bias.total)
        else:
            break
        choice, evaluation = better, Evaluation(gain, bias)
        better = yield from _improve_actions(mdp, gamma, choice, evaluation, allowed)
    return choice, evaluation


def _improve_actions(
    mdp: MDP, gamma: float, choice: IndexArray, evaluation: Evaluation, allowed: BoolArray
) -> Job[IndexArray]:
    """Return actions with a better gain, or else with the same gain and a better bias."""
    gain, bias = evaluation
    if gain.scale.any():
        without_rewards = mdp._replace(reward=np.zeros(allowed.shape))
        better = yield from _run_backups(without_rewards, 1.0, choice, gain, allowed, TIE_TOLERANCE)
        if (better != choice).any():
            return better
        allowed = find_ties(gain.compute_next_mean(mdp), allowed)
        mdp = mdp._replace(reward=mdp.reward - gain.total)
    current = Sum(bias.total, bias.scale + gain.scale)
    better = yield from _run_backups(mdp, gamma, choice, current, allowed, NOISE_TOLERANCE)
    if (better != choice).any() or gamma <= NEAR_ONE_GAMMA or mdp.slip_matrix.max() == 1 or gain.scale.all():
        return better
    if recentered := (yield from recenter_values(mdp, mdp.get_probabilities(choice), gamma, bias.total)):
        mdp, current = recentered
        noise = NOISE_TOLERANCE / CLOSE_TOLERANCE
        better = yield from _run_backups(mdp, gamma, choice, current, allowed, noise)
    return np.where(gain.scale > 0, choice, better)


def _run_backups(
    mdp: MDP, gamma: float, choice: IndexArray, current: Sum, allowed: BoolArray, noise: float
) -> Job[IndexArray]:
    """Return better actions, by value iteration from `current`, the values of `choice`.

    An improvement spreads by one cell in each pass, and a pass costs far less than an exact evaluation.
    """
    yield
    states, values, choice = np.arange(mdp.terminal), current.total, choice.copy()
    reward = np.where(allowed, mdp.slip_matrix @ mdp.reward, -np.inf)
    scale = mdp.slip_matrix @ abs(mdp.reward) + gamma * mdp.compute_next_mean(current.scale)
    tolerance = noise * scale + UNDERFLOW
    passes_left = 1
    for _ in range(mdp.terminal):
        yield
        lower_bound = reward + gamma * mdp.compute_next_mean(values) - tolerance
        chosen = choice * mdp.terminal + states
        kept, margin = lower_bound.take(chosen), noise * abs(values)
        threshold = np.maximum(kept + 2 * tolerance.take(chosen), values) + margin
        switch = np.flatnonzero(lower_bound.max(axis=0) > threshold)
        if switch.size:
            choice[switch] = lower_bound[:, switch].argmax(axis=0)
            kept[switch], passes_left = lower_bound[choice[switch], switch], MAX_IDLE_PASSES
        elif (passes_left := passes_left - 1) == 0:
            break
        values = np.maximum(values, kept - margin)  # a lower bound, so rounding cannot add up
    return choice


def _prefer_zero_cost_loops(
    mdp: MDP, choice: IndexArray, evaluation: Evaluation
) -> Job[tuple[IndexArray, Evaluation]]:
    """At γ = 1, delaying a loss by one step gains nothing, but delaying it forever does.

    A policy of tied actions is worth the present bias, less the mean bias of the loop where it ends up.
    So the best of them has the best gain in a world that pays −bias.
    """
    bias, finite = evaluation.bias, np.isfinite(evaluation.limit)
    avoided_loss = np.where(abs(bias.total) > TIE_TOLERANCE * bias.scale, -bias.total, 0.0)
    if not evaluation.gain.scale[finite].any():  # no finite value depends on the infinite ones
        avoided_loss[~finite] = 0.0
    if not (avoided_loss > 0).any():
        return choice, evaluation
    allowed = yield from _find_nonterminating(mdp, find_best_actions(evaluation.evaluate_actions(mdp, 1.0)))
    avoided_loss[~allowed.any(axis=0)] = 0.0
    if not (avoided_loss > 0).any():
        return choice, evaluation
    allowed[choice, np.arange(mdp.terminal)] = True
    delay_mdp = mdp._replace(reward=np.broadcast_to(avoided_loss, allowed.shape))
    looping, avoided = yield from improve_policy(delay_mdp, 1.0, choice, allowed)
    choice = np.where(avoided.gain.total > 0, looping, choice)
    return (yield from improve_policy(mdp, 1.0, choice, np.ones_like(allowed)))  # others may now head there


def _find_nonterminating(mdp: MDP, allowed: BoolArray) -> Job[BoolArray]:
    """Return the subset of `allowed` [action, state] that can avoid termination forever."""
    bits = 1 << np.arange(len(mdp.slip_matrix))  # each set of actions is a bit mask
    action_sets, direction_sets = (bits @ allowed).tolist(), (bits @ (mdp.slip_matrix > 0)).tolist()
    in_edges = Graph.from_edges(mdp.next_state.ravel(), np.arange(mdp.next_state.size), mdp.terminal + 1)
    terminating = [mdp.terminal]
    for count, state in enumerate(terminating):
        if count % (STATES_PER_YIELD // 2) == 0:
            yield
        for edge in in_edges.get_neighbors(state):
            direction, source = divmod(edge, mdp.terminal)
            if action_sets[source]:
                action_sets[source] &= ~direction_sets[direction]
                if not action_sets[source]:
                    terminating.append(source)
    nonterminating: BoolArray = (bits[:, None] & action_sets) > 0
    return nonterminating


def _build_initial_policy(mdp: MDP, gamma: float) -> Job[IndexArray]:
    """Return Dijkstra's route to termination or to the largest reward, ignoring slips."""
    terminal, reward = mdp.terminal, mdp.reward.ravel()
    is_max_reward = (reward == reward.max()) & (reward > max(0.0, reward.min()))
    goal_edges = np.flatnonzero(is_max_reward | (mdp.next_state.ravel() == terminal))
    queue = list(zip((-reward[goal_edges]).tolist(), [1] * len(goal_edges), goal_edges.tolist(), strict=True))
    heapq.heapify(queue)
    yield
    in_edges = Graph.from_edges(mdp.next_state.ravel(), np.arange(reward.size), terminal + 1)
    rewards = reward.tolist()
    directions, distance = mdp.reward.argmax(axis=0), [0] * terminal
    iteration = 0
    while queue:
        if (iteration := iteration + 1) % (STATES_PER_YIELD // 2) == 1:
            yield
        cost, steps, edge = heapq.heappop(queue)
        direction, state = divmod(edge, terminal)
        if not distance[state]:
            directions[state], distance[state] = direction, steps
            for edge in in_edges.get_neighbors(state):
                if not distance[edge % terminal]:
                    heapq.heappush(queue, (gamma * cost - rewards[edge], steps + 1, edge))
    is_mode = mdp.slip_matrix == mdp.slip_matrix.max(axis=0)
    next_distance = mdp.compute_next_mean(np.array(distance))
    choice: IndexArray = np.where(is_mode[:, directions], next_distance, np.inf).argmin(axis=0)
    return choice
