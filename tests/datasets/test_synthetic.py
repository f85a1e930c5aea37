"""The composed scenes that the shipped models learn from."""

import numpy as np
import pytest

from pickline.datasets.formats.read import read_dataset
from pickline.datasets.synthetic import materials
from pickline.datasets.synthetic.camera import photograph
from pickline.datasets.synthetic.composer import Composer, Lighting
from pickline.datasets.synthetic.library import Library
from pickline.datasets.synthetic.scenes import Scene
from pickline.errors import PicklineError
from pickline.geometry import shifting
from tests.support.sources import write_sources


@pytest.fixture(scope="module")
def library(tmp_path_factory, drawn_photos):
    data, items = write_sources(tmp_path_factory.mktemp("sources"), drawn_photos)
    return Library.load(data / "textures", items, read_dataset(drawn_photos, "train"))


@pytest.mark.parametrize("material", materials.DRAWN)
def test_a_drawn_piece_changes_the_picture_where_its_label_is_and_nowhere_else(library, material):
    rng = np.random.default_rng(0)
    composer, no_shadow = Composer(rng, library, 128), Lighting(0, 0, 0, 0)
    for _ in range(6):
        scene, cutout = (
            Scene(np.full((128, 128, 3), (255, 0, 255), np.uint8)),
            materials.draw(rng, library, material, 96),
        )
        composer.lay(scene, cutout, shifting(64, 64) @ composer.pose(cutout, 60), no_shadow)
        rows, columns = np.nonzero((scene.image != (255, 0, 255)).any(axis=2))
        (label,) = scene.labels()
        assert label.material == material
        assert label.box == pytest.approx((columns.min(), rows.min(), columns.max() + 1, rows.max() + 1), abs=4)


def test_scenes_repeat_with_their_seed_and_span_bare_belts_and_all_sizes(library):
    def scenes(count):
        rng = np.random.default_rng(1)
        composer = Composer(rng, library, 256)
        return [
            (photograph(rng, each.image, 0.1, 7), each.labels()) for each in (composer.scene() for _ in range(count))
        ]

    many = scenes(60)
    assert np.array_equal(scenes(3)[2][0], many[2][0])
    boxes = np.array([label.box for _, labels in many for label in labels])
    lengths = (boxes[:, 2:] - boxes[:, :2]).max(axis=1)
    assert 0 <= boxes.min() < boxes.max() <= 256
    assert lengths.min() < 10 < 150 < lengths.max()
    assert any(not labels for _, labels in many)


def test_a_folder_with_no_textures_is_named(tmp_path, drawn_photos):
    with pytest.raises(PicklineError, match="nothing holds no folders of pictures"):
        Library.load(tmp_path / "nothing", tmp_path, read_dataset(drawn_photos, "train"))
