"""Links: a scene encoded as a URL query, either compressed or as readable parameters."""

import os
import re
import zlib
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlencode, urlsplit

from gridq.session.session import STAGES, generate_seed
from gridq.settings import DISPLAY_NAMES, read_display, read_setting
from gridq.sharing.scene import Scene, serialize_settings
from gridq.sharing.scope import Scope, list_fields
from gridq.sharing.versions import LATEST_FORMAT
from gridq.sharing.world_text import get_built_in_name, read_world_text
from qcore import Run, World
from qcore.algorithms import DEFAULT_ALGORITHM, get_algorithm
from qcore.catalog import DEFAULT_WORLD, built_in
from qcore.exact import check_policy
from qcore.job import Job, finish
from qcore.settings import TYPES, Settings, build_settings, override_world
from qcore.validation import (
    InputError,
    coerce_number,
    format_mismatch,
    format_nearest,
    parse_boolean,
    parse_choice,
    validate_integer,
)

MAX_LENGTH = 4000  # characters in a generated link; servers and mail clients reject much longer ones
MAX_SCENE_BYTES = 1_000_000  # decompressed; parsing more would block other clients
_SAMPLE_BYTES = 50_000
_TOO_LARGE = f"A link may hold {MAX_SCENE_BYTES // 10**6} MB of scene at most."
PAGE_PARAMETERS = list_fields(Scope.QUERY)
PARAMETER_NAMES = ["v", "world", "scene", "step", "play", "lesson", "figure"]
PARAMETER_NAMES += [*TYPES, *PAGE_PARAMETERS]
IGNORED_PREFIXES = ("utm_", "fbclid", "gclid", "bokeh_")  # tracking and framework parameters


class Link(NamedTuple):
    scene: Scene  # its `page` has the display's settings, and `play`, `lesson` and `figure`
    errors: list[str]


def write_link(scene: Scene, max_length: int = MAX_SCENE_BYTES) -> str:
    """Return the query for `scene`: readable parameters if they suffice, else a compressed `scene`.

    Raises `InputError` if `scene` is too large, or its first part alone compresses to over `max_length`.
    """
    page_params = {name: value for name, value in scene.page.items() if name in PAGE_PARAMETERS}
    page_state = {name: value for name, value in scene.page.items() if name not in PAGE_PARAMETERS}
    if (name := get_built_in_name(scene.world)) and not (scene.changes or scene.future or page_state):
        pairs = {"world": name, **serialize_settings(scene.settings)}
        pairs |= {"step": scene.step} if scene.step else {}
    elif len(scene.changes) * len('[0,"q0",0],') > MAX_SCENE_BYTES:  # without writing it
        raise InputError(_TOO_LARGE)
    else:
        if len(scene_file := replace(scene, page=page_state).to_json().encode()) >= MAX_SCENE_BYTES:
            raise InputError(_TOO_LARGE)
        if len(zlib.compress(scene_file[:_SAMPLE_BYTES])) > max_length:  # compressing all of it would be slow
            raise InputError(_TOO_LARGE)
        pairs = {"scene": compress_scene(scene_file)}
    pairs = {"v": scene.format_version} | pairs | page_params
    return urlencode({name: _format_parameter(value) for name, value in pairs.items()}, safe=",")


def _format_parameter(value: object) -> str:
    if isinstance(value, tuple | list):
        return ",".join(map(str, value)) or "none"
    return str(int(value) if isinstance(value, bool) else value)


def compress_scene(scene_file: bytes) -> str:
    return urlsafe_b64encode(zlib.compress(scene_file, 9)).decode().rstrip("=")


def _decompress_scene(text: str) -> Job[Scene]:
    try:
        decompressor = zlib.decompressobj()
        data = decompressor.decompress(urlsafe_b64decode(text + "=="), MAX_SCENE_BYTES)
    except ValueError, zlib.error:
        raise InputError("It is damaged.") from None
    if not decompressor.eof and len(data) == MAX_SCENE_BYTES:
        raise InputError(_TOO_LARGE)
    if not decompressor.eof:
        raise InputError("It is cut short. Was the whole link copied?")
    return (yield from Scene.parse_json(data))


def parse_query(query: str) -> dict[str, str]:
    """Return the parameters of `query`, with names normalized to snake case."""
    pairs = parse_qsl(query.removeprefix("?"))
    return {name.strip().lower().replace("-", "_"): value for name, value in pairs}


