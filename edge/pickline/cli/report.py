"""The command that reports on a line's history."""

from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from pickline.cli.common import AsJson, ConfigFile, print_json, print_rows
from pickline.errors import PicklineError

if TYPE_CHECKING:
    from pickline.config.schema import Config
    from pickline.journal.downloads import JournalReport

LOADS_LISTED = 50
_FORMATS = ["%Y-%m-%d", "%Y-%m-%dT%H:%M", "%Y-%m-%d %H:%M"]


def report(
    config: ConfigFile,
    first: Annotated[
        datetime | None,
        typer.Option("--from", formats=_FORMATS, help="The first day or time. Default: the last whole shift."),
    ] = None,
    last: Annotated[
        str | None, typer.Option("--to", help="A time, or a day, which is included. Default: the day of --from.")
    ] = None,
    shift: Annotated[
        str | None, typer.Option(help="The shift of this name on the day of --from, or else its latest.")
    ] = None,
    by: Annotated[
        Literal["hour", "shift", "day"] | None,
        typer.Option(help="The period that each row covers. Default: one that suits the report's length."),
    ] = None,
    load: Annotated[
        str | None, typer.Option(help="Report on the load with this ticket, or with this number as in '#12'.")
    ] = None,
    loads: Annotated[bool, typer.Option("--loads", help="List the latest loads, and write no report.")] = False,
    html: Annotated[
        Path | None, typer.Option(help="The HTML file. Default: one in this folder, unless --csv or --json is given.")
    ] = None,
    csv: Annotated[Path | None, typer.Option(help="Write the figures to this CSV file.")] = None,
    as_json: AsJson = False,
) -> None:
    """Report on a shift, a range of dates or a truck's load, as one HTML file or as CSV. Times are local.

    Example: pickline report line.toml --from 2027-01-01 --to 2027-01-31 --html january.html --csv january.csv

    Example: pickline report line.toml --load H1041
    """
    from pickline.config.effective import effective_config
    from pickline.journal.downloads import LoadReport, PeriodReport

    if (loads or load is not None) and (first or last or shift or by):
        raise PicklineError("A load has its own times. Give --load or --loads without --from, --to, --shift and --by.")
    if loads and (load is not None or html or csv):
        raise PicklineError("--loads only lists the loads. For a report on one, give --load TICKET in its place.")
    line = effective_config(config)
    if loads:
        _list_loads(line, as_json)
    elif load is not None:
        _write(LoadReport.read(line, load), html, csv, as_json)
    else:
        start, end = _times(line, first, last, shift)
        _write(PeriodReport.read(line, start, end, by), html, csv, as_json)


def _times(line: "Config", first: datetime | None, last: str | None, shift: str | None) -> tuple[datetime, datetime]:
    from pickline.journal.periods import last_whole_shift, named_shift

    if shift is not None and last:
        raise PicklineError("A shift has its own end. Give --shift without --to.")
    if shift is not None:
        period = named_shift(shift, first, line.shifts)
    elif first:
        return first, _end(last or f"{first:%Y-%m-%d}")
    elif last:
        raise PicklineError("--to needs --from.")
    else:
        period = last_whole_shift(line.shifts)
    return period.start, period.end


def _end(text: str) -> datetime:
    is_a_day = len(text) <= len("2027-01-31")
    try:
        return datetime.fromisoformat(text).replace(tzinfo=None) + timedelta(days=is_a_day)
    except (ValueError, OverflowError):
        raise PicklineError(f"--to is {text}. Give a day or a time, as in 2027-01-31 or 2027-01-31T14:00.") from None


def _write(report: "JournalReport", html: Path | None, csv: Path | None, as_json: bool) -> None:
    from pickline.files import write_whole

    if as_json:
        print(report.json().decode())
    if not (html or csv or as_json):
        html = Path(f"{report.file_stem}.html")
    for path, content in ((html, report.html), (csv, report.csv)):
        if path:
            write_whole(path, content())
            typer.echo(f"{path}: {report.pieces:,} pieces", err=as_json)


def _list_loads(line: "Config", as_json: bool) -> None:
    from pydantic import TypeAdapter

    from pickline.journal.loads import MarkedLoad, latest_loads

    loads = latest_loads(str(line.state_dir), LOADS_LISTED)
    if as_json:
        print_json(TypeAdapter(list[MarkedLoad]).dump_python(loads, mode="json"))
        return
    rows = [(load.total.label, load.start, load.end or "open", load.total.pieces, load.note or "") for load in loads]
    print_rows([("load", "start", "end", "pieces", "note"), *rows])
