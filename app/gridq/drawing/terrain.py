"""The static part of a world's drawing: the role of each cell, and the marks on it."""

from collections.abc import Iterator
from functools import lru_cache
from statistics import fmean

from gridq.drawing import marks
from gridq.drawing.display_list import Group, Path, Rect, Shape, Text, build_circle
from gridq.drawing.pickups import build_item_marks
from gridq.drawing.svg import render_layer
from gridq.drawing.theme import STYLES, Style
from gridq.session.episode_outcomes import classify_terminal
from gridq.text.numbers import add_sign, format_number
from qcore.env import START, WALL, Cell, Position, Reward, World

MAX_MARKED_CELLS = 4000  # a larger world has only colors and specks
MAX_SMALL_WORLD_SIDE = 15  # cells; a smaller world is never drawn so small as to need specks
MAX_LINED_SIDE = 200  # cells
MAX_DRAWN_JUMPS = 6  # more lines, as from a cliff, would be clutter
MAX_BEACONS = 20  # up to this many goals or starts get a speck of a fixed size in pixels
ROLE_SYMBOLS = {"goal": "★", "pit": "✕", "hole": "○", "jump": "↷"}
DOT_COLORS = {"gain": "goal", "loss": "pit", "goal": "goal", "start": "text"}


def get_role(label: str, cell: Cell) -> str:
    """Return wall, goal, pit, hole (a terminal cell with no reward), jump or floor."""
    if label == WALL:
        return "wall"
    if cell.ends:
        return classify_terminal(cell).name.lower()
    return "jump" if cell.jump else "floor"


def list_cells(world: World) -> list[tuple[Position, str]]:
    return [((row, column), label) for row, line in enumerate(world.map) for column, label in enumerate(line)]


def find_goals(world: World) -> set[Position]:
    """Return the positions of the goals or, if there are none, of the jumps with a positive reward."""
    goal_labels = {label for label, cell in world.legend.items() if get_role(label, cell) == "goal"}
    reward_jump_labels = {
        label for label, cell in world.legend.items() if cell.jump and fmean(cell.reward or [0]) > 0
    }
    return {position for position, label in list_cells(world) if label in (goal_labels or reward_jump_labels)}


def format_reward(reward: Reward | None) -> str:
    if reward is None:
        return ""
    mean = fmean(reward)
    return add_sign(format_number(mean, 4)) if len(set(reward)) == 1 else f"≈{format_number(mean, 3)}"


def describe_cell(world: World, position: Position, layer: int = 0) -> str:
    """Return the cell's rules in `layer` in plain words, or "" for ordinary floor."""
    label = world.map[position[0]][position[1]]
    cell, sentences = world.legend[label], []
    if label in (WALL, START):
        sentences.append("A wall." if label == WALL else "The start.")
    if cell.requires:
        state = "open" if cell.requires in world.list_collected(layer) else "locked"
        sentences.append(f"A door that needs {cell.requires}. It is {state}.")
    if label in world.list_collected(layer):
        sentences.append(f"{label} was here, and returns with the next episode.")
    elif cell.once:
        sentences.append(f"The pick-up {label}, collected once in an episode.")
    if cell.reward and label not in world.list_collected(layer):
        amounts = " or ".join(add_sign(format_number(amount)) for amount in cell.reward[:6])
        amounts += " …" * (len(cell.reward) > 6)
        sentences.append(f"{'Entering' if world.pay == 'enter' else 'Leaving'} it pays {amounts}.")
    if cell.ends:
        sentences.append("It ends the episode.")
    if cell.jump:
        row = next(row for row, labels in enumerate(world.map) if cell.jump in labels)
        sentences.append(
            f"It sends the agent to row {row + 1}, column {world.map[row].index(cell.jump) + 1}."
        )
    if label != WALL and world.wind and (wind := world.wind[position[1]]):
        sentences.append(f"Wind pushes {abs(wind)} {'up' if wind > 0 else 'down'}.")
    return " ".join(sentences)


