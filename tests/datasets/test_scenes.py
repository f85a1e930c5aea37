import cv2
import numpy as np
import pytest

from pickline.datasets.synthetic.cutouts import Cutout
from pickline.datasets.synthetic.drawn import draw_piece
from pickline.datasets.synthetic.scenes import Scene


@pytest.mark.parametrize("seed", range(8))
def test_each_label_is_the_box_of_what_shows_of_its_piece(seed):
    rng, scene = np.random.default_rng(seed), Scene(np.zeros((200, 200, 3), np.uint8))
    for channel in range(3):
        drawn = draw_piece(rng)
        drawn.pixels[..., :3] = 200 * np.eye(3)[channel]
        scene.drop(rng, Cutout(str(channel), drawn.pixels, drawn.outline), 1, piled=True)
    assert scene.labels()
    for label in scene.labels():
        shows = (scene.image.argmax(axis=2) == int(label.material)) & (scene.image.max(axis=2) > 70)
        x, y, width, height = cv2.boundingRect(shows.view(np.uint8))
        assert label.box == pytest.approx((x, y, x + width, y + height), abs=3)
