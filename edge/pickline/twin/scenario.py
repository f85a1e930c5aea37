"""A simulated line, built from a handful of settings."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pickline.arrays import Image
from pickline.camera.clock import StreamClock
from pickline.datasets.formats.read import read_dataset
from pickline.datasets.synthetic.drawn import draw_piece
from pickline.twin.artefacts import BadClock, TimedPictures, lens_of
from pickline.twin.camera import Camera, Optics
from pickline.twin.cargo import WINDOW_MM, photo_belt, real_pieces, ribbed, scattered
from pickline.twin.truth import Drive, Truth

LONGEST_S = 3600
FIRST_STAMP_S = 10_000
"""A camera's clock starts anywhere."""


@dataclass(frozen=True, slots=True)
class ScenarioSettings:
    """The settings of the simulated belt and its load."""

    seconds: float = 20
    """For how long pieces keep coming. With `photos`, they come until the last photo."""
    speed_mm_s: float = 600
    vary: bool = False
    width_mm: int = 512
    per_metre: float = 12
    wear: float = 1
    pieces: Path | None = None
    photos: Path | None = None
    belt_px: tuple[int, int] | None = None
    photo_mm_per_px: float = 1
    seed: int = 0
    ribs_mm: float | None = None
    """The distance between the ribs across the belt, if it has any."""
    heights_mm: tuple[float, float] = (8, 50)
    """Of the lowest and the tallest piece."""


@dataclass(frozen=True, slots=True)
class Scenario:
    """A simulated belt with its camera, and the truth about both."""

    truth: Truth
    camera: Camera
    width_mm: float

    @classmethod
    def of(cls, settings: ScenarioSettings, optics: Optics) -> "Scenario":
        rng = np.random.default_rng(settings.seed)
        speed = settings.speed_mm_s
        drive = Drive.varying(rng.spawn(1)[0], speed, LONGEST_S) if settings.vary else Drive.steady(speed)
        if settings.photos:
            photos = read_dataset(settings.photos, "valid").photos
            cargo = photo_belt(photos, settings.belt_px, settings.photo_mm_per_px)
        else:
            supply = draw_piece
            if settings.pieces:
                supply = real_pieces(read_dataset(settings.pieces, "valid"), settings.photo_mm_per_px)  # type: ignore[assignment]
            length_mm = drive.travel_at(settings.seconds)
            cargo = scattered(
                rng, supply, settings.width_mm, length_mm, settings.per_metre, settings.wear, settings.heights_mm
            )
        if settings.ribs_mm:
            cargo = ribbed(cargo, settings.ribs_mm)
        truth = Truth(drive=drive, pieces=cargo.pieces)
        return cls(truth, Camera(cargo, truth, optics), cargo.width_mm)

    def config(self, source: str, set_speed: bool) -> dict[str, Any]:
        """The config of a line that is set up rightly, but for its pickers."""
        optics = self.camera.optics
        camera: dict[str, Any] = {"source": source, "latency_ms": optics.delay_ms, "height_mm": optics.height_mm}
        belt: dict[str, Any] = {
            "corners_px": self.camera.corners_px,
            "width_mm": self.width_mm,
            "length_mm": self.camera.length_mm,
        }
        if set_speed:
            belt["speed_mm_s"] = self.truth.drive.speed_at(0)
        if optics.artefacts.distortion:
            lens = lens_of(optics.size, optics.artefacts.distortion)
            camera["lens"] = list(astuple(lens))
            belt["corners_px"] = lens.distort(np.array(self.camera.corners_px)).tolist()
        return {"name": "twin", "camera": camera, "belt": belt}

    def end_s(self, clear_mm: float) -> float:
        """The first whole tenth of a second at which the last piece is past the window and `clear_mm`."""
        last_mm = self.truth.pieces[-1].belt_mm if self.truth.pieces else WINDOW_MM
        end_mm = last_mm + max(clear_mm, self.camera.length_mm)
        return next(tenth / 10 for tenth in itertools.count() if self.truth.drive.travel_at(tenth / 10) > end_mm)

    def pictures(self, clear_mm: float = 0, clock: Callable[[], float] = float) -> Iterator[tuple[float, Image]]:
        """Times and pictures. Those that `clock` has passed already are not drawn."""
        fps = self.camera.optics.fps
        artefacts = self.camera.optics.artefacts
        pictures = artefacts.film(self.camera.picture, _frame_times(fps, self.end_s(clear_mm), clock), fps)
        return iter(_timed_by(artefacts.clock, pictures) if artefacts.clock else pictures)


def _frame_times(fps: float, end_s: float, clock: Callable[[], float]) -> Iterator[float]:
    index = 0
    while index / fps <= end_s:
        yield index / fps
        index = max(index + 1, math.ceil(clock() * fps))


def _timed_by(camera_clock: BadClock, pictures: TimedPictures) -> TimedPictures:
    """The pictures with the capture times that a live source would work out from this clock's stamps."""
    stream_clock = StreamClock()
    for arrived_s, picture in pictures:
        time_s = stream_clock.capture_time(FIRST_STAMP_S + camera_clock.stamp(arrived_s), arrived_s)
        if time_s is not None and not stream_clock.doubt:
            yield time_s, picture
