"""A file of examples as a dataset, so that a classifier can be fine-tuned on the same examples."""

import json
from pathlib import Path
from typing import Any

from pickline.datasets.curation.writing import COCO
from pickline.errors import PicklineError
from pickline.files import write_whole
from pickline.photos import decode_photo
from pickline.vision.example_embeddings import digest_of
from pickline.vision.examples import Examples
from pickline.vision.naming import NO_PIECE

SQLITE_START = b"SQLite format 3\0"


def is_examples_file(path: Path) -> bool:
    """Whether the path is meant as a file of examples, and not as a dataset."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(SQLITE_START)) == SQLITE_START


def write_as_dataset(examples: Examples, folder: Path) -> Path:
    """Writes `folder`/train in COCO's format, and returns `folder`. Writing it again brings it up to date.

    One label names each whole picture. The pictures of one real piece share a cluster, so they are held out together.
    Examples of what is no piece are left out, as a classifier has no such answer.
    """
    pieces = examples.with_pictures(piece for piece in examples.pieces() if piece.material != NO_PIECE)
    materials = list(dict.fromkeys(piece.material for piece in pieces))
    if len(materials) < 2:
        raise PicklineError(
            f"Training needs examples of at least 2 materials, and {examples.path} has {len(materials)}.\n"
            "Teach each material that the classifier is to tell apart."
        )
    images: list[dict[str, Any]] = []
    labels: list[dict[str, Any]] = []
    for cluster, piece in enumerate(pieces):
        category = materials.index(piece.material) + 1
        for picture in piece.pictures:
            number = len(images) + 1
            name = f"example-{digest_of(picture)}.jpg"
            height, width = decode_photo(picture, f"{examples.path}, an example of {piece.material}").shape[:2]
            write_whole(folder / "train" / name, picture)
            images.append({"id": number, "file_name": name, "width": width, "height": height, "clusterID": cluster})
            labels.append({"id": number, "image_id": number, "category_id": category, "bbox": [0, 0, width, height]})
    categories = [{"id": number, "name": name} for number, name in enumerate(materials, 1)]
    coco = {"images": images, "annotations": labels, "categories": categories}
    write_whole(folder / "train" / COCO, json.dumps(coco).encode())
    current = {image["file_name"] for image in images}
    for path in (folder / "train").glob("example-*.jpg"):
        if path.name not in current:
            path.unlink()
    return folder
