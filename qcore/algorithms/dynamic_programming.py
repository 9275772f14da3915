"""Dynamic programming on the world's transition table.

Sweeps are synchronous: each reads only the previous values, so k sweeps give the book's V_k.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np

from qcore.algorithms.formula import NEXT_V, Formula
from qcore.algorithms.spec import ALPHA_SETTINGS, EXPLORATION_SETTINGS, Algorithm, PolicyKind
from qcore.env.dynamics import BoolArray, Dynamics, FloatArray, IntArray, get_action_mask
from qcore.env.world import World
from qcore.learning.agent import (
    BACKUP,
    IMPROVEMENT,
    NO_ACTION,
    Agent,
    Memory,
    StateMapping,
    Step,
    UpdateDetails,
    UpdateKind,
    UpdateTerms,
)
from qcore.learning.loop import EpisodeLog, LoopResult, RunCounters
from qcore.learning.policy import GREEDY, normalize_mask

TOLERANCE = 1e-6  # of convergence; scaled down if every |reward| is below 1
TIE_TOLERANCE = 1e-12  # values with a smaller relative difference are equal
MAX_POINTS = 2048  # of the convergence curve; when it is full, the stride doubles
K, SINCE_IMPROVEMENT, IMPROVEMENTS, STRIDE, CHANGED_STATES = range(5)  # indices into `counts`
WAS_CONVERGED, IS_STABLE = range(2)  # indices into `flags`

PlannerStep = tuple[int, int, float, UpdateTerms]  # the reported state, its action, reward and update
Planner = Callable[[Dynamics, Agent], PlannerStep]


def step_value_iteration(dynamics: Dynamics, agent: Agent) -> PlannerStep:
    """V(s) ← max Σ p [r + γ V(s′)]  (§4.4)"""
    q = agent.memory.compute_q(agent, dynamics)
    return _apply_sweep(dynamics, agent, q, q.max(axis=1))


def step_policy_evaluation(dynamics: Dynamics, agent: Agent) -> PlannerStep:
    """V(s) ← Σ π Σ p [r + γ V(s′)]  (§4.1)"""
    q = agent.memory.compute_q(agent, dynamics)
    return _apply_sweep(dynamics, agent, q, compute_policy_mean(agent.policy, q))


def step_policy_iteration(dynamics: Dynamics, agent: Agent) -> PlannerStep:
    """Evaluate the policy until convergence or for `evaluation_sweeps`, then make it greedy  (§4.3)"""
    is_evaluated = has_converged(dynamics, agent, improves=False)
    if is_evaluated or agent.memory.counts[SINCE_IMPROVEMENT] >= agent.settings.evaluation_sweeps:
        return _improve_policy(dynamics, agent)
    return step_policy_evaluation(dynamics, agent)


def compute_policy_mean(policy: FloatArray, q: FloatArray) -> FloatArray:
    """Return Σ π Q as [state]."""
    return np.asarray((policy * np.where(policy > 0, q, 0.0)).sum(axis=1))


def get_near_max_mask(q: FloatArray) -> BoolArray:
    """Return [state, action]: whether the value is within `TIE_TOLERANCE` of the state's maximum."""
    best = q.max(axis=1, keepdims=True)
    return np.asarray(q >= best - TIE_TOLERANCE * abs(best))


def has_converged(dynamics: Dynamics, agent: Agent, improves: bool) -> bool:
    """Return whether the latest and the next sweep change nothing, nor an improvement if `improves`."""
    if not agent.memory.flags[IS_STABLE if improves else WAS_CONVERGED]:
        return False
    q = agent.memory.compute_q(agent, dynamics)
    values = q.max(axis=1) if agent.memory.takes_max else compute_policy_mean(agent.policy, q)
    would_change = improves and (_make_greedy(agent.policy, q) != agent.policy).any()
    return _is_within_tolerance(dynamics, agent.v, values) and not would_change


def _make_greedy(policy: FloatArray, q: FloatArray) -> FloatArray:
    """Return a greedy policy. An already greedy state keeps its actions, so the iteration terminates."""
    best = get_near_max_mask(q)
    return np.where(((policy > 0) & ~best).any(axis=1, keepdims=True), normalize_mask(best), policy)


