"""A calibration from start to end: watch the sheet, work out the line, and ask for what the pickers touch."""

import itertools
import logging
import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress

import numpy as np

from pickline.arrays import Floats, Size
from pickline.calibration.layout import EncoderFit, WrongScaleError, fit_encoder, fit_frame, unwrapped, with_window
from pickline.calibration.sheet import MARKS, Sheet, SheetView
from pickline.calibration.solve import BeltPlane, solve_plane
from pickline.camera.frame import Frame, Source
from pickline.config.file import Changes, outdated_by
from pickline.config.pickers import ArmConfig
from pickline.config.schema import Config
from pickline.daemon.source import open_source
from pickline.errors import PicklineError
from pickline.geometry import Warp
from pickline.trial.finder import find_lens
from pickline_bridge.connect import open_encoder
from pickline_bridge.link import Reading

log = logging.getLogger(__name__)

EVERY_S, MOST_ERROR_MM = 0.06, 2.0
SHORTEST_MM, LONGEST_MM = 50, 2000
"""From A to B."""
Ask = Callable[[str], str]


def calibrate(
    config: Config, a_to_b_mm: float | None, seconds: float, arms: Sequence[str], ask: Ask
) -> tuple[Changes, dict[str, float]]:
    """The config's new values, and each part's error in millimetres. Without `a_to_b_mm`, it asks for that."""
    known = {each.name: index for index, each in enumerate(config.picker) if isinstance(each, ArmConfig)}
    unknown = [name for name in arms if name not in known]
    if unknown:
        raise PicklineError(f"The config has no arm {unknown[0]}. It has {', '.join(known) or 'none'}.")
    a_to_b_mm = a_to_b_mm or _measured_length_mm(ask)
    with ExitStack() as stack:
        source = stack.enter_context(closing(open_source(config.camera)))
        readings = stack.enter_context(_counting(config)) if config.encoder and source.live else None
        sheet, views = _watch(source, [Sheet(paper, a_to_b_mm) for paper in ("a4", "a3")], seconds)
        found, changes = _geometry(solve_plane(views, source.size), config, source.size)
        errors = {"camera": found.error_mm}
        marks = [found.place(view, sheet.marks_mm) for view in found.views]
        travels_mm = np.array([each[:, 0].mean() for each in marks])
        fit = _encoder_fit(config, readings, found.views, travels_mm)
        changes |= _encoder_changes(fit)
        if fit:
            errors["encoder"] = fit.error_mm
        # Where the marks are when the sheet's travel is 0.
        origin_mm = np.mean([each - (mm, 0) for each, mm in zip(marks, travels_mm, strict=True)], axis=0)

        def marks_now() -> Floats:
            if fit and readings and config.encoder:
                travel_mm = fit.at_zero_mm + fit.mm_per_count * unwrapped(list(readings), config.encoder.bits)[-1]
            else:
                question = "Give the mm along the belt from the window's upstream edge to A"
                travel_mm = _numbers(ask, question, 1)[0] - origin_mm[0, 0]
            return np.asarray(origin_mm + np.array([travel_mm, 0]))

        for name in arms:
            changes["picker", known[name], "frame"], errors[name] = _frame_of(name, marks_now, ask)
    return outdated_by(config, changes) | changes, {name: round(error, 2) for name, error in errors.items()}


def calibrate_lens(config: Config, seconds: float) -> Changes:
    """The lens's distortion alone, from the way that pieces cross the picture."""
    if config.camera.lens:
        raise PicklineError("The config has a camera.lens, which may be more exact. Remove it to measure it again.")
    with closing(open_source(config.camera)) as source:
        if source.live:
            log.info("Watching for up to %g s. Let pieces ride through the picture, near its edges too.", seconds)
        frames = _frames(source, seconds)
        first = next(frames, None)
        if first is None:
            raise PicklineError(source.problem or "The camera gave no frame. Give more --seconds.")
        lens = find_lens(itertools.chain([first], frames), source.size)
    if lens is None:
        raise PicklineError(
            "No distortion was found, so the config is left as it is.\n"
            "If straight rails look bent in the picture, try again while more pieces cross all of it."
        )
    return {("camera", "lens"): lens.as_setting}


def _measured_length_mm(ask: Ask) -> float:
    """A printer that fits the page to its margins shrinks it, and no picture can show that."""
    while True:
        (length_mm,) = _numbers(ask, "Measure the printed sheet from cross A to cross B, and give the mm", 1).tolist()
        if SHORTEST_MM <= length_mm <= LONGEST_MM:
            return float(length_mm)
        log.warning("Give millimetres, from %d to %d.", SHORTEST_MM, LONGEST_MM)


