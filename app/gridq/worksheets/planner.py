"""A planner's worksheet: a world, and its values after one sweep and after two."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from gridq.drawing.display_list import Figure
from gridq.drawing.grid import build_blank_grid
from gridq.drawing.grid_figure import build_grid_figure
from gridq.text.numbers import format_number
from gridq.worksheets.sheet import (
    Block,
    Figures,
    Sheet,
    Table,
    build_sheet,
    describe_rules,
    format_operand,
    format_probability,
    format_state,
    format_variant,
)
from qcore import Run, World
from qcore.env import ARROWS, FloatArray, Reward, is_drawn_policy
from qcore.run import Backup
from qcore.validation import InputError

MAX_SIDE, MAX_CELLS = 21, 150
DISCOUNTS = (0.5, 0.8, 0.9, 0.6, 0.7)
SWEEP_LABELS = ("V₁", "V₂")
EXAMPLE_COUNT = 4  # worked examples in the answer key


def build_planner_sheets(world: World, settings: dict[str, Any], variant_count: int) -> Iterator[Sheet]:
    """Yield `variant_count` sheets. Variant n scales the rewards by n, and varies γ unless it is set."""
    if world.state_space.state_count > MAX_CELLS or max(world.shape) > MAX_SIDE:
        raise InputError(
            f"A world of {world.shape[0]} × {world.shape[1]} is too large to sweep by hand. "
            f"The limit is {MAX_CELLS} cells, and {MAX_SIDE} to a side."
            + " Each pick-up doubles the cells."
            * bool(world.pickups)
        )
    for index in range(variant_count):
        discount: dict[str, Any] = {"gamma": DISCOUNTS[(index - 1) % len(DISCOUNTS)]} if index else {}
        run = Run(_scale_rewards(world, index + 1), **discount | settings)
        yield _build_variant(run, format_variant(index, variant_count))


def _scale_rewards(world: World, scale: int) -> World:
    def scale_reward(reward: Reward | None) -> Any:
        return reward and tuple(round(scale * amount, 12) for amount in reward)

    if scale == 1:
        return world
    reward_cells = {label: cell for label, cell in world.legend.items() if cell.reward}
    cells = {
        **world.cells,
        **{label: replace(cell, reward=scale_reward(cell.reward)) for label, cell in reward_cells.items()},
    }
    return replace(
        world,
        cells=cells,
        step_reward=scale_reward(world.step_reward),
        bump_reward=scale_reward(world.bump_reward),
    )


def _build_variant(run: Run, variant: str) -> Sheet:
    policy = _build_policy_figures(run)
    run.advance(1)
    first, task = run.values, "Fill in V₁ and V₂, to three decimals."
    if _try_improvement(run):
        task += " Between the two sweeps, turn the policy to the best moves for V₁, evenly where they tie."
    states = product(np.ndindex(run.world.shape), range(run.world.state_space.layer_count))
    backups = [backup for state in states if (backup := run.backup(*state))]
    run.advance(1)

    def build_grids(*tables: FloatArray | None) -> list[Figures]:
        sweeps = (
            _build_layer_figures(run.world, _format_table(table), name)
            for name, table in zip(SWEEP_LABELS, tables, strict=True)
        )
        pairs = list(zip(*sweeps, strict=True))
        if run.world.shape[1] <= 6:
            return [Figures(pair, 8) for pair in pairs]
        return [Figures([figure], 8.5) for pair in pairs for figure in pair]

    questions: list[Block] = [
        describe_rules(run.world),
        _describe_rule(run),
        *policy,
        task,
        *build_grids(None, None),
    ]
    ranked = sorted(backups, key=lambda backup: -abs(backup.new - backup.old))
    rows = {_format_calculation(backup): backup for backup in reversed(ranked)}  # without duplicates
    table = [
        [format_state(run.world, it.state, it.layer), text, _format_rounded(it.new)]
        for text, it in list(rows.items())[::-1][:EXAMPLE_COUNT]
    ]
    key: list[Block] = [
        f"γ = {format_number(run.gamma)}.",
        *build_grids(first, run.values),
        Table(["Cell", "Working", SWEEP_LABELS[1]], table),
    ]
    return build_sheet(run, variant, questions, key)


def _build_policy_figures(run: Run) -> list[Figures]:
    """Return figures of the policy if it is drawn or "optimal", which the sheet cannot describe in text."""
    if not (run.facts.uses("policy") and (run.policy == "optimal" or is_drawn_policy(run.policy))):
        return []
    texts = [
        ""
        if math.isnan(probabilities[1])
        else "".join(ARROWS[action] for action in np.flatnonzero(probabilities))
        for probabilities in run.chances.reshape(-1, run.world.moves)
    ]
    return [Figures([figure], 5) for figure in _build_layer_figures(run.world, texts)]


def _build_layer_figures(world: World, labels: list[str], caption: str = "") -> Iterator[Figure]:
    """Yield a grid for each layer. `labels` has a text for each state, or is empty."""
    size = world.state_space.cell_count
    for layer in range(world.state_space.layer_count):
        grid = build_blank_grid(world, labels[layer * size :][:size], layer=layer)
        yield build_grid_figure(grid, caption=caption, coordinates=True)


def _try_improvement(run: Run) -> bool:
    """Take the next step only if it is a policy improvement, and return whether it was."""
    run.advance(1)
    is_improvement = bool(run.planning and run.planning.improvements)
    if not is_improvement:
        run.rewind(1)
    return is_improvement


def _describe_rule(run: Run) -> str:
    formula = run.facts.formula
    definitions = "; ".join(f"{symbol}: {meaning}" for symbol, meaning in formula.words.items())
    rule = (
        f"Every cell starts at V₀ = {format_number(run.q0)}. A sweep works out each cell afresh from the "
        f"values before that sweep: {formula}, with γ = {format_number(run.gamma)}. ({definitions}.)"
    )
    if not run.facts.uses("policy"):
        return rule
    policies = {
        "random": "picks evenly from all the moves",
        "optimal": "picks evenly from the moves drawn below",
    }
    name = "optimal" if is_drawn_policy(run.policy) else run.policy
    return f"{rule} The policy {policies.get(name, f'picks evenly from: {name}')}."


def _format_calculation(backup: Backup) -> str:
    """Format the expectation of the greedy action, or the policy's weighted sum of expectations."""
    choices = [choice for choice in backup.choices if choice.weight]
    if len(choices) > 1 and not backup.takes_max:
        weighted = [
            (format_probability(it.weight), format_operand(_format_rounded(it.value, 6)), ARROWS[it.action])
            for it in choices
        ]
        return " + ".join(f"{weight} × {value} for {arrow}" for weight, value, arrow in weighted)
    best = choices[0]
    terms = []
    for _, probability, reward, _, value, _ in best.outcomes:
        future = f"{format_number(backup.gamma)} × {format_operand(_format_rounded(value, 6))}"
        terms.append(f"{format_probability(probability)} × [{_format_rounded(reward, 6)} + {future}]")
    return f"{'exit' if len(backup.choices) == 1 else ARROWS[best.action]}: {' + '.join(terms)}"


def _format_table(table: FloatArray | None) -> list[str]:
    return (
        [] if table is None else ["" if math.isnan(value) else _format_rounded(value) for value in table.flat]
    )


def _format_rounded(value: float, decimals: int = 3) -> str:
    """Format `value` to `decimals`, rounding half away from zero."""
    return format_number(round(float(value) * (1 + 1e-12), decimals), 12)
