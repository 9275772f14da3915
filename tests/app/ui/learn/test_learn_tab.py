"""The Learn tab's controls, grid and curve."""

import base64
import re
from itertools import pairwise

import numpy as np
import pytest
from page_driver import PageDriver

import qcore
from gridq.drawing import cells, history
from gridq.session.episode_outcomes import EpisodeOutcome, classify_episodes
from gridq.settings import GRID_MODES, MEASURES, SPEEDS
from gridq.text import numbers
from qcore.algorithms import ALGORITHMS


def get_shades(driver):
    packed = base64.b64decode(driver.frame["board"]["cells"]["shades"])
    return np.frombuffer(packed, np.uint8).reshape(*driver.run.world.shape, -1).squeeze(-1)


def get_arrows(driver, style):
    packed = base64.b64decode(driver.frame["board"]["cells"]["arrows"][style])
    return np.frombuffer(packed, np.uint8).reshape(driver.run.world.shape)


def get_labels(driver):
    return driver.frame["board"]["cells"]["labels"].split("|")


def test_a_slider_acts_on_the_next_step_with_no_reset():
    driver = (
        PageDriver("S.G")
        .send_control("key", "ArrowRight")
        .send_control("alpha", "0.25")
        .send_control("key", "ArrowRight")
    )
    assert (driver.run.steps, driver.run.q[0, 1, 1]) == (2, 0.25)


@pytest.mark.parametrize(
    ("typed", "value"), [("0.016", 0.016), (" 0,3 ", 0.3), (".5", 0.5), ("1", 1.0), ("0", 0.0)]
)
def test_a_number_can_be_typed(typed, value):
    driver = PageDriver().send_control("epsilon:typed", typed)
    assert driver.run.epsilon == value == float(driver.frame["epsilon:typed"])


@pytest.mark.parametrize("value", ["1.5", "-0.1", "nan", "inf", "half", "", None, True, [0.5], {}, 7])
def test_a_bad_number_is_rejected_with_the_setting_name(value):
    driver = PageDriver().send_control("alpha:typed", value)
    assert "alpha must be a number from 0 to 1" in driver.get_text("notice")
    assert (driver.run.alpha, driver.frame["alpha:typed"]) == (0.5, "0.50")


def test_choosing_a_world_sets_gamma_for_slider_learner_and_solver():
    driver = PageDriver().send_control("world", "cliff")
    assert driver.frame["gamma"] == driver.run.gamma == driver.session.evaluator.solution.gamma == 1


def test_gamma_reaches_the_exact_values():
    driver = PageDriver("S.G").send_control("show", "exact")
    assert get_labels(driver)[0] == "0.90"
    assert get_labels(driver.send_control("gamma", "0.5"))[0] == "0.50"


def test_a_held_key_on_gamma_leaves_one_solve():
    driver = PageDriver()
    for hundredths in range(50):
        driver.page.handle_event("gamma", str(hundredths / 100))
    assert driver.run_tick().session.evaluator.solution.gamma == 0.49
    assert not driver.page.is_busy


def test_reset_repeats_the_run_and_a_new_seed_does_not():
    driver = PageDriver()
    first = driver.send_control("episode").run.lengths.tolist()
    assert driver.send_control("reset").run.steps == 0
    assert driver.send_control("episode").run.lengths.tolist() == first
    assert driver.send_control("seed:typed", "12").send_control("episode").run.lengths.tolist() != first


def test_an_episode_with_no_end_says_so_at_once():
    driver = PageDriver("S#G").send_control("episode")
    assert "No end can be reached" in driver.get_text("notice")
    assert driver.run.steps == 0


def test_untried_differs_from_zero_and_the_least_value_shows():
    driver = PageDriver("S..G", alpha=1e-9)
    for _ in range(3):
        assert get_shades(driver)[0, 2] == cells.UNVISITED_SHADE
        driver.send_control("key", "ArrowRight")
    assert get_shades(driver)[0, 0] == cells.ZERO_SHADE < get_shades(driver)[0, 2] - 10
    assert get_labels(driver) == ["0", "0", "<0.01", ""]


def test_each_of_two_best_actions_gets_an_arrow():
    driver = PageDriver("G/S/G", alpha=1).send_control("key", "ArrowUp").send_control("key", "ArrowDown")
    assert get_arrows(driver, "bold")[1, 0] == 0b0101


def test_the_error_view_marks_a_wrong_arrow():
    driver = (
        PageDriver('map = "1 S . 9"', alpha=1).send_control("key", "ArrowLeft").send_control("show", "error")
    )
    assert get_arrows(driver, "wrong")[0].tolist() == [0, 0b1000, 0, 0]
    assert get_labels(driver)[1] == "−7.10"


def test_the_colour_scale_holds_still_while_the_cliff_is_learned():
    driver = PageDriver("cliff").send_control("speed", str(SPEEDS.index(1000))).send_control("play")
    assert len({driver.run_tick(0.1).frame["legend"] for _ in range(100)}) == 1


