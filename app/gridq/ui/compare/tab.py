"""The Compare tab: the Learn tab's views for each of two learners, and a panel for multi-seed sweeps."""

from collections.abc import Callable
from functools import cached_property, partial
from html import escape
from typing import Any

from gridq.comparison.form import PlanForm
from gridq.comparison.pair import LearnerPair
from gridq.comparison.plan import format_setting, uses_setting
from gridq.session.session import Session, Versioned
from gridq.settings import CUSTOM_RULE_LABEL, read_display
from gridq.templates import render_cached_macro
from gridq.ui.compare.sweep_panel import SweepPanel
from gridq.ui.header import get_aria_live
from gridq.ui.learn.controls import OTHER_SETTINGS, PRIMARY_SETTINGS, Controls
from gridq.ui.learn.grid import Grid
from gridq.ui.learn.inspector import Inspector
from gridq.ui.learn.picker import Picker, get_show_options, render_world_select
from gridq.ui.learn.playback_controls import PlaybackControls, render_progress, render_speed, render_status
from gridq.ui.learn.policy_editor import PolicyEditor
from gridq.ui.learn.rule import RuleEditor
from gridq.ui.learn.transitions import TransitionForm
from gridq.ui.learn.world_controls import WorldControls
from gridq.ui.view import ARROW_KEYS, Frame, Inputs, KeyBindings, Pointer, View
from qcore import World
from qcore.algorithms import ALGORITHMS, DEFAULT_ALGORITHM, DEFAULT_PAIR, Algorithm
from qcore.catalog import built_in
from qcore.env import ACTIONS, Action
from qcore.settings import Settings
from qcore.validation import UNBOUNDED
from qcore.verdict import target_of

CLIFF_SETTINGS = Settings(alpha=0.5, gamma=1.0, epsilon=0.1)  # Sutton & Barto's example 6.6
SHARED_CONTROLS = ("step", "reset", "speed")
RULE_SWEEP = {"seeds": 50, "unit": "step", "steps": 8000, "measure": "", "run": True}  # a saved form
SAVE_TICKS = 16  # interval between saves of the two runs while they play


class LearnerPanel(View):
    """One learner's views."""

    follower_outputs = ("algorithm_label", "announce", "status", "summary", "yardstick")

    def __init__(self, pair: LearnerPair, name: str) -> None:
        super().__init__(pair.sessions[name], f"{name.lower()}_")
        self.pair, self.transport = pair, PlaybackControls(self.session)
        self.grid, self.inspector = Grid(self.session, self.prefix), Inspector(self.session, self.prefix)
        self.controls, self.rule = Controls(self.session, self.prefix), RuleEditor(self.session, self.prefix)
        self.policy_editor = PolicyEditor(self.session, self.prefix)

    @property
    def children(self) -> tuple[View, ...]:
        return self.grid, self.controls, self.rule, self.policy_editor, self.inspector

    def sync_state(self) -> None:
        self.transport.sync_state()

    def get_inputs(self) -> Inputs:
        return (self.session.get_versioned(),)

    @staticmethod
    def render_outputs(versioned: Versioned[Session]) -> Frame:
        run = versioned.value.run
        subject = f"{CUSTOM_RULE_LABEL}, measured" if run.rule else "Measured"
        return {
            "algorithm_label": escape(CUSTOM_RULE_LABEL if run.rule else run.facts.label),
            "summary": escape(_format_summary(run.settings)),
            "status": render_status(versioned.value),
            "yardstick": f"{subject} against {target_of(run).words}",
            "announce": get_aria_live(versioned.value),
        }

    def get_handler(self, name: str) -> Callable[[Any], None] | None:
        change = self.policy_editor.get_handler(name) or self.controls.get_handler(name)
        return partial(self._apply_change, change) if change else None

    def _apply_change(self, change: Callable[[Any], None], value: object) -> None:
        """Call `change(value)`, and restart both learners if it restarts this one."""
        run = self.session.run
        change(value)
        if self.session.run is not run:
            self.pair.restart_sessions()


