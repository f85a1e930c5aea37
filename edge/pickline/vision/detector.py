"""A model on a runtime: pictures in, detections out."""

import functools

import cv2
import numpy as np

from pickline.arrays import Floats, Image, Size
from pickline.vision.detections import Detections, from_anchors, from_rows
from pickline.vision.geometry import pad, padded, resize
from pickline.vision.model import Model
from pickline.vision.runtime import choose, compile_for, default_threads


def input_tensor(model: Model, image: Image) -> Image:
    """The picture, already at the model's scale, as the model's input."""
    image = pad(image, model.card.input_size or padded((image.shape[1], image.shape[0])))
    return image[np.newaxis] if model.takes_pixels else cv2.dnn.blobFromImage(image, 1 / 255, swapRB=True)


class Detector:
    def __init__(self, model: Model, runtime: str | None = None, threads: int | None = None) -> None:
        self.model, self.card = model, model.card
        self.runtime, self.threads = choose(runtime), threads or default_threads()
        self._network = functools.lru_cache(4)(lambda shape: compile_for(model, shape, self.runtime, self.threads))

    def detect_photo(self, image: Image, min_score: float | None = None) -> Detections:
        """Boxes are in the photo's own pixels."""
        full = image.shape[1], image.shape[0]
        size = self.card.size_for_photo(full)
        return self.decode(self.run(resize(image, size)), min_score).rescaled(size, full)

    def prepare(self, size: Size) -> None:
        """Compiles and warms the network for pictures of this size, so that the first look is not slow."""
        self.run(np.zeros((size[1], size[0], 3), np.uint8))

    def run(self, image: Image) -> Floats:
        tensor = input_tensor(self.model, image)
        output: Floats = self._network(tensor.shape)(tensor)[0]
        return output

    def decode(self, output: Floats, min_score: float | None = None) -> Detections:
        min_score = self.card.min_score if min_score is None else min_score
        if self.model.gives_rows:
            return from_rows(output, min_score, len(self.card.materials))
        return from_anchors(output, min_score)
