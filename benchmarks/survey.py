"""The survey's placing and counting, without a network: how well it does with no gimbal angles, and its CPU time.

python -m benchmarks.survey
"""

import json
import os
import re
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from pickline.arrays import Image
from pickline.photos import photos_in
from pickline.survey.ground import offset
from pickline.survey.survey import MachineFinder, survey
from pickline.survey.tags import BY_TAGS, FlightHeight, position_of
from pickline.vision.instances import Instance
from tests.survey.cars import CARS, car_in, instance_of
from tests.survey.flights import ORIGIN, find_red, photo_of, pose_at, save

NO_ANGLES = dict.fromkeys(("GimbalYawDegree", "GimbalPitchDegree", "GimbalRollDegree"))


def surveyed(
    title: str, photos: Sequence[Path], find: Callable[[Image], list[Instance]], height: FlightHeight = BY_TAGS
) -> list[dict]:
    """The machines, as GeoJSON features."""
    with tempfile.TemporaryDirectory() as name:
        started_s = time.process_time()
        summary = survey(photos, MachineFinder("labels", ["car"], find), Path(name), height)
        print(
            f"{title}: {len(photos) - len(summary['not_placed'])} of {len(photos)} photos placed, "
            f"{summary['placed']['car']} machines from {summary['sightings']} sightings, "
            f"{time.process_time() - started_s:.1f} s of CPU"
        )
        return json.loads(Path(name, "machines.geojson").read_text())["features"]


def car_places(title: str, folder: Path) -> dict[str, complex]:
    labels = iter(CARS.values())
    photos = [folder / name for name in CARS]
    origin = position_of(photos[0])
    places = {}
    for car in surveyed(title, photos, lambda _: [instance_of(outline) for outline in next(labels).values()]):
        places[car_in(car["properties"]["views"][0])] = offset(origin, car["geometry"]["coordinates"][::-1])
    return places


def brighton_beach(photos: Path, scratch: Path) -> None:
    """With its own tags, and with the gimbal angles set to zero, as a DJI Mini 2 writes them."""
    angle = re.compile(rb'(Gimbal\w+Degree(?:="|>))([-+][\d.]+)')
    for name in CARS:
        zeroed = angle.sub(lambda match: match[1] + b"+0.".ljust(len(match[2]), b"0"), (photos / name).read_bytes())
        (scratch / name).write_bytes(zeroed)
    tagged = car_places("brighton-beach", photos)
    untagged = car_places("brighton-beach, angles zeroed", scratch)
    distances_m = [abs(tagged[car] - untagged[car]) for car in tagged]
    print(f"  the cars lie {min(distances_m):.1f} to {max(distances_m):.1f} m from their places with the angles")


def simulated_flight(scratch: Path) -> None:
    """80 photos with any heading, a sway of 5° and a GPS error of 1.5 m, over 45 cars."""
    random = np.random.default_rng(0)
    cars = (np.arange(15)[:, None] * 2.5 + np.arange(3) * 30j).ravel() - 20 - 30j
    photos = []
    for camera in (np.arange(8)[:, None] * 16 + np.arange(10) * 13j).ravel() - 56 - 58j:
        pose = pose_at(camera, 40, random.uniform(-180, 180), random.normal(-90, 5))
        tagged = pose_at(camera + complex(*random.normal(0, 1.5, 2)))
        photos.append(save(scratch / f"{len(photos)}.jpg", photo_of(cars, camera, pose), tagged, **NO_ANGLES))
    found = surveyed(f"a simulated flight over {len(cars)} cars", photos, find_red)
    places = np.array([offset(ORIGIN, each["geometry"]["coordinates"][::-1]) for each in found if each["geometry"]])
    print(f"  the worst car is {abs(cars[:, None] - places).min(axis=1).max():.1f} m from its true place")


def main() -> None:
    drone = Path(os.environ["PICKLINE_DATA"], "drone")
    for height_m in (40, 65, 120):
        height = FlightHeight(above_ground_m=height_m)
        surveyed(f"seneca, given {height_m} m", photos_in(drone / "seneca"), lambda _: [], height)
    with tempfile.TemporaryDirectory() as name:
        brighton_beach(drone / "brighton-beach", Path(name))
        simulated_flight(Path(name))


if __name__ == "__main__":
    main()
