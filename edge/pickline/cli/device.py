"""Commands that ready a device for a line."""

import contextlib
import sys
import tempfile
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from pickline.cli.common import AsJson, ConfigFile, Runtime, SourceOverride, Threads, print_json, print_rows
from pickline.errors import PicklineError


def doctor(config: ConfigFile, source: SourceOverride = None, as_json: AsJson = False) -> None:
    """Check a line's config, models, camera, links, clocks and power mode. No pick is sent.

    Stop the line first, and run the belt with some pieces on it. The exit status is 1 if a check fails.

    Example: pickline doctor line.toml
    """
    from pickline.doctor.doctor import Doctor

    failed = False
    for finding in Doctor(config, source).findings():
        failed |= finding.result == "failed"
        if as_json:
            print_json(asdict(finding))
        else:
            remedy = f"\n{'':25}{finding.remedy}" if finding.remedy else ""
            print(f"{finding.result:8} {finding.check:15} {finding.detail}{remedy}", flush=True)
    raise typer.Exit(int(failed))


def engines(
    config: ConfigFile,
    photos: Annotated[Path | None, typer.Option(help="Check them on these photos, in place of drawn pictures.")] = None,
    as_json: AsJson = False,
) -> None:
    """Build TensorRT engines that are tuned to a line's window, and check each against its ONNX file.

    An engine that exists and is whole is kept. Each new one takes minutes.

    Example: pickline engines line.toml --photos shift/
    """
    from pickline.config.effective import effective_config
    from pickline.vision.line_models import unprepared

    _, networks = unprepared(effective_config(config))
    for runner, size in networks:
        engine = runner.build_engine(size, photos)
        if as_json:
            print_json({"network": runner.card.network, "runtime": runner.runtime, "engine": engine and str(engine)})
        else:
            print(engine or f"{runner.card.network} on {runner.runtime} needs no engine")


def bench(
    config: Annotated[
        Path | None, typer.Argument(help="A line's TOML file. Default: a 1080p clip of the twin.")
    ] = None,
    source: SourceOverride = None,
    runtime: Runtime = None,
    threads: Threads = None,
    seconds: Annotated[
        float, typer.Option(min=1, max=600, help="For how long to run on a live camera or on the simulated clip.")
    ] = 15,
    sustain: Annotated[int, typer.Option(min=0, max=7200, help="Seconds of running the model without a pause.")] = 20,
    peer: Annotated[
        bool, typer.Option(help="Also run Ultralytics' tracker, to compare. It needs the train extra and a video.")
    ] = True,
    peer_weights: Annotated[
        Path | None,
        typer.Option(
            exists=True,
            help="Your own .pt file for that tracker. Loading one runs code, so give only one that you trust.",
        ),
    ] = None,
    html: Annotated[Path | None, typer.Option(help="Also write the report to this file.")] = None,
    as_json: AsJson = False,
) -> None:
    """Measure whether this computer is fast enough for a belt.

    It finds the best runtime, times each stage of the line, runs the model under full load, and states the fastest
    belt that the computer can serve. Picks go to a broker of the benchmark's own, never to the config's pickers.

    Example: pickline bench line.toml --source shift.mp4 --html bench.html
    """
    from pickline.bench.bench import simulated_clip
    from pickline.bench.device import add_peer, bench_device
    from pickline.bench.report import as_html, tables_of
    from pickline.config.effective import effective_config
    from pickline.files import write_whole
    from pickline.vision.runtimes.selection import choose
    from pickline_bridge.address import hide_secrets

    if source and not config:
        raise PicklineError("--source needs a config, which says where the belt is in the picture.")
    runtime = runtime and choose(runtime)
    with tempfile.TemporaryDirectory() as folder:
        line = effective_config(config or simulated_clip(Path(folder), seconds), source)
        line = line.with_model(threads=threads or line.model.threads)
        if peer_weights and not Path(line.camera.source).is_file():
            raise PicklineError("--peer-weights needs a video file. Give one with --source.")
        result = bench_device(line, runtime, seconds, sustain)
        if peer_weights or (peer and find_spec("ultralytics") and Path(line.camera.source).is_file()):
            with contextlib.redirect_stdout(sys.stderr):
                add_peer(result, line, peer_weights)
    if as_json:
        print_json(result)
    else:
        for title, table in tables_of(result).items():
            print(f"\n{title}")
            print_rows(table)
    if html:
        given = f"{hide_secrets(line.camera.source)}, with {config}"
        write_whole(html, as_html(result, given if config else "a simulated clip of the twin").encode(errors="replace"))
