"""Any GStreamer pipeline, a Jetson's CSI camera, and RTSP on a Jetson's own decoder."""

import time
from collections.abc import Mapping
from typing import Any

import numpy as np

from pickline.camera.frame import CameraSettings, Picture
from pickline.camera.introspection import library
from pickline.camera.live import FIRST_FRAME_S, READ_TIMEOUT_S, CameraFault, LiveCamera, Stream
from pickline.camera.pixels import yuv_to_bgr
from pickline_bridge.address import hide_secrets

Gst = library("Gst", "1.0", "gir1.2-gstreamer-1.0")
GstVideo = library("GstVideo", "1.0", "gir1.2-gst-plugins-base-1.0")
GLib = library("GLib", "2.0", "gir1.2-glib-2.0")

SINK = "videoconvert ! video/x-raw,format={I420,NV12,BGR} ! appsink name=pickline drop=true max-buffers=1 sync=false"
"""videoconvert does nothing where the format is one of these already."""
TO_THE_CPU = "nvvidconv ! video/x-raw,format=I420"
JETSON_DECODER = f"nvv4l2decoder name=decoder ! {TO_THE_CPU}"
POLL_NS = 100_000_000


def pipeline_camera(description: str) -> LiveCamera:
    return LiveCamera(f"gst://{description.split()[0]}", lambda: _stream(description, {}))


def csi_camera(sensor: int, settings: CameraSettings) -> LiveCamera:
    return LiveCamera(f"csi://{sensor}", lambda: _stream(csi_pipeline(sensor, settings), {}))


def csi_pipeline(sensor: int, settings: CameraSettings) -> str:
    (width, height), source = settings.size_px or (1920, 1080), f"nvarguscamerasrc sensor-id={sensor}"
    if settings.exposure_ms:
        source += ' exposuretimerange="{0} {0}"'.format(round(settings.exposure_ms * 1e6))
    if settings.gain is not None:
        source += f' gainrange="{settings.gain:g} {settings.gain:g}" ispdigitalgainrange="1 1"'
    caps = f"video/x-raw(memory:NVMM),width={width},height={height},framerate={round(settings.fps or 30)}/1"
    return f"{source} ! {caps} ! {TO_THE_CPU}"


def rtsp_camera(url: str, decoder: str = JETSON_DECODER) -> LiveCamera:
    # The URL is set as a property, so that nothing in it can be read as part of the pipeline.
    description = f"rtspsrc name=source protocols=tcp latency=0 ! application/x-rtp,media=video ! parsebin ! {decoder}"
    return LiveCamera(hide_secrets(url), lambda: _stream(description, {"location": url}))


def _stream(description: str, properties: Mapping[str, str]) -> Stream:
    Gst.init(None)
    try:
        pipeline = Gst.parse_launch_full(f"{description} ! {SINK}", None, Gst.ParseFlags.FATAL_ERRORS)
    except GLib.Error as error:
        raise CameraFault(f"cannot start: {hide_secrets(error.message)}") from None
    for name, value in properties.items():
        pipeline.get_by_name("source").set_property(name, value)
    # Which of these a decoder has depends on the board.
    for name in ("enable-max-performance", "disable-dpb") if (decoder := pipeline.get_by_name("decoder")) else ():
        if decoder.find_property(name):
            decoder.set_property(name, True)
    sink, bus, deadline_s = pipeline.get_by_name("pickline"), pipeline.get_bus(), time.monotonic() + FIRST_FRAME_S
    pipeline.set_state(Gst.State.PLAYING)
    try:
        while time.monotonic() < deadline_s:
            if message := bus.pop_filtered(Gst.MessageType.ERROR):
                raise CameraFault(f"failed: {hide_secrets(message.parse_error()[0].message)}")
            if sample := sink.emit("try-pull-sample", POLL_NS):
                pts, deadline_s = sample.get_buffer().pts, time.monotonic() + READ_TIMEOUT_S
                # The pipeline's clock is the host's monotonic one, unless an element brings its own.
                yield (
                    _picture_of(sample),
                    None if pts == Gst.CLOCK_TIME_NONE else (pipeline.get_base_time() + pts) / 1e9,
                )
            elif sink.get_property("eos"):
                return
        raise CameraFault("does not answer")
    finally:
        pipeline.set_state(Gst.State.NULL)


def _picture_of(sample: Any) -> Picture:
    """An appsink that asks for no metadata is given the standard layout."""
    buffer, info = sample.get_buffer(), GstVideo.VideoInfo.new_from_caps(sample.get_caps())
    data = buffer.extract_dup(0, buffer.get_size())

    def plane(index: int, step: int, channels: int = 1) -> Any:
        shape = -(-info.height // step), -(-info.width // step), channels
        return np.ndarray(shape, np.uint8, data, info.offset[index], (info.stride[index], channels, 1))

    if info.finfo.name == "BGR":
        return Picture((plane(0, 1, 3),))
    chroma = (plane(1, 2), plane(2, 2)) if info.finfo.name == "I420" else np.split(plane(1, 2, 2), 2, axis=2)
    colours = info.colorimetry
    matrix = yuv_to_bgr(colours.matrix == GstVideo.VideoColorMatrix.BT709, colours.range == 1)  # 1 is 0 to 255
    return Picture(tuple(each[..., 0] for each in (plane(0, 1), *chroma)), matrix)
