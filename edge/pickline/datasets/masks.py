"""Between outlines and maps of classes, in which 0 is the background and materials count from 1."""

from collections.abc import Sequence

import cv2
import numpy as np

from pickline.arrays import Floats, Image, Ints, Size
from pickline.datasets.labels import Label, Photo
from pickline.errors import PicklineError
from pickline.geometry import bounds, iou
from pickline.vision.accuracy import MaskAccuracy

FINER = 4
"""OpenCV fills half a pixel beyond an outline, and traces half a pixel inside, so both work on a finer grid."""
COMPARED_AT_PX = 128


def fill(size: Size, polygons: Sequence[Floats]) -> Image:
    """How much of each pixel lies inside, from 0 to 255. A polygon within another is a hole."""
    fine = np.zeros((size[1] * FINER, size[0] * FINER), np.uint8)
    cv2.fillPoly(fine, [np.floor(polygon * FINER).astype(np.int32) for polygon in polygons], (255,))
    return cv2.resize(fine, size, interpolation=cv2.INTER_AREA)


def cover(size: Size, polygons: Sequence[Floats]) -> tuple[tuple[slice, slice], Image] | None:
    """The region of a picture that the polygons touch, and their fill there."""
    x0, y0, x1, y1 = np.clip(bounds(np.vstack(polygons)) + np.array([0, 0, 1, 1]), 0, size * 2).astype(int).tolist()
    if x1 <= x0 or y1 <= y0:
        return None
    return (slice(y0, y1), slice(x0, x1)), fill((x1 - x0, y1 - y0), [polygon - (x0, y0) for polygon in polygons])


def require_outlines(photo: Photo) -> None:
    if not all(label.polygons for label in photo.labels):
        raise PicklineError(f"{photo.path} has a box with no outline. A segmenter needs polygons or mask images.")


def classes_of(photo: Photo, materials: Sequence[str]) -> Image:
    require_outlines(photo)
    return painted_classes(photo.size, photo.labels, materials)


def painted_classes(size: Size, labels: Sequence[Label], materials: Sequence[str]) -> Image:
    """Where outlines overlap, the later one is on top."""
    classes = np.zeros(size[::-1], np.uint8)
    for label in labels:
        covered = cover(size, label.polygons)
        if covered:
            region, share = covered
            classes[region][share > 127] = materials.index(label.material) + 1
    return classes


def label_iou(first: Label, second: Label) -> float:
    """By outlines where both have them, since two bars that cross have one box."""
    of_boxes = iou(first.box, second.box)
    if not (of_boxes and first.polygons and second.polygons):
        return of_boxes
    box = bounds(np.vstack([*first.polygons, *second.polygons]))
    zoom = COMPARED_AT_PX / np.maximum(box[2:] - box[:2], 1)
    size = (COMPARED_AT_PX, COMPARED_AT_PX)
    ours = fill(size, [(part - box[:2]) * zoom for part in first.polygons])
    theirs = fill(size, [(part - box[:2]) * zoom for part in second.polygons])
    return float(np.minimum(ours, theirs).sum() / max(np.maximum(ours, theirs).sum(), 1))


def labels_in(mask: Image, material: str) -> list[Label]:
    """A label for each connected region of a mask, with its holes."""
    left, top, wide, tall = cv2.boundingRect(mask.view(np.uint8))
    if not wide:
        return []
    count, regions, boxes, _ = cv2.connectedComponentsWithStats(
        mask[top : top + tall, left : left + wide].view(np.uint8)
    )
    labels = []
    for number in range(1, count):
        x, y, width, height, _ = boxes[number].tolist()
        own = (regions[y : y + height, x : x + width] == number).view(np.uint8)
        x += left
        y += top
        labels.append(Label(material, (x, y, x + width, y + height), tuple(outlines_of(own, (x, y)))))
    return labels


def outlines_of(mask: Image, corner: tuple[int, int]) -> list[Floats]:
    """The rims and holes of a mask whose top left pixel lies at `corner`."""
    fine = cv2.resize(mask, None, fx=FINER, fy=FINER, interpolation=cv2.INTER_NEAREST)
    contours, _ = cv2.findContours(fine, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    return [(contour[:, 0] + 0.5) / FINER + corner for contour in contours]


def confusion_of(photo: Photo, found: Image, materials: Sequence[str]) -> Ints:
    """Pixels by their true class (rows) and the class found (columns)."""
    count = len(materials) + 1
    pairs = classes_of(photo, materials).astype(np.int32) * count + found
    return np.bincount(pairs.ravel(), minlength=count * count).reshape(count, count)


def measure_masks(confusions: Sequence[Ints], materials: Sequence[str]) -> MaskAccuracy:
    total = np.sum(confusions, axis=0)
    unions = total.sum(axis=0) + total.sum(axis=1) - total.diagonal()
    ious = {
        name: total[index, index] / unions[index]
        for index, name in enumerate(["background", *materials])
        if total[index].any()
    }
    return MaskAccuracy(
        photos=len(confusions),
        miou=round(sum(ious.values()) / len(ious), 4),
        iou_by_class={name: round(value, 4) for name, value in ious.items()},
    )
