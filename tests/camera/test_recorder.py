"""The recording that a live `run --video` makes."""

import shutil

import numpy as np
import pytest

from pickline.camera import recorder
from pickline.camera.frame import Frame, Picture
from pickline.camera.video import video_frames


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
