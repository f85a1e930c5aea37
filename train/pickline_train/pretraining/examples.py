"""Gives the trained embedder its examples and its head, and calibrates its scores."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression

from pickline.arrays import Floats, Image, Ints
from pickline.datasets.close_ups import close_up_of
from pickline.datasets.labels import Dataset
from pickline.photos import read_photo
from pickline.vision.card import UNKNOWN, ShippedExamples
from pickline.vision.example_embeddings import turned_views
from pickline.vision.shipped_vote import NearestByMaterial, softmax
from pickline_train.networks.embedder import MATERIAL_SIZE, Embedder
from pickline_train.pretraining.close_up_batches import CLASSES, SIDE, CloseUpBatches
from pickline_train.pretraining.loop import as_input
from pickline_train.pretraining.sources import Sources
from pickline_train.pretraining.specimens import specimens_of
from pickline_train.weights import WEIGHTS_FILE, Weights

EXAMPLES_A_CLASS = 40
BATCH = 100
CHECKED_SHARE = 0.2
TURNED_AWAY = 0.005
"""Of the pieces of known materials, the share that is too far from every example to be named."""
TEMPERATURES = np.geomspace(0.01, 0.3, 40)
SPREAD_FLOOR = 0.3
"""Of the mean spread. It is added to each channel's, so that a channel that is nearly dead is not blown up."""
HEAD_C = 0.5
"""The inverse of the head's penalty. A strong penalty keeps it from learning the labels that are wrong."""
COMPOSED_WEIGHT = 0.5
"""Of a composed close-up in the head's fit, beside a real one."""
MARGIN = 0.04
MIN_SCORE = 0.7
"""These two keep wrong names rare on the held-out photos, and on other plants' `train` photos."""


@dataclass(frozen=True, slots=True)
class _CloseUps:
    """Embedded close-ups, as parallel arrays."""

    embeddings: Floats
    textures: Floats
    classes: Ints

    def __getitem__(self, rows: slice) -> "_CloseUps":
        return _CloseUps(self.embeddings[rows], self.textures[rows], self.classes[rows])

    def __add__(self, other: "_CloseUps") -> "_CloseUps":
        embeddings = np.vstack([self.embeddings, other.embeddings])
        return _CloseUps(embeddings, np.vstack([self.textures, other.textures]), np.append(self.classes, other.classes))


def add_examples(sources: Sources, init: Path, materials: Sequence[str], pictures: int, folder: Path) -> None:
    """The examples are centres of clusters of close-ups. Those of the other classes stand for `unknown`."""
    weights = Weights.load(init)
    network = weights.network
    assert isinstance(network, Embedder)
    composed = _composed(network, sources, pictures)
    learnt_photos, held_out_photos = sources.belt_photos
    checked = round(CHECKED_SHARE * len(composed.classes))
    centres = _centres(composed[checked:])
    rows = {material: centres.pop(material) for material in materials}
    rows[UNKNOWN] = np.vstack([*centres.values()])
    network.examples = torch.from_numpy(np.vstack([*rows.values()]))
    _standardise_texture(network, composed.textures)
    _fit_head(network, composed, _labelled(network, learnt_photos), materials)
    counts = {name: len(each) for name, each in rows.items()}
    examples = _calibrated(network, counts, composed[:checked] + _labelled(network, held_out_photos))
    card = weights.card.model_copy(update={"materials": tuple(materials), "examples": examples, "min_score": MIN_SCORE})
    Weights(network, card).save(folder / WEIGHTS_FILE)


