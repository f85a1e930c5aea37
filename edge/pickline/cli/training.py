"""Commands that make a model. They need the `train` extra."""

import contextlib
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from pickline.cli.common import AsJson, Threads, print_json, print_rows, size_from
from pickline.cli.models import print_accuracy
from pickline.errors import PicklineError

if TYPE_CHECKING:
    from pickline.vision.card import Card


def _crop(side: int | None) -> int | None:
    if side and side % 32:
        raise typer.BadParameter(f"{side} is no multiple of 32.")
    return side


_DATA = "Labelled photos: COCO, YOLO, VOC, LabelMe or mask images."
Data = Annotated[Path, typer.Argument(help=_DATA, resolve_path=True)]
Out = Annotated[Path, typer.Option(help="The run's folder. Run the same command again to resume.")]
Init = Annotated[str | None, typer.Option(help="Start from a run's folder, its weights, or a shipped model.")]
Width = Annotated[float | None, typer.Option(min=0.25, max=4, help="Channels, as a share of YOLOv8n's. Default: 1.")]
Activation = Annotated[Literal["relu", "silu"] | None, typer.Option(help="Default: relu, which is faster in INT8.")]
Epochs = Annotated[int, typer.Option(min=1, help="An epoch is 8 scenes for each photo.")]
Batch = Annotated[int, typer.Option(min=2, max=1024)]
FittedBatch = Annotated[int | None, typer.Option(min=2, max=1024, help="Default: 16, or fewer of large scenes.")]
PhotoSide = Annotated[
    int | None, typer.Option(min=64, max=4096, help="A photo's long side, as the model sees it. Default: 608.")
]
Crop = Annotated[int, typer.Option(min=64, max=2048, callback=_crop, help="The side of a training scene.")]
FittedCrop = Annotated[
    int | None,
    typer.Option(min=64, max=2048, callback=_crop, help="A scene's side. Default: 256, or more for long instances."),
]
Scale = Annotated[float | None, typer.Option(min=0.01, max=100, help="The photos' scale on the belt, if you know it.")]
Credit = Annotated[str, typer.Option(help="Licence and authors of the photos, kept in the model.")]
CleanLabels = Annotated[
    bool, typer.Option("--clean-labels", help="Let DINOv2 rename pieces that it is sure are wrong. Downloads 88 MB.")
]
Device = Annotated[str | None, typer.Option(help="cpu, or GPUs such as 0,1. Default: all GPUs, else cpu.")]
Seed = Annotated[int, typer.Option(min=0, max=2**31)]

train = typer.Typer(help="Train a model on labelled photos.", no_args_is_help=True, rich_markup_mode=None)


