"""From a network's raw output to findings, the same for torch in training and for a runtime on the device."""

from abc import ABC, abstractmethod

import cv2
import numpy as np

from pickline.arrays import Floats, Image, Size
from pickline.errors import PicklineError
from pickline.geometry import PlaneWarp, resize, scaling
from pickline.vision.card import KINDS, UNKNOWN, Card
from pickline.vision.detections import Detections, from_anchors, from_rows
from pickline.vision.instances import Instance, from_prototypes
from pickline.vision.tiles import in_tiles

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

    def instances_photo(self, image: Image, min_score: float | None = None) -> list[Instance]:
        """In the photo's own pixels. A large photo is taken in tiles."""
        card, zoom = self.card, self.card.zoom or 1
        least = card.min_score if min_score is None else min_score
        seen = image if zoom == 1 else resize(image, card.size_for_photo((image.shape[1], image.shape[0])))
        found = in_tiles(lambda tile: self.instances_in(tile, least), seen, card.longest_px or 256, card.min_score)
        return found if zoom == 1 else [whole for each in found if (whole := each.zoomed(1 / zoom))]

    def instances_in(self, image: Image, min_score: float) -> list[Instance]:
        """For a picture that is at the model's scale already."""
        size = image.shape[1], image.shape[0]
        return list(from_prototypes(self.run(image), self.card.input_for(size), size, min_score))

    def classify(self, image: Image) -> tuple[Floats, Floats]:
        """The chance of each material, and the features behind them. The picture is stretched to the input."""
        assert self.card.input_size
        output, count = self.run(resize(image, self.card.input_size)).copy(), len(self.card.materials)
        return output[:count], output[count:]

    def name_of(self, probabilities: Floats, min_score: float | None = None) -> str:
        sure = probabilities.max() >= (self.card.min_score if min_score is None else min_score)
        return self.card.materials[probabilities.argmax()] if sure else UNKNOWN

    def require(self, task: str, name: str) -> None:
        if self.card.task != task:
            raise PicklineError(f"{name} is {KINDS[self.card.task]}. Give {KINDS[task]}.")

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
