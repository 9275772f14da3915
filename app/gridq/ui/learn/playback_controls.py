"""The controls that play, step, jump and rewind, and the status line."""

import re
from collections.abc import Callable
from html import escape
from typing import Any

from gridq.drawing.terrain import find_goals
from gridq.session import jumps
from gridq.session.drivers import Jump, Rewind, Task, start_playback
from gridq.session.session import Session, Versioned
from gridq.settings import SPEEDS
from gridq.sharing.restore import Replay
from gridq.templates import render_cached_macro
from gridq.text.numbers import format_number
from gridq.ui.view import Frame, Inputs, KeyBindings, View
from qcore.algorithms import Algorithm, PolicyKind
from qcore.job import clock
from qcore.validation import InputError, coerce_number, format_mismatch, parse_choice

JUMPS = {
    "goal": "to the next arrival at a goal",
    "episodes": "by 100 episodes",
    "optimal": "until the policy is optimal",
}
PREDICTOR_JUMPS = JUMPS | {"optimal": "until the values are close"}
PLANNER_JUMPS = {"sweeps": "by 10 sweeps", "settled": "until the values settle"}
COUNTS_HTML = "<span>Episode <b>{episodes}</b> ·</span> <span>Step <b>{steps}</b></span>"
STATUS_HTML = '{counts}<span class="more"> · </span><span class="more">{details}</span>'
EPISODE_ANIMATION_SECONDS = 0.9
PROGRESS_DELAY_SECONDS = 0.25  # a shorter jump shows no progress indicator


class PlaybackControls(View):
    scene_key = "transport"
    follower_outputs = ("jumps", "play_label", "rewind*", "speed*", "status", "step_button", "task*")

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.rewind_by = "step"
        self._jump_start: tuple[object, float] = (None, 0.0)  # the current driver, and its start time
        self._is_slow = False

    @property
    def _is_by_step(self) -> bool:
        return self.rewind_by == "step" or not self.session.run.facts.has_agent

    def sync_state(self) -> None:
        if self.session.driver is not self._jump_start[0]:
            self._jump_start = self.session.driver, clock.now()
        self._is_slow = self.session.is_jumping and clock.now() > self._jump_start[1] + PROGRESS_DELAY_SECONDS

    def get_inputs(self) -> Inputs:
        return self.session.get_versioned(), self.rewind_by, self._is_by_step, self.get_progress()

    def get_progress(self) -> tuple[bool, str]:
        """Return the arguments of `render_progress`."""
        return self._is_slow, self.session.driver.progress if self.session.driver else ""

    @staticmethod
    def render_outputs(
        versioned: Versioned[Session], rewind_by: str, is_by_step: bool, progress: tuple[bool, str]
    ) -> Frame:
        session, run = versioned.value, versioned.value.run
        end, will_play = run.timeline_end, isinstance(session.driver, Replay) and session.driver.autoplay
        position, last = (run.steps, end.steps) if is_by_step else (run.episodes, end.episodes)
        return {
            **render_progress(*progress),
            **render_speed(session.is_playing or will_play, session.display.speed),
            "status": render_status(session),
            "rewind_by": rewind_by,
            "rewind_slider": {"max": last},
            "rewind": position,
            "rewind_label": "now" if run.steps == end.steps else f"of {last}",
            "rewind:typed": "" if run.steps == end.steps else str(position),
            "step_button": {"title": "Take one step" if run.facts.has_agent else "Make one sweep"},
            "jumps": render_cached_macro("page/fragments.jumps", tuple(_get_jump_options(run.facts).items())),
        }

    def get_handler(self, name: str) -> Callable[[Any], None] | None:
        return self._rewind_to_input if name == "rewind:typed" else super().get_handler(name)

    def get_key_bindings(self) -> KeyBindings:
        return {" ": self.on_play, ".": self.on_step, ",": self.on_back}

    def save_state(self, *, shared: bool = False) -> object:
        return None if self.rewind_by == "step" else {"rewind_by": self.rewind_by}

    def load_state(self, saved: object) -> None:
        self.rewind_by = "episode" if saved == {"rewind_by": "episode"} else "step"

    def on_play(self, _: object = None) -> None:
        if self.session.is_playing:
            self.session.stop_driver()
        else:
            start_playback(self.session)

    def on_step(self, _: object = None) -> None:
        self.session.step_run()

    def on_episode(self, _: object) -> None:
        if self.session.run.facts.has_agent:
            self._start_jump(jumps.advance_run(self.session.run, episodes=1), EPISODE_ANIMATION_SECONDS)
        else:
            self.session.step_run()  # a planner has no episodes, so it takes one sweep

    def on_reset(self, _: object) -> None:
        self.session.stop_driver()
        self.session.restart_run()

    def on_speed(self, index: object) -> None:
        self.session.set_display(speed=SPEEDS[parse_choice("speed", index, *range(len(SPEEDS)))])

    def on_jump(self, name: object) -> None:
        run = self.session.run
        match parse_choice("jump", name, *_get_jump_options(run.facts)):
            case "goal":
                self._start_jump(jumps.run_until_goal(run, find_goals(run.world)))
            case "episodes":
                self._start_jump(jumps.advance_run(run, episodes=100))
            case "sweeps":
                self._start_jump(jumps.advance_run(run, steps=10))
            case "settled":
                self._start_jump(jumps.run_until_converged(run))
            case _:
                self._start_jump(jumps.run_until_optimal(run))

    def on_stop(self, _: object) -> None:
        self.session.stop_driver()

    def on_back(self, _: object = None) -> None:
        self.session.start_driver(
            Rewind(jumps.rewind_run(self.session.run, max(0, self.session.run.steps - 1)))
        )

    def on_rewind_by(self, unit: object) -> None:
        self.rewind_by = parse_choice("rewind_by", unit, "step", "episode")

    def _rewind_to_input(self, raw_value: object) -> None:
        """Rewind to exactly the typed step or episode. Empty input means the end of the timeline."""
        digits = re.sub(r"(?<=\d)[, ](?=\d{3})", "", str(raw_value).strip())
        if digits:
            self.on_rewind(digits, approximate=False)
        else:
            self.session.start_driver(
                Rewind(jumps.rewind_run(self.session.run, self.session.run.timeline_end.steps))
            )

    def on_rewind(self, value: object, *, approximate: bool = True) -> None:
        run, number = self.session.run, coerce_number(value, int)
        if type(number) is not int or number < 0:
            raise InputError(format_mismatch(f"The {self.rewind_by}", "a whole number, 0 or more", value))
        if self._is_by_step or number >= run.timeline_end.episodes > 0:
            step = number if self._is_by_step else run.timeline_end.steps
            self.session.start_driver(Rewind(jumps.rewind_run(run, step, approximate=approximate)))
        else:
            self.session.start_driver(
                Rewind(jumps.rewind_run(run, episode=min(number, run.timeline_end.episodes)))
            )

    def _start_jump(self, task: Task, animation_seconds: float = 0.0) -> None:
        self.session.start_driver(Jump(task), animation_seconds)


