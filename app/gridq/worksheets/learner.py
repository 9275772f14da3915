"""A learner's worksheet: recorded transitions, each with an update to compute."""

from collections.abc import Iterator, Mapping
from typing import Any

from gridq.drawing.grid import build_blank_grid
from gridq.drawing.grid_figure import build_grid_figure
from gridq.text.explanation import format_action
from gridq.text.numbers import format_number
from gridq.worksheets.exercises import (
    Exercise,
    Problem,
    find_exercise,
    format_decimal,
    round_inputs,
    round_value,
    solve_queued,
)
from gridq.worksheets.sheet import (
    Block,
    Figures,
    Sheet,
    Table,
    build_sheet,
    format_operand,
    format_state,
    format_variant,
)
from qcore import Run, World
from qcore.env import ACTIONS
from qcore.expressions import typeset_source
from qcore.run import Transition, UpdateKind, resolve_transitions
from qcore.settings import ABOUT, build_settings, get_world_settings
from qcore.validation import InputError

MAX_STATED_TRANSITIONS = 30  # a table cannot span pages in LaTeX


def build_learner_sheets(world: World, settings: dict[str, Any], variant_count: int) -> Iterator[Sheet]:
    """Yield `variant_count` sheets, from consecutive seeds."""
    first = Run(world, **settings)
    if not first.facts.has_agent or (first.facts.derive_q and not first.facts.weights):  # unnamed weights
        raise InputError(f"{first.facts.label} has no update that can be worked out by hand.")
    figure = Figures([build_grid_figure(build_blank_grid(world), coordinates=True)], 6)
    used_answers: set[tuple[float, ...]] = set()
    for index in range(variant_count):
        run = Run(
            world,
            keep_episodes=0,
            **settings | {"seed": (first.seed + index) % (int(ABOUT["seed"].high) + 1)},
        )
        exercise = find_exercise(run, used_answers)
        used_answers.add(exercise.answers)
        questions = [
            figure,
            *_describe_rule(run, exercise),
            *_build_value_table(run, exercise),
            _describe_task(exercise),
            _build_problem_table(run, exercise),
        ]
        yield build_sheet(
            run, format_variant(index, variant_count), questions, _build_answer_key(run, exercise)
        )


def build_stated_sheet(run: Run, lines: Mapping[int, Transition], reward_scale: int, variant: str) -> Sheet:
    """Return the sheet in which the new `run` learns from `lines`, with rewards times `reward_scale`."""
    spec, world = run.facts, run.world
    if spec.derive_q or spec.uses("planning_steps") or "A" in run.tables:
        raise InputError(f"With {spec.label}, the answers do not follow from the transitions alone.")
    if len(lines) > MAX_STATED_TRANSITIONS:
        raise InputError(f"A worksheet holds up to {MAX_STATED_TRANSITIONS} transitions; got {len(lines):,}.")
    resolve_transitions(run.learner, lines)  # validates the rewards before they are scaled
    run.queue_transitions(
        {number: it._replace(reward=it.reward * reward_scale) for number, it in lines.items()}
    )
    updates, exercise = solve_queued(run)
    if not exercise.problems:
        raise InputError(run.divergence or f"{spec.label} updates no value in these. Finish the episode.")
    rows = [
        {
            "": str(update.step),
            "From": format_state(world, update.state, update.layer),
            "Move": format_action(update.action),
            "Reward": format_number(update.reward),
            "To": "the end" if update.terminated else format_state(world, update.landing, update.next_layer),
            "α": format_number(update.alpha, 3) if _has_varying_alpha(exercise) and update.alpha else "·",
            "Next move": format_action(update.next_action) if update.next_action else "·",
            f"New {update.symbols.q}": "",
        }
        for update in updates
    ]
    names = [name for name in rows[0] if any(row[name] != "·" for row in rows)]
    extras = [name for name in ("n_steps", "trace_decay", "every_visit") if spec.uses(name)]
    questions: list[Block] = [
        Figures([build_grid_figure(build_blank_grid(world), coordinates=True)], 6),
        *_describe_rule(run, exercise),
        *(f"{ABOUT[name].label}: {getattr(run, name)}." for name in extras),
        f"Every value starts at {format_number(run.q0)}. A cell is (row, column). Learn from these "
        "transitions in this order, and give each new value.",
        Table(names, [[row[name] for name in names] for row in rows]),
    ]
    working = [[str(problem.update.step), *_format_solution(world, problem)] for problem in exercise.problems]
    key = Table(["", "Value", "Working", "Answer"], working)
    return build_sheet(run, variant, questions, [key, "At the end:", *_build_value_table(run, exercise)[1:]])


