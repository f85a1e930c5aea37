import numpy as np
import pytest

from pickline.geometry import corners
from pickline.vision.drawing import MOST_TILES, colour_of, contact_sheet, draw_piece, label


def drawn(size, box, text, material):
    image = np.zeros((size[1], size[0], 3), np.uint8)
    draw_piece(image, corners(*box), text, material)
    return image


def test_a_piece_is_outlined_in_its_materials_colour_and_left_visible():
    image = drawn((1280, 720), (300, 300, 500, 400), "1 brick", "Brick")
    assert tuple(image[350, 300]) == colour_of("brick")
    assert not image[310:390, 310:490].any()
    assert image[260:295, 300:380].any()


def test_unknown_is_grey_and_materials_differ():
    assert len(set(colour_of("unknown"))) == 1
    names = ["brick", "concrete", "tile", "wood", "metal", "plastic", "béton", "unknown"]
    assert len({colour_of(name) for name in names}) == len(names)


@pytest.mark.parametrize("size", [(16, 16), (160, 90), (3840, 2160)])
@pytest.mark.parametrize("text", ["1 brick", "2 béton", "3 кирпич", "4 砖", "5 \udcff"])
def test_a_label_stays_inside_the_picture(size, text):
    image = drawn(size, (-50, -50, -10, -10), text, text)
    assert tuple(image[0, 0]) == colour_of(text)


def test_labels_grow_with_the_picture():
    small, large = (drawn(size, (-9, -9, -8, -8), "1 tile", "tile") for size in [(640, 360), (3840, 2160)])
    assert np.count_nonzero(large[:, 0, 1]) > 4 * np.count_nonzero(small[:, 0, 1])


def test_a_label_shows_its_text():
    assert label("béton", 14).min() < 60
    assert label("béton armé", 14).shape[1] > label("béton", 14).shape[1]


def test_a_sheet_shows_each_close_up_whatever_its_shape():
    shapes = {10: (300, 20), 120: (1, 1), 200: (40, 900)}
    close_ups = [np.full((*shape, 3), (shade, 0, 255), np.uint8) for shade, shape in shapes.items()]
    sheet = contact_sheet(close_ups, ["1 brick", "", "a very long caption " * 5])
    assert all((sheet == (shade, 0, 255)).all(axis=2).any() for shade in shapes)


def test_a_sheet_is_bounded_and_never_empty():
    close_up = np.zeros((8, 8, 3), np.uint8)
    full, overfull = (contact_sheet([close_up] * count, ["x"] * count) for count in (MOST_TILES, 5000))
    assert full.shape == overfull.shape
    assert contact_sheet([], []).size
