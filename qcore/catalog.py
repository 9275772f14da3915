"""The built-in worlds, and loading a world by name or path."""

from functools import cache
from importlib.resources import files
from pathlib import Path

from qcore.env.limits import WorldError
from qcore.env.world import World
from qcore.formats.world_file import parse_world, read_world
from qcore.validation import MAX_BYTES, format_choice_error, format_suggestion

DEFAULT_WORLD = "maze"

_WORLDS_BY_SOURCE = {
    "gridq": [DEFAULT_WORLD, "key-door", "vault"],
    "Sutton & Barto": [
        *("cliff", "windy", "windy-kings", "teleports", "corners", "random-walk", "random-walk-19"),
        *("dyna-maze", "gap-right", "gap-left", "gap-both"),
    ],
    "Russell & Norvig": ["aima", "aima-3e"],
    "Berkeley CS188": ["book", "bridge", "discount"],
    "Gymnasium": ["frozen-lake", "frozen-lake-no-slip", "frozen-lake-8x8"],
    "Papers and demos": ["noisy", "four-rooms", "reinforcejs"],
}
BUILT_IN = {name: source for source, names in _WORLDS_BY_SOURCE.items() for name in names}  # in picker order


@cache
def built_in(name: str) -> World:
    """Return the built-in world `name`. It is never used as a path, so it may be untrusted."""
    if name not in BUILT_IN:
        raise WorldError(format_choice_error("world", name, BUILT_IN))
    return parse_world((files("qcore") / "worlds" / f"{name}.toml").read_text("utf-8"))


def load_world(name_or_path: str | Path) -> World:
    """Load a built-in world or a world file.

    Args:
        name_or_path: A key of `BUILT_IN`, or a file's path. A `Path` is always read as a file.

    Returns:
        The world.

    Raises:
        WorldError: If there is no such world, or the file is unreadable or invalid.
    """
    if isinstance(name_or_path, str) and name_or_path in BUILT_IN:
        return built_in(name_or_path)
    path, raw_path = Path(name_or_path), str(name_or_path)
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except FileNotFoundError, ValueError:
        hint = format_suggestion(path.stem, BUILT_IN)
        raise WorldError(f"There is no file or built-in world {raw_path!r:.200}. {hint}") from None
    except OSError as error:
        raise WorldError(f"Cannot read {raw_path!r:.200}: {error.strerror}.") from None
    return read_world(data)
