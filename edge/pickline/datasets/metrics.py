"""How well detections agree with labels."""

import contextlib
import io
from collections.abc import Sequence

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from pickline.arrays import Floats
from pickline.datasets.labels import Photo
from pickline.vision.card import Accuracy
from pickline.vision.detections import Detections

FAINTEST_SCORE = 0.001
"""mAP needs the whole precision-recall curve, so detections are gathered down to this score."""

Rows = list[tuple[int, int, Floats, float]]
"""Photo, material, box and score."""


def measure(
    photos: Sequence[Photo], found: Sequence[Detections], materials: Sequence[str], min_score: float
) -> Accuracy:
    """COCO mAP, for which a box counts under each material with that material's score."""
    truth = _truth(photos, materials)
    rows = [
        (photo, material, detections.boxes[row], float(detections.scores[row, material]))
        for photo, detections in enumerate(found)
        for row, material in np.argwhere(detections.scores >= FAINTEST_SCORE).tolist()
    ]
    curves = _match(truth, rows, len(photos), len(materials)).eval["precision"][..., 0, 0]
    present = np.flatnonzero(curves[0, 0] >= 0).tolist()
    scores, right = _verdicts(truth, found, len(materials))
    right = right[scores >= min_score]
    return Accuracy(
        photos=len(photos),
        pieces=len(truth),
        map50=round(curves[0][:, present].mean(), 4) if truth else 0,
        map50_95=round(curves[..., present].mean(), 4) if truth else 0,
        precision=round(right.sum() / max(len(right), 1), 4),
        recall=round(right.sum() / max(len(truth), 1), 4),
        map50_by_material={materials[m]: round(curves[0, :, m].mean(), 4) for m in present},
    )


def best_threshold(photos: Sequence[Photo], found: Sequence[Detections], materials: Sequence[str]) -> float:
    """The middle of the range of thresholds with the best F1, since a few photos give a flat, noisy peak."""
    truth = _truth(photos, materials)
    scores, right = _verdicts(truth, found, len(materials))
    thresholds = np.arange(0.1, 0.61, 0.05)
    f1 = np.array([2 * right[scores >= t].sum() / max((scores >= t).sum() + len(truth), 1) for t in thresholds])
    return round(float(np.median(thresholds[f1 >= f1.max() - 0.01])), 3)


def _truth(photos: Sequence[Photo], materials: Sequence[str]) -> Rows:
    return [
        (number, materials.index(label.material), np.array(label.box), 1.0)
        for number, photo in enumerate(photos)
        for label in photo.labels
    ]


def _verdicts(truth: Rows, found: Sequence[Detections], materials: int) -> tuple[Floats, Floats]:
    """Each detection's score, and whether it is right when it names its best material alone."""
    rows = [
        (photo, int(material), box, float(score))
        for photo, each in enumerate(found)
        for material, box, score in zip(each.materials, each.boxes, each.best_scores, strict=True)
    ]
    matches = [m for m in _match(truth, rows, len(found), materials).evalImgs if m]
    scores = np.array([score for match in matches for score in match["dtScores"]])
    return scores, np.array([hit > 0 for match in matches for hit in match["dtMatches"][0]], bool)


def _match(truth: Rows, rows: Rows, photos: int, materials: int) -> COCOeval:
    with contextlib.redirect_stdout(io.StringIO()):
        matching = COCOeval(_coco(truth, photos, materials), _coco(rows, photos, materials), "bbox")
        matching.params.areaRng, matching.params.maxDets = [[0, 1e18]], [1000]
        matching.evaluate()
        matching.accumulate()
    return matching


def _coco(rows: Rows, photos: int, materials: int) -> COCO:
    coco = COCO()
    coco.dataset = {
        "images": [{"id": number} for number in range(photos)],
        "categories": [{"id": number} for number in range(materials)],
        "annotations": [
            {
                "id": number,
                "image_id": photo,
                "category_id": material,
                "bbox": [*box[:2], *(box[2:] - box[:2])],
                "area": 1,
                "iscrowd": 0,
                "score": score,
            }
            for number, (photo, material, box, score) in enumerate(rows, 1)
        ],
    }
    coco.createIndex()
    return coco
