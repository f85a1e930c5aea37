"""A model's accuracy on labelled photos."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pickline.datasets.close_ups import close_up_of
from pickline.datasets.labels import Dataset, Photo
from pickline.datasets.masks import confusion_of, measure_masks, require_outlines
from pickline.datasets.metrics import FAINTEST_SCORE, measure
from pickline.datasets.naming import measure_names
from pickline.datasets.run_lengths import Masked
from pickline.errors import PicklineError
from pickline.photos import read_photo
from pickline.vision.accuracy import Accuracy
from pickline.vision.card import Card
from pickline.vision.predictor import Predictor

FAINTEST_MASK = 0.01
"""A mask takes time to draw, and fainter ones add little to mAP."""


@dataclass(frozen=True, slots=True)
class Trial:
    """What a model made of each photo: its detections, the confusion matrix of its pixels, or its pieces' chances."""

    card: Card
    materials: list[str]
    """The model's, then those that it lacks, which count as missed."""
    photos: Sequence[Photo]
    results: Sequence[Any]

    @classmethod
    def of(
        cls, model: Predictor, dataset: Dataset, progress: Callable[[list[Photo]], Iterable[Photo]] = iter
    ) -> "Trial":
        photos, materials = _in_the_models_words(dataset, model.card)
        if model.card.task != "classify":
            require_boxes(photos)
        return cls(model.card, materials, photos, [_result(model, photo, materials) for photo in progress(photos)])

    def accuracy(self) -> Accuracy:
        if self.card.task == "segment":
            return measure_masks(self.results, self.materials)
        measuring = measure_names if self.card.task == "classify" else measure
        return measuring(self.photos, self.results, self.materials, self.card.min_score)

    def only(self, kept: Sequence[int]) -> "Trial":
        return replace(self, photos=[self.photos[i] for i in kept], results=[self.results[i] for i in kept])


def require_boxes(photos: Sequence[Photo]) -> None:
    if all(photo.named_whole for photo in photos):
        raise PicklineError(
            f"{photos[0].path} and the others have a folder's name as their only label, which suits a classifier.\n"
            "Give photos with a box or an outline for each piece."
        )


def _result(model: Predictor, photo: Photo, materials: list[str]) -> Any:
    image, card = read_photo(photo.path), model.card
    match card.task:
        case "segment":
            return confusion_of(photo, model.segment_photo(image), materials)
        case "instances":
            require_outlines(photo)
            return Masked.of(model.instances_photo(image, FAINTEST_MASK), len(card.materials), photo.size)
        case "classify" if card.input_size:
            return [model.classify(close_up_of(photo, label, image, card.input_size)) for label in photo.labels]
    return model.detect_photo(image, FAINTEST_SCORE)


def _in_the_models_words(dataset: Dataset, card: Card) -> tuple[list[Photo], list[str]]:
    """Letter case does not tell materials apart."""
    known = {name.casefold(): name for name in card.materials}
    names = {name: known.get(name.casefold(), name) for name in dataset.materials}
    if not set(names.values()) & set(card.materials):
        raise PicklineError(
            f"The labels name {', '.join(dataset.materials)}, and the model finds {', '.join(card.materials)}.\n"
            "Give photos labelled with the model's materials."
        )
    return [photo.renamed(names) for photo in dataset.photos], list(dict.fromkeys([*card.materials, *names.values()]))
