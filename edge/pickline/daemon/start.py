"""Builds a daemon from its config. All that can be wrong is found here, before anything moves."""

import gc
import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import cast

import cv2

from pickline.arrays import Size
from pickline.belt.knock import KnockWatch
from pickline.belt.window import Window
from pickline.camera.frame import Source
from pickline.daemon.audience import Audience
from pickline.daemon.config import BeltConfig, Config, EjectorConfig
from pickline.daemon.controls import Controls
from pickline.daemon.daemon import Daemon, RecordingClock
from pickline.daemon.dispatch import Dispatcher
from pickline.daemon.equipment import counts_the_encoder, pickers_of, recipes_of
from pickline.daemon.events import Events, Listener
from pickline.daemon.eyes import load_eyes
from pickline.daemon.lap import Lap, no_lap
from pickline.daemon.line import Line
from pickline.daemon.swapper import Swapper, with_detector
from pickline.daemon.switchboard import Switchboard, claim
from pickline.errors import PicklineError
from pickline.sorting.planner import Planner
from pickline.vision.lens import Lens
from pickline_bridge.connect import open_encoder, open_link
from pickline_bridge.link import Encoder, Link

log = logging.getLogger(__name__)


@contextmanager
def start(
    config: Config, source: Source, listeners: Sequence[Listener] = (), lap: Lap = no_lap, file: Path | None = None
) -> Iterator[Daemon]:
    """The caller opens and closes the source. Links and listeners are closed on the way out. `file` is the config's."""
    cv2.setNumThreads(1)  # the pictures are so small that waking OpenCV's workers costs more than it saves
    window, pickers = window_of(config.belt, source.size, config.camera.lens), pickers_of(config)
    clock = time.monotonic if source.live else RecordingClock()
    with ExitStack() as stack:
        board = stack.enter_context(closing(Switchboard(config.state_dir)))
        if config.state_dir and not stack.enter_context(claim(config.state_dir)):
            raise PicklineError(f"This line is running already: another pickline uses {config.state_dir}.")
        if taught := board.model_file(board.read()):
            log.info("Using %s in place of model.file, as `pickline model` chose", taught)
        eyes = load_eyes(with_detector(config, taught))
        recipes = recipes_of(config, eyes.materials)
        links, encoder = _open_links(stack, config)
        audience = Audience(stack, config, file, source.live)
        events = stack.enter_context(
            closing(Events([*listeners, *audience.listeners], not source.live, audience.journal))
        )
        controls = Controls(board, config.armed, recipes, audience.requests, events)
        line = Line(config, window, eyes, pickers, controls.recipe, lap)
        line.reviewer = audience.reviewer
        dispatcher = Dispatcher(Planner(pickers, controls.recipe), links, events, clock, lap)
        swapper, knock = stack.enter_context(closing(Swapper(config, taught))), KnockWatch(window, config.state_dir)
        # Otherwise a full collection walks every imported module in the middle of a look.
        gc.freeze()
        stack.callback(gc.unfreeze)
        arming = controls.problem or ("armed" if controls.armed else "disarmed (--arm arms the pickers)")
        log.info("%s is ready: %s; %s", config.name, eyes.description, arming if pickers else "no picker")
        yield Daemon(
            source,
            encoder,
            line,
            dispatcher,
            controls,
            events,
            clock,
            swapper,
            knock,
            audience.console,
            audience.checks,
        )
    if audience.journal and audience.journal.problem:
        events.loss = f"The journal's last records were lost. {audience.journal.problem}"


def window_of(belt: BeltConfig, picture: Size, lens: Sequence[float] | None = None) -> Window:
    for index, (x, y) in enumerate(belt.corners_px):
        if not (0 <= x <= picture[0] and 0 <= y <= picture[1]):
            raise PicklineError(
                f"belt.corners_px[{index}] is ({x:g}, {y:g}), outside the camera's {picture[0]}x{picture[1]} picture.\n"
                "Run `pickline calibrate` to set the corners again."
            )
    return Window(belt.corners_px, belt.length_mm, belt.width_mm, picture, Lens(*lens) if lens else None)


def _open_links(stack: ExitStack, config: Config) -> tuple[dict[str, Link], Encoder | None]:
    links, encoder = dict[str, Link](), None
    for picker in config.picker:
        lanes = picker.lanes if isinstance(picker, EjectorConfig) else 0
        links[picker.name] = stack.enter_context(closing(open_link(picker.address, config.name, picker.name, lanes)))
        # A serial port opens only once.
        if picker.address.scheme == "serial" and counts_the_encoder(picker, config):
            encoder = cast(Encoder, links[picker.name])
    if config.encoder and not encoder:
        encoder = stack.enter_context(closing(open_encoder(config.encoder.address, config.encoder.bits)))
    return links, encoder
