"""Any GStreamer pipeline, a Jetson's CSI camera, and RTSP on a Jetson's own decoder."""

import time
from typing import Any

import numpy as np

from pickline.arrays import Floats, Image
from pickline.camera.frame import CameraSettings, Picture
from pickline.camera.introspection import library
from pickline.camera.live import FIRST_FRAME_S, READ_TIMEOUT_S, CameraFault, Capture, LiveCamera, Stream
from pickline.camera.pixels import yuv_to_bgr
from pickline.camera.rtsp import RTSP_REMEDY
from pickline_bridge.address import hide_secrets

Gst = library("Gst", "1.0", "gir1.2-gstreamer-1.0")
GstVideo = library("GstVideo", "1.0", "gir1.2-gst-plugins-base-1.0")
GLib = library("GLib", "2.0", "gir1.2-glib-2.0")

SINK = "videoconvert ! video/x-raw,format={I420,NV12,BGR} ! appsink name=pickline drop=true max-buffers=1 sync=false"
"""videoconvert does nothing where the format is one of these already."""
TO_THE_CPU = "nvvidconv ! video/x-raw,format=I420"
JETSON_DECODER = f"nvv4l2decoder name=decoder ! {TO_THE_CPU}"
POLL_NS = 100_000_000
FULL_RANGE = 1
CSI_SIZE = (1920, 1080)
CSI_FPS = 30


def pipeline_camera(description: str) -> LiveCamera:
    remedy = "Try the pipeline with `gst-launch-1.0 PIPELINE ! fakesink`."
    return LiveCamera(f"gst://{description.split()[0]}", lambda: _stream(description), remedy)


def csi_camera(sensor: int, settings: CameraSettings) -> LiveCamera:
    remedy = "Check the camera's ribbon cable, camera.size_px and fps, and `systemctl status nvargus-daemon`."
    return LiveCamera(f"csi://{sensor}", lambda: _stream(csi_pipeline(sensor, settings)), remedy)


def csi_pipeline(sensor: int, settings: CameraSettings) -> str:
    width, height = settings.size_px or CSI_SIZE
    source = f"nvarguscamerasrc sensor-id={sensor}"
    if settings.exposure_ms:
        source += ' exposuretimerange="{0} {0}"'.format(round(settings.exposure_ms * 1e6))
    if settings.gain is not None:
        source += f' gainrange="{settings.gain:g} {settings.gain:g}" ispdigitalgainrange="1 1"'
    caps = f"video/x-raw(memory:NVMM),width={width},height={height},framerate={round(settings.fps or CSI_FPS)}/1"
    return f"{source} ! {caps} ! {TO_THE_CPU}"


def rtsp_camera(url: str, decoder: str = JETSON_DECODER) -> LiveCamera:
    source = "rtspsrc name=source protocols=tcp latency=0 ! application/x-rtp,media=video"
    description = f"{source} ! parsebin ! queue name=undecoded ! {decoder}"
    return LiveCamera(hide_secrets(url), lambda: _stream(description, url), RTSP_REMEDY)


def _stream(description: str, url: str | None = None) -> Stream:
    pipeline = _pipeline_of(description, url)
    sink = pipeline.get_by_name("pickline")
    undecoded = pipeline.get_by_name("undecoded")
    stamped_by_host = not _elements(pipeline, "rtspsrc")
    converters = _elements(pipeline, "nvvidconv")
    deadline_s = time.monotonic() + FIRST_FRAME_S
    pipeline.set_state(Gst.State.PLAYING)
    try:
        while time.monotonic() < deadline_s:
            if message := pipeline.get_bus().pop_filtered(Gst.MessageType.ERROR):
                raise CameraFault(f"failed: {hide_secrets(message.parse_error()[0].message)}")
            if sample := sink.emit("try-pull-sample", POLL_NS):
                deadline_s = time.monotonic() + READ_TIMEOUT_S
                pts = sample.get_buffer().pts
                # The pipeline's clock is the host's monotonic one, unless an element brings its own.
                stamp_s = None if pts == Gst.CLOCK_TIME_NONE else (pipeline.get_base_time() + pts) / 1e9
                waited = not (undecoded and undecoded.get_property("current-level-buffers"))
                picture = _picture_of(sample, any(map(_gives_unlabelled_yuv, converters)))
                yield Capture(picture, stamp_s, waited, stamped_by_host)
            elif sink.get_property("eos"):
                return
        raise CameraFault("does not answer")
    finally:
        pipeline.set_state(Gst.State.NULL)


def _pipeline_of(description: str, url: str | None) -> Any:
    Gst.init(None)
    try:
        pipeline = Gst.parse_launch_full(f"{description} ! {SINK}", None, Gst.ParseFlags.FATAL_ERRORS)
    except GLib.Error as error:
        remedy = "Check camera.source, and that GStreamer's plugins are installed. deploy/install.sh installs them."
        raise CameraFault(f"cannot start: {hide_secrets(error.message)}", remedy) from None
    if url:
        # As a property, so that nothing in it can be read as part of the pipeline.
        pipeline.get_by_name("source").set_property("location", url)
    for source in _elements(pipeline, "rtspsrc"):
        # The jitter buffer would smooth over a wrong clock, and hand on times that are off by up to a second.
        Gst.util_set_object_arg(source, "buffer-mode", "none")
    if decoder := pipeline.get_by_name("decoder"):
        # Which of these a decoder has depends on the board.
        for name in filter(decoder.find_property, ("enable-max-performance", "disable-dpb")):
            decoder.set_property(name, True)
    return pipeline


def _elements(pipeline: Any, kind: str) -> list[Any]:
    children = (pipeline.get_child_by_index(index) for index in range(pipeline.get_children_count()))
    return [child for child in children if child.get_factory() and child.get_factory().get_name() == kind]


def _gives_unlabelled_yuv(converter: Any) -> bool:
    """nvvidconv gives BT.601 and does not say so. GStreamer then takes any picture in HD for BT.709."""
    caps = converter.get_static_pad("src").get_current_caps()
    if caps is None:
        return False
    structure = caps.get_structure(0)
    return structure.get_string("format") in ("I420", "NV12") and not structure.has_field("colorimetry")


def _picture_of(sample: Any, bt601: bool) -> Picture:
    """An appsink that asks for no metadata is given the standard layout."""
    buffer = sample.get_buffer()
    info = GstVideo.VideoInfo.new_from_caps(sample.get_caps())
    data = buffer.extract_dup(0, buffer.get_size())

    def plane(index: int, step: int, channels: int = 1) -> Image:
        shape = (-(-info.height // step), -(-info.width // step), channels)
        return np.ndarray(shape, np.uint8, data, info.offset[index], (info.stride[index], channels, 1))

    if info.finfo.name == "BGR":
        return Picture((plane(0, 1, 3),))
    chroma = [plane(1, 2), plane(2, 2)] if info.finfo.name == "I420" else np.split(plane(1, 2, 2), 2, axis=2)
    planes = tuple(each[..., 0] for each in (plane(0, 1), *chroma))
    return Picture(planes, yuv_to_bgr(False, False) if bt601 else _matrix_of(info.colorimetry))


def _matrix_of(colorimetry: Any) -> Floats:
    return yuv_to_bgr(colorimetry.matrix == GstVideo.VideoColorMatrix.BT709, colorimetry.range == FULL_RANGE)
