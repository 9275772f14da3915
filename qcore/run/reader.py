"""The read-only attributes of a run, with tables in the shape of the grid.

With pick-ups, each [row, column] table, and each cell of `planned` and `queue`, has a leading layer.
"""

from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from qcore.algorithms import Algorithm, PolicyKind
from qcore.algorithms.dynamic_programming import get_near_max_mask
from qcore.env.drawn_policy import is_drawn_policy
from qcore.env.dynamics import BoolArray, FloatArray, IntArray, get_action_mask
from qcore.env.html_grid import render_html_grid
from qcore.env.world import ACTIONS, Action, Position
from qcore.learning.agent import Memory
from qcore.learning.loop import RunCounters
from qcore.learning.policy import compute_policy, get_greedy_mask, normalize_mask
from qcore.run.backup import Backup, Planning, compute_backup, read_planning
from qcore.run.learner import Learner
from qcore.run.update import Update, decode_action, read_update
from qcore.settings import Settings
from qcore.validation import InputError, format_value, is_list, validate_integer


class RunReader:
    """The read-only part of `Run`."""

    _learner: Learner

    @property
    def settings(self) -> Settings:
        return self._learner.agent.settings

    @property
    def facts(self) -> Algorithm:
        """The current algorithm's `Algorithm` spec."""
        return self._learner.algorithm

    @property
    def learner(self) -> Learner:
        """The live `Learner`, for use inside qcore."""
        return self._learner

    @property
    def now(self) -> RunCounters:
        """The current counters, with α and ε after any decay."""
        return self._learner.now

    @property
    def steps(self) -> int:
        return self._learner.now.steps

    @property
    def episodes(self) -> int:
        """The number of finished episodes."""
        return self._learner.now.episodes

    @property
    def state(self) -> Position:
        return self._learner.world.state_space.decode_state(self.now.state)

    @property
    def layer(self) -> int:
        """The agent's collected pick-ups, a bit for each of `world.pickups`; 0 in a world without any."""
        return self._learner.world.state_space.get_layer(self.now.state)

    @property
    def q_by_state(self) -> FloatArray:
        """A read-only view of Q, [state, action]; −∞ for the unused actions beside `exit`."""
        return _make_read_only(self._learner.q)

    @property
    def values(self) -> FloatArray:
        """V if the algorithm keeps it, or else max Q, [row, column]; NaN for an unoccupiable cell."""
        learner = self._learner
        values = learner.agent.v if self.facts.has_v else learner.q.max(axis=1)
        return self._reshape_table(np.where(learner.dynamics.action_counts > 0, values, np.nan))

    @property
    def chances(self) -> FloatArray:
        """The probability of each action, [row, column, action]; NaN for an unavailable one."""
        learner = self._learner
        if self.facts.policy != PolicyKind.GREEDY:
            return self._mask_table(learner.agent.policy)
        if not self.facts.has_agent:
            return self._mask_table(normalize_mask(get_near_max_mask(learner.q)))
        if self.divergence:
            return self._mask_table(normalize_mask(get_action_mask(learner.dynamics)))
        now = self.now
        scores = self._memory.compute_scores(learner.agent, learner.q, (now.steps, now.alpha, now.epsilon))
        return self._mask_table(compute_policy(learner.agent, scores, now.epsilon))

    @property
    def arrows(self) -> BoolArray:
        """A [row, column, action] mask of the greedy actions, or of a policy's most probable ones."""
        learner, spec = self._learner, self.facts
        if not spec.has_q or spec.policy == PolicyKind.IMPROVED or self.has_drawn_policy:
            arrows = get_greedy_mask(learner.agent.policy)
        else:
            arrows = get_greedy_mask(learner.q) if spec.has_agent else get_near_max_mask(learner.q)
        return self._reshape_table(arrows & get_action_mask(learner.dynamics))

    @property
    def has_drawn_policy(self) -> bool:
        """Whether the algorithm follows, or started from, a `policy` given as arrows."""
        return self.facts.uses("policy") and is_drawn_policy(self.settings.policy)

    @property
    def visits(self) -> IntArray:
        """How often each action was taken, [row, column, action]."""
        return self._reshape_table(self._learner.agent.visits.copy())

    @property
    def tables(self) -> dict[str, FloatArray]:
        """Copies of the algorithm's other [row, column, action] tables by name, such as `A` and `B`."""
        agent = self._learner.agent
        tables = agent.memory.get_tables(agent)
        if self.facts.policy == PolicyKind.LEARNED:
            tables["preferences"] = agent.preferences
        return {name: self._reshape_table(table.copy()) for name, table in tables.items()}

    @property
    def traces(self) -> FloatArray:
        """Eligibility traces, [row, column, action]; zeros if the algorithm keeps none."""
        return self.tables.get("traces", self._reshape_table(np.zeros(self._learner.agent.visits.shape)))

    @property
    def planned(self) -> list[tuple[tuple[int, ...], Action]]:
        """The (cell, action) pairs replayed from the model in the last step, in order."""
        return [self._decode_pair(*pair) for pair in self._memory.get_planned()]

    @property
    def queue(self) -> list[tuple[tuple[int, ...], Action, float]]:
        """Prioritized sweeping's (cell, action, priority) entries, highest priority first."""
        entries = self._memory.get_queue()
        return [(*self._decode_pair(state, action), priority) for state, action, priority in entries]

    @property
    def weights(self) -> dict[str, float]:
        """A linear learner's weights, by feature name."""
        return self._memory.get_weights(self._learner.agent, self._learner.world)

    @property
    def divergence(self) -> str:
        """The step, cause and remedy if weights have diverged or a typed rule has halted; otherwise ""."""
        return self._memory.describe_divergence()

    @property
    def planning(self) -> Planning | None:
        """A planner's progress; None for a learner."""
        return None if self.facts.has_agent else read_planning(self._learner)

    def backup(self, cell: Position, layer: int = 0) -> Backup | None:
        """Return the Bellman backup of `cell`, a (row, column), in `layer`; None if it is unoccupiable.

        Raises:
            InputError: The algorithm is not a planner, or `cell` or `layer` is out of range.
        """
        learner, space = self._learner, self._learner.world.state_space
        if self.facts.has_agent:
            raise InputError(f"{self.facts.label} learns from moves. Only a planner has backups.")
        if not (is_list(cell) and len(cell) == 2):
            raise InputError(f"A cell is (row, column), not {format_value(cell)}.")
        row = validate_integer("row", cell[0], space.rows - 1)
        column = validate_integer("column", cell[1], space.columns - 1)
        state = space.encode_state((row, column), validate_integer("layer", layer, space.layer_count - 1))
        return compute_backup(learner, state) if learner.dynamics.action_counts[state] else None

    @property
    def choices(self) -> tuple[Action, ...]:
        """The actions available in the agent's state; empty for a planner."""
        count = self._learner.dynamics.action_counts[self.now.state] if self.facts.has_agent else 0
        return (Action.EXIT,) if count == 1 else ACTIONS[:count]

    def get_trail(self, count: int) -> list[tuple[int, int]]:
        """Return (state, landing state) indices for each of the last `count` steps at most, oldest first."""
        return self._learner.get_trail(count)

    @property
    def returns(self) -> FloatArray:
        """The undiscounted reward of each finished episode."""
        return _make_read_only(self._learner.log.returns[: self.episodes].copy())

    @property
    def lengths(self) -> IntArray:
        return _make_read_only(self._learner.log.lengths[: self.episodes].copy())

    @property
    def final_states(self) -> IntArray:
        """The index of the state where each finished episode ended, in the world of that time."""
        return _make_read_only(self._learner.log.final_states[: self.episodes].copy())

    @property
    def terminations(self) -> BoolArray:
        """Whether each finished episode terminated, as opposed to being truncated at `max_steps`."""
        return _make_read_only(self._learner.log.terminations[: self.episodes].copy())

    @property
    def last_update(self) -> Update | None:
        """The `Update` of the last step; None before the first step, and after a change of world."""
        return self._learner.last and read_update(self._learner.world, self._learner.last)

    def __repr__(self) -> str:
        return f"<Run of {self.settings.algorithm}: {self._format_counts()}>"

    def _repr_html_(self) -> str:
        settings, symbols = self.settings, {"alpha": "α", "gamma": "γ", "epsilon": "ε"}
        used = [f"{symbols[name]} = {getattr(settings, name):g}" for name in symbols if self.facts.uses(name)]
        caption = f"{settings.algorithm} at {self._format_counts()}; {', '.join(used)}. {self.divergence}"
        return render_html_grid(self._learner.world, caption.removesuffix(". "), self.values, self.arrows)

    @property
    def _memory(self) -> Memory:
        return cast(Memory, self._learner.agent.memory)

    def _format_counts(self) -> str:
        return f"episode {self.episodes:,}, " * self.facts.has_agent + f"step {self.steps:,}"

    def _decode_pair(self, state: int, action: int) -> tuple[tuple[int, ...], Action]:
        space = self._learner.world.state_space
        index = space.get_index(space.decode_state(state), space.get_layer(state))
        return index, decode_action(self._learner.dynamics, state, action)

    def _reshape_table(self, table: NDArray[Any]) -> NDArray[Any]:
        return _make_read_only(self._learner.world.state_space.to_grid(table))

    def _mask_table(self, table: FloatArray) -> FloatArray:
        return self._reshape_table(np.where(get_action_mask(self._learner.dynamics), table, np.nan))


def _make_read_only(array: NDArray[Any]) -> NDArray[Any]:
    """Return a view that raises on a write, which could otherwise be mistaken for a change to the run."""
    view = array.view()
    view.setflags(write=False)
    return view
