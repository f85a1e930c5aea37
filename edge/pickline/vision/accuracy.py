"""A model's measured accuracy."""

from pydantic import BaseModel


class Measured(BaseModel):
    @property
    def headline(self) -> dict[str, float]:
        """An export may lose little of any."""
        raise NotImplementedError

    @property
    def fitness(self) -> float:
        """What decides between checkpoints, and between models."""
        return next(iter(self.headline.values()))


class MaterialAccuracy(BaseModel):
    pieces: int
    map50: float
    map50_95: float
    precision: float
    recall: float


class BoxAccuracy(MaterialAccuracy, Measured):
    """Precision and recall are at the model's working threshold, with IoU 0.5 and the right material."""

    photos: int
    by_material: dict[str, MaterialAccuracy]

    @property
    def headline(self) -> dict[str, float]:
        return {"mAP50-95": self.map50_95, "recall": self.recall}

    @property
    def figures(self) -> dict[str, float]:
        return {"mAP50": self.map50, "mAP50-95": self.map50_95, "precision": self.precision, "recall": self.recall}


class MaskAccuracy(Measured):
    """Over all the pixels of all the photos, with the background as one class."""

    photos: int
    miou: float
    iou_by_class: dict[str, float]

    @property
    def headline(self) -> dict[str, float]:
        return {"mIoU": self.miou}

    @property
    def figures(self) -> dict[str, float]:
        return self.headline


Accuracy = BoxAccuracy | MaskAccuracy
