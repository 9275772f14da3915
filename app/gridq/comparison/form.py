"""The fields that specify a comparison of two learners, and their conversion to a `Plan`."""

from typing import Any, NamedTuple

from gridq.comparison import plan as plans
from gridq.comparison import values as value_lists
from gridq.comparison.pair import LEARNER_NAMES, LearnerPair
from gridq.comparison.plan import (
    Plan,
    Series,
    build_series,
    list_used_settings,
    normalize_settings,
    replace_setting,
)
from gridq.comparison.values import NUMERIC_VALUES, SERIES_SETTINGS, format_values, parse_values
from gridq.sharing.world_text import read_world_text, serialize_world
from qcore import World
from qcore.experiments import DEFAULT_EPISODES, DEFAULT_SEEDS, MEASURES, default_measure, measures_for
from qcore.settings import Settings
from qcore.validation import coerce_number, parse_choice, validate_integer

MAX_SEEDS, MAX_EPISODES, MAX_STEPS = 1000, 2000, 20_000
INTEGER_FIELDS = {  # the label for error messages, and the maximum
    "seeds": ("Seeds", MAX_SEEDS),
    "episodes": ("Episodes", MAX_EPISODES),
    "steps": ("Steps", MAX_STEPS),
    "change_at": ("The step of the change", MAX_STEPS),
}


class FormFields(NamedTuple):
    """Scenes store these names, and `load_state` applies them in this order."""

    seeds: int = DEFAULT_SEEDS
    episodes: int = DEFAULT_EPISODES
    steps: int = 0  # 0 selects the default for the algorithms
    unit: str = "episode"
    each: str = ""  # the series setting
    each_values: tuple[tuple[Any, ...], ...] = ()  # one tuple for both learners, or one per learner
    against: str = ""  # the axis setting
    values: tuple[float, ...] = ()
    measure: str = ""  # empty selects the default for the world and the algorithms
    change_at: int = 0  # 0 selects half of the length
    change: World | None = None  # the world after step `change_at`


class PlanForm:
    """A field that does not apply to the current learners keeps its value, but has no effect on `plan`."""

    def __init__(self, pair: LearnerPair) -> None:
        self.pair, self.fields = pair, FormFields()
        self._plan_cache: tuple[object, Plan] | None = None

    def set_field(self, name: str, raw_value: object) -> None:
        """Parse `raw_value` into the field `name`. One setting cannot be both `each` and `against`."""
        fields = self.fields
        changes: dict[str, Any]
        match name:
            case "unit" | "measure":
                choices = ("episode", "step") if name == "unit" else MEASURES
                changes = {name: parse_choice(name, raw_value, *choices)}
            case "against":
                setting = parse_choice(name, raw_value, "", *NUMERIC_VALUES)
                changes = {name: setting, "values": NUMERIC_VALUES.get(setting, ())}
                changes |= {"each": "", "each_values": ()} if setting == fields.each else {}
            case "each":
                setting = parse_choice(name, raw_value, "", *SERIES_SETTINGS)
                values = (value_lists.get_default_values(setting, self.get_learners()),) if setting else ()
                changes = {name: setting, "each_values": values}
                changes |= {"against": "", "values": ()} if setting == fields.against else {}
            case "values":
                changes = {name: parse_values(fields.against, raw_value)}
            case "each_values":
                lists = str(raw_value).split("/", 1)
                min_count = 2 if len(lists) == 1 else 1
                changes = {name: tuple(parse_values(fields.each, text, min_count) for text in lists)}
            case "change":
                changes = {name: read_world_text(raw_value) if isinstance(raw_value, str) else None}
            case _:
                label, maximum = INTEGER_FIELDS[name]
                changes = {name: validate_integer(label, coerce_number(raw_value, int), maximum, minimum=1)}
        self.fields = fields._replace(**changes)

    def save_state(self) -> dict[str, object]:
        """Return the non-empty fields, in the form that `set_field` parses."""
        fields = self.fields
        saved = fields._asdict() | {
            "values": format_values(fields.values),
            "each_values": format_values(*fields.each_values),
            "change": fields.change and serialize_world(fields.change),
        }
        return {name: value for name, value in saved.items() if value or name == "measure"}

    def load_state(self, saved: dict[str, object]) -> None:
        if "measure" not in saved:  # a scene without this key plots the return
            self.set_field("measure", "return")
        for name in filter(saved.get, FormFields._fields):
            self.set_field(name, saved[name])

    @property
    def plan(self) -> Plan:
        inputs = self.pair.world, self.get_learners(), self.fields
        if not self._plan_cache or self._plan_cache[0] != inputs:
            self._plan_cache = inputs, self._build_plan(self.pair.world, self.fields)
        return self._plan_cache[1]

    def get_learners(self) -> list[Settings]:
        learners = [(each.run.settings._replace(seed=0), each.run.rule) for each in self.pair.members]
        return [replace_setting(settings, "rule", rule) if rule else settings for settings, rule in learners]

    def _build_plan(self, world: World, fields: FormFields) -> Plan:
        is_used = fields.each in list_used_settings(SERIES_SETTINGS, self.get_learners())
        setting = fields.each if is_used else ""
        series = self._build_series(setting)
        algorithms = [curve.settings.algorithm for curve in series]
        unit = fields.unit if plans.has_episodes(world, algorithms) else "step"
        length = fields.episodes if unit == "episode" else fields.steps or plans.get_default_steps(algorithms)
        is_valid = fields.measure in measures_for(world, algorithms)
        measure = fields.measure if is_valid else default_measure(world, algorithms, by_step=unit == "step")
        plan = Plan(world, series, fields.seeds, length, unit, measure, setting)
        if fields.against in list_used_settings(NUMERIC_VALUES, [curve.settings for curve in series]):
            plan = plan._replace(against=fields.against, values=fields.values)
        if unit == "step" and fields.change and can_replace_world(world, fields.change):
            plan = plan._replace(changes=((fields.change_at or length // 2, fields.change),))
        return plan

    def _build_series(self, setting: str) -> tuple[Series, ...]:
        """Return the series of learner A, and those of B that varying `setting` does not make duplicates."""
        fields, (learner_a, learner_b) = self.fields, self.get_learners()
        values = fields.each_values or ((),)
        first = build_series(LEARNER_NAMES[0], learner_a, setting, values[0])
        second = build_series(LEARNER_NAMES[1], learner_b, setting, values[-1])
        axis = (fields.against, fields.values[0]) if fields.against else ("seed", 0)
        seen = {normalize_settings(replace_setting(curve.settings, *axis)) for curve in first if setting}
        second = [
            item for item in second if normalize_settings(replace_setting(item.settings, *axis)) not in seen
        ]
        if not second:
            return tuple(first)
        return tuple(curve._replace(label=f"{curve.learner} {curve.label}") for curve in first + second)


def can_replace_world(world: World, other: World) -> bool:
    return other != world and (other.shape, other.moves) == (world.shape, world.moves)
