"""What differs between training a detector, a segmenter, an instance model and a classifier: one object for each."""

import math
import statistics
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from pickline.datasets.formats.read import read_dataset
from pickline.datasets.labels import Dataset
from pickline.datasets.masks import require_outlines
from pickline.datasets.metrics.evaluate import require_boxes
from pickline.errors import PicklineError
from pickline.teaching.as_dataset import write_as_dataset
from pickline.vision.card import UNKNOWN, Card, Task, TrainingData
from pickline.vision.examples import Examples
from pickline_train.data.scenes import lengths_in
from pickline_train.networks.architecture import CLASSIFIER, NETWORKS, Architecture, names_for
from pickline_train.networks.build import class_of
from pickline_train.request import TrainingOptions
from pickline_train.training.classifier_trainer import ClassifierTrainer, prepare_classifier
from pickline_train.training.plan import Plan
from pickline_train.training.trainer import DetectorTrainer, InstanceTrainer, SegmenterTrainer, Trainer

PIXELS_IN_A_BATCH = 16 * 512 * 512
EXAMPLES_FOLDER = "examples"


class TrainingTask:
    """The rules of one task. These defaults are those of a network that looks at whole photos."""

    name: Task
    trainer: type[Trainer]

    def new_architecture(self, network: str | None, options: dict[str, Any]) -> Architecture:
        """`options` are those of `Architecture` that the user gave."""
        names = names_for(self.name)
        network = network or names[0]
        if network not in names:
            raise PicklineError(f"--network is {network}. Choose from {', '.join(names)}.")
        if options and not Architecture.named(network).is_yolov8n:
            raise PicklineError(f"--{next(iter(options))} cannot change {network}. Leave it out.")
        return Architecture.named(network, **{"activation": "relu"} | options)

    def dataset_from_examples(self, examples: Path, run_folder: Path) -> Path:
        raise PicklineError(
            f"{examples} holds examples from `pickline teach`. Those are close-ups, which suit a classifier alone.\n"
            f"Run `pickline train classifier {examples}`, or give photos with a box or an outline for each piece."
        )

    def inherited(self, options: TrainingOptions, source: Card) -> TrainingOptions:
        """With the defaults that a run takes from this task's model, where it starts from one."""
        # A class-agnostic model knows every scale, and telling materials apart takes a finer one than finding pieces.
        if source.class_agnostic or options.photo_side:
            return options
        return replace(options, photo_side=source.photo_side)

    def fitted(self, options: TrainingOptions, architecture: Architecture) -> TrainingOptions:
        """With the defaults that depend on the labels."""
        return options

    def check(self, dataset: Dataset, plan: Plan) -> None:
        """Refuses labels that it cannot learn from."""
        require_boxes(dataset.photos)

    def card(self, plan: Plan, dataset: Dataset) -> Card:
        """That of the untrained network, without its name and size."""
        long_side = statistics.median(max(photo.size) for photo in dataset.photos)
        zoom = plan.zoom or plan.photo_side / long_side
        return Card(
            task=self.name,
            network="",
            materials=dataset.materials,
            photo_side=round(long_side * zoom),
            zoom=plan.zoom,
            longest_px=longest_px(dataset, plan.zoom) if plan.zoom else None,
            mm_per_px=plan.photo_mm_per_px and round(plan.photo_mm_per_px / zoom, 4),
            training_data=(TrainingData(name=plan.data.name, photos=len(dataset.photos), credit=plan.credit),),
        )

    def prepare(self, network: Any, dataset: Dataset, plan: Plan, folder: Path, device: torch.device) -> None:
        """Work that is done once before the first epoch, and left in the run's folder."""


class DetectorTraining(TrainingTask):
    """The task of finding boxes."""

    name = "detect"
    trainer = DetectorTrainer


class SegmenterTraining(TrainingTask):
    """The task of naming each pixel."""

    name: Task = "segment"
    trainer: type[Trainer] = SegmenterTrainer

    def check(self, dataset: Dataset, plan: Plan) -> None:
        super().check(dataset, plan)
        for photo in dataset.photos:
            require_outlines(photo)


class InstanceTraining(SegmenterTraining):
    """The task of giving each piece a mask. It learns at full resolution, in scenes that hold the longest pieces."""

    name = "instances"
    trainer = InstanceTrainer

    def inherited(self, options: TrainingOptions, source: Card) -> TrainingOptions:
        return options

    def fitted(self, options: TrainingOptions, architecture: Architecture) -> TrainingOptions:
        zoom = options.zoom or 1
        longest = longest_px(read_dataset(options.data, "train"), zoom)
        reach = class_of(architecture).longest_box_px
        if longest > reach:
            raise PicklineError(
                f"{options.data} has labels of {longest} pixels, and FE-YOLO's boxes reach {reach}.\n"
                f"Train with --zoom {math.floor(100 * zoom * reach / longest) / 100:g} or less."
            )
        crop = options.crop or int(np.clip(32 * math.ceil(1.25 * longest / 32), 256, 1280))
        batch = options.batch or int(np.clip(PIXELS_IN_A_BATCH // crop**2, 2, 16))
        return replace(options, zoom=zoom, crop=crop, batch=batch)


class ClassifierTraining(TrainingTask):
    """The task of naming a whole picture, or one piece's close-up."""

    name = "classify"
    trainer = ClassifierTrainer

    def new_architecture(self, network: str | None, options: dict[str, Any]) -> Architecture:
        """Any name but RWNet's is taken as one of timm's."""
        names = names_for(self.name)
        network = network or names[0]
        fields = NETWORKS[network] if network in names else CLASSIFIER | {"backbone": network}
        return Architecture(**fields, **options)

    def dataset_from_examples(self, examples: Path, run_folder: Path) -> Path:
        folder = (run_folder / EXAMPLES_FOLDER).resolve()
        in_use = folder.exists() and any(path.is_file() for path in folder.rglob("*"))
        if in_use and not any(folder.glob("train/example-*")):
            raise PicklineError(f"The examples' pictures would go in {folder}, which is in use. Give another --out.")
        return write_as_dataset(Examples(examples), folder)

    def inherited(self, options: TrainingOptions, source: Card) -> TrainingOptions:
        return options

    def check(self, dataset: Dataset, plan: Plan) -> None:
        if len(dataset.materials) < 2 or UNKNOWN in map(str.casefold, dataset.materials):
            raise PicklineError(f"{plan.data}: a classifier needs two materials or more, and none called {UNKNOWN}.")

    def card(self, plan: Plan, dataset: Dataset) -> Card:
        side = plan.architecture.side
        return super().card(plan, dataset).model_copy(update={"photo_side": side, "input_size": (side, side)})

    def prepare(self, network: Any, dataset: Dataset, plan: Plan, folder: Path, device: torch.device) -> None:
        prepare_classifier(network, dataset, plan, folder, device)


TRAINING_TASKS: dict[str, TrainingTask] = {
    task.name: task for task in (DetectorTraining(), SegmenterTraining(), InstanceTraining(), ClassifierTraining())
}


def longest_px(dataset: Dataset, zoom: float) -> int:
    """The length that 99% of the labels stay under."""
    lengths = [length for photo in dataset.photos for length in lengths_in(photo)]
    return 1 + int(zoom * np.percentile(lengths or [0], 99))
