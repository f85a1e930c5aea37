"""GStreamer's test source and RTSP server, and Aravis's fake camera."""

import base64
import http.client
import os
import socketserver
import subprocess
import sys
import threading
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
import pytest

from pickline.camera import ffmpeg, gstreamer
from pickline.camera.aravis import Aravis
from pickline.camera.gstreamer import Gst
from pickline.camera.rtsp import checked_url
from pickline.config.camera import CameraConfig
from pickline.daemon.source import open_source
from pickline.errors import PicklineError
from pickline.geometry import Warp
from tests.support.peers import eventually, rtsp_server

Gst.init(None)


def opened(source, **keys):
    return open_source(CameraConfig(source=source, **keys))


def frame_of(camera):
    return eventually(lambda: camera.read(0.1))


def colours(frame):
    return Warp(frame.picture.size, np.eye(3), frame.picture.size).colour(frame.picture)


@pytest.mark.parametrize(
    "caps", ["I420,colorimetry=bt709", "NV12,colorimetry=bt601", "I420,colorimetry=1:4:0:0", "BGR", "YUY2"]
)
def test_a_pipeline_gives_true_colours_at_a_width_with_padding(closed, caps):
    solid = "videotestsrc is-live=true pattern=solid-color foreground-color=0xffb45028 ! video/x-raw,format=BGRx"
    source = f"{solid} ! videoconvert ! video/x-raw,width=322,height=182,format={caps}"
    camera = closed(opened(f"gst://{source}"))
    first, second = frame_of(camera), frame_of(camera)
    assert camera.size == (322, 182)
    assert abs(colours(first).astype(int) - (0x28, 0x50, 0xB4)).max() <= 4
    assert (second.time_s - first.time_s) * 30 == pytest.approx(round((second.time_s - first.time_s) * 30), abs=0.01)
    assert 0 <= second.decoded_s - second.time_s < 0.5


class Nvvidconv(Gst.Bin):
    """As NVIDIA's element does, it gives BT.601 and leaves the colorimetry out of its caps."""

    __gstmetadata__ = ("nvvidconv", "Filter", "A stand-in for a Jetson's converter", "pickline")

    def __init__(self):
        super().__init__()
        unlabelled = "video/x-raw,format=I420,width=1280,height=720,framerate=5/1"
        steps = f"videoconvert ! {unlabelled},colorimetry=bt601 ! capssetter join=false replace=true caps={unlabelled}"
        inner = Gst.parse_bin_from_description(steps, True)
        self.add(inner)
        for name in ("sink", "src"):
            self.add_pad(Gst.GhostPad.new(name, inner.get_static_pad(name)))


def test_brick_keeps_its_colour_through_a_jetsons_converter(closed):
    Gst.Element.register(None, "nvvidconv", 0, Nvvidconv)
    brick = "videotestsrc is-live=true pattern=solid-color foreground-color=0xffaa553c ! video/x-raw,format=BGRx"
    camera = closed(opened(f"gst://{brick} ! {gstreamer.TO_THE_CPU}"))
    assert abs(colours(frame_of(camera)).astype(int) - (60, 85, 170)).max() <= 2


