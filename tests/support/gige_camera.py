"""Reads Aravis's fake GigE Vision camera over loopback, and prints the frames' size and the largest socket buffer."""

import contextlib
import socket

from pickline.camera.aravis import Aravis
from pickline.config.camera import CameraConfig
from pickline.daemon.source import open_source
from tests.support.peers import eventually


def receive_buffers():
    for descriptor in range(3, 64):
        with contextlib.suppress(OSError), socket.fromfd(descriptor, socket.AF_INET, socket.SOCK_DGRAM) as each:
            yield each.getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF) // 2


Aravis.disable_interface("USB3Vision")
fake = Aravis.GvFakeCamera.new("127.0.0.1", "GV01")
settings = CameraConfig(source="aravis://127.0.0.1", size_px=(512, 512), fps=10, pixel_format="Mono8")
with contextlib.closing(open_source(settings)) as camera:
    frame = eventually(lambda: camera.read(0.1))
    print(*frame.picture.planes[0].shape, max(receive_buffers()))
