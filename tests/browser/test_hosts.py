"""The widget in other people's pages: iframes, Panel apps and JupyterLab."""

import numpy as np
import pytest
from playwright.sync_api import expect
from tab import Tab, serve_directory, start_server, wait_until

import qcore
from gridq.cli import main
from gridq.templates import render_macro


def serve_host_page(directory, body):
    """A page on another origin."""
    (directory / "index.html").write_text(
        f"<!doctype html><link rel=icon href=data:,><body style=margin:0>{body}"
    )
    return serve_directory(directory)


def get_iframe_tab(tab, index=0):
    return Tab(tab.page, tab.page.frame_locator("iframe").nth(index)).wait_ready()


@pytest.mark.parametrize("width", [320, 900])
def test_an_iframe_fits_and_leaves_its_host_the_wheel_and_the_keys(new_tab, server, tmp_path, width):
    snippet = render_macro(
        "share/share.snippet", server.url + "?view=embed&parts=buttons,status,sliders,card,curve"
    )
    with serve_host_page(tmp_path, snippet + "<div style=height:4000px></div>") as url:
        tab = new_tab(width=width)
        tab.page.goto(url)
        widget, frame = get_iframe_tab(tab), tab.page.locator("iframe")
        wait_until(lambda: frame.get_attribute("height") != "520")
        fits = "root => root.scrollWidth === innerWidth && Math.abs(root.scrollHeight - innerHeight) <= 1"
        wait_until(lambda: widget.root.locator(".gridq").evaluate(fits))
        expect(widget.get_slider("Speed")).to_be_hidden()

        widget.click_button("Step")
        widget.expect_status("Step 1")
        tab.page.mouse.move(*widget.get_point(1, 4))
        tab.page.mouse.wheel(0, 100)
        wait_until(lambda: tab.page.evaluate("scrollY") == 100)
        tab.page.keyboard.press("ArrowDown")
        wait_until(lambda: tab.page.evaluate("scrollY") > 100)
        assert widget.steps == 1


SLIDE_DECK = """<script>
let slide = 0;
document.addEventListener("keydown", (event) => { slide += event.keyCode === 34; });
</script>"""


def press_page_down(tab, expected_slide):
    tab.page.keyboard.press("PageDown")
    wait_until(lambda: tab.page.evaluate("slide") == expected_slide)


def test_page_down_turns_a_slide_after_a_click_on_a_served_embed(new_tab, server, tmp_path):
    address = server.url + "?view=embed&speed=1"
    with serve_host_page(
        tmp_path, f"{SLIDE_DECK}<iframe src='{address}' width=600 height=520></iframe>"
    ) as url:
        tab = new_tab()
        tab.page.goto(url)
        widget = get_iframe_tab(tab)
        widget.click_button("Play")
        widget.click_button("Pause")
        press_page_down(tab, 1)
        widget.get_slider("α").click()
        press_page_down(tab, 2)


def test_the_snippet_passes_only_unbound_keys_to_its_host(new_tab, server, tmp_path):
    snippet = render_macro("share/share.snippet", server.url + "?view=embed")
    with serve_host_page(tmp_path, SLIDE_DECK + snippet) as url:
        tab = new_tab()
        tab.page.goto(url)
        widget = get_iframe_tab(tab)
        tab.page.evaluate("window.keys = []; addEventListener('keydown', ({ key }) => keys.push(key))")
        widget.grid.press("ArrowUp")
        widget.expect_status("Step 1")
        press_page_down(tab, 1)
        alpha = widget.get_slider("α").input_value()
        widget.get_slider("α").focus()
        press_page_down(tab, 2)
        assert widget.get_slider("α").input_value() == alpha
        assert tab.page.evaluate("keys") == ["PageDown", "PageDown"]


