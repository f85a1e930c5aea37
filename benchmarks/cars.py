"""The survey end to end, on the parked cars of drone/brighton-beach, with a small model trained here.

The cars are model-labelled. A first model learns from four of the seven photos, and a second also from the first one's
mistakes in those four. The other three show the same six cars: this tests the way from photos to a count, and says
nothing of how well a model would find other cars.

python -m benchmarks.cars runs/cars
"""

import argparse
import itertools
import json
import os
import subprocess
import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from pickline.geometry import bounds, overlaps
from pickline.photos import photo_size, read_photo
from tests.survey.cars import CARS, car_in

HELD_OUT = "DJI_0026.JPG", "DJI_0028.JPG", "DJI_0034.JPG"
MISTAKE_PX = 640


def write_photo(file: Path, jpeg: bytes, outlines: Iterable[list[list[int]]]) -> None:
    """With a LabelMe file beside it."""
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(jpeg)
    width, height = photo_size(file)
    shapes = [{"label": "car", "shape_type": "polygon", "points": outline} for outline in outlines]
    labels = {"imagePath": file.name, "imageWidth": width, "imageHeight": height, "shapes": shapes}
    file.with_suffix(".json").write_text(json.dumps(labels))


def write_mistakes(survey: Path, data: Path) -> None:
    """What a model took for a car, as pictures of none. It starts from a detector of rubble, and likes boulders."""
    for number, view in enumerate(view for views in machines_of(survey) for view in views):
        image = read_photo(Path(view["photo"]))
        cars = CARS[Path(view["photo"]).name].values()
        centre = np.reshape(view["box"], (2, 2)).mean(axis=0)
        x, y = np.clip(centre - MISTAKE_PX / 2, 0, np.subtract(image.shape[1::-1], MISTAKE_PX)).astype(int)
        box = np.array([[x, y, x + MISTAKE_PX, y + MISTAKE_PX]])
        if not overlaps(box, np.array([bounds(np.array(car)) for car in cars])).any():
            jpeg = cv2.imencode(".jpg", image[y : y + MISTAKE_PX, x : x + MISTAKE_PX])[1].tobytes()
            write_photo(data / f"no-car-{number}.jpg", jpeg, [])


def machines_of(survey: Path) -> list[list[dict[str, Any]]]:
    return [each["properties"]["views"] for each in json.loads((survey / "machines.geojson").read_text())["features"]]


def train(model: Path, init: object, epochs: int, threads: int) -> None:
    data = model.with_name("data")
    folder = model.with_suffix("")
    recipe = "--init", init, "--zoom", 0.3, "--crop", 192, "--epochs", epochs, "--threads", threads
    run("train", "instances", data, "--out", folder, *recipe)
    run("export", folder, "--data", data, "--out", model, "--precision", "fp32")


def run(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "pickline", *map(str, arguments)], stdout=sys.stderr, check=True)


def score(title: str, names: list[str], out: Path) -> None:
    cars = [[car_in(view) for view in views] for views in machines_of(out)]
    times = Counter(car for views in cars for car in set(views) - {None})
    labelled = [car for name in names for car in CARS[name]]
    print(
        f"{title}: {len(cars)} counted. Of {len(set(labelled))} cars, {list(times.values()).count(1)} once, "
        f"{sum(count > 1 for count in times.values())} more often, {len(set(labelled) - set(times))} missed; "
        f"{sum(len(set(views) - {None}) > 1 for views in cars)} merged with another, "
        f"{sum(not any(views) for views in cars)} false. "
        f"{sum(car is not None for views in cars for car in views)} sightings of cars, for {len(labelled)} labels."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="a folder for the model and the surveys; a model in it is used again")
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    photos = Path(os.environ["PICKLINE_DATA"], "drone/brighton-beach")
    out = options.out
    first = out / "first.onnx"
    second = out / "second.onnx"
    learnt = [name for name in CARS if name not in HELD_OUT]
    if not first.exists():
        for name in learnt:
            write_photo(out / "data" / name, (photos / name).read_bytes(), CARS[name].values())
        train(first, "detector", 250, options.threads)
    if not second.exists():
        run(
            "survey",
            *(photos / name for name in learnt),
            "--model",
            first,
            "--min-score",
            0.45,
            "--out",
            out / "learnt",
        )
        write_mistakes(out / "learnt", out / "data")
        train(second, first.with_suffix(""), 25, options.threads)
    for model, (title, names) in itertools.product((first, second), (("all", [*CARS]), ("held-out", [*HELD_OUT]))):
        survey = out / f"{model.stem}-{title}"
        run("survey", *(photos / name for name in names), "--model", model, "--out", survey)
        score(f"{model.stem} model, {title} photos ({len(names)})", names, survey)


if __name__ == "__main__":
    main()
