"""The smallest piece that matters sets the scale."""

import pytest

from pickline.config.belt import BeltConfig
from pickline.errors import PicklineError
from pickline.vision.card import Card
from pickline.vision.input_size import min_piece_mm, window_size

AGNOSTIC = Card(network="any", materials=("piece",), photo_side=384, mm_per_px=None, smallest_px=8)
OF_MATERIALS = Card(network="any", materials=("brick",), photo_side=608, mm_per_px=2)


def belt(width_mm=512, width_px=512, **keys):
    corners = [[0, 0], [0, width_px], [1.25 * width_px, width_px], [1.25 * width_px, 0]]
    return BeltConfig(corners_px=corners, width_mm=width_mm, length_mm=1.25 * width_mm, **keys)


@pytest.mark.parametrize(
    ("window", "size"),
    [
        (belt(), (200, 160)),
        (belt(width_mm=960), (240, 192)),
        (belt(width_mm=2048), (320, 256)),
        (belt(min_piece_mm=32), (160, 128)),
        (belt(min_piece_mm=8), (640, 512)),
        (belt(min_piece_mm=3), (960, 768)),
        (belt(width_px=96), (160, 128)),
        (belt(min_piece_mm=4000), (40, 32)),
    ],
)
def test_the_size_follows_the_smallest_piece_up_to_a_little_over_the_cameras_pixels(window, size):
    assert window_size(window, AGNOSTIC) == size


def test_a_piece_too_small_for_any_input_is_refused_with_the_least_that_will_do():
    with pytest.raises(PicklineError, match=r"belt\.min_piece_mm is 0\.02, .*\nGive 2\.3 or more"):
        window_size(belt(min_piece_mm=0.02), AGNOSTIC)
    assert window_size(belt(min_piece_mm=2.3), AGNOSTIC) == (960, 768)


def test_a_detector_of_materials_keeps_its_scale_and_has_no_smallest_piece_unless_one_is_set():
    assert [window_size(each, OF_MATERIALS) for each in (belt(), belt(min_piece_mm=5))] == [(320, 256)] * 2
    assert [min_piece_mm(each, OF_MATERIALS) for each in (belt(), belt(min_piece_mm=5))] == [None, 5]


def test_the_smallest_piece_is_40_mm_unless_the_belt_is_narrow_or_very_wide():
    assert [min_piece_mm(belt(width_mm), AGNOSTIC) for width_mm in (500, 800, 1200, 1800)] == [25, 40, 40, 60]
