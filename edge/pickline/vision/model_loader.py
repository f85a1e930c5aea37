"""Loads another model while the line goes on with the one that it has."""

import logging
from concurrent.futures import Future, ThreadPoolExecutor

from pickline.config.schema import Config
from pickline.planning.recipe_book import recipes_of
from pickline.vision.line_models import Models, load_models, unprepared
from pickline.vision.runner import Runner

log = logging.getLogger(__name__)


def checked_detector(config: Config, file: str | None) -> Runner:
    """Not compiled, but known to find what the recipes name."""
    models, ((detector, _), *_) = unprepared(config.with_detector(file))
    recipes_of(config, models.materials)
    return detector


class ModelLoader:
    def __init__(self, config: Config, file: str | None) -> None:
        """`file` is the one in use, or None for the config's."""
        self._config, self._wanted = config, file
        self._loading: Future[Models] | None = None
        self._pool = ThreadPoolExecutor(1, "model")
        self.problem: str | None = None

    def ready(self, wanted: str | None) -> Models | None:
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

    def _load(self, file: str | None) -> Models:
        models = load_models(self._config.with_detector(file))
        recipes_of(self._config, models.materials)
        return models
