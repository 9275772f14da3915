"""Older phones, fingers and keys, and what a page says when it cannot start."""

import random
import string

import pytest
from playwright.sync_api import expect
from tab import start_server, wait_until

from qcore.algorithms import ALGORITHMS

WITHOUT_POPOVERS = """
for (const name of ["popover", "showPopover", "hidePopover"]) delete HTMLElement.prototype[name];
"""
MIN_FONT_PIXELS = 11
# Hidden elements count too, so that closed popovers are checked. An SVG's text is a mark that scales with it.
SMALL_TEXT_SCRIPT = """(root, minimum) => Object.fromEntries(
    [...root.querySelectorAll(":not(svg *, style, .plot *)")]
        .filter(it => it.matches("input.box") || [...it.childNodes].some(node => node.data?.trim()))
        .map(it => [it.cloneNode().outerHTML.slice(0, 60), parseFloat(getComputedStyle(it).fontSize)])
        .filter(([, size]) => size < minimum)
)"""
CLICK_SCRIPT = """(root, values) => {
    for (const [name, value] of Object.entries(values)) {
        const button = root.appendChild(Object.assign(document.createElement("button"), { name, value }));
        button.click();
        button.remove();
    }
}"""
LONG_LINK = "?note=" + "".join(random.Random(0).choices(string.ascii_letters, k=40_000))


def send_swipe(tab, x, y, dx, dy):
    touch = tab.page.context.new_cdp_session(tab.page)
    for step in range(11):
        point = {"x": x + dx * step / 10, "y": y + dy * step / 10}
        touch.send(
            "Input.dispatchTouchEvent",
            {"type": "touchMove" if step else "touchStart", "touchPoints": [point]},
        )
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def test_a_scroll_that_starts_on_a_slider_only_scrolls(visit):
    tab = visit("?alpha=0.5&more=1", width=390, height=400, has_touch=True, is_mobile=True)
    slider = tab.get_slider("learning rate")

    def near_its_end():
        slider.evaluate("slider => slider.scrollIntoView({block: 'center'})")
        box = slider.bounding_box()
        return box["x"] + 0.9 * box["width"], box["y"] + box["height"] / 2

    x, y = near_its_end()
    send_swipe(tab, x, y, 0, 100)
    wait_until(lambda: slider.bounding_box()["y"] > y + 30)
    tab.get_button("Step").dispatch_event("click")
    tab.expect_status("Step 1")  # so Python has heard all that came before
    expect(tab.page.locator("[name='alpha:typed']")).to_have_value("0.50")
    expect(slider).to_have_value("0.5")

    send_swipe(tab, *near_its_end(), -0.85 * slider.bounding_box()["width"], 0)
    wait_until(lambda: float(tab.page.locator("[name='alpha:typed']").input_value()) < 0.2)
    tab.page.touchscreen.tap(*near_its_end())
    wait_until(lambda: float(tab.page.locator("[name='alpha:typed']").input_value()) > 0.8)


def test_a_control_keeps_only_the_keys_that_it_uses(visit):
    tab = visit("?alpha=0.5&more=1")
    tab.get_slider("learning rate").press("ArrowRight")
    expect(tab.page.locator("[name='alpha:typed']")).to_have_value("0.51")
    tab.page.keyboard.press("Space")
    expect(tab.get_button("Pause")).to_be_visible()

    tab.click_button("Edit world")
    undo = tab.page.get_by_role("button", name="Undo")
    expect(undo).to_be_disabled()
    for control in "select", "[type=checkbox]":
        tab.page.mouse.click(*tab.get_point(0, 1))
        expect(undo).to_be_enabled()
        tab.page.locator(f"{control}:visible").first.press("Control+z")
        expect(undo).to_be_disabled()


