"""Labels a folder of photos, and writes a copy of it as a COCO dataset."""

import hashlib
import shutil
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from pickline.datasets.curation.inventory import Inventory, Item, Progress, quietly, take_inventory
from pickline.datasets.curation.writing import require_room, write_dataset
from pickline.datasets.formats.layout import LabelSource
from pickline.datasets.labels import Label
from pickline.errors import PicklineError
from pickline.files import check_writable
from pickline.photos import read_photo
from pickline.vision.examples import load_embedder, load_namer
from pickline.vision.model import Model
from pickline.vision.runner import Runner
from pickline_train.labelling.checkpoint import LabelCheckpoint
from pickline_train.labelling.hub import SAM, SIGLIP
from pickline_train.labelling.labeller import ExamplesNamer, Labeller, OneMaterial, PieceNamer
from pickline_train.labelling.sam import SamOutliner
from pickline_train.labelling.sheet import SHEET, write_sheet
from pickline_train.labelling.siglip import SiglipNamer

DOUBTFUL = 0.6
"""A name whose probability is under this is counted as one to check."""


@dataclass(frozen=True)
class LabellingModels:
    """The models that label, each of which is loaded when it is first needed."""

    descriptions: dict[str, list[str]] | None = None
    examples: Path | None = None
    detector: str = "detector"
    embedder: str = "embedder"
    min_score: float | None = None
    sam: str = SAM
    siglip: str = SIGLIP

    @property
    def can_name(self) -> bool:
        return bool(self.descriptions or self.examples)

    @cached_property
    def labeller(self) -> Labeller:
        detector = Runner(Model.load(self.detector), threads=1)
        if detector.card.task != "instances":
            detector.require("detect", f"--model, {self.detector},")
        return Labeller(detector, SamOutliner(self.sam), self.min_score)

    @cached_property
    def namer(self) -> PieceNamer:
        if not self.descriptions:
            return ExamplesNamer(load_namer(load_embedder(self.embedder), self.examples))
        if len(self.descriptions) == 1:
            return OneMaterial(*self.descriptions)
        return SiglipNamer(self.descriptions, self.siglip)

    def settings(self) -> list[Any]:
        """All that decides the labels."""
        contents = [Model.load(self.detector).onnx]
        if self.examples:
            contents += [Model.load(self.embedder).onnx, self.examples.read_bytes()]
        digests = [hashlib.sha256(content).hexdigest() for content in contents]
        return [self.descriptions, self.min_score, self.sam, self.siglip, *digests]

    def credit(self, finds: bool) -> str:
        parts = [f"{Path(self.sam).name} (outlines)"]
        if finds:
            parts.insert(0, f"{Path(self.detector).name} (boxes)")
        if finds and self.examples:
            parts.append(f"{Path(self.embedder).name} with examples (names)")
        elif finds and len(self.descriptions or ()) > 1:
            parts.append(f"{Path(self.siglip).name} (names)")
        return ", ".join(parts)


def label_dataset(
    data: Path, out: Path, models: LabellingModels, relabel: bool = False, progress: Progress = quietly
) -> dict[str, Any]:
    """Photos with no labels get all, and boxes get outlines. With `relabel`, the labels that exist are ignored."""
    source = LabelSource(data)
    require_room(out, source.root)
    check_writable(out)
    inventory = take_inventory(source, progress).sound()
    items = list(inventory.items)
    if relabel or (source.classes and models.can_name):
        items = [replace(item, photo=replace(item.photo, labels=(), crowds=()), file=None) for item in items]
    due = [number for number, item in enumerate(items) if _needs_finding(item, models) or _has_boxes(item)]
    _require_work(due, items, data)
    credit = models.credit(finds=any(_needs_finding(items[number], models) for number in due))
    checkpoint = LabelCheckpoint(out.resolve(), models.settings())
    for number in progress(due, "Labelling"):
        photo = replace(items[number].photo, labels=tuple(_labels_for(items[number], models, checkpoint)))
        items[number] = replace(items[number], photo=photo, file=out)
    labelled = replace(inventory, items=items)
    _write(labelled, [items[number] for number in due], credit, out, progress)
    checkpoint.delete()
    return _summary(items, due, out)


def _needs_finding(item: Item, models: LabellingModels) -> bool:
    """A folder stands for the label file of a photo that has none, or that is named by its folder."""
    has_label_file = item.file is not None and item.file.is_file()
    return not has_label_file and (models.can_name or item.photo.named_whole)


def _has_boxes(item: Item) -> bool:
    return any(not label.polygons for label in item.photo.labels)


def _require_work(due: list[int], items: list[Item], data: Path) -> None:
    if due:
        return
    if all(item.file and item.file.is_file() for item in items):
        raise PicklineError(f"Every photo in {data} is labelled, with outlines. To label them anew, give --relabel.")
    raise PicklineError('Say what the pieces can be: give --materials "brick, wood", or --line, or --examples.')


def _labels_for(item: Item, models: LabellingModels, checkpoint: LabelCheckpoint) -> list[Label]:
    photo = item.photo
    key = checkpoint.key_of(photo.path, photo.labels)
    labels = checkpoint.get(key)
    if labels is not None:
        return labels
    image = read_photo(photo.path)
    if not _needs_finding(item, models):
        labels = models.labeller.outline(image, photo.labels)
    elif photo.named_whole:
        labels = models.labeller.label(image, OneMaterial(photo.labels[0].material))
    else:
        labels = models.labeller.label(image, models.namer)
    checkpoint.add(key, labels)
    return labels


def _write(inventory: Inventory, changed: list[Item], credit: str, out: Path, progress: Progress) -> None:
    info = {"model_labelled": f"By pickline data label, with {credit}. Not checked by a person."}
    write_dataset(inventory, out, lambda item, to: shutil.copyfile(item.photo.path, to), progress, info=info)
    write_sheet({inventory.name_of(item): item.photo for item in changed}, credit, out / SHEET)


def _summary(items: list[Item], due: list[int], out: Path) -> dict[str, Any]:
    labels = [label for number in due for label in items[number].photo.labels]
    made = [label for label in labels if label.model_labelled]
    return {
        "out": str(out),
        "sheet": str(out / SHEET),
        "photos": len(items),
        "model_labelled_photos": len(due),
        "photos_with_no_piece": sum(not items[number].photo.labels for number in due),
        "pieces": dict(Counter(label.material for label in made).most_common()),
        "doubtful_names": sum(label.score is not None and label.score < DOUBTFUL for label in made),
        "boxes_left_without_outline": sum(not label.polygons for label in labels),
    }
