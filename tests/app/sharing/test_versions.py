"""A scene or a link has format 2 only if it uses a feature that format 1 lacks."""

import numpy as np
import pytest

from gridq.sharing.link import parse_query, read_link, write_link
from gridq.sharing.scene import Scene
from qcore import Run, editing, load_world, parse_world

MAZE = load_world("maze")
WITH_KEY = editing.add_pickup(MAZE, (4, 0))


@pytest.mark.parametrize(
    ("world", "settings", "expected"),
    [
        (MAZE, {}, 1),
        (parse_world("S.G"), {"algorithm": "td", "policy": "left right", "actor_alpha": 2}, 1),
        (load_world("vault"), {}, 2),
        (WITH_KEY, {}, 2),
        (MAZE, {"algorithm": "expression"}, 2),
        (MAZE, {"score_expression": "-Q"}, 2),
        (MAZE, {"features": "cells"}, 2),
        (parse_world("S.G"), {"algorithm": "td", "policy": ">>."}, 2),
    ],
)
def test_format_depends_on_the_features_used(world, settings, expected):
    scene = Scene.from_run(Run(world, **settings))
    assert scene.to_document()["format"] == expected
    assert parse_query(query := write_link(scene))["v"] == str(expected)
    assert read_link(query, MAZE) == (scene, [])


def test_edit_in_the_future_needs_format_2_and_replays():
    run = Run(MAZE)
    run.advance(50)
    run.world = WITH_KEY
    run.advance(500)
    expected = run.q
    run.rewind(10)
    scene = Scene.from_json(Scene.from_run(run).to_json())
    assert scene.format_version == 2
    np.testing.assert_array_equal(scene.seek_to(550).build_run().q, expected)


def test_compared_run_counts_toward_the_format():
    learners = [Scene.from_run(Run(MAZE, algorithm=name)).to_document() for name in ("sarsa", "expression")]
    assert Scene(MAZE, Run(MAZE).settings, page={"compare": {"learners": learners}}).format_version == 2
