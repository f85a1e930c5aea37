"""From a network's raw output to findings, the same for torch in training and for a runtime on the device."""

from abc import ABC, abstractmethod

import cv2
import numpy as np

from pickline.arrays import Floats, Image, Size
from pickline.errors import PicklineError
from pickline.geometry import PlaneWarp, resize, scaling, size_of
from pickline.vision.card import KINDS, UNKNOWN, Card
from pickline.vision.detections import Detections, from_anchors, from_rows
from pickline.vision.instances import Instance
from pickline.vision.prototypes import InstanceHead, Letterbox, PrototypeHead
from pickline.vision.tiles import in_tiles

CROWDED = "The picture holds more pieces than the model returns. Export it with more --candidates."
USUAL_LONGEST_PX = 256
"""The overlap of tiles, for a model that does not say how long its machines are."""


class Predictor(ABC):
    """A network that takes pictures, with the steps before and after it for each task."""

    card: Card
    gives_rows = False
    """True for an end-to-end detector's rows, False for a column for each anchor."""
    instance_head: InstanceHead = PrototypeHead()

    @abstractmethod
    def run(self, image: Image) -> Floats:
        """The output for a BGR picture that is at the model's scale already."""

    def run_photo(self, image: Image) -> tuple[Floats, Size]:
        """The output for a photo of any size, and the size at which the model saw it."""
        size = self.card.size_for_photo(size_of(image))
        return self.run(resize(image, size)), size

    def detect_photo(self, image: Image, min_score: float | None = None) -> Detections:
        """Boxes are in the photo's own pixels."""
        output, size = self.run_photo(image)
        if self.overflows(output):
            raise PicklineError(CROWDED)
        return self.decode(output, min_score).rescaled(size, size_of(image))

    def decode(self, output: Floats, min_score: float | None = None) -> Detections:
        if self.gives_rows:
            return from_rows(output, self._threshold(min_score), len(self.card.materials))
        return from_anchors(output, self._threshold(min_score))

    def overflows(self, output: Floats) -> bool:
        """Whether pieces may be missing, as even the last candidate passes the threshold."""
        return bool(self.card.candidates and output[4:, -1].max() >= self.card.min_score)

    def segment_photo(self, image: Image) -> Image:
        """For each of the photo's pixels, 0 for the background, or the material's number from 1."""
        logits, size = self.run_photo(image)
        return self.classes_in(logits, size, size_of(image))

    def classes_in(self, logits: Floats, size: Size, to: Size) -> Image:
        """A segmenter's coarse logits for a picture of `size`, as a map of classes of size `to`."""
        stride = self.card.input_for(size)[0] / logits.shape[2]
        enlarge = PlaneWarp.of(size_of(logits[0]), scaling(stride * to[0] / size[0], stride * to[1] / size[1]), to)
        best = enlarge(logits[0])
        classes = np.zeros(to[::-1], np.uint8)
        for number in range(1, len(logits)):
            plane = enlarge(logits[number])
            classes[plane > best] = number
            best = cv2.max(best, plane)
        return classes

    def instances_photo(self, image: Image, min_score: float | None = None) -> list[Instance]:
        """In the photo's own pixels. A model with a `zoom` takes a large photo in tiles. Any other sees it whole."""
        if self.card.zoom:
            return self._instances_in_tiles(image, self.card.zoom, self._threshold(min_score))
        output, size = self.run_photo(image)
        letterbox = Letterbox(size_of(image), size, self.card.input_for(size))
        return self.instance_head.instances(output, letterbox, self._threshold(min_score))

    def instances_in(self, image: Image, min_score: float) -> list[Instance]:
        """For a picture that is at the model's scale already."""
        return self.decode_instances(self.run(image), size_of(image), min_score)

    def decode_instances(self, output: Floats, size: Size, min_score: float) -> list[Instance]:
        """`size` is that of the picture which `run` was given."""
        return self.instance_head.instances(output, Letterbox(size, size, self.card.input_for(size)), min_score)

    def _instances_in_tiles(self, image: Image, zoom: float, min_score: float) -> list[Instance]:
        card = self.card
        seen = image if zoom == 1 else resize(image, card.size_for_photo(size_of(image)))
        longest_px = card.longest_px or USUAL_LONGEST_PX
        found = in_tiles(lambda tile: self.instances_in(tile, min_score), seen, longest_px, card.min_score)
        if zoom == 1:
            return found
        return list(filter(None, (each.zoomed(1 / zoom) for each in found)))

    def classify(self, image: Image) -> tuple[Floats, Floats]:
        """The probability of each material, and the features behind them. The picture is stretched to the input."""
        assert self.card.input_size
        output = self.run(resize(image, self.card.input_size)).copy()
        count = len(self.card.materials)
        return output[:count], output[count:]

    def name_of(self, probabilities: Floats, min_score: float | None = None) -> str:
        sure = probabilities.max() >= self._threshold(min_score)
        return self.card.materials[probabilities.argmax()] if sure else UNKNOWN

    def require(self, task: str, name: str) -> None:
        if self.card.task != task:
            raise PicklineError(f"{name} is {KINDS[self.card.task]}. Give {KINDS[task]}.")

    def _threshold(self, min_score: float | None) -> float:
        return self.card.min_score if min_score is None else min_score
