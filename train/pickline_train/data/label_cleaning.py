"""Finds wrong materials in the training labels, from DINOv2's pretrained features."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from pickline.arrays import Box, Floats, Image
from pickline.datasets.labels import Dataset
from pickline.errors import PicklineError
from pickline.geometry import framing, warp
from pickline.photos import read_photo
from pickline_train.networks.architecture import TRANSFORMERS
from pickline_train.networks.pretrained import DEVIATION, MEAN, pretrained
from pickline_train.precision import in_bf16

log = logging.getLogger(__name__)

FEATURES = TRANSFORMERS["dinov2"]
SIDE = 84
FOLDS = 5
SURE = 0.8

Change = dict[str, Any]


def doubtful_labels(dataset: Dataset) -> list[Change]:
    """The pieces that a classifier, fitted on the other photos alone, is sure are of another material."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import GroupKFold, cross_val_predict
    from sklearn.preprocessing import scale

    photos = [photo for photo in dataset.photos if photo.labels]
    if len(photos) < FOLDS or len(dataset.materials) < 2:
        raise PicklineError(f"--clean-labels needs two materials and {FOLDS} labelled photos. Leave it out.")
    pieces = [(number, photo, label) for number, photo in enumerate(photos) for label in photo.labels]
    log.info("Running DINOv2 on %d pieces", len(pieces))
    names = np.unique([label.material for _, _, label in pieces])
    probabilities = cross_val_predict(
        LogisticRegression(C=0.003, max_iter=500),
        scale(_features(replace(dataset, photos=tuple(photos)))),
        [label.material for _, _, label in pieces],
        groups=[number for number, _, _ in pieces],
        cv=GroupKFold(FOLDS),
        method="predict_proba",
    )
    return [
        {"photo": str(photo.path), "box": list(label.box), "labelled": label.material, "model_labelled": str(name)}
        for (_, photo, label), name, probability in zip(
            pieces, names[probabilities.argmax(1)], probabilities.max(1), strict=True
        )
        if name != label.material and probability > SURE
    ]


def relabelled(dataset: Dataset, changes: list[Change]) -> Dataset:
    names = {(change["photo"], *change["box"]): change["model_labelled"] for change in changes}
    photos = []
    for photo in dataset.photos:
        labels = [
            replace(label, material=names.get((str(photo.path), *label.box), label.material)) for label in photo.labels
        ]
        photos.append(replace(photo, labels=tuple(labels)))
    return replace(dataset, photos=tuple(photos))


@torch.no_grad()
def tokens_of(network: Any, pictures: list[Image], bf16: bool = False) -> Floats:
    images = torch.from_numpy(np.stack([each[..., ::-1] for each in pictures])).permute(0, 3, 1, 2)
    images = (images.to(network.cls_token.device) / 255 - MEAN) / DEVIATION
    return np.asarray(in_bf16(network.forward_features, images, bf16).cpu().numpy())


def _features(dataset: Dataset) -> Floats:
    network = pretrained(FEATURES, img_size=SIDE)
    rows = []
    for photo in dataset.photos:
        image = read_photo(photo.path)
        tokens = tokens_of(network, [_crop(image, label.box) for label in photo.labels])
        rows.append(np.hstack([tokens[:, 0], tokens[:, 1:].mean(1)]))
    return np.vstack(rows)


def _crop(image: Image, box: Box) -> Image:
    x0, y0, x1, y1 = box
    return warp(image, framing(box, SIDE, SIDE / (1.1 * max(x1 - x0, y1 - y0))), (SIDE, SIDE))
