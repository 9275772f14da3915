"""A world: an immutable grid and its rules."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from enum import StrEnum
from functools import cached_property
from hashlib import blake2b
from itertools import chain
from typing import Any, Literal

from qcore import validation
from qcore.env.cells import (
    BUILT_IN_CELLS,
    FLOOR,
    WALL,
    Cell,
    Reward,
    locate_label,
    validate_cells,
    validate_map,
)
from qcore.env.html_grid import render_html_grid
from qcore.env.limits import MAX_PICKUPS, WorldError, as_world_error
from qcore.env.state_space import Position as Position
from qcore.env.state_space import StateSpace
from qcore.validation import MAX_CELLS, format_value, is_list, parse_integer

ACTION_OFFSETS = ((-1, 0), (0, 1), (1, 0), (0, -1), (-1, 1), (1, 1), (1, -1), (-1, -1))  # (down, right)


class Action(StrEnum):
    """An action: equal to its name as a string, and usable as an index on the last axis of a Q-table."""

    UP, RIGHT, DOWN, LEFT = "up", "right", "down", "left"
    UP_RIGHT, DOWN_RIGHT, DOWN_LEFT, UP_LEFT = "up-right", "down-right", "down-left", "up-left"
    EXIT = "exit"

    def __index__(self) -> int:
        return ACTIONS.index(self) % len(ACTION_OFFSETS)  # exit shares index 0 with up

    def __repr__(self) -> str:
        return repr(self.value)


ACTIONS = tuple(Action)


@dataclass(frozen=True, eq=False)
class World:
    """An immutable gridworld. Its fields are the keys of a world file.

    Construction validates and normalizes every field, so equivalent worlds are equal. Kernels rely on that.

    Attributes:
        map: Rows of labels, from the top.
        cells: The `Cell` of each custom label.
        name: The title.
        description: The text shown with the title.
        gamma: The default discount, from 0 to 1.
        step_reward: Equally likely rewards for a step, where the cell sets none.
        bump_reward: The same for a step blocked by a wall or the edge, or None for no special reward.
        pay: Whether a cell takes effect when the agent enters it or leaves it.
        slip: The probability of moving in an unintended direction.
        slip_to: Whether a slip goes to the perpendicular directions, or to any other.
        wind: The upward displacement in each column, or empty.
        moves: The number of actions, 4 or 8.
        max_steps: The episode length at which to truncate, or None.

    Raises:
        WorldError: If a field is invalid.
    """

    map: tuple[tuple[str, ...], ...]
    cells: Mapping[str, Cell] = field(default_factory=dict)
    name: str = ""
    description: str = ""
    gamma: float = 0.9
    step_reward: Reward = (0.0,)
    bump_reward: Reward | None = None
    pay: Literal["enter", "leave"] = "enter"
    slip: float = 0.0
    slip_to: Literal["sides", "any"] = "sides"
    wind: tuple[int, ...] = ()
    moves: int = 4
    max_steps: int | None = None

    @as_world_error()
    def __post_init__(self) -> None:
        def validate_field(key: str, validator: Any, *bounds: Any) -> None:
            object.__setattr__(self, key, validator(key, getattr(self, key), *bounds))

        validate_field("name", validation.validate_text)
        validate_field("description", validation.validate_text)
        validate_field("gamma", validation.validate_number, 0, 1)
        validate_field("slip", validation.validate_number, 0, 1)
        validate_field("pay", validation.parse_choice, "enter", "leave")
        validate_field("slip_to", validation.parse_choice, "sides", "any")
        validate_field("moves", validation.parse_choice, 4, 8)
        validate_field("step_reward", validation.parse_reward)
        if self.bump_reward is not None:
            validate_field("bump_reward", validation.parse_reward)
        if self.max_steps is not None:
            validate_field("max_steps", parse_integer, 1, 10**12)
        validate_field("cells", validate_cells)
        validate_field("map", validate_map, self.cells)
        validate_field("wind", _validate_wind, self.shape[1])
        _check_pickups(self)
        _check_jumps(self)
        _check_occupiable_cell(self)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, World) and self._digest == other._digest

    def __hash__(self) -> int:
        return hash(self._digest)

    @cached_property
    def _digest(self) -> bytes:
        """A hash of all fields. Equality must be fast, since every frame uses the world as a cache key."""
        rules = [getattr(self, key.name) for key in fields(self) if key.name not in ("map", "cells")]
        text = "\n".join([repr([*rules, *sorted(self.cells.items())]), *map(" ".join, self.map)])
        return blake2b(text.encode()).digest()

    def _repr_html_(self) -> str:
        rows, columns = self.shape
        return render_html_grid(self, f"{rows} × {columns}, γ = {self.gamma:g}. {self.description}")

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.map), len(self.map[0])

    @cached_property
    def state_space(self) -> StateSpace:
        return StateSpace(*self.shape, 2 ** len(self.pickups))

    @cached_property
    def pickups(self) -> tuple[str, ...]:
        """The labels of the pick-ups, in reading order. The pick-up at index i is bit i of a layer."""
        return tuple(label for label, cell in self.legend.items() if cell.once)

    def list_collected(self, layer: int) -> tuple[str, ...]:
        """Return the labels of the pick-ups that have been collected in `layer`."""
        return tuple(label for bit, label in enumerate(self.pickups) if layer >> bit & 1)

    def resolve_label(self, label: str, layer: int) -> str:
        """Return the label that `label` acts as in `layer`. Only pick-ups and doors change."""
        if required := self.legend[label].requires:
            return FLOOR if required in self.list_collected(layer) else WALL
        return FLOOR if label in self.list_collected(layer) else label

    def describe_layer(self, layer: int) -> str:
        """Return `layer` as a phrase such as "with A and B" or "without K"; empty without pick-ups."""
        if collected := sorted(self.list_collected(layer)):
            return "with " + " and ".join(filter(None, (", ".join(collected[:-1]), collected[-1])))
        return "with nothing" if len(self.pickups) > 1 else "".join(f"without {it}" for it in self.pickups)

    def describe_state(self, position: Position, layer: int = 0) -> str:
        """Return `position` in `layer` as in "row 1, column 3 (with K)", counting from 1."""
        cell = f"row {position[0] + 1}, column {position[1] + 1}"
        return f"{cell} ({self.describe_layer(layer)})" if self.pickups else cell

    @cached_property
    def legend(self) -> dict[str, Cell]:
        """The `Cell` of each label in the map, in order of first appearance."""
        labels = dict.fromkeys(chain(*self.map))
        return {
            label: self.cells.get(label) or BUILT_IN_CELLS.get(label) or Cell((float(label),), ends=True)
            for label in labels
        }


def _validate_wind(key: str, raw_wind: Any, columns: int) -> tuple[int, ...]:
    if raw_wind is None:
        return ()
    if not is_list(raw_wind) or len(raw_wind) not in (0, columns):
        actual = f"{len(raw_wind):,}" if is_list(raw_wind) else format_value(raw_wind)
        raise WorldError(f"{key} must list one number for each of the {columns:,} columns; got {actual}.")
    wind = tuple(
        parse_integer(f"The {key} in column {column}", strength, -MAX_CELLS, MAX_CELLS)
        for column, strength in enumerate(raw_wind, 1)
    )
    return wind if any(wind) else ()


def _check_pickups(world: World) -> None:
    pickups = [label for label, cell in world.cells.items() if cell.once]
    if len(pickups) > MAX_PICKUPS:
        raise WorldError(f"The world has {len(pickups):,} pick-ups, and the limit is {MAX_PICKUPS}.")
    for label in pickups:
        if (count := sum(row.count(label) for row in world.map)) != 1:
            raise WorldError(f"The pick-up {label!r} must appear once in the map, not {count:,} times.")
    for label, cell in world.cells.items():
        if cell.requires is not None and cell.requires not in pickups:
            required = format_value(cell.requires)
            raise WorldError(f"The door {label!r} requires {required}, which must have once = true.")
    if pickups and world.pay != "enter":
        raise WorldError('A world with pick-ups needs pay = "enter".')
    if (space := world.state_space).state_count > MAX_CELLS:
        raise WorldError(
            f"Each pick-up doubles the states: {space.cell_count:,} cells × {space.layer_count} layers are "
            f"{space.state_count:,} states, and the limit is {MAX_CELLS:,}."
        )


def _check_jumps(world: World) -> None:
    label_counts = Counter(chain(*world.map) if any(cell.jump for cell in world.legend.values()) else ())
    for label, cell in world.legend.items():
        if cell.jump is None:
            continue
        if label_counts[cell.jump] != 1:
            reason = f"must appear exactly once in the map, not {label_counts[cell.jump]:,} times"
        elif cell.jump == WALL:
            reason = "is a wall"
        elif world.legend[cell.jump].ends or world.legend[cell.jump].jump is not None:
            reason = "must neither end nor jump"
        elif world.legend[cell.jump].once or world.legend[cell.jump].requires:
            reason = "must be neither a pick-up nor a door"
        else:
            continue
        location, target = locate_label(world.map, label), format_value(cell.jump)
        raise WorldError(f"The cell {label!r} at {location} jumps to {target}, which {reason}.")


def _check_occupiable_cell(world: World) -> None:
    open_cells = (c for label, c in world.legend.items() if label != WALL and not (c.once or c.requires))
    if not any(world.pay == "leave" or not (cell.ends or cell.jump) for cell in open_cells):
        raise WorldError("The agent has nowhere to stand. The map needs a start or some floor.")
