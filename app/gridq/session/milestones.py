"""Finds upcoming milestones, so that auto speed can slow down before them.

The milestones are the first arrival at a goal and the first update that bootstraps a positive value.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from gridq.session.episode_outcomes import EpisodeOutcome, classify_episodes, count_goals, has_reached_goal
from qcore import Run, World
from qcore.env import BoolArray, get_dynamics
from qcore.job import clock, finish
from qcore.run import UpdateKind
from qcore.validation import UNBOUNDED

CHUNK_STEPS = 64  # between two checks of the predicate
MAX_CELLS, MAX_COST, MAX_STEPS = 1000, 100, 500_000  # the lookahead is disabled above these limits


@lru_cache(maxsize=32)
def get_rewarded_actions(world: World) -> BoolArray:
    """Return a [state, action] mask of the actions that can terminate with a positive reward.

    It is all False if a nonterminal transition has a positive reward, since values then have no one source.
    """
    dynamics, cells = get_dynamics(world), world.legend.values()
    nonterminal = world.step_reward, world.bump_reward, *(cell.reward for cell in cells if not cell.ends)
    is_sparse = all(max(reward) <= 0 for reward in nonterminal if reward)
    is_rewarded = dynamics.terminated & (dynamics.reward > 0) & (dynamics.probability > 0)
    return np.asarray(is_rewarded.any(axis=-1) & is_sparse)


def propagates_from_goals(run: Run) -> bool:
    """Return whether the values start at 0 and every positive value derives from a goal."""
    spec, update = run.facts, run.last_update
    return (
        spec.has_agent
        and spec.takes_table
        and run.origin.settings.q0 == run.q0 == 0
        and not (spec.uses("bonus") or spec.has_expression)
        and not (update and update.kind == UpdateKind.CUSTOM)
        and not any(
            change.name in ("q", "algorithm") or (change.name == "world" and change.step)
            for change in run.changes
        )
        and bool(get_rewarded_actions(run.world).any())
    )


def uses_bootstrapping(run: Run) -> bool:
    """Return whether the algorithm's targets contain value estimates rather than complete returns."""
    return run.facts.bootstraps


def get_bootstrapped_mask(run: Run) -> BoolArray:
    """Return a [state] mask of the states with a positive value but no positive rewarded action."""
    positive = run.q_by_state > 0
    return np.asarray(positive.any(axis=1) & ~(positive & get_rewarded_actions(run.world)).any(axis=1))


def is_first_bootstrap(run: Run) -> bool:
    """Return whether the latest update produced the only positive bootstrapped value."""
    update, cells = run.last_update, get_bootstrapped_mask(run)
    return bool(
        update
        and update.kind in (UpdateKind.BOOTSTRAP, UpdateKind.TABLE_A, UpdateKind.TABLE_B)
        and update.old <= 0 < min(update.new, update.future)
        and update.state != update.next_state
        and cells[run.world.state_space.encode_state(update.state, update.layer)]
        and np.count_nonzero(run.q_by_state[cells] > 0) == 1
    )


class Lookahead:
    """Searches for the next milestone in a fork of the run, which has the same future."""

    def __init__(self) -> None:
        self._fork: Run | None = None
        self._fork_origin: tuple[object, int] = (None, 0)  # the run's revision and step at the fork
        self._predicate: Callable[[Run], bool] | None = None  # true at the next milestone
        self._milestone: int | None = None  # the step of that milestone, once found

    @property
    def searched_to(self) -> int:
        """The step up to which the search is complete."""
        return self._fork.steps if self._fork and self._predicate else UNBOUNDED

    def find_milestone(self, run: Run, last_step: int, deadline: float) -> int | None:
        """Return the step of the next milestone, searching up to `last_step` until `deadline`."""
        revision, first_step = self._fork_origin
        is_passed = self._fork and run.steps >= self._fork.steps
        if revision != run.revision or run.steps < first_step or is_passed:
            self._start_search(run)
        fork, predicate = self._fork, self._predicate
        while fork and predicate and fork.steps < last_step:
            start_step = fork.steps
            finish(fork.iter_advance(CHUNK_STEPS, episodes=1))
            if predicate(fork):
                self._fork = fork = _fork_run(run, start_step)
                while not predicate(fork):
                    finish(fork.iter_advance(1))
                is_unambiguous = predicate is has_reached_goal or is_first_bootstrap(fork)
                self._milestone, self._predicate = fork.steps if is_unambiguous else None, None
                break
            if clock.now() > deadline:
                break
        return self._milestone

    def _start_search(self, run: Run) -> None:
        self._fork_origin, self._milestone = (run.revision, run.steps), None
        self._predicate = _get_next_predicate(run)
        self._fork = _fork_run(run, run.steps) if self._predicate else None


def can_look_ahead(run: Run) -> bool:
    """Return whether a lookahead is cheap and safe. A user's rule may have side effects, or halt."""
    update, spec = run.last_update, run.facts
    return bool(
        update
        and update.kind != UpdateKind.CUSTOM
        and spec.has_agent
        and not (spec.has_fixed_policy or spec.has_expression)
        and spec.estimate_cost(run.settings) <= MAX_COST
        and count_goals(run.world)
        and run.steps < MAX_STEPS
        and run.world.state_space.state_count <= MAX_CELLS
    )


def _get_next_predicate(run: Run) -> Callable[[Run], bool] | None:
    if not np.isin(classify_episodes(run), (EpisodeOutcome.GOAL, EpisodeOutcome.UNKNOWN)).any():
        return has_reached_goal
    can_bootstrap = propagates_from_goals(run) and uses_bootstrapping(run)
    return _has_bootstrapped if can_bootstrap and not _has_bootstrapped(run) else None


def _has_bootstrapped(run: Run) -> bool:
    return bool(get_bootstrapped_mask(run).any())


def _fork_run(run: Run, step: int) -> Run:
    fork = run.fork_run(step)
    finish(fork.iter_advance(step - fork.steps))
    return fork
