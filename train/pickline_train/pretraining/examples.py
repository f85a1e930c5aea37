"""Gives the trained embedder its examples, and calibrates its scores."""

import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import torch
from sklearn.cluster import KMeans

from pickline.arrays import Floats, Image, Ints
from pickline.datasets.close_ups import close_up_of
from pickline.datasets.labels import Dataset
from pickline.photos import read_photo
from pickline.vision.card import UNKNOWN, ShippedExamples
from pickline.vision.naming import nearest_by_material, probabilities
from pickline_train.networks.embedder import Embedder
from pickline_train.pretraining.close_up_batches import CLASSES, SIDE, CloseUpBatches
from pickline_train.pretraining.loop import as_input
from pickline_train.pretraining.sources import Sources
from pickline_train.pretraining.specimens import specimens_of
from pickline_train.weights import WEIGHTS_FILE, Weights

EXAMPLES_A_CLASS = 40
BATCH, CHECKED_SHARE = 100, 0.2
TURNED_AWAY = 0.005
"""Of the pieces of known materials, the share that is too far from every example to be named."""
TEMPERATURES = np.geomspace(0.01, 0.3, 40)
MIN_SCORE = 0.83


def add_examples(sources: Sources, init: Path, materials: Sequence[str], pictures: int, folder: Path) -> None:
    """The examples are centres of clusters of close-ups. Those of the other classes stand for `unknown`."""
    weights = Weights.load(init)
    network = weights.network
    assert isinstance(network, Embedder)
    torch.manual_seed(0)
    close_ups = CloseUpBatches(sources.library, specimens_of(sources, pictures // 3), BATCH)
    batches = list(itertools.islice(close_ups, pictures // BATCH))
    embeddings = _embedded(network, (batch["pixels"].numpy() for batch in batches))
    classes = np.concatenate([batch["classes"].numpy() for batch in batches])
    checked = round(CHECKED_SHARE * len(classes))
    centres = _centres(embeddings[checked:], classes[checked:])
    rows = {material: centres.pop(material) for material in materials}
    rows[UNKNOWN] = np.vstack([*centres.values()])
    network.examples = torch.from_numpy(np.vstack([*rows.values()]))
    real_close_ups, real_classes = _labelled_close_ups(sources.belt_photos[1])
    check = np.vstack([embeddings[:checked], _embedded(network, [real_close_ups])])
    names = [CLASSES[number] for number in (*classes[:checked], *real_classes)]
    truth = np.array([list(rows).index(name if name in materials else UNKNOWN) for name in names])
    examples = _calibrated({name: len(each) for name, each in rows.items()}, check @ network.examples.numpy().T, truth)
    card = weights.card.model_copy(update={"materials": tuple(materials), "examples": examples, "min_score": MIN_SCORE})
    Weights(network, card).save(folder / WEIGHTS_FILE)


@torch.no_grad()
def _embedded(network: Embedder, batches: Iterable[Image]) -> Floats:
    return np.vstack([network.embed(as_input(torch.from_numpy(pixels))).numpy() for pixels in batches])


def _labelled_close_ups(dataset: Dataset) -> tuple[Image, list[int]]:
    close_ups, classes = [], []
    for photo in dataset.photos:
        image = read_photo(photo.path)
        close_ups += [close_up_of(photo, label, image, (SIDE, SIDE)) for label in photo.labels]
        classes += [CLASSES.index(label.material) for label in photo.labels]
    return np.stack(close_ups), classes


def _centres(embeddings: Floats, classes: Ints) -> dict[str, Floats]:
    """Close-ups that lie nearer to another class are left out: they are spoilt by the light, or labelled wrongly."""
    present = np.unique(classes)
    means = _unit(np.array([embeddings[classes == number].mean(axis=0) for number in present]))
    nearest = present[(embeddings @ means.T).argmax(axis=1)]
    centres = {}
    for number in present:
        own = embeddings[(classes == number) & (nearest == number)]
        own = own if len(own) else embeddings[classes == number]
        clusters = KMeans(min(EXAMPLES_A_CLASS, len(own)), n_init=1, random_state=0).fit(own)
        centres[CLASSES[number]] = _unit(clusters.cluster_centers_)
    return centres


def _calibrated(counts: dict[str, int], similarities: Floats, truth: Ints) -> ShippedExamples:
    """`truth` indexes `counts`, whose last is `unknown`."""
    examples = ShippedExamples(counts=counts, temperature=1, least_similarity=-0.999)
    known = truth < len(counts) - 1
    best = nearest_by_material(similarities, examples)[known, :-1].max(axis=1)
    examples = examples.model_copy(update={"least_similarity": round(float(np.quantile(best, TURNED_AWAY)), 3)})
    nearest, rows = nearest_by_material(similarities, examples), np.arange(len(truth))
    log_losses = [-np.log(probabilities(nearest, each)[rows, truth] + 1e-9).mean() for each in TEMPERATURES]
    return examples.model_copy(update={"temperature": round(float(TEMPERATURES[np.argmin(log_losses)]), 4)})


def _unit(rows: Floats) -> Floats:
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True), np.float32)
