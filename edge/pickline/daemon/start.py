"""Builds a daemon from its config. All that can be wrong is found here, before anything moves."""

import gc
import logging
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager

import cv2

from pickline.arrays import Size
from pickline.belt.window import Window
from pickline.camera.frame import Source
from pickline.daemon.config import BeltConfig, Config
from pickline.daemon.daemon import Daemon, RecordingClock
from pickline.daemon.dispatch import Dispatcher
from pickline.daemon.events import Events, Listener
from pickline.daemon.eyes import load_eyes
from pickline.daemon.line import Lap, Line, no_lap
from pickline.errors import PicklineError
from pickline.sorting.orders import Arm
from pickline.sorting.piece import Want
from pickline.sorting.planner import Planner, notice_s
from pickline.vision.card import Card
from pickline_bridge.address import Address
from pickline_bridge.connect import open_link

log = logging.getLogger(__name__)


@contextmanager
def start(config: Config, source: Source, listeners: Sequence[Listener] = (), lap: Lap = no_lap) -> Iterator[Daemon]:
    """The caller opens and closes the source. Links and listeners are closed on the way out."""
    cv2.setNumThreads(1)  # the pictures are so small that waking OpenCV's workers costs more than it saves
    window, arms, eyes = window_of(config.belt, source.size), arms_of(config), load_eyes(config)
    recipe = recipe_of(config, eyes.detector.card)
    planner, line = Planner(arms, recipe), Line(config, window, eyes, arms, recipe, lap)
    clock = time.monotonic if source.live else RecordingClock()
    with ExitStack() as stack:
        links = {
            picker.name: stack.enter_context(closing(open_link(Address.parse(picker.url), config.name, picker.name)))
            for picker in config.picker
        }
        if config.feed_url:
            from pickline.daemon.feed import Feed

            listeners = [*listeners, stack.enter_context(closing(Feed(config.feed_url, config.name)))]
        events = stack.enter_context(closing(Events(listeners, patient=not source.live)))
        dispatcher = Dispatcher(planner, links, config.armed, events, clock, lap)
        # Otherwise a full collection walks every imported module in the middle of a look.
        gc.freeze()
        stack.callback(gc.unfreeze)
        pickers = "no picker" if not arms else "armed" if config.armed else "disarmed (--arm arms the pickers)"
        log.info("%s is ready: %s; %s", config.name, line.model, pickers)
        yield Daemon(source, line, dispatcher, events, clock)


def window_of(belt: BeltConfig, picture: Size) -> Window:
    for index, (x, y) in enumerate(belt.corners_px):
        if not (0 <= x <= picture[0] and 0 <= y <= picture[1]):
            raise PicklineError(
                f"belt.corners_px[{index}] is ({x:g}, {y:g}), outside the camera's {picture[0]}x{picture[1]} picture.\n"
                "Read the corners off a picture of that size."
            )
    return Window(belt.corners_px, belt.length_mm, belt.width_mm, picture)


def recipe_of(config: Config, card: Card) -> dict[str, Want]:
    """Keyed by the model's own spelling of each material."""
    spellings, recipe = {name.casefold(): name for name in card.materials}, {}
    for name, want in config.recipe.items():
        material = spellings.get(name.casefold())
        if material is None:
            raise PicklineError(
                f"recipe.{name}: the model does not know this material. It finds {', '.join(card.materials)}.\n"
                "Correct the name, take it out of the recipe, or set model.file to a model that knows it."
            )
        if material in recipe:
            raise PicklineError(f"recipe.{name}: {material} stands twice in the recipe. Keep one line for it.")
        if want.kg_per_m2 is None and any(picker.payload_kg for picker in config.picker):
            raise PicklineError(f"recipe.{name}.kg_per_m2 is missing. Give it, since a picker has a payload_kg.")
        recipe[material] = Want(want.bin, want.value, want.kg_per_m2)
    if config.armed and config.picker and not recipe:
        raise PicklineError("The line is armed, but has no [recipe]. Add one, with a line such as brick = { bin = 1 }.")
    return recipe


def arms_of(config: Config) -> list[Arm]:
    arms = [
        Arm(
            each.name,
            *each.reach_mm,
            each.cycle_s,
            each.lead_ms / 1000,
            each.max_opening_mm or math.inf,
            each.payload_kg or math.inf,
        )
        for each in config.picker
    ]
    for index, arm in enumerate(arms):
        delay_s = notice_s(arm) + config.camera.latency_ms / 1000
        known_mm = config.belt.length_mm / 2 + (config.belt.speed_mm_s or 0) * delay_s
        if arm.end_mm <= known_mm:
            raise PicklineError(
                f"picker[{index}].reach_mm ends at {arm.end_mm:g}, but a piece is at {known_mm:.0f} before the picker "
                "can act.\nreach_mm counts from the window's upstream edge. Check it and lead_ms, or move the picker."
            )
    return arms
