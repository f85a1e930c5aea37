"""Writes a dataset: a folder for each split, with COCO labels, or with a folder for each class."""

import itertools
import json
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import cv2
import numpy as np

from pickline.datasets.curation.inventory import Inventory, Item, Progress
from pickline.datasets.formats.class_folders import UNLABELLED
from pickline.datasets.formats.documents import read_json
from pickline.datasets.formats.layout import CLUSTERS
from pickline.datasets.formats.spelling import PHOTO_FOLDERS, key
from pickline.datasets.labels import Label
from pickline.errors import PicklineError

COCO = "_annotations.coco.json"
NO_SPLIT = "other"
CREDITS = ("contributor", "url", "version", "year", "model_labelled")
"""The fields of COCO's `info` that a public copy keeps. The others may say where the site is."""


def require_room(out: Path, source: Path) -> None:
    if out.exists() and not (out.is_dir() and next(out.iterdir(), None) is None):
        raise PicklineError(f"{out} is there already, and is left as it is. Give a new folder for --out.")
    if out.resolve().is_relative_to(source.resolve()):
        raise PicklineError(f"{out} lies inside {source}, which would then hold each photo twice. Give another --out.")


def write_dataset(
    inventory: Inventory,
    out: Path,
    put: Callable[[Item, Path], object],
    progress: Progress,
    public: bool = False,
    info: Mapping[str, Any] | None = None,
) -> None:
    """`put` writes one photo, and `info` adds to COCO's field of that name. `out` appears whole or not at all."""
    require_room(out, inventory.source.root)
    out = out.resolve()
    out.parent.mkdir(parents=True, exist_ok=True)
    loose = NO_SPLIT if any(item.split for item in inventory.items) else ""
    with tempfile.TemporaryDirectory(prefix=f".{out.name}.", dir=out.parent) as scratch:
        root = Path(scratch, "dataset")
        files: dict[Path, dict[PurePosixPath, Item]] = {}
        for item, name in progress(list(zip(inventory.items, _names(inventory), strict=True)), "Writing"):
            folder = root / (item.split or loose)
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            put(item, folder / name)
            file = folder / (COCO if item.file and not inventory.in_class_folders else CLUSTERS)
            files.setdefault(file, {})[name] = item
        heading = _heading(inventory, public)
        heading["info"].update(info or {})
        for file, items in files.items():
            file.write_text(json.dumps(heading | _records(items, heading["categories"], file.name == COCO)))
        _write_notes(inventory, root, heading["categories"])
        root.replace(out)


def _names(inventory: Inventory) -> list[PurePosixPath]:
    """Within its split's folder. Where two photos would meet, the later gets a number."""
    names = []
    taken = set()
    mixed = any(item.file for item in inventory.items)
    dropped = (*PHOTO_FOLDERS, UNLABELLED)
    for item in inventory.items:
        path = item.photo.path
        folders = [name for name in inventory.source.folders_of(path) if name.lower() not in dropped]
        if inventory.in_class_folders and path in inventory.source.classes:
            folders = [item.photo.labels[0].material]
        elif mixed and not item.file:
            folders = [UNLABELLED, *folders]
        numbered = (f"{path.stem} ({number}){path.suffix}" for number in itertools.count(2))
        tries = (PurePosixPath(*folders, name) for name in itertools.chain([path.name], numbered))
        names.append(next(name for name in tries if (item.split, key(name)) not in taken))
        taken.add((item.split, key(names[-1])))
    return names


def _heading(inventory: Inventory, public: bool) -> dict[str, Any]:
    """A COCO source keeps its credits, and the ids of its categories."""
    source = read_json(inventory.annotation_files[0]) if inventory.annotation_files else {}
    ids = {key(each.get("name")): each["id"] for each in source.get("categories", []) if isinstance(each["id"], int)}
    fresh = itertools.count(max(ids.values(), default=0) + 1)
    names = {key(x.material): x.material for item in inventory.items for x in (*item.photo.crowds, *item.photo.labels)}
    categories: list[dict[str, Any]] = [
        {"id": ids[each] if each in ids else next(fresh), "name": names[each]} for each in sorted(names)
    ]
    categories.sort(key=lambda category: category["id"])
    info = source["info"] if isinstance(source.get("info"), dict) else {}
    info = {name: value for name, value in info.items() if name in CREDITS or not public}
    return {"info": info, "licenses": source.get("licenses", []), "categories": categories}


def _records(items: Mapping[PurePosixPath, Item], categories: Sequence[Any], with_labels: bool) -> dict[str, Any]:
    ids = {key(category["name"]): category["id"] for category in categories}
    images = []
    annotations: list[dict[str, Any]] = []
    for number, (name, item) in enumerate(items.items(), 1):
        photo = item.photo
        image = {"id": number, "file_name": str(name), "width": photo.size[0], "height": photo.size[1]}
        image["hasCategories"] = [ids[key(label.material)] for label in photo.labels]
        images.append(image if photo.cluster is None else image | {"clusterID": photo.cluster})
        for label in (*photo.labels, *photo.crowds):
            own = {"id": len(annotations) + 1, "image_id": number, "category_id": ids[key(label.material)]}
            annotations.append(own | _shape(label) | _origin(label) | {"iscrowd": int(label in photo.crowds)})
    return {"images": images, "annotations": annotations} if with_labels else {"images": images}


def _shape(label: Label) -> dict[str, Any]:
    x0, y0, x1, y1 = label.box
    area = sum(cv2.contourArea(part.astype(np.float32)) for part in label.polygons) or (x1 - x0) * (y1 - y0)
    return {
        "bbox": [round(side, 3) for side in (x0, y0, x1 - x0, y1 - y0)],
        "segmentation": [part.round(3).ravel().tolist() for part in label.polygons],
        "area": round(area, 1),
    }


def _origin(label: Label) -> dict[str, Any]:
    origin: dict[str, Any] = {}
    if label.model_labelled:
        origin["model_labelled"] = label.model_labelled
    if label.score is not None:
        origin["score"] = round(label.score, 3)
    return origin


def _write_notes(inventory: Inventory, root: Path, categories: Sequence[Any]) -> None:
    if inventory.in_class_folders or inventory.source.listed_classes == []:
        lines = (f"{number} {category['name']}\n" for number, category in enumerate(categories))
        (root / "classes.txt").write_text("".join(lines), "utf-8")
    for file in inventory.source.files:
        if file.parent == inventory.source.root and file.stem.lower() in ("license", "licence"):
            shutil.copyfile(file, root / file.name)