def _describe_rule(run: Run, exercise: Exercise) -> list[str]:
    if run.facts.has_expression:
        update = exercise.problems[0].update
        rule = f"The update is {update.formula}. Q′ are the values of the next cell."
        alpha, gamma, epsilon = map(format_number, (run.alpha, run.gamma, run.epsilon))
        return [rule, f"α = {alpha}, γ = {gamma} and ε = {epsilon}."] if update.observed else [rule]
    formulas = list(dict.fromkeys(problem.update.symbols for problem in exercise.problems))
    rule = ", or ".join(map(str, formulas))
    meanings = {symbol: meaning for formula in formulas for symbol, meaning in formula.words.items()}
    definitions = [f"{symbol} is {meaning}" for symbol, meaning in meanings.items() if symbol in rule]
    rates = f"γ = {format_number(run.gamma)}"
    if not _has_varying_alpha(exercise):
        rates = f"α = {format_number(exercise.problems[0].update.alpha, 3)} and {rates}"
    explanation = f"Here {'; '.join(definitions)}. Nothing follows the end of an episode, so that is worth 0."
    if exercise.uses_returns:
        explanation += " From a move on, G = r₁ + γ r₂ + γ² r₃ + …"
    elif exercise.table and run.facts.on_policy and not run.facts.preselects_action:
        explanation += (
            f" The agent takes its best move or, with a chance of ε = {format_number(run.epsilon)}, any move."
        )
    return [f"The update is {rule}, with {rates}.", explanation]


def _build_value_table(run: Run, exercise: Exercise) -> list[str | Table]:
    if not exercise.table:
        return []
    headings = ["V"] if run.facts.has_v else [format_action(action) for action in ACTIONS[: run.world.moves]]
    rows = []
    for state, values in exercise.table.items():
        texts = list(map(format_decimal, values))
        is_exit = len(texts) < len(headings)
        rows.append(
            [
                format_state(run.world, *state),
                *([f"exit: {texts[0]}"] + ["·"] * (len(headings) - 1) if is_exit else texts),
            ]
        )
    return [
        "The agent has been learning for a while, and has these values. A cell is (row, column).",
        Table(["Cell", *headings], rows),
    ]


def _describe_task(exercise: Exercise) -> str:
    if exercise.uses_returns:
        return "An episode ends with these moves. Work out G for each, and the new value to two decimals."
    if exercise.table:
        return (
            "It now makes these moves, in this order. Work out the new value after each. Round it to two "
            "decimals, and use the rounded value from then on."
        )
    return (
        "These updates are from one run, in which other values change too, so each row gives the values that "
        "it needs. A cell is (row, column). Work out each answer to two decimals."
    )


def _build_problem_table(run: Run, exercise: Exercise) -> Table:
    rows = [_build_row(run, exercise, problem) for problem in exercise.problems]
    names = list(dict.fromkeys(name for row in rows for name in row))
    symbols = exercise.problems[0].update.symbols
    blank_columns = [f"Old {symbols.q}", symbols.next, f"New {symbols.q}"] if exercise.table else ["Answer"]
    return Table(
        ["", *names, *blank_columns],
        [
            [str(n), *(row.get(name, "·") for name in names), *[""] * len(blank_columns)]
            for n, row in enumerate(rows, 1)
        ],
    )


