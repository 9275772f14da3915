"""The keyframes by which the browser animates the agent from one frame to the next."""

from typing import Any

import numpy as np

from qcore import Run
from qcore.env import ACTION_OFFSETS, FloatArray, IntArray, Position
from qcore.kernels import register_jitable

BOUNCE_DISTANCE = 0.25  # of a cell: how far the agent leans into a wall before it bounces back
MAX_SPEED = 60  # cells per second; more could not be seen


def build_static_motion(position: Position) -> dict[str, Any]:
    return {"stops": [(*position, 1000)], "seconds": 0}


def build_motion(run: Run, steps: int, seconds: float, *, restart: bool = True) -> dict[str, Any]:
    """Animate the latest `steps` that fit in `seconds`. `restart` adds a jump or reset that followed."""
    transitions = np.array(run.get_trail(count_animated_steps(steps, seconds)), np.int64)
    update = run.last_update if len(transitions) <= 1 else None  # only a single step bounces off a wall
    if update and update.observed and steps and seconds:  # it is not in the trail
        encode_state = run.world.state_space.encode_state
        transitions = np.array([(encode_state(update.state), encode_state(update.landing))], np.int64)
    if not len(transitions):
        return build_static_motion(run.state)
    keyframes = np.zeros((2 * len(transitions) + 2, 3))
    direction = update.went.__index__() if update and not update.terminated else -1
    final_state = run.now.state if restart else transitions.item(-1, 1)
    views: Any = keyframes.data, transitions.data  # the interpreter indexes these three times as fast
    count = write_keyframes(views[0], views[1], direction, final_state, run.world.shape)
    stops = list(map(tuple, keyframes[:count].tolist()))
    return {"stops": stops, "seconds": round(seconds, 3), "step": run.steps}


@register_jitable
def count_animated_steps(steps: int, seconds: float) -> int:
    return min(steps, max(1, round(seconds * MAX_SPEED))) if seconds else 0


@register_jitable
def write_keyframes(
    keyframes: FloatArray, transitions: IntArray, direction: int, final_state: int, shape: Position
) -> int:
    """Write (row, column, time in thousandths of the duration) entries, and return their count.

    Args:
        keyframes: The output, with room for two entries for each transition and two more.
        transitions: The (state, landing state) pairs to animate.
        direction: The direction of the last transition, or −1 if it terminated the episode.
        final_state: The agent's state afterwards, which a jump or a new episode changes.
        shape: The numbers of rows and of columns.
    """
    count, state, total = 0, -1, len(transitions)
    for index in range(total):
        if transitions[index, 0] != state:
            count = _append_keyframe(keyframes, count, transitions[index, 0], shape, 1000 * index // total)
        state = transitions[index, 1]
        if total == 1 and state == transitions[0, 0] and direction >= 0:
            count = _append_keyframe(keyframes, count, state, shape, 500)
            for axis in range(2):
                keyframes[count - 1, axis] += BOUNCE_DISTANCE * ACTION_OFFSETS[direction][axis]
        count = _append_keyframe(keyframes, count, state, shape, 1000 * (index + 1) // total)
    return count if state == final_state else _append_keyframe(keyframes, count, final_state, shape, 1000)


@register_jitable
def _append_keyframe(keyframes: FloatArray, count: int, state: int, shape: Position, time: int) -> int:
    keyframes[count, 0], keyframes[count, 1] = state // shape[1] % shape[0], state % shape[1]
    keyframes[count, 2] = time
    return count + 1
