"""The rule editor's starting expressions and examples."""

from typing import NamedTuple

from qcore.env import Position
from qcore.expressions import DEFAULT_SCORE, DEFAULT_UPDATE

# The update expression that equals each built-in algorithm, where there is one.
EQUIVALENT_UPDATES = {
    "q-learning": DEFAULT_UPDATE,
    "sarsa": "Q + alpha * (r + gamma * Q_next[next_action] - Q)",
    "expected-sarsa": "Q + alpha * (r + gamma * expected(Q_next) - Q)",
}


class Example(NamedTuple):
    label: str
    hint: str  # what to look for
    update_expression: str = DEFAULT_UPDATE
    score_expression: str = DEFAULT_SCORE


def build_examples(goal: Position) -> dict[str, Example]:
    """Return the examples by key. The shaping example's potential peaks at `goal`."""
    potential, next_potential = (
        f"0.9 ** (abs({prefix}row - {goal[0] + 1}) + abs({prefix}column - {goal[1] + 1}))"
        for prefix in ("", "next_")
    )
    return {
        "no-max": Example(
            "No max",
            "It values each move as if it would go on at random. Watch it shy away from pits.",
            "Q + alpha * (r + gamma * mean(Q_next) - Q)",
        ),
        "sarsa": Example(
            "SARSA",
            "It learns from the move that it really makes next. On the cliff, watch it avoid the edge.",
            EQUIVALENT_UPDATES["sarsa"],
        ),
        "bonus": Example(
            "Exploration bonus",
            "Seldom tried moves score higher (UCB). Set ε to 0, and watch it explore all the same.",
            score_expression="Q + 0.1 * sqrt(log(1 + state_visits) / (1 + visits))",
        ),
        "shaping": Example(
            "Shaping",
            "Each cell gets a potential, highest at the goal, and a move is paid for the gain. Watch for "
            "shorter first episodes. The values shift, but the best path does not.",
            f"Q + alpha * (r + gamma * (0 if terminated else {next_potential} + max(Q_next))"
            f" - {potential} - Q)",
        ),
        "bug": Example(
            "A classic bug",
            "It looks right at first. Watch the values pass any reward that there is. What is missing?",
            "Q + alpha * (r + gamma * max(Q_next))",
        ),
    }