def _format_summary(settings: Settings) -> str:
    """Return the numeric settings that the algorithm uses, if they are primary or differ from the default."""
    primary = (*PRIMARY_SETTINGS, "temperature", *ALGORITHMS[settings.algorithm].settings)
    return " · ".join(
        format_setting(name, settings)
        for name, value in settings._asdict().items()
        if name in primary or value != settings._field_defaults.get(name)
        if uses_setting(settings, name) and name not in OTHER_SETTINGS and not isinstance(value, bool | str)
    )


class Compare(View):
    """The learners and child views are created when the tab is first opened."""

    tabs = ("compare",)
    scene_key = "compare"
    follower_outputs = ("both_*", "task", "task_label")

    def __init__(self, session: Session, picker: Picker) -> None:
        super().__init__(session)
        self.picker, self.transport = picker, PlaybackControls(session)

    @cached_property
    def pair(self) -> LearnerPair:
        return LearnerPair(self.session.run.world, self.session.run.settings)

    @cached_property
    def learner_panels(self) -> list[LearnerPanel]:
        panels = [LearnerPanel(self.pair, name) for name in self.pair.sessions]
        for panel in panels:
            panel.grid.scales = [other.grid.scale for other in panels]  # one color scale for both grids
        return panels

    @cached_property
    def sweep_panel(self) -> SweepPanel:
        return SweepPanel(self.session, PlanForm(self.pair), self.picker)

    @cached_property
    def shared_forms(self) -> list[View]:
        sliders = [WorldControls(self.session, panel.prefix) for panel in self.learner_panels]
        return [*sliders, TransitionForm(self.session, "both_", self.pair.members)]

    @property
    def children(self) -> tuple[View, ...]:
        return *self.learner_panels, *self.shared_forms, self.sweep_panel

    @property
    def is_busy(self) -> bool:
        return self.pair.is_busy

    def run_slice(self, seconds: float, deadline: float) -> None:
        if self.session.is_playing:  # pause the Learn tab's run
            self.session.stop_driver()
        world = self.session.run.world
        # A replay passes through earlier worlds, and an opened seed ends in the sweep's second world.
        if not self.session.is_jumping and world != self.sweep_panel.form.fields.change:
            self.pair.sync_rule(self.session)
            self.pair.sync_world(world)
        self.pair.run_slice(seconds, self.sweep_panel.split_deadline(deadline))
        for session in self.pair.members:
            self.session.show_notice(session.notice or self.session.notice)
            session.show_notice("")

    def handle_tab_enter(self) -> None:
        self.run_slice(0.0, 0.0)

    def sync_state(self) -> None:
        self.transport.sync_state()
        if self.pair.members[0].display.show not in (shows := self._get_show_options()):
            self.pair.set_display(show=next(iter(shows)))

    def _get_show_options(self) -> dict[str, str]:
        """Return the grid modes that are valid for both learners."""
        first, second = (get_show_options(session.run.facts) for session in self.pair.members)
        return {name: label for name, label in first.items() if name in second}

    def get_inputs(self) -> Inputs:
        transports = self.transport, *(panel.transport for panel in self.learner_panels)
        progress = max(transports, key=lambda view: view.session.is_jumping).get_progress()
        first, specs = self.pair.members[0], [session.run.facts for session in self.pair.members]
        worlds = self.pair.world, self.picker.custom_worlds
        return first.get_versioned(UNBOUNDED), specs, self._get_show_options(), worlds, progress

    @staticmethod
    def render_outputs(
        first: Versioned[Session],
        specs: list[Algorithm],
        shows: dict[str, str],
        worlds: tuple[World, list[str]],
        progress: tuple[bool, str],
    ) -> Frame:
        display = first.value.display
        shared = {
            **render_speed(first.value.is_playing, display.speed),
            **render_world_select(*worlds, "both_"),
            "path": display.path,
            "show": display.show,
            "episode_button": {"hidden": not any(spec.has_agent for spec in specs)},
            "path_box": {"hidden": all(spec.has_fixed_policy and not spec.has_q for spec in specs)},
            "shows": render_cached_macro("compare/sweep.grid_mode_select", tuple(shows.items())),
        }
        return {f"both_{name}": value for name, value in shared.items()} | render_progress(*progress)

    def get_scene_inputs(self) -> object:
        if "pair" not in vars(self):
            return None
        versions = [(member.get_versioned(SAVE_TICKS), member.run.revision) for member in self.pair.members]
        return versions, self.sweep_panel.save_state()

    def save_state(self, *, shared: bool = False) -> object:
        if "pair" not in vars(self):
            return None
        path = self.pair.members[0].display.path
        return {"learners": self.pair.save_state(), "path": path, "many": self.sweep_panel.save_state()}

    def load_state(self, saved: object) -> None:
        for name in "pair", "learner_panels", "shared_forms", "sweep_panel":
            vars(self).pop(name, None)
        match saved:
            case {"learners": [first, second], "path": bool(path), "many": sweep}:
                self.pair.load_state(first, second)
                self.pair.set_display(path=path)
                self.sweep_panel.load_state(sweep)

    def get_handler(self, name: str) -> Callable[[Any], None] | None:
        if name in (f"both_{control}" for control in SHARED_CONTROLS):
            return partial(self._broadcast_control, name.removeprefix("both_"))
        return super().get_handler(name)

    def _broadcast_control(self, control: str, value: object = None) -> None:
        for panel in self.learner_panels:
            getattr(panel.transport, f"on_{control}")(value)

    def on_stop(self, _: object) -> None:
        self.session.stop_driver()
        self.pair.pause_sessions()

    def on_both_play(self, _: object = None) -> None:
        (self.pair.pause_sessions if self.pair.members[0].is_playing else self.pair.play_sessions)()

    def on_both_episode(self, _: object) -> None:
        """Finish each learner's episode. A planner has no episodes, so it does one sweep."""
        self.pair.pause_sessions()
        for panel in self.learner_panels:
            (panel.transport.on_episode if panel.session.run.facts.has_agent else panel.transport.on_step)("")

    def on_both_world(self, name: object) -> None:
        self.picker.on_world(name)
        self.pair.restart_sessions(self.session.run.world, gamma=self.session.run.gamma)

    def on_both_path(self, is_visible: object) -> None:
        self.pair.set_display(path=read_display("path", is_visible))

    def on_both_show(self, name: object) -> None:
        self.pair.set_display(show=read_display("show", name))

    def on_both_cliff(self, _: object) -> None:
        """Set up example 6.6, paused and with a default form, so that a class can predict the result."""
        self.pair.pause_sessions()
        if self.session.run.world != built_in("cliff"):
            self.picker.on_world("cliff")
        settings = CLIFF_SETTINGS._replace(seed=self.pair.members[0].run.seed)
        for session, algorithm in zip(self.pair.members, DEFAULT_PAIR, strict=True):
            session.restart_run(self.session.run.world, **settings._replace(algorithm=algorithm)._asdict())
        self.pair.set_display(path=True)
        vars(self).pop("sweep_panel", None)

    def on_both_rule(self, _: object) -> None:
        """Sweep Q-learning and the user's rule by steps, since a broken rule may never end an episode."""
        run = self.session.run
        self.pair.pause_sessions()
        for session, algorithm in zip(self.pair.members, (DEFAULT_ALGORITHM, run.algorithm), strict=True):
            session.restart_run(run.world, **run.settings._replace(algorithm=algorithm)._asdict())
        vars(self).pop("sweep_panel", None)
        self.sweep_panel.load_state(RULE_SWEEP)

    def handle_pointer(self, pointer: Pointer) -> bool:
        """Forward `pointer` to both grids, so that they inspect the same cell."""
        for panel in self.learner_panels if self.pair.world.shape == self.session.run.world.shape else ():
            panel.inspector.handle_pointer(pointer)
        return True

    def get_key_bindings(self) -> KeyBindings:
        keys: KeyBindings = {" ": self.on_both_play, ".": partial(self._broadcast_control, "step")}
        for key, action in zip(ARROW_KEYS, ACTIONS, strict=False):
            keys[f"board:{key}"] = partial(self._take_action, action)
        inspector_keys = self.learner_panels[0].inspector.get_key_bindings()
        return keys | {key: partial(self._forward_key, key) for key in inspector_keys}

    def _take_action(self, action: Action) -> None:
        for session in self.pair.members:
            session.take_action(action)

    def _forward_key(self, key: str) -> None:
        first, second = self.learner_panels
        first.inspector.get_key_bindings()[key]()
        second.inspector.position = first.inspector.position
        second.session.select_cell(first.session.selected_cell)
