import json

import pytest
from lesson_driver import LessonDriver, replay_scene
from page_driver import PageDriver
from runs import snapshot_run

from gridq.lessons.catalog import LESSONS, load_built_in_lesson
from gridq.lessons.format import parse_lesson
from gridq.lessons.playback import RUN_CHANGED
from gridq.lessons.progress import Phase

CUSTOM_LESSON = (
    'format = 1\ntitle = "Mine"\nworld = "maze"\n[[scene]]\ntitle = "S"\nask = "A?"\nexplain = "Because."\n'
)


def test_the_list_does_not_replace_the_run():
    driver = PageDriver().send_control("episode")
    run = driver.run
    driver.send_control("tab", "lessons").send_control("lesson_next").send_control("lesson", "../maze")
    assert driver.run is run and "no lesson" in driver.session.notice
    assert all(load_built_in_lesson(name).title in driver.get_text("lesson_card") for name in LESSONS)


def test_a_scene_is_independent_of_earlier_settings():
    driver = (
        LessonDriver()
        .send_control("q0", 5)
        .send_control("softmax", True)
        .send_control("algorithm", "sarsa")
        .send_control("predict", True)
    )
    driver.send_control("lesson", "backward").play_scene()
    assert snapshot_run(driver.run) == snapshot_run(LessonDriver("backward").play_scene().run)


def test_a_prediction_is_marked_only_once_the_scene_has_run():
    driver = LessonDriver("scores").send_control("lesson_next", "2")
    assert driver.session.is_playing and "Each step corrects" not in driver.card
    assert (driver.progress.phase, driver.progress.guess) == (Phase.RUN, 2)
    assert "You said: Three" in driver.finish_scene().card
    assert (
        "as you predicted"
        in driver.send_control("lesson_back").send_control("lesson_next", "1").finish_scene().card
    )


def test_a_double_click_on_a_choice_does_not_skip_the_run():
    assert (
        LessonDriver("backward")
        .send_control("lesson_next", "0")
        .send_control("lesson_next", "0")
        .run_tick()
        .run.steps
        < 5
    )


@pytest.mark.parametrize("speed", ["slow", "fast", "flat out", "skipped", "no time"])
def test_a_scene_ends_on_the_same_step_however_it_is_played(speed):
    driver = LessonDriver("epsilon", 3).send_control("lesson_next").run_tick(0.3)
    if speed == "flat out":
        driver.send_control("speed", 12)
    if speed == "skipped":
        driver.send_control("lesson_next", "skip")
    while speed == "no time" and driver.session.is_playing:
        driver.page.run_slice(1.0, 0.0)
    driver.finish_scene(0.03 if speed == "slow" else 1.0)
    assert snapshot_run(driver.run) == snapshot_run(replay_scene("epsilon", 3, seed=1))
    assert driver.progress.phase == Phase.EXPLAIN


def test_skip_after_the_playback_keeps_the_explanation_open():
    progress = LessonDriver("backward").play_scene().send_control("lesson_next", "skip").progress
    assert (progress.page_index, progress.phase) == (0, Phase.EXPLAIN)


def test_play_pause_and_step_control_the_playback():
    driver = LessonDriver("scores").send_control("play").send_control("key", " ").run_tick(5)
    assert driver.run.steps == 0 and "Paused" in driver.card
    assert driver.send_control("step").run.state == (1, 1)
    assert driver.send_control("play").finish_scene().run.steps == 3
    assert (driver.progress.phase, driver.progress.is_stale) == (Phase.EXPLAIN, False)
    assert driver.send_control("play").run_tick(1).run.steps > 3 and driver.progress.is_stale


def test_each_command_plays_at_its_own_speed():
    driver = LessonDriver("cliff").send_control("lesson_next")
    while driver.run.episodes < 499:
        driver.run_tick(0.1)
    steps = driver.run.steps
    assert driver.run_tick(0.2).run.steps - steps == 2


def test_a_modified_run_is_reset_before_the_playback():
    driver = LessonDriver("backward").send_control("alpha", 0.1).send_control("episode").play_scene()
    assert (driver.run.alpha, driver.run.steps) == (0.5, 32)


@pytest.mark.parametrize(
    ("control", "value"), [("alpha", 0.1), ("reset", ""), ("back", ""), ("world", "cliff")]
)
def test_a_change_while_it_runs_stops_the_scene(control, value):
    driver = (
        LessonDriver("backward")
        .send_control("lesson_next")
        .run_tick(0.5)
        .run_tick(0.5)
        .send_control(control, value)
    )
    assert not driver.session.is_playing and driver.session.notice == RUN_CHANGED
    assert driver.play_scene().run.steps == 32


