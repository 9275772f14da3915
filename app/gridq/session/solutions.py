"""Weak caches of exact solutions and their metrics, shared by all sessions in the process."""

from weakref import WeakKeyDictionary, WeakValueDictionary

from qcore.best import OptimalMetrics, measuring_best
from qcore.exact import Solution
from qcore.job import Job
from qcore.verdict import Target, solving_for

_solution_cache: WeakValueDictionary[Target, Solution] = WeakValueDictionary()
_best_cache: WeakKeyDictionary[Solution, OptimalMetrics] = WeakKeyDictionary()


def find_solution(target: Target) -> Job[Solution]:
    return _solution_cache.get(target) or _solution_cache.setdefault(target, (yield from solving_for(target)))


def find_best(solution: Solution) -> Job[OptimalMetrics]:
    if solution not in _best_cache:
        _best_cache[solution] = yield from measuring_best(solution)
    return _best_cache[solution]