def _get_jump_options(spec: Algorithm) -> dict[str, str]:
    return PLANNER_JUMPS if not spec.has_agent else PREDICTOR_JUMPS if spec.has_fixed_policy else JUMPS


def render_progress(is_visible: bool, label: str) -> Frame:
    return {"task": {"hidden": not is_visible}, "task_label": label}


def render_speed(is_playing: bool, speed: str | int) -> Frame:
    label = speed if isinstance(speed, str) else f"{speed:,}/s"
    return {
        "play_label": render_cached_macro("page/fragments.play_label", is_playing),
        "speed": SPEEDS.index(speed),
        "speed_label": label,
        "speed_slider": {"aria-valuetext": label},
    }


def render_status(session: Session) -> str:
    run, verdict = session.run, session.evaluator.verdict
    now, settings, parts = run.now, run.settings, []
    for symbol, current, initial in ("α", now.alpha, settings.alpha), ("ε", now.epsilon, settings.epsilon):
        if current != initial:
            parts.append(f"{symbol} now {format_number(current, 2)}")
    if not (run.steps or run.learner.has_prior_values):
        parts.append("nothing learned yet")
    elif session.is_exact_withheld:
        parts.append("exact values wait for the answer")
    else:
        parts.append(escape(verdict.text) if verdict else "checking the policy…")
    counts = COUNTS_HTML.format(episodes=run.episodes, steps=run.steps)
    if planning := run.planning:
        counts = f"<span>Sweep k = <b>{planning.k}</b></span>"
        if run.facts.policy == PolicyKind.IMPROVED:
            counts += f" · <span>Improvement <b>{planning.improvements}</b></span>"
        parts = ["settled"] * planning.has_settled + parts if run.steps else ["no sweep yet"]
    return STATUS_HTML.format(counts=counts, details=" · ".join(parts))
