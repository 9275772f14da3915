import asyncio

from bokeh.server.views.ws import WSHandler
from tornado.web import Application

from gridq.server.rate_limit import BURST_SECONDS, PART_SECONDS, REFILL_RATE, rate_limit_sockets


def test_a_flooding_socket_is_throttled_without_loss_and_delays_no_other(clock, run_async, monkeypatch):
    fragments = []

    class Socket(WSHandler):
        def __init__(self):
            pass

    async def on_message(_, fragment):
        fragments.append(fragment)

    async def advance_clock(seconds):
        clock.advance_time(seconds)

    async def measure_read_seconds(count):
        socket, start_time = handler_class(), clock.get_time()
        socket.open()
        for _ in range(count):
            await socket.on_message("{}")
        return clock.get_time() - start_time

    monkeypatch.setattr(WSHandler, "open", lambda _: None)
    monkeypatch.setattr(WSHandler, "on_message", on_message)
    monkeypatch.setattr(asyncio, "sleep", advance_clock)
    rate_limit_sockets(application := Application([("/ws", Socket)]))
    handler_class = application.wildcard_router.rules[0].target
    durations = []

    async def measure_sockets():
        durations.extend([await measure_read_seconds(10_000), await measure_read_seconds(100)])

    run_async(measure_sockets())
    assert durations[0] >= 0.99 * (10_000 * PART_SECONDS - BURST_SECONDS) / REFILL_RATE
    assert durations[1] < durations[0] / 200  # the manual clock advances on each call
    assert len(fragments) == 10_100

    close_codes, socket = [], handler_class()
    socket.open()
    socket.close = lambda code, _: close_codes.append(code)
    run_async(socket.on_message(str([[]] * 50_000)))
    assert (close_codes, len(fragments)) == ([1009], 10_100)
