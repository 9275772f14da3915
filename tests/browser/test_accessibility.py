"""axe on every tab, sheet and embed in both color schemes, and the grid's jobs by keyboard alone."""

import re

from playwright.sync_api import expect
from tab import start_server, wait_until


def assert_no_violations(tab, selector):
    """Wait for `selector`, and run axe in the light and the dark scheme."""
    expect(tab.page.locator(f"{selector} >> visible=true").first).to_be_visible()
    for scheme in "light", "dark":
        tab.page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
        assert (selector, scheme, tab.find_axe_violations()) == (selector, scheme, [])


def press_button(tab, name):
    tab.get_button(name).first.press("Enter")


def press_keys(tab, *keys):
    for key in keys:
        tab.page.keyboard.press(key)


def test_learn_tab_and_its_sheets(visit):
    tab = visit("?world=key-door&seed=1&step=3000&more=1&play=0")
    tab.expect_status("Step 3000")
    assert tab.page.locator(".value-table td").count() == 0
    cells = tab.open_table()
    expect(cells.nth(1)).to_have_text(f"{tab.get_labels()[0, 1]}, left")
    expect(tab.page.get_by_role("rowheader", name=re.compile("Row"))).to_have_count(4)
    expect(tab.page.get_by_role("columnheader", name=re.compile("Column"))).to_have_count(7)
    press_keys(tab, "ArrowRight", "Enter")
    expect(tab.page.locator(".curve h2")).to_contain_text("row 1, column 2")
    assert_no_violations(tab, ".value-table")
    press_keys(tab, "Escape")
    expect(tab.get_button("The grid as a table")).to_be_focused()

    press_button(tab, "Edit this rule")
    for name, selector in ("Key", "#key"), ("Share", "#sharing input"), ("More settings", "#more-settings"):
        press_button(tab, name)
        assert_no_violations(tab, selector)
    press_button(tab, "Enter given transitions…")
    assert_no_violations(tab, ".transitions textarea")


def test_drawing_painting_and_the_other_tabs(visit):
    tab = visit("?world=S..G&algorithm=policy-evaluation&policy=>...&play=0", width=360, height=740)
    tab.page.get_by_label("Tap a cell to turn its arrow").press("Space")
    cells = tab.open_table()
    press_keys(tab, "ArrowRight", "Enter")
    expect(cells.nth(1)).to_contain_text("up 100%")
    assert_no_violations(tab, ".policy-drawing")
    press_keys(tab, "Escape")

    press_button(tab, "Edit world")
    press_button(tab, "Wall")
    cells = tab.open_table()
    press_keys(tab, "ArrowRight", "ArrowRight", "Enter")
    expect(cells.nth(2)).to_have_text("A wall.")
    press_keys(tab, "Escape")
    assert_no_violations(tab, ".editor [name=brush]")

    press_button(tab, "Compare")
    assert_no_violations(tab, ".learner canvas")

    press_button(tab, "Lessons")
    tab.page.locator(".lesson [name=lesson]").first.press("Enter")
    tab.page.locator(".choices button").first.press("Enter")
    press_keys(tab, "PageDown")
    assert_no_violations(tab, ".lesson .turn")
    press_button(tab, "All lessons")
    press_button(tab, "Clear")
    assert_no_violations(tab, "#clear-record")


def test_embed(visit):
    assert_no_violations(visit("?world=book&view=embed&play=0", width=600, height=500), ".grid")


def test_a_student_answers_by_keyboard(new_tab, tmp_path):
    command = "gridq", "serve", "--no-browser", "--classroom", "--address", "127.0.0.1"
    with start_server(*command, env={"XDG_STATE_HOME": str(tmp_path)}) as server:
        url = wait_until(lambda: re.search(r"http\S+teacher=\w+", server.log()))[0]
        teacher = new_tab().open_url(url + "&world=S..G&play=0")
        student = new_tab(width=360).open_url(f"http://127.0.0.1:{server.port}/")
        press_button(teacher, "Ask the room")
        press_button(teacher, "Which cell will change next?")
        expect(student.page.locator(".ballot")).to_contain_text("Tap the cell")
        student.open_table()
        press_keys(student, "ArrowRight", "ArrowRight", "Enter", "Escape")
        expect(student.page.locator(".ballot")).to_contain_text("You said: row 1, column 3")
        assert_no_violations(student, ".ballot")
        teacher.page.locator("[name=room_next]").press("Enter")
        assert_no_violations(teacher, ".heat")
