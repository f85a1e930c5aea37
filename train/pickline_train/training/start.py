"""The weights that a training run starts from: new, carried over from another model, or pruned."""

import itertools
import logging
import statistics

import numpy as np
import torch

from pickline.datasets.formats.read import read_dataset
from pickline.datasets.labels import Dataset
from pickline.errors import PicklineError
from pickline.materials import Spellings
from pickline.photos import read_photo
from pickline.vision.card import PIECE, Card, TrainingData
from pickline_train.data.scenes import Scenes, lengths_in
from pickline_train.networks.detectors import DetectorNetwork
from pickline_train.networks.instances import MaskedDetector
from pickline_train.networks.segmenters import COARSE_LAYER, LightSegmenter
from pickline_train.networks.trainable import FromImageNet
from pickline_train.networks.unfold import resize_to
from pickline_train.training.plan import Plan
from pickline_train.weights import Network, Weights, build, size_of

log = logging.getLogger(__name__)


def training_photos(plan: Plan) -> Dataset:
    """A class-agnostic detector stays so when it is pruned, so its labels are all `piece`."""
    dataset = read_dataset(plan.data, "train")
    if not (plan.init and plan.prunes and Weights.load(plan.init).card.class_agnostic):
        return dataset
    names = dict.fromkeys(dataset.materials, PIECE)
    return Dataset(tuple(photo.renamed(names) for photo in dataset.photos), (PIECE,))


def starting_weights(plan: Plan, learn: Dataset, threads: int | None) -> Weights:
    torch.manual_seed(plan.seed)
    network = build(plan.architecture, len(learn.materials))
    card = card_for(plan, learn)
    if plan.init:
        source = Weights.load(plan.init)
        carry_over(source, network, learn.materials)
        card = _with_the_history_of(source.card, card, plan.prunes)
        if plan.prunes:
            card = card.model_copy(update={"smallest_px": source.card.smallest_px})
            _prune(Weights(network, card), source.card, plan, learn, threads)
    elif isinstance(network, FromImageNet):
        network.start_from_imagenet()
    parameters, gflops = size_of(network)
    sizes = {"network": str(network.architecture), "parameters": parameters, "gflops": gflops}
    return Weights(network, card.model_copy(update=sizes))


def card_for(plan: Plan, learn: Dataset) -> Card:
    kind, long_side = plan.architecture, statistics.median(max(photo.size) for photo in learn.photos)
    zoom = plan.zoom or plan.photo_side / long_side
    return Card(
        task=kind.task,
        network="",
        materials=learn.materials,
        photo_side=kind.side if kind.task == "classify" else round(long_side * zoom),
        input_size=(kind.side, kind.side) if kind.task == "classify" else None,
        zoom=plan.zoom,
        longest_px=longest_px(learn, plan.zoom) if plan.zoom else None,
        mm_per_px=plan.photo_mm_per_px and round(plan.photo_mm_per_px / zoom, 4),
        training_data=(TrainingData(name=plan.data.name, photos=len(learn.photos), credit=plan.credit),),
    )


def longest_px(dataset: Dataset, zoom: float) -> int:
    return 1 + int(zoom * np.percentile([length for photo in dataset.photos for length in lengths_in(photo)], 99))


def _with_the_history_of(source: Card, card: Card, same_photos: bool) -> Card:
    """Credit follows the weights. The scale does too, but only while the photos are the same."""
    (own,), update = card.training_data, dict[str, object]()
    same = [data for data in source.training_data if (data.name, data.photos) == (own.name, own.photos)]
    if source.mm_per_px and not card.mm_per_px and not card.zoom:
        if same or same_photos:
            update["mm_per_px"] = round(source.mm_per_px * source.photo_side / card.photo_side, 4)
        else:
            log.warning("These photos' scale is unknown, so the new model will have none. See --photo-mm-per-px.")
    others = [data for data in source.training_data if data not in same]
    return card.model_copy(update=update | {"training_data": (*others, same[0] if same and not own.credit else own)})


def carry_over(source: Weights, network: Network, materials: tuple[str, ...]) -> None:
    """Gives a new network all that it can use of the source's weights."""
    tensors = source.network.state_dict()
    if isinstance(network, LightSegmenter) and source.card.task == "detect":
        features = {name: each for name, each in tensors.items() if int(name.split(".")[1]) <= COARSE_LAYER}
        resize_to(network, features)
        network.load_state_dict(features, strict=False)
        network.add_decoder(len(materials))
        return
    # A material that the source knew keeps its outputs, and a new one starts from `piece`, or else from the mean.
    first = int(source.card.task == "segment")
    source_materials = map(Spellings(materials).of, source.card.materials)
    known = {name: row for row, name in enumerate(source_materials, first)}
    any_piece = first if source.card.class_agnostic else None
    rows = [*range(first), *(known.get(name, any_piece) for name in materials)]
    for name, layer in source.network.named_modules():
        for key in ("weight", "bias") if layer in source.network.classifiers else ():
            old = tensors[f"{name}.{key}"]
            tensors[f"{name}.{key}"] = torch.stack([old[first:].mean(0) if row is None else old[row] for row in rows])
    resize_to(network, tensors)
    grows = isinstance(network, MaskedDetector) and source.card.task == "detect"
    network.load_state_dict(tensors, strict=not grows)
    if isinstance(network, MaskedDetector) and grows:
        network.add_mask_head()


def _prune(weights: Weights, source: Card, plan: Plan, learn: Dataset, threads: int | None) -> None:
    from pickline_train.compression.latency import WINDOW, forms_of, latencies
    from pickline_train.compression.prune import prune

    network = weights.network
    kind = network.architecture
    if not isinstance(network, DetectorNetwork) or kind.base != "yolov8n" or kind.attention not in ("eca", "none"):
        raise PicklineError(f"{source.network} cannot be pruned. Give FE-YOLO, or a variant with ECA or no attention.")
    if source.materials != learn.materials:
        raise PicklineError(
            f"The model finds {', '.join(source.materials)}, and the photos show {', '.join(learn.materials)}.\n"
            "Fine-tune it on them first, with `pickline train detector --init`."
        )

    def over_budget() -> str | None:
        if plan.gflops and (gflops := size_of(network)[1]) > plan.gflops:
            return f"it takes {gflops:.2f} GFLOPs, over {plan.gflops:g}"
        if plan.latency_ms:
            int8 = forms_of(weights, read_photo(learn.photos[0].path))[1:]
            if (ms := latencies({"": int8}, WINDOW, threads)[""].ms) > plan.latency_ms:
                return f"it takes {ms:.2f} ms, over {plan.latency_ms:g}"
        return None

    scenes = Scenes(learn, plan)
    loader = torch.utils.data.DataLoader(scenes, plan.batch, shuffle=True, collate_fn=scenes.collate_fn)
    batches = (batch | {"img": batch["img"] / 255} for _ in itertools.count() for batch in loader)
    prune(network, batches, over_budget)
