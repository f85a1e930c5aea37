"""A model's accuracy on labelled photos."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pickline.datasets.labels import Dataset, Photo
from pickline.datasets.masks import confusion_of, measure_masks
from pickline.datasets.metrics import FAINTEST_SCORE, measure
from pickline.errors import PicklineError
from pickline.photos import read_photo
from pickline.vision.accuracy import Accuracy
from pickline.vision.card import Card
from pickline.vision.predictor import Predictor


@dataclass(frozen=True, slots=True)
class Trial:
    """What a model made of each photo: its detections, or the confusion matrix of its pixels."""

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
        if model.card.task == "segment":
            results: list[Any] = [
                confusion_of(photo, model.segment_photo(read_photo(photo.path)), materials)
                for photo in progress(photos)
            ]
        else:
            results = [model.detect_photo(read_photo(photo.path), FAINTEST_SCORE) for photo in progress(photos)]
        return cls(model.card, materials, photos, results)

    def accuracy(self) -> Accuracy:
        if self.card.task == "segment":
            return measure_masks(self.results, self.materials)
        return measure(self.photos, self.results, self.materials, self.card.min_score)

    def only(self, kept: Sequence[int]) -> "Trial":
        return replace(self, photos=[self.photos[i] for i in kept], results=[self.results[i] for i in kept])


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
