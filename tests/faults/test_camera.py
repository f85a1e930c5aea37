"""GStreamer's RTSP server shows the painted belt, and fails."""

import contextlib
import threading

import pytest

from tests.support.painted import LENGTH, WIDTH, LivePainting
from tests.support.peers import rtsp_server


@pytest.fixture
def camera(with_arm, closed):
    rig, server, done = with_arm, closed(rtsp_server(LENGTH, WIDTH)), threading.Event()
    painting = LivePainting(rig.scene, (rig.folder / "scene.camera").read_text)

    def film():
        while not done.is_set():
            if frame := painting.read(0.1):
                with contextlib.suppress(OSError, ValueError):
                    server.process.stdin.write(frame.picture.planes[0].data)

    rig.config["camera"] = {"source": f"rtsp://127.0.0.1:{server.port}/belt", "latency_ms": 20}
    (thread := threading.Thread(target=film)).start()
    yield server
    done.set()
    thread.join()


def test_a_stream_that_drops_falls_silent_and_freezes(with_arm, camera):
    rig = with_arm
    rig.start()
    rig.picks_again()
    camera.close()
    rig.alarm("camera", "rtsp://127.0.0.1")
    camera.start()
    rig.picks_again()
    for fault, cause in (("silent", "The camera rtsp"), ("frozen", "picture is frozen")):
        rig.camera_fault(fault)
        rig.alarm("camera", cause)
        rig.camera_fault("")
        rig.picks_again()
    rig.audit()


def test_a_dark_and_a_covered_lens(with_arm, camera):
    rig = with_arm
    rig.start()
    rig.picks_again()
    for fault, cause in (("dark", "picture is dark"), ("covered", "covers the lens, and that it is clean")):
        rig.camera_fault(fault)
        rig.alarm("camera", cause)
        rig.camera_fault("")
        rig.picks_again()
    rig.audit()
