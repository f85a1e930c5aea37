"""Commands that run a line."""

import logging
import signal
import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pickline.cli.common import (
    AsJson,
    ConfigFile,
    EventsFile,
    SourceOverride,
    event_writers,
    print_json,
    print_rows,
    progress,
    status_rows,
)
from pickline.errors import PicklineError
from pickline.files import same_file

if TYPE_CHECKING:
    from pickline.annotation.annotator import Annotator
    from pickline.camera.frame import Frame, Source
    from pickline.config.schema import Config

log = logging.getLogger(__name__)

LOG_EVERY_S = 10.0


def run(
    config: ConfigFile,
    source: SourceOverride = None,
    events: EventsFile = None,
    arm: Annotated[
        bool, typer.Option("--arm", help="Send picks from the start. Otherwise the line only counts until it is armed.")
    ] = False,
    video: Annotated[
        Path | None, typer.Option(help="Write an MP4 video with each piece outlined and named, when the line stops.")
    ] = None,
    console: Annotated[
        bool | None,
        typer.Option(
            help="Keep a recording's console up after its end, until Ctrl-C. --no-console serves no console at all. "
            "Default: keep it up if you typed the command at a terminal, with no picker, encoder, --video or --json."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Run a line: camera in, pick commands out.

    A recording runs at full speed, or in real time if the config has a picker or an encoder.

    Example: pickline run line.toml --events events.jsonl --arm
    """
    from pickline.camera.recording import Playback
    from pickline.cli.recording_console import keep_console_up, started_by_hand, with_a_state_folder
    from pickline.config.effective import effective_config
    from pickline.config.file import read_config
    from pickline.daemon.source import open_source
    from pickline.daemon.start import start
    from pickline.events.systemd import SystemdNotifier

    written = read_config(config, source)
    service = SystemdNotifier()
    with ExitStack() as stack:
        frames = stack.enter_context(closing(open_source(written.camera)))
        listeners = stack.enter_context(event_writers(events))
        if (written.picker or written.encoder) and not frames.live:
            frames = Playback(frames)
        line = effective_config(config, source, frames.live)
        line = line.model_copy(update={"armed": line.armed or arm})
        if console is False:
            line = line.model_copy(update={"console": line.console.model_copy(update={"enabled": False})})
        if console is None:
            console = started_by_hand() and not (frames.live or video or as_json)
        if console:
            line = stack.enter_context(with_a_state_folder(line, config))
        annotator = None
        if video:
            _refuse_to_overwrite(video, Path(line.camera.source), config, events)
            annotator = stack.enter_context(_annotating(line, frames, video))
            frames = annotator.source
        with start(line, frames, [*listeners, service], file=config, console=console) as daemon:
            if annotator:
                annotator.watch(daemon)
            stack.enter_context(stopped_by_signals(daemon.stopping))
            service.tell("READY=1")
            status = daemon.run()
            service.tell("STOPPING=1")
            print_json(status) if as_json else print_rows(status_rows(status))
            if console:
                keep_console_up(daemon, status)
    if daemon.events.loss:
        raise PicklineError(daemon.events.loss)


def logged_progress(frames: Iterable["Frame"], description: str, total: float | None) -> Iterator["Frame"]:
    """A bar on a terminal, and otherwise a line in the log now and then."""
    logged_s = time.monotonic()
    for number, frame in enumerate(progress(frames, description, total), 1):
        if time.monotonic() - logged_s >= LOG_EVERY_S and not sys.stderr.isatty():
            logged_s = time.monotonic()
            log.info("%s: frame %s", description, f"{number} of {total:.0f}" if total else number)
        yield frame


@contextmanager
def stopped_by_signals(stopping: threading.Event) -> Iterator[None]:
    """Meanwhile, Ctrl-C and SIGTERM only set the event."""
    before = {number: signal.signal(number, lambda *_: stopping.set()) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def _annotating(line: "Config", frames: "Source", video: Path) -> Iterator["Annotator"]:
    """Writes the video on the way out, also of a recording that turns out to be damaged."""
    from pickline.annotation.annotator import Annotator

    with closing(Annotator(line, frames, video)) as annotator:
        try:
            yield annotator
        except PicklineError:
            annotator.write(logged_progress)
            raise
        annotator.write(logged_progress)


def _refuse_to_overwrite(video: Path, *others: Path | None) -> None:
    if any(other and same_file(video, other) for other in others):
        raise PicklineError(f"--video is {video}, which this run uses already. Give another file.")


def asyncapi() -> None:
    """Print the AsyncAPI document of the MQTT topics.

    Example: pickline asyncapi > asyncapi.yaml
    """
    from pickline.events.asyncapi import as_yaml

    print(as_yaml(), end="")
