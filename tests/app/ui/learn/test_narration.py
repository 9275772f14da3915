"""The narration's claims are true, depend only on the run, and do not alter it."""

import numpy as np
import pytest
from page_driver import PageDriver

import qcore
from gridq.session.rate_controller import LAST_STEPS, READING_SECONDS
from gridq.settings import SPEEDS
from gridq.text.narration import select_message
from qcore.algorithms import ALGORITHMS
from qcore.editing import paint

NARRATION_KEYS = "narration", "narration_figures", "callout", "suggestion"
TICK_SECONDS = 0.1


def get_narration(driver):
    return [driver.get_text(name) for name in NARRATION_KEYS]


def get_message(driver):
    return select_message(driver.run, driver.session.evaluator)


def get_title(driver):
    return get_message(driver).title


def play_until(driver, condition, timeout=90):
    """Run ticks until `condition` holds, and return the step count after each."""
    steps = []
    while not condition():
        steps.append(driver.run_tick(TICK_SECONDS).run.steps)
        assert len(steps) < timeout / TICK_SECONDS
    return steps


def test_the_first_minute_is_narrated_in_order():
    driver, titles = PageDriver(seed=1), []
    titles.append(get_title(driver))
    driver.send_control("play")
    play_until(
        driver, lambda: titles.append(get_title(driver)) or get_message(driver).epsilon is not None, 60
    )
    assert list(dict.fromkeys(titles)) == [
        "The yellow dot is the agent",
        "Wandering blind",
        "It has fallen into a pit",
        "It found the star, by luck",
        "A cell borrows from its neighbour",
        "Value spreads back from the star",
        "Value has reached the start",
        "It has a path",
    ]
    assert get_title(driver.send_control("jump", "optimal")) == "It has found the best path"


@pytest.mark.parametrize(("world", "seed"), [("maze", 0), ("maze", 1), ("book", 2), ("frozen-lake", 3)])
def test_auto_slows_for_the_first_reward_and_the_first_bootstrap_and_holds_them(world, seed):
    run, milestones = qcore.Run(qcore.load_world(world), seed=seed), []
    while len(milestones) < 2:
        update = run.step()
        is_first_in_its_cell = np.count_nonzero(run.q[update.state] > 0) == 1 and update.old <= 0 < update.new
        if is_first_in_its_cell and (update.reward > 0) == (not milestones):
            milestones.append(run.steps)

    driver = PageDriver(world, seed=seed).send_control("play")
    for milestone in milestones:
        steps = play_until(driver, lambda: driver.get_text("callout"))
        callout = get_message(driver).callout
        assert (steps[-1], callout.position) == (milestone, driver.run.last_update.state)
        assert callout.has_arrived == (milestone == milestones[0])
        assert set(range(milestone - LAST_STEPS + 1, milestone)) <= set(steps)
        assert "<rect" in driver.frame["highlights"]
        held = play_until(driver, lambda milestone=milestone: driver.run.steps > milestone)
        assert len(held) * TICK_SECONDS == pytest.approx(READING_SECONDS, abs=0.3)
        assert driver.get_text("callout") == ""
    run.advance(driver.run.steps - run.steps)
    assert run.q.tobytes() == driver.run.q.tobytes() and driver.run.changes == []


def test_a_milestone_is_not_missed_when_there_is_no_time_to_look_ahead():
    driver = PageDriver(seed=1).send_control("play")
    while not driver.session.rate_controller.delay:
        driver.page.run_slice(0.5, 0.0)
        assert driver.run.episodes < 20
    assert driver.run.last_update.reward == 1 and np.count_nonzero(driver.run.q > 0) == 1


@pytest.mark.parametrize(
    "display", [{"narrate": False}, {"view": "embed"}, {"speed": 300}, {"tab": "edit"}], ids=str
)
def test_nothing_is_held_unless_it_is_narrated_on_auto(display):
    driver = PageDriver(seed=1, **display).send_control("play")
    assert (
        len(play_until(driver, lambda: (driver.run.values > 0).sum() > 2)) * TICK_SECONDS
        < 2 * READING_SECONDS + 3
    )
    assert not driver.session.rate_controller.delay


def test_pause_cancels_a_milestone_delay():
    driver = PageDriver(seed=1).send_control("play")
    milestone = play_until(driver, lambda: driver.get_text("callout"))[-1]
    assert driver.send_control("play").send_control("play").run.steps == milestone + 1


@pytest.mark.parametrize("step", [0, 50, 806, 2422, 5000, 9500])
def test_it_is_the_same_by_a_link_a_reload_and_a_rewind(step):
    by_link = PageDriver.open_link(f"seed=1&step={step}")
    rewound = PageDriver.open_link("seed=1&step=12000").send_control("rewind", str(step))
    assert get_narration(by_link) == get_narration(rewound) == get_narration(rewound.reload_page())


