"""Drives a `Page` through its controls, without a browser or a real clock."""

import base64
import html
import json
import math
import re

import qcore
from gridq.session.session import Session
from gridq.settings import DISPLAY_NAMES
from gridq.ui.learn.curve import Curve
from gridq.ui.page import Page
from gridq.ui.page_factory import open_page


class PageDriver:
    events = ()  # every one-time event emitted so far

    def __init__(self, world="maze", **settings):
        if isinstance(world, str):
            is_built_in = world in qcore.BUILT_IN
            world = qcore.load_world(world) if is_built_in else qcore.parse_world(world.replace("/", "\n"))
        display = {name: settings.pop(name) for name in DISPLAY_NAMES if name in settings}
        self.page = Page(Session(world, **{"seed": 0} | settings))
        self.session.set_display(**display)
        self.wait_idle()

    @classmethod
    def open_link(cls, query, defaults=None, **hello):
        """Return a driver for the page that `query` opens."""
        driver = cls.__new__(cls)
        driver.page = open_page(query, **defaults or {})
        return driver.send_control("hello", {"address": "http://host/"} | hello)

    @property
    def session(self):
        return self.page.session

    @property
    def run(self):
        return self.session.run

    def send_control(self, name, value=""):
        """Send a control event, and run until the page is idle."""
        self.page.handle_event(name, value)
        return self.wait_idle()

    def send_pointer(self, kind, row, column, shift=False, board="board"):
        return self.send_control(board, {"kind": kind, "row": row, "column": column, "shift": shift})

    def run_tick(self, seconds=0.03):
        self.page.run_slice(seconds, math.inf)
        events = self.page.take_events()
        self.frame = json.loads(json.dumps(self.page.render_frame() | events, allow_nan=False))
        self.events = [*self.events, *events.items()]
        return self

    def wait_idle(self):
        self.run_tick(0.0)
        while self.page.is_busy and not any(each.is_playing for each in self.page.sessions.values()):
            self.run_tick(0.0)
        return self

    def reload_page(self, query="", **keywords):
        stored = {name: self.frame[name] for name in ("kept", "kept_step")}
        return PageDriver.open_link(query, own_worlds=self.get_custom_worlds(), **stored, **keywords)

    def get_custom_worlds(self, stored="[]"):
        """Return the browser's custom worlds after applying this tab's changes to `stored`."""
        worlds = json.loads(stored)
        for change in (change for name, changes in self.events if name == "own_worlds" for change in changes):
            others = [text for text in worlds if text not in change.values()]
            worlds = [change["add"], *others] if change["add"] else others
        return json.dumps(worlds)

    def get_link(self):
        """Return the link in the Share sheet, or None."""
        match = re.search(
            r'value="(http[^"]*)" aria-label="Link"', self.send_control("share").frame["sharing"]
        )
        return match and html.unescape(match[1])

    def download_file(self, name, value=""):
        self.events = [event for event in self.events if event[0] != "download"]
        return dict(self.send_control(name, value).events)["download"]["text"]

    def upload_file(self, name, data):
        return self.send_control(
            name, base64.b64encode(data.encode() if isinstance(data, str) else data).decode()
        )

    def get_view(self, view_class):
        return next(view for view in self.page.visible_views if isinstance(view, view_class))

    def get_chart(self):
        """Return the `Chart` of the Learn tab."""
        return self.get_view(Curve).curves.build_chart()

    def get_text(self, name):
        """Return the output `name` as plain text."""
        return " ".join(html.unescape(re.sub(r"<[^>]*>", "", self.frame[name])).split())
