"""The text of the grid's table: static/drawing/table.js, run by Node.js on the page's frames."""

import json
import shutil
import subprocess

import pytest
from page_driver import PageDriver

from gridq.templates import build_data_url

pytestmark = pytest.mark.skipif(not shutil.which("node"), reason="Node.js is not installed.")

GOAL = "Entering it pays +1. It ends the episode."


def get_table_text(frame):
    return json.loads(frame["table"]["data-text"])


def describe_cells(frame):
    script = f"""
        import {{ describeCells }} from "{build_data_url("drawing/table.js", "text/javascript")}";
        console.log(JSON.stringify(describeCells(...{json.dumps([frame["board"], get_table_text(frame)])})));
    """
    command = "node", "--input-type=module"
    return json.loads(subprocess.check_output(command, input=script, encoding="utf-8"))


def drive_to_goal(**settings):
    driver = PageDriver("S.G/#..", alpha=0.5, gamma=0.9, **settings)
    return driver.send_control("key", "ArrowRight").send_control("key", "ArrowRight")


def test_cells_have_value_best_action_and_terrain():
    expected = ["0, all moves tie. The start.", "0.50, right", GOAL, "A wall.", "No value", "No value"]
    assert describe_cells(drive_to_goal().frame) == expected


def test_tied_actions_are_all_listed():
    frame = PageDriver("S./.G", gamma=0.9, show="exact").frame
    assert describe_cells(frame)[0] == "0.90, right or down. The start."


def test_wedges_are_named_by_action():
    frame = PageDriver("S.G", gamma=0.9, show="exact-all").frame
    assert describe_cells(frame)[1:] == ["up 0.90, right 1.00, down 0.90, left 0.81", GOAL]


def test_a_stochastic_policy_has_probabilities():
    frame = PageDriver("S.G", algorithm="policy-evaluation", policy=">..").frame
    expected = ["0, right 100%. The start.", "0, up 25% or right 25% or down 25% or left 25%", GOAL]
    assert describe_cells(frame) == expected


def test_a_held_update_is_not_revealed():
    driver = drive_to_goal(predict=True)
    assert driver.session.held_update
    assert driver.run.q[0, 1, 1] == 0.5
    assert describe_cells(driver.frame)[1] == "No value"


def test_terrain_and_caption_follow_the_displayed_layer():
    driver = PageDriver("key-door")
    for layer, caption, door in ("0", "without K", "It is locked."), ("1", "with K", "It is open."):
        text = get_table_text(driver.send_control("layer", layer).frame)
        assert text["caption"] == f"Showing best Q {caption}"
        assert text["terrain"][2 * 7 + 3].endswith(door)


def test_a_grid_without_labels_has_no_rows():
    assert describe_cells(PageDriver("/".join(["S" + "." * 39 + "G"] + ["." * 41] * 39)).frame) == []
