"""A model file on a runtime."""

import functools
from pathlib import Path

import cv2
import numpy as np

from pickline.arrays import Floats, Image, Size
from pickline.geometry import pad
from pickline.vision.model import Model
from pickline.vision.predictor import Predictor
from pickline.vision.runtimes.selection import call_on, choose, compile_for, default_threads


def input_tensor(model: Model, image: Image) -> Image:
    """The picture, already at the model's scale, as the model's input."""
    image = pad(image, model.card.input_for((image.shape[1], image.shape[0])))
    return image[np.newaxis] if model.takes_pixels else cv2.dnn.blobFromImage(image, 1 / 255, swapRB=True)


class Runner(Predictor):
    """A model on a runtime. It compiles the network for each input shape, and keeps the latest few."""

    def __init__(self, model: Model, runtime: str | None = None, threads: int | None = None) -> None:
        self.model = model
        self.card = model.card
        self.gives_rows = model.gives_rows
        self.instance_head = model.instance_head
        self.runtime = choose(runtime)
        self.threads = threads or default_threads()
        self.network_for = functools.lru_cache(4)(lambda shape: compile_for(model, shape, self.runtime, self.threads))

    def prepare(self, size: Size) -> None:
        """Compiles and warms the network for pictures of this size, so that the first look is not slow."""
        self.run(np.zeros((size[1], size[0], 3), np.uint8))

    def build_engine(self, size: Size, photos: Path | None) -> Path | None:
        """Builds the engine that is tuned to pictures of this size. None where the runtime has no engines."""
        if self.runtime != "tensorrt":
            return None
        shape = input_tensor(self.model, np.zeros((size[1], size[0], 3), np.uint8)).shape
        engine: Path = call_on(self.runtime, "ensure", self.model, shape, photos)
        return engine

    def run(self, image: Image) -> Floats:
        tensor = input_tensor(self.model, image)
        output: Floats = self.network_for(tensor.shape)(tensor)[0]
        return output
