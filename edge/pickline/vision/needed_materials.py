"""The materials without which a line does not start."""

from pickline.config.schema import Config
from pickline.materials import Spellings
from pickline.vision.card import UNKNOWN
from pickline.vision.model import Model


def materials_in(config: Config) -> list[str]:
    """Those that the config names. The line starts only if it knows them all."""
    names = [*config.materials, *(name for rules in config.all_recipes.values() for name in rules)]
    return [name for name in names if name != "*"]


def needed_from_examples(config: Config) -> list[str]:
    """Those that the config names, and that none of the line's networks knows."""
    names = materials_in(config)
    if not names:
        return []
    networks = [config.model.file, config.model.embedder]
    if config.classifier:
        names += config.classifier.materials
        networks.append(config.classifier.file)
    known = Spellings([UNKNOWN, *(name for network in networks for name in Model.load(network).card.materials)])
    return [name for name in names if name not in known]