def _apply_sweep(dynamics: Dynamics, agent: Agent, q: FloatArray, values: FloatArray) -> PlannerStep:
    """Assign `values` to V, and report the state with the largest change."""
    progress, values = agent.memory, np.where(dynamics.action_counts > 0, values, agent.v)
    changes = np.where(dynamics.action_counts > 0, abs(values - agent.v), -1.0)
    state = int(changes.argmax())
    weights = normalize_mask(get_near_max_mask(q[[state]]))[0] if progress.takes_max else agent.policy[state]
    probabilities = weights[:, None] * dynamics.probability
    next_values = np.where(dynamics.terminated[state], 0.0, agent.v[dynamics.next_state[state]])
    reward = float((probabilities * dynamics.reward[state]).sum())
    old, future, new = agent.v.item(state), float((probabilities * next_values).sum()), values.item(state)

    progress.record_change(changes[state])
    progress.counts[CHANGED_STATES] = (changes > 0).sum()
    progress.flags[WAS_CONVERGED] = _is_within_tolerance(dynamics, agent.v, values)
    agent.v[:] = values
    return state, int(weights.argmax()), reward, UpdateTerms(old, future, new, 1.0, new, BACKUP)


def _improve_policy(dynamics: Dynamics, agent: Agent) -> PlannerStep:
    """Make the policy greedy, and report the first state whose actions changed."""
    progress, old_actions = agent.memory, agent.policy > 0
    agent.policy[:] = _make_greedy(agent.policy, progress.compute_q(agent, dynamics))
    changed = (old_actions != (agent.policy > 0)).any(axis=1)
    progress.old_actions[:] = old_actions & changed[:, None]
    progress.counts[[SINCE_IMPROVEMENT, CHANGED_STATES]] = 0, changed.sum()
    progress.counts[IMPROVEMENTS] += 1
    progress.flags[[WAS_CONVERGED, IS_STABLE]] = False, not progress.old_actions.any()
    state = int(changed.argmax() if changed.any() else dynamics.starts[0])
    value, action = agent.v.item(state), int(agent.policy[state].argmax())
    return state, action, 0.0, UpdateTerms(value, 0.0, value, 0.0, value, IMPROVEMENT)


def _is_within_tolerance(dynamics: Dynamics, old: FloatArray, new: FloatArray) -> bool:
    """A state's first non-zero value always counts as a change, since it changes the greedy actions."""
    tolerance = TOLERANCE * min(1.0, abs(dynamics.reward_values).max() or 1.0) + TIE_TOLERANCE * abs(new)
    is_first_value = (old == 0) & (new != 0)
    return not (((abs(new - old) > tolerance) | is_first_value) & (dynamics.action_counts > 0)).any()


class ProgressArrays(NamedTuple):
    counts: IntArray
    flags: BoolArray  # of the latest sweep and the latest improvement
    changes: FloatArray  # [point] the largest change at k = 1 + point × stride; the last slot has the latest
    old_actions: BoolArray  # [state, action] the previous actions of the states that the improvement changed


