"""A folder of photos in, three files out."""

import json
import logging
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pickline.arrays import Image
from pickline.errors import PicklineError
from pickline.files import writing_whole
from pickline.photos import read_photo
from pickline.survey.output import geojson_parts, summary_of
from pickline.survey.report import report_parts
from pickline.survey.sightings import SurveyPhoto
from pickline.survey.sites import Progress, SurveyResult
from pickline.survey.tags import BY_TAGS, FlightHeight
from pickline.vision.instances import Instance

log = logging.getLogger(__name__)

MOST_PHOTOS = 5000


@dataclass(frozen=True, slots=True)
class MachineFinder:
    """A model that outlines the machines in a photo."""

    name: str
    classes: Sequence[str]
    find: Callable[[Image], list[Instance]]


def survey(
    paths: Sequence[Path],
    finder: MachineFinder,
    out: Path,
    height: FlightHeight = BY_TAGS,
    progress: Progress = lambda items, _: items,
) -> dict[str, Any]:
    """Returns what it writes to counts.json. A photo that cannot be read is named there, and the others go on."""
    if len(paths) > MOST_PHOTOS:
        raise PicklineError(f"{len(paths):,} photos are over the limit of {MOST_PHOTOS:,}. Survey each site apart.")
    out.mkdir(parents=True, exist_ok=True)
    # Not in the system's temporary folder, which may be kept in memory.
    with tempfile.TemporaryDirectory(prefix=".scratch-", dir=out) as scratch:
        photos, damaged = _look_at(progress(paths, "Looking"), finder, Path(scratch), height)
        if not photos:
            raise PicklineError("No photo could be read, so nothing was written. Give JPEG files, or their folder.")
        result = SurveyResult.of(photos, progress)
        summary = summary_of(result, finder.classes, damaged)
        about = [f"The model is {finder.name}.", *height.in_words()]
        _write(out / "machines.geojson", geojson_parts(result, finder.classes))
        _write(out / "counts.json", [json.dumps(summary, indent=1), "\n"])
        _write(out / "report.html", report_parts(result, finder.classes, summary, about))
    return summary


def _look_at(
    paths: Iterable[Path], finder: MachineFinder, scratch: Path, height: FlightHeight
) -> tuple[list[SurveyPhoto], list[str]]:
    """The photos that can be read, and a message for each of the others."""
    photos = []
    damaged = []
    has_warned = False
    for number, path in enumerate(paths):
        try:
            image = read_photo(path)
        except PicklineError as error:
            log.error("%s", error)
            damaged.append(str(error))
            continue
        photo = SurveyPhoto.of(path, image, finder.find(image), scratch / str(number), height)
        del image  # before the next is read
        photos.append(photo)
        # A missing option should show at once, and not after the whole flight.
        if photo.why_not_placed and not has_warned:
            log.warning("%s cannot be placed: %s.", path, photo.why_not_placed)
            has_warned = True
    return photos, damaged


def _write(path: Path, parts: Iterable[str]) -> None:
    with writing_whole(path) as file:
        file.writelines(part.encode(errors="replace") for part in parts)
