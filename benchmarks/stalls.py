"""The longest time for which one visitor blocks the server, for the costliest input that each limit allows.

Run with case names to select some. A turn is one message or one tick of a `Connection`. Times are CPU time.
"""

import base64
import io
import json
import sys
import time
from dataclasses import replace
from types import SimpleNamespace
from urllib.parse import urlencode

import numpy as np
from harness import make_open_world

import qcore
from gridq.lessons.format import MAX_ITEMS
from gridq.lessons.record import MAX_ENTRIES, MAX_TEXT_LENGTH
from gridq.live.connection import Connection
from gridq.live.scheduler import Scheduler
from gridq.server.server import prepare_process
from gridq.sharing.link import compress_scene
from gridq.sharing.scene import MAX_CHANGES, Scene
from gridq.ui.page_factory import open_page
from qcore import kernels
from qcore.formats.transition_text import MAX_TRANSITIONS

LIMIT_MS = 50
MAX_SECONDS_PER_EVENT = 1.0  # a longer replay or sweep only repeats its turns
WORLD_TEXT = "moves = 8\n" + make_open_world(100, 100)
WORLD = qcore.parse_world(WORLD_TEXT)
LARGE = {"world": WORLD_TEXT, "seed": 1}
OPTIMAL = LARGE | {"algorithm": "td", "policy": "optimal"}

PICKUP_WORLD = qcore.parse_world("moves = 8\n" + make_open_world(25, 50))
for pickup_column in range(3):  # 8 layers of 1,250 cells
    PICKUP_WORLD = qcore.editing.add_pickup(PICKUP_WORLD, (5, pickup_column))
DRAWING = "\n".join([">v" * 50] * 100)
HANDSHAKE = {"address": "http://host/"}


def encode_upload(data):
    return base64.b64encode(data.encode() if isinstance(data, str) else data).decode()


def build_scene(changes, world=WORLD, **settings):
    scene = Scene(world, qcore.Run(world).settings, tuple(changes), changes[-1][0] + 1)
    return replace(scene, settings=scene.settings._replace(**settings)).to_json()


def build_slider_scene(count):
    return build_scene(
        [(step, "alpha", 0.1 + step % 2 / 2) for step in range(count)], qcore.load_world("maze")
    )


def build_table():
    return np.random.default_rng(0).random((*WORLD.shape, WORLD.moves))


def build_table_file():
    np.save(file := io.BytesIO(), build_table())
    return encode_upload(file.getvalue())


def build_lesson(world_count):
    scene = '[[scene]]\ntitle = "S"\nask = "?"\nexplain = "."\nrun = [{ steps = 9 }]\n'
    worlds = (
        f"world = '''\n{WORLD_TEXT.replace('0.99', f'0.9{index}')}\n'''\n" for index in range(world_count)
    )
    scenes = "".join(scene + world for world in worlds) + scene * (MAX_ITEMS - world_count)
    return encode_upload(f'format = 1\ntitle = "T"\nworld = "book"\n{scenes}')


def build_table_csv():
    run = qcore.Run(WORLD, q=build_table())
    return encode_upload(qcore.sheets.q_csv(run))


def build_record():
    return json.dumps({str(index): ["x" * MAX_TEXT_LENGTH] * 6 for index in range(MAX_ENTRIES)})


def build_commands(*calls):
    return [("command", {"id": 1, "method": method, "argument": argument}) for method, argument in calls]


def paint_walls(count):
    cells = ({"row": 5, "column": column, "shift": False} for column in range(count))
    strokes = [("board", cell | {"kind": kind}) for cell in cells for kind in ("press", "tap")]
    return [("tab", "edit"), ("brush", "wall"), *strokes]


def build_link(scene):
    return {"scene": compress_scene(scene.encode())}


