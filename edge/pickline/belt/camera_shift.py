"""Notices a camera that has been moved, by what stands still around the window."""

import contextlib
import hashlib
import math
import statistics
from enum import Enum, auto
from pathlib import Path

import cv2
import numpy as np

from pickline.arrays import Floats, Image, Ints
from pickline.belt.window import Window
from pickline.camera.frame import Frame, Picture
from pickline.files import write_whole
from pickline.geometry import Warp, scaled, scaling

EVERY_S, WHILE_MOVED_S = 2.0, 0.25
"""Between full comparisons. Between those, a few edges are probed in every frame that is given."""
COLUMNS, TILE = 640, 64
MOST_SHIFT_MM, LEAST_TEXTURE, LEAST_MATCH, MOST_TILES = 3.0, 0.5, 0.3, 12
STILL_LEVELS, STILL_CORRELATION = 25, 0.85
"""A tile stands still if no pixel changes by the first or, under a lamp that flickers, its edges keep the second."""
CHECKS = 3
"""The camera is back once so many comparisons in a row say so."""
PROBES_A_TILE, LEAST_LIKENESS = 8, 0.8
SAVED_VIEWS = "view-*.png"

Tile = tuple[slice, slice]


class CameraState(Enum):
    """Where the camera is, against the view that was kept."""

    UNKNOWN = auto()
    """No view has been kept yet, or nothing stands still around the window."""
    IN_PLACE = auto()
    MOVED = auto()


class CameraShiftMonitor:
    """Compares the conveyor's frame with a view that it kept. New corners begin with a new view."""

    def __init__(self, window: Window, state_dir: str | None) -> None:
        factor = min(1, COLUMNS / window.picture_size[0])
        self._warp = Warp(window.picture_size, scaling(factor, factor), scaled(window.picture_size, factor))
        corners = (np.array(window.corners_px) * factor).astype(np.float32)
        self._mm_per_px = math.sqrt(window.length_mm * window.width_mm / cv2.contourArea(corners))
        self._most_shift_mm = max(MOST_SHIFT_MM * window.tolerance_scale, self._mm_per_px)
        self._tiles = _tiles_outside(corners, np.zeros(self._warp.size[::-1], np.uint8))
        self._taper = cv2.createHanningWindow((TILE, TILE), cv2.CV_32F)
        self._references: list[Floats] = []
        self._probes: list[_EdgeProbe] = []
        self._before: Image | None = None
        self._checked_s = -math.inf
        self._checks_in_place = 0
        self._shift_mm: float | None = None
        self.state = CameraState.UNKNOWN
        key = hashlib.sha256(repr((window.corners_px, window.picture_size)).encode()).hexdigest()[:12]
        self._file = Path(state_dir, SAVED_VIEWS.replace("*", key)) if state_dir else None
        if self._file and self._file.exists():
            saved = cv2.imread(str(self._file), cv2.IMREAD_GRAYSCALE)
            if saved is not None and saved.shape == self._warp.size[::-1]:
                self._adopt(saved)

    @property
    def doubt(self) -> str | None:
        """Why there must be no picks."""
        if self.state is not CameraState.MOVED:
            return None
        if self._shift_mm is None:
            cause = "The camera has moved, or the conveyor's frame is hidden or has changed."
        else:
            cause = f"The camera has moved by about {self._shift_mm:.0f} mm."
        return f"{cause} Put it back, or run `pickline calibrate`."

    def watch(self, frame: Frame, belt_moves: bool) -> None:
        """The frame must be lit. It takes a moving belt to tell what stands still."""
        if not self._tiles or not self._due(frame):
            return
        self._checked_s = frame.time_s
        view = self._warp.grey(frame.picture)
        if self.state is CameraState.UNKNOWN:
            if self._before is not None and belt_moves:
                self._begin(view, self._before)
            self._before = view if belt_moves else None
        else:
            self._compare(view)
        for probe in self._probes:
            probe.remember(frame.picture)

    def _due(self, frame: Frame) -> bool:
        waited_s = frame.time_s - self._checked_s
        if self.state is CameraState.MOVED:
            return waited_s >= WHILE_MOVED_S
        return waited_s >= EVERY_S or any(probe.has_changed(frame.picture) for probe in self._probes)

    def _begin(self, view: Image, before: Image) -> None:
        """The belt may run outside the window too, so only tiles that have stayed as they were are kept."""
        unchanged = [tile for tile in self._tiles if cv2.norm(view[tile], before[tile], cv2.NORM_INF) < STILL_LEVELS]
        self._keep(view, unchanged)
        if self.state is CameraState.UNKNOWN:
            self._keep(view, _with_same_edges(self._tiles, view, before))

    def _keep(self, view: Image, tiles: list[Tile]) -> None:
        still = np.zeros_like(view)
        for tile in tiles:
            still[tile] = np.maximum(view[tile], 1)
        self._adopt(still)
        if self._references and self._file:
            with contextlib.suppress(OSError):  # the journal raises the alarm for a full disk
                write_whole(self._file, cv2.imencode(".png", still)[1].tobytes())

    def _adopt(self, view: Image) -> None:
        """A tile must have edges both ways, or a shift along them would not show."""
        good = [tile for tile in self._tiles if view[tile].all() and _texture(view[tile]) >= LEAST_TEXTURE]
        if len(good) >= 2:
            self._tiles = good[:: math.ceil(len(good) / MOST_TILES)]
            self._references = [_evened(view[tile]) for tile in self._tiles]
            self._probes = [_EdgeProbe(view, self._tiles, axis) for axis in (0, 1)]
            self.state = CameraState.IN_PLACE

    def _compare(self, view: Image) -> None:
        """Someone who leans in hides some tiles. The others then decide."""
        shifts_mm = []
        for tile, reference in zip(self._tiles, self._references, strict=True):
            shift, match = cv2.phaseCorrelate(reference.copy(), _evened(view[tile]), self._taper)
            if match >= LEAST_MATCH:
                shifts_mm.append(math.hypot(*shift) * self._mm_per_px)
        enough = len(shifts_mm) >= len(self._tiles) / 3
        shift_mm = statistics.median(shifts_mm) if enough else None
        if shift_mm is None or shift_mm > self._most_shift_mm:
            self.state = CameraState.MOVED
            self._shift_mm = shift_mm
            self._checks_in_place = 0
            return
        self._checks_in_place += 1
        if self._checks_in_place >= CHECKS:
            self.state = CameraState.IN_PLACE


