"""The simulated camera. It looks straight down, and the belt runs from the top of its picture to the bottom."""

import math
from dataclasses import dataclass, field

import cv2
import numpy as np

from pickline.arrays import Image, Size
from pickline.datasets.synthetic.surfaces import lamp
from pickline.errors import PicklineError
from pickline.geometry import scaling, shifting, warp
from pickline.twin.artefacts import Artefacts
from pickline.twin.cargo import WINDOW_MM, Cargo
from pickline.twin.solids import draw_solid
from pickline.twin.truth import Truth


@dataclass(frozen=True, slots=True)
class Optics:
    """The settings of the simulated camera."""

    size: Size = (1024, 640)
    fps: float = 30
    noise: float = 2.0
    """Grey levels, one standard deviation."""
    exposure_ms: float = 2.0
    height_mm: float = 1200
    delay_ms: float = 40
    seed: int = 0
    artefacts: Artefacts = field(default_factory=Artefacts)


class SensorNoise:
    """A sensor's noise. Drawing it afresh takes longer than all the rest, so its rows come from a stock, shuffled."""

    def __init__(self, size: Size, levels: float, seed: int) -> None:
        self._rng = np.random.default_rng(seed)
        stock = 128.5 + levels * self._rng.standard_normal(2**21, np.float32)
        self._rows = np.lib.stride_tricks.sliding_window_view(stock.clip(0, 255).astype(np.uint8), size[0] * 3)

    def added_to(self, picture: Image) -> Image:
        noise = self._rows[self._rng.integers(len(self._rows), size=len(picture))]
        return cv2.addWeighted(picture, 1, noise.reshape(picture.shape), 1, -128)


class Camera:
    """Draws what a flawless camera over the simulated belt sees. `optics.artefacts` spoils the pictures afterwards."""

    def __init__(self, cargo: Cargo, truth: Truth, optics: Optics) -> None:
        self.cargo = cargo
        self._truth = truth
        self.optics = optics
        width, height = optics.size
        self._scale = min(height / WINDOW_MM, width / cargo.width_mm)
        self.length_mm = height / self._scale
        if self.length_mm > 4000:
            raise PicklineError(f"A picture of {width}x{height} would show over 4 m of belt. Give a wider --size.")
        self._belt_size = int(cargo.width_mm * self._scale), height
        self._left = (width - self._belt_size[0]) // 2
        self._noise = SensorNoise(optics.size, optics.noise, optics.seed)
        self._surroundings = self._draw_surroundings()
        # Photos bring their own light.
        self._light = self._draw_light() if cargo.sprites or not cargo.pieces else None

    @property
    def corners_px(self) -> list[list[float]]:
        left = self._left
        right = min(left + self.cargo.width_mm * self._scale, self.optics.size[0])
        bottom = self.optics.size[1]
        return [[left, 0], [right, 0], [right, bottom], [left, bottom]]

    def picture(self, time_s: float) -> Image:
        """The picture that arrives at `time_s`. It was taken the camera's delay earlier."""
        time_s -= self.optics.delay_ms / 1000
        travel_mm = self._truth.drive.travel_at(time_s)
        belt = self._draw_belt(travel_mm)
        if self.cargo.sprites:
            self._draw_pieces(belt, travel_mm)
        belt = _smeared(belt, abs(self._truth.drive.speed_at(time_s)) * self.optics.exposure_ms / 1000 * self._scale)
        if self._light:
            belt = cv2.add(cv2.multiply(belt, self._light[0], scale=1 / 128), self._light[1])
        picture = self._surroundings.copy()
        picture[:, self._left : self._left + belt.shape[1]] = belt
        return self._noise.added_to(picture)

    def _draw_belt(self, travel_mm: float) -> Image:
        section_mm = self.cargo.section_mm
        newest = math.floor((travel_mm + 2) / section_mm)
        oldest = math.floor((travel_mm - self.length_mm - 2) / section_mm)
        surface = np.vstack([self.cargo.section(index) for index in range(newest, oldest - 1, -1)])
        matrix = scaling(self._scale, self._scale) @ shifting(0, travel_mm - (newest + 1) * section_mm)
        return warp(surface, matrix, self._belt_size)

    def _draw_pieces(self, belt: Image, travel_mm: float) -> None:
        below = (self.optics.size[0] / 2 - self._left) / self._scale, self.length_mm / 2
        to_picture = scaling(self._scale, self._scale) @ shifting(*below)
        places = {
            index: (self._truth.pieces[index].y_mm - below[0], travel_mm - self._truth.pieces[index].belt_mm - below[1])
            for index in self._truth.near(travel_mm - self.length_mm / 2, self.length_mm * 1.5)
        }
        # Tall pieces lean away from the camera, and so hide those further out.
        for index in sorted(places, key=lambda each: -math.hypot(*places[each])):
            height_mm = self._truth.pieces[index].height_mm
            cutout, turn = self.cargo.sprites[index]
            parallax_scale = self.optics.height_mm / (self.optics.height_mm - height_mm)
            lying = shifting(*places[index]) @ turn
            to_top = to_picture @ scaling(parallax_scale, parallax_scale) @ lying
            draw_solid(belt, cutout, to_picture @ lying, to_top, shadow_px=height_mm / 12 * self._scale)

    def _draw_surroundings(self) -> Image:
        """The frame of the conveyor: rails with bolts, which stand still."""
        width, height = self.optics.size
        picture = np.full((height, width, 3), 26, np.uint8)
        for edge, side in ((self._left, -1), (self._left + self._belt_size[0], 1)):
            for offset_mm, colour in (
                (50, (70, 58, 40)),
                (38, (30, 26, 22)),
                (30, (112, 96, 70)),
                (8, (18, 18, 18)),
            ):
                cv2.rectangle(picture, (edge, 0), (edge + round(side * offset_mm * self._scale), height), colour, -1)
            for y in range(height // 10, height, height // 5):
                cv2.circle(picture, (edge + round(side * 19 * self._scale), y), round(4 * self._scale), (40,) * 3, -1)
        return picture

    def _draw_light(self) -> tuple[Image, Image]:
        """A lamp's pool, as gain in 128ths, and its glare."""
        width, height = self._belt_size
        gain = 128 * (0.72 + 0.4 * lamp(self._belt_size, (width * 0.45, height * 0.4), height * 0.5))
        glare = 34 * lamp(self._belt_size, (width * 0.55, height * 0.3), height * 0.14)
        return cv2.merge([gain.astype(np.uint8)] * 3), cv2.merge([glare.astype(np.uint8)] * 3)


def _smeared(belt: Image, length_px: float) -> Image:
    if length_px <= 1:
        return belt
    reach = math.ceil((length_px - 1) / 2)
    kernel = np.clip(length_px / 2 + 0.5 - abs(np.arange(-reach, reach + 1)), 0, 1)
    return cv2.filter2D(belt, -1, (kernel / kernel.sum())[:, None])
