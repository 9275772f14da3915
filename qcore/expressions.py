"""Parse an arithmetic expression into a register program, which `qcore.algorithms.expression` interprets.

The text is untrusted. It is parsed with `ast` against an allow-list, and never evaluated by Python.
"""

import ast
import difflib
import math
import re
from functools import lru_cache
from typing import NamedTuple, NoReturn

from qcore.validation import InputError, validate_text

MAX_LENGTH, MAX_OPERATIONS = 500, 100
DEFAULT_UPDATE, DEFAULT_SCORE = "Q + alpha * (r + gamma * max(Q_next) - Q)", "Q"

# The inputs occupy the first registers, in this order.
SCORE_INPUTS = "Q", "alpha", "gamma", "epsilon", "visits", "state_visits", "step", "row", "column"
NEXT_VALUES = "max(Q_next)", "min(Q_next)", "mean(Q_next)", "expected(Q_next)", "Q_next[next_action]"
INPUTS = *SCORE_INPUTS, "r", "terminated", "next_row", "next_column", *NEXT_VALUES
SETTING_INPUTS = {"update_expression": INPUTS, "score_expression": SCORE_INPUTS}

FIRST_RESULT = len(INPUTS)  # instruction i writes register FIRST_RESULT + i
ZERO = FIRST_RESULT + 2 * MAX_OPERATIONS  # the first constant; an operation emits at most two instructions

# The opcodes. MULTIPLY_ADD is a + b * c, rounded twice as in Python.
MULTIPLY_ADD, ADD, SUBTRACT, MULTIPLY, DIVIDE, POWER, MIN, MAX, LESS, LESS_EQUAL, EQUAL, NOT_EQUAL = range(12)
SELECT, COPY, NEGATE, ABS, SQRT, LOG, EXP = range(12, 19)

_BINARY = {ast.Add: ADD, ast.Sub: SUBTRACT, ast.Mult: MULTIPLY, ast.Div: DIVIDE, ast.Pow: POWER}
_COMPARISONS: dict[type, int] = {ast.Lt: LESS, ast.LtE: LESS_EQUAL, ast.Eq: EQUAL, ast.NotEq: NOT_EQUAL}
_SWAPPED_COMPARISONS: dict[type, int] = {ast.Gt: LESS, ast.GtE: LESS_EQUAL}
_FUNCTIONS = {"abs": ABS, "sqrt": SQRT, "log": LOG, "exp": EXP, "min": MIN, "max": MAX}
_SYMBOLS = {"α": "alpha", "γ": "gamma", "ε": "epsilon", "×": "*", "·": "*", "÷": "/", "−": "-", "–": "-"}
_SYMBOLS |= {"≤": "<=", "≥": ">=", "≠": "!="}
_TYPESET = {text: symbol for symbol, text in reversed(_SYMBOLS.items())} | {"Q_next": "Q′"}
_TYPESET |= {"Q_next[next_action]": "Q′[a′]", "/": "/"}
_INPUT_PATTERN = re.compile(rf"\b({'|'.join(map(re.escape, reversed(INPUTS)))})(?!\w)")
_PRIMES = "′'’"  # a phone's keyboard types the last one
_SYNONYMS = {"reward": "r", "done": "terminated", "ln": "log", "lr": "alpha", "n": "visits", "t": "step"}
_ASSIGNMENT_HINT = "Type only the right-hand side. To compare two numbers, write ==."
_CHARACTER_HINTS = {"^": "For a power, write **.", "←": _ASSIGNMENT_HINT}
_NEXT_VALUES_HINT = f"Q_next has a value for each move. Write one of {', '.join(NEXT_VALUES)}."
_NUMBER_BEFORE_NAME = re.compile(r"(?<!\w)(?>(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?)(?=[A-Za-z_])")


class ExpressionError(InputError):
    """An invalid expression. `position` indexes the offending character, and `reason` omits the location."""

    position, reason = 0, ""


class Program(NamedTuple):
    source: str  # the expression in ASCII, with canonical spacing and parentheses
    code: tuple[tuple[int, ...], ...]  # (opcode, three operand registers); the last gives the result
    registers: tuple[float, ...]  # the initial values: inputs, intermediate results and constants
    inputs: tuple[str, ...]  # those that it reads, in order of evaluation
    gives_target: bool  # the update has the form Q + alpha * (T - Q), and `code` computes only T


def validate_expression(name: str, value: object) -> str:
    """Return `value`, on one line, if it is valid for the setting `name`. Otherwise raise `InputError`."""
    text = validate_text(name, value, MAX_LENGTH)
    parse_expression(name, text)
    return " ".join(text.split())


@lru_cache(maxsize=256)
def parse_expression(name: str, text: str) -> Program:
    """Return the program of `text` for the setting `name`, or raise `InputError`."""
    return _Compiler(name, text).compile_program()


