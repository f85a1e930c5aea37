"""Serves H.264 at rtsp://127.0.0.1:PORT/belt: a moving test picture, or with a size, BGR frames from standard input."""

import sys
import threading

import gi

gi.require_version("Gst", "1.0")
gi.require_version("GstRtspServer", "1.0")
from gi.repository import GLib, Gst, GstRtspServer  # noqa: E402

Gst.init(None)
source, inlets = "videotestsrc is-live=true horizontal-speed=4 ! video/x-raw,width=320,height=240,framerate=25/1", []


def forward(width, height):
    while frame := sys.stdin.buffer.read(width * height * 3):
        for inlet in inlets[-1:]:
            inlet.emit("push-buffer", Gst.Buffer.new_wrapped(frame))


factory = GstRtspServer.RTSPMediaFactory()
if size := [int(side) for side in sys.argv[2:]]:
    source = "appsrc name=inlet is-live=true do-timestamp=true format=time"
    source += " ! video/x-raw,format=BGR,width={},height={},framerate=30/1".format(*size)
    factory.connect("media-configure", lambda _, media: inlets.append(media.get_element().get_by_name("inlet")))
    threading.Thread(target=forward, args=size, daemon=True).start()
factory.set_launch(
    f"( {source} ! videoconvert ! video/x-raw,format=I420 ! x264enc tune=zerolatency speed-preset=ultrafast"
    " key-int-max=10 pass=quant quantizer=20 threads=1 ! rtph264pay name=pay0 config-interval=-1 )"
)
server = GstRtspServer.RTSPServer(address="127.0.0.1", service=sys.argv[1])
server.get_mount_points().add_factory("/belt", factory)
server.attach(None)
GLib.MainLoop().run()