def test_leaving_the_tab_pauses_the_scene_and_frees_the_run():
    driver = (
        LessonDriver("backward")
        .send_control("lesson_next")
        .run_tick(0.5)
        .run_tick(0.5)
        .send_control("tab", "learn")
    )
    assert not driver.session.is_playing
    assert driver.send_control("tab", "lessons").send_control("play").finish_scene().run.steps == 32
    driver.send_control("lesson_back").send_control("lesson_next").send_control("tab", "learn").send_control(
        "play"
    )
    assert driver.run_tick(1).run.steps > 0


def test_an_answer_on_the_update_card_leads_to_the_explanation():
    driver = LessonDriver("scores", 1)
    assert "0.225" not in driver.card + driver.get_text("working")
    assert driver.progress.phase == Phase.ASK
    assert driver.send_control("answer", "0,225").progress.phase == Phase.EXPLAIN


@pytest.mark.parametrize(("forward", "backward"), [("PageDown", "PageUp"), ("ArrowRight", "ArrowLeft")])
def test_keys_navigate_a_whole_lesson(forward, backward):
    driver, lesson = LessonDriver("scores"), load_built_in_lesson("scores")
    for scene in lesson.scenes:
        assert scene.title in driver.card
        driver.send_control("key", forward).finish_scene().send_control("key", forward)
    assert driver.send_control("key", backward).run.steps == 0 and lesson.scenes[-1].title in driver.card
    driver.play_scene().send_control("key", forward)
    for question in lesson.questions:
        assert question.ask in driver.card and question.answer not in driver.card
        assert question.answer in driver.send_control("key", forward).card
    assert driver.send_control("key", forward).progress.lesson_name == "backward"
    assert driver.send_control("key", backward).progress.lesson is None


def test_arrow_keys_on_the_grid_still_take_actions():
    driver = LessonDriver("scores").send_control("key", "board:ArrowRight")
    assert driver.run.state == (1, 1) and not driver.session.is_playing


def test_a_download_is_sent_once_and_loads_back():
    driver = LessonDriver("gamma")
    driver.page.handle_event("lesson_download", "")
    file = driver.run_tick().frame["download"]
    assert file["name"] == "gamma-lesson.toml" and "download" not in driver.run_tick().frame
    assert "My agent" in driver.upload_lesson(file["text"].replace("A patient", "My")).card
    assert "not a lesson" in driver.upload_lesson("S.G").session.notice and "My agent" in driver.card


def test_lesson_text_is_escaped():
    markup = "<img src=x>"
    scene = "\n".join(f"{key} = '{markup}'" for key in ("title", "text", "ask", "answer", "explain"))
    driver = LessonDriver().upload_lesson(
        f"format = 1\ntitle = '{markup}'\nsummary = '{markup}'\nworld = 'maze'\n[[scene]]\n{scene}\n"
        f"choices = ['{markup}']\n[[question]]\nask = '{markup}'\nanswer = '{markup}'"
    )
    for _ in range(5):
        assert markup in driver.card and "<img" not in driver.frame["lesson_card"]
        driver.play_scene()


def test_a_world_of_another_size_can_come_mid_run():
    driver = LessonDriver().upload_lesson(
        CUSTOM_LESSON + "display = { pick = [7, 9], show = 'error' }\nrun = [{ world = 'book', steps = 5 }]"
    )
    assert driver.play_scene().run.world.shape == (3, 4) and driver.progress.phase == Phase.EXPLAIN


def open_unvalidated(source):
    """Return a driver in the lesson `source`, whose scenes are not played first, as when a link has it."""
    driver = LessonDriver()
    driver.progress.custom = parse_lesson(source)
    return driver.send_control("lesson", "own")


@pytest.mark.parametrize(
    "scene",
    [
        "settings.algorithm = 'value-iteration'\nrun = [{ episodes = 3 }]",
        "world = '''\nS.\n'''\nbefore = [{ episodes = 3 }]",
        "run = [{ steps = 2 }, { episodes = 3, world = '''\nS#G\n''' }, { steps = 2 }]",
        "settings = { algorithm = 'policy-evaluation', policy = 'up-left' }",
        "settings.algorithm = 'policy-evaluation'\nrun = [{ steps = 9 }, { settings.policy = 'up-left' }]",
        "settings.algorithm = 'value-iteration'\nrun = [{ moves = 'up' }]",
    ],
)
def test_a_scene_that_cannot_finish_is_refused_and_changes_nothing(scene):
    driver = LessonDriver().upload_lesson(CUSTOM_LESSON)
    lesson, run = driver.progress.lesson, driver.run
    driver.upload_lesson(f"{CUSTOM_LESSON}[[scene]]\ntitle = 'T'\nask = 'A?'\nexplain = 'E'\n{scene}")
    assert driver.session.notice.startswith("In scene 2")
    assert driver.progress.lesson is driver.progress.custom is lesson and driver.run is run


