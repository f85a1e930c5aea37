"""Heights from two looks, on the twin's solids, with the shipped models."""

from dataclasses import replace

import numpy as np
import pytest

from pickline.datasets.synthetic.cutouts import Cutout
from pickline.geometry import shifting
from pickline.twin.camera import Camera
from pickline.twin.truth import TruePiece, Truth
from tests.support.solids import measured, plain, solids, textured


def test_textured_solids_get_their_height_and_volume():
    found = measured(solids(textured, 4, seed=2))
    assert len(found) >= 12
    assert {each.piece.height_source for each in found} == {"measured"}
    *others, worst = sorted(abs(each.piece.height_mm - each.true.height_mm) for each in found)
    assert (max(others) < 5, worst < 10) == (True, True)
    assert max(abs(each.piece.grasp_height_mm - each.true.height_mm) for each in found) < 5
    assert np.mean([abs(each.piece.volume_mm3 / each.true_volume_mm3 - 1) for each in found]) < 0.15


def test_plain_solids_get_no_height():
    found = measured(solids(plain, 3, seed=2))
    assert len(found) >= 8
    assert {(each.piece.height_mm, each.piece.height_source) for each in found} == {(None, None)}
    errors_mm = [abs(each.piece.rough_height_mm - each.true.height_mm) for each in found if each.piece.rough_height_mm]
    assert (len(errors_mm) > len(found) / 2, np.median(errors_mm) < 25) == (True, True)


@pytest.mark.parametrize("y_mm", [41.5, 512 - 41.5])
def test_a_tall_piece_at_the_belts_edge_is_given_its_true_width(y_mm):
    rng = np.random.default_rng(0)
    pixels = np.dstack([rng.integers(110, 190, (120, 83), np.uint8)] * 3 + [np.full((120, 83), 255, np.uint8)])
    block = Cutout("concrete", pixels, np.array([(0, 0), (83, 0), (83, 120), (0, 120)], float))
    true = TruePiece(material="concrete", belt_mm=200, y_mm=y_mm, length_mm=120, width_mm=83, height_mm=100)
    empty = solids(textured, 0)
    truth = Truth(drive=empty.truth.drive, pieces=[true])
    cargo = replace(empty.camera.cargo, pieces=[true], sprites=[(block, shifting(-41.5, -60))])
    (found,) = measured(replace(empty, truth=truth, camera=Camera(cargo, truth, empty.camera.optics)))
    assert found.piece.whole
    assert found.piece.shape.grip_mm == pytest.approx(83, abs=6)
    assert found.piece.grasp_y_mm == pytest.approx(y_mm, abs=4)


def test_a_piece_that_tips_over_before_its_last_look_loses_its_measured_height():
    scenario = solids(textured, 0.3, seed=2, heights_mm=(90, 100))
    (standing,) = scenario.truth.pieces
    assert measured(scenario)[0].piece.height_source == "measured"
    picture = scenario.camera.picture

    def tipping(time_s):
        if scenario.truth.drive.travel_at(time_s - 0.04) - standing.belt_mm > 400:
            scenario.truth.pieces[0] = standing.model_copy(update={"height_mm": 20, "y_mm": standing.y_mm + 25})
        return picture(time_s)

    scenario.camera.picture = tipping
    (found,) = measured(scenario)
    assert found.piece.height_mm is None or found.piece.height_mm < 30
