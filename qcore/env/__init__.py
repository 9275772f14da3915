"""The environment: a world, its state space and its transition tables."""

from qcore.env.cells import ARROWS, START, WALL, Cell, Reward, format_number_label
from qcore.env.drawn_policy import (
    RANDOM,
    draw_policy,
    fits_world,
    is_drawn_policy,
    read_drawing,
    resize_drawing,
)
from qcore.env.dynamics import (
    BoolArray,
    FloatArray,
    IntArray,
    can_terminate,
    find_reachable_terminals,
    get_action_mask,
    get_dynamics,
    list_reachable_layers,
)
from qcore.env.limits import MAX_PICKUPS
from qcore.env.state_space import Position, StateSpace
from qcore.env.transitions import transitions_of
from qcore.env.world import ACTION_OFFSETS, ACTIONS, Action, World

__all__ = [
    "ACTIONS",
    "ACTION_OFFSETS",
    "ARROWS",
    "MAX_PICKUPS",
    "RANDOM",
    "START",
    "WALL",
    "Action",
    "BoolArray",
    "Cell",
    "FloatArray",
    "IntArray",
    "Position",
    "Reward",
    "StateSpace",
    "World",
    "can_terminate",
    "draw_policy",
    "find_reachable_terminals",
    "fits_world",
    "format_number_label",
    "get_action_mask",
    "get_dynamics",
    "is_drawn_policy",
    "list_reachable_layers",
    "read_drawing",
    "resize_drawing",
    "transitions_of",
]
