"""The command that teaches a line its plant's materials."""

from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pickline.cli.common import AsJson, counted, print_json, progress
from pickline.errors import PicklineError

if TYPE_CHECKING:
    from pickline.config.schema import Config
    from pickline.vision.examples import TaughtPiece

_UPGRADE_STEPS = {
    "also": "Run `pickline teach` once for each material.",
    "keep": "Leave it out: the shipped materials stay known. To add those photos too, use --labelled.",
    "init": "Leave it out. To fine-tune a detector, use `pickline train detector --init`.",
    "out": "Leave it out, or name the file of examples with --examples. No `pickline model` is needed afterwards.",
}


def _refuse_fine_tuning(option: typer.CallbackParam, value: str | None) -> None:
    if value is not None:
        step = _UPGRADE_STEPS.get(str(option.name), "Leave it out.")
        raise PicklineError(f"--{option.name} no longer applies: teach adds examples, and trains nothing.\n{step}")


FineTuningOption = Annotated[str | None, typer.Option(hidden=True, callback=_refuse_fine_tuning)]


def teach(
    material: Annotated[str | None, typer.Argument(help="What the batch is of, as recipes are to name it.")] = None,
    line: Annotated[
        Path | None, typer.Option(help="A line's TOML file: its camera, its window and its own examples.")
    ] = None,
    source: Annotated[
        str | None, typer.Option(help="A video or a camera that shows the batch, or a folder of unrelated photos.")
    ] = None,
    labelled: Annotated[
        Path | None, typer.Option(metavar="DATASET", help="Labelled photos, in place of a material and a batch.")
    ] = None,
    per_material: Annotated[
        int | None, typer.Option(min=1, help="Take only so many of the dataset's pieces of each material.")
    ] = None,
    examples: Annotated[
        Path | None, typer.Option(help="The file to add to. Default: the line's own, or else examples.sqlite.")
    ] = None,
    seconds: Annotated[float, typer.Option(min=1, max=3600, help="For how long to watch a live camera.")] = 120,
    as_json: AsJson = False,
    also: FineTuningOption = None,
    keep: FineTuningOption = None,
    init: FineTuningOption = None,
    out: FineTuningOption = None,
    steps: FineTuningOption = None,
    target: FineTuningOption = None,
    device: FineTuningOption = None,
    threads: FineTuningOption = None,
) -> None:
    """Teach a material, by adding examples of it from a batch or from labelled photos. Nothing is trained.

    Example: pickline teach wood --line line.toml
    """
    from pickline.config.effective import EXAMPLES_FILE
    from pickline.teaching import teach as teaching

    if labelled and (material is not None or source):
        raise PicklineError("--labelled takes the materials from the labels. Leave out MATERIAL and --source.")
    if not labelled and (material is None or not (line or source)):
        raise PicklineError(
            "Give a material with --line or --source, as in `pickline teach wood --source wood.mp4`, "
            "or give --labelled DATASET."
        )
    if per_material and not labelled:
        raise PicklineError("--per-material draws from labelled photos. Leave it out, or give --labelled DATASET.")
    config = teaching.line_to_teach(line, source) if line else None
    file = examples or Path(str(config.model.examples) if config else EXAMPLES_FILE)
    pieces = _labelled(labelled, per_material) if labelled else _batch(str(material), config, source, seconds)
    taught = teaching.teach(pieces, file, config)
    if as_json:
        print_json(asdict(taught))
        return
    print(f"Pieces seen: {counted(taught.pieces)}. Check them on {taught.sheet}.")
    print(f"{taught.examples} has {taught.added} new examples, and now holds {counted(taught.totals)}.")
    if config and not examples:
        print(f"{config.name} uses them from its next start.")
    else:
        print("To use them, give that file as --examples, or as model.examples in a line's config.")


def _labelled(dataset: Path, per_material: int | None) -> Iterable["TaughtPiece"]:
    from pickline.datasets.formats.read import read_dataset
    from pickline.teaching.from_photos import labelled_pieces

    photos = read_dataset(dataset, "train")
    return labelled_pieces(photos, per_material, progress=lambda some: progress(some, "Cutting the pieces out"))


def _batch(material: str, line: "Config | None", source: str | None, seconds: float) -> Iterable["TaughtPiece"]:
    from pickline.photos import photos_in
    from pickline.teaching.from_line import pieces_on_any_belt, pieces_on_the_belt
    from pickline.teaching.from_photos import detected_pieces
    from pickline.teaching.teach import detector_for, holds_photos, require_free_camera
    from pickline.vision.examples import material_name

    material = material_name(material)
    if source and holds_photos(source):
        return detected_pieces(material, progress(photos_in(Path(source)), "Finding pieces"), detector_for(line))
    if not line:
        return progress(pieces_on_any_belt(material, str(source), seconds), "Watching the batch")
    require_free_camera(line)
    return progress(pieces_on_the_belt(material, line, seconds), "Watching the batch")
