"""The periodic callback: each tick runs one turn of every scheduled task."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Protocol

from qcore import kernels
from qcore.job import clock

PERIOD_MS = 30  # minimum interval between one client's frames
WORK_SECONDS = 0.024  # compute budget of one tick, divided among the tasks
COMPILING_SECONDS = 0.004  # the budget while a kernel compiles in another thread
MIN_SLICE_SECONDS = 0.0008  # lower bound on `slice_seconds`
OVERRUN_FACTOR = 4  # a turn longer than this multiple of `slice_seconds` is an overrun
MAX_OVERRUNS = 3
YIELD_INTERVAL_SECONDS = 0.006  # maximum time between yields to the event loop
YIELD_ITERATIONS = 12  # event loop iterations per yield; receiving one event takes dozens


class Timer(Protocol):
    """The subset of Panel's `PeriodicCallback` that the scheduler uses. An export supplies its own."""

    callback: Callable[[], Awaitable[None]]
    period: int
    running: bool

    def start(self) -> None: ...
    def stop(self) -> None: ...


class Task(Protocol):
    """A unit of scheduling, such as a `Connection`."""

    def run_turn(self) -> None: ...


class Scheduler:
    """Round-robin scheduler. More tasks lengthen a tick, which lowers each task's frame rate."""

    def __init__(self, timer: Timer) -> None:
        self._timer = timer
        self._overruns: dict[Task, int] = {}  # consecutive overruns of each scheduled task
        self._tick_count = 0
        timer.callback, timer.period = self.run_tick, PERIOD_MS

    def __contains__(self, task: Task) -> bool:
        return task in self._overruns

    def add_task(self, task: Task) -> None:
        self._overruns[task] = 0
        if not self._timer.running:
            self._timer.start()

    def remove_task(self, task: Task) -> None:
        self._overruns.pop(task, None)

    @property
    def slice_seconds(self) -> float:
        """The compute budget of one turn."""
        seconds = COMPILING_SECONDS if kernels.compile_in_progress.is_set() else WORK_SECONDS
        return max(seconds / max(1, len(self._overruns)), MIN_SLICE_SECONDS)

    async def run_tick(self) -> None:
        self._tick_count += 1
        if not self._overruns:
            self._timer.stop()
        yielded_at = clock.now()
        for task in list(self._overruns):
            if clock.now() > yielded_at + YIELD_INTERVAL_SECONDS:
                for _ in range(YIELD_ITERATIONS):  # a timed sleep would leave the process idle
                    await asyncio.sleep(0)
                yielded_at = clock.now()
            self._run_task(task)

    def _run_task(self, task: Task) -> None:
        """Run one turn of `task`; after `MAX_OVERRUNS` consecutive overruns, only on every third tick."""
        if task not in self:
            return
        overruns, start_time = self._overruns[task], clock.now()
        if overruns >= MAX_OVERRUNS and self._tick_count % 3:
            return
        task.run_turn()
        if task in self:
            is_overrun = clock.now() - start_time > OVERRUN_FACTOR * self.slice_seconds
            self._overruns[task] = overruns + 1 if is_overrun else 0
