"""The drone survey's command."""

from pathlib import Path
from typing import Annotated

import typer

from pickline.cli.common import AsJson, Runtime, Threads, print_json, print_rows, progress
from pickline.errors import PicklineError

Model = Annotated[
    str | None,
    typer.Option(help="An instance model's ONNX file, from `pickline export` or from Ultralytics. None is shipped."),
]
TakeOff = Annotated[
    float,
    typer.Option(min=-1000, max=1000, help="For DJI photos: how far above the site the drone took off."),
]
Height = Annotated[
    float | None,
    typer.Option(min=3, max=1000, help="For photos with no DJI height tag: the flight's height above the ground."),
]
GroundAltitude = Annotated[
    float | None,
    typer.Option(
        min=-500, max=9000, help="In place of --height-m: the ground's altitude, as the drone's GPS gives it."
    ),
]


def survey(
    photos: Annotated[list[Path], typer.Argument(help="Drone photos, or folders of them.")],
    out: Annotated[Path, typer.Option(help="A folder for machines.geojson, counts.json and report.html.")],
    model: Model = None,
    take_off_m: TakeOff = 0,
    height_m: Height = None,
    ground_altitude_m: GroundAltitude = None,
    min_score: Annotated[
        float | None,
        typer.Option(min=0.01, max=1, help="The lowest score that counts. Default: the model's threshold."),
    ] = None,
    runtime: Runtime = None,
    threads: Threads = None,
    as_json: AsJson = False,
) -> None:
    """Find the machines in drone photos, place them on a map, and count each once.

    No aerial model is shipped: make one with `pickline train instances` and `pickline export`.

    Photos with no gimbal angles must look down and overlap. Their heading is found from the overlaps.

    Example: pickline survey flight --model machines.onnx --height-m 70 --out survey
    """
    from pickline.photos import photos_in
    from pickline.survey import output, survey
    from pickline.survey.tags import FlightHeight
    from pickline.vision.runner import Runner
    from pickline.vision.runtimes.selection import model_for

    if model is None:
        raise PicklineError(
            "No aerial model is shipped. Make one with `pickline train instances` and `pickline export`, "
            "and give it as --model."
        )
    if height_m is not None and ground_altitude_m is not None:
        raise PicklineError("Give --height-m or --ground-altitude-m, not both.")
    runner = Runner(model_for(model, runtime), runtime, threads)
    runner.require("instances", model)
    finder = survey.MachineFinder(model, runner.card.materials, lambda image: runner.instances_photo(image, min_score))
    paths = list({photo.resolve(): photo for given in photos for photo in photos_in(given)}.values())
    summary = survey.survey(paths, finder, out, FlightHeight(take_off_m, height_m, ground_altitude_m), progress)
    if as_json:
        print_json(summary)
    else:
        print_rows(output.count_rows(summary))
        print(*output.photo_lines(summary), f"See {out / 'report.html'}", sep="\n")
    raise typer.Exit(1 if summary["damaged"] else 0)
