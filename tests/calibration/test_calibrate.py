import io
import json
from contextlib import nullcontext
from dataclasses import replace

import cv2
import numpy as np
import pytest

from pickline.calibration import session
from pickline.calibration.layout import fit_frame
from pickline.camera.frame import Picture
from pickline.camera.lens import Lens
from pickline.camera.recording import Recording
from pickline.cli.commissioning import calibrate
from pickline.config.file import outdated_by, rewrite_config
from pickline.daemon.config_file import load_config
from pickline.daemon.start import window_of
from pickline.errors import PicklineError
from pickline.geometry import project
from pickline.planning.commands import command
from pickline.planning.equipment import pickers_of
from pickline.planning.orders import Candidate, Order
from pickline.planning.recipe import RecipeRule
from pickline.twin.artefacts import distorted, lens_of
from pickline_bridge.link import Reading
from tests.config.test_schema import EXAMPLE
from tests.planning.test_planner import piece
from tests.support.filmed import SIZE, Film
from tests.support.peers import pickline
from tests.support.sheet_camera import DELAY_S, DRIVE, SheetCamera, turn

ROBOT = turn(180, 0, 0) @ turn(z=35) / 1000, np.array([-0.8, 0.3, 0.05])
"""In metres, with z upward."""


def config_for(camera, folder, extra=""):
    rough = (
        camera.pixels_of(np.array([[-330, -210], [-320, 220], [320, 200], [340, -220]], float))
        .clip(0, camera.size)
        .round()
    )
    (folder / "line.toml").write_text(
        EXAMPLE.replace("[[240, 0], [752, 0], [752, 640], [240, 640]]", str(rough.tolist())) + extra
    )
    return folder / "line.toml"


def window_in(path, camera):
    config = load_config(path)
    return window_of(config.belt, camera.size, config.camera.lens)


def test_the_whole_line_from_the_sheet_the_encoder_and_three_touches(tmp_path, monkeypatch):
    camera = SheetCamera()
    path = config_for(camera, tmp_path, '[encoder]\nurl = "modbus://plc?register=0"\nmm_per_count = 1\nbits = 16\n')
    source, touched_s = Recording("sheet", camera.frames()), 7
    source.live = True
    counts = [Reading(t, round(DRIVE.travel_at(t) / -0.21) % 2**16) for t in np.arange(0, touched_s + 0.001, 0.02)]
    monkeypatch.setattr(session, "open_source", lambda _: source)
    monkeypatch.setattr(session, "_counting", lambda _: nullcontext(counts))
    marks = np.column_stack([camera.sheet.marks_mm, np.ones(3)]) @ camera.sheet_at(touched_s).T
    touches = [" ".join(map(str, ROBOT[0] @ mark + ROBOT[1])).replace(".", ",") for mark in marks]
    answers = iter(["25,6", "256", "oops", *reversed(touches), *touches])
    changes, errors = session.calibrate(load_config(path), None, 600, ["arm1"], lambda _: next(answers))
    rewrite_config(path, changes)
    config, window = load_config(path), window_in(path, camera)
    assert camera.worst_error_mm(window) < 1.5
    assert (max(errors.values()) < 1, window.length_mm > 550, window.width_mm > 330) == (True, True, True)
    assert config.encoder.mm_per_count == pytest.approx(-0.21, rel=0.002)
    assert (config.camera.latency_ms, config.camera.height_mm) == pytest.approx((DELAY_S * 1000, 900), abs=9)

    world = np.array([[100.0, 60]])
    ((x_mm, y_mm),) = project(window.to_mm, window.lens.undistort(camera.pixels_of(world)))
    lying = replace(piece(1, 0), y_mm=y_mm)
    pose = command(
        Order(Candidate(lying, RecipeRule(1, 1)), pickers_of(config)[0], 0, 0, x_mm + 900, 400, None, 0), 0
    ).pose
    assert (pose.x, pose.y, pose.z) == pytest.approx(ROBOT[0] @ (1000, 60, 0) + ROBOT[1], abs=0.002)

    for shift_px, outdated in ((1, []), (9, [("picker", 0, "frame"), ("camera", "below_mm")])):
        assert list(outdated_by(config, {("belt", "corners_px"): np.add(config.belt.corners_px, shift_px)})) == outdated

    # The window's picture is straight, too.
    frame = camera.frame(3.6)
    straight = camera.sheet.find(
        window.warp_to((int(window.length_mm) * 2, int(window.width_mm) * 2)).grey(frame.picture), 0
    )
    lengths = [np.linalg.norm(each - each[0], axis=1) for each in (straight.pixels / 2, straight.places_mm)]
    assert lengths[0] == pytest.approx(lengths[1], abs=0.6)


