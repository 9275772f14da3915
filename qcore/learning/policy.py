"""Action selection: greedy with uniform tie-breaking, ε-greedy, softmax, and sampling from a policy table."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from qcore.env.dynamics import BoolArray, FloatArray
from qcore.kernels.hints import is_unlikely
from qcore.kernels.jit import register_jitable, to_unsigned
from qcore.learning.agent import Agent

GREEDY, TIE, EXPLORED, DRIVEN, SAMPLED, OBSERVED = range(6)  # how an action was selected

# PICK_TABLE[bit set, slot] is a member of the set. 840 is divisible by 1 to 8, so every member has equally
# many slots. The look-up avoids unpredictable branches.
PICK_SLOTS = 840
_ACTION_SETS = [[action for action in range(8) if bits >> action & 1] or [0] for bits in range(256)]
PICK_TABLE = np.array(
    [np.tile(action_bits, PICK_SLOTS // len(action_bits)) for action_bits in _ACTION_SETS], np.uint8
)


def get_greedy_mask(q: FloatArray) -> BoolArray:
    """Return [..., action]: whether the value is the maximum. NaN marks an unavailable action."""
    return np.asarray(q == np.fmax.reduce(q, axis=-1, keepdims=True))


@register_jitable
def get_max_q(q: FloatArray, state: int) -> float:
    """Return the maximum of `q[state]`, unrolled for speed."""
    best: float = max(max(q[state, 0], q[state, 1]), max(q[state, 2], q[state, 3]))
    if q.shape[1] == 8:
        best = max(best, q[state, 4], q[state, 5], q[state, 6], q[state, 7])
    return best


@register_jitable
def get_greedy_bits(q: FloatArray, state: int) -> int:
    """Return the greedy actions in `state` as a bit set, unrolled for speed."""
    best = get_max_q(q, state)
    action_bits = (q[state, 0] == best) + 2 * (q[state, 1] == best)
    action_bits |= 4 * (q[state, 2] == best) + 8 * (q[state, 3] == best)
    for action in range(4, q.shape[1]):
        action_bits |= (q[state, action] == best) << action
    return int(action_bits)


@register_jitable
def pick_action(action_bits: int, uniform: float) -> int:
    """Return a uniformly random member of `action_bits`, given `uniform` in [0, 1)."""
    return int(PICK_TABLE[to_unsigned(action_bits), to_unsigned(int(uniform * PICK_SLOTS))])


@register_jitable
def pick_by_low_bits(action_bits: int, uniform: float) -> int:
    """Like `pick_action`, but from the low bits of `uniform`, which are independent of `uniform < ε`.

    Stored links depend on exactly these bits.
    """
    low_bits = int(uniform * 2.0**53) & 0xFFFFFFFF
    return int(PICK_TABLE[to_unsigned(action_bits), low_bits * PICK_SLOTS >> 32])


@register_jitable
def get_action_bits(agent: Agent, state: int) -> int:
    """Return the available actions in `state` as a bit set."""
    action_bits: int = (1 << agent.action_counts[state]) - 1
    return action_bits


@register_jitable
def select_action(agent: Agent, state: int, epsilon: float) -> tuple[int, int]:
    """Return an ε-greedy or softmax action, and how it was selected."""
    uniform = agent.rng.random()
    if is_unlikely(agent.settings.softmax):
        return sample_softmax(agent, state, uniform)
    if uniform < compute_epsilon(agent, state, epsilon):
        return pick_by_low_bits(get_action_bits(agent, state), uniform), EXPLORED
    best = get_greedy_bits(agent.q, state)
    is_tie = best & (best - 1)
    return pick_by_low_bits(best, uniform), TIE if is_tie else GREEDY


@register_jitable
def compute_epsilon(agent: Agent, state: int, epsilon: float) -> float:
    """Return ε/nʷ for the nth visit to `state`."""
    if is_unlikely(agent.settings.epsilon_power != 0.0):
        return epsilon / math.pow(1 + count_visits(agent, state), agent.settings.epsilon_power)
    return epsilon


@register_jitable
def count_visits(agent: Agent, state: int) -> int:
    visits = 0
    for action in range(agent.q.shape[1]):
        visits += agent.visits[state, action]
    return visits


@register_jitable
def compute_alpha(agent: Agent, update_count: int, alpha: float) -> float:
    """Return α/nʷ for the nth update of a value."""
    power = agent.settings.alpha_power
    return alpha / math.pow(update_count, power) if is_unlikely(power != 0.0) else alpha


@register_jitable
def compute_weight(agent: Agent, state: int, action: int, best: float) -> float:
    """Return e^((Q − best)/temperature), which cannot overflow."""
    gap = best - agent.q[state, action]
    if gap == 0.0:
        return 1.0
    temperature = agent.settings.temperature
    return math.exp(-gap / temperature) if temperature > 0.0 else 0.0


@register_jitable
def sample_softmax(agent: Agent, state: int, uniform: float) -> tuple[int, int]:
    best = get_max_q(agent.q, state)
    total = 0.0
    for action in range(agent.action_counts[state]):
        total += compute_weight(agent, state, action, best)
    choice, cumulative = 0, compute_weight(agent, state, 0, best)
    while cumulative <= uniform * total and choice + 1 < agent.action_counts[state]:
        choice += 1
        cumulative += compute_weight(agent, state, choice, best)
    return choice, GREEDY if agent.q[state, choice] == best else EXPLORED


@register_jitable
def compute_expected_q(agent: Agent, state: int, epsilon: float) -> float:
    """Return the expectation of Q(state, ·) under the policy of `select_action`."""
    best = get_max_q(agent.q, state)
    if agent.action_counts[state] == 1:
        return best
    total = weights = 0.0
    for action in range(agent.q.shape[1]):
        weight = compute_weight(agent, state, action, best) if agent.settings.softmax else 1.0
        total += weight * agent.q[state, action]
        weights += weight
    if agent.settings.softmax:
        return total / weights
    epsilon = compute_epsilon(agent, state, epsilon)
    mean: float = total / agent.q.shape[1]
    return (1.0 - epsilon) * best + epsilon * mean


@register_jitable
def compute_probability(agent: Agent, state: int, action: int, epsilon: float) -> float:
    """Return the probability that `select_action` returns `action`."""
    best, total, count = get_max_q(agent.q, state), 0.0, agent.action_counts[state]
    if agent.settings.softmax:
        for other in range(count):
            total += compute_weight(agent, state, other, best)
        return compute_weight(agent, state, action, best) / total
    for other in range(count):
        total += 1.0 if agent.q[state, other] == best else 0.0
    epsilon = compute_epsilon(agent, state, epsilon)
    return float(epsilon / count + ((1.0 - epsilon) / total if agent.q[state, action] == best else 0.0))


def compute_policy(agent: Agent, q: FloatArray, epsilon: float) -> FloatArray:
    """Return the action probabilities of `select_action` as [state, action]."""
    settings = agent.settings
    if settings.softmax and settings.temperature:
        return compute_softmax(q, settings.temperature)
    visit_count = 1 + agent.visits.sum(axis=1, keepdims=True)
    epsilons = 0.0 if settings.softmax else epsilon / visit_count**settings.epsilon_power
    greedy, uniform = normalize_mask(get_greedy_mask(q)), normalize_mask(q > -np.inf)
    return np.asarray((1 - epsilons) * greedy + epsilons * uniform)


def compute_softmax(table: FloatArray, temperature: float = 1.0) -> FloatArray:
    with np.errstate(over="ignore"):  # at a tiny temperature, a gap overflows to −∞, whose weight is 0
        weights: FloatArray = np.exp((table - table.max(axis=1, keepdims=True)) / temperature)
    weights /= weights.sum(axis=1, keepdims=True)
    return weights


def normalize_mask(mask: BoolArray) -> FloatArray:
    """Return the uniform distribution over the true entries of `mask` [..., action]."""
    return np.asarray(mask / np.maximum(mask.sum(axis=-1, keepdims=True), 1))


@register_jitable
def sample_policy(agent: Agent, state: int, epsilon: float) -> tuple[int, int]:
    """Sample an action from `agent.policy`. `epsilon` is ignored."""
    uniform, cumulative, choice = agent.rng.random(), 0.0, 0
    for action in range(agent.policy.shape[1] - 1):
        cumulative += agent.policy[state, action]
        choice += cumulative <= uniform
    return choice, SAMPLED


@register_jitable
def _skip_refresh(agent: Agent) -> None:
    pass


@register_jitable
def _skip_preparation(agent: Agent, step_index: int, alpha: float) -> bool:
    return True


class Behavior(NamedTuple):
    """How the loop selects actions, and which tables its metrics read."""

    select_action: Callable[[Agent, int, float], tuple[int, int]]
    reads_q: bool = True  # otherwise values come from `agent.v`, and action ranks from `agent.policy`
    refresh_q: Callable[[Agent], None] = _skip_refresh  # called before the metrics read all of `agent.q`
    prepare_step: Callable[[Agent, int, float], bool] = _skip_preparation  # False disables preselection


EPSILON_GREEDY = Behavior(select_action)
POLICY_BEHAVIOR = Behavior(sample_policy, reads_q=False)
