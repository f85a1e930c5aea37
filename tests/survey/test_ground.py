from dataclasses import astuple, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL.ExifTags import Base

from pickline.photos import read_photo
from pickline.survey.ground import middle, offset, on_ground, position_at, tilted
from pickline.survey.tags import FlightHeight, NotPlacedError, metres_between, pose_of, position_of
from tests.survey.flights import SIZE, find_red, photo_of, pixels_of, pose_at, save

BLANK = np.zeros((*SIZE[::-1], 3), np.uint8)
angles = st.floats(-180, 180)


@given(st.floats(3, 500), angles, st.floats(-100, -20), angles, st.floats(0, 600), st.floats(0, 400))
def test_a_pixel_is_placed_where_the_camera_would_see_it(height_m, yaw_deg, pitch_deg, roll_deg, x, y):
    pose = pose_at(0, height_m, yaw_deg, pitch_deg, roll_deg)
    points = on_ground(pose, np.array([[300, 200], [x, y]]))
    assert abs(points[0]) == pytest.approx(height_m / abs(np.tan(np.radians(pitch_deg))), abs=1e-6)
    if not np.isnan(points[1]):
        assert pixels_of(points, pose)[1] == pytest.approx([x, y], abs=1e-6)
        assert abs(points[1]) < 3.74 * height_m


def test_flying_east_the_top_of_a_photo_is_east_and_its_right_is_south():
    assert on_ground(pose_at(0, yaw_deg=90), np.array([[300, 0], [600, 200]])) == pytest.approx([20, -30j])


def test_the_sky_and_the_horizon_are_not_placed():
    points = on_ground(pose_at(0, pitch_deg=0), np.array([[300, y] for y in (0, 200, 300, 400)]))
    assert np.isnan(points).tolist() == [True, True, True, False]


@given(st.floats(-80, 80), angles, st.complex_numbers(max_magnitude=2000))
def test_a_site_map_keeps_distances_anywhere_on_the_globe(latitude, longitude, point):
    position = position_at((latitude, longitude), point)
    assert abs(position[1]) <= 180 and offset((latitude, longitude), position) == pytest.approx(point, abs=1e-4)
    assert metres_between((latitude, longitude), position) == pytest.approx(abs(point), rel=1e-3, abs=1e-4)


def test_distances_broadcast():
    places = np.array([[0, 0], [0, 90], [1 / 60, 0]])
    table = metres_between(places[:, None], places)
    assert table[0] == pytest.approx([0, 10_007_557, 1853.25], abs=1) and np.allclose(table, table.T)


@pytest.mark.parametrize("elements", [False, True])
@pytest.mark.parametrize("position", [(-33.9, 151.2), (46.84, -91.99)])
def test_tags_are_read_as_attributes_and_as_elements(tmp_path, elements, position):
    pose = replace(pose_at(0, 55.5, -132, -60.25, 1.5), position=position)
    read = pose_of(save(tmp_path / "a.jpg", BLANK, pose, elements), SIZE)
    assert np.hstack(astuple(read)) == pytest.approx(np.hstack(astuple(pose)))
    assert position_of(tmp_path / "a.jpg") == pytest.approx(position)


@pytest.mark.parametrize(
    ("tags", "size", "focal_px"),
    [
        ({}, (4000, 3000), 2773.5),
        ({}, (4000, 2250), 2773.5),
        ({"CalibratedFocalLength": "3666.67", "CalibratedOpticalCenterX": "2736.0"}, (2736, 1824), 1833.3),
        ({"camera": {Base.FocalLength: 5, Base.FocalPlaneXResolution: 15240, Base.ExifImageWidth: 4000}}, SIZE, 450),
    ],
)
def test_the_focal_length_comes_from_the_best_tag(tmp_path, tags, size, focal_px):
    assert pose_of(save(tmp_path / "a.jpg", BLANK, pose_at(0), **tags), size).focal_px == pytest.approx(focal_px, 1e-4)


@pytest.mark.parametrize("orientation", [1, 3, 6, 8])
def test_turning_a_photo_by_its_tag_moves_nothing(tmp_path, orientation):
    pose = pose_at(0, yaw_deg=30, pitch_deg=-70)
    path = save(tmp_path / "a.jpg", photo_of([15 + 10j], 0j, pose, None), pose, orientation=orientation)
    image = read_photo(path)
    seen = on_ground(pose_of(path, image.shape[1::-1]), find_red(image)[0].outlines()[0], 0.9)
    assert middle(seen) == pytest.approx(15 + 10j, abs=0.2)


@pytest.mark.parametrize(
    ("tags", "reason"),
    [
        ({"RelativeAltitude": None}, "no height"),
        ({"RelativeAltitude": "nan"}, "no height"),
        ({"RelativeAltitude": "-12.0"}, "-12 m.*--take-off-m"),
        ({"camera": {Base.FocalLengthIn35mmFilm: 0}}, "no focal length"),
        ({"orientation": 2}, "mirrored"),
    ],
)
def test_a_photo_that_cannot_be_placed_says_why(tmp_path, tags, reason):
    with pytest.raises(NotPlacedError, match=reason):
        pose_of(save(tmp_path / "a.jpg", BLANK, pose_at(0), **tags), SIZE)


@pytest.mark.parametrize(
    "tags",
    [{"GimbalYawDegree": ""}, {"GimbalYawDegree": "+0.00", "GimbalPitchDegree": "+0.00", "GimbalRollDegree": "+0.00"}],
)
def test_missing_gimbal_angles_and_three_zeros_stand_for_straight_down(tmp_path, tags):
    pose = pose_of(save(tmp_path / "a.jpg", BLANK, pose_at(0), **tags), SIZE)
    assert not pose.has_angles
    assert abs(on_ground(pose, np.array([[300, 400]]))) == pytest.approx([20])


@pytest.mark.parametrize(
    ("altitude_m", "relative", "height", "height_m"),
    [
        (280, None, FlightHeight(ground_altitude_m=220), 60),
        (-350, None, FlightHeight(ground_altitude_m=-400), 50),
        (280, None, FlightHeight(take_off_m=5, above_ground_m=70), 70),
        (280, "+40.00", FlightHeight(take_off_m=5, above_ground_m=70), 45),
    ],
)
def test_the_height_comes_from_the_tag_or_else_from_what_was_given(tmp_path, altitude_m, relative, height, height_m):
    path = save(tmp_path / "a.jpg", BLANK, pose_at(0), altitude_m=altitude_m, RelativeAltitude=relative)
    assert pose_of(path, SIZE, height).height_m == height_m


@given(st.floats(0, 25), angles, st.floats(0, 600), st.floats(0, 400))
def test_a_tilt_moves_the_ground_as_the_gimbals_pitch_does(tilt_deg, yaw_deg, x, y):
    pixel = np.array([[x, y]])
    tilt = np.radians(tilt_deg) * 1j * np.exp(-1j * np.radians(yaw_deg))
    expected = on_ground(pose_at(0, 40, yaw_deg, tilt_deg - 90), pixel)
    assert tilted(on_ground(pose_at(0, 40, yaw_deg), pixel), tilt, 40) == pytest.approx(expected, abs=1e-6)


def test_there_is_no_position_without_a_fix_or_a_picture(tmp_path):
    save(tmp_path / "a.jpg", BLANK, replace(pose_at(0), position=(0, 0)))
    (tmp_path / "b.jpg").write_text("words")
    assert [position_of(tmp_path / name) for name in ("a.jpg", "b.jpg", "c.jpg")] == [None] * 3