def _composed(network: Embedder, sources: Sources, pictures: int) -> _CloseUps:
    torch.manual_seed(0)
    close_ups = CloseUpBatches(sources.library, specimens_of(sources, pictures // 3), BATCH)
    batches = list(itertools.islice(close_ups, pictures // BATCH))
    pixels = np.concatenate([batch["pixels"].numpy() for batch in batches])
    return _embedded(network, pixels, np.concatenate([batch["classes"].numpy() for batch in batches]))


def _labelled(network: Embedder, dataset: Dataset) -> _CloseUps:
    """Each piece where it lies, as it is and turned."""
    close_ups = []
    classes = []
    for photo in dataset.photos:
        image = read_photo(photo.path)
        for label in photo.labels:
            views = turned_views(close_up_of(photo, label, image, (SIDE, SIDE)))
            close_ups += views
            classes += [CLASSES.index(label.material)] * len(views)
    return _embedded(network, np.stack(close_ups), np.array(classes))


@torch.no_grad()
def _embedded(network: Embedder, pixels: Image, classes: Ints) -> _CloseUps:
    batches = [network.embed(as_input(batch)) for batch in torch.from_numpy(pixels).split(BATCH)]  # type: ignore[no-untyped-call]
    embeddings, textures = zip(*batches, strict=True)
    return _CloseUps(torch.cat(embeddings).numpy(), torch.cat(textures).numpy(), classes)


def _centres(close_ups: _CloseUps) -> dict[str, Floats]:
    """Close-ups that lie nearer to another class are left out: they are spoilt by the light, or labelled wrongly."""
    embeddings = close_ups.embeddings
    classes = close_ups.classes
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


def _standardise_texture(network: Embedder, textures: Floats) -> None:
    spreads = textures.std(axis=0)
    network.texture_mean = torch.from_numpy(textures.mean(axis=0))
    network.texture_scale = torch.from_numpy(1 / (spreads + SPREAD_FLOOR * spreads.mean()))


def _fit_head(network: Embedder, composed: _CloseUps, real: _CloseUps, materials: Sequence[str]) -> None:
    """It does not read the embedding's material part, which has learnt the training labels by heart."""
    close_ups = composed + real
    weights = np.repeat([COMPOSED_WEIGHT, 1], [len(composed.classes), len(real.classes)])
    truth = _numbered(close_ups.classes, materials)
    known = truth < len(materials)
    textures = network.standardised(torch.from_numpy(close_ups.textures)).numpy()
    features = np.hstack([close_ups.embeddings, textures])
    features[:, :MATERIAL_SIZE] = 0
    head = LogisticRegression(C=HEAD_C, max_iter=300).fit(features[known], truth[known], weights[known])
    # For two classes scikit-learn gives only the second's logit.
    missing = len(materials) - len(head.intercept_)
    network.head_weight = torch.from_numpy(np.pad(head.coef_, ((missing, 0), (0, 0)))).float()
    network.head_bias = torch.from_numpy(np.pad(head.intercept_, (missing, 0))).float()


def _calibrated(network: Embedder, counts: dict[str, int], check: _CloseUps) -> ShippedExamples:
    """The last of `counts` is `unknown`."""
    truth = _numbered(check.classes, list(counts)[:-1])
    similarities = check.embeddings @ network.examples.numpy().T
    best = similarities[truth < len(counts) - 1, : -counts[UNKNOWN]].max(axis=1)
    examples = ShippedExamples(
        counts=counts,
        temperature=1,
        least_similarity=round(float(np.quantile(best, TURNED_AWAY)), 3),
        margin=MARGIN,
        has_head=True,
        texture_size=network.texture_size,
    )
    nearest = NearestByMaterial(examples)(similarities)
    rows = np.arange(len(truth))
    log_losses = [-np.log(softmax(nearest / each)[rows, truth] + 1e-9).mean() for each in TEMPERATURES]
    return examples.model_copy(update={"temperature": round(float(TEMPERATURES[np.argmin(log_losses)]), 4)})


def _numbered(classes: Ints, materials: Sequence[str]) -> Ints:
    """From indices of CLASSES to those of the materials. Every other class comes after the last."""
    numbers = np.array([materials.index(name) if name in materials else len(materials) for name in CLASSES])
    return numbers[classes]


def _unit(rows: Floats) -> Floats:
    return np.asarray(rows / np.linalg.norm(rows, axis=1, keepdims=True), np.float32)
