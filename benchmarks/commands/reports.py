"""The reports on days, shifts and loads."""

from datetime import date, timedelta
from pathlib import Path

from benchmarks.commands.inputs import clip, plant_line
from benchmarks.commands.records import LARGE, LAST_TICKET, SMALL
from benchmarks.commands.timing import command


def measure(folder: Path) -> None:
    for records in (SMALL, LARGE):
        about = f"a {records.days}-day journal"
        home = folder / str(records.days)
        line = plant_line(clip(home, (1280, 720), 0.2))
        records.write(home / "state")
        files = "--html", home / "report.html", "--csv", home / "report.csv"
        days = "--from", date.today() - timedelta(records.days), "--to", date.today()
        command(f"report, the last shift, {about}", "report", line, *files)
        command(f"report, all by shift, {about}", "report", line, *days, "--by", "shift", *files)
        command(f"report --loads, {about}", "report", line, "--loads")
        command(f"report --load, of {records.pieces:,} pieces", "report", line, "--load", LAST_TICKET, *files)
