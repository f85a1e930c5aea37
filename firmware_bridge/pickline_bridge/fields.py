"""A pick as named numbers, for the links that carry no JSON. docs/links.md explains each."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from pickline_bridge.messages import Pick, Pose, Pulse, Vector

HEAD = ("kind", "number", "revision", "due_ms", "expires_ms", "due_unix_ms")
"""What the link adds: which command this is, and when it is due."""
BASICS = ("bin", "x_mm", "y_mm", "speed_mm_s", "angle_deg", "opening_mm", "count")
PULSE = ("first_lane", "last_lane", "pulse_ms", "valve_ms")
_SIZES = ("grasp_height_mm", "approach_height_mm", "height_mm", "length_mm", "width_mm", "mass_kg", "score")
_GRASP = ("x", "y", "z")
_APPROACH = ("approach_x", "approach_y", "approach_z")
_VELOCITY = ("vx", "vy", "vz")
DETAILS = (*_SIZES, "height_source", "suction", "calibrated", *_GRASP, *_APPROACH, *_VELOCITY, "angle")
"""Serial controllers and PLCs that ask for complete picks get these, in this order."""
TEXT_FIELDS = (*HEAD, *BASICS, *PULSE, *DETAILS)
HEIGHT_SOURCES = (None, "measured", "default")


def numbers_of(pick: Pick) -> dict[str, float]:
    """BASICS, PULSE and DETAILS. What is not known is 0."""
    numbers = {name: getattr(pick, name) or 0 for name in (*BASICS, *_SIZES)}
    numbers["height_source"] = HEIGHT_SOURCES.index(pick.height_source)
    numbers["suction"] = int(pick.gripper == "suction")
    numbers["calibrated"] = int(pick.pose is not None)
    pose = pick.pose or _pose_on_the_belt(pick)
    grasp = pose.grasp or (pose.x, pose.y, pose.z)
    numbers.update(zip(_GRASP, grasp, strict=True))
    numbers.update(zip(_APPROACH, pose.approach or grasp, strict=True))
    numbers.update(zip(_VELOCITY, pose.velocity or (0, 0, 0), strict=True))
    numbers["angle"] = pose.angle_deg
    pulse = pick.pulse or Pulse(first_lane=0, last_lane=0, length_ms=0, lead_ms=0)
    numbers.update(zip(PULSE, (pulse.first_lane, pulse.last_lane, pulse.length_ms, pulse.lead_ms), strict=True))
    return numbers


def details_of(pick: Pick) -> list[float]:
    numbers = numbers_of(pick)
    return [numbers[name] for name in DETAILS]


def pick_fields(given: Mapping[str, float]) -> dict[str, Any]:
    """For a picker's end: the fields of a `Pick` that these numbers hold."""
    numbers: Mapping[str, float] = defaultdict(float, given)
    fields: dict[str, Any] = {name: given[name] for name in BASICS if name in given}
    fields |= {name: given.get(name) or None for name in _SIZES}
    fields["height_source"] = dict(enumerate(HEIGHT_SOURCES)).get(round(numbers["height_source"]))
    if numbers["pulse_ms"]:
        fields["pulse"] = {
            "first_lane": numbers["first_lane"],
            "last_lane": numbers["last_lane"],
            "length_ms": numbers["pulse_ms"],
            "lead_ms": numbers["valve_ms"],
        }
    elif "suction" in given:
        fields["gripper"] = "suction" if numbers["suction"] else "jaws"
    if numbers["calibrated"]:
        fields["pose"] = _pose_in(numbers)
    return fields


def _pose_on_the_belt(pick: Pick) -> Pose:
    """A picker that is not calibrated works in the belt's own frame."""
    return Pose(
        x=pick.x_mm,
        y=pick.y_mm,
        z=0,
        angle_deg=pick.angle_deg,
        grasp=(pick.x_mm, pick.y_mm, pick.grasp_height_mm or 0),
        approach=(pick.x_mm, pick.y_mm, pick.approach_height_mm or 0),
        velocity=(pick.speed_mm_s, 0, 0),
    )


def _pose_in(numbers: Mapping[str, float]) -> Pose:
    grasp = _vector(numbers, _GRASP)
    approach = _vector(numbers, _APPROACH)
    # The belt's surface lies on the line from the approach point through the grasp point.
    descent_mm = numbers["approach_height_mm"] - numbers["grasp_height_mm"]
    beyond = numbers["grasp_height_mm"] / descent_mm if descent_mm else 0
    x, y, z = (low + (low - high) * beyond for low, high in zip(grasp, approach, strict=True))
    velocity = _vector(numbers, _VELOCITY)
    return Pose(x=x, y=y, z=z, angle_deg=numbers["angle"], grasp=grasp, approach=approach, velocity=velocity)


def _vector(numbers: Mapping[str, float], names: tuple[str, str, str]) -> Vector:
    return numbers[names[0]], numbers[names[1]], numbers[names[2]]
