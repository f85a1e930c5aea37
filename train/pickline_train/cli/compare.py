"""`pickline compare`."""

from pathlib import Path
from typing import Annotated

import typer

from pickline.cli.common import AsJson, Threads, print_json, print_rows, size_from
from pickline_train.cli.common import Data, Device, FittedBatch, FittedCrop, progress_on_stderr
from pickline_train.request import Activation, Compute, TrainingOptions


def compare(
    data: Data,
    models: Annotated[list[str], typer.Argument(help="Networks to train, such as fe-yolo, or models to load.")],
    out: Annotated[Path, typer.Option(help="The folder for the runs, the table and the plot.")] = Path("runs/compare"),
    epochs: Annotated[
        int, typer.Option(min=0, help="How long to train each network. With 0, they are only sized and timed.")
    ] = 80,
    scenes: Annotated[int, typer.Option(min=1, max=1000, help="Training scenes for each photo, in one epoch.")] = 8,
    batch: FittedBatch = None,
    groups: Annotated[Path | None, typer.Option(help="A table with a column `photo`, to measure robustness.")] = None,
    group_by: Annotated[str, typer.Option(help="That table's column which gives each test photo's group.")] = "group",
    also: Annotated[
        list[Path] | None,
        typer.Option(help="Another split of the photos, such as a random one, to show beside DATA.", resolve_path=True),
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, max=10, help="Runs of each network, to show the noise.")] = 1,
    width: Annotated[
        float, typer.Option(min=0.25, max=4, help="The width of YOLOv8n's variants, as a multiple of the usual.")
    ] = 1,
    activation: Annotated[Activation, typer.Option(help="The activation of YOLOv8n's variants.")] = "silu",
    photo_side: Annotated[int, typer.Option(min=64, max=4096, help="A photo's long side, as networks see it.")] = 608,
    crop: FittedCrop = None,
    size: Annotated[str, typer.Option(help="The size of the picture on which the models are timed.")] = "384x320",
    device: Device = None,
    threads: Threads = None,
    as_json: AsJson = False,
) -> None:
    """Train or load several models under one recipe, and compare accuracy, latency, size and robustness.

    Example: pickline compare my-plant yolov8n e-yolo f-yolo fe-yolo detector
    """
    timed_at = size_from(size)
    with progress_on_stderr():
        from pickline_train.comparison.compare import ComparisonRequest, compare_splits
        from pickline_train.comparison.ranking import table

        comparison = ComparisonRequest(
            models=models,
            training=TrainingOptions(
                data=data, epochs=epochs, scenes=scenes, batch=batch, photo_side=photo_side, crop=crop
            ),
            width=width,
            activation=activation,
            seeds=seeds,
            size=timed_at,
            groups=groups,
            group_by=group_by,
            compute=Compute(device, threads),
        )
        rows = compare_splits(comparison, also or [], out)
    if as_json:
        print_json(rows)
        return
    print_rows(table(rows))
    for row in rows:
        if row["recommended_for"] and row["data"] == str(data):
            print(f"For {', '.join(row['recommended_for'])}: {row['model']}")
