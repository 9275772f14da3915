"""A directed graph of states, and breadth-first search."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from qcore.job import Job

IndexArray = NDArray[np.intp]
STATES_PER_YIELD = 1000  # states that plain Python visits between two yields


class Graph(NamedTuple):
    """Adjacency lists in compressed sparse row form."""

    offsets: list[int]  # [state] start offset into `neighbors`
    neighbors: list[int]

    @classmethod
    def from_edges(cls, sources: IndexArray, targets: IndexArray, node_count: int) -> Self:
        offsets = np.bincount(sources + 1, minlength=node_count + 1).cumsum()
        return cls(offsets.tolist(), targets[np.argsort(sources, kind="stable")].tolist())

    def get_neighbors(self, state: int) -> list[int]:
        return self.neighbors[self.offsets[state] : self.offsets[state + 1]]


class SearchResult(NamedTuple):
    """Both dicts are keyed by the reached states, in order of discovery."""

    root: dict[int, int]  # the first root that leads to it
    distance: dict[int, int]  # in steps from that root


def search_graph(graph: Graph, roots: Iterable[int]) -> Job[SearchResult]:
    """Search breadth-first from each root in turn."""
    root_of: dict[int, int] = {}
    distance: dict[int, int] = {}
    visit_count = 0
    for root in roots:
        if root in root_of:
            continue
        root_of[root], distance[root], queue = root, 0, [root]
        for state in queue:
            for neighbor in graph.get_neighbors(state):
                if neighbor not in root_of:
                    root_of[neighbor], distance[neighbor] = root, distance[state] + 1
                    queue.append(neighbor)
            if (visit_count := visit_count + 1) % STATES_PER_YIELD == 0:
                yield
    return SearchResult(root_of, distance)
