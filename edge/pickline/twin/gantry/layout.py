"""The config of the twin's gantry, set up as an integrator would by what `pickline doctor` says."""

import math
from collections.abc import Iterable
from typing import Any

from pickline.config.pickers import ArmConfig
from pickline.errors import PicklineError
from pickline.planning.gantry import timing_needed
from pickline.twin.gantry.axes import AxisSettings
from pickline.twin.gantry.marlin import GRIP_PIN
from pickline_bridge.gcode.machine import MotionLimits
from pickline_bridge.gcode.stroke import UnreachableError

SPEEDS_MM_S = (2000.0, 2000.0, 1000.0)
ACCELERATIONS_MM_S2 = (12_000.0, 12_000.0, 10_000.0)
JUNCTION_DEVIATION_MM = 0.01
"""Both firmwares come with about this."""
REACH_MM = 300
RUN_UP_MM = 1200
RUN_OUT_MM = 500
BESIDE_THE_BELT_MM = 100
BELT_Z_MM = -400
TRAVEL_HEIGHT_MM = 150
BIN_PITCH_MM = 50
SPARE = 1.1


def settings_for(belt_width_mm: float) -> AxisSettings:
    """As is usual with GRBL, the machine is homed at 0, and all its places are negative."""
    travel_mm = [
        (-(RUN_UP_MM + REACH_MM + RUN_OUT_MM), 0.0),
        (-(belt_width_mm + 2 * BESIDE_THE_BELT_MM), 0.0),
        (BELT_Z_MM - 5.0, 0.0),
    ]
    return AxisSettings(SPEEDS_MM_S, ACCELERATIONS_MM_S2, travel_mm, JUNCTION_DEVIATION_MM)


def gantry_config(
    name: str, url: str, start_mm: float, bins: Iterable[int], belt_width_mm: float, top_speed_mm_s: float
) -> ArmConfig:
    """With jaws that close across the belt. Its reach begins as far past `start_mm` as its lead time needs."""
    gcode: dict[str, Any] = {
        "limits_mm": settings_for(belt_width_mm).travel_mm,
        "travel_z_mm": BELT_Z_MM + TRAVEL_HEIGHT_MM,
        "bins": {number: (-RUN_OUT_MM - BIN_PITCH_MM * (index % 30), -20) for index, number in enumerate(bins)},
        "grip_pin": GRIP_PIN if "firmware=marlin" in url else None,
    }

    def placed(start_mm: float, lead_ms: float, cycle_s: float) -> ArmConfig:
        origin = -(start_mm + REACH_MM + RUN_OUT_MM), -BESIDE_THE_BELT_MM, BELT_Z_MM
        keys = {"name": name, "url": url, "reach_mm": (start_mm, start_mm + REACH_MM), "gcode": gcode}
        keys |= {"frame": (origin, (1, 0, 0), (0, -1, 0)), "wrist_deg": (90, 90)}
        return ArmConfig.model_validate(keys | {"lead_ms": lead_ms, "cycle_s": cycle_s})

    limits = MotionLimits(SPEEDS_MM_S, ACCELERATIONS_MM_S2, JUNCTION_DEVIATION_MM)
    try:
        # A slow belt makes for a long time on the ramp, and a fast one for a long way to its top.
        speeds_mm_s = top_speed_mm_s / 2, top_speed_mm_s
        needs = [timing_needed(placed(start_mm, 0, 1), limits, belt_width_mm, speed) for speed in speeds_mm_s]
    except UnreachableError as error:
        raise PicklineError(f"The twin's gantry cannot follow {top_speed_mm_s:.0f} mm/s. Lower --speed.") from error
    lead_s = SPARE * max(lead_s for lead_s, _ in needs)
    cycle_s = SPARE * max(cycle_s for _, cycle_s in needs)
    if lead_s > 10:
        raise PicklineError("The twin's gantry would wait too long on so slow a belt. Raise --speed.")
    return placed(math.ceil(start_mm + lead_s * top_speed_mm_s), math.ceil(lead_s * 1000), round(cycle_s, 2))
