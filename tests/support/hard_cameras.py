"""Painted belts that are hard to follow, and where an arm that goes by the line's position would grasp."""

import copy
import functools
from dataclasses import dataclass, field

import cv2
import numpy as np

from pickline.camera.frame import Frame, Picture
from pickline.twin.artefacts import Artefacts
from pickline.twin.camera import SensorNoise
from pickline.twin.cargo import rib_levels
from pickline.twin.truth import Drive, Truth
from pickline_bridge.link import Reading
from tests.support.painted import LENGTH, WIDTH, Painter, block, config, line_for, paint, pieces_in

CAMERA_HEIGHT_MM = 1200
LEAD_S = 0.2
ENCODER = {"url": "modbus://plc?register=0", "mm_per_count": 0.5, "bits": 32}


@functools.cache
def _bare_belt(wear):
    return Painter(Drive.steady(0), [], wear)


class HardPainter:
    """A painted belt that may have ribs, and whose blocks show parallax."""

    def __init__(self, drive, pieces, wear=1.0, ribs_mm=None):
        self.truth = Truth(drive=drive, pieces=pieces)
        self._bare = copy.copy(_bare_belt(wear))
        self._bare.truth = Truth(drive=drive, pieces=[])
        self._bare.noise = SensorNoise((LENGTH, WIDTH), 1.5, 1)
        self._ribs_mm = ribs_mm

    def picture(self, time_s):
        travel_mm = self.truth.drive.travel_at(time_s)
        image = self._bare.frame(time_s).picture.planes[0]
        if self._ribs_mm:
            levels = rib_levels(travel_mm - np.arange(LENGTH), self._ribs_mm).round().astype(np.int16)
            row = levels.repeat(3).reshape(1, -1, 3)
            cv2.add(image, cv2.repeat(row.clip(0).astype(np.uint8), WIDTH, 1), image)
            cv2.subtract(image, cv2.repeat((-row).clip(0).astype(np.uint8), WIDTH, 1), image)
        for index in self.truth.near(travel_mm - LENGTH / 2, LENGTH):
            self._paint(image, self.truth.pieces[index], travel_mm)
        return image

    @staticmethod
    def _paint(image, piece, travel_mm):
        scale = CAMERA_HEIGHT_MM / (CAMERA_HEIGHT_MM - piece.height_mm)
        x = LENGTH / 2 + scale * (travel_mm - piece.belt_mm - LENGTH / 2)
        paint(image, piece, x, WIDTH / 2 + scale * (piece.y_mm - WIDTH / 2), scale)


def scattered_blocks(length_mm, spacing_mm=170, height_mm=0, seed=0):
    """Blocks at uneven distances, in three lanes."""
    rng = np.random.default_rng(seed)
    places_mm = np.arange(150, length_mm, spacing_mm)
    blocks = [block(at + rng.uniform(-30, 30), 60 + 100 * (number % 3)) for number, at in enumerate(places_mm)]
    return [each.model_copy(update={"height_mm": height_mm}) for each in blocks]


@dataclass
class Picking:
    """What became of the pieces."""

    line: object
    pieces: list = field(default_factory=list)
    errors_mm: list = field(default_factory=list)
    """For each pick, how far along the belt it was from the nearest piece in its lane."""
    doubts: set = field(default_factory=set)
    problems: set = field(default_factory=set)

    @property
    def worst_mm(self):
        return max(self.errors_mm, default=0)


def pick_from(painter, seconds, artefacts=None, arm_mm=1000, fps=30, encoder=None, before_frame=None, **belt):
    """Runs a line. `encoder` gives the travel that one counts from the true, and `before_frame` may meddle."""
    settings = config(ENCODER if encoder else None, **belt)
    camera = settings.camera.model_copy(update={"height_mm": CAMERA_HEIGHT_MM})
    result = Picking(line_for(settings.model_copy(update={"camera": camera})))
    line = result.line
    waiting = []
    times_s = np.arange(round(seconds * fps)) / fps
    for time_s, picture in (artefacts or Artefacts()).film(painter.picture, times_s.tolist(), fps):
        if encoder:
            _count(line, painter.truth.drive, encoder, time_s, fps)
        if before_frame:
            before_frame(line, time_s)
        found = pieces_in(line, [Frame(Picture((picture,)), time_s, 0)])
        result.pieces += found
        waiting = [piece for piece in waiting + found if piece.run_id == line.run_id]
        position = line.belt.present(time_s)
        result.doubts |= {position.doubt} - {None}
        result.problems |= {line.problem} - {None}
        due = [piece for piece in waiting if position.travel_at(time_s + LEAD_S) - piece.belt_mm >= arm_mm]
        waiting = [piece for piece in waiting if piece not in due]
        if not position.doubt and position.speed_mm_s > 0:
            result.errors_mm += [_error_mm(painter.truth, piece, position, arm_mm) for piece in due]
    return result


def _count(line, drive, encoder, time_s, fps):
    ticks_s = time_s + np.arange(0 if time_s else -10, 2) / (2 * fps)
    line.belt.encoder_buffer.take(Reading(at, round(2 * encoder(drive.travel_at(at))) % 2**32) for at in ticks_s)


def _error_mm(truth, piece, position, arm_mm):
    grasped_mm = truth.drive.travel_at(position.time_at(piece.belt_mm + arm_mm)) - arm_mm
    return min(abs(each.belt_mm - grasped_mm) for each in truth.pieces if abs(each.y_mm - piece.y_mm) < 30)
