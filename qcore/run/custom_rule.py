"""Adapt a user's Python function of `PARAMETERS` as the update rule of the learning loop."""

import inspect
import math
from collections.abc import Callable, Sequence
from inspect import Parameter
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from qcore.algorithms import ALGORITHMS, get_algorithm
from qcore.env.dynamics import Dynamics, FloatArray
from qcore.kernels.jit import InterpretedKernel, Kernel, to_memoryviews
from qcore.learning.agent import CUSTOM, Agent, Step, UpdateTerms
from qcore.learning.loop import make_loop
from qcore.validation import InputError

PARAMETERS = "q", "state", "action", "reward", "next_state", "terminated", "alpha", "gamma"


def get_extra_parameters() -> dict[str, tuple[str, ...]]:
    """Return the parameters after `PARAMETERS`, for each algorithm that accepts a custom rule."""
    return {name: args for name, spec in ALGORITHMS.items() if (args := spec.custom_rule_args) is not None}


class CustomRule(NamedTuple):
    function: Callable[..., Any]
    algorithm: str  # the algorithm whose update it replaces
    bound_function: Callable[..., Any]  # `function`, taking its arguments in gridq's order

    def build_arguments(self, step: Step, gamma: float) -> dict[str, Any]:
        """Return the arguments of `function` that follow `q`, by name."""
        values = step._replace(next_action=max(step.next_action, 0))._asdict() | {"gamma": gamma}
        extra_parameters = ALGORITHMS[self.algorithm].custom_rule_args or ()
        return {name: values[name] for name in PARAMETERS[1:] + extra_parameters}

    def compute_value(self, q: FloatArray, step: Step, gamma: float) -> float:
        new = call_rule(self.bound_function, q, (step.state, step.action), self.build_arguments(step, gamma))
        if not is_finite_number(new):
            step_number = step.step_index + 1
            raise InputError(f"At step {step_number:,} the rule gave {new!s:.40}, not one finite number.")
        return float(new)

    def apply_rule(self, agent: Agent, step: Step) -> UpdateTerms:
        old = float(agent.q[step.state, step.action])
        new = agent.q[step.state, step.action] = self.compute_value(agent.q, step, agent.settings.gamma)
        target = old + (new - old) / step.alpha if step.alpha else old
        return UpdateTerms(old, 0.0, target, step.alpha, new, CUSTOM)


def call_rule(
    function: Callable[..., Any], table: FloatArray, index: tuple[int, ...], arguments: dict[str, Any]
) -> Any:
    """Call `function`, and return the value that it wrote to `table[index]`, or else its result."""
    old = table[index]
    result = function(table, *arguments.values())
    if result is None or table[index] != old:
        return table[index]
    if isinstance(result, np.ndarray) and result.shape == table.shape:
        return result[index]
    if isinstance(result, np.ndarray) and result.size == 1:
        result = result.item()
    # A rule that writes its value and returns the TD error leaves no trace when that error, or α, is 0.
    is_ambiguous = not isinstance(result, Real) or (
        result != old and abs(arguments.get("alpha", 1.0) * float(result)) <= 1e-12 * abs(old)
    )
    return old if is_ambiguous and _mutates_table(function, table, index, arguments) else result


def _mutates_table(
    function: Callable[..., Any], table: FloatArray, index: tuple[int, ...], arguments: dict[str, Any]
) -> bool:
    """Return whether `function` writes to a copy of `table` whose TD error and α are nonzero."""
    copy = table.copy()
    old = copy[index] = 2 * abs(table[index]) + 1
    function(copy, *(0.5 if name == "alpha" else value for name, value in arguments.items()))
    return bool(copy[index] != old)


def is_finite_number(value: Any) -> bool:
    return isinstance(value, Real) and math.isfinite(value)


def bind_parameters(function: Callable[..., Any], algorithm: str, names: Sequence[str]) -> Callable[..., Any]:
    """Return `function` as a function of `names`, in that order. Raise TypeError if it cannot take them.

    A parameter with one of `names` receives that argument. The others receive the rest, in order.
    """
    try:
        signature = inspect.signature(function)
        declared = list(signature.parameters)
        # In (q, previous_state, action, reward, state, …), `state` is the next state.
        shifted = [
            name for name, standard in zip(declared, names, strict=False) if standard == f"next_{name}"
        ]
        matched = set(declared) & set(names) - {name for name in shifted if f"next_{name}" not in declared}
        is_keyword_only = any(signature.parameters[name].kind == Parameter.KEYWORD_ONLY for name in matched)
        if not is_keyword_only and all(declared.index(name) == names.index(name) for name in matched):
            signature.bind(*names)
            return function
        others = iter([name for name in declared if name not in matched])
        keywords = [name if name in matched else next(others) for name in names]
        signature.bind(**dict.fromkeys(keywords))
    except TypeError, StopIteration:
        raise TypeError(f"A rule for {algorithm} is a function of ({', '.join(names)}).") from None
    return lambda *values: function(**dict(zip(keywords, values, strict=True)))


def make_custom_rule(function: Callable[..., Any], algorithm: str) -> CustomRule:
    get_algorithm(algorithm)
    if algorithm not in (supported := get_extra_parameters()):
        raise InputError(
            f"A rule of your own can stand in for {', '.join(supported)}, but not for {algorithm}."
        )
    bound_function = bind_parameters(function, algorithm, PARAMETERS + supported[algorithm])
    return CustomRule(function, algorithm, bound_function)


def make_custom_kernel(custom: CustomRule, action_count: int) -> Kernel:
    loop = make_loop(custom.apply_rule, action_count, get_algorithm(custom.algorithm).preselects_action)

    def run_steps(dynamics: Dynamics, *rest: Any) -> Any:
        return loop(to_memoryviews(dynamics), *rest)

    return InterpretedKernel(run_steps)
