import base64
import gzip
import html
import json
import re

import numpy as np
import pytest

import qcore
from gridq.cli import main
from gridq.export import single_file
from gridq.export.recording import Recording
from gridq.export.worker import WorkerPage
from gridq.sharing.scene import Scene
from gridq.ui.page_factory import open_page


def test_the_single_file_replaces_only_an_export(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(single_file, "MAX_SECONDS", 0.2)
    (slides := tmp_path / "slides.html").write_text("mine")
    assert main(["export", str(slides)]) == 2
    assert slides.read_text() == "mine"
    assert [main(["export", str(tmp_path / "run.html"), name]) for name in ("maze", "cliff")] == [0, 0]
    assert "<title>Cliff walking" in (tmp_path / "run.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("settings", "heading"),
    [
        ({}, "Q-learning · α 0.9 · γ 0.9 · ε 0.2 · seed 0"),
        ({"algorithm": "value-iteration"}, "Value iteration · γ 0.9"),
    ],
)
def test_a_files_heading_has_the_settings_that_the_run_used(tmp_path, settings, heading):
    run = qcore.Run(qcore.load_world("book"), **settings)
    run.alpha = 0.9
    run.advance(3)
    single_file.write_scene(path := tmp_path / "run.html", Scene.from_run(run))
    stage = read_data(path)["stage"]
    assert html.unescape(re.search(r"A recorded run of (.*?)</p>", stage, re.S)[1]).split() == heading.split()


def read_data(path):
    module = base64.b64decode(re.search(r'export/data.js": "[^,]*,(.*?)"', path.read_text("utf-8"))[1])
    return json.loads(re.search(rb"const data = (.*);", module)[1])


def read_recording(path):
    return json.loads(gzip.decompress(base64.b64decode(read_data(path)["inline"]["recording"])))


def test_frames_are_thinned_until_the_file_fits(tmp_path, monkeypatch):
    monkeypatch.setattr(single_file, "MAX_SECONDS", 4.0)
    path, world = tmp_path / "run.html", qcore.load_world("cliff")
    single_file.write_file(path, world, {})
    whole, limit = read_recording(path), path.stat().st_size - 3000
    monkeypatch.setattr(single_file, "MAX_BYTES", limit)
    single_file.write_file(path, world, {})
    thinned = read_recording(path)
    assert path.stat().st_size <= limit
    assert 2 < len(thinned) < len(whole)
    assert (thinned[0]["step"], thinned[-1]["seconds"]) == (0, 4.0)


def test_the_largest_world_fits(tmp_path, monkeypatch):
    monkeypatch.setattr(single_file, "MAX_SECONDS", 2.0)
    grid = np.random.default_rng(0).choice(list(".#G"), (100, 100), p=[0.5, 0.2, 0.3])
    grid[0, :2] = "S", "."
    single_file.write_file(tmp_path / "run.html", qcore.World(grid.tolist()), {})
    assert (tmp_path / "run.html").stat().st_size <= 2_500_000


@pytest.mark.parametrize("query", ["world=frozen-lake&seed=3", "algorithm=dyna-q&seed=1&step=40"])
def test_each_recorded_frame_is_what_the_page_shows_at_that_step(query):
    recording, whole = Recording.record_page(open_page(query), 2.0).downsample_frames(), {}
    assert recording[0].step == (40 if "step" in query else 0) < recording[-1].step - 10
    for sample in recording.encode_deltas():
        whole |= sample["paused"]
        page = open_page(f"{query}&step={sample['step']}")
        page.run_slice(0.0, np.inf)
        frame = page.render_frame()
        assert whole["board"]["cells"]["labels"] == frame["board"]["cells"]["labels"]
        assert (whole["status"], whole["working"]) == (frame["status"], frame["working"])


def test_what_was_asked_for_while_waiting_is_done_in_order_from_the_standalone_step(monkeypatch):
    for name in "start", "stop":
        monkeypatch.setattr(f"gridq.export.worker.LoopTimer.{name}", lambda _: None)
    monkeypatch.setattr("gridq.export.worker.TASK_SECONDS", 60.0)
    world, frames = qcore.load_world("cliff"), []
    opening = {"query": "play=1", "world": qcore.write_world(world), "settings": {"seed": 5}, "hello": {}}
    live = WorkerPage(json.dumps(opening | {"whole_page": True}), frames.append)
    asked = [("alpha", "0.1"), ("episode", ""), ("episode", ""), ("step", "")]
    messages = [{"name": name, "value": value} for name, value in asked]
    scene = Scene(world, qcore.Run(world, seed=5).settings, ((30, "epsilon", 0.6),), 70, {"playing": True})
    position = {"scene": scene.to_document(), "rate": 10}
    live.resume_session(json.dumps({"position": position, "messages": messages, "heard": 5}))
    live.connection.suspend_task()

    run = qcore.Run(world, seed=5)
    run.advance(30)
    run.epsilon = 0.6
    run.advance(40)
    run.alpha = 0.1
    run.advance(episodes=2)
    run.step()
    np.testing.assert_array_equal(live.page.session.run.q, run.q)
    assert [json.loads(frame)["heard"] for frame in frames] == [5]
