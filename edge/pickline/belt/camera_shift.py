"""Notices a camera that has been moved, by what stands still around the window."""

import contextlib
import hashlib
import math
import statistics
from pathlib import Path

import cv2
import numpy as np

from pickline.arrays import Floats, Image
from pickline.belt.window import Window
from pickline.camera.frame import Frame
from pickline.files import write_whole
from pickline.geometry import Warp, scaled, scaling

EVERY_S, COLUMNS, TILE = 2.0, 640, 64
MOST_SHIFT_MM, LEAST_TEXTURE, LEAST_MATCH, MOST_TILES = 3.0, 0.5, 0.3, 12
CHECKS = 3
"""In a row, so that someone who leans in raises no alarm."""


class CameraShiftMonitor:
    def __init__(self, window: Window, state_dir: str | None) -> None:
        """The first view with these corners is kept, so new corners begin with a new one."""
        factor = min(1, COLUMNS / window.picture_size[0])
        self._warp = Warp(window.picture_size, scaling(factor, factor), scaled(window.picture_size, factor))
        corners = (np.array(window.corners_px) * factor).astype(np.float32)
        self._mm_per_px = math.sqrt(window.length_mm * window.width_mm / cv2.contourArea(corners))
        inside = cv2.fillConvexPoly(np.zeros(self._warp.size[::-1], np.uint8), corners.astype(np.int32), (1,))
        starts = (
            (y, x)
            for y in range(0, len(inside) - TILE + 1, TILE // 2)
            for x in range(0, inside.shape[1] - TILE + 1, TILE // 4)
        )
        self._places = [tile for y, x in starts if not inside[tile := np.s_[y : y + TILE, x : x + TILE]].any()]
        key = hashlib.sha256(repr((window.corners_px, window.picture_size)).encode()).hexdigest()[:12]
        self._file = Path(state_dir, f"view-{key}.png") if state_dir else None
        saved = cv2.imread(str(self._file), cv2.IMREAD_GRAYSCALE) if self._file and self._file.exists() else None
        self._references: list[Floats] = []
        self._before: Image | None = None
        self._checked_s, self._moved = -math.inf, 0
        self._taper = cv2.createHanningWindow((TILE, TILE), cv2.CV_32F)
        self.problem: str | None = None
        if saved is not None:
            self._adopt(saved)

    def watch(self, frame: Frame, belt_moves: bool) -> None:
        if not self._places or frame.time_s - self._checked_s < EVERY_S:
            return
        self._checked_s, view = frame.time_s, self._warp.grey(frame.picture)
        if self._references:
            self._compare(view)
        elif self._before is not None and belt_moves:
            self._begin(view, self._before)
        self._before = view if belt_moves else None

    def _begin(self, view: Image, before: Image) -> None:
        """The belt may run outside the window too, so only tiles that have stayed as they were are kept."""
        still = np.zeros_like(view)
        for tile in self._places:
            if cv2.norm(view[tile], before[tile], cv2.NORM_INF) < 25:
                still[tile] = np.maximum(view[tile], 1)
        if self._adopt(still) and self._file:
            with contextlib.suppress(OSError):  # the journal raises the alarm for a full disk
                write_whole(self._file, cv2.imencode(".png", still)[1].tobytes())

    def _adopt(self, view: Image) -> bool:
        """A tile must have edges both ways, or a shift along them would not show."""
        textures = {
            index: min(
                float(abs(cv2.Sobel(cv2.blur(view[tile], (3, 3)), cv2.CV_32F, *way)[8:-8, 8:-8]).std())
                for way in ((1, 0), (0, 1))
            )
            / 8
            for index, tile in enumerate(self._places)
            if view[tile].all()
        }
        good = [index for index in textures if textures[index] >= LEAST_TEXTURE]
        if len(good) >= 2:
            self._places = [self._places[index] for index in good[:: -(-len(good) // MOST_TILES)]]
            self._references = [_evened(view[tile]) for tile in self._places]
        return len(good) >= 2

    def _compare(self, view: Image) -> None:
        shifts = []
        for tile, then in zip(self._places, self._references, strict=True):
            shift, match = cv2.phaseCorrelate(then.copy(), _evened(view[tile]), self._taper)
            shifts.append(math.hypot(*shift) * self._mm_per_px if match >= LEAST_MATCH else math.inf)
        shift_mm = statistics.median(shifts)
        self._moved = self._moved + 1 if shift_mm > MOST_SHIFT_MM else 0
        how = (
            f"has moved by about {shift_mm:.0f} mm" if shift_mm < 1e5 else "has moved, or its surroundings have changed"
        )
        self.problem = f"The camera {how}. Put it back, or run `pickline calibrate`." if self._moved >= CHECKS else None


def _evened(tile: Image) -> Floats:
    return cv2.blur(tile.astype(np.float32) - cv2.mean(tile)[0], (2, 2))
