"""The text format of worlds and world edits in links and scenes."""

from dataclasses import replace
from functools import lru_cache
from typing import Any

from qcore import World, parse_world, write_world
from qcore.catalog import BUILT_IN, built_in
from qcore.editing import RULE_KEYS, with_rules
from qcore.validation import InputError


def get_built_in_name(world: World) -> str | None:
    return next((name for name in BUILT_IN if built_in(name) == world), None)


@lru_cache(maxsize=64)  # the stored scene is serialized again after every edit
def serialize_world(world: World) -> str:
    return get_built_in_name(world) or write_world(world)


def read_world_text(text: str) -> World:
    """Parse a built-in name or a world's text, never a path. In a single line, `/` separates rows."""
    name = text.strip().lower()
    is_word = text.strip().islower() and name.replace("-", "").isalnum() and set(name) - set("sfgxh")
    if name in BUILT_IN or is_word:
        return built_in(name)
    return parse_world(text if "\n" in text else text.replace("/", "\n"), strict=False)


@lru_cache(maxsize=256)
def diff_worlds(before: World, after: World) -> Any:
    """Encode an edit as a list of painted cells, a dict of changed rules, or else the text of `after`."""
    rules = {key: getattr(after, key) for key in RULE_KEYS if getattr(before, key) != getattr(after, key)}
    if before.shape != after.shape or before.cells != after.cells or (rules and before.map != after.map):
        return serialize_world(after)
    if rules:
        return rules
    return [
        (row, column, label)
        for row, (old, new) in enumerate(zip(before.map, after.map, strict=True))
        if old != new
        for column, label in enumerate(new)
        if label != old[column]
    ]


def apply_edits(world: World, edits: list[Any]) -> World:
    if replacements := [index for index, edit in enumerate(edits) if isinstance(edit, str)]:
        world, edits = read_world_text(edits[replacements[-1]]), edits[replacements[-1] + 1 :]
    if rules := {name: value for edit in edits if isinstance(edit, dict) for name, value in edit.items()}:
        world, edits = with_rules(world, **rules), [edit for edit in edits if not isinstance(edit, dict)]
    height, width = world.shape
    painted: dict[int, list[str]] = {}
    for cell in (cell for edit in edits for cell in (edit if isinstance(edit, list) else [edit])):
        match cell:
            case [int(row), int(column), str(label)] if 0 <= row < height and 0 <= column < width:
                painted.setdefault(row, list(world.map[row]))[column] = label
            case _:
                raise InputError(f"The scene's edit {cell!r:.60} is not a cell of its world.")
    rows = tuple(tuple(painted.get(row, labels)) for row, labels in enumerate(world.map))
    return replace(world, map=rows) if painted else world
