"""A belt of plain coloured blocks, and a detector that finds them by colour: only the line's logic is on trial."""

import functools
import time
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from pickline.camera.frame import Frame, Picture
from pickline.config.schema import Config
from pickline.daemon.line import Line
from pickline.daemon.look_worker import LookWorker
from pickline.daemon.start import window_of
from pickline.datasets.synthetic.surfaces import draw_belt, lamp
from pickline.planning.recipe import Recipe
from pickline.timing import no_timer
from pickline.twin.camera import SensorNoise
from pickline.twin.score import Report, score
from pickline.twin.truth import Drive, TruePiece, Truth
from pickline.vision.card import Card
from pickline.vision.detections import Detections
from pickline.vision.line_models import Models

MATERIALS = ("tile", "concrete", "brick")
"""Painted blue, green and red."""
LENGTH, WIDTH = 640, 320
BELT = {"corners_px": [[0, 0], [0, WIDTH], [LENGTH, WIDTH], [LENGTH, 0]], "width_mm": WIDTH, "length_mm": LENGTH}


def block(belt_mm, y_mm=160, material="brick", length_mm=60, width_mm=50):
    return TruePiece(material=material, belt_mm=belt_mm, y_mm=y_mm, length_mm=length_mm, width_mm=width_mm)


def config(encoder=None, **belt):
    return Config.model_validate(
        {"name": "test", "camera": {"source": "painted"}, "belt": BELT | belt, "encoder": encoder}
    )


@dataclass
class Scene(Sequence):
    """A live belt, and its pieces, which are made when they are asked for."""

    origin_s: float
    drive: tuple = ((0, 500),)
    spacing_mm: float = 140
    size_mm: float = 50
    tracks: int = 3
    fps: int = 30

    def __len__(self):
        return 10**7

    def __getitem__(self, index):
        y_mm = (index * 2 % self.tracks + 0.5) * WIDTH / self.tracks
        belt_mm = (index + (index * 0.618 % 1) / 3) * self.spacing_mm
        return block(belt_mm, y_mm, MATERIALS[index * 7 % 11 % 3], self.size_mm, self.size_mm)

    def now_s(self):
        return time.monotonic() - self.origin_s

    def truth(self):
        return Truth.model_construct(drive=Drive(points=self.drive), pieces=self)


class LivePainting:
    """A live source. `fault()` is silent, frozen, dark, covered, stalled or nothing."""

    live, problem, size = True, None, (LENGTH, WIDTH)

    def __init__(self, scene, fault):
        self._scene, self._fault, self._painter = scene, fault, Painter(Drive.steady(0), [])
        self._painter.truth, self._index, self._image = scene.truth(), 0, None

    def read(self, timeout_s):
        scene = self._scene
        time.sleep(min(max((self._index + 1) / scene.fps - scene.now_s(), 0), timeout_s))
        if (index := int(scene.now_s() * scene.fps)) == self._index:
            return None
        self._index, fault = index, self._fault()
        if fault == "stalled":
            time.sleep(2)
        if fault in ("dark", "covered"):
            self._image = self._painter.noise.added_to(
                np.full((WIDTH, LENGTH, 3), 5 if fault == "dark" else 140, np.uint8)
            )
        elif fault != "frozen" or self._image is None:
            self._image = self._painter.frame(index / scene.fps).picture.planes[0]
        frame = Frame(Picture((self._image,)), scene.origin_s + index / scene.fps, time.monotonic())
        return None if fault == "silent" else frame

    def allow_gaps(self, longest_s):
        pass

    def close(self):
        pass


def paint(image, piece, x, y, scale=1):
    along, across = scale * piece.length_mm / 2, scale * piece.width_mm / 2
    x0, y0, x1, y1 = (max(round(each), 0) for each in (x - along, y - across, x + along, y + across))
    if x1 > x0 and y1 > y0:
        colour = [190 if material == piece.material else 30 for material in MATERIALS]
        cv2.rectangle(image, (x0, y0), (x1 - 1, y1 - 1), colour, cv2.FILLED)


@functools.cache
def _endless_belt(wear):
    belt = draw_belt(np.random.default_rng(1), (2777, WIDTH), (44, 44, 44), wear)
    return np.hstack([belt, belt[:, : LENGTH + 2]])


