import pytest
from playwright.sync_api import expect


def start_lesson(tab, title):
    tab.click_button("Lessons")
    tab.page.get_by_role("button", name=title).click()
    return tab.page.locator(".lesson")


def test_keys_play_a_scene_and_the_grid_still_takes_actions(visit):
    tab = visit()
    card = start_lesson(tab, "A table of scores")
    expect(tab.get_button("None")).to_be_focused()
    expect(tab.page.locator(".curve")).to_be_hidden()
    tab.page.keyboard.press("ArrowRight")
    expect(card).to_contain_text("Each step corrects one score")
    tab.expect_status("Step 3")
    assert tab.find_axe_violations() == []

    tab.page.keyboard.press("PageDown")
    tab.enter_text("answer", "0.225")
    expect(card).to_contain_text("The target is 0 + 0.9 × 0.5")
    tab.grid.press("ArrowRight")
    tab.expect_status("Step 6")
    expect(card).to_contain_text("The grid has changed")


def test_a_teacher_downloads_changes_and_loads_a_lesson(visit, tmp_path):
    tab = visit()
    card = start_lesson(tab, "now or later")
    with tab.page.expect_download() as download:
        tab.click_button("Download")
    file = tmp_path / download.value.suggested_filename
    file.write_text(download.value.path().read_text("utf-8").replace("A patient", "<i>My</i>"), "utf-8")
    tab.click_button("All lessons")
    expect(card).to_contain_text("Choose a lesson")
    assert tab.find_axe_violations() == []
    tab.page.get_by_label("Load a lesson").set_input_files(file)
    expect(card.get_by_role("heading").first).to_have_text("<i>My</i> agent")


@pytest.mark.parametrize(("width", "height"), [(1280, 720), (360, 740)])
def test_the_question_and_the_grid_are_both_in_the_viewport(visit, width, height):
    tab = visit(width=width, height=height)
    start_lesson(tab, "The cliff")
    expect(tab.get_button("Along the edge")).to_be_in_viewport(ratio=1)
    expect(tab.grid).to_be_in_viewport(ratio=0.99)
    assert tab.page.evaluate("document.documentElement.scrollWidth") <= width


def test_a_link_opens_a_lesson(visit):
    expect(visit("?lesson=cliff").page.get_by_role("heading", name="Q-learning on the cliff")).to_be_visible()
