"""Commands that fit a line to its plant."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from pickline.cli.common import AsJson, SourceOverride, print_json, print_rows
from pickline.errors import PicklineError

if TYPE_CHECKING:
    from pickline.config.file import Changes


def calibrate(
    config: Annotated[Path | None, typer.Argument(help="The line's TOML file, which is rewritten.")] = None,
    sheet: Annotated[Path | None, typer.Option(help="Only write the sheet to print, as this PDF file.")] = None,
    paper: Annotated[Literal["a3", "a4", "letter"], typer.Option(help="The paper's size, for --sheet.")] = "a4",
    a_to_b_mm: Annotated[
        float | None,
        typer.Option(
            min=50, max=2000, help="The distance from cross A to cross B on the printed sheet. Default: you are asked."
        ),
    ] = None,
    no_sheet: Annotated[
        bool, typer.Option("--no-sheet", help="Measure only the lens's distortion, from pieces that ride by.")
    ] = False,
    source: SourceOverride = None,
    seconds: Annotated[float, typer.Option(min=1, max=600, help="For how long to watch a live camera.")] = 45,
    picker: Annotated[
        list[str] | None,
        typer.Option(help="Also measure this arm's own coordinates, by having it touch the sheet. Repeatable."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Measure the window, the lens, the encoder and the camera's height and delay, from a printed sheet.

    First write the sheet and print it. Then stop the line, start this command, and let the sheet ride the belt.

    Example: pickline calibrate --sheet sheet.pdf

    Example: pickline calibrate line.toml --picker arm1
    """
    from pickline.belt.camera_shift import forget_views
    from pickline.calibration import session
    from pickline.calibration.sheet import Sheet
    from pickline.config.effective import effective_config
    from pickline.config.file import rewrite_config
    from pickline.config.running import is_running
    from pickline.files import write_whole

    if bool(config) == bool(sheet) or (sheet and sheet.suffix.lower() != ".pdf"):
        raise PicklineError(
            "Give either a config, or --sheet with a name that ends in .pdf.\n"
            "`pickline calibrate --sheet sheet.pdf` writes the sheet. `pickline calibrate line.toml` measures with it."
        )
    if no_sheet and (sheet or picker or a_to_b_mm):
        raise PicklineError("--no-sheet measures the lens alone. Leave out --sheet, --picker and --a-to-b-mm.")
    if sheet:
        write_whole(sheet, Sheet(paper).pdf())
        typer.echo(f"Wrote {sheet}. Print it, and glue it to a flat board.", err=True)
        return
    assert config
    line = effective_config(config, source)
    if is_running(line.state_dir):
        raise PicklineError(f"{line.name} is running, and its pickers could move. Stop it first.")
    if no_sheet:
        changes = session.calibrate_lens(line, seconds)
        rewrite_config(config, changes, source)
        _print_changes(changes, {}, as_json)
        return
    changes, errors = session.calibrate(line, a_to_b_mm, seconds, picker or [], _ask)
    rewrite_config(config, changes, source)
    forget_views(line.state_dir)
    _print_changes(changes, errors, as_json)
    if not as_json:
        print("The pickers' places count from the window's upstream edge, so check them.")


def _ask(question: str) -> str:
    try:
        return str(typer.prompt(question, err=True))
    except typer.Abort as error:
        raise PicklineError(
            "There was no answer, so the config is left as it is.\n"
            "Run this at a terminal. A script can give the sheet's measured length as --a-to-b-mm."
        ) from error


def _print_changes(changes: "Changes", errors: dict[str, float], as_json: bool) -> None:
    values = {".".join(map(str, key)): value for key, value in changes.items()}
    if as_json:
        print_json({"values": values, "errors_mm": errors})
        return
    shown = {key: "removed: it was of the old window" if new is None else new for key, new in values.items()}
    print_rows([*shown.items(), *((f"error, {name}", f"{mm} mm") for name, mm in errors.items())])
