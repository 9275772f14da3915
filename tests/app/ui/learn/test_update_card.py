"""The update card, manual actions, prediction, jumps and rewinds."""

import re

import numpy as np
import pytest
from page_driver import PageDriver

import qcore
from gridq.text.equation import build_columns
from gridq.text.explanation import format_td_error, is_correct_answer


def build_corridor(**settings):
    """Return a driver after one direct episode and the first step of the next."""
    driver = PageDriver("S.G", **settings)
    for _ in range(2):
        driver.send_control("key", "ArrowRight").send_control("stage", "3")
    return driver.send_control("key", "ArrowRight")


def get_labels(driver):
    return driver.frame["board"]["cells"]["labels"]


def get_columns(driver):
    update = driver.run.last_update
    return build_columns(update.symbols, update)


def get_numbers(driver):
    """Return the numbers and operators that the card reveals."""
    return re.findall('class="numbers">(.*?)<', driver.frame["working"])


def test_the_card_shows_the_numbers_of_the_update():
    driver = build_corridor()
    assert [(column.caption, column.number) for column in get_columns(driver) if column.caption] == [
        ("new", "0.225"),
        ("old", "0"),
        ("rate", "0.5"),
        ("reward", "0"),
        ("discount", "0.9"),
        ("best next", "0.500"),
        ("old", "0"),
    ]
    assert get_numbers(driver) == [column.number for column in get_columns(driver)]
    assert format_td_error(driver.run.last_update) == ("0.450", "+0.450")


def test_the_description_names_the_state_the_action_and_the_reward():
    assert "From row 1, column 1 you moved it → and earned 0." in build_corridor().get_text("working")


def test_the_card_keeps_the_numbers_of_its_step_when_a_slider_moves():
    expected = get_numbers(driver := build_corridor())
    assert get_numbers(driver.send_control("gamma", "0.1").send_control("alpha", "1")) == expected


@pytest.mark.parametrize(
    ("settings", "phrase"), [({"epsilon": 1}, "explored"), ({"epsilon": 0}, "broke a tie")]
)
def test_the_card_says_how_the_move_was_chosen(settings, phrase):
    assert phrase in PageDriver(**settings).send_control("step").get_text("working")


def test_the_card_says_when_it_slipped():
    assert "slipped" in PageDriver('slip = 1\nmap = "S.G"').send_control("key", "ArrowRight").get_text(
        "working"
    )


def test_early_stages_show_the_table_and_the_agent_from_before():
    driver = build_corridor().send_control("stage", "0")
    assert (get_labels(driver), driver.frame["board"]["motion"]["stops"][-1][:2]) == ("0|0.50|", [0, 0])
    assert "0.225" not in get_numbers(driver.send_control("walk").send_control("walk"))
    assert (get_labels(driver), driver.frame["board"]["motion"]["stops"][-1][:2]) == ("0|0.50|", [0, 1])
    assert (get_labels(driver.send_control("walk")), driver.run.steps) == ("0.23|0.50|", 3)


@pytest.mark.parametrize(
    ("answer", "outcome"), [("0.225", "Right!"), ("0,23", "Right!"), ("0.45", "Not 0.45.")]
)
def test_predict_hides_the_new_value_until_it_is_answered(answer, outcome):
    driver = build_corridor(predict=True).send_pointer("hover", 0, 0)
    assert "0.225" not in driver.get_text("working") + driver.get_text("tip")
    assert get_labels(driver) == "0|0.50|"
    assert f"{outcome} Target 0.450" in driver.send_control("answer", answer).get_text("working")


def test_a_tap_on_an_adjacent_cell_steps_and_a_tap_elsewhere_selects():
    driver = PageDriver("S..G").send_pointer("tap", 0, 1)
    assert (driver.run.last_update.action, driver.session.selected_cell) == ("right", None)
    driver.send_pointer("tap", 0, 2).send_pointer("tap", 0, 3).send_pointer("tap", 0, 2)
    assert (driver.run.steps, driver.session.selected_cell) == (3, (0, 2))


def test_any_arrow_takes_an_exit():
    driver = (
        PageDriver('pay = "leave"\nmap = "SG"')
        .send_control("key", "ArrowRight")
        .send_control("key", "ArrowDown")
    )
    assert driver.run.returns.tolist() == [1]


def test_rewinding_takes_the_sliders_back_and_playing_on_repeats_the_future():
    driver = PageDriver().send_control("episode").send_control("alpha", "0.9").send_control("jump", "goal")
    end, q = driver.run.steps, driver.run.q
    assert driver.send_control("rewind", "5").frame["alpha"] == 0.5
    assert driver.send_control("back").run.steps == 4
    driver.send_control("jump", "goal")
    assert (driver.run.steps, driver.frame["alpha"]) == (end, 0.9)
    np.testing.assert_array_equal(driver.run.q, q)


def test_scrubbing_back_to_now_keeps_the_latest_change():
    driver = PageDriver().send_control("episode").send_control("alpha", "0.9")
    assert driver.send_control("rewind", "0").send_control("rewind", "999999").run.alpha == 0.9


