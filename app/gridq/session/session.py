"""One user's run, and the state that all of its views share."""

import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from gridq.session.evaluator import Evaluator
from gridq.session.gestures import GestureTracker
from gridq.session.rate_controller import STEP_SECONDS, RateController, compute_tween_seconds
from gridq.settings import AGENT_LAYER, Display
from qcore import Action, Run, Update, World
from qcore.env import (
    ACTION_OFFSETS,
    ACTIONS,
    FloatArray,
    IntArray,
    Position,
    fits_world,
    is_drawn_policy,
    resize_drawing,
)
from qcore.settings import WORLD_SETTINGS
from qcore.validation import InputError

KEEP_EPISODES = 20_000  # episodes logged individually; later ones are plotted from checkpoints
RESTART_SETTINGS = ("algorithm", "seed", "q0")  # changing one of these restarts the run
EXACT_MODES = ("exact", "exact-all", "error")  # the grid modes that draw the exact solution
RANDOM_POLICY = "random"
TABLE_DROPPED_NOTICE = "This new run starts without your table."
STAGES = ("State", "Act", "Reward", "Update Q")
STATE, ACT, REWARD, UPDATE = range(len(STAGES))
LAYER_TICKS = 30  # minimum interval between two switches of the displayed layer while a driver runs
VERDICT_TICKS = 8  # maximum age of the verdict while a driver runs


class Driver:
    """Advances a session's run: free play, a jump, a replay or a lesson. A session has at most one."""

    is_playing = False  # True if it runs at `display.speed`, False for a jump
    progress = ""  # a jump's progress text

    def run_slice(self, seconds: float, deadline: float) -> bool:
        """Do the work due for `seconds` of elapsed time, until `deadline`. Return False when finished."""
        raise NotImplementedError

    def handle_stop(self) -> None:
        """Called when the driver is stopped before it finishes."""


class HeldUpdate(NamedTuple):
    """The latest update, shown only up to `stage`. `before` is a fork from before that update."""

    stage: int
    before: Run


@dataclass(slots=True)
class Versioned[T]:
    """A mutable `value` as a view's input. Two are equal if their `version`s are."""

    value: T = field(compare=False)
    version: object


def generate_seed() -> int:
    return secrets.randbelow(100_000)


