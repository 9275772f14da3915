"""The playback rate of a run."""

import math
from dataclasses import dataclass, field

import numpy as np

from gridq.session.milestones import Lookahead, can_look_ahead
from gridq.settings import AUTO, MAX_SPEED
from qcore import Run
from qcore.env import get_dynamics
from qcore.kernels import register_jitable
from qcore.run import UpdateKind
from qcore.validation import UNBOUNDED
from qcore.verdict import VerdictKind

SLOW_RATE, MEDIUM_RATE, FAST_RATE = 10.0, 50.0, 8000.0  # steps per second
SEARCHING, IMPROVING, PREDICTING, FINISHED = range(4)  # phases, each with its own maximum rate
DOUBLING_SECONDS = 0.2
SLOWDOWN_FACTOR = 4.0  # per newly updated cell, which gives two or three such cells per second
BASE_CELL_COUNT = 70  # larger worlds go faster in proportion
PREDICTION_RATE = 5.0  # steps per second per cell, while a fixed policy's values are inaccurate
STEP_SECONDS = 0.25  # maximum duration of one step's animation

FIRST_STEPS = 18  # played at `SLOW_RATE`, while the first narration is read
LAST_STEPS, LAST_STEPS_RATE = 5, 4.0  # the approach to a milestone
READING_SECONDS = 4.5  # pause at a milestone

SWEEP_RATE, MAX_SWEEP_RATE = 2.5, 300.0  # per second
VISIBLE_CHANGE = 0.05  # of the largest value; sweeps that change less go faster in proportion
IMPROVEMENT_SECONDS = 1.5  # pause after a policy improvement


@register_jitable
def compute_tween_seconds(seconds: float, rate: float) -> float:
    """Return the animation time for the steps of `seconds`, with a margin that avoids gaps."""
    return 1.2 * max(seconds, min(1 / rate, STEP_SECONDS))


@dataclass
class RateController:
    """Converts elapsed seconds to steps.

    Auto speed accelerates while no new cell is updated, decelerates for each newly updated cell, and
    settles at `SLOW_RATE` once the policy is optimal.
    """

    rate: float = SLOW_RATE
    carry: float = 0.0  # fractional steps carried to the next tick
    updated_count: int = 0  # number of cells whose value differs from q0
    delay: float = 0.0  # remaining pause in seconds, at auto speed
    _milestone: int | None = None  # step to slow down for in the next tick
    _searched_to: int = UNBOUNDED  # step up to which there is no milestone
    _lookahead: Lookahead = field(default_factory=Lookahead)

    def take_due_steps(self, speed: str | int, run: Run, verdict: VerdictKind | None, seconds: float) -> int:
        """Return the number of steps due after `seconds` at `speed`."""
        milestone, searched_to = self._milestone, self._searched_to
        self._milestone, self._searched_to = None, UNBOUNDED
        self.delay = max(0.0, self.delay - seconds) if speed == AUTO else 0.0
        if speed == MAX_SPEED:
            self.rate = math.inf
            return UNBOUNDED
        if self.delay or (speed == AUTO and _has_converged(run)):
            return 0
        self.carry = self.carry if math.isfinite(self.rate) else 0.0
        if speed != AUTO:
            self.rate = float(speed)
        elif run.facts.has_agent:
            self.rate = self._compute_auto_rate(run, verdict, seconds)
        else:
            self.rate = _compute_sweep_rate(run)
        remaining = (milestone or searched_to) - run.steps
        if is_near := milestone and remaining <= LAST_STEPS:
            self.rate, self.carry = LAST_STEPS_RATE, min(self.carry, 1.0)
        steps, self.carry = divmod(self.carry + self.rate * seconds, 1)
        return min(int(steps), remaining if is_near else max(0, remaining - LAST_STEPS))

    def look_ahead(self, run: Run, seconds: float, deadline: float) -> int | None:
        """Search for a milestone within reach of the next tick, and return its step."""
        if self.delay <= seconds and can_look_ahead(run):
            self.rate = SLOW_RATE if run.steps < FIRST_STEPS else self.rate
            max_rate = min(self.rate * 2 ** min(seconds / DOUBLING_SECONDS, 10), FAST_RATE * _get_scale(run))
            horizon = int(self.carry + max_rate * seconds) + 2 * LAST_STEPS
            self._milestone = self._lookahead.find_milestone(run, run.steps + horizon, deadline)
            self._searched_to = self._lookahead.searched_to
        return self._milestone

    def set_delay(self, seconds: float) -> None:
        self.delay, self.carry = seconds, 0.0

    def carry_steps(self, steps: float) -> None:
        """Carry `steps` to the next tick, up to a quarter of a second's worth."""
        self.carry = min(self.carry + max(0, steps), max(1.0, self.rate / 4))

    def _compute_auto_rate(self, run: Run, verdict: VerdictKind | None, seconds: float) -> float:
        values = run.values.ravel()
        updated = abs(values - run.q0) > 0
        count, cell_count = int(np.count_nonzero(updated)), math.prod(run.world.shape)
        new_count, self.updated_count = count - self.updated_count, count
        phase = get_phase(verdict) if updated[get_dynamics(run.world).starts].any() else SEARCHING
        return compute_auto_rate(self.rate, seconds, phase, new_count, cell_count)


def get_phase(verdict: VerdictKind | None) -> int:
    phases = {"suboptimal": IMPROVING, "inaccurate": PREDICTING}
    return (
        FINISHED if verdict in ("optimal", "accurate", "diverged") else phases.get(verdict or "", SEARCHING)
    )


@register_jitable
def compute_auto_rate(rate: float, seconds: float, phase: int, new_count: int, cell_count: int) -> float:
    """Return the rate that follows `rate` after `seconds`, in which `new_count` cells were first updated."""
    scale = max(1.0, cell_count / BASE_CELL_COUNT)
    limit = (FAST_RATE * scale, MEDIUM_RATE * scale, PREDICTION_RATE * cell_count, SLOW_RATE)[phase]
    factor = math.pow(2.0, min(seconds / DOUBLING_SECONDS, 10.0))
    rate = min(rate, FAST_RATE * scale)
    rate = min(limit, rate * factor) if rate <= limit else max(limit, rate / factor)
    return max(SLOW_RATE, rate / math.pow(SLOWDOWN_FACTOR, min(max(0, new_count) / scale, 2.0)))


def _get_scale(run: Run) -> float:
    return max(1.0, math.prod(run.world.shape) / BASE_CELL_COUNT)


def _has_converged(run: Run) -> bool:
    """Return whether `run` is a converged planner at the end of its timeline."""
    return bool((planning := run.planning) and planning.has_settled and run.steps == run.timeline_end.steps)


def _compute_sweep_rate(run: Run) -> float:
    """Return the sweeps per second, which rise as the change per sweep becomes too small to see."""
    min_rate, update = SWEEP_RATE * math.sqrt(_get_scale(run)), run.last_update
    if not update or update.kind == UpdateKind.IMPROVEMENT:
        return min_rate
    change, visible = abs(update.new - update.old), VISIBLE_CHANGE * float(np.nanmax(abs(run.values)))
    return min(max(min_rate, min_rate * visible / change), MAX_SWEEP_RATE) if change else min_rate
