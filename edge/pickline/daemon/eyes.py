"""Loads a line's networks."""

import logging
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from pickline.arrays import Size
from pickline.belt.strips import Strips
from pickline.daemon.config import Config
from pickline.errors import PicklineError
from pickline.sorting.classifier import Classifier
from pickline.sorting.outliner import Outliner
from pickline.vision.card import Card
from pickline.vision.model import shipped_names
from pickline.vision.predictor import Predictor
from pickline.vision.runner import Runner
from pickline.vision.runtime import ON_GPU, default_threads, model_for

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Eyes:
    """A line's networks."""

    detector: Predictor
    outliner: Outliner | None
    description: str
    classifier: Classifier | None = None
    strips: Strips | None = None
    """None where the detector takes the window whole."""


def load_eyes(config: Config) -> Eyes:
    """The networks are compiled and warm."""
    eyes, networks = unprepared(config)
    # Two engines that are built at once would each time their layers on a busy GPU.
    with ThreadPoolExecutor(1 if networks[0][0].runtime in ON_GPU else 2) as pool:
        list(pool.map(Runner.prepare, *zip(*networks, strict=True)))
    return eyes


def unprepared(config: Config) -> tuple[Eyes, list[tuple[Runner, Size]]]:
    """With each network and the size of its pictures, the detector first."""
    detector = detector_of(config)
    card, size = detector.card, detector.card.size_for_window(config.belt.length_mm, config.belt.width_mm)
    on_gpu, threads = detector.runtime in ON_GPU, "1 thread" if detector.threads == 1 else f"{detector.threads} threads"
    # A GPU takes about as long for a strip as for the window.
    strips = None if on_gpu or card.input_size else Strips.of(size)
    networks = [(detector, (strips.columns, size[1]) if strips else size)]
    outliner, classifier = None, classifier_of(config, card)
    if segmenter := _segmenter_of(config):
        outliner = Outliner(segmenter, card.materials, config.belt.length_mm / size[0], None if on_gpu else size)
        networks.append((segmenter, outliner.size))
        _warn_of_gaps(config, card, outliner)
    networks += [(classifier.runner, classifier.size)] if classifier else []
    first = "{}, {}, {}x{} on {}".format(card.network, card.precision, *size, detector.runtime)
    names = [first if on_gpu else f"{first} with {threads}", *(each.card.network for each, _ in networks[1:])]
    return Eyes(detector, outliner, ", and ".join(names), classifier, strips), networks


def detector_of(config: Config) -> Runner:
    settings = config.model
    model = model_for(settings.file, settings.runtime, settings.precision)
    # The decoder, the links and the console need cores too.
    detector = Runner(model, settings.runtime, settings.threads or default_threads(share=0.5))
    detector.require("detect", f"model.file, {settings.file},")
    return detector


def classifier_of(config: Config, detector: Card) -> Classifier | None:
    if not (settings := config.classifier):
        return None
    known = [name.casefold() for name in detector.materials]
    if odd := [name for name in settings.materials if name.casefold() not in known]:
        raise PicklineError(
            f"classifier.materials: the detector does not know {odd[0]}. It finds {', '.join(detector.materials)}.\n"
            "Name those of its materials whose pieces the classifier is to see."
        )
    # The shipped one has no INT8 form for a GPU, as that loses accuracy.
    runner = _beside_the_detector(config, settings.file, "fp16" if config.model.precision == "fp16" else None)
    runner.require("classify", f"classifier.file, {settings.file},")
    return Classifier(runner, settings.materials, detector.materials, settings.min_score)


def _segmenter_of(config: Config) -> Runner | None:
    """It serves only a recipe, so needs one."""
    if not ((name := config.model.segmenter_file) and any(config.all_recipes.values())):
        return None
    segmenter = _beside_the_detector(config, name, config.model.precision)
    segmenter.require("segment", f"model.segmenter, {name},")
    return segmenter


def _beside_the_detector(config: Config, name: str, precision: str | None) -> Runner:
    """Its pictures are too small to share between threads."""
    runtime, precision = config.model.runtime, precision if name in shipped_names() else None
    return Runner(model_for(name, runtime, precision), runtime, 1)


def _warn_of_gaps(config: Config, detector: Card, outliner: Outliner) -> None:
    found = set(map(str.casefold, detector.materials))
    named = [each for rules in config.all_recipes.values() for each in rules if each.casefold() in found]
    if unknown := sorted({each for each in named if not outliner.knows(each)}):
        log.warning("The segmenter does not know %s, so such pieces go by their boxes.", ", ".join(unknown))