def _build_row(run: Run, exercise: Exercise, problem: Problem) -> dict[str, str]:
    """Return the given values of one problem, by column heading."""
    update, symbols = problem.update, problem.update.symbols
    row = {
        "From": format_state(run.world, update.updated_state, update.updated_layer),
        "Move": format_action(update.updated_action or update.action),
    }
    if update.updated_action is None and run.facts.uses("n_steps") and run.n_steps > 1:
        del row["Move"]  # the latest action was taken in another state
    if update.expression:
        inputs = round_inputs(update)
        return row | {
            text: format_decimal(inputs[name]) for text, name in typeset_source(update.expression) if name
        }
    row["Reward"] = ", ".join(map(format_number, update.rewards))
    next_state = None if update.terminated else update.next_state
    row["To"] = format_state(run.world, next_state, update.next_layer) if next_state else "the end"
    if run.facts.preselects_action and exercise.table:
        row["Next move"] = (
            "·" if update.terminated or not update.next_action else format_action(update.next_action)
        )
    if _has_varying_alpha(exercise):
        row["α"] = format_number(update.alpha, 3)
    if not exercise.table:
        if update.kind in (UpdateKind.TABLE_A, UpdateKind.TABLE_B):
            row |= {
                "Table": symbols.q,
                "Its value": format_decimal(problem.old),
                "Next value": format_decimal(problem.next_value),
            }
        else:
            row |= {
                symbols.q: format_decimal(problem.old),
                run.facts.formula.next: format_decimal(problem.next_value),
            }
    if update.kind == UpdateKind.LINEAR:
        weight = update.weights[-1]
        row |= {
            "w": format_decimal(round_value(weight.old)),
            "x": format_decimal(round_value(weight.feature)),
        }
    return row


def _build_answer_key(run: Run, exercise: Exercise) -> list[str | Table]:
    rows = [
        [str(number), f"{problem.update.step:,}", *_format_solution(run.world, problem)]
        for number, problem in enumerate(exercise.problems, 1)
    ]
    defaults, settings = build_settings(run.world, {}), run.settings
    overrides = [
        f"{name} {value}" for name, value in settings._asdict().items() if value != getattr(defaults, name)
    ]
    overrides += [f"{name} {value}" for name, value in get_world_settings(run.world).items() if value]
    overrides += [f"seed {settings.seed}"] * (settings.seed == defaults.seed)
    source = (
        f"These are steps of the run with {', '.join(overrides)}. The answers are its own, to two decimals."
    )
    return [Table(["", "Step", "Value", "Working", "Answer"], rows), source]


def _format_solution(world: World, problem: Problem) -> list[str]:
    return [_format_entry(world, problem), _format_calculation(problem), format_decimal(problem.answer)]


def _format_entry(world: World, problem: Problem) -> str:
    update = problem.update
    if update.kind == UpdateKind.LINEAR:
        return "w"
    symbol = "P" if update.kind == UpdateKind.QUEUED else update.symbols.q
    cell = format_state(world, update.updated_state, update.updated_layer)
    return (
        f"{symbol}({cell}, {format_action(update.updated_action)})"
        if update.updated_action
        else symbol + cell
    )


def _format_calculation(problem: Problem) -> str:
    update, old = problem.update, format_decimal(problem.old)
    if update.expression:
        numbers = {
            name: format_operand(format_decimal(value)) for name, value in round_inputs(update).items()
        }
        return "".join(numbers.get(name, text) for text, name in typeset_source(update.expression))
    alpha, gamma = format_number(update.alpha, 3), update.gamma
    first, *later = [*map(format_number, update.rewards), format_decimal(problem.next_value)]
    terms = [
        first,
        *(f"{format_decimal(gamma**delay)} × {format_operand(text)}" for delay, text in enumerate(later, 1)),
    ]
    target = format_decimal(problem.next_value) if update.kind == UpdateKind.RETURN else " + ".join(terms)
    error = f"{target} − {format_operand(old)}"
    if update.kind == UpdateKind.QUEUED:
        return f"|{error}|"
    if update.kind == UpdateKind.LINEAR:
        weight = update.weights[-1]
        before, feature = (format_decimal(round_value(number)) for number in (weight.old, weight.feature))
        return f"{before} + {alpha} × [{error}] × {format_operand(feature)}"
    return f"{old} + {alpha} × [{error}]"


def _has_varying_alpha(exercise: Exercise) -> bool:
    return len({format_number(problem.update.alpha, 3) for problem in exercise.problems}) > 1
