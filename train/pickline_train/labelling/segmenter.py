"""The labeller as a segmenter that needs no training, for `pickline compare`."""

from collections.abc import Sequence

import numpy as np

from pickline.arrays import Floats, Image
from pickline.datasets.masks import painted_classes
from pickline.geometry import pad, size_of
from pickline.vision.card import Card
from pickline.vision.model import Model
from pickline.vision.predictor import Predictor
from pickline.vision.runner import Runner
from pickline_train.labelling.labeller import Labeller, PieceNamer
from pickline_train.labelling.sam import SIDE, SamOutliner
from pickline_train.labelling.siglip import SiglipNamer


class WordsSegmenter(Predictor):
    """A segmenter that knows its materials only by their names."""

    def __init__(self, labeller: Labeller, namer: PieceNamer, card: Card) -> None:
        self.card = card
        self._labeller = labeller
        self._namer = namer

    def segment_photo(self, image: Image) -> Image:
        return painted_classes(size_of(image), self._labeller.label(image, self._namer), self.card.materials)

    def run(self, image: Image) -> Floats:
        """A plane for each class, which is 1 where that class is."""
        classes = self.segment_photo(pad(image, self.card.input_for(size_of(image))))
        return np.array([classes == number for number in range(len(self.card.materials) + 1)], np.float32)


def words_segmenter(materials: Sequence[str]) -> Predictor:
    """The shipped detector, SAM 2.1 and SigLIP 2. The text encoder runs only once, so its size is not counted."""
    detector = Runner(Model.load("detector"))
    outliner = SamOutliner()
    namer = SiglipNamer({material: [material] for material in materials})
    pretrained = outliner.network.num_parameters() + namer.network.vision_model.num_parameters()
    card = Card(
        task="segment",
        network="SAM 2.1 with SigLIP 2",
        materials=tuple(materials),
        photo_side=SIDE,
        mm_per_px=None,
        parameters=pretrained + (detector.card.parameters or 0),
    )
    return WordsSegmenter(Labeller(detector, outliner), namer, card)
