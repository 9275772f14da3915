"""The kernels that pace, draw and judge a run without Python. static/export/standalone.js calls them.

They apply the page's own functions to one cell at a time, where the page applies them to whole arrays.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gridq.drawing.cells import ByteArray, compute_shades
from gridq.drawing.fields import MIN_ARROW_PROBABILITY, classify_action
from gridq.drawing.grid import round_limit
from gridq.drawing.motion import count_animated_steps, write_keyframes
from gridq.drawing.theme import UNVISITED_SHADE
from gridq.session.rate_controller import SEARCHING, SLOW_RATE, compute_auto_rate, compute_tween_seconds
from gridq.text.numbers import select_compact_format
from qcore.env import BoolArray, FloatArray, IntArray, Position
from qcore.kernels import register_jitable
from qcore.run import UpdateKind
from qcore.verdict import ACCURACY_TOLERANCE

NO_LABEL = 255
DIVERGED_KINDS = tuple(map(list(UpdateKind).index, (UpdateKind.DIVERGED, UpdateKind.HALTED)))
# Findings: indices into the list of verdicts that `prepare_widget` stores.
UNKNOWN, DIVERGED, UNREWARDED, LOOPS, MAY_LOOP, TIED, SUBOPTIMAL, OPTIMAL, OPTIMAL_FROM_START = range(9)
EXACT_VALUES, SMALL_ERROR, LARGE_ERROR = range(9, 12)


class Playback(NamedTuple):
    """The variables that persist between calls. A kernel's results are assigned to them by name."""

    rate: float = SLOW_RATE
    carry: float = 0.0
    tween_seconds: float = 0.0
    paced_count: int = 0  # `updated_count` at the previous `take_due_steps`
    updated_count: int = 0  # states whose value differs from q0
    phase: int = SEARCHING
    limit: float = 0.0  # of the color scale
    drawn_steps: int = 0


class Tables(NamedTuple):
    """The learner's arrays, which the learning kernel shares."""

    estimates: FloatArray  # [state, action] Q, or [state, 1] V
    ranks: FloatArray  # [state, action] Q, or the policy; the greedy actions have the highest rank
    policy: FloatArray  # [state, action] if arrows show probabilities, and otherwise empty
    visits: IntArray
    trail: Any


class Terrain(NamedTuple):
    shape: Position
    shades: ByteArray  # [state]
    is_exit: BoolArray  # [state] it gets no arrow
    is_scaled: BoolArray  # [state] the color scale is fitted to it


class Reference(NamedTuple):
    """The exact solution, which holds only while the settings that it depends on are unchanged."""

    gamma: float
    is_on_policy: bool
    epsilon: float
    epsilon_power: float
    peak: float  # the largest absolute value that the color scale covers
    is_predictor: bool  # values are judged, instead of a policy
    values: FloatArray  # [state] empty if no values can be judged
    best: ByteArray  # [state] the optimal actions as a bit set; empty if no policy can be judged
    should_end: bool  # a greedy policy that never terminates is said to loop
    has_step_costs: bool  # every transition that does not terminate has a negative reward
    is_rewarded: BoolArray  # [state, action] trying it counts as finding a reward
    has_both_signs: bool  # rewards can cancel out
    phases: IntArray  # [finding]


class Canvas(NamedTuple):
    """The outputs of `draw_run`, and its scratch space."""

    values: FloatArray  # [state] NaN if it is unoccupiable
    greedy: ByteArray  # [state] a bit set
    shades: ByteArray  # [state]
    formats: ByteArray  # [state] an index into `COMPACT_FORMATS`, or NO_LABEL
    arrows: ByteArray  # [kind, state] bit sets
    chances: ByteArray  # [state, action]
    transitions: IntArray
    keyframes: FloatArray
    queue: IntArray  # [state]
    is_reached: BoolArray  # [state]


def take_due_steps(playback: Playback, seconds: float, speed: float, cell_count: int) -> tuple[Any, ...]:
    """Return the steps due after `seconds` at `speed`, or at auto speed if that is 0, and the new state."""
    new_count = playback.updated_count - playback.paced_count
    rate = speed or compute_auto_rate(playback.rate, seconds, playback.phase, new_count, cell_count)
    due = playback.carry + rate * seconds
    return int(due), rate, due - int(due), compute_tween_seconds(seconds, rate), playback.updated_count


def make_refresher(refresh_q: Callable[[Any], None]) -> Callable[[Any], int]:
    """Return a kernel that writes the Q-table of an algorithm that derives it from weights."""

    def refresh_table(agent: Any) -> int:
        refresh_q(agent)
        return 0

    return refresh_table


