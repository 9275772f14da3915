"""The controls for the run's settings."""

from collections.abc import Callable
from functools import partial
from typing import Any

from gridq.session.drivers import keep_converged
from gridq.session.session import EXACT_MODES, generate_seed
from gridq.settings import SETTING_PARTS, read_setting
from gridq.templates import has_slider, render_cached_macro
from gridq.ui.learn.policy_editor import DRAWN_OPTION
from gridq.ui.view import Frame, Inputs, View
from qcore.algorithms import ALGORITHMS
from qcore.env import is_drawn_policy
from qcore.expressions import SETTING_INPUTS
from qcore.settings import ABOUT, WORLD_SETTINGS, Settings

PRIMARY_SETTINGS = ("alpha", "gamma", "epsilon")  # shown outside More settings, with the algorithm's own
OTHER_SETTINGS = ("algorithm", "seed", *SETTING_INPUTS)  # their controls are not in the list of settings


class Controls(View):
    follower_outputs = (*Settings._fields, "*:typed", "settings", "*_*")  # a plugin's settings have a prefix

    def get_inputs(self) -> Inputs:
        session, display = self.session, self.session.display
        is_exact = session.grid_mode in EXACT_MODES or not session.run.facts.has_agent
        has_room = (display.tab, display.view, self.prefix) == ("learn", "page", "")
        parts = display.parts if (display.view, self.prefix) == ("embed", "") else ("sliders",)
        return session.run.settings, self.prefix, is_exact and has_room, parts

    @staticmethod
    def render_outputs(
        settings: Settings, prefix: str, is_world_primary: bool, parts: tuple[str, ...]
    ) -> Frame:
        """If `is_world_primary`, the world's sliders are beside γ, as all three change the policy."""
        algorithm = ALGORITHMS[settings.algorithm]
        used = [name for name in settings._fields if algorithm.uses(name) and name not in OTHER_SETTINGS]
        primary = tuple(name for name in used if name in (*PRIMARY_SETTINGS, *algorithm.settings))
        advanced = tuple(name for name in used if name not in primary)
        if is_world_primary:
            primary += tuple(WORLD_SETTINGS)
        else:
            advanced = *WORLD_SETTINGS, *advanced
        if set(parts) & set(SETTING_PARTS):  # an embed that names its settings
            listed = (*parts, *primary) if "sliders" in parts else parts
            primary, advanced = tuple(name for name in (*primary, *advanced, "seed") if name in listed), ()

        values = {name: getattr(settings, name) for name in (*used, "seed")}
        text_inputs = {name: value for name, value in values.items() if not isinstance(value, bool | str)}
        policy = DRAWN_OPTION if is_drawn_policy(settings.policy) else settings.policy
        custom_policy = "" if policy in (*ABOUT["policy"].choices, DRAWN_OPTION) else policy  # from a link
        values |= {"policy": policy} if "policy" in values else {}
        return {
            "settings": render_cached_macro(
                "page/fragments.settings", primary, advanced, algorithm.uses("seed"), custom_policy, prefix
            ),
            "with_softmax": {"hidden": not settings.softmax},
            "without_softmax": {"hidden": settings.softmax},
            "algorithm": settings.algorithm,
            **{name: value for name, value in values.items() if name not in text_inputs or has_slider(name)},
            **{f"{name}:typed": _format_input(name, value) for name, value in text_inputs.items()},
        }

    def get_handler(self, name: str) -> Callable[[Any], None] | None:
        if (setting := name.removesuffix(":typed")) in self.session.run.settings._fields:
            return partial(self._set_value, setting)
        return super().get_handler(name)

    def _set_value(self, name: str, raw_value: object) -> None:
        with keep_converged(self.session, is_enabled=name == "gamma" and not self.prefix):
            self.session.update_settings(**{name: read_setting(name, raw_value)})

    def on_reseed(self, _: object) -> None:
        self.session.update_settings(seed=generate_seed())


def _format_input(name: str, value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    return f"{value:.2f}" if name in PRIMARY_SETTINGS and value == round(value, 2) else f"{value:.12g}"
