"""One file with nothing beside it, which replays a recorded run or runs a prepared one."""

import math
import re
from base64 import b64encode
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from gridq import output
from gridq.export.document import compress_json, read_bokeh_script, read_module, render_document
from gridq.export.prepare import prepare_links, prepare_widget
from gridq.export.recording import Recording, Sample, diff_frames
from gridq.figures.sessions import create_session, select_frame_steps
from gridq.session.drivers import FreePlay
from gridq.sharing.link import compress_scene
from gridq.sharing.scene import Scene
from gridq.sharing.scope import Scope
from gridq.templates import list_assets, render_macro
from gridq.ui.page import Page
from qcore import Run, World
from qcore.validation import InputError

MAX_BYTES, MAX_LIVE_BYTES = 2_500_000, 2_000_000
MAX_SECONDS = 60.0
MAX_FRAMES, MIN_FRAMES = 150, 20
MAX_CELLS = 200_000  # summed over all frames
FRAME_SECONDS = 0.2
POLICY = "script-src 'unsafe-inline' data:; style-src 'unsafe-inline'; img-src data:"
LIVE_POLICY = POLICY.replace("data:;", "data: 'wasm-unsafe-eval';", 1)


def write_file(path: Path, world: World, settings: dict[str, Any]) -> Recording:
    return write_scene(path, Scene.from_run(Run(world, **settings)))


def write_scene(path: Path, scene: Scene) -> Recording:
    """The run that led to the scene, opening at that moment. At step 0, it is the run that follows."""
    output.check_files(path)
    session = create_session(scene.select_fields(Scope.RECORDING))
    world = session.run.world
    stage = render_macro("export/widgets.replay", world, session.run.facts, session.run.settings)
    names = re.findall(r'data-(?:html|attrs|board)="(\w+)"', stage)

    if scene.step:
        recording = Recording(_replay_samples(Page(session)))
    else:
        recording = Recording.record_page(Page(session), MAX_SECONDS, stop_when_optimal=True)
    while True:
        inline = {"recording": b64encode(compress_json(recording.encode_deltas(names))).decode()}
        data = {"stage": stage, "inline": inline, "opens_at_end": bool(scene.step)}
        text = _render_file("export/file.js", data, world.name, POLICY)
        if len(text) + output.SIGNATURE_BYTES <= MAX_BYTES:
            output.write_files({path: text})
            return recording
        if len(recording) <= 2:
            raise InputError(f"This world does not fit in {MAX_BYTES:,} bytes. Export it to a folder.")
        recording = recording.downsample_frames()


def write_live_file(path: Path, scene: Scene) -> None:
    """Write a compact widget that runs `scene` without Python. Raises InputError if it needs Python."""
    output.check_files(path)
    if not prepare_widget(scene)["run"]:
        raise InputError(
            "A live file needs an algorithm with a compiled kernel, and a run in which only numeric settings "
            "changed. Leave out --live for a recording, or export a folder."
        )
    inline: dict[str, str] = {}

    def add_inline(contents: bytes) -> str:
        inline["widget"] = b64encode(contents).decode()
        return "widget"

    link = urlencode({"scene": compress_scene(replace(scene, page={}).to_json().encode())})
    data = prepare_links([link], scene.world, {}, add_inline)
    data |= {"inline": inline, "link": f"{link}&view=embed&play={int(not scene.step)}"}
    text = _render_file("export/folder.js", data, scene.world.name, LIVE_POLICY)
    if len(text) + output.SIGNATURE_BYTES > MAX_LIVE_BYTES:
        raise InputError(f"This world does not fit in {MAX_LIVE_BYTES:,} bytes. Export it to a folder.")
    output.write_files({path: text})


def _render_file(entry_module: str, data: dict[str, Any], title: str, policy: str) -> bytes:
    scripts = {f"gridq/{name}": b64encode(read_module(name, data).encode()) for name in list_assets(".js")}
    modules = {name: f"data:text/javascript;base64,{script.decode()}" for name, script in scripts.items()}
    context = {"title": title, "bokeh": read_bokeh_script(), "modules": modules, "policy": policy}
    return render_document("export/file.html", entry_module=entry_module, **context).encode()


def _replay_samples(page: Page) -> Iterator[Sample]:
    """A rewound run repeats its future, with every change that was made in it."""
    session, run = page.session, page.session.run
    last_step, change_count, picked = run.steps, len(run.changes), session.selected_cell
    frame_count = min(max(MAX_CELLS // math.prod(run.world.shape), MIN_FRAMES), MAX_FRAMES)
    run.rewind(0)
    for index, step in enumerate(select_frame_steps(last_step, frame_count)):
        run.advance(step - run.steps)
        if step == last_step and len(run.changes) < change_count:
            run.apply_changes()
        session.select_cell(picked)  # it is dropped while the world is too small for it
        session.stop_driver()
        page.run_slice(0.0, math.inf)
        paused = page.render_frame()
        session.start_driver(FreePlay(session), tween_seconds=FRAME_SECONDS)
        yield Sample(round(index * FRAME_SECONDS, 3), step, paused, diff_frames(paused, page.render_frame()))
