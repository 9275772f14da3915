"""The scene: the serializable state of a page, stored in links, scene files and browser storage.

The world, settings, change log and step reproduce a run exactly. docs/reference/links.md has the format.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

from gridq.sharing.change_log import (
    Entry,
    apply_change,
    dump_json,
    encode_changes,
    parse_entries,
    serialize_entries,
)
from gridq.sharing.scope import Scope, list_fields
from gridq.sharing.versions import LATEST_FORMAT, select_format
from gridq.sharing.world_text import apply_edits, read_world_text, serialize_world
from qcore import Run, World
from qcore.algorithms import resolve_settings
from qcore.formats import read_text, strip_code_fence
from qcore.job import END_TURN, Job, finish
from qcore.run import STEP_CHANGES, Change
from qcore.settings import DEFAULTS, WORLD_SETTINGS, Settings
from qcore.validation import InputError, validate_integer

MAX_BYTES, SLOW_BYTES = 8_000_000, 200_000  # decoding more than the latter takes a slice of its own
MAX_CHANGES = 100_000
MAX_EDITED_CELLS = 50_000_000  # edits × the cells of their worlds, each of which has to be built
REQUIRED_SETTINGS = ("alpha", "gamma", "epsilon", "seed")

_NOT_A_SCENE = "That is not a scene file, such as Share saves"


class Future(NamedTuple):
    """The changes after the current step of a rewound run, and the last step that it reached."""

    changes: tuple[Entry, ...]
    step: int


@dataclass(frozen=True)
class Scene:
    world: World  # at step 0
    settings: Settings
    changes: tuple[Entry, ...] = ()
    step: int = 0
    page: dict[str, Any] = field(default_factory=dict)  # display and view state; see scope.py
    future: Future | None = None

    @classmethod
    def from_run(cls, run: Run) -> Self:
        origin, applied, end = run.origin, len(run.changes), run.timeline_end.steps
        log = encode_changes(origin.world, run.changes + run.pending_changes)
        future = Future(log[applied:], end) if end > run.steps or log[applied:] else None
        return cls(origin.world, origin.settings, log[:applied], run.steps, future=future)

    @classmethod
    def from_future(cls, run: Run, step: int, changes: list[Change], last_step: int) -> Self:
        """Return the scene at `step` of `run`'s origin, with the log `changes`, played to `last_step`."""
        future = Future(encode_changes(run.origin.world, changes), last_step)
        return cls(run.origin.world, run.origin.settings, future=future).seek_to(step)

    def to_json(self) -> str:
        """Return the JSON of `to_document()`, with the cached text of the logs."""
        (_, changes), (_, future) = self._serialized_logs
        future = f'{{"changes":{future},"step":{self.future.step}}}' if self.future else ""
        texts = {"changes": changes, "future": future}
        items = (f'"{key}":{texts.get(key) or dump_json(value)}' for key, value in self.to_document().items())
        return f"{{{','.join(items)}}}"

    @cached_property
    def _serialized_logs(self) -> list[tuple[int, str]]:
        return [serialize_entries(log) for log in (self.changes, self.future.changes if self.future else ())]

    @property
    def format_version(self) -> int:
        """The lowest format number that can hold this scene, including the Compare tab's runs."""
        entries = [("world", serialize_world(self.world)), *serialize_settings(self.settings).items()]
        version = max(select_format(entries), *(number for number, _ in self._serialized_logs))
        match self.page:
            case {"compare": {"learners": [{"format": 2}, _] | [_, {"format": 2}]}}:
                return LATEST_FORMAT
            case {"compare": {"many": dict(form)}} if any(
                form.get(key) in [*WORLD_SETTINGS] for key in ("against", "each")
            ):
                return LATEST_FORMAT
        return version

    def to_document(self) -> dict[str, Any]:
        return {
            "format": self.format_version,
            "world": serialize_world(self.world),
            "settings": serialize_settings(self.settings),
            "changes": self.changes,
            "step": self.step,
            "page": self.page,
        } | ({"future": self.future._asdict()} if self.future else {})

    @classmethod
    def from_file(cls, path: str | Path) -> Self:
        with Path(path).open("rb") as file:
            return cls.from_json(file.read(MAX_BYTES + 1))

    @classmethod
    def from_json(cls, data: str | bytes) -> Self:
        """Parse a scene. Raises `InputError` if `data` is malformed or exceeds a limit."""
        return finish(cls.parse_json(data))

    @classmethod
    def parse_json(cls, data: str | bytes) -> Job[Self]:
        if len(data) > MAX_BYTES:
            raise InputError(f"A scene may take {MAX_BYTES // 10**6} MB at most.")
        pause = [END_TURN] * (len(data) > SLOW_BYTES)
        yield from pause
        try:
            text = data if isinstance(data, str) else read_text(data, _NOT_A_SCENE)
            document = json.loads(text if text.startswith("{") else strip_code_fence(text))
        except json.JSONDecodeError as error:
            raise InputError(f"{_NOT_A_SCENE}, or it is damaged at line {error.lineno:,}.") from None
        except ValueError, RecursionError:
            raise InputError(f"{_NOT_A_SCENE}.") from None
        yield from pause
        scene = yield from cls._parse_document(document)
        yield from pause
        return scene

    @classmethod
    def from_document(cls, document: object) -> Self:
        return finish(cls._parse_document(document))

    @classmethod
    def _parse_document(cls, document: object) -> Job[Self]:
        match document:
            case {"format": int(version)} if version > LATEST_FORMAT:
                raise InputError("That scene is from a newer gridq. Upgrade to open it.")
            case {
                "format": 1 | 2,
                "world": str(text),
                "settings": dict(raw_settings),
                "changes": [*log],
                **rest,
            }:
                world, page, step = read_world_text(text), rest.get("page"), rest.get("step")
            case _:
                raise InputError(f"{_NOT_A_SCENE}: it needs a format, a world, settings, changes and a step.")
        settings, step = resolve_settings(world, raw_settings), validate_integer("step", step)
        match rest.get("future"):
            case {"changes": [*future_log], "step": last_step}:
                last_step = validate_integer("The future's step", last_step, minimum=step)
            case _:
                future_log, last_step = [], step
        if len(log) + len(future_log) > MAX_CHANGES:
            raise InputError(f"A scene may have {MAX_CHANGES:,} changes at most.")
        changes = yield from parse_entries(log, 0, step)
        future = Future((yield from parse_entries(future_log, step, last_step)), last_step)
        page = page if isinstance(page, dict) else {}
        return cls(world, settings, changes, step, page, future if future != ((), step) else None)

    def seek_to(self, step: int) -> Self:
        """Return this scene at `step`. Later changes move to `future`."""
        if step == self.step:
            return self
        log, end = self._get_full_log()
        applied = sum(at < step or (at == step and name not in STEP_CHANGES) for at, name, _ in log)
        future = Future(log[applied:], end) if log[applied:] or (self.future and end > step) else None
        return replace(self, changes=log[:applied], step=step, future=future)

    def select_fields(self, scope: Scope) -> Self:
        """Return this scene with only the `page` fields that are declared for `scope`."""
        names = list_fields(scope)
        return replace(self, page={name: value for name, value in self.page.items() if name in names})

    def _get_full_log(self) -> Future:
        future_log, end = self.future or ((), self.step)
        return Future(self.changes + future_log, end)

    def replay_into(self, run: Run, *, blocking: bool = False) -> Iterator[str]:
        """Advance a new `run` to `step`, yielding progress messages; only per change if `blocking`."""
        (log, end), cells = self._get_full_log(), 0
        for step, name, value in *log, (end, "", None):
            steps = max(0, step - run.steps)
            if blocking:
                run.advance(steps)
            else:
                yield from (f"Replaying step {run.steps:,} of {end:,}" for _ in run.iter_advance(steps))
            if name:
                yield from ("Solving for the policy…" for _ in run.learner.iter_prepare_change(name))
                apply_change(run, name, value)
                cells += (name == "world") * run.world.shape[0] * run.world.shape[1]
                if cells > MAX_EDITED_CELLS:
                    raise InputError("The scene has too many edits to replay.")
                yield f"Replaying step {run.steps:,} of {end:,}"
        if self.future:
            yield from ("Rewinding…" for _ in run.iter_rewind(self.step))
            if len(run.changes) < len(self.changes):
                run.apply_changes()

    def build_run(self) -> Run:
        run = Run(self.world, **self.settings._asdict())
        for _ in self.replay_into(run, blocking=True):
            pass
        return run

    @property
    def edits(self) -> list[Any]:
        return [value for _, name, value in self.changes if name == "world"]

    def get_final_config(self) -> tuple[World, Settings]:
        """Return the world and settings at `step` without replaying."""
        changed = {name: value for _, name, value in self.changes if name in DEFAULTS}
        return apply_edits(self.world, self.edits), self.settings._replace(**changed)

    def strip_history(self) -> Scene:
        """Return a scene at step 0 with the final world and settings."""
        page = {name: value for name, value in self.page.items() if name != "discarded"}
        return Scene(*self.get_final_config(), page=page)


def serialize_settings(settings: Settings) -> dict[str, Any]:
    """Return `REQUIRED_SETTINGS` and those that differ from the format's defaults."""
    defaults = DEFAULTS
    return {k: v for k, v in settings._asdict().items() if k in REQUIRED_SETTINGS or v != defaults[k]}
