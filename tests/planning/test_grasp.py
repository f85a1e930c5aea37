import math
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pickline.planning.grasp import jaw_grasp, suction_grasp
from pickline.planning.recipe import MaterialDefaults, Recipe
from pickline.planning.recipe_book import recipes_of
from pickline.vision.relief import Relief
from pickline.vision.shape import Shape
from tests.planning.test_planner import ARM, piece, play
from tests.support.painted import config


def slab(turn_deg=0, length_mm=120, width_mm=50):
    outline = cv2.boxPoints(((0, 0), (length_mm, width_mm), turn_deg))
    shape = Shape((0, 0), (turn_deg + 90) % 180, width_mm, length_mm * width_mm, outline_mm=tuple(map(tuple, outline)))
    return piece(1, 0, shape=shape)


@given(st.floats(0, 180), st.floats(-360, 180), st.floats(0, 180))
def test_jaws_keep_to_the_wrist_and_open_round_the_piece(turn_deg, least_deg, span_deg):
    lying = slab(turn_deg)
    grasp = jaw_grasp(lying, (least_deg, least_deg + span_deg))
    assert least_deg - 0.1 <= grasp.angle_deg <= least_deg + span_deg + 0.1
    direction = math.cos(math.radians(grasp.angle_deg)), math.sin(math.radians(grasp.angle_deg))
    assert grasp.grip_mm == pytest.approx(np.ptp(np.array(lying.shape.outline_mm) @ direction), abs=0.5)
    assert span_deg < 180 or grasp.grip_mm == 50


@given(st.floats(0, 180), st.floats(10, 70))
def test_a_cup_lies_wholly_on_the_piece_or_finds_no_room(turn_deg, cup_mm):
    lying = slab(turn_deg)
    grasp = suction_grasp(lying, cup_mm)
    assert grasp or cup_mm > 42
    if grasp:
        point = lying.belt_mm - grasp.belt_mm, grasp.y_mm - lying.y_mm
        assert cv2.pointPolygonTest(np.float32(lying.shape.outline_mm), point, True) >= cup_mm / 2 - 2


def test_a_cup_takes_the_flat_end_of_a_piece_whose_middle_slopes():
    along_mm = np.arange(-60, 61, 2.0)
    heights_mm = np.tile(np.minimum(45 + along_mm / 2, 55), (26, 1))
    sloping = replace(slab(), relief=Relief(heights_mm, (-60, -25), 2), grasp_height_mm=45)
    grasp = suction_grasp(sloping, 30)
    assert 30 <= sloping.belt_mm - grasp.belt_mm <= 45
    assert grasp.height_mm == 55
    ((_, order),), _ = play([sloping], [replace(ARM, cup_mm=30)])
    assert order.x_mm == pytest.approx(600 * order.due_s - grasp.belt_mm)


@pytest.mark.parametrize(("cup_mm", "height_mm", "reason"), [(60, 20, "too small"), (30, None, "height unknown")])
def test_a_cup_is_not_sent_where_it_cannot_hold(cup_mm, height_mm, reason):
    _, (final,) = play([replace(slab(), grasp_height_mm=height_mm)], [replace(ARM, cup_mm=cup_mm)])
    assert final.reason == reason


def test_a_height_that_was_not_measured_is_the_default_and_mass_comes_from_volume():
    recipe = Recipe("test", {}, defaults={"*": MaterialDefaults(kg_per_m3=2000, height_mm=30)})
    guessed = recipe.completed(slab())
    assert (guessed.height_source, guessed.grasp_height_mm, guessed.mass_kg) == ("default", 30, 0.36)
    measured = recipe.completed(replace(slab(), height_mm=50, volume_mm3=250_000, height_source="measured"))
    assert (measured.height_source, measured.height_mm, measured.mass_kg) == ("measured", 50, 0.5)


@pytest.mark.parametrize(
    ("materials", "rule", "mass_kg"),
    [({}, {}, 0.36), ({"brick": {"kg_per_m2": 10}}, {}, 0.06), ({}, {"kg_per_m2": 20}, 0.12)],
)
def test_a_materials_own_weight_comes_before_the_density_of_all_others(materials, rule, mass_kg):
    tables = {
        "materials": {"*": {"kg_per_m3": 2000, "height_mm": 30}} | materials,
        "recipe": {"brick": {"bin": 1} | rule},
    }
    recipe = recipes_of(config().model_validate(config().model_dump() | tables), ["brick"])["default"]
    assert recipe.completed(slab()).mass_kg == mass_kg
