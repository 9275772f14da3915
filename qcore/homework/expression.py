"""Recognize a typed update expression as a built-in rule, or as a known mistake in one."""

from functools import lru_cache
from statistics import fmean
from typing import Any, NamedTuple

from qcore.algorithms import evaluate_update
from qcore.env.dynamics import FloatArray
from qcore.expressions import NEXT_VALUES, parse_expression
from qcore.homework.check import check_rule

CHECK_STEPS = 40  # enough for several episodes of the test world, and quick enough for one frame
CASE_INPUTS = {"Q", "alpha", "gamma", "r", "terminated", *NEXT_VALUES}  # those that a test case defines


class Diagnosis(NamedTuple):
    algorithm: str = ""  # the built-in algorithm that the expression equals, if any
    mistake: str = ""  # or else the known mistake that explains its values, if any


@lru_cache(maxsize=256)
def diagnose_expression(text: str) -> Diagnosis:
    """Compare the valid update expression `text` with the built-in rule that reads the same inputs."""
    names = set(parse_expression("update_expression", text).inputs)
    references = {"Q_next[next_action]": "sarsa", "expected(Q_next)": "expected-sarsa"}
    algorithm, *others = [references[name] for name in names & references.keys()] or ["q-learning"]
    if others or not names <= CASE_INPUTS:
        return Diagnosis()

    def apply_rule(q: FloatArray, state: int, action: int, *arguments: Any) -> float:
        reward, next_state, terminated, alpha, gamma, *extra = arguments
        values = [0.0] * q.shape[1] if terminated else q[next_state].tolist()
        inputs = {"Q": q.item(state, action), "alpha": alpha, "gamma": gamma, "r": reward}
        inputs |= zip(NEXT_VALUES, (max(values), min(values), fmean(values)), strict=False)
        if algorithm == "sarsa":
            inputs["Q_next[next_action]"] = values[extra[0]]
        elif extra:
            inputs["expected(Q_next)"] = (1 - extra[0]) * max(values) + extra[0] * fmean(values)
        return evaluate_update(text, inputs | {"terminated": terminated})

    report = check_rule(apply_rule, steps=CHECK_STEPS, algorithm=algorithm)
    if report:
        return Diagnosis(algorithm)
    return Diagnosis(mistake=report.mistake or "") if report.yours is not None else Diagnosis()
