"""`pickline train` and `pickline prune`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import typer

from pickline.cli.common import AsJson, Threads, grouped
from pickline.errors import PicklineError
from pickline_train.cli.common import Crop, Data, Device, FittedBatch, FittedCrop, print_model, progress_on_stderr
from pickline_train.request import Activation, Compute, Loss, NetworkChoice, TrainingOptions

DISTILLED_BACKBONE = "mobilenetv4_conv_small.e2400_r224_in1k"

Out = Annotated[Path, typer.Option(help="The run's folder. Run the same command again to resume.")]
Init = Annotated[str | None, typer.Option(help="Start from a run's folder, its weights, or a shipped model.")]
Width = Annotated[
    float | None, typer.Option(min=0.25, max=4, help="The network's width, as a multiple of YOLOv8n's. Default: 1.")
]
ActivationName = Annotated[
    Activation | None, typer.Option(help="The activation function. Default: relu, which is faster in INT8.")
]
Epochs = Annotated[
    int, typer.Option(min=1, help="How long to train. An epoch shows the network 8 scenes for each photo.")
]
Batch = Annotated[int, typer.Option(min=2, max=1024, help="Pictures in one step, over all GPUs.")]
PhotoSide = Annotated[
    int | None, typer.Option(min=64, max=4096, help="A photo's long side, as the model sees it. Default: 608.")
]
Scale = Annotated[
    float | None,
    typer.Option(min=0.01, max=100, help="The millimetres of belt in one pixel of a photo, if you know it."),
]
Credit = Annotated[str, typer.Option(help="Licence and authors of the photos, kept in the model.")]
CleanLabels = Annotated[
    bool,
    typer.Option(
        "--clean-labels", help="Correct labels that name the wrong material, for this run alone. Downloads 88 MB."
    ),
]

train = typer.Typer(
    help="Train a model on labelled photos.\n\nExample: pickline train detector my-plant --init detector",
    no_args_is_help=True,
    rich_markup_mode=None,
)


@dataclass(frozen=True, slots=True)
class RunOptions:
    """The options that every training command ends with."""

    device: Device = None
    threads: Threads = None
    seed: Annotated[int, typer.Option(min=0, max=2**31, help="Another seed gives another run.")] = 0
    as_json: AsJson = False


@train.command()
@grouped
def detector(
    data: Data,
    out: Out = Path("runs/detector"),
    init: Init = None,
    width: Width = None,
    activation: ActivationName = None,
    epochs: Epochs = 20,
    batch: Batch = 16,
    photo_side: PhotoSide = None,
    crop: Crop = 256,
    photo_mm_per_px: Scale = None,
    credit: Credit = "",
    clean_labels: CleanLabels = False,
    *,
    run: RunOptions,
) -> None:
    """Train a model that gives each piece a box and a material.

    The network is FE-YOLO. With --activation silu it is that network as published.

    Example: pickline train detector my-plant --init detector --photo-mm-per-px 0.5
    """
    options = TrainingOptions(
        data=data,
        init=init,
        epochs=epochs,
        batch=batch,
        photo_side=photo_side,
        crop=crop,
        photo_mm_per_px=photo_mm_per_px,
        credit=credit,
        clean_labels=clean_labels,
    )
    _train(NetworkChoice("detect", width=width, activation=activation), options, out, run)


@train.command()
@grouped
def segmenter(
    data: Data,
    out: Out = Path("runs/segmenter"),
    init: Init = None,
    network: Annotated[str | None, typer.Option(help="Any segmenter of `compare`. Default: light-segmenter.")] = None,
    width: Width = None,
    activation: ActivationName = None,
    loss: Annotated[Loss, typer.Option(help="How the loss makes up for rare classes.")] = "focal",
    any_light: Annotated[bool, typer.Option("--any-light", help="For light that changes widely, as outdoors.")] = False,
    epochs: Epochs = 40,
    batch: Batch = 16,
    photo_side: PhotoSide = None,
    crop: Crop = 160,
    photo_mm_per_px: Scale = None,
    credit: Credit = "",
    clean_labels: CleanLabels = False,
    *,
    run: RunOptions,
) -> None:
    """Train a model that gives each pixel a material.

    The labels must be polygons or mask images. It learns fastest with a trained detector as --init.

    Example: pickline train segmenter my-plant --init runs/detector
    """
    options = TrainingOptions(
        data=data,
        init=init,
        loss=loss,
        any_light=any_light,
        epochs=epochs,
        batch=batch,
        photo_side=photo_side,
        crop=crop,
        photo_mm_per_px=photo_mm_per_px,
        credit=credit,
        clean_labels=clean_labels,
    )
    _train(NetworkChoice("segment", network, width, activation), options, out, run)


@train.command()
@grouped
def instances(
    data: Data,
    out: Out = Path("runs/instances"),
    init: Init = None,
    network: Annotated[
        str | None, typer.Option(help="fe-yolo-masks, the default, or the baselines mask-rcnn and pointrend.")
    ] = None,
    width: Width = None,
    epochs: Epochs = 20,
    batch: FittedBatch = None,
    zoom: Annotated[float, typer.Option(min=0.05, max=4, help="Resizes the photos, in training and in use.")] = 1,
    crop: FittedCrop = None,
    credit: Credit = "",
    *,
    run: RunOptions,
) -> None:
    """Train a model that gives each machine or piece its own mask.

    The labels must be polygons. It learns at the photos' full resolution, unless you give --zoom.

    Example: pickline train instances aidcon
    """
    options = TrainingOptions(data=data, init=init, epochs=epochs, batch=batch, zoom=zoom, crop=crop, credit=credit)
    _train(NetworkChoice("instances", network, width), options, out, run)


@train.command()
@grouped
def classifier(
    data: Annotated[
        Path,
        typer.Argument(
            help="A folder for each material, photos with labelled pieces, or a file from `pickline teach`.",
            resolve_path=True,
        ),
    ],
    out: Out = Path("runs/classifier"),
    init: Init = None,
    network: Annotated[
        str | None,
        typer.Option(
            help="rwnet-18, -34, -50, -101, -152 or a timm name. Default: rwnet-18, or MobileNetV4 to distil."
        ),
    ] = None,
    distil: Annotated[bool, typer.Option("--distil", help="Learn from DINOv2 too. Downloads 88 MB.")] = False,
    side: Annotated[
        int | None, typer.Option(min=32, max=1024, help="The side of the square input, in pixels. Default: 224.")
    ] = None,
    epochs: Annotated[
        int | None, typer.Option(min=1, help="How long to train. Default: 10, or 25 with --distil.")
    ] = None,
    batch: Batch = 32,
    credit: Credit = "",
    *,
    run: RunOptions,
) -> None:
    """Train a model that names one piece, or a whole picture.

    The network is RWNet, as published. With --distil it is a small and fast one.

    Example: pickline train classifier trashnet --distil
    """
    options = TrainingOptions(data=data, init=init, epochs=epochs or 10, scenes=1, batch=batch, credit=credit)
    if distil:
        options = replace(options, distil=True, epochs=epochs or 25, scenes=4)
    if distil and not (network or init):
        network = DISTILLED_BACKBONE
    _train(NetworkChoice("classify", network, side=side), options, out, run)


@grouped
def prune(
    init: Annotated[str, typer.Argument(metavar="MODEL", help="A run's folder, its weights, or a shipped model.")],
    data: Annotated[Path, typer.Option(help="The photos that it was trained on.", resolve_path=True)],
    gflops: Annotated[
        float | None, typer.Option(min=0.01, help="Prune to this many GFLOPs, for a picture of 640x640.")
    ] = None,
    latency_ms: Annotated[
        float | None,
        typer.Option(min=0.01, help="Prune until a picture of 384x320 takes this long on this machine, in INT8."),
    ] = None,
    out: Out = Path("runs/pruned"),
    epochs: Epochs = 60,
    batch: Batch = 16,
    crop: Crop = 256,
    clean_labels: CleanLabels = False,
    *,
    run: RunOptions,
) -> None:
    """Make a detector smaller and faster.

    It removes channels until the detector meets --gflops or --latency-ms, and then trains it again.

    Example: pickline prune runs/detector --data my-plant --latency-ms 3
    """
    if not (gflops or latency_ms):
        raise PicklineError("There is no budget to prune to. Give --gflops or --latency-ms.")
    options = TrainingOptions(
        data=data,
        init=init,
        gflops=gflops,
        latency_ms=latency_ms,
        epochs=epochs,
        batch=batch,
        crop=crop,
        clean_labels=clean_labels,
    )
    _train(NetworkChoice("detect"), options, out, run)


def _train(network: NetworkChoice, options: TrainingOptions, out: Path, run: RunOptions) -> None:
    with progress_on_stderr():
        from pickline_train.training.run import train

        weights, card = train(network, replace(options, seed=run.seed), out, Compute(run.device, run.threads))
    print_model(weights, card, run.as_json)
