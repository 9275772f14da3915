"""`Update`: the public record of one step, decoded from the loop's output."""

from collections.abc import Mapping
from typing import NamedTuple

from qcore.algorithms import ALGORITHMS, Formula
from qcore.algorithms.features import get_features
from qcore.env.dynamics import Dynamics, get_dynamics
from qcore.env.world import ACTIONS, Action, Position, World
from qcore.expressions import DEFAULT_SCORE, INPUTS, NEXT_VALUES, parse_expression, typeset_source
from qcore.learning.agent import NO_ACTION, UpdateKind
from qcore.learning.policy import DRIVEN, EXPLORED, OBSERVED, SAMPLED, TIE
from qcore.run.snapshot import StepRecord

_KINDS = tuple(UpdateKind)
_CUSTOM_FORMULA = Formula("", template="{q} ← your rule", effect="Q went from {old} to {new}.")
_NO_QUESTION_KINDS = (
    UpdateKind.WAITING,
    UpdateKind.GRADIENT,
    UpdateKind.CUSTOM,
    UpdateKind.DIVERGED,
    UpdateKind.IMPROVEMENT,
    UpdateKind.HALTED,
)


class Weight(NamedTuple):
    name: str
    feature: float  # its value for this step's state and action
    old: float
    new: float


class Question(NamedTuple):
    """A quantity that a student can compute by hand from the rest of an update."""

    words: str  # as in "the new Q"
    answer: float


class Update(NamedTuple):
    """One step of a run: the transition, and the value update that it caused.

    Attributes:
        step: The step number, from 1.
        explored: The ε draw fired, or softmax chose a non-greedy action.
        tied: The action was drawn from several greedy ones.
        driven: The user chose the action.
        observed: The user stated the whole transition.
        went: The direction taken, which differs from `action` after a slip.
        landing: The cell entered, before any jump.
        next_state: None after `exit`, and for a planner.
        next_action: The next action, if the algorithm has preselected it.
        alpha: The step size used, after any schedule.
        future: The next state's value in the target: max Q′, for Q-learning.
        sampled: The action was drawn from a fixed or learned policy.
        overrode: The preselected action that a driven one replaced.
        updated_state: The state whose value went from `old` to `new`; with n steps, an earlier one.
        updated_action: The action of that value, or None for V.
        rewards: The rewards since `updated_state`, oldest first.
        updates: The number of updates in the step, where that varies; for a planner, of changed cells.
        preference: A policy learner's preference for the action, as (before, after).
        chance: Its probability of the action, as (before, after).
        weights: A linear learner's weights for the nonzero features.
        layer: The pick-ups collected before the step, as in `Run.layer`.
        next_layer: The same after the step.
        updated_layer: The layer of `updated_state`.
        expression: A typed rule's `update_expression`, with canonical spacing; otherwise "".
        inputs: The value of each name that `expression` reads.
        scored: A typed rule's `score_expression` ranked the actions, in place of Q.
    """

    step: int
    state: Position
    action: Action
    explored: bool
    tied: bool
    driven: bool
    went: Action
    reward: float
    landing: Position
    next_state: Position | None
    next_action: Action | None
    terminated: bool
    truncated: bool
    alpha: float
    gamma: float
    old: float
    future: float
    target: float
    new: float
    algorithm: str
    kind: UpdateKind
    sampled: bool
    overrode: Action | None
    updated_state: Position
    updated_action: Action | None
    rewards: tuple[float, ...]
    updates: int | None
    preference: tuple[float, float] | None
    chance: tuple[float, float] | None
    weights: tuple[Weight, ...]
    layer: int = 0
    next_layer: int = 0
    updated_layer: int = 0
    expression: str = ""
    inputs: Mapping[str, float] = {}
    scored: bool = False
    observed: bool = False

    @property
    def symbols(self) -> Formula:
        algorithm = ALGORITHMS[self.algorithm]
        if self.kind == UpdateKind.CUSTOM:
            return _CUSTOM_FORMULA
        if self.expression:
            return Formula(
                "", template="{q} ← " + "".join(text for text, _ in typeset_source(self.expression))
            )
        return algorithm.other_formulas.get(self.kind, algorithm.formula)

    @property
    def formula(self) -> str:
        """This update in symbols, as text."""
        return str(self.symbols)

    @property
    def td_error(self) -> float:
        return self.target - self.old

    @property
    def slipped(self) -> bool:
        return self.went != self.action

    @property
    def question(self) -> Question | None:
        """The quantity that a student can be asked to predict, if any."""
        if self.kind in _NO_QUESTION_KINDS:
            return None
        if self.kind == UpdateKind.QUEUED:
            return Question("the priority", abs(self.td_error))
        if self.kind == UpdateKind.LINEAR:
            weight = self.weights[-1]
            return Question(f"the new weight for “{weight.name}”", weight.new)
        return Question(f"the new {self.symbols.q}", self.new)


