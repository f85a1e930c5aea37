"""FFmpeg's real V4L2 reader, on a mock of the device's driver."""

import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from pickline.camera.v4l2 import choose_mode
from pickline.config.camera import CameraConfig

SUPPORT = Path(__file__).parents[1] / "support"
BRICK = (60, 85, 170)


@pytest.fixture(scope="module")
def usb_camera(tmp_path_factory):
    """Reads the camera in a process that has the mock loaded, and adds the driver's log to the result."""
    folder = tmp_path_factory.mktemp("usb")
    mock = folder / "fake_v4l2.so"
    subprocess.run(["gcc", "-shared", "-fPIC", "-Wall", "-Werror", "-o", mock, SUPPORT / "fake_v4l2.c"], check=True)
    device = folder / "video0"
    device.symlink_to("/dev/zero")
    picture = np.full((360, 640, 3), BRICK, np.uint8)
    device.with_suffix(".YUYV").write_bytes(cv2.cvtColor(picture, cv2.COLOR_BGR2YUV_YUYV).tobytes())
    device.with_suffix(".MJPG").write_bytes(cv2.imencode(".jpg", picture)[1].tobytes())
    environment = os.environ | {"LD_PRELOAD": str(mock), "FAKE_V4L2": str(device)}
    command = [sys.executable, SUPPORT / "usb_camera.py"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment) as reader:

        def read(frames=2, faults="", **keys):
            device.with_suffix(".bad").write_text(faults)
            device.with_suffix(".log").write_text("")
            print(json.dumps({"frames": frames, **keys}), file=reader.stdin, flush=True)
            answer = reader.stdout.readline()
            assert answer, f"the process ended with {reader.wait()}"
            return json.loads(answer) | {"driver": device.with_suffix(".log").read_text().splitlines()}

        yield read
    assert reader.returncode == 0


def all_brick(result, frames):
    return len(result["colours"]) == frames and abs(np.array(result["colours"]) - BRICK).max() <= 3


@pytest.mark.parametrize("pixel_format", ["yuyv422", "mjpeg"])
def test_frames_outlive_the_drivers_buffers_through_an_unplugging_and_the_close(usb_camera, pixel_format):
    result = usb_camera(5, "...u", pixel_format=pixel_format)
    assert all_brick(result, 5)
    assert len(result["driver"]) >= 2


@pytest.mark.parametrize("pixel_format", ["yuyv422", "mjpeg"])
def test_a_damaged_frame_is_left_out_even_if_it_is_the_first(usb_camera, pixel_format):
    result = usb_camera(4, "e.es.", pixel_format=pixel_format)
    assert all_brick(result, 4)
    assert len(result["driver"]) == 1, "the stream was not opened again"


def test_a_camera_that_sends_only_damaged_frames_says_so_and_asks_for_no_password(usb_camera):
    error = usb_camera(faults="e" * 250)["error"]
    assert "sends only damaged frames" in error
    assert "password" not in error


@pytest.mark.parametrize(
    ("keys", "mode"),
    [
        ({}, "MJPG 30"),
        ({"fps": 29.97, "size_px": [640, 360]}, "MJPG 30"),
        ({"fps": 10}, "YUYV 10"),
        ({"fps": 10, "pixel_format": "mjpeg"}, "MJPG 10"),
        ({"pixel_format": "yuyv422"}, "YUYV 10"),
    ],
)
def test_the_cheapest_format_that_gives_the_frame_rate_is_chosen(usb_camera, keys, mode):
    result = usb_camera(1, **keys)
    assert (result["driver"], result["warnings"]) == ([mode], [])


def test_a_rate_that_is_refused_is_told(usb_camera):
    result = usb_camera(1, fps=60)
    assert result["driver"] == ["MJPG 30"]
    assert "refuses camera.fps = 60, and runs at 30 fps" in result["warnings"][0]


@pytest.mark.parametrize(
    ("keys", "remedy"), [({"size_px": [1920, 1080]}, "Choose from [640, 360]"), ({"pixel_format": "nv12"}, "mjpeg")]
)
def test_a_size_or_format_that_the_camera_lacks_is_refused_with_those_that_it_has(usb_camera, keys, remedy):
    assert remedy in usb_camera(**keys)["error"].splitlines()[1]


def test_a_size_is_taken_from_a_driver_that_lists_it_with_no_rates():
    device = SimpleNamespace(modes=lambda size: [], sizes=lambda: [(640, 360), (1920, 1080)])
    assert choose_mode(device, CameraConfig(source="/dev/video0", size_px=[1920, 1080])) is None


def test_the_exposure_and_gain_are_set_and_the_drivers_stamp_is_the_capture_time(usb_camera):
    result = usb_camera(exposure_ms=1.5, gain=7)
    assert result["driver"] == ["980913=7", "9a0901=1", "9a0902=15", "MJPG 30"]
    assert result["stamped_by_host"]
    assert min(result["ages_s"]) > 0
