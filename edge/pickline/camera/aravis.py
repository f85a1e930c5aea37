"""GigE Vision and USB3 Vision cameras, through Aravis."""

import functools
import socket
import time
from typing import Any

import cv2
import numpy as np

from pickline.arrays import Image
from pickline.camera.frame import CameraSettings, LazyPicture, Picture
from pickline.camera.introspection import library
from pickline.camera.live import READ_TIMEOUT_S, CameraFault, Capture, LiveCamera, Stream, warn_once

Aravis = library("Aravis", "0.8", "gir1.2-aravis-0.8")
GLib = library("GLib", "2.0", "gir1.2-glib-2.0")

BUFFERS = 6
CONVERSIONS = {
    "BayerRG8": cv2.COLOR_BayerRGGB2BGR,
    "BayerGR8": cv2.COLOR_BayerGRBG2BGR,
    "BayerGB8": cv2.COLOR_BayerGBRG2BGR,
    "BayerBG8": cv2.COLOR_BayerBGGR2BGR,
    "RGB8": cv2.COLOR_RGB2BGR,
    "RGB8Packed": cv2.COLOR_RGB2BGR,
    "Mono8": cv2.COLOR_GRAY2BGR,
}
"""In the order of preference: Bayer takes a third of the cable's capacity."""
SOCKET_FRAMES = 2
"""A GigE camera sends each frame in one burst, and the socket's buffer holds so many."""
REMEDY = "Check camera.source, and the camera's power and cable. `arv-tool-0.8` lists the cameras that can be reached."


def aravis_camera(name: str, settings: CameraSettings) -> LiveCamera:
    """`name` is a device's id or address. With none, it is the first camera found."""
    return LiveCamera(f"aravis://{name}", lambda: _stream(name, settings), REMEDY)


def _stream(name: str, settings: CameraSettings) -> Stream:
    try:
        camera = Aravis.Camera.new(name or None)
        conversion = _set_up(camera, settings)
        stream = _gige_stream(camera) if camera.is_gv_device() else camera.create_stream(None, None)
        for _ in range(BUFFERS):
            stream.push_buffer(Aravis.Buffer.new_allocate(camera.get_payload()))
        camera.start_acquisition()
        try:
            yield from _captures(stream, conversion)
        finally:
            camera.stop_acquisition()
    except GLib.Error as error:
        raise CameraFault(f"failed: {error.message}") from None


def _gige_stream(camera: Any) -> Any:
    """Aravis's packet socket needs CAP_NET_RAW, which the service lacks, so `doctor` under sudo must not use it either.

    An ordinary socket's default buffer holds a tenth of a frame, and most frames would lose packets.
    """
    camera.gv_set_stream_options(Aravis.GvStreamOption.PACKET_SOCKET_DISABLED)
    stream = camera.create_stream(None, None)
    wanted = SOCKET_FRAMES * camera.get_payload()
    allowed = _socket_buffer_for(wanted)
    if allowed < wanted:
        warn_once(
            f"Frames may lose packets: the camera's socket buffer needs {wanted} bytes, and Linux allows {allowed}. "
            f"Run `sudo sysctl -w net.core.rmem_max={wanted}`. deploy/install.sh sets it for good."
        )
    stream.set_property("socket-buffer", Aravis.GvStreamSocketBuffer.FIXED)
    stream.set_property("socket-buffer-size", allowed)
    return stream


def _socket_buffer_for(wanted: int) -> int:
    """Linux silently gives no more than net.core.rmem_max, and reports twice what it gave."""
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, wanted)
        return probe.getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF) // 2


def _set_up(camera: Any, settings: CameraSettings) -> int:
    """Returns OpenCV's code for the conversion to BGR."""
    pixel_format = _pixel_format(camera, settings.pixel_format)
    camera.set_pixel_format_from_string(pixel_format)
    camera.set_acquisition_mode(Aravis.AcquisitionMode.CONTINUOUS)
    if settings.size_px:
        camera.set_region(0, 0, *settings.size_px)
    if settings.fps:
        camera.set_frame_rate(settings.fps)
    if settings.exposure_ms is not None:
        least_us, most_us = camera.get_exposure_time_bounds()
        _check_range("exposure_ms", settings.exposure_ms, least_us / 1000, most_us / 1000)
        if camera.is_exposure_auto_available():
            camera.set_exposure_time_auto(Aravis.Auto.OFF)
        camera.set_exposure_time(settings.exposure_ms * 1000)
    if settings.gain is not None:
        _check_range("gain", settings.gain, *camera.get_gain_bounds())
        if camera.is_gain_auto_available():
            camera.set_gain_auto(Aravis.Auto.OFF)
        camera.set_gain(settings.gain)
    return CONVERSIONS[pixel_format]


def _pixel_format(camera: Any, wanted: str | None) -> str:
    usable = [name for name in CONVERSIONS if name in camera.dup_available_pixel_formats_as_strings()]
    if not usable:
        raise CameraFault("has no 8-bit format", f"Use a camera that offers one of {', '.join(CONVERSIONS)}.")
    if wanted and wanted not in usable:
        raise CameraFault(f"cannot be read in {wanted}", f"It offers {', '.join(usable)} for camera.pixel_format.")
    return wanted or usable[0]


def _check_range(key: str, value: float, least: float, most: float) -> None:
    if not least <= value <= most:
        raise CameraFault(f"takes camera.{key} only from {least:g} to {most:g}", "Change the config.")


def _captures(stream: Any, conversion: int) -> Stream:
    good_s = time.monotonic()
    while True:
        ready = stream.try_pop_buffer()
        buffer = ready or stream.timeout_pop_buffer(int(READ_TIMEOUT_S * 1e6))
        if buffer is None:
            raise CameraFault("does not answer")
        if buffer.get_status() == Aravis.BufferStatus.SUCCESS:
            good_s = time.monotonic()
            yield Capture(_picture_of(buffer, conversion), buffer.get_timestamp() / 1e9 or None, waited=not ready)
        elif time.monotonic() - good_s > READ_TIMEOUT_S:
            raise CameraFault("sends only damaged frames", "Check the cable, and the network card's MTU.")
        stream.push_buffer(buffer)


def _picture_of(buffer: Any, conversion: int) -> Picture:
    width = buffer.get_image_width()
    height = buffer.get_image_height()
    channels = 3 if conversion == cv2.COLOR_RGB2BGR else 1
    raw: Image = np.ndarray((height, width, channels), np.uint8, buffer.get_data())
    return LazyPicture((width, height), functools.partial(_converted, raw, conversion))


def _converted(raw: Image, conversion: int) -> Picture:
    return Picture((cv2.cvtColor(raw, conversion),))