def read_link(query: str, world: World, settings: dict[str, Any] | None = None) -> Link:
    """Parse `query`, with defaults `world` and `settings`. Invalid parameters are skipped and reported."""
    return finish(iter_read_link(query, world, settings))


def iter_read_link(query: str, world: World, settings: dict[str, Any] | None = None) -> Job[Link]:
    """Return a job that does the work of `read_link`. It yields only for a large scene."""
    params = parse_query(query)
    errors: list[str] = []

    def pop_param(name: str, parse: Callable[[str], Any]) -> dict[str, Any]:
        try:
            return {name: parse(params.pop(name))} if name in params else {}
        except InputError as error:
            errors.append(f"The link's {name} was left out. {error}")
            return {}

    world, settings = override_world(world, settings or {})
    if "v" in params:  # Share leaves out settings that have the format's defaults, not this host's
        settings = {}
    if params.pop("v", "1") not in map(str, range(1, LATEST_FORMAT + 1)):
        errors.append("This link is from another version of gridq, and may not open as it was.")
    try:
        scene = (yield from _decompress_scene(params.pop("scene"))) if "scene" in params else None
    except InputError as error:
        scene = None
        errors.append(f"The link's scene was left out. {error}")
    link_world = pop_param("world", read_world_text).get("world")
    values = scene.settings._asdict() if scene else {"seed": generate_seed()} | settings
    if link_world and not scene and link_world != world:
        values.pop("gamma", None)  # another world brings its own
    world = link_world or (scene.world if scene else world)

    def parse_setting(name: str, text: str) -> Any:
        value = read_setting(name, text)
        if name == "policy" and get_algorithm(str(values.get("algorithm", DEFAULT_ALGORITHM))).uses(name):
            check_policy(world, value)
        return value

    values |= pop_param("algorithm", partial(read_setting, "algorithm"))  # first: a plugin's adds to `TYPES`
    for name in TYPES:
        values |= pop_param(name, partial(parse_setting, name))
    world, values = override_world(world, values)
    scene = replace(scene or Scene(world, Settings()), world=world, settings=build_settings(world, values))

    step = pop_param("step", lambda text: validate_integer("step", coerce_number(text, int))).get("step")
    page = scene.page | pop_param("play", partial(parse_boolean, "play"))
    page |= pop_param("lesson", str) | pop_param("figure", str) | pop_param("pick", _parse_cell)
    page |= pop_param("stage", lambda text: parse_choice("stage", text, *range(len(STAGES))))
    for name in DISPLAY_NAMES:
        page |= pop_param(name, partial(read_display, name))
    errors += [
        f"The link has no parameter {name!r:.40}. {format_nearest(name, PARAMETER_NAMES)}".rstrip()
        for name in params
        if not name.startswith(IGNORED_PREFIXES)
    ]
    return Link(replace(scene if step is None else scene.seek_to(step), page=page), errors[:5])


def _parse_cell(text: str) -> list[int]:
    numbers = [coerce_number(token, int) for token in text.split(",")]
    if len(numbers) != 2:
        raise InputError(format_mismatch("pick", "a row and a column, as in 3,4", text))
    return [validate_integer("Each number", number, minimum=1) for number in numbers]


def extract_query(link: str) -> str:
    """Return the query of `link`. In a trailing `world=` map, # is a wall and not a fragment delimiter."""
    _, _, _, query, fragment = urlsplit(link)
    ends_with_map = re.search(r"(^|&)world=(?![a-z\d-]{4,}$)[^&]*$", query)
    return f"{query}#{fragment}" if ends_with_map and "#" in link else query


def read_scene(source: str | Path, settings: dict[str, Any] | None = None) -> Scene:
    """Read a scene from a file path or a link. `settings` are defaults for those that a link omits."""
    text = source if isinstance(source, str) else ""
    if not (text.startswith(("http://", "https://")) or ("?" in text and not os.path.exists(text))):  # noqa: PTH110
        return Scene.from_file(source)
    scene, errors = read_link(extract_query(text), built_in(DEFAULT_WORLD), settings)
    if errors:
        raise InputError(" ".join(errors))
    return scene


def load_scene(source: str | Path) -> Run:
    """Replay a scene file or a link.

    Args:
        source: The path of a scene file, or a link. A link is parsed and never fetched.

    Returns:
        The run at the scene's step, with its change log and any rewound future.

    Raises:
        InputError: The file or link is malformed, or exceeds a size limit.
        OSError: The file cannot be read.
    """
    return read_scene(source).build_run()
