"""The whole daemon on simulated time, with pickers that know the truth."""

import threading
from contextlib import ExitStack

import pytest

from tests.support.episodes import Episode, Fault
from tests.support.painted import ColourDetector
from tests.support.simulated_line import run, simulated

PLAIN = {"belt": "worn", "camera": "plain", "travel": "encoder", "load": "dense", "speed_mm_s": 800, "faults": []}


class SlowDetector(ColourDetector):
    """A look lasts until it is let go."""

    def __init__(self):
        super().__init__()
        self.may_end = threading.Semaphore(0)

    def run(self, image):
        self.may_end.acquire()
        return image


def with_slow_looks(look_s):
    """The line's last status, its pieces, and how many picks went out while a look was under way."""
    detector, began_s, sent_during_looks = SlowDetector(), None, 0
    with ExitStack() as stack:
        line = simulated(stack, Episode.drawn(0, 10, **PLAIN, picker="ejector"), detector=detector, live=True)
        stack.callback(detector.may_end.release, 100)
        daemon, link = line.daemon, line.links["first"]
        for arrived_s, frame in line.camera.arrivals():
            line.clock.now_s, sent = arrived_s, link.sent
            daemon.step(frame)
            if began_s is not None:
                sent_during_looks += link.sent - sent
            elif daemon.line.wait_for_look(0):
                began_s = arrived_s
            if began_s is not None and arrived_s - began_s > look_s:
                detector.may_end.release()
                daemon.line.wait_for_look(None)
                daemon.step(None)
                daemon.line.worker.submit(int).result()
                began_s = None
        return daemon.status(), line.truth.pieces, sent_during_looks


def test_no_pick_waits_for_a_look_of_120_ms():
    status, pieces, sent_during_looks = with_slow_looks(0.12)
    assert (status["states"], status["alarms"]) == ({"picked": len(pieces)}, {})
    assert sent_during_looks > len(pieces) / 4


def test_looks_that_are_too_slow_to_see_each_piece_twice_raise_an_alarm():
    assert "looks take too long" in with_slow_looks(0.5)[0]["alarms"]["camera"]


@pytest.mark.parametrize(
    ("fault", "settings"),
    [
        ("belt stops", {"picker": "arm", "belt": "smooth", "travel": "set speed"}),
        ("late, then picked", {"picker": "arm"}),
        ("camera knocked", {"picker": "ejector", "travel": "picture"}),
        ("stamps step back", {"picker": "arm"}),
    ],
)
def test_no_fault_puts_a_pick_in_the_wrong_place_or_on_a_piece_twice(fault, settings):
    episode = Episode.drawn(0, 15, **PLAIN | settings | {"speed_mm_s": 1000, "faults": [Fault(fault, 6, 7)]})
    score = run(episode)
    assert not score.breaches
    assert score.counts["picked"] > score.counts["pieces"] / 3
    assert score.picked_share >= 0.97 or not score.counts["outside faults"]


def test_a_grid_that_the_belt_moves_on_by_nearly_its_spacing_is_not_picked_by_a_misread_speed():
    settings = {"belt": "smooth", "camera": "repeating", "travel": "picture", "load": "grid", "speed_mm_s": 900}
    assert not run(Episode.drawn(0, 10, **PLAIN | settings, picker="ejector")).breaches


def test_one_poor_reading_after_a_freeze_does_not_trim_the_set_speed():
    episode = Episode.drawn(2009, 18, faults=[Fault("camera frozen", 11.42, 12.49)])
    assert (episode.belt, episode.camera, episode.travel) == ("ribs 60", "compressed", "set speed")
    assert not run(episode).breaches


def test_a_rib_that_passes_for_another_as_the_belt_comes_to_rest_misplaces_no_pick():
    episode = Episode.drawn(7008, 18, faults=Episode.drawn(7008, 60).faults[:1])
    assert (episode.belt, episode.travel, episode.faults[0].name) == ("ribs 60", "picture", "belt stops")
    assert not run(episode).breaches


def test_ribs_that_seem_to_run_backwards_as_the_belt_starts_misplace_no_pick():
    episode = Episode.drawn(5, 24, belt="ribs 60", travel="picture", faults=[Fault("belt stops", 10, 12)])
    assert not run(episode).breaches


def test_noise_that_passes_for_grain_on_a_smooth_belt_does_not_trim_the_set_speed():
    episode = Episode.drawn(9030, 24, faults=[])
    assert (episode.belt, episode.camera, episode.travel) == ("smooth", "distorting", "set speed")
    assert not run(episode).breaches


def test_a_smooth_belt_that_seems_to_stop_dead_as_it_goes_empty_misplaces_no_pick():
    episode = Episode.drawn(11134, 60)
    assert (episode.belt, episode.travel, episode.load) == ("smooth", "picture", "sparse")
    assert not run(episode).breaches
