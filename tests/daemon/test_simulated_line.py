"""The whole daemon on simulated time, with pickers that know the truth."""

import threading
from contextlib import ExitStack

import pytest

from tests.support.episodes import Episode, Fault
from tests.support.painted import ColourDetector
from tests.support.simulated_line import FPS, run, simulated

PLAIN = {"belt": "worn", "camera": "plain", "travel": "encoder", "load": "dense", "speed_mm_s": 800, "faults": []}


class SlowDetector(ColourDetector):
    """A look lasts until it is let go."""

    def __init__(self):
        super().__init__()
        self.may_end = threading.Semaphore(0)

    def run(self, image):
        self.may_end.acquire()
        return image


def test_no_pick_waits_for_a_look_of_130_ms():
    detector, began_s = SlowDetector(), None
    with ExitStack() as stack:
        episode = Episode.drawn(0, 10, **PLAIN, picker="ejector")
        line = simulated(stack, episode, detector=detector, live=True)
        stack.callback(detector.may_end.release, 100)
        daemon, sent_during_looks = line.daemon, 0
        for arrived_s, frame in line.camera.arrivals():
            line.clock.now_s = arrived_s
            sent = line.links["first"].sent
            daemon.step(frame)
            if began_s is not None:
                sent_during_looks += line.links["first"].sent - sent
            elif daemon.line.wait_for_look(0):
                began_s = line.clock()
            if began_s is not None and line.clock() - began_s > 3.5 / FPS:
                detector.may_end.release()
                daemon.line.wait_for_look(None)
                daemon.step(None)
                daemon.line.worker.submit(int).result()
                began_s = None
        status = daemon.status()
    assert status["states"] == {"picked": len(line.truth.pieces)}
    assert sent_during_looks > len(line.truth.pieces) / 4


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
