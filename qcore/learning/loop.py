"""The learning loop: select an action, sample a transition, apply the rule and log the result."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from qcore.env.dynamics import (
    BoolArray,
    Dynamics,
    FloatArray,
    IntArray,
    UIntArray,
    sample_start,
    sample_transition,
)
from qcore.kernels.hints import is_unlikely
from qcore.kernels.jit import register_jitable, to_unsigned
from qcore.learning.agent import HALTED, NO_ACTION, Agent, Step, UpdateTerms
from qcore.learning.policy import EPSILON_GREEDY, GREEDY, Behavior, compute_alpha, get_max_q

TRAIL_LENGTH = 64  # a power of two, so that the remainder is one instruction


class RunCounters(NamedTuple):
    """A run's scalar state between two steps."""

    state: int
    alpha: float  # after decay
    epsilon: float
    action: int = NO_ACTION  # the next action, if it is already selected
    selection: int = GREEDY  # how it was selected
    steps: int = 0
    episodes: int = 0  # finished ones
    length: int = 0  # of this episode so far
    episode_return: float = 0.0  # in this episode so far
    total_return: float = 0.0  # in all finished episodes


class EpisodeLog(NamedTuple):
    """The arrays that the loop records into. Entries past an array's length are not recorded."""

    returns: FloatArray  # [episode]
    lengths: IntArray  # [episode]
    trail: UIntArray  # [step % TRAIL_LENGTH] the latest (state, action, outcome) triples, packed

    # An experiment's metrics. A point is a step if `cumulative` is non-empty, and otherwise an episode.
    cumulative: FloatArray = np.zeros(0)  # [step] the total reward
    errors: FloatArray = np.zeros(0)  # [point] the RMS error of the values
    exact: FloatArray = np.zeros(0)  # [state] the reference values; NaN excludes a state
    slots: IntArray = np.zeros(0, np.int64)  # [point] the index in `tables` for the action ranks, or −1
    tables: FloatArray = np.zeros((0, 0, 0))  # [slot, state, action]

    final_states: IntArray = np.zeros(0, np.int64)  # [episode] the last transition's next state
    terminations: BoolArray = np.zeros(0, bool)  # [episode] False if it was truncated
    updates: FloatArray = np.zeros((0, 0))  # [step % length, field]; `_record_update` lists the fields


Rule = Callable[[Agent, Step], UpdateTerms]
LoopResult = tuple[tuple[Any, ...], tuple[Any, ...]]  # `RunCounters`, and (step, selection, outcome, terms)
Loop = Callable[[Dynamics, Agent, EpisodeLog, RunCounters, int, int], LoopResult]


