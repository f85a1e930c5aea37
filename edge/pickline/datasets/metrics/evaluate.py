"""A model's accuracy on labelled photos."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from pickline.datasets.labels import Dataset, Photo
from pickline.datasets.metrics.scorers import SCORERS, PhotoProgress, Scorer
from pickline.errors import PicklineError
from pickline.materials import Spellings
from pickline.vision.accuracy import Accuracy
from pickline.vision.card import PIECE, UNKNOWN, Card
from pickline.vision.naming import Namer
from pickline.vision.predictor import Predictor


@dataclass(frozen=True, slots=True)
class Evaluation:
    """A model's results on labelled photos."""

    card: Card
    materials: list[str]
    """The model's, then those that it lacks, which count as missed."""
    photos: Sequence[Photo]
    results: Sequence[Any]
    """One for each photo, in the form that the task's scorer gives."""
    namer: Namer | None = None
    """What named the pieces, if not the model itself."""

    @classmethod
    def of(
        cls, model: Predictor, dataset: Dataset, progress: PhotoProgress = iter, namer: Namer | None = None
    ) -> "Evaluation":
        """A class-agnostic model is measured with every label as `piece`, unless a `namer` names what it finds."""
        card = model.card
        if card.names_close_ups:
            namer = namer or Namer(model)
        photos, materials = _in_the_models_words(dataset, card, namer)
        if not card.names_close_ups:
            require_boxes(photos)
        scorer = SCORERS[card.task](card, materials, namer)
        photos = scorer.truth(model, photos)
        return cls(card, materials, photos, scorer.results(model, photos, progress), namer)

    @property
    def scorer(self) -> Scorer:
        return SCORERS[self.card.task](self.card, self.materials, self.namer)

    def accuracy(self) -> Accuracy:
        return self.scorer.accuracy(self.photos, self.results)

    def only(self, kept: Sequence[int]) -> "Evaluation":
        return replace(self, photos=[self.photos[i] for i in kept], results=[self.results[i] for i in kept])


def require_boxes(photos: Sequence[Photo]) -> None:
    if all(photo.named_whole for photo in photos):
        raise PicklineError(
            f"{photos[0].path} and the others have a folder's name as their only label, which suits a classifier.\n"
            "Give photos with a box or an outline for each piece."
        )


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
    by_examples = card.class_agnostic or card.examples is not None
    if not (by_examples or set(names.values()) & set(own)):
        raise PicklineError(
            f"The labels name {', '.join(dataset.materials)}, and the model finds {', '.join(own)}.\n"
            "Give photos labelled with the model's materials."
        )
    return [photo.renamed(names) for photo in dataset.photos], list(dict.fromkeys([*own, *names.values()]))
