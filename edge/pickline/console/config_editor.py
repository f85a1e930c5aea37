"""Changes to the line's config file, refused in an operator's words if the line could not run with them."""

import hashlib
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError
from pydantic_core import to_json

from pickline.config.belt import BeltConfig
from pickline.config.file import Changes, changed_config, outdated_by, read_config, rewrite_config
from pickline.config.pickers import EjectorConfig
from pickline.config.recipes import KeepConfig, TakeConfig
from pickline.config.schema import Config
from pickline.console.messages import ConsoleSetup
from pickline.errors import PicklineError
from pickline.materials import Spellings
from pickline.planning.equipment import pickers_of
from pickline.planning.recipe import OTHERS
from pickline.planning.recipe_book import recipes_of
from pickline.vision.input_size import window_size
from pickline.vision.model import Model
from pickline.vision.needed_materials import materials_in

WINDOW_FAULTS = {
    "corners_px": "Mark four corners that go round the window in order, without crossing. It must not be tiny.",
    "width_mm": "The width must be from 50 to 4,000 mm.",
    "length_mm": "The length must be from 50 to 4,000 mm.",
}


class ChangedMeanwhileError(PicklineError):
    """The file is no longer as it was when the page read it."""


class WindowChange(BaseModel, extra="forbid", allow_inf_nan=False):
    """A new window."""

    corners_px: list[tuple[float, float]]
    width_mm: float
    length_mm: float
    revision: str | None = None
    """That of the window which this replaces. If the file now has another, nothing is saved."""


class RuleChange(BaseModel, extra="forbid", allow_inf_nan=False):
    """What one recipe is to do with one material. With neither `bin` nor `keep`, it is taken out of the recipe."""

    recipe: str
    material: str
    bin: int | None = None
    keep: bool = False
    value: float = 1
    kg_per_m2: float | None = None
    revision: str | None = Field(None, description="That of the recipes which were read.")


def revision_of(part: Any) -> str:
    """Differs whenever that part of a config does."""
    return hashlib.sha256(to_json(part)).hexdigest()[:16]


class ConfigEditor:
    """The console's way to the config file. Any thread may use it."""

    def __init__(self, setup: ConsoleSetup) -> None:
        self._setup = setup
        self._source = setup.config.camera.source
        self._lock = threading.Lock()

    def on_disk(self) -> Config:
        """The running line's own, if it has no file."""
        return read_config(self._setup.file, self._source) if self._setup.file else self._setup.config

    def set_window(self, window: WindowChange) -> None:
        keys = window.model_dump(mode="json", exclude={"revision"})
        with self._lock:
            config = self.on_disk()
            _require_revision(window.revision, config.belt, "window")
            self._check_window(config.belt.model_dump() | keys)
            changes: Changes = {("belt", key): value for key, value in keys.items()}
            changes |= outdated_by(config, changes)
            self._check_start(changed_config(self._file(), changes, self._source))
            rewrite_config(self._file(), changes, self._source)

    def set_rule(self, change: RuleChange, materials: Sequence[str]) -> None:
        """`materials` are all that the line can name."""
        with self._lock:
            config = self.on_disk()
            _require_revision(change.revision, config.all_recipes, "recipes")
            if change.recipe not in config.all_recipes:
                raise PicklineError(f"The line has no recipe named {change.recipe}.")
            rules = config.all_recipes[change.recipe]
            material = Spellings([*rules, *materials]).of(change.material)
            if material not in (*rules, *materials, OTHERS):
                raise PicklineError(f"The line does not know {material}. Name some pieces of it under Teach first.")
            way = ("recipes", change.recipe) if change.recipe in config.recipes else ("recipe",)
            changes: Changes = {(*way, material): _rule_keys(change, rules.get(material))}
            changed = changed_config(self._file(), changes, self._source)
            _check_recipes(changed, change, self._with_those_at_start(materials))
            rewrite_config(self._file(), changes, self._source)

    def _file(self) -> Path:
        if self._setup.file is None:
            raise PicklineError("This line was started without a config file, so nothing can be saved in one.")
        return self._setup.file

    def _with_those_at_start(self, materials: Sequence[str]) -> list[str]:
        """With a classifier, the line also gives names that its status does not list. It has started with those."""
        return list(Spellings([*materials, *materials_in(self._setup.config)]).names)

    def _check_window(self, keys: dict[str, Any]) -> None:
        try:
            belt = BeltConfig.model_validate(keys)
        except ValidationError as error:
            raise PicklineError(WINDOW_FAULTS[str(error.errors()[0]["loc"][0])]) from None
        width, height = self._setup.picture_size
        for number, (x, y) in enumerate(belt.corners_px, 1):
            if not (0 <= x <= width and 0 <= y <= height):
                raise PicklineError(f"Corner {number} lies outside the camera's picture. Move it into the picture.")

    def _check_start(self, config: Config) -> None:
        try:
            pickers_of(config)
        except PicklineError:
            raise PicklineError(
                "With a window of this length, pieces would be past a picker before it could act, so the line would "
                "not start. Check the length, which is in millimetres."
            ) from None
        if config.belt.min_piece_mm is None:
            return
        card = Model.load(self._setup.config.model.file).card
        try:
            window_size(config.belt, card)
        except PicklineError:
            raise PicklineError(
                "This window is too large for the smallest pieces that the line is set to find, so the line would not "
                "start. Make it smaller."
            ) from None


