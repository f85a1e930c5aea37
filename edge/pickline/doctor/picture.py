"""Whether the camera's pictures are good enough: their rate, exposure, focus and blur."""

import math
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from pickline.arrays import Image
from pickline.belt.looks import LOOKS_PER_PIECE
from pickline.belt.window import Window
from pickline.camera.frame import Frame
from pickline.doctor.finding import Finding

LEAST_FPS = 5
DARKEST = 40
"""The brightest half percent of the window must pass this level."""
MOST_BURNT = 0.02
"""The share of the window that may be white."""
LEAST_CONTRAST = 50
LEAST_EDGE_PIXELS = 200
EDGE_REACH = 31
WIDEST_EDGE_PX = 2.5
MOST_BLUR_PX = 2.0
"""These two are in the model's pixels."""


def check_pictures(
    frames: Sequence[Frame], fps: float, window: Window, speed_mm_s: float, mm_per_px: float, exposure_ms: float | None
) -> Iterator[Finding]:
    """`mm_per_px` is the model's scale."""
    yield _frame_rate(fps, speed_mm_s, window)
    scale = mm_per_px / 2
    warp = window.warp_to((round(window.length_mm / scale), round(window.width_mm / scale)))
    greys = [cv2.cvtColor(warp.colour(frame.picture), cv2.COLOR_BGR2GRAY) for frame in frames]
    yield _exposure(np.stack(greys))
    along_mm = scale * _edge_px(greys, axis=1)
    across_mm = scale * _edge_px(greys, axis=0)
    has_edges = bool(along_mm and across_mm)
    if has_edges:
        yield _focus(across_mm, mm_per_px)
    else:
        yield Finding("focus", "skipped", "no plain edges are in view", "Put some pieces on the belt.")
    if speed_mm_s and exposure_ms:
        yield _blur(exposure_ms * speed_mm_s / 1000, speed_mm_s, mm_per_px)
    elif speed_mm_s and has_edges:
        yield _blur(math.sqrt(max(along_mm**2 - across_mm**2, 0)), speed_mm_s, mm_per_px)
    else:
        yield Finding("blur", "skipped", "no pieces were seen moving", "Run the belt with some pieces on it.")


def _frame_rate(fps: float, speed_mm_s: float, window: Window) -> Finding:
    needed = max(speed_mm_s * LOOKS_PER_PIECE / window.length_mm, LEAST_FPS)
    remedy = "Raise the frame rate, or lengthen the window. With a live camera, check this device's load too."
    return Finding.of("frame rate", fps >= needed, f"{fps:.1f} fps; this speed needs {needed:.1f}", remedy)


def _exposure(greys: Image) -> Finding:
    bright = np.percentile(greys[:, ::2, ::2], 99.5)
    burnt = float(np.mean(greys >= 253))
    detail = f"the brightest parts are at {bright:.0f} of 255, and {burnt:.1%} is burnt out"
    remedy = "Add light, or raise the gain." if bright < DARKEST else "Shorten the exposure, or move the lamp's glare."
    return Finding.of("exposure", bool(bright >= DARKEST and burnt <= MOST_BURNT), detail, remedy)


def _focus(edge_mm: float, mm_per_px: float) -> Finding:
    remedy = "Focus the lens on the belt and clean it, or give the window more pixels."
    return Finding.of("focus", edge_mm <= WIDEST_EDGE_PX * mm_per_px, f"edges are {edge_mm:.1f} mm wide", remedy)


def _blur(blur_mm: float, speed_mm_s: float, mm_per_px: float) -> Finding:
    most_mm = MOST_BLUR_PX * mm_per_px
    remedy = f"Expose for at most {most_mm / speed_mm_s * 1000:.1f} ms, and add light."
    return Finding.of("blur", blur_mm <= most_mm, f"{blur_mm:.1f} mm at {speed_mm_s:.0f} mm/s", remedy)


def _edge_px(greys: list[Image], axis: int) -> float:
    """The width of the sharper edges that are crossed along this axis, or 0 if there are too few.

    An edge's width is its rise over its steepest slope.
    """
    reach = np.ones((EDGE_REACH, 1) if axis == 0 else (1, EDGE_REACH), np.uint8)
    widths = []
    for grey in greys:
        # Averaging along the edge takes out noise, and leaves its width alone.
        smooth = cv2.blur(grey.astype(np.float32), (5, 1) if axis == 0 else (1, 5))
        slope = abs(np.gradient(smooth, axis=axis))
        rise = cv2.morphologyEx(smooth, cv2.MORPH_GRADIENT, reach)
        steepest = (slope >= cv2.dilate(slope, reach)) & (rise >= LEAST_CONTRAST)
        widths.append(rise[steepest] / slope[steepest])
    found = np.concatenate(widths)
    return float(np.percentile(found, 25)) if len(found) >= LEAST_EDGE_PIXELS else 0