def test_the_colour_scale_can_be_locked():
    driver = PageDriver("teleports").send_control("lock", True)
    locked = driver.frame["legend"]
    assert (
        driver.send_control("gamma", "0.99").frame["legend"]
        == locked
        != driver.send_control("lock", False).frame["legend"]
    )


def test_hovering_shows_the_cells_q_values():
    driver = PageDriver("SG").send_control("key", "ArrowRight").send_pointer("hover", 0, 0)
    assert "right0.5001" in driver.get_text("tip").replace(" ", "")
    assert driver.send_pointer("leave", 0, 0).frame["tip"] == ""


def test_the_status_line_follows_the_policy():
    driver = PageDriver("S.G", alpha=1).send_control("key", "ArrowRight")
    assert driver.get_text("status") == "Episode 0 · Step 1 · no reward found yet"
    for _ in range(3):
        driver.send_control("key", "ArrowRight")
    assert driver.get_text("status") == "Episode 2 · Step 4 · the policy is optimal"


def test_the_curve_shows_the_best_and_marks_a_drag_once():
    driver = PageDriver().send_control("jump", "episodes")
    for value in "0.4", "0.3", "0.25":
        driver.send_control("alpha", value).send_control("step")
    assert "best: 16" in driver.get_text("curve")
    changes = driver.session.gestures.get_final_changes(driver.run.changes)
    assert history.get_change_marks(changes, by_episode=True) == [(100, "α 0.25")]
    assert "α 0.25" in driver.get_text("curve")


def test_a_world_without_an_end_charts_reward_per_step():
    driver = PageDriver('step_reward = 2\nmap = "S."')
    driver.run.advance(steps=5000)
    assert driver.run_tick().frame["measure"] == "reward"
    assert set(driver.get_chart().lines[0].y) == {2.0}


def test_the_curve_of_a_long_run_is_thinned_to_true_means():
    world = qcore.parse_world("S.G")
    short, whole = qcore.Run(world, keep_episodes=100), qcore.Run(world)
    for run in short, whole:
        run.advance(episodes=5000)
    episodes, means = history.average_by_episode(short, "steps")
    edges = [0, *episodes.astype(int)]
    assert 50 < len(means) <= history.MAX_POINTS
    assert means == pytest.approx([whole.lengths[a:b].mean() for a, b in pairwise(edges)])


@pytest.mark.parametrize("world", qcore.BUILT_IN)
def test_every_view_of_every_world_labels_the_right_values(world):
    driver = PageDriver(world, path=True)
    driver.run.advance(steps=300)
    for show in GRID_MODES:
        parts = driver.send_control("show", show).frame["board"]["cells"]["parts"]
        assert len(get_labels(driver)) == driver.run.world.state_space.cell_count * parts
    world = driver.run.world
    exact = world.state_space.select_layer(qcore.solve(world).values, driver.run.layer).ravel()
    assert get_labels(driver.send_control("show", "exact")) == [
        "" if np.isnan(v) else numbers.format_compact(v) for v in exact
    ]


@pytest.mark.parametrize("name", ALGORITHMS)
def test_an_algorithm_shows_its_own_settings_alone(name):
    driver = PageDriver().send_control("algorithm", name).send_control("step")
    shown = set(re.findall(r'data-setting="(\w+)"', driver.frame["settings"]))
    shown |= {output.removesuffix(":text") for output in driver.frame if output.endswith(":text")}
    special = {setting for algorithm in ALGORITHMS.values() for setting in algorithm.settings}
    assert shown & special == set(ALGORITHMS[name].settings)
    assert driver.run.last_update.formula == "".join(
        re.findall("<span>([^<]*)</span><small>", driver.frame["working"])
    )


def test_an_on_policy_learner_is_measured_against_the_best_soft_policy():
    driver = PageDriver("cliff", algorithm="sarsa", epsilon=0.1, measure="return").send_control("episode")
    assert "best ε-soft: −20.7" in driver.get_text("curve")
    assert "best: −13" in driver.get_text("curve")


def test_a_worlds_name_and_description_are_escaped():
    markup = "<img src=x onerror=alert(1)>"
    driver = PageDriver(qcore.parse_world(f'name = "{markup}"\ndescription = "{markup}"\nmap = "SG"'))
    assert markup in driver.get_text("worlds")
    assert markup in driver.get_text("about")
    assert "<img" not in driver.frame["worlds"] + driver.frame["about"]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0.0, "0"),
        (-0.0, "0"),
        (1e-9, "<0.01"),
        (-0.4567, "−0.46"),
        (9.999, "10.0"),
        (-113, "−113"),
        (-np.inf, "−∞"),
    ],
)
def test_numbers_in_cells(value, text):
    assert numbers.format_compact(value) == text


def test_each_gesture_gets_a_mark_and_labels_that_meet_are_joined(clock):
    driver = PageDriver().send_control("jump", "episodes")
    for name, value in ("epsilon", "0.7"), ("epsilon", "0"), ("alpha", "0.3"):
        clock.advance_time(2)
        driver.send_control(name, value).send_control("step")
    driver.send_control("jump", "episodes")
    assert "ε 0.7, ε 0, α 0.3" in driver.get_text("curve")


