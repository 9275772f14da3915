"""The commands with which a host page drives the widget, and the state that it reads. See live/remote.js."""

import math
import re
from dataclasses import replace
from typing import Any
from urllib.parse import urlencode

from gridq.session import jumps
from gridq.session.drivers import Jump, start_playback
from gridq.session.rate_controller import STEP_SECONDS
from gridq.session.session import Session, Versioned
from gridq.settings import DISPLAY_NAMES, TABS
from gridq.sharing.limits import truncate_scene
from gridq.sharing.link import iter_read_link, parse_query
from gridq.sharing.restore import play_after_replay
from gridq.sharing.scope import Scope
from gridq.ui.share.source import SceneSource
from gridq.ui.view import Frame, Inputs, View
from qcore.job import Job
from qcore.validation import InputError, format_mismatch, validate_integer

MAX_STEPS = 10**9  # in one `advanceSteps`
SCENE_PARAMETERS = {"scene", "lesson", "figure"}  # each replaces all that the page shows


class Remote(View):
    """It outputs nothing before the first command, since the state is as large as the grid."""

    tabs = tuple(TABS)

    def __init__(self, session: Session, page: SceneSource) -> None:
        super().__init__(session)
        self._page, self._is_subscribed = page, False
        self._reply: dict[str, Any] | None = None  # sent when its command has taken effect
        self._play_after_jump = False

    def get_inputs(self) -> Inputs:
        return (self.session.get_versioned() if self._is_subscribed else None,)

    @staticmethod
    def render_outputs(versioned: Versioned[Session] | None) -> Frame:
        if not versioned:
            return {}
        session, run = versioned.value, versioned.value.displayed_run
        verdict = session.evaluator.verdict
        values = run.values.reshape(-1, *run.world.shape)[session.agent_layer]
        state = {
            "steps": session.run.steps,
            "episodes": session.run.episodes,
            "playing": session.is_playing,
            "settings": session.run.settings._asdict(),
            "verdict": verdict and verdict.text,
            "verdictKind": verdict and verdict.kind,
            "values": [[value if math.isfinite(value) else None for value in row] for row in values.tolist()],
        }
        return {"state": state}

    def sync_state(self) -> None:
        session = self.session
        if self._reply and not session.is_jumping and (session.is_playing or not session.evaluator.is_busy):
            if self._play_after_jump:
                start_playback(session)
            session.emit_event("replies", self._reply)
            self._reply, self._play_after_jump = None, False

    def on_command(self, command: object) -> None:
        if isinstance(command, dict) and type(command.get("id")) is int:
            self._page.start_loader(self._reply_to_command(command))

    def _reply_to_command(self, command: dict[str, Any]) -> Job[None]:
        self._is_subscribed, reply = True, {"id": command["id"]}
        try:
            yield from self._run_command(command.get("method"), command.get("argument"))
        except InputError as error:
            reply["error"] = str(error)
        self._reply = reply

    def _run_command(self, method: object, argument: object) -> Job[None]:
        session = self.session
        match method, argument:
            case "getState", _:
                pass
            case "startPlayback", _:
                if not session.is_playing:
                    start_playback(session)
            case "pausePlayback", _:
                session.stop_driver()
            case "advanceSteps", _:
                task = jumps.advance_run(session.run, validate_integer("count", argument, MAX_STEPS))
                session.start_driver(Jump(task), STEP_SECONDS)
            case "resetRun", _:
                session.stop_driver()
                session.restart_run()
            case "setParameters", dict(parameters):
                yield from self._set_parameters(parameters)
            case _:
                raise InputError(f"There is no command {method!r:.40} with the argument {argument!r:.40}.")

    def _set_parameters(self, parameters: dict[str, object]) -> Job[None]:
        """Apply a link's `parameters` as their controls would, or none of them if one is invalid."""
        session, run = self.session, self.session.run
        for name in (name for name, value in parameters.items() if value == "" and name != "parts"):
            raise InputError(format_mismatch(name[:40], "given a value", ""))
        query = urlencode({name: "none" if value == "" else value for name, value in parameters.items()})
        names, (scene, errors) = (
            parse_query(query),
            (yield from iter_read_link(query, run.world, run.settings._asdict())),
        )
        if errors:
            raise InputError(re.sub(r"^The link's \w+ was left out\. ", "", errors[0]))
        if names.keys() & SCENE_PARAMETERS:
            reader_fields = self._page.build_scene().select_fields(Scope.READER).page
            self._page.open_scene(truncate_scene(replace(scene, page=reader_fields | scene.page)))
            if scene.page.get("play"):
                play_after_replay(session)
            return

        validate_integer("step", scene.step, run.steps + MAX_STEPS)
        if "world" in names:
            session.restart_run(scene.world, **scene.settings._asdict())
        else:
            session.update_settings(**scene.settings._asdict())
            session.edit_world(scene.world)
        self._apply_display(scene.page)
        if "step" in names:
            run, steps = session.run, scene.step - session.run.steps
            session.start_driver(
                Jump(jumps.rewind_run(run, scene.step) if steps < 0 else jumps.advance_run(run, steps))
            )
        elif scene.page.get("play") is False:
            session.stop_driver()
        self._play_after_jump = bool(scene.page.get("play")) and not session.is_playing

    def _apply_display(self, fields: dict[str, Any]) -> None:
        self.session.set_display(**{name: fields[name] for name in DISPLAY_NAMES if name in fields})
        if "pick" in fields:
            self.session.select_cell((fields["pick"][0] - 1, fields["pick"][1] - 1))
        if "stage" in fields:
            self.session.hold_update(fields["stage"])
