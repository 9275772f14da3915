"""Samples a quantity over a run's past steps, from its checkpoints and a time-sliced replay between them."""

from collections.abc import Callable
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from qcore import Run
from qcore.env import FloatArray
from qcore.job import Job, clock, run_until
from qcore.run import Snapshot

MAX_INTERVALS = 64  # between the evenly spaced samples
DENSE_STEPS, MAX_DENSE_RUN_STEPS = 128, 4096  # a run up to this long has a sample at each of its first steps
MAX_REPLAY_COST = 20_000_000  # in Q-learning steps; a longer run is sampled only at its checkpoints
READ_SECONDS = 0.01  # per redraw, for the checkpoints that fast playback has left no time to read

type Sample = FloatArray | float | None  # None excludes the step, and all earlier ones


class Probe(NamedTuple):
    """A quantity of a snapshot. Equal probes share their samples."""

    function: Callable[..., Sample]
    arguments: tuple[Any, ...] = ()

    def read_sample(self, snapshot: Snapshot) -> Sample:
        return self.function(snapshot, *self.arguments)


def compute_stride(count: int, max_intervals: int = MAX_INTERVALS) -> int:
    """Return a power of two, so that intervals merge as `count` grows but never shift."""
    return 1 << (max(count - 1, 0) // max_intervals).bit_length()


class Sampler:
    """Caches the samples of one probe, on one branch of one run."""

    def __init__(self) -> None:
        self._key: object = None
        self._branch: object = None
        self._samples: dict[int, Sample] = {}
        self._job: Job[None] | None = None

    @property
    def is_busy(self) -> bool:
        return self._job is not None

    def run_slice(self, run: Run, probe: Probe | None, deadline: float) -> None:
        """Replay the steps of `run` that lack a sample, until `deadline`."""
        self._sync_source(run, probe)
        if probe and not self._job:
            self._job = self._replay_missing(run, probe)
        if self._job and run_until(self._job, deadline):
            self._job = None

    def get_series(self, run: Run, probe: Probe, last: Run) -> tuple[FloatArray, FloatArray]:
        """Return steps and their samples so far, ending with `last`, which is `run` or a fork of it."""
        self._sync_source(run, probe)
        run_until(self._read_checkpoints(run, probe), clock.now() + READ_SECONDS)
        samples = self._samples | {last.steps: probe.read_sample(last.learner.take_snapshot())}
        newest_first = sorted((step for step in samples if step <= last.steps), reverse=True)
        steps = [*takewhile(lambda step: samples[step] is not None, newest_first)][::-1]
        return np.array(steps, float), np.array([samples[step] for step in steps], float)

    def _sync_source(self, run: Run, probe: Probe | None) -> None:
        if (run, probe) != self._key or run.discarded is not self._branch:
            self._key, self._branch, self._samples, self._job = (run, probe), run.discarded, {}, None

    def _read_checkpoints(self, run: Run, probe: Probe) -> Job[None]:
        for snapshot in run.checkpoints():
            if snapshot.now.steps not in self._samples:
                self._samples[snapshot.now.steps] = probe.read_sample(snapshot)
                yield

    def _replay_missing(self, run: Run, probe: Probe) -> Job[None]:
        yield from self._read_checkpoints(run, probe)
        dense_count = min(run.steps, DENSE_STEPS) if run.steps <= MAX_DENSE_RUN_STEPS else 0
        stored = {snapshot.now.steps for snapshot in run.checkpoints()}
        steps = stored.union(range(dense_count), range(0, run.steps, compute_stride(run.steps)))
        self._samples = {step: sample for step, sample in self._samples.items() if step in steps}
        missing = sorted(steps - stored - self._samples.keys())
        if missing and run.steps * run.facts.estimate_cost(run.settings) <= MAX_REPLAY_COST:
            fork = run.fork_run(missing[0])
            for step in missing:
                yield from fork.iter_advance(step - fork.steps)
                self._samples[step] = probe.read_sample(fork.learner.take_snapshot())
