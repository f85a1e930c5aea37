"""The lens, the belt's plane and its direction, from views of the sheet."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from pickline.arrays import Floats, Size
from pickline.calibration.sheet import SheetView
from pickline.camera.lens import Lens
from pickline.errors import PicklineError
from pickline.geometry import corners, project

LEAST_TRAVEL_MM, LEAST_VIEWS, MOST_LENS_VIEWS = 100, 6, 40
MOST_TWIST_MM, MOST_STRAY_MM = 2.0, 4.0
"""A sheet that lies on the belt changes its shape, and leaves its line, by no more."""
LEAST_TILT_DEG = 15
"""Between two views. With less, a near camera with a wide lens looks like a far one with a long lens."""


@dataclass(frozen=True, slots=True, eq=False)
class BeltPlane:
    """The lens, and the belt's plane as it sees it. The belt's x is the way that the sheet went."""

    lens: Lens
    to_mm: Floats
    """From undistorted pixels."""
    views: Sequence[SheetView]
    """Those of the sheet's ride on the belt."""
    error_mm: float
    """At the 95th percentile of the corners."""
    lens_mm: Floats | None
    """x, y and height, if the views tell."""

    def on_belt(self, pixels: Floats) -> Floats:
        return project(self.to_mm, self.lens.undistort(pixels))

    def place(self, view: SheetView, places_mm: Floats) -> Floats:
        """Where points of the sheet were on the belt."""
        seen = self.on_belt(view.pixels)
        own = np.column_stack([view.places_mm, np.ones(len(view.places_mm))])
        return np.asarray(
            np.column_stack([places_mm, np.ones(len(places_mm))]) @ np.linalg.lstsq(own, seen, rcond=None)[0]
        )


def solve_plane(views: Sequence[SheetView], size: Size) -> BeltPlane:
    if len(views) < LEAST_VIEWS:
        raise PicklineError(
            f"The sheet was found in {len(views)} pictures, and it takes {LEAST_VIEWS}.\n"
            "Check the focus and the light, slow the belt, or print a larger sheet. With no sheet, --no-sheet "
            "measures the lens from passing pieces."
        )
    lens, tilted = _lens(views, size)
    ride = _longest_ride(views, lens)
    to_sheet, offsets, errors = _plane(ride, lens)
    along = np.linalg.svd(offsets - offsets.mean(axis=0))[2][0]
    along *= np.sign((offsets[-1] - offsets[0]) @ along)
    to_mm = np.array([[*along, 0], [-along[1], along[0], 0], [0, 0, 1]]) @ to_sheet
    return BeltPlane(lens, to_mm, ride, float(np.percentile(errors, 95)), _lens_place(lens, to_mm) if tilted else None)


def _lens(views: Sequence[SheetView], size: Size) -> tuple[Lens, bool]:
    """And whether its focal length is a measured one."""
    chosen = [views[index] for index in np.unique(np.linspace(0, len(views) - 1, MOST_LENS_VIEWS).astype(int))]
    places = [np.column_stack([view.places_mm, np.zeros(len(view.pixels))]).astype(np.float32) for view in chosen]
    pixels = [view.pixels.astype(np.float32) for view in chosen]
    flags = cv2.CALIB_USE_INTRINSIC_GUESS | cv2.CALIB_FIX_ASPECT_RATIO | cv2.CALIB_FIX_K3 | cv2.CALIB_ZERO_TANGENT_DIST

    def fit(more_flags: int) -> tuple[Lens, Floats]:
        guess = Lens(max(size), size[0] / 2, size[1] / 2, 0, 0, 0, 0).matrix
        _, matrix, coefficients, turns, _ = cv2.calibrateCamera(
            places, pixels, size, guess, np.zeros(5), flags=flags | more_flags
        )
        normals = np.array([cv2.Rodrigues(turn)[0][:, 2] for turn in turns])
        return Lens(matrix[0, 0], matrix[0, 2], matrix[1, 2], *coefficients.ravel()[:4]), normals

    lens, normals = fit(cv2.CALIB_FIX_PRINCIPAL_POINT)
    if (
        np.degrees(np.arccos(np.clip((normals @ normals.T).min(), -1, 1))) >= LEAST_TILT_DEG
        and 0.2 < lens.focal_px / max(size) < 6
    ):
        return fit(0)[0], True
    if not 0.2 < lens.focal_px / max(size) < 6:
        lens = fit(cv2.CALIB_FIX_PRINCIPAL_POINT | cv2.CALIB_FIX_FOCAL_LENGTH)[0]
    return lens, False


