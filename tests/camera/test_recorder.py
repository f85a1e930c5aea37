"""The recording that `run --video` and `try` make of a live camera."""

import shutil
import threading

import numpy as np
import pytest

from pickline.annotation.annotator import Annotator
from pickline.camera import recorder
from pickline.camera.frame import Frame, Picture
from pickline.camera.recording import Playback
from pickline.camera.video import video_frames
from pickline.config.file import read_config
from pickline.daemon.source import open_source
from pickline.daemon.start import start
from pickline.trial.footage import record


@pytest.mark.parametrize(("limit", "reason"), [("MOST_BYTES", "has reached"), ("LEAST_FREE_BYTES", "disk is nearly")])
def test_it_stops_growing_and_what_it_holds_can_be_read(tmp_path, monkeypatch, limit, reason):
    monkeypatch.setattr(recorder, limit, 50_000 if limit == "MOST_BYTES" else 2 * shutil.disk_usage(tmp_path).free)
    noise = np.random.default_rng(0).integers(0, 256, (8, 48, 64, 3), np.uint8)
    path = tmp_path / "plain.mp4"
    with recorder.recording_to(path, (64, 48)) as recording:
        for number in range(600):
            recording.write(Frame(Picture((noise[number % 8],)), number / 30, 0))
    assert reason in recording.full
    assert 0 < recording.frames < 100
    assert len(list(video_frames(path, 1))) == recording.frames


def test_the_video_of_a_live_line_ends_there_and_the_line_goes_on(clip, tmp_path, monkeypatch, closed, caplog):
    monkeypatch.setattr(recorder, "LEAST_FREE_BYTES", 2 * shutil.disk_usage(tmp_path).free)
    config = read_config(clip.with_suffix(".toml"))
    annotator = closed(Annotator(config, closed(Playback(open_source(config.camera))), tmp_path / "out.mp4"))
    with start(config, annotator.source) as daemon:
        annotator.watch(daemon)
        status = daemon.run()
    annotator.write(lambda frames, *_: frames)
    assert caplog.text.count("The annotated video ends here, as the disk is nearly full") == 1
    assert status["frames"] > len(list(video_frames(tmp_path / "out.mp4", 1))) == 1
    assert daemon.line.observer is None


def test_a_trial_stops_recording_there_and_says_why(clip, tmp_path, monkeypatch, closed, caplog):
    monkeypatch.setattr(recorder, "LEAST_FREE_BYTES", 2 * shutil.disk_usage(tmp_path).free)
    camera = closed(Playback(open_source(read_config(clip.with_suffix(".toml")).camera)))
    record(camera, tmp_path / "recording.mp4", None, threading.Event())
    assert "No more is recorded, as the disk is nearly full" in caplog.text
    assert len(list(video_frames(tmp_path / "recording.mp4", 1))) == 1
