"""Detection of bare maps whose numbers are a 0/1 maze, a reward matrix or headings.

A number in a map is a terminal reward, so these would silently parse as an unintended world.
"""

from itertools import chain

from qcore.env.cells import FLOOR_ALIASES, NUMBER, WALL
from qcore.env.limits import WorldError
from qcore.env.world import ACTION_OFFSETS
from qcore.formats.map_text import Rows, is_sequential

_OVERRIDE_HINT = 'If the numbers are meant so, put the map between map = """ and """.'


def check_numbers(rows: Rows) -> None:
    """Raise `WorldError` for such a map. An empty label in `rows` is floor."""
    if len(rows) > 1 and all(rows):
        by_column = [[row[0] for row in rows], *(row[1:] for row in rows)]
        for name, (first, *others) in ("Row 1", rows), ("Column 1", by_column):
            if is_sequential(first, (0, 1) if len(first) > 2 else (0,)) and any(chain(*others)):
                raise WorldError(
                    f"{name} looks like headings, but a number is a reward that ends the episode. "
                    f"Delete it. {_OVERRIDE_HINT}"
                )
    if _has_numeric_terrain(rows):
        raise WorldError(
            "A number in a map ends the episode with that reward, so the agent could not cross this one. "
            "Write . for floor, # for a wall, S for the start and G for the goal. "
            f"A reward on every step is step_reward. {_OVERRIDE_HINT}"
        )


def _has_numeric_terrain(rows: Rows) -> bool:
    """Return whether numbers replace the floor, and so make parts of the map unreachable."""
    cells = {(r, c): cell for r, row in enumerate(rows) for c, cell in enumerate(row) if cell != WALL}
    numbers = [float(cell) for cell in cells.values() if NUMBER.fullmatch(cell)]
    if not numbers or 2 * len(numbers) < len(cells) or set(cells.values()) & set(FLOOR_ALIASES):
        return False
    occupiable = {position for position, cell in cells.items() if cell in ("", "S", "s")}
    offsets = (0, 0), *ACTION_OFFSETS[:4]
    adjacent = {(row + down, column + right) for row, column in occupiable for down, right in offsets}
    unreachable = [cell for position, cell in cells.items() if position not in adjacent]
    is_categorical = len(set(numbers)) < len(numbers) or set(numbers) <= {0, 1}
    return not occupiable or (is_categorical and (len(unreachable) > 1 or unreachable in (["G"], ["g"])))
