"""What a page is sent when it, or the console's process, has fallen behind the line."""

import asyncio
import json
import multiprocessing
import time
from contextlib import aclosing

from pickline.console.relay import MOST_BEHIND, STALLED_S, Relay


def status(pieces, age_s=0):
    return {"event": "status", "pieces": pieces, "monotonic_s": time.monotonic() - age_s}


async def sent_after(events):
    """What a page gets that reads nothing until the relay has taken all the events, of which the last is a status."""
    line, far_end = multiprocessing.Pipe()
    with line, far_end:
        relay = Relay(far_end, on_lost=lambda: None)
        async with aclosing(relay.stream()) as stream:
            await anext(stream)
            for event in events:
                line.send(event)
                while far_end.poll():
                    await asyncio.sleep(0)
            text = await anext(stream)
        asyncio.get_running_loop().remove_reader(far_end.fileno())
    return [json.loads(part.removeprefix("data: ")) for part in text.split("\n\n") if part]


def test_a_page_on_a_slow_link_gets_the_latest_status_and_none_before_it():
    piece = {"event": "piece", "id": "a-1"}
    events = (status(number) if number != MOST_BEHIND else piece for number in range(MOST_BEHIND + 10))
    assert asyncio.run(sent_after(events)) == [piece, {"event": "status", "pieces": MOST_BEHIND + 9}]


def test_a_status_that_the_console_reads_late_is_not_shown_as_live():
    piece = {"event": "piece", "id": "a-1"}
    assert asyncio.run(sent_after([piece, status(1, age_s=STALLED_S + 1)])) == [piece]
