"""A model's measured accuracy."""

from pydantic import BaseModel


class Measured(BaseModel):
    """The accuracy of a model of any task, with the figures by which models are ranked."""

    @property
    def headline(self) -> dict[str, float]:
        """An export may lose little of any."""
        raise NotImplementedError

    @property
    def fitness(self) -> float:
        """What decides between models."""
        return next(iter(self.headline.values()))

    @property
    def merit(self) -> float:
        """What decides between checkpoints."""
        return self.fitness


class MaterialAccuracy(BaseModel):
    """A detector's accuracy on the pieces of one material."""

    pieces: int
    map50: float
    map50_95: float
    precision: float
    recall: float


class BoxAccuracy(MaterialAccuracy, Measured):
    """A detector's accuracy. Precision and recall are at its threshold, with IoU 0.5 and the right material."""

    photos: int
    by_material: dict[str, MaterialAccuracy]
    of_masks: bool = False
    """Whether IoU is that of masks, and not of boxes."""

    @property
    def map_name(self) -> str:
        return "mask mAP" if self.of_masks else "mAP"

    @property
    def headline(self) -> dict[str, float]:
        return {f"{self.map_name}50-95": self.map50_95, "recall": self.recall}

    @property
    def figures(self) -> dict[str, float]:
        return {f"{self.map_name}50": self.map50, **self.headline, "precision": self.precision}


class MaskAccuracy(Measured):
    """A segmenter's accuracy, over all the pixels of all the photos, with the background as one class."""

    photos: int
    miou: float
    iou_by_class: dict[str, float]

    @property
    def headline(self) -> dict[str, float]:
        return {"mIoU": self.miou}

    @property
    def figures(self) -> dict[str, float]:
        return self.headline


class ClassAccuracy(BaseModel):
    """A classifier's accuracy on the pieces of one material."""

    pieces: int
    precision: float
    recall: float
    f1: float
    auc: float | None
    """None if there is no piece of another material."""


class NamingAccuracy(Measured):
    """A classifier's accuracy. Each piece gets its likeliest name, except in `unknown` and `accuracy_when_sure`."""

    photos: int
    pieces: int
    accuracy: float
    interval: tuple[float, float]
    """Wilson's, at 95%."""
    unknown: float
    """The share whose best score is under the model's threshold."""
    accuracy_when_sure: float
    calibration_error: float
    """The mean gap between the scores and the share that is right, in ten bins."""
    log_loss: float
    by_material: dict[str, ClassAccuracy]

    @property
    def headline(self) -> dict[str, float]:
        return {"accuracy": self.accuracy}

    @property
    def merit(self) -> float:
        return -self.log_loss

    @property
    def figures(self) -> dict[str, float]:
        return self.headline | {"log loss": self.log_loss}


Accuracy = BoxAccuracy | MaskAccuracy | NamingAccuracy
