"""Cooperative jobs: generators that yield every few milliseconds, so that a page can draw between slices."""

import math
import time
from collections.abc import Callable, Generator, Iterator
from contextvars import ContextVar
from typing import Any

SLICE_SECONDS = 0.002
INITIAL_BATCH_SIZE = 2  # steps; the slowest algorithms take a millisecond for one
MIN_MEASURABLE_SECONDS = 0.002  # the duration of a shorter batch is mostly overhead

type Job[Result] = Generator[None, None, Result]  # yields after each slice, and returns the result
END_TURN: Any = object()  # a job yields this before a slice so long that it needs a turn of its own

# True while a page works. A run then leaves a slow solve to `iter_solve_policy`, and does not block on it.
is_cooperative = ContextVar("is_cooperative", default=False)


class Clock:
    """The single time source, which tests replace."""

    now = staticmethod(time.perf_counter)


clock = Clock()


def run_until(job: Iterator[Any], deadline: float) -> bool:
    """Run one slice of `job`, and more until `deadline`. Return whether the job has finished."""
    return all(clock.now() < deadline and (each is not END_TURN or deadline == math.inf) for each in job)


def finish[Result](job: Generator[object, None, Result]) -> Result:
    """Run `job` to completion and return its result."""
    while True:
        try:
            next(job)
        except StopIteration as stop:
            result: Result = stop.value
            return result


class BatchSizer:
    """Sizes each batch of steps to a time budget, from the step rate of the previous batch."""

    def __init__(self) -> None:
        self._max_steps, self._step_rate, self._start_time, self._elapsed = INITIAL_BATCH_SIZE, 1e9, 0.0, 0.0

    def run_batches(
        self, run_batch: Callable[[int], int], seconds: float = SLICE_SECONDS, deadline: float = math.inf
    ) -> Iterator[float]:
        """Call `run_batch(size)` until it returns 0 steps done, yielding each call's duration in seconds."""
        while steps := run_batch(self.start_batch(min(seconds, deadline - clock.now()))):
            yield self.end_batch(steps)

    def reset_size(self) -> int:
        """Reset the batch size to `INITIAL_BATCH_SIZE` steps, and return it."""
        self._max_steps = INITIAL_BATCH_SIZE
        return INITIAL_BATCH_SIZE

    def start_batch(self, seconds: float) -> int:
        """Start timing a batch, and return the number of steps that fit in `seconds`."""
        self._start_time = clock.now()
        return max(1, min(self._max_steps, int(self._step_rate * seconds)))

    def end_batch(self, steps: int) -> float:
        """Record that the batch ran `steps` steps, and return its duration in seconds."""
        self._elapsed = max(clock.now() - self._start_time, 1e-6)
        self._max_steps, self._step_rate = max(self._max_steps, 8 * steps), steps / self._elapsed
        return self._elapsed

    def estimate_seconds(self, steps: int) -> float:
        """Estimate the duration of `steps` steps; 0 if the previous batch was too short to measure."""
        return steps / self._step_rate if self._elapsed > MIN_MEASURABLE_SECONDS else 0.0
