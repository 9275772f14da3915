"""The settings of a run, each with its type, default, bounds, label and hint.

The keywords of `Run`, the command line's flags, the link parameters and the sliders derive from these.
"""

from collections import namedtuple
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from statistics import fmean
from typing import Annotated, Any, NamedTuple, cast, get_args, get_type_hints

from qcore import validation
from qcore.env.drawn_policy import convert_to_text, is_drawn_policy, normalize_drawing
from qcore.env.world import ACTION_OFFSETS, ACTIONS, World
from qcore.expressions import DEFAULT_SCORE, DEFAULT_UPDATE, SETTING_INPUTS, validate_expression
from qcore.validation import InputError, format_mismatch


class SettingSpec(NamedTuple):
    label: str
    hint: str
    low: float = 0
    high: float = 1
    choices: Mapping[str, str] = {}  # of a text setting: value to label


_Spec = SettingSpec  # keeps each setting on one line
POLICIES = {
    "random": "Any move, at random",
    "optimal": "An optimal policy",
    "left right": "Left or right",
    "up down": "Up or down",
    **{move: f"Always {move}" for move in ("up", "right", "down", "left")},
}
FEATURES = {"hand-made": "Hand-made", "tiles": "Coarse tiles", "table": "One for each cell and move"}
FEATURES["cells"] = "The same, blind to pick-ups"


class Settings(NamedTuple):
    """The names and order of the fields are part of stored checksums."""

    algorithm: Annotated[str, _Spec("Algorithm", "The rule that the agent learns by")] = "q-learning"
    alpha: Annotated[float, _Spec("α learning rate", "How far each update moves toward its target")] = 0.5
    gamma: Annotated[float, _Spec("γ discount", "How much later reward is worth now")] = 0.9
    epsilon: Annotated[float, _Spec("ε exploration", "How often the agent tries a random move")] = 0.2
    seed: Annotated[int, _Spec("Seed", "The same seed gives the same run", 0, 2**53 - 1)] = 0
    q0: Annotated[float, _Spec("Initial Q", "High hopes make the agent try everything", -1e9, 1e9)] = 0.0

    softmax: Annotated[bool, _Spec("Softmax", "In place of ε, try better moves more often")] = False
    temperature: Annotated[float, _Spec("Temperature", "How evenly softmax spreads its tries", 0, 1e9)] = 0.1

    alpha_decay: Annotated[float, _Spec("α decay", "α is multiplied by this after each episode")] = 1.0
    alpha_floor: Annotated[float, _Spec("α floor", "Decay takes α no lower than this")] = 0.0
    alpha_power: Annotated[float, _Spec("α by visits", "The w in α/nʷ, for a value's nth update")] = 0.0
    epsilon_decay: Annotated[float, _Spec("ε decay", "ε is multiplied by this after each episode")] = 1.0
    epsilon_floor: Annotated[float, _Spec("ε floor", "Decay takes ε no lower than this")] = 0.0
    epsilon_power: Annotated[float, _Spec("ε by visits", "The w in ε/nʷ, on a cell's nth visit")] = 0.0

    trace_decay: Annotated[float, _Spec("λ trace decay", "How far back each surprise reaches")] = 0.9
    planning_steps: Annotated[int, _Spec("Planning steps", "Remembered moves replayed per step", 0, 1000)] = 5
    bonus: Annotated[float, _Spec("κ bonus", "The lure of moves not tried for a long time")] = 1e-3
    replay: Annotated[bool, _Spec("Replay", "Train on a mix of past moves, not only the last")] = True
    target_network: Annotated[bool, _Spec("Target network", "Take targets from a copy that lags")] = True

    policy: Annotated[str, _Spec("Policy", "The moves to pick evenly from", choices=POLICIES)] = "random"
    evaluation_sweeps: Annotated[
        int, _Spec("Evaluation sweeps", "The most sweeps between two improvements", 1, 10_000)
    ] = 1000
    n_steps: Annotated[int, _Spec("n steps", "How many rewards each update waits for", 1, 1000)] = 1
    every_visit: Annotated[bool, _Spec("Every visit", "Learn from each visit, not just the first")] = False
    threshold: Annotated[float, _Spec("θ threshold", "A smaller surprise does not join the queue")] = 1e-4
    features: Annotated[str, _Spec("Features", "What the agent sees of a move", choices=FEATURES)] = (
        "hand-made"
    )
    actor_alpha: Annotated[float, _Spec("Actor's α", "How far each update moves the policy", 0, 10)] = 1.0

    update_expression: Annotated[str, _Spec("Update", "The new Q, as a formula")] = DEFAULT_UPDATE
    score_expression: Annotated[str, _Spec("Score", "The move that scores highest is the best")] = (
        DEFAULT_SCORE
    )


def read_declarations(settings_class: Any) -> dict[str, tuple[Any, ...]]:
    """Return the arguments of each field's `Annotated` type: (value type, `SettingSpec`)."""
    return {
        name: get_args(hint) for name, hint in get_type_hints(settings_class, include_extras=True).items()
    }


# These three grow when an algorithm with its own settings is registered.
TYPES: dict[str, type] = {name: value_type for name, (value_type, _) in read_declarations(Settings).items()}
ABOUT: dict[str, SettingSpec] = {name: spec for name, (_, spec) in read_declarations(Settings).items()}
DEFAULTS: dict[str, Any] = dict(Settings._field_defaults)
_extended_classes: dict[str, Any] = {}  # by algorithm: the fields of `Settings`, and then its own

