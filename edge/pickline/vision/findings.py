"""What `pickline predict` says of a photo."""

from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np

from pickline.arrays import Floats, Image
from pickline.vision.geometry import bounds, scaling, warp
from pickline.vision.predictor import Predictor

LEAST_REGION_PX = 40
"""At the model's scale. Smaller regions are specks at the border of two materials."""


def findings_in(image: Image, model: Predictor, min_score: float | None) -> Iterator[dict[str, Any]]:
    """Pieces, or a segmenter's connected regions, in the photo's pixels. A classifier names the whole photo."""
    min_score = model.card.min_score if min_score is None else min_score
    if model.card.task == "segment":
        yield from (region for region in _regions(image, model) if region["score"] >= min_score)
        return
    if model.card.task == "classify":
        chances, _ = model.classify(image)
        scores = {name: round(score, 3) for name, score in zip(model.card.materials, chances.tolist(), strict=True)}
        yield {"material": model.name_of(chances, min_score), "score": max(scores.values()), "scores": scores}
        return
    if model.card.task == "instances":
        for each in model.instances_photo(image, min_score):
            outlines = [outline.tolist() for outline in each.outlines()]
            yield _finding(model.card.materials[each.material], each.score, np.array(each.box)) | {"outlines": outlines}
        return
    found = model.detect_photo(image, min_score)
    for index, score, box in zip(found.materials, found.best_scores, found.boxes, strict=True):
        yield _finding(model.card.materials[index], score, box)


def _regions(image: Image, model: Predictor) -> Iterator[dict[str, Any]]:
    logits, size = model.run_photo(image)
    stride = model.card.input_for(size)[0] / logits.shape[2]
    chances = np.exp([warp(plane, scaling(stride, stride), size) for plane in logits - logits.max(axis=0)])
    classes, sureness = chances.argmax(axis=0), chances.max(axis=0) / chances.sum(axis=0)
    for number, material in enumerate(model.card.materials, 1):
        for rim in cv2.findContours((classes == number).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]:
            if cv2.contourArea(rim) >= LEAST_REGION_PX:
                x, y, width, height = cv2.boundingRect(rim)
                region, to_photo = (slice(y, y + height), slice(x, x + width)), np.divide(image.shape[1::-1], size)
                box = bounds(np.array([[x, y], [x + width, y + height]]) * to_photo)
                outline = (cv2.approxPolyDP(rim, 0.75, closed=True)[:, 0] + 0.5) * to_photo
                score = sureness[region][classes[region] == number].mean()
                yield _finding(material, score, box) | {"outline": outline.round(1).tolist()}


def _finding(material: str, score: float, box: Floats) -> dict[str, Any]:
    return {"material": material, "score": round(float(score), 3), "box": [round(side, 1) for side in box.tolist()]}
