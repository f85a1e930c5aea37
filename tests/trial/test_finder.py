import math

import numpy as np
import pytest

from pickline.camera.frame import Frame, Picture
from pickline.camera.video import video_frames
from pickline.trial.finder import Belt, find_belt
from pickline.trial.motion_summary import ENOUGH_S
from tests.support.filmed import FPS, SIZE, Film

FILMS = {
    "right": Film(),
    "up": Film(angle_deg=270),
    "diagonal": Film(angle_deg=150),
    "narrow": Film(width_px=64),
    "fast": Film(step_px=22, frames=40),
    "a sixth of the picture a frame": Film(step_px=80, frames=25),
    "slow": Film(step_px=1, frames=150),
    "shaking": Film(shake_px=3),
    "a person walks to and fro": Film(walker=True),
    "a long wait and no more than a glimpse": Film(frames=130, still=range(100)),
    "a stop": Film(still=range(20, 50)),
    "perspective": Film(tilt=0.12),
}


@pytest.mark.parametrize("name", FILMS)
def test_the_window_covers_the_belts_width_though_the_pieces_keep_to_one_lane(name):
    film = FILMS[name]
    belt = find_belt(film, SIZE)
    along, across = film.on_belt(belt.corners_px).T
    assert belt.lens is None
    assert across == pytest.approx(np.array([-1, 1, 1, -1]) * film.width_px / 2, abs=11)
    assert min(along[2:]) - max(along[:2]) > 330


def test_a_belt_that_fills_the_picture_is_taken_up_to_the_black_bars():
    belt = find_belt(Film(angle_deg=90, width_px=700, bars_px=40), SIZE)
    assert belt.corners_px == pytest.approx(np.array([[480, 40], [0, 40], [0, 320], [480, 320]]), abs=8)


def test_a_diagonal_belt_that_fills_the_picture_gets_a_window_inside_it():
    belt = find_belt(Film(angle_deg=40, width_px=800), SIZE)
    assert math.degrees(belt.angle) == pytest.approx(40, abs=1)
    assert belt.holds(np.divide(SIZE, 2))
    assert belt.aspect == pytest.approx(Belt.within(belt.corners_px).aspect, rel=0.02)


def test_the_twins_belt_is_found_where_its_config_has_it(clip):
    belt = find_belt(video_frames(clip, 1), (1024, 640))
    assert belt.corners_px == pytest.approx(np.array([[768, 0], [256, 0], [256, 640], [768, 640]]), abs=8)


@pytest.mark.parametrize(
    "film", [Film(step_px=0), Film(step_px=0, shake_px=4), Film(step_px=0, walker=True, frames=200)]
)
def test_a_belt_that_stands_still_is_not_found(film):
    assert find_belt(film, SIZE) is None


@pytest.mark.parametrize("size", [(1, 1), (4000, 2), (64, 48)])
def test_noise_of_any_size_is_no_belt(size):
    images = np.random.default_rng(0).integers(0, 256, (12, size[1], size[0], 3), np.uint8)
    frames = (Frame(Picture((image,)), number / FPS, 0) for number, image in enumerate(images))
    assert find_belt(frames, size) is None


@pytest.mark.parametrize("step_px", [0, 7])
def test_a_given_direction_wins_and_needs_no_motion(step_px):
    film = Film(width_px=220, step_px=step_px)
    belt = find_belt(film, SIZE, direction=math.pi)
    assert math.cos(belt.angle) == pytest.approx(-1, abs=0.01)
    assert np.abs(film.on_belt(belt.corners_px)[:, 1]) == pytest.approx(110, abs=11)


def test_a_long_video_is_read_only_until_it_has_shown_enough():
    frames = iter(Film(frames=10**6))
    assert find_belt(frames, SIZE)
    assert next(frames).time_s < 1.2 * ENOUGH_S


def test_a_long_window_is_shortened_about_its_middle():
    belt = Belt.upright(0, 0, 1000, 100).shortened(4)
    assert belt.corners_px == pytest.approx(Belt.upright(300, 0, 700, 100).corners_px, abs=0.01)
