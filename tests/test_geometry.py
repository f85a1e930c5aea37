import math

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pickline.belt.window import Window
from pickline.camera.frame import Picture
from pickline.geometry import corners, project, resize, scaling, shifting, turning, warp
from pickline.vision.detections import from_anchors, from_rows


def spot(size, centre, radius):
    x, y = (np.arange(side) + 0.5 - at for side, at in zip(size, centre, strict=True))
    return np.round(250 * np.outer(np.exp(-((y / radius) ** 2)), np.exp(-((x / radius) ** 2)))).astype(np.uint8)


def centre_of(image):
    moments = cv2.moments(image)
    return [moments["m10"] / moments["m00"] + 0.5, moments["m01"] / moments["m00"] + 0.5]


@given(st.floats(0.08, 2), st.floats(0, math.tau), st.floats(300, 700), st.floats(300, 500), st.sampled_from([1, -1]))
def test_pixels_and_points_go_through_a_warp_together(scale, angle, x, y, mirror):
    matrix = shifting(50.3, 48.8) @ turning(angle) @ scaling(scale, scale * mirror) @ shifting(-x, -y)
    moved = warp(spot((1001, 803), (x, y), 6 / scale), matrix, (100, 100))
    assert centre_of(moved) == pytest.approx([50.3, 48.8], abs=0.06)


@pytest.mark.parametrize("weave", [[0, 200], [0, 200, 200, 0], [0, 0, 200, 200]])
@pytest.mark.parametrize("size", [(190, 140), (100, 75)])
def test_shrinking_averages_fine_detail_and_does_not_alias_it(weave, size):
    stripes = np.tile(np.array(weave, np.uint8), (900, 1200 // len(weave)))
    assert np.abs(resize(stripes, size) - 100.0).max() <= 1


@pytest.mark.parametrize("shrink", [3, 5, 9, 20])
def test_shrinking_leaves_a_piece_in_its_place(shrink):
    image = cv2.GaussianBlur(cv2.circle(np.zeros((1080, 1440), np.uint8), (701, 433), 90, 255, -1), (0, 0), 2)
    moments = cv2.moments(resize(image, (1440 // shrink, 1080 // shrink)))
    centre = (np.array([moments["m10"], moments["m01"]]) / moments["m00"] + 0.5) * shrink
    assert centre == pytest.approx((701.5, 433.5), abs=0.05 * shrink)


@given(st.integers(0, 3), st.booleans(), st.lists(st.floats(-60, 60), min_size=8, max_size=8), st.floats(0.3, 0.7))
def test_a_window_at_any_turn_mirror_or_tilt_puts_a_piece_at_its_millimetres(turns, mirrored, tilt, share):
    outline = np.roll(corners(200, 100, 1000, 700) + np.reshape(tilt, (4, 2)), turns, axis=0)[:: -1 if mirrored else 1]
    window = Window(outline.tolist(), 640, 512, (1280, 800))
    assert project(window.to_mm, outline) == pytest.approx(np.array([[0, 0], [0, 512], [640, 512], [640, 0]]), abs=0.01)
    place = project(np.linalg.inv(window.to_mm), np.array([[640 * share, 200]]))[0]
    seen = window.warp_to((320, 256)).grey(Picture((spot((1280, 800), place, 8),)))
    assert np.multiply(centre_of(seen), 2) == pytest.approx([640 * share, 200], abs=0.3)


def test_one_box_with_two_materials_is_one_detection_that_keeps_both_scores():
    anchors = np.array([[50, 50, 40, 40, 0.6, 0], [51, 50, 40, 40, 0, 0.5], [90, 50, 40, 40, 0, 0.9]], np.float32).T
    rows = np.array([[30, 30, 70, 70, 0.6, 0], [31, 30, 71, 70, 0.5, 1], [70, 30, 110, 70, 0.9, 1]], np.float32)
    for found in (from_anchors(anchors, 0.25), from_rows(rows, 0.25, 2)):
        assert found.scores == pytest.approx(np.array([[0, 0.9], [0.6, 0.5]]))
        assert found.boxes == pytest.approx(np.array([[70, 30, 110, 70], [30.4, 30, 70.4, 70]]), abs=0.05)


def test_an_empty_belt_gives_no_detections():
    found = from_anchors(np.zeros((7, 100), np.float32), 0.25).rescaled((10, 10), (20, 20))
    assert (len(found), found.materials.tolist()) == (0, [])
