"""Each thing is painted in its own shade, which a stand-in for the network finds."""

import cv2
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from pickline.vision.instances import Instance
from pickline.vision.tiles import in_tiles

SURE, TILE_PX = 0.3, 256
seeds, lengths = st.integers(0, 2**32 - 1), st.integers(1, 400)


def by_shade(tile):
    """Like a network, it cannot know that two separate parts are one thing."""
    found = []
    for shade in np.flatnonzero(np.bincount(tile.ravel())[1:]) + 1:
        count, parts = cv2.connectedComponents((tile == shade).view(np.uint8))
        found += [Instance.of(int(shade), 0.9, (0, 0), (parts == part).view(np.uint8)) for part in range(1, count)]
    return found


def tiled(find, image, longest_px=64):
    return in_tiles(find, image, longest_px, SURE, TILE_PX)


def described(found):
    return sorted((each.material, each.box, each.mask.tobytes()) for each in found)


def scattered(seed):
    """Touching blobs, and bars of any direction that are up to three tiles long."""
    random = np.random.default_rng(seed)
    image = np.zeros(random.integers(200, 700, 2), np.uint8)
    for shade in range(1, 16):
        centre, length = random.uniform(0, image.shape[::-1]), random.choice([20.0, 50, 150, 800])
        box = cv2.boxPoints((centre, (length, random.uniform(8, 45)), random.uniform(0, 180)))
        cv2.fillPoly(image, [box.astype(np.int32)], shade)
    return image


@given(seeds, lengths)
def test_tiles_find_what_one_look_at_the_whole_picture_finds(seed, longest_px):
    image = scattered(seed)
    assert described(tiled(by_shade, image, longest_px)) == described(by_shade(image))


@given(st.integers(1, 6000), st.integers(1, 6000), st.integers(1, 3000))
def test_tiles_have_one_shape_and_cover_the_picture_at_a_bounded_cost(width, height, longest_px):
    looks, shapes = np.zeros((height, width), np.uint8), []

    def find(tile):
        tile[::7, ::7] = tile[-1, -1] = 1
        shapes.append(tile.shape)
        return []

    assert in_tiles(find, looks, longest_px, SURE) == []
    assert len(set(shapes)) == 1 and max(shapes[0]) <= 1536 and looks[0, 0] and looks[-1, -1]
    assert looks.size <= len(shapes) * np.prod(shapes[0]) <= 2.4 * looks.size
    assert (len(shapes) == 1) == (max(width, height) <= 1536)


@settings(max_examples=15)
@given(seeds)
def test_faint_findings_change_none_of_the_sure_ones(seed):
    image, random = scattered(seed), np.random.default_rng(seed)

    def with_faint(tile):
        everything = Instance.of(0, 0.2, (0, 0), (tile > 0).view(np.uint8))
        blocks = [(tuple(random.integers(0, 100, 2).tolist()), np.ones((100, 100), np.uint8)) for _ in range(5)]
        return [*filter(None, [everything]), *by_shade(tile), *(Instance(0, 0.01, *block) for block in blocks)]

    found = tiled(with_faint, image)
    assert described(each for each in found if each.score >= SURE) == described(by_shade(image))
    assert any(each.score < SURE for each in found)


@given(st.integers(0, 200), st.integers(20, 60), st.booleans())
def test_long_neighbours_whose_masks_bleed_into_each_other_stay_two(top, width, upright):
    image = np.zeros((400, 700), np.uint8)
    image[top : top + width, 20:680], image[top + width : top + 2 * width, 60:640] = 1, 2

    def bleeding(tile):
        masks = (cv2.dilate((tile == shade).view(np.uint8), np.ones((5, 5))) for shade in (1, 2))
        return [found for mask in masks if (found := Instance.of(0, 0.9, (0, 0), mask))]

    image = image.T.copy() if upright else image
    assert sorted(each.box for each in tiled(bleeding, image)) == sorted(each.box for each in bleeding(image))


def test_a_fork_whose_prongs_one_tile_sees_apart_is_one():
    image = np.zeros((200, 600), np.uint8)
    image[20:50, 10:590] = image[120:150, 10:590] = image[20:150, 10:40] = 1
    assert described(tiled(by_shade, image)) == described(by_shade(image))


def test_a_tile_that_takes_two_cut_neighbours_for_one_does_not_merge_them():
    image = np.zeros((200, 420), np.uint8)
    image[50:80, 120:230], image[80:110, 120:230] = 1, 2
    finds = iter([by_shade, lambda tile: by_shade(np.minimum(tile, 1))])
    assert described(tiled(lambda tile: next(finds)(tile), image)) == described(by_shade(image))


def test_the_larger_part_names_a_thing_that_no_tile_saw_whole():
    image = np.zeros((200, 420), np.uint8)
    image[50:80, 150:400] = 1
    shades = iter([1, 2])
    (found,) = tiled(lambda tile: by_shade(tile * np.uint8(next(shades))), image)
    assert (found.material, found.box) == (2, (150, 50, 400, 80))
