import sys
from fractions import Fraction

import numpy as np
import pytest

from qcore import InputError, Run, check_rule, load_world, parse_world
from qcore.homework import backups

BOOK = load_world("book")


def update_q(q, state, action, reward, next_state, terminated, alpha, gamma):
    future = 0 if terminated else max(q[next_state])
    return q[state, action] + alpha * (reward + gamma * future - q[state, action])


def mutate_q(q, s, a, r, s2, done, alpha, gamma):
    q[s][a] = (1 - alpha) * q[s][a] + alpha * (r + (1 - done) * gamma * np.max(q[s2]))


def update_sarsa(q, s, a, r, s2, done, alpha, gamma, a2):
    return q[s, a] + alpha * (r + gamma * (1 - done) * q[s2, a2] - q[s, a])


def update_expected_sarsa(q, s, a, r, s2, done, alpha, gamma, epsilon):
    future = 0 if done else (1 - epsilon) * q[s2].max() + epsilon * q[s2][np.isfinite(q[s2])].mean()
    return q[s, a] + alpha * (r + gamma * future - q[s, a])


def build_rule(target):
    return lambda q, s, a, r, s2, done, alpha, gamma: (
        q[s, a] + alpha * (target(q[s2], a, r, done, gamma) - q[s, a])
    )


@pytest.mark.parametrize(("rule", "algorithm"), [(update_q, "q-learning"), (update_sarsa, "sarsa")])
def test_a_correct_rule_gives_the_reference_run_and_rewinds(rule, algorithm):
    custom, reference = Run(BOOK, rule=rule, algorithm=algorithm), Run(BOOK, algorithm=algorithm)
    custom.compile()  # which does nothing
    custom.advance(steps=700)
    custom.rewind(500)
    reference.advance(steps=500)
    np.testing.assert_array_equal(custom.q, reference.q)
    actual, expected = custom.step(), reference.step()
    assert (actual.kind, actual.new, actual.target) == (
        "custom",
        expected.new,
        pytest.approx(expected.target),
    )


def test_the_rule_is_what_runs():
    run = Run(BOOK, rule=lambda *_: 7)
    assert run.step("up").new == run.q[2, 0, 0] == 7
    run.algorithm = "sarsa"
    assert run.step().kind == "bootstrap"


@pytest.mark.parametrize("world", [None, BOOK])
@pytest.mark.parametrize(
    ("rule", "algorithm"),
    [
        (update_q, "q-learning"),
        (mutate_q, "q-learning"),
        (update_sarsa, "sarsa"),
        (update_expected_sarsa, "expected-sarsa"),
    ],
)
def test_correct_rules_pass(rule, algorithm, world):
    report = check_rule(rule, world, algorithm=algorithm)
    assert report
    assert "agrees" in str(report)


@pytest.mark.parametrize(
    ("rule", "mistake"),
    [
        (build_rule(lambda ahead, a, r, done, g: r + g * max(ahead)), "Bootstrapping through the end"),
        (build_rule(lambda ahead, a, r, done, g: r + (not done) * max(ahead)), "γ is left out"),
        (build_rule(lambda ahead, a, r, done, g: r + g * (not done) * ahead[a]), "No max"),
        (build_rule(lambda ahead, a, r, done, g: r + g * (not done) * ahead.mean()), "plain mean"),
        (build_rule(lambda ahead, a, r, done, g: r + g * (not done) * ahead.argmax()), "argmax"),
        (build_rule(lambda ahead, a, r, done, g: r + g * ahead[a]), "No max"),
        (build_rule(lambda ahead, a, r, done, g: r + max(ahead)), "γ is left out"),
        (lambda *args: update_q(*args[:6], 1 - args[6], args[7]), "swapped"),
        (lambda *_: None, "never changes"),
        (lambda *_: 42, "none of the usual"),
    ],
)
def test_a_mistake_is_named(rule, mistake):
    report = check_rule(rule)
    assert not report
    assert mistake in str(report)


def test_the_report_shows_the_first_step_that_differs():
    rule = build_rule(lambda ahead, a, r, done, g: r + g * max(ahead))
    report = check_rule(rule, load_world("cliff"), steps=3000)
    run = Run(load_world("cliff"), alpha=0.3, q0=0.5, epsilon=0.3)
    run.advance(episodes=1)
    assert report.expected == run.last_update
    assert report.yours == pytest.approx(report.expected.new + 0.3 * 0.5)
    assert f"step {run.steps:,}" in str(report)


@pytest.mark.parametrize("value", [float("nan"), float("inf"), "1", np.zeros(4)])
def test_a_value_that_is_no_number_is_refused_and_the_run_is_unchanged(value):
    run = Run(BOOK, rule=lambda *args: value if args[5] else update_q(*args))
    with pytest.raises(InputError, match="not one finite number"):
        run.advance(episodes=1)
    assert run.visits.sum() == run.steps