def draw_run(
    dynamics: Any,
    tables: Tables,
    settings: Any,
    now: Any,
    update_kind: int,
    playback: Playback,
    terrain: Terrain,
    reference: Reference,
    canvas: Canvas,
) -> tuple[Any, ...]:
    """Fill `canvas`. Return the keyframe count, the finding and its error, and the new state."""
    is_current = settings.gamma == reference.gamma and (
        not reference.is_on_policy
        or (now.epsilon == reference.epsilon and settings.epsilon_power == reference.epsilon_power)
    )
    peak, updated_count = reference.peak if is_current else 0.0, 0
    for state in range(len(canvas.values)):
        value = _read_state(dynamics, tables, canvas, state)
        updated_count += abs(value - settings.q0) > 0
        if terrain.is_scaled[state] and math.isfinite(value):
            peak = max(peak, abs(value))
    limit = round_limit(playback.limit, peak)
    for state in range(len(canvas.values)):
        _draw_state(dynamics.action_counts[state], tables, terrain, canvas, state, settings.q0, limit)

    finding, error = UNKNOWN, 0.0
    if update_kind in DIVERGED_KINDS:
        finding = DIVERGED
    elif is_current and len(reference.values):
        finding, error = _judge_values(reference.values, canvas.values)
    elif not (reference.is_predictor or _has_been_rewarded(tables, settings.q0, now, reference)):
        finding = UNREWARDED
    elif is_current and len(reference.best):
        finding = _judge_policy(dynamics, reference, canvas)
    phase = SEARCHING
    for state in dynamics.starts:
        if abs(canvas.values[state] - settings.q0) > 0:
            phase = reference.phases[finding]
    keyframe_count = _animate_agent(dynamics, tables.trail, now, playback, terrain.shape, canvas)
    return keyframe_count, finding, error, updated_count, phase, limit, now.steps


@register_jitable
def _read_state(dynamics: Any, tables: Tables, canvas: Canvas, state: int) -> float:
    """Write the value and the greedy actions of `state`, and return that value."""
    value, highest_rank, greedy = math.nan, -math.inf, 0
    for action in range(dynamics.action_counts[state]):
        estimate, rank = (
            tables.estimates[state, action % tables.estimates.shape[1]],
            tables.ranks[state, action],
        )
        value = value if value >= estimate else estimate
        if rank >= highest_rank:
            highest_rank, greedy = rank, (greedy if rank == highest_rank else 0) | 1 << action
    canvas.values[state], canvas.greedy[state] = value, greedy
    return value


@register_jitable
def _draw_state(
    action_count: int, tables: Tables, terrain: Terrain, canvas: Canvas, state: int, q0: float, limit: float
) -> None:
    value, greedy, is_known = canvas.values[state], canvas.greedy[state], False
    for action in range(action_count):
        estimate = tables.estimates[state, action % tables.estimates.shape[1]]
        is_known |= tables.visits[state, action] > 0 or estimate != q0
    background = UNVISITED_SHADE if action_count else terrain.shades[state]
    canvas.shades[state] = int(compute_shades(value, limit, False)) if is_known else background
    has_label = action_count > 0 and (is_known or value != 0)
    canvas.formats[state] = select_compact_format(value) if has_label else NO_LABEL

    for kind in range(len(canvas.arrows)):
        canvas.arrows[kind, state] = 0
    is_tied = greedy == (1 << tables.visits.shape[1]) - 1
    for action in range(action_count):
        flags = classify_action(greedy >> action & 1 > 0, is_tied, value == 0, is_known, action == 0)
        if len(tables.policy):
            canvas.chances[state, action] = int(255 * tables.policy[state, action] + 0.5)
            flags = tables.policy[state, action] >= MIN_ARROW_PROBABILITY, False, False
        for kind in range(len(canvas.arrows)):
            canvas.arrows[kind, state] |= (flags[kind] and not terrain.is_exit[state]) << action


@register_jitable
def _animate_agent(
    dynamics: Any, trail: Any, now: Any, playback: Playback, shape: Position, canvas: Canvas
) -> int:
    """Write the keyframes of the steps since the previous drawing, and return their count."""
    count = min(count_animated_steps(now.steps - playback.drawn_steps, playback.tween_seconds), len(trail))
    width, direction = dynamics.landing.shape[1], -1
    for index in range(count):
        packed = trail[(now.steps - count + index) % len(trail)]
        state, action, outcome = packed // width**2, packed // width % width, packed % width
        canvas.transitions[index, 0] = state
        canvas.transitions[index, 1] = dynamics.landing[state, action, outcome]
        direction = -1 if dynamics.terminated[state, action, outcome] else dynamics.direction[action, outcome]
    return write_keyframes(canvas.keyframes, canvas.transitions[:count], direction, now.state, shape)


