"""The page on which a person checks what the models have labelled."""

import base64
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from pathlib import Path

import cv2

from pickline.arrays import Image
from pickline.datasets.labels import Label, Photo
from pickline.files import writing_whole
from pickline.geometry import close_up, corners, project, resize, scaled, warp
from pickline.pages import html_paragraph, html_parts
from pickline.photos import read_photo
from pickline.vision.drawing import colour_of, draw_line, draw_piece

SHEET = "sheet.html"
MOST_PIECES = 600
MOST_PHOTOS = 100
TILE = (144, 144)
PHOTO_SIDE = 440


def write_sheet(photos: Mapping[str, Photo], made_by: str, file: Path) -> None:
    """`photos` are those that a model has labelled, by their names."""
    by_material: dict[str, list[tuple[str, Label]]] = {}
    for name, photo in photos.items():
        for label in photo.labels:
            by_material.setdefault(label.material, []).append((name, label))
    room = max(MOST_PIECES // max(len(by_material), 1), 1)
    for pieces in by_material.values():
        pieces.sort(key=lambda piece: piece[1].score or 1)
    tiles = _tiles(photos, [piece for pieces in by_material.values() for piece in pieces[:room]])
    sections = {
        f"{material}: {len(pieces)} pieces": _pieces(pieces, tiles, room)
        for material, pieces in sorted(by_material.items())
    }
    sections["Photos"] = _photos(photos)
    about = [
        f"These labels are model-labelled, by {made_by}. No person has checked them.",
        "Under each material, the least certain names come first. Look in the photos for pieces that were missed.",
        "To correct the labels, import the COCO file into a labelling tool such as CVAT.",
    ]
    with writing_whole(file) as stream:
        stream.writelines(part.encode(errors="replace") for part in html_parts("Labels to check", sections, about))


def _tiles(photos: Mapping[str, Photo], pieces: Sequence[tuple[str, Label]]) -> dict[Label, str]:
    """Each photo is read once."""
    by_photo: dict[str, list[Label]] = {}
    for name, label in pieces:
        by_photo.setdefault(name, []).append(label)
    tiles = {}
    for name, labels in by_photo.items():
        image = read_photo(photos[name].path)
        for label in labels:
            matrix = close_up(label.box, TILE)
            tile = warp(image, matrix, TILE, outside=0)
            for outline in label.polygons or [corners(*label.box)]:
                draw_line(tile, project(matrix, outline), colour_of(label.material), closed=True)
            tiles[label] = _figure(tile, name if label.score is None else f"{label.score:.0%} {name}")
    return tiles


def _pieces(pieces: Sequence[tuple[str, Label]], tiles: Mapping[Label, str], room: int) -> Iterator[str]:
    yield '<div class="pictures">'
    yield from (tiles[label] for _, label in pieces[:room])
    yield "</div>"
    if len(pieces) > room:
        yield html_paragraph(f"{len(pieces) - room} more are not shown.")


def _photos(photos: Mapping[str, Photo]) -> Iterator[str]:
    """Those with the fewest pieces come first, as they are the likeliest to have lost some."""
    for name in sorted(photos, key=lambda name: len(photos[name].labels))[:MOST_PHOTOS]:
        photo = photos[name]
        zoom = PHOTO_SIDE / max(photo.size)
        image = resize(read_photo(photo.path), scaled(photo.size, zoom))
        for label in photo.labels:
            first, *others = label.polygons or [corners(*label.box)]
            draw_piece(image, first * zoom, label.material, label.material)
            for outline in others:
                draw_piece(image, outline * zoom, "", label.material)
        yield _figure(image, f"{name}: {len(photo.labels)} pieces")
    if len(photos) > MOST_PHOTOS:
        yield html_paragraph(f"{len(photos) - MOST_PHOTOS} more are not shown.")


def _figure(image: Image, caption: str) -> str:
    jpeg = base64.b64encode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes()).decode()
    return (
        f'<figure><img alt="" src="data:image/jpeg;base64,{jpeg}"><figcaption>{escape(caption)}</figcaption></figure>'
    )