def test_menus_open_and_close_by_the_polyfill(new_tab, server):
    tab = new_tab(width=390, height=600)
    tab.page.add_init_script(WITHOUT_POPOVERS)
    tab.open_url(server.url + "?more=1")
    expect(tab.page.locator("[popover]:visible")).to_have_count(0)
    tab.click_button("Jump ahead")
    menu = tab.page.locator("[popover].\\:popover-open")
    expect(menu).to_be_in_viewport()
    menu.get_by_role("button").first.click()
    expect(tab.page.locator("[popover]:visible")).to_have_count(0)


def test_a_browser_that_is_too_old_is_told(new_tab, server):
    tab = new_tab()
    tab.page.add_init_script("delete window.DecompressionStream")
    tab.page.goto(server.url)
    expect(tab.page.get_by_text("This browser is too old")).to_be_visible()
    tab.page.close()
    tab.console.clear()


def test_a_very_long_link_opens(visit):
    visit(LONG_LINK).expect_status("Step 0")


def test_a_link_too_long_for_the_server_says_so(new_tab):
    with start_server("panel", "serve", "app") as server:
        tab = new_tab()
        tab.page.goto(server.url + "app" + LONG_LINK)
        expect(tab.page.get_by_text("this link is too long")).to_be_visible()
        tab.page.close()
        tab.console.clear()


def find_small_texts(tab):
    return tab.page.locator(".gridq").evaluate(SMALL_TEXT_SCRIPT, MIN_FONT_PIXELS)


@pytest.mark.parametrize("width", [360, 900])  # 900 px has the smallest font of the two-column layout
def test_no_text_outside_the_cells_is_too_small_on_any_tab(visit, width):
    tab = visit("?seed=1&step=9010&more=1", width=width)
    found = find_small_texts(tab)
    for algorithm in "double-q", "linear-q", "actor-critic", "expression", "value-iteration":
        tab.page.locator(".gridq").evaluate(CLICK_SCRIPT, {"algorithm": algorithm, "step": ""})
        expect(tab.page.locator("[data-html=algorithm_label]")).to_have_text(ALGORITHMS[algorithm].label)
        tab.page.mouse.click(*tab.get_point(0, 2))
        expect(tab.page.locator(".tip")).to_be_visible()
        found |= find_small_texts(tab)
    for controls, selector in (
        ({"tab": "edit"}, ".brushes"),
        ({"tab": "lessons"}, ".lesson .contents"),
        ({"lesson": "bellman"}, ".lesson .body"),
        ({"tab": "learn", "share": ""}, "#sharing *"),
        ({"figure": "7.4"}, ".figures figcaption"),
    ):
        tab.page.locator(".gridq").evaluate(CLICK_SCRIPT, controls)
        expect(tab.page.locator(selector).first).to_be_attached()
        found |= find_small_texts(tab)
    assert found == {}
    tab.page.locator(".status:visible").first.evaluate("status => status.style.fontSize = '10px'")
    assert find_small_texts(tab)


def test_the_learn_tab_is_usable_at_360_pixels(visit):
    query = "?world=book&algorithm=value-iteration&step=12&pick=1,3"
    tab = visit(query, width=360, height=740, has_touch=True, is_mobile=True)
    assert tab.page.locator(".backup").evaluate("backup => backup.scrollHeight == backup.clientHeight")
    assert tab.get_slider("discount").bounding_box()["width"] > 250
    key, label = (tab.page.locator(it).last.bounding_box() for it in (".curve .key", ".curve .y"))
    assert key["y"] + key["height"] <= label["y"] + 1

    play = tab.get_button("Play").bounding_box()
    tab.page.locator(".narration .words").evaluate("words => words.style.height = '12em'")
    assert tab.get_button("Play").bounding_box() == play
    tab.page.touchscreen.tap(*tab.get_point(2, 2))
    expect(tab.page.locator(".tip")).to_be_visible()
    tab.get_button("Play").dispatch_event("click")
    expect(tab.page.locator(".tip")).to_have_count(0)
