"""A tilted camera with a distorting lens over a belt that carries the calibration sheet. OpenCV's model draws it."""

import cv2
import numpy as np

from pickline.calibration.sheet import DOTS_PER_MM, Sheet
from pickline.camera.frame import Frame, Picture
from pickline.twin.truth import Drive

DRIVE = Drive(points=((0, 0), (2, 0), (2.3, 350), (3, 350), (3.2, 60), (3.5, 60), (3.7, 400)))
"""For the first second the sheet is held in the air."""
DELAY_S = 0.12


def turn(x=0.0, y=0.0, z=0.0):
    return cv2.Rodrigues(np.radians([x, y, z]))[0]


class SheetCamera:
    """The world's x runs with the belt, and its z points down, away from the camera."""

    def __init__(
        self, size=(1280, 720), tilt=(9, -14, 20), bend=(-0.22, 0.06, 0.0004, -0.0003), height_mm=900, paper="a4"
    ):
        self.size, self.height_mm, self.sheet = size, height_mm, Sheet(paper)
        self._matrix = np.array(
            [[0.85 * size[0], 0, size[0] / 2 + 11], [0, 0.85 * size[0], size[1] / 2 - 8], [0, 0, 1]]
        )
        self._turn, self._bend = turn(*tilt), np.array(bend, float)
        self._shift = np.array([0, 0, height_mm / self._turn[2, 2]])
        page, self._start_mm = self.sheet.drawn()
        self._page = cv2.resize(page, None, fx=0.2, fy=0.2, interpolation=cv2.INTER_AREA) // 4 * 3 + 30
        pixels = np.mgrid[: size[1], : size[0]][::-1].reshape(2, -1).T[:, None].astype(np.float32)
        stop = cv2.TERM_CRITERIA_COUNT, 20, 0
        undistort = getattr(cv2, "undistortPointsIter", None)
        rays = (
            undistort(pixels, self._matrix, self._bend, None, None, stop)
            if undistort
            else cv2.undistortPoints(pixels, self._matrix, self._bend, criteria=stop)
        )
        self._rays, self._rng = rays.reshape(size[1], size[0], 2), np.random.default_rng(0)

    def pixels_of(self, belt_mm):
        points = np.column_stack([belt_mm, np.zeros(len(belt_mm))])
        return (
            cv2.projectPoints(points, cv2.Rodrigues(self._turn)[0], self._shift, self._matrix, self._bend)[0][:, 0]
            + 0.5
        )

    def sheet_at(self, time_s):
        """The matrix from (x, y, 1) on its pattern to the world."""
        if time_s < 1:
            phase = 9 * time_s
            held = turn(32 * np.cos(phase), 32 * np.sin(phase), 10 * phase)
            return np.column_stack(
                [held[:, :2], held @ (-128, -80, 0) + (170 * np.sin(phase), 70 * np.cos(phase), -220)]
            )
        return np.column_stack([turn(z=7)[:, :2], (DRIVE.travel_at(time_s) - 480, -110, 0)])

    def frame(self, time_s):
        to_camera = self._turn @ self.sheet_at(time_s - DELAY_S) + np.outer(self._shift, (0, 0, 1))
        on_page = (
            cv2.perspectiveTransform(self._rays, np.linalg.inv(to_camera)) + self._start_mm
        ) * DOTS_PER_MM / 5 - 0.5
        grey = cv2.remap(self._page, on_page.astype(np.float32), None, cv2.INTER_LINEAR, borderValue=45)
        noisy = cv2.GaussianBlur(grey, (0, 0), 0.8) + self._rng.integers(0, 7, grey.shape, np.uint8)
        return Frame(Picture((cv2.cvtColor(noisy, cv2.COLOR_GRAY2BGR),)), time_s, 0)

    def frames(self, slanted=True):
        return map(self.frame, [*np.arange(0.2, 1.1, 0.1)] * slanted + [*np.arange(2, 5, 0.1)])

    def worst_error_mm(self, window):
        """Over the whole window, once the choice of its origin and of the side for y = 0 is allowed for."""
        grid = np.mgrid[-600:600:20, -400:400:20].reshape(2, -1).T.astype(float)
        pixels = self.pixels_of(grid)
        seen = ((pixels > 0) & (pixels < self.size)).all(axis=1)
        found = cv2.perspectiveTransform(window.lens.undistort(pixels[seen])[None], window.to_mm)[0]
        inside = ((found > 0) & (found < window.size_mm)).all(axis=1)
        errors = (found[inside] - grid[seen][inside] * (1, side) for side in (1, -1))
        return min(np.linalg.norm(each - each.mean(axis=0), axis=1).max() for each in errors)
