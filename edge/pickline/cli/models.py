"""Commands that use a model on photos."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from pickline.cli.common import AsJson, ModelName, Runtime, Threads, print_json, print_rows, progress
from pickline.errors import PicklineError

if TYPE_CHECKING:
    from pickline.vision.card import Accuracy


def predict(
    images: Annotated[list[Path], typer.Argument(help="Photos, or folders of them.")],
    model: ModelName = "detector",
    runtime: Runtime = None,
    threads: Threads = None,
    min_score: Annotated[float | None, typer.Option(min=0, max=1, help="In place of the model's threshold.")] = None,
    as_json: AsJson = False,
) -> None:
    """Find the pieces in photos. Boxes are x0, y0, x1, y1 in the upright photo's pixels.

    Example: pickline predict belt.jpg --json
    """
    from pickline.photos import photos_in, read_photo
    from pickline.vision.detector import Detector
    from pickline.vision.model import Model

    detector, failed = Detector(Model.load(model), runtime, threads), False
    for path in [photo for given in images for photo in photos_in(given)]:
        try:
            found = detector.detect_photo(read_photo(path), min_score)
        except PicklineError as error:
            print(error, file=sys.stderr)
            failed = True
            continue
        for index, score, box in zip(found.materials, found.best_scores.tolist(), found.boxes.tolist(), strict=True):
            material, box = detector.card.materials[index], [round(side, 1) for side in box]
            if as_json:
                print_json({"image": str(path), "material": material, "score": round(score, 3), "box": box})
            else:
                print(f"{path}  {material}  {score:.2f}  {box}")
    raise typer.Exit(int(failed))


def evaluate(
    data: Annotated[Path, typer.Argument(help="Labelled photos: COCO, YOLO, VOC or LabelMe.")],
    model: ModelName = "detector",
    split: Annotated[Literal["train", "valid", "test"], typer.Option(help="Where DATA has splits.")] = "valid",
    runtime: Runtime = None,
    threads: Threads = None,
    as_json: AsJson = False,
) -> None:
    """Measure a model on labelled photos.

    Example: pickline evaluate my-plant --model my-plant.onnx
    """
    from pickline.datasets.evaluate import evaluate as measure
    from pickline.datasets.read import read_dataset
    from pickline.vision.detector import Detector
    from pickline.vision.model import Model

    detector = Detector(Model.load(model), runtime, threads)
    dataset = read_dataset(data, split)
    accuracy = measure(detector.detect_photo, detector.card, dataset, lambda photos: progress(photos, "Measuring"))
    if as_json:
        print_json({"model": model, "runtime": detector.runtime, **accuracy.model_dump()})
    else:
        print_rows([("model", f"{model} on {detector.runtime}"), *accuracy_rows(accuracy, detector.card.min_score)])


def accuracy_rows(accuracy: "Accuracy", min_score: float) -> list[tuple[str, str]]:
    by_material = ", ".join(f"{name} {value:.3f}" for name, value in accuracy.map50_by_material.items())
    return [
        ("measured on", f"{accuracy.photos} photos, {accuracy.pieces} pieces"),
        ("mAP50", f"{accuracy.map50:.3f} ({by_material})"),
        ("mAP50-95", f"{accuracy.map50_95:.3f}"),
        (f"at score {min_score:g}", f"precision {accuracy.precision:.3f}, recall {accuracy.recall:.3f}"),
    ]
