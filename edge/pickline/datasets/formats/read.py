"""Reads a COCO, YOLO, VOC, LabelMe, VIA, mask or class-folder dataset as it comes, and checks it."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

import numpy as np

from pickline.arrays import Size
from pickline.datasets.formats.class_names import ClassNames
from pickline.datasets.formats.coco import parse_coco, read_clusters
from pickline.datasets.formats.documents import read_json
from pickline.datasets.formats.fields import Annotations, Labelled
from pickline.datasets.formats.labelme import read_labelme
from pickline.datasets.formats.layout import CLUSTERS, FORMATS, LabelSource, Layout
from pickline.datasets.formats.mask_images import read_mask
from pickline.datasets.formats.spelling import key
from pickline.datasets.formats.via import is_via, parse_via
from pickline.datasets.formats.voc import read_voc
from pickline.datasets.formats.yolo import read_yolo
from pickline.datasets.labels import Dataset, Label, Photo
from pickline.errors import PicklineError
from pickline.geometry import area
from pickline.photos import is_photo, photo_size

log = logging.getLogger(__name__)

FAULTS_SHOWN = 20
NAMES_SHOWN = 5


@dataclass(frozen=True, slots=True)
class Entry:
    """A photo with its labels as they were written, which may lie outside it."""

    photo: Photo
    file: Path | None
    """Where its labels came from. None if nothing says what it shows, which is not to say that it is empty."""


def read_dataset(path: Path, split: str) -> Dataset:
    """`split` is train, valid or test. Every faulty file is named before any work starts."""
    source = LabelSource(path)
    layout = source.layout(split)
    faults: list[str] = []
    entries = list(read_entries(source, layout, faults))
    photos = [cut_to_picture(entry, faults) for entry in entries]
    refuse(faults)
    if not any(photo.labels for photo in photos):
        raise PicklineError(
            f"{path}: no labelled piece found. pickline reads {FORMATS}.\n"
            "If folders such as day1 or 0 are classes, list them in a classes.txt."
        )
    if source.classes:
        loose = [photo for photo in layout.photos if photo not in source.classes]
        warn_of(loose, "photos are in no class's folder, and are left out")
    _warn_of_unused(path, set(layout.names.by_number.values()) - {"background", ""}, photos)
    return with_one_spelling(sorted(photos, key=lambda photo: photo.path))


def refuse(faults: Sequence[str]) -> None:
    distinct = list(dict.fromkeys(faults))
    if not distinct:
        return
    lines = distinct[:FAULTS_SHOWN]
    if len(distinct) > FAULTS_SHOWN:
        lines.append(f"... and {len(distinct) - FAULTS_SHOWN} more.")
    raise PicklineError("\n".join([*lines, "Mend or remove these files."]))


def warn_of(files: Sequence[Path], what: str) -> None:
    if files:
        log.warning("%d %s: %s", len(files), what, ", ".join(file.name for file in files[:NAMES_SHOWN]))


def read_entries(
    source: LabelSource, layout: Layout, faults: list[str], progress: Callable[[list[Path]], Iterable[Path]] = iter
) -> Iterator[Entry]:
    """The labelled photos. What cannot be read is added to `faults`."""
    faults += [f"{file}: there is no photo of this name." for file in layout.strays]
    warn_of(layout.empty, "photos have no label file, and count as empty belt")
    warn_of(layout.passed_over, "label files are not read, as their photos have others")
    listed: dict[Path, tuple[Path, Labelled]] = {}
    for annotation_file, photos in layout.annotation_files.items():
        listed |= _listed_in(annotation_file, photos, faults)
    empty = set(layout.empty)
    clusters = listed_clusters(source, faults)
    for path in progress(layout.photos):
        file = listed[path][0] if path in listed else layout.sidecars.get(path)
        if not (file or path in empty or path in source.classes):
            continue
        with noting(faults, file or path):
            size = photo_size(path)
            if file:
                labelled = listed[path][1] if path in listed else _read_sidecar(file, size, layout.names)
            else:
                whole = [Label(source.classes[path], (0, 0, *size))] if path in source.classes else []
                labelled = Labelled(whole, cluster=clusters.get(path))
            yield Entry(_photo(path, size, labelled), file or path.parent)


def listed_clusters(source: LabelSource, faults: list[str]) -> dict[Path, int]:
    clusters: dict[Path, int] = {}
    for file in source.files:
        if file.name == CLUSTERS:
            with noting(faults, file):
                clusters |= {file.parent / name: cluster for name, cluster in read_clusters(file).items()}
    return clusters


def _warn_of_unused(file: Path, names: set[str], photos: Iterable[Labelled | Photo]) -> None:
    used = {key(label.material) for photo in photos for label in photo.labels}
    unused = sorted(name for name in names if key(name) not in used)
    if unused:
        log.warning("%s: no example of %s, so no model will learn it", file, ", ".join(unused))


@contextmanager
def noting(faults: list[str], file: Path) -> Iterator[None]:
    """Adds what goes wrong with a file to `faults`, and goes on."""
    try:
        yield
    except PicklineError as error:
        faults.append(str(error))
    except KeyError as error:
        faults.append(f"{file}: the field {error} is missing.")
    except RecursionError:
        faults.append(f"{file}: it is nested hundreds of levels deep.")
    except MemoryError:
        faults.append(f"{file}: its labels do not fit in this computer's memory.")
    except (ValueError, TypeError, AttributeError, OverflowError, OSError) as error:
        faults.append(f"{file}: {error}.")


def _listed_in(file: Path, photos: list[Path], faults: list[str]) -> dict[Path, tuple[Path, Labelled]]:
    by_name: dict[str, list[Path]] = {}
    for path in photos:
        by_name.setdefault(key(path.name), []).append(path)
    annotations = Annotations([])
    with noting(faults, file):
        annotations = _read_annotation_file(file)
    found = {}
    for name, labelled in annotations.photos:
        with noting(faults, file):
            path = _photo_named(name.replace("\\", "/"), file.parent, by_name)
            if path in found:
                raise ValueError(f"its photo {name} is listed twice")
            found[path] = (file, labelled)
    return found


def _read_annotation_file(file: Path) -> Annotations:
    document = read_json(file)
    annotations = parse_via(document) if is_via(document) else parse_coco(document)
    if not annotations.photos:
        raise ValueError("it lists no photos. Export the labels again")
    for warning in annotations.warnings:
        log.warning("%s: %s", file, warning)
    _warn_of_unused(file, annotations.classes, (labelled for _, labelled in annotations.photos))
    return annotations


def _photo_named(name: str, folder: Path, by_name: Mapping[str, list[Path]]) -> Path:
    """The name's folders count only as far as they are needed to tell photos apart."""
    namesakes = by_name.get(key(PurePosixPath(name).name), [])
    exact = [path for path in namesakes if path == folder / name]
    paths = exact or [path for path in namesakes if key(path).endswith(key(f"/{name}"))] or namesakes
    if len(paths) != 1:
        raise ValueError(f"its photo {name} is {'there several times' if paths else 'missing'}")
    return paths[0]


