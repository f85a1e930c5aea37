"""What a robot is told of a piece."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from pickline.belt.position import Position
from pickline.config.schema import Config
from pickline.planning.commands import command
from pickline.planning.equipment import pickers_of
from pickline.planning.orders import Candidate
from pickline.planning.recipe import RecipeRule
from pickline.tracking.piece import Piece
from pickline.vision.shape import Shape

BRICK = Piece("run-1", "run", "brick", 0.9, 0, 100, 120, 80, 60, 3, 0, 600, Shape.of_box(120, 80), 1.1)
BRICK = replace(BRICK, height_source="measured", grasp_height_mm=56)
BELT = {"corners_px": [(0, 0), (500, 0), (500, 640), (0, 640)], "width_mm": 500, "length_mm": 640}
IN_METRES = [(0.2, -1, 0.3), (0, 0.001, 0), (0.001, 0, 0)]
GCODE = {"limits_mm": [(-900, 0)] * 3, "travel_z_mm": -10, "bins": {1: (-5, -5)}}


def pick_for(piece=BRICK, **keys):
    arm = {"name": "arm", "url": "mqtt://unused", "reach_mm": (900, 1500), "cycle_s": 1} | keys
    (picker,) = pickers_of(Config(name="line", camera={"source": "unused"}, belt=BELT, picker=[arm]))
    (order,) = picker.commit([Candidate(piece, RecipeRule(1, 1))], Position(0, 800, 500), 0)
    return command(order, 0)


def test_jaws_go_halfway_down_the_piece_and_a_cup_to_its_surface():
    jaws = pick_for()
    cup = pick_for(gripper="suction", cup_mm=30, approach_mm=20)
    assert (jaws.gripper, jaws.grasp_height_mm, jaws.approach_height_mm, jaws.opening_mm) == ("jaws", 28, 110, 100)
    assert (cup.gripper, cup.grasp_height_mm, cup.approach_height_mm, cup.opening_mm) == ("suction", 56, 80, 0)
    assert (cup.height_mm, cup.length_mm, cup.width_mm, cup.mass_kg, cup.score) == (60, 120, 80, 1.1, 0.9)


@pytest.mark.parametrize(("source", "height_mm"), [(None, None), ("default", 40)])
def test_a_piece_that_was_not_measured_is_approached_as_if_it_were_as_tall_as_wide(source, height_mm):
    pick = pick_for(replace(BRICK, height_source=source, height_mm=height_mm, grasp_height_mm=height_mm))
    assert (pick.height_source, pick.approach_height_mm) == (source, 80 + 50)


@pytest.mark.parametrize(("z_axis", "up"), [("up", 0.001), ("down", -0.001)])
def test_the_pose_keeps_the_belts_surface_and_adds_the_heights_and_the_velocity(z_axis, up):
    pick = pick_for(frame=IN_METRES, z_axis=z_axis)
    x = 0.2 + pick.y_mm / 1000
    y = -1 + pick.x_mm / 1000
    assert (pick.pose.x, pick.pose.y, pick.pose.z) == pytest.approx((x, y, 0.3))
    assert pick.pose.grasp == pytest.approx((x, y, 0.3 + 28 * up))
    assert pick.pose.approach == pytest.approx((x, y, 0.3 + 110 * up))
    assert (pick.pose.velocity, pick.pose.angle_deg) == ((0, 0.5, 0), 0)


def test_an_arm_whose_z_lies_along_the_belt_is_given_no_heights_in_its_frame():
    assert pick_for(frame=[(0, 0, 0), (0, 0, 1), (0, 1, 0)]).pose.grasp is None


@given(
    st.floats(0, 2 * math.pi),
    st.sampled_from([1, -1]),
    st.integers(-180, 180),
    st.integers(0, 180),
    st.integers(0, 179),
)
def test_the_angle_is_within_the_wrists_range_and_is_the_same_line_in_both_frames(turn, hand, least, span, piece_deg):
    along = np.array([math.cos(turn), math.sin(turn), 0])
    across = hand * np.array([-along[1], along[0], 0])
    piece = replace(BRICK, shape=replace(BRICK.shape, angle_deg=piece_deg))
    pick = pick_for(piece, frame=[(0, 0, 0), tuple(along), tuple(across)], wrist_deg=(least, least + span))
    assert least <= pick.pose.angle_deg <= least + span
    jaws = math.cos(math.radians(pick.angle_deg)) * along + math.sin(math.radians(pick.angle_deg)) * across
    assert abs(math.sin(math.atan2(jaws[1], jaws[0]) - math.radians(pick.pose.angle_deg))) < 0.005


@pytest.mark.parametrize(
    ("keys", "remedy"),
    [
        ({"gripper": "suction"}, "a suction gripper needs it"),
        ({"frame": [(0, 0, 0), (1, 0, 0), (2, 0, 0)]}, "two different directions"),
        ({"url": "gcode:///dev/a"}, "such a url needs it"),
        ({"gcode": GCODE}, "goes with a url of gcode://"),
        ({"url": "gcode:///dev/a", "gcode": GCODE}, "jaws need their fixed angle"),
        ({"url": "gcode:///dev/a?firmware=marlin", "gcode": GCODE}, "Marlin needs it"),
        ({"url": "gcode:///dev/a", "gcode": GCODE | {"bins": {1: (5, 5)}}}, "bin 1 must be within limits_mm"),
        ({"url": "gcode:///dev/a", "gcode": GCODE, "wrist_deg": (0, 0), "frame": IN_METRES}, "in millimetres"),
    ],
)
def test_keys_that_do_not_fit_together_are_refused(keys, remedy):
    with pytest.raises(ValidationError, match=remedy):
        pick_for(**keys)
