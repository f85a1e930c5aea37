"""`pickline try` as a user starts it."""

import json
import os
import shutil
import signal
import subprocess
import sys

import av
import cv2
import numpy as np
import pytest
import tomli

from pickline.camera.scaling import resized
from pickline.camera.video import video_frames
from pickline.twin.clip import truth_file
from pickline.twin.truth import Truth
from tests.support.filmed import Film
from tests.support.peers import eventually, free_port, pickline, rtsp_server
from tests.support.real_belts import write_video

TWINS_CORNERS = "768,0 256,0 256,640 768,640"


def true_count(clip):
    return len(Truth.model_validate_json(truth_file(clip).read_text()).pieces)


def pieces_in(lines):
    return [event for event in map(json.loads, lines.splitlines()) if event["event"] == "piece"]


def frame_times(video):
    return [frame.time_s for frame in video_frames(video, 1)]


def assert_refused(result, cause):
    assert (result.returncode, result.stdout) == (1, "")
    assert cause in result.stderr
    assert "Traceback" not in result.stderr


@pytest.fixture(scope="module")
def tried(clip, tmp_path_factory):
    """The folder of results, and what was printed with --json."""
    folder = tmp_path_factory.mktemp("tried")
    result = pickline("try", clip.name, "--json", "--belt-width-mm", 512, "--out", folder, cwd=clip.parent)
    assert result.returncode == 0, result.stderr
    return folder, result.stdout


def test_it_counts_a_video_with_no_config_and_prints_only_events(clip, tried):
    pieces = pieces_in(tried[1])
    assert len(pieces) == true_count(clip)
    assert all(piece["outline_mm"] for piece in pieces)


def test_its_config_gives_the_same_pieces_from_any_folder(tried, tmp_path):
    shutil.copy(tried[0] / "line.toml", tmp_path)
    assert pickline("run", tmp_path / "line.toml", "--events", tmp_path / "events", cwd="/").returncode == 0
    again, first = pieces_in((tmp_path / "events").read_text()), pieces_in(tried[1])
    assert [(p["material"], p["belt_mm"]) for p in again] == [(p["material"], p["belt_mm"]) for p in first]


def test_its_video_is_h264_with_every_frame_and_its_sheet_is_a_picture(clip, tried):
    with av.open(tried[0] / "annotated.mp4") as container:
        codec = container.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt) == ("h264", "yuv420p")
    assert frame_times(tried[0] / "annotated.mp4") == pytest.approx(frame_times(clip), abs=1e-3)
    assert cv2.imread(str(tried[0] / "pieces.png")).std() > 20


def test_an_edited_config_is_kept_and_one_that_is_not_is_replaced(clip, tried, tmp_path):
    edited = (tried[0] / "line.toml").read_text().replace("512", "800")
    (tmp_path / "line.toml").write_text(edited)
    shutil.copy(tried[0] / "line.toml", tmp_path / "line-2.toml")
    options = "--corners", TWINS_CORNERS, "--direction", "up", "--min-piece-mm", 30, "--runtime", "onnxruntime"
    result = pickline("try", clip, "--out", tmp_path, "--seconds", 0.2, *options)
    config = tomli.loads((tmp_path / "line-2.toml").read_text())
    assert (tmp_path / "line.toml").read_text() == edited
    assert config["belt"]["corners_px"] == [[256, 640], [768, 640], [768, 0], [256, 0]]
    assert (config["belt"]["min_piece_mm"], config["model"]) == (30, {"runtime": "onnxruntime"})
    for text in ("line-2.toml", "up, at 270 degrees", "a guess without --belt-width-mm", "annotated.mp4"):
        assert text in result.stdout


def test_a_config_that_cannot_run_does_not_replace_an_earlier_one(clip, tried, tmp_path):
    shutil.copy(tried[0] / "line.toml", tmp_path)
    options = "--corners", TWINS_CORNERS, "--seconds", 0.2, "--min-piece-mm", 0.1
    assert_refused(pickline("try", clip, "--out", tmp_path, *options), "min_piece_mm is 0.1")
    assert (tmp_path / "line.toml").read_text() == (tried[0] / "line.toml").read_text()


def test_a_folder_of_frames_is_tried_into_a_folder_named_after_it(clip, tmp_path):
    (folder := tmp_path / "Förder band").mkdir()
    for number, frame in enumerate(video_frames(clip, 1)):
        if number % 2 == 0:
            cv2.imwrite(str(folder / f"{number}.jpg"), resized(frame.picture, (767, 479)))
    result = pickline("try", folder, "--fps", 15, cwd=tmp_path)
    assert f"pieces     {true_count(clip)}: " in result.stdout
    assert tomli.loads((tmp_path / "Förder-band-try/line.toml").read_text())["camera"]["fps"] == 15


