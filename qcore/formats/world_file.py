"""Parsing and serialization of world files."""

import re
from dataclasses import fields
from numbers import Real
from typing import Any

from qcore.env.cells import Cell, format_number_label
from qcore.env.limits import WorldError, as_world_error, check_cell_count
from qcore.env.world import World
from qcore.formats.map_text import Rows, fill_blank_cells, format_map, read_map, strip_title
from qcore.formats.numeric_maps import check_numbers
from qcore.formats.pasted_text import parse_python_rows, strip_code_fence
from qcore.formats.toml import TOML_PATTERN, read_toml
from qcore.validation import MAX_BYTES, format_mismatch, is_list, validate_integer, validate_keys

FORMAT_VERSION = 2  # the latest, which adds pick-ups and doors. A file may omit its number.
KEYS = tuple(key.name for key in fields(World))
_STRAY_SETTING = re.compile(  # above a bare map, it would pass for a title
    r"^(gamma|slip|moves|max.steps|(?:step|bump).reward)[: ] *(-?[0-9.]{1,20}) *$",
    re.IGNORECASE | re.MULTILINE,
)

_TOO_LARGE = f"The file is too large: the limit is {MAX_BYTES / 2**20:g} MB."
_NOT_TEXT = "The file is not UTF-8 text. Save it as UTF-8, or from a spreadsheet as CSV UTF-8."
_SEPARATOR_DIRECTIVE = re.compile(r"\Asep=.\n")  # a first line that some CSV files carry for Excel
_UNDECODED = re.compile("[\udc80-\udcff]")  # surrogate escapes of invalid UTF-8 bytes
_SCENE = re.compile(r'\s*+\{.*"changes"\s*+:', re.DOTALL)


def read_world(data: bytes) -> World:
    """Parse the bytes of a world file or a bare map.

    Args:
        data: UTF-8, or UTF-16 with a byte order mark. A bare map's title is dropped, in any encoding.

    Returns:
        The world.

    Raises:
        WorldError: If `data` exceeds `MAX_BYTES`, is not text, or is not a valid world.
    """
    if len(data) > MAX_BYTES:
        raise WorldError(_TOO_LARGE)
    return parse_world(read_text(data, _NOT_TEXT, errors="surrogateescape"))


def read_text(data: bytes, error_message: str, errors: str = "strict") -> str:
    """Decode UTF-8, or UTF-16 with a byte order mark."""
    # Imported here, so that the rest of qcore needs only numpy.
    import webencodings  # type: ignore[import-untyped]

    try:
        return str(webencodings.decode(data, "utf-8", errors=errors)[0])
    except UnicodeDecodeError:
        raise WorldError(error_message) from None


@as_world_error()
def parse_world(text: str | list[Any], *, strict: bool = True) -> World:
    """Parse a world file or a bare map.

    Args:
        text: TOML, a bare map (plain or CSV), or a list of rows.
        strict: Whether to reject a bare map whose numbers seem to mean floor, walls or headings.
            If False, as for links, every number is a terminal reward.

    Returns:
        The world.

    Raises:
        WorldError: If `text` exceeds a limit or is not a valid world.
        TypeError: If `text` is neither a string nor a list.
    """
    if is_list(text):
        return World(_parse_row_list(text, {}, strict))
    if not isinstance(text, str):
        hint = "load_world takes a path, and read_world bytes."
        raise TypeError(f"{format_mismatch('text', 'a str or a list of rows', text)} {hint}")
    if len(text) > MAX_BYTES or len(text.encode(errors="replace")) > MAX_BYTES:
        raise WorldError(_TOO_LARGE)
    if "\0" in text:
        raise WorldError(_NOT_TEXT)
    text = strip_code_fence(_SEPARATOR_DIRECTIVE.sub("", re.sub("\r\n?", "\n", text.lstrip("\ufeff"))))
    if _SCENE.match(text):
        raise WorldError("This is a scene, not a world. Open it in Share, or with --scene.")
    if (rows := parse_python_rows(text)) is not None:
        return World(_parse_row_list(rows, {}, strict))
    is_toml = TOML_PATTERN.search(text)
    if strict and not is_toml and (match := _STRAY_SETTING.search(text)):
        key = re.sub("[ -]", "_", match[1].lower())
        raise WorldError(f'To set {key}, write {key} = {match[2]}, and put the rows under map = """…""".')
    text = text if is_toml else strip_title(text)
    if _UNDECODED.search(text):
        raise WorldError(_NOT_TEXT)
    if is_toml:
        return _build_from_toml(read_toml(text))
    return World(_normalize_rows(read_map(text), strict))


