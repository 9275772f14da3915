"""Common mistakes in computing old + α [r + γ future − old], whether by hand or in code."""

from typing import NamedTuple

from qcore.run.update import Update


class Mistake(NamedTuple):
    name: str  # brief enough for a bar of a tally
    advice: str
    new: float  # the value that it gives


def list_target_mistakes(update: Update) -> list[Mistake]:
    """List the mistakes in the target, r + γ future."""
    reward, gamma, future = update.reward, update.gamma, update.future
    misplaced_gamma = "γ discounts the reward too: it belongs on the future alone."
    wrong_targets = [
        ("γ left out", "γ is left out: the future must be discounted.", reward + future),
        ("the future left out", "The future is left out: the target is the reward alone.", reward),
        ("the reward left out", "The reward is left out of the target.", gamma * future),
        ("γ on the reward too", misplaced_gamma, gamma * (reward + future)),
    ]
    return [Mistake(name, advice, apply_target(update, target)) for name, advice, target in wrong_targets]


def list_step_mistakes(update: Update) -> list[Mistake]:
    """List the mistakes in the step from the old value toward the target."""
    old, alpha, target, q = update.old, update.alpha, update.target, update.symbols.q
    change = alpha * (target - old)
    advice = f"The old value is not subtracted: the error is target − {q}."
    return [
        Mistake("no change", f"{q} never changes: return the new value.", old),
        Mistake("α left out", f"α is left out: {q} jumps all the way to the target.", target),
        Mistake("old value not subtracted", advice, old + alpha * target),
        Mistake("only the change", "It gives only the change: add that to the old value.", change),
        Mistake("α and 1 − α swapped", "α and 1 − α are swapped.", alpha * old + (1 - alpha) * target),
        Mistake("wrong sign", f"The error has the wrong sign: it is target − {q}.", old - change),
    ]


def apply_target(update: Update, target: float) -> float:
    """Return the new value that `update` would give with `target`."""
    return update.old + update.alpha * (target - update.old)
