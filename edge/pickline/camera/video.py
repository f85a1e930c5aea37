"""A video file, on its own timestamps."""

import time
from collections.abc import Iterator
from pathlib import Path

import av

from pickline.camera.container import open_container
from pickline.camera.decoder import Decoder, Stamped
from pickline.camera.frame import Frame
from pickline.camera.skipping import FrameSkipper
from pickline.errors import PicklineError

USUAL_FPS = 25


def frames_in(path: Path) -> int | None:
    """How many frames the file's header promises, if it says."""
    with open_container(f"file:{path}") as container:
        stream = container.streams.video[0]
        duration_s = (container.duration or 0) / av.time_base
        return stream.frames or round(duration_s * (stream.guessed_rate or 0)) or None


def video_frames(path: Path, threads: int, skipper: FrameSkipper | None = None) -> Iterator[Frame]:
    """With `threads` 0, the decoder chooses."""
    count = 0
    try:
        # The prefix keeps a name with a colon from being read as a protocol.
        with open_container(f"file:{path}") as container:
            if not container.streams.video:
                return
            stream = container.streams.video[0]
            stream.codec_context.thread_type = "AUTO"
            stream.codec_context.thread_count = threads
            decoder = Decoder(stream, skipper or FrameSkipper())
            pictures = (picture for packet in container.demux(stream) for picture in decoder.pictures(packet))
            for frame in _from_zero(pictures, 1 / float(stream.guessed_rate or USUAL_FPS)):
                count += 1
                yield frame
    except av.FFmpegError as error:
        where = f"after frame {count}" if count else "at its start"
        raise PicklineError(
            f"{path}: cannot read the video {where}: {error.strerror}.\nCheck that it is a video, and was copied whole."
        ) from error


def _from_zero(pictures: Iterator[Stamped], period_s: float) -> Iterator[Frame]:
    """Times that start at 0 and rise. Raw streams have no timestamps, and joined files start theirs again."""
    origin_s = 0.0
    time_s = None
    for picture, stamp in pictures:
        stamp_s = stamp or 0.0
        if time_s is not None and stamp_s - origin_s > time_s:
            time_s = stamp_s - origin_s
        else:
            time_s = 0.0 if time_s is None else time_s + period_s
            origin_s = stamp_s - time_s
        yield Frame(picture, time_s, time.monotonic())