def decode_action(dynamics: Dynamics, state: int, action: int) -> Action:
    return Action.EXIT if dynamics.action_counts.item(state) == 1 else ACTIONS[action]


def can_slip(world: World, state: int) -> bool:
    """Return whether slip applies in `state`. It has no effect on leaving a terminal or jump cell."""
    row, column = world.state_space.decode_state(state)
    cell = world.legend[world.map[row][column]]
    return not (cell.ends or cell.jump)


def read_update(world: World, record: StepRecord) -> Update:
    """Decode the state and action indices of `record` into an `Update`."""
    step, selection, outcome, terms, settings, details, overrode = record
    dynamics, algorithm = get_dynamics(world), ALGORITHMS[settings.algorithm]
    decode_state, has_next = world.state_space.decode_state, step.next_action != NO_ACTION
    action, get_layer = decode_action(dynamics, step.state, step.action), world.state_space.get_layer
    slipped = outcome and can_slip(world, step.state)
    landing = dynamics.landing.item(step.state, step.action, outcome) if algorithm.has_agent else step.state
    landing = step.next_state if selection == OBSERVED else landing
    updated_state, updated_action = details.updated or (step.state, step.action)
    names = get_features(world, settings.features).names if details.weights else ()
    program = parse_expression("update_expression", settings.update_expression) if details.inputs else None
    inputs = {name: details.inputs[INPUTS.index(name)] for name in program.inputs} if program else {}
    return Update(
        step=step.step_index + 1,
        state=decode_state(step.state),
        action=action,
        explored=selection == EXPLORED,
        tied=selection == TIE,
        driven=selection == DRIVEN,
        observed=selection == OBSERVED,
        went=ACTIONS[dynamics.direction[step.action, outcome]] if slipped else action,
        reward=step.reward,
        landing=decode_state(landing),
        next_state=decode_state(step.next_state) if algorithm.has_agent and action != Action.EXIT else None,
        next_action=decode_action(dynamics, step.next_state, step.next_action) if has_next else None,
        terminated=step.terminated,
        truncated=step.truncated,
        alpha=terms.alpha,
        gamma=settings.gamma,
        old=terms.old,
        future=next((inputs[name] for name in inputs if name in NEXT_VALUES), terms.future),
        target=terms.target,
        new=terms.new,
        algorithm=settings.algorithm,
        kind=_KINDS[terms.kind],
        sampled=selection == SAMPLED,
        overrode=None if overrode == NO_ACTION else decode_action(dynamics, step.state, overrode),
        updated_state=decode_state(updated_state),
        updated_action=None if algorithm.has_v else decode_action(dynamics, updated_state, updated_action),
        rewards=details.rewards or (step.reward,),
        updates=details.update_count,
        preference=details.preference,
        chance=details.probability,
        weights=tuple([Weight(names[index], x, *change) for index, x, *change in details.weights if x]),
        layer=get_layer(step.state),
        next_layer=get_layer(step.next_state),
        updated_layer=get_layer(updated_state),
        expression=program.source if program else "",
        inputs=inputs,
        scored=bool(program) and settings.score_expression != DEFAULT_SCORE,
    )
