"""A plugin, which test_plugins.py packages and installs."""

from typing import Annotated, NamedTuple

from qcore.algorithms import (
    BOOTSTRAP,
    Algorithm,
    Formula,
    SettingSpec,
    UpdateTerms,
    get_max_q,
    register_jitable,
)


class ExtraSettings(NamedTuple):
    hysteretic_ratio: Annotated[float, SettingSpec("Bad news", "How much of it counts")] = 0.1


@register_jitable
def update_hysteretic(agent, step):
    old = agent.q[step.state, step.action]
    future = 0.0 if step.terminated else get_max_q(agent.q, step.next_state)
    target = step.reward + agent.settings.gamma * future
    alpha = step.alpha if target >= old else step.alpha * agent.settings.hysteretic_ratio
    new = agent.q[step.state, step.action] = old + alpha * (target - old)
    return UpdateTerms(old, future, target, alpha, new, BOOTSTRAP)


SPEC = Algorithm(
    "hysteretic",
    "Hysteretic Q",
    "Optimistic",
    update_hysteretic,
    Formula("max Q′"),
    extra_settings=ExtraSettings,
)
CLASHING_SPEC = SPEC._replace(name="clashing")  # its setting lacks the prefix
