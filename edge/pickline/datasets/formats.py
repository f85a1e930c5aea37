"""Parsers for label files. Each raises ValueError, or KeyError for a missing field, on a malformed file."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from PIL import Image as Pillow

from pickline.arrays import Floats, Size
from pickline.datasets.labels import Label
from pickline.datasets.masks import labels_in
from pickline.vision.geometry import bounds


@dataclass(frozen=True, slots=True)
class Labelled:
    """What a label file says of one photo."""

    labels: list[Label]
    size: Size | None = None
    """The size of the picture that was labelled, where the format records it."""


def coco(path: Path) -> tuple[dict[str, Labelled], set[str]]:
    """By each photo's file name, and the categories that are not the parents of others."""
    data = json.loads(path.read_bytes())
    names = {category["id"]: category["name"] for category in data["categories"]}
    photos = {image["id"]: Labelled([], _size(image.get("width"), image.get("height"))) for image in data["images"]}
    for note in data["annotations"]:
        if note["image_id"] not in photos or note["category_id"] not in names:
            raise ValueError(f"annotation {note.get('id')} names an image or a category that is not listed")
        if note.get("iscrowd"):
            continue
        outline = note.get("segmentation")
        # A run-length mask is a dict, and leaves the box alone to go by.
        parts = [_points(part) for part in outline if len(part) >= 6] if isinstance(outline, list) else []
        box = np.cumsum(_points(note["bbox"]), axis=0) if note.get("bbox") else None
        photos[note["image_id"]].labels.append(_label(names[note["category_id"]], box, parts))
    parents = {category.get("supercategory") for category in data["categories"]}
    by_name = {image["file_name"].replace("\\", "/"): photos[image["id"]] for image in data["images"]}
    return by_name, set(names.values()) - parents


def voc(path: Path) -> Labelled:
    """Pascal VOC, with the polygons of CODD: <polygon><x1>, <y1>, <x2> and so on."""
    try:
        root = ElementTree.fromstring(path.read_bytes().lstrip())
    except ElementTree.ParseError as error:
        raise ValueError(error) from error
    labels = []
    for piece in root.findall("object"):
        sides = [piece.findtext(f"bndbox/{side}") for side in ("xmin", "ymin", "xmax", "ymax")]
        parts = [
            _points([leaf.text for leaf in polygon.iter() if leaf.tag.rstrip("0123456789") in ("x", "y")])
            for polygon in piece.findall("polygon")
        ]
        box = _points(sides) if any(sides) else None
        labels.append(_label(piece.findtext("name", ""), box, [part for part in parts if len(part) >= 3]))
    return Labelled(labels, _size(root.findtext("size/width"), root.findtext("size/height")))


def labelme(path: Path) -> Labelled:
    """Polygons with the same label and group are parts of one piece."""
    data = json.loads(path.read_bytes())
    labels, groups = [], dict[tuple[str, Any], list[Floats]]()
    for number, shape in enumerate(data["shapes"], 1):
        kind, points = shape.get("shape_type") or "polygon", _points(np.ravel(shape["points"]))
        if kind == "circle":
            turns = np.linspace(0, math.tau, 24, endpoint=False)
            points = points[0] + math.dist(*points) * np.column_stack([np.cos(turns), np.sin(turns)])
        if kind in ("rectangle", "mask"):
            labels.append(_label(shape["label"], points, []))
        elif kind in ("polygon", "circle", "oriented_rectangle"):
            group = f"shape {number}" if shape.get("group_id") is None else shape["group_id"]
            groups.setdefault((shape["label"], group), []).append(points)
        else:
            raise ValueError(f"shape {number} is a {kind}, which does not enclose a piece")
    labels += [_label(name, None, parts) for (name, _), parts in groups.items()]
    return Labelled(labels, _size(data.get("imageWidth"), data.get("imageHeight")))


def yolo(path: Path, size: Size, names: Mapping[int, str]) -> Labelled:
    """A line is a class, then a centre and a size, or an outline, in shares of the picture."""
    labels = []
    for number, line in enumerate(path.read_text("utf-8-sig").splitlines(), 1):
        if not (fields := line.split()):
            continue
        try:
            if len(fields) < 5 or not len(fields) % 2:
                raise ValueError("it needs a class, then 4 numbers or an outline, with spaces between them")
            points = _points(fields[1:])
            if points.max() > 1.5:
                raise ValueError("its numbers must be shares of the picture, from 0 to 1, and not pixels")
            if (name := names.get(_number(fields[0]))) is None:  # type: ignore[call-overload]
                raise ValueError(f"class {fields[0]} is not among the {len(names)} names")
        except ValueError as error:
            raise ValueError(f"line {number}: {error}") from None
        points = points * size
        box = points[0] + np.outer([-0.5, 0.5], points[1]) if len(points) == 2 else None
        labels.append(_label(name, box, [points] if box is None else []))
    return Labelled(labels)


def mask(path: Path, names: Mapping[int, str]) -> Labelled:
    """A grey or palette PNG whose values number the names. Name 0 is the background, as is 255 if it has no name."""
    with Pillow.open(path) as image:
        if len(image.getbands()) > 1:
            raise ValueError("a mask must be a grey or palette picture of class numbers, and this is in colour")
        numbers = np.asarray(image).astype(np.uint16)
    present = set(np.flatnonzero(np.bincount(numbers.ravel())).tolist())
    if len(names) == 2 and 1 not in present:
        names = {**names, 255: names[1]}  # black and white
    if unnamed := present - {255, *names}:
        raise ValueError(
            f"its value {min(unnamed)} is not among the {len(names)} names, of which the first is the background"
        )
    labels = [
        label
        for number in sorted((present & set(names)) - {0})
        for label in labels_in(numbers == number, names[number])
    ]
    return Labelled(labels, image.size)


def _label(name: Any, box_corners: Floats | None, parts: list[Floats]) -> Label:
    material = " ".join(str(name).split())
    if not material or (box_corners is None and not parts):
        raise ValueError(f"a piece has no {'box or outline' if material else 'name'}")
    box = bounds(np.vstack(parts) if box_corners is None else box_corners)
    return Label(material, tuple(box.tolist()), tuple(parts))


def _points(numbers: Any) -> Floats:
    if len(numbers) % 2:
        raise ValueError(f"a list of {len(numbers)} coordinates is not made of pairs")
    return np.array([_number(each) for each in numbers]).reshape(-1, 2)


def _number(value: Any) -> float:
    try:
        number = float(value.replace(",", ".") if isinstance(value, str) else value)
    except (TypeError, ValueError):
        number = math.nan
    if not math.isfinite(number):
        raise ValueError(f"{value!r} is not a number")
    return number


def _size(width: Any, height: Any) -> Size | None:
    size = round(_number(width or 0)), round(_number(height or 0))
    return size if all(size) else None
