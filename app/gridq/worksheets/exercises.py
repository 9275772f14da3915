"""Selects a run's updates as exercises whose answers are reproducible from rounded inputs.

A sheet prints two decimals. Each update is recomputed from the printed numbers, and is used only if the
result rounds, without a tie, to the run's own.
"""

from collections import deque
from collections.abc import Collection, Iterator
from statistics import fmean
from typing import NamedTuple

from gridq.text.numbers import format_number
from qcore import Run, Update
from qcore.algorithms import evaluate_update
from qcore.env import Position
from qcore.run import UpdateKind
from qcore.validation import InputError

PROBLEM_COUNT, MIN_PROBLEMS = 5, 3
TARGET_SCORE = 3 * PROBLEM_COUNT
MIN_CHANGE = 0.005  # a smaller change is lost in rounding to two decimals
WINDOW_STEPS, MAX_WINDOWS = 3000, 10  # a window is searched step by step
MAX_GAP = 1_000_000  # between two windows, in steps of Q-learning

State = tuple[Position, int]  # a cell and its layer
Values = dict[State, list[float]]  # Q [action] or [V], by state


class Problem(NamedTuple):
    """One update, with its operands and result rounded as printed."""

    update: Update
    old: float
    next_value: float
    answer: float


class Exercise(NamedTuple):
    problems: list[Problem]
    table: Values  # the initial values; empty if each problem lists its own operands

    @property
    def answers(self) -> tuple[float, ...]:
        return tuple(problem.answer for problem in self.problems)

    @property
    def score(self) -> int:
        """The count of distinct answers and cells, plus that of changed values and nonzero next values."""
        cells = {problem.update.updated_state for problem in self.problems}
        nontrivial_count = sum(
            (problem.answer != problem.old) + (problem.next_value != 0) for problem in self.problems
        )
        return len(set(self.answers) - {0}) + min(len(cells), 3) + nontrivial_count

    @property
    def uses_returns(self) -> bool:
        return self.problems[0].update.kind == UpdateKind.RETURN


