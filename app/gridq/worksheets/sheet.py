"""The format-independent structure of a worksheet, and its shared formatting."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from gridq.drawing.display_list import Figure
from gridq.text.numbers import format_number
from qcore import Run, World
from qcore.env import Reward


class Figures(NamedTuple):
    """A row of figures, each at most `height` cm tall."""

    figures: Sequence[Figure]
    height: float


class Table(NamedTuple):
    """A table whose empty cells are rendered as answer boxes."""

    headings: Sequence[str]
    rows: Sequence[Sequence[str]]


Block = str | Figures | Table  # a string is a paragraph


class Page(NamedTuple):
    title: str
    variant: str  # the label in the header
    blocks: Sequence[Block]


class Sheet(NamedTuple):
    questions: Page
    key: Page


def build_sheet(run: Run, variant: str, questions: Sequence[Block], key: Sequence[Block]) -> Sheet:
    title = f"{run.facts.label} by hand" + (f": {run.world.name[:80]}" if run.world.name else "")
    return Sheet(Page(title, variant, ["Name:", *questions]), Page(f"Answers. {title}", variant, key))


def format_variant(index: int, variant_count: int) -> str:
    return f"Variant {index + 1}" if variant_count > 1 else ""


def format_cell(cell: Sequence[int]) -> str:
    return f"({cell[0] + 1}, {cell[1] + 1})"


def format_state(world: World, cell: Sequence[int], layer: int) -> str:
    return f"{format_cell(cell)} {world.describe_layer(layer)}".rstrip()


def format_operand(text: str) -> str:
    """Parenthesize a negative number, for use after an operator."""
    return f"({text})" if text.startswith("−") else text


def format_probability(value: float) -> str:
    """Format `value` as a decimal, or as a fraction if four decimals would round it."""
    fraction = Fraction(value).limit_denominator(1000)
    is_fraction = round(value, 4) != round(value, 9) and math.isclose(fraction, value, rel_tol=1e-5)
    return str(fraction) if is_fraction else format_number(value)


def describe_rules(world: World) -> str:
    """Return the rules of `world` that its figure does not show, in plain words."""

    def format_reward(reward: Reward) -> str:
        return " or ".join(map(format_number, reward)) + (", with equal chances" if len(reward) > 1 else "")

    cells = world.legend.values()
    obstacles = "a wall" if world.wind or world.moves > 4 else "a wall or the edge"
    rules = [f"The agent has {world.moves} moves. A move into {obstacles} leaves it where it is."]
    if world.slip:
        directions = "to one side or the other" if world.slip_to == "sides" else "one of the other ways"
        slip = format_probability(world.slip)
        rules.append(f"With a chance of {slip} a move slips, and goes {directions}, with equal chances.")
    if world.wind:
        wind = ", ".join(map(format_number, world.wind))
        rules.append(f"The column that a move starts from adds a wind of this many cells up: {wind}.")
    if world.wind or world.moves > 4:
        rules.append("A move that would leave the grid ends in the nearest cell.")
    rules.append(f"A move pays {format_reward(world.step_reward)}.")
    if world.bump_reward is not None:
        rules.append(f"One that is blocked pays {format_reward(world.bump_reward)} instead.")
    if any(cell.reward for cell in cells):
        trigger = "into" if world.pay == "enter" else "out of"
        rules.append(f"A move {trigger} a cell that shows a reward pays that reward instead.")
    if any(cell.ends for cell in cells):
        rules.append(
            "Entering a cell with a star, a cross or a ring ends the episode, and nothing follows."
            if world.pay == "enter"
            else "In a cell with a star, a cross or a ring the only move is exit, and nothing follows it."
        )
    positions = {label: (r, c) for r, labels in enumerate(world.map) for c, label in enumerate(labels)}
    jumps = {label: cell.jump for label, cell in world.legend.items() if cell.jump}
    for label, target in jumps.items():
        source = (
            "a cell with a bent arrow" if len(jumps) == 1 else f"a cell like {format_cell(positions[label])}"
        )
        trigger = "Entering" if world.pay == "enter" else "Any move from"
        rules.append(f"{trigger} {source} sends the agent to {format_cell(positions[target])}.")
    if world.pickups:
        rules.append("A pick-up is collected by entering it, and is then floor until the episode ends.")
    if any(cell.requires for cell in cells):
        rules.append("A door is a wall until its key is collected, and then floor.")
        doors = {label: cell.requires for label, cell in world.legend.items() if cell.requires}
        rules += [f"A door like {format_cell(positions[door])} needs {key}." for door, key in doors.items()]
    return " ".join(rules)