def test_page_down_turns_a_slide_that_embeds_an_exported_file(new_tab, tmp_path):
    assert main(["export", str(tmp_path / "run.html"), "maze"]) == 0
    with serve_directory(tmp_path) as other_origin:
        frames = [f"<iframe src={base}run.html width=600 height=520></iframe>" for base in (other_origin, "")]
        with serve_host_page(tmp_path, SLIDE_DECK + "".join(frames)) as url:
            tab = new_tab(reduced_motion="reduce")
            tab.page.goto(url)
            get_iframe_tab(tab, 0).click_button("Play")
            press_page_down(tab, 1)
            get_iframe_tab(tab, 1).get_button("Play").focus()
            press_page_down(tab, 2)


def test_a_widget_rests_while_off_screen(new_tab, server, tmp_path):
    frame = f"<iframe src='{server.url}?view=embed&play=1&speed=100' width=400 height=400></iframe>"
    with serve_host_page(tmp_path, f"{frame}<div style=height:4000px></div>{frame}") as url:
        tab = new_tab()
        tab.page.goto(url)
        seen, unseen = get_iframe_tab(tab, 0), Tab(tab.page, tab.page.frame_locator("iframe").nth(1))
        wait_until(lambda: unseen.steps and seen.steps > 400)
        resting_at, later = unseen.steps, seen.steps + 200
        wait_until(lambda: seen.steps > later)
        assert unseen.steps == resting_at
        tab.page.evaluate("scrollTo(0, 5000)")
        wait_until(lambda: unseen.steps > resting_at + 100)


def test_two_widgets_in_someone_elses_panel_app(new_tab, tmp_path):
    (tmp_path / "theirs.py").write_text(
        "import panel as pn, gridq\n"
        "one, other = gridq.Widget('cliff', alpha=0.3), gridq.Widget('book')\n"
        "button = pn.widgets.Button(name='Train', on_click=lambda _: other.run.advance(steps=77))\n"
        "pn.Column(button, pn.bind('alpha is {}'.format, one.param.alpha), pn.Row(one, other)).servable()\n"
    )
    with start_server("panel", "serve", "theirs.py", cwd=tmp_path) as server:
        tab = new_tab()
        tab.page.goto(server.url + "theirs")
        one, other = (Tab(tab.page, tab.page.locator(".gridq").nth(index)).wait_ready() for index in (0, 1))
        one.enter_text("alpha:typed", "0.7")
        expect(tab.page.get_by_text("alpha is 0.7")).to_be_visible()
        tab.click_button("Train")
        other.expect_status("Step 77")
        assert (one.steps, one.get_shape(), other.get_shape()) == (0, [4, 12], [3, 4])
        tab.page.close()
        tab.console[:] = [line for line in tab.console if "bokeh" not in line.lower()]  # their page's chatter


def test_a_served_iframe_obeys_only_its_parent(new_tab, server, tmp_path):
    listener = "<script>window.messages = []; onmessage = ({ data }) => messages.push(data)</script>"
    frames = f'<iframe src="{server.url}?view=embed&world=book&seed=0" height=500></iframe><iframe></iframe>'
    post = "(command) => top[0].postMessage({ gridq: 'command', ...command }, '*')"
    commands = [("setParameters", {"alpha": 5}), ("setParameters", {"epsilon": 1}), ("advanceSteps", 90)]
    with serve_host_page(tmp_path, listener + frames) as url:
        page = new_tab().page
        page.goto(url)
        page.wait_for_function("messages.some((it) => it.gridq === 'ready')")
        page.frames[2].evaluate(post, {"id": "sibling", "method": "advanceSteps", "argument": 7})
        for index, (method, argument) in enumerate(commands):
            page.evaluate(post, {"id": index, "method": method, "argument": argument})
        page.wait_for_function(
            "messages.some((it) => it.id === 2) && messages.some((it) => it.gridq === 'change')"
        )
        replies = page.evaluate("messages.filter((it) => it.gridq === 'reply')")
    run = qcore.Run(qcore.load_world("book"), epsilon=1)
    run.advance(90)
    assert [reply["id"] for reply in replies] == [0, 1, 2]
    assert "alpha must be" in replies[0]["error"]
    assert replies[2]["state"]["steps"] == 90
    np.testing.assert_array_equal(np.array(replies[2]["state"]["values"], float), run.values)
