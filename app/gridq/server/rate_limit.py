"""A websocket handler that limits its read rate with a `TokenBucket`."""

import asyncio
from typing import Any

from bokeh.server.views.ws import WSHandler

from gridq.live.connection import is_cheap_json
from qcore.job import clock

REFILL_RATE = 0.2  # seconds of processing per second
BURST_SECONDS = 1.0  # bucket capacity
PART_SECONDS = 0.0003  # Bokeh's approximate cost for each of a message's three parts
BYTE_SECONDS = 2e-8


class TokenBucket:
    def __init__(self) -> None:
        self._tokens, self._updated_at = BURST_SECONDS, clock.now()

    def consume_tokens(self, seconds: float) -> None:
        now = clock.now()
        self._tokens = min(self._tokens + REFILL_RATE * (now - self._updated_at), BURST_SECONDS) - seconds
        self._updated_at = now

    @property
    def delay(self) -> float:
        """Seconds until the next message may be read."""
        return max(0.0, -self._tokens / REFILL_RATE - (clock.now() - self._updated_at))


def rate_limit_sockets(application: Any) -> None:
    """Mix `RateLimitedHandler` into each websocket handler of the Tornado `application`."""
    for rule in application.wildcard_router.rules:
        if isinstance(rule.target, type) and issubclass(rule.target, WSHandler):
            rule.target = type("RateLimitedSocket", (RateLimitedHandler, rule.target), {})


class RateLimitedHandler(WSHandler):
    def open(self) -> Any:
        self.bucket = TokenBucket()
        return super().open()

    async def on_message(self, fragment: str | bytes) -> None:
        """Delay the message, which applies backpressure: Tornado reads no more until this returns."""
        self.bucket.consume_tokens(PART_SECONDS + BYTE_SECONDS * len(fragment))
        await asyncio.sleep(self.bucket.delay)  # a delay of 0 still yields to other sockets
        if isinstance(fragment, str) and not is_cheap_json(fragment):
            self.close(1009, "The message has too many JSON values.")
        else:
            await super().on_message(fragment)
