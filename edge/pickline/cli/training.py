"""Commands that make a model. They need the `train` extra."""

import contextlib
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from pickline.cli.common import AsJson, Threads, print_json, print_rows
from pickline.cli.models import accuracy_rows
from pickline.errors import PicklineError

if TYPE_CHECKING:
    from pickline.vision.card import Card

train = typer.Typer(help="Train a model on labelled photos.", no_args_is_help=True, rich_markup_mode=None)


@train.command()
def detector(
    data: Annotated[Path, typer.Argument(help="Labelled photos: COCO, YOLO, VOC or LabelMe.")],
    out: Annotated[Path, typer.Option(help="The run's folder. Run the same command again to resume.")] = Path(
        "runs/detector"
    ),
    width: Annotated[float, typer.Option(min=0.25, max=4, help="Channels, as a share of YOLOv8n's.")] = 0.5,
    activation: Literal["relu", "silu"] = "relu",
    epochs: Annotated[int, typer.Option(min=1, help="An epoch is 8 scenes for each photo.")] = 80,
    batch: Annotated[int, typer.Option(min=2, max=1024)] = 16,
    photo_side: Annotated[int, typer.Option(min=64, max=4096, help="A photo's long side, as the model sees it.")] = 608,
    crop: Annotated[int, typer.Option(min=64, max=2048, help="Side of a training scene, a multiple of 32.")] = 256,
    photo_mm_per_px: Annotated[
        float | None,
        typer.Option(min=0.01, max=100, help="The photos' scale on the belt. Give it if you know it."),
    ] = None,
    credit: Annotated[str, typer.Option(help="Licence and authors of the photos, kept in the model.")] = "",
    device: Annotated[str | None, typer.Option(help="cpu, or GPUs such as 0,1. Default: all GPUs, else cpu.")] = None,
    threads: Threads = None,
    seed: Annotated[int, typer.Option(min=0, max=2**31)] = 0,
    as_json: AsJson = False,
) -> None:
    """Train FE-YOLO. With --width 1 --activation silu it is the network as published.

    Example: pickline train detector my-plant --photo-mm-per-px 0.5
    """
    from pickline.extras import extra

    if crop % 32:
        raise PicklineError(f"--crop is {crop}. Give a multiple of 32, such as {round(crop / 32) * 32}.")
    with contextlib.redirect_stdout(sys.stderr):  # Ultralytics prints its progress
        weights, card = extra("train_detector")(
            out,
            device,
            threads,
            data=data.resolve(),
            architecture={"width": width, "activation": activation},
            epochs=epochs,
            batch=batch,
            photo_side=photo_side,
            crop=crop,
            photo_mm_per_px=photo_mm_per_px,
            credit=credit,
            seed=seed,
        )
    _print_model(weights, card, as_json)


def export(
    source: Annotated[Path, typer.Argument(help="A training run's folder, its weights, or a float ONNX file.")],
    data: Annotated[Path, typer.Option(help="The photos that it was trained on.")],
    out: Annotated[Path, typer.Option(help="The ONNX file to write.")],
    precision: Literal["int8", "fp32"] = "int8",
    as_json: AsJson = False,
) -> None:
    """Write one self-describing ONNX file, or refuse if that would lose accuracy.

    Example: pickline export runs/detector --data my-plant --out my-plant.onnx
    """
    from pickline.extras import extra

    if out.resolve() == source.resolve():
        raise PicklineError(f"--out is {out}, the model being exported. Give another name.")
    with contextlib.redirect_stdout(sys.stderr):
        card = extra("export_onnx" if source.suffix.lower() == ".onnx" else "export_weights")(
            source, data, precision, out
        )
    _print_model(out, card, as_json)


def _print_model(path: Path, card: "Card", as_json: bool) -> None:
    if as_json:
        print_json({"file": str(path), **card.model_dump()})
    else:
        measured = accuracy_rows(card.held_out, card.min_score) if card.held_out else []
        print_rows([("file", str(path)), ("network", f"{card.network}, {card.precision}"), *measured])