def make_loop(
    rule: Rule,
    action_count: int,
    preselects_action: bool = False,
    counts_updates: bool = False,
    behavior: Behavior = EPSILON_GREEDY,
) -> Loop:
    """Return the loop for `rule` and `action_count` actions. The other parameters are `Algorithm` fields."""
    select_action, record_metrics = behavior.select_action, _make_recorder(behavior)
    prepare_step = behavior.prepare_step

    def run_steps(
        dynamics: Dynamics, agent: Agent, log: EpisodeLog, now: RunCounters, last_step: int, last_episode: int
    ) -> LoopResult:
        """Take at least one step, and stop at `last_step`, at `last_episode` or after a `HALTED` update."""
        # This test makes the widths constants, so that the compiler unrolls loops over actions.
        widths = agent.q.shape[1], agent.policy.shape[1], agent.visits.shape[1], dynamics.next_state.shape[1]
        if widths != (action_count, action_count, action_count, action_count):
            raise ValueError("The agent's tables do not have action_count columns.")
        state, alpha, epsilon, action, selection, steps, episodes, length, episode_return, total_return = now
        settings, by_step = agent.settings, len(log.cumulative) > 0
        next_check = 0 if by_step or len(log.updates) else last_step  # earlier steps skip the bookkeeping
        while True:
            state, may_preselect = to_unsigned(state), prepare_step(agent, steps, alpha)
            if action == NO_ACTION:
                action, selection = select_action(agent, state, epsilon)
            action = to_unsigned(action)
            agent.visits[state, action] += 1

            outcome, reward, next_state, terminated = sample_transition(dynamics, state, action, agent.rng)
            length += 1
            truncated = length >= dynamics.max_steps and not terminated

            next_action, next_selection = NO_ACTION, GREEDY
            if preselects_action and may_preselect and not terminated:
                next_action, next_selection = select_action(agent, next_state, epsilon)
            rate = alpha if counts_updates else compute_alpha(agent, agent.visits[state, action], alpha)
            step = Step(
                state, action, reward, next_state, terminated, truncated, next_action, rate, epsilon, steps
            )
            last_selection, terms = selection, rule(agent, step)
            if terms.kind == HALTED:
                last_step = next_check = 0

            pair_index = state * action_count + action
            log.trail[to_unsigned(steps) % TRAIL_LENGTH] = pair_index * action_count + outcome
            steps += 1
            episode_return += reward
            state, action, selection = next_state, next_action, next_selection
            done = terminated or truncated
            if not done and steps < next_check:
                continue
            if is_unlikely(len(log.updates) > 0):
                _record_update(log.updates, episodes, step, last_selection, outcome, terms)
            if done:
                if episodes < len(log.returns):
                    log.returns[episodes], log.lengths[episodes] = episode_return, length
                if episodes < len(log.final_states):
                    log.final_states[episodes], log.terminations[episodes] = next_state, terminated
                episodes += 1
                total_return += episode_return
                length, episode_return = 0, 0.0
                alpha = max(alpha * settings.alpha_decay, min(alpha, settings.alpha_floor))
                epsilon = max(epsilon * settings.epsilon_decay, min(epsilon, settings.epsilon_floor))
                state, action = sample_start(dynamics, agent.rng), NO_ACTION
            if by_step:
                log.cumulative[steps - 1] = total_return + episode_return
            if by_step or done:
                record_metrics(agent, log, (steps if by_step else episodes) - 1)
            if steps >= last_step or (done and episodes >= last_episode):
                break
        counters = state, alpha, epsilon, action, selection, steps, episodes, length
        return counters + (episode_return, total_return), (step[:], last_selection, outcome, terms[:])  # noqa: RUF005

    return run_steps


@register_jitable
def _record_update(
    updates: FloatArray, episode: int, step: Step, selection: int, outcome: int, terms: UpdateTerms
) -> None:
    row = step.step_index % len(updates)
    updates[row, 0], updates[row, 1], updates[row, 2] = episode, step.state, step.action
    updates[row, 3], updates[row, 4], updates[row, 5] = selection, outcome, step.reward
    updates[row, 6], updates[row, 7], updates[row, 8] = step.next_state, step.terminated, step.truncated
    updates[row, 9], updates[row, 10], updates[row, 11] = terms.kind, terms.alpha, terms.old
    updates[row, 12], updates[row, 13], updates[row, 14] = terms.future, terms.target, terms.new


@cache
def _make_recorder(behavior: Behavior) -> Callable[[Agent, EpisodeLog, int], None]:
    reads_q, refresh_q = behavior.reads_q, behavior.refresh_q

    @register_jitable
    def record_metrics(agent: Agent, log: EpisodeLog, point: int) -> None:
        """Record the RMS error and the action ranks, if `log` requests them at `point`."""
        slot = log.slots[point] if point < len(log.slots) else -1
        if point < len(log.errors) or slot >= 0:
            refresh_q(agent)
        if point < len(log.errors):
            squared_sum, count = 0.0, 0
            for state in range(len(log.exact)):
                if log.exact[state] == log.exact[state]:  # not NaN
                    error = (get_max_q(agent.q, state) if reads_q else agent.v[state]) - log.exact[state]
                    squared_sum, count = squared_sum + error * error, count + 1
            log.errors[point] = math.sqrt(squared_sum / count)
        if slot >= 0:
            ranks = agent.q if reads_q else agent.policy
            for state in range(log.tables.shape[1]):
                for action in range(log.tables.shape[2]):
                    log.tables[slot, state, action] = ranks[state, action]

    return record_metrics