def test_more_stays_open_across_visits_links_and_scenes_but_not_in_an_embed():
    def is_open(driver):
        return driver.frame["root"]["data-more"]

    first = PageDriver.open_link("")
    scene = first.download_file("export", "scene")
    assert not is_open(first) and is_open(
        first.send_control("more", str(first.frame["more_button"]["value"]))
    )
    [preferences] = dict(first.events)["preferences"]
    later = PageDriver.open_link("world=cliff", preferences=preferences)
    assert is_open(later) and is_open(later.upload_file("open_scene", scene))
    assert not is_open(later.send_control("more", "0").upload_file("open_scene", scene))
    assert is_open(PageDriver.open_link("more=1", preferences={"more": False}))
    assert not is_open(PageDriver.open_link("view=embed", preferences=preferences))
    assert not is_open(PageDriver.open_link("", preferences={"more": "yes"}))


def test_ticking_softmax_does_not_replace_the_settings_html():
    driver = PageDriver()
    sheet = driver.frame["settings"]
    frame = driver.send_control("softmax", True).frame
    assert frame["settings"] == sheet
    assert (frame["with_softmax"], frame["without_softmax"]) == ({"hidden": False}, {"hidden": True})


@pytest.mark.parametrize(("typed", "step"), [("1200", 1200), (" 1,200 ", 1200), ("", 2000), ("9999", 2000)])
def test_a_step_to_rewind_to_can_be_typed(typed, step):
    assert (
        PageDriver.open_link("step=2000")
        .send_control("rewind", "5")
        .send_control("rewind:typed", typed)
        .run.steps
        == step
    )


def test_the_curve_distinguishes_pits_truncations_and_goals():
    driver = PageDriver('max_steps = 5\nmap = "XS..G"', epsilon=1.0)
    driver.run.advance(episodes=50)
    dots = {style: len(points) for style, points in driver.get_chart().dots}
    returns = driver.run.returns.tolist()
    assert dots == {"": returns.count(1), "pit": returns.count(-1), "cut": returns.count(0)}
    assert all(
        words in driver.run_tick().get_text("curve") for words in ("reached a goal", "in a pit", "cut short")
    )


def test_the_line_of_a_long_run_never_dips_below_the_best():
    run = qcore.Run(qcore.parse_world("XS....G"), epsilon=1.0)
    run.advance(episodes=3000)
    assert history.average_by_episode(run, "steps")[1].min() < 5
    assert history.average_by_outcome(run, "steps", classify_episodes(run))[EpisodeOutcome.GOAL][1].min() >= 5


def test_a_planner_counts_sweeps_and_charts_their_largest_change():
    driver = (
        PageDriver("S..G", algorithm="value-iteration", show="visits")
        .send_control("step")
        .send_control("step")
    )
    assert driver.get_text("status").startswith("Sweep k = 2 · ")
    assert driver.frame["root"]["data-planner"] and driver.frame["show"] == "best"
    assert "Visits" not in driver.get_text("shows") and "episodes" not in driver.get_text("jumps")
    assert driver.get_chart().title == "Largest change of each sweep"
    assert "settled" in driver.send_control("jump", "settled").get_text("status")
    assert "RMS" in driver.send_control("measure", "error").get_chart().title
    assert "Largest" in driver.send_control("measure", "change").get_chart().title


def test_a_predictors_curve_is_its_rms_error():
    driver = PageDriver("random-walk", algorithm="td", policy="left right", q0=0.5).send_control(
        "jump", "episodes"
    )
    assert driver.get_chart().title == "RMS error of the values"
    exact = np.arange(1, 6) / 6
    errors = driver.get_chart().lines[0].y
    rms = [np.sqrt(np.mean((values - exact) ** 2)) for values in (0.5, driver.run.values[0, 1:6])]
    assert errors[[0, -1]] == pytest.approx(rms)
    assert "All Q-values" not in driver.get_text("shows")


def test_a_text_setting_has_a_menu_with_the_links_own_choice_in_it():
    driver = PageDriver.open_link("algorithm=td&policy=right+up")
    assert 'value="right up"' in driver.frame["settings"] and driver.frame["policy"] == "right up"
    assert driver.send_control("policy", "optimal").run.policy == "optimal"


@pytest.mark.parametrize("name", ALGORITHMS)
def test_every_curve_is_drawn_for_every_algorithm(name):
    driver = PageDriver("X.S.G", algorithm=name)
    driver.run.advance(steps=60)
    for measure in MEASURES:
        drawn = driver.send_control("measure", measure).get_chart()
        assert drawn.dots or any(path.style.name == "line" for path in drawn.paths)
    drawn = driver.send_pointer("tap", 0, 2, shift=True).get_chart()
    assert any(path.style.name == "line" for path in drawn.paths)


def test_a_figures_variant_is_listed_only_while_it_is_open():
    driver = PageDriver.open_link("world=gap-left").wait_idle()
    assert driver.frame["world"] == "gap-left" and 'value="gap-left"' in driver.frame["worlds"]
    driver.send_control("world", "cliff")
    assert 'value="gap-' not in driver.frame["worlds"] and 'value="dyna-maze"' in driver.frame["worlds"]
