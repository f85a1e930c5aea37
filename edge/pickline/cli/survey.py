"""The drone survey's command."""

from pathlib import Path
from typing import Annotated

import typer

from pickline.cli.common import AsJson, Runtime, Threads, print_json, print_rows, progress
from pickline.errors import PicklineError


def survey(
    photos: Annotated[list[Path], typer.Argument(help="Drone photos, or folders of them.")],
    out: Annotated[Path, typer.Option(help="A folder for machines.geojson, counts.json and report.html.")],
    model: Annotated[str | None, typer.Option(help="An instance model's ONNX file. None is shipped.")] = None,
    take_off_m: Annotated[
        float, typer.Option(min=-1000, max=1000, help="How far above the site the drone took off; negative if below.")
    ] = 0,
    min_score: Annotated[float | None, typer.Option(min=0.01, max=1, help="In place of the model's threshold.")] = None,
    runtime: Runtime = None,
    threads: Threads = None,
    as_json: AsJson = False,
) -> None:
    """Find the machines in drone photos, place them on a map, and count each once.

    No aerial model is shipped: make one with `pickline train instances` and `pickline export`.

    Example: pickline survey flight --model machines.onnx --out survey
    """
    from pickline.photos import photos_in
    from pickline.survey import output, survey
    from pickline.vision.runner import Runner
    from pickline.vision.runtimes.selection import model_for

    if model is None:
        raise PicklineError(
            "No aerial model is shipped. Make one with `pickline train instances` and `pickline export`, "
            "and give it as --model."
        )
    runner = Runner(model_for(model, runtime), runtime, threads)
    runner.require("instances", model)
    paths = list({photo.resolve(): photo for given in photos for photo in photos_in(given)}.values())
    summary = survey.survey(
        paths, lambda image: runner.instances_photo(image, min_score), runner.card.materials, out, take_off_m, progress
    )
    if as_json:
        print_json(summary)
    else:
        print_rows(output.count_rows(summary))
        unplaced, doubts = len(summary["not_placed"]), len({each["photo"] for each in summary["doubts"]})
        print(f"Photos: {summary['photos']}, {unplaced} not placed, {doubts} to check. See {out / 'report.html'}")
    raise typer.Exit(int(bool(summary["damaged"])))
