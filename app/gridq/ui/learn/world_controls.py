"""The sliders for the settings that override the world's."""

from collections.abc import Callable
from functools import partial
from typing import Any

from gridq.session.drivers import keep_converged
from gridq.settings import read_setting
from gridq.ui.view import Frame, Inputs, View
from qcore import World
from qcore.settings import WORLD_SETTINGS, get_world_settings


class WorldControls(View):
    """`Controls` lays out their rows. In Compare, both learners' sliders act on the page's own session."""

    follower_outputs = tuple(f"{name}*" for name in WORLD_SETTINGS)

    def get_inputs(self) -> Inputs:
        return (self.session.run.world,)

    @staticmethod
    def render_outputs(world: World) -> Frame:
        values = get_world_settings(world)
        return values | {f"{name}:typed": f"{value:.6g}" for name, value in values.items()}

    def get_handler(self, name: str) -> Callable[[Any], None] | None:
        setting = name.removesuffix(":typed")
        return partial(self._set_value, setting) if setting in WORLD_SETTINGS else None

    def _set_value(self, name: str, raw_value: object) -> None:
        with keep_converged(self.session):
            self.session.update_settings(**{name: read_setting(name, raw_value)})