# These are accepted wherever a setting is, but they override fields of the world, and are not in `Settings`.
WORLD_SETTINGS = {
    "slip": _Spec("Slip (noise)", "How often a move goes another way"),
    "step_reward": _Spec("Step reward", "What an ordinary move pays: the living reward", -1e9, 1e9),
}
TYPES |= dict.fromkeys(WORLD_SETTINGS, float)
ABOUT |= WORLD_SETTINGS


def register_settings(algorithm: str, extra_settings: Any) -> None:
    """Add the fields of `extra_settings`, a NamedTuple declared like `Settings`, to those of `algorithm`."""
    declarations, prefix = read_declarations(extra_settings), algorithm.replace("-", "_") + "_"
    defaults = {}
    for name, declaration in declarations.items():
        # The prefix keeps names apart from those of other plugins, flags and link parameters.
        if not name.startswith(prefix) or not name.islower() or name in TYPES:
            raise InputError(
                format_mismatch("A setting's name", f"new, lowercase and start with {prefix}", name)
            )
        if len(declaration) != 2 or declaration[0] not in (bool, int, float):
            raise InputError(f"{name} must be Annotated with bool, int or float, and a SettingSpec.")
        defaults[name] = _validate_scalar(name, extra_settings._field_defaults.get(name), *declaration)
    for name, declaration in declarations.items():
        (TYPES[name], ABOUT[name]), DEFAULTS[name] = declaration, defaults[name]
    fields = Settings._field_defaults | defaults
    cls = cast(Any, namedtuple("Settings", fields, defaults=fields.values()))
    cls._replace = _replace_settings
    cls.__reduce__ = lambda self: (create_settings, (self._asdict(),))
    _extended_classes[algorithm] = cls


def create_settings(values: Mapping[str, Any]) -> Settings:
    """Return `Settings` with the own settings of the algorithm in `values`, and without any other's."""
    cls = _extended_classes.get(values.get("algorithm", ""), Settings)
    return cast(Settings, cls(**{name: values[name] for name in cls._fields if name in values}))


def _replace_settings(settings: Settings, **changes: Any) -> Settings:
    """Like `NamedTuple._replace`, except that a change of algorithm also changes which fields exist."""
    if "algorithm" not in changes and (unknown := changes.keys() - settings._fields):
        raise InputError(f"{settings.algorithm} has no setting {min(unknown)}.")
    return create_settings(settings._asdict() | changes)


Settings._replace = _replace_settings  # type: ignore[assignment, method-assign]


def _validate_scalar(name: str, value: Any, value_type: type, spec: SettingSpec) -> Any:
    if value_type is bool:
        return validation.validate_boolean(name, value)
    if value_type is int:
        return validation.validate_integer(name, value, int(spec.high), int(spec.low))
    return validation.validate_number(name, value, spec.low, spec.high)


def validate_setting(name: str, value: Any) -> Any:
    """Return `value` as the exact type of the setting `name`. Kernels rely on this, and check nothing."""
    if name not in TYPES:
        raise InputError(f"There is no setting {name!r:.40}. {validation.format_suggestion(name, TYPES)}")
    spec = ABOUT[name]
    if TYPES[name] is not str:
        return _validate_scalar(name, value, TYPES[name], spec)
    if name in SETTING_INPUTS:
        return validate_expression(name, value)
    if name == "policy":
        text = convert_to_text(value)
        return normalize_drawing(text) if is_drawn_policy(text) else _normalize_policy(text)
    text = validation.validate_text(name, value)
    return validation.parse_choice(name, text, *spec.choices) if spec.choices else text


def _normalize_policy(text: str) -> str:
    """Return the key of `POLICIES` with the same words as `text`, or else its actions, sorted."""
    words = set(text.lower().replace(",", " ").split())
    if presets := [policy for policy in POLICIES if set(policy.split()) == words]:
        return presets[0]
    actions = ACTIONS[: len(ACTION_OFFSETS)]
    if not words or not words <= set(actions):
        expected = "'random', 'optimal', moves such as 'left right', or rows of arrows such as '>>v/^<<'"
        message = format_mismatch("policy", expected, text)
        raise InputError(f"{message} The moves are {', '.join(actions)}.")
    return " ".join(sorted(words))


def validate_world(world: World) -> World:
    if not isinstance(world, World):
        raise TypeError(format_mismatch("world", "a World, from load_world or parse_world", world))
    return world


def get_world_settings(world: World) -> dict[str, float]:
    """Return the value of each of `WORLD_SETTINGS` in `world`. A list of step rewards gives its mean."""
    return {"slip": world.slip, "step_reward": fmean(world.step_reward)}


def override_world(world: World, raw_values: Mapping[str, Any]) -> tuple[World, dict[str, Any]]:
    """Return `world` with the `WORLD_SETTINGS` in `raw_values` that are not None, and the other values."""
    others = dict(raw_values)
    overrides = {name: others.pop(name, None) for name in WORLD_SETTINGS}
    overrides = {
        name: validate_setting(name, value) for name, value in overrides.items() if value is not None
    }
    return replace(validate_world(world), **overrides) if overrides else world, others


@lru_cache(maxsize=128)
def clear_world_settings(world: World) -> World:
    """Return `world` with `WORLD_SETTINGS` at 0, so that worlds which differ only in those compare equal."""
    return override_world(world, dict.fromkeys(WORLD_SETTINGS, 0.0))[0]


def build_settings(world: World, raw_values: dict[str, Any]) -> Settings:
    """Validate `raw_values`. A missing or None value takes its default, which for gamma is `world.gamma`."""
    values = {name: value for name, value in raw_values.items() if value is not None or name not in TYPES}
    values.setdefault("gamma", validate_world(world).gamma)
    for name in values.keys() & WORLD_SETTINGS:
        raise InputError(f"{name} is a key of the world here, not one of the settings.")
    return create_settings({name: validate_setting(name, value) for name, value in values.items()})
