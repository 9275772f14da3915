"""The controls of a `PlanForm`."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

from gridq.comparison.form import FormFields, PlanForm, can_replace_world
from gridq.comparison.plan import NOISY_MEASURES, Plan, has_episodes, list_used_settings
from gridq.comparison.values import NUMERIC_VALUES, SERIES_SETTINGS, format_values
from gridq.session.session import Session
from gridq.sharing.world_text import get_built_in_name, read_world_text
from gridq.templates import render_cached_macro
from gridq.ui.learn.picker import Picker
from gridq.ui.view import Frame, Inputs, View
from qcore import World
from qcore.catalog import BUILT_IN, built_in
from qcore.experiments import MEASURES, measures_for
from qcore.settings import ABOUT, Settings
from qcore.validation import InputError, parse_choice

MAX_CUSTOM_WORLDS = 10  # the most recent ones are options for the world change


class FormView(View):
    """Hides the fields that do not apply to the current plan."""

    follower_outputs = tuple(f"{name}*" for name in FormFields._fields)

    def __init__(self, session: Session, form: PlanForm, picker: Picker) -> None:
        super().__init__(session, "many_")
        self.form, self.picker = form, picker

    def get_inputs(self) -> Inputs:
        return self.form.plan, self.form.fields, self.form.get_learners(), self.picker.custom_worlds

    @staticmethod
    def render_outputs(plan: Plan, fields: FormFields, learners: list[Settings], custom: list[str]) -> Frame:
        units = ("episode", "step") if has_episodes(plan.world, plan.algorithms) else ("step",)
        worlds = _list_worlds(plan.world, fields.change, custom) if plan.unit == "step" else {}
        time_axis = "episode" if plan.measure in NOISY_MEASURES else plan.unit_label
        axes = list_used_settings(NUMERIC_VALUES, [series.settings for series in plan.series])
        varied = list_used_settings(SERIES_SETTINGS, learners)
        options = {
            "measure": {name: MEASURES[name] for name in measures_for(plan.world, plan.algorithms)},
            "unit": {unit: "sweeps" if plan.is_planning_only else f"{unit}s" for unit in units},
            "against": {"": time_axis} | {name: ABOUT[name].label for name in axes},
            "each": {"": "learner"} | {name: ABOUT[name].label for name in varied},
            "change": {"": "no change"} | {key: world.name or "Your world" for key, world in worlds.items()},
        }
        frame: Frame = {
            f"{name}_options": render_cached_macro("compare/sweep.field_select", name, tuple(labels.items()))
            for name, labels in options.items()
        }
        if worlds:
            frame["change"] = next((key for key, world in worlds.items() if world == fields.change), "")
        return frame | {
            **{name: getattr(plan, name) for name in ("seeds", "unit", "measure", "against", "each")},
            f"{plan.unit}s": plan.length,
            "values": format_values(plan.values),
            "each_values": format_values(*fields.each_values),
            "change_at": fields.change_at or plan.length // 2,
            "seeds_box": {"hidden": plan.is_planning_only},
            "episodes_box": {"hidden": plan.unit != "episode"},
            "steps_box": {"hidden": plan.unit != "step"},
            "values_row": {"hidden": not plan.against},
            "each_row": {"hidden": not plan.each},
            "change_row": {"hidden": not worlds},
            "change_at_row": {"hidden": not plan.changes},
        }

    def get_handler(self, name: str) -> Callable[[Any], None] | None:
        if name == "change":
            return self._select_world
        return partial(self.form.set_field, name) if name in FormFields._fields else None

    def _select_world(self, key: object) -> None:
        worlds = _list_worlds(self.form.pair.world, self.form.fields.change, self.picker.custom_worlds)
        world = worlds.get(parse_choice("The world", key, "", *worlds))
        self.form.fields = self.form.fields._replace(change=world)


def _list_worlds(current: World, selected: World | None, custom_worlds: list[str]) -> dict[str, World]:
    """Return the worlds that can replace `current` during a run, by option key."""
    custom = map(_read_world, custom_worlds[:MAX_CUSTOM_WORLDS])
    worlds = dict.fromkeys([selected, *custom, *map(built_in, BUILT_IN)])
    compatible = [world for world in worlds if world and can_replace_world(current, world)]
    compatible.sort(key=lambda world: world.name)
    return {get_built_in_name(world) or f"own-{index}": world for index, world in enumerate(compatible)}


@lru_cache(maxsize=MAX_CUSTOM_WORLDS)
def _read_world(text: str) -> World | None:
    """Return None if `text`, which comes from browser storage, is invalid."""
    try:
        return read_world_text(text)
    except InputError:
        return None
