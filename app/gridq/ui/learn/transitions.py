"""The form that takes a list of transitions, and the preview of the next one."""

from collections.abc import Sequence

from gridq.session.session import Session
from gridq.templates import render_cached_macro
from gridq.ui.view import Frame, Inputs, View
from qcore import Run
from qcore.formats import MAX_TEXT_LENGTH
from qcore.run import Transition, format_transition, parse_transitions, resolve_transitions
from qcore.validation import InputError, validate_text


class TransitionForm(View):
    """The transitions become the run's next steps, so that every playback control steps through them."""

    tabs = ("learn",)
    scene_key = "transitions"  # the draft stays in its owner's storage
    follower_outputs = ("transitions_card", "transitions_queue")

    def __init__(self, session: Session, prefix: str = "", learners: Sequence[Session] = ()) -> None:
        """`learners` are the sessions that receive the transitions; by default, `session` alone."""
        super().__init__(session, prefix)
        self.learners = learners or [session]
        self.text, self.error, self.is_open = "", "", False

    def get_inputs(self) -> Inputs:
        run = self.learners[0].run
        queued = [] if self.is_open else run.queued_transitions
        return self.prefix, self.text, self.error, self.is_open, run.steps > 0, len(queued), queued[:1]

    @staticmethod
    def render_outputs(
        prefix: str, text: str, error: str, is_open: bool, has_steps: bool, count: int, head: list[Transition]
    ) -> Frame:
        following = "".join(map(format_transition, head)).replace(" -", " −")
        return {
            "transitions_form": render_cached_macro("learn/exercises.form", prefix, has_steps) * is_open,
            "transitions_text": text,
            "transitions_error": render_cached_macro("learn/exercises.error", error),
            "transitions_queue": render_cached_macro("learn/exercises.queue", prefix, count, following),
            "transitions_card": {"hidden": not (is_open or count)},
        }

    def save_state(self, *, shared: bool = False) -> object:
        return None if shared else self.text or None

    def load_state(self, saved: object) -> None:
        self.text = saved[:MAX_TEXT_LENGTH] if isinstance(saved, str) else self.text

    def on_transitions_toggle(self, _: object) -> None:
        """Open or close the form. An empty one is filled with the run's transitions, as from a link."""
        run, self.is_open, self.error = self.learners[0].run, not self.is_open, ""
        stated = [change.value for change in run.changes + run.pending_changes if change.name == "observe"]
        self.text = self.text or "\n".join(map(format_transition, stated))

    def on_transitions_text(self, text: object) -> None:
        self.text = validate_text("The list of transitions", text, MAX_TEXT_LENGTH)

    def on_transitions_load(self, mode: object) -> None:
        """Queue the transitions, in a new run if `mode` is "restart". A bad line changes nothing."""
        try:
            transitions, resolved = parse_transitions(self.text), []
            for run in (session.run for session in self.learners):
                target = Run(run.world, **run.settings._asdict()) if mode == "restart" else run
                resolved.append(resolve_transitions(target.learner, transitions))
        except InputError as error:
            self.error = str(error)
            return
        for session, queue in zip(self.learners, resolved, strict=True):
            session.stop_driver()
            if mode == "restart":
                session.restart_run()
            session.run.queue_resolved(queue)
        self.is_open, self.error = False, ""
