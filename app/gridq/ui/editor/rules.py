"""The editor's fields for the world's size, rules, name and description, and its random maze button."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from gridq.session.edit_history import EditHistory
from gridq.session.session import generate_seed
from gridq.templates import render_cached_macro
from gridq.ui.editor import parsing
from gridq.ui.view import Frame, Inputs, View
from qcore import World, WorldError, editing
from qcore.env import format_number_label


class FieldCodec(NamedTuple):
    parse: Callable[[object], Any]
    format: Callable[[Any], str] = str


FIELDS = {
    "name": FieldCodec(parsing.validate_text),
    "description": FieldCodec(parsing.validate_text),
    "gamma": FieldCodec(parsing.parse_number, format_number_label),
    "step_reward": FieldCodec(parsing.parse_rewards, parsing.format_rewards),
    "bump_reward": FieldCodec(parsing.parse_rewards, parsing.format_rewards),
    "pay": FieldCodec(parsing.validate_text),
    "slip": FieldCodec(parsing.parse_number, format_number_label),
    "slip_to": FieldCodec(parsing.validate_text),
    "wind": FieldCodec(parsing.parse_wind, lambda wind: " ".join(map(str, wind))),
    "moves": FieldCodec(parsing.parse_number),
    "max_steps": FieldCodec(parsing.parse_number, lambda steps: str(steps or "")),
}


class Rules(View):
    follower_outputs = ("columns", "maze_seed", "rows", "rule:*", "rule_fault")

    def __init__(self, history: EditHistory) -> None:
        super().__init__(history.session)
        self.history = history
        self.maze_seed = ""  # as typed; empty selects a random seed
        self.errors: dict[str, tuple[str, str]] = {}  # rule -> (invalid text, error message)

    def get_inputs(self) -> Inputs:
        drafts = {rule: text for rule, (text, _) in self.errors.items()}
        return self.session.run.world, drafts, self.error, self.maze_seed

    @staticmethod
    def render_outputs(world: World, drafts: dict[str, str], error: str, maze_seed: str) -> Frame:
        texts = {rule: codec.format(getattr(world, rule)) for rule, codec in FIELDS.items()} | drafts
        return {f"rule:{rule}": text for rule, text in texts.items()} | {
            "rows": world.shape[0],
            "columns": world.shape[1],
            "maze_seed": maze_seed,
            "rule_fault": render_cached_macro("editor/parts.error_message", error, "discard_rules"),
        }

    @property
    def error(self) -> str:
        return " ".join(message for _, message in self.errors.values())

    def save_state(self, *, shared: bool = False) -> Frame:
        saved = {"maze_seed": self.maze_seed, "faults": self.errors.copy()}
        return {name: value for name, value in saved.items() if value}

    def load_state(self, saved: Any) -> None:
        self.maze_seed, self.errors = parsing.validate_text(saved.get("maze_seed", "")), {}
        for rule in FIELDS if isinstance(errors := saved.get("faults"), dict) else ():
            match errors.get(rule):
                case [str(text), str(message)]:
                    self.errors[rule] = text, message

    def on_discard_rules(self, _: object) -> None:
        self.errors.clear()

    def get_handler(self, name: str) -> Callable[[Any], None] | None:
        kind, _, rule = name.partition(":")
        is_rule = kind == "rule" and rule in FIELDS
        return partial(self._set_rule, rule) if is_rule else super().get_handler(name)

    def _set_rule(self, rule: str, raw_value: object) -> None:
        value = FIELDS[rule].parse(text := parsing.validate_text(raw_value))
        if value is None:  # an empty field selects the default
            value = getattr(World, rule)
        try:
            self.history.apply_edit(editing.with_rules(self.session.run.world, **{rule: value}))
            self.errors.pop(rule, None)
        except WorldError as error:
            self.errors[rule] = text, str(error)

    def on_rows(self, count: object) -> None:
        world = self.session.run.world
        self.history.apply_edit(editing.resize(world, parsing.parse_number(count) or 0, world.shape[1]))

    def on_columns(self, count: object) -> None:
        world = self.session.run.world
        self.history.apply_edit(editing.resize(world, world.shape[0], parsing.parse_number(count) or 0))

    def on_maze_seed(self, seed: object) -> None:
        self.maze_seed = parsing.validate_text(seed)

    def on_maze(self, _: object) -> None:
        seed = parsing.parse_number(self.maze_seed)
        maze = editing.random_maze(*self.session.run.world.shape, generate_seed() if seed is None else seed)
        self.history.start_run(maze)
