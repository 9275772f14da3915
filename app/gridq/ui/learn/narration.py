"""The narration: its text, its callout on the grid, and its suggested setting."""

from gridq.session.drivers import is_narrated
from gridq.session.session import Session, Versioned
from gridq.templates import render_cached_macro
from gridq.text.narration import NarrationMessage, select_message
from gridq.ui.audience import Spoiler
from gridq.ui.view import Frame, Inputs, View

REDRAW_TICKS = 12  # render interval during playback
IDLE_TICKS = 10
HELD_MESSAGE = NarrationMessage("One update, slowly", "The grid shows its new score only at the last stage.")


class Narration(View):
    tabs = ("learn",)
    follower_outputs = ("callout", "narration", "narration_figures", "suggestion")

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._last_step_tick = (0, 0)  # the run's step count, and the tick at which it last changed

    @property
    def _is_idle(self) -> bool:
        """Whether the run is paused or slow enough for a callout to be read."""
        session = self.session
        return bool(
            not session.driver
            or session.rate_controller.delay
            or session.tick_count > self._last_step_tick[1] + IDLE_TICKS
        )

    def sync_state(self) -> None:
        if self.session.run.steps != self._last_step_tick[0]:
            self._last_step_tick = self.session.run.steps, self.session.tick_count

    def get_inputs(self) -> Inputs:
        return self.session.get_versioned(REDRAW_TICKS), self._is_idle, self.session.evaluator.verdict is None

    @staticmethod
    def render_outputs(versioned: Versioned[Session], is_idle: bool, _is_evaluating: bool) -> Frame:
        """`_is_evaluating` only forces a redraw when the first verdict arrives."""
        session = versioned.value
        message = NarrationMessage("", "")
        if is_narrated(session):
            message = HELD_MESSAGE if session.held_update else select_message(session.run, session.evaluator)
        update = session.run.last_update
        callout = message.callout if is_idle and update and update.layer == session.displayed_layer else None
        return {
            "narration": render_cached_macro("learn/narration.words", message.title, message.text),
            "narration_figures": message.statistics,
            "suggestion": render_cached_macro("learn/narration.suggestion", message.epsilon),
            "callout": render_cached_macro("learn/narration.callout", callout, session.run.world.shape),
        }

    def get_spoilers(self) -> dict[str, Spoiler]:
        return dict.fromkeys(self.follower_outputs, Spoiler.EXPLANATION)
