"""`pickline export`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from pickline.cli.common import AsJson
from pickline.errors import PicklineError
from pickline_train.cli.common import print_model, progress_on_stderr


def export(
    source: Annotated[Path, typer.Argument(help="A run's folder, its weights, a shipped model, or float ONNX.")],
    out: Annotated[Path, typer.Option(help="The ONNX file to write.")],
    data: Annotated[Path | None, typer.Option(help="Its training photos, or ones like them. INT8 needs them.")] = None,
    target: Annotated[Literal["cpu", "tensorrt"], typer.Option(help="What will run the file.")] = "cpu",
    precision: Annotated[
        Literal["int8", "fp16", "fp32"] | None, typer.Option(help="Default: int8 for cpu, and fp16 for tensorrt.")
    ] = None,
    candidates: Annotated[
        int,
        typer.Option(
            min=16, max=3840, help="The most boxes that a detector for TensorRT returns. Each piece takes about ten."
        ),
    ] = 1024,
    as_json: AsJson = False,
) -> None:
    """Write the ONNX file that a line runs.

    It measures the new file first, and writes nothing if the file has lost over 1 point of accuracy.

    Example: pickline export runs/detector --data my-plant --out my-plant.onnx
    """
    if out.resolve() == source.resolve() or out.suffix.lower() != ".onnx":
        raise PicklineError(f"--out is {out}. Give a name that ends in .onnx, and is not the source's.")
    with progress_on_stderr():
        from pickline_export.export import Form, export_onnx

        form = Form(target, precision, candidates)
        if source.suffix.lower() == ".onnx":
            card = export_onnx(source, data, out, form)
        else:
            from pickline_train.compression.exporting import export_weights  # only this needs torch

            card = export_weights(source, data, out, form)
    print_model(out, card, as_json)
