"""Builds a daemon from its config. All that can be wrong is found here, before anything moves."""

import gc
import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import cv2

from pickline.arrays import Size
from pickline.belt.window import Window
from pickline.camera.frame import Source
from pickline.camera.lens import Lens
from pickline.config.belt import BeltConfig
from pickline.config.operator_state import OperatorState
from pickline.config.running import LineLock
from pickline.config.schema import Config
from pickline.daemon.controls import Controls
from pickline.daemon.daemon import Daemon, RecordingClock
from pickline.daemon.dispatch import Clock, Dispatcher
from pickline.daemon.line import Line
from pickline.daemon.links import open_opcua_status, open_picker
from pickline.daemon.look_worker import LookWorker
from pickline.daemon.sinks import EventSinks
from pickline.errors import PicklineError
from pickline.events.bus import EventBus, Listener
from pickline.planning.equipment import pickers_of
from pickline.planning.planner import Planner
from pickline.reloading import Loaded, Reloader
from pickline.timing import StageTimer, no_timer
from pickline_bridge.connect import open_encoder, open_run_signal
from pickline_bridge.link import Encoder, RunSignal

log = logging.getLogger(__name__)


@contextmanager
def start(
    config: Config,
    source: Source,
    listeners: Sequence[Listener] = (),
    timer: StageTimer = no_timer,
    file: Path | None = None,
    console: bool = False,
) -> Iterator[Daemon]:
    """The caller opens and closes the source. Links and listeners are closed on the way out.

    `file` is the config's. With `console`, a recording has a console too.
    """
    cv2.setNumThreads(1)  # the pictures are so small that waking OpenCV's workers costs more than it saves
    window = window_of(config.belt, source.size, config.camera.lens)
    pickers = pickers_of(config)
    clock = clock_of(source)
    with ExitStack() as stack:
        state = stack.enter_context(closing(OperatorState(config.state_dir)))
        lock = stack.enter_context(closing(LineLock(config)))
        chosen = state.model_file(state.read())
        if chosen:
            log.info("Using %s in place of model.file, as `pickline model` chose", chosen)
            config = config.with_detector(chosen)
        loaded = Loaded.of(config)
        links = {each.name: stack.enter_context(closing(open_picker(each, config))) for each in config.picker}
        encoder = _open_encoder(stack, config)
        run_signal = _open_run_signal(stack, config)
        listeners = [*listeners, *open_opcua_status(stack, config)]
        sinks = EventSinks(stack, config)
        if source.live or console:
            sinks.open_console(window, file, source.live)
        events = stack.enter_context(closing(EventBus([*listeners, *sinks.listeners], not source.live, sinks.journal)))
        controls = Controls(state, lock, config.armed, loaded.recipes, sinks.requests, events)
        worker = stack.enter_context(closing(LookWorker(threaded=source.live and bool(pickers))))
        line = Line(config, window, loaded.models, controls.pickable, worker, timer)
        line.reviewer = sinks.reviewer
        dispatcher = Dispatcher(Planner(pickers, controls.recipe), links, events, clock, timer, config.picker)
        reloader = stack.enter_context(closing(Reloader(loaded, file, chosen)))
        # Otherwise a full collection walks every imported module in the middle of a look.
        gc.freeze()
        stack.callback(gc.unfreeze)
        arming = controls.problem or ("armed" if controls.armed else "disarmed (--arm arms the pickers)")
        log.info("%s is ready: %s; %s", config.name, loaded.models.description, arming if pickers else "no picker")
        yield Daemon(
            source=source,
            encoder=encoder,
            run_signal=run_signal,
            line=line,
            dispatcher=dispatcher,
            controls=controls,
            events=events,
            clock=clock,
            reloader=reloader,
            console=sinks.console,
            checks=sinks.checks,
        )
    if sinks.journal and sinks.journal.problem:
        events.loss = f"The journal's last records were lost. {sinks.journal.problem}"


def clock_of(source: Source) -> Clock:
    return time.monotonic if source.live else RecordingClock()


def window_of(belt: BeltConfig, picture: Size, lens: Sequence[float] | None = None) -> Window:
    for index, (x, y) in enumerate(belt.corners_px):
        if not (0 <= x <= picture[0] and 0 <= y <= picture[1]):
            raise PicklineError(
                f"belt.corners_px[{index}] is ({x:g}, {y:g}), outside the camera's {picture[0]}x{picture[1]} picture.\n"
                "Run `pickline calibrate` to set the corners again."
            )
    return Window(belt.corners_px, belt.length_mm, belt.width_mm, picture, Lens(*lens) if lens else None)


def _open_encoder(stack: ExitStack, config: Config) -> Encoder | None:
    if not config.encoder:
        return None
    return stack.enter_context(closing(open_encoder(config.encoder.address, config.encoder.bits)))


def _open_run_signal(stack: ExitStack, config: Config) -> RunSignal | None:
    address = config.belt.run_signal_address
    return stack.enter_context(closing(open_run_signal(address))) if address else None
