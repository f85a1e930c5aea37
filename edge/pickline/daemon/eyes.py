"""Loads a line's networks."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from pickline.daemon.config import Config
from pickline.errors import PicklineError
from pickline.sorting.outliner import Outliner
from pickline.vision.model import Model
from pickline.vision.predictor import Predictor
from pickline.vision.runner import Runner


@dataclass(frozen=True, slots=True)
class Eyes:
    detector: Predictor
    outliner: Outliner | None
    description: str


def load_eyes(config: Config) -> Eyes:
    """Both networks are compiled and warm. The segmenter serves only the recipe's materials, so needs a recipe."""
    settings, belt = config.model, config.belt
    detector = Runner(Model.load(settings.file), settings.runtime, settings.threads)
    detector.require("detect", f"model.file, {settings.file},")
    card, outliner = detector.card, None
    size = card.size_for_window(belt.length_mm, belt.width_mm)
    description = "{}, {}, {}x{} on {} with {} threads".format(
        card.network, card.precision, *size, detector.runtime, detector.threads
    )
    with ThreadPoolExecutor(1) as pool:
        ready = pool.submit(detector.prepare, size)
        if settings.segmenter_file and any(config.all_recipes.values()):
            # A tile is too small to share between threads.
            segmenter = Runner(Model.load(settings.segmenter_file), settings.runtime, 1)
            segmenter.require("segment", f"model.segmenter, {settings.segmenter_file},")
            outliner = Outliner(segmenter, card.materials, belt.length_mm / size[0])
            segmenter.prepare((outliner.side, outliner.side))
            description += f", and {segmenter.card.network}"
        ready.result()
    found = {name.casefold() for name in card.materials}
    named = [name for rules in config.all_recipes.values() for name in rules if name.casefold() in found]
    if outliner and (unknown := [name for name in named if not outliner.knows(name)]):
        raise PicklineError(f'model.segmenter does not know {unknown[0]}. Give one that does, or "none".')
    return Eyes(detector, outliner, description)