def _require_revision(given: str | None, part: Any, what: str) -> None:
    if given not in (None, revision_of(part)):
        raise ChangedMeanwhileError(
            f"Someone else has changed the {what} meanwhile, so nothing was saved. The page now shows their change."
        )


def _rule_keys(change: RuleChange, before: TakeConfig | KeepConfig | None) -> dict[str, Any] | None:
    """A least score, which the console does not set, stays as it was."""
    least_score = {"min_score": before.min_score} if before and before.min_score else {}
    if change.keep:
        return {"keep": True, **least_score}
    if change.bin is None:
        return None
    if not 0 <= change.bin <= 65535:
        raise PicklineError("A bin's number must be from 0 to 65,535.")
    if not 0 < change.value <= 1e9:
        raise PicklineError("The value of a piece must be over 0, and a billion at most.")
    if change.kg_per_m2 is not None and not 0 < change.kg_per_m2 <= 5000:
        raise PicklineError("The weight must be over 0 and at most 5,000 kg for a square metre, or be left empty.")
    keys = change.model_dump(include={"bin", "value", "kg_per_m2"}, exclude_defaults=True)
    return keys | least_score


def _check_recipes(config: Config, change: RuleChange, materials: Sequence[str]) -> None:
    try:
        recipes_of(config, materials)
        pickers_of(config)
    except PicklineError as error:
        raise PicklineError(f"The line could not run with that. {_cause(config, change) or error}") from None


def _cause(config: Config, change: RuleChange) -> str | None:
    """The usual reasons for which a recipe is refused, without the config's keys."""
    rules = config.all_recipes.get(change.recipe, {})
    bins = {rule.bin for rule in rules.values() if isinstance(rule, TakeConfig)}
    if len(bins) > 1 and any(isinstance(each, EjectorConfig) and each.bin is None for each in config.picker):
        return "Its ejector throws into one bin, so give all materials the same bin."
    if any(isinstance(rule, KeepConfig) for rule in rules.values()) and OTHERS not in rules:
        return 'A recipe that keeps a material on the belt needs a bin for "all other pieces".'
    if change.bin is not None and not change.kg_per_m2 and any(each.payload_kg for each in config.picker):
        return "A picker can lift only so much, so give the material's weight."
    if not any(config.all_recipes.values()):
        return "It is set to start armed, so a recipe must take at least one material."
    return None
