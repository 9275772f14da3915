"""The checker is checked: a right rule with one small change must fail, if it now behaves otherwise."""

import ast
import copy
import inspect

import numpy as np
import pytest
import solutions

from qcore.homework.check import build_cases, compare_rule

RULES = {
    "q-learning": solutions.my_rule,
    "sarsa": solutions.my_sarsa,
    "expected-sarsa": solutions.my_expected_sarsa,
    "td": solutions.my_td,
    "value-iteration": solutions.my_backup,
}
SWAPPABLE_NAMES = [
    {"state", "next_state"},
    {"action", "next_action"},
    {"alpha", "gamma", "epsilon", "reward", "chance", "future", "target"},
    {"max", "min", "sum"},
]
WRAPPERS = [
    "-X",
    "abs(X)",
    "max(X, 0)",
    "min(X, 1)",
    "round(X, 4)",
    "X * 1.001",
    "X + 1e-4",
    "X or 1",
    "X * 1",
]


def generate_mutations(node):
    """Small changes of one expression, as source text or as nodes."""
    if isinstance(node, ast.BinOp | ast.AugAssign):
        for operator in {ast.Add, ast.Sub, ast.Mult, ast.Div} - {type(node.op)}:
            changed = copy.copy(node)
            changed.op = operator()
            yield changed
    if isinstance(node, ast.BinOp):
        yield from (node.left, node.right, ast.BinOp(node.right, node.op, node.left))
    if isinstance(node, ast.IfExp):
        yield from (node.body, node.orelse, ast.IfExp(node.test, node.orelse, node.body))
    if isinstance(node, ast.UnaryOp):
        yield node.operand
    if isinstance(node, ast.Constant):
        yield from (ast.Constant(node.value + 1), ast.Constant(node.value - 1))
    is_read = isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
    if isinstance(node, ast.Name) and is_read:
        yield from (
            ast.Name(other)
            for names in SWAPPABLE_NAMES
            if node.id in names
            for other in sorted(names - {node.id})
        )
    if isinstance(node, ast.BinOp | ast.Subscript | ast.Name | ast.Call) and is_read:
        for wrapper in WRAPPERS:
            yield ast.parse(wrapper.replace("X", f"({ast.unparse(node)})"), mode="eval").body


def generate_mutants(rule):
    tree = ast.parse(inspect.getsource(rule))

    def replace_node(node, old, new):
        if node is old or not isinstance(node, ast.AST | list):
            return new if node is old else node
        if isinstance(node, list):
            return [replace_node(item, old, new) for item in node]
        node = copy.copy(node)
        for name, child in ast.iter_fields(node):
            setattr(node, name, replace_node(child, old, new))
        return node

    for node in ast.walk(tree):
        for change in generate_mutations(node):
            source, names = ast.unparse(replace_node(tree, node, change)), {}
            exec(source, names)
            yield source, names[rule.__name__]


def generate_arguments(names):
    """Yield arguments independent of the checker's cases."""
    rng = np.random.default_rng(1)

    def sample_reward():
        return int(rng.integers(-2, 3)) * rng.random()

    def sample_outcomes():
        return [(p, int(rng.integers(4)), sample_reward(), bool(rng.random() < 0.3)) for p in (0.7, 0.3)]

    for _ in range(150):
        scale = rng.choice([0, 0.1, 10])
        values = {name: int(rng.integers(4)) for name in ("state", "action", "next_state", "next_action")}
        values |= {name: float(np.clip(rng.normal(0.5, 0.5), 0, 1)) for name in ("alpha", "gamma", "epsilon")}
        values |= {"q": scale * rng.normal(size=(4, 4)), "v": scale * rng.normal(size=4)}
        values |= {"reward": sample_reward(), "terminated": bool(rng.random() < 0.3)}
        values["P"] = {state: {action: sample_outcomes() for action in range(4)} for state in range(4)}
        yield [values[name] for name in names]


def apply_rule(rule, table, *rest):
    table = table.copy()
    returned = rule(table, *rest)
    return np.append(table, returned or 0.0)


def matches_examples(mutant, examples):
    try:
        return all(
            abs(apply_rule(mutant, *arguments) - expected).max() < 1e-11 for arguments, expected in examples
        )
    except ArithmeticError, LookupError, NameError, TypeError, ValueError, AttributeError:
        return False


@pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::SyntaxWarning")
@pytest.mark.parametrize("algorithm", RULES)
@pytest.mark.slow
def test_a_mutant_passes_only_if_it_behaves_the_same(algorithm):
    rule, outcomes, misjudged = RULES[algorithm], [], []
    examples = [
        (args, apply_rule(rule, *args)) for args in generate_arguments(inspect.signature(rule).parameters)
    ]
    cases = list(build_cases(algorithm, None, 500, {}))  # once, where check_rule would make them for each
    for source, mutant in generate_mutants(rule):
        is_right = matches_examples(mutant, examples)
        passes = all(compare_rule(mutant, [case], 1) for case in cases[::25]) and bool(
            compare_rule(mutant, cases, 500)
        )
        outcomes.append(passes)
        if passes != is_right:
            misjudged.append(f"{'passes' if passes else 'fails'}: {source}")
    assert not misjudged, "\n".join(misjudged)
    assert outcomes.count(True) > 10
    assert outcomes.count(False) > 100