class PlannerProgress(ProgressArrays, Memory):
    """A planner's counters and convergence curve."""

    takes_max = False  # whether a backup takes the maximum over actions, instead of the policy's mean

    @classmethod
    def create_initial(cls, agent: Agent, world: World) -> Self:
        counts = np.array([0, 0, 0, 1, 0], np.int64)
        return cls(counts, np.zeros(2, bool), np.zeros(MAX_POINTS + 1), np.zeros(agent.q.shape, bool))

    def remap_states(self, agent: Agent, mapping: StateMapping) -> Self:
        new = self.create_initial(agent, mapping.new_world)
        return new._replace(counts=self.counts.copy(), changes=self.changes.copy())

    def compute_q(self, agent: Agent, dynamics: Dynamics) -> FloatArray:
        """Return Σ p [r + γ V(s′)] as [state, action]. A state without actions keeps its V."""
        q = np.zeros(agent.q.shape)
        for outcome, probability in enumerate(dynamics.probability):
            next_values = agent.v[dynamics.next_state[..., outcome]]
            future = np.where(dynamics.terminated[..., outcome], 0.0, next_values)
            q += probability * (dynamics.reward[..., outcome] + agent.settings.gamma * future)
        fallback = np.where(dynamics.action_counts == 0, agent.v, -np.inf)
        return np.where(get_action_mask(dynamics), q, fallback[:, None])

    def read_details(self, step: Step, terms: UpdateTerms) -> UpdateDetails:
        return UpdateDetails(update_count=self.counts.item(CHANGED_STATES))

    def record_change(self, change: float) -> None:
        """Count one sweep, whose largest change was `change`."""
        if self.counts[K] == MAX_POINTS * self.counts[STRIDE]:
            self.changes[: MAX_POINTS // 2] = self.changes[:MAX_POINTS:2]
            self.counts[STRIDE] *= 2
        point, remainder = divmod(self.counts[K], self.counts[STRIDE])
        self.changes[-1 if remainder else point] = self.changes[-1] = change
        self.counts[[K, SINCE_IMPROVEMENT]] += 1

    def get_curve(self) -> tuple[IntArray, FloatArray]:
        """Return the sampled values of k, ending with the latest, and the largest change at each."""
        ks = np.arange(1, self.counts[K], self.counts[STRIDE])
        if not self.counts[K]:
            return ks, np.zeros(0)
        return np.append(ks, self.counts[K]), np.append(self.changes[: len(ks)], self.changes[-1])


class ValueIterationProgress(PlannerProgress):
    takes_max = True


class PolicyIterationProgress(PlannerProgress):
    overlay = "turned"
    reset_settings = ("policy",)


def _record_metrics(dynamics: Dynamics, agent: Agent, log: EpisodeLog, point: int) -> None:
    if point < len(log.errors):
        log.errors[point] = np.sqrt(np.nanmean((agent.v - log.exact) ** 2))
    if (slot := log.slots[point]) >= 0:
        q = agent.memory.compute_q(agent, dynamics)
        log.tables[slot] = get_near_max_mask(q) if agent.memory.takes_max else agent.policy


def _make_spec(
    name: str, label: str, hint: str, planner: Planner, formula: Formula, **fields: Any
) -> Algorithm:
    def run_sweeps(
        dynamics: Dynamics, agent: Agent, log: EpisodeLog, now: RunCounters, last_step: int, last_episode: int
    ) -> LoopResult:
        """A `Loop` whose steps are sweeps or improvements, and which has no episodes."""
        for index in range(now.steps, max(last_step, now.steps + 1)):
            state, action, reward, terms = planner(dynamics, agent)
            if index < len(log.cumulative):
                log.cumulative[index] = now.total_return + now.episode_return
                _record_metrics(dynamics, agent, log, index)
        step = Step(state, action, reward, state, False, False, NO_ACTION, 1.0, 0.0, index)
        return now._replace(steps=index + 1), (step, GREEDY, 0, terms)

    return Algorithm(name, label, hint, planner, formula, **fields)._replace(
        group="Planning",
        has_agent=False,
        has_v=True,
        ignored_settings=(*ALPHA_SETTINGS, *EXPLORATION_SETTINGS, "seed"),
        make_python_loop=lambda _: run_sweeps,
        estimate_cost=lambda _: 10_000,
    )


def _make_formula(template: str, *extra_words: tuple[str, str]) -> Formula:
    outcomes = "Σ p", "over the move's outcomes, each weighted by its chance"
    return NEXT_V._replace(template=template + " Σ p [{r} + γ {next}]", extra_words=(*extra_words, outcomes))


_MEAN_BACKUP = _make_formula("{q} ← Σ π", ("Σ π", "over the policy's moves, each weighted by its chance"))
_IMPROVEMENT = _make_formula("π ← argmax", ("π", "the policy"), ("argmax", "the best moves"))
SPECS = (
    _make_spec(
        "value-iteration",
        "Value iteration",
        "Knows the world's rules, and gives every cell the value of its best move, again and again",
        step_value_iteration,
        _make_formula("{q} ← max", ("max", "for the best move")),
        memory=ValueIterationProgress,
    ),
    _make_spec(
        "policy-evaluation",
        "Policy evaluation",
        "Knows the world's rules, and works out what each cell is worth under a fixed policy",
        step_policy_evaluation,
        _MEAN_BACKUP,
        policy=PolicyKind.FIXED,
        settings=("policy",),
        memory=PlannerProgress,
    ),
    _make_spec(
        "policy-iteration",
        "Policy iteration",
        "Evaluates a policy, turns its arrows toward the best values, and repeats",
        step_policy_iteration,
        _MEAN_BACKUP,
        other_formulas={UpdateKind.IMPROVEMENT: _IMPROVEMENT},
        policy=PolicyKind.IMPROVED,
        settings=("policy", "evaluation_sweeps"),
        memory=PolicyIterationProgress,
    ),
)
