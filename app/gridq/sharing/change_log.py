"""The scene format of a run's change log."""

import json
from base64 import b64decode, b64encode
from typing import Any

import numpy as np

from gridq.sharing.versions import select_format
from gridq.sharing.world_text import apply_edits, diff_worlds
from qcore import Action, Run, World
from qcore.algorithms import get_algorithm
from qcore.env import ACTIONS, FloatArray
from qcore.job import Job
from qcore.run import STEP_CHANGES, Change, Table, Transition
from qcore.settings import validate_setting
from qcore.validation import InputError

CHUNK_SIZE = 2000  # entries that are parsed in one slice, and whose JSON is cached together
MAX_CACHED_CHUNKS, MAX_CACHED_LENGTH = 128, 150_000  # the latter in characters of one chunk
MAX_LISTED_STATES = 1000  # a larger table is packed, which halves its size and makes its JSON fast to write
MAX_CACHED_TABLES = 12  # more than fit in a scene file, at the largest size

Entry = tuple[int, str, Any]  # (step, name, value), in JSON's types

_packed_tables: dict[
    int, tuple[Table, object]
] = {}  # by `id`, since hashing a table is as slow as packing it
_chunks: dict[object, tuple[tuple[Entry, ...], int, str]] = {}  # with their format numbers and JSON


def dump_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def serialize_entries(log: tuple[Entry, ...]) -> tuple[int, str]:
    """Return the format number and the JSON of `log`. A long log is stored again after every change."""
    version, texts = 1, []
    for chunk in (log[start : start + CHUNK_SIZE] for start in range(0, len(log), CHUNK_SIZE)):
        if not (cached := _chunks.get(key := (chunk[0][:2], chunk[-1][:2]))) or cached[0] != chunk:
            cached = chunk, select_format(entry[1:] for entry in chunk), dump_json(chunk)[1:-1]
            if len(chunk) == CHUNK_SIZE and len(cached[2]) <= MAX_CACHED_LENGTH:
                _chunks[key] = cached
            if len(_chunks) > MAX_CACHED_CHUNKS:
                del _chunks[next(iter(_chunks))]
        version = max(version, cached[1])
        texts.append(cached[2])
    return version, f"[{','.join(texts)}]"


def encode_changes(world: World, changes: list[Change]) -> tuple[Entry, ...]:
    """Encode `changes` as JSON values. `world` is the run's initial world."""
    entries = []
    for step, name, value, _ in changes:
        if name == "world":
            world, value = value, diff_worlds(world, value)
        elif name == "move":
            value = ACTIONS[value].value
        elif name == "q" and len(value) > MAX_LISTED_STATES:
            value = _pack_table(value)
        entries.append((step, name, value))
    return tuple(entries)


def _pack_table(table: Table) -> object:
    if id(table) not in _packed_tables:
        _packed_tables[id(table)] = table, {"float64": b64encode(np.array(table, "<f8").tobytes()).decode()}
        if len(_packed_tables) > MAX_CACHED_TABLES:
            del _packed_tables[next(iter(_packed_tables))]
    return _packed_tables[id(table)][1]


def _unpack_table(text: str, action_count: int) -> FloatArray:
    try:
        return np.frombuffer(b64decode(text), "<f8").reshape(-1, action_count)
    except ValueError:
        raise InputError(
            f"The scene's table is not base64 of {action_count} numbers for each state."
        ) from None


def apply_change(run: Run, name: str, value: Any) -> None:
    if name == "move":
        run.step(Action.EXIT if Action.EXIT in run.choices else value)
    elif name == "observe":
        run.queue_transitions({0: Transition(*value)})  # validates the fields
        run.step()
    elif name == "q" and isinstance(value, dict):
        run.q = _unpack_table(value["float64"], run.world.moves)
    else:
        setattr(run, name, apply_edits(run.world, [value]) if name == "world" else value)


def parse_entries(log: list[Any], min_step: int, last_step: int) -> Job[tuple[Entry, ...]]:
    """Validate the entries of `log`, whose steps must ascend from `min_step` to `last_step`."""
    entries: list[Entry] = []
    for entry in log:
        match entry:
            case [int(step), "move", str(value)] if min_step <= step < last_step:
                entries.append((step, "move", value))
                min_step = step + 1
            case [int(step), "observe", [_, _, _, _, _, _, _, _] as fields] if min_step <= step < last_step:
                entries.append((step, "observe", fields))
                min_step = step + 1
            case [int(step), "q", [*_] | {"float64": str()} as table] if (
                min_step <= step <= last_step
            ):  # no path
                entries.append((step, "q", table))
                min_step = step
            case [int(step), str(name), value] if min_step <= step <= last_step and name not in STEP_CHANGES:
                if name == "algorithm":
                    get_algorithm(validate_setting(name, value))
                entries.append((step, name, value if name == "world" else validate_setting(name, value)))
                min_step = step
            case _:
                raise InputError(f"The scene's change {entry!r:.60} is malformed or out of order.")
        if len(entries) % CHUNK_SIZE == 0:
            serialize_entries(tuple(entries[-CHUNK_SIZE:]))  # fills the cache
            yield
    return tuple(entries)
