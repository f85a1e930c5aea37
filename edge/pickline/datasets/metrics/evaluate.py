"""A model's accuracy on labelled photos."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pickline.arrays import Image
from pickline.datasets.close_ups import close_up_of
from pickline.datasets.formats.run_lengths import Masked
from pickline.datasets.labels import Dataset, Photo
from pickline.datasets.masks import confusion_of, measure_masks, require_outlines
from pickline.datasets.metrics.detection import FAINTEST_SCORE, measure
from pickline.datasets.metrics.naming import measure_names
from pickline.errors import PicklineError
from pickline.materials import Spellings
from pickline.photos import read_photo
from pickline.vision.accuracy import Accuracy
from pickline.vision.card import PIECE, UNKNOWN, Card
from pickline.vision.named import named_classes, named_detections
from pickline.vision.naming import Namer
from pickline.vision.predictor import Predictor

FAINTEST_MASK = 0.01
"""A mask takes time to draw, and fainter ones add little to mAP."""
FAINTEST_NAMED = 0.01
"""The same holds for a box that has to be named."""


@dataclass(frozen=True, slots=True)
class Evaluation:
    """What a model made of each photo: its detections, the confusion matrix of its pixels, or its pieces' chances."""

    card: Card
    materials: list[str]
    """The model's, then those that it lacks, which count as missed."""
    photos: Sequence[Photo]
    results: Sequence[Any]
    namer: Namer | None = None
    """What named the pieces, if not the model itself."""

    @classmethod
    def of(
        cls,
        model: Predictor,
        dataset: Dataset,
        progress: Callable[[list[Photo]], Iterable[Photo]] = iter,
        namer: Namer | None = None,
    ) -> "Evaluation":
        """A class-agnostic model is measured with every label as `piece`, unless a `namer` names what it finds."""
        card = model.card
        if card.names_close_ups:
            namer = namer or Namer(model)
        photos, materials = _in_the_models_words(dataset, card, namer)
        if not card.names_close_ups:
            require_boxes(photos)
        results = [_result(model, namer, photo, materials) for photo in progress(photos)]
        return cls(card, materials, photos, results, namer)

    def accuracy(self) -> Accuracy:
        if self.card.task == "segment":
            return measure_masks(self.results, self.materials)
        if self.card.names_close_ups:
            return measure_names(self.photos, self.results, self.materials, self.card.min_score)
        no_claim = UNKNOWN if self.namer else None
        return measure(self.photos, self.results, self.materials, self.card.min_score, no_claim)

    def only(self, kept: Sequence[int]) -> "Evaluation":
        return replace(self, photos=[self.photos[i] for i in kept], results=[self.results[i] for i in kept])


def require_boxes(photos: Sequence[Photo]) -> None:
    if all(photo.named_whole for photo in photos):
        raise PicklineError(
            f"{photos[0].path} and the others have a folder's name as their only label, which suits a classifier.\n"
            "Give photos with a box or an outline for each piece."
        )


def classes_found(model: Predictor, namer: Namer | None, image: Image) -> Image:
    """For each of the photo's pixels, 0 for the background, or the number from 1 of one of a trial's materials."""
    classes = model.segment_photo(image)
    if not model.card.class_agnostic:
        return classes
    return named_classes(image, classes, namer) if namer else np.minimum(classes, 1)


def _result(model: Predictor, namer: Namer | None, photo: Photo, materials: list[str]) -> Any:
    image, card = read_photo(photo.path), model.card
    if card.task == "segment":
        return confusion_of(photo, classes_found(model, namer, image), materials)
    if card.task == "instances":
        require_outlines(photo)
        return Masked.of(model.instances_photo(image, FAINTEST_MASK), len(card.materials), photo.size)
    if namer is None:
        return model.detect_photo(image, FAINTEST_SCORE)
    if card.names_close_ups:
        return [namer.classify(close_up_of(photo, label, image, namer.size)) for label in photo.labels]
    return named_detections(image, model.detect_photo(image, FAINTEST_NAMED), namer)


def _in_the_models_words(dataset: Dataset, card: Card, namer: Namer | None) -> tuple[list[Photo], list[str]]:
    """Letter case does not tell materials apart."""
    if card.class_agnostic and not namer:
        return [photo.renamed(dict.fromkeys(dataset.materials, PIECE)) for photo in dataset.photos], [PIECE]
    own = namer.materials if namer else card.materials
    if card.class_agnostic:
        own = (*own, UNKNOWN)
    known = Spellings(own)
    names = {name: known.of(name) for name in dataset.materials}
    # Of a model that goes by examples, it is worth knowing what it calls the materials that it lacks.
    by_examples = card.class_agnostic or card.task == "embed"
    if not (by_examples or set(names.values()) & set(own)):
        raise PicklineError(
            f"The labels name {', '.join(dataset.materials)}, and the model finds {', '.join(own)}.\n"
            "Give photos labelled with the model's materials."
        )
    return [photo.renamed(names) for photo in dataset.photos], list(dict.fromkeys([*own, *names.values()]))
