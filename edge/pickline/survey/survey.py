"""A folder of photos in, three files out."""

import json
import logging
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from pickline.arrays import Image
from pickline.errors import PicklineError
from pickline.files import writing_whole
from pickline.photos import read_photo
from pickline.survey.census import Census, Progress
from pickline.survey.output import geojson_parts, summary_of
from pickline.survey.report import report_parts
from pickline.survey.shots import shot_of
from pickline.vision.instances import Instance

log = logging.getLogger(__name__)

MOST_PHOTOS = 5000


def survey(
    photos: Sequence[Path],
    find: Callable[[Image], list[Instance]],
    classes: Sequence[str],
    out: Path,
    take_off_m: float = 0,
    progress: Progress = lambda items, _: items,
) -> dict[str, Any]:
    """Returns what it writes to counts.json. A photo that cannot be read is named there, and the others go on."""
    if len(photos) > MOST_PHOTOS:
        raise PicklineError(f"{len(photos):,} photos are over the limit of {MOST_PHOTOS:,}. Survey each site apart.")
    out.mkdir(parents=True, exist_ok=True)
    # Not in the system's temporary folder, which may be kept in memory.
    with tempfile.TemporaryDirectory(prefix=".scratch-", dir=out) as scratch:
        shots, damaged = [], []
        for number, photo in enumerate(progress(photos, "Looking")):
            try:
                image = read_photo(photo)
            except PicklineError as error:
                log.error("%s", error)
                damaged.append(str(error))
            else:
                shots.append(shot_of(photo, image, find(image), Path(scratch, str(number)), take_off_m))
                del image
        if not shots:
            raise PicklineError("No photo could be read, so nothing was written. Give JPEG files, or their folder.")
        census = Census.of(shots, progress)
        summary = summary_of(census, classes, damaged)
        _write(out / "machines.geojson", geojson_parts(census, classes))
        _write(out / "counts.json", [json.dumps(summary, indent=1), "\n"])
        _write(out / "report.html", report_parts(census, classes, summary))
    return summary


def _write(path: Path, parts: Iterable[str]) -> None:
    with writing_whole(path) as file:
        file.writelines(part.encode(errors="replace") for part in parts)