def _read_sidecar(file: Path, size: Size, names: ClassNames) -> Labelled:
    if file.suffix.lower() == ".txt":
        return read_yolo(file, size, names)
    if is_photo(file):
        return read_mask(file, names)
    return read_voc(file) if file.suffix.lower() == ".xml" else read_labelme(file)


def read_labels(file: Path, photo: Path) -> Photo:
    """From one LabelMe or VOC file."""
    size = photo_size(photo)
    return _photo(photo, size, _read_sidecar(file, size, ClassNames()))


def _photo(path: Path, size: Size, labelled: Labelled) -> Photo:
    if labelled.size and labelled.size != size:
        width, height = labelled.size
        raise ValueError(f"{path.name} is {size[0]}x{size[1]} when upright, but was labelled as {width}x{height}")
    return Photo(path, size, tuple(labelled.labels), labelled.cluster, tuple(labelled.crowds))


def cut_to_picture(entry: Entry, faults: list[str]) -> Photo:
    """Tools let a box overhang the edge, so it is cut to the picture unless most of it lies outside."""
    photo = entry.photo
    width, height = photo.size
    labels = []
    for label in photo.labels:
        inside = tuple(np.clip(label.box, 0, photo.size * 2).tolist())
        if not area(label.box):
            faults.append(f"{entry.file}: in {photo.path.name}, {label} has no area.")
        elif area(inside) < area(label.box) / 2:
            faults.append(f"{entry.file}: in {photo.path.name}, {label} lies outside the {width}x{height} picture.")
        labels.append(replace(label, box=inside))
    return replace(photo, labels=tuple(labels))


def with_one_spelling(photos: Sequence[Photo]) -> Dataset:
    """`Brick` and `brick` are one material, under its commonest spelling."""
    counts = Counter(label.material for photo in photos for label in photo.labels)
    spelling = {key(name): name for name, _ in reversed(counts.most_common())}
    names = {name: spelling[key(name)] for name in counts}
    return Dataset(tuple(photo.renamed(names) for photo in photos), tuple(spelling[each] for each in sorted(spelling)))
