"""The command that teaches a line its plant's materials."""

import shlex
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pickline.cli.common import AsJson, print_json, print_rows, progress
from pickline.errors import PicklineError

if TYPE_CHECKING:
    from pickline.teaching.confusions import Confusions
    from pickline.teaching.teach import Taught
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
    material: Annotated[
        str | None, typer.Argument(help='What the batch is of, as recipes are to name it, or "no piece".')
    ] = None,
    line: Annotated[
        Path | None, typer.Option(help="A line's TOML file: its camera, its window and its own examples.")
    ] = None,
    source: Annotated[
        str | None, typer.Option(help="A video or a camera that shows the batch, or a folder of its photos.")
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
    seed: Annotated[int, typer.Option(min=0, help="Chooses the random draw of --per-material.")] = 0,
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
    from pickline.teaching.batch import batch_pieces
    from pickline.vision.examples import taught_name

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
    if labelled:
        pieces = _labelled(labelled, per_material, seed)
    else:
        pieces = batch_pieces(taught_name(str(material)), config, source, seconds, progress)
    taught = teaching.teach(pieces, file, config)
    if as_json:
        print_json(asdict(taught))
        return
    _print_taught(taught, config.name if config and not examples else None)
    # Given the line, an undo can check that its recipes do without these examples.
    place = examples or line or file
    print(f"To take this back: pickline examples undo {shlex.quote(str(place))} {taught.change}")


def print_confusions(confusions: "Confusions") -> None:
    from pickline.vision.examples import shown_name

    rows = []
    for material, names in confusions.names.items():
        right = f"{names.get(material, 0)} of {sum(names.values())}"
        others = {name: count for name, count in names.items() if name != material}
        rows.append((shown_name(material), right, _listed(others)))
    if rows:
        print("Each taught piece, named as if it had not been taught:")
        print_rows([("material", "right", "named otherwise"), *rows])
    for each in confusions.confused:
        share = f"{each.pieces / each.checked:.0%}"
        print(f"Confused: {share} of {shown_name(each.material)} is named {shown_name(each.named)}.")
    if confusions.confused:
        print("Look for pieces under a wrong name with `pickline examples list --sheet`, and teach more of both.")
    elif rows:
        print("No two materials are confused.")
    if confusions.unchecked:
        print(f"Not checked, with only one piece: {', '.join(map(shown_name, confusions.unchecked))}.")
    elif not rows:
        print("There are no examples to check.")


def _print_taught(taught: "Taught", line_name: str | None) -> None:
    print(f"Pieces seen: {_listed(taught.pieces)}. Check them on {taught.sheet}.")
    print(f"{taught.examples} has {taught.added} new examples, and now holds {_listed(taught.totals)}.")
    if line_name:
        print(f"{line_name} uses them at once, also while it runs.")
    else:
        print("To use them, give that file as --examples, or as model.examples in a line's config.")
    print_confusions(taught.left_out)


def _listed(counts: dict[str, int]) -> str:
    from pickline.vision.examples import shown_name

    return ", ".join(f"{count} {shown_name(name)}" for name, count in sorted(counts.items()))


def _labelled(dataset: Path, per_material: int | None, seed: int) -> Iterable["TaughtPiece"]:
    from pickline.datasets.formats.read import read_dataset
    from pickline.teaching.from_photos import labelled_pieces

    photos = read_dataset(dataset, "train")
    return labelled_pieces(photos, per_material, seed, lambda some: progress(some, "Cutting the pieces out"))
