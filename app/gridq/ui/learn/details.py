"""What the card adds for some algorithms: a planner's Bellman backup, and a linear learner's weights."""

from gridq.templates import render_macro
from gridq.text.explanation import format_action
from gridq.text.numbers import format_compact, format_number, format_precise
from qcore import World
from qcore.run import Backup

MAX_WEIGHTS = 12  # with more, only those of the latest move are listed


def render_backup(world: World, backup: Backup | None, *, is_hidden: bool) -> str:
    """`is_hidden` leaves the results for the student to work out."""
    if not backup:
        return render_macro("learn/details.no_backup")
    rows = [
        {
            "move": format_action(choice.action),
            "weight": "" if backup.takes_max else format_number(choice.weight, 3),
            "is_taken": choice.weight > 0 and not (is_hidden and backup.takes_max),
            "outcomes": [
                (
                    format_number(each.chance, 3),
                    format_number(each.reward, 4),
                    _format_operand(each.next_value),
                )
                for each in choice.outcomes
            ],
            "value": "?" if is_hidden else format_precise(choice.value),
        }
        for choice in backup.choices
    ]
    new = "?" if is_hidden else format_precise(backup.new)
    return render_macro(
        "learn/details.backup",
        world.describe_state(backup.state, backup.layer),
        rows,
        format_number(backup.gamma),
        backup.takes_max,
        new,
    )


def render_weights(weights: dict[str, float], active: list[str]) -> str:
    """`active` names the features of the latest move."""
    names = list(weights) if len(weights) <= MAX_WEIGHTS else active[:MAX_WEIGHTS]
    largest = max(map(abs, weights.values()), default=0.0) or 1.0
    rows = [
        (name, _format_weight(weights[name]), round(weights[name] / largest, 2), name in active)
        for name in names
    ]
    return render_macro("learn/details.weights", rows, len(weights))


def _format_weight(value: float) -> str:
    return format_precise(value) if abs(value) < 1000 else format_compact(value)


def _format_operand(value: float) -> str:
    return f"({format_precise(value)})" if value < 0 else format_precise(value)