def test_a_phones_video_is_turned_as_its_tag_says(clip, tmp_path):
    with av.open(clip) as source, av.open(tmp_path / "phone.mov", "w") as copy:
        stream = copy.add_stream_from_template(source.streams.video[0])
        stream.set_display_rotation(90)
        for packet in source.demux(video=0):
            if packet.dts is not None:
                packet.stream = stream
                copy.mux(packet)
    result = pickline("try", "phone.mov", cwd=tmp_path)
    assert f"pieces     {true_count(clip)}: " in result.stdout
    assert "direction  right" in result.stdout
    assert next(video_frames(tmp_path / "phone-try/annotated.mp4", 1)).picture.size == (640, 1024)


def test_what_can_be_read_of_a_damaged_recording_is_counted_and_drawn(clip, tmp_path):
    (folder := tmp_path / "frames").mkdir()
    for number, frame in zip(range(40), video_frames(clip, 1), strict=False):
        cv2.imwrite(str(folder / f"{number}.jpg"), resized(frame.picture, (512, 320)))
    (folder / "35.jpg").write_bytes(b"")
    result = pickline("try", folder, "--out", tmp_path / "out")
    assert result.returncode == 1
    assert "35.jpg" in result.stderr
    assert "pieces" in result.stdout
    assert len(frame_times(tmp_path / "out/annotated.mp4")) == 35


def test_a_video_in_which_nothing_moves_gets_the_remedy_and_leaves_no_files(tmp_path):
    write_video(((f.time_s, f.picture.planes[0]) for f in Film(step_px=0, frames=10)), tmp_path / "still.mp4")
    assert_refused(pickline("try", "still.mp4", cwd=tmp_path), "--direction or --corners")
    assert [path.name for path in tmp_path.iterdir()] == ["still.mp4"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["gone.mp4"], "gone.mp4: there is no such file"),
        (["notes.mp4"], "cannot read the video"),
        (["line.toml"], "is a config"),
        (["photo.jpg"], "pickline predict"),
        (["pipe"], "is a pipe"),
        (["annotated.mp4", "--seconds", "0"], "--seconds is 0"),
        (["annotated.mp4", "--out", "."], "would change the input"),
        (["annotated.mp4", "--out", "notes.mp4"], "cannot write there"),
        (["annotated.mp4", "--corners", "1,2,3"], "--corners is 1,2,3"),
        (["annotated.mp4", "--corners", "0,0 0,900 900,900 900,0"], "outside the 1024x640 picture"),
        (["annotated.mp4", "--corners", "0,0 500,500 0,500 500,0"], "without crossing"),
        (["annotated.mp4", "--direction", "north"], "Give left, right, up, down"),
        (["annotated.mp4", "--runtime", "fast"], "model.runtime"),
        (["annotated.mp4", "--model", "gone.onnx"], "gone.onnx"),
        (["annotated.mp4", "--fps", "0"], "camera.fps"),
        (["annotated.mp4", "--belt-width-mm", "nan"], "--belt-width-mm"),
    ],
)
def test_a_mistake_gets_one_message(clip, tmp_path, arguments, cause):
    shutil.copy(clip, tmp_path / "annotated.mp4")
    (tmp_path / "notes.mp4").write_text("no video")
    (tmp_path / "line.toml").touch()
    (tmp_path / "photo.jpg").touch()
    os.mkfifo(tmp_path / "pipe")
    assert_refused(pickline("try", *arguments, cwd=tmp_path), cause)
    assert (tmp_path / "annotated.mp4").read_bytes() == clip.read_bytes()


def test_a_camera_that_is_not_there_is_named_without_its_password(tmp_path):
    result = pickline("try", f"rtsp://admin:hunter2@127.0.0.1:{free_port()}/s", cwd=tmp_path)
    assert_refused(result, "Connection refused")
    assert "hunter2" not in result.stderr


def test_a_camera_is_recorded_until_ctrl_c_and_its_password_is_only_in_a_private_config(tmp_path, closed):
    url = f"rtsp://admin:hunter2@127.0.0.1:{closed(rtsp_server()).port}/belt"
    command = [sys.executable, "-m", "pickline", "try", url, "--direction", "left"]
    recording, config = tmp_path / "camera-try/recording.mp4", tmp_path / "camera-try/line.toml"
    with subprocess.Popen(
        command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        try:
            eventually(lambda: recording.exists() and recording.stat().st_size > 10_000, timeout_s=60)
        finally:
            process.send_signal(signal.SIGINT)
        printed = process.stdout.read()
    assert process.returncode == 0, printed
    assert "hunter2" not in printed
    assert (tomli.loads(config.read_text())["camera"]["source"], config.stat().st_mode & 0o077) == (url, 0)
    assert np.diff(frame_times(recording)).min() > 0
    assert len(frame_times(tmp_path / "camera-try/annotated.mp4")) == len(frame_times(recording))
