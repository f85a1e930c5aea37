"""From a network's raw output to findings, the same for torch in training and for a runtime on the device."""

from abc import ABC, abstractmethod

import cv2
import numpy as np

from pickline.arrays import Floats, Image, Size
from pickline.errors import PicklineError
from pickline.vision.card import Card
from pickline.vision.detections import Detections, from_anchors, from_rows
from pickline.vision.geometry import PlaneWarp, resize, scaling

CROWDED = "The picture holds more pieces than the model returns. Export it with more --candidates."


class Predictor(ABC):
    card: Card
    gives_rows = False
    """True for an end-to-end detector's rows, False for a column for each anchor."""

    @abstractmethod
    def run(self, image: Image) -> Floats:
        """The output for a BGR picture that is at the model's scale already."""

    def run_photo(self, image: Image) -> tuple[Floats, Size]:
        """The output for a photo of any size, and the size at which the model saw it."""
        size = self.card.size_for_photo((image.shape[1], image.shape[0]))
        return self.run(resize(image, size)), size

    def detect_photo(self, image: Image, min_score: float | None = None) -> Detections:
        """Boxes are in the photo's own pixels."""
        output, size = self.run_photo(image)
        if self.overflows(output):
            raise PicklineError(CROWDED)
        return self.decode(output, min_score).rescaled(size, (image.shape[1], image.shape[0]))

    def decode(self, output: Floats, min_score: float | None = None) -> Detections:
        min_score = self.card.min_score if min_score is None else min_score
        if self.gives_rows:
            return from_rows(output, min_score, len(self.card.materials))
        return from_anchors(output, min_score)

    def overflows(self, output: Floats) -> bool:
        """Whether pieces may be missing, as even the last candidate passes the threshold."""
        return bool(self.card.candidates and output[4:, -1].max() >= self.card.min_score)

    def segment_photo(self, image: Image) -> Image:
        """For each of the photo's pixels, 0 for the background, or the material's number from 1."""
        logits, size = self.run_photo(image)
        return self.classes_in(logits, size, (image.shape[1], image.shape[0]))

    def require(self, task: str, name: str) -> None:
        if self.card.task != task:
            raise PicklineError(f"{name} is a model to {self.card.task}. Give one to {task}.")

    def classes_in(self, logits: Floats, size: Size, to: Size) -> Image:
        """A segmenter's coarse logits for a picture of `size`, as a map of classes of size `to`."""
        stride = self.card.input_for(size)[0] / logits.shape[2]
        enlarge = PlaneWarp.of(logits.shape[:0:-1], scaling(stride * to[0] / size[0], stride * to[1] / size[1]), to)
        best, classes = enlarge(logits[0]), np.zeros(to[::-1], np.uint8)
        for number in range(1, len(logits)):
            plane = enlarge(logits[number])
            classes[plane > best] = number
            best = cv2.max(best, plane)
        return classes
