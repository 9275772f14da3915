"""Printable exercises and their answer keys, generated from a run's updates."""

from typing import Any

from gridq.worksheets.learner import build_learner_sheets, build_stated_sheet
from gridq.worksheets.planner import build_planner_sheets
from gridq.worksheets.sheet import Sheet, format_variant
from qcore import Run, World
from qcore.run import parse_transitions
from qcore.settings import override_world


def build_worksheets(
    world: World, settings: dict[str, Any], variant_count: int = 1, transitions: str | None = None
) -> list[Sheet]:
    """Return `variant_count` sheets with distinct numbers, for a run of `settings` in `world`.

    `transitions` is a list's text to learn from, in place of sampled ones. Variant n scales its rewards.
    """
    world, settings = override_world(world, settings)
    if transitions is not None:
        lines = parse_transitions(transitions)
        return [
            build_stated_sheet(Run(world, **settings), lines, index + 1, format_variant(index, variant_count))
            for index in range(variant_count)
        ]
    has_agent = Run(world, **settings).facts.has_agent
    return list((build_learner_sheets if has_agent else build_planner_sheets)(world, settings, variant_count))
