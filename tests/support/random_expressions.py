"""Random valid expressions, and their reference values from Python's own evaluator."""

import ast
import math
import re

TEMPLATES = [f"(_ {operator} _)" for operator in ("+", "-", "*", "/", "<", "<=", ">", ">=", "==", "!=")]
TEMPLATES += ["(_ + _ * _)", "(_ ** _)", "(-_)", "(+_)", "(_ if _ else _)", "(_ < _ <= _)", "min(_, _)"]
TEMPLATES += ["max(_, _, _)", "abs(_)", "sqrt(_)", "log(_)", "exp(_)", "(Q + alpha * (_ - Q))"]


def generate_expression(rng, names, depth):
    if not depth or rng.random() < 0.15:
        return rng.choice([*names, "0.0", "1.0", "2.0", "0.25", "3e2"])
    return re.sub("_", lambda _: generate_expression(rng, names, depth - 1), rng.choice(TEMPLATES))


class InputSubstituter(ast.NodeTransformer):
    """Replaces each input with its value, and ** with `math.pow`, which never gives a complex number."""

    def __init__(self, inputs):
        self.inputs = inputs

    def visit(self, node):
        if isinstance(node, ast.Name | ast.Call | ast.Subscript) and ast.unparse(node) in self.inputs:
            return ast.Constant(float(self.inputs[ast.unparse(node)]))
        node = self.generic_visit(node)
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Pow):
            return ast.Call(ast.Name("pow"), [node.left, node.right])
        return node


def evaluate_in_python(text, inputs):
    """Return the value of the test's own `text`, or NaN if Python raises an arithmetic error."""
    tree = ast.parse(text.strip(), mode="eval")
    functions = {"sqrt": math.sqrt, "log": math.log, "exp": math.exp, "pow": math.pow}
    code = compile(ast.fix_missing_locations(InputSubstituter(inputs).visit(tree)), "", "eval")
    try:
        return float(eval(code, functions))
    except ArithmeticError, ValueError:
        return math.nan