class Session:
    """A run with its driver, evaluator and display state. Only its own methods assign to its attributes."""

    def __init__(self, world: World, *, rule: Callable[..., Any] | None = None, **settings: Any) -> None:
        self.display = Display()  # type: ignore[no-untyped-call]
        self.full_evaluator, self._empty_evaluator = Evaluator(), Evaluator()
        self._withholders: set[object] = set()
        self.driver: Driver | None = None
        self.notice = ""
        self.tween_seconds = 0.0  # duration of the agent's animation over the latest steps
        self.tick_count = 0  # throttles by tick, so that throttled work is rarer under load
        self.rule, self._display_values = rule, self.display.param.values()
        self._events: dict[str, Any] = {}
        settings = {"seed": generate_seed()} | settings
        self.set_run(Run(world, keep_episodes=KEEP_EPISODES, rule=rule, **settings))

    def get_versioned(self, interval_ticks: int = 0) -> Versioned[Session]:
        """Return this session as a view's input, versioned by all that rendering may read except `notice`.

        Args:
            interval_ticks: If positive, then while a driver runs, new steps, setting changes and verdicts
                change the version only once in this many ticks.
        """
        run, evaluator = self.run, self.evaluator
        progress: object
        if interval_ticks and self.driver:
            progress = self.tick_count // interval_ticks
        else:
            progress = run.revision, run.steps, run.timeline_end.steps, evaluator.verdict, evaluator.best
        selection = (
            self.held_update,
            self.selected_cell,
            self.displayed_layer,
            self._display_values,
            evaluator,
        )
        return Versioned(self, (run, run.world, self.driver, evaluator.solution, selection, progress))

    @property
    def tab(self) -> str:
        return str(self.display.tab)

    # Exact values

    def withhold_exact(self, owner: object, is_withheld: bool) -> None:
        """Record whether `owner` has an open question, during which no exact result may be rendered."""
        (self._withholders.add if is_withheld else self._withholders.discard)(owner)

    @property
    def is_exact_withheld(self) -> bool:
        return bool(self._withholders)

    @property
    def evaluator(self) -> Evaluator:
        """The results that views may render: none while `is_exact_withheld`."""
        return self._empty_evaluator if self._withholders else self.full_evaluator

    @property
    def grid_mode(self) -> str:
        """`display.show`, or the learned values if that mode needs the withheld solution."""
        return "best" if self._withholders and self.display.show in EXACT_MODES else str(self.display.show)

    # The run

    def set_run(self, run: Run) -> None:
        """Replace the run. Playback continues, but a jump or a replay is cancelled."""
        self._cancel_jump()
        self.run: Run = run
        self._unused_table: object = None  # the user's Q-table, if this run's algorithm cannot take it
        self.rate_controller, self.gestures = RateController(), GestureTracker()
        self.selected_cell: Position | None = None
        self.held_update: HeldUpdate | None = None
        self.prediction: tuple[Update, float] | None = None  # the latest answer typed on the update card
        self._followed_layer, self._layer_deadline = run.layer, 0  # the deadline is a tick count
        self.full_evaluator.sync_target(run)

    def restart_run(self, world: World | None = None, *, with_rule: bool = True, **settings: Any) -> None:
        """Start a new run with the current settings, overridden by `settings`.

        `with_rule=False` omits the user's custom rule and Q-table, as lessons and scenes require. Otherwise
        the run starts from the table that was last loaded, unless `world` or `q0` is given.
        """
        self._cancel_jump()
        if is_drawn_policy(self.run.policy) and not fits_world(self.run.policy, world or self.run.world):
            settings.setdefault("policy", RANDOM_POLICY)
        tables = [
            change.value for change in self.run.changes + self.run.pending_changes if change.name == "q"
        ]
        table, is_table_reset = tables[-1] if tables else self._unused_table, bool(world) or "q0" in settings
        rule, settings = self.rule if with_rule else None, self.run.settings._asdict() | settings
        if world and world.pickups != self.run.world.pickups:
            self.set_display(layer=AGENT_LAYER)
        self.set_run(Run(world or self.run.world, keep_episodes=KEEP_EPISODES, rule=rule, **settings))
        if self.notice.startswith(TABLE_DROPPED_NOTICE):
            self.show_notice("")
        if rule is not self.rule:
            self.show_notice("This run does not use your rule.")
        elif table and with_rule and is_table_reset:
            self.show_notice(TABLE_DROPPED_NOTICE)
        elif table and with_rule:
            try:
                self.run.q = table
            except InputError as error:
                self._unused_table = table
                self.show_notice(f"{TABLE_DROPPED_NOTICE} {error}")

    def update_settings(self, **settings: Any) -> None:
        changed = {name: value for name, value in settings.items() if value != getattr(self.run, name, None)}
        if changed.keys() & RESTART_SETTINGS:
            self.restart_run(**changed)
            return
        with self.run.keep_queue():
            for name, value in changed.items():
                setattr(self.run, name, value)
                self.gestures.record_change("world" if name in WORLD_SETTINGS else name, self.run.steps)
        if changed.keys() & WORLD_SETTINGS:
            self.held_update = None
            self.full_evaluator.sync_target(self.run)

    def switch_algorithm(self, algorithm: str) -> None:
        """Change the algorithm from the next step, keeping the learned values."""
        self.run.algorithm = algorithm
        self.gestures.record_change("algorithm", self.run.steps)

    def edit_world(self, world: World) -> None:
        """Replace the run's world, keeping the learned values."""
        if world != self.run.world:
            with self._resize_policy(world):
                self.run.world, self.held_update = world, None
            self.gestures.record_change("world", self.run.steps)
            self.full_evaluator.sync_target(self.run)

    @contextmanager
    def _resize_policy(self, world: World) -> Iterator[None]:
        """Fit a drawn policy to `world`. No drawing fits both shapes, so the block runs with a named one."""
        run, old = self.run, self.run.world
        is_resized = (world.state_space, world.moves) != (old.state_space, old.moves)
        if not (is_resized and fits_world(run.policy, old)):
            yield
            return
        drawing, run.policy = resize_drawing(run.policy, old, world), RANDOM_POLICY
        yield
        run.policy = drawing

    def set_table(self, table: object) -> None:
        """Replace the run's Q-table with `table`."""
        self.stop_driver()
        self.run.q, self.held_update = table, None

    # Drivers

    @property
    def is_playing(self) -> bool:
        return bool(self.driver and self.driver.is_playing)

    @property
    def is_jumping(self) -> bool:
        """Whether the driver advances the run at maximum speed towards a target."""
        return bool(self.driver and not self.driver.is_playing)

    @property
    def is_busy(self) -> bool:
        return bool(self.driver) or self.full_evaluator.is_busy

    def start_driver(self, driver: Driver, tween_seconds: float = 0.0) -> None:
        self.stop_driver()
        self.driver, self.held_update, self.tween_seconds = driver, None, tween_seconds

    def stop_driver(self) -> None:
        driver, self.driver = self.driver, None
        if driver:
            driver.handle_stop()

    def take_due_steps(self, seconds: float) -> int:
        """Return the number of steps due after `seconds` of playback at `display.speed`."""
        verdict = self.full_evaluator.verdict
        kind = verdict.kind if verdict else None
        steps = self.rate_controller.take_due_steps(self.display.speed, self.run, kind, seconds)
        if steps:
            self.tween_seconds = compute_tween_seconds(seconds, self.rate_controller.rate)
        return steps

    def set_rate(self, rate: float) -> None:
        """Resume auto speed at `rate` steps per second."""
        self.take_due_steps(0.0)  # initializes the controller's count of updated cells
        self.rate_controller.rate = rate or self.rate_controller.rate

    def run_slice(self, seconds: float, deadline: float) -> None:
        """Run the driver and then the evaluator until `deadline`."""
        if driver := self.driver:
            try:
                if not driver.run_slice(seconds, deadline) and self.driver is driver:
                    self.driver = None
            except InputError as error:
                self.stop_driver()
                self.show_notice(str(error))
        if self.selected_cell and not np.less(self.selected_cell, self.run.world.shape).all():
            self.select_cell(None)
        self.tick_count += 1
        is_free = not self.driver or self.tick_count >= self._layer_deadline
        if is_free and self._followed_layer != self.run.layer:
            self._followed_layer, self._layer_deadline = self.run.layer, self.tick_count + LAYER_TICKS
        is_due = self.tick_count % VERDICT_TICKS == 1
        self.full_evaluator.run_slice(self.run, deadline, is_running=bool(self.driver), force_verdict=is_due)

    def _cancel_jump(self) -> None:
        if self.is_jumping:
            self.stop_driver()

    # Single steps

    def step_run(self, action: str | None = None) -> None:
        self.stop_driver()
        self.run.step(action)
        self.release_update()
        if self.display.predict:
            self.hold_update(REWARD)

    def take_action(self, action: Action) -> None:
        """Take one step with `action`, or with EXIT if `action` is unavailable."""
        if self.run.facts.has_agent:
            self.stop_driver()
            self.step_run(action if action in self.run.choices else Action.EXIT)

    def get_action_toward(self, cell: Position) -> Action | None:
        """Return the action that leads to `cell`, if the run is paused and the agent is adjacent."""
        run = self.run
        offset = cell[0] - run.state[0], cell[1] - run.state[1]
        if self.driver or not run.facts.has_agent or offset not in ACTION_OFFSETS[: run.world.moves]:
            return None
        return ACTIONS[ACTION_OFFSETS.index(offset)]

    def hold_update(self, stage: int) -> None:
        """Show the latest update only up to `stage`."""
        before = self.held_update and self.held_update.before
        self.release_update()
        if stage < UPDATE and self.run.last_update:
            self.held_update = HeldUpdate(stage, before or self.run.before_last_step())

    def record_prediction(self, update: Update, answer: float) -> None:
        self.prediction = update, answer

    def release_update(self) -> None:
        """Show the whole latest update, and animate the agent's step."""
        self.held_update, self.tween_seconds = None, STEP_SECONDS

    @property
    def stage(self) -> int:
        return self.held_update.stage if self.held_update else UPDATE

    # Display

    @property
    def displayed_run(self) -> Run:
        """The run whose values are drawn: `held_update.before` while an update is held."""
        return self.held_update.before if self.held_update else self.run

    @property
    def agent_layer(self) -> int:
        """The layer of the drawn agent: that of the latest update while it is held or narrated."""
        if (self.held_update or self.rate_controller.delay) and (update := self.run.last_update):
            return update.layer
        return self.run.layer if self.run.facts.has_agent else 0

    @property
    def displayed_layer(self) -> int:
        """The layer that is drawn. In fast playback it lags behind the agent's, to avoid flicker."""
        layer_count = self.run.world.state_space.layer_count
        if layer_count == 1 or self.tab == "edit":  # the editor shows every pick-up
            return 0
        if self.display.layer in range(layer_count):
            return int(self.display.layer)
        is_lagging = self.driver and self.run.facts.has_agent and not self.rate_controller.delay
        return self._followed_layer % layer_count if is_lagging else self.agent_layer

    def get_tables(self) -> tuple[FloatArray, IntArray]:
        """Q and the visits to show, [cell, action]."""
        run = self.displayed_run
        return run.q.reshape(-1, run.world.moves), run.visits.reshape(-1, run.world.moves)

    def is_part_visible(self, part: str) -> bool:
        return bool(self.display.view == "page" or part in self.display.parts)

    def set_display(self, **values: Any) -> None:
        self.display.param.update(**values)
        self._display_values = self.display.param.values()

    def select_cell(self, cell: Position | None) -> None:
        """Select the cell whose values the chart plots, or None for the learning curve."""
        self.selected_cell = cell

    def show_notice(self, notice: str) -> None:
        self.notice = notice

    # One-time events for the browser

    def emit_event(self, event: str, value: object) -> None:
        self._events.setdefault(event, []).append(value)

    def queue_download(self, name: str, text: str) -> None:
        self._events["download"] = {"name": name, "text": text}

    def take_events(self) -> dict[str, Any]:
        events, self._events = self._events, {}
        return events
