"""Live streams through FFmpeg, and RTSP cameras."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import av

from pickline.camera.container import open_container
from pickline.camera.decoder import Decoder
from pickline.camera.live import (
    FIRST_FRAME_S,
    OPEN_TIMEOUT_S,
    READ_TIMEOUT_S,
    CameraFault,
    Capture,
    LiveCamera,
    Stream,
)
from pickline.camera.rtsp import RTSP_REMEDY
from pickline.camera.skipping import FrameSkipper
from pickline_bridge.address import hide_secrets

LEAST_WAIT_S = 0.001
"""A packet that is there already is read in less."""
RTSP_OPTIONS = {
    "rtsp_transport": "tcp",
    "allowed_media_types": "video",
    "flags": "low_delay",
    # FFmpeg would otherwise study the stream for a second, and start that far behind.
    "probesize": "32",
    "analyzeduration": "0",
}


def rtsp_camera(url: str) -> LiveCamera:
    skipper = FrameSkipper()

    def stream() -> Stream:
        with opened(url, "rtsp", RTSP_OPTIONS) as video:
            yield from captures(video, skipper, FIRST_FRAME_S)

    return LiveCamera(hide_secrets(url), stream, RTSP_REMEDY, skipper)


@contextmanager
def opened(url: str, demuxer: str, options: dict[str, str]) -> Iterator[av.VideoStream]:
    """Meanwhile, FFmpeg's errors become the camera's faults."""
    timeouts = (OPEN_TIMEOUT_S, READ_TIMEOUT_S)
    try:
        with open_container(url, format=demuxer, options=options, timeout=timeouts) as container:
            if not container.streams.video:
                raise CameraFault("sends no video")
            video = container.streams.video[0]
            # Decoding several frames at once would delay each by as many.
            video.codec_context.thread_type = "SLICE"
            yield video
    except av.ExitError as error:
        raise CameraFault("does not answer") from error
    except (av.FFmpegError, OSError) as error:
        raise CameraFault(f"failed: {error.strerror}") from None  # The whole message quotes the URL's password.


def captures(video: av.VideoStream, skipper: FrameSkipper, patience_s: float, local: bool = False) -> Stream:
    """Damaged frames are left out, for up to `patience_s` on end. A `local` camera is a V4L2 device."""
    decoder = Decoder(video, skipper)
    good_s = time.monotonic()
    for packet, waited in _packets(video, copied=local):
        try:
            # V4L2 reports a damaged frame as an empty packet, which would end the decoder's stream.
            pictures = decoder.pictures(packet) if packet.size else []
        except av.InvalidDataError:
            pictures = []
        for picture, stamp_s in pictures:
            good_s = time.monotonic()
            yield Capture(picture, stamp_s, waited, local)
        if time.monotonic() - good_s > patience_s:
            raise CameraFault("sends only damaged frames")


def _packets(video: av.VideoStream, copied: bool) -> Iterator[tuple["av.Packet[Any]", bool]]:
    """The packets, each with whether it had to be waited for.

    A V4L2 packet is the driver's own buffer, and so is a raw frame that is decoded from it. FFmpeg unmaps those
    when it closes, so only copies may be held.
    """
    assert isinstance(video.container, av.container.InputContainer)
    packets = video.container.demux(video)
    try:
        while True:
            asked_s = time.monotonic()
            packet = next(packets, None)
            if packet is None:
                return
            waited = time.monotonic() - asked_s >= LEAST_WAIT_S
            if copied:
                packet = _copy_of(packet)
            yield packet, waited
    finally:
        packets.close()  # type: ignore[attr-defined]


def _copy_of(packet: "av.Packet[Any]") -> "av.Packet[Any]":
    copy = av.Packet(packet.size)
    if packet.size:
        copy.update(packet)  # type: ignore[arg-type, unused-ignore]
    copy.pts = packet.pts
    copy.dts = packet.dts
    copy.duration = packet.duration
    return copy
