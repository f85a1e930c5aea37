"""A detector's accuracy on labelled photos."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from pickline.arrays import Image
from pickline.datasets.labels import Dataset, Photo
from pickline.datasets.metrics import FAINTEST_SCORE, measure
from pickline.errors import PicklineError
from pickline.photos import read_photo
from pickline.vision.card import Accuracy, Card
from pickline.vision.detections import Detections

DetectPhoto = Callable[[Image, float], Detections]


def evaluate(
    detect: DetectPhoto,
    card: Card,
    dataset: Dataset,
    progress: Callable[[list[Photo]], Iterable[Photo]] = iter,
) -> Accuracy:
    """Materials that the model lacks count as missed. Letter case does not tell materials apart."""
    known = {name.casefold(): name for name in card.materials}
    names = {name: known.get(name.casefold(), name) for name in dataset.materials}
    if not set(names.values()) & set(card.materials):
        raise PicklineError(
            f"The labels name {', '.join(dataset.materials) or 'nothing'}, "
            f"and the model finds {', '.join(card.materials)}.\nGive photos labelled with the model's materials."
        )
    photos = [
        replace(photo, labels=tuple(replace(label, material=names[label.material]) for label in photo.labels))
        for photo in dataset.photos
    ]
    found = [detect(read_photo(photo.path), FAINTEST_SCORE) for photo in progress(photos)]
    return measure(photos, found, list(dict.fromkeys([*card.materials, *names.values()])), card.min_score)
