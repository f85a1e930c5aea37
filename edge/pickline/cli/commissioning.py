"""Commands that fit a line to its plant."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from pickline.cli.common import AsJson, SourceOverride, Threads, print_json, print_rows
from pickline.cli.training import Device, call_extra
from pickline.errors import PicklineError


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
    from pickline.daemon.config_file import load_config, rewrite_config, with_state_dir
    from pickline.daemon.switchboard import is_running
    from pickline.files import write_whole

    if bool(config) == bool(sheet) or (sheet and sheet.suffix.lower() != ".pdf"):
        raise PicklineError("Give either a config, or --sheet with a name that ends in .pdf.")
    if sheet:
        write_whole(sheet, Sheet(paper).pdf())
        return
    assert config
    line = with_state_dir(load_config(config, source), config)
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
    material: str,
    source: Annotated[str | None, typer.Option(help="A folder or a video of that material alone.")] = None,
    line: Annotated[Path | None, typer.Option(help="A line's TOML file: its camera, window and present model.")] = None,
    also: Annotated[
        list[str] | None, typer.Option(metavar="MATERIAL=SOURCE", help="A batch of another material.")
    ] = None,
    keep: Annotated[Path | None, typer.Option(help="Labelled photos of what the model knows, to rehearse.")] = None,
    init: Annotated[
        str | None, typer.Option(help="Weights to start from. Default: the line's, or the shipped.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="Default: runs/MATERIAL. Run it again to resume.")] = None,
    seconds: Annotated[float, typer.Option(min=5, max=3600, help="For how long to watch a live camera.")] = 120,
    steps: Annotated[int, typer.Option(min=10, help="Of training, each on 16 scenes.")] = 500,
    target: Literal["cpu", "tensorrt"] = "cpu",
    device: Device = None,
    threads: Threads = None,
    as_json: AsJson = False,
) -> None:
    """Teach the detector a material from a batch of it, with automatic labels. It needs the train extra.

    Example: pickline teach wood --line line.toml && pickline model line.toml runs/wood/model.onnx
    """
    batches = {material: source}
    for text in also or ():
        name, _, place = text.partition("=")
        if not (name and place) or name.casefold() in map(str.casefold, batches):
            raise PicklineError(f"--also is {text}. Give another material and its pictures, as in tile=photos/tile.")
        batches[name] = place
    out = out or Path("runs", material.replace("/", "_"))
    result = call_extra("teach", batches, line, keep, init, out, seconds, steps, target, device, threads)
    if as_json:
        print_json(result)
        return
    print(f"{result['model']}, on held-out pictures with automatic labels. {result['sheet']} shows what was taken.")
    print_rows(
        [
            ("material", "pieces taken", "held out", "mAP50 before", "after"),
            *((name, *each.values()) for name, each in result["materials"].items()),
        ]
    )
