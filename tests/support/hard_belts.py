"""Simulated belts that once fooled the line: touching pieces, another scale, and bare belts with ribs or a splice.

The bare belts are drawn here, and not by the code that draws the training scenes.
"""

import math
from contextlib import closing
from dataclasses import replace

import cv2
import numpy as np

from pickline.config.schema import Config
from pickline.daemon.start import start
from pickline.datasets.formats.read import read_dataset
from pickline.datasets.masks import fill
from pickline.geometry import bounds, project, shifting, turning
from pickline.twin.camera import Camera, Optics
from pickline.twin.cargo import WINDOW_MM, Cargo, bare_belt, photo_belt, real_pieces
from pickline.twin.scenario import Scenario, ScenarioSettings
from pickline.twin.score import score
from pickline.twin.simulation import recording_of, reports_in
from pickline.twin.truth import Drive, TruePiece, Truth

WIDTH_MM, SPEED_MM_S = 512, 600
BELT_PX = 240, 752
BARE = "chevron", "splice", "rail"


def scrolled_photos(data, columns=BELT_PX):
    """The Cyprus `valid` photos, end to end. With no `columns` they are whole, which makes the belt twice as wide."""
    return _scenario(photo_belt(read_dataset(data / "cyprus-belt", "valid").photos, columns, 1))


def wide_belt(data, seconds=10):
    """Real pieces, about 70 mm long, scattered on a drawn belt that is 1.2 m wide."""
    settings = ScenarioSettings(seconds, SPEED_MM_S, width_mm=1200, per_metre=42, pieces=data / "cyprus-belt")
    return Scenario.of(settings, Optics((1280, 720)))


def touching_rows(data, seed=0, overlap_mm=0):
    """Four rows of five real pieces abreast. The pieces of a row are of one material, and touch or overlap."""
    rng, supply = np.random.default_rng(seed), real_pieces(read_dataset(data / "cyprus-belt", "valid"), 1)
    pieces, sprites = [], []
    for row, material in enumerate(["brick", "concrete", "tile", "concrete"]):
        taken, belt_mm = np.zeros((300, WIDTH_MM), bool), 200 + 260 * row
        for _ in range(5):
            cutout = next(each for each in iter(lambda: supply(rng), None) if each.material == material)
            turn = turning(rng.uniform(0, math.tau))
            x0, y0, x1, y1 = bounds(project(turn, cutout.outline))
            turn = shifting(-(x0 + x1) / 2, -(y0 + y1) / 2) @ turn
            y_mm = _slid_into_touch(project(turn, cutout.outline), taken, overlap_mm)
            pieces.append(TruePiece(material=material, belt_mm=belt_mm, y_mm=y_mm, length_mm=y1 - y0, width_mm=x1 - x0))
            sprites.append((cutout, turn))
    return _scenario(Cargo(WIDTH_MM, WINDOW_MM, bare_belt(seed, WIDTH_MM, WINDOW_MM, 1), pieces, sprites))


def bare(kind):
    """A belt with no piece on it: with chevron ribs, with a laced splice, or with a rail inside the window."""
    plain = bare_belt(1, WIDTH_MM, WINDOW_MM, 1)
    mark = {"chevron": _draw_chevrons, "splice": _draw_splice, "rail": lambda _: None}[kind]
    sections = [plain(index).copy() for index in range(2)]
    for section in sections:
        mark(section)
    return _scenario(Cargo(WIDTH_MM, WINDOW_MM, lambda index: sections[index % 2], [], []))


def counted(scenario, times=1, margin_px=0, clear_mm=0):
    """The score of the default line, and how many pieces got a wrong material.

    Every length in the config is multiplied by `times`, and the window is wider than the belt by `margin_px` a side.
    """
    config = scenario.config("twin", set_speed=True)
    belt, camera = config["belt"], config["camera"]
    outward = np.array([[-1, 0], [1, 0], [1, 0], [-1, 0]])
    belt["corners_px"] = (np.array(belt["corners_px"]) + margin_px * outward).tolist()
    belt["width_mm"] += 2 * margin_px
    for section, key in ((belt, "width_mm"), (belt, "length_mm"), (belt, "speed_mm_s"), (camera, "height_mm")):
        section[key] *= times
    events = []
    line = Config.model_validate(config)
    with closing(recording_of(scenario.pictures(clear_mm))) as source, start(line, source, [events.append]) as daemon:
        daemon.run()
    reports = [replace(each, x_mm=each.x_mm / times, y_mm=each.y_mm / times) for each in reports_in(events)]
    named = score(scenario.truth, [each for each in reports if each.material != "unknown"])
    return score(scenario.truth, reports), named.found - named.named_right


def on_bare_belt(kind):
    """The number of pieces reported in 3 m."""
    return counted(bare(kind), margin_px=55 * (kind == "rail"), clear_mm=2400)[0].ghosts


def _scenario(cargo):
    truth = Truth(drive=Drive.steady(SPEED_MM_S), pieces=cargo.pieces)
    return Scenario(truth, Camera(cargo, truth, Optics()), cargo.width_mm)


def _slid_into_touch(outline, taken, overlap_mm):
    """Slides a piece across the belt until it meets what is `taken`, adds it to that, and gives its place."""
    for y_mm in range(WIDTH_MM - 20, 0, -1):
        mask = fill(taken.shape[::-1], [outline + np.array([y_mm, len(taken) / 2])]) > 127
        if (mask & taken).any() or y_mm + outline[:, 0].min() < 30:
            taken |= np.roll(mask, -overlap_mm, axis=1)
            return y_mm - overlap_mm
    raise AssertionError("The row is full")


def _draw_chevrons(section):
    for y in range(-160, WINDOW_MM + 160, 160):
        rib = np.array([[40, y], [WIDTH_MM // 2, y + 130], [WIDTH_MM - 40, y]])
        for offset, level, width in ((7, 14, 20), (0, 62, 16), (-5, 105, 4)):
            cv2.polylines(section, [rib + np.array([0, offset])], False, (level,) * 3, width, cv2.LINE_AA)


def _draw_splice(section):
    cv2.line(section, (0, 300), (WIDTH_MM, 300), (10, 10, 10), 5)
    for x in range(6, WIDTH_MM, 14):
        cv2.rectangle(section, (x, 282), (x + 8, 318), (178, 172, 168), -1)
        for y in (289, 311):
            cv2.circle(section, (x + 4, y), 2, (70, 70, 70), -1)
