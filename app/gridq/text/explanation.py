"""Describes an update up to a stage of the card, and grades a predicted result."""

import math
from string import Formatter

from gridq.text.equation import OUTCOME_STAGE, RESULT_STAGE, compute_displayed_result
from gridq.text.numbers import add_sign, format_number, format_precise, format_quantity
from qcore import Action, Run, Update
from qcore.env import ARROWS, Position, World
from qcore.run import UpdateKind

TD_ERROR_TOLERANCE = 1e-12  # relative to the target; a smaller TD error is displayed as 0


def format_position(position: Position) -> str:
    return f"row {position[0] + 1}, column {position[1] + 1}"


def format_action(action: Action) -> str:
    return "exit" if action == Action.EXIT else ARROWS[action]


def describe_update(run: Run, update: Update, stage: int) -> str:
    if not run.facts.has_agent:
        return _describe_sweep(run, update)
    location = run.world.describe_state(update.state, update.layer)
    if stage == 0:
        return f"The agent stands at {location}, and looks at its scores for this cell."
    text = f"From {location} {_describe_action(update)}"
    if stage < OUTCOME_STAGE:
        return f"{text}."
    return " ".join([text + _describe_outcome(run.world, update), *_describe_details(run, update, stage)])


def _describe_sweep(run: Run, update: Update) -> str:
    cells = format_quantity(update.updates or 0, "cell")
    if update.kind == UpdateKind.IMPROVEMENT:
        is_stable = run.planning and run.planning.has_settled
        change_text = "no arrow, " + (
            "so the policy is stable" if is_stable else "but the values are still changing"
        )
        change_text = f"the arrows of {cells}" if update.updates else change_text
        return f"An improvement: each cell takes its best move. That turned {change_text}."
    if not update.updates:
        return "This sweep changed nothing."
    return f"This sweep changed {cells}, most of all {run.world.describe_state(update.state, update.layer)}:"


def _describe_action(update: Update) -> str:
    if update.action == Action.EXIT:
        return "it took the only move, exit"
    arrow = ARROWS[update.action]
    if update.observed:
        return f"it took the given move {arrow}"
    if update.overrode:
        return (
            f"you moved it {arrow}, not the {format_action(update.overrode)} that its last update counted on"
        )
    if update.driven:
        return f"you moved it {arrow}"
    if update.sampled:
        return f"it drew {arrow} from its policy"
    if update.explored:
        return f"it explored with a random {arrow}"
    if update.tied:
        return f"it broke a tie with {arrow}"
    return f"it took its {'top-scoring' if update.scored else 'best'} move {arrow}"


def _describe_outcome(world: World, update: Update) -> str:
    events = [f"slipped {ARROWS[update.went]}"] if update.slipped else []
    cell = world.legend[world.map[update.state[0]][update.state[1]]]
    if update.observed:
        events += [f"reached {format_position(update.landing)}"] * (update.landing != update.state)
    elif (wind := world.wind and world.wind[update.state[1]]) and not (cell.ends or cell.jump):
        events.append(f"met a wind of {abs(wind)} {'↑' if wind > 0 else '↓'}")
    if update.next_state and update.next_state != update.landing:
        events.append(f"jumped to {format_position(update.next_state)}")
    elif update.next_state == update.state:
        events.append("stayed put")
    events += [f"picked up {label}" for label in world.list_collected(update.next_layer & ~update.layer)]
    text = "".join(f", {event}" for event in events) + "," * bool(update.overrode and not events)
    text += f" and earned {add_sign(format_number(update.reward))}."
    if update.terminated:
        return f"{text} That ends the episode{', so nothing follows' * (not _is_earlier_visit(update))}."
    return f"{text} Time is up, but the next cell still counts." if update.truncated else text


def _is_earlier_visit(update: Update) -> bool:
    """Return whether the target is the return of a first visit before this step, not of this step."""
    one_step_return = update.reward + update.gamma * update.future
    return update.kind == UpdateKind.RETURN and not math.isclose(update.target, one_step_return)


def _describe_details(run: Run, update: Update, stage: int) -> list[str]:
    """Return the sentences about the preselected action, and the formula's `detail` and `effect`."""
    sentences = []
    if _is_earlier_visit(update):
        location = run.world.describe_state(update.state, update.layer)
        sentences.append(f"The update is for its first visit to {location}, and G counts from then.")
    if update.next_action:
        source = "It is given" if update.observed else "It has already chosen"
        sentences.append(f"{source} its next move, a′: {format_action(update.next_action)}.")
    templates = update.symbols.detail, update.symbols.effect * (stage >= RESULT_STAGE)
    if any(templates) and update.kind != UpdateKind.WAITING:
        fields = _format_fields(run, update)
        for template in filter(None, templates):
            if all(fields[name] for _, name, _, _ in Formatter().parse(template) if name):
                sentences.append(template.format_map(fields))
    return sentences


def _format_fields(run: Run, update: Update) -> dict[str, str]:
    """Return the template fields that `Formula` documents."""
    action = f"{format_action(update.updated_action)} from " if update.updated_action else ""
    before, after = (f"{probability:.1%}" for probability in update.chance or (0, 0))
    value = float(run.q[run.world.state_space.get_index(update.state, update.layer)][update.action])
    is_replaced = any(
        change.step == update.step and change.name in ("q", "algorithm") for change in run.changes
    )
    return {
        "old": format_precise(update.old),
        "new": format_precise(update.new),
        "updated": action + run.world.describe_state(update.updated_state, update.updated_layer),
        "reward_count": str(len(update.rewards)),
        "update_count": f"{update.updates:,}" if update.updates else "",
        "weight": update.weights[-1].name if update.weights else "",
        "probability_change": f"from {before} to {after}" if before != after else "",
        "table_value": "" if is_replaced or value == update.new else format_precise(value),
    }


def get_note(run: Run, update: Update) -> str:
    """Return the text shown instead of the numbers, or "" if `update` has numbers."""
    if update.kind == UpdateKind.WAITING:
        return update.symbols.waiting_note
    return run.divergence if update.kind in (UpdateKind.DIVERGED, UpdateKind.HALTED) else ""


def format_td_error(update: Update) -> tuple[str, str]:
    """Return the formatted target and TD error."""
    error = update.td_error if abs(update.td_error) > TD_ERROR_TOLERANCE * abs(update.target) else 0.0
    return format_precise(update.target), add_sign(format_precise(error))


def get_tolerance(expected: float) -> float:
    """Return the error allowed by two decimals or, for a small `expected`, two significant digits."""
    magnitude = abs(expected)
    return 0.016 if magnitude >= 10 else 0.0051 if magnitude >= 0.1 else 0.06 * magnitude + 1e-12


def is_unchanged(answer: float, old: float, result: float) -> bool:
    """Return whether `answer` repeats `old` without also being a rounding of `result`."""
    is_rounding = any(round(result, decimals) == answer for decimals in range(1, 10))
    return format_precise(answer) == format_precise(old) != format_precise(result) and not is_rounding


def grade_answer(update: Update, answer: float) -> str:
    return "Right!" if is_correct_answer(update, answer) else f"Not {format_number(answer)}."


def is_correct_answer(update: Update, answer: float) -> bool:
    """Return whether `answer` matches either the exact or the displayed result."""
    assert update.question
    for result in update.question.answer, compute_displayed_result(update):
        # From 10 up, the old value is printed with fewer decimals.
        is_near = abs(answer - result) <= get_tolerance(update.old if abs(update.old) >= 10 else result)
        if is_near and not is_unchanged(answer, update.old, result):
            return True
    return False