def test_rewinding_by_episodes():
    driver = PageDriver().send_control("jump", "episodes")
    lengths = driver.run.lengths
    driver.send_control("rewind_by", "episode").send_control("rewind", "7")
    assert (driver.run.episodes, driver.run.steps) == (7, lengths[:7].sum())
    assert driver.send_control("rewind", "100").frame["rewind_label"] == "now"


@pytest.mark.parametrize("world", ["maze", "book", "teleports"])
def test_jumping_to_the_goal_stops_at_the_first_arrival(world):
    run = qcore.Run(qcore.load_world(world))
    while run.step().reward <= 0:
        pass
    arrival = run.steps - (world == "teleports")  # there, the prize is paid on leaving
    assert PageDriver(world).send_control("jump", "goal").run.steps in (arrival, run.steps)


def test_jumping_until_optimal():
    assert PageDriver("cliff").send_control("jump", "optimal").session.evaluator.verdict.kind == "optimal"


def test_a_nonterminating_jump_shows_progress_and_can_be_stopped():
    driver = PageDriver(alpha=0)
    driver.page.handle_event("jump", "optimal")
    for _ in range(20):
        driver.page.run_slice(0.03, deadline=0)
    assert driver.page.render_frame()["task_label"].startswith("Not optimal yet")
    assert not driver.send_control("stop").page.is_busy


def step_right(driver, step_count):
    for _ in range(step_count):
        driver.send_control("key", "board:ArrowRight")
    return driver


def test_the_card_says_why_double_q_and_dyna_leave_another_number_in_the_cell():
    double = step_right(PageDriver("S..G", algorithm="double-q"), 3).send_pointer("hover", 0, 2)
    assert "the mean of tables A and B: 0.250" in double.get_text("working")
    assert "<th>A</th><th>B</th>" in double.frame["tip"]
    dyna = step_right(PageDriver("S..G", algorithm="dyna-q"), 3)
    assert f"then took it to {dyna.run.q[0, 2, 1]:.3f}" in dyna.get_text("working")


def test_the_card_and_the_grid_name_the_move_that_sarsa_has_chosen():
    driver = step_right(PageDriver("S..G", algorithm="sarsa", seed=2), 1)
    assert f"its next move, a′: {'↑→↓←'[driver.run.last_update.next_action]}" in driver.get_text("working")
    assert "next-pointer" in driver.frame["highlights"]


def test_an_answer_that_the_printed_numbers_give_is_right():
    driver = PageDriver.open_link("world=book&algorithm=expected-sarsa&seed=2&step=305")
    assert is_correct_answer(driver.run.last_update, -0.0021)


def test_the_card_names_wind_and_jumps():
    assert "met a wind of 1 ↑" in step_right(PageDriver("windy-kings"), 4).get_text("working")
    assert "jumped to row 4, column 1" in step_right(PageDriver("cliff"), 1).get_text("working")


def test_a_reveal_just_after_an_answer_keeps_the_feedback_visible():
    driver = build_corridor(predict=True).send_control("answer", "0.225").send_control("walk", "reveal")
    assert "Right!" in driver.get_text("working") and driver.run.steps == 3


def test_a_narrow_card_breaks_before_the_bracket():
    columns = get_columns(build_corridor())
    assert "".join(column.symbol for column in columns if column.clause == 0) == "Q ← Q + α"


def test_a_sweeps_numbers_are_captioned_as_means():
    columns = get_columns(PageDriver.open_link("world=book&algorithm=value-iteration&step=3"))
    assert [column.caption for column in columns if column.color] == ["new", "mean reward", "mean next"]


@pytest.mark.parametrize("algorithm", ["mc-prediction", "monte-carlo"])
def test_a_return_from_an_earlier_visit_is_named(algorithm):
    driver = PageDriver(
        "S..G" if algorithm == "mc-prediction" else 'slip = 0.5\nmap = "SG"', algorithm=algorithm, seed=3
    )
    for key in ("Right", "Right", "Left") * (algorithm == "mc-prediction"):
        driver.send_control("key", f"Arrow{key}")
    while not (
        driver.run.episodes and driver.run.last_update.terminated and driver.run.last_update.target < 1
    ):
        driver.send_control("key", "ArrowRight")
    text, column = driver.get_text("working"), driver.run.last_update.state[1] + 1
    assert f"first visit to row 1, column {column}" in text and "nothing follows" not in text


def test_the_actors_printed_rule_gives_its_probability():
    driver = step_right(PageDriver("S..G", algorithm="actor-critic"), 3)
    assert "(1 − π) for this move, and H ← H − αₕ δ π for the others" in driver.get_text("working")
    preferences = np.exp([0.75, -0.25, -0.25, -0.25])  # αₕ = δ = 1, and π = 0.25
    assert driver.run.last_update.chance[1] == pytest.approx(preferences[0] / preferences.sum())


@pytest.mark.parametrize(("answer", "is_right"), [("0.077", True), ("0.08", True), ("0.081", False)])
def test_the_old_value_is_no_answer_however_near(answer, is_right):
    driver = PageDriver.open_link("world=book&seed=0&step=400&predict=1").send_control("step")
    assert (round(driver.run.last_update.old, 3), round(driver.run.last_update.new, 3)) == (0.081, 0.077)
    assert is_correct_answer(driver.run.last_update, float(answer)) == is_right
