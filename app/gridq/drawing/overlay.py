"""What is drawn over the heatmap: the greedy path, an algorithm's memory, and the cells of one update."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from gridq.drawing.display_list import Group, Path, Shape, build_circle
from gridq.drawing.marks import (
    build_outline,
    build_pointer,
    build_queue_mark,
    build_tag,
    get_center,
    get_corner,
    get_direction,
)
from gridq.drawing.theme import STYLES
from gridq.text.equation import OLD_STAGE, OUTCOME_STAGE
from gridq.text.numbers import add_sign, format_number
from qcore import Action, Run, World
from qcore.env import BoolArray, Position
from qcore.path import trace_greedy_states
from qcore.run import UpdateKind

MAX_TRACES, MAX_PLANS, MAX_QUEUED = 200, 50, 30
MIN_TRACE = 0.02


def build_route(world: World, arrows: BoolArray, layer: int = 0) -> list[Shape]:
    """Return the path that follows `arrows` from the start: dotted where it jumps, thin outside `layer`."""
    space, states = world.state_space, trace_greedy_states(world, arrows.astype(float))
    segments = [[get_center(space.decode_state(state)) for state in segment] for segment in states]
    jumps = Path([[before[-1], after[0]] for before, after in pairwise(segments)], STYLES["route-leap"])
    if not world.pickups:
        return [Path(segments, STYLES["route"]), jumps]
    steps = [
        points[index : index + 2]
        for points, segment in zip(segments, states, strict=True)
        for index, state in enumerate(segment)
        if space.get_layer(state) == layer
    ]
    return [Path(segments, STYLES["route-elsewhere"]), Path(steps, STYLES["route"]), jumps]


def build_memory_marks(run: Run, layer: int = 0) -> Iterator[Shape]:
    """Yield the run's eligibility traces, or its latest replayed moves and its queue, in `layer`."""
    if run.facts.overlay == "traces":
        traces = run.world.state_space.select_layer(run.traces, layer)[..., : None if run.facts.has_q else 1]
        for row, column, action in np.argwhere(traces > MIN_TRACE)[:MAX_TRACES].tolist():
            strength, direction = round(float(traces[row, column, action]), 2), get_direction(action)
            if run.facts.has_q:
                start = get_center((row, column)) + 40 * direction + 30 * (not direction.real)
                end, opacity = start + 20 * direction, 0.1 + 0.8 * strength
            else:
                start = get_corner((row, column)) + 12 + 9j
                end, opacity = start + 76 * strength, 0.7
            yield Path([[start, end]], STYLES["trace"]._replace(opacity=min(opacity, 1)))
    elif run.facts.overlay in ("planned", "queue"):
        for (*layers, row, column), action in dict.fromkeys(run.planned[-MAX_PLANS:]):
            if layers in ([], [layer]):
                yield build_circle(_get_edge_point((row, column), action), 6, STYLES["planned"])
        for rank, ((*layers, row, column), action, _) in enumerate(run.queue[:MAX_QUEUED], 1):
            if layers in ([], [layer]):
                yield build_queue_mark(rank, _get_edge_point((row, column), action))


def _get_edge_point(position: Position, action: Action) -> complex:
    """Return a point on the side that `action` leaves by, off center so that opposite moves do not meet."""
    direction = get_direction(action)
    return get_center(position) + 42 * direction + 28 * complex(not direction.real, -(not direction.imag))


def build_highlights(run: Run, stage: int, layer: int = 0) -> Iterator[Shape]:
    """Yield the outlines in `layer` of the latest update up to `stage`, in the colors of the card's terms."""
    if not (update := run.last_update):
        return
    if not run.facts.has_agent or stage < OUTCOME_STAGE:
        if update.layer == layer:
            action = update.action if stage == OLD_STAGE and run.facts.has_agent else None
            yield build_highlight(update.state, "updated", action)
        return
    next_state = None if update.terminated or update.next_layer != layer else update.next_state
    if next_state:
        yield build_highlight(next_state, "successor", update.next_action)
    action = update.updated_action if update.kind == UpdateKind.N_STEP else update.action
    if update.updated_layer == layer:
        inset = 6 if next_state == update.updated_state else 1
        yield build_highlight(update.updated_state, "updated", action, inset)
    if update.reward and layer in (update.layer, update.next_layer):
        tag = build_tag(f"r {add_sign(format_number(update.reward, 3))}", "r", "card", is_right=True)
        yield Group([tag], get_corner(update.landing), name="detail")


def build_highlight(position: Position, name: str, action: Action | None = None, inset: float = 1) -> Group:
    """Return an outline in the style `name`, with a pointer for `action`."""
    shapes: list[Shape] = [build_outline("halo", inset), build_outline(name, inset)]
    if action is not None and action != Action.EXIT:
        shapes.append(build_pointer(action, "pointer" if name == "updated" else "next-pointer"))
    return Group(shapes, get_corner(position))
