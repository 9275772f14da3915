import pytest

from gridq.server.rate_limit import BURST_SECONDS, REFILL_RATE, TokenBucket


def test_consumption_below_the_refill_rate_has_no_delay(clock):
    bucket = TokenBucket()
    for _ in range(1000):
        clock.advance_time(0.03)
        bucket.consume_tokens(0.003)
        assert bucket.delay == 0


def test_sustained_consumption_is_limited_to_the_refill_rate_after_one_burst(clock):
    bucket = TokenBucket()
    clock.advance_time(3600)
    start_time = clock.get_time()
    for _ in range(1000):
        bucket.consume_tokens(0.01)
        clock.advance_time(bucket.delay)
    assert clock.get_time() - start_time == pytest.approx((10 - BURST_SECONDS) / REFILL_RATE, rel=0.02)
