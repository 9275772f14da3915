"""A user's update and score expressions, interpreted from arrays so that one compiled loop runs them all."""

import math
from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np

from qcore import expressions as op
from qcore.algorithms.formula import MAX_Q
from qcore.algorithms.spec import Algorithm
from qcore.env.dynamics import FloatArray, IntArray, UIntArray
from qcore.env.world import World
from qcore.expressions import DEFAULT_SCORE, INPUTS, Program, parse_expression
from qcore.kernels.hints import is_unlikely
from qcore.kernels.jit import register_jitable, to_memoryviews
from qcore.learning.agent import (
    DIVERGED,
    EXPRESSION,
    HALTED,
    Agent,
    Memory,
    StateMapping,
    Step,
    UpdateDetails,
    UpdateTerms,
)
from qcore.learning.policy import (
    EXPLORED,
    Behavior,
    compute_expected_q,
    compute_probability,
    count_visits,
    get_action_bits,
    get_max_q,
    pick_action,
    select_action,
)
from qcore.settings import Settings

# The registers of `INPUTS`.
Q, ALPHA, GAMMA, EPSILON, VISITS, STATE_VISITS, STEP, ROW, COLUMN = range(9)
REWARD, TERMINATED, NEXT_ROW, NEXT_COLUMN = range(9, 13)
MAX_NEXT, MIN_NEXT, MEAN_NEXT, EXPECTED_NEXT, SELECTED_NEXT = range(13, len(INPUTS))
COMMON_INPUT_BITS = sum(1 << register for register in (Q, ALPHA, GAMMA, REWARD, MAX_NEXT))

# The entries of `ExpressionArrays.status`.
FAULT, FAULT_STEP = range(2)
UPDATE_FAULT, SCORE_FAULT = 1, 2  # the values of `FAULT` other than 0

MAX_EXPONENT = 709.78  # just below the logarithm of the largest float


@register_jitable
def execute_program(code: UIntArray, registers: FloatArray) -> float:
    """Return the result of `code`. An operation for which Python would raise gives NaN, which propagates."""
    value = 0.0
    for index in range(len(code)):
        opcode, x, y = code[index, 0], registers[code[index, 1]], registers[code[index, 2]]
        if not is_unlikely(opcode != op.MULTIPLY_ADD):
            value = x + y * registers[code[index, 3]]
        elif opcode <= op.MULTIPLY:
            value = x - y if opcode == op.SUBTRACT else x + y if opcode == op.ADD else x * y
        elif opcode == op.SELECT and not math.isnan(x):
            value = y if x else registers[code[index, 3]]
        else:
            value = _apply_unary(opcode, x) if opcode >= op.SELECT else _apply_binary(opcode, x, y)
        registers[op.FIRST_RESULT + index] = value
    return value


@register_jitable
def _apply_unary(opcode: int, x: float) -> float:
    if opcode == op.SQRT:
        return math.sqrt(x) if x >= 0.0 else math.nan
    if opcode == op.LOG:
        return math.log(x) if x > 0.0 else math.nan
    if opcode == op.EXP:
        return math.exp(x) if x <= MAX_EXPONENT else math.nan
    return abs(x) if opcode == op.ABS else -x if opcode == op.NEGATE else x


@register_jitable
def _apply_binary(opcode: int, x: float, y: float) -> float:
    if opcode == op.DIVIDE:
        return x / y if y else math.nan
    if math.isnan(x) or math.isnan(y):
        return math.nan
    if opcode == op.POWER:
        is_real = x >= 0.0 or y == np.floor(y)
        is_in_range = y * math.log(abs(x)) <= MAX_EXPONENT if x else y >= 0.0
        return math.pow(x, y) if is_real and is_in_range else math.nan
    if opcode == op.MIN:
        return y if y < x else x
    if opcode == op.MAX:
        return y if y > x else x
    if opcode == op.LESS or opcode == op.LESS_EQUAL:
        return 1.0 if x < y or (opcode == op.LESS_EQUAL and x == y) else 0.0
    return 1.0 if (x == y) == (opcode == op.EQUAL) else 0.0


@register_jitable
def update_by_expression(agent: Agent, step: Step) -> UpdateTerms:
    """Q ← `update_expression`. The first result or score that is not finite ends all learning."""
    registers, status = agent.memory.update_registers, agent.memory.status
    old = registers[Q] = agent.q[step.state, step.action]
    registers[ALPHA], registers[GAMMA], registers[REWARD] = step.alpha, agent.settings.gamma, step.reward
    registers[MAX_NEXT] = 0.0 if step.terminated else get_max_q(agent.q, step.next_state)
    if is_unlikely(agent.memory.input_bits & ~COMMON_INPUT_BITS != 0):
        _load_other_inputs(agent, step)
    target = execute_program(agent.memory.update_code, registers)
    new = old + step.alpha * (target - old) if agent.memory.gives_target else target
    if math.isfinite(new) and not status[FAULT]:
        agent.q[step.state, step.action] = new
        return UpdateTerms(old, 0.0, target, step.alpha, new, EXPRESSION)
    if status[FAULT_STEP]:
        return UpdateTerms(old, 0.0, old, 0.0, old, DIVERGED)
    status[FAULT], status[FAULT_STEP] = max(status[FAULT], UPDATE_FAULT), step.step_index + 1
    return UpdateTerms(old, 0.0, old, 0.0, old, HALTED)