def test_the_command_keeps_the_comments_and_needs_no_slant_for_a_camera_that_looks_straight_down(tmp_path):
    camera = SheetCamera((960, 600), (0, 0, 0), (-0.12, 0, 0, 0), 800, "a3")
    path = config_for(camera, tmp_path)
    path.chmod(0o600)
    (tmp_path / "frames").mkdir()
    for number, frame in enumerate(camera.frames(slanted=False)):
        for repeat in range(2):
            cv2.imwrite(str(tmp_path / f"frames/{2 * number + repeat}.bmp"), frame.picture.planes[0])
    result = pickline("calibrate", path, "--source", tmp_path / "frames", "--a-to-b-mm", 384, "--json")
    assert "camera.height_mm" not in json.loads(result.stdout)["values"]
    assert camera.worst_error_mm(window_in(path, camera)) < 1.5
    assert [line for line in EXAMPLE.splitlines() if "#" in line and line not in path.read_text()] == []
    assert path.stat().st_mode & 0o777 == 0o600


def test_the_sheet_prints_at_its_size_and_a_clip_without_it_changes_nothing(tmp_path, clip):
    assert pickline("calibrate", "--sheet", tmp_path / "sheet.pdf").returncode == 0
    assert b"/MediaBox [ 0 0 841.8" in (tmp_path / "sheet.pdf").read_bytes()
    before = clip.with_suffix(".toml").read_text()
    result = pickline("calibrate", clip.with_suffix(".toml"), "--a-to-b-mm", 256)
    assert ("The sheet was found in 0 pictures" in result.stderr, clip.with_suffix(".toml").read_text()) == (
        True,
        before,
    )


def test_touches_in_the_wrong_order_are_refused():
    marks = np.array([[0, 0], [256, 0], [0, 160]], float)
    with pytest.raises(PicklineError, match="in that order"):
        fit_frame(marks, np.column_stack([marks[[1, 0, 2]], np.zeros(3)]))


def test_the_sheets_length_is_never_taken_on_trust(tmp_path, monkeypatch):
    (tmp_path / "line.toml").write_text(EXAMPLE)
    monkeypatch.setattr("sys.stdin", io.StringIO())
    with pytest.raises(PicklineError, match="--a-to-b-mm"):
        calibrate(tmp_path / "line.toml")


def test_an_arms_touches_show_up_a_sheet_that_was_printed_at_94_percent(tmp_path, monkeypatch):
    camera = SheetCamera((960, 600), (0, 0, 0), (0, 0, 0, 0), 800, "a3")
    monkeypatch.setattr(session, "open_source", lambda _: Recording("sheet", camera.frames(slanted=False)))
    touches = [f"{x} {y} 0" for x, y in camera.sheet.marks_mm]
    answers = iter([*touches, "900"] * 2)
    config = load_config(config_for(camera, tmp_path))
    with pytest.raises(PicklineError, match=r"it is 384 mm from A to B, and not the 40[89] mm given"):
        session.calibrate(config, 384 / 0.94, 600, ["arm1"], lambda _: next(answers))


def test_the_lens_is_measured_from_passing_pieces_with_no_sheet(tmp_path, monkeypatch):
    frames = (replace(each, picture=Picture((distorted(each.picture.planes[0], -0.15),))) for each in Film(frames=60))
    monkeypatch.setattr(session, "open_source", lambda _: Recording("belt", frames))
    (tmp_path / "line.toml").write_text(EXAMPLE)
    calibrate(tmp_path / "line.toml", no_sheet=True)
    along_the_belt = np.column_stack([np.linspace(40, 440, 9), np.full(9, 180)])
    measured = Lens(*load_config(tmp_path / "line.toml").camera.lens).undistort(along_the_belt)
    assert measured == pytest.approx(lens_of(SIZE, -0.15).undistort(along_the_belt), abs=3), "uncorrected, 20 px"
    with pytest.raises(PicklineError, match="Remove it to measure it again"):
        calibrate(tmp_path / "line.toml", no_sheet=True)
