"""The Markov chain induced by a policy: its reachable states and its closed loops (recurrent classes)."""

from typing import NamedTuple

import numpy as np

from qcore.env.dynamics import BoolArray, FloatArray
from qcore.env.graph import Graph, IndexArray, search_graph
from qcore.exact.mdp import MDP
from qcore.job import Job


class Chain(NamedTuple):
    mdp: MDP  # only the states that the policy can reach from the starts
    probabilities: FloatArray  # [direction, state]
    length: int  # of every episode, if all have the same; otherwise 0

    @property
    def terminal_mask(self) -> BoolArray:
        """[direction, state]: whether the transition is possible and terminates."""
        mask: BoolArray = (self.probabilities > 0) & (self.mdp.next_state == self.mdp.terminal)
        return mask


def build_chain(mdp: MDP, policy: FloatArray) -> Job[Chain]:
    """Build the chain of `policy`, which holds probabilities [row, column, action]."""
    yield
    probabilities = mdp.slip_matrix.T @ np.fmax(mdp.from_grid(policy), 0.0)  # NaN, for no such action, is 0
    sources, targets = mdp.get_edges(probabilities > 0)
    origin = mdp.terminal + 1  # an extra state, one step before every start
    sources, targets = np.append(sources, np.full_like(mdp.starts, origin)), np.append(targets, mdp.starts)
    graph = Graph.from_edges(sources, targets, origin + 1)
    yield
    reached = (yield from search_graph(graph, [origin])).distance
    distance = np.full(origin + 1, -1)
    distance[list(reached)] = list(reached.values())
    same_length = (distance[targets] == distance[sources] + 1)[distance[sources] >= 0].all()
    states = np.flatnonzero(distance[: mdp.terminal] >= 0)
    length = reached[mdp.terminal] - 1 if same_length else 0
    return Chain(mdp.select_states(states), probabilities[:, states], length)


def find_closed_loops(sources: IndexArray, targets: IndexArray, terminal: int) -> Job[IndexArray]:
    """Return for each state the label of its closed loop, which no edge leaves, or −1."""
    loop = np.full(terminal, -1)
    backward = Graph.from_edges(targets, sources, terminal + 1)
    yield
    roots = list(dict.fromkeys((yield from search_graph(backward, range(terminal, -1, -1))).root.values()))
    if len(roots) > 1:
        # No root leads to an earlier one. Those that lead to no later one either are in closed loops.
        closed_roots = set((yield from search_graph(backward, reversed(roots))).root.values()) - {terminal}
        forward = Graph.from_edges(sources, targets, terminal + 1)
        members = (yield from search_graph(forward, closed_roots)).root
        loop[list(members)] = list(members.values())
    return loop
