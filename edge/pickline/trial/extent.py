"""How far the belt reaches, in a view from above in which it runs along +x.

The motion shows some of the belt. The rest is what adjoins that, up to the first edges that stand still.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from pickline.arrays import Floats, Image

EDGE_LEVELS, EDGE_SHARE = 2.5, 0.02
"""An edge changes by this many levels a pixel, plus this share of the brightness."""
BORDER_SHARE = 0.35
"""A row or column with more of its pixels on edges is no bare belt."""
LANE_PX = 2.0
"""The standard deviation of the band that a trajectory vouches for."""
TRACE_SHARE = 0.03
"""Of the busiest row's or column's motion. Less is no evidence of a belt."""
FRINGE_PX = 7
NEIGHBOUR_SHARE, STREAK_SHARE = 0.05, 0.07
"""Two bands are one belt if the quieter has the first share of the other's motion, and what parts them has
under the second share of their width."""
COVER_POWER = 4
"""A window is worth its length times this power of the share of the belt's width that it covers."""
LEAST_SIDE_PX = 16


@dataclass(frozen=True, slots=True, eq=False)
class TopView:
    """The background and the trajectories, as seen from above."""

    background: Image
    noise: Floats
    visible: Image
    """Whether each pixel is in the camera's picture."""
    paths: list[Floats]
    weights: Floats


def belt_box(view: TopView) -> tuple[slice, slice] | None:
    """The rows and columns of the window. All of it is visible."""
    edges = _edges(view) & view.visible
    motion = _motion(view)
    columns = _span(motion.sum(axis=0))
    rows = _band(motion.sum(axis=1), edges[:, columns], view.visible[:, columns])
    columns = _band(motion[rows].sum(axis=0), edges[rows].T, view.visible[rows].T)
    return _inscribed(view.visible, rows, columns, motion.sum(axis=1))


def _edges(view: TopView) -> Image:
    smooth = cv2.GaussianBlur(view.background.astype(np.float32), (0, 0), 1.2)
    along = cv2.Sobel(smooth, cv2.CV_32F, 1, 0, scale=1 / 8)
    across = cv2.Sobel(smooth, cv2.CV_32F, 0, 1, scale=1 / 8)
    threshold = EDGE_LEVELS + EDGE_SHARE * smooth + view.noise[..., None]
    return np.asarray((np.hypot(along, across) > threshold).any(axis=2))


def _motion(view: TopView) -> Floats:
    """A picture of where the paths go. Each spreads its weight along its length."""
    motion = np.zeros(view.visible.shape, np.float32)
    last = np.subtract(motion.shape[::-1], 1)
    for path, weight in zip(view.paths, view.weights, strict=True):
        (start, _), (stop, _) = np.clip([path.min(axis=0), path.max(axis=0)], 0, last).astype(int)
        row = int(np.clip(np.median(path[:, 1]), 0, last[1]))
        motion[row, start : stop + 1] += weight / (stop + 1 - start)
    return cv2.GaussianBlur(motion, (0, 0), LANE_PX)


def _span(motion: Floats) -> slice:
    busy = np.flatnonzero(motion >= TRACE_SHARE * motion.max())
    return slice(busy[0], busy[-1] + 1)


def _busy_all_round(motion: Floats) -> Image:
    """The rows with motion on both sides. An edge there is a streak, and one at the motion's fringe a border."""
    busy = (motion >= TRACE_SHARE * motion.max()).astype(np.uint8)
    inner = cv2.erode(busy[:, None], np.ones((2 * FRINGE_PX + 1, 1), np.uint8)).ravel()
    inner[motion.argmax()] = 1
    return inner.astype(bool)


def _band(motion: Floats, edges: Image, visible: Image) -> slice:
    """The run of rows that holds the most motion and crosses no border."""
    seen = visible.sum(axis=1)
    bare = edges.sum(axis=1) < BORDER_SHARE * seen
    busy = _busy_all_round(motion)
    changes = np.flatnonzero(np.diff(bare | busy, prepend=False, append=False))
    bands = [slice(start, stop) for start, stop in changes.reshape(-1, 2).tolist()]
    best = max(bands, key=lambda band: motion[band].sum())
    neighbours = [band for band in bands if motion[band].sum() >= NEIGHBOUR_SHARE * motion[best].sum()]
    for band in sorted(neighbours, key=lambda band: abs(band.start - best.start)):
        gap = max(band.start - best.stop, best.start - band.stop)
        joined = slice(min(band.start, best.start), max(band.stop, best.stop))
        if gap < STREAK_SHARE * (joined.stop - joined.start):
            best = joined
    return best


def _inscribed(visible: Image, rows: slice, columns: slice, motion: Floats) -> tuple[slice, slice] | None:
    """Where the picture's edge cuts the belt aslant, the window gives up length sooner than width."""
    inside = visible[rows, columns]
    starts = np.where(inside.any(axis=1), inside.argmax(axis=1), inside.shape[1])
    stops = inside.shape[1] - inside[:, ::-1].argmax(axis=1)
    # Half of a row's worth is that it is belt, and half that pieces were seen on it.
    worth = 1 / len(inside) + motion[rows] / motion[rows].sum()
    covered = np.concatenate([[0], np.cumsum(worth)])
    best = None
    best_value = 0.0
    for top in range(len(inside) - LEAST_SIDE_PX):
        start = np.maximum.accumulate(starts[top:])
        stop = np.minimum.accumulate(stops[top:])
        values = (stop - start) * (covered[top + 1 :] - covered[top]) ** COVER_POWER * (stop - start >= LEAST_SIDE_PX)
        last = LEAST_SIDE_PX + int(values[LEAST_SIDE_PX:].argmax())
        if values[last] > best_value:
            best_value = values[last]
            best = (
                slice(rows.start + top, rows.start + top + last + 1),
                slice(columns.start + start[last], columns.start + stop[last]),
            )
    return best
