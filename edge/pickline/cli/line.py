"""Commands that run a line."""

import signal
from contextlib import closing
from typing import Annotated

import typer

from pickline.cli.common import (
    AsJson,
    ConfigFile,
    EventsFile,
    SourceOverride,
    event_writers,
    print_json,
    print_rows,
    status_rows,
)
from pickline.errors import PicklineError


def run(
    config: ConfigFile,
    source: SourceOverride = None,
    events: EventsFile = None,
    arm: Annotated[bool, typer.Option("--arm", help="Send picks. Without it the line only counts.")] = False,
    as_json: AsJson = False,
) -> None:
    """Run a line: camera in, pick commands out.

    A recording runs at full speed, or in real time if the config has a picker or an encoder.

    Example: pickline run line.toml --events events.jsonl --arm
    """
    from pickline.camera.recording import Playback
    from pickline.daemon.config_file import load_config, with_state_dir
    from pickline.daemon.service import Service
    from pickline.daemon.source import open_source
    from pickline.daemon.start import start

    line, service = load_config(config, source), Service()
    line = line.model_copy(update={"armed": line.armed or arm})
    with closing(open_source(line.camera)) as camera, event_writers(events) as listeners:
        frames = Playback(camera) if (line.picker or line.encoder) and not camera.live else camera
        # A recording that moves nothing is no part of the line's history.
        with start(
            with_state_dir(line, config) if frames.live else line, frames, [*listeners, service], file=config
        ) as daemon:
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, lambda *_: daemon.stopping.set())
            service.tell("READY=1")
            status = daemon.run()
            service.tell("STOPPING=1")
        print_json(status) if as_json else print_rows(status_rows(status))
    if daemon.events.loss:
        raise PicklineError(daemon.events.loss)


def asyncapi() -> None:
    """Print the AsyncAPI document of the MQTT topics.

    Example: pickline asyncapi > asyncapi.yaml
    """
    from pickline.daemon.asyncapi import as_yaml

    print(as_yaml(), end="")
