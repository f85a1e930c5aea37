import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pickline.twin.score import Report, Score, score
from pickline.twin.truth import Drive, Truth
from tests.support.painted import block
from tests.support.peers import pickline


def simulated(*options):
    return json.loads(pickline("simulate", *options, "--json").stdout)


@given(st.integers(0, 1000), st.floats(0, 40))
def test_travel_is_the_integral_of_the_speed(seed, seconds):
    drive = Drive.varying(np.random.default_rng(seed), 600, 30)
    times = np.linspace(0, seconds, 401)
    mean_speed = np.mean([drive.speed_at(t) for t in (times[1:] + times[:-1]) / 2])
    assert drive.travel_at(seconds) == pytest.approx(mean_speed * seconds, abs=1)


def test_the_score_tells_found_from_doubled_from_ghost():
    truth = Truth(drive=Drive.steady(100), pieces=[block(0), block(200), block(400, material="tile")])
    reports = [Report("brick", 5, x_mm, y_mm) for x_mm, y_mm in [(510, 160), (503, 164), (100, 165), (300, 250)]]
    assert score(truth, reports) == Score(3, 2, 1, 1, 1, 5, 5, grasp_on_piece=2, elongated=0, angle_right=0)


@pytest.mark.parametrize(
    "options",
    [["--vary"], ["--wear", 0], ["--speed", 2500, "--exposure-ms", 1, "--seconds", 2], ["--camera-height-mm", 600]],
    ids=["changing speed", "featureless belt", "fast belt", "strong parallax"],
)
def test_the_line_places_drawn_pieces_under_hard_conditions(options):
    result = simulated("--seconds", 8, *options)["score"]
    assert (result["found"], result["doubled"]) == (result["pieces"], 0)
    assert result["ghosts"] <= 1
    assert result["error_p95_mm"] < 4


def test_simulated_arms_grasp_real_cut_outs_over_mosquitto_and_a_pty(real_data, broker):
    links = ["--picker", f"mqtt://127.0.0.1:{broker.port}?version=5", "--picker", "serial"]
    result = simulated("--seconds", 4, "--pieces", real_data / "cyprus-belt", "--camera-delay-ms", 150, *links)
    states = result["status"]["states"]
    assert result["grasps"]["picked"] == states["picked"] >= 12
    assert (result["grasps"]["picked_twice"], states.get("missed", 0)) == (0, 0)
    assert sum(states.values()) == result["status"]["pieces"]


def test_a_gantry_and_robots_on_text_and_opc_ua_take_pieces_on_the_twin():
    pytest.importorskip("asyncua")
    links = ["--picker", "tcp", "--picker", "opcua", "--picker", "gcode"]
    result = simulated("--seconds", 3, "--per-metre", 20, "--speed", 1000, "--fps", 15, *links)
    grasps = result["grasps"]
    assert all(each["picked"] + each["missed"] for each in grasps["by_picker"].values())
    assert grasps["picked"] >= 10
    assert grasps["picked_twice"] == 0
    assert sum(result["status"]["states"].values()) == result["status"]["pieces"]


def test_the_line_keeps_its_accuracy_on_the_real_photos(real_data):
    result = simulated("--photos", real_data / "cyprus-belt", "--belt-px", 240, 752, "--size", "1920x1080")["score"]
    assert result["pieces"] == 548
    assert result["found"] >= 0.99 * 548
    assert result["named_right"] >= 0.85 * 548, "most of the rest are unknown: see test_hard_belts.py"
    assert result["doubled"] == 0
    assert result["ghosts"] < 0.02 * 548
    assert result["error_p95_mm"] <= 5
    assert result["grasp_on_piece"] >= 0.995 * result["found"]
    assert result["angle_right"] >= 0.97 * result["elongated"] > 100
