"""The selects above the grid, and the list of custom worlds that the browser stores."""

import json
import tomllib
from contextlib import suppress
from functools import lru_cache
from html import escape

from gridq.session.edit_history import is_unedited_maze
from gridq.session.session import Session
from gridq.settings import CUSTOM_RULE_LABEL, GRID_MODES
from gridq.sharing.world_text import get_built_in_name, serialize_world
from gridq.templates import render_cached_macro, render_macro
from gridq.text.numbers import format_number
from gridq.ui.audience import Spoiler
from gridq.ui.view import Frame, Inputs, View
from qcore import Run, Solution, World, parse_world
from qcore.algorithms import Algorithm
from qcore.catalog import BUILT_IN, built_in
from qcore.settings import clear_world_settings, get_world_settings
from qcore.validation import parse_choice

TRANSIENT_OPTION = "passing"  # option key of a world that is neither built in nor stored
DEFAULT_CREDIT = " Made for gridq."  # omitted from the description that the page shows
# Variants for a single figure or edition. The select lists one only while a figure or a link has it open.
UNLISTED_WORLDS = ("random-walk-19", "gap-right", "gap-left", "gap-both", "aima-3e")


class Picker(View):
    follower_outputs = ("about", "algorithm_label", "shows", "world", "worlds")

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.custom_worlds: list[str] = []  # world files, newest first; parsed only when selected
        self._last_state: tuple[Run | None, World | None] = (None, None)

    def handle_handshake(self, handshake: dict[str, object]) -> None:
        with suppress(ValueError, TypeError, RecursionError):
            stored = [text for text in json.loads(str(handshake.get("own_worlds"))) if isinstance(text, str)]
            self.custom_worlds = list(dict.fromkeys([*self.custom_worlds, *stored]))

    def sync_state(self) -> None:
        show = self.session.display.show
        if show != "best" and show not in get_show_options(self.session.run.facts):
            self.session.set_display(show="best")
        self._store_new_world()

    def _store_new_world(self) -> None:
        """Store the run's world if it is new. An edited world replaces the one that it was made from."""
        session, run, (old_run, old_world) = self.session, self.session.run, self._last_state
        if run.world is old_world or session.is_jumping or (run is old_run and run.pending_changes):
            return  # a replay or a rewind passes through earlier worlds
        self._last_state = run, run.world
        is_transient = session.tab == "lessons" or run.pending_changes or is_unedited_maze(run.world)
        is_override = run.has_overridden_world or (
            session.tab != "edit" and _is_overridden_built_in(run.world)
        )
        if is_transient or is_override or get_built_in_name(run.world):
            return
        if (text := serialize_world(run.world)) not in self.custom_worlds:
            self._store_world(text, replaces=serialize_world(old_world) if old_run is run else None)

    def get_inputs(self) -> Inputs:
        session, run = self.session, self.session.run
        spec = run.facts._replace(label=CUSTOM_RULE_LABEL) if run.rule else run.facts
        return run.world, self.custom_worlds, session.evaluator.solution, spec, session.grid_mode

    @staticmethod
    def render_outputs(
        world: World, custom_worlds: list[str], solution: Solution | None, spec: Algorithm, show: str
    ) -> Frame:
        description = world.description.replace(DEFAULT_CREDIT, "")
        if description and _is_overridden_built_in(world):  # its description may give other values
            slip, reward = map(format_number, get_world_settings(world).values())
            description = f"“{world.name}”, changed to slip {slip} and step reward {reward}."
        description = (solution and solution.explanation) or description
        shows = get_show_options(spec)
        label = shows.get(show, GRID_MODES[show])
        return render_world_select(world, custom_worlds) | {
            "about": escape(description),
            "algorithm_label": spec.label,
            "shows": render_cached_macro(
                "page/fragments.shows", tuple(shows.items()), label[0].lower() + label[1:]
            ),
        }

    def get_spoilers(self) -> dict[str, Spoiler]:
        return {"about": Spoiler.EXPLANATION}

    def on_world(self, name: object) -> None:
        text = _get_custom_options(self.custom_worlds).get(str(name))
        world = parse_world(text) if text else built_in(parse_choice("world", name, *BUILT_IN))
        self.session.restart_run(world, gamma=world.gamma)

    def on_remove_world(self, _: object) -> None:
        self._store_world(None, replaces=serialize_world(self.session.run.world))

    def _store_world(self, text: str | None, replaces: str | None) -> None:
        """Add `text` and remove `replaces`. Only this change is sent, since browser tabs share the list."""
        self.custom_worlds = [each for each in (text, *self.custom_worlds) if each and each != replaces]
        if self.session.display.view == "page":
            self.session.emit_event("own_worlds", {"add": text, "remove": replaces})


def render_world_select(world: World, custom_worlds: list[str], prefix: str = "") -> Frame:
    custom = _get_custom_options(custom_worlds)
    selected = get_built_in_name(world) or next(
        (key for key in custom if custom[key] == serialize_world(world)), TRANSIENT_OPTION
    )
    names = [
        (key, f"Your world: {_parse_world_name(text)}".removesuffix(": ")) for key, text in custom.items()
    ]
    transient = [(TRANSIENT_OPTION, world.name or "This world")] * (selected == TRANSIENT_OPTION)
    return {
        "worlds": _render_select(
            tuple(transient + names), prefix, selected, selected in custom and not prefix
        ),
        "world": selected,
    }


def _is_overridden_built_in(world: World) -> bool:
    """Return whether `world` differs from a built-in one in slip or step reward, and in nothing else."""
    others = (other for other in map(built_in, BUILT_IN) if other.map == world.map and other != world)
    return any(clear_world_settings(other) == clear_world_settings(world) for other in others)


def _get_custom_options(custom_worlds: list[str]) -> dict[str, str]:
    return {f"own-{number}".removesuffix("-1"): text for number, text in enumerate(custom_worlds, 1)}


def get_show_options(spec: Algorithm) -> dict[str, str]:
    """Return the grid modes that apply to `spec`, with their labels."""
    absent = ("visits",) * (not spec.has_agent) + ("all", "exact-all") * (not spec.has_q)
    shows = {name: label for name, label in GRID_MODES.items() if name not in absent}
    return shows | ({"best": "Values and arrows"} if spec.has_v else {})


def _parse_world_name(text: str) -> str:
    """Return the name in a world file, which `write_world` puts on the first line, or ""."""
    with suppress(ValueError, KeyError):
        if text.startswith('name = "'):
            return str(tomllib.loads(text.partition("\n")[0])["name"])
    return ""


@lru_cache(maxsize=32)
def _render_select(
    extra_options: tuple[tuple[str, str], ...], prefix: str, selected: str, is_removable: bool
) -> str:
    groups = {"Yours": dict(extra_options)} if extra_options else {}
    for name, source in BUILT_IN.items():
        if name == selected or name not in UNLISTED_WORLDS:
            groups.setdefault(source, {})[name] = built_in(name).name
    label = dict(extra_options).get(selected) or built_in(selected).name
    return render_macro(
        "page/fragments.worlds", groups, prefix, label.removeprefix("Your world: "), is_removable
    )
