"""The command `pickline data label`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from pickline.cli.common import AsJson, ExamplesFile, Threads, counted, print_json, progress
from pickline.errors import PicklineError
from pickline_train.labelling.hub import SAM, SIGLIP, require_transformers


def label(
    photos: Annotated[Path, typer.Argument(help="A folder of photos, or a dataset whose boxes are to get outlines.")],
    materials: Annotated[
        str | None, typer.Option(help='What the pieces can be: "brick, wood, rebar = rusty steel bar".')
    ] = None,
    line: Annotated[Path | None, typer.Option(help="Name the pieces by the examples of this line's config.")] = None,
    examples: ExamplesFile = None,
    out: Annotated[Path, typer.Option(help="A new folder for the copy.")] = Path("labelled"),
    relabel: Annotated[bool, typer.Option("--relabel", help="Ignore the labels that the photos have.")] = False,
    model: Annotated[str, typer.Option(help="The detector that finds the pieces: an ONNX file.")] = "detector",
    min_score: Annotated[
        float | None,
        typer.Option(
            min=0.01, max=1, help="The lowest score that counts as a piece. Default: the detector's threshold."
        ),
    ] = None,
    sam: Annotated[str, typer.Option(help="The SAM 2.1 model: its name on Hugging Face, or a folder.")] = SAM,
    siglip: Annotated[str, typer.Option(help="The SigLIP 2 model: its name on Hugging Face, or a folder.")] = SIGLIP,
    threads: Threads = None,
    as_json: AsJson = False,
) -> None:
    """Label photos without drawing. Models find, outline and name the pieces, or outline a dataset's boxes.

    It writes a copy of the photos with COCO labels, and a sheet on which to check them. The first use downloads
    1.7 GB of models. If it is stopped, run it again, and it goes on where it was.

    Example: pickline data label photos --materials "brick, wood, rebar"
    """
    require_transformers()
    from pickline_train.cpu import use_cpu_fully
    from pickline_train.labelling.job import LabellingModels, label_dataset
    from pickline_train.labelling.words import parse_materials

    if sum(option is not None for option in (materials, line, examples)) > 1:
        raise PicklineError("--materials, --line and --examples each say how to name the pieces. Give only one.")
    descriptions = None if materials is None else parse_materials(materials)
    embedder = "embedder"
    if line:
        examples, embedder = _naming_of(line)
    if examples and not examples.is_file():
        raise PicklineError(f"{examples}: no such file of examples. Make one with `pickline teach`.")
    use_cpu_fully(threads)
    models = LabellingModels(descriptions, examples, model, embedder, min_score, sam, siglip)
    result = label_dataset(photos, out, models, relabel, progress)
    if as_json:
        print_json(result)
    else:
        _print_result(result)


def _naming_of(line: Path) -> tuple[Path, str]:
    """The line's file of examples, and its embedder."""
    from pickline.config.effective import effective_config, examples_file

    config = effective_config(line)
    return examples_file(config), config.model.embedder


def _print_result(result: dict[str, Any]) -> None:
    print(f"{result['out']}: {result['photos']} photos, of which {result['model_labelled_photos']} are model-labelled.")
    print(f"Pieces: {counted(result['pieces'])}.")
    doubts = {
        "Photos in which no piece was found": result["photos_with_no_piece"],
        "Doubtful names": result["doubtful_names"],
        "Boxes in which no outline was found": result["boxes_left_without_outline"],
    }
    for what, count in doubts.items():
        if count:
            print(f"{what}: {count}.")
    print(f"Check the labels before you train on them: {result['sheet']}")