class Painter:
    """1 mm a pixel, running to the right, under glare and a bar that stand still."""

    def __init__(self, drive, pieces, wear=1.0, noise=1.5):
        self.truth = Truth(drive=drive, pieces=sorted(pieces, key=lambda piece: piece.belt_mm))
        self._reach_mm = LENGTH / 2 + max((piece.length_mm for piece in pieces), default=60)
        self._belt = _endless_belt(wear)
        still = 50 * lamp((LENGTH, WIDTH), (250, 150), 70)
        still[:, 500:506] += 40
        still[:12] += 60
        self._still = np.dstack([still] * 3).astype(np.uint8)
        self.noise, self._noisy = SensorNoise((LENGTH, WIDTH), noise, 1), noise > 0

    def frame(self, time_s):
        travel = self.truth.drive.travel_at(time_s)
        start, part = divmod(-travel % 2777, 1)
        here, there = (self._belt[:, int(start) + step : int(start) + step + LENGTH] for step in (0, 1))
        image = cv2.addWeighted(here, 1 - part, there, part, 0)
        for piece in map(self.truth.pieces.__getitem__, self.truth.near(travel - LENGTH / 2, self._reach_mm)):
            paint(image, piece, travel - piece.belt_mm, piece.y_mm)
        image = cv2.add(image, self._still)
        return Frame(Picture((self.noise.added_to(image) if self._noisy else image,)), time_s, 0)

    def frames(self, seconds, fps=30):
        return (self.frame(index / fps) for index in range(round(seconds * fps)))


def _blobs(mask):
    return cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]


class ColourDetector:
    card = Card(network="colours", materials=MATERIALS, photo_side=LENGTH, mm_per_px=1)

    def __init__(self, meddle=lambda look, found: found):
        self._meddle, self._looks = meddle, 0

    def run(self, image):
        return image

    def overflows(self, image):
        return False

    def decode(self, image, min_score):
        boxes, scores = [], []
        planes = cv2.split(image)
        for index, plane in enumerate(planes):
            mask = cv2.compare(cv2.subtract(plane, planes[index - 1]), 80, cv2.CMP_GT)
            for x, y, width, height in sorted(map(cv2.boundingRect, _blobs(mask)), key=lambda box: box[1::-1]):
                boxes.append([x, y, x + width, y + height])
                scores.append(0.9 * np.eye(3)[index])
        self._looks += 1
        return self._meddle(self._looks, Detections(np.reshape(boxes, (-1, 4)), np.reshape(scores, (-1, 3))))


def line_for(settings, detector=None, namers=(), recipe=None, min_piece_mm=None):
    models = Models(detector or ColourDetector(), None, "colours", (LENGTH, WIDTH), min_piece_mm, namers)
    window = window_of(settings.belt, tuple(map(int, settings.belt.corners_px[2])))
    return Line(settings, window, models, (recipe or Recipe("none", {})).rule_for, LookWorker(threaded=False), no_timer)


def pieces_in(line, frames):
    pieces = []
    for frame in frames:
        line.see(frame)
        pieces += line.collect()
        line.work_ahead()
    return pieces


@dataclass
class Result:
    line: Line
    pieces: list
    positions: list
    score: object
    looked_s: Sequence = ()

    def each_once(self, within_mm=3):
        """What the promise asks, in a form that shows the difference when it fails."""
        s = self.score
        return (s.found, s.named_right, s.doubled, s.ghosts, s.error_p95_mm <= within_mm) == (
            s.pieces,
            s.pieces,
            0,
            0,
            True,
        )


def run(painter, seconds, fps=30, detector=None, frames=None, line=None, **belt):
    line, pieces, positions, looked_s = line or line_for(config(**belt), detector), [], [], set()
    for frame in frames or painter.frames(seconds, fps):
        pieces += pieces_in(line, [frame])
        positions.append(line.position)
        looked_s |= {line.look.time_s} if line.look else set()
    pieces += line.finish()
    reports = [Report(piece.material, piece.time_s, piece.x_mm, piece.y_mm) for piece in pieces]
    return Result(line, pieces, positions, score(painter.truth, reports), sorted(looked_s))