@pytest.mark.skipif(not find_spec("openvino"), reason="needs the extra openvino")
def test_a_library_that_is_loaded_after_gstreamer_can_still_throw_exceptions():
    script = (
        "from pickline.camera.gstreamer import Gst\n"
        "Gst.init(None)\n"
        "import openvino\n"
        "try:\n"
        "    openvino.Core().read_model(b'no model')\n"
        "except RuntimeError:\n"
        "    print('caught')\n"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "caught\n"


def test_a_pipeline_that_ends_is_started_again(closed):
    camera = closed(opened("gst://videotestsrc is-live=true num-buffers=10"))
    assert "ended its stream" in eventually(lambda: camera.problem)
    assert eventually(lambda: not camera.problem)


def test_the_jetsons_rtsp_pipeline_with_a_software_decoder(closed):
    server = closed(rtsp_server())
    camera = closed(gstreamer.rtsp_camera(f"rtsp://user:hunter2@127.0.0.1:{server.port}/belt", "avdec_h264"))
    assert colours(frame_of(camera)).std() > 50
    server.close()
    assert "hunter2" not in eventually(lambda: camera.problem)
    server.start()
    assert eventually(lambda: not camera.problem)


@pytest.mark.parametrize("reader", [ffmpeg.rtsp_camera, lambda url: gstreamer.rtsp_camera(url, "avdec_h264")])
def test_a_password_with_special_characters_reaches_the_camera_as_it_was_meant(reader):
    logins = []

    class Refusing(socketserver.StreamRequestHandler):
        def handle(self):
            while self.rfile.readline():
                headers = http.client.parse_headers(self.rfile)
                logins.extend(base64.b64decode(each.split()[1]) for each in headers.get_all("Authorization", []))
                challenge = f'CSeq: {headers["CSeq"]}\r\nWWW-Authenticate: Basic realm="camera"'
                self.wfile.write(f"RTSP/1.0 401 Unauthorized\r\n{challenge}\r\n\r\n".encode())

    with socketserver.TCPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        with pytest.raises(PicklineError, match="its user and password"):
            reader(checked_url(f"rtsp://admin:a@b%23c@127.0.0.1:{server.server_address[1]}/belt"))
    assert set(logins) == {b"admin:a@b#c"}


def test_the_csi_pipeline_carries_the_settings():
    settings = CameraConfig(source="csi://1", size_px=(1280, 720), fps=60, exposure_ms=1.5, gain=4)
    assert gstreamer.csi_pipeline(1, settings).split(" ! ")[:2] == [
        'nvarguscamerasrc sensor-id=1 exposuretimerange="1500000 1500000" gainrange="4 4" ispdigitalgainrange="1 1"',
        "video/x-raw(memory:NVMM),width=1280,height=720,framerate=60/1",
    ]


@pytest.fixture
def fake():
    """With the other interfaces off, Aravis looks for no camera on the network."""
    for name in ("GigEVision", "USB3Vision"):
        Aravis.disable_interface(name)
    Aravis.enable_interface("Fake")
    return "aravis://Fake_1"


@pytest.mark.parametrize("pixel_format", [None, "RGB8", "Mono8"])
def test_aravis_takes_the_size_and_the_format(fake, closed, pixel_format):
    camera = closed(opened(fake, size_px=(320, 200), fps=40, pixel_format=pixel_format))
    first, second = (colours(frame_of(camera)) for _ in range(2))
    assert (first.shape, cv2.norm(first, second) > 0) == ((200, 320, 3), True)


def test_aravis_takes_the_exposure_and_the_gain(fake, closed):
    settings = ((2, 0), (8, 0), (2, 5))
    cameras = [closed(opened(fake, pixel_format="Mono8", exposure_ms=ms, gain=gain)) for ms, gain in settings]
    short, long, amplified = (colours(frame_of(camera)).mean() for camera in cameras)
    assert min(long, amplified) > 1.15 * short


def test_a_gige_camera_works_with_no_capabilities_and_gets_a_socket_buffer_for_two_frames():
    """In a network of its own, with only loopback, so that Aravis's search for cameras reaches no other machine."""
    as_root = [] if os.geteuid() == 0 else ["sudo", "-nE"]
    hardened = 'ip link set lo up && exec setpriv --no-new-privs --bounding-set -all "$0" -m tests.support.gige_camera'
    command = [*as_root, "unshare", "--net", "sh", "-c", hardened, sys.executable]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60, cwd=Path(__file__).parents[2])
    allowed = min(2 * 512 * 512, int(Path("/proc/sys/net/core/rmem_max").read_text()))
    assert result.stdout.split() == ["512", "512", "3", str(allowed)], result.stderr
    assert ("net.core.rmem_max" in result.stderr) == (allowed < 2 * 512 * 512)


@pytest.mark.parametrize(
    ("source", "keys", "cause"),
    [
        ("gst://nosuchsrc ! videoconvert", {}, 'no element "nosuchsrc"'),
        ("csi://0", {}, 'no element "nvarguscamerasrc"'),
        ("rtsp://127.0.0.1:1/belt", {"decoder": "jetson"}, 'no element "nvv4l2decoder"'),
        ("rtsp://127.0.0.1:1/belt", {"gain": 2}, "on the camera's own page"),
        ("/dev/zero", {"exposure_ms": 2}, "does not take camera.exposure_ms"),
        ("aravis://Fake_9", {}, "not found"),
        ("aravis://Fake_1", {"gain": 999}, "takes camera.gain only from"),
        ("aravis://Fake_1", {"pixel_format": "Mono12"}, "It offers Bayer"),
    ],
)
def test_what_cannot_work_is_named(fake, source, keys, cause):
    with pytest.raises(PicklineError, match=cause):
        opened(source, **keys)
