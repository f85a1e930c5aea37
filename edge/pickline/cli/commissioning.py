"""Commands that fit a line to its plant."""

from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from pickline.cli.common import AsJson, SourceOverride, counted, print_json, print_rows, progress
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


def calibrate(
    config: Annotated[Path | None, typer.Argument(help="The line's TOML file, which is rewritten.")] = None,
    sheet: Annotated[Path | None, typer.Option(help="Only write the sheet to print, as this PDF file.")] = None,
    paper: Annotated[Literal["a3", "a4", "letter"], typer.Option(help="For --sheet.")] = "a4",
    a_to_b_mm: Annotated[float | None, typer.Option(min=50, max=2000, help="As measured, if the print is off.")] = None,
    source: SourceOverride = None,
    seconds: Annotated[float, typer.Option(min=1, max=600, help="For how long to watch a live camera.")] = 45,
    picker: Annotated[list[str] | None, typer.Option(help="Also find this arm's own frame, by three touches.")] = None,
    as_json: AsJson = False,
) -> None:
    """Measure the window, the lens, the encoder and the camera's height and delay, from a printed sheet.

    Example: pickline calibrate --sheet sheet.pdf && pickline calibrate line.toml --picker arm1
    """
    from pickline.calibration import session
    from pickline.calibration.sheet import Sheet
    from pickline.config.effective import effective_config
    from pickline.config.file import rewrite_config
    from pickline.config.operator_state import is_running
    from pickline.files import write_whole

    if bool(config) == bool(sheet) or (sheet and sheet.suffix.lower() != ".pdf"):
        raise PicklineError("Give either a config, or --sheet with a name that ends in .pdf.")
    if sheet:
        write_whole(sheet, Sheet(paper).pdf())
        return
    assert config
    line = effective_config(config, source)
    if is_running(line.state_dir):
        raise PicklineError(f"{line.name} is running, and its pickers could move. Stop it first.")
    changes, errors = session.calibrate(
        line, a_to_b_mm, seconds, picker or [], lambda text: typer.prompt(text, err=True)
    )
    rewrite_config(config, changes)
    values = {".".join(map(str, key)): value for key, value in changes.items()}
    if as_json:
        print_json({"values": values, "errors_mm": errors})
    else:
        shown = {key: "removed: it was of the old window" if new is None else new for key, new in values.items()}
        print_rows([*shown.items(), *((f"error, {name}", f"{mm} mm") for name, mm in errors.items())])
        print("The pickers' places count from the window's upstream edge, so check them.")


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
