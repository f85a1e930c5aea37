"""The frames that a trial works on: a video, a folder, or what it has recorded of a camera."""

import logging
import math
import threading
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from pickline.camera.frame import Frame, Source
from pickline.camera.recorder import recording_to
from pickline.camera.recording import frames_of
from pickline.camera.video import frames_in
from pickline.camera.writer import even
from pickline.config.camera import CameraConfig
from pickline.daemon.source import open_source
from pickline.errors import PicklineError
from pickline.photos import photos_in

log = logging.getLogger(__name__)

WAIT_S = 0.1
LONGEST_SILENCE_S = 15.0


class Footage:
    """A recording that is read several times. It ends early at `most_s`, or where it is damaged."""

    def __init__(self, camera: CameraConfig, most_s: float | None = None, of_a_camera: bool = False) -> None:
        self.camera = camera
        self.of_a_camera = of_a_camera
        self._most_s = most_s or math.inf
        with closing(open_source(camera)) as source:
            self.size = source.size
        self.length = None if most_s else _length(Path(camera.source))
        """In frames, if that is known."""
        self.damage: str | None = None

    def frames(self) -> Iterator[Frame]:
        with closing(open_source(self.camera)) as source:
            try:
                yield from frames_of(source, self._most_s)
            except PicklineError as error:
                self.damage = str(error)


def _length(path: Path) -> int | None:
    return len(photos_in(path)) if path.is_dir() else frames_in(path)


def record(camera: Source, video: Path, most_s: float | None, stopping: threading.Event) -> None:
    """Until the time is up, `stopping` is set, the recording is full, or the camera has fallen silent."""
    log.info("Recording to %s %s", video, f"for {most_s:g} s" if most_s else "until Ctrl-C")
    silence_s = 0.0
    with recording_to(video, even(camera.size)) as recorder:
        while not stopping.is_set() and silence_s < LONGEST_SILENCE_S and not recorder.full:
            frame = camera.read(WAIT_S)
            if frame is None:
                silence_s += WAIT_S
                continue
            silence_s = 0
            recorder.write(frame)
            if most_s and frame.time_s - recorder.first_s >= most_s:
                break
    if not recorder.frames:
        raise PicklineError(camera.problem or "The camera gave no frame. Let it record for longer.")
    if recorder.full:
        log.warning("No more is recorded, as %s.", recorder.full)
    elif camera.problem:
        log.warning("%s The recording ends here.", camera.problem)
