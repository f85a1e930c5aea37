"""Trains the embedder: to tell materials apart, and to give on any belt what DINOv2 gives for the piece alone."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pickline.files import writing_whole
from pickline.vision.card import UNKNOWN, Card
from pickline_train.networks.architecture import CLASSIFIER, Architecture
from pickline_train.networks.embedder import MATERIAL_SIZE, Embedder
from pickline_train.precision import placed
from pickline_train.pretraining.close_up_batches import CLASSES, NO_SPECIMEN, SIDE, CloseUpBatches, turned
from pickline_train.pretraining.loop import Run, as_input, echoed, fit
from pickline_train.pretraining.sources import Sources
from pickline_train.pretraining.specimens import Specimen, appearances_of, specimens_of
from pickline_train.training.plan import TOKENS_FILE
from pickline_train.weights import WEIGHTS_FILE, Weights, size_of

EMBEDDER = Architecture(**CLASSIFIER | {"task": "embed"}, backbone="mobilenetv4_conv_small.e2400_r224_in1k", side=SIDE)
BACKBONE_RATE = 0.0007
HEAD_RATE = 0.002
DECAY = 0.05
LOGIT_SCALE = 12.0
SMOOTHING = 0.05
APPEARANCE_WEIGHT = 4.0


def train_embedder(sources: Sources, run: Run, drawn: int) -> None:
    """On the real specimens and so many drawn ones. The result has no examples yet."""
    specimens = specimens_of(sources, drawn)
    appearances = _appearances(specimens, run)
    network = Embedder(EMBEDDER, 0)
    network.start_from_imagenet()
    # ImageNet's first filters serve as they are, and their gradients would take a third of the time.
    for layer in (network.backbone.conv_stem, network.backbone.bn1, network.backbone.blocks[0]):
        layer.requires_grad_(False)
    centres = nn.Linear(MATERIAL_SIZE, len(CLASSES), bias=False)
    model = nn.ModuleList([placed(network, run.device), centres.to(run.device)])
    batches = echoed(run.batches(CloseUpBatches(sources.library, specimens, run.batch)), turned)

    def loss() -> Tensor:
        batch = next(batches)
        material, appearance = network.heads(as_input(batch["pixels"]))
        logits = LOGIT_SCALE * material @ functional.normalize(centres.weight).T
        naming = functional.cross_entropy(logits, batch["classes"], label_smoothing=SMOOTHING)
        distances = 1 - (appearance * appearances[batch["specimens"]]).sum(1)
        return naming + APPEARANCE_WEIGHT * (distances * (batch["specimens"] != NO_SPECIMEN)).mean()

    heads = [*network.material.parameters(), *network.appearance.parameters(), centres.weight]
    groups = [{"params": [*network.backbone.parameters()], "lr": BACKBONE_RATE}, {"params": heads, "lr": HEAD_RATE}]
    fit(model, torch.optim.AdamW(groups, weight_decay=DECAY, fused=True), loss, run)
    parameters, gflops = size_of(network.cpu())
    card = Card(
        task="embed",
        network=str(EMBEDDER),
        materials=(UNKNOWN,),
        photo_side=SIDE,
        input_size=(SIDE, SIDE),
        mm_per_px=None,
        parameters=parameters,
        gflops=gflops,
        training_data=sources.credits,
    )
    Weights(network, card).save(run.folder / WEIGHTS_FILE)


def _appearances(specimens: Sequence[Specimen], run: Run) -> Tensor:
    """They are kept in the run's folder, for when it is resumed."""
    path = run.folder / TOKENS_FILE
    if not path.exists():
        with writing_whole(path) as file:
            np.save(file, appearances_of(specimens, run.device).astype(np.float16))
    return torch.from_numpy(np.load(path)).float().to(run.device)
