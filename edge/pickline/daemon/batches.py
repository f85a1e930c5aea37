"""Pictures of a batch of one material, at the model's scale."""

import logging
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

import cv2

from pickline.arrays import Image
from pickline.belt.odometer import Odometer
from pickline.camera.frame import Frame, Source
from pickline.daemon.config import CameraConfig, Config
from pickline.daemon.source import open_source
from pickline.daemon.start import window_of
from pickline.errors import PicklineError
from pickline.photos import photos_in, read_photo
from pickline.vision.card import Card
from pickline.vision.geometry import Warp, resize, scaling

log = logging.getLogger(__name__)

MOST_PICTURES, EVERY_S = 300, 1.0


def pictures_of(source: str | None, line: Config | None, card: Card, seconds: float) -> list[Image]:
    """A folder holds photos. With a line, anything else is its camera's, and shows each stretch of belt once."""
    if source and Path(source).is_dir():
        photos = photos_in(Path(source))
        images = map(read_photo, photos[:: -(-len(photos) // MOST_PICTURES)])
        return [resize(image, card.size_for_photo((image.shape[1], image.shape[0]))) for image in images]
    if not (source or line):
        raise PicklineError("Give --source, a folder or a video of the material, or --line to use its camera.")
    camera = line.camera if line else CameraConfig(source=str(source))
    with closing(open_source(camera.model_copy(update={"source": source or camera.source}))) as frames:
        pictures = _windows(frames, line, card, seconds) if line else _wholes(frames, card, seconds)
        return [picture for picture, _ in zip(pictures, range(MOST_PICTURES), strict=False)]


def _frames(source: Source, seconds: float) -> Iterator[Frame]:
    deadline_s = time.monotonic() + seconds
    if source.live:
        log.info("Watching for %g s. Feed the material so that the pieces lie apart.", seconds)
    with suppress(EOFError):
        while not source.live or time.monotonic() < deadline_s:
            yield from filter(None, [source.read(0.1)])


def _windows(source: Source, line: Config, card: Card, seconds: float) -> Iterator[Image]:
    window = window_of(line.belt, source.size, line.camera.lens)
    odometer, warp = (
        Odometer(window, line.belt.speed_mm_s, line.belt.max_blind_mm),
        window.warp_to(card.size_for_window(*window.size_mm)),
    )
    taken = None
    for frame in _frames(source, seconds):
        if odometer.due(frame.time_s, 0):
            now = odometer.read(frame)
            if not taken or now.losses != taken.losses or now.travel_mm - taken.travel_mm >= window.length_mm:
                taken = now
                yield warp.colour(frame.picture)


def _wholes(source: Source, card: Card, seconds: float) -> Iterator[Image]:
    size, taken_s, before = card.size_for_photo(source.size), -EVERY_S, None
    warp = Warp(source.size, scaling(size[0] / source.size[0], size[1] / source.size[1]), size)
    for frame in _frames(source, seconds):
        if frame.time_s - taken_s >= EVERY_S:
            taken_s, image = frame.time_s, warp.colour(frame.picture)
            if before is None or cv2.norm(image, before, cv2.NORM_INF) > 40:  # else the belt stands still
                yield (before := image)
