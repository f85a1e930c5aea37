import itertools
import time
from unittest.mock import Mock

import pytest

from pickline.belt.position import Position
from pickline.daemon.dispatch import Dispatcher
from pickline.planning.arm import Arm
from pickline.planning.planner import Planner
from pickline.timing import no_timer
from tests.planning.test_planner import RECIPE, piece


@pytest.mark.parametrize("reads_before_the_pause", range(12))
def test_a_pause_between_reading_two_clocks_shifts_no_pick(monkeypatch, reads_before_the_pause):
    reads, link = itertools.count(), Mock(problem=None, outcomes=list)

    def now_s():
        return 50 + 0.02 * (next(reads) >= reads_before_the_pause)

    planner = Planner([Arm("arm1", 900, 1500, 0.75, 0.2)], RECIPE)
    dispatcher = Dispatcher(planner, {"arm1": link}, Mock(), now_s, no_timer)
    with monkeypatch.context() as patched:
        patched.setattr(time, "time_ns", lambda: (now_s() + 950) * 1e9)
        dispatcher.take([piece(1, 0)], "run")
        dispatcher.dispatch(Position(50, 750, 600), armed=True)
    (pick,) = link.send.call_args.args
    assert pick.due_unix_ms == pytest.approx(1_000_000 + (pick.x_mm - 750) / 600 * 1000, abs=1)


def test_a_piece_that_was_last_seen_in_an_earlier_run_is_counted_and_not_picked():
    link = Mock(problem=None, outcomes=list)
    dispatcher = Dispatcher(
        Planner([Arm("arm1", 900, 1500, 0.75, 0.2)], RECIPE), {"arm1": link}, Mock(), lambda: 50, no_timer
    )
    dispatcher.take([], "later")
    dispatcher.take([piece(1, 0)], "later")
    dispatcher.dispatch(Position(50, 750, 600), armed=True)
    assert (dispatcher.materials.total(), dispatcher.skipped, link.send.called) == (
        1,
        {"belt position unknown": 1},
        False,
    )
