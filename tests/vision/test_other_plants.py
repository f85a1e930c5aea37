"""The shipped models, with default settings, on photos of plants that they have not learnt from."""

import pytest

from pickline.datasets.formats.read import read_dataset
from pickline.photos import decode_photo
from pickline.teaching.from_photos import labelled_pieces
from pickline.vision.examples import Examples, load_embedder, load_namer
from tests.support.other_plants import predicted


def test_another_plants_demolition_waste_is_found_and_named_or_left_unknown(real_data):
    outcome = predicted(real_data / "stacked-belt")
    assert outcome.found >= 0.9
    assert outcome.findings_a_label <= 1.3
    assert outcome.called_mineral({"wood", "rubber"}) <= 0.05
    assert outcome.right({"brick", "concrete"}) >= 0.6
    assert outcome.wrong({"brick", "concrete"}) <= 0.1


def test_packaging_is_found_and_is_no_mineral(real_data):
    outcome = predicted(real_data / "packaging-belt")
    assert outcome.found >= 0.8
    assert outcome.called_mineral() <= 0.02


@pytest.mark.parametrize(("plant", "least_right"), [("stacked-belt", 0.88), ("packaging-belt", 0.7)])
def test_twenty_examples_of_each_material_name_most_of_a_plants_pieces(real_data, tmp_path, plant, least_right):
    examples = Examples(tmp_path / "examples.sqlite")
    examples.add(list(labelled_pieces(read_dataset(real_data / plant, "train"), per_material=20)))
    namer = load_namer(load_embedder(), examples.path)
    right = []
    for piece in labelled_pieces(read_dataset(real_data / plant, "valid")):
        right.append(namer.name(decode_photo(piece.pictures[0], plant))[0] == piece.material)
    assert sum(right) / len(right) >= least_right
