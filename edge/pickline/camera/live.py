"""A live camera of any kind. A thread takes every frame and keeps the newest alone."""

import functools
import logging
import threading
import time
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass

from pickline.arrays import Size
from pickline.camera.clock import StreamClock
from pickline.camera.frame import Frame, Picture
from pickline.camera.interlacing import Deinterlacer
from pickline.camera.skipping import FrameSkipper
from pickline.errors import PicklineError

log = logging.getLogger(__name__)

OPEN_TIMEOUT_S = 5.0
READ_TIMEOUT_S = 2.0
RETRY_S = 0.5
FIRST_FRAME_S = 15.0
"""A stream can only be decoded from a key frame, and cameras send them seconds apart."""
MOST_LAG_S = 1.0
"""Past this the stream is opened again, which throws away all that is queued on the way."""
CLOCK_SLACK_S = 0.05
"""By how much a driver's estimate of a capture time may lie ahead of the host's clock."""


@dataclass(frozen=True, slots=True)
class Capture:
    """A picture as it comes from a camera."""

    picture: Picture
    stamp_s: float | None
    waited: bool = True
    """False if it was there already when it was asked for."""
    stamped_by_host: bool = False
    """Whether the stamp should be a `time.monotonic()`, as a local driver's is."""


Stream = Generator[Capture, None, None]
"""From the camera's opening to its failure."""


class CameraFault(Exception):
    """A camera's failure. Its text follows "The camera NAME"."""

    def __init__(self, text: str, remedy: str | None = None) -> None:
        super().__init__(text)
        self.remedy = remedy


class LiveCamera:
    """A source that reads a camera on a thread of its own, and opens it again whenever it fails."""

    live = True

    def __init__(
        self, name: str, open_stream: Callable[[], Stream], remedy: str, skipper: FrameSkipper | None = None
    ) -> None:
        """`remedy` is for a camera that does not start, unless the fault brings its own."""
        self._name = name
        self._open_stream = open_stream
        self._remedy = remedy
        self._skipper = skipper or FrameSkipper()
        self._deinterlacer = Deinterlacer()
        self.size: Size = (0, 0)
        self.problem: str | None = None
        self.clock: StreamClock | None = None
        """The present stream's. None if the host stamps the frames."""
        self._newest: Frame | None = None
        self._latest_s = 0.0
        self._changed = threading.Condition()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._serve, name="camera", daemon=True)
        self._thread.start()
        with self._changed:
            self._changed.wait_for(lambda: all(self.size) or self.problem, FIRST_FRAME_S)
        if not all(self.size):
            self.close()
            problem = self.problem or f"The camera {name} sends no pictures."
            raise PicklineError(f"{problem}\n{self._remedy}")

    def read(self, timeout_s: float) -> Frame | None:
        with self._changed:
            self._changed.wait_for(lambda: self._newest, timeout_s)
            frame = self._newest
            self._newest = None
        return frame

    def allow_gaps(self, longest_s: float) -> None:
        self._skipper.longest_gap_s = longest_s

    def close(self) -> None:
        self._closing.set()
        self._thread.join(READ_TIMEOUT_S + 1)

    def _serve(self) -> None:
        while not self._closing.is_set():
            try:
                with closing(self._open_stream()) as stream:
                    problem = self._hand_on(stream)
            except CameraFault as fault:
                problem = str(fault).rstrip(".")
                self._remedy = fault.remedy or self._remedy
            with self._changed:
                self.problem = f"The camera {self._name} {problem}."
                self._changed.notify()
            self._closing.wait(RETRY_S)

    def _hand_on(self, stream: Stream) -> str:
        """For as long as the frames are good. It then says what went wrong."""
        for number, capture in enumerate(stream):
            now_s = time.monotonic()
            if self._closing.is_set():
                break
            if all(self.size) and capture.picture.size != self.size:
                return "changed its picture from {}x{} to {}x{}".format(*self.size, *capture.picture.size)
            if number == 0:
                self._begin(capture, now_s)
            time_s = self.clock.capture_time(capture.stamp_s, now_s, capture.waited) if self.clock else capture.stamp_s
            if self.clock and self.clock.lost:
                return "sends its frames later than their timestamps say"
            if time_s is None:
                continue
            if now_s - time_s > MOST_LAG_S:
                return f"sends frames that are more than {MOST_LAG_S:g} s old"
            if time_s - now_s > CLOCK_SLACK_S:
                return "stamps its frames with times in the future"
            picture = self._deinterlacer.progressive(capture.picture)
            self._keep(Frame(picture, time_s, now_s, self.clock.doubt if self.clock else None))
        return "ended its stream"

    def _begin(self, first: Capture, now_s: float) -> None:
        plausible = first.stamp_s is not None and -CLOCK_SLACK_S <= now_s - first.stamp_s < MOST_LAG_S
        self.clock = None if first.stamped_by_host and plausible else StreamClock()
        with self._changed:
            self.size = first.picture.size
            self._changed.notify()

    def _keep(self, frame: Frame) -> None:
        with self._changed:
            if frame.time_s > self._latest_s:
                self._newest = frame
                self._latest_s = frame.time_s
                self.problem = None
                self._changed.notify()


@functools.lru_cache(16)
def warn_once(text: str) -> None:
    """For what is found again each time that a camera is opened."""
    log.warning("%s", text)