@register_jitable
def _judge_values(exact_values: FloatArray, values: FloatArray) -> tuple[int, float]:
    squared_sum, count, largest = 0.0, 0, 0.0
    for state in range(len(values)):
        difference = values[state] - exact_values[state]
        if not math.isnan(difference):
            squared_sum, count = squared_sum + difference * difference, count + 1
            largest = max(largest, abs(exact_values[state]))
    error = math.sqrt(squared_sum / count)
    if error <= 1e-9 * largest:
        return EXACT_VALUES, error
    return SMALL_ERROR if error <= ACCURACY_TOLERANCE * (largest or 1.0) else LARGE_ERROR, error


@register_jitable
def _has_been_rewarded(tables: Tables, q0: float, now: Any, reference: Reference) -> bool:
    is_visited, width = False, tables.estimates.shape[1]
    for state in range(len(tables.visits)):
        for action in range(tables.visits.shape[1]):
            has_gained = tables.estimates[state, action % width] > max(0.0, q0)
            is_visited |= tables.visits[state, action] > 0 and (
                reference.is_rewarded[state, action] or has_gained
            )
    may_be_paid = reference.has_both_signs or now.total_return != 0 or now.episode_return != 0
    return bool(now.total_return > 0 or now.episode_return > 0 or (may_be_paid and is_visited))


@register_jitable
def _judge_policy(dynamics: Any, reference: Reference, canvas: Canvas) -> int:
    terminates = follow_actions(dynamics, canvas.greedy, canvas.queue, canvas.is_reached)
    is_best = is_global = is_tied = True
    for state in range(len(canvas.greedy)):
        if canvas.greedy[state] | reference.best[state] != reference.best[state]:
            is_best, is_global = is_best and not canvas.is_reached[state], False
    # At γ = 1, a cycle of optimal actions may never collect their value.
    has_cycle = reference.gamma == 1 and _can_get_trapped(dynamics, canvas.greedy, canvas.is_reached)
    if is_best:
        return UNKNOWN if has_cycle else OPTIMAL if is_global else OPTIMAL_FROM_START
    for state in dynamics.starts:
        is_tied &= canvas.greedy[state] == (1 << dynamics.landing.shape[1]) - 1
    if is_tied or (reference.should_end and not terminates):
        return TIED if is_tied else LOOPS
    return MAY_LOOP if has_cycle and reference.has_step_costs else SUBOPTIMAL


@register_jitable
def _can_get_trapped(dynamics: Any, action_bits: ByteArray, is_trapped: BoolArray) -> bool:
    """Unmark the states from which `action_bits` can terminate, and return whether any stays marked."""
    count, previous_count = len(is_trapped) + 1, -1
    while count != previous_count:
        count, previous_count = 0, count
        for state in range(len(is_trapped)):
            for action in range(dynamics.action_counts[state] if is_trapped[state] else 0):
                for outcome in range(len(dynamics.probability)):
                    if action_bits[state] >> action & 1 and dynamics.probability[outcome] > 0:
                        key = state, action, outcome
                        is_trapped[state] &= (
                            is_trapped[dynamics.next_state[key]] and not dynamics.terminated[key]
                        )
            count += is_trapped[state]
    return count > 0


@register_jitable
def follow_actions(dynamics: Any, action_bits: ByteArray, queue: IntArray, is_reached: BoolArray) -> bool:
    """Mark the states that `action_bits` can reach from a start, and return whether they can terminate."""
    for state in range(len(is_reached)):
        is_reached[state] = False
    count, terminates = 0, False
    for state in dynamics.starts:
        queue[count], is_reached[state], count = state, True, count + 1
    while count:
        state, count = queue[count - 1], count - 1
        for action in range(dynamics.action_counts[state]):
            for outcome in range(len(dynamics.probability)):
                if action_bits[state] >> action & 1 and dynamics.probability[outcome] > 0:
                    next_state = dynamics.next_state[state, action, outcome]
                    if dynamics.terminated[state, action, outcome]:
                        terminates = True
                    elif not is_reached[next_state]:
                        queue[count], is_reached[next_state], count = next_state, True, count + 1
    return terminates


def create_canvas(state_count: int, action_count: int, trail_length: int) -> Canvas:
    greedy, shades, formats = np.zeros((3, state_count), np.uint8)
    return Canvas(
        *(np.zeros(state_count), greedy, shades, formats),
        arrows=np.zeros((3, state_count), np.uint8),
        chances=np.zeros((state_count, action_count), np.uint8),
        transitions=np.zeros((trail_length, 2), np.int64),
        keyframes=np.zeros((2 * trail_length + 2, 3)),
        queue=np.zeros(state_count, np.int64),
        is_reached=np.zeros(state_count, bool),
    )
