"""A video file, on its own timestamps."""

import itertools
import time
from collections.abc import Iterator
from pathlib import Path

import av

from pickline.camera.frame import Frame
from pickline.camera.pixels import picture_of
from pickline.errors import PicklineError


def frames_in(path: Path) -> int | None:
    """How many frames the file's header promises, if it says."""
    with av.open(f"file:{path}") as container:
        stream = container.streams.video[0]
        duration_s = (container.duration or 0) / av.time_base
        return stream.frames or round(duration_s * (stream.guessed_rate or 0)) or None


def video_frames(path: Path, threads: int) -> Iterator[Frame]:
    """With `threads` 0, the decoder chooses."""
    count = 0
    try:
        # The prefix keeps a name with a colon from being read as a protocol.
        with av.open(f"file:{path}") as container:
            if not container.streams.video:
                return
            stream = container.streams.video[0]
            stream.thread_type, stream.thread_count = "AUTO", threads
            period_s, first_s, time_s = 1 / float(stream.guessed_rate or 25), None, 0.0
            for count, frame in zip(itertools.count(1), container.decode(stream)):
                stamp_s = frame.time or 0.0
                first_s = stamp_s if first_s is None else first_s
                if count > 1:
                    # Raw streams have no timestamps, and joined files start theirs again.
                    time_s = stamp_s - first_s if stamp_s - first_s > time_s else time_s + period_s
                    first_s = stamp_s - time_s
                yield Frame(picture_of(frame), time_s, time.monotonic())
    except av.FFmpegError as error:
        where = f"after frame {count}" if count else "at its start"
        raise PicklineError(
            f"{path}: cannot read the video {where}: {error.strerror}.\nCheck that it is a video, and was copied whole."
        ) from error
