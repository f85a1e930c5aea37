"""The weights that a training run starts from: new, carried over from another model, or pruned."""

import logging
from collections.abc import Iterator

import torch

from pickline.datasets.formats.read import read_dataset
from pickline.datasets.labels import Dataset
from pickline.errors import PicklineError
from pickline.materials import Spellings
from pickline.photos import read_photo
from pickline.vision.card import PIECE, Card
from pickline_train.data.scenes import Scenes
from pickline_train.data.targets import BoxTargets
from pickline_train.networks.build import build
from pickline_train.networks.trainable import BaseNetwork, Batch, Tensors
from pickline_train.networks.unfold import resize_to
from pickline_train.training.plan import Plan
from pickline_train.weights import Weights, read_header

log = logging.getLogger(__name__)


def training_photos(plan: Plan) -> Dataset:
    """A class-agnostic detector stays so when it is pruned, so its labels are all `piece`."""
    dataset = read_dataset(plan.data, "train")
    if not (plan.init and plan.prunes and read_header(plan.init)[1].class_agnostic):
        return dataset
    names = dict.fromkeys(dataset.materials, PIECE)
    return Dataset(tuple(photo.renamed(names) for photo in dataset.photos), (PIECE,))


def starting_weights(plan: Plan, card: Card, dataset: Dataset, threads: int | None) -> Weights:
    torch.manual_seed(plan.seed)
    network = build(plan.architecture, len(dataset.materials))
    if not plan.init:
        network.start_from_imagenet()
        return Weights(network, card).sized()
    source = Weights.load(plan.init)
    carry_over(source, network, dataset.materials)
    card = _with_the_history_of(source.card, card, same_photos=plan.prunes)
    if plan.prunes:
        card = card.model_copy(update={"smallest_px": source.card.smallest_px})
        _prune(Weights(network, card), source.card, plan, dataset, threads)
    return Weights(network, card).sized()


def carry_over(source: Weights, network: BaseNetwork, materials: tuple[str, ...]) -> None:
    """Gives a new network all that it can use of the source's weights."""
    tensors = _for_materials(source, materials)
    if network.architecture == source.network.architecture:
        resize_to(network, tensors)
        network.load_state_dict(tensors)
    else:
        network.grow_from_detector(tensors, len(materials))


def _for_materials(source: Weights, materials: tuple[str, ...]) -> Tensors:
    """The source's tensors, with outputs for these materials.

    A material that the source knew keeps its outputs. A new one starts from `piece`, or else from the mean.
    """
    tensors = source.network.state_dict()
    first = source.network.background_outputs
    known = {name: row for row, name in enumerate(map(Spellings(materials).of, source.card.materials), first)}
    any_piece = first if source.card.class_agnostic else None
    rows = [*range(first), *(known.get(name, any_piece) for name in materials)]
    classifiers = source.network.classifiers
    for name, layer in source.network.named_modules():
        if layer not in classifiers:
            continue
        for key in (f"{name}.weight", f"{name}.bias"):
            old = tensors[key]
            tensors[key] = torch.stack([old[first:].mean(0) if row is None else old[row] for row in rows])
    return tensors


def _with_the_history_of(source: Card, card: Card, same_photos: bool) -> Card:
    """Credit follows the weights. The scale does too, but only while the photos are the same."""
    (own,) = card.training_data
    same = [data for data in source.training_data if (data.name, data.photos) == (own.name, own.photos)]
    others = [data for data in source.training_data if data not in same]
    latest = same[0] if same and not own.credit else own
    card = card.model_copy(update={"training_data": (*others, latest)})
    if not source.mm_per_px or card.mm_per_px or card.zoom:
        return card
    if same or same_photos:
        return card.model_copy(update={"mm_per_px": round(source.mm_per_px * source.photo_side / card.photo_side, 4)})
    log.warning("These photos' scale is unknown, so the new model will have none. See --photo-mm-per-px.")
    return card


def _prune(weights: Weights, source: Card, plan: Plan, dataset: Dataset, threads: int | None) -> None:
    # torch-pruning and the runtimes take seconds to import.
    from pickline_train.compression.budgets import flops_excess, latency_excess
    from pickline_train.compression.prune import prune, require_prunable

    network = require_prunable(weights.network)
    if source.materials != dataset.materials:
        raise PicklineError(
            f"The model finds {', '.join(source.materials)}, and the photos show {', '.join(dataset.materials)}.\n"
            "Fine-tune it on them first, with `pickline train detector --init`."
        )
    sample = read_photo(dataset.photos[0].path)
    scenes = Scenes(dataset, plan.scene_settings, BoxTargets(dataset.materials))

    def over_budget() -> str | None:
        return flops_excess(network, plan.gflops) or latency_excess(weights, plan.latency_ms, sample, threads)

    prune(network, _endless_batches(scenes, plan.batch), over_budget)


def _endless_batches(scenes: Scenes, size: int) -> Iterator[Batch]:
    loader = torch.utils.data.DataLoader(scenes, size, shuffle=True, collate_fn=scenes.collate_fn)
    while True:
        for batch in loader:
            yield batch | {"img": batch["img"] / 255}
