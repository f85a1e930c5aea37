"""How each task's model is run on labelled photos, and how its results are scored."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import cv2
import numpy as np

from pickline.arrays import Image, Ints
from pickline.datasets.close_ups import close_up_of
from pickline.datasets.formats.run_lengths import Masked
from pickline.datasets.labels import Label, Photo
from pickline.datasets.masks import confusion_of, measure_masks, require_outlines
from pickline.datasets.metrics.detection import FAINTEST_SCORE, measure
from pickline.datasets.metrics.mistakes import Pairing, confusion_of_pairings, paired_by_boxes
from pickline.datasets.metrics.naming import measure_names
from pickline.geometry import bounds
from pickline.photos import read_photo
from pickline.vision.accuracy import Accuracy
from pickline.vision.card import UNKNOWN, Card, Task
from pickline.vision.detections import Detections
from pickline.vision.named import classes_found, named_detections
from pickline.vision.naming import Namer
from pickline.vision.predictor import Predictor

FAINTEST_MASK = 0.01
"""A mask takes time to draw, and fainter ones add little to mAP."""
FAINTEST_NAMED = 0.01
"""The same holds for a box that has to be named."""

PhotoProgress = Callable[[list[Photo]], Iterable[Photo]]


@dataclass(frozen=True)
class Scorer(ABC):
    """The evaluation of one task. A result is what the model made of one photo, in a form of the scorer's own."""

    card: Card
    materials: list[str]
    namer: Namer | None
    finds_pieces: ClassVar[bool] = False
    """Whether the model gives pieces one by one, so that each label is either found or missed."""

    def truth(self, model: Predictor, photos: list[Photo]) -> list[Photo]:
        """The photos, with their labels in the form that the model's results are compared with."""
        return photos

    @abstractmethod
    def results(self, model: Predictor, photos: list[Photo], progress: PhotoProgress) -> list[Any]: ...

    @abstractmethod
    def accuracy(self, photos: Sequence[Photo], results: Sequence[Any]) -> Accuracy: ...

    def pairings(self, photos: Sequence[Photo], results: Sequence[Any]) -> list[Pairing]:
        """Each labelled piece beside what the model made of it. None where the model knows only pixels."""
        return []

    def confusion(self, photos: Sequence[Photo], results: Sequence[Any]) -> Ints:
        return confusion_of_pairings(self.pairings(photos, results), self.materials)


class BoxScorer(Scorer):
    """The scorer of a detector. A result is a photo's `Detections`."""

    finds_pieces = True

    def results(self, model: Predictor, photos: list[Photo], progress: PhotoProgress) -> list[Any]:
        return [self._detections(model, read_photo(photo.path)) for photo in progress(photos)]

    def accuracy(self, photos: Sequence[Photo], results: Sequence[Any]) -> Accuracy:
        no_claim = UNKNOWN if self.namer else None
        return measure(photos, results, self.materials, self.card.min_score, no_claim)

    def pairings(self, photos: Sequence[Photo], results: Sequence[Any]) -> list[Pairing]:
        return [
            pairing
            for photo, found in zip(photos, results, strict=True)
            for pairing in paired_by_boxes(photo, found.above(self.card.min_score), self.materials)
        ]

    def _detections(self, model: Predictor, image: Image) -> Detections:
        if self.namer is None:
            return model.detect_photo(image, FAINTEST_SCORE)
        return named_detections(image, model.detect_photo(image, FAINTEST_NAMED), self.namer)


class InstanceScorer(BoxScorer):
    """The scorer of an instance model. It goes by masks, or by boxes where no label has an outline."""

    def truth(self, model: Predictor, photos: list[Photo]) -> list[Photo]:
        if not model.instance_head.oriented:
            return photos
        return [
            replace(photo, labels=tuple(_as_oriented_box(each, photo) for each in photo.labels)) for photo in photos
        ]

    def results(self, model: Predictor, photos: list[Photo], progress: PhotoProgress) -> list[Any]:
        by_masks = any(label.polygons for photo in photos for label in photo.labels)
        if by_masks:
            for photo in photos:
                require_outlines(photo)
        results: list[Detections] = []
        for photo in progress(photos):
            instances = model.instances_photo(read_photo(photo.path), FAINTEST_MASK)
            found = Masked.of(instances, len(self.card.materials), photo.size)
            results.append(found if by_masks else Detections(found.boxes, found.scores))
        return results


def _as_oriented_box(label: Label, photo: Photo) -> Label:
    """The smallest rectangle around the outline, which is what such a model learns to give."""
    if not label.polygons:
        return label
    rectangle = cv2.boxPoints(cv2.minAreaRect(np.vstack(label.polygons).astype(np.float32))).astype(float)
    box = np.clip(bounds(rectangle), 0, photo.size * 2)
    return replace(label, box=tuple(box.tolist()), polygons=(rectangle,))


class PixelScorer(Scorer):
    """The scorer of a segmenter. A result is the confusion matrix of a photo's pixels."""

    def results(self, model: Predictor, photos: list[Photo], progress: PhotoProgress) -> list[Any]:
        return [
            confusion_of(photo, classes_found(model, self.namer, read_photo(photo.path)), self.materials)
            for photo in progress(photos)
        ]

    def accuracy(self, photos: Sequence[Photo], results: Sequence[Any]) -> Accuracy:
        return measure_masks(results, self.materials)

    def confusion(self, photos: Sequence[Photo], results: Sequence[Any]) -> Ints:
        return np.asarray(np.sum(results, axis=0))


class NamingScorer(Scorer):
    """The scorer of a classifier or an embedder. A result holds each labelled piece's probabilities and features."""

    def results(self, model: Predictor, photos: list[Photo], progress: PhotoProgress) -> list[Any]:
        assert self.namer
        results = []
        for photo in progress(photos):
            image = read_photo(photo.path)
            close_ups = (close_up_of(photo, label, image, self.namer.size) for label in photo.labels)
            results.append([self.namer.classify(close_up) for close_up in close_ups])
        return results

    def accuracy(self, photos: Sequence[Photo], results: Sequence[Any]) -> Accuracy:
        return measure_names(photos, results, self.materials, self.card.min_score)

    def pairings(self, photos: Sequence[Photo], results: Sequence[Any]) -> list[Pairing]:
        pairings = []
        for photo, pieces in zip(photos, results, strict=True):
            for label, (probabilities, _) in zip(photo.labels, pieces, strict=True):
                likeliest = self.materials[probabilities.argmax()]
                pairings.append(Pairing(photo, label.box, label.material, likeliest, float(probabilities.max())))
        return pairings


SCORERS: dict[Task, type[Scorer]] = {
    "detect": BoxScorer,
    "instances": InstanceScorer,
    "segment": PixelScorer,
    "classify": NamingScorer,
    "embed": NamingScorer,
}