def _longest_ride(views: Sequence[SheetView], lens: Lens) -> Sequence[SheetView]:
    """The views in a row through which the sheet only slid, and in one line."""
    straight = [lens.undistort(view.pixels) for view in views]
    best = views[:0]
    best_mm = 0.0
    first = 0
    while first < len(views):
        offsets = [np.zeros(2)]
        last = first + 1
        while last < len(views):
            # From the view before, since a plane that is fitted to one view is good only near it.
            to_sheet = cv2.findHomography(straight[last - 1], views[last - 1].places_mm)[0]
            shifts = project(to_sheet, straight[last]) - views[last].places_mm
            step = shifts.mean(axis=0)
            way = offsets[-1] / max(float(np.linalg.norm(offsets[-1])), 1e-9)
            allowed = 0.03 * np.linalg.norm(step)
            strays = np.linalg.norm(offsets[-1]) > 20 and abs(step @ (-way[1], way[0])) > MOST_STRAY_MM + allowed
            if strays or abs(shifts - step).max() > MOST_TWIST_MM + allowed:
                break
            offsets.append(offsets[-1] + step)
            last += 1
        travel_mm = float(np.linalg.norm(offsets[-1]))
        if last - first >= LEAST_VIEWS and travel_mm > best_mm:
            best = views[first:last]
            best_mm = travel_mm
        first = last
    if best_mm < LEAST_TRAVEL_MM:
        raise PicklineError(
            f"The sheet was not seen riding on the belt for {LEAST_TRAVEL_MM} mm.\n"
            "Tape it down flat, and run the belt so that it passes through the picture."
        )
    return best


def _plane(ride: Sequence[SheetView], lens: Lens) -> tuple[Floats, Floats, Floats]:
    """The homography under which every view is the sheet, only shifted; the shifts; and each corner's error."""
    straight = [lens.undistort(view.pixels) for view in ride]
    middle = len(ride) // 2
    first = cv2.findHomography(straight[middle], ride[middle].places_mm)[0]
    points = project(first, np.vstack(straight))
    places = np.vstack([view.places_mm for view in ride])
    owners = np.repeat(np.arange(len(ride)), [len(each) for each in straight])

    def mended(change: Floats) -> Floats:
        return np.asarray(np.eye(3) + np.pad(change.reshape(3, 2) / [[1], [1], [1000]], ((0, 0), (0, 1))))

    def misfit(change: Floats) -> tuple[Floats, Floats]:
        shifts = project(mended(change), points) - places
        offsets = np.column_stack([np.bincount(owners, axis) / np.bincount(owners) for axis in shifts.T])
        return shifts - offsets[owners], offsets

    change = np.zeros(6)
    for _ in range(5):
        errors = misfit(change)[0].ravel()
        slopes = np.column_stack([(misfit(change + step)[0].ravel() - errors) / 1e-6 for step in 1e-6 * np.eye(6)])
        change -= np.linalg.lstsq(slopes, errors, rcond=None)[0]
    errors, offsets = misfit(change)
    return mended(change) @ first, offsets, np.linalg.norm(errors, axis=1)


def _lens_place(lens: Lens, to_mm: Floats) -> Floats:
    belt = corners(-200, -200, 200, 200) + project(to_mm, np.array([[lens.centre_x, lens.centre_y]]))
    pixels = project(np.linalg.inv(to_mm), belt)
    _, turn, shift = cv2.solvePnP(np.column_stack([belt, np.zeros(4)]), pixels, lens.matrix, np.zeros(5))
    x, y, z = (-cv2.Rodrigues(turn)[0].T @ shift).ravel()
    return np.array([x, y, abs(z)])