def _encoder_fit(
    config: Config, readings: list[Reading] | None, views: Sequence[SheetView], travels_mm: Floats
) -> EncoderFit | None:
    if config.encoder is None:
        return None
    if readings is None:
        log.warning("The encoder is left as it is, as a recording has no counts.")
        return None
    times_s = np.array([view.time_s for view in views])
    return fit_encoder(times_s, travels_mm, list(readings), config.encoder.bits, config.camera.latency_ms / 1000)


def _encoder_changes(fit: EncoderFit | None) -> Changes:
    changes: Changes = {}
    if fit:
        changes["encoder", "mm_per_count"] = round(fit.mm_per_count, 6)
    if fit and fit.delay_s is not None:
        changes["camera", "latency_ms"] = round(fit.delay_s * 1000)
    else:
        log.warning("The camera's delay is left as it is. It takes an encoder, and a start or stop in view.")
    return changes


def _geometry(plane: BeltPlane, config: Config, size: Size) -> tuple[BeltPlane, Changes]:
    found, corners_px, extent = with_window(plane, config.belt.corners_px, size)
    if found.error_mm > MOST_ERROR_MM:
        raise PicklineError(
            f"The sheet's corners fit only within {found.error_mm:.1f} mm. Tape it flat, and try again."
        )
    changes: Changes = {("belt", "corners_px"): corners_px.round(2).clip(0, size).tolist()}
    changes |= {("belt", "length_mm"): int(extent[0]), ("belt", "width_mm"): int(extent[1])}
    changes["camera", "lens"] = found.lens.as_setting
    if found.lens_mm is None:
        log.warning("The camera's height is left as it is. To measure it, also hold the sheet at a slant.")
    else:
        changes["camera", "below_mm"] = found.lens_mm[:2].round().tolist()
        changes["camera", "height_mm"] = round(found.lens_mm[2])
    return found, changes


def _frame_of(arm: str, marks_now: Callable[[], Floats], ask: Ask) -> tuple[list[list[float]], float]:
    """A slip costs three touches, and not the whole calibration. A scale that is wrong twice is no slip."""
    scale_was_wrong = False
    while True:
        touched = [_numbers(ask, f"Stop the sheet under {arm}. Touch {mark}, and give its x y z", 3) for mark in MARKS]
        try:
            frame, error_mm = fit_frame(marks_now(), np.array(touched))
        except WrongScaleError as error:
            if scale_was_wrong:
                raise PicklineError(f"{error}\nMeasure the sheet again. The config is left as it is.") from error
            scale_was_wrong = True
            log.warning("%s Touch the marks once more.", error)
        except PicklineError as error:
            log.warning("%s", error)
        else:
            return frame.round(9).tolist(), error_mm


def _frames(source: Source, seconds: float) -> Iterator[Frame]:
    """A live camera's for so long, and a recording's to its end."""
    deadline_s = time.monotonic() + seconds
    with suppress(EOFError):
        while not source.live or time.monotonic() < deadline_s:
            frame = source.read(0.1)
            if frame:
                yield frame


def _watch(source: Source, sheets: list[Sheet], seconds: float) -> tuple[Sheet, list[SheetView]]:
    """Whichever sheet shows first, and its views."""
    whole = Warp(source.size, np.eye(3), source.size)
    views: list[SheetView] = []
    looked_s = -np.inf
    if source.live:
        log.info(
            "Watching for %g s. Hold the sheet at a few slants, then let it ride the belt through the picture.", seconds
        )
    for frame in _frames(source, seconds):
        if frame.time_s - looked_s < EVERY_S:
            continue
        looked_s = frame.time_s
        grey = whole.grey(frame.picture)
        for sheet in sheets:
            view = sheet.find(grey, frame.time_s)
            if view:
                sheets = [sheet]
                views.append(view)
                break
    return sheets[0], views


@contextmanager
def _counting(config: Config) -> Iterator[list[Reading]]:
    """The list grows until the end, also while a person is being asked."""
    assert config.encoder
    readings: list[Reading] = []
    done = threading.Event()
    with closing(open_encoder(config.encoder.address, config.encoder.bits)) as encoder:

        def collect() -> None:
            while not done.wait(0.05):
                readings.extend(encoder.readings())

        thread = threading.Thread(target=collect, name="encoder", daemon=True)
        thread.start()
        try:
            yield readings
        finally:
            done.set()
            thread.join()


def _numbers(ask: Ask, question: str, count: int) -> Floats:
    """With decimal points or commas, between spaces, commas or semicolons."""
    while True:
        answer = ask(question)
        for parts in (re.split(r"[\s;]+", answer.strip().replace(", ", " ")), answer.split(",")):
            with suppress(ValueError):
                numbers = np.array([float(part.replace(",", ".")) for part in parts])
                if len(numbers) == count and np.isfinite(numbers).all():
                    return numbers
        log.warning("That is not %s.", "a number" if count == 1 else f"{count} numbers")
