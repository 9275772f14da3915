"""The tooltip with a cell's values, and the selection of a cell for the chart."""

import math
from functools import partial
from operator import lt

from gridq.drawing.terrain import describe_cell
from gridq.session.session import Session, Versioned
from gridq.templates import render_macro
from gridq.text.numbers import format_count, format_precise
from gridq.ui.view import ARROW_KEYS, Frame, Inputs, KeyBindings, Pointer, View, move_cursor
from qcore.algorithms import PolicyKind
from qcore.env import ACTIONS, ARROWS, Position, get_dynamics, list_reachable_layers


class Inspector(View):
    tabs = ("learn", "lessons")

    def __init__(self, session: Session, prefix: str = "") -> None:
        super().__init__(session, prefix)
        self.position: Position | None = None
        self._was_playing = False
        self._bindings: KeyBindings = {"board:Escape": self.on_unpick}
        for action, key in enumerate(ARROW_KEYS):
            self._bindings[f"board:Shift+{key}"] = partial(self._move_selection, action)

    def sync_state(self) -> None:
        """Close the tooltip when playback starts, since a touch screen sends no "leave" event."""
        if self.session.is_playing and not self._was_playing:
            self.position = None
        self._was_playing = self.session.is_playing

    def get_inputs(self) -> Inputs:
        if self.position and all(map(lt, self.position, self.session.run.world.shape, strict=True)):
            return self.session.get_versioned(), self.position, not self.prefix
        return None, None, False

    @staticmethod
    def render_outputs(versioned: Versioned[Session] | None, position: Position, has_hint: bool) -> Frame:
        return {"tip": _render_tooltip(versioned.value, position, has_hint) if versioned else ""}

    def handle_pointer(self, pointer: Pointer) -> bool:
        self.position = None if pointer.kind == "leave" else pointer.position
        if pointer.kind == "tap":
            if pointer.position == self.session.selected_cell:
                self.on_unpick()
            else:
                self.session.select_cell(
                    pointer.position if _has_actions(self.session, pointer.position) else None
                )
        return False

    def get_key_bindings(self) -> KeyBindings:
        return self._bindings

    def _move_selection(self, action: int) -> None:
        run = self.session.run
        self.position = move_cursor(self.session.selected_cell or run.state, action, run.world)
        self.session.select_cell(self.position)

    def on_unpick(self, _: object = None) -> None:
        self.position = None
        self.session.select_cell(None)


def _render_tooltip(session: Session, position: Position, has_hint: bool) -> str:
    run, solution = session.displayed_run, session.evaluator.solution
    world, layer = run.world, session.displayed_layer
    spec, description = run.facts, describe_cell(world, position, layer)
    index = world.state_space.get_index(position, layer)
    tables = {"Q": run.q} if spec.has_q else {}
    if spec.policy != PolicyKind.GREEDY:
        tables["chance"] = run.chances
    tables |= run.tables
    if solution and spec.has_q:
        tables["ε-soft" if solution.epsilon else "exact"] = solution.q
    columns = {name: list(map(format_precise, table[index].tolist())) for name, table in tables.items()}
    if spec.has_agent:
        columns["tries"] = list(map(format_count, run.visits[index].tolist()))
    if spec.has_v and _has_actions(session, position):
        exact = f", and exactly {format_precise(solution.values[index])}" if solution else ""
        description = f"{description} V is {format_precise(run.values[index])}{exact}.".strip()

    actions, best = range(_count_actions(session, position)), run.arrows[index]
    rows = [
        (
            f"{ARROWS[action]} {ACTIONS[action]}" if len(actions) > 1 else "exit",
            best[action],
            [column[action] for column in columns.values()],
        )
        for action in actions
    ]
    return render_macro(
        "page/fragments.tip",
        position,
        world.shape,
        world.describe_state(position, layer),
        description,
        list(columns),
        rows,
        _list_layer_values(session, position) if world.pickups else (),
        _get_click_hint(session, position) if has_hint else "",
    )


def _list_layer_values(session: Session, position: Position) -> list[tuple[str, str]]:
    """Return a description and the cell's value for each reachable layer in which it has one."""
    run, solution = session.displayed_run, session.evaluator.solution
    table = solution.values if solution and session.grid_mode.startswith("exact") else run.values
    values = {layer: table[layer][position] for layer in list_reachable_layers(run.world)}
    return [(run.world.describe_layer(i), format_precise(v)) for i, v in values.items() if not math.isnan(v)]


def _get_click_hint(session: Session, position: Position) -> str:
    if position == session.selected_cell:
        return ""
    if session.get_action_toward(position):
        return "Click to move here."
    hint = "Click to chart these over time." if session.run.facts.has_agent else "Click for its backup."
    return hint if _has_actions(session, position) else ""


def _count_actions(session: Session, position: Position) -> int:
    world = session.run.world
    return int(
        get_dynamics(world).action_counts[world.state_space.encode_state(position, session.displayed_layer)]
    )


def _has_actions(session: Session, position: Position) -> bool:
    return _count_actions(session, position) > 0
