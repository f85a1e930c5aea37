"""Commands that use a model on photos."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from pickline.cli.common import (
    AsJson,
    EmbedderName,
    ExamplesFile,
    ModelName,
    Runtime,
    Threads,
    print_json,
    print_rows,
    progress,
)
from pickline.errors import PicklineError

if TYPE_CHECKING:
    from pickline.datasets.metrics.found import Found
    from pickline.vision.accuracy import Accuracy, BoxAccuracy, NamingAccuracy
    from pickline.vision.naming import Namer
    from pickline.vision.runner import Runner


def predict(
    images: Annotated[list[Path], typer.Argument(help="Photos, or folders of them.")],
    model: ModelName = "detector",
    examples: ExamplesFile = None,
    embedder: EmbedderName = None,
    runtime: Runtime = None,
    threads: Threads = None,
    min_score: Annotated[
        float | None, typer.Option(min=0, max=1, help="The least score for a finding. Default: the model's own.")
    ] = None,
    save: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Draw the findings on copies of the photos, in this folder.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Find and name the pieces in photos, or classify each. Boxes are x0, y0, x1, y1 in the upright photo's pixels.

    Example: pickline predict belt.jpg --save drawn --json
    """
    from pickline.photos import photos_in, read_photo
    from pickline.videos import refuse_video
    from pickline.vision.annotated import annotated, save_as_new
    from pickline.vision.findings import findings_in
    from pickline.vision.runner import Runner
    from pickline.vision.runtimes.selection import model_for

    runner = Runner(model_for(model, runtime), runtime, threads)
    namer = _namer_for(runner, embedder, examples, min_score)
    paths = [photo for given in images for photo in photos_in(given)]
    if save:
        save.mkdir(parents=True, exist_ok=True)
    failed = False
    for path in paths:
        try:
            refuse_video(path, "photos")
            image = read_photo(path)
        except PicklineError as error:
            print(error, file=sys.stderr)
            failed = True
            continue
        findings = list(findings_in(image, runner, min_score, namer))
        for finding in findings:
            _print_finding(path, finding, as_json)
        if save:
            print(f"Saved {save_as_new(annotated(image, findings), save, path)}", file=sys.stderr)
    raise typer.Exit(int(failed))


def _print_finding(photo: Path, finding: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json({"image": str(photo), **finding})
    else:
        print(f"{photo}  {finding['material']}  {finding['score']:.2f}  {finding.get('box', '')}".rstrip())


def evaluate(
    data: Annotated[Path, typer.Argument(help="Photos labelled in COCO, YOLO, VOC, LabelMe, VIA, masks or folders.")],
    model: ModelName = "detector",
    examples: ExamplesFile = None,
    embedder: EmbedderName = None,
    split: Annotated[
        Literal["train", "valid", "test"],
        typer.Option(help="The split to measure on. A dataset with no splits is taken whole."),
    ] = "valid",
    report: Annotated[
        Path | None, typer.Option(help="A folder for the figures, confusion matrix, curves and worst mistakes.")
    ] = None,
    runtime: Runtime = None,
    threads: Threads = None,
    as_json: AsJson = False,
) -> None:
    """Measure a model on labelled photos.

    Example: pickline evaluate my-plant --model my-plant.onnx --report report
    """
    from pickline.datasets.formats.read import read_dataset
    from pickline.datasets.metrics.evaluate import Evaluation
    from pickline.datasets.metrics.found import measure_found
    from pickline.datasets.metrics.mistakes import pairings
    from pickline.extras import extra
    from pickline.vision.runner import Runner
    from pickline.vision.runtimes.selection import model_for

    write_report = extra("write_report") if report else None
    runner = Runner(model_for(model, runtime), runtime, threads)
    namer = _namer_for(runner, embedder, examples)
    evaluation = Evaluation.of(runner, read_dataset(data, split), lambda photos: progress(photos, "Measuring"), namer)
    accuracy = evaluation.accuracy()
    found = measure_found(pairings(evaluation)) if evaluation.scorer.finds_pieces else None
    if write_report and report:
        write_report(evaluation, runner, report)
    if as_json:
        findings = {"findings": found.model_dump()} if found else {}
        print_json({"model": model, "runtime": runner.runtime, **accuracy.model_dump(), **findings})
        return
    print(f"{model} on {runner.runtime}")
    print_accuracy(accuracy, runner.card.min_score)
    if found:
        _print_found(found)


def _namer_for(
    runner: "Runner", embedder: str | None, examples: Path | None, min_score: float | None = None
) -> "Namer | None":
    """None for a model that has its own materials. `min_score` is the model's, so only an embedder's counts here."""
    from pickline.vision.examples import load_embedder, load_namer

    if runner.card.class_agnostic:
        return load_namer(load_embedder(embedder or "embedder", runner.runtime), examples)
    if runner.card.examples and not embedder:
        return load_namer(runner, examples, min_score)
    if embedder or examples:
        option = "--embedder" if embedder else "--examples"
        raise PicklineError(
            f"{runner.model.name} names its materials itself, so {option} would change nothing.\n"
            f"Leave out {option}, or leave out --model to use the shipped detector."
        )
    return None


def _print_found(found: "Found") -> None:
    table: list[tuple[str, ...]] = [
        ("whatever the name", "pieces", "found", "of those, named right", "wrong", "unknown")
    ]
    for name, each in [*found.by_material.items(), ("all", found)]:
        shares = each.found, each.named_right, each.named_wrong, each.unknown
        table.append((name, str(each.pieces), *(f"{share:.1%}" for share in shares)))
    print()
    print_rows(table)
    print(f"Findings a label: {found.findings_per_label:.2f}")


def print_accuracy(accuracy: "Accuracy", min_score: float) -> None:
    from pickline.vision.accuracy import MaskAccuracy, NamingAccuracy

    if isinstance(accuracy, NamingAccuracy):
        _print_naming(accuracy, min_score)
    elif isinstance(accuracy, MaskAccuracy):
        rows = {**accuracy.iou_by_class, "mean": accuracy.miou}
        print_rows([(f"{accuracy.photos} photos", "IoU"), *((name, f"{iou:.3f}") for name, iou in rows.items())])
    else:
        _print_boxes(accuracy, min_score)


def _print_boxes(accuracy: "BoxAccuracy", min_score: float) -> None:
    table: list[tuple[str, ...]] = [
        (f"{accuracy.photos} photos", "pieces", *list(accuracy.figures)[:2], "precision", f"recall at {min_score:g}")
    ]
    for name, each in [*accuracy.by_material.items(), ("all", accuracy)]:
        figures = each.map50, each.map50_95, each.precision, each.recall
        table.append((name, str(each.pieces), *(f"{figure:.3f}" for figure in figures)))
    print_rows(table)


def _print_naming(accuracy: "NamingAccuracy", min_score: float) -> None:
    table: list[tuple[object, ...]] = [(f"{accuracy.photos} photos", "pieces", "precision", "recall", "F1", "AUC")]
    for name, each in accuracy.by_material.items():
        figures = each.precision, each.recall, each.f1, each.auc
        table.append((name, each.pieces, *("-" if figure is None else f"{figure:.3f}" for figure in figures)))
    print_rows(table)
    print("Accuracy {:.1%}, with a 95% interval from {:.1%} to {:.1%}".format(accuracy.accuracy, *accuracy.interval))
    print(f"Unknown, with a score under {min_score:g}: {accuracy.unknown:.1%}")
    print(f"Accuracy of the rest: {accuracy.accuracy_when_sure:.1%}")
    print(f"Calibration error: {accuracy.calibration_error:.3f}")
