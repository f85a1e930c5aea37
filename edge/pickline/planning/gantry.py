"""A G-code machine's layout from its config, and the lead time and the cycle that its motors allow."""

import itertools

from pickline.config.pickers import ArmConfig, GcodeConfig
from pickline.config.recipes import TakeConfig
from pickline.config.schema import Config
from pickline.errors import PicklineError
from pickline_bridge.gcode.driver import seconds_needed
from pickline_bridge.gcode.machine import MachineLayout, MotionLimits
from pickline_bridge.gcode.stroke import Stroke


def machine_of(gcode: GcodeConfig) -> MachineLayout:
    return MachineLayout(
        bins=gcode.bins,
        travel_z_mm=gcode.travel_z_mm,
        limits_mm=gcode.limits_mm,
        grip_s=gcode.grip_ms / 1000,
        release_s=gcode.release_ms / 1000,
        grip_pin=gcode.grip_pin,
    )


def check_bins(arm: ArmConfig, config: Config) -> None:
    """Raises PicklineError if a recipe has a bin whose place a G-code machine does not know."""
    assert arm.gcode
    bins = set(arm.gcode.bins)
    for name, rules in config.all_recipes.items():
        unknown = {rule.bin for rule in rules.values() if isinstance(rule, TakeConfig)} - bins
        if unknown:
            raise PicklineError(
                f"The recipe {name} uses bin {min(unknown)}, and {arm.name} does not know where that is.\n"
                "Add the bin to its gcode.bins."
            )


def timing_needed(arm: ArmConfig, limits: MotionLimits, belt_width_mm: float, speed_mm_s: float) -> tuple[float, float]:
    """The lead time and the cycle, in seconds, for a flat piece in the worst corner of the reach.

    Raises UnreachableError.
    """
    frame = arm.robot_frame
    assert arm.gcode and frame
    machine = machine_of(arm.gcode)
    needs = []
    for x_mm, y_mm in itertools.product(arm.reach_mm, arm.across_mm or (0, belt_width_mm)):
        pose = frame.pose(x_mm, y_mm, (0, arm.approach_mm), 0, speed_mm_s)
        needs.append(seconds_needed(Stroke(pose, machine, limits), machine, limits))
    return max(lead_s for lead_s, _ in needs), max(cycle_s for _, cycle_s in needs)
