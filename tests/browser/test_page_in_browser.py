"""What the Learn tab draws, and how it takes the mouse, touch and keys."""

import io
import math

import pytest
from PIL import Image
from playwright.sync_api import expect
from tab import start_server, wait_until

import qcore

WHITE = (255, 255, 255)


def get_arrows(tab):
    """Where each cell's arrows point on screen, from their shafts: the strokes with two points."""
    data, directions = tab.get_glyph_data("arrows"), {}
    for xs, ys in zip(data["xs"], data["ys"], strict=True):
        stroke = []
        for x, y in zip(xs, ys, strict=True):
            if not math.isnan(x):
                stroke.append((x, y))
                continue
            if len(stroke) == 2:
                (x0, y0), (x1, y1) = stroke
                direction = "←→"[x1 > x0] if y0 == y1 else "↓↑"[y1 > y0]
                directions[int(-y0), int(x0)] = directions.get((int(-y0), int(x0)), "") + direction
            stroke = []
    return directions


def is_blue(color):
    return color[2] > color[0] + 20


def test_play_spreads_value_from_the_goal_to_the_start(visit):
    tab = visit("?seed=1")
    untried = tab.get_color(6, 8)
    assert not is_blue(untried)
    tab.click_button("Play")
    wait_until(lambda: tab.get_labels().get((5, 0), "0") != "0", 90)
    tab.click_button("Pause")
    expect(tab.get_button("Play")).to_be_visible()

    run = qcore.Run(qcore.load_world("maze"), seed=1)
    run.advance(steps=tab.steps)
    beside_goal = max([(6, 8), (5, 9)], key=run.values.__getitem__)
    wait_until(lambda: tab.get_labels()[beside_goal] == f"{run.values[beside_goal]:.2f}")
    wait_until(lambda: tab.get_agent_cell() == run.state)
    assert is_blue(tab.get_color(*beside_goal))
    assert tab.get_color(0, 0) == WHITE != untried
    assert max(tab.get_color(1, 1)) < 90  # a wall
    assert tab.origins <= {tab.page.url.split("/")[2], ""}


def test_arrows_point_the_right_way_on_screen(visit):
    tab = visit("?world=S%23G./.%23%23./....&show=exact")
    path = [(0, 0), (1, 0), (2, 0), (2, 1), (2, 2), (2, 3), (1, 3), (0, 3)]
    assert "".join(wait_until(lambda: get_arrows(tab))[position] for position in path) == "↓↓→→→↑↑←"
    assert tab.get_labels()[0, 0] == "0.48"
    red, green, _ = tab.get_color(0, 2)
    assert green > red + 50  # the goal is in the top row
    # Ink lies at the tip of the arrow in the bottom row, and none at its tail.
    assert tab.get_color(2, 1, y_fraction=0.34, x_fraction=0.65) != tab.get_color(
        2, 1, y_fraction=0.34, x_fraction=0.35
    )


def test_a_map_typed_into_a_link_keeps_its_walls(visit):
    tab = visit()
    tab.page.goto(tab.page.url + "?world=S#G/...&gamma=0.3", wait_until="commit")
    expect(tab.get_slider("discount")).to_have_value("0.3")
    assert tab.wait_ready().get_shape() == [2, 3]


def test_a_slider_acts_during_the_drag(visit):
    tab = visit("?speed=10&play=1")
    box = tab.get_slider("learning rate").bounding_box()
    tab.page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    tab.page.mouse.down()
    tab.page.mouse.move(box["x"] + box["width"], box["y"], steps=10)
    expect(tab.page.locator(".equation [title='the learning rate'] .numbers")).to_have_text("1")
    expect(tab.get_button("Pause")).to_be_visible()


def test_a_typed_number_moves_the_slider_and_a_bad_one_is_put_back(visit):
    tab = visit()
    tab.enter_text("gamma:typed", "0,3")
    expect(tab.get_slider("discount")).to_have_value("0.3")
    tab.enter_text("gamma:typed", "7")
    expect(tab.page.get_by_role("alert").first).to_contain_text("from 0 to 1")
    expect(tab.page.locator("[name='gamma:typed']")).to_have_value("0.30")


def test_the_keyboard_alone_plays_drives_inspects_and_predicts(visit):
    tab = visit("?world=S.G&predict=1")
    keys = tab.page.keyboard
    wait_until(lambda: keys.press("Tab") or tab.grid.evaluate("grid => grid.matches(':focus')"))
    keys.press("ArrowRight")
    wait_until(lambda: tab.get_agent_cell() == (0, 1))
    keys.type("1\n")
    expect(tab.page.locator(".working")).to_contain_text("Not 1.")
    keys.press("ArrowRight")
    tab.expect_status("Step 2")
    tab.enter_text("answer", "0.5")
    expect(tab.page.locator(".working")).to_contain_text("Right!")
    tab.grid.focus()
    keys.press("Shift+ArrowRight")
    expect(tab.page.locator(".tip")).to_contain_text("0.500")
    keys.press(" ")
    expect(tab.get_button("Pause")).to_be_visible()


