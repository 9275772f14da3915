"""An in-process classroom on the manual clock, with simulated browsers."""

import html
import json
import re

from gridq.classroom.client import ClassroomClient
from gridq.classroom.room import Room
from gridq.live.connection import Connection
from gridq.live.scheduler import Scheduler
from gridq.server.start_config import StartConfig
from gridq.ui.page_factory import parse_link_parameters

KEY, ADDRESS = "0123456789abcdef01234567", "http://192.0.2.7:5006/"


class Timer:
    running = False

    def start(self):
        self.running = True

    def stop(self):
        self.running = False


class Lecture:
    def __init__(self, clock, run_async, start=None, key=KEY):
        self.clock, self.run_async, self.start, self.key = clock, run_async, StartConfig(), key
        self.student_count = 0
        self.restart_server(start)

    def restart_server(self, start=None):
        """Replace the server state, dropping every connection. `start` replaces its `StartConfig`."""
        self.start = start or self.start
        self.browsers, self.scheduled_calls, self.scheduler = [], [], Scheduler(Timer())
        self.room = Room(
            ADDRESS,
            self.key,
            lambda delay, callback: self.scheduled_calls.append((self.clock.get_time() + delay, callback)),
            lambda text, connections: [each.send(text) for each in connections],
            self.start.lessons,
        )

    def add_teacher(self, query="seed=0"):
        return Browser(self, query, teacher=KEY).open_page()

    def add_student(self, query="", **hello):
        self.student_count += 1
        return Browser(self, query, **{"voter": f"voter{self.student_count}"} | hello).open_page()

    def run_ticks(self, ticks=4, seconds=0.03):
        for _ in range(ticks):
            self.clock.advance_time(seconds)
            for entry in [entry for entry in self.scheduled_calls if entry[0] <= self.clock.get_time()]:
                self.scheduled_calls.remove(entry)
                entry[1]()
            for browser in self.browsers:
                browser.send_ack()
            self.run_async(self.scheduler.run_tick())


class Browser:
    """Simulates the page's scripts: it applies and acknowledges frames, and stores the scene."""

    def __init__(self, lecture, query, **hello):
        self.lecture, self.query, self.hello = lecture, query, hello
        self.screen, self.received, self.is_responsive = {}, [], True

    def open_page(self):
        lecture, previous = self.lecture, self.screen
        stored = {name: previous.get(name) for name in ("kept", "kept_step", "kept_place", "kept_vote")}
        stored["kept_room"] = [previous.get("kept_room"), previous.get("kept_polls")]
        self.screen = {name: value for name, value in previous.items() if name.startswith("kept")}
        self.client = ClassroomClient(
            lecture.room,
            lambda: lecture.start.create_page(self.query, ADDRESS),
            parse_link_parameters(self.query),
        )
        self.received.append(json.dumps(self.client.render_frame()))
        self.connection = Connection(self.client, self._receive_frame, lecture.scheduler)
        self.sent_count = self.shared_acknowledged = 0
        self.client.attach_connection(self.connection)
        lecture.browsers.append(self)
        return self.send_control("hello", self.hello | stored | {"address": ADDRESS})

    def close_page(self):
        self.lecture.browsers.remove(self)
        self.connection.close_connection()
        return self

    def _receive_frame(self, text):
        self.received.append(text)
        self.screen |= json.loads(text)

    def send_ack(self):
        if self.is_responsive:
            self.connection.receive_message(json.dumps({"shown": self.screen.get("number", 0)}))
            if self.screen.get("shared", 0) - self.shared_acknowledged >= 16:
                self.shared_acknowledged = self.screen["shared"]
                self.connection.receive_message(json.dumps({"seen": self.shared_acknowledged}))

    def send_control(self, name, value="", ticks=4):
        self.sent_count += 1
        self.connection.receive_message(json.dumps({"name": name, "value": value, "number": self.sent_count}))
        self.lecture.run_ticks(ticks)
        return self

    def press_key(self, times=1, key="PageDown"):
        """Send `key`, as a presentation remote does."""
        for _ in range(times):
            assert key in self.screen["keys"]
            self.send_control("key", key)
        return self

    def tap_cell(self, row, column, board="board"):
        return self.send_control(board, {"kind": "tap", "row": row, "column": column, "shift": False})

    @property
    def vote_control(self):
        """The name of the control to vote with."""
        return re.search(r'name="(room_vote:\w+)"', self.screen["room_ballot"])[1]

    def cast_vote(self, value):
        return self.send_control(self.vote_control, value)

    @property
    def is_following(self):
        return self.client.student.is_following

    @property
    def steps(self):
        return int(re.search(r"Step (\d+)", self.get_text("status"))[1])

    @property
    def received_text(self):
        """The concatenated text of every frame received."""
        return "".join(json.dumps(json.loads(text), ensure_ascii=False) for text in self.received)

    def get_tally(self):
        """Return the current poll's rows as (label, vote count, mistake)."""
        return [(row.label, row.vote_count, row.mistake) for row in self.lecture.room.poll.tally_votes()]

    def has_control(self, name, output="room"):
        return f'name="{name}"' in self.screen[output]

    @property
    def is_marked_correct(self):
        return 'class="right"' in self.screen["room_ballot"]

    def get_text(self, name):
        return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", self.screen[name])).split())
