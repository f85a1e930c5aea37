"""Checks all that a line needs. It sends no pick, and leaves a running line's devices alone."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

import numpy as np

from pickline.belt.odometer import Odometer
from pickline.camera.frame import Frame, Source
from pickline.config.effective import effective_config
from pickline.config.pickers import EjectorConfig, PickerConfig
from pickline.config.running import is_running
from pickline.config.schema import Config
from pickline.daemon.source import open_source
from pickline.daemon.start import window_of
from pickline.doctor.finding import Finding
from pickline.doctor.host import check_clock, check_power
from pickline.doctor.picture import check_pictures
from pickline.errors import PicklineError
from pickline.planning.equipment import pickers_of
from pickline.planning.recipe_book import recipes_of
from pickline.vision.line_models import load_models
from pickline_bridge.address import Address, is_loopback
from pickline_bridge.broker import Connection
from pickline_bridge.connect import open_encoder, open_link
from pickline_bridge.errors import LinkError

WATCH_S, ANSWER_S, KEPT_FRAMES = 3.0, 3.5, 8
"""An Arduino takes two seconds to start when its port opens."""


class Doctor:
    def __init__(self, path: Path, source: str | None) -> None:
        self._path, self._source = path, source
        self._speed_mm_s, self._look_s, self._mm_per_px = 0.0, 0.0, 1.7

    def findings(self) -> Iterator[Finding]:
        try:
            config = effective_config(self._path, self._source)
        except PicklineError as error:
            yield Finding.of_error("config", error)
            return
        yield Finding("config", "ok", str(self._path))
        self._speed_mm_s = config.belt.speed_mm_s or 0
        devices: dict[str, Callable[[], Iterator[Finding]]] = {"camera": partial(self._camera, config)}
        devices |= {f"picker {each.name}": partial(_link, config.name, each) for each in config.picker}
        devices |= {"encoder": partial(_encoder, config)} if config.encoder else {}
        devices |= {"feed": partial(_feed, config.feed.url)} if config.feed.url else {}
        if is_running(config.state_dir):
            yield Finding("camera and links", "skipped", "the line is running", "Stop it, to check these.")
            devices = {}
        devices["distance"] = partial(self._distance, config)
        checks: dict[str, Callable[[], Iterator[Finding]]] = {"model": partial(self._model, config)}
        for name, check in (checks | devices).items():
            try:
                yield from check()
            except (PicklineError, LinkError) as error:
                yield Finding.of_error(name, error)
        yield check_clock(any(each.address.is_broker and not is_loopback(each.address.place) for each in config.picker))
        yield check_power()

    def _model(self, config: Config) -> Iterator[Finding]:
        models = load_models(config)
        recipes_of(config, models.materials)
        width, height = models.size
        stamps = [time.perf_counter()]
        for _ in range(11):
            models.detector.run(np.zeros((height, width, 3), np.uint8))
            stamps.append(time.perf_counter())
        self._look_s, self._mm_per_px = float(np.median(np.diff(stamps))), config.belt.length_mm / width
        yield Finding("model", "ok", f"{models.description}; {self._look_s * 1000:.1f} ms a look")

    def _camera(self, config: Config) -> Iterator[Finding]:
        with closing(open_source(config.camera)) as source:
            window = window_of(config.belt, source.size, config.camera.lens)
            odometer = Odometer(window, None, config.belt.max_blind_mm)
            kept, times, speeds = list[Frame](), list[float](), list[float]()
            for frame in _frames(source):
                times.append(frame.time_s)
                if len(kept) < KEPT_FRAMES * (frame.time_s - times[0] + 0.01) / WATCH_S:
                    kept.append(frame)
                if odometer.due(frame.time_s, 0) and (position := odometer.read(frame)) and odometer.sees_belt:
                    speeds.append(position.speed_mm_s)
        if len(times) < 2:
            raise PicklineError(source.problem or "It gives no more pictures.\nCheck its power and its cable.")
        yield Finding("camera", "ok", "{}x{}".format(*source.size))
        seen_mm_s, set_mm_s = float(np.median(speeds or [0])), config.belt.speed_mm_s
        if seen_mm_s:
            fits = seen_mm_s > 0 and abs(seen_mm_s / (set_mm_s or seen_mm_s) - 1) < 0.06
            remedy = "Check belt.speed_mm_s and length_mm, and that the two upstream corners come first."
            yield Finding.of("belt", fits, f"{seen_mm_s:.0f} mm/s in the picture", remedy)
        else:
            yield Finding("belt", "skipped", "it was not seen to move", "Run the belt with some pieces on it.")
        self._speed_mm_s = set_mm_s or abs(seen_mm_s)
        fps = (len(times) - 1) / (times[-1] - times[0])
        yield from check_pictures(kept, fps, window, self._speed_mm_s, self._mm_per_px, config.camera.exposure_ms)

    def _distance(self, config: Config) -> Iterator[Finding]:
        if not (first := min(pickers_of(config), key=lambda picker: picker.start_mm, default=None)):
            return
        if not self._speed_mm_s:
            yield Finding("distance", "skipped", "the belt's speed is not known", "Run the belt, or set speed_mm_s.")
            return
        delay_s = first.notice_s + config.camera.latency_ms / 1000 + self._look_s
        least_mm, best_mm = (config.belt.length_mm * share + self._speed_mm_s * delay_s for share in (0.5, 1))
        detail = (
            f"{first.name} starts at {first.start_mm:g} mm; it needs {least_mm:.0f}, and is best from {best_mm:.0f}"
        )
        remedy = "Move the picker downstream or the camera upstream, or slow the belt."
        yield Finding.of("distance", first.start_mm >= least_mm, detail, remedy, serious=first.end_mm < best_mm)


def _frames(source: Source) -> Iterator[Frame]:
    first_s, deadline_s = None, time.monotonic() + WATCH_S + 2
    with suppress(EOFError):
        while not source.live or time.monotonic() < deadline_s:
            if frame := source.read(0.1):
                first_s = frame.time_s if first_s is None else first_s
                if frame.time_s - first_s > WATCH_S:
                    return
                yield frame


def _link(line: str, picker: PickerConfig) -> Iterator[Finding]:
    lanes = picker.lanes if isinstance(picker, EjectorConfig) else 0
    with closing(open_link(picker.address, line, picker.name, lanes)) as link:
        time.sleep(1.2 * picker.address.is_broker)  # for the picker's state, if it publishes one
        _wait_for(lambda: not link.problem)
        name, problem = f"picker {picker.name}", link.problem
    yield Finding.of_error(name, problem) if problem else Finding(name, "ok", str(picker.address))


def _encoder(config: Config) -> Iterator[Finding]:
    assert config.encoder
    with closing(open_encoder(config.encoder.address, config.encoder.bits)) as encoder:
        heard = _wait_for(lambda: bool(encoder.readings()))
        detail = "it gives its count" if heard else encoder.outage or "it gives no count"
    yield Finding.of("encoder", heard, detail, "Check encoder.url, and that something sends the count there.")


def _feed(url: str) -> Iterator[Finding]:
    Connection(address := Address.parse(url), {}).close()
    yield Finding("feed", "ok", str(address))


def _wait_for(condition: Callable[[], bool]) -> bool:
    deadline_s = time.monotonic() + ANSWER_S
    while not (met := condition()) and time.monotonic() < deadline_s:
        time.sleep(0.05)
    return met
