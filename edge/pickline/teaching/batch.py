"""Chooses how a batch is read: by running the line on it, or photo by photo."""

import logging
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from pickline.config.running import is_running
from pickline.config.schema import Config
from pickline.errors import PicklineError
from pickline.photos import is_photo, photo_size, photos_in
from pickline.teaching.from_line import belt_in, pieces_on_the_belt
from pickline.teaching.from_photos import detected_pieces
from pickline.trial.choices import Choices
from pickline.trial.finder import Belt
from pickline.vision.examples import TaughtPiece
from pickline.vision.line_models import detector_of
from pickline.vision.runner import Runner
from pickline.vision.runtimes.selection import model_for
from pickline_bridge.address import hide_secrets

log = logging.getLogger(__name__)

Progress = Callable[[Iterable[Any], str], Iterable[Any]]


def batch_pieces(
    material: str, line: Config | None, source: str | None, seconds: float, progress: Progress
) -> Iterable[TaughtPiece]:
    """The pieces that the source shows, or else the line's camera. Nothing is read before the first is asked for."""
    if source and (Path(source).is_dir() or is_photo(Path(source))):
        photos = photos_in(Path(source))
        belt = belt_in(source, seconds) if _may_be_frames(photos) else None
        if belt is None:
            yield from _in_photos(material, line, progress(photos, "Finding pieces"))
            return
        log.info("The pictures of %s show a moving belt, so they are read as a recording.", source)
        line = line or _line_on(belt, source)
    if line is None:
        line = _line_on(belt_in(str(source), seconds), str(source))
    else:
        _require_free_camera(line)
    yield from progress(pieces_on_the_belt(material, line, seconds), "Watching the batch")


def _may_be_frames(photos: list[Path]) -> bool:
    return len(photos) > 1 and len(set(map(photo_size, photos))) == 1


def _in_photos(material: str, line: Config | None, photos: Iterable[Path]) -> Iterable[TaughtPiece]:
    if line is None:
        return detected_pieces(material, photos, Runner(model_for("detector", None)))
    return detected_pieces(material, photos, detector_of(line), line.belt.corners_px)


def _line_on(belt: Belt | None, source: str) -> Config:
    """As `pickline try` sets one up."""
    if belt is None:
        raise PicklineError(
            f"{hide_secrets(source)}: nothing in it moves steadily one way, so no belt was found.\n"
            "Give --line, with a config that says where the belt is. Or give a folder of photos as --source."
        )
    choices = Choices()
    return Config.model_validate({"name": "batch", **choices.tables(source, choices.fitted(belt))})


def _require_free_camera(line: Config) -> None:
    """A network camera and a recording can serve a second program."""
    source = line.camera.source
    exclusive = Path(source).is_char_device() or ("://" in source and not source.lower().startswith("rtsp"))
    if exclusive and is_running(line.state_dir):
        raise PicklineError(
            f"{line.name} is running, and has the camera.\nStop it first, or name the pieces in its console."
        )
