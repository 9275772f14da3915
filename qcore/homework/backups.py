"""Test cases for a value iteration rule, which computes one state's new value from the transitions."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate, islice
from statistics import fmean

import numpy as np

from qcore.env.dynamics import FloatArray
from qcore.env.transitions import Transitions, transitions_of
from qcore.homework.case import Case, generate_rate, generate_table
from qcore.run.run import Run
from qcore.run.update import Update

Outcomes = list[list[tuple[float, float, float, bool]]]  # [action]: (probability, reward, future, terminated)
Term = Callable[[float, float, float, bool], float]  # one outcome's contribution to an action's value

BOOTSTRAP_ADVICE = "Bootstrapping through the end: after an outcome that terminates, the future is worth 0."


def get_parameters(algorithm: str) -> tuple[str, ...]:
    return "v", "state", "P", "gamma"


def generate_cases(run: Run, count: int) -> Iterator[Case]:
    """Yield `count` backups of `run`, state by state, and then as many on random tables."""
    transitions, decode_state = transitions_of(run.world), run.world.state_space.decode_state
    states = np.flatnonzero(run.learner.dynamics.action_counts).tolist()

    def generate_run_cases() -> Iterator[Case]:
        while True:
            v = run.learner.agent.v.copy()
            update = run.step()
            for state in states:
                backup = update._replace(state=decode_state(state))
                yield _build_case(v, state, transitions, backup, f"at step {update.step:,}")

    yield from islice(generate_run_cases(), count)
    rng, update = np.random.default_rng(0), run.step()
    for state in rng.choice(states, count).tolist():
        v, scale = generate_table(run.learner.agent.v, rng)
        update = update._replace(state=decode_state(state), gamma=generate_rate(rng))
        actions = {
            action: [(p, s, scale * int(rng.integers(-2, 3)), done) for p, s, _, done in outcomes]
            for action, outcomes in transitions[state].items()
        }
        yield _build_case(v, state, transitions | {state: actions}, update, "on made-up values and rewards")


def _build_case(v: FloatArray, state: int, transitions: Transitions, update: Update, context: str) -> Case:
    gamma, old = update.gamma, float(v[state])

    def list_outcomes(has_future: Callable[[bool], bool]) -> Outcomes:
        actions = transitions[state].values()
        return [[(p, r, v.item(s) * has_future(done), done) for p, s, r, done in each] for each in actions]

    def compute_q(actions: Outcomes) -> list[float]:
        return _sum_terms(actions, partial(_compute_term, gamma))

    actions, bootstrapped = list_outcomes(lambda done: not done), list_outcomes(lambda _: True)
    q = compute_q(actions)
    new = max(q)
    reward = _sum_terms(actions, lambda p, r, *_: p * r)[q.index(new)]
    future = _sum_terms(actions, lambda p, r, future, _: p * future)[q.index(new)]
    # Most FrozenLake code ignores `terminated`, so that mistake is also paired with each of the others.
    paired = _compute_mistakes(bootstrapped, gamma, old, lambda _: old)
    mistakes = {
        "V never changes: return the new value.": old,
        BOOTSTRAP_ADVICE: max(compute_q(bootstrapped)),
        "The test of `terminated` is the wrong way round.": max(compute_q(list_outcomes(bool))),
        **_compute_mistakes(actions, gamma, old, lambda done: old * (not done)),
        **{f"{BOOTSTRAP_ADVICE} {advice}": value for advice, value in paired.items()},
    }
    return Case(
        v,
        {"state": state, "P": transitions, "gamma": gamma},
        (state,),
        update._replace(old=old, reward=reward, future=future, target=new, new=new),
        f"{context}, in the cell {update.state}",
        f"max({', '.join(f'{value:g}' for value in q)})",
        mistakes,
    )


def _compute_term(gamma: float, probability: float, reward: float, future: float, _: bool) -> float:
    return probability * (reward + gamma * future)


def _sum_terms(actions: Outcomes, term: Term) -> list[float]:
    return [sum(term(*outcome) for outcome in outcomes) for outcomes in actions]


def _compute_mistakes(
    actions: Outcomes, gamma: float, old: float, get_self_future: Callable[[bool], float]
) -> dict[str, float]:
    """Map the advice for each known mistake to the new value that it would give, likeliest first."""
    terms = [[p * (r + gamma * future) for p, r, future, _ in outcomes] for outcomes in actions]
    unweighted = [[r + gamma * future for _, r, future, _ in outcomes] for outcomes in actions]
    q = list(map(sum, terms))
    new = max(q)
    best_outcome, partial_sum = max(map(max, unweighted)), max(max(accumulate(row)) for row in terms)
    format_advice = "The chance weights the {} alone: it belongs on the {} too.".format
    wrong_terms: dict[str, Term] = {
        format_advice("reward", "future"): lambda p, r, f, _: p * r + gamma * f,
        format_advice("future", "reward"): lambda p, r, f, _: r + p * gamma * f,
        "γ is left out: the future must be discounted.": lambda p, r, f, _: p * (r + f),
        "γ discounts the reward too: it belongs on the future alone.": lambda p, r, f, _: p * gamma * (r + f),
        "The reward is left out.": lambda p, r, f, _: p * gamma * f,
        "The future is left out.": lambda p, r, *_: p * r,
        "Outcomes that terminate are skipped: their reward still counts.": (
            lambda p, r, f, done: p * (r + gamma * f) * (not done)
        ),
        "It takes the value of the state that it left, not of the next one.": (
            lambda p, r, _, done: p * (r + gamma * get_self_future(done))
        ),
    }
    for fixed in 0.9, 0.95, 0.99:
        wrong_terms[f"γ is fixed at {fixed}: use the argument."] = partial(_compute_term, fixed)
    return {
        "The max starts from 0, so it is wrong when every action's value is negative.": max(new, 0.0),
        "The max includes the old value, so a value can never fall.": max(new, old),
        "No max: it takes the mean over the actions, which evaluates a random policy.": fmean(q),
        "No max: it takes the sum over the actions.": sum(q),
        "No max: it takes the worst action.": min(q),
        "No max: it takes the last action.": q[-1],
        "No max: it takes the first action.": q[0],
        "It gives the number of the best action (argmax), not its value.": q.index(new),
        "The sum is not reset to 0 for each action.": max(accumulate(q)),
        "The chances are left out: weight each outcome by its own.": max(map(sum, unweighted)),
        "It takes the plain mean of the outcomes: weight each by its chance.": max(map(fmean, unweighted)),
        "It takes the best outcome, but the agent cannot choose that: sum over them.": best_outcome,
        "The max is taken before the sum over the outcomes is complete.": partial_sum,
        "Only the first outcome counts: sum over all of them.": max(row[0] for row in unweighted),
        "Only the last outcome counts: add each to the sum, with +=.": max(row[-1] for row in terms),
        **{advice: max(_sum_terms(actions, term)) for advice, term in wrong_terms.items()},
        "It adds to the old value: replace it.": old + new,
    }
