"""Reads a COCO, YOLO, VOC, LabelMe or mask dataset as it comes, and checks it."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np

from pickline.arrays import Size
from pickline.datasets import formats
from pickline.datasets.formats import Labelled
from pickline.datasets.labels import Dataset, Label, Photo
from pickline.datasets.layout import Layout, find_layout
from pickline.errors import PicklineError
from pickline.photos import photo_size

log = logging.getLogger(__name__)

FAULTS_SHOWN = 20


def read_dataset(path: Path, split: str) -> Dataset:
    """`split` is train, valid or test. Every faulty file is named before any work starts."""
    layout, faults = find_layout(path, split), list[str]()
    photos = list(_coco_photos(layout, layout.coco, faults) if layout.coco else _sidecar_photos(layout, faults))
    if not layout.coco and not layout.sidecars and len({photo.path.parent.name for photo in photos}) > 1:
        photos = [replace(each, labels=(Label(each.path.parent.name, (0, 0, *each.size)),)) for each in photos]
    if faults:
        more = [f"... and {len(faults) - FAULTS_SHOWN} more."] if len(faults) > FAULTS_SHOWN else []
        raise PicklineError("\n".join([*faults[:FAULTS_SHOWN], *more, "Mend or remove these files."]))
    if not any(photo.labels for photo in photos):
        raise PicklineError(f"{path}: no labelled piece found. pickline reads COCO, YOLO, VOC, LabelMe and masks.")
    _name_the_unused(path, set(layout.names.values()) - {"background"}, photos)
    return _with_one_spelling(sorted(photos, key=lambda photo: photo.path))


def _name_the_unused(file: Path, names: set[str], photos: Iterable[Labelled | Photo]) -> None:
    if unused := names - {label.material for photo in photos for label in photo.labels}:
        log.warning("%s: no example of %s, so no model will learn it", file, ", ".join(sorted(map(str, unused))))


@contextmanager
def _noting(faults: list[str], file: Path) -> Iterator[None]:
    try:
        yield
    except PicklineError as error:
        faults.append(str(error))
    except KeyError as error:
        faults.append(f"{file}: the field {error} is missing.")
    except UnicodeError:
        faults.append(f"{file}: not UTF-8 text.")
    except (ValueError, TypeError, AttributeError, OSError) as error:
        faults.append(f"{file}: {error}.")


def _coco_photos(layout: Layout, file: Path, faults: list[str]) -> Iterator[Photo]:
    by_name: dict[str, list[Path]] = {}
    for path in layout.photos:
        by_name.setdefault(path.name.lower(), []).append(path)
    entries: dict[str, Labelled] = {}
    with _noting(faults, file):
        entries, categories = formats.coco(file)
        _name_the_unused(file, categories, entries.values())
    for name, labelled in entries.items():
        with _noting(faults, file):
            namesakes = by_name.get(PurePosixPath(name).name.lower(), [])
            paths = [path for path in namesakes if str(path).endswith(f"/{name}")] or namesakes
            if len(paths) != 1:
                raise ValueError(f"its photo {name} is {'there several times' if paths else 'missing'}")
            yield _checked(paths[0], photo_size(paths[0]), labelled)


def _sidecar_photos(layout: Layout, faults: list[str]) -> Iterator[Photo]:
    faults += [f"{file}: there is no photo of this name." for file in layout.strays]
    if layout.sidecars and (bare := [path.name for path in layout.photos if path not in layout.sidecars]):
        log.warning("%d photos have no label file, and count as empty belt: %s", len(bare), ", ".join(bare[:5]))
    for path in layout.photos:
        file = layout.sidecars.get(path)
        with _noting(faults, file or path):
            size = photo_size(path)
            yield _checked(path, size, _parse(file, size, layout.names) if file else Labelled([]))


def _parse(file: Path, size: Size, names: dict[int, str]) -> Labelled:
    if file.suffix.lower() == ".txt":
        return formats.yolo(file, size, names)
    if file.suffix.lower() == ".png":
        return formats.mask(file, names)
    return formats.voc(file) if file.suffix.lower() == ".xml" else formats.labelme(file)


def _checked(path: Path, size: Size, labelled: Labelled) -> Photo:
    if labelled.size not in (None, size):
        raise ValueError(
            "{} is {}x{} when upright, but was labelled as {}x{}".format(path.name, *size, *labelled.size or ())
        )
    return Photo(path, size, tuple(_inside(label, size, path.name) for label in labelled.labels))


def _inside(label: Label, size: Size, photo: str) -> Label:
    """Tools let a box overhang the edge, so it is cut to the picture unless most of it lies outside."""
    x0, y0, x1, y1 = np.clip(label.box, 0, size * 2).tolist()
    area = (label.box[2] - label.box[0]) * (label.box[3] - label.box[1])
    if not area or (x1 - x0) * (y1 - y0) < area / 2:
        where = f"lies outside the {size[0]}x{size[1]} picture" if area else "has no area"
        raise ValueError(f"in {photo}, the {label.material} at {[round(side) for side in label.box]} {where}")
    return replace(label, box=(x0, y0, x1, y1))


def _with_one_spelling(photos: list[Photo]) -> Dataset:
    """`Brick` and `brick` are one material, under its commonest spelling."""
    counts = Counter(label.material for photo in photos for label in photo.labels)
    spelling = {name.casefold(): name for name, _ in reversed(counts.most_common())}
    names = {name: spelling[name.casefold()] for name in counts}
    return Dataset(tuple(photo.renamed(names) for photo in photos), tuple(spelling[key] for key in sorted(spelling)))
