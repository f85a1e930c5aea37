"""The whole daemon on simulated time, over a painted belt. Every pick is scored against the truth."""

import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import astuple, dataclass, field
from types import SimpleNamespace
from unittest.mock import patch

import cv2
import numpy as np

from pickline.camera.clock import StreamClock
from pickline.camera.frame import Frame, Picture
from pickline.camera.interlacing import Deinterlacer
from pickline.config.schema import Config
from pickline.daemon.start import start
from pickline.datasets.synthetic.surfaces import clouds
from pickline.events.requests import Request
from pickline.twin.artefacts import lens_of
from pickline.vision.line_models import Models
from tests.support.episodes import BELTS, BRAKING_MM_S2, CAMERAS
from tests.support.hard_cameras import CAMERA_HEIGHT_MM, HardPainter
from tests.support.painted import LENGTH, WIDTH, ColourDetector
from tests.support.simulated_pickers import (
    MM_PER_COUNT,
    SimulatedClock,
    SimulatedEncoder,
    SimulatedLink,
    SimulatedRunSignal,
)

FPS = 30
FRAME_PX = 72
"""The conveyor's frame, on either side of the belt. A knocked camera shows by it."""
KNOCK_MM = 30
OFF_MM = 15
RECOVERY_S = 2.0
"""For this long after a fault has ended, pieces still count as inside it."""
LAST_PICKER_MM = 2900
PICKERS = {
    "arm": [
        {"name": "first", "reach_mm": [1300, 1800], "cycle_s": 0.01, "url": "serial:///simulated/first"},
        {"name": "second", "reach_mm": [2400, LAST_PICKER_MM], "cycle_s": 0.01, "url": "serial:///simulated/second"},
    ],
    "ejector": [
        {
            "kind": "ejector",
            "name": "first",
            "at_mm": 1300,
            "lanes": 16,
            "lead_ms": 15,
            "url": "serial:///simulated/first",
        }
    ],
}


@dataclass
class Score:
    counts: Counter = field(default_factory=Counter)
    worst_mm: float = 0
    wrong: list = field(default_factory=list)
    """The picks that were off."""
    status: dict = field(default_factory=dict)
    alarms: list = field(default_factory=list)

    @property
    def breaches(self):
        return {name: self.counts[name] for name in ("twice", "late", "off", "inside the cycle") if self.counts[name]}

    @property
    def picked_share(self):
        """Of the pieces outside the faults."""
        return self.counts["picked outside faults"] / max(self.counts["outside faults"], 1)


class SimulatedCamera:
    """Gives each frame with the time at which it arrives, as a live source would have stamped it."""

    size, live, problem = (LENGTH, WIDTH + 2 * FRAME_PX), False, None

    def __init__(self, episode):
        self._episode = episode
        self._artefacts = CAMERAS[episode.camera]
        self.painter = HardPainter(episode.drive, episode.pieces, *BELTS[episode.belt])
        self._rng = np.random.default_rng([episode.seed, 2])
        frame = (90 + 25 * clouds(self._rng, (LENGTH, FRAME_PX), 6)).clip(30, 160).astype(np.uint8)
        self._frame = cv2.merge([frame] * 3)

    def allow_gaps(self, longest_s):
        pass

    def arrivals(self):
        episode, clock, deinterlacer, last = self._episode, StreamClock(), Deinterlacer(), None
        fps = FPS * self._artefacts.clock.rate if self._artefacts.clock else FPS
        for taken_s, image in self._artefacts.film(self._view, np.arange(0, episode.seconds, 1 / fps).tolist(), fps):
            arrived_s = taken_s + self._rng.exponential(0.002)
            last = last if episode.during("camera frozen", taken_s) else image
            steps = sum(each.name == "stamps step back" and each.start_s <= taken_s for each in episode.faults)
            stamp_s = 10_000 + taken_s * fps / FPS - 0.3 * steps
            time_s = None if episode.during("camera silent", taken_s) else clock.capture_time(stamp_s, arrived_s)
            picture = deinterlacer.progressive(Picture((last,)))
            yield arrived_s, None if time_s is None else Frame(picture, time_s, 0, clock.doubt)

    def _view(self, time_s):
        image = cv2.vconcat([self._frame, self.painter.picture(time_s), self._frame[::-1]])
        if self._episode.during("camera knocked", time_s):
            return cv2.copyMakeBorder(image[:, KNOCK_MM:], 0, 0, 0, KNOCK_MM, cv2.BORDER_REFLECT)
        return image // 24 if self._episode.during("camera dark", time_s) else image


