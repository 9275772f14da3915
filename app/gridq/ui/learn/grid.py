"""The grid: heatmap, arrows, agent and legend."""

import json
from functools import lru_cache
from typing import Any

from gridq.drawing import cells, motion
from gridq.drawing.display_list import Figure, Group
from gridq.drawing.grid import ColorScale, GridDrawing, build_grid, get_scale_kind
from gridq.drawing.grid_figure import build_grid_figure
from gridq.drawing.pickups import build_badge
from gridq.drawing.svg import render_layer
from gridq.drawing.terrain import describe_cell, list_cells, render_terrain
from gridq.session.session import REWARD, Session, Versioned
from gridq.settings import read_display
from gridq.templates import render_cached_macro, render_macro
from gridq.ui.view import Frame, Inputs, View
from qcore.env import ACTION_OFFSETS, ACTIONS, World, list_reachable_layers

RESCALE_TICKS = 8  # how often the color scale is fitted during play


class Grid(View):
    scene_key = "grid"
    follower_outputs = ("board", "layers", "legend", "overlay", "table", "terrain")

    def __init__(self, session: Session, prefix: str = "") -> None:
        super().__init__(session, prefix)
        self.scale = ColorScale()
        self.scales = [self.scale]  # the largest limit among these applies
        self._last_state: tuple[Any, ...] = (None, None, 0, None)  # run, world, steps, stage
        self._last_solution: object = None
        self._motion: dict[str, Any] = {}

    def sync_state(self) -> None:
        session, solution = self.session, self.session.evaluator.solution
        is_recent = (
            session.is_playing and solution is self._last_solution and session.tick_count % RESCALE_TICKS
        )
        # Without a solution the limit would flicker, but a lesson's new scene needs one for its own values.
        is_waiting = not solution and session.grid_mode != "visits" and session.tab != "lessons"
        self._last_solution, is_locked = solution, bool(is_recent or is_waiting or session.display.lock)
        self.scale.fit_limit(
            session.displayed_run,
            solution,
            session.grid_mode,
            is_locked=is_locked,
            is_paused=not session.driver,
        )
        self._update_motion()

    def get_inputs(self) -> Inputs:
        return self.session.get_versioned(), self._get_limit(), self._motion, self.prefix

    @staticmethod
    def render_outputs(
        versioned: Versioned[Session], limit: float, agent_motion: dict[str, Any], prefix: str
    ) -> Frame:
        grid = _build_drawing(versioned.value, limit)
        world, overlay = grid.world, [*grid.route, *grid.memory_marks]
        session = versioned.value
        agent_layer = session.agent_layer if session.run.facts.has_agent else None
        if agent_layer != grid.layer:
            overlay.append(Group([], name="no-agent" if agent_layer is None else "agent-elsewhere"))
        return {
            "board": {
                "rows": world.shape[0],
                "columns": world.shape[1],
                "moves": ACTION_OFFSETS[: world.moves],
                "cells": cells.encode_cells(world, grid.cells),
                "motion": agent_motion,
            },
            "terrain": render_terrain(world, grid.layer),
            "table": {
                "data-text": serialize_table_text(world, grid.layer, grid.legend and grid.legend.quantity)
            },
            "layers": _render_picker(world, grid.layer, agent_layer, session.display.layer, prefix),
            "overlay": render_layer(*world.shape, overlay),
            "legend": render_cached_macro("drawing/layers.legend", *grid.legend or ()),
        }

    def on_layer(self, raw_value: object) -> None:
        self.session.set_display(layer=read_display("layer", raw_value))

    def save_state(self, *, shared: bool = False) -> object:
        return self.scale.limits.copy() if self.session.display.lock else None

    def load_state(self, saved: object) -> None:
        self.scale.limits = ColorScale(saved).limits

    def build_figure(self) -> Figure:
        return build_grid_figure(_build_drawing(self.session, self._get_limit()))

    def _get_limit(self) -> float:
        kind = get_scale_kind(self.session.run, self.session.grid_mode)
        return max(scale.limits[kind] for scale in self.scales) or 1.0

    def _update_motion(self) -> None:
        session, run, stage = self.session, self.session.run, self.session.stage
        old_run, old_world, old_steps, old_stage = self._last_state
        self._last_state = run, run.world, run.steps, stage
        is_same_run = old_run is run and old_world is run.world
        if is_same_run and (old_steps, old_stage) == (run.steps, stage):
            return
        if not run.facts.has_agent:
            self._motion = motion.build_static_motion(run.state)
        elif stage < REWARD and (update := run.last_update):
            self._motion = motion.build_static_motion(update.state)
        else:
            steps = run.steps - old_steps or int(old_stage < REWARD) if is_same_run else 0
            self._motion = motion.build_motion(
                run, max(steps, 0), session.tween_seconds, restart=not session.held_update
            )


def _build_drawing(session: Session, limit: float) -> GridDrawing:
    run, solution, show = session.displayed_run, session.evaluator.solution, session.grid_mode
    path, layer = session.display.path, session.displayed_layer
    return build_grid(run, solution, show, limit, path=path, memory=not session.held_update, layer=layer)


@lru_cache(maxsize=32)
def serialize_table_text(world: World, layer: int, quantity: str | None) -> str:
    """Return the JSON that static/drawing/table.js combines with the drawn values."""
    terrain, caption = [], "This grid is too large for a table. On it, Shift and an arrow reads one cell."
    if world.state_space.cell_count <= cells.MAX_LABELED_PARTS:
        terrain = [describe_cell(world, position, layer) for position, _ in list_cells(world)]
        caption = f"Showing {quantity} {world.describe_layer(layer)}".strip()
    return json.dumps({"caption": caption, "actions": ACTIONS[: world.moves], "terrain": terrain})


@lru_cache(maxsize=128)
def _render_picker(world: World, layer: int, agent_layer: int | None, choice: int | str, prefix: str) -> str:
    """Render a button for each reachable layer. `choice` is `display.layer`, and `layer` the drawn one."""
    if not world.pickups:
        return ""
    badges = {  # layer 0 has the outline of the first pick-up
        each: [build_badge(world, label, each > 0) for label in world.list_collected(each or 1)]
        for each in sorted({layer, *list_reachable_layers(world)})
    }
    return render_macro("drawing/pickups.picker", world, badges, layer, agent_layer, choice != layer, prefix)
