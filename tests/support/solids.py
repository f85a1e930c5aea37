"""Solids of known height on the twin's belt, and what a line with the shipped models measures of them."""

import functools
import math
from dataclasses import dataclass, replace

import cv2
import numpy as np

from pickline.bench.stopwatch import Stopwatch
from pickline.camera.frame import Frame, Picture
from pickline.config.schema import Config
from pickline.daemon.line import Line
from pickline.daemon.look_worker import LookWorker
from pickline.daemon.start import window_of
from pickline.datasets.synthetic.cutouts import Cutout
from pickline.datasets.synthetic.drawn import draw_piece
from pickline.twin.camera import Camera, Optics
from pickline.twin.cargo import scattered
from pickline.twin.scenario import Scenario
from pickline.twin.truth import Drive, TruePiece, Truth
from pickline.vision.line_models import load_models
from tests.support.painted import pieces_in

SPEED_MM_S = 640


def textured(rng):
    """Drawn brick or concrete, up to twice the usual size."""
    while (cutout := draw_piece(rng)).material == "tile":
        pass
    zoom = rng.uniform(1, 2)
    return Cutout(cutout.material, cv2.resize(cutout.pixels, None, fx=zoom, fy=zoom), cutout.outline * zoom)


def plain(rng):
    """The same in one flat colour."""
    cutout = textured(rng)
    cutout.pixels[..., :3] = rng.integers(110, 220, 3)
    return cutout


def solids(supply, metres, seed=0, heights_mm=(10, 200), per_metre=4, **optics):
    cargo = scattered(np.random.default_rng(seed), supply, 512, 1000 * metres, per_metre, 1, heights_mm)
    truth = Truth(drive=Drive.steady(SPEED_MM_S), pieces=cargo.pieces)
    return Scenario(truth, Camera(cargo, truth, replace(Optics(fps=10, seed=seed), **optics)), cargo.width_mm)


@dataclass
class Measured:
    true: TruePiece
    piece: object
    place_error_mm: float

    @property
    def true_volume_mm3(self):
        return cv2.contourArea(np.array(self.true.outline_mm, np.float32)) * self.true.height_mm


@functools.cache
def _models(config_json):
    return load_models(Config.model_validate_json(config_json))


def measured(scenario, watch=None):
    """Each reported piece that lies on a true one."""
    tables = scenario.config("twin", set_speed=True) | {"recipe": {"*": {"bin": 1}}}
    config = Config.model_validate(tables)
    window = window_of(config.belt, scenario.camera.optics.size, config.camera.lens)
    timer = (watch or Stopwatch()).timer
    line = Line(config, window, _models(config.model_dump_json()), lambda *_: True, LookWorker(threaded=False), timer)
    frames = (Frame(Picture((image,)), time_s, 0) for time_s, image in scenario.pictures())
    results = []
    for piece in pieces_in(line, frames) + line.finish():
        place = scenario.truth.drive.travel_at(piece.time_s) - piece.x_mm, piece.y_mm
        true = min(scenario.truth.pieces, key=lambda each: math.dist((each.belt_mm, each.y_mm), place))
        if (error_mm := math.dist((true.belt_mm, true.y_mm), place)) < min(true.length_mm, true.width_mm) / 2:
            results.append(Measured(true, piece, error_mm))
    return results
