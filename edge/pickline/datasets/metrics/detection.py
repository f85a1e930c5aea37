"""How well detections agree with labels."""

import contextlib
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from pickline.arrays import Floats, Ints
from pickline.datasets.formats.run_lengths import Masked, run_lengths_of
from pickline.datasets.labels import Photo
from pickline.vision.accuracy import BoxAccuracy, MaterialAccuracy
from pickline.vision.detections import Detections

FAINTEST_SCORE = 0.001
"""mAP needs the whole precision-recall curve, so detections are gathered down to this score."""

Rows = list[tuple[int, int, Any, float]]
"""Photo, material, box or mask, and score."""


def measure(
    photos: Sequence[Photo],
    found: Sequence[Detections],
    materials: Sequence[str],
    min_score: float,
    no_claim: str | None = None,
) -> BoxAccuracy:
    """Findings under the name `no_claim` do not count against the precision, unless the labels use it too."""
    curves = precision_curves(photos, found, materials)
    truth = _truth(photos, found, materials)
    named, scores, right = _verdicts(truth, found, len(materials))
    counts = np.bincount([material for _, material, _, _ in truth], minlength=len(materials))
    present = np.flatnonzero(counts).tolist()

    def figures(among: list[int], counted: Floats) -> dict[str, Any]:
        hits = right[counted & (scores >= min_score)]
        pieces = int(counts[among].sum())
        return {
            "pieces": pieces,
            "map50": round(curves[0][:, among].mean(), 4) if pieces else 0,
            "map50_95": round(curves[..., among].mean(), 4) if pieces else 0,
            "precision": round(hits.sum() / max(len(hits), 1), 4),
            "recall": round(hits.sum() / max(pieces, 1), 4),
        }

    by_material = {materials[index]: MaterialAccuracy(**figures([index], named == index)) for index in present}
    claims = np.isin(named, [index for index, name in enumerate(materials) if name != no_claim or index in present])
    return BoxAccuracy(photos=len(photos), by_material=by_material, of_masks=_masked(found), **figures(present, claims))


def precision_curves(photos: Sequence[Photo], found: Sequence[Detections], materials: Sequence[str]) -> Floats:
    """COCO's precision by IoU (0.5 to 0.95), recall (0 to 1) and material. A box counts under each material."""
    rows = [
        (photo, material, _shapes(detections)[row], float(detections.scores[row, material]))
        for photo, detections in enumerate(found)
        for row, material in np.argwhere(detections.scores >= FAINTEST_SCORE).tolist()
    ]
    matching = _match(_truth(photos, found, materials), rows, len(photos), len(materials))
    return np.asarray(matching.eval["precision"][..., 0, 0])


def best_threshold(photos: Sequence[Photo], found: Sequence[Detections], materials: Sequence[str]) -> float:
    """The middle of the range of thresholds with the best F1, since a few photos give a flat, noisy peak."""
    truth = _truth(photos, found, materials)
    _, scores, right = _verdicts(truth, found, len(materials))
    thresholds = np.arange(0.1, 0.61, 0.05)
    f1 = np.array([2 * right[scores >= t].sum() / max((scores >= t).sum() + len(truth), 1) for t in thresholds])
    return round(float(np.median(thresholds[f1 >= f1.max() - 0.01])), 3)


def _masked(found: Sequence[Detections]) -> bool:
    return isinstance(found[0], Masked)


def _shapes(found: Detections) -> Any:
    return found.masks if isinstance(found, Masked) else found.boxes


def _truth(photos: Sequence[Photo], found: Sequence[Detections], materials: Sequence[str]) -> Rows:
    return [
        (number, materials.index(label.material), run_lengths_of(label, photo.size) if _masked(found) else label.box, 1)
        for number, photo in enumerate(photos)
        for label in photo.labels
    ]


def _verdicts(truth: Rows, found: Sequence[Detections], materials: int) -> tuple[Ints, Floats, Floats]:
    """Each detection's material and score, and whether it is right when it names its best material alone."""
    rows = [
        (photo, int(material), box, float(score))
        for photo, each in enumerate(found)
        for material, box, score in zip(each.materials, _shapes(each), each.best_scores, strict=True)
    ]
    matches = [m for m in _match(truth, rows, len(found), materials).evalImgs if m]
    scores = np.array([score for match in matches for score in match["dtScores"]])
    named = np.array([match["category_id"] for match in matches for _ in match["dtScores"]])
    return named, scores, np.array([hit > 0 for match in matches for hit in match["dtMatches"][0]], bool)


def _match(truth: Rows, rows: Rows, photos: int, materials: int) -> COCOeval:
    with contextlib.redirect_stdout(io.StringIO()):
        kind = "segm" if any(isinstance(row[2], dict) for row in truth[:1] + rows[:1]) else "bbox"
        matching = COCOeval(_coco(truth, photos, materials), _coco(rows, photos, materials), kind)
        matching.params.areaRng = [[0, 1e18]]
        matching.params.maxDets = [1000]
        matching.evaluate()
        matching.accumulate()
    return matching


def _coco(rows: Rows, photos: int, materials: int) -> COCO:
    coco = COCO()
    coco.dataset = {
        "images": [{"id": number, "width": 0, "height": 0} for number in range(photos)],
        "categories": [{"id": number} for number in range(materials)],
        "annotations": [
            {
                "id": number,
                "image_id": photo,
                "category_id": material,
                "segmentation": shape,
                "bbox": None if isinstance(shape, dict) else [*shape[:2], *np.subtract(shape[2:], shape[:2])],
                "area": 1,
                "iscrowd": 0,
                "score": score,
            }
            for number, (photo, material, shape, score) in enumerate(rows, 1)
        ],
    }
    coco.createIndex()
    return coco
