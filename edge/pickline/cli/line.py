"""Commands that run a line."""

import signal
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

import typer

from pickline.cli.common import (
    AsJson,
    EventsFile,
    Runtime,
    SourceOverride,
    Threads,
    event_writers,
    print_json,
    print_rows,
    status_rows,
)
from pickline.errors import PicklineError


def run(
    config: Annotated[Path, typer.Argument(help="The line's TOML file.")],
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
    from pickline.daemon.source import open_source
    from pickline.daemon.start import start

    line = load_config(config, source)
    line = line.model_copy(update={"armed": line.armed or arm})
    with closing(open_source(line.camera)) as camera, event_writers(events) as listeners:
        frames = Playback(camera) if (line.picker or line.encoder) and not camera.live else camera
        # A recording that moves nothing is no part of the line's history.
        with start(with_state_dir(line, config) if frames.live else line, frames, listeners) as daemon:
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, lambda *_: daemon.stopping.set())
            status = daemon.run()
        print_json(status) if as_json else print_rows(status_rows(status))
    if daemon.events.loss:
        raise PicklineError(daemon.events.loss)


def asyncapi() -> None:
    """Print the AsyncAPI document of the MQTT topics.

    Example: pickline asyncapi > asyncapi.yaml
    """
    from pickline.daemon.asyncapi import as_yaml

    print(as_yaml(), end="")


def bench(
    config: Annotated[
        Path | None, typer.Argument(help="A line's TOML file. Default: a 1080p clip of the twin.")
    ] = None,
    source: SourceOverride = None,
    runtime: Runtime = None,
    threads: Threads = None,
    seconds: Annotated[float, typer.Option(min=1, max=600, help="Length of a live or a simulated run.")] = 15,
    as_json: AsJson = False,
) -> None:
    """Time each stage and the way from frame to command, with CPU and memory.

    Picks go to a broker of the benchmark's own, never to the config's pickers.

    Example: pickline bench line.toml --source shift.mp4
    """
    from pickline.bench.bench import bench as measure
    from pickline.bench.bench import simulated_clip
    from pickline.daemon.config_file import load_config
    from pickline.vision.runtime import choose

    if source and not config:
        raise PicklineError("--source needs a config, which says where the belt is in the picture.")
    with tempfile.TemporaryDirectory() as folder:
        line = load_config(config or simulated_clip(Path(folder), seconds), source)
        chosen = {"runtime": choose(runtime or line.model.runtime), "threads": threads or line.model.threads}
        result = measure(line.model_copy(update={"model": line.model.model_copy(update=chosen)}), seconds)
    print_json(result) if as_json else _print_bench(result)


def _print_bench(result: dict[str, Any]) -> None:
    machine, stages = result["hardware"], result["stages"] | {"frame to command": result["frame_to_command"]}
    decoding = "included" if result["decoding_cpu_s"] is None else f"({result['decoding_cpu_s']} s) left out"
    print_rows(
        [
            (
                "hardware",
                f"{machine['processor']}, {machine['cores']} cores, {' '.join(machine['vector_units'])}",
            ),
            ("model", result["model"]),
            (
                "clip",
                "{}x{}, {frames} frames, {belt_m} m, {looks} looks, {pieces} pieces".format(
                    *result["picture"], **result
                ),
            ),
            ("CPU", f"{result['cpu_s']} s, {result['cpu_ms_per_m']} ms a metre; decoding {decoding}"),
            ("memory", f"{result['peak_memory_mb']} MB at the peak"),
        ]
    )
    print()
    print_rows(
        [
            ("stage", "times", "median ms", "p99 ms"),
            *((name, *each.values()) for name, each in stages.items()),
        ]
    )
