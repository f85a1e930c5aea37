"""Whether the camera's pictures are good enough: their rate, exposure, focus and blur."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from pickline.arrays import Image
from pickline.belt.looks import LOOKS_PER_PIECE
from pickline.belt.window import Window
from pickline.camera.frame import Frame
from pickline.doctor.finding import Finding

DARKEST, MOST_BURNT = 40, 0.02
"""The brightest half percent must pass the first, and at most the second's share of the window may be white."""
LEAST_CONTRAST, LEAST_EDGE_PIXELS, EDGE_REACH = 50, 200, 31
WIDEST_EDGE_PX, MOST_BLUR_PX = 2.5, 2.0
"""In the model's pixels."""


def check_pictures(
    frames: Sequence[Frame], fps: float, window: Window, speed_mm_s: float, mm_per_px: float, exposure_ms: float | None
) -> Iterator[Finding]:
    """`mm_per_px` is the model's scale."""
    needed = speed_mm_s * LOOKS_PER_PIECE / window.length_mm
    remedy = "Raise the frame rate, or lengthen the window. With a live camera, check this device's load too."
    yield Finding.of(
        "frame rate", fps >= max(needed, 5), f"{fps:.1f} fps; this speed needs {max(needed, 5):.1f}", remedy
    )
    scale = mm_per_px / 2
    warp = window.warp_to((round(window.length_mm / scale), round(window.width_mm / scale)))
    greys = [cv2.cvtColor(warp.colour(frame.picture), cv2.COLOR_BGR2GRAY) for frame in frames]
    yield _exposure(np.stack(greys))
    along, across = (_edge_px(greys, axis) for axis in (1, 0))
    if along is None or across is None:
        yield Finding("focus", "skipped", "no plain edges are in view", "Put some pieces on the belt.")
    else:
        remedy = "Focus the lens on the belt and clean it, or give the window more pixels."
        yield Finding.of("focus", across / 2 <= WIDEST_EDGE_PX, f"edges are {across * scale:.1f} mm wide", remedy)
    seen_mm = scale * max(along**2 - across**2, 0) ** 0.5 if along and across and speed_mm_s else None
    if (blur_mm := exposure_ms * speed_mm_s / 1000 if exposure_ms and speed_mm_s else seen_mm) is None:
        yield Finding("blur", "skipped", "no pieces were seen moving", "Run the belt with some pieces on it.")
    else:
        remedy = f"Expose for at most {MOST_BLUR_PX * mm_per_px / speed_mm_s * 1000:.1f} ms, and add light."
        detail = f"{blur_mm:.1f} mm at {speed_mm_s:.0f} mm/s"
        yield Finding.of("blur", blur_mm <= MOST_BLUR_PX * mm_per_px, detail, remedy)


def _exposure(greys: Image) -> Finding:
    bright, burnt = np.percentile(greys[:, ::2, ::2], 99.5), float(np.mean(greys >= 253))
    detail = f"the brightest parts are at {bright:.0f} of 255, and {burnt:.1%} is burnt out"
    remedy = "Add light, or raise the gain." if bright < DARKEST else "Shorten the exposure, or move the lamp's glare."
    return Finding.of("exposure", bool(bright >= DARKEST and burnt <= MOST_BURNT), detail, remedy)


def _edge_px(greys: list[Image], axis: int) -> float | None:
    """The width of the sharper edges that are crossed along this axis: their rise over their steepest slope."""
    widths, reach = [], np.ones((EDGE_REACH, 1) if axis == 0 else (1, EDGE_REACH), np.uint8)
    for grey in greys:
        # Averaging along the edge takes out noise, and leaves its width alone.
        smooth = cv2.blur(grey.astype(np.float32), (5, 1) if axis == 0 else (1, 5))
        slope, rise = abs(np.gradient(smooth, axis=axis)), cv2.morphologyEx(smooth, cv2.MORPH_GRADIENT, reach)
        steepest = (slope >= cv2.dilate(slope, reach)) & (rise >= LEAST_CONTRAST)
        widths.append(rise[steepest] / slope[steepest])
    found = np.concatenate(widths)
    return float(np.percentile(found, 25)) if len(found) >= LEAST_EDGE_PIXELS else None
