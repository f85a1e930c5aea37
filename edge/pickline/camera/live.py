"""A live camera, through FFmpeg. A thread decodes every frame and keeps the newest alone."""

import threading
import time

import av

from pickline.arrays import Size
from pickline.camera.clock import StreamClock
from pickline.camera.frame import Frame
from pickline.camera.pixels import picture_of
from pickline.errors import PicklineError
from pickline_bridge.address import hide_secrets

OPEN_TIMEOUT_S, READ_TIMEOUT_S, RETRY_S = 5.0, 2.0, 0.5
FIRST_FRAME_S = 15.0
"""A stream can only be decoded from a key frame, and cameras send them seconds apart."""
MOST_LAG_S = 1.0
"""Past this the stream is opened again, which throws away all that is queued on the way."""


class LiveCamera:
    live = True

    def __init__(self, url: str, demuxer: str, options: dict[str, str]) -> None:
        self._url, self._demuxer, self._options = url, demuxer, options
        self._name = hide_secrets(url)
        self.size: Size = (0, 0)
        self.problem: str | None = None
        self._newest: Frame | None = None
        self._latest_s = 0.0
        self._changed = threading.Condition()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._serve, name="camera", daemon=True)
        self._thread.start()
        with self._changed:
            self._changed.wait_for(lambda: self._newest or self.problem, FIRST_FRAME_S)
        if not self._newest:
            self.close()
            raise PicklineError(
                f"{self.problem or f'{self._name} sends no pictures.'}\n"
                "Check camera.source, the camera's power and cable, and its user and password."
            )

    def read(self, timeout_s: float) -> Frame | None:
        with self._changed:
            self._changed.wait_for(lambda: self._newest, timeout_s)
            frame, self._newest = self._newest, None
        return frame

    def close(self) -> None:
        self._closing.set()
        self._thread.join(READ_TIMEOUT_S + 1)

    def _serve(self) -> None:
        while not self._closing.is_set():
            try:
                problem = self._stream()
            except av.ExitError:
                problem = "does not answer"
            except (av.FFmpegError, OSError) as error:
                problem = f"failed: {error.strerror}"  # the whole message quotes the URL with its password
            with self._changed:
                self.problem = f"The camera {self._name} {problem}."
                self._changed.notify()
            self._closing.wait(RETRY_S)

    def _stream(self) -> str:
        """Hands frames on for as long as they are good, then says what went wrong."""
        clock, timeouts = StreamClock(), (OPEN_TIMEOUT_S, READ_TIMEOUT_S)
        with av.open(self._url, "r", self._demuxer, self._options, timeout=timeouts) as container:
            if not container.streams.video:
                return "sends no video"
            # Decoding several frames at once would delay each by as many.
            container.streams.video[0].thread_type = "SLICE"
            for decoded in container.decode(video=0):
                now = time.monotonic()
                frame = Frame(picture_of(decoded), clock.capture_time(decoded.time, now), now)
                self.size = self.size if all(self.size) else frame.picture.size
                if frame.picture.size != self.size:
                    return "changed its picture from {}x{} to {}x{}".format(*self.size, *frame.picture.size)
                if now - frame.time_s > MOST_LAG_S or self._closing.is_set():
                    return f"fell over {MOST_LAG_S:g} s behind"
                if frame.time_s > self._latest_s and clock.settled and not decoded.is_corrupt:
                    with self._changed:
                        self._newest, self._latest_s, self.problem = frame, frame.time_s, None
                        self._changed.notify()
        return "ended its stream"


def rtsp_camera(url: str) -> LiveCamera:
    options = {"rtsp_transport": "tcp", "allowed_media_types": "video", "flags": "low_delay"}
    # FFmpeg would otherwise study the stream for a second, and start that far behind.
    return LiveCamera(url, "rtsp", options | {"probesize": "32", "analyzeduration": "0"})


def v4l2_camera(device: str, size: Size | None, fps: float | None, pixel_format: str | None) -> LiveCamera:
    """What is not given stays as the device is set."""
    options = {"video_size": size and f"{size[0]}x{size[1]}", "framerate": fps, "input_format": pixel_format}
    return LiveCamera(device, "v4l2", {name: str(value) for name, value in options.items() if value})
