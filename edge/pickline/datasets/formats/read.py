"""Reads a COCO, YOLO, VOC, LabelMe, mask or class-folder dataset as it comes, and checks it."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

import numpy as np

from pickline.arrays import Size
from pickline.datasets.formats import parsers
from pickline.datasets.formats.layout import CLUSTERS, LabelSource, Layout
from pickline.datasets.formats.parsers import Labelled
from pickline.datasets.formats.spelling import key
from pickline.datasets.labels import Dataset, Label, Photo
from pickline.errors import PicklineError
from pickline.photos import is_photo, photo_size

log = logging.getLogger(__name__)

FAULTS_SHOWN = 20


@dataclass(frozen=True, slots=True)
class Entry:
    """A photo with its labels as they were written, which may lie outside it."""

    photo: Photo
    file: Path | None
    """Where its labels came from. None if nothing says what it shows, which is not to say that it is empty."""


def read_dataset(path: Path, split: str) -> Dataset:
    """`split` is train, valid or test. Every faulty file is named before any work starts."""
    source, faults = LabelSource(path), list[str]()
    layout = source.layout(split)
    entries = list(read_entries(source, layout, faults))
    photos = [cut_to_picture(entry, faults) for entry in entries]
    refuse(faults)
    if not any(photo.labels for photo in photos):
        raise PicklineError(
            f"{path}: no labelled piece found. pickline reads COCO, YOLO, VOC, LabelMe, masks, "
            "and a folder for each class.\nIf folders such as day1 or 0 are classes, list them in a classes.txt."
        )
    if source.classes and (loose := [photo.name for photo in layout.photos if photo not in source.classes]):
        log.warning("%d photos are in no class's folder, and are left out: %s", len(loose), ", ".join(loose[:5]))
    _name_the_unused(path, set(layout.names.values()) - {"background"}, photos)
    return with_one_spelling(sorted(photos, key=lambda photo: photo.path))


def refuse(faults: Sequence[str]) -> None:
    if faults:
        more = [f"... and {len(faults) - FAULTS_SHOWN} more."] if len(faults) > FAULTS_SHOWN else []
        raise PicklineError("\n".join([*faults[:FAULTS_SHOWN], *more, "Mend or remove these files."]))


def read_entries(
    source: LabelSource, layout: Layout, faults: list[str], progress: Callable[[list[Path]], Iterable[Path]] = iter
) -> Iterator[Entry]:
    """The labelled photos. What cannot be read is added to `faults`."""
    faults += [f"{file}: there is no photo of this name." for file in layout.strays]
    if bare := [path.name for path in layout.empty]:
        log.warning("%d photos have no label file, and count as empty belt: %s", len(bare), ", ".join(bare[:5]))
    if passed := [path.name for path in layout.passed_over]:
        log.warning("%d label files are not read, as their photos have others: %s", len(passed), ", ".join(passed[:5]))
    listed = {
        path: found for file in layout.cocos for path, found in _in_coco(file, layout.cocos[file], faults).items()
    }
    empty, clusters = set(layout.empty), listed_clusters(source, faults)
    for path in progress(layout.photos):
        file = listed[path][0] if path in listed else layout.sidecars.get(path)
        if not (file or path in empty or path in source.classes):
            continue
        with noting(faults, file or path):
            size = photo_size(path)
            if file:
                labelled = listed[path][1] if path in listed else _parse(file, size, layout.names)
            else:
                whole = [Label(source.classes[path], (0, 0, *size))] if path in source.classes else []
                labelled = Labelled(whole, cluster=clusters.get(path))
            yield Entry(_photo(path, size, labelled), file or path.parent)


def listed_clusters(source: LabelSource, faults: list[str]) -> dict[Path, int]:
    clusters: dict[Path, int] = {}
    for file in (file for file in source.files if file.name == CLUSTERS):
        with noting(faults, file):
            clusters |= {file.parent / name: cluster for name, cluster in parsers.clusters(file).items()}
    return clusters


def _name_the_unused(file: Path, names: set[str], photos: Iterable[Labelled | Photo]) -> None:
    used = {key(label.material) for photo in photos for label in photo.labels}
    if unused := sorted(str(name) for name in names if key(name) not in used):
        log.warning("%s: no example of %s, so no model will learn it", file, ", ".join(unused))


@contextmanager
def noting(faults: list[str], file: Path) -> Iterator[None]:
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


def _in_coco(file: Path, photos: list[Path], faults: list[str]) -> dict[Path, tuple[Path, Labelled]]:
    by_name: dict[str, list[Path]] = {}
    for path in photos:
        by_name.setdefault(key(path.name), []).append(path)
    entries: list[tuple[str, Labelled]] = []
    with noting(faults, file):
        entries, categories = parsers.coco(file)
        _name_the_unused(file, categories, (labelled for _, labelled in entries))
    found = {}
    for name, labelled in entries:
        with noting(faults, file):
            namesakes = by_name.get(key(PurePosixPath(name).name), [])
            paths = [path for path in namesakes if path == file.parent / name]
            paths = paths or [path for path in namesakes if key(path).endswith(key(f"/{name}"))] or namesakes
            if len(paths) != 1:
                raise ValueError(f"its photo {name} is {'there several times' if paths else 'missing'}")
            if paths[0] in found:
                raise ValueError(f"its photo {name} is listed twice")
            found[paths[0]] = file, labelled
    return found


def _parse(file: Path, size: Size, names: Mapping[int, str]) -> Labelled:
    if file.suffix.lower() == ".txt":
        return parsers.yolo(file, size, names)
    if is_photo(file):
        return parsers.mask(file, names)
    return parsers.voc(file) if file.suffix.lower() == ".xml" else parsers.labelme(file)


def read_labels(file: Path, photo: Path) -> Photo:
    """From one LabelMe or VOC file."""
    size = photo_size(photo)
    return _photo(photo, size, _parse(file, size, {}))


def _photo(path: Path, size: Size, labelled: Labelled) -> Photo:
    if labelled.size not in (None, size):
        raise ValueError(
            "{} is {}x{} when upright, but was labelled as {}x{}".format(path.name, *size, *labelled.size or ())
        )
    return Photo(path, size, tuple(labelled.labels), labelled.cluster, tuple(labelled.crowds))


def cut_to_picture(entry: Entry, faults: list[str]) -> Photo:
    """Tools let a box overhang the edge, so it is cut to the picture unless most of it lies outside."""
    photo, labels = entry.photo, []
    for label in photo.labels:
        x0, y0, x1, y1 = np.clip(label.box, 0, photo.size * 2).tolist()
        area = (label.box[2] - label.box[0]) * (label.box[3] - label.box[1])
        if not area or (x1 - x0) * (y1 - y0) < area / 2:
            where = "lies outside the {}x{} picture".format(*photo.size) if area else "has no area"
            faults.append(f"{entry.file}: in {photo.path.name}, {label} {where}.")
        labels.append(replace(label, box=(x0, y0, x1, y1)))
    return replace(photo, labels=tuple(labels))


def with_one_spelling(photos: Sequence[Photo]) -> Dataset:
    """`Brick` and `brick` are one material, under its commonest spelling."""
    counts = Counter(label.material for photo in photos for label in photo.labels)
    spelling = {key(name): name for name, _ in reversed(counts.most_common())}
    names = {name: spelling[key(name)] for name in counts}
    return Dataset(tuple(photo.renamed(names) for photo in photos), tuple(spelling[each] for each in sorted(spelling)))
