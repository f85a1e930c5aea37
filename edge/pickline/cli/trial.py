"""The command that needs no config."""

import contextlib
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pickline.cli.common import EmbedderName, ExamplesFile, Runtime, counted, print_rows
from pickline.cli.line import logged_progress, stopped_by_signals
from pickline.errors import PicklineError

if TYPE_CHECKING:
    from pickline.events.bus import Event, Listener
    from pickline.trial.choices import Choices
    from pickline.trial.trial import TrialResult


def try_video(
    video: Annotated[str, typer.Argument(help="A video, a folder of frames, /dev/video0 or rtsp://...")],
    belt_width_mm: Annotated[
        float | None, typer.Option(help="The belt's width. Without it, millimetres are a guess.")
    ] = None,
    corners: Annotated[
        str | None,
        typer.Option(help='The window in pixels, upstream corners first, as in "10,20 10,460 630,460 630,20".'),
    ] = None,
    direction: Annotated[
        str | None, typer.Option(help="Where the belt runs: left, right, up, down, or degrees clockwise from right.")
    ] = None,
    min_piece_mm: Annotated[
        float | None,
        typer.Option(
            help="The smallest piece that matters. Default: 40, kept between a thirtieth and a twentieth of the width."
        ),
    ] = None,
    seconds: Annotated[
        float | None,
        typer.Option(help="How much to use. Default: all of a recording, and a camera until Ctrl-C."),
    ] = None,
    fps: Annotated[
        float | None, typer.Option(help="The frame rate of a folder, or the one to ask of a camera.")
    ] = None,
    model: Annotated[str | None, typer.Option(help="A detector's ONNX file, in place of the shipped one.")] = None,
    embedder: EmbedderName = None,
    examples: ExamplesFile = None,
    runtime: Runtime = None,
    out: Annotated[Path | None, typer.Option(help="The folder for the results. Default: NAME-try, here.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the line's events, one on each line.")] = False,
) -> None:
    """Count and name the pieces in a video, with no config.

    It finds the belt from the motion, and runs a line on it. It writes an annotated video, a sheet of the pieces,
    and a line.toml for `pickline run`.

    Example: pickline try belt.mp4 --belt-width-mm 800
    """
    from pickline.trial.choices import Choices, corners_from, direction_from
    from pickline.trial.line_file import line_name
    from pickline.trial.trial import Trial

    choices = Choices(
        corners_px=None if corners is None else corners_from(corners),
        direction=None if direction is None else direction_from(direction),
        width_mm=belt_width_mm,
        min_piece_mm=min_piece_mm,
        seconds=seconds,
        fps=fps,
        model=model,
        embedder=embedder,
        examples=examples,
        runtime=runtime,
    )
    folder = out or Path(f"{line_name(video)}-try")
    listeners = [_event_printer()] if as_json else []
    result = Trial(video, choices, folder, logged_progress, stopped_by_signals).run(listeners)
    with contextlib.redirect_stdout(sys.stderr if as_json else sys.stdout):
        print_rows(_rows(result, choices))
    if result.failure:
        raise PicklineError(result.failure)


def _event_printer() -> "Listener":
    from pickline.events.bus import json_lines

    # A progress bar takes over sys.stdout, so the stream is fetched before there is one.
    output = sys.stdout.buffer
    write = json_lines(output)

    def print_event(event: "Event") -> None:
        write(event)
        output.flush()

    return print_event


def _rows(result: "TrialResult", choices: "Choices") -> list[tuple[str, str]]:
    from pickline.trial.choices import direction_in_words

    status = result.status
    belt = result.config.belt
    lens = result.belt.lens
    corners = " ".join(f"{x:g},{y:g}" for x, y in belt.corners_px)
    size = f"{belt.width_mm:g} mm wide and {belt.length_mm:g} mm long"
    found = choices.corners_px is None
    return [
        ("pieces", f"{status['pieces']}: {counted(status['materials'])}"),
        ("window", f"{corners} (guessed; --corners sets it)" if found else corners),
        ("direction", direction_in_words(result.belt.angle)),
        ("size", size if choices.width_mm else f"{size} (millimetres are a guess without --belt-width-mm)"),
        *([("lens", f"distorts, with k1 = {lens.k1:.2f}, which is corrected")] if lens else []),
        *((what, str(path)) for what, path in result.files.items()),
        ("next", shlex.join(["pickline", "run", str(result.files["config"])])),
    ]