@register_jitable
def _load_other_inputs(agent: Agent, step: Step) -> None:
    """Load the inputs that Q-learning does not read."""
    memory, next_state = agent.memory, step.next_state
    registers, input_bits = memory.update_registers, memory.input_bits
    _load_state_inputs(agent, registers, step.state, step.epsilon)
    registers[VISITS], registers[STEP] = agent.visits[step.state, step.action], step.step_index + 1
    registers[NEXT_ROW], registers[NEXT_COLUMN] = memory.rows[next_state], memory.columns[next_state]
    registers[TERMINATED] = 1.0 if step.terminated else 0.0
    if step.terminated:
        registers[MIN_NEXT] = registers[MEAN_NEXT] = registers[EXPECTED_NEXT] = registers[SELECTED_NEXT] = 0.0
        return
    if input_bits & (1 << MIN_NEXT | 1 << MEAN_NEXT):
        lowest, total = math.inf, 0.0
        for action in range(agent.action_counts[next_state]):
            lowest, total = min(lowest, agent.q[next_state, action]), total + agent.q[next_state, action]
        registers[MIN_NEXT], registers[MEAN_NEXT] = lowest, total / agent.action_counts[next_state]
    if input_bits & 1 << EXPECTED_NEXT:
        registers[EXPECTED_NEXT] = _compute_expected_next(agent, next_state, step.epsilon)
    if input_bits & 1 << SELECTED_NEXT:
        registers[SELECTED_NEXT] = agent.q[next_state, step.next_action]


@register_jitable
def _load_state_inputs(agent: Agent, registers: FloatArray, state: int, epsilon: float) -> None:
    registers[EPSILON], registers[STATE_VISITS] = epsilon, count_visits(agent, state)
    registers[ROW], registers[COLUMN] = agent.memory.rows[state], agent.memory.columns[state]


@register_jitable
def _compute_expected_next(agent: Agent, state: int, epsilon: float) -> float:
    """Return the expectation of Q(state, ·) under the policy that the scores give."""
    if not len(agent.memory.score_code):
        return compute_expected_q(agent, state, epsilon)
    if not _write_scores(agent, state, epsilon):
        agent.memory.status[FAULT] = SCORE_FAULT
        return math.nan
    total, scoring_agent = 0.0, _replace_q_with_scores(agent)
    for action in range(agent.action_counts[state]):
        total += compute_probability(scoring_agent, state, action, epsilon) * agent.q[state, action]
    return total


@register_jitable
def _write_scores(agent: Agent, state: int, epsilon: float) -> bool:
    """Fill `scores[state]`, and return whether all are finite."""
    memory, are_finite = agent.memory, True
    registers = memory.score_registers
    registers[GAMMA] = agent.settings.gamma
    _load_state_inputs(agent, registers, state, epsilon)
    for action in range(agent.action_counts[state]):
        registers[Q], registers[VISITS] = agent.q[state, action], agent.visits[state, action]
        score = memory.scores[state, action] = execute_program(memory.score_code, registers)
        are_finite &= math.isfinite(score)
    return are_finite


@register_jitable
def _replace_q_with_scores(agent: Agent) -> Agent:
    return Agent(agent.memory.scores, *agent[1:])


@register_jitable
def _prepare_step(agent: Agent, step_index: int, alpha: float) -> bool:
    memory = agent.memory
    if is_unlikely(len(memory.score_code) > 0):
        memory.score_registers[STEP], memory.score_registers[ALPHA] = step_index + 1, alpha
    return bool(memory.input_bits & 1 << SELECTED_NEXT)


@register_jitable
def _select_action(agent: Agent, state: int, epsilon: float) -> tuple[int, int]:
    status = agent.memory.status
    if is_unlikely(status[FAULT] + len(agent.memory.score_code) > 0):
        if not status[FAULT] and _write_scores(agent, state, epsilon):
            return select_action(_replace_q_with_scores(agent), state, epsilon)
        status[FAULT] = status[FAULT] or SCORE_FAULT
        # A sweep goes on after a fault, and the greedy policy might never reach a terminal state.
        return pick_action(get_action_bits(agent, state), agent.rng.random()), EXPLORED
    return select_action(agent, state, epsilon)