def test_the_suggestion_is_followed_up_with_the_runs_own_numbers():
    driver = PageDriver.open_link("seed=1&step=9500").send_control("episode")
    assert get_message(driver).epsilon == 0 and driver.get_text("suggestion")
    run, changed = driver.send_control("epsilon", "0.0").run, driver.run.episodes
    driver.send_control("episode").send_control("episode").send_control("episode")
    before = run.lengths[changed - 10 : changed][run.returns[changed - 10 : changed] > 0].mean()
    assert (
        f"averages {run.lengths[-2:].mean():g} steps, against {round(before, 1):g}."
        in get_message(driver).statistics
    )
    assert (get_title(driver), get_message(driver).epsilon) == ("With ε at 0, it stops exploring", None)
    assert get_narration(driver.reload_page()) == get_narration(driver)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_what_it_claims_holds_for_every_algorithm(algorithm):
    driver = PageDriver("X..G/.S..", algorithm=algorithm, speed=SPEEDS[1])
    arrivals = falls = 0
    for _ in range(40):
        run, phrase = driver.send_control("step").run, driver.get_text("narration")
        if run.facts.has_agent and run.last_update.terminated:
            arrivals, falls = arrivals + (run.last_update.reward > 0), falls + (run.last_update.reward < 0)
        claims = {
            "still scores 0": not np.nan_to_num(run.q).any(),
            "fallen into a pit": falls and not arrivals,
            "Looking for": not arrivals,
            "found the star": arrivals,
            "reached the star ": arrivals == 1,
            "Only the last move": np.argwhere(run.q > 0).tolist()
            in ([[0, 2, 1]], [[1, 3, 0]], [[0, 2, 1], [1, 3, 0]]),
            "reached the start": run.values[1, 1] > 0,
            "The start has none": not run.values[1, 1] > 0,
        }
        assert phrase and all(is_true for claim, is_true in claims.items() if claim in phrase), phrase


@pytest.mark.parametrize("query", ["q0=1", "algorithm=dyna-q-plus", "algorithm=dqn", "world=teleports"])
def test_no_value_is_said_to_come_from_the_star_when_it_may_not(query):
    driver = PageDriver.open_link(f"seed=1&{query}")
    for _ in range(15):
        driver.run.advance(steps=40)
        assert not any(
            claim in driver.run_tick().get_text("narration") for claim in ("scores 0", "borrow", "spreads")
        )


def test_a_driven_agent_is_not_lucky_and_a_question_is_not_given_away():
    driver = PageDriver("SG").send_control("key", "ArrowRight")
    assert get_title(driver) == "It found the star"
    assert get_narration(PageDriver("SG", predict=True).send_control("key", "ArrowRight"))[1:] == ["", "", ""]


def test_divergence_is_explained():
    driver = PageDriver("cliff", algorithm="linear-q", alpha=1.0)
    driver.run.advance(steps=50_000)
    assert get_message(driver.run_tick()).text == driver.run.divergence != ""


def test_it_is_a_part_of_the_embed_and_can_be_turned_off():
    embed = PageDriver.open_link("view=embed&parts=narration")
    assert get_message(embed).text in embed.get_text("narration")
    for driver in (
        PageDriver.open_link("view=embed"),
        PageDriver.open_link("narrate=0"),
        PageDriver().send_control("narrate", False),
    ):
        assert driver.frame["part:narration"]["hidden"] and get_narration(driver) == [""] * len(
            NARRATION_KEYS
        )


@pytest.mark.parametrize(
    ("link", "phrase", "false_phrase"),
    [
        ("world=bridge&step=30000", "best", "by luck"),
        ("world=aima&seed=1&step=48", "takes a share", "no reward"),
        ("gamma=0&step=200000", "", "by luck"),
        ("world=S%23G&step=1", "No way leads to the star", "luck"),
        ("algorithm=monte-carlo&world=teleports&step=2000", "only when an episode ends", "is learning"),
        ("algorithm=prioritized-sweeping&planning_steps=0&step=20000", "nothing yet", "is learning"),
        ("algorithm=linear-q&alpha=0&step=20000", "nothing yet", "is learning"),
        ("step=12000&epsilon_decay=0.9", "path", "ε"),
        ("step=12000&epsilon_power=1", "path", "ε"),
        ("algorithm=n-step-sarsa&n_steps=2&step=2191", "spreads back", "borrows"),
        ("world=book&algorithm=policy-iteration&evaluation_sweeps=1&step=12", "No arrow turns", "stable"),
    ],
)
def test_it_makes_no_false_claim(link, phrase, false_phrase):
    driver = PageDriver.open_link(link if "seed" in link else f"seed=0&{link}")
    narration = " ".join(get_narration(driver))
    assert phrase in narration and false_phrase not in narration
    assert "policy is stable" not in driver.get_text("working")


def test_with_the_star_gone_it_suggests_nothing_about_trips_to_it():
    driver = PageDriver.open_link("seed=0&step=12000")
    assert get_message(driver).epsilon == 0
    driver.session.edit_world(paint(driver.run.world, [(6, 9)], "wall"))
    assert get_message(driver.wait_idle()).epsilon is None


def test_a_slip_is_not_described_as_following_the_arrows():
    driver = PageDriver.open_link("world=book&seed=1&step=3000&alpha=0.1").send_control("epsilon", "0")
    assert any(driver.send_control("step").run.last_update.slipped for _ in range(50))
    assert "chooses by its arrows" in get_message(driver).text
