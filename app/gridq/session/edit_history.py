"""Undo and redo for changes to a session's world."""

import re
from collections import deque
from contextlib import suppress
from dataclasses import replace
from math import prod
from typing import NamedTuple

from gridq.session.session import Session
from qcore import InputError, Run, World
from qcore.catalog import BUILT_IN, built_in
from qcore.editing import random_maze

MAX_UNDO_STEPS = 100


class MazeOrigin(NamedTuple):
    """The arguments of `random_maze`."""

    rows: int
    columns: int
    seed: int


class Version(NamedTuple):
    world: World
    is_new_run: bool  # whether applying this version replaces the run
    gamma: float | None = None  # the run's gamma when this version was last current


class EditHistory:
    """External changes to the world between two edits, as by the picker or a rewind, form one undo step."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self._undo_stack: deque[Version] = deque(maxlen=MAX_UNDO_STEPS)
        self._redo_stack: deque[Version] = deque()
        self._last_applied: tuple[World, Run] | None = None  # as of the last applied version
        self._replaced_run: Run | None = None  # only the most recent one, since runs are large

    @property
    def can_undo(self) -> bool:
        return bool(self._undo_stack or self._has_changed or self._get_logged_versions())

    @property
    def can_redo(self) -> bool:
        return bool(self._redo_stack) and not self._has_changed

    def apply_edit(self, world: World, *, merge: bool = False) -> None:
        """Change the world and keep the run. With `merge`, the edit joins the previous undo step."""
        if world != self.session.run.world:
            version = Version(_update_description(self.session.run.world, world), is_new_run=False)
            (self._apply_version if merge else self._push_version)(version)

    def start_run(self, world: World) -> None:
        """Start a new run in `world`."""
        self._push_version(Version(world, is_new_run=True))

    def replace_world(self, world: World) -> None:
        """Keep the run if `world` has the same map, or the same name and few changed cells; else restart."""
        old = self.session.run.world
        size = max(prod(old.shape), prod(world.shape))
        rows = zip(old.map, world.map, strict=False)
        changed = size - sum(before == after for pair in rows for before, after in zip(*pair, strict=False))
        is_minor = not changed or (world.name == old.name and changed <= max(2, size // 5))
        (self.apply_edit if is_minor else self.start_run)(world)

    def undo_edit(self) -> None:
        self._pop_version(self._undo_stack, self._redo_stack)

    def redo_edit(self) -> None:
        self._pop_version(self._redo_stack, self._undo_stack)

    @property
    def _has_changed(self) -> bool:
        return self._last_applied is not None and self._last_applied[0] != self.session.run.world

    def _get_logged_versions(self) -> list[Version]:
        """Return the earlier worlds in the run's change log if the history is empty, as after a reload."""
        if self._last_applied or self._undo_stack or self._redo_stack:
            return []
        run = self.session.run
        worlds = [run.origin.world, *(change.value for change in run.changes if change.name == "world")]
        return [Version(world, is_new_run=False) for world in worlds[-MAX_UNDO_STEPS - 1 : -1]]

    def _sync_history(self) -> None:
        self._undo_stack.extend(self._get_logged_versions())
        if self._last_applied and self._has_changed:
            world, run = self._last_applied
            self._undo_stack.append(Version(world, is_new_run=run is not self.session.run))
            self._redo_stack.clear()
            if run is not self.session.run:
                self._replaced_run = run
            self._last_applied = None

    def _push_version(self, version: Version) -> None:
        self._sync_history()
        self._undo_stack.append(Version(self.session.run.world, version.is_new_run, self.session.run.gamma))
        self._redo_stack.clear()
        self._apply_version(version)

    def _pop_version(self, source: deque[Version], sink: deque[Version]) -> None:
        self._sync_history()
        if source:
            version = source.pop()
            sink.append(Version(self.session.run.world, version.is_new_run, self.session.run.gamma))
            self._apply_version(version, self._replaced_run)

    def _apply_version(self, version: Version, replaced: Run | None = None) -> None:
        session, world = self.session, version.world
        if session.is_jumping:  # the jump was computed for the previous world
            session.stop_driver()
        if version.is_new_run:
            self._replaced_run = session.run
            if replaced and replaced.world == world:
                session.set_run(replaced)
            else:
                session.restart_run(world, gamma=world.gamma)
        else:
            if world.gamma != session.run.world.gamma:
                session.update_settings(gamma=world.gamma if version.gamma is None else version.gamma)
            session.edit_world(world)
        self._last_applied = world, session.run


def get_maze_origin(world: World) -> MazeOrigin | None:
    """Decode the origin of a random maze. World files store it only in the `description` key."""
    match = re.fullmatch(r"A (\d{1,5}) × (\d{1,5}) maze from seed (\d{1,16})\.", world.description)
    return MazeOrigin(*map(int, match.groups())) if match else None


def is_unedited_maze(world: World) -> bool:
    """Whether `world` equals a result of `random_maze`, so that its seed can recreate it."""
    with suppress(InputError):
        return (origin := get_maze_origin(world)) is not None and world == random_maze(*origin)
    return False


def _update_description(before: World, after: World) -> World:
    """Return `after`, without a built-in or generated description that the edit has invalidated."""
    only_renamed = after.map == before.map and replace(before, name=after.name) == after
    if only_renamed or after.description != before.description:
        return after
    if maze := get_maze_origin(before):
        return replace(after, description="Edited from a {} × {} maze from seed {}.".format(*maze))
    for original in map(built_in, BUILT_IN):
        if original.description == before.description:
            return replace(after, description=f"Edited from “{original.name}”.")
    return after
