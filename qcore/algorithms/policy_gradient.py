"""Policy gradients over a softmax of preferences H. Both rules omit the book's factor γᵗ."""

import math
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from qcore.algorithms.formula import NEXT_V, RETURN_V
from qcore.algorithms.n_step import UPDATE_COUNT, make_waiting_terms, pop_oldest, update_estimate
from qcore.algorithms.spec import PolicyKind
from qcore.algorithms.td_prediction import EpisodeBuffer, collect_returns, make_v_learner
from qcore.env.dynamics import FloatArray
from qcore.env.world import World
from qcore.kernels.jit import register_jitable
from qcore.learning.agent import BOOTSTRAP, NO_ACTION, RETURN, Agent, Memory, Step, UpdateDetails, UpdateTerms
from qcore.learning.policy import compute_alpha, count_visits, get_max_q


@register_jitable
def update_actor_critic(agent: Agent, step: Step) -> UpdateTerms:
    """Update the critic V by TD(0), and the actor by the TD error δ  (§13.5)"""
    old, alpha = agent.v[step.state], compute_alpha(agent, count_visits(agent, step.state), step.alpha)
    future = 0.0 if step.terminated else agent.v[step.next_state]
    target = step.reward + agent.settings.gamma * future
    new = agent.v[step.state] = old + alpha * (target - old)
    _update_actor(agent, step.state, step.action, target - old)
    return UpdateTerms(old, future, target, alpha, new, BOOTSTRAP)


@register_jitable
def update_reinforce(agent: Agent, step: Step) -> UpdateTerms:
    """At the end of an episode, update the baseline V and the actor by δ = G − V  (§13.4)"""
    terms = make_waiting_terms(agent.v[step.state])
    due_count, future = collect_returns(agent, step)
    agent.memory.counters[UPDATE_COUNT] = due_count
    for _ in range(due_count):
        state, action, g = pop_oldest(agent.memory)
        old, alpha, new = update_estimate(agent, state, NO_ACTION, g, step.alpha)
        _update_actor(agent, state, action, g - old)
        terms = UpdateTerms(old, future, g, alpha, new, RETURN)
    return terms


@register_jitable
def _update_actor(agent: Agent, state: int, taken: int, delta: float) -> None:
    """H ← H + α δ ∇ln π. For a softmax, the gradient is 1 − π for `taken` and −π for the other actions."""
    h, pi, action_count = agent.preferences, agent.policy, agent.policy.shape[1]
    details = agent.memory.details
    details[0], details[2] = h[state, taken], pi[state, taken]
    for action in range(action_count):
        h[state, action] += agent.settings.actor_alpha * delta * ((action == taken) - pi[state, action])

    maximum, total = get_max_q(h, state), 0.0  # subtracting the maximum prevents overflow
    for action in range(action_count):
        pi[state, action] = math.exp(h[state, action] - maximum)
        total += pi[state, action]
    for action in range(action_count):
        pi[state, action] /= total
    details[1], details[3] = h[state, taken], pi[state, taken]


def _read_actor_details(details: FloatArray, update_count: int) -> UpdateDetails:
    old_h, new_h, old_pi, new_pi = details.tolist()
    return UpdateDetails(update_count=update_count, preference=(old_h, new_h), probability=(old_pi, new_pi))


class ActorArrays(NamedTuple):
    details: FloatArray  # the latest action's old and new preference, then its old and new probability


class ActorMemory(ActorArrays, Memory):
    @classmethod
    def create_initial(cls, agent: Agent, world: World) -> Self:
        return cls(np.zeros(4))

    def read_details(self, step: Step, terms: UpdateTerms) -> UpdateDetails:
        return _read_actor_details(self.details, 1)


class ReinforceBuffer(EpisodeBuffer):
    def read_details(self, step: Step, terms: UpdateTerms) -> UpdateDetails:
        count = self.counters.item(UPDATE_COUNT)
        return _read_actor_details(self.details, count) if count else UpdateDetails()


_CRITIC = NEXT_V._replace(
    second_line="H ← H + αₕ δ (1 − π) for this move, and H ← H − αₕ δ π for the others",
    extra_words=(
        ("H", "the preference for the move; its softmax is the policy"),
        ("αₕ", "the actor's learning rate"),
        ("δ", "the surprise: what is in the square brackets"),
        ("π", "the chance of the move"),
    ),
    effect="The chance of that move went {probability_change}.",
)
_make_policy_learner = partial(
    make_v_learner,
    group="Policy gradient",
    policy=PolicyKind.LEARNED,
    settings=("actor_alpha",),
    estimate_cost=lambda _: 4,
)
SPECS = (
    _make_policy_learner(
        "reinforce",
        "REINFORCE",
        "Learns the chance of each move directly, from how each episode turned out",
        update_reinforce,
        _CRITIC._replace(next=RETURN_V.next, template=RETURN_V.template, next_words=RETURN_V.next_words),
        bootstraps=False,
        memory=ReinforceBuffer,
    ),
    _make_policy_learner(
        "actor-critic",
        "Actor-critic",
        "An actor learns the chance of each move, from a critic's surprise at every step",
        update_actor_critic,
        _CRITIC,
        memory=ActorMemory,
    ),
)
