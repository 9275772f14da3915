"""Groups a run's changes into gestures, such as one slider drag, by their wall-clock times."""

import math
from typing import NamedTuple

from qcore.job import clock
from qcore.run import STEP_CHANGES, Change

MAX_GAP_SECONDS = 1.0  # between two changes of one gesture


class Drag(NamedTuple):
    name: str
    first_step: int
    last_step: int


class GestureTracker:
    def __init__(self) -> None:
        self.drags: list[Drag] = []  # gestures that span more than one step
        self._latest: tuple[str, int, float] = ("", 0, -math.inf)  # name, first step, time

    def record_change(self, name: str, step: int) -> None:
        """Record that the setting `name` changed at `step`."""
        last_name, first_step, last_time = self._latest
        if name != last_name or clock.now() > last_time + MAX_GAP_SECONDS or step < first_step:
            first_step = step
        self.drags = [old for old in self.drags if old.last_step <= step and old[:2] != (name, first_step)]
        if step > first_step:
            self.drags.append(Drag(name, first_step, step))
        self._latest = name, first_step, clock.now()

    def load_drags(self, saved: object) -> None:
        for drag in saved if isinstance(saved, list) else ():
            match drag:
                case [str(name), int(first_step), int(last_step)]:
                    self.drags.append(Drag(name, first_step, last_step))

    def get_final_changes(self, changes: list[Change]) -> list[Change]:
        """Return the last of `changes` in each gesture."""
        latest = {(change.step, change.name): change for change in changes if change.name not in STEP_CHANGES}
        drags, final_changes = self.drags[::-1], []
        for (step, name), change in latest.items():
            while drags and drags[-1].last_step <= step:
                drags.pop()
            if not (drags and drags[-1].name == name and drags[-1].first_step <= step):
                final_changes.append(change)
        return final_changes