def typeset_source(source: str) -> list[tuple[str, str]]:
    """Split a `Program.source` into (text in mathematical symbols, input name or "") pairs."""
    pieces = []
    for index, text in enumerate(_INPUT_PATTERN.split(source)):
        symbols = re.sub(r"\*\*|[<>!]=|\w+(?:-\d+)?|.", lambda match: _TYPESET.get(match[0], match[0]), text)
        pieces.append((_TYPESET.get(text, symbols), text if index % 2 else ""))
    return [piece for piece in pieces if piece[0]]


class _Compiler:
    def __init__(self, name: str, text: str) -> None:
        self.name, self.text = name, text
        self.source = ""  # `text` in ASCII
        self.positions: list[int] = []  # [index in `source`] the index in `text`
        self.code: list[tuple[int, ...]] = []
        self.registers = [0.0] * (ZERO + 1)
        self.inputs: list[str] = []

    def compile_program(self) -> Program:
        self._transliterate_text()
        root = self._parse_source()
        if (count := sum(map(_count_operations, ast.walk(root)))) > MAX_OPERATIONS:
            raise InputError(f"{self.name} has {count} operations, and the limit is {MAX_OPERATIONS}.")
        target = _find_target(root) if self.name == "update_expression" else None
        self.inputs += ["Q", "alpha"] if target else []
        result = self._compile_node(target or root)
        if not self.code:
            self._emit_instruction(COPY, result)
        return Program(ast.unparse(root), (*self.code,), (*self.registers,), (*self.inputs,), bool(target))

    def _raise_error(self, index: int, message: str) -> NoReturn:
        """Raise `ExpressionError` for the character at `index` in `source`."""
        position = self.positions[index] if index < len(self.positions) else len(self.text.rstrip())
        error = ExpressionError(f"In {self.name}, at character {position + 1}: {message}")
        error.position, error.reason = position, message
        raise error from None

    def _transliterate_text(self) -> None:
        """Fill `source` and `positions`. No quote, comment or non-ASCII identifier reaches `ast`."""
        for position, character in enumerate(self.text):
            if character.isspace():
                replacement = " " * bool(self.source)
            elif character in _PRIMES and self.source.endswith("Q"):
                replacement = "_next"
            else:
                replacement = _SYMBOLS.get(character, character)
            self.positions += [position] * len(replacement)
            if not re.fullmatch(r"[\w .,+\-*/()\[\]<>=!]*", replacement, re.ASCII):
                hint = _CHARACTER_HINTS.get(character, "A rule is only arithmetic.")
                self._raise_error(len(self.source), f"{character!r} cannot be used. {hint}")
            self.source += replacement

    def _parse_source(self) -> ast.expr:
        if match := _NUMBER_BEFORE_NAME.search(self.source):
            self._raise_error(match.end(), "A name follows a number. To multiply, write *.")
        if match := re.search(r"(?<![<>=!])=(?!=)", self.source):
            self._raise_error(match.start(), _ASSIGNMENT_HINT)
        try:
            return ast.parse(self.source, mode="eval").body
        except SyntaxError as error:
            self._raise_error(*_explain_syntax_error(self.source, error))

    def _emit_instruction(self, opcode: int, *operands: int) -> int:
        self.code.append((opcode, *operands, *[ZERO] * (3 - len(operands))))
        return FIRST_RESULT + len(self.code) - 1

    def _compile_node(self, node: ast.expr) -> int:
        """Emit the instructions for `node`, and return the register of its value."""
        emit, compile_node = self._emit_instruction, self._compile_node
        match node:
            case ast.Constant(int() | float() as value) if not isinstance(value, bool):
                if not math.isfinite(number := float(str(value))):
                    self._raise_error(node.col_offset, "This number is too large.")
                register = len(self.registers)
                self.registers.append(number)
            case ast.Name() | ast.Call() | ast.Subscript() if ast.unparse(node) in SETTING_INPUTS[self.name]:
                self.inputs.append(ast.unparse(node))
                register = INPUTS.index(self.inputs[-1])
            case ast.BinOp(a, ast.Add(), ast.BinOp(b, ast.Mult(), c)):
                register = emit(MULTIPLY_ADD, *map(compile_node, (a, b, c)))
            case ast.BinOp(left, operator, right) if type(operator) in _BINARY:
                register = emit(_BINARY[type(operator)], compile_node(left), compile_node(right))
            case ast.UnaryOp(ast.USub() | ast.UAdd() as operator, operand):
                register = emit(NEGATE if isinstance(operator, ast.USub) else COPY, compile_node(operand))
            case ast.IfExp(condition, if_true, if_false):
                register = emit(SELECT, *map(compile_node, (condition, if_true, if_false)))
            case ast.Compare(ops=ops) if {*map(type, ops)} <= {*_COMPARISONS, *_SWAPPED_COMPARISONS}:
                register = self._compile_comparison(node)
            case ast.Call(ast.Name(function), arguments, []) if function in _FUNCTIONS:
                register = self._compile_call(node, function, [*map(compile_node, arguments)])
            case _:
                self._raise_error(*_explain_node(node, SETTING_INPUTS[self.name]))
        return register

    def _compile_comparison(self, node: ast.Compare) -> int:
        """Each comparison gives 1 or 0. A chain stops at its first 0, as in Python."""
        left, result = self._compile_node(node.left), None
        for operator, right in zip(
            map(type, node.ops), map(self._compile_node, node.comparators), strict=True
        ):
            if operator in _COMPARISONS:
                link = self._emit_instruction(_COMPARISONS[operator], left, right)
            else:
                link = self._emit_instruction(_SWAPPED_COMPARISONS[operator], right, left)
            left, result = right, self._emit_instruction(SELECT, result, link, result) if result else link
        assert result
        return result

    def _compile_call(self, node: ast.Call, function: str, operands: list[int]) -> int:
        is_variadic = function in ("min", "max")
        if not operands or (len(operands) > 1) != is_variadic:
            expected = "Q_next, or two or more numbers" if is_variadic else "one number"
            self._raise_error(node.col_offset, f"{function} takes {expected}.")
        result = operands[0]
        for operand in operands[1:] or operands:
            result = self._emit_instruction(_FUNCTIONS[function], result, operand)
        return result


