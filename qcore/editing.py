"""Editing operations. Each returns a new `World`, or raises `WorldError` with the cause."""

import random
import re
from collections.abc import Iterable
from dataclasses import fields, replace
from itertools import chain, count
from typing import Any

from qcore import validation
from qcore.env.cells import BUILT_IN_CELLS, FLOOR, START, WALL, Cell, format_number_label
from qcore.env.limits import WorldError, as_world_error, validate_shape
from qcore.env.state_space import Position
from qcore.env.world import ACTION_OFFSETS, World

BRUSHES = ("wall", "floor", "start", "goal", "pit", "reward")
RULE_KEYS = tuple(key.name for key in fields(World) if key.name not in ("map", "cells"))

_GENERATED_KEY = re.compile(r"[RJT][0-9]+")  # keys for a reward, a jump and a jump's target
_LOOP_FRACTION = 0.1  # of a random maze's inner walls that are removed, to give several routes


@as_world_error()
def paint(
    world: World, places: Iterable[Position], brush: str, reward: Any = 0.0, ends: bool = False
) -> World:
    """Paint `places` with one of BRUSHES. `reward` and `ends` describe the "reward" brush.

    The "start" brush uses the last position. A jump whose target is overwritten becomes floor. A start
    that is a jump's target is skipped, so that one stray stroke cannot erase a whole cliff.
    """
    brush = validation.parse_choice("brush", brush, *BRUSHES)
    draft, places = _Draft(world), [_validate_position(world, position) for position in places]
    if not places:
        return world
    if brush == "start":
        draft.move_start(places[-1])
    elif brush == "reward":
        cell = Cell(validation.parse_reward("The reward", reward), bool(ends))
        draft.fill_cells(places, draft.resolve_label(cell))
    elif brush in ("goal", "pit"):
        draft.fill_cells(places, draft.get_terminal_label("G" if brush == "goal" else "X"))
    else:
        draft.fill_cells(places, WALL if brush == "wall" else FLOOR)
    return draft.build_world()


@as_world_error()
def add_jump(world: World, source: Position, target: Position, reward: Any = None) -> World:
    """Make `source` jump to `target` and pay `reward`, or the step reward if that is None."""
    source, target = _validate_position(world, source), _validate_position(world, target)
    draft = _Draft(world)
    label = draft.get_label(target)
    cell = world.legend[label]
    if source == target:
        raise WorldError("A jump must lead to another cell.")
    if label == WALL or cell.ends or cell.jump:
        raise WorldError("A jump cannot land on a wall, on a cell that ends the episode, or on another jump.")
    if cell.once or cell.requires:
        raise WorldError("A jump cannot land on a pick-up or a door.")
    if label == START and len(draft.find_label(START)) > 1:
        raise WorldError("A jump can land on the start only if there is just one.")
    if label != START and label not in draft.targets:
        label = draft.create_key("T", cell)
        draft.fill_cells([target], label)
    rewards = None if reward is None else validation.parse_reward("The reward", reward)
    draft.fill_cells([source], draft.resolve_label(Cell(rewards, jump=label)))
    return draft.build_world()


@as_world_error()
def add_pickup(world: World, position: Position, reward: Any = None) -> World:
    """Make `position` a pick-up that pays `reward`, or the step reward if that is None."""
    draft, position = _Draft(world), _validate_position(world, position)
    cell = Cell(None if reward is None else validation.parse_reward("The reward", reward), once=True)
    if (label := draft.get_label(position)) in world.pickups:  # its doors and its learned values stay
        draft.cells[label] = cell
    else:
        draft.fill_cells([position], draft.create_key("C" if cell.reward else "K", cell))
    return draft.build_world()


@as_world_error()
def add_doors(world: World, positions: Iterable[Position], pickup: str) -> World:
    """Make `positions`, except that of `pickup` itself, doors that require the pick-up labeled `pickup`."""
    if not world.pickups:
        raise WorldError("A door needs a key. Add a pick-up first.")
    draft, door = _Draft(world), Cell(requires=pickup)
    positions = [_validate_position(world, position) for position in positions]
    if not (positions := [position for position in positions if draft.get_label(position) != pickup]):
        return world
    draft.fill_cells(positions, draft.resolve_label(door))
    return draft.build_world()


def resize(world: World, rows: int, columns: int) -> World:
    """Crop, or pad with windless floor, at the bottom and right. A cropped start moves to nearby floor."""
    rows, columns = validate_shape(rows, columns)
    draft = _Draft(world)
    starts = draft.find_label(START)
    draft.rows = [(row + [FLOOR] * columns)[:columns] for row in (draft.rows + [[]] * rows)[:rows]]
    if starts and not draft.find_label(START):
        old_row, old_column = starts[0]
        candidates = draft.find_label(FLOOR) or [(min(old_row, rows - 1), min(old_column, columns - 1))]
        draft.move_start(min(candidates, key=lambda p: abs(p[0] - old_row) + abs(p[1] - old_column)))
    return draft.build_world(wind=(world.wind + (0,) * columns)[:columns])


@as_world_error()
def with_rules(world: World, **keys: Any) -> World:
    """Replace the fields in `keys`, any of `RULE_KEYS`, with values as in a world file. None clears one."""
    validation.validate_keys(keys, RULE_KEYS)
    return replace(world, **keys)


