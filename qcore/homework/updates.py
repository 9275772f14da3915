"""Test cases for a rule that learns from one step: Q-learning, SARSA, Expected SARSA and TD(0)."""

from collections.abc import Iterator

import numpy as np

from qcore.algorithms import ALGORITHMS
from qcore.env.dynamics import FloatArray
from qcore.env.world import ACTIONS
from qcore.homework.case import Case, generate_rate, generate_table
from qcore.homework.mistakes import apply_target, list_step_mistakes, list_target_mistakes
from qcore.learning.agent import Step
from qcore.run.custom_rule import PARAMETERS
from qcore.run.run import Run
from qcore.run.update import Update

V_PARAMETERS = "v", "state", "reward", "next_state", "terminated", "alpha", "gamma"


def get_parameters(algorithm: str) -> tuple[str, ...]:
    spec = ALGORITHMS[algorithm]
    return PARAMETERS + (spec.custom_rule_args or ()) if spec.has_q else V_PARAMETERS


def generate_cases(run: Run, count: int) -> Iterator[Case]:
    """Yield `count` steps of `run`, and then the same transitions with random numbers."""
    steps, has_q = [], ALGORITHMS[run.algorithm].has_q
    for _ in range(count):
        table = (run.learner.agent.q if has_q else run.learner.agent.v).copy()
        update = run.step()
        assert run.learner.last
        step = run.learner.last.step
        step = step._replace(next_action=max(step.next_action, 0), alpha=update.alpha)
        steps.append((step, update))
        yield _build_case(table, step, update, f"at step {update.step:,}")
    rng = np.random.default_rng(0)
    for step, update in steps:
        yield _build_random_case(table, step, update, rng)


def _build_random_case(template: FloatArray, step: Step, update: Update, rng: np.random.Generator) -> Case:
    table, scale = generate_table(template, rng)
    alpha, gamma, epsilon = (generate_rate(rng) for _ in range(3))
    reward, terminated = scale * int(rng.integers(-3, 4)), step.terminated or bool(rng.random() < 0.1)
    step = step._replace(reward=reward, terminated=terminated, alpha=alpha, epsilon=epsilon)
    old = float(table[_get_entry(table, step)])
    future = 0.0 if terminated else _compute_future(table, step, update.algorithm)
    target = reward + gamma * future
    update = update._replace(reward=reward, terminated=terminated, alpha=alpha, gamma=gamma)
    update = update._replace(old=old, future=future, target=target, new=old + alpha * (target - old))
    description = "the next state's values " + ", ".join(f"{v:g}" for v in _get_next_values(table, step))
    if "next_action" in get_parameters(update.algorithm):
        description += f" and next action {ACTIONS[step.next_action]}"
    elif "epsilon" in get_parameters(update.algorithm):
        description += f" and ε {epsilon:g}"
    return _build_case(table, step, update, f"on a made-up step, with {description}")


def _build_case(table: FloatArray, step: Step, u: Update, context: str) -> Case:
    arguments = step._asdict() | {"gamma": u.gamma}
    return Case(
        table,
        {name: arguments[name] for name in get_parameters(u.algorithm)[1:]},
        _get_entry(table, step),
        u,
        f"{context}: {u.action} from {u.state}{', which ends the episode' if u.terminated else ''}",
        f"{u.old:g} + {u.alpha:g} × [{u.reward:g} + {u.gamma:g} × {u.future:g} − {u.old:g}]",
        _compute_mistakes(table, step, u),
    )


def _get_entry(table: FloatArray, step: Step) -> tuple[int, ...]:
    return (step.state, step.action)[: table.ndim]


def _get_next_values(table: FloatArray, step: Step) -> list[float]:
    return [value for value in np.ravel(table[step.next_state]).tolist() if value > -np.inf]


def _compute_future(table: FloatArray, step: Step, algorithm: str) -> float:
    """Return the value of the next state under `algorithm`, ignoring termination."""
    next_values = _get_next_values(table, step)
    if "next_action" in get_parameters(algorithm):
        return next_values[step.next_action]
    if "epsilon" in get_parameters(algorithm):
        return (1 - step.epsilon) * max(next_values) + step.epsilon * sum(next_values) / len(next_values)
    return max(next_values)


