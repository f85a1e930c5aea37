import cv2
import torch

from pickline.datasets.formats.read import read_dataset
from pickline_train.data.scenes import Scenes, SceneSettings
from pickline_train.data.targets import BoxTargets, MaskTargets


def test_photos_that_do_not_fit_in_memory_are_read_once_for_several_scenes(drawn_photos, monkeypatch):
    reads = []
    monkeypatch.setattr("pickline_train.data.scenes.MEMORY_BYTES", 3 * 3 * 1024 * 640)
    monkeypatch.setattr(
        "pickline_train.data.scenes.read_photo", lambda path: reads.append(path) or cv2.imread(str(path))
    )
    torch.manual_seed(0)
    dataset = read_dataset(drawn_photos, "train")
    scenes = Scenes(dataset, SceneSettings(crop=64, photo_side=608, zoom=1), BoxTargets(dataset.materials))
    reads.clear()
    assert sum(len(scenes[index].labels()) for index in range(96)) > 40
    assert 3 < len(reads) < 24


def test_each_box_has_its_mask_in_the_same_order(drawn_photos):
    torch.manual_seed(0)
    dataset = read_dataset(drawn_photos, "valid")
    scenes = Scenes(dataset, SceneSettings(crop=128, photo_side=400), MaskTargets(dataset.materials, stride=1))
    batch = scenes.collate_fn([scenes[0]])
    assert batch["masks"].max() == len(batch["cls"]) > 1
    for number, (x, y, width, height) in enumerate(batch["bboxes"] * 128, 1):
        rows, columns = (batch["masks"][0] == number).nonzero().T
        assert abs(columns - x).max() <= width / 2 + 2
        assert abs(rows - y).max() <= height / 2 + 2
