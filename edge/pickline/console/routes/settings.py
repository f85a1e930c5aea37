"""What the console can change in the config file: the window, and the recipes' rules."""

from typing import Any

from fastapi import APIRouter

from pickline.console.config_editor import ConfigEditor, RuleChange, WindowChange, revision_of
from pickline.console.messages import ConsoleSetup
from pickline.console.relay import Relay
from pickline.console.review_editor import ReviewEditor
from pickline.console.routes.common import status_of
from pickline.materials import Spellings

WINDOW_KEYS = {"corners_px", "width_mm", "length_mm"}


def routes(setup: ConsoleSetup, relay: Relay, config_editor: ConfigEditor, review_editor: ReviewEditor) -> APIRouter:
    router = APIRouter(prefix="/api")

    def materials() -> list[str]:
        """One that has just been taught may not be in the status yet."""
        return list(Spellings([*status_of(relay)["known_materials"], *review_editor.taught_materials()]).names)

    @router.get("/corners")
    def corners() -> dict[str, Any]:
        """The window in the config file. `in_use` is false if the line has yet to be restarted with it."""
        belt = config_editor.on_disk().belt
        window = belt.model_dump(include=WINDOW_KEYS)
        in_use = window == setup.config.belt.model_dump(include=WINDOW_KEYS)
        return window | {"in_use": in_use, "revision": revision_of(belt)}

    @router.put("/corners", status_code=204)
    def set_corners(window: WindowChange) -> None:
        """Rewrites the config, unless the line could not start with it. It counts from the line's next start."""
        config_editor.set_window(window)

    @router.get("/recipes")
    def recipes() -> dict[str, Any]:
        """The recipes in the config file, and the materials that they may name."""
        on_disk = config_editor.on_disk().all_recipes
        in_use = status_of(relay)["recipe"]
        return {"recipes": on_disk, "in_use": in_use, "materials": materials(), "revision": revision_of(on_disk)}

    @router.put("/recipes/rule", status_code=204)
    def set_rule(change: RuleChange) -> None:
        """Rewrites one line of a recipe in the config. The running line follows the file."""
        config_editor.set_rule(change, materials())

    return router
