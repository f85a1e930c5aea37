import itertools
import time
from dataclasses import replace
from unittest.mock import Mock

import pytest

from pickline.belt.position import Position
from pickline.config.pickers import ArmConfig
from pickline.daemon.dispatch import Dispatcher
from pickline.planning.arm import Arm
from pickline.planning.planner import Planner
from pickline.timing import no_timer
from pickline_bridge.messages import Outcome
from tests.planning.test_planner import RECIPE, piece


@pytest.mark.parametrize("reads_before_the_pause", range(12))
def test_a_pause_between_reading_two_clocks_shifts_no_pick(monkeypatch, reads_before_the_pause):
    reads, link = itertools.count(), Mock(warning=None, problem=None, outcomes=list)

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
    link = Mock(warning=None, problem=None, outcomes=list)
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


def problems_after(answer, height_mm=None, **keys):
    """The dispatcher's problems once eight bricks have gone by a picker that gives `answer(pick)` to each."""
    now_s, answers = [0.0], []
    link = Mock(warning=None, problem=None, outcomes=lambda: [answers.pop() for _ in list(answers)])
    link.send = lambda pick: answers.extend(answer(pick)) or True
    config = ArmConfig(name="arm1", url="mqtt://broker", reach_mm=(900, 1500), cycle_s=0.1, **keys)
    planner = Planner([Arm("arm1", 900, 1500, 0.1, 0.2)], RECIPE)
    dispatcher = Dispatcher(planner, {"arm1": link}, Mock(), lambda: now_s[0], no_timer, [config])
    dispatcher.take([replace(piece(n, 200 * n), height_mm=height_mm) for n in range(8)], "run")
    for now_s[0] in (step / 20 for step in range(160)):
        dispatcher.dispatch(Position(now_s[0], 600 * now_s[0], 600), armed=True)
    return " ".join(filter(None, dispatcher.problems.values()))


def picked(pick):
    return [Outcome(id=pick.id, result="picked")]


@pytest.mark.parametrize(
    ("answer", "keys", "cause"),
    [
        (picked, {"height_mm": 90, "clearance_mm": 100}, ""),
        (picked, {"height_mm": 120, "clearance_mm": 100}, "120 mm tall"),
        (lambda pick: [], {}, "reports no outcomes"),
        (lambda pick: [], {"reports_outcomes": False}, ""),
        (lambda pick: [Outcome(id=pick.id.upper(), result="picked")], {}, "ids that it was not sent"),
        (lambda pick: [Outcome(id=pick.id, result="late")], {}, "picks come too late"),
    ],
)
def test_a_picker_that_does_not_do_its_work_raises_an_alarm_with_the_cause(answer, keys, cause):
    problems = problems_after(answer, **keys)
    assert cause in problems
    assert bool(problems) == bool(cause)
