"""Painting on the grid, with a pointer or with keys."""

from functools import partial
from typing import Any

from gridq.drawing.terrain import describe_cell
from gridq.session.edit_history import EditHistory
from gridq.templates import render_cached_macro, render_macro
from gridq.ui.editor import parsing
from gridq.ui.view import ARROW_KEYS, Frame, Inputs, KeyBindings, Pointer, View, move_cursor
from qcore import World, editing, validation
from qcore.env import START, Position, Reward

BRUSHES = (*editing.BRUSHES, "jump", "pickup", "door")
DEFAULTS = {"brush": BRUSHES[0], "brush_reward": "5", "brush_ends": True, "jump_reward": ""}
SINGLE_CELL_BRUSHES = ("start", "jump", "pickup")  # these apply only to the last cell of a drag


def rasterize_line(start: Position, end: Position) -> list[Position]:
    """Return a 4-connected line of cells from `start` to `end`, so that a wall has no diagonal gaps."""
    (row, column), down, right = start, end[0] - start[0], end[1] - start[1]
    length = abs(down) + abs(right)
    row_offsets = [round(step * abs(down) / (length or 1)) for step in range(length + 1)]
    return [
        (row + (offset if down > 0 else -offset), column + (step - offset if right > 0 else offset - step))
        for step, offset in enumerate(row_offsets)
    ]


class Brushes(View):
    follower_outputs = ("brush*", "cursor", "highlights", "jump_reward")

    def __init__(self, history: EditHistory) -> None:
        super().__init__(history.session)
        self.history = history
        self.load_state({})
        self._cursor = self.session.run.state
        self._source: Position | None = None
        self._stroke: set[Position] = set()
        self._door_key = ""  # the pick-up that was last placed or clicked
        self._painted_world: World | None = None  # the result of the latest Shift+arrow edit

    @property
    def cursor(self) -> Position:
        rows, columns = self.session.run.world.shape
        return min(self._cursor[0], rows - 1), min(self._cursor[1], columns - 1)

    @property
    def source(self) -> Position | None:
        """The source cell of the unfinished jump, if any."""
        rows, columns = self.session.run.world.shape
        return self._source if self._source and self._source[0] < rows and self._source[1] < columns else None

    @property
    def door_key(self) -> str:
        """The label of the pick-up that new doors require, or "" if the world has none."""
        pickups = self.session.run.world.pickups
        return self._door_key if self._door_key in pickups else next(iter(pickups), "")

    def get_inputs(self) -> Inputs:
        world = self.session.run.world
        return world, self.get_controls(), self.cursor, self.source, self._stroke.copy(), self.door_key

    @staticmethod
    def render_outputs(
        world: World,
        controls: Frame,
        cursor: Position,
        source: Position | None,
        stroke: set[Position],
        door_key: str,
    ) -> Frame:
        brush, has_start, cell = controls["brush"], START in world.legend, describe_cell(world, cursor)
        return controls | {
            "brushes": render_cached_macro("editor/parts.brush_buttons", BRUSHES, brush),
            "brush_options": render_cached_macro("editor/parts.brush_options", brush),
            "brush_hint": render_cached_macro("editor/parts.brush_hint", brush, source, has_start, door_key),
            "cursor": render_cached_macro("editor/parts.cursor_label", cursor, cell),
            "highlights": render_macro("editor/parts.cursor_layer", world, cursor, source, brush, stroke),
            "tip": "",
        }

    def get_controls(self) -> Frame:
        return {
            "brush": self.brush,
            "brush_reward": parsing.format_rewards(self.reward),
            "brush_ends": self.is_terminal,
            "jump_reward": parsing.format_rewards(self.jump_reward),
        }

    def save_state(self, *, shared: bool = False) -> Frame:
        return {name: value for name, value in self.get_controls().items() if value != DEFAULTS[name]}

    def load_state(self, saved: Any) -> None:
        for name, default in DEFAULTS.items():
            getattr(self, f"on_{name}")(saved.get(name, default))

    def on_brush(self, name: object) -> None:
        self.brush: str = validation.parse_choice("brush", name, *BRUSHES)
        self.cancel_stroke()

    def on_brush_reward(self, raw_value: object) -> None:
        self.reward: Reward = validation.parse_reward("The reward", parsing.parse_rewards(raw_value) or 0)

    def on_jump_reward(self, raw_value: object) -> None:
        rewards = parsing.parse_rewards(raw_value)
        self.jump_reward: Reward | None = validation.parse_reward("The reward", rewards) if rewards else None

    def on_brush_ends(self, is_terminal: object) -> None:
        self.is_terminal = is_terminal is True

    def handle_pointer(self, pointer: Pointer) -> bool:
        """Preview a drag until it ends, and then apply it as one edit."""
        last, self._cursor = self.cursor, pointer.position
        if pointer.kind == "press":
            self._stroke = {pointer.position}
            self.session.show_notice("")
        elif self._stroke and pointer.kind == "drag":
            if self.brush in SINGLE_CELL_BRUSHES:
                self._stroke = {pointer.position}
            else:
                self._stroke.update(rasterize_line(last, pointer.position))
        elif self._stroke:
            cells, self._stroke = list(self._stroke), set()
            self._paint_cells(cells)
        return True

    def get_key_bindings(self) -> KeyBindings:
        keys: KeyBindings = {"board: ": self._paint_cursor, "board:Enter": self._paint_cursor}
        for action, key in enumerate(ARROW_KEYS):
            keys[f"board:{key}"] = partial(self._move_cursor, action)
            keys[f"board:Shift+{key}"] = partial(self._extend_stroke, action)
        return keys | ({"Escape": self.cancel_stroke} if self.source or self._stroke else {})

    def cancel_stroke(self) -> None:
        """Discard an unfinished stroke or jump."""
        self._stroke, self._source, self._painted_world = set(), None, None

    def _paint_cells(self, cells: list[Position], *, merge: bool = False) -> None:
        world, source = self.session.run.world, self.source
        label = world.map[cells[-1][0]][cells[-1][1]]
        if self.brush == "pickup":
            edited = editing.add_pickup(world, cells[-1], self.jump_reward)
            self.history.apply_edit(edited)
            self._door_key = edited.map[cells[-1][0]][cells[-1][1]]
        elif self.brush == "door" and len(cells) == 1 and label in world.pickups:
            self._door_key = label
        elif self.brush == "door":
            self.history.apply_edit(editing.add_doors(world, cells, self.door_key), merge=merge)
        elif self.brush != "jump":
            painted = editing.paint(world, cells, self.brush, self.reward, self.is_terminal)
            self.history.apply_edit(painted, merge=merge)
        elif source and source != cells[-1]:
            self.history.apply_edit(editing.add_jump(world, source, cells[-1], self.jump_reward))
            self._source = None
        else:
            self._source = None if source else cells[-1]

    def _paint_cursor(self) -> None:
        self._paint_cells([self.cursor])

    def _move_cursor(self, action: int) -> None:
        self._cursor, self._painted_world = move_cursor(self.cursor, action, self.session.run.world), None

    def _extend_stroke(self, action: int) -> None:
        """Move the cursor and paint. Consecutive calls form one undo step."""
        last, before = self.cursor, self.session.run.world
        merge = before is self._painted_world
        self._cursor = move_cursor(last, action, before)
        if self.brush not in ("jump", "pickup"):
            self._paint_cells([last, self.cursor], merge=merge)
            if self.session.run.world is not before:
                self._painted_world = self.session.run.world
