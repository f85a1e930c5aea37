"""Follows what changes while a line runs: its detector, its taught examples and its config's recipes."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from pickline.config.effective import examples_file
from pickline.config.file import read_config
from pickline.config.schema import Config
from pickline.errors import PicklineError
from pickline.planning.equipment import pickers_of
from pickline.planning.recipe import Recipe
from pickline.planning.recipe_book import recipes_of
from pickline.vision.examples_watcher import ExamplesWatcher
from pickline.vision.line_models import Models, load_models

log = logging.getLogger(__name__)

EVERY_S = 0.2
RECIPE_SECTIONS = "recipe", "recipes", "materials"


@dataclass(frozen=True, slots=True)
class Loaded:
    """A config with its models and its recipes, which are known to go together."""

    config: Config
    models: Models
    recipes: dict[str, Recipe]

    @classmethod
    def of(cls, config: Config) -> "Loaded":
        """The networks are compiled, so this proves that the line can run them."""
        models = load_models(config)
        return cls(config, models, recipes_of(config, models.materials))


class Reloader:
    """A thread that loads each change, while the line goes on with what it has. A faulty change is left out."""

    def __init__(self, loaded: Loaded, config_file: Path | None, model_file: str | None) -> None:
        """`model_file` is the detector that `pickline model` chose, or None for the config's."""
        self.loaded = loaded
        """The newest. Any thread may read it."""
        self.wanted_model = model_file
        """Any thread may set it."""
        self.problems: dict[str, str | None] = dict.fromkeys(("model", "examples", "config"))
        self._tried_model = model_file
        self._config_file = config_file
        self._config_read: tuple[int, ...] | None = None
        """None at first, as the file may have been saved while the models loaded."""
        self._examples = self._watch_examples()
        self._closing = threading.Event()
        # Only a line with a state folder can be switched or taught.
        if loaded.config.state_dir:
            threading.Thread(target=self._serve, name="reloading", daemon=True).start()

    def close(self) -> None:
        """It does not wait, as a GPU's engine may take minutes to build."""
        self._closing.set()

    def poll(self) -> None:
        if self.wanted_model != self._tried_model:
            self._attempt("model", self._load_model, "The new model was refused, and the old one goes on.")
        self._attempt("examples", self._load_examples, "The examples cannot be read, so the old ones go on.")
        if self._config_revision() != self._config_read:
            self._attempt(
                "config",
                self._load_recipes,
                "The config has a mistake, so the line goes on with its old recipes.",
            )

    def _serve(self) -> None:
        while not self._closing.wait(EVERY_S):
            self.poll()

    def _attempt(self, source: str, load: Callable[[], None], refusal: str) -> None:
        try:
            load()
        except Exception as error:  # whatever goes wrong, the line must go on, and the operator must hear of it
            log.debug("Reloading failed", exc_info=not isinstance(error, PicklineError))
            self.problems[source] = f"{refusal} {' '.join(str(error).split())}"
        else:
            self.problems[source] = None

    def _load_model(self) -> None:
        self._tried_model = self.wanted_model
        self._load_all(self.loaded.config.with_detector(self._tried_model))
        log.info("Now using %s", self.loaded.models.description)

    def _load_all(self, config: Config) -> None:
        if config.state_dir and examples_file(config).exists():
            config = config.with_model(examples=str(examples_file(config)))
        self.loaded = Loaded.of(config)
        self._examples = self._watch_examples()

    def _load_examples(self) -> None:
        namer = self._examples and self._examples.poll()
        if namer:
            models = self.loaded.models
            self.loaded = replace(self.loaded, models=replace(models, namers=(namer, *models.namers[1:])))
            self._config_read = None  # the recipes may name a material that has only now been taught, or removed

    def _load_recipes(self) -> None:
        assert self._config_file
        self._config_read = self._config_revision()
        old = self.loaded.config
        written = read_config(self._config_file, old.camera.source)
        if all(getattr(written, name) == getattr(old, name) for name in RECIPE_SECTIONS):
            recipes_of(old, self.loaded.models.materials)
            return
        config = old.model_copy(update={name: getattr(written, name) for name in RECIPE_SECTIONS})
        pickers_of(config)
        if any(old.all_recipes.values()):
            self.loaded = Loaded(config, self.loaded.models, recipes_of(config, self.loaded.models.materials))
        else:
            self._load_all(config)  # a line that had no recipe has no segmenter yet

    def _watch_examples(self) -> ExamplesWatcher | None:
        config = self.loaded.config
        models = self.loaded.models
        if not (config.state_dir and models.namers and models.detector.card.class_agnostic):
            return None
        return ExamplesWatcher(models.namers[0], examples_file(config))

    def _config_revision(self) -> tuple[int, ...] | None:
        try:
            status = self._config_file and self._config_file.stat()
        except OSError:
            return None
        return (status.st_ino, status.st_mtime_ns, status.st_size) if status else None
