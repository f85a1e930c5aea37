"""RTSP and V4L2 cameras, through FFmpeg."""

import fcntl
import struct
from pathlib import Path

import av

from pickline.camera.frame import CameraSettings
from pickline.camera.live import OPEN_TIMEOUT_S, READ_TIMEOUT_S, CameraFault, LiveCamera, Stream
from pickline.camera.pixels import picture_of
from pickline_bridge.address import hide_secrets

SET_CONTROL = 0xC008561C
EXPOSURE_MODE, EXPOSURE, GAIN, MANUAL = 0x9A0901, 0x9A0902, 0x980913, 1
"""From videodev2.h and v4l2-controls.h. The exposure is in tenths of a millisecond."""


def rtsp_camera(url: str) -> LiveCamera:
    options = {"rtsp_transport": "tcp", "allowed_media_types": "video", "flags": "low_delay"}
    # FFmpeg would otherwise study the stream for a second, and start that far behind.
    options |= {"probesize": "32", "analyzeduration": "0"}
    return LiveCamera(hide_secrets(url), lambda: _stream(url, "rtsp", options))


def v4l2_camera(device: str, settings: CameraSettings) -> LiveCamera:
    """What is not given stays as the device is set."""
    size = settings.size_px and "{}x{}".format(*settings.size_px)
    given = {"video_size": size, "framerate": settings.fps, "input_format": settings.pixel_format}

    def stream() -> Stream:
        _set_controls(device, settings)  # again each time, as a camera that was unplugged has forgotten them
        yield from _stream(device, "v4l2", {name: str(value) for name, value in given.items() if value})

    return LiveCamera(device, stream)


def _set_controls(device: str, settings: CameraSettings) -> None:
    controls = [] if settings.gain is None else [("gain", GAIN, round(settings.gain))]
    if settings.exposure_ms:
        tenths = max(1, round(settings.exposure_ms * 10))
        controls += [("exposure_ms", EXPOSURE_MODE, MANUAL), ("exposure_ms", EXPOSURE, tenths)]
    for key, control, value in controls:
        try:
            with Path(device).open("r+b", buffering=0) as file:
                fcntl.ioctl(file, SET_CONTROL, struct.pack("Ii", control, value))
        except OSError as error:
            raise CameraFault(f"does not take camera.{key}: {error.strerror}") from error


def _stream(url: str, demuxer: str, options: dict[str, str]) -> Stream:
    try:
        with av.open(url, "r", demuxer, options, timeout=(OPEN_TIMEOUT_S, READ_TIMEOUT_S)) as container:
            if not container.streams.video:
                raise CameraFault("sends no video")
            # Decoding several frames at once would delay each by as many.
            container.streams.video[0].thread_type = "SLICE"
            for decoded in container.decode(video=0):
                if not decoded.is_corrupt:
                    yield picture_of(decoded), decoded.time
    except av.ExitError as error:
        raise CameraFault("does not answer") from error
    except (av.FFmpegError, OSError) as error:
        raise CameraFault(f"failed: {error.strerror}") from None  # the whole message quotes the URL with its password
