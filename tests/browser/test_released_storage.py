"""The page reads the localStorage keys that a release wrote."""

import json
from pathlib import Path

from playwright.sync_api import expect
from tab import start_server, wait_until

RELEASE = Path(__file__).parents[1] / "app/sharing/released/0.2.0.json"
STORAGE = json.loads(RELEASE.read_text())["localStorage"]


def test_the_page_restores_stored_worlds_and_preferences(new_tab, server):
    tab = new_tab()
    tab.page.add_init_script(f"Object.assign(localStorage, {json.dumps(STORAGE)})")
    tab.open_url(server.url)
    expect(tab.page.get_by_text("Short corridor").first).to_be_attached()
    expect(tab.page.locator("[data-more]")).to_be_attached()


def test_a_student_joins_a_room_with_the_stored_voter_id(new_tab):
    with start_server("gridq", "serve", "--no-browser", "--classroom", "--address", "127.0.0.1") as server:
        tab, sent_frames = new_tab(), []
        tab.page.add_init_script(f"Object.assign(localStorage, {json.dumps(STORAGE)})")
        tab.page.on(
            "websocket", lambda socket: socket.on("framesent", lambda frame: sent_frames.append(frame))
        )
        tab.open_url(server.url)
        wait_until(lambda: any(STORAGE["gridq voter"] in str(frame) for frame in sent_frames))
