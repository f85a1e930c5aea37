"""Options and output that the training commands share."""

import contextlib
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pickline.cli.common import print_json
from pickline.cli.models import print_accuracy

if TYPE_CHECKING:
    from pickline.vision.card import Card


def _multiple_of_32(side: int | None) -> int | None:
    if side and side % 32:
        raise typer.BadParameter(f"{side} is not a multiple of 32.")
    return side


Data = Annotated[
    Path, typer.Argument(help="Labelled photos: COCO, YOLO, VOC, LabelMe, VIA or mask images.", resolve_path=True)
]
Crop = Annotated[
    int, typer.Option(min=64, max=2048, callback=_multiple_of_32, help="The side of a training scene, in pixels.")
]
FittedCrop = Annotated[
    int | None,
    typer.Option(
        min=64,
        max=2048,
        callback=_multiple_of_32,
        help="The side of a training scene, in pixels. Default: 256, or more for long instances.",
    ),
]
FittedBatch = Annotated[
    int | None, typer.Option(min=2, max=1024, help="Scenes in one step. Default: 16, or fewer if they are large.")
]
Device = Annotated[str | None, typer.Option(help="cpu, or GPUs such as 0,1. Default: all GPUs, else cpu.")]


def progress_on_stderr() -> contextlib.AbstractContextManager[object]:
    """Ultralytics prints its progress to standard output, which is kept for results."""
    return contextlib.redirect_stdout(sys.stderr)


def print_model(path: Path, card: "Card", as_json: bool) -> None:
    if as_json:
        print_json({"file": str(path), **card.model_dump()})
        return
    print(f"{path}: {card.network}, {card.precision}")
    if card.held_out:
        print("On the held-out training photos:")
        print_accuracy(card.held_out, card.min_score)
