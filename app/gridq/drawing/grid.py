"""The drawing of a grid, from which both the page's frame and a figure are made."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gridq.drawing.cells import TERRAIN_SHADES, Cells, build_cells, get_exit_mask, get_terrain_shades
from gridq.drawing.display_list import Shape
from gridq.drawing.fields import build_field
from gridq.drawing.overlay import build_memory_marks, build_route
from gridq.drawing.theme import UNVISITED_SHADE, ZERO_SHADE
from gridq.text.numbers import MAX_MAGNITUDE, ceil_to_step, format_count, format_number
from qcore import Run, Solution, World
from qcore.env import BoolArray
from qcore.kernels import register_jitable

LIMIT_STEPS = 1.0, 1.5, 2.0, 2.5, 3.0, 4.0, 5.0, 6.0, 8.0, 10.0  # fine, so that little of the scale is unused


class Legend(NamedTuple):
    low: str
    high: str
    quantity: str
    entry_kind: str  # of one more entry: "wrong", "extra" (an algorithm's marks), "untried" or ""
    entry_text: str


class GridDrawing(NamedTuple):
    world: World
    cells: Cells
    legend: Legend | None = None  # a blank grid has none
    route: Sequence[Shape] = ()
    memory_marks: Sequence[Shape] = ()
    layer: int = 0


def build_grid(
    run: Run,
    solution: Solution | None,
    show: str,
    limit: float = 0.0,
    *,
    path: bool = False,
    memory: bool = True,
    layer: int = 0,
) -> GridDrawing:
    """Draw the view `show` of `run` in `layer`.

    `limit` is the value with the strongest shade; with 0 it is fitted to the run. `path` adds the greedy
    path, and `memory` the algorithm's traces, replays or queue.
    """
    field, kind = build_field(show, run, solution, layer), get_scale_kind(run, show)
    limit = limit or ColorScale().fit_limit(run, solution, show)
    high = format_count(limit) if kind == "visits" else format_number(limit)
    entry = ("", "") if show == "exact" else ("untried", "untried")
    if show == "error" or run.facts.overlay:
        entry = ("wrong", "wrong") if show == "error" else ("extra", run.facts.overlay)
    arrows = run.arrows if path else None
    if path and show in ("exact", "exact-all"):
        arrows = solution.best if solution else None
    return GridDrawing(
        run.world,
        build_cells(run.world, field, limit, kind == "visits"),
        Legend(*((f"−{high}", f"+{high}") if kind == "values" else ("0", high)), field.label, *entry),
        () if arrows is None else build_route(run.world, arrows, layer),
        list(build_memory_marks(run, layer)) if memory else (),
        layer,
    )


def build_blank_grid(
    world: World, labels: Sequence[str] = (), part_count: int = 1, layer: int = 0
) -> GridDrawing:
    """Draw `world` without values. `labels` has a text for each cell, or is empty."""
    terrain = get_terrain_shades(world)
    # Where rewards are paid on leaving, the agent stands in terminal and jump cells, so they have values.
    has_value = (terrain == UNVISITED_SHADE) | (get_exit_mask(world) & (world.pay == "leave"))
    shades = np.where(has_value, np.uint8(ZERO_SHADE), terrain).repeat(part_count, axis=1)
    return GridDrawing(world, Cells(shades, list(labels), {}), layer=layer)


class ColorScale:
    """The value that gets the strongest shade, for each kind of quantity; 0 until it has been fitted."""

    def __init__(self, saved: object = None) -> None:
        """`saved` is an earlier `limits`. Invalid entries are ignored."""
        self.limits = {"values": 0.0, "visits": 0.0, "chances": 0.0}
        for kind in self.limits:
            limit = saved.get(kind) if isinstance(saved, dict) else None
            self.limits[kind] = float(limit) if isinstance(limit, int | float) and 0 < limit < 1e300 else 0.0
        self.limits["chances"] = 1.0

    def fit_limit(
        self,
        run: Run,
        solution: Solution | None,
        show: str,
        *,
        is_locked: bool = False,
        is_paused: bool = False,
    ) -> float:
        """Update and return the limit of `show`. If `is_paused`, it depends on the values alone."""
        limit = self.limits[kind := get_scale_kind(run, show)]
        if limit and (is_locked or kind == "chances"):
            return limit
        if kind == "visits":
            peak = max(10.0, float(run.visits.sum(axis=-1, dtype=float).max()))
        else:
            is_included = get_scaled_mask(run.world)
            values = np.array([it.values.ravel()[is_included] for it in (run, solution) if it is not None])
            peak = float(abs(values[np.isfinite(values)]).max(initial=0.0))
        self.limits[kind] = round_limit(0.0 if is_paused else limit, peak)
        return self.limits[kind]


@register_jitable
def round_limit(limit: float, peak: float) -> float:
    """Return the next limit for values up to `peak`. It grows at once but shrinks late, to avoid flicker."""
    peak = min(peak, MAX_MAGNITUDE)
    if peak and not limit / 3 < peak <= limit * 1.001:
        return ceil_to_step(peak * (1.3 if limit < peak < 2 * limit else 1.0), LIMIT_STEPS)
    return limit or 1.0


def get_scaled_mask(world: World) -> BoolArray:
    """Return the cells that the limit is fitted to. A deep pit would make the rest of the grid pale."""
    is_included = ~get_exit_mask(world) | (get_terrain_shades(world) == TERRAIN_SHADES["goal"])
    return np.tile(is_included.ravel(), world.state_space.layer_count)


def get_scale_kind(run: Run, show: str) -> str:
    """Return the key of `ColorScale.limits` that the view `show` uses."""
    if show == "all" and not run.facts.has_q:
        return "chances"
    return "visits" if show == "visits" else "values"
