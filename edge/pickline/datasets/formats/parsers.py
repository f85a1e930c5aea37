"""Parsers for label files. Each raises ValueError, or KeyError for a missing field, on a malformed file."""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import cv2
import numpy as np
from PIL import Image as Pillow

from pickline.arrays import Floats, Image, Size
from pickline.datasets.formats import coco_masks
from pickline.datasets.formats.spelling import tidy
from pickline.datasets.labels import Label
from pickline.datasets.masks import labels_in
from pickline.geometry import bounds


@dataclass(frozen=True, slots=True)
class Labelled:
    """What a label file says of one photo."""

    labels: list[Label]
    size: Size | None = None
    """The size of the picture that was labelled, where the format records it."""
    cluster: int | None = None
    crowds: list[Label] = field(default_factory=list)


def coco(path: Path) -> tuple[list[tuple[str, Labelled]], set[str]]:
    """With each photo's file name, and the categories that are not the parents of others."""
    data = json.loads(path.read_bytes())
    names = {str(category["id"]): category["name"] for category in data["categories"]}
    photos = {
        str(image["id"]): Labelled([], _size(image.get("width"), image.get("height")), _cluster(image))
        for image in data["images"]
    }
    if len(photos) < len(data["images"]) or len(names) < len(data["categories"]):
        raise ValueError("two images or two categories have the same id")
    for note in data["annotations"]:
        photo, name = photos.get(str(note["image_id"])), names.get(str(note["category_id"]))
        try:
            if photo is None or name is None:
                raise ValueError("it names an image or a category that is not listed")
            crowd = note.get("iscrowd") not in (None, 0, "0", "")
            (photo.crowds if crowd else photo.labels).append(_coco_label(note, name, photo.size))
        except ValueError as error:
            raise ValueError(f"annotation {note.get('id')}: {error}") from None
    parents = {category.get("supercategory") for category in data["categories"]}
    named = [(image["file_name"].replace("\\", "/"), photos[str(image["id"])]) for image in data["images"]]
    return named, set(names.values()) - parents


def _coco_label(note: Mapping[str, Any], name: str, size: Size | None) -> Label:
    outline = note.get("segmentation") or []
    if isinstance(outline, dict):
        parts = coco_masks.outlines(outline, size)
    else:
        parts = [_points(part) for part in (outline if np.ndim(outline[:1]) > 1 else [outline]) if len(part) >= 6]
    return _label(name, np.cumsum(_points(note["bbox"]), axis=0) if note.get("bbox") else None, parts)


def clusters(path: Path) -> dict[str, int]:
    """By file name, from COCO's `images` alone."""
    images = json.loads(path.read_bytes())["images"]
    return {image["file_name"]: cluster for image in images if (cluster := _cluster(image)) is not None}


def _cluster(image: Mapping[str, Any]) -> int | None:
    return None if image.get("clusterID") is None else round(_number(image["clusterID"]))


def voc(path: Path) -> Labelled:
    """Pascal VOC, with the polygons of CODD: <polygon><x1>, <y1>, <x2> and so on."""
    try:
        root = ElementTree.fromstring(path.read_bytes().lstrip())
    except (ElementTree.ParseError, LookupError) as error:
        raise ValueError(error) from error
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    if root.tag != "annotation":
        raise ValueError(f"it begins with <{root.tag}>, and a VOC file begins with <annotation>")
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
        kind, points = shape.get("shape_type") or "polygon", _points(np.ravel(shape["points"]).tolist())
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
        if not (fields := _fields(line)):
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


def _fields(line: str) -> list[str]:
    """A comma parts the fields, unless it stands between digits on a line that something else parts."""
    fields = [each.strip(',"') for each in re.split(r"[\s;]+", line.partition("#")[0].strip())]
    return list(filter(None, fields[0].split(",") if len(fields) == 1 else fields))


def mask(path: Path, names: Mapping[int, str]) -> Labelled:
    """A picture whose values number the names. Name 0 is the background, as is 255 if it has no name."""
    numbers = _class_numbers(path)
    levels = int(numbers.max()) + 1
    present = set(np.flatnonzero(cv2.calcHist([numbers], [0], None, [levels], [0, levels])).tolist())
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
    return Labelled(labels, (numbers.shape[1], numbers.shape[0]))


def _class_numbers(path: Path) -> Image:
    """A palette's indices, or the grey of any other picture. What is transparent in those is background."""
    with Pillow.open(path) as image:
        if image.format == "JPEG":
            raise ValueError("JPEG changes a mask's class numbers, so export the masks as PNG")
        pixels = np.asarray(image.convert("RGBA") if len(image.getbands()) > 1 else image)
    if pixels.ndim == 3:
        pixels = pixels[..., :3] * (pixels[..., 3:] > 0)
        if (pixels != pixels[..., :1]).any():
            raise ValueError("a mask must be a grey or palette picture of class numbers, and this is in colour")
        return np.ascontiguousarray(pixels[..., 0])
    if pixels.itemsize == 1:
        return pixels.astype(np.uint8)
    # An editor that widens a picture to 16 bits multiplies it by 257.
    return np.asarray(pixels if (pixels % 257).any() else pixels // 257).astype(np.uint16)


def _label(name: Any, box_corners: Floats | None, parts: list[Floats]) -> Label:
    material = "" if name is None else tidy(name)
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
