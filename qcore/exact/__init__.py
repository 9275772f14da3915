"""Exact values, by policy iteration on the transition tables that the learners sample."""

from qcore.exact.named_policies import check_policy, solve_named_policy
from qcore.exact.solution import Solution, evaluate, solve, solving
from qcore.exact.target import get_exact_values

__all__ = [
    "Solution",
    "check_policy",
    "evaluate",
    "get_exact_values",
    "solve",
    "solve_named_policy",
    "solving",
]
