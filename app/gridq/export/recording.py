"""A recorded run: the frames that a page shows as it plays, for static/export/file.js to show again."""

import math
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple, Self

from gridq.session.drivers import FreePlay
from gridq.ui.page import Page
from gridq.ui.view import Frame
from qcore.job import clock

TICK_SECONDS = 0.1  # seconds of play between frames
WORK_SECONDS = 0.01  # for each tick: bounds the time that recording a slow learner takes
CELLS_PER_TICK = 500  # a larger world gets fewer frames, as each takes long to judge
AFTER_OPTIMAL_SECONDS = 6.0  # of walking the best path, once that is found


class Sample(NamedTuple):
    """What the page showed at one time."""

    seconds: float
    step: int
    paused: Frame
    playing: Frame  # what is different then


class Recording(tuple[Sample, ...]):
    @classmethod
    def record_page(cls, page: Page, seconds: float, *, stop_when_optimal: bool = False) -> Self:
        """Play the page for this long, without waiting for a clock."""
        samples = []
        for sample in _generate_samples(page):
            samples.append(sample)
            verdict = page.session.evaluator.verdict
            if stop_when_optimal and verdict and verdict.kind == "optimal":
                seconds = min(seconds, sample.seconds + AFTER_OPTIMAL_SECONDS)
            if sample.seconds >= seconds:
                break
        return cls(samples)

    def downsample_frames(self) -> Self:
        """Half as many frames, with the first and the last."""
        return type(self)((*self[:-1:2], self[-1]))

    def encode_deltas(self, names: Collection[str] | None = None) -> list[dict[str, Any]]:
        """Everything, or what goes under these names. A frame holds only what changed since the last."""
        packed, previous = [], Frame()
        for sample in self:
            frames = {"paused": diff_frames(previous, sample.paused), "playing": sample.playing}
            filtered = {
                state: {name: value for name, value in frame.items() if not names or name in names}
                for state, frame in frames.items()
            }
            packed.append(sample._asdict() | filtered)
            previous = sample.paused
        return packed


def _generate_samples(page: Page) -> Iterator[Sample]:
    session, ticks = page.session, 0
    page.finish_jump()
    while True:
        session.stop_driver()  # which brings the verdict, the card and the curve up to date
        page.run_slice(0.0, math.inf)
        paused = page.render_frame()
        session.start_driver(FreePlay(session))
        yield Sample(
            round(ticks * TICK_SECONDS, 3),
            session.run.steps,
            paused,
            diff_frames(paused, page.render_frame()),
        )
        for _ in range(math.ceil(math.prod(session.run.world.shape) / CELLS_PER_TICK)):
            page.run_slice(TICK_SECONDS, clock.now() + WORK_SECONDS)
            ticks += 1


def diff_frames(before: Frame, after: Frame) -> Frame:
    return {name: value for name, value in after.items() if name not in before or before[name] != value}