class ExpressionArrays(NamedTuple):
    update_code: UIntArray  # [instruction] as in `Program.code`
    update_registers: FloatArray
    score_code: UIntArray  # empty if the score is Q
    score_registers: FloatArray
    gives_target: np.bool_  # as in `Program`
    input_bits: np.int64  # the registers that the update reads, as a bit set
    status: IntArray  # indexed by `FAULT` and `FAULT_STEP`
    scores: FloatArray  # [state, action] scratch space; −∞ for an unavailable action
    rows: FloatArray  # [state] from 1, as on the page
    columns: FloatArray


class ExpressionMemory(ExpressionArrays, Memory):
    """The programs of the two expressions, and the first fault since either was changed."""

    reload_settings = tuple(op.SETTING_INPUTS)

    @classmethod
    def create_initial(cls, agent: Agent, world: World) -> Self:
        update, score = parse_programs(agent.settings)
        input_bits = sum({1 << INPUTS.index(name) for name in update.inputs})
        score_length = 0 if score.source == DEFAULT_SCORE else len(score.code)
        memory = cls(
            np.array(update.code, np.uint32),
            np.array(update.registers),
            np.array(score.code, np.uint32)[:score_length],
            np.array(score.registers),
            np.bool_(update.gives_target),
            np.int64(input_bits),
            np.zeros(2, np.int64),
            np.where(agent.q > -np.inf, 0.0, -np.inf),
            *((coordinates + 1).astype(np.float64) for coordinates in world.state_space.get_coordinates()),
        )
        for constant in memory.update_code, memory.score_code, memory.rows, memory.columns:
            constant.flags.writeable = False  # so that checkpoints share it
        return memory

    def remap_states(self, agent: Agent, mapping: StateMapping) -> Self:
        return self.create_initial(agent, mapping.new_world)._replace(status=self.status.copy())

    def compute_scores(self, agent: Agent, q: FloatArray, now: tuple[int, float, float]) -> FloatArray:
        if not len(self.score_code):
            return q
        scratch = self._replace(scores=self.scores.copy(), score_registers=self.score_registers.copy())
        view = to_memoryviews(agent._replace(memory=scratch))
        step_index, alpha, epsilon = now
        _prepare_step(view, step_index, alpha)
        for state in np.flatnonzero(agent.action_counts).tolist():
            if not _write_scores(view, state, epsilon):
                scratch.scores[state, : agent.action_counts[state]] = 0.0
        return scratch.scores

    def read_details(self, step: Step, terms: UpdateTerms) -> UpdateDetails:
        return UpdateDetails(inputs=tuple(self.update_registers[: len(INPUTS)].tolist()))

    def describe_divergence(self) -> str:
        if not self.status[FAULT_STEP]:
            return ""
        subject = "new Q" if self.status[FAULT] == UPDATE_FAULT else "score of a move"
        cause = "It grew too large, divided by 0, or took the log or root of a number that has none."
        if self.status[FAULT] == SCORE_FAULT:
            cause += " In a score, visits and state_visits start at 0: try visits + 1."
        return (
            f"At step {self.status[FAULT_STEP]:,} the {subject} was not a finite number, so the run stopped "
            f"and the table is as it was. {cause} Change the rule to go on."
        )


def evaluate_update(text: str, inputs: Mapping[str, float]) -> float:
    """Return the new Q that the valid update expression `text` gives for `inputs`, which are by name."""
    program = parse_expression("update_expression", text)
    registers = np.array(program.registers)
    registers[: len(INPUTS)] = [inputs.get(name, 0.0) for name in INPUTS]
    result = execute_program(np.array(program.code, np.uint32), to_memoryviews(registers))
    return inputs["Q"] + inputs["alpha"] * (result - inputs["Q"]) if program.gives_target else result


def parse_programs(settings: Settings) -> tuple[Program, Program]:
    """Return the programs of `update_expression` and `score_expression`."""
    update = parse_expression("update_expression", settings.update_expression)
    return update, parse_expression("score_expression", settings.score_expression)


def _estimate_cost(settings: Settings) -> int:
    """Up to two selections in a step each score up to 8 actions, and a function costs several additions."""
    update, score = (
        sum(1 if opcode <= op.MULTIPLY else 10 for opcode, *_ in program.code)
        for program in parse_programs(settings)
    )
    return 1 + (update + 8 * score * (settings.score_expression != DEFAULT_SCORE)) // 10


SPECS = (
    Algorithm(
        "expression",
        "Your rule",
        "Type the update yourself, and watch what it learns",
        update_by_expression,
        MAX_Q,
        group="Your own",
        settings=ExpressionMemory.reload_settings,
        memory=ExpressionMemory,
        behavior=Behavior(_select_action, prepare_step=_prepare_step),
        preselects_action=True,
        estimate_cost=_estimate_cost,
    ),
)