def test_a_wrong_signature_is_explained():
    with pytest.raises(TypeError, match="q, state, action, reward, next_state, terminated, alpha, gamma"):
        Run(BOOK, rule=update_sarsa)
    with pytest.raises(InputError, match="not for dqn"):
        Run(BOOK, rule=update_q, algorithm="dqn")


def update_clamped_max(q, s, a, r, s2, done, alpha, gamma):
    return q[s, a] + alpha * (r + gamma * (0 if done else max(0, *q[s2])) - q[s, a])


def update_with_where(q, s, a, r, s2, done, alpha, gamma):
    updated = q[s, a] + alpha * (r - q[s, a])
    return np.where(done, updated, updated + alpha * gamma * q[s2].max())


def build_mutating_rule(result):
    def update_entry(q, s, a, r, s2, done, alpha, gamma):
        error = r + (0 if done else gamma * q[s2].max()) - q[s, a]
        q[s, a] += alpha * error
        return result(q, error)

    return update_entry


def update_table_copy(q, s, a, *rest):
    new = q.copy()
    new[s, a] = update_q(q, s, a, *rest)
    return new


class Agent:
    def update_value(self, q, *rest, verbose=False):
        return update_q(q, *rest)


STYLES = {
    "0-d array": update_with_where,
    "array of one": lambda *args: np.array([update_q(*args)]),
    "float32 result": lambda *args: np.float32(update_q(*args)),
    "float32 throughout": lambda q, *rest: update_q(q.astype(np.float32), *rest),
    "fraction": lambda *args: Fraction(update_q(*args)),
    "writes, returns the table": build_mutating_rule(lambda q, error: q),
    "writes, returns the error": build_mutating_rule(lambda q, error: error),
    "writes, returns the loss": build_mutating_rule(lambda q, error: error**2),
    "writes, returns both": build_mutating_rule(lambda q, error: (q, error)),
    "a new table": update_table_copy,
    "a method": Agent().update_value,
    "sorted": build_rule(lambda ahead, a, r, done, g: r if done else r + g * np.sort(ahead)[-1]),
}


@pytest.mark.parametrize("style", STYLES)
def test_a_correct_rule_in_any_style_passes_and_runs_as_the_reference(style):
    assert check_rule(STYLES[style])
    world = parse_world("S.G")  # with α = 1, the TD error is soon exactly 0
    custom, reference = Run(world, rule=STYLES[style], alpha=1, epsilon=1), Run(world, alpha=1, epsilon=1)
    for run in custom, reference:
        run.advance(steps=200)
    np.testing.assert_allclose(custom.q, reference.q, rtol=1e-6)


def update_td(v, s, r, s2, done, alpha, gamma):
    return v[s] + alpha * (r + gamma * (1 - done) * v[s2] - v[s])


def build_backup(
    aggregate=max, term=lambda p, r, future, gamma: p * (r + gamma * future), mask_terminal=True
):
    return lambda v, s, table, gamma: aggregate(
        [
            sum(term(p, r, 0 if done and mask_terminal else v[s2], gamma) for p, s2, r, done in outcomes)
            for outcomes in table[s].values()
        ]
    )


@pytest.mark.parametrize("world", [None, BOOK, load_world("windy-kings"), load_world("noisy")])
def test_correct_rules_for_state_values_pass(world):
    assert check_rule(update_td, world, algorithm="td", steps=100)
    assert check_rule(build_backup(), world, algorithm="value-iteration", steps=100)


def test_the_checkers_backups_are_the_planners():
    run = Run(BOOK, algorithm="value-iteration")
    found = [
        case.expected.new for case in backups.generate_cases(Run(BOOK, algorithm="value-iteration"), 44)
    ][33:44]
    run.advance(steps=4)
    np.testing.assert_allclose(found, run.values[~np.isnan(run.values)])


