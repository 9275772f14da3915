"""A world as a Markov decision process, in the compact form that the solver uses.

A slip is only a move in another direction. So the model is one table by direction, and the probability
that each action moves in each direction.
"""

from collections import deque
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from qcore.env.dynamics import BoolArray, Dynamics, FloatArray, get_action_mask, get_dynamics
from qcore.env.graph import Graph, IndexArray, search_graph
from qcore.env.state_space import StateSpace
from qcore.env.world import World
from qcore.exact.linear import BLOCK_SIZE, Block
from qcore.job import Job

HUB_IN_DEGREE = 24  # a state with more incoming edges, such as a jump's target, is eliminated last


class MDP(NamedTuple):
    """Its states are the world's occupiable states, renumbered in an efficient order for elimination."""

    cells: IndexArray  # [state] its index in `world.state_space`
    starts: IndexArray
    next_state: IndexArray  # [direction, state] the next state, or `terminal`
    reward: FloatArray  # [direction, state] the mean
    slip_matrix: FloatArray  # [action, direction] probabilities
    # The latest factorizations by edge probabilities; they hold for any rewards. The default keeps none.
    factorizations: deque[tuple[FloatArray, list[Block]]] = deque(maxlen=0)  # noqa: RUF012

    @property
    def terminal(self) -> int:
        return len(self.cells)

    def compute_next_mean(self, values: FloatArray) -> FloatArray:
        """Return the expectation of `values` after each [action, state]. `terminal` has value 0."""
        means: FloatArray = self.slip_matrix @ np.append(values, 0.0).take(self.next_state)
        return means

    def get_probabilities(self, choice: IndexArray) -> FloatArray:
        """Return the probabilities [direction, state], given each state's action in `choice`."""
        return self.slip_matrix.T.take(choice, axis=1)

    def add_exploration(self, epsilon: float) -> Self:
        """Return a copy whose `slip_matrix` includes the random actions of ε-greedy."""
        slip_matrix = (1 - epsilon) * self.slip_matrix + epsilon * self.slip_matrix.mean(axis=0)
        return self._replace(slip_matrix=slip_matrix)

    def select_states(self, states: IndexArray) -> Self:
        """Return the MDP restricted to `states`, in that order. A step to any other state terminates."""
        new_index = np.full(self.terminal + 1, len(states))
        new_index[states] = np.arange(len(states))
        return self._replace(
            cells=self.cells[states],
            starts=new_index[self.starts],
            next_state=new_index[self.next_state.take(states, axis=1)],
            reward=self.reward.take(states, axis=1),
            factorizations=deque(maxlen=0),
        )

    def get_edges(self, mask: BoolArray) -> tuple[IndexArray, IndexArray]:
        """Return the sources and targets of the transitions in `mask` [direction, state]."""
        return np.nonzero(mask)[1], self.next_state[mask]

    def from_grid(self, table: NDArray[Any]) -> NDArray[Any]:
        """Convert `table` from [row, column, action] to [action, state]."""
        return table.reshape(-1, len(self.slip_matrix))[self.cells].T

    def to_grid(self, table: NDArray[Any], world: World) -> FloatArray:
        """Convert [state] to [row, column], or [action, state] to [row, column, action]; NaN if absent."""
        exists = get_action_mask(get_dynamics(world))
        grid = np.zeros((len(exists), *table.shape[:-1]))
        grid[self.cells] = table.T
        grid[~(exists if table.ndim == 2 else exists[:, 0])] = np.nan
        return world.state_space.to_grid(grid)


@lru_cache(maxsize=32)
def _get_cache_slot(world: World) -> list[MDP]:
    """Return the list that caches the MDP of `world`. `lru_cache` cannot wrap a job itself."""
    return []


def get_mdp(world: World) -> Job[MDP]:
    """Return the MDP of `world`, which is cached and independent of γ."""
    cached = _get_cache_slot(world)
    if not cached:
        cached[:] = [(yield from _build_mdp(world))]
    return cached[0]


def _build_mdp(world: World) -> Job[MDP]:
    dynamics = get_dynamics(world)
    yield
    cells = np.arange(world.state_space.state_count)
    slip_matrix = np.zeros((world.moves, world.moves))
    np.put_along_axis(slip_matrix, dynamics.direction.astype(np.intp), dynamics.probability, axis=1)
    next_state = np.where(dynamics.terminated[..., 0], len(cells), dynamics.next_state[..., 0])
    starts, reward = dynamics.starts.astype(np.intp), _compute_mean_rewards(dynamics)
    mdp = MDP(cells, starts, next_state.astype(np.intp).T, reward.T, slip_matrix)
    mdp = mdp.select_states(np.flatnonzero(dynamics.action_counts))
    if mdp.terminal <= 4 * BLOCK_SIZE:
        return mdp
    return mdp.select_states((yield from _order_states(mdp, world.state_space)))


def _compute_mean_rewards(dynamics: Dynamics) -> FloatArray:
    """Return [state, direction]. The mean of 0.1, 0.2 and −0.3 must be 0, or it sums to ∞ at γ = 1."""
    largest = np.maximum.reduceat(abs(dynamics.reward_values), dynamics.reward_offsets[:-1].astype(np.intp))
    reward = dynamics.reward[..., 0]
    return np.where(abs(reward) > 1e-15 * largest[dynamics.reward_list[..., 0]], reward, 0.0)


def _order_states(mdp: MDP, space: StateSpace) -> Job[IndexArray]:
    """Return the order (by row, by column or breadth-first) with the narrowest elimination front."""
    yield
    states = np.arange(mdp.terminal)
    sources, targets = mdp.get_edges((mdp.next_state != states) & (mdp.next_state != mdp.terminal))
    hub = np.bincount(targets, minlength=mdp.terminal) > HUB_IN_DEGREE
    local = ~hub[sources] & ~hub[targets]
    tails, heads = np.append(sources, targets), np.append(targets, sources)
    yield
    graph = Graph.from_edges(tails[np.tile(local, 2)], heads[np.tile(local, 2)], mdp.terminal)
    yield
    bfs_order = np.array(list((yield from search_graph(graph, range(mdp.terminal))).root))

    orders, costs = [], []
    for order in states, np.argsort(space.get_coordinates()[1][mdp.cells], kind="stable"), bfs_order:
        yield
        orders.append(np.append(order[~hub[order]], states[hub]))
        rank = np.argsort(orders[-1])
        entry_rank = rank.copy()
        np.minimum.at(entry_rank, tails, rank[heads])
        costs.append(np.square(np.bincount(entry_rank, minlength=mdp.terminal).cumsum() - states).sum())
    return orders[np.argmin(costs)]
