"""The registered algorithms. The registry grows at run time, so read it when needed and not at import."""

import re
import warnings
from functools import cache
from pkgutil import resolve_name
from typing import Any, cast

from qcore.algorithms.plugins import list_plugins
from qcore.algorithms.spec import Algorithm
from qcore.env.world import World
from qcore.kernels.jit import InterpretedKernel, Kernel
from qcore.learning.loop import Rule, make_loop
from qcore.settings import Settings, build_settings, register_settings
from qcore.validation import InputError, format_mismatch, format_suggestion

ALGORITHMS: dict[str, Algorithm] = {}  # by name, in registration order, which is the menu order
GROUPS: list[str] = []


def register_algorithm(spec: Algorithm) -> None:
    """Make an algorithm available to runs, sweeps, menus and commands in this process.

    Args:
        spec: The algorithm. `spec.name` becomes a valid value of the `algorithm` setting.

    Raises:
        InputError: `spec.name` is malformed or already registered, or a setting is unknown or invalid.
    """
    if not re.fullmatch(r"[a-z][a-z0-9-]*", spec.name):
        raise InputError(f"name must match [a-z][a-z0-9-]*, such as 'my-rule'; got {spec.name!r:.40}.")
    if spec.name in ALGORITHMS:
        raise InputError(f"An algorithm named {spec.name!r} is already registered.")
    if unknown := sorted({*spec.settings, *spec.ignored_settings}.difference(Settings._fields)):
        raise InputError(f"Algorithm {spec.name!r} names unknown settings: {', '.join(unknown)}.")
    if spec.extra_settings:
        register_settings(spec.name, spec.extra_settings)
        spec = spec._replace(settings=(*spec.settings, *spec.extra_settings._fields))
    ALGORITHMS[spec.name] = spec
    if spec.group not in GROUPS:
        GROUPS.append(spec.group)


@cache
def load_plugins() -> dict[str, str]:
    """Register each installed plugin, once, and return their references by algorithm name.

    Call it before listing the algorithms or the settings. A plugin that fails is skipped with a warning.
    """
    references = {}
    for reference in list_plugins():
        try:
            spec = resolve_name(reference)
            if not isinstance(spec, Algorithm):
                raise TypeError(format_mismatch("The entry point", "a qcore.Algorithm", spec))
            if (
                spec.name not in ALGORITHMS or ALGORITHMS[spec.name].rule is not spec.rule
            ):  # it may register itself
                register_algorithm(spec)
            references[spec.name] = reference
        except (Exception, SystemExit) as error:  # third-party code
            warnings.warn(f"gridq skipped the plugin {reference}: {error!r}", RuntimeWarning, stacklevel=2)
    return references


def get_algorithm(name: str) -> Algorithm:
    """Return the spec of algorithm `name`, loading plugins if necessary, or raise `InputError`."""
    if name not in ALGORITHMS and name not in load_plugins():
        hint = (
            f"{format_suggestion(name, list(ALGORITHMS))} A plugin's algorithm needs its package installed."
        )
        raise InputError(f"There is no algorithm {name!r:.40}. {hint}")
    return ALGORITHMS[name]


def resolve_settings(world: World, raw_values: dict[str, Any]) -> Settings:
    """Like `build_settings`, but first load the algorithm, since a plugin's may add settings."""
    if isinstance(name := raw_values.get("algorithm"), str):
        get_algorithm(name)
    return build_settings(world, raw_values)


@cache
def get_kernel(name: str, action_count: int) -> Kernel:
    """Return the learning loop of algorithm `name`, specialized for `action_count` actions."""
    spec = get_algorithm(name)
    if spec.make_python_loop:
        return InterpretedKernel(spec.make_python_loop(action_count))
    rule = cast(Rule, spec.rule)
    return Kernel(make_loop(rule, action_count, spec.preselects_action, spec.counts_updates, spec.behavior))
