import json

import cv2
import numpy as np
import pytest

from pickline.daemon.batches import pictures_of
from pickline.datasets.batch import label_batch
from pickline.datasets.cutouts import Cutout
from pickline.datasets.read import read_dataset
from pickline.datasets.scenes import Scene
from pickline.datasets.surfaces import BELT_COLOURS, draw_belt
from pickline.photos import photos_in
from pickline.twin.drawn import draw_piece
from pickline.vision.geometry import ious
from pickline.vision.model import Model
from tests.support.peers import pickline


def test_a_batch_of_blue_pieces_is_learnt_with_no_labels_and_the_old_materials_stay(tmp_path, drawn_photos):
    rng = np.random.default_rng(0)
    (tmp_path / "batch").mkdir()
    for number in range(20):
        scene = Scene(draw_belt(rng, (608, 256), BELT_COLOURS[0]))
        for drawn in (draw_piece(rng) for _ in range(5)):
            drawn.pixels[..., :3] = drawn.pixels[..., :3] // 4 + np.uint8([180, 80, 10])
            scene.drop(rng, Cutout("plastic", drawn.pixels, drawn.outline), 0.6, piled=False)
        cv2.imwrite(str(tmp_path / f"batch/{number}.png"), scene.image)
    result = pickline(
        "teach", "plastic", "--source", tmp_path / "batch", "--out", tmp_path / "run", "--steps", 40, "--json"
    )
    assert result.returncode == 0, result.stderr[-2000:]
    figures = json.loads(result.stdout)["materials"]["plastic"]
    assert (figures["map50_before"], figures["map50"] > 0.8) == (0, True)
    old = json.loads(pickline("evaluate", drawn_photos, "--model", tmp_path / "run/model.onnx", "--json").stdout)
    assert min(old["by_material"][name]["map50"] for name in ("brick", "concrete", "tile")) > 0.85
    assert Model.load(tmp_path / "run/model.onnx").card.mm_per_px == Model.load("detector").card.mm_per_px
    assert cv2.imread(str(tmp_path / "run/sheet.png")).std() > 0


@pytest.mark.parametrize("material", ["brick", "wood"])
def test_real_pieces_are_cut_where_a_height_sensor_found_them(real_data, material):
    folder, card = real_data / f"stacked-belt/single-{material}", Model.load("detector").card
    images = pictures_of(str(folder), None, card, 0)
    photos = {photo.path.name: photo for photo in read_dataset(folder, "train").photos}
    found = []
    for path, labels in zip(photos_in(folder), label_batch(images, material), strict=True):
        true = [label.scaled(card.photo_side / max(photos[path.name].size)).box for label in photos[path.name].labels]
        found += list(
            ious(np.reshape(true, (-1, 4)), np.reshape([each.box for each in labels], (-1, 4))).max(axis=1, initial=0)
        )
    assert np.mean(np.array(found) > 0.7) > 0.85
