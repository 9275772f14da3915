"""The run settings and display settings as params. The former take their defaults and bounds from qcore."""

from collections.abc import KeysView
from typing import Any

import param

from qcore import validation
from qcore.algorithms import ALGORITHMS, get_algorithm
from qcore.env import MAX_PICKUPS
from qcore.settings import ABOUT, DEFAULTS, TYPES, validate_setting

MAX_CLIENTS = 200  # per process, by default

AGENT_LAYER = "agent"  # the display follows the agent's layer
AUTO, MAX_SPEED = "auto", "flat out"
SPEEDS = (AUTO, 1, 2, 5, 10, 20, 50, 100, 300, 1000, 10_000, 100_000, MAX_SPEED)  # steps per second
TABS = {"learn": "Learn", "lessons": "Lessons", "compare": "Compare", "edit": "Edit world"}
CUSTOM_RULE_LABEL = "Your rule"  # in place of the label of the algorithm whose update it replaces
GRID_MODES = {
    "best": "Best Q and arrows",
    "all": "All Q-values",
    "exact": "Exact values",
    "exact-all": "All exact Q-values",
    "error": "Error",
    "visits": "Visits",
}
MEASURES = {"steps": "Steps per episode", "return": "Return per episode", "error": "RMS error of the values"}
PARTS: tuple[str, ...] = (
    *("pickers", "about", "legend", "status", "buttons", "episode"),
    *("speed", "rewind", "sliders", "narration", "card", "curve"),
)
SETTING_PARTS = tuple(name for name in TYPES if name != "algorithm")  # each is that control alone


def build_param(name: str) -> Any:
    spec, default = ABOUT[name], DEFAULTS.get(name, 0.0)
    common: dict[str, Any] = {"default": default, "label": spec.label, "doc": spec.hint}
    if name == "algorithm":
        names: Any = KeysView(ALGORITHMS)  # a live view, so it includes later registrations
        return param.Selector(objects=names, **common)
    if TYPES[name] is bool:
        return param.Boolean(**common)
    if TYPES[name] is str:
        return param.String(**common)
    common["bounds"] = spec.low, spec.high
    return (param.Integer if TYPES[name] is int else param.Number)(**common)


RunSettings: Any = param.parameterized_class("RunSettings", {name: build_param(name) for name in TYPES})


class Display(param.Parameterized):
    """Display settings. None of them affects learning."""

    tab: Any = param.Selector(objects=list(TABS))
    show: Any = param.Selector(objects=list(GRID_MODES), doc="What the grid shows")
    path: Any = param.Boolean(doc="Draw the greedy path")
    layer: Any = param.Selector(objects=[AGENT_LAYER, *range(2**MAX_PICKUPS)], doc="The layer that is drawn")
    lock: Any = param.Boolean(doc="Keep the colour scale as it is")
    measure: Any = param.Selector(objects=list(MEASURES), doc="What the learning curve shows")
    predict: Any = param.Boolean(doc="Hide each new Q until it has been worked out")
    speed: Any = param.Selector(objects=list(SPEEDS), doc="Steps per second")
    more: Any = param.Boolean(doc="Show the controls that are behind More")
    narrate: Any = param.Boolean(default=True, doc="Say what is happening")
    theme: Any = param.Selector(objects=["auto", "light", "dark"])
    view: Any = param.Selector(objects=["page", "embed"], doc="The whole page, or the compact widget")
    parts: Any = param.Parameter(("buttons", "status", "sliders"), doc="What the widget has beside its grid")


DISPLAY_NAMES = tuple(name for name in Display.param if name != "name")


def read_setting(name: str, raw_value: object) -> Any:
    """Parse and validate `raw_value`, which may be text, as the run setting `name`."""
    if name == "algorithm":
        get_algorithm(algorithm := validate_setting(name, raw_value).strip().lower())
        return algorithm
    if TYPES.get(name) is bool:
        return validation.parse_boolean(name, raw_value)
    is_numeric = TYPES.get(name) in (int, float)
    return validate_setting(
        name, validation.coerce_number(raw_value, TYPES[name]) if is_numeric else raw_value
    )


def read_display(name: str, raw_value: object) -> Any:
    """Parse and validate `raw_value`, which may be text, as the `Display` param `name`."""
    parameter = Display.param[name]
    if isinstance(parameter, param.Boolean):
        return validation.parse_boolean(name, raw_value)
    if name != "parts":
        return validation.parse_choice(name, raw_value, *parameter.objects)
    parts = raw_value if isinstance(raw_value, list | tuple) else str(raw_value).replace(",", " ").split()
    return tuple(
        validation.parse_choice(name, part, *PARTS, *SETTING_PARTS)
        for part in parts
        if part not in ("grid", "none")
    )
