"""The VGG Image Annotator's JSON: its export `via_region_data.json`, or a saved project, of version 1 or 2."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pickline.datasets.formats.fields import (
    Annotations,
    Labelled,
    at,
    ellipse,
    label_of,
    name_of,
    number_of,
    points_of,
)
from pickline.datasets.formats.spelling import key
from pickline.datasets.labels import Label
from pickline.vision.card import PIECE

CLASS_ATTRIBUTES = ("material", "class", "label", "category", "type", "name")
"""VIA's users name the attributes themselves. Among several, the first of these is the class."""

Region = Mapping[str, Any]


def is_via(document: Mapping[str, Any]) -> bool:
    return any(isinstance(image, dict) and "regions" in image for image in _images(document))


def parse_via(document: Mapping[str, Any]) -> Annotations:
    regions = [(image["filename"], _regions(image)) for image in _images(document)]
    everywhere = [region for _, own in regions for region in own]
    attribute = _class_attribute(everywhere)
    photos = []
    for name, own in regions:
        labels = []
        for number, region in enumerate(own, 1):
            with at(f"{name}, region {number}"):
                material = PIECE if attribute is None else _class_of(region, attribute)
                labels.append(_label(material, region["shape_attributes"]))
        photos.append((name, Labelled(labels)))
    unnamed = everywhere and attribute is None
    return Annotations(photos, warnings=[f"no region has a class, so all are called `{PIECE}`."] if unnamed else [])


def _images(document: Mapping[str, Any]) -> list[Any]:
    return list(document.get("_via_img_metadata", document).values())


def _regions(image: Mapping[str, Any]) -> list[Region]:
    regions = image["regions"] or []
    return list(regions.values() if isinstance(regions, dict) else regions)


def _values(region: Region) -> dict[str, list[str]]:
    """The attributes that are set. One with check boxes may have several values."""
    values = {}
    for attribute, value in (region.get("region_attributes") or {}).items():
        chosen = [option for option, ticked in value.items() if ticked] if isinstance(value, dict) else [value]
        names = list(filter(None, map(name_of, chosen)))
        if names:
            values[attribute] = names
    return values


def _class_attribute(regions: Sequence[Region]) -> str | None:
    attributes = sorted({attribute for region in regions for attribute in _values(region)})
    if len(attributes) < 2:
        return next(iter(attributes), None)
    for usual in CLASS_ATTRIBUTES:
        for attribute in attributes:
            if key(attribute) in (usual, f"{usual}s"):
                return attribute
    raise ValueError(f"any of the attributes {', '.join(attributes)} may be the class. In VIA, rename one `material`")


def _class_of(region: Region, attribute: str) -> str:
    names = _values(region).get(attribute, [])
    if len(names) != 1:
        raise ValueError(f"its attribute `{attribute}` has {len(names)} values. Give it one")
    return names[0]


def _label(material: str, shape: Mapping[str, Any]) -> Label:
    kind = shape["name"]
    if kind == "rect":
        corner_and_size = points_of([shape[name] for name in ("x", "y", "width", "height")])
        return label_of(material, np.cumsum(corner_and_size, axis=0), [])
    if kind in ("circle", "ellipse"):
        names = ("cx", "cy", "r", "r") if kind == "circle" else ("cx", "cy", "rx", "ry")
        centre, radii = points_of([shape[name] for name in names])
        return label_of(material, None, [ellipse(centre, radii, number_of(shape.get("theta", 0)))])
    # Many outline a piece with the polyline tool, and end it near its start.
    if kind in ("polygon", "polyline") and len(shape["all_points_x"]) >= 3:
        if len(shape["all_points_x"]) != len(shape["all_points_y"]):
            raise ValueError("it has not as many values of x as of y")
        pairs = zip(shape["all_points_x"], shape["all_points_y"], strict=True)
        return label_of(material, None, [points_of([value for pair in pairs for value in pair])])
    raise ValueError(f"this {kind} does not enclose a piece")