class _EdgeProbe:
    """Pairs of pixels astride the strongest edges of one direction. They are read straight from a frame's buffer."""

    def __init__(self, view: Image, tiles: list[Tile], axis: int) -> None:
        places = []
        for rows, columns in tiles:
            strength = abs(np.gradient(cv2.blur(view[rows, columns], (3, 3)).astype(np.float32), axis=axis))[2:-2, 2:-2]
            strongest = np.argpartition(strength, -PROBES_A_TILE, axis=None)[-PROBES_A_TILE:]
            in_tile = np.column_stack(np.unravel_index(strongest, strength.shape))
            places.append(in_tile + np.array([rows.start, columns.start]))
        middles = np.vstack(places) + 2.5
        across = np.eye(2)[axis]
        self._places = np.stack([middles - across, middles + across]) / view.shape
        """Rows and columns, as shares of the picture."""
        self._pixels: dict[tuple[int, ...], tuple[Ints, ...]] = {}
        """Those places as an index, for each shape of plane."""
        self._remembered: Floats | None = None

    def remember(self, picture: Picture) -> None:
        self._remembered = self._contrasts(picture)

    def has_changed(self, picture: Picture) -> bool:
        """A change of light scales all the contrasts alike, and does not count."""
        return self._remembered is not None and float(self._contrasts(picture) @ self._remembered) < LEAST_LIKENESS

    def _contrasts(self, picture: Picture) -> Floats:
        plane = picture.planes[0]
        if plane.shape not in self._pixels:
            rows, columns = np.moveaxis((self._places * plane.shape[:2]).astype(np.intp), -1, 0)
            self._pixels[plane.shape] = (rows, columns) if plane.ndim == 2 else (rows, columns, np.ones_like(rows))
        levels = plane[self._pixels[plane.shape]].astype(np.float32)
        contrasts = levels[1] - levels[0]
        return np.asarray(contrasts / max(math.sqrt(contrasts @ contrasts), 1))


def forget_views(state_dir: str | None) -> None:
    """After a calibration, the camera is in place wherever it is."""
    if state_dir:
        for file in Path(state_dir).glob(SAVED_VIEWS):
            file.unlink(missing_ok=True)


def _tiles_outside(corners: Floats, blank: Image) -> list[Tile]:
    inside = cv2.fillConvexPoly(blank, corners.astype(np.int32), (1,))
    tiles = [
        (slice(y, y + TILE), slice(x, x + TILE))
        for y in range(0, inside.shape[0] - TILE + 1, TILE // 2)
        for x in range(0, inside.shape[1] - TILE + 1, TILE // 4)
    ]
    return [tile for tile in tiles if not inside[tile].any()]


def _texture(tile: Image) -> float:
    """The spread of the gradient, in levels a pixel, in the direction in which it is least."""
    smooth = cv2.blur(tile, (3, 3))
    return min(float(abs(cv2.Sobel(smooth, cv2.CV_32F, *way)[8:-8, 8:-8]).std()) / 8 for way in ((1, 0), (0, 1)))


def _with_same_edges(tiles: list[Tile], view: Image, before: Image) -> list[Tile]:
    """The tiles that have stayed as they were, but for the light."""
    pairs = list(zip(_edges(view), _edges(before), strict=True))
    return [
        tile for tile in tiles if all(_correlation(now[tile], then[tile]) >= STILL_CORRELATION for now, then in pairs)
    ]


def _edges(view: Image) -> list[Floats]:
    """The gradients, each way, of what is coarser than a sensor's noise and finer than a lamp's bands."""
    levels = view.astype(np.float32)
    detail = cv2.subtract(cv2.blur(levels, (3, 3)), cv2.blur(levels, (9, 9)))
    return [np.asarray(cv2.Sobel(detail, cv2.CV_32F, *way), np.float32) for way in ((1, 0), (0, 1))]


def _correlation(first: Floats, second: Floats) -> float:
    return float(np.vdot(first, second)) / max(cv2.norm(first) * cv2.norm(second), 1)


def _evened(tile: Image) -> Floats:
    return cv2.blur(tile.astype(np.float32) - cv2.mean(tile)[0], (2, 2))
