"""Outlines from a class-agnostic segmenter. This one goes by colour: red is a piece, and blue a seam."""

import cv2
import numpy as np
import pytest

from pickline.geometry import bounds, pad
from pickline.planning.recipe import Recipe, RecipeRule
from pickline.twin.truth import Drive
from pickline.vision.card import PIECE, SEAM, Card
from pickline.vision.detections import Detections
from pickline.vision.line_models import Models
from pickline.vision.outliner import Outliner
from pickline.vision.predictor import Predictor
from tests.support.painted import LENGTH, WIDTH, ColourDetector, Painter, block, config, line_for, run

SIZE = 320, 256
WINDOW_OR_TILES = pytest.mark.parametrize("window", [SIZE, None], ids=["window", "tiles"])
UPPER = [(60, 60), (160, 60), (160, 160)]


class ColourSegmenter(Predictor):
    card = Card(
        task="segment", network="colours", materials=(PIECE, SEAM), photo_side=320, mm_per_px=None, smallest_px=8
    )
    runs = 0

    def run(self, image):
        self.runs += 1
        blue, green, red = cv2.split(pad(image, self.card.input_for(image.shape[1::-1])).astype(np.float32))
        return np.array([green + 60, red, blue])


def shapes_of(polygons, seams=(), window=SIZE, mm_per_px=1):
    image = np.zeros((SIZE[1], SIZE[0], 3), np.uint8)
    for polygon in polygons:
        cv2.fillPoly(image, [np.array(polygon)], (0, 0, 200))
    for start, end in seams:
        cv2.line(image, start, end, (200, 0, 0), 3)
    boxes = np.array([bounds(np.array(polygon, float)) for polygon in polygons]) * mm_per_px
    found = Detections(boxes, np.full((len(boxes), 1), 0.9))
    scenes = [(image, found.around(index, 0.5)) for index in range(len(boxes))]
    return Outliner(ColourSegmenter(), (PIECE,), mm_per_px, window).shapes(scenes, np.multiply(SIZE, mm_per_px))


@WINDOW_OR_TILES
def test_a_seam_parts_two_pieces_that_share_most_of_their_boxes(window):
    longer = [(50, 50), (50, 160), (160, 160)]
    lower, upper = shapes_of([longer, UPPER], [((60, 60), (160, 160))], window)
    assert (lower.area_mm2, upper.area_mm2) == pytest.approx((6050, 5000), rel=0.06)
    assert lower.grasp_mm[0] < -10 < 10 < upper.grasp_mm[0]
    assert (lower.clearance_mm, upper.clearance_mm) == (0, 0)


@WINDOW_OR_TILES
def test_where_no_seam_is_seen_the_boxes_part_the_pieces(window):
    left, right = [(40, 60), (124, 60), (124, 120), (40, 120)], [(116, 60), (200, 60), (200, 120), (116, 120)]
    assert [shape.area_mm2 for shape in shapes_of([left, right], window=window)] == pytest.approx([4900] * 2, rel=0.06)


def test_a_false_seam_takes_nothing_from_a_piece():
    (shape,) = shapes_of([[(40, 60), (160, 60), (160, 120), (40, 120)]], [((90, 61), (90, 119))])
    assert shape.area_mm2 == pytest.approx(7300, rel=0.05)


@WINDOW_OR_TILES
@pytest.mark.parametrize("mm_per_px", [0.3, 1, 8])
def test_a_thin_slanting_rod_is_outlined_without_the_piece_in_its_box(window, mm_per_px):
    rod, lump = [(20, 27), (27, 20), (240, 233), (233, 240)], [(160, 40), (230, 40), (230, 110), (160, 110)]
    shape, _ = shapes_of([rod, lump], window=window, mm_per_px=mm_per_px)
    assert shape.angle_deg == pytest.approx(135, abs=1)
    assert shape.grip_mm / mm_per_px == pytest.approx(11, abs=2.5)


def test_a_box_on_bare_belt_has_no_outline():
    segmenter, image = ColourSegmenter(), np.zeros((SIZE[1], SIZE[0], 3), np.uint8)
    found = Detections(np.array([[50.0, 50, 100, 100]]), np.array([[0.9]]))
    assert Outliner(segmenter, (PIECE,), 1, SIZE).shapes([(image, found)], SIZE) == [None]


def outlined(pieces, seconds):
    line, segmenter = (
        line_for(config(speed_mm_s=600), recipe=Recipe("all", {}, others=RecipeRule(1, 1))),
        ColourSegmenter(),
    )
    outliner = Outliner(segmenter, ColourDetector.card.materials, 1, (LENGTH, WIDTH))
    line.window_detector.adopt(Models(ColourDetector(), outliner, "colours", (LENGTH, WIDTH)))
    return run(Painter(Drive.steady(600), pieces), seconds, line=line), segmenter


def test_a_piece_longer_than_the_window_is_outlined_from_its_middle():
    (piece,) = outlined([block(600, 160, "brick", 1000, 40)], 3.2)[0].pieces
    assert piece.shape.outline_mm
    assert (piece.shape.angle_deg, piece.shape.grip_mm) == pytest.approx((90, 40), abs=2)
    assert piece.shape.area_mm2 == pytest.approx(40_000, rel=0.05)
    assert abs(piece.shape.grasp_mm[0]) <= LENGTH / 6


def test_one_run_of_the_segmenter_serves_the_pieces_of_two_looks():
    result, segmenter = outlined([block(40 + 70 * n, 60 + 100 * (n % 3), "brick", 30, 30) for n in range(26)], 4)
    assert all(piece.shape.outline_mm for piece in result.pieces)
    assert segmenter.runs <= 0.6 * result.line.looks
