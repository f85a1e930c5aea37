"""From the belt's plane to the config's values: the window, the encoder, the camera's delay and a picker's frame."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pickline.arrays import Floats, Size
from pickline.calibration.solve import BeltPlane
from pickline.errors import PicklineError
from pickline.geometry import corners, project, scaling, shifting
from pickline_bridge.clock import between
from pickline_bridge.link import Reading

LONGEST_DELAY_S = 1.0
MOST_TOUCH_ERROR_MM = 5.0
MOST_SCALE_ERROR = 0.01
"""Between the sheet and an arm. It would put picks 10 mm off for each metre."""


class WrongScaleError(PicklineError):
    """An arm's touches that have the shape of the sheet's marks, but not their size."""


@dataclass(frozen=True, slots=True)
class EncoderFit:
    """An encoder's scale and the camera's delay, as the sheet's ride gives them."""

    mm_per_count: float
    delay_s: float | None
    """None if the belt's speed did not change, for a delay then looks like an offset."""
    error_mm: float
    at_zero_mm: float


def with_window(
    found: BeltPlane, rough_px: Sequence[tuple[float, float]], size: Size
) -> tuple[BeltPlane, Floats, Floats]:
    """The largest rectangle along the belt that lies within the rough corners and the picture.

    Returns the plane in that window's coordinates, its corners in pixels, and its length and width.
    """
    rough = np.array(rough_px, np.float64)
    if (rough < 0).any() or (rough > size).any():
        rough = corners(0, 0, *size)
    ends = found.on_belt(rough)
    if ends[0, 1] + ends[3, 1] > ends[1, 1] + ends[2, 1]:  # y = 0 stays on its side
        found = _moved(found, scaling(1, -1))
        ends = found.on_belt(rough)
    low, high = np.sort(ends, axis=0)[1:3]
    rim = np.vstack(
        [
            np.linspace(start, end, 20)
            for start, end in zip(corners(0, 0, 1, 1), np.roll(corners(0, 0, 1, 1), 1, 0), strict=True)
        ]
    )
    while (high - low).min() >= 50:
        pixels = found.lens.distort(project(np.linalg.inv(found.to_mm), low + rim * (high - low)))
        outside = rim[((pixels < 0) | (pixels > size)).any(axis=1)]
        if not len(outside):
            extent = np.floor(high - low)
            found = _moved(found, shifting(*-low))
            own = np.array([[0, 0], [0, 1], [1, 1], [1, 0]]) * extent
            return found, found.lens.distort(project(np.linalg.inv(found.to_mm), own)), extent
        # The side that is most out of the picture moves in.
        side = int(np.argmax([np.sum(outside[:, axis] == end) for end in (0, 1) for axis in (0, 1)]))
        (high if side > 1 else low)[side % 2] += -1 if side > 1 else 1
    raise PicklineError("No window along the belt fits within belt.corners_px. Set them roughly around the belt first.")


def _moved(found: BeltPlane, matrix: Floats) -> BeltPlane:
    lens_mm = (
        None if found.lens_mm is None else np.append(project(matrix, found.lens_mm[None, :2])[0], found.lens_mm[2])
    )
    return replace(found, to_mm=matrix @ found.to_mm, lens_mm=lens_mm)


def unwrapped(readings: Sequence[Reading], bits: int) -> Floats:
    steps = [between(one.count, other.count, 1 << bits) for one, other in itertools.pairwise(readings)]
    return np.cumsum([0.0, *steps])


def fit_encoder(
    times_s: Floats, travels_mm: Floats, readings: Sequence[Reading], bits: int, delay_s: float
) -> EncoderFit:
    """The travel is that of the sheet, as the camera saw it. `delay_s` is the config's."""
    stamps = [reading.time_s for reading in readings]
    counts = unwrapped(readings, bits)
    if len(readings) < 2 or not np.ptp(np.interp(times_s - delay_s, stamps, counts)) >= 10:
        raise PicklineError("The encoder did not count while the sheet moved. Check it with `pickline doctor`.")

    def fit(delay_s: float) -> EncoderFit:
        counted = np.column_stack([np.interp(times_s - delay_s, stamps, counts), np.ones(len(times_s))])
        scale, offset = np.linalg.lstsq(counted, travels_mm, rcond=None)[0].tolist()
        return EncoderFit(scale, delay_s, float(np.std(travels_mm - counted @ (scale, offset))), offset)

    best = min(map(fit, np.arange(0, LONGEST_DELAY_S, 0.001).tolist()), key=lambda each: each.error_mm)
    assert best.delay_s is not None
    plain = min(fit(best.delay_s + off).error_mm for off in (-0.03, 0.03)) > 1.5 * best.error_mm + 0.1
    return best if plain else replace(fit(delay_s), delay_s=None)


def fit_frame(on_belt_mm: Floats, touched: Floats) -> tuple[Floats, float]:
    """The belt's origin and its two axes in the picker's coordinates, and the largest error in millimetres."""
    belt = on_belt_mm - on_belt_mm.mean(axis=0)
    own = touched - touched.mean(axis=0)
    ratio = max(float(np.linalg.norm(own) / np.linalg.norm(belt)), 1e-9)
    unit = min((1, 0.1, 0.001, 1 / 25.4), key=lambda each: abs(np.log(ratio / each)))  # mm, cm, m or inches
    left, _, right = np.linalg.svd(belt.T @ own, full_matrices=False)
    axes = unit * left @ right

    def worst_error_mm(scale: float) -> float:
        return float(np.linalg.norm(scale * belt @ axes - own, axis=1).max() / unit)

    scale = ratio / unit
    if abs(scale - 1) > MOST_SCALE_ERROR and worst_error_mm(scale) <= MOST_TOUCH_ERROR_MM:
        given_mm = float(np.linalg.norm(on_belt_mm[1] - on_belt_mm[0]))
        raise WrongScaleError(
            f"By the arm's touches it is {scale * given_mm:.0f} mm from A to B, and not the {given_mm:.0f} mm given."
        )
    error_mm = worst_error_mm(1)
    if error_mm > MOST_TOUCH_ERROR_MM:
        raise PicklineError(
            f"Those points miss the sheet's marks by {error_mm:.0f} mm. Touch A, B and C, in that order."
        )
    return np.vstack([touched.mean(axis=0) - on_belt_mm.mean(axis=0) @ axes, axes]), error_mm