def _compute_mistakes(table: FloatArray, step: Step, update: Update) -> dict[str, float]:
    """Map the advice for each known mistake to the new value that it would give, likeliest first."""
    old, reward, future, alpha, gamma = update.old, update.reward, update.future, update.alpha, update.gamma
    target, expected, terminated, q = update.target, update.new, step.terminated, update.symbols.q
    next_value = _compute_future(table, step, update.algorithm)

    def move_to(target: float) -> float:
        return apply_target(update, target)

    def if_last(new: float) -> float:
        return new if terminated else expected

    no_change, *step_mistakes = list_step_mistakes(update)
    futures = _compute_wrong_futures(table, step, update.algorithm)
    retained, bootstrap = (1 - alpha) * old, move_to(reward + gamma * next_value)
    discounted_old = old + alpha * (reward + gamma * (future - old))
    unbracketed = retained + alpha * reward + gamma * future
    return {
        "The last step is skipped: it still updates, with the reward alone as its target.": if_last(old),
        no_change.advice: no_change.new,
        "Bootstrapping through the end: once the episode has terminated, the future is worth 0.": bootstrap,
        "The test of `terminated` is the wrong way round.": move_to(reward + gamma * next_value * terminated),
        f"On the last step, α is left out: {q} jumps all the way to the reward.": if_last(reward),
        "On the last step, the reward is left out: only the future is worth 0.": if_last(move_to(0.0)),
        **{mistake.advice: mistake.new for mistake in list_target_mistakes(update)},
        "γ discounts the old value too: it belongs on the future alone.": discounted_old,
        "γ must multiply the future, but the future is subtracted from it.": move_to(reward + gamma - future),
        "γ must multiply the future, but is added to it.": move_to(reward + gamma + future),
        "The future is subtracted from the reward: add it.": move_to(reward - gamma * future),
        "The reward has the wrong sign.": move_to(gamma * future - reward),
        **{advice: move_to(reward if terminated else reward + gamma * v) for advice, v in futures.items()},
        **{mistake.advice: mistake.new for mistake in step_mistakes},
        f"The old value is subtracted twice: use (1 − α) {q} + α target, or {q} + α (target − {q}).": (
            retained + alpha * (target - old)
        ),
        f"The old value is added twice: after +=, write only α (target − {q}).": old + expected,
        "α and γ are swapped.": old + gamma * (reward + alpha * future - old),
        f"The target is subtracted: the new value is (1 − α) {q} + α target.": retained - alpha * target,
        f"A bracket is misplaced: α multiplies all of target − {q}.": alpha * target,
        "A bracket is missing: α multiplies the future as well as the reward.": unbracketed,
        "It gives only the TD error: the new value is the old one plus α times that.": target - old,
        **{f"γ is fixed at {g}: use the argument.": move_to(reward + g * future) for g in (0.9, 0.95, 0.99)},
        **{f"α is fixed at {a}: use the argument.": old + a * (target - old) for a in (0.1, 0.3, 0.5)},
    }


def _compute_wrong_futures(table: FloatArray, step: Step, algorithm: str) -> dict[str, float]:
    """Map the advice for each known mistake to the next state's value that it would use."""
    next_values, epsilon = _get_next_values(table, step), step.epsilon
    best, total, count = max(next_values), sum(next_values), len(next_values)
    if table.ndim == 1:
        return {"It takes the value of the state that it left, not of the next one.": table[step.state]}
    prefix = "It takes" if ALGORITHMS[algorithm].custom_rule_args else "No max: it takes"
    futures = {
        "The max starts from 0, so it is wrong when all the next values are negative.": max(best, 0.0),
        f"{prefix} the next state's value for the same action.": next_values[min(step.action, count - 1)],
        f"{prefix} the plain mean of the next state's values.": total / count,
        f"{prefix} the sum of the next state's values.": total,
        f"{prefix} the next state's worst value.": min(next_values),
        f"{prefix} the next state's first value.": next_values[0],
        f"{prefix} the number of the best action (argmax), not its value.": next_values.index(best),
        "The max misses the first action.": max(next_values[1:] or next_values),
        "The max misses the last action.": max(next_values[:-1] or next_values),
        "It takes the max over the next state's values, which is Q-learning.": best,
        "It takes the max in the state that it left, not in the next one.": table[step.state].max(),
        "It takes the max over the whole table, not over the next state's values.": table.max(),
    }
    if "epsilon" not in get_parameters(algorithm):
        return futures
    greedy, others, mean = (1 - epsilon) * best, epsilon * (total - best), epsilon * total / count
    by_others, by_ties = greedy + others / max(count - 1, 1), greedy * next_values.count(best) + mean
    unshared = "ε is not shared among the moves"
    return futures | {
        f"{unshared}: each gets ε divided by their number.": greedy + epsilon * total,
        f"{unshared}: each, the best too, gets ε divided by their number.": greedy + others,
        "The best move misses its share of ε: a random move can be the best one.": greedy + others / count,
        "ε is shared among the other moves only: a random move can be the best one.": by_others,
        "Each of several tied best moves gets all of 1 − ε: they must share it.": by_ties,
        "ε and 1 − ε are swapped.": epsilon * best + (1 - epsilon) * total / count,
    }
