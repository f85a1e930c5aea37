"""A simulated line, built from a handful of settings."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pickline.arrays import Image
from pickline.datasets.formats.read import read_dataset
from pickline.twin.camera import Camera, Optics
from pickline.twin.cargo import WINDOW_MM, photo_belt, real_pieces, scattered
from pickline.twin.drawn import draw_piece
from pickline.twin.truth import Drive, Truth

LONGEST_S = 3600


@dataclass(frozen=True, slots=True)
class ScenarioSettings:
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


@dataclass(frozen=True, slots=True)
class Scenario:
    truth: Truth
    camera: Camera
    width_mm: float

    @classmethod
    def of(cls, settings: ScenarioSettings, optics: Optics) -> "Scenario":
        rng, speed = np.random.default_rng(settings.seed), settings.speed_mm_s
        drive = Drive.varying(rng.spawn(1)[0], speed, LONGEST_S) if settings.vary else Drive.steady(speed)
        if settings.photos:
            photos = read_dataset(settings.photos, "valid").photos
            cargo = photo_belt(photos, settings.belt_px, settings.photo_mm_per_px)
        else:
            supply = draw_piece
            if settings.pieces:
                supply = real_pieces(read_dataset(settings.pieces, "valid"), settings.photo_mm_per_px)  # type: ignore[assignment]
            length_mm = drive.travel_at(settings.seconds)
            cargo = scattered(rng, supply, settings.width_mm, length_mm, settings.per_metre, settings.wear)
        truth = Truth(drive=drive, pieces=cargo.pieces)
        return cls(truth, Camera(cargo, truth, optics), cargo.width_mm)

    def config(self, source: str, set_speed: bool) -> dict[str, Any]:
        """The config of a line that is set up rightly, but for its pickers."""
        optics = self.camera.optics
        belt = {
            "corners_px": self.camera.corners_px,
            "width_mm": self.width_mm,
            "length_mm": self.camera.length_mm,
        }
        return {
            "name": "twin",
            "camera": {"source": source, "latency_ms": optics.delay_ms, "height_mm": optics.height_mm},
            "belt": belt | ({"speed_mm_s": self.truth.drive.speed_at(0)} if set_speed else {}),
        }

    def end_s(self, clear_mm: float) -> float:
        """The first whole tenth of a second at which the last piece is past the window and `clear_mm`."""
        last_mm = self.truth.pieces[-1].belt_mm if self.truth.pieces else WINDOW_MM
        end_mm = last_mm + max(clear_mm, self.camera.length_mm)
        return next(tenth / 10 for tenth in itertools.count() if self.truth.drive.travel_at(tenth / 10) > end_mm)

    def pictures(self, clear_mm: float = 0, clock: Callable[[], float] = float) -> Iterator[tuple[float, Image]]:
        """Times and pictures. Those that `clock` has passed already are not drawn."""
        fps, end_s, index = self.camera.optics.fps, self.end_s(clear_mm), 0
        while index / fps <= end_s:
            yield index / fps, self.camera.picture(index / fps)
            index = max(index + 1, math.ceil(clock() * fps))
