"""A server's default world, lesson or scene, for clients whose link specifies none."""

from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from typing import NamedTuple
from urllib.parse import parse_qsl

from gridq.lessons.format import Lesson
from gridq.settings import DISPLAY_NAMES
from gridq.sharing.limits import truncate_scene
from gridq.sharing.link import write_link
from gridq.sharing.scene import Scene
from gridq.ui.page import Page
from gridq.ui.page_factory import START_PARAMETERS, add_default_lesson, open_page, parse_link_parameters
from qcore import World
from qcore.settings import Settings
from qcore.validation import InputError


class StartConfig(NamedTuple):
    world: World | None = None
    lesson: str = ""
    link: str = ""  # a query, which the client's own parameters override
    full_scene: Scene | None = None  # set if `link` holds only the scene's world and settings
    lessons: Mapping[str, Lesson] | None = None  # offered in addition to the built-in lessons

    @classmethod
    def from_scene(cls, world: World, scene: Scene) -> StartConfig:
        """Start at `scene`, even if it exceeds the limits on links. Raises `InputError` for invalid edits."""
        initial = scene.strip_history()
        with suppress(InputError):  # too large for a link
            if truncate_scene(scene) == scene:
                return cls(world, link=write_link(scene))
        return cls(world, link=write_link(Scene(initial.world, initial.settings)), full_scene=scene)

    def create_page(self, query: str, address: str = "") -> Page:
        page_factory = partial(open_page, world=self.world, address=address, lessons=self.lessons)
        if (link_params := parse_link_parameters(query).keys()) & START_PARAMETERS:
            return page_factory(query)
        page = page_factory(f"{self.link}&{add_default_lesson(query, self.lesson)}")
        if self.full_scene and link_params.isdisjoint(("step", *Settings._fields)):
            page.open_scene(self.full_scene)
            for name, value in parse_qsl(query):
                if name.lower() in DISPLAY_NAMES:
                    page.handle_event(name.lower(), value)
        return page
