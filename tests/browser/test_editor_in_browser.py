import pytest
from playwright.sync_api import expect
from tab import wait_until

import qcore

MARKUP = "<img src=x onerror=alert(1)>"


def open_editor(visit, **options):
    """Return a tab with a small open world, and the textarea of that world."""
    tab = visit(**options)
    return tab, tab.paste_map(["S....", ".....", "....G"], replaces="Maze")


def expect_map(text, rows):
    expect(text).to_have_value('map = """\n' + rows.replace("/", "\n") + '\n"""\n')


def test_mouse_and_keys_paint_what_is_drawn(visit):
    tab, text = open_editor(visit)
    mouse, floor = tab.page.mouse, tab.get_color(1, 2)
    mouse.move(*tab.get_point(1, 0))
    mouse.down()
    mouse.move(*tab.get_point(1, 3))
    mouse.up()
    expect_map(text, "S..../####./....G")
    wait_until(lambda: sum(tab.get_color(1, 2)) < sum(floor) / 2)

    for key in "Control+z", "ArrowUp", "Space", "ArrowRight", "Shift+ArrowDown":
        tab.page.keyboard.press(key)
    expect_map(text, "S..##/....#/....G")
    mouse.move(0, 0)
    expect(tab.grid.locator(".cursor .edge")).to_be_visible()
    expect(tab.get_button("Play")).to_be_visible()


def test_a_reward_typed_just_before_a_click_is_the_one_painted(visit):
    tab, text = open_editor(visit)
    tab.click_button("Reward")
    tab.page.get_by_label("It pays").fill("7")
    tab.page.mouse.click(*tab.get_point(1, 1))
    expect_map(text, "S..../.7.../....G")


def test_touch_paints_instead_of_scrolling(visit):
    tab, text = open_editor(visit, width=360, height=640, has_touch=True)
    tab.page.evaluate("scrollTo(0, 0)")
    touch = tab.page.context.new_cdp_session(tab.page)
    for kind, row in ("touchStart", 2), ("touchMove", 1), ("touchMove", 0):
        x, y = tab.get_point(row, 2)
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y}]})
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    expect_map(text, "S.#../..#../..#.G")
    assert tab.page.evaluate("[scrollY, document.documentElement.scrollWidth]") == [0, 360]
    tab.click_button("Learn")
    expect(tab.grid).not_to_have_css("touch-action", "none")


def test_an_oversized_file_is_refused_and_the_page_stays_connected(visit):
    tab, text = open_editor(visit)
    huge = {"name": "huge.txt", "mimeType": "text/plain", "buffer": b"SG".ljust(16 * 2**20)}
    tab.page.get_by_label("Upload").set_input_files(huge)
    expect(tab.page.locator("[data-html=notice]")).to_contain_text("limit is 1 MB")
    tab.page.mouse.click(*tab.get_point(1, 1))
    expect_map(text, "S..../.#.../....G")


def test_a_name_stays_text_through_upload_and_download(visit):
    tab, _ = open_editor(visit)
    source = f'name = "{MARKUP}"\ndescription = "{MARKUP}"\nmap = "S.G"'
    file = {"name": "a.toml", "mimeType": "text/plain", "buffer": source.encode("utf-16")}
    tab.page.get_by_label("Upload").set_input_files(file)
    expect(tab.page.locator(".about").first).to_have_text(MARKUP)
    expect(tab.page.locator("select[name=world]")).to_contain_text(MARKUP)
    assert tab.page.locator("img").count() == 0
    with tab.page.expect_download() as download:
        tab.click_button("Download")
    assert download.value.suggested_filename == "img-src-x-onerror-alert-1.toml"
    assert qcore.load_world(download.value.path()) == qcore.parse_world(source)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_the_editor_fits_and_is_accessible(visit, scheme):
    tab, text = open_editor(visit, color_scheme=scheme)
    text.fill("S?")
    tab.click_button("Apply")
    expect(tab.page.locator(".fault")).to_be_visible()
    for pane, part in ("Text", ".text"), ("Rules", ".rules"):
        tab.click_button(pane)
        expect(tab.page.locator(f".desk {part}")).to_be_visible()
        assert tab.page.locator("aside").first.evaluate("aside => aside.scrollHeight <= aside.clientHeight")
        assert tab.find_axe_violations() == []


def test_the_grid_does_not_shift_when_an_edit_shortens_the_description(visit):
    tab = visit()
    tab.choose_option("world", "cliff")
    tab.click_button("Edit world")
    expect(tab.get_button("Wall")).to_be_visible()
    wait_until(lambda: tab.get_shape() == [4, 12])
    board = tab.page.locator(".board").first
    before = board.bounding_box()
    tab.page.mouse.click(*tab.get_point(1, 1))
    expect(tab.page.locator(".about").first).to_contain_text("Edited from")
    assert board.bounding_box() == before