def _build_from_toml(keys: dict[str, Any]) -> World:
    if "scene" in keys or {"format", "title"} <= keys.keys():
        raise WorldError("This is a lesson, not a world. Open it on the Lessons tab, or with --lesson.")
    if validate_integer("format", keys.pop("format", 1), minimum=1) > FORMAT_VERSION:
        raise WorldError("That world is from a newer gridq. Upgrade to open it.")
    validate_keys(keys, KEYS)
    cells = keys["cells"] if isinstance(keys.get("cells"), dict) else {}
    for key in KEYS:
        if key in cells and not isinstance(cells[key], dict):
            raise WorldError(f"Move {key} above [cells]: every line below that heading describes a cell.")
    if "map" not in keys:
        raise WorldError('The file has no map. Add its rows between map = """ and """.')
    if isinstance(keys["map"], str):
        keys["map"] = fill_blank_cells(read_map(keys["map"], cells))
    elif is_list(keys["map"]):
        keys["map"] = _parse_row_list(keys["map"], cells, strict=False)
    return World(**keys)


def _normalize_rows(rows: Rows, strict: bool) -> Any:
    if strict:
        check_numbers(rows)
    return fill_blank_cells(rows)


def _parse_row_list(rows: Any, cells: dict[str, Any], strict: bool) -> Any:
    """Parse rows that are all strings or all lists. Other `rows` are returned for `World` to reject."""
    if all(isinstance(row, str) for row in rows):  # as Gymnasium lists a lake
        return _normalize_rows(read_map("\n".join(rows), cells), strict)
    if not all(map(is_list, rows)):
        return rows
    check_cell_count(sum(map(len, rows)))
    has_numbers = any(isinstance(cell, Real) for row in rows for cell in row)
    labels = [list(map(_parse_label, row)) for row in rows]
    return _normalize_rows(labels, strict or (has_numbers and not cells))


def _parse_label(cell: Any) -> str:
    if isinstance(cell, bytes):
        return cell.decode(errors="replace").strip()
    if isinstance(cell, bool) or not isinstance(cell, str | Real):
        raise WorldError(format_mismatch("A cell of the map", "text or a number", cell) + " Walls are '#'.")
    return str(cell).strip()


def get_world_format(world: World) -> int:
    """Return the lowest format number that can hold `world`."""
    return 2 if world.pickups else 1


def write_world(world: World) -> str:
    """Return `world` as TOML that `parse_world` reads back as an equal world. Defaults are omitted."""
    lines = [f"format = {version}"] if (version := get_world_format(world)) > 1 else []
    lines += _format_assignments(world, exclude=("map", "cells"))
    lines.append(f"map = {_format_map_value(world)}")
    if world.cells:
        lines += ["", "[cells]"]
    for label, cell in world.cells.items():
        key = label if re.fullmatch("[A-Za-z0-9_]+", label) else _format_value(label)
        definition = ", ".join(_format_assignments(cell))
        lines.append(f"{key} = {{ {definition} }}" if definition else f"{key} = {{}}")
    return "\n".join(lines) + "\n"


def _format_assignments(record: World | Cell, exclude: tuple[str, ...] = ()) -> list[str]:
    lines = []
    for key in fields(record):
        value = getattr(record, key.name)
        if key.name not in exclude and value != key.default:
            is_scalar = key.name.endswith("reward") and len(value) == 1
            lines.append(f"{key.name} = {_format_value(value[0] if is_scalar else value)}")
    return lines


def _format_map_value(world: World) -> str:
    map_text = format_map(world.map)
    try:
        round_trips = tuple(map(tuple, fill_blank_cells(read_map(map_text, world.cells)))) == world.map
    except WorldError:
        round_trips = False
    if round_trips:
        return '"""\n' + "\n".join(map(_escape_text, map_text.split("\n"))) + '"""'
    # One column of words has no spaces to show that they are words.
    return "[\n" + "".join(f"  {_format_value(row)},\n" for row in world.map) + "]"


def _format_value(value: Any) -> str:
    if isinstance(value, str):
        return f'"{_escape_text(value)}"'
    if isinstance(value, tuple):
        return f"[{', '.join(map(_format_value, value))}]"
    return str(value).lower() if isinstance(value, int) else format_number_label(value)


def _escape_text(text: str) -> str:
    text = text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return "".join(char if char.isprintable() else f"\\U{ord(char):08X}" for char in text)
