"""Checking a student's rule against the reference, and naming the likely mistake."""

import traceback
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any

import numpy as np

from qcore.algorithms import ALGORITHMS
from qcore.env.world import World
from qcore.formats.world_file import parse_world
from qcore.homework import backups, updates
from qcore.homework.case import Case
from qcore.run.custom_rule import bind_parameters, call_rule, get_extra_parameters, is_finite_number
from qcore.run.run import Run
from qcore.run.update import Update
from qcore.settings import Settings
from qcore.validation import InputError, format_choice_error, validate_integer

MAX_STEPS = 100_000

# Values that expose every mistake: q0 = 0 would hide bootstrapping through the end, and α = ½ a swap.
TEST_WORLD = 'step_reward = -0.1\nmap = """\nS..\n.#X\n..G\n"""'
TEST_SETTINGS: dict[str, Any] = {"alpha": 0.3, "q0": 0.5, "epsilon": 0.3}
TEST_SLIP = 0.2  # for a planner, whose sum over outcomes needs more than one


@dataclass(frozen=True)
class Report:
    """The result of `check_rule`: truthy if the rule passed. Its `repr` explains a failure.

    Attributes:
        steps: The number of reference steps requested. As many random cases follow them.
        expected: The reference update at the first difference, or None.
        yours: The rule's new value there, if it returned one.
        mistake: The likely mistake, if a known one explains the rule's values.
        comparison: That step's calculation, as text.
    """

    steps: int
    expected: Update | None = None
    yours: float | None = None
    mistake: str | None = None
    comparison: str = ""

    def __bool__(self) -> bool:
        return self.expected is None and self.mistake is None

    def __repr__(self) -> str:
        if self:
            return f"The rule agrees with the reference on all {self.steps:,} steps, and on made-up ones."
        diagnosis = self.mistake or "This is none of the usual mistakes: work the step by hand."
        return self.comparison + diagnosis


def check_rule(
    rule: Callable[..., Any], world: World | None = None, *, steps: int = 500, **settings: Any
) -> Report:
    """Compare an update rule with the reference, on a run's steps and then on as many random cases.

    Args:
        rule: The function to check. Each call gets a copy of the reference's table.
        world: The world to run in, by default a small one that exposes common mistakes.
        steps: The number of reference steps, up to 100,000.
        **settings: Keywords of `Run`. `algorithm` selects the reference.

    Returns:
        A `Report`, which is truthy if the rule passed.

    Raises:
        InputError: If `steps` or a setting is invalid, or the algorithm cannot be checked.
    """
    steps = validate_integer("steps", steps, MAX_STEPS, minimum=1)
    algorithm = settings.get("algorithm") or Settings().algorithm
    if algorithm not in (supported := list_checkable_algorithms()):
        raise InputError(format_choice_error("check_rule's algorithm", algorithm, supported))
    if settings.get("n_steps") not in (None, 1):
        raise InputError("check_rule takes rules that learn from one step, so n_steps must be 1.")
    if settings.get("softmax") and "epsilon" in get_extra_parameters().get(algorithm, ()):
        raise InputError("A rule for Expected SARSA is given only ε, so it cannot be checked with softmax.")
    try:
        rule = bind_parameters(rule, algorithm, _get_case_module(algorithm).get_parameters(algorithm))
    except TypeError as error:
        return Report(steps, mistake=str(error))
    return compare_rule(rule, build_cases(algorithm, world, steps, settings), steps)


def list_checkable_algorithms() -> list[str]:
    return [name for name in ALGORITHMS if name in (*get_extra_parameters(), "td", "value-iteration")]


def _get_case_module(algorithm: str) -> ModuleType:
    return updates if ALGORITHMS[algorithm].has_agent else backups


def build_cases(algorithm: str, world: World | None, steps: int, settings: dict[str, Any]) -> Iterable[Case]:
    case_module = _get_case_module(algorithm)
    world = world or replace(parse_world(TEST_WORLD), slip=TEST_SLIP if case_module is backups else 0.0)
    run_settings: dict[str, Any] = {**TEST_SETTINGS, **settings, "algorithm": algorithm}
    cases: Iterable[Case] = case_module.generate_cases(Run(world, **run_settings), steps)
    return cases


def compare_rule(rule: Callable[..., Any], cases: Iterable[Case], steps: int) -> Report:
    report = Report(steps)
    # By whether the step ends the episode: the mistakes that fit every answer, and whether any was wrong.
    candidates: dict[bool, list[str]] = {}
    failures: set[bool] = set()
    for case in cases:
        actual, error = _run_case(rule, case)
        if actual is None or error:
            return Report(steps, case.expected, actual, error, _format_comparison(case, actual))
        terminated = case.expected.terminated
        candidates[terminated] = [
            name
            for name in candidates.get(terminated, case.mistakes)
            if case.is_close(case.mistakes[name], actual)
        ]
        if not case.is_close(actual, case.expected.new):
            if not failures:
                report = Report(steps, case.expected, actual, comparison=_format_comparison(case, actual))
            failures.add(terminated)
    if not failures:
        return report
    # One mistake for all is likeliest. But a rule often has one on last steps, and another elsewhere.
    common = [
        name for name in candidates[min(failures)] if all(name in names for names in candidates.values())
    ]
    diagnoses = common[:1] or [name for terminated in sorted(failures) for name in candidates[terminated][:1]]
    return replace(report, mistake=" ".join(diagnoses) or None)


def _run_case(rule: Callable[..., Any], case: Case) -> tuple[float | None, str | None]:
    """Return the rule's new value or None, and a message for any fault other than a wrong value."""
    table = case.table.copy()
    try:
        new = call_rule(rule, table, case.entry, case.arguments)
    except (Exception, SystemExit) as error:
        internal_files = __file__, call_rule.__code__.co_filename
        frame = [
            each for each in traceback.extract_tb(error.__traceback__) if each.filename not in internal_files
        ]
        line = f" on line {frame[0].lineno}, `{frame[0].line}`" if frame and frame[0].line else ""
        return None, f"The rule raised {type(error).__name__}{line}{f': {error}' if str(error) else '.'}"
    if not is_finite_number(new):
        next_state = case.arguments.get("next_state")
        is_exit = next_state is not None and np.isinf(case.table[next_state]).any()
        hint = " Beside `exit`, the table holds −∞ for the moves that do not exist." if is_exit else ""
        return None, f"The rule gave {new!s:.40}, not one finite number.{hint}"
    table[case.entry] = case.table[case.entry]
    if changed := np.argwhere(table != case.table).tolist():
        message = f"It writes to the entry {changed[0]} of the table, but only {list(case.entry)} may change."
        return float(new), message
    return float(new), None


def _format_comparison(case: Case, actual: float | None) -> str:
    return (
        f"The rule {'fails' if actual is None else 'first differs'} {case.location}.\n"
        f"  Reference: {case.expected.formula}\n"
        f"             {case.calculation} = {case.expected.new:.10g}\n"
    ) + ("" if actual is None else f"  Your rule: {actual:.10g}\n")
