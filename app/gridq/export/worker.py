"""The Python side of the Web Worker: a page that takes over a standalone widget's run."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path

from jinja2 import FileSystemBytecodeCache

from gridq.lessons.format import parse_lesson
from gridq.live.connection import Connection
from gridq.live.scheduler import Scheduler
from gridq.sharing.restore import play_after_replay
from gridq.sharing.scene import Scene
from gridq.templates import templates
from gridq.ui.page_factory import open_page
from qcore import parse_world
from qcore.job import clock

TASK_SECONDS = 0.5  # the time limit for each queued control message
REPLAY_SECONDS = 2.0  # a longer replay of the standalone run goes on in sight, with its progress
COMPILED_TEMPLATES = Path(__file__).with_name("templates")  # exists if make_bytecode.py has run

if COMPILED_TEMPLATES.is_dir():
    templates.bytecode_cache = FileSystemBytecodeCache(str(COMPILED_TEMPLATES))


class LoopTimer:
    """The scheduler's timer, on the browser's event loop."""

    callback: Callable[[], Awaitable[None]]

    def __init__(self) -> None:
        self.period, self.running = 0, False

    def start(self) -> None:
        self.running, self._task = True, asyncio.ensure_future(self._run_loop())

    def stop(self) -> None:
        self.running = False
        self._task.cancel()

    async def _run_loop(self) -> None:
        elapsed = 0.0
        while True:
            await asyncio.sleep(max(self.period / 1000 - elapsed, 0.001))
            start_time = clock.now()
            await self.callback()
            elapsed = clock.now() - start_time


SCHEDULER = Scheduler(LoopTimer())  # shared by all widgets in this worker


class WorkerPage:
    """One widget's page and connection. Everything comes from static/export/worker.js, as JSON."""

    def __init__(self, config_json: str, send: Callable[[str], None]) -> None:
        config = json.loads(config_json)
        lessons = {name: parse_lesson(source) for name, source in config.get("lessons", {}).items()}
        world = parse_world(config["world"])
        defaults = {"world": world, "settings": config["settings"], "lessons": lessons}
        self.page = open_page(config["query"], whole_page=config["whole_page"], **defaults)
        self.page.handle_event("hello", config["hello"])
        self.page.render_frame()  # loads the templates while the standalone run still plays
        self.connection = Connection(self.page, send, SCHEDULER)

    def resume_session(self, state_json: str) -> None:
        """Replay the standalone run, if there is one, then apply the messages that waited for Python."""
        state, session = json.loads(state_json), self.page.session
        if position := state["position"]:
            scene = Scene.from_document(position["scene"])
            self.page.open_scene(replace(scene, page=self.page.build_scene().page | scene.page))
            self._run_task(REPLAY_SECONDS)
            session.set_rate(position["rate"])
            if scene.page["playing"]:
                play_after_replay(session)
        for message in state["messages"]:
            self.page.handle_event(message["name"], message["value"])
            self._run_task(TASK_SECONDS)
        handshake = {"name": "hello", "value": None, "number": state["heard"]}
        self.connection.receive_message(json.dumps(handshake))

    def _run_task(self, seconds: float) -> None:
        """Run the current jump or replay, and then the solver, for at most `seconds`."""
        deadline = clock.now() + seconds
        while True:
            self.page.run_slice(0.0, deadline)
            if not self.page.session.is_jumping or clock.now() > deadline:
                return