def config_of(episode):
    corners = np.array([(0, 0), (0, WIDTH), (LENGTH, WIDTH), (LENGTH, 0)], float) + np.array([0, FRAME_PX])
    camera = {"source": "simulated", "height_mm": CAMERA_HEIGHT_MM}
    if k1 := CAMERAS[episode.camera].distortion:
        lens = lens_of(SimulatedCamera.size, k1)
        camera["lens"], corners = astuple(lens), lens.distort(corners)
    belt = {"corners_px": corners.tolist(), "width_mm": WIDTH, "length_mm": LENGTH}
    tables = {"name": f"soak-{time.monotonic_ns()}", "armed": True, "camera": camera, "belt": belt}
    if episode.travel == "encoder":
        tables["encoder"] = {"url": "modbus://127.0.0.1?register=0", "mm_per_count": MM_PER_COUNT}
    elif episode.travel == "set speed":
        belt |= {"speed_mm_s": episode.speed_mm_s, "run_signal": "modbus://127.0.0.1?coil=0"}
    return Config.model_validate(tables | {"picker": PICKERS[episode.picker], "recipe": {"*": {"bin": 1}}})


def simulated(stack, episode, listeners=(), detector=None, live=False):
    """The episode's daemon and its equipment. Its looks have a thread of their own if it is `live`."""
    config, clock, camera = config_of(episode), SimulatedClock(), SimulatedCamera(episode)
    truth, camera.live = camera.painter.truth, live
    links = {each.name: SimulatedLink(each, truth, clock) for each in config.picker}
    encoder = SimulatedEncoder(truth.drive, clock)
    stand_ins = {
        "daemon.start.clock_of": lambda _: clock,
        "daemon.start.open_picker": lambda picker, _: links[picker.name],
        "daemon.start.open_encoder": lambda *_: encoder,
        "daemon.start.open_run_signal": lambda *_: SimulatedRunSignal(episode.stops_s, clock),
        "daemon.dispatch.unix_ms_at_zero": lambda _: 0,
        "reloading.load_models": lambda _: Models(detector or ColourDetector(), None, "colours", (LENGTH, WIDTH)),
    }
    for name, stand_in in stand_ins.items():
        stack.enter_context(patch(f"pickline.{name}", stand_in))
    daemon = stack.enter_context(start(config, camera, listeners))
    return SimpleNamespace(daemon=daemon, clock=clock, camera=camera, truth=truth, links=links, encoder=encoder)


def run(episode):
    events = []
    with ExitStack() as stack:
        line = simulated(stack, episode, [events.append])
        for arrived_s, frame in line.camera.arrivals():
            line.clock.now_s = max(arrived_s - 0.5 / FPS, line.clock.now_s)
            line.daemon.step(None)
            line.clock.now_s = max(arrived_s, line.clock.now_s)
            _strike(episode, line)
            line.daemon.step(frame)
        status = line.daemon.status()
    score = _scored(episode, line.truth, line.links.values())
    score.status = status
    score.alarms = [event["message"] for event in events if event["event"] == "alarm" and event["active"]]
    return score


def _strike(episode, line):
    def now(name):
        return episode.during(name, line.clock())

    first = line.links["first"]
    if first.stopped and not now("stop input"):
        line.daemon.controls.requests.append(Request("the operator", armed=True))
    if line.encoder.silent and now("encoder restarts"):
        line.encoder.restart()
    first.stopped = now("stop input")
    first.problem = "The link is down." if now("link down") else None
    first.cries_late = now("late, then picked")
    line.encoder.silent = now("encoder silent") or now("encoder restarts")
    line.encoder.gain = 0.95 if now("encoder 5% short") else 1


def _scored(episode, truth, links):
    hits = [hit for link in links for hit in link.hits]
    times = Counter(hit.index for hit in hits if hit.error_mm <= OFF_MM)
    spans_mm = [
        (truth.drive.travel_at(each.start_s) - LAST_PICKER_MM, truth.drive.travel_at(_over_s(episode, each)))
        for each in episode.faults
    ]
    outside = [
        index for index, piece in enumerate(truth.pieces) if not any(a <= piece.belt_mm <= b for a, b in spans_mm)
    ]
    score = Score(sum((link.breaches for link in links), Counter()), max((hit.error_mm for hit in hits), default=0))
    score.wrong = [hit for hit in hits if hit.error_mm > OFF_MM]
    score.counts.update(
        {
            "pieces": len(truth.pieces),
            "picked": len(times),
            "twice": times.total() - len(times),
            "off": len(score.wrong),
            "outside faults": len(outside),
            "picked outside faults": sum(index in times for index in outside),
        }
    )
    return score


def _over_s(episode, fault):
    ramps_s = 2 * episode.speed_mm_s / BRAKING_MM_S2 if fault.name in ("belt stops", "speed changes") else 0
    return fault.end_s + ramps_s + RECOVERY_S
