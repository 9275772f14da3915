"""A run's history, reduced to a few hundred points whatever its length."""

import math
from collections.abc import Sequence

import numpy as np

from gridq.session.episode_outcomes import EpisodeOutcome
from gridq.session.sampler import compute_stride
from gridq.text.numbers import format_number
from qcore import Run, Solution, World
from qcore.algorithms import ALGORITHMS
from qcore.env import FloatArray, IntArray, get_dynamics
from qcore.exact import get_exact_values
from qcore.expressions import SETTING_INPUTS
from qcore.run import Change, Snapshot
from qcore.settings import ABOUT

MAX_POINTS = 200


def average_by_episode(run: Run, measure: str) -> tuple[FloatArray, FloatArray]:
    """Return episode numbers and the mean of `measure`, in groups that grow with the run."""
    recorded = run.lengths if measure == "steps" else run.returns
    group = compute_stride(run.episodes, MAX_POINTS)
    episodes = np.append(np.arange(0, len(recorded), group), len(recorded))
    totals = np.append(0, np.cumsum(recorded))[episodes]
    if run.episodes > len(recorded):
        later = [
            now for now in (*(s.now for s in run.checkpoints()), run.now) if now.episodes > len(recorded)
        ]
        episodes = np.append(episodes, [now.episodes for now in later])
        totals = np.append(
            totals, [now.steps - now.length if measure == "steps" else now.total_return for now in later]
        )
    return _compute_rates(episodes, totals)


def average_by_outcome(
    run: Run, measure: str, outcomes: IntArray
) -> dict[EpisodeOutcome, tuple[FloatArray, FloatArray]]:
    """Like `average_by_episode` over the recorded episodes, with a separate mean for each outcome."""
    recorded, size = (
        run.lengths if measure == "steps" else run.returns,
        compute_stride(run.episodes, MAX_POINTS),
    )
    points = {}
    for outcome in EpisodeOutcome:
        if len(episodes := np.flatnonzero(outcomes == outcome)):
            counts, totals = np.bincount(episodes // size), np.bincount(episodes // size, recorded[episodes])
            groups = np.flatnonzero(counts)
            ends = np.minimum((groups + 1.0) * size, len(recorded))
            points[outcome] = ends, totals[groups] / counts[groups]
    return points


def average_step_rewards(steps: FloatArray, totals: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return evenly spaced steps, and the mean reward since the previous one, from cumulative `totals`."""
    is_kept = steps % compute_stride(int(steps[-1])) == 0
    is_kept[-1] = True
    return _compute_rates(steps[is_kept], totals[is_kept])


def _compute_rates(counts: FloatArray, totals: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the slope of `totals` over `counts`, without short intervals, whose means would be noisy."""
    counts, first = np.unique(counts, return_index=True)
    gaps = np.diff(counts, prepend=counts[0])
    keep = (gaps >= gaps.max() / 2) | (gaps == 0)
    counts, totals = counts[keep], totals[first][keep]
    return counts[1:].astype(float), np.diff(totals) / np.diff(counts)


def read_total_reward(snapshot: Snapshot) -> float:
    return snapshot.now.total_return + snapshot.now.episode_return


def read_rms_error(snapshot: Snapshot, solution: Solution, has_v: bool) -> float | None:
    """Return the RMS error of the values against `solution`, or None in another world."""
    if snapshot.world != solution.world:
        return None
    exact = get_exact_values(solution, has_v).ravel()
    errors = (snapshot.values - exact)[~np.isnan(exact)]
    return math.hypot(*(errors / math.sqrt(errors.size)).tolist()) if errors.size else None


def read_state(snapshot: Snapshot, world: World, state: int, has_v: bool) -> FloatArray | None:
    """Return [V] or Q [action] of `state` in `world`, or None if it has other actions in `snapshot`."""
    count = get_dynamics(world).action_counts[state]
    if snapshot.world.state_space != world.state_space:
        return None
    if not count or get_dynamics(snapshot.world).action_counts[state] != count:
        return None
    return snapshot.values[[state]] if has_v else snapshot.q[state, :count].copy()


def read_sweep_count(snapshot: Snapshot, start_step: int) -> float | None:
    """Return the k of the planner that started at `start_step`, or None before it."""
    is_current = snapshot.start_step == start_step and not ALGORITHMS[snapshot.settings.algorithm].has_agent
    return float(snapshot.agent.memory.get_curve()[0].max(initial=0)) if is_current else None


def get_change_marks(changes: Sequence[Change], by_episode: bool) -> list[tuple[float, str]]:
    """Return the episode or the step, and a label, of each of `changes` that came after the start."""
    later = (change for change in changes if change.step and change[1:3] != ("algorithm", "expression"))
    return [(it.episode if by_episode else it.step, _format_change(it.name, it.value)) for it in later]


def _format_change(name: str, value: object) -> str:
    if name not in ABOUT:
        return "edit" if name == "world" else "new table"
    if name in SETTING_INPUTS:
        return "new rule"
    label = ABOUT[name].label
    symbol = label[0] if name in ("alpha", "gamma", "epsilon") else label
    if isinstance(value, bool):
        value = "on" if value else "off"
    return f"{symbol} {format_number(value) if isinstance(value, float) else value}"
