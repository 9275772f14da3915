"""The specification of an algorithm. The page and the commands read it instead of testing for names."""

from collections.abc import Callable, Mapping
from enum import StrEnum
from typing import Any, NamedTuple

from qcore.algorithms.formula import Formula
from qcore.env.dynamics import Dynamics
from qcore.env.world import World
from qcore.exact.target import Target
from qcore.learning.agent import Agent, Memory, NoMemory, UpdateKind
from qcore.learning.loop import Loop, Rule
from qcore.learning.policy import EPSILON_GREEDY, Behavior
from qcore.settings import Settings

ALPHA_SETTINGS = "alpha", "alpha_decay", "alpha_floor", "alpha_power"
EXPLORATION_SETTINGS = "epsilon", "epsilon_decay", "epsilon_floor", "epsilon_power", "softmax", "temperature"
GENERAL_SETTINGS = "algorithm", "gamma", "seed", "q0", *ALPHA_SETTINGS, *EXPLORATION_SETTINGS


class PolicyKind(StrEnum):
    """The source of an algorithm's actions."""

    GREEDY = "greedy"  # the action values, with exploration
    FIXED = "fixed"  # the `policy` setting
    IMPROVED = "improved"  # the `policy` setting, then each policy improvement
    LEARNED = "learned"  # a softmax over the preferences


class Algorithm(NamedTuple):
    """The specification that `register_algorithm` takes. The defaults describe tabular off-policy control.

    Attributes:
        name: The value of the `algorithm` setting.
        label: The name in menus.
        hint: A one-line description, without a final period.
        rule: A function `(agent, step) -> UpdateTerms`. A planner's is called by its `make_python_loop`.
        formula: The update in symbols and words.
        other_formulas: Overrides of `formula` by update kind.
        group: The menu heading.
        has_agent: Whether it samples transitions and has episodes. False for a planner.
        has_q: Whether it has action values.
        has_v: Whether it stores state values, instead of deriving them as max Q.
        policy: The source of its actions.
        on_policy: Whether it estimates the values of its ε-greedy policy.
        bootstraps: Whether its targets contain value estimates, as opposed to complete returns.
        settings: The settings that it uses in addition to `GENERAL_SETTINGS`.
        extra_settings: A NamedTuple of new settings, declared like `Settings`. Each name starts with `name`.
        ignored_settings: The general settings that have no effect on it.
        custom_rule_args: The extra arguments of a `rule=` function; None if it accepts no such function.
        memory: The class of its private state.
        behavior: How the loop selects actions and reads values.
        preselects_action: Whether `step.next_action` is selected before the update.
        counts_updates: Whether the rule applies α/nʷ itself, because its updates differ from its visits.
        make_python_loop: Builds an interpreted loop for an action count, instead of the compiled loop.
        estimate_cost: Returns the cost of one step, in Q-learning steps.
        max_episode_steps: The episode length at which a request for episodes raises `InputError`.
    """

    name: str
    label: str
    hint: str
    rule: Rule | Callable[[Dynamics, Agent], Any]
    formula: Formula
    other_formulas: Mapping[UpdateKind, Formula] = {}
    group: str = "Control"
    has_agent: bool = True
    has_q: bool = True
    has_v: bool = False
    policy: PolicyKind = PolicyKind.GREEDY
    on_policy: bool = False
    bootstraps: bool = True
    settings: tuple[str, ...] = ()
    ignored_settings: tuple[str, ...] = ()
    custom_rule_args: tuple[str, ...] | None = None
    memory: type[Memory] = NoMemory
    behavior: Behavior = EPSILON_GREEDY
    preselects_action: bool = False
    counts_updates: bool = False
    make_python_loop: Callable[[int], Loop] | None = None
    estimate_cost: Callable[[Settings], int] = lambda _: 1
    max_episode_steps: int = 10_000_000
    extra_settings: Any = None

    def uses(self, setting: str) -> bool:
        """Return whether `setting` affects this algorithm."""
        return setting in GENERAL_SETTINGS + self.settings and setting not in self.ignored_settings

    def get_target(self, world: World, settings: Settings, epsilon: float) -> Target:
        """Return the `Target` that it converges to in `world` with `settings` and `epsilon`."""
        is_soft = self.on_policy and not settings.softmax and not settings.epsilon_power
        return Target(world, settings.gamma, epsilon * is_soft, settings.policy * self.has_fixed_policy)

    @property
    def has_fixed_policy(self) -> bool:
        """Whether it evaluates the `policy` setting without improving it."""
        return self.policy == PolicyKind.FIXED

    @property
    def has_expression(self) -> bool:
        """Whether its rule is the `update_expression` setting."""
        return "update_expression" in self.settings

    @property
    def shows_chances(self) -> bool:
        """Whether its arrows are scaled by action probability."""
        return self.has_agent and self.policy != PolicyKind.GREEDY

    @property
    def takes_table(self) -> bool:
        """Whether it stores a Q-table, so that `run.q` can be assigned."""
        return self.has_q and not self.derive_q

    @property
    def derive_q(self) -> bool:
        """Whether its memory computes Q, instead of the agent storing it."""
        return self.memory.compute_q is not Memory.compute_q

    @property
    def weights(self) -> Callable[..., dict[str, float]] | None:
        """Its memory's `get_weights`, or None if it has no named weights."""
        return None if self.memory.get_weights is Memory.get_weights else self.memory.get_weights

    @property
    def overlay(self) -> str:
        """Its memory's `overlay`."""
        return self.memory.overlay
