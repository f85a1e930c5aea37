"""A live camera of any kind. A thread takes every frame and keeps the newest alone."""

import threading
import time
from collections.abc import Callable, Generator
from contextlib import closing

from pickline.arrays import Size
from pickline.camera.clock import StreamClock
from pickline.camera.frame import Frame, Picture
from pickline.errors import PicklineError

OPEN_TIMEOUT_S, READ_TIMEOUT_S, RETRY_S = 5.0, 2.0, 0.5
FIRST_FRAME_S = 15.0
"""A stream can only be decoded from a key frame, and cameras send them seconds apart."""
MOST_LAG_S = 1.0
"""Past this the stream is opened again, which throws away all that is queued on the way."""

Stream = Generator[tuple[Picture, float | None], None, None]
"""Pictures with their timestamps, on any clock, from the camera's opening to its failure."""


class CameraFault(Exception):
    """Its text follows "The camera NAME"."""


class LiveCamera:
    live = True

    def __init__(self, name: str, open_stream: Callable[[], Stream]) -> None:
        self._name, self._open_stream = name, open_stream
        self.size: Size = (0, 0)
        self.problem: str | None = None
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
                with closing(self._open_stream()) as stream:
                    problem = self._hand_on(stream)
            except CameraFault as fault:
                problem = str(fault).rstrip(".")
            with self._changed:
                self.problem = f"The camera {self._name} {problem}."
                self._changed.notify()
            self._closing.wait(RETRY_S)

    def _hand_on(self, stream: Stream) -> str:
        """For as long as the frames are good. It then says what went wrong."""
        clock = StreamClock()
        for picture, stamp_s in stream:
            now = time.monotonic()
            frame = Frame(picture, clock.capture_time(stamp_s, now), now)
            if all(self.size) and picture.size != self.size:
                return "changed its picture from {}x{} to {}x{}".format(*self.size, *picture.size)
            if now - frame.time_s > MOST_LAG_S or self._closing.is_set():
                return f"fell over {MOST_LAG_S:g} s behind"
            with self._changed:
                self.size = picture.size
                if frame.time_s > self._latest_s and clock.settled:
                    self._newest, self._latest_s, self.problem = frame, frame.time_s, None
                self._changed.notify()
        return "ended its stream"
