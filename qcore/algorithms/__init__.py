"""The algorithm registry, and the types and functions that define an algorithm.

Each family's module holds its update rules, memory, formulas and `SPECS`.
"""

from qcore.algorithms import (
    dqn,
    dyna,
    dynamic_programming,
    eligibility_traces,
    expression,
    linear,
    monte_carlo,
    n_step,
    policy_gradient,
    td_control,
    td_prediction,
)
from qcore.algorithms.expression import evaluate_update
from qcore.algorithms.formula import Formula
from qcore.algorithms.plugins import EXPORTED_LIST
from qcore.algorithms.registry import (
    ALGORITHMS,
    GROUPS,
    get_algorithm,
    get_kernel,
    load_plugins,
    register_algorithm,
    resolve_settings,
)
from qcore.algorithms.spec import Algorithm, PolicyKind
from qcore.kernels.jit import register_jitable
from qcore.learning.agent import BOOTSTRAP, Agent, Memory, Step, UpdateTerms
from qcore.learning.policy import get_max_q
from qcore.settings import Settings, SettingSpec

__all__ = [
    "ALGORITHMS",
    "BOOTSTRAP",
    "EXPORTED_LIST",
    "GROUPS",
    "Agent",
    "Algorithm",
    "Formula",
    "Memory",
    "PolicyKind",
    "SettingSpec",
    "Step",
    "UpdateTerms",
    "evaluate_update",
    "get_algorithm",
    "get_kernel",
    "get_max_q",
    "load_plugins",
    "register_algorithm",
    "register_jitable",
    "resolve_settings",
]

DEFAULT_ALGORITHM = Settings().algorithm
DEFAULT_PAIR = DEFAULT_ALGORITHM, "sarsa"  # the initial algorithms of a comparison

_CONTROL_FAMILIES = td_control, n_step, eligibility_traces, dyna, monte_carlo
_OTHER_FAMILIES = dynamic_programming, td_prediction, linear, dqn, policy_gradient, expression
for _family in *_CONTROL_FAMILIES, *_OTHER_FAMILIES:
    for _spec in _family.SPECS:
        register_algorithm(_spec)
