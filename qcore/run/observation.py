"""Validate stated transitions against a learner's world and algorithm."""

from collections.abc import Mapping
from contextlib import nullcontext
from itertools import zip_longest
from typing import Any

from qcore.env.cells import WALL
from qcore.env.world import ACTIONS, Action, Position, World
from qcore.formats.transition_text import Transition, parse_action
from qcore.run.learner import Learner
from qcore.validation import (
    MAX_REWARD,
    InputError,
    format_mismatch,
    is_list,
    prefix_errors,
    validate_boolean,
    validate_integer,
    validate_number,
)


def resolve_transitions(learner: Learner, transitions: Mapping[int, Transition]) -> list[Transition]:
    """Return `transitions`, which are keyed by line number or 0, validated and with defaults filled in.

    Raises:
        InputError: A transition is invalid, or the algorithm cannot learn from the sequence.
    """
    if not learner.algorithm.has_agent:
        label = learner.algorithm.label
        raise InputError(f"{label} uses the world's rules, not transitions. Choose an algorithm that learns.")
    resolved = []
    current = learner.now.state if learner.now.length else None  # None between two episodes
    for (number, transition), following in zip_longest(transitions.items(), list(transitions.values())[1:]):
        with prefix_errors(f"line {number}") if number else nullcontext():
            transition, current = _resolve_transition(learner, transition, following, current)
        resolved.append(transition)
    return resolved


def _resolve_transition(
    learner: Learner, raw: Transition, following: Transition | None, current: int | None
) -> tuple[Transition, int | None]:
    """Return the resolved transition, and the state from which its episode continues, if it does."""
    world, space, action_counts = learner.world, learner.world.state_space, learner.dynamics.action_counts
    layer = space.get_layer(current or 0) if raw.layer is None else raw.layer
    position, state = _validate_state(world, "state", raw.state, layer)
    action = _validate_action(learner, "action", raw.action, state)
    reward = validate_number("The reward", raw.reward, -MAX_REWARD, MAX_REWARD)
    _validate_sequence(learner, state, current)

    if raw.next_state is None and not (raw.terminated or action == Action.EXIT):
        raise InputError("The next cell is missing. Only a move that ends the episode needs none.")
    intended = space.decode_state(learner.dynamics.next_state[state, action, 0])
    next_position = intended if raw.next_state is None else raw.next_state
    (row, column), _ = _validate_state(world, "next_state", next_position, layer)
    label = world.map[row][column]
    collected = 1 << world.pickups.index(label) if label in world.pickups else 0
    next_layer = layer | collected if raw.next_layer is None else raw.next_layer
    next_position, next_state = _validate_state(world, "next_state", next_position, next_layer)
    is_end = action == Action.EXIT if world.pay == "leave" else world.legend[label].ends
    terminated = is_end if raw.terminated is None else validate_boolean("terminated", raw.terminated)
    if not (terminated or is_end or action_counts[next_state]):
        raise InputError(
            f"The agent never stays at {_describe_state(world, next_state)}. Give where it ends up."
        )

    next_action: str | None = (
        None if raw.next_action is None else parse_action("next_action", raw.next_action)
    )
    if terminated or not learner.needs_next_action:
        next_action = None
    else:
        if following and following.state == next_position:
            next_action = next_action or following.action
        if not (next_action := next_action or (Action.EXIT if action_counts[next_state] == 1 else None)):
            raise InputError(f"{learner.algorithm.label} also needs the next move, its next_action.")
        next_action = _validate_action(learner, "next_action", next_action, next_state)
    layers = space.get_layer(state), space.get_layer(next_state)
    resolved = Transition(position, action, reward, next_position, terminated, next_action, *layers)
    return resolved, next_state if action_counts[next_state] and not terminated else None


def _validate_state(world: World, name: str, cell: Any, layer: Any) -> tuple[Position, int]:
    """Return the position `cell` as built-in integers, and the index of its state in `layer`."""
    space = world.state_space
    if not (is_list(cell) and len(cell) == 2):
        raise InputError(format_mismatch(name, "(row, column)", cell))
    row, column = (validate_integer(f"Each number of {name}", number) for number in cell)
    layer = validate_integer("layer", layer, space.layer_count - 1)
    if row >= space.rows or column >= space.columns:
        size = f"{space.rows:,} × {space.columns:,}"
        raise InputError(f"Row {row + 1:,}, column {column + 1:,} is outside this {size} world.")
    if world.resolve_label(world.map[row][column], layer) == WALL:
        raise InputError(f"There is a wall at {world.describe_state((row, column), layer)}.")
    return (row, column), space.encode_state((row, column), layer)


def _validate_action(learner: Learner, name: str, value: object, state: int) -> Action:
    action, count = parse_action(name, value), learner.dynamics.action_counts[state]
    if action not in (choices := (Action.EXIT,) if count == 1 else ACTIONS[:count]):
        remedy = f"Choose from {', '.join(choices)}." if choices else "The agent never stands there."
        raise InputError(f"There is no move {action!r} at {_describe_state(learner.world, state)}. {remedy}")
    return action


def _validate_sequence(learner: Learner, state: int, current: int | None) -> None:
    """Raise InputError if the algorithm sums consecutive rewards, and `state` does not follow `current`."""
    algorithm, n_steps = learner.algorithm, learner.agent.settings.n_steps
    if algorithm.bootstraps and not (algorithm.uses("n_steps") and n_steps > 1):
        return
    need = f"{n_steps} steps in a row" if algorithm.bootstraps else "whole episodes"
    if current is not None and state != current:
        remedy = f"continue the episode from {_describe_state(learner.world, current)}"
    elif current is None and not algorithm.bootstraps and state not in learner.dynamics.starts:
        remedy = f"begin one at a start, such as {_describe_state(learner.world, learner.dynamics.starts[0])}"
    else:
        return
    raise InputError(f"{algorithm.label} learns from {need}, so this transition must {remedy}.")


def _describe_state(world: World, state: int) -> str:
    return world.describe_state(world.state_space.decode_state(state), world.state_space.get_layer(state))
