"""Loads a line's networks."""

import logging
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from pickline.arrays import Size
from pickline.daemon.config import Config
from pickline.sorting.outliner import Outliner
from pickline.vision.model import shipped_names
from pickline.vision.predictor import Predictor
from pickline.vision.runner import Runner
from pickline.vision.runtime import ON_GPU, model_for

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Eyes:
    detector: Predictor
    outliner: Outliner | None
    description: str


def load_eyes(config: Config) -> Eyes:
    """Both networks are compiled and warm."""
    eyes, networks = unprepared(config)
    # Two engines that are built at once would each time their layers on a busy GPU.
    with ThreadPoolExecutor(1 if networks[0][0].runtime in ON_GPU else 2) as pool:
        list(pool.map(Runner.prepare, *zip(*networks, strict=True)))
    return eyes


def unprepared(config: Config) -> tuple[Eyes, list[tuple[Runner, Size]]]:
    """With each network and the size of its pictures. The segmenter serves only a recipe, so needs one."""
    settings, belt = config.model, config.belt
    detector = Runner(
        model_for(settings.file, settings.runtime, settings.precision), settings.runtime, settings.threads
    )
    detector.require("detect", f"model.file, {settings.file},")
    card, size = detector.card, detector.card.size_for_window(belt.length_mm, belt.width_mm)
    threads = "" if detector.runtime in ON_GPU else f" with {detector.threads} threads"
    description = "{}, {}, {}x{} on {}{}".format(card.network, card.precision, *size, detector.runtime, threads)
    if not ((name := settings.segmenter_file) and any(config.all_recipes.values())):
        return Eyes(detector, None, description), [(detector, size)]
    precision = settings.precision if name in shipped_names() else None
    # A tile is too small to share between threads.
    segmenter = Runner(model_for(name, settings.runtime, precision), settings.runtime, 1)
    segmenter.require("segment", f"model.segmenter, {name},")
    outliner, found = (
        Outliner(segmenter, card.materials, belt.length_mm / size[0]),
        set(map(str.casefold, card.materials)),
    )
    named = [each for rules in config.all_recipes.values() for each in rules if each.casefold() in found]
    if unknown := sorted({each for each in named if not outliner.knows(each)}):
        log.warning("The segmenter does not know %s, so such pieces go by their boxes.", ", ".join(unknown))
    eyes = Eyes(detector, outliner, f"{description}, and {segmenter.card.network}")
    return eyes, [(detector, size), (segmenter, (outliner.side, outliner.side))]
