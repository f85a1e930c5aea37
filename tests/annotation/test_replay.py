import numpy as np
import pytest

from pickline.annotation.passage import Passage
from pickline.annotation.replay import Replay
from pickline.annotation.timeline import Timeline
from pickline.geometry import corners


@pytest.fixture
def replay(closed):
    """A belt at 100 mm/s that stands from 13 s to 23 s. A lens makes its one piece seem 20 mm slow."""
    timeline = closed(Timeline())
    for time_s, travel_mm in [(0, 0), (13, 1300), (23, 1300), (40, 3000)]:
        timeline.add_travel(time_s, travel_mm)
    boxes = np.array([[150, 10, 200, 60], [330, 10, 380, 60]])
    timeline.add_passage(Passage(1, "brick", 0.9, corners(0, 0, 1, 1), np.array([12.0, 24.0]), boxes, 12))
    timeline.add_report(24, "brick")
    timeline.add_alarms(14, ["The belt stands.", "It is dark."])
    timeline.add_alarms(23, [])
    return Replay(timeline, length_mm=600)


def test_a_piece_is_shown_from_its_entry_to_its_exit_and_stops_with_the_belt(replay):
    tails = {time_s: [box[0] for _, box in replay.at(time_s).pieces] for time_s in (9, 10.2, 12, 14, 22, 24, 26, 27)}
    assert tails.pop(9) == tails.pop(27) == []
    assert [tail for (tail,) in tails.values()] == pytest.approx([-30, 150, 240, 240, 330, 530], abs=1)


def test_counts_and_alarms_are_those_of_the_moment(replay):
    moments = [replay.at(time_s) for time_s in (13, 14, 23, 24)]
    assert [moment.alarms for moment in moments] == [[], ["The belt stands.", "It is dark."], [], []]
    assert [moment.counts["brick"] for moment in moments] == [0, 0, 0, 1]


def tails_of(timeline, times_s, **trust):
    """Of a piece that goes at 100 mm/s."""
    boxes = np.array([[100, 10, 150, 60], [200, 10, 250, 60], [400, 10, 450, 60]])
    timeline.add_passage(Passage(1, "tile", 0.9, corners(0, 0, 1, 1), np.array([10.0, 11, 13]), boxes, 10, **trust))
    replay = Replay(timeline, length_mm=600)
    return [[round(box[0]) for _, box in replay.at(time_s).pieces] for time_s in times_s]


def test_where_the_odometer_shows_nothing_a_piece_goes_at_its_own_speed(closed):
    tails = tails_of(closed(Timeline()), [0, 9, 12, 14, 16], reliable_entry=False, reliable_exit=False)
    assert tails == [[], [0], [300], [500], []]


def test_a_piece_that_was_put_down_in_the_window_is_not_shown_before(closed):
    assert tails_of(closed(Timeline()), [9.9, 10], came_from_upstream=False) == [[], [100]]
