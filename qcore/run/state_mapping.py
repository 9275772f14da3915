"""The correspondence between the states of a world and those of its edited version."""

import numpy as np

from qcore.env.dynamics import (
    IntArray,
    get_action_mask,
    get_dynamics,
)
from qcore.env.world import World
from qcore.learning.agent import StateMapping
from qcore.run.snapshot import Snapshot


def _map_layers(before: World, after: World, agent_layer: int) -> IntArray:
    """Return the layer in `after`, or −1, for each layer of `before`. Pick-ups correspond by label.

    A new pick-up is uncollected. Of two layers that differ by a removed one, that which agrees with
    `agent_layer` is kept.
    """
    collected = [set(before.list_collected(layer)) for layer in range(before.state_space.layer_count)]
    return np.array(
        [
            sum(1 << bit for bit, label in enumerate(after.pickups) if label in labels)
            if labels ^ collected[agent_layer] <= set(after.pickups)
            else -1
            for labels in collected
        ]
    )


def build_state_mapping(
    before: World, after: World, agent_state: int, saved: Snapshot | None = None
) -> StateMapping:
    """A pick-up that returns from `saved` is collected if it was then, since those layers were kept."""
    old, new = get_dynamics(before), get_dynamics(after)
    (row, column), space = before.state_space.get_coordinates(), after.state_space
    layers = _map_layers(before, after, before.state_space.get_layer(agent_state))
    if saved:
        returned = sum(1 << bit for bit, label in enumerate(after.pickups) if label not in before.pickups)
        layers |= returned & saved.world.state_space.get_layer(saved.now.state)
    layer = layers.repeat(before.state_space.cell_count)
    exists = (layer >= 0) & (row < space.rows) & (column < space.columns)
    state = np.where(exists, space.move_states(layer * space.cell_count, row, column), -1)
    old_counts = np.zeros(len(new.action_counts), np.uint32)  # [new state] its action count before the edit
    old_counts[state[state >= 0]] = old.action_counts[state >= 0]
    # `exit` shares a slot with `up`, so a cell that gains or loses it keeps nothing.
    compatible = np.tile(((old_counts == 1) == (new.action_counts == 1))[:, None], after.moves)
    kept = compatible & get_action_mask(new) & (np.arange(after.moves) < old_counts[:, None])
    return StateMapping(state, kept, compatible, before, after)
