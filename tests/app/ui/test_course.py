"""The card, the grid and sharing, for planners, predictors and learners of weights and policies."""

import base64
import io

import numpy as np
import pytest
from page_driver import PageDriver

import qcore
from gridq.settings import GRID_MODES
from qcore.algorithms import ALGORITHMS


def get_cells(driver):
    return driver.frame["board"]["cells"]


def decode_bytes(text):
    return np.frombuffer(base64.b64decode(text), np.uint8)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_every_algorithm_is_drawn_predicted_rewound_edited_and_shared(algorithm):
    visitor = PageDriver.open_link(f"world=book&algorithm={algorithm}&seed=1&step=40&path=1&pick=1,3")
    for show in GRID_MODES:
        frame = visitor.send_control("show", show).send_pointer("hover", 0, 2).frame
        assert (
            "nan"
            not in (
                get_cells(visitor)["labels"] + visitor.get_text("tip") + visitor.get_text("working")
            ).lower()
        )
        assert frame["notice"] == ""

    visitor.send_control("predict", True)
    for _ in range(200):
        if question := visitor.send_control("step").run.last_update.question:
            assert f"Work out {question.words}" in visitor.get_text("working")
            assert "Right!" in visitor.send_control("answer", str(round(question.answer, 6))).get_text(
                "working"
            )
            break
    else:
        assert algorithm == "dqn"

    visitor.send_control("predict", False).send_control("rewind", "20").send_control(
        "tab", "edit"
    ).send_control("rule:slip", "0").send_control("step")
    other = PageDriver.open_link(visitor.get_link().partition("?")[2])
    assert other.run.values.tobytes() == visitor.run.values.tobytes() and other.run.steps == 21


def test_value_iteration_shows_v_k_and_the_backup_of_a_picked_cell():
    visitor = (
        PageDriver("book", algorithm="value-iteration")
        .send_control("step")
        .send_control("step")
        .send_pointer("tap", 0, 2)
    )
    assert get_cells(visitor)["labels"].split("|")[:4] == ["0", "0", "0.72", "1.00"]
    working = visitor.get_text("working")
    assert "most of all row 1, column 3" in working
    assert "→ 0.8 (0 + 0.9×1) + 0.1 (0 + 0.9×0.720) + 0.1 (0 + 0.9×0) = 0.785" in working
    assert (
        "no-agent" in visitor.frame["overlay"] and visitor.send_control("key", "board:ArrowUp").run.steps == 2
    )


def test_a_planners_question_hides_the_results_of_its_backup():
    visitor = (
        PageDriver("book", algorithm="value-iteration")
        .send_control("step")
        .send_control("predict", True)
        .send_control("step")
    )
    assert "0.72" not in visitor.get_text("working") + get_cells(visitor)["labels"]
    assert "Right!" in visitor.send_control("answer", "0.72").get_text("working")


def test_an_improvement_marks_the_arrows_that_it_turned():
    visitor = (
        PageDriver("S.G", algorithm="policy-iteration", evaluation_sweeps=2)
        .send_control("step")
        .send_control("step")
    )
    assert "turned" not in get_cells(visitor)["arrows"]
    assert decode_bytes(get_cells(visitor.send_control("step"))["arrows"]["turned"]).tolist() == [
        0b10,
        0b10,
        0,
    ]
    assert "turned the arrows of 2 cells" in visitor.get_text("working")


def test_a_prediction_is_measured_against_its_own_policy():
    visitor = PageDriver("random-walk", algorithm="td", policy="left right", q0=0.5).send_control(
        "show", "exact"
    )
    assert get_cells(visitor)["labels"] == "|0.17|0.33|0.50|0.67|0.83|"
    assert get_cells(visitor.send_control("show", "error"))["labels"] == "|0.33|0.17|0|−0.17|−0.33|"


