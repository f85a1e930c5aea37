"""Picks with every field set."""

from pickline_bridge.messages import Pose
from tests.support.peers import a_pick

POSE = Pose(
    x=0.5,
    y=-0.25,
    z=0.125,
    angle_deg=-30,
    grasp=(0.5, -0.25, 0.1875),
    approach=(0.5, -0.25, 0.25),
    velocity=(0, 0.5, 0),
)
DETAILS = {
    "gripper": "suction",
    "grasp_height_mm": 62.5,
    "approach_height_mm": 125,
    "height_mm": 75,
    "height_source": "measured",
    "length_mm": 110,
    "width_mm": 80,
    "mass_kg": 1.25,
    "score": 0.875,
    "pose": POSE,
}
"""A 32-bit float holds each of these exactly."""


def a_complete_pick(number=1, due_in_ms=5000, **fields):
    return a_pick(number, due_in_ms, **DETAILS | fields)


def details_in(pick):
    return {name: getattr(pick, name) for name in DETAILS}
