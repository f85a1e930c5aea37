"""The config's pickers, as the planner sees them."""

import math

from pickline.belt.deadline import Deadline
from pickline.config.pickers import ArmConfig, EjectorConfig, PickerConfig
from pickline.config.recipes import TakeConfig
from pickline.config.schema import Config
from pickline.errors import PicklineError
from pickline.planning.arm import Arm
from pickline.planning.ejector import Ejector
from pickline.planning.gantry import check_bins
from pickline.planning.orders import Picker


def pickers_of(config: Config) -> list[Picker]:
    pickers = [_arm(each) if isinstance(each, ArmConfig) else _ejector(each, config) for each in config.picker]
    for arm in config.picker:
        if isinstance(arm, ArmConfig) and arm.gcode:
            check_bins(arm, config)
    for index, picker in enumerate(pickers):
        if config.picker[index].clearance_mm and not config.camera.height_mm:
            raise PicklineError(
                f"picker[{index}].clearance_mm needs the pieces' heights, and camera.height_mm is missing.\n"
                "Give the lens's height above the belt, or run `pickline calibrate`."
            )
        known_mm = _deadline(picker, config).place_needed_mm(config.belt.length_mm / 2, config.belt.speed_mm_s or 0)
        if picker.end_mm <= known_mm:
            key, verb = ("reach_mm", "ends at") if isinstance(picker, Arm) else ("at_mm", "is")
            raise PicklineError(
                f"picker[{index}].{key} {verb} {picker.end_mm:g}, but a piece is at {known_mm:.0f} before the picker "
                f"can act.\n{key} counts from the window's upstream edge. Check it and lead_ms, or move the picker."
            )
    return list(pickers)


def first_deadline(config: Config, look_s: float = 0) -> Deadline:
    """That of the picker nearest to the camera, for looks that take `look_s`. With no picker it is infinitely far."""
    pickers = pickers_of(config)
    if not pickers:
        return Deadline()
    return _deadline(min(pickers, key=lambda picker: picker.start_mm), config, look_s)


def _deadline(picker: Picker, config: Config, look_s: float = 0) -> Deadline:
    return Deadline(picker.start_mm, picker.notice_s + config.camera.latency_ms / 1000 + look_s)


def counts_the_encoder(picker: PickerConfig, config: Config) -> bool:
    address = picker.address
    return bool(config.encoder and not address.is_broker and config.encoder.address.device == address.device)


def _arm(arm: ArmConfig) -> Arm:
    return Arm(
        name=arm.name,
        start_mm=arm.reach_mm[0],
        end_mm=arm.reach_mm[1],
        cycle_s=arm.cycle_s,
        lead_s=arm.lead_ms / 1000,
        max_opening_mm=arm.max_opening_mm or math.inf,
        payload_kg=arm.payload_kg or math.inf,
        travel_s=arm.travel_s,
        across_mm=arm.across_mm or (-math.inf, math.inf),
        frame=arm.robot_frame,
        cup_mm=arm.cup_mm,
        wrist_deg=arm.wrist_on_belt_deg,
        approach_mm=arm.approach_mm,
    )


def _ejector(row: EjectorConfig, config: Config) -> Ejector:
    for name, rules in config.all_recipes.items():
        if row.bin is None and len({rule.bin for rule in rules.values() if isinstance(rule, TakeConfig)}) > 1:
            raise PicklineError(f"{row.name} throws into one bin, and the recipe {name} has several. Give it a bin.")
    return Ejector(
        row.name,
        row.at_mm,
        row.lanes,
        row.across_mm or (0, config.belt.width_mm),
        row.lead_ms / 1000,
        row.bin,
        row.min_pulse_ms / 1000,
        row.payload_kg or math.inf,
        counts_the_encoder(row, config),
    )