def test_a_learned_policy_has_arrows_as_long_as_its_chances():
    visitor = PageDriver("S.G", algorithm="actor-critic").send_control("episode").send_control("episode")
    drawn = decode_bytes(get_cells(visitor)["chances"]).reshape(3, 4)[:2] / 255
    assert drawn == pytest.approx(visitor.run.chances[0, :2], abs=0.005) and drawn[1, 1] > 0.3


def test_the_queue_and_the_weights_are_in_sight():
    visitor = PageDriver("dyna-maze", algorithm="prioritized-sweeping", planning_steps=1).send_control(
        "episode"
    )
    assert visitor.frame["overlay"].count('class="queued"') == len(visitor.run.queue) > 0
    visitor = PageDriver("cliff", algorithm="linear-q", alpha=0.1).send_control("step")
    assert all(name in visitor.get_text("working") for name in visitor.run.weights)


def test_an_n_step_update_names_the_cell_that_it_is_for():
    visitor = PageDriver("S....G", algorithm="n-step-sarsa", n_steps=3)
    assert "until it has enough rewards" in visitor.send_control("key", "board:ArrowRight").get_text(
        "working"
    )
    visitor.send_control("key", "board:ArrowRight").send_control("key", "board:ArrowRight")
    assert "The update is for → from row 1, column 1, 3 rewards ago" in visitor.get_text("working")


def test_the_card_says_when_a_drive_overrides_the_move_that_sarsa_counted_on():
    visitor = PageDriver("S..G", algorithm="sarsa", seed=2).send_control("key", "board:ArrowRight")
    chosen = visitor.run.last_update.next_action
    visitor.send_control("key", "board:ArrowDown" if chosen == "up" else "board:ArrowUp")
    assert f"not the {'↑→↓←'[chosen]} that its last update counted on" in visitor.get_text("working")


def encode_npy(table):
    np.save(file := io.BytesIO(), table)
    return file.getvalue()


def test_an_uploaded_table_is_judged_reordered_shared_and_rewound():
    exact = np.nan_to_num(qcore.solve(qcore.load_world("frozen-lake")).q)
    visitor = PageDriver.open_link("world=frozen-lake&step=5").upload_file(
        "open_table", encode_npy(exact[..., ::-1])
    )
    assert (
        "left, down, right, up" in visitor.get_text("notice")
        and decode_bytes(get_cells(visitor)["arrows"]["wrong"]).any()
    )
    assert "the policy is optimal" in visitor.send_control("reorder_table").get_text("status")
    shared = PageDriver.open_link(visitor.send_control("step").get_link().partition("?")[2])
    assert shared.run.q.tobytes() == visitor.run.q.tobytes()
    assert np.nanmax(shared.send_control("rewind", "2").run.q) == 0


def test_a_table_of_the_wrong_shape_changes_nothing_and_a_scene_cannot_name_a_file(tmp_path):
    visitor = PageDriver("book").upload_file("open_table", encode_npy(np.ones((2, 2))))
    assert (
        "(2, 2)" in visitor.get_text("notice")
        and "(3, 4, 4)" in visitor.get_text("notice")
        and not visitor.run.changes
    )
    (path := tmp_path / "table.npy").write_bytes(encode_npy(np.ones((3, 4, 4))))
    scene = visitor.download_file("export", "scene").replace('"changes":[]', f'"changes":[[0,"q","{path}"]]')
    assert visitor.upload_file("open_scene", scene).get_text("notice") and not visitor.run.changes


def test_share_saves_the_grid_and_the_curve_as_figures():
    visitor = PageDriver.open_link("world=book&algorithm=value-iteration&step=2").send_control("share")
    assert ">0.72<" in visitor.download_file("figure_file", "grid.svg")
    assert visitor.download_file("figure_file", "curve.png").count("<svg") == 1
    assert (
        visitor.send_control("tab", "compare").download_file("figure_file", "b-grid.svg").count("<svg") == 1
    )
    assert "must be one of" in visitor.send_control("figure_file", "curve.svg").get_text("notice")
