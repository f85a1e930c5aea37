"""COCO's JSON, with AIDCON's `clusterID`."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from pickline.arrays import Size
from pickline.datasets.formats import coco_masks
from pickline.datasets.formats.documents import read_json
from pickline.datasets.formats.fields import (
    Annotations,
    Labelled,
    at,
    label_of,
    name_of,
    number_of,
    points_of,
    size_from,
    turned_box,
)
from pickline.datasets.labels import Label

Record = Mapping[str, Any]
"""One image, category or annotation."""


def parse_coco(document: Record) -> Annotations:
    names = {str(category["id"]): name_of(category.get("name")) for category in document["categories"]}
    photos = {str(image["id"]): _unlabelled(image) for image in document["images"]}
    if len(photos) < len(document["images"]) or len(names) < len(document["categories"]):
        raise ValueError("two images or two categories have the same id")
    doubtful = 0
    for annotation in document["annotations"]:
        name = _category_of(annotation, names)
        with at(f"annotation {annotation.get('id')}"):
            if str(annotation["image_id"]) not in photos:
                raise ValueError(f"its image {annotation['image_id']} is not listed")
            photo = photos[str(annotation["image_id"])]
            label = _label(annotation, name, photo.size)
        if _is_crowd(annotation, label):
            photo.crowds.append(label)
        else:
            photo.labels.append(label)
            doubtful += _flagged(annotation) and not _from_cvat(annotation)
    parents = {name_of(category.get("supercategory")) for category in document["categories"]}
    named = [(image["file_name"], photos[str(image["id"])]) for image in document["images"]]
    crowds = sum(len(photo.crowds) for photo in photos.values())
    return Annotations(named, set(names.values()) - parents - {""}, _warnings(crowds, doubtful))


def read_clusters(file: Path) -> dict[str, int]:
    """By file name, from COCO's `images` alone."""
    clusters = {image["file_name"]: _cluster(image) for image in read_json(file)["images"]}
    return {name: cluster for name, cluster in clusters.items() if cluster is not None}


def _unlabelled(image: Record) -> Labelled:
    return Labelled([], size_from(image.get("width"), image.get("height")), _cluster(image))


def _cluster(image: Record) -> int | None:
    return None if image.get("clusterID") is None else round(number_of(image["clusterID"]))


def _category_of(annotation: Record, names: Mapping[str, str]) -> str:
    category = str(annotation["category_id"])
    if category not in names:
        raise ValueError(f"annotation {annotation.get('id')}: its category {category} is not listed")
    if not names[category]:
        raise ValueError(f"category {category} has no name. Give it one under `categories`")
    return names[category]


def _label(annotation: Record, name: str, size: Size | None) -> Label:
    segmentation = annotation.get("segmentation") or []
    if isinstance(segmentation, dict):
        parts = coco_masks.outlines(segmentation, size)
    else:
        polygons = segmentation if np.ndim(segmentation[:1]) > 1 else [segmentation]
        parts = [points_of(polygon) for polygon in polygons if len(polygon) >= 6]
    box = np.cumsum(points_of(annotation["bbox"]), axis=0) if annotation.get("bbox") else None
    if box is not None and not parts and _from_cvat(annotation):
        box = turned_box(box, annotation["attributes"].get("rotation"))
    label = label_of(name, box, parts)
    model_labelled = annotation.get("model_labelled")
    if not isinstance(model_labelled, list):
        return label
    score = None if annotation.get("score") is None else number_of(annotation["score"])
    return replace(label, model_labelled=tuple(map(name_of, model_labelled)), score=score)


def _is_crowd(annotation: Record, label: Label) -> bool:
    """COCO ties run lengths to `iscrowd`, so tools set it on every painted mask, even one of a single piece."""
    if not _flagged(annotation):
        return False
    if not isinstance(annotation.get("segmentation"), dict):
        return True
    if _from_cvat(annotation):
        return annotation["attributes"].get("is_crowd") in (True, "true")
    # OpenCV traces a rim in one direction, and a hole in the other.
    rims = sum(cv2.contourArea(part.astype(np.float32), oriented=True) < 0 for part in label.polygons)
    return rims != 1


def _flagged(annotation: Record) -> bool:
    return annotation.get("iscrowd") not in (None, 0, "0", "")


def _from_cvat(annotation: Record) -> bool:
    return isinstance(annotation.get("attributes"), dict)


def _warnings(crowds: int, doubtful: int) -> list[str]:
    warnings = []
    if crowds:
        warnings.append(
            f"{crowds} labels have `iscrowd` set, and are left out as regions of many pieces. "
            "If each is one piece, set `iscrowd` to 0."
        )
    if doubtful:
        warnings.append(f"{doubtful} masks have `iscrowd` set, but each is in one part, and is read as one piece.")
    return warnings
