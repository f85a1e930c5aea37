import math

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pickline.datasets.masks import fill
from pickline.datasets.synthetic.cutouts import paste
from pickline.datasets.synthetic.drawn import draw_piece
from pickline.datasets.synthetic.surfaces import BELT_COLOURS, draw_belt
from pickline.geometry import bounds, corners, project, resize, shifting, turning
from pickline.vision.detections import Detections
from pickline.vision.model import Model
from pickline.vision.outliner import Outliner
from pickline.vision.runner import Runner
from pickline.vision.shape import shape_of

NOTHING = np.zeros((96, 96), np.uint8)


def shape_in_the_middle(own, others, mm_per_px):
    return shape_of(own, others, mm_per_px, (48, 48))


def mask(*polygons):
    return (fill((96, 96), [polygon + 48 for polygon in polygons]) > 127).view(np.uint8)


@given(st.floats(0, 180), st.floats(36, 70), st.floats(10, 22))
def test_the_jaws_close_across_a_long_piece_at_any_turn(turn_deg, length, width):
    outline = project(turning(math.radians(turn_deg)), corners(-length / 2, -width / 2, length / 2, width / 2))
    shape = shape_in_the_middle(mask(outline), NOTHING, 2)
    assert abs((shape.angle_deg - turn_deg) % 180 - 90) < 3
    assert shape.grip_mm == pytest.approx(2 * width, abs=4.5)
    assert shape.area_mm2 == pytest.approx(4 * length * width, rel=0.15)
    assert shape.grasp_mm == pytest.approx((0, 0), abs=1.2)
    assert (shape.clearance_mm, shape.buried) == (30, False)


@given(st.floats(0, math.tau), st.floats(8, 16))
def test_the_grasp_point_lies_well_on_a_piece_whose_centre_does_not(turn, thickness):
    inner = 25 - thickness
    bend = project(
        turning(turn), np.array([[-25, -25], [25, -25], [25, 25], [inner, 25], [inner, -inner], [-25, -inner]])
    )
    grasp = shape_in_the_middle(mask(bend), NOTHING, 1).grasp_mm
    assert cv2.pointPolygonTest(bend.astype(np.float32), grasp, measureDist=True) > thickness / 4


def test_clearance_is_the_gap_to_the_nearest_neighbour():
    shape = shape_in_the_middle(mask(corners(-10, -10, 10, 10)), mask(corners(16, -10, 30, 10)), 2)
    assert (shape.clearance_mm, shape.buried) == (pytest.approx(12, abs=1.5), False)


@pytest.mark.parametrize(("on_top", "buried"), [(corners(-8, -30, 8, 14), True), (corners(20, -20, 40, 20), False)])
def test_a_piece_under_another_is_buried_and_one_beside_it_is_not(on_top, buried):
    assert shape_in_the_middle(mask(corners(-20, -20, 20, 20)) & ~mask(on_top), mask(on_top), 1).buried == buried


def test_a_piece_on_top_of_a_slab_is_not_buried():
    own = mask(corners(-10, -10, 10, 10))
    assert not shape_in_the_middle(own, mask(corners(-40, -40, 40, 40)) & ~own, 1).buried


def test_faint_boxes_and_parts_of_a_piece_are_not_its_neighbours():
    boxes = np.array([[50, 0, 100, 60], [0, 0, 100, 60], [90, 0, 150, 60], [0, 0, 30, 30], [0, 50, 40, 90]], float)
    scores = np.array([[0.6, 0], [0.9, 0], [0.6, 0], [0, 0.6], [0, 0.3]])
    assert Detections(boxes, scores).around(1, 0.5).boxes.tolist() == boxes[[1, 2, 3]].tolist()


def test_an_empty_mask_has_no_shape():
    assert shape_in_the_middle(NOTHING, NOTHING, 1) is None


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("window", [None, (238, 178)], ids=["tiles", "window"])
def test_the_shipped_segmenter_outlines_each_of_two_pieces_whose_boxes_overlap(seed, window):
    rng, materials = np.random.default_rng(seed), ("brick", "concrete", "tile")
    image, outlines, scores = draw_belt(rng, (400, 300), BELT_COLOURS[0]), [], []
    for place in ((170, 125), (222, 170)):
        cutout = draw_piece(rng)
        paste(image, cutout, shifting(*place) @ cutout.centred, (2, 2))
        outlines.append(project(shifting(*place) @ cutout.centred, cutout.outline).astype(np.float32))
        scores.append(np.eye(3)[materials.index(cutout.material)])
    found = Detections(np.array([bounds(outline) for outline in outlines]), np.array(scores))
    outliner = Outliner(Runner(Model.load("segmenter"), "onnxruntime"), materials, 1.68, window)
    image = resize(image, (238, 178))
    shapes = outliner.shapes([(image, found.around(index, 0.5)) for index in range(2)], (400, 300))
    for index, (outline, shape) in enumerate(zip(outlines, shapes, strict=True)):
        grasp = found.boxes[index].reshape(2, 2).mean(axis=0) + shape.grasp_mm
        assert shape.area_mm2 == pytest.approx(cv2.contourArea(outline), rel=0.15)
        assert cv2.pointPolygonTest(outline, grasp.tolist(), measureDist=True) > 8
