"""The first screen: calm, explained, and whole on a phone."""

from playwright.sync_api import expect
from tab import wait_until

from qcore.algorithms import ALGORITHMS, GROUPS

UNSEEN = ".table-opener, .bk-events"  # a button that is clipped until it has the focus, and an inert layer
CONTROLS = f":is(button, select, input, textarea, a, summary, [tabindex='0']):not({UNSEEN}):visible"


def test_it_opens_calm_and_more_stays_open(visit, server):
    tab = visit()
    assert tab.page.locator(".gridq").locator(CONTROLS).count() <= 25
    expect(tab.get_slider("Speed")).to_be_hidden()
    expect(tab.grid.locator(".rulers .column")).to_have_text([str(column) for column in range(1, 11)])

    menu = tab.page.get_by_role("combobox", name="Algorithm", exact=True)
    expect(menu.locator("optgroup")).to_have_count(len(GROUPS))
    menu.click()
    menu.get_by_text(ALGORITHMS["sarsa"].hint).click()
    expect(tab.page.locator(".sentence b").first).to_have_text("SARSA")

    tab.click_button("Key")
    expect(tab.page.get_by_role("dialog", name="Key")).to_contain_text("The agent")
    assert tab.find_axe_violations() == []
    tab.click_button("Close")

    tab.click_button("More")
    expect(tab.get_slider("Speed")).to_be_visible()
    expect(tab.open_url(server.url + "?world=cliff").get_slider("Speed")).to_be_visible()
    tab.click_button("New here? Start lesson 1 ›")
    expect(tab.page.locator(".lesson")).to_contain_text("A table of scores")


def test_the_first_reward_is_held_and_announced_on_a_phones_first_screen(visit):
    tab = visit("?seed=1", width=390, height=844, has_touch=True, is_mobile=True)
    tab.click_button("Play")
    expect(tab.grid.get_by_text("This move now has a score")).to_be_visible(timeout=60_000)
    tab.click_button("Pause")
    expect(tab.page.locator(".narration [aria-live=polite]")).to_contain_text("It found the star")
    sliders = map(tab.get_slider, ("learning rate", "discount", "exploration"))
    for part in tab.grid, tab.page.locator(".narration"), tab.get_button("Play"), *sliders:
        expect(part).to_be_in_viewport(ratio=0.99)
    assert tab.page.evaluate("[scrollY, innerWidth]") == [0, 390]

    tab.click_button("More settings")
    tab.page.get_by_label("Softmax").check()
    expect(tab.page.get_by_label("Type Temperature")).to_be_visible()
    tab.click_button("Close")
    expect(tab.page.locator("[popover]:visible")).to_have_count(0)


def test_up_and_down_scroll_a_long_page_and_otherwise_drive(visit):
    tab = visit(width=390, height=600)
    tab.page.keyboard.press("ArrowDown")
    wait_until(lambda: tab.page.evaluate("scrollY") > 0)
    tab.grid.press("ArrowUp")
    tab.expect_status("Step 1 ")
    tab.grid.blur()
    tab.page.set_viewport_size({"width": 1280, "height": 720})
    tab.page.keyboard.press("ArrowUp")
    wait_until(lambda: tab.get_agent_cell() == (3, 0))


def test_a_notice_shows_beside_the_share_sheet(visit):
    tab = visit(width=390, height=600)
    tab.click_button("Share")
    file = {"name": "scene.json", "mimeType": "application/json", "buffer": b"{"}
    tab.page.get_by_label("Open a scene file").set_input_files(file)
    notice = tab.page.locator("[data-html=notice] .notice")
    expect(notice).to_be_in_viewport(ratio=1)
    sheet = tab.page.locator("#sharing").bounding_box()
    assert sheet["y"] + sheet["height"] <= notice.bounding_box()["y"]


def test_a_dark_embed_is_dark_to_the_bottom_of_its_frame(visit):
    tab = visit("?view=embed&theme=dark", width=400, height=900)
    assert max(tab.get_color(18, 0)) < 60  # far below the grid's seven rows