@pytest.mark.parametrize(
    ("algorithm", "rule", "mistake"),
    [
        ("q-learning", update_clamped_max, "max starts from 0"),
        (
            "q-learning",
            lambda q, s, a, *rest: q[s, a] if rest[2] else update_q(q, s, a, *rest),
            "last step is skipped",
        ),
        (
            "q-learning",
            lambda q, s, a, *rest: 2 * (1 - rest[3]) * q[s, a] - update_q(q, s, a, *rest),
            "target is subtracted",
        ),
        (
            "q-learning",
            build_rule(lambda ahead, a, r, done, g: r if done else r + g - max(ahead)),
            "γ must multiply",
        ),
        ("q-learning", lambda *args: update_q(*args[:7], 0.9), "γ is fixed at 0.9"),
        ("q-learning", lambda q, s, a, *rest: q[s].fill(update_q(q, s, a, *rest)), "writes to the entry"),
        ("q-learning", lambda q, *rest: q[99], "raised IndexError on line"),
        ("q-learning", lambda *_: np.zeros(4), "not one finite number"),
        ("q-learning", update_sarsa, "is a function of (q, state, action, reward"),
        (
            "expected-sarsa",
            lambda q, s, a, r, s2, done, alpha, g, e: (
                q[s, a] + alpha * (r + g * (not done) * ((1 - e) * q[s2].max() + e * q[s2].sum()) - q[s, a])
            ),
            "ε is not shared",
        ),
        (
            "td",
            lambda v, s, r, s2, done, *rest: update_td(v, s, r, s2, False, *rest),
            "Bootstrapping through the end",
        ),
        ("td", lambda v, s, r, s2, *rest: update_td(v, s, r, s, *rest), "state that it left"),
        ("td", lambda *_: None, "V never changes"),
        ("value-iteration", build_backup(mask_terminal=False), "Bootstrapping through the end"),
        ("value-iteration", build_backup(lambda q: max(0, *q)), "max starts from 0"),
        ("value-iteration", build_backup(np.mean), "mean over the actions"),
        ("value-iteration", build_backup(np.argmax), "argmax"),
        (
            "value-iteration",
            build_backup(term=lambda p, r, future, g: r + g * future),
            "chances are left out",
        ),
        ("value-iteration", build_backup(term=lambda p, r, future, g: p * r + g * future), "reward alone"),
    ],
)
def test_a_report_names_only_the_actual_mistake(algorithm, rule, mistake):
    report = check_rule(rule, algorithm=algorithm)
    assert not report
    assert mistake in report.mistake
    assert "never changes" in mistake or "never changes" not in str(report)


def test_a_policy_outside_the_rule_arguments_is_not_a_mistake():
    with pytest.raises(InputError, match="softmax"):
        check_rule(update_q, algorithm="expected-sarsa", softmax=True)


def test_a_rule_that_raises_system_exit_or_reads_exit_values_is_diagnosed():
    assert "SystemExit" in check_rule(lambda *args: sys.exit()).mistake
    report = check_rule(lambda *args: update_q(*args) + 0 * float(args[0][args[4]].sum()), BOOK)
    assert "−∞ for the moves that do not exist" in report.mistake


def test_an_algorithm_that_cannot_be_checked_raises_input_error():
    with pytest.raises(InputError, match="got 'dqn'"):
        check_rule(update_q, algorithm="dqn")


def compute_sarsa(q, state, action, reward, next_state, next_action, terminated, alpha, gamma):
    future = 0 if terminated else q[next_state, next_action]
    return q[state, action] + alpha * (reward + gamma * future - q[state, action])


@pytest.mark.parametrize(
    "rule",
    [
        compute_sarsa,
        lambda t, s, a, r, s2, done, gamma, alpha, a2: compute_sarsa(t, s, a, r, s2, a2, done, alpha, gamma),
        lambda t, s, a, r, s2, done, a2, *, gamma, alpha: compute_sarsa(
            t, s, a, r, s2, a2, done, alpha, gamma
        ),
        lambda t, s, a, r, state, done, lr, g, action: compute_sarsa(t, s, a, r, state, action, done, lr, g),
    ],
)
def test_parameters_with_gridqs_names_are_bound_by_name(rule):
    assert check_rule(rule, algorithm="sarsa", steps=30)
    runs = [Run(load_world("cliff"), algorithm="sarsa", rule=each) for each in (rule, None)]
    for run in runs:
        run.advance(steps=200)
    assert runs[0].rule is rule and runs[0].q_by_state == pytest.approx(runs[1].q_by_state)


@pytest.mark.parametrize(
    ("term", "phrases"),
    [
        ("p * (r + v[to])", ["Bootstrapping", "γ is left out"]),
        ("r + gamma * v[to]", ["Bootstrapping", "chances are left out"]),
        ("p * gamma * (r + v[to])", ["Bootstrapping", "discounts the reward"]),
        ("0 if done else p * (r + gamma * v[to])", ["are skipped"]),
        ("p * (r + gamma * v[state] * (not done))", ["state that it left"]),
        ("p * (r + gamma * v[state])", ["Bootstrapping", "state that it left"]),
        ("p * (r + gamma * v[to] * done)", ["wrong way round"]),
        ("p * (r + 0.9 * v[to] * (not done))", ["γ is fixed at 0.9"]),
    ],
)
def test_a_backups_mistakes_are_named(term, phrases):
    rule = eval(
        f"lambda v, state, P, gamma: max(sum({term} for p, to, r, done in a) for a in P[state].values())"
    )
    mistake = check_rule(rule, algorithm="value-iteration", steps=40).mistake
    assert all(phrase in mistake for phrase in phrases)
    assert ("Bootstrapping" in mistake) == ("Bootstrapping" in phrases)


@pytest.mark.parametrize(
    ("get_weight", "phrase"), [(lambda alpha: 1 - alpha, "subtracted twice"), (lambda _: 2, "added twice")]
)
def test_a_mix_of_two_forms_of_the_update_is_named(get_weight, phrase):
    def rule(q, s, a, r, s2, done, alpha, gamma):
        target = r if done else r + gamma * max(q[s2])
        return get_weight(alpha) * q[s, a] + alpha * (target - q[s, a])

    assert phrase in check_rule(rule, steps=40).mistake