def _find_target(root: ast.expr) -> ast.expr | None:
    """Return T if `root` is Q + alpha * (T - Q)."""
    match root:
        case ast.BinOp(
            ast.Name("Q"),
            ast.Add(),
            ast.BinOp(ast.Name("alpha"), ast.Mult(), ast.BinOp(target, ast.Sub(), ast.Name("Q"))),
        ):
            return target
    return None


def _count_operations(node: ast.AST) -> int:
    if isinstance(node, ast.Call):
        return max(1, len(node.args) - 1)
    return isinstance(node, ast.operator | ast.unaryop | ast.cmpop | ast.IfExp | ast.Subscript)


def _explain_syntax_error(source: str, error: SyntaxError) -> tuple[int, str]:
    """Return the index in `source` and the message for `error`."""
    index = error.offset - 1 if error.offset else len(source)
    if not source:
        return 0, "The rule is empty."
    if "never closed" in error.msg:
        return index, "This bracket is never closed."
    if "unmatched" in error.msg or "does not match" in error.msg:
        return index, "This bracket has no opening one to match."
    if "expected 'else'" in error.msg:
        return index, "An if needs an else, as in: 1 if visits < 5 else 0."
    for match in re.finditer(r"(\w+|[)\]]) *(?=\b([\w.]+))", source):
        if {*match.groups()}.isdisjoint(("if", "else")) and not match[2].startswith("."):
            hint = f"Write {match[1]}(…)." if match[1] in _FUNCTIONS else "To multiply, write *."
            return match.end(), f"Something is missing before {match[2]}. {hint}"
    return index, "A number or a name is missing here." if index >= len(
        source.rstrip()
    ) else "This is out of place."


def _explain_node(node: ast.expr, inputs: tuple[str, ...]) -> tuple[int, str]:
    """Return the index and the message for a `node` that is not on the allow-list."""
    names = [*filter(str.isidentifier, inputs), *_FUNCTIONS]
    next_names = ["Q_next", "next_action", "mean", "expected"]
    match node:
        case ast.Name(name) if name in (*INPUTS, *next_names) and inputs == SCORE_INPUTS:
            message = f"A score comes before the move, so it cannot use {name}."
        case ast.Name(name) if name in next_names:
            message = _NEXT_VALUES_HINT
        case ast.Name(name) if name in _FUNCTIONS:
            message = f"{name} needs round brackets, as in {name}(…)."
        case ast.Name(name):
            by_spelling = {each.lower(): each for each in names + next_names * (inputs == INPUTS)}
            by_spelling |= {synonym: each for synonym, each in _SYNONYMS.items() if each in names}
            nearest = difflib.get_close_matches(name.lower(), by_spelling, n=1, cutoff=0.0)[0]
            message = f"There is no name {name!r:.40}. The nearest is {by_spelling[nearest]!r}."
        case ast.Call(ast.Name(name) as value) | ast.Subscript(ast.Name(name) as value) if name not in names:
            inner_names = [each for each in ast.walk(node) if isinstance(each, ast.Name)]
            unknown = (each for each in inner_names if each.id not in (*names, *next_names))
            return _explain_node(next(unknown, value), inputs)
        case ast.Call(value) | ast.Subscript(value):
            return value.end_col_offset or 0, "To multiply, write * and round brackets."
        case ast.List():
            message = "Use round brackets to group."
        case ast.Tuple():
            message = "A comma belongs only in min and max. Write decimals with a point, as in 0.5."
        case _:
            message = "A rule has only numbers, names, + - * / **, comparisons and x if condition else y."
    return node.col_offset, message