@pytest.mark.parametrize("part", ["before", "run"])
def test_a_scene_past_the_step_limit_shows_a_notice(part, monkeypatch):
    monkeypatch.setattr("gridq.lessons.playback.MAX_STEPS", 10)
    driver = open_unvalidated(f"{CUSTOM_LESSON}display.speed = 'flat out'\n{part} = [{{ episodes = 1 }}]")
    if part == "run":
        driver.play_scene()
    assert "limit of 10 steps" in driver.session.notice
    assert driver.progress.phase == Phase.ASK and not driver.page.is_busy


def test_a_reloaded_page_shows_the_same_card():
    before = (
        LessonDriver()
        .upload_lesson(load_built_in_lesson("alpha").source)
        .send_control("lesson_scene", 1)
        .send_control("lesson_next", 2)
        .finish_scene()
    )
    after = LessonDriver().send_control(
        "hello", {"kept": before.frame["kept"], "kept_step": before.frame["kept_step"]}
    )
    assert (after.card, after.session.selected_cell) == (before.card, before.session.selected_cell)
    assert after.progress.guess == 2 and after.send_control("lesson_next").play_scene().run.steps == 600


def test_load_state_does_not_replace_the_run():
    saved, driver = json.loads(json.dumps(LessonDriver("cliff", 2).view.save_state())), LessonDriver()
    run = driver.run
    assert driver.view.save_state() is None
    driver.view.load_state(saved)
    assert (driver.run_tick().progress.lesson_name, driver.progress.page_index) == ("cliff", 2)
    assert driver.run is run


@pytest.mark.parametrize(
    "key", ["name", "scene", "explained", "guess", "revealed", "own", "running", "playback", "bookmark"]
)
def test_load_state_tolerates_invalid_values(key):
    saved, driver = LessonDriver("scores").play_scene().view.save_state(), LessonDriver()
    for invalid in None, -1, 99, 1.0, True, "own", "x", [[]], {"a": 1}:
        driver.view.load_state(saved | {key: invalid})
        assert driver.run_tick().play_scene().card and not driver.page.is_busy
        driver.view.load_state(invalid)


def test_leaving_the_tab_restores_the_display_and_a_changed_run_closes_the_scene():
    driver = (
        LessonDriver()
        .send_control("show", "visits")
        .send_control("lesson", "scores")
        .send_control("lesson_scene", 1)
    )
    assert driver.session.display.predict
    display = driver.send_control("tab", "learn").session.display
    assert (display.predict, display.speed, display.show) == (False, "auto", "visits")
    assert driver.send_control("tab", "lessons").session.held_update and display.predict

    run = driver.send_control("tab", "learn").send_control("world", "cliff").send_control("episode").run
    assert driver.send_control("tab", "lessons").progress.lesson is None and driver.run is run
    assert load_built_in_lesson("scores").scenes[1].ask in driver.send_control("lesson_resume").card


def test_page_down_opens_the_first_lesson_from_the_list():
    assert (
        load_built_in_lesson(LESSONS[0]).scenes[0].ask in LessonDriver().send_control("key", "PageDown").card
    )


def test_a_lesson_with_an_impossible_move_is_refused_on_loading():
    driver = LessonDriver().upload_lesson(
        CUSTOM_LESSON
        + CUSTOM_LESSON[CUSTOM_LESSON.index("[[scene]]") :]
        + "run = [{ steps = 3 }, { moves = 'exit' }]"
    )
    assert driver.get_text("notice").startswith("In scene 2: 'exit' is not an available action")
    assert driver.progress.lesson is None and driver.progress.custom is None


def test_a_failed_scene_does_not_block_navigation():
    driver = open_unvalidated(
        f"{CUSTOM_LESSON}display.speed = 'flat out'\nrun = [{{ episodes = 1 }}]\nworld = '''\nS.\n'''"
    )
    assert driver.play_scene().send_control("key", "PageDown").progress.lesson is None


def test_an_upload_that_is_not_base64_shows_a_notice():
    assert LessonDriver().send_control("lesson_file", "é").session.notice


def test_a_link_to_a_lesson_may_open_another_tab():
    assert PageDriver.open_link("lesson=cliff&tab=compare").session.tab == "compare"


@pytest.mark.parametrize("is_confined", [True, False])
def test_an_embed_stays_in_the_lesson_that_its_link_names(is_confined):
    driver = PageDriver.open_link("view=embed&" + ("lesson=alpha" if is_confined else "tab=lessons"))
    if not is_confined:
        driver.wait_idle().send_control("lesson", "alpha")
    progress = next(view for view in driver.page.views if view.scene_key == "lessons").progress
    assert driver.wait_idle().frame["lesson_layout"]["data-confined"] is is_confined

    driver.send_control("lesson_scene", progress.page_count - 1)
    for _ in range(len(progress.lesson.questions) + 1):
        driver.send_control("lesson_next")
    assert (progress.lesson_name, progress.page_index) == ("alpha" if is_confined else "gamma", 0)
    driver.wait_idle().send_control("lesson_back")
    assert progress.lesson_name == ("alpha" if is_confined else None)