def test_a_tap_shows_a_cells_values_or_drives_to_it(visit):
    tab = visit("?seed=1", width=360, height=740, has_touch=True)
    tab.page.touchscreen.tap(*tab.get_point(0, 9))
    expect(tab.page.locator(".tip")).to_contain_text("Row 1, column 10")
    tab.page.touchscreen.tap(*tab.get_point(4, 0))
    wait_until(lambda: tab.get_agent_cell() == (4, 0))


def test_the_rewind_slider_goes_back_and_forth(visit):
    tab = visit("?seed=1&step=6000&more=1")
    tab.expect_status("Step 6000")
    learned = tab.get_labels()
    tab.get_slider("Rewind").press("Home")
    wait_until(lambda: tab.get_labels() == {})
    tab.get_slider("Rewind").press("End")
    wait_until(lambda: tab.get_labels() == learned)


def test_all_q_values_are_wedges_with_their_own_colours(visit):
    tab = visit("?world=X.G/.S.&show=all&alpha=1&epsilon=1&step=2000")
    tab.expect_status("Step 2000")
    left, right = (tab.get_color(0, 1, y_fraction=0.66, x_fraction=across) for across in (0.12, 0.88))
    assert (is_blue(left), is_blue(right)) == (False, True)


def test_a_large_world_drops_numbers_and_then_arrows(visit):
    for side, has_arrows in (25, True), (100, False):
        rows = ["S" + "." * (side - 1), *["." * side] * (side - 2), "." * (side - 1) + "G"]
        tab = visit(f"?world={'/'.join(rows)}&gamma=0.99&show=exact")
        wait_until(lambda tab=tab, side=side: is_blue(tab.get_color(side - 3, side - 3)))
        assert (tab.get_labels(), bool(get_arrows(tab))) == ({}, has_arrows)


@pytest.mark.parametrize("scheme", ["light", "dark"])
@pytest.mark.parametrize(("width", "height"), [(1280, 720), (360, 740)])
def test_it_fits_and_is_accessible(visit, width, height, scheme):
    tab = visit("?seed=1&step=6000", width=width, height=height, color_scheme=scheme)
    tab.expect_status("Step 6000")
    size = tab.page.evaluate("[document.documentElement.scrollWidth, document.documentElement.scrollHeight]")
    assert size[0] == width
    if width > height:
        assert size[1] == height
        assert tab.page.locator("aside").evaluate("side => side.scrollHeight <= side.clientHeight")
    assert (min(tab.get_color(0, 0)) > 200) == (scheme == "light")
    assert tab.find_axe_violations() == []


def test_switching_the_theme_repaints_the_grid(visit):
    tab = visit("?more=1")
    tab.choose_option("theme", "dark")
    wait_until(lambda: max(tab.get_color(0, 0)) < 60)


def test_choosing_a_world_sets_gamma_for_the_slider_the_learner_and_the_exact_values(visit):
    tab = visit("?gamma=0.5&show=exact")
    tab.choose_option("world", "cliff")
    expect(tab.get_slider("discount")).to_have_value("1")
    wait_until(lambda: tab.get_labels().get((3, 0)) == "−13.0")
    tab.click_button("Step")
    expect(tab.page.locator(".equation [title='the discount'] .numbers")).to_have_text("1")


def test_with_no_other_origin_every_icon_shows(new_tab, server):
    tab = new_tab()
    tab.page.route(lambda url: not url.startswith(server.url), lambda route: route.abort())
    tab.open_url(server.url + "?more=1")
    for name in "Play", "Jump ahead", "Go back one move":
        picture = Image.open(io.BytesIO(tab.get_button(name).locator(".icon").screenshot())).convert("L")
        darkest, lightest = picture.getextrema()
        assert lightest - darkest > 100


def test_two_tabs_are_independent_under_both_servers(new_tab, server):
    with start_server("panel", "serve", "app") as panel:
        for url in server.url, panel.url + "app":
            one, other = new_tab().open_url(url), new_tab().open_url(url)
            one.choose_option("world", "cliff")
            expect(one.get_slider("discount")).to_have_value("1")
            one.click_button("Step"), one.click_button("Step"), other.click_button("Step")
            one.expect_status("Step 2")
            other.expect_status("Step 1")
            assert (one.get_shape(), other.get_shape()) == ([4, 12], [7, 10])


def test_the_share_sheet_copies_a_link_and_saves_files(visit):
    tab = visit("?world=book&seed=3&step=500", permissions=["clipboard-read"])
    tab.expect_status("Step 500")
    tab.click_button("Share")
    tab.get_button("Copy").first.click()
    link = tab.page.evaluate("navigator.clipboard.readText()")
    assert tab.find_axe_violations() == []
    with tab.page.expect_download() as download:
        tab.click_button("Updates")
    assert len(download.value.path().read_text().splitlines()) == 501

    reopened = visit("?" + link.split("?")[1])
    wait_until(lambda: reopened.get_labels() == tab.get_labels())

    tab.page.keyboard.press(".")
    expect(tab.page.locator("#sharing")).to_be_hidden()
    tab.click_button("Share")
    expect(tab.page.locator("#sharing")).to_contain_text("step 501")
