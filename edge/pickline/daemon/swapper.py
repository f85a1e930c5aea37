"""Loads another model while the line goes on with the one that it has."""

import logging
from concurrent.futures import Future, ThreadPoolExecutor

from pickline.daemon.config import Config
from pickline.daemon.equipment import recipes_of
from pickline.daemon.eyes import Eyes, load_eyes, unprepared
from pickline.daemon.switchboard import chosen_model
from pickline.vision.runner import Runner

log = logging.getLogger(__name__)


def with_detector(config: Config, file: str | None) -> Config:
    """A taught model keeps the line's segmenter."""
    if file is None:
        return config
    segmenter = config.model.segmenter or ("segmenter" if config.model.file == "detector" else None)
    return config.with_model(file=file, precision=None, min_score=None, segmenter=segmenter)


def as_switched(config: Config) -> Config:
    """With the model that `pickline model` last chose for the line, which has its state_dir."""
    return with_detector(config, chosen_model(str(config.state_dir)))


def checked_detector(config: Config, file: str | None) -> Runner:
    """Not compiled, but known to find what the recipes name."""
    eyes, ((detector, _), *_) = unprepared(with_detector(config, file))
    recipes_of(config, eyes.materials)
    return detector


class Swapper:
    def __init__(self, config: Config, file: str | None) -> None:
        """`file` is the one in use, or None for the config's."""
        self._config, self._wanted = config, file
        self._loading: Future[Eyes] | None = None
        self._pool = ThreadPoolExecutor(1, "model")
        self.problem: str | None = None

    def ready(self, wanted: str | None) -> Eyes | None:
        """The wanted model, once, when it has been loaded."""
        if wanted != self._wanted:
            self._wanted, self._loading, self.problem = wanted, self._pool.submit(self._load, wanted), None
        if not (self._loading and self._loading.done()):
            return None
        loaded, self._loading = self._loading, None
        if error := loaded.exception():
            self.problem = f"The new model was refused, and the old one goes on. {' '.join(str(error).split())}"
            return None
        log.info("Now using %s", loaded.result().description)
        return loaded.result()

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)

    def _load(self, file: str | None) -> Eyes:
        eyes = load_eyes(with_detector(self._config, file))
        recipes_of(self._config, eyes.materials)
        return eyes
