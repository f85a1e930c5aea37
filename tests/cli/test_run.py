"""`pickline run` as a user starts it."""

import json
import signal
import subprocess
import sys

import cv2
import numpy as np
import pytest

from pickline.twin.clip import truth_file
from pickline.twin.truth import Truth
from pickline.vision.model import Model
from pickline_bridge.messages import Pick
from tests.support.peers import Client, eventually, pickline

RECIPE = "[recipe]\nBrick = { bin = 1, value = 3 }\nconcrete = { bin = 2 }\n"


def config_for(clip, folder, extra="", old="", new=""):
    text = clip.with_suffix(".toml").read_text().split("[recipe")[0].replace(clip.name, str(clip)).replace(old, new)
    (folder / "line.toml").write_text(f"{text}\n{extra}")
    return folder / "line.toml"


def with_picker(clip, folder, broker):
    picker = f'name = "arm1"\nurl = "mqtt://127.0.0.1:{broker.port}"\nreach_mm = [900, 1500]\ncycle_s = 0.1'
    return config_for(clip, folder, f"[[picker]]\n{picker}\n{RECIPE}")


def events_in(path, kind):
    return [event for event in map(json.loads, path.read_text().splitlines()) if event["event"] == kind]


def test_a_recording_with_no_picker_reports_each_piece_and_ends(clip, tmp_path):
    result = pickline("run", clip.with_suffix(".toml"), "--events", tmp_path / "events.jsonl", "--json")
    truth, pieces = (
        Truth.model_validate_json(truth_file(clip).read_text()),
        events_in(tmp_path / "events.jsonl", "piece"),
    )
    assert result.returncode == 0
    assert [piece["material"] for piece in pieces] == [piece.material for piece in truth.pieces]
    # The first frame was taken the camera's delay before the truth's time 0.
    first_mm = truth.drive.travel_at(-0.04)
    assert [p["belt_mm"] + first_mm for p in pieces] == pytest.approx([p.belt_mm for p in truth.pieces], abs=5)
    assert json.loads(result.stdout)["states"] == {"skipped": len(pieces)}


def test_picks_reach_a_robot_that_only_listens_and_end_unconfirmed(clip, tmp_path, broker, closed):
    robot = closed(Client(broker.port))
    result = pickline("run", with_picker(clip, tmp_path, broker), "--arm", "--json")
    status, picks = json.loads(result.stdout), [Pick(**pick) for pick in robot.objects("twin/picker/arm1/pick")]
    pieces = {piece["id"]: piece for piece in robot.objects("pickline/twin/piece")}
    assert sum(status["states"].values()) == status["pieces"] == len(pieces)
    assert status["states"]["unconfirmed"] == len({pick.id for pick in picks}) == len(picks) >= 2

    def travel_of(pick):
        return pick.x_mm + pick.belt_mm - pieces[pick.id]["grasp_mm"][0]

    for pick in picks:
        piece = pieces[pick.id]
        assert pick.bin == {"brick": 1, "concrete": 2}[pick.material]
        assert (pick.belt_mm, pick.y_mm) == pytest.approx(
            (piece["belt_mm"], piece["y_mm"] + piece["grasp_mm"][1]), abs=0.11
        )
        along_mm = travel_of(pick) - travel_of(picks[0])
        assert along_mm == pytest.approx(0.6 * (pick.due_unix_ms - picks[0].due_unix_ms), abs=10)
    assert eventually(lambda: robot.texts("/available") == ["online", "offline"])
    assert robot.objects("/status")[-1]["states"] == status["states"]


def test_pickers_start_disarmed(clip, tmp_path, broker, closed):
    robot = closed(Client(broker.port))
    status = json.loads(pickline("run", with_picker(clip, tmp_path, broker), "--json").stdout)
    assert robot.objects("/pick") == []
    assert list(status["skipped"]) == ["disarmed"]


def test_sigterm_ends_the_line_with_every_piece_counted(clip, tmp_path, broker, closed):
    robot = closed(Client(broker.port))
    command = [sys.executable, "-m", "pickline", "run", with_picker(clip, tmp_path, broker), "--arm", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as daemon:
        eventually(lambda: robot.objects("/pick"))
        daemon.send_signal(signal.SIGTERM)
        status = json.load(daemon.stdout)
    assert daemon.returncode == 0
    assert sum(status["states"].values()) == status["pieces"] > 0


@pytest.mark.parametrize(
    ("extra", "old", "new", "cause"),
    [
        ("", "belt.mp4", "gone.mp4", "no such camera or file"),
        ("", '"detector"', '"cut.onnx"', "truncated"),
        (
            "[recipe]\nasphalt = { bin = 1 }",
            "",
            "",
            "recipe.asphalt: the model does not know this material. It finds brick",
        ),
        ("", 'file = "detector"', 'file = "segmenter"', "is a segmenter. Give a detector."),
        ("", "768.0", "2100", "belt.corners_px[1] is (2100, 0), outside the camera's 1024x640 picture"),
        ("[[picker]]\nname = 'a'\nurl = 'serial:///dev/gone'\nreach_mm = [0, 300]\ncycle_s = 1", "", "", "ends at 300"),
        ("[[picker]]\nname = 'a'\nurl = 'serial:///dev/gone'\nreach_mm = [900, 999]\ncycle_s = 1", "", "", "/dev/gone"),
    ],
)
def test_a_fault_is_reported_before_anything_moves(clip, tmp_path, extra, old, new, cause):
    (tmp_path / "cut.onnx").write_bytes(Model.load("detector").onnx[:50_000])
    result = pickline("run", config_for(clip, tmp_path, extra, old, new))
    assert (result.returncode, result.stdout) == (1, "")
    assert cause in result.stderr
    assert "Traceback" not in result.stderr
    assert "is ready" not in result.stderr


def test_events_that_cannot_be_written_fail_the_run(clip):
    result = pickline("run", clip.with_suffix(".toml"), "--events", "/dev/full")
    assert result.returncode == 1
    assert "No space left" in result.stderr


def test_only_wanted_pieces_are_outlined_and_weighed(clip, tmp_path):
    config = config_for(clip, tmp_path, "[recipe]\nbrick = { bin = 1, kg_per_m2 = 50 }")
    status = json.loads(pickline("run", config, "--events", tmp_path / "events.jsonl", "--json").stdout)
    truth = Truth.model_validate_json(truth_file(clip).read_text())
    for piece, true in zip(events_in(tmp_path / "events.jsonl", "piece"), truth.pieces, strict=True):
        weight = 50e-6 * cv2.contourArea(np.array(true.outline_mm, np.float32))
        assert bool(piece["outline_mm"]) == (true.material == "brick")
        assert piece["mass_kg"] == (pytest.approx(weight, rel=0.15) if true.material == "brick" else None)
    areas = sum(cv2.contourArea(np.array(true.outline_mm, np.float32)) for true in truth.pieces)
    assert status["coverage"] == pytest.approx(areas / (512 * status["travel_mm"]), rel=0.2)