def find_exercise(run: Run, used_answers: Collection[tuple[float, ...]]) -> Exercise:
    """Advance `run` to a high-scoring exercise whose `answers` are not in `used_answers`."""
    best = None
    for window in range(MAX_WINDOWS):
        for exercise in _iter_exercises(run):
            if exercise.answers not in used_answers and exercise.score > (best.score if best else 0):
                best = exercise
                if best.score >= TARGET_SCORE:
                    return best
        if best and best.score >= TARGET_SCORE - 2 * (window + 1):  # the threshold falls with each window
            return best
        if window >= MAX_WINDOWS // 2:  # skip ahead, since a large world learns late
            run.advance(min(4 * run.steps, MAX_GAP // run.facts.estimate_cost(run.settings)))
    raise InputError(
        f"In {run.steps:,} steps, this run made too few updates worth working out"
        f"{' for so many variants' if used_answers else ''}. "
        "Try a small world, such as book, or other settings."
    )


def solve_queued(run: Run) -> tuple[list[Update], Exercise]:
    """Learn from `run.queued_transitions`. Return their updates, and an exercise with the final values."""
    updates = list(run.stepping(len(run.queued_transitions)))
    problems = [
        Problem(it, it.old, it.target if it.kind == UpdateKind.RETURN else it.future, it.new)
        for it in updates
        if it.question
    ]
    states = sorted({(update.state, update.layer) for update in updates})
    return updates, Exercise(problems, {state: _get_values(run, state) for state in states})


def _iter_exercises(run: Run) -> Iterator[Exercise]:
    if "{r}" not in run.facts.formula.template:
        return _iter_episode_tails(run)
    return _iter_consecutive(run) if _has_one_table(run) else _iter_independent(run)


def _has_one_table(run: Run) -> bool:
    """Return whether a step updates one entry, from a target that reads only the same table."""
    spec = run.facts
    is_multi_step = spec.uses("n_steps") and run.n_steps > 1
    is_weighted = (
        spec.on_policy
        and not spec.preselects_action
        and (run.softmax or run.epsilon_power or run.epsilon_decay < 1)
    )
    has_extra_tables = spec.overlay or spec.derive_q or run.tables.keys() - {"preferences"}
    return not (is_multi_step or is_weighted or has_extra_tables or spec.has_expression)


def _iter_consecutive(run: Run) -> Iterator[Exercise]:
    recent: deque[tuple[Update, Values]] = deque(maxlen=PROBLEM_COUNT)
    for update in run.stepping(WINDOW_STEPS):
        before = {state: _get_values(run, state) for state in _list_states(update)}
        before[update.state, update.layer][_get_action_index(update)] = update.old
        recent.append((update, before))
        change_count = sum(abs(it.new - it.old) > MIN_CHANGE for it, _ in recent)
        if (
            len(recent) == PROBLEM_COUNT
            and change_count >= 2
            and (exercise := _build_consecutive(run, recent))
        ):
            yield exercise


def _build_consecutive(run: Run, recent: Collection[tuple[Update, Values]]) -> Exercise | None:
    first: Values = {}
    current: Values = {}
    problems = []
    for update, before in recent:
        for cell in before.keys() - first.keys():
            first[cell] = list(map(round_value, before[cell]))
            current[cell] = first[cell].copy()
        state, *successors = _list_states(update)
        next_values = current[successors[0]] if successors else [0.0]
        problem = _build_problem(
            update,
            current[state][_get_action_index(update)],
            _compute_next_value(run, update, next_values),
        )
        if not problem:
            return None
        current[state][_get_action_index(update)] = problem.answer
        problems.append(problem)
    return Exercise(problems, dict(sorted(first.items())))


def _iter_independent(run: Run) -> Iterator[Exercise]:
    recent: deque[Problem] = deque(maxlen=PROBLEM_COUNT)
    for update in run.stepping(WINDOW_STEPS):
        problem = _build_problem(update, round_value(update.old), round_value(update.future))
        if problem and problem.answer not in (0, problem.old):
            recent.append(problem)
            if len(recent) == PROBLEM_COUNT:
                yield Exercise(list(recent), {})


def _iter_episode_tails(run: Run) -> Iterator[Exercise]:
    """Yield the last transitions of each terminated episode, for a Monte Carlo method."""
    recent: deque[tuple[Update, list[float]]] = deque(maxlen=PROBLEM_COUNT)
    for update in run.stepping(WINDOW_STEPS):
        state = update.state, update.layer
        recent.append((update, before := _get_values(run, state)))
        if update.terminated:
            before[:] = _get_values(run.before_last_step(), state)
            if exercise := _build_from_returns(run, list(recent)):
                yield exercise
        if update.terminated or update.truncated:
            recent.clear()


def _build_from_returns(run: Run, recent: list[tuple[Update, list[float]]]) -> Exercise | None:
    """Iterate back from the terminal step, until a state repeats or an earlier visit affects the update."""
    problems: list[Problem] = []
    table: Values = {}
    episode_return, alpha = 0.0, recent[-1][0].alpha
    for update, before in reversed(recent):
        episode_return, index = update.reward + update.gamma * episode_return, _get_action_index(update)
        state = update.state, update.layer
        new = _get_values(run, state)[index]
        update = update._replace(kind=UpdateKind.RETURN, alpha=alpha, new=new)
        if state in table or not (
            problem := _build_problem(update, round_value(before[index]), episode_return)
        ):
            break
        problems.insert(0, problem)
        table[state] = list(map(round_value, before))
    return Exercise(problems, dict(sorted(table.items()))) if len(problems) >= MIN_PROBLEMS else None


def _list_states(update: Update) -> list[State]:
    """Return the state of `update`, and its next state unless the episode terminated."""
    successors = (
        [(update.next_state, update.next_layer)] if update.next_state and not update.terminated else []
    )
    return [(update.state, update.layer), *successors]


def _get_values(run: Run, state: State) -> list[float]:
    index = run.world.state_space.encode_state(*state)
    if run.facts.has_v:
        return [run.values.item(index)]
    values = run.q_by_state[index].tolist()
    return [value for value in values if value > float("-inf")]


def _get_action_index(update: Update) -> int:
    return 0 if update.updated_action is None else update.updated_action.__index__()


def _compute_next_value(run: Run, update: Update, next_values: list[float]) -> float:
    """Return the target's estimate of the next state, from that state's `next_values`."""
    if len(next_values) == 1:
        return next_values[0]
    if run.facts.preselects_action and update.next_action:
        return next_values[update.next_action]
    epsilon = run.epsilon if run.facts.on_policy else 0.0
    return float((1 - epsilon) * max(next_values) + epsilon * fmean(next_values))


def _build_problem(update: Update, old: float, next_value: float) -> Problem | None:
    if not update.question:
        return None
    alpha, gamma = float(f"{update.alpha:.3g}"), update.gamma
    target = sum(gamma**delay * reward for delay, reward in enumerate([*update.rewards, next_value]))
    error = (next_value if update.kind == UpdateKind.RETURN else target) - old
    if update.expression:
        recomputed = evaluate_update(update.expression, round_inputs(update))
    elif update.kind == UpdateKind.QUEUED:
        recomputed = abs(error)
    elif update.kind == UpdateKind.LINEAR:
        weight = update.weights[-1]
        recomputed = round_value(weight.old) + alpha * error * round_value(weight.feature)
    else:
        recomputed = old + alpha * error
    answer = round_value(update.question.answer)
    return Problem(update, old, next_value, answer) if abs(recomputed - answer) < 0.98 * MIN_CHANGE else None


def round_inputs(update: Update) -> dict[str, float]:
    """Return the inputs of a typed rule as the sheet prints them."""
    return {
        name: round(value, 6 if update.observed else 2 if "Q" in name else 4)
        for name, value in update.inputs.items()
    }


def round_value(value: float) -> float:
    return round(float(value), 2) + 0.0


def format_decimal(value: float) -> str:
    return format_number(round(value, 6), 12)