@as_world_error()
def random_maze(rows: int, columns: int, seed: int) -> World:
    """Generate from `seed` a solvable maze of `rows` × `columns`, from top left to bottom right."""
    rows, columns = validate_shape(rows, columns)
    if rows * columns < 2:
        raise WorldError("A maze needs at least two cells: a start and a goal.")
    seed = validation.parse_integer("The seed", seed, 0, 2**53 - 1)
    uniform = random.Random(seed).random  # the one method whose stream Python promises to keep

    # Rooms lie at even rows and columns. A depth-first walk opens a gap in the wall to each.
    grid = [[WALL] * columns for _ in range(rows)]
    grid[0][0], stack = FLOOR, [(0, 0)]
    while stack:
        row, column = stack[-1]
        neighbors = [(row + 2 * down, column + 2 * right) for down, right in ACTION_OFFSETS[:4]]
        inside = [(r, c) for r, c in neighbors if 0 <= r < rows and 0 <= c < columns]
        if unvisited := [(r, c) for r, c in inside if grid[r][c] == WALL]:
            r, c = unvisited[int(uniform() * len(unvisited))]
            grid[r][c] = grid[(row + r) // 2][(column + c) // 2] = FLOOR
            stack.append((r, c))
        else:
            stack.pop()
    for row in range(rows):
        for column in range(1 - row % 2, columns, 2):  # every wall between two rooms
            is_boundary = row == rows - 1 if row % 2 else column == columns - 1  # where a side is even
            if is_boundary or uniform() < _LOOP_FRACTION:
                grid[row][column] = FLOOR
    grid[0][0], grid[-1][-1] = START, "G"
    return World(
        tuple(map(tuple, grid)),
        name="Random maze",
        description=f"A {rows} × {columns} maze from seed {seed}.",
        gamma=0.95 if rows * columns <= 400 else 0.99,  # so that value carries along a longer path
    )


def _validate_position(world: World, position: Position) -> Position:
    (row, column), (rows, columns) = position, world.shape
    if row not in range(rows) or column not in range(columns):
        raise WorldError(f"{validation.format_value(position)} is outside the {rows} × {columns} grid.")
    return int(row), int(column)


class _Draft:
    """A mutable copy of a world, which may be invalid until `build_world`."""

    def __init__(self, world: World) -> None:
        self.world = world
        self.rows = [list(row) for row in world.map]
        self.cells = dict(world.cells)
        self.targets = {cell.jump for cell in world.legend.values() if cell.jump}

    def get_label(self, position: Position) -> str:
        return self.rows[position[0]][position[1]]

    def find_label(self, label: str) -> list[Position]:
        rows = ((index, row) for index, row in enumerate(self.rows) if label in row)
        return [(index, column) for index, row in rows for column, other in enumerate(row) if other == label]

    def fill_cells(self, positions: list[Position], label: str) -> None:
        if START in self.targets:
            positions = [position for position in positions if self.get_label(position) != START]
            if not positions:
                raise WorldError("A jump leads to the start, so move the start before you paint there.")
        for row, column in positions:
            self.rows[row][column] = label

    def erase_labels(self, labels: set[str]) -> None:
        if labels:
            self.rows = [[FLOOR if label in labels else label for label in row] for row in self.rows]

    def move_start(self, position: Position) -> None:
        old_label = self.get_label(position)
        self.erase_labels({START})
        self.rows[position[0]][position[1]] = START
        for key, cell in self.cells.items():
            if cell.jump == old_label:
                self.cells[key] = replace(cell, jump=START)

    def get_terminal_label(self, letter: str) -> str:
        """Return `letter` (G or X), or another terminal label if the world redefines it as nonterminal."""
        cell = self.cells.get(letter, BUILT_IN_CELLS[letter])
        can_jump = cell.jump and len(self.find_label(cell.jump)) == 1
        return letter if cell.ends or can_jump else self.resolve_label(BUILT_IN_CELLS[letter])

    def resolve_label(self, cell: Cell) -> str:
        """Return a label for `cell`: a number, an existing key, or else a new key."""
        if cell.ends and cell.reward and len(cell.reward) == 1:
            label = format_number_label(cell.reward[0])
            if label not in self.cells:
                return label
        matches = (key for key, other in self.cells.items() if other == cell and key not in self.targets)
        return next(matches, None) or self.create_key(
            "J" if cell.jump else "D" if cell.requires else "R", cell
        )

    def create_key(self, letter: str, cell: Cell) -> str:
        key = next(key for number in count(1) if (key := f"{letter}{number}") not in self.cells)
        self.cells[key] = cell
        return key

    def build_world(self, **rules: Any) -> World:
        """Remove dangling jumps and doors, unreferenced targets and unused keys, and validate the rest."""
        used = set(chain(*self.rows))
        erased = {key for key, cell in self.cells.items() if cell.once and key not in used}
        erased |= {key for key, cell in self.cells.items() if cell.requires in erased}
        self.cells = {key: cell for key, cell in self.cells.items() if key not in erased}
        jumps = {key: cell.jump for key, cell in self.cells.items() if cell.jump and key in used}
        dangling = {key for key, target in jumps.items() if target not in used}
        unreferenced = {key for key in self.targets - set(jumps.values()) if self.cells.get(key) == Cell()}
        removed = dangling | erased | set(filter(_GENERATED_KEY.fullmatch, unreferenced))
        self.erase_labels(removed)
        used -= removed
        cells = {k: cell for k, cell in self.cells.items() if k in used or not _GENERATED_KEY.fullmatch(k)}
        old_rows = {row: row for row in self.world.map}  # unchanged rows are shared, to save memory
        rows = tuple(old_rows.get(row, row) for row in map(tuple, self.rows))
        return replace(self.world, map=rows, cells=cells, **rules)
