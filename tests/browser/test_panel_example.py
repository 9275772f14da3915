"""docs/examples/plain_panel.py, as its page tells a reader to run it."""

from playwright.sync_api import expect
from tab import start_server, wait_until

VALUES = """() => [...Bokeh.documents[0].all_models].find((model) => model.data?.value).data.value
    .filter((value) => value > 0).length"""


def test_it_learns_and_its_sliders_move(new_tab):
    with start_server("panel", "serve", "docs/examples/plain_panel.py") as server:
        tab = new_tab()
        tab.page.goto(server.url + "plain_panel")
        expect(tab.page.get_by_text("Step")).to_be_visible()
        tab.page.get_by_role("slider").first.press("ArrowRight")
        expect(tab.page.get_by_text("alpha: 0.51")).to_be_visible()
        wait_until(lambda: tab.page.evaluate(VALUES), 120)
        assert "Traceback" not in server.log()
        tab.close_context()
        tab.console.clear()  # Bokeh's chatter
