"""Classification of terminal cells, and of finished episodes by their final state."""

from enum import IntEnum
from functools import lru_cache
from itertools import pairwise
from statistics import fmean

import numpy as np

from qcore import Run, World
from qcore.env import Cell, IntArray, find_reachable_terminals


class EpisodeOutcome(IntEnum):
    GOAL = 0
    PIT = 1
    HOLE = 2  # a terminal cell with reward 0
    TRUNCATED = 3  # at the world's `max_steps`
    UNKNOWN = 4  # a stated transition ended it in an ordinary cell, or a caller excludes it


def classify_terminal(cell: Cell) -> EpisodeOutcome:
    if not cell.ends:
        return EpisodeOutcome.UNKNOWN
    reward = 1.0 if cell.reward is None else fmean(cell.reward)  # a terminal cell without a reward is a goal
    return EpisodeOutcome.GOAL if reward > 0 else EpisodeOutcome.PIT if reward < 0 else EpisodeOutcome.HOLE


@lru_cache(maxsize=32)
def count_goals(world: World) -> int:
    labels = [
        label
        for label, cell in world.legend.items()
        if cell.ends and classify_terminal(cell) == EpisodeOutcome.GOAL
    ]
    return sum(row.count(label) for row in world.map for label in labels)


@lru_cache(maxsize=32)
def is_goal_reachable(world: World) -> bool:
    cells = (world.legend[world.map[row][column]] for row, column in find_reachable_terminals(world))
    return any(classify_terminal(cell) == EpisodeOutcome.GOAL for cell in cells)


def has_reached_goal(run: Run) -> bool:
    """Return whether the latest step terminated in a goal."""
    if not ((update := run.last_update) and update.terminated):
        return False
    row, column = update.landing
    return classify_terminal(run.world.legend[run.world.map[row][column]]) == EpisodeOutcome.GOAL


def classify_episodes(run: Run) -> IntArray:
    """Return the `EpisodeOutcome` of each logged episode, in the world where it ended."""
    final_states = run.final_states
    edits = {change.episode: change.value for change in run.changes if change.name == "world"}
    worlds = {0: run.origin.world} | edits  # by first episode
    outcomes = [
        _classify_states(worlds[first])[final_states[first:last]]
        for first, last in pairwise([*worlds, run.episodes])
    ]
    return np.where(run.terminations, np.concatenate(outcomes), EpisodeOutcome.TRUNCATED.value)


@lru_cache(maxsize=32)
def _classify_states(world: World) -> IntArray:
    """Return `classify_terminal` as [state]. It is meaningful only for terminal states."""
    outcomes = {label: classify_terminal(cell).value for label, cell in world.legend.items()}
    grid = np.array([[outcomes[label] for label in row] for row in world.map])
    return grid[world.state_space.get_coordinates()]
