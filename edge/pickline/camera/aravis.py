"""GigE Vision and USB3 Vision cameras, through Aravis."""

import time
from typing import Any

import cv2
import numpy as np

from pickline.camera.frame import CameraSettings, Picture
from pickline.camera.introspection import library
from pickline.camera.live import READ_TIMEOUT_S, CameraFault, LiveCamera, Stream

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


def aravis_camera(name: str, settings: CameraSettings) -> LiveCamera:
    """`name` is a device's id or address. With none, it is the first camera found."""
    return LiveCamera(f"aravis://{name}", lambda: _stream(name, settings))


def _stream(name: str, settings: CameraSettings) -> Stream:
    try:
        camera = Aravis.Camera.new(name or None)
        conversion = _set_up(camera, settings)
        stream = camera.create_stream(None, None)
        for _ in range(BUFFERS):
            stream.push_buffer(Aravis.Buffer.new_allocate(camera.get_payload()))
        camera.start_acquisition()
        try:
            yield from _pictures(stream, conversion)
        finally:
            camera.stop_acquisition()
    except GLib.Error as error:
        raise CameraFault(f"failed: {error.message}") from None


def _set_up(camera: Any, settings: CameraSettings) -> int:
    usable = [name for name in CONVERSIONS if name in camera.dup_available_pixel_formats_as_strings()]
    if (chosen := settings.pixel_format or next(iter(usable), None)) not in usable:
        raise CameraFault(
            f"cannot be read in {chosen or 'its formats'}. It offers {', '.join(usable) or 'no 8-bit one'}"
        )
    camera.set_pixel_format_from_string(chosen)
    camera.set_acquisition_mode(Aravis.AcquisitionMode.CONTINUOUS)
    if settings.size_px:
        camera.set_region(0, 0, *settings.size_px)
    if settings.fps:
        camera.set_frame_rate(settings.fps)
    for key, feature, value, unit in (
        ("exposure_ms", "exposure_time", settings.exposure_ms, 1000),
        ("gain", "gain", settings.gain, 1),
    ):
        if value is not None:
            least, most = (bound / unit for bound in getattr(camera, f"get_{feature}_bounds")())
            if not least <= value <= most:
                raise CameraFault(f"takes camera.{key} only from {least:g} to {most:g}")
            if camera.is_exposure_auto_available() if unit > 1 else camera.is_gain_auto_available():
                getattr(camera, f"set_{feature}_auto")(Aravis.Auto.OFF)
            getattr(camera, f"set_{feature}")(value * unit)
    return CONVERSIONS[chosen]


def _pictures(stream: Any, conversion: int) -> Stream:
    good_s = time.monotonic()
    while buffer := stream.timeout_pop_buffer(int(READ_TIMEOUT_S * 1e6)):
        if buffer.get_status() == Aravis.BufferStatus.SUCCESS:
            good_s, size = time.monotonic(), (buffer.get_image_height(), buffer.get_image_width())
            channels = 3 if conversion == cv2.COLOR_RGB2BGR else 1
            raw = np.ndarray((*size, channels), np.uint8, buffer.get_data())
            yield Picture((cv2.cvtColor(raw, conversion),)), buffer.get_timestamp() / 1e9 or None
        elif time.monotonic() - good_s > READ_TIMEOUT_S:
            raise CameraFault("sends only broken frames. Check the cable, and the network card's MTU")
        stream.push_buffer(buffer)
    raise CameraFault("does not answer")
