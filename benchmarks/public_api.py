"""Serve with one private API replaced, for classroom.py: python public_api.py sending|receiving ARGS"""

import sys
from contextvars import Context

from gridq.cli import main
from gridq.server.component import ServedComponent


def handle_msg(self, data):
    self._loop.call_soon_threadsafe(self.connection.receive_message, data, context=Context())


if sys.argv[1] == "sending":
    ServedComponent.send_frame = ServedComponent._send_msg
else:
    del ServedComponent._server_event
    ServedComponent._handle_msg = handle_msg
sys.exit(main(sys.argv[2:]))
