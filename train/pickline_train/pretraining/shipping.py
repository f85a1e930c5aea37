"""Exports a pretrained model in each form that is shipped."""

from pathlib import Path

import torch

from pickline_export.export import Form, export
from pickline_train.compression.exporting import graph_of
from pickline_train.pretraining.close_up_batches import CloseUpBatches
from pickline_train.pretraining.scene_batches import SceneBatches
from pickline_train.pretraining.sources import Sources
from pickline_train.pretraining.specimens import specimens_of
from pickline_train.weights import Weights

CALIBRATION_PICTURES = 192


def ship_weights(init: Path, name: str, models: Path) -> Path:
    """Writes the float weights of a naming network. They are in FP16, as they are the largest of the shipped files."""
    weights = Weights.load(init)
    weights.network.half()
    path = models / f"{name}.safetensors"
    weights.save(path)
    return path


def ship(sources: Sources, init: Path, name: str, models: Path) -> None:
    """INT8 is calibrated on composed pictures, since one plant's photos lack the brightness and colours of others."""
    weights = Weights.load(init)
    embeds = weights.card.task == "embed"
    if embeds:
        weights = Weights.load(ship_weights(init, name, models))
    torch.manual_seed(0)
    batches = (
        CloseUpBatches(sources.library, specimens_of(sources, CALIBRATION_PICTURES), CALIBRATION_PICTURES)
        if embeds
        else SceneBatches(sources, CALIBRATION_PICTURES)
    )
    pictures = list(next(iter(batches))["pixels"].numpy())
    forms = {f"{name}.onnx": Form(), f"tensorrt/{name}-fp16.onnx": Form("tensorrt", "fp16")}
    if not embeds:
        forms[f"tensorrt/{name}-int8.onnx"] = Form("tensorrt", "int8")
        weights.save(models / f"{name}.safetensors")
    for file, form in forms.items():
        export(graph_of(weights), weights, sources.belt_folder, models / file, form, pictures)
