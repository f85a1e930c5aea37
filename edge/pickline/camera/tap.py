"""A source that shows its frames to a second reader."""

from collections.abc import Callable

from pickline.camera.frame import Frame, Source


class Tap:
    """A source that passes each frame to `after` at the next read, when the first reader has done with it."""

    def __init__(self, source: Source, after: Callable[[Frame], None]) -> None:
        self._source = source
        self._after = after
        self.live = source.live
        self.size = source.size
        self._latest: Frame | None = None

    @property
    def problem(self) -> str | None:
        return self._source.problem

    def read(self, timeout_s: float) -> Frame | None:
        self.flush()
        self._latest = self._source.read(timeout_s)
        return self._latest

    def allow_gaps(self, longest_s: float) -> None:
        """The second reader needs every frame."""

    def flush(self) -> None:
        frame = self._latest
        self._latest = None
        if frame:
            self._after(frame)

    def close(self) -> None:
        self._source.close()
