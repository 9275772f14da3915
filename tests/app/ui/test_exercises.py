"""Given transitions, drawn policies and the world's sliders, on the page."""

import json
from dataclasses import replace
from urllib.parse import urlsplit

import numpy as np
import pytest
from page_driver import PageDriver

from qcore import load_world, solve

EXAM = "(1,2) right -1 (1,3)\n(1,3) right 10 (1,4)\n(1,2) right -1 (1,3)\n(1,1) right -1 (1,2)"
ANSWERS = [-0.5, 5, 1.75, 0.375]


def load_transitions(driver, text=EXAM, mode="", prefix=""):
    driver.send_control(f"{prefix}transitions_toggle").send_control(f"{prefix}transitions_text", text)
    return driver.send_control(f"{prefix}transitions_load", mode)


def collect_values(driver, count):
    return [driver.send_control("step").run.last_update.new for _ in range(count)]


def open_shared(driver):
    driver.send_control("hello", {"address": "http://host/"})
    return PageDriver.open_link(urlsplit(driver.get_link()).query)


def test_step_goes_through_the_list_even_after_a_change_of_alpha():
    driver = load_transitions(PageDriver("S..G", alpha=0.1, gamma=1)).send_control("alpha", "0.5")
    assert (driver.run.steps, driver.frame["discarded"].strip()) == (0, "")
    assert collect_values(driver, 4) == ANSWERS
    assert "0.375" in driver.get_text("working")
    assert driver.frame["transitions_card"] == {"hidden": True}
    assert driver.send_control("back").run.last_update.new == 1.75


def test_play_pauses_after_the_last_transition():
    driver = load_transitions(PageDriver("S..G", speed=1000)).send_control("play").run_tick(1.0)
    assert (driver.run.steps, driver.session.is_playing) == (4, False)


@pytest.mark.parametrize("reopen", [open_shared, PageDriver.reload_page])
def test_the_rest_of_the_list_survives_a_link_and_a_reload(reopen):
    driver = load_transitions(PageDriver("S..G", gamma=1))
    collect_values(driver, 2)
    assert json.loads(driver.frame["kept"])["format"] == 2
    copy = reopen(driver)
    assert collect_values(copy, 2) == ANSWERS[2:]
    copy.send_control("transitions_toggle").send_control("transitions_load", "restart")
    assert collect_values(copy, 4) == ANSWERS


def test_a_bad_line_keeps_the_form_open_and_the_run_unchanged():
    driver = PageDriver("S..G").send_control("step")
    run = driver.run
    load_transitions(driver, f"{EXAM}\n1,1 <b> 0 1,2", "restart")
    assert "line 5" in driver.frame["transitions_error"]
    assert "<b>" not in driver.frame["transitions_error"]
    assert (driver.run, run.pending_changes, driver.frame["transitions_card"]) == (run, [], {"hidden": False})


def test_compare_gives_both_learners_the_list():
    driver = PageDriver("S..G", alpha=1, gamma=1).send_control("tab", "compare")
    load_transitions(driver, "1,2 right 4 1,3 up\n1,1 right 0 1,2 left", prefix="both_")
    driver.send_control("both_step").send_control("both_step")
    assert [session.run.last_update.new for session in driver.page.sessions.values()] == [4, 0]


def test_taps_turn_an_arrow_through_every_move():
    driver = PageDriver("S.#/..G", algorithm="td").send_control("policy", "drawn")
    drawings = [driver.send_pointer("tap", 0, 1).run.policy for _ in range(5)]
    assert drawings == [f".{symbol}#/..." for symbol in "^>v<."]
    assert (driver.run.steps, driver.frame["policy"]) == (0, "drawn")
    assert driver.send_control("policy_taps", False).send_pointer("tap", 0, 1).run.steps == 1


def test_converged_values_follow_the_drawing():
    driver = PageDriver("S..G", algorithm="policy-evaluation").send_control("jump", "settled")
    driver.send_control("policy_text", ">>>.")
    np.testing.assert_allclose(driver.run.values[0, :3], [0.81, 0.9, 1])
    assert open_shared(driver).run.policy == ">>>."
    driver.send_control("policy_text", "<>>.")
    assert driver.run.arrows[0, 0].tolist() == [False, False, False, True]  # as drawn, although not greedy


def test_a_drawing_follows_a_resize_and_yields_to_another_world():
    driver = PageDriver("S.G", algorithm="td", policy="><.")
    driver.session.edit_world(replace(driver.run.world, map=("S.", ".G")))
    assert driver.wait_idle().reload_page().run.policy == "></.."
    assert driver.send_control("world", "maze").run.policy == "random"


def test_a_link_whose_policy_does_not_fit_opens_without_it():
    driver = PageDriver.open_link("world=S.G&algorithm=td&policy=>>")
    assert (driver.run.algorithm, driver.run.policy) == ("td", "random")
    assert "policy" in driver.session.notice


@pytest.mark.parametrize("query", ["show=exact", "algorithm=value-iteration&step=200"])
def test_the_policy_follows_the_sliders(query):
    driver = PageDriver.open_link(f"world=book&{query}&slip=0.1")
    assert driver.frame["slip"] == 0.1
    for name, value in ("step_reward", "-2"), ("slip:typed", "0,5"), ("gamma", "0.5"):
        driver.send_control(name, value)
    expected = solve(replace(load_world("book"), slip=0.5, step_reward=-2), 0.5)
    actual = driver.run.arrows if driver.run.planning else driver.session.evaluator.solution.best
    np.testing.assert_array_equal(actual, expected.best)
    assert driver.get_custom_worlds() == "[]"
    assert json.loads(driver.frame["kept"])["format"] == 1
    assert open_shared(driver).run.world == expected.world


def test_a_drag_leaves_the_stored_world_unchanged():
    driver = PageDriver.open_link("world=S.G")
    stored = driver.get_custom_worlds()
    assert driver.send_control("slip", "0.3").send_control("reset").get_custom_worlds() == stored
    assert (driver.run.slip, driver.send_control("world", "own").run.slip) == (0.3, 0)


def test_compare_shares_the_sliders_and_sweeps_them():
    driver = PageDriver("book").send_control("tab", "compare").send_control("b_slip", "0.4")
    assert [session.run.slip for session in driver.page.sessions.values()] == [0.4, 0.4]
    for event in (
        ("against", "step_reward"),
        ("values", "-1 0"),
        ("seeds", "2"),
        ("episodes", "3"),
        ("run", ""),
    ):
        driver.send_control(f"many_{event[0]}", event[1])
    assert "step_reward" in driver.download_file("many_csv").partition("\n")[0]
    assert driver.send_control("many_open").run.world == replace(load_world("book"), slip=0.4, step_reward=-1)
