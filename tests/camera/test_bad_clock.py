"""A real RTSP stream whose 25 frames a second are stamped as 30, and whose stamps step back."""

import numpy as np
import pytest

from pickline.camera import ffmpeg, gstreamer
from pickline.camera.clock import ClockState
from pickline.doctor.camera_clock import check_camera_clock
from tests.support.bad_clock_relay import BadClockRelay
from tests.support.peers import eventually, rtsp_server

READERS = {"ffmpeg": ffmpeg.rtsp_camera, "gstreamer": lambda url: gstreamer.rtsp_camera(url, "avdec_h264")}


@pytest.mark.parametrize("reader", READERS)
def test_its_frames_get_their_true_times_and_doctor_tells_of_it(closed, reader):
    server = closed(rtsp_server())
    step_s = [0]
    relay = closed(BadClockRelay(server.port, lambda true_s: true_s * 25 / 30 + step_s[0]))
    camera = closed(READERS[reader](f"rtsp://127.0.0.1:{relay.port}/belt"))
    eventually(lambda: camera.clock.state is ClockState.LOCKED)
    step_s[0] = -0.3
    eventually(lambda: camera.clock.steps and camera.clock.state is ClockState.LOCKED)
    frames = [eventually(lambda: (frame := camera.read(0.1)) and not frame.doubt and frame) for _ in range(10)]
    assert np.median([frame.decoded_s - frame.time_s for frame in frames]) < 0.1
    assert camera.clock.rate == pytest.approx(30 / 25, abs=0.02)
    finding = eventually(lambda: (found := check_camera_clock(camera)).result == "warning" and found)
    assert "it counts 0.8" in finding.detail
    assert "steps in its timestamps" in finding.detail
