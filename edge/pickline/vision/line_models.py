"""Loads a line's networks."""

import logging
from dataclasses import dataclass
from typing import cast

from pickline.arrays import Size
from pickline.config.networks import ClassifierConfig
from pickline.config.schema import Config
from pickline.errors import PicklineError
from pickline.materials import Spellings
from pickline.models import shipped_names
from pickline.vision.card import Card
from pickline.vision.examples import load_namer
from pickline.vision.input_size import min_piece_mm, window_size
from pickline.vision.instance_detector import InstanceDetector, InstanceOutliner
from pickline.vision.naming import Namer, materials_of
from pickline.vision.outliner import Outliner, ShapeSource
from pickline.vision.predictor import Predictor
from pickline.vision.runner import Runner
from pickline.vision.runtimes.selection import ON_GPU, default_threads, model_for

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Models:
    """A line's networks."""

    detector: Predictor
    outliner: ShapeSource | None
    description: str
    size: Size
    """Of the window's picture, in pixels: along the belt, and across it."""
    min_piece_mm: float | None = None
    """The smallest piece that matters. None where every piece that the detector finds does."""
    namers: tuple[Namer, ...] = ()
    """They apply in this order, each to a piece whose present name it renames."""
    set_min_score: float | None = None
    """The config's threshold for the detector, in place of its own."""

    @property
    def materials(self) -> list[str]:
        """All that a piece can be called."""
        return materials_of(self.detector.card.materials, self.namers)


def load_models(config: Config) -> Models:
    """The networks are compiled and warm."""
    models, networks = unprepared(config)
    for network, size in networks:
        network.prepare(size)
    return models


def unprepared(config: Config) -> tuple[Models, list[tuple[Runner, Size]]]:
    """With each network and the size of its pictures, the detector first."""
    detector = detector_of(config)
    card = detector.card
    size = window_size(config.belt, card)
    on_gpu = detector.runtime in ON_GPU
    networks = [(detector, size)]
    finder: Predictor = detector
    outliner: ShapeSource | None = None
    if card.task == "instances":
        finder = InstanceDetector(detector, size)
        outliner = None if config.model.segmenter == "none" else InstanceOutliner()
    if segmenter := _segmenter_of(config, card):
        outliner = Outliner(segmenter, card.materials, config.belt.length_mm / size[0], None if on_gpu else size)
        networks.append((segmenter, outliner.size))
        _warn_of_gaps(config, card, segmenter.card)
    namers = namers_of(config, card)
    networks += [(cast(Runner, namer.network), namer.size) for namer in namers]
    description = _description(detector, size, [each.card for each, _ in networks[1:]])
    smallest_mm = min_piece_mm(config.belt, card)
    return Models(finder, outliner, description, size, smallest_mm, namers, config.model.min_score), networks


def detector_of(config: Config) -> Runner:
    settings = config.model
    model = model_for(settings.file, settings.runtime, settings.precision)
    # The decoder, the links and the console need cores too.
    detector = Runner(model, settings.runtime, settings.threads or default_threads(share=0.5))
    if model.card.task != "instances":
        detector.require("detect", f"model.file, {settings.file},")
    return detector


def embedder_of(config: Config) -> Runner:
    embedder = _naming_network(config, config.model.embedder)
    embedder.require("embed", f"model.embedder, {config.model.embedder},")
    return embedder


def namers_of(config: Config, detector: Card) -> tuple[Namer, ...]:
    """The embedder's if the detector is class-agnostic, and then the classifier's if the config has one."""
    namers = []
    if detector.class_agnostic:
        namers.append(load_namer(embedder_of(config), config.model.examples))
    elif config.model.examples:
        log.warning("%s is not used, as the detector names its pieces itself.", config.model.examples)
    if config.classifier:
        namers.append(_classifier_of(config, config.classifier, materials_of(detector.materials, namers)))
    return tuple(namers)


def _classifier_of(config: Config, settings: ClassifierConfig, found: list[str]) -> Namer:
    known = Spellings(found)
    if odd := [name for name in settings.materials if name not in known]:
        raise PicklineError(
            f"classifier.materials: the detector does not know {odd[0]}. It finds {', '.join(found)}.\n"
            "Name those of its materials whose pieces the classifier is to see."
        )
    classifier = _naming_network(config, settings.file)
    classifier.require("classify", f"classifier.file, {settings.file},")
    return Namer(classifier, settings.materials, settings.min_score, spellings=found)


def _naming_network(config: Config, name: str) -> Runner:
    """The shipped ones have no INT8 form for a GPU, as that loses accuracy."""
    return _beside_the_detector(config, name, "fp16" if config.model.precision == "fp16" else None)


def _segmenter_of(config: Config, detector: Card) -> Runner | None:
    """It serves only a recipe, so needs one. The shipped one does not go with a plant's own detector of materials."""
    goes_with_shipped = config.model.file == "detector" or detector.class_agnostic
    name = config.model.segmenter or ("segmenter" if goes_with_shipped else "none")
    if name == "none" or not any(config.all_recipes.values()):
        return None
    segmenter = _beside_the_detector(config, name, config.model.precision)
    segmenter.require("segment", f"model.segmenter, {name},")
    return segmenter


def _beside_the_detector(config: Config, name: str, precision: str | None) -> Runner:
    """Its pictures are too small to share between threads."""
    runtime = config.model.runtime
    precision = precision if name in shipped_names() else None
    return Runner(model_for(name, runtime, precision), runtime, 1)


def _description(detector: Runner, size: Size, others: list[Card]) -> str:
    first = f"{detector.card.network}, {detector.card.precision}, {size[0]}x{size[1]} on {detector.runtime}"
    if detector.runtime not in ON_GPU:
        first += " with 1 thread" if detector.threads == 1 else f" with {detector.threads} threads"
    return ", and ".join([first, *(card.network for card in others)])


def _warn_of_gaps(config: Config, detector: Card, segmenter: Card) -> None:
    if segmenter.class_agnostic:
        return
    if detector.class_agnostic:
        log.warning(
            "model.segmenter outlines only its own materials, which this detector does not tell, so pieces go by "
            "their boxes. Take the key out of the config: the shipped segmenter outlines any piece."
        )
    detected = Spellings(detector.materials)
    outlined = Spellings(segmenter.materials)
    in_recipes = {material for rules in config.all_recipes.values() for material in rules}
    if named := sorted(material for material in in_recipes if material in detected and material not in outlined):
        log.warning("The segmenter does not know %s, so such pieces go by their boxes.", ", ".join(named))
