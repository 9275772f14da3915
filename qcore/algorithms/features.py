"""The feature sets of linear Q-learning."""

from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from qcore.env.dynamics import BoolArray, FloatArray, UIntArray, get_dynamics
from qcore.env.world import ACTIONS, World

TILE_SIZE = 3  # cells along a tile's side, and also the number of tilings


class Features(NamedTuple):
    """The non-zero features of each state–action pair, in read-only arrays."""

    names: tuple[str, ...]  # [weight]
    indices: UIntArray  # [state, action, slot] weight indices
    values: FloatArray  # [state, action, slot] feature values
    unit_weights: FloatArray  # [weight] weights that give every pair the value 1


@lru_cache(maxsize=8)
def get_features(world: World, name: str) -> Features:
    builders = {"hand-made": _build_hand_made, "tiles": _build_tiles, "table": _build_one_hot}
    features = _build_one_hot(world, by_cell=True) if name == "cells" else builders[name](world)
    indices, values = features.indices.astype(np.uint32, order="C"), np.ascontiguousarray(features.values)
    indices.flags.writeable = values.flags.writeable = False
    return features._replace(indices=indices, values=values)


def _build_hand_made(world: World) -> Features:
    """Return a bias and four features of the action's intended landing cell, and two for any pick-ups."""
    space, (goal, pit, pickup) = world.state_space, _classify_states(world)
    states = np.arange(space.state_count)[:, None]
    intended = get_dynamics(world).landing[..., 0]
    landing = space.move_states(states, *(axis[intended] for axis in space.get_coordinates()))  # same layer
    is_blocked = landing == states
    by_name = {
        "bias": np.ones(landing.shape),
        "distance to a goal": _compute_distances(goal, world)[landing],
        "goal ahead": goal[landing],
        "pit ahead": pit[landing],
        "wall ahead": is_blocked & ~(goal | pit)[landing],
    }
    if world.pickups:
        by_name["distance to a pick-up"] = _compute_distances(pickup, world)[landing]
        by_name["pick-up ahead"] = pickup[landing]
    values = np.stack(list(by_name.values()), axis=-1)
    indices = np.broadcast_to(np.arange(len(by_name), dtype=np.uint32), values.shape)
    return Features(tuple(by_name), indices, values, np.eye(len(by_name))[0])


def _classify_states(world: World) -> tuple[BoolArray, BoolArray, BoolArray]:
    """Return [state] masks of goals (a positive reward, or G), pits (other terminal or costly cells)
    and uncollected pick-ups, which are neither."""
    rewards = {label: 0 if cell.once else sum(cell.reward or [0]) for label, cell in world.legend.items()}
    labels, layer_count = [label for row in world.map for label in row], world.state_space.layer_count
    goal = np.array([rewards[label] > 0 or (label == "G" and world.legend[label].ends) for label in labels])
    pit = ~goal & np.array([rewards[label] < 0 or world.legend[label].ends for label in labels])
    remaining = [set(world.pickups) - set(world.list_collected(layer)) for layer in range(layer_count)]
    pickup = np.array([label in uncollected for uncollected in remaining for label in labels])
    return np.tile(goal, layer_count), np.tile(pit, layer_count), pickup


def _compute_distances(targets: BoolArray, world: World) -> FloatArray:
    """Return the Manhattan distance to the layer's nearest of `targets`, or 0 if it has none, as [state].

    It ignores walls, and is scaled to [0, 1].
    """
    distances = np.where(targets, 0.0, np.inf).reshape(-1, *world.shape)
    for layer in distances:
        for view in layer, layer[::-1], layer.T, layer.T[::-1]:  # from each side of the grid in turn
            offset = np.arange(len(view))[:, None]
            view[:] = np.minimum.accumulate(view - offset) + offset
    distances[np.isinf(distances)] = 0.0
    return distances.ravel() / max(float(distances.max()), 1.0)


def _build_tiles(world: World) -> Features:
    """Return `TILE_SIZE` tilings, offset diagonally by one cell each. Q is the mean of the active tiles."""
    (rows, columns), actions = world.shape, ACTIONS[: world.moves]
    row, column = world.state_space.get_coordinates()
    layer = np.arange(len(row)) // world.state_space.cell_count
    # Each layer has tiles of its own. Those of layer 0 keep their names when an edit adds a pick-up.
    suffixes = ["", *(f", {world.describe_layer(index)}" for index in range(1, layer[-1] + 1))]
    names: list[str] = []
    indices = []
    for shift in range(TILE_SIZE):
        tops, lefts = range(-shift, rows, TILE_SIZE), range(-shift, columns, TILE_SIZE)
        tile = (layer * len(tops) + (row + shift) // TILE_SIZE) * len(lefts) + (column + shift) // TILE_SIZE
        indices.append(len(names) + tile[:, None] * len(actions) + np.arange(len(actions)))
        names += [
            f"{action} in rows {_format_span(top, rows)}, columns {_format_span(left, columns)}{suffix} "
            f"(tiling {shift + 1})"
            for suffix, top, left, action in product(suffixes, tops, lefts, actions)
        ]
    stacked = np.stack(indices, axis=-1)
    return Features(tuple(names), stacked, np.full(stacked.shape, 1 / TILE_SIZE), np.ones(len(names)))


def _format_span(first: int, size: int) -> str:
    return f"{max(first, 0) + 1}–{min(first + TILE_SIZE, size)}"


def _build_one_hot(world: World, by_cell: bool = False) -> Features:
    """Return one feature for each state–action pair, so that the weights are a Q-table.

    With `by_cell`, all layers share the features of a cell, so the agent cannot observe its pick-ups.
    """
    space, exits = world.state_space, get_dynamics(world).action_counts == 1
    if by_cell:
        locations = [f"row {row + 1}, column {column + 1}" for row, column in np.ndindex(world.shape)]
    else:
        states = range(space.state_count)
        locations = [world.describe_state(space.decode_state(s), space.get_layer(s)) for s in states]
    names = tuple(
        f"{'exit' if exits[state] else action} at {location}"
        for state, location in enumerate(locations)
        for action in ACTIONS[: world.moves]
    )
    indices = np.arange(space.state_count * world.moves).reshape(-1, world.moves, 1) % len(names)
    return Features(names, indices.astype(np.uint32), np.ones(indices.shape), np.ones(len(names)))
