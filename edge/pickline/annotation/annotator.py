"""A line's annotated video, from start to end.

A piece gets its name and number only when it is reported, so the frames are drawn on after the run. A recording is
read again for that. A live source's frames are recorded meanwhile.
"""

import logging
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

from pickline.annotation.observer import Observer
from pickline.annotation.overlay import Overlay
from pickline.annotation.replay import Replay
from pickline.annotation.sheet import ContactSheet
from pickline.annotation.timeline import Timeline
from pickline.annotation.worker import Worker
from pickline.arrays import Size
from pickline.camera.frame import Frame, Source
from pickline.camera.recorder import recording_to
from pickline.camera.recording import frames_of
from pickline.camera.scaling import resized
from pickline.camera.tap import Tap
from pickline.camera.video import video_frames
from pickline.camera.writer import FOR_WATCHING, VideoWriter, even
from pickline.config.schema import Config
from pickline.daemon.daemon import Daemon
from pickline.daemon.source import open_source
from pickline.daemon.start import window_of
from pickline.errors import PicklineError
from pickline.files import check_writable, unused_name, writing_whole
from pickline.geometry import scaled

log = logging.getLogger(__name__)

LEAST_AREA_PX = 640 * 360
MOST_AREA_PX = 1280 * 720
MOST_FRAMES_QUEUED = 3
MOST_NOTES_QUEUED = 500

Progress = Callable[[Iterable[Frame], str, float | None], Iterable[Frame]]
"""Takes the frames, a description of the work and their number, and hands the frames on."""


class Annotator:
    """Start the line on `source`, have the annotator `watch` it, and `write` the video when the line has stopped."""

    def __init__(self, config: Config, source: Source, video: Path) -> None:
        self._config = config
        self._video = video
        self.source = Tap(source, self._after_frame)
        self.window = window_of(config.belt, source.size, config.camera.lens)
        self._size = video_size(source.size)
        self._latency_s = config.camera.latency_ms / 1000
        self._observer: Observer | None = None
        self._latest_s = 0.0
        self._frames = 0
        if video.suffix.lower() != ".mp4" or video.is_dir():
            raise PicklineError(f"{video} cannot be the annotated video. Give a file name that ends in .mp4.")
        check_writable(video)
        check_rereadable(config.camera.source)
        self._recording = unused_name(video.with_name(f"{video.stem}-plain.mp4"))
        self._timeline = Timeline()
        self._running = ExitStack()
        self._recorder = self._running.enter_context(recording_to(self._recording, self._size)) if source.live else None
        self._encoder = self._running.enter_context(closing(Worker("recorder", MOST_FRAMES_QUEUED, patient=False)))
        self._notes = self._running.enter_context(closing(Worker("timeline", MOST_NOTES_QUEUED, not source.live)))

    def watch(self, daemon: Daemon) -> None:
        self._observer = Observer(self._config, self.window, daemon, self._timeline, self._notes)

    def write(self, progress: Progress, sheet: ContactSheet | None = None) -> None:
        """Draws on each frame that the line has read. A `sheet` gets the pieces' close-ups."""
        self._finish()
        count = self._recorder.frames if self._recorder else self._frames
        if not count:
            return
        overlay = Overlay(self.window, self._size)
        replay = Replay(self._timeline, self.window.length_mm)
        with (
            writing_whole(self._video) as file,
            closing(VideoWriter(file, self._video, self._size, FOR_WATCHING)) as writer,
        ):
            for frame in progress(islice(self._frames_again(), count), "Drawing the video", count):
                time_s = frame.time_s - self._latency_s
                moment = replay.at(time_s)
                image = resized(frame.picture, self._size)
                overlay.draw(image, moment)
                writer.write(image, time_s)
                if sheet:
                    sheet.add(frame.picture, time_s, moment)
        if self._recorder:
            self._recording.unlink()
        if self._notes.dropped:
            raise PicklineError(f"{self._video} lacks some pieces: the computer was too busy to note them all.")

    def close(self) -> None:
        with closing(self._timeline):
            self._running.close()

    def _after_frame(self, frame: Frame) -> None:
        if self._recorder and self._recorder.full:
            self._stop_watching(self._recorder.full)
            return
        self._latest_s = frame.time_s - self._latency_s
        self._frames += 1
        if self._observer:
            self._observer.after_frame(self._latest_s)
        if self._recorder:
            self._encoder.submit(partial(self._recorder.write, frame))

    def _stop_watching(self, reason: str) -> None:
        if self._observer:
            log.warning("The annotated video ends here, as %s. The line goes on.", reason)
            self._observer.finish(self._latest_s)
            self._observer = None

    def _finish(self) -> None:
        self.source.flush()
        if self._observer:
            self._observer.finish(self._latest_s)
        self._running.close()
        if failure := self._encoder.failure or self._notes.failure:
            kept = f"\nThe frames so far are in {self._recording}." if self._recorder else ""
            raise PicklineError(f"{self._video} was not written: {failure}{kept}") from failure
        if self._encoder.dropped:
            log.warning("The video leaves out %d frames, so that the line did not wait for it", self._encoder.dropped)

    def _frames_again(self) -> Iterator[Frame]:
        if self._recorder:
            for frame in video_frames(self._recording, threads=0):
                yield replace(frame, time_s=frame.time_s + self._recorder.first_s)
        else:
            with closing(open_source(self._config.camera)) as source:
                yield from frames_of(source)


def check_rereadable(source: str) -> None:
    if "://" not in source and Path(source).is_fifo():
        raise PicklineError(f"{source} is a pipe, and an annotated video needs it read twice. Save it as a file first.")


def video_size(size: Size) -> Size:
    """A small picture is enlarged to make room for the labels, and a large one is shrunk to be quick to write."""
    area_px = math.prod(size)
    return even(scaled(size, math.sqrt(min(max(area_px, LEAST_AREA_PX), MOST_AREA_PX) / area_px)))