@train.command()
def detector(
    data: Data,
    out: Out = Path("runs/detector"),
    init: Init = None,
    width: Width = None,
    activation: Activation = None,
    epochs: Epochs = 20,
    batch: Batch = 16,
    photo_side: PhotoSide = None,
    crop: Crop = 256,
    photo_mm_per_px: Scale = None,
    credit: Credit = "",
    clean_labels: CleanLabels = False,
    device: Device = None,
    threads: Threads = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Train FE-YOLO. With --activation silu it is the network as published.

    Example: pickline train detector my-plant --init detector --photo-mm-per-px 0.5
    """
    _train("detect", **locals())


@train.command()
def segmenter(
    data: Data,
    out: Out = Path("runs/segmenter"),
    init: Init = None,
    network: Annotated[str | None, typer.Option(help="Any segmenter of `compare`. Default: light-segmenter.")] = None,
    width: Width = None,
    activation: Activation = None,
    loss: Annotated[Literal["focal", "weighted"], typer.Option(help="How rare classes get their due.")] = "focal",
    any_light: Annotated[bool, typer.Option("--any-light", help="For light that changes widely, as outdoors.")] = False,
    epochs: Epochs = 40,
    batch: Batch = 16,
    photo_side: PhotoSide = None,
    crop: Crop = 160,
    photo_mm_per_px: Scale = None,
    credit: Credit = "",
    clean_labels: CleanLabels = False,
    device: Device = None,
    threads: Threads = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Train the light segmenter, from polygons or mask images. It learns fastest from a detector's weights.

    Example: pickline train segmenter my-plant --init runs/detector
    """
    _train("segment", **locals())


@train.command()
def instances(
    data: Data,
    out: Out = Path("runs/instances"),
    init: Init = None,
    network: Annotated[str | None, typer.Option(help="fe-yolo-masks, the default, or the baseline mask-rcnn.")] = None,
    width: Width = None,
    epochs: Epochs = 20,
    batch: FittedBatch = None,
    zoom: Annotated[float, typer.Option(min=0.05, max=4, help="Resizes the photos, in training and in use.")] = 1,
    crop: FittedCrop = None,
    credit: Credit = "",
    device: Device = None,
    threads: Threads = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Train a model that gives each machine or piece a mask, from polygons, at the photos' full resolution.

    Example: pickline train instances aidcon
    """
    _train("instances", **locals())


@train.command()
def classifier(
    data: Annotated[
        Path, typer.Argument(help="A folder for each material, or photos with labelled pieces.", resolve_path=True)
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
    side: Annotated[int | None, typer.Option(min=32, max=1024, help="Of the square input. Default: 224.")] = None,
    epochs: Annotated[
        int | None, typer.Option(min=1, help="Default: 10, of one view of each piece; to distil, 25, of four.")
    ] = None,
    batch: Batch = 32,
    credit: Credit = "",
    device: Device = None,
    threads: Threads = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Train a classifier with calibrated scores: RWNet as published, or with --distil a small and fast one.

    Example: pickline train classifier trashnet --distil
    """
    network = network or ("mobilenetv4_conv_small.e2400_r224_in1k" if distil and not init else None)
    epochs, scenes = (epochs or 25, 4) if distil else (epochs or 10, 1)
    _train("classify", **locals())


def prune(
    init: Annotated[str, typer.Argument(metavar="MODEL", help="A run's folder, its weights, or a shipped model.")],
    data: Annotated[Path, typer.Option(help="The photos that it was trained on.", resolve_path=True)],
    gflops: Annotated[float | None, typer.Option(min=0.01, help="A budget, for a 640x640 picture.")] = None,
    latency_ms: Annotated[float | None, typer.Option(min=0.01, help="A budget here, in INT8 at 384x320.")] = None,
    out: Out = Path("runs/pruned"),
    epochs: Epochs = 60,
    batch: Batch = 16,
    crop: Crop = 256,
    clean_labels: CleanLabels = False,
    device: Device = None,
    threads: Threads = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Prune a detector's channels to a budget, then train it back, with the unpruned one as its teacher.

    Example: pickline prune runs/detector --data my-plant --latency-ms 3
    """
    if not (gflops or latency_ms):
        raise PicklineError("There is no budget to prune to. Give --gflops or --latency-ms.")
    _train("detect", **locals())


def export(
    source: Annotated[Path, typer.Argument(help="A run's folder, its weights, a shipped model, or float ONNX.")],
    out: Annotated[Path, typer.Option(help="The ONNX file to write.")],
    data: Annotated[Path | None, typer.Option(help="Its training photos, or ones like them. INT8 needs them.")] = None,
    target: Literal["cpu", "tensorrt"] = "cpu",
    precision: Annotated[
        Literal["int8", "fp16", "fp32"] | None, typer.Option(help="Default: int8 for cpu, and fp16 for tensorrt.")
    ] = None,
    candidates: Annotated[
        int, typer.Option(min=16, max=3840, help="Boxes that a detector for TensorRT returns: about ten for a piece.")
    ] = 1024,
    as_json: AsJson = False,
) -> None:
    """Write one self-describing ONNX file, or refuse if that would lose accuracy.

    Example: pickline export runs/detector --data my-plant --out my-plant.onnx
    """
    if out.resolve() == source.resolve() or out.suffix.lower() != ".onnx":
        raise PicklineError(f"--out is {out}. Give a name that ends in .onnx, and is not the source's.")
    name = "export_onnx" if source.suffix.lower() == ".onnx" else "export_weights"
    _print_model(
        out, call_extra(name, source, data, out, target=target, precision=precision, candidates=candidates), as_json
    )


def compare(
    data: Data,
    models: Annotated[list[str], typer.Argument(help="Networks to train, such as fe-yolo, or models to load.")],
    out: Annotated[Path, typer.Option(help="The folder for the runs, the table and the plot.")] = Path("runs/compare"),
    epochs: Annotated[int, typer.Option(min=0, help="With 0, networks are only sized and timed.")] = 80,
    scenes: Annotated[int, typer.Option(min=1, max=1000, help="For each photo, in one epoch.")] = 8,
    batch: FittedBatch = None,
    groups: Annotated[Path | None, typer.Option(help="A table with a column `photo`, to measure robustness.")] = None,
    group_by: Annotated[str, typer.Option(help="Its column that gives each test photo's group.")] = "group",
    also: Annotated[
        list[Path] | None,
        typer.Option(help="Another split of the photos, such as a random one, to show beside DATA.", resolve_path=True),
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, max=10, help="Runs of each network, to show the noise.")] = 1,
    width: Annotated[float, typer.Option(min=0.25, max=4, help="Of YOLOv8n and its variants.")] = 1,
    activation: Literal["relu", "silu"] = "silu",
    photo_side: Annotated[int, typer.Option(min=64, max=4096)] = 608,
    crop: FittedCrop = None,
    size: Annotated[str, typer.Option(help="The input at which to time them.")] = "384x320",
    device: Device = None,
    threads: Threads = None,
    as_json: AsJson = False,
) -> None:
    """Train or load several models under one recipe, and compare accuracy, latency, size and robustness.

    Example: pickline compare my-plant yolov8n e-yolo f-yolo fe-yolo detector
    """
    recipe = {"epochs": epochs, "scenes": scenes, "photo_side": photo_side}
    recipe |= {name: given for name, given in (("crop", crop), ("batch", batch)) if given}
    options = {"width": width, "activation": activation}
    how = options, seeds, size_from(size), (groups, group_by) if groups else None
    rows, table = [], list[list[str]]()
    for number, split in enumerate([data, *(also or ())]):
        folder = out / f"also-{number}" if number else out
        own, lines = call_extra("compare", models, recipe | {"data": split}, *how, folder, device, threads)
        rows += [row | {"data": str(split)} for row in own]
        table += [
            [*[split.name if line else "split"] * bool(also), *lines[line]] for line in range(bool(table), len(lines))
        ]
    print_json(rows) if as_json else print_rows(table)
    for row in () if as_json else filter(lambda row: row["recommended_for"], rows[: len(models)]):
        print(f"For {', '.join(row['recommended_for'])}: {row['model']}")


def _train(task: str, out: Path, device: str | None, threads: int | None, as_json: bool, **options: Any) -> None:
    network = {name: options.pop(name, None) for name in ("width", "activation", "side")}
    network |= {"task": task, "name": options.pop("network", None)}
    weights, card = call_extra("train", out, device, threads, network, **options)
    _print_model(weights, card, as_json)


def call_extra(name: str, *arguments: Any, **options: Any) -> Any:
    from pickline.extras import extra

    with contextlib.redirect_stdout(sys.stderr):  # Ultralytics prints its progress
        return extra(name)(*arguments, **options)


def _print_model(path: Path, card: "Card", as_json: bool) -> None:
    if as_json:
        print_json({"file": str(path), **card.model_dump()})
        return
    print(f"{path}: {card.network}, {card.precision}")
    if card.held_out:
        print("On the held-out training photos:")
        print_accuracy(card.held_out, card.min_score)
