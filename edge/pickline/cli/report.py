"""The command that reports on a line's history."""

from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated, Literal

import typer

from pickline.cli.common import AsJson, ConfigFile
from pickline.errors import PicklineError

_FORMATS = ["%Y-%m-%d", "%Y-%m-%dT%H:%M", "%Y-%m-%d %H:%M"]


def report(
    config: ConfigFile,
    first: Annotated[
        datetime | None, typer.Option("--from", formats=_FORMATS, help="Default: the last whole shift.")
    ] = None,
    last: Annotated[
        str | None, typer.Option("--to", help="A time, or a day, which is included. Default: that of --from.")
    ] = None,
    shift: Annotated[
        str | None, typer.Option(help="The shift of this name on the day of --from, or its latest.")
    ] = None,
    by: Annotated[Literal["hour", "shift", "day"] | None, typer.Option(help="Default: by the report's length.")] = None,
    html: Annotated[Path | None, typer.Option(help="Default: NAME-DATE.html, unless --csv or --json is given.")] = None,
    csv: Path | None = None,
    as_json: AsJson = False,
) -> None:
    """Write a shift or a range of dates as one HTML file, and as CSV. Times are local.

    Example: pickline report line.toml --from 2027-01-01 --to 2027-01-31 --html january.html --csv january.csv
    """
    from pydantic import TypeAdapter

    from pickline.config.effective import effective_config
    from pickline.files import write_whole
    from pickline.journal.history import History, read_history, shift_at
    from pickline.journal.report import as_csv, as_html

    line = effective_config(config)
    if shift is not None and (shift not in line.shifts or last):
        raise PicklineError(f"--shift takes one of {', '.join(line.shifts)}, and no --to.")
    if shift:
        start = datetime.combine(first or datetime.now(), line.shifts[shift])
        _, start, end = shift_at(start - timedelta(days=not first and start > datetime.now()), line.shifts)
    elif first:
        start, end = first, _end(last or f"{first:%Y-%m-%d}")
    elif last:
        raise PicklineError("--to needs --from.")
    else:
        _, start, end = shift_at(shift_at(datetime.now(), line.shifts)[1] - timedelta(minutes=1), line.shifts)
    if end <= start:
        raise PicklineError(f"The report would end at {end}, before it begins. Check --from and --to.")
    days = (end - start) / timedelta(days=1)
    history = read_history(
        str(line.state_dir), start, end, by or ("hour" if days <= 2 else "shift" if days <= 14 else "day"), line.shifts
    )
    if as_json:
        print(TypeAdapter(History).dump_json(history).decode())
    html = html or (None if csv or as_json else Path(f"{line.name}-{start:%Y-%m-%d-%H%M}.html"))
    for path, content in ((html, as_html(line.name, history).encode()), (csv, as_csv(history))):
        if path:
            write_whole(path, content)
            typer.echo(f"{path}: {history.total.pieces:,} pieces", err=as_json)


def _end(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text).replace(tzinfo=None) + timedelta(days=len(text) <= len("2027-01-31"))
    except (ValueError, OverflowError):
        raise PicklineError(f"--to is {text}. Give a day or a time, as in 2027-01-31 or 2027-01-31T14:00.") from None
