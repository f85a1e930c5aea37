"""Pascal VOC's XML, with the polygons of CODD: <polygon><x1>, <y1>, <x2> and so on."""

from pathlib import Path
from xml.etree.ElementTree import Element

from pickline.datasets.formats.documents import read_xml
from pickline.datasets.formats.fields import Labelled, at, label_of, points_of, size_from, turned_box
from pickline.datasets.labels import Label


def read_voc(file: Path) -> Labelled:
    root = read_xml(file)
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    if root.tag != "annotation":
        raise ValueError(f"it begins with <{root.tag}>, and a VOC file begins with <annotation>")
    labels = []
    for number, piece in enumerate(root.iter("object"), 1):
        with at(f"object {number}"):
            labels.append(_label(piece))
    return Labelled(labels, size_from(root.findtext("size/width"), root.findtext("size/height")))


def _label(piece: Element) -> Label:
    sides = [piece.findtext(f"bndbox/{side}") for side in ("xmin", "ymin", "xmax", "ymax")]
    box = points_of(sides) if any(sides) else None
    parts = [
        points_of([leaf.text for leaf in polygon.iter() if leaf.tag.rstrip("0123456789") in ("x", "y")])
        for polygon in piece.findall("polygon")
    ]
    if box is not None and not parts:
        box = turned_box(box, piece.findtext("attributes/attribute[name='rotation']/value"))
    return label_of(piece.findtext("name"), box, [part for part in parts if len(part) >= 3])
