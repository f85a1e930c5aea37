import pytest
from hypothesis import given
from hypothesis import strategies as st

from pickline_bridge.incoming import PacketCutter, RateLimit


def packet(body):
    length = bytes([len(body)]) if len(body) < 128 else bytes([len(body) % 128 + 128, len(body) // 128])
    return b"\x30" + length + body


@given(st.lists(st.binary(max_size=400), max_size=6), st.integers(1, 300), st.integers(1, 500))
def test_packets_are_cut_to_the_limit_in_whatever_portions_they_come(bodies, limit, portion):
    stream = b"".join(map(packet, bodies))
    cutter = PacketCutter(limit)
    for at in range(0, len(stream), portion):
        cutter.feed(stream[at : at + portion])
    assert cutter.take(len(stream)) == b"".join(packet(body[:limit]) for body in bodies)


def test_a_length_of_five_bytes_ends_the_connection():
    with pytest.raises(ConnectionError):
        PacketCutter(100).feed(b"\x30" + b"\xff" * 5)


def test_a_rate_limit_is_exceeded_until_a_whole_period_has_been_quiet():
    now_s = [0]
    limit = RateLimit(2, 1, lambda: now_s[0])
    assert [limit.admits() for _ in range(3)] == [True, True, False]
    now_s[0] = 1.5
    assert limit.admits()
    assert limit.exceeded
    now_s[0] = 2.1
    assert not limit.exceeded
