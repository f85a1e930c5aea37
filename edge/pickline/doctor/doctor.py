"""Checks all that a line needs. It sends no pick, and leaves a running line's devices alone."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from pickline.belt.odometer import Odometer
from pickline.camera.frame import Frame, Source
from pickline.config.effective import effective_config
from pickline.config.running import is_running
from pickline.config.schema import Config
from pickline.daemon.source import open_source
from pickline.daemon.start import window_of
from pickline.doctor import links
from pickline.doctor.camera_clock import check_camera_clock, check_camera_delay
from pickline.doctor.finding import Finding
from pickline.doctor.host import check_clock, check_power
from pickline.doctor.picture import check_pictures
from pickline.errors import PicklineError
from pickline.planning.equipment import first_deadline, pickers_of
from pickline.planning.recipe_book import recipes_of
from pickline.vision.line_models import load_models
from pickline_bridge.address import is_loopback
from pickline_bridge.errors import LinkError

WATCH_S = 3.0
KEPT_FRAMES = 8
TIMED_LOOKS = 11
SPEED_TOLERANCE = 0.06

Check = Callable[[], Iterator[Finding]]


@dataclass(slots=True)
class _Watched:
    """What a few seconds of the camera have shown."""

    frames: list[Frame] = field(default_factory=list)
    """A few, spread over the time."""
    times_s: list[float] = field(default_factory=list)
    speeds_mm_s: list[float] = field(default_factory=list)


class Doctor:
    """The checks of `pickline doctor`. Later ones use what earlier ones have measured."""

    def __init__(self, path: Path, source: str | None) -> None:
        self._path = path
        self._source = source
        self._speed_mm_s = 0.0
        self._look_s = 0.0
        self._mm_per_px = 1.7

    def findings(self) -> Iterator[Finding]:
        try:
            config = effective_config(self._path, self._source)
        except PicklineError as error:
            yield Finding.of_error("config", error)
            return
        yield Finding("config", "ok", str(self._path))
        self._speed_mm_s = config.belt.speed_mm_s or 0
        checks: dict[str, Check] = {"model": partial(self._model, config)}
        if is_running(config.state_dir):
            yield Finding("camera and links", "skipped", "the line is running", "Stop it, to check these.")
        else:
            checks |= self._device_checks(config)
        if config.picker:
            checks["camera delay"] = partial(check_camera_delay, config.camera)
        checks["frame"] = partial(links.check_frames, config)
        checks["distance"] = partial(self._distance, config)
        for name, check in checks.items():
            try:
                yield from check()
            except (PicklineError, LinkError) as error:
                yield Finding.of_error(name, error)
        addresses = [picker.address for picker in config.picker]
        yield check_clock(any(address.is_broker and not is_loopback(address.place) for address in addresses))
        yield check_power()

    def _device_checks(self, config: Config) -> dict[str, Check]:
        checks: dict[str, Check] = {"camera": partial(self._camera, config)}
        for picker in config.picker:
            checks[f"picker {picker.name}"] = partial(links.check_picker, picker, config, lambda: self._speed_mm_s)
        if config.encoder:
            checks["encoder"] = partial(links.check_encoder, config.encoder)
        if config.belt.run_signal_address:
            checks["run signal"] = partial(links.check_run_signal, config.belt.run_signal_address)
        if config.feed.url:
            checks["feed"] = partial(links.check_feed, config.feed.url)
        if config.opcua.url:
            checks["opcua"] = partial(links.check_opcua, config.opcua.url, config.name)
        return checks

    def _model(self, config: Config) -> Iterator[Finding]:
        models = load_models(config)
        recipes_of(config, models.materials)
        width, height = models.size
        stamps = [time.perf_counter()]
        for _ in range(TIMED_LOOKS):
            models.detector.run(np.zeros((height, width, 3), np.uint8))
            stamps.append(time.perf_counter())
        self._look_s = float(np.median(np.diff(stamps)))
        self._mm_per_px = config.belt.length_mm / width
        yield Finding("model", "ok", f"{models.description}; {self._look_s * 1000:.1f} ms a look")

    def _camera(self, config: Config) -> Iterator[Finding]:
        with closing(open_source(config.camera)) as source:
            window = window_of(config.belt, source.size, config.camera.lens)
            watched = _watch(source, Odometer(window, None, config.belt.max_blind_mm))
        times_s = watched.times_s
        if len(times_s) < 2:
            raise PicklineError(source.problem or "It gives no more pictures.\nCheck its power and its cable.")
        yield Finding("camera", "ok", "{}x{}".format(*source.size))
        yield check_camera_clock(source)
        seen_mm_s = float(np.median(watched.speeds_mm_s or [0]))
        yield _belt_finding(seen_mm_s, config.belt.speed_mm_s)
        self._speed_mm_s = config.belt.speed_mm_s or abs(seen_mm_s)
        fps = (len(times_s) - 1) / (times_s[-1] - times_s[0])
        exposure_ms = config.camera.exposure_ms
        yield from check_pictures(watched.frames, fps, window, self._speed_mm_s, self._mm_per_px, exposure_ms)

    def _distance(self, config: Config) -> Iterator[Finding]:
        first = min(pickers_of(config), key=lambda picker: picker.start_mm, default=None)
        if first is None:
            return
        if not self._speed_mm_s:
            yield Finding("distance", "skipped", "the belt's speed is not known", "Run the belt, or set speed_mm_s.")
            return
        deadline = first_deadline(config, self._look_s)
        least_mm = deadline.place_needed_mm(config.belt.length_mm / 2, self._speed_mm_s)
        best_mm = deadline.place_needed_mm(config.belt.length_mm, self._speed_mm_s)
        detail = (
            f"{first.name} starts at {first.start_mm:g} mm; it needs {least_mm:.0f}, and is best from {best_mm:.0f}"
        )
        remedy = "Move the picker downstream or the camera upstream, or slow the belt."
        yield Finding.of("distance", first.start_mm >= least_mm, detail, remedy, serious=first.end_mm < best_mm)


def _belt_finding(seen_mm_s: float, set_mm_s: float | None) -> Finding:
    if not seen_mm_s:
        return Finding("belt", "skipped", "it was not seen to move", "Run the belt with some pieces on it.")
    fits = seen_mm_s > 0 and abs(seen_mm_s / (set_mm_s or seen_mm_s) - 1) < SPEED_TOLERANCE
    remedy = "Check belt.speed_mm_s and length_mm, and that the two upstream corners come first."
    return Finding.of("belt", fits, f"{seen_mm_s:.0f} mm/s in the picture", remedy)


def _watch(source: Source, odometer: Odometer) -> _Watched:
    watched = _Watched()
    for frame in _frames(source):
        watched.times_s.append(frame.time_s)
        elapsed_s = frame.time_s - watched.times_s[0]
        if len(watched.frames) <= KEPT_FRAMES * elapsed_s / WATCH_S < KEPT_FRAMES:
            watched.frames.append(frame)
        position = odometer.read(frame) if odometer.due(frame.time_s, 0) else None
        if position and odometer.sees_belt:
            watched.speeds_mm_s.append(position.speed_mm_s)
    return watched


def _frames(source: Source) -> Iterator[Frame]:
    first_s = None
    deadline_s = time.monotonic() + WATCH_S + 2
    with suppress(EOFError):
        while not source.live or time.monotonic() < deadline_s:
            frame = source.read(0.1)
            if frame is None:
                continue
            if first_s is None:
                first_s = frame.time_s
            if frame.time_s - first_s > WATCH_S:
                return
            yield frame