CASES = {  # each returns a link's parameters, and the events that follow
    "link": lambda: (build_link(build_slider_scene(45_000)), []),
    "edits-link": lambda: (build_link(build_scene([(n, "world", [[5, n, "#"]]) for n in range(90)])), []),
    "scene": lambda: (
        {},
        [("open_scene", encode_upload(build_slider_scene(MAX_CHANGES - 9))), ("alpha", "1")],
    ),
    "world": lambda: (
        {"tab": "edit"},
        [("upload", encode_upload(WORLD_TEXT)), ("pane", "text"), ("maze", "")],
    ),
    "edits": lambda: (LARGE, [("step", ""), *paint_walls(10), ("step", ""), ("back", ""), ("back", "")]),
    "lesson": lambda: ({"tab": "lessons"}, [("lesson_file", build_lesson(9)), ("lesson_next", "")]),
    "table": lambda: (LARGE, [("open_table", build_table_file()), ("step", "")] * 3 + [("export", "scene")]),
    "log-as-table": lambda: (LARGE, [("open_table", encode_upload("step 1, reward 0\n" * 400_000))]),
    "optimal": lambda: (
        OPTIMAL,
        [("gamma", "0.9"), ("step", ""), *paint_walls(3), ("step", ""), ("back", "")],
    ),
    "sweep": lambda: (LARGE | {"tab": "compare"}, [("many_run", ""), ("many_cancel", ""), ("many_csv", "")]),
    "downloads": lambda: (
        LARGE | {"step": 200_000},
        [("share", ""), *(("export", name) for name in ("q", "updates")), ("figure_file", "grid.svg")],
    ),
    "csv-table": lambda: (LARGE, [("open_table", build_table_csv()), *[("dismiss", "")] * 2]),
    "json-table": lambda: (LARGE, [("open_table", encode_upload(json.dumps(build_table().tolist())))]),
    "reload": lambda: ({}, [("hello", {"kept": build_slider_scene(MAX_CHANGES - 9), "kept_step": 99_991})]),
    "nested-json": lambda: ({}, [("alpha", [[]] * 3_000_000), ("alpha", [0.5] * 2_000_000)]),
    "transitions": lambda: (
        LARGE,
        [
            ("transitions_text", "(1, 2) right -1 (1, 3)\n" * MAX_TRANSITIONS),
            *(("transitions_load", "restart"), ("step", ""), ("share", ""), ("speed", "max"), ("play", "")),
        ],
    ),
    "drawn-policy": lambda: (
        LARGE | {"algorithm": "policy-evaluation"},
        [("policy", "drawn"), ("policy_text", DRAWING), paint_walls(1)[-1], ("step", "")],
    ),
    "expression": lambda: (
        LARGE,
        [("rule_toggle", ""), ("update_expression:text", "Q" + "+exp(-Q*Q)" * 12), ("step", "")],
    ),
    "slip": lambda: (LARGE | {"step": 1000}, [("slip", "0.3"), ("step", ""), ("slip", "0.4"), ("back", "")]),
    "pickups": lambda: (
        {"world": qcore.write_world(PICKUP_WORLD), "step": 1000},
        [("layer", "7"), ("slip", "0.3"), *paint_walls(1), ("undo", "")],
    ),
    "record": lambda: ({"tab": "lessons"}, [("hello", {"record": build_record()}), ("record_download", "")]),
    "commands": lambda: (
        {},
        build_commands(
            ("setParameters", LARGE),
            ("advanceSteps", 10_000),
            ("resetRun", None),
            ("setParameters", build_link(build_slider_scene(45_000))),
        ),
    ),
    "network": lambda: ({"algorithm": "dqn", "step": 4000}, [("stage", "0")]),
}


def measure_case(parameters, events):
    """Yield the label and the CPU milliseconds of each turn."""

    def measure_call(function, *arguments):
        start_time = time.thread_time()
        return function(*arguments), 1000 * (time.thread_time() - start_time)

    page, milliseconds = measure_call(open_page, urlencode(parameters))
    yield "opening", milliseconds
    scheduler = Scheduler(SimpleNamespace(running=True))
    connection = Connection(page, lambda frame: None, scheduler)
    for name, value in ("hello", HANDSHAKE), *events:
        message = json.dumps({"name": name, "value": value, "number": 0})
        yield name, measure_call(connection.receive_message, message)[1]
        deadline = time.thread_time() + MAX_SECONDS_PER_EVENT
        while connection in scheduler and time.thread_time() < deadline:
            yield f"after {name}", measure_call(connection.run_turn)[1]
            connection.receive_message(json.dumps({"shown": 10**9}))


def measure_compilation():
    """Return the longest wall-clock wait of this thread, in milliseconds, while another compiles a kernel."""
    run, waits = qcore.Run(qcore.load_world("windy-kings"), algorithm="dyna-q"), [0.0]
    thread = kernels.start_compile_thread(run.compile)  # a cached kernel only loads
    while thread.is_alive():
        start_time = time.perf_counter()
        time.sleep(0.001)
        waits.append(1000 * (time.perf_counter() - start_time))
    return max(waits)


def main():
    list(measure_case({"step": 10}, [("share", ""), ("tab", "edit"), ("tab", "lessons"), ("tab", "compare")]))
    prepare_process(qcore.load_world("maze"))
    for name in sys.argv[1:] or [*CASES, "compilation"]:
        turns = measure_case(*CASES[name]()) if name in CASES else [("waiting", measure_compilation())]
        ranked = sorted(dict(sorted(turns, key=lambda turn: turn[1])).items(), key=lambda turn: -turn[1])
        slow = [turn for turn in ranked if turn[1] > LIMIT_MS] or ranked[:1]
        print(f"{name:14}", ", ".join(f"{ms:.0f} ms ({label})" for label, ms in slow), flush=True)


if __name__ == "__main__":
    main()