def _get_marker_kind(label: str, cell: Cell) -> str:
    """Return the kind of speck that replaces the cell's mark when the cell is too small for it."""
    kind = get_role(label, cell)
    if kind == "floor" and cell.reward and not cell.once:
        return "loss" if fmean(cell.reward) < 0 else "gain"
    return "start" if label == START else kind


@lru_cache(maxsize=32)
def render_terrain(world: World, layer: int = 0) -> str:
    return render_layer(*world.shape, list(build_terrain(world, layer)))


def build_terrain(world: World, layer: int = 0) -> Iterator[Shape]:
    """Yield the grid lines, wind, jumps, terminal cells, rewards, starts, and the items of `layer`."""
    (rows, columns), cells = world.shape, list_cells(world)
    is_detailed = len(cells) <= MAX_MARKED_CELLS
    if max(rows, columns) <= MAX_LINED_SIDE:
        lines = [[100j * row, 100 * complex(columns, row)] for row in range(1, rows)]
        lines += [[100 * column, 100 * complex(column, rows)] for column in range(1, columns)]
        yield Group([Path(lines, STYLES["lines"])], name="detail")
    for column, wind in enumerate(world.wind if is_detailed else ()):
        if wind:
            yield Group([marks.build_wind(column, rows, wind)], name="detail")
    positions = {label: position for position, label in cells}
    jumps = [
        (position, positions[target]) for position, label in cells if (target := world.legend[label].jump)
    ]
    for source, destination in jumps if len(jumps) <= MAX_DRAWN_JUMPS else ():
        start, center = marks.get_center(source), marks.get_center(destination)
        control, end = (start + center) / 2 - 0.12j * (center - start) + 20, center + 30 - 30j
        curve = [start, (start + 2 * control) / 3, (end + 2 * control) / 3, end]
        yield from (Path([curve], STYLES["leap"], is_curved=True), build_circle(end, 7, STYLES["leap-end"]))
    items = {
        label: list(build_item_marks(world, label, layer, format_reward(cell.reward)))
        for label, cell in world.legend.items()
        if cell.once or cell.requires
    }
    yield from (
        Group(items[label], marks.get_corner(position)) for position, label in cells if label in items
    )
    cell_marks = {
        label: [] if label in items else list(_build_cell_marks(world, label)) for label in positions
    }
    for position, label in cells if is_detailed else ():
        if cell_marks[label]:
            yield Group(cell_marks[label], marks.get_corner(position), name="detail")
    if max(rows, columns) > MAX_SMALL_WORLD_SIDE:
        yield Group(list(_build_specks(world, cells)), name="specks")


def _build_cell_marks(world: World, label: str) -> Iterator[Shape]:
    cell = world.legend[label]
    role, reward = get_role(label, cell), format_reward(cell.reward)
    if (
        role in ROLE_SYMBOLS and world.pay == "leave"
    ):  # the agent stands in the cell, so its center stays free
        yield marks.build_outline("ring", 3, role)
        yield marks.build_tag(f"{ROLE_SYMBOLS[role]} {reward}", role)
    elif role in ROLE_SYMBOLS:
        yield marks.build_labeled_symbol(role, reward)
    elif cell.reward:
        yield marks.build_tag(reward, "pit" if fmean(cell.reward) < 0 else "goal", is_right=True)
    if label == START:
        letter = Text(16 + 27j, "S", STYLES["large-label"]._replace(fill="page"))
        yield marks.build_tag("START", "text", "page")._replace(name="long")
        yield Group([Rect(0, 32 + 34j, Style(fill="text"), 4), letter], name="short")


def _build_specks(world: World, cells: list[tuple[Position, str]]) -> Iterator[Path]:
    kinds = {label: _get_marker_kind(label, cell) for label, cell in world.legend.items()}
    for kind, color in DOT_COLORS.items():
        dots = [[marks.get_center(position)] for position, label in cells if kinds[label] == kind]
        if is_beacon := kind in ("goal", "start") and len(dots) <= MAX_BEACONS:
            yield Path(dots, STYLES["beacon-rim"])
        yield Path(dots, STYLES["beacon" if is_beacon else "speck"]._replace(stroke=color))
