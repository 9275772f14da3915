"""Prediction of V under a fixed policy: n-step TD, TD(λ), and Monte Carlo for comparison."""

from functools import partial

import numpy as np

from qcore.algorithms.eligibility_traces import Traces, update_traces
from qcore.algorithms.formula import NEXT_V, RETURN_V
from qcore.algorithms.n_step import (
    END,
    N_STEP_Q,
    START,
    UPDATE_COUNT,
    TransitionBuffer,
    append_step,
    get_slot,
    make_waiting_terms,
    pop_oldest,
    update_estimate,
    update_n_step,
)
from qcore.algorithms.spec import EXPLORATION_SETTINGS, Algorithm, PolicyKind
from qcore.env.dynamics import FloatArray
from qcore.kernels.jit import register_jitable
from qcore.learning.agent import (
    BOOTSTRAP,
    NO_ACTION,
    RETURN,
    Agent,
    Step,
    UpdateDetails,
    UpdateKind,
    UpdateTerms,
)
from qcore.learning.policy import POLICY_BEHAVIOR, compute_alpha, count_visits


@register_jitable
def update_td(agent: Agent, step: Step) -> UpdateTerms:
    """V ← V + α [r₁ + γ r₂ + … + γⁿ V′ − V], which is TD(0) for n = 1  (§6.1, §7.1)"""
    return update_n_step(agent, step, False)


@register_jitable
def update_td_lambda(agent: Agent, step: Step) -> UpdateTerms:
    """V ← V + α δ z for each replacing trace z, where δ = r + γ V′ − V(s)  (§12.2)"""
    v, traces, gamma = agent.v, agent.memory, agent.settings.gamma
    old, alpha = v[step.state], compute_alpha(agent, count_visits(agent, step.state), step.alpha)
    future = 0.0 if step.terminated else v[step.next_state]
    target = step.reward + gamma * future
    update_traces(traces, gamma * agent.settings.trace_decay, step.state, 0)
    for index in range(traces.size[0]):
        v[traces.states[index]] += alpha * (target - old) * traces.values[index]
    if step.terminated or step.truncated:
        traces.size[0] = 0
    return UpdateTerms(old, future, target, alpha, v[step.state], BOOTSTRAP)


@register_jitable
def update_mc_prediction(agent: Agent, step: Step) -> UpdateTerms:
    """At the end of an episode, V ← V + α [G − V], where G is the return after the visit  (§5.1)"""
    buffer, terms = agent.memory, make_waiting_terms(agent.v[step.state])
    due_count, future = collect_returns(agent, step)
    for _ in range(due_count):
        state, _, g = pop_oldest(buffer)
        if agent.settings.every_visit or not buffer.visited[state]:
            buffer.visited[state] = True
            buffer.counters[UPDATE_COUNT] += 1
            old, alpha, new = update_estimate(agent, state, NO_ACTION, g, step.alpha)
            if state == step.state:
                terms = UpdateTerms(old, future, g, alpha, new, RETURN)
    return terms


@register_jitable
def collect_returns(agent: Agent, step: Step) -> tuple[int, float]:
    """Buffer `step`. If the episode has ended or the buffer is full, replace each reward by its return.

    Return the number of transitions due for an update, and the estimate that completes their returns.
    """
    buffer = agent.memory
    pending_count, buffer.counters[UPDATE_COUNT] = append_step(buffer, step), 0
    if not (step.terminated or step.truncated or pending_count == len(buffer.states)):
        return 0, 0.0
    g = future = 0.0 if step.terminated else agent.v[step.next_state]
    for index in range(buffer.counters[END] - 1, buffer.counters[START] - 1, -1):
        slot = get_slot(buffer, index)
        g = buffer.rewards[slot] = buffer.rewards[slot] + agent.settings.gamma * g
        buffer.visited[buffer.states[slot]] = False
    return pending_count, future


class EpisodeBuffer(TransitionBuffer):
    """An episode's transitions. A longer episode is learned from in parts of `capacity` steps."""

    capacity = 8192

    def read_details(self, step: Step, terms: UpdateTerms) -> UpdateDetails:
        return UpdateDetails(update_count=self.counters.item(UPDATE_COUNT))


class StateTraces(Traces):
    """Traces of states, stored under action 0."""

    def get_tables(self, agent: Agent) -> dict[str, FloatArray]:
        return {"traces": super().get_tables(agent)["traces"][:, :1] * (agent.q > -np.inf)}


make_v_learner = partial(
    Algorithm,
    has_q=False,
    has_v=True,
    ignored_settings=EXPLORATION_SETTINGS,
    behavior=POLICY_BEHAVIOR,
    counts_updates=True,
)
_make_predictor = partial(make_v_learner, group="Prediction", policy=PolicyKind.FIXED)
_N_STEP_V = N_STEP_Q._replace(
    next="V′", q="V", next_words=NEXT_V.next_words, q_words="the value of the cell left n steps ago"
)
SPECS = (
    _make_predictor(
        "td",
        "TD",
        "Learns what each cell is worth under a fixed policy, from the next n rewards and its own guess",
        update_td,
        NEXT_V,
        {UpdateKind.N_STEP: _N_STEP_V, UpdateKind.WAITING: _N_STEP_V},
        settings=("policy", "n_steps"),
        memory=TransitionBuffer,
        estimate_cost=lambda settings: 2 + settings.n_steps // 4,
    ),
    _make_predictor(
        "td-lambda",
        "TD(λ)",
        "TD that shares each surprise among the cells that led up to it",
        update_td_lambda,
        NEXT_V,
        settings=("policy", "trace_decay"),
        memory=StateTraces,
        estimate_cost=lambda _: 10,
    ),
    _make_predictor(
        "mc-prediction",
        "Monte Carlo prediction",
        "Learns what each cell is worth under a fixed policy, from what really followed",
        update_mc_prediction,
        RETURN_V,
        settings=("policy", "every_visit"),
        bootstraps=False,
        memory=EpisodeBuffer,
        estimate_cost=lambda _: 2,
    ),
)
