"""A copy of a dataset that may be passed on: faces and private regions hidden, and no tags in its photos."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from pickline.arrays import Box, Floats, Image
from pickline.datasets.curation.inventory import Item, Progress
from pickline.datasets.curation.private_regions import PrivateRegions
from pickline.datasets.curation.writing import write_dataset
from pickline.geometry import bounds, corners
from pickline.photos import read_photo
from pickline.survey.tags import position_of

FACE_MARGIN = 0.25
RIM_PX = 2
CELLS = 4
"""A region keeps no more than CELLS by CELLS colours, so that no sharpening brings it back."""
NOT_FOUND = (
    "faces under {} px, turned away, on their side, masked or seen from above; people's bodies; number plates; "
    "company names and logos; windows; text and landmarks that give away a place, in a photo or in its name"
)
SMALLEST_FACE_PX = 20
_QUALITY = {".jpg": [cv2.IMWRITE_JPEG_QUALITY, 95], ".jpeg": [cv2.IMWRITE_JPEG_QUALITY, 95]}

FindFaces = Callable[[Image], list[Box]]


def blur_dataset(
    private: PrivateRegions, find_faces: FindFaces | None, out: Path, progress: Progress
) -> dict[str, Any]:
    inventory = private.inventory
    regions = private.regions
    faces: dict[str, list[list[int]]] = {}

    def put(item: Item, to: Path) -> None:
        image = read_photo(item.photo.path)
        found = find_faces(image) if find_faces else []
        if found:
            faces[inventory.name_of(item)] = [[round(side) for side in box] for box in found]
        outlines = [part for label in regions[item.photo.path] for part in label.polygons or [corners(*label.box)]]
        for outline in [*outlines, *map(_around, found)]:
            blur_region(image, outline)
        # OpenCV writes pixels alone: no EXIF, XMP, thumbnail, maker note or appended video.
        to.write_bytes(cv2.imencode(to.suffix.lower(), image, _QUALITY.get(to.suffix.lower(), []))[1].tobytes())

    write_dataset(inventory, out, put, progress, public=True)
    return {
        "out": str(out),
        "photos": len(inventory.items),
        "faces": faces,
        "marked_regions": sum(map(len, regions.values())),
        "positions_removed": sum(position_of(path) is not None for path in regions),
        "not_found_by_itself": NOT_FOUND.format(SMALLEST_FACE_PX) if find_faces else "anything, with --no-faces",
    }


def blur_region(image: Image, outline: Floats) -> None:
    box = bounds(outline) + np.array([-1, -1, 1, 1]) * (RIM_PX + 1)
    x0, y0, x1, y1 = np.clip(box, 0, image.shape[1::-1] * 2).astype(int).tolist()
    region = image[y0:y1, x0:x1]
    if not region.size:
        return
    inside = np.zeros(region.shape[:2], np.uint8)
    points = [np.round(outline - (x0, y0)).astype(np.int32)]
    cv2.fillPoly(inside, points, (1,))
    cv2.polylines(inside, points, True, (1,), 2 * RIM_PX)
    cells = np.clip([(x1 - x0) // 8, (y1 - y0) // 8], 1, CELLS).tolist()
    coarse = cv2.resize(cv2.resize(region, cells, interpolation=cv2.INTER_AREA), inside.shape[::-1])
    np.copyto(region, coarse, where=inside[..., None] > 0)


def _around(face: Box) -> Floats:
    x0, y0, x1, y1 = face
    margin = FACE_MARGIN * max(x1 - x0, y1 - y0)
    return corners(x0 - margin, y0 - margin, x1 + margin, y1 + margin)
