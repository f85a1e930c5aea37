"""Reads the outputs of Ultralytics' segmentation and oriented-box models.

Each comes in two layouts. The usual one has a column for each anchor: a box, a score for each class, and then the
extras. An end-to-end model, or one exported with NMS, has a row for each finding: a box, a score, a class, the extras.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from pickline.arrays import Floats, Ints, Size
from pickline.geometry import bounds, ious
from pickline.vision.detections import SAME_PIECE_IOU
from pickline.vision.instances import Instance
from pickline.vision.prototypes import Letterbox, mask_from, prototypes_in

NMS_IOU = 0.7
MOST_FINDINGS = 300
"""Both are Ultralytics' defaults."""
MOST_ANCHORS = 3000
"""Bounds the time that the suppression of faint oriented boxes takes."""


@dataclass(frozen=True, slots=True)
class _Proposals:
    """What passes the threshold, the best first."""

    boxes: Floats
    scores: Floats
    materials: Ints
    extras: Floats
    """The weights of the prototypes, or the angle."""


@dataclass(frozen=True, slots=True)
class OutputLayout:
    """The arrangement of a model's first output."""

    materials: int
    extras: int
    in_rows: bool

    @property
    def values(self) -> int:
        """For each anchor or finding."""
        return (6 if self.in_rows else 4 + self.materials) + self.extras

    def proposals(self, output: Floats, min_score: float) -> _Proposals:
        if self.in_rows:
            table = output.reshape(-1, self.values)
            scores = table[:, 4]
        else:
            table = output.reshape(self.values, -1).T
            scores = table.T[4 : 4 + self.materials].max(axis=0)
        # NMS fills its spare rows with zeros.
        passed = np.flatnonzero((scores >= min_score) & (scores > 0))
        order = passed[np.argsort(-scores[passed], kind="stable")][:MOST_ANCHORS]
        kept = table[order]
        materials = kept[:, 5].astype(int) if self.in_rows else kept[:, 4 : 4 + self.materials].argmax(axis=1)
        return _Proposals(kept[:, :4], scores[order], materials, kept[:, self.values - self.extras :])


@dataclass(frozen=True, slots=True)
class SegmentHead:
    """The reader of a segmentation model, whose two outputs come flattened and joined."""

    layout: OutputLayout
    mask_stride: int
    oriented = False

    def instances(self, output: Floats, letterbox: Letterbox, min_score: float) -> list[Instance]:
        prototypes = prototypes_in(output, letterbox, self.layout.extras, self.mask_stride)
        found = self.layout.proposals(output[: -prototypes.size], min_score)
        boxes, rows = self._suppressed(found)
        instances = []
        for row in rows[:MOST_FINDINGS]:
            box = np.clip(boxes[row] * (letterbox.to_original * 2), 0, letterbox.original * 2)
            region = np.ceil(box).astype(int).tolist()
            mask = mask_from(prototypes, found.extras[row], region, letterbox)
            instance = Instance.of(int(found.materials[row]), float(found.scores[row]), (region[0], region[1]), mask)
            if instance:
                instances.append(replace(instance, network_box=tuple(box.tolist())))
        return _without_repeats(instances)

    def _suppressed(self, found: _Proposals) -> tuple[Floats, list[int]]:
        """All the boxes by their corners, and the numbers of those that NMS keeps."""
        if self.layout.in_rows:
            return found.boxes, list(range(len(found.boxes)))
        sizes = found.boxes[:, 2:]
        starts = found.boxes[:, :2] - sizes / 2
        rectangles = np.hstack([starts, sizes]).tolist()
        kept = cv2.dnn.NMSBoxesBatched(rectangles, found.scores.tolist(), found.materials.tolist(), 0, NMS_IOU)
        return np.hstack([starts, starts + sizes]), sorted(kept)


def _without_repeats(instances: list[Instance]) -> list[Instance]:
    """Ultralytics may give a piece once under each class. Masks decide, since two rods that cross have one box."""
    boxes = np.reshape([each.box for each in instances], (-1, 4))
    near = ious(boxes, boxes) > SAME_PIECE_IOU / 2
    kept: list[int] = []
    for row, instance in enumerate(instances):
        if not any(near[row, other] and instance.iou(instances[other]) > SAME_PIECE_IOU for other in kept):
            kept.append(row)
    return [instances[row] for row in kept]


@dataclass(frozen=True, slots=True)
class OrientedBoxHead:
    """The reader of an oriented-box model. In both layouts a box is a centre and a size, and the angle is last."""

    layout: OutputLayout
    oriented = True

    def instances(self, output: Floats, letterbox: Letterbox, min_score: float) -> list[Instance]:
        found = self.layout.proposals(output, min_score)
        polygons = _corners_of(found.boxes, found.extras[:, 0]) * letterbox.to_original
        instances = [
            _filled(int(found.materials[row]), float(found.scores[row]), polygons[row], letterbox.original)
            for row in _rotated_nms(polygons)
        ]
        return [instance for instance in instances if instance]


def _corners_of(boxes: Floats, radians: Floats) -> Floats:
    """(n, 4, 2), in Ultralytics' order."""
    along = np.column_stack([np.cos(radians), np.sin(radians)]) * boxes[:, 2:3] / 2
    across = np.column_stack([-np.sin(radians), np.cos(radians)]) * boxes[:, 3:4] / 2
    offsets = np.stack([along + across, along - across, -along - across, across - along], axis=1)
    return np.asarray(boxes[:, None, :2] + offsets)


def _rotated_nms(polygons: Floats) -> list[int]:
    """OpenCV's own takes a box within another for the same, which would lose a piece that lies on a slab."""
    polygons = polygons.astype(np.float32)
    boxes = np.hstack([polygons.min(axis=1), polygons.max(axis=1)])
    areas = [cv2.contourArea(polygon) for polygon in polygons]
    suppressed = np.zeros(len(polygons), bool)
    kept: list[int] = []
    for row, polygon in enumerate(polygons):
        if suppressed[row] or len(kept) == MOST_FINDINGS:
            continue
        kept.append(row)
        suppressed[row] = True
        near = ious(boxes[row : row + 1], boxes)[0] > SAME_PIECE_IOU / 2
        for other in np.flatnonzero(near & ~suppressed):
            shared, _ = cv2.intersectConvexConvex(polygon, polygons[other])
            suppressed[other] = shared > SAME_PIECE_IOU * (areas[row] + areas[other] - shared)
    return kept


def _filled(material: int, score: float, polygon: Floats, picture: Size) -> Instance | None:
    """The mask holds the pixels whose centres lie in the box. None if the picture has none."""
    box = np.clip(bounds(polygon), 0, picture * 2)
    x0, y0, x1, y1 = np.round(box).astype(int).tolist()
    if x1 <= x0 or y1 <= y0:
        return None
    centre = polygon.mean(axis=0)
    xs = (np.arange(x0, x1) + 0.5 - centre[0]).astype(np.float32)
    ys = (np.arange(y0, y1) + 0.5 - centre[1]).astype(np.float32)
    inside = np.ones((len(ys), len(xs)), bool)
    for side_x, side_y in np.diff(polygon[:3], axis=0).tolist():
        inside &= abs(xs * side_x + ys[:, None] * side_y) <= (side_x**2 + side_y**2) / 2
    instance = Instance.of(material, score, (x0, y0), inside.view(np.uint8))
    return replace(instance, network_box=tuple(box.tolist()), polygon=polygon) if instance else None
