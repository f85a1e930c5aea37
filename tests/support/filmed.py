"""Drawn scenes of a belt among clutter, as a camera would film them."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from pickline.camera.frame import Frame, Picture
from pickline.geometry import project, shifting, turning

SIZE, FPS = (480, 360), 15
PLANT_PX = 1000
"""The side of the plant's floor. The belt runs along +x through its middle."""


def texture(size, grain_px, seed):
    coarse = np.random.default_rng(seed).integers(
        0, 256, (size[1] // grain_px + 1, size[0] // grain_px + 1, 3), np.uint8
    )
    return cv2.resize(coarse, size, interpolation=cv2.INTER_LINEAR)


@dataclass(frozen=True)
class Film:
    """A featureless belt between rails. Its pieces keep to one lane, near its middle."""

    angle_deg: float = 0
    width_px: int = 140
    step_px: float = 7
    frames: int = 75
    still: range = range(0)
    """The frames in which the belt stands."""
    shake_px: float = 0
    walker: bool = False
    bars_px: int = 0
    tilt: float = 0
    """The share by which the scale changes over 100 pixels along the belt."""

    @property
    def to_picture(self):
        keystone = np.array([[1, 0, 0], [0, 1, 0], [self.tilt / 100, 0, 1]])
        centred = keystone @ shifting(-PLANT_PX / 2, -PLANT_PX / 2)
        return shifting(*np.divide(SIZE, 2)) @ turning(math.radians(self.angle_deg)) @ centred

    def on_belt(self, points_px):
        """Along the belt and across it, from its middle."""
        return project(np.linalg.inv(self.to_picture), points_px) - PLANT_PX / 2

    def __iter__(self):
        floor, piece, person = texture((PLANT_PX, PLANT_PX), 9, 0), texture((44, 36), 7, 1), texture((110, 70), 8, 2)
        top, bottom = (PLANT_PX - self.width_px) // 2, (PLANT_PX + self.width_px) // 2
        floor[top - 8 : bottom + 8] = 170
        floor[top:bottom] = 50, 60, 45
        travel_px = 0
        for number in range(self.frames):
            travel_px += 0 if number in self.still else self.step_px
            plant = floor.copy()
            for x in range(round(travel_px) % 190, PLANT_PX - 44, 190):
                plant[490:526, x : x + 44] = piece
            if self.walker:
                x = round(440 + 170 * math.sin(number / 8))
                plant[top - 100 : top - 30, x : x + 110] = person
            shake = shifting(self.shake_px * math.sin(number * 0.9), self.shake_px * math.sin(number * 0.55))
            image = cv2.warpPerspective(plant, shake @ self.to_picture, SIZE)
            image[: self.bars_px] = image[SIZE[1] - self.bars_px :] = 0
            yield Frame(Picture((image,)), number / FPS, 0)
