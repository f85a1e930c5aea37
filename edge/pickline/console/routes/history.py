"""The History view's figures, and the reports to download."""

from datetime import date, datetime, time, timedelta
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Response

from pickline.config.schema import Config
from pickline.console.messages import ConsoleSetup
from pickline.console.routes.common import attachment
from pickline.journal.downloads import JournalReport, LoadReport, PeriodReport
from pickline.journal.history import History, read_history
from pickline.journal.periods import PeriodKind, last_whole_shift, named_shift, period_at

Day = Annotated[date | None, Query(ge=date(1971, 1, 1), le=date(8999, 1, 1))]


def routes(setup: ConsoleSetup) -> APIRouter:
    router = APIRouter(prefix="/api")
    config = setup.config

    @router.get("/history")
    def history(hours: Annotated[int, Query(ge=1, le=24 * 400)] = 24, by: PeriodKind = "hour") -> History:
        """The last so many hours, widened to whole periods. Only the present period is `partial`."""
        now = datetime.now()
        start = period_at(now - timedelta(hours=hours - 1), by, config.shifts).start
        end = period_at(now, by, config.shifts).end
        return read_history(setup.state_dir, start, end, by, config.shifts)

    @router.get("/report.{form}", response_class=Response)
    def report(
        form: Literal["html", "csv", "json"], day: Day = None, shift: str | None = None, load: str | None = None
    ) -> Response:
        """The report of a load by its ticket, of a shift that begins on `day`, of that day, or of the last shift."""
        read = _read(config, day, shift, load)
        content = {"html": read.html, "csv": read.csv, "json": read.json}[form]()
        media_type = "application/json" if form == "json" else f"text/{form}"
        return Response(content, media_type=media_type, headers=attachment(f"{read.file_stem}.{form}"))

    return router


def _read(config: Config, day: date | None, shift: str | None, load: str | None) -> JournalReport:
    if load is not None:
        return LoadReport.read(config, load)
    midnight = datetime.combine(day, time()) if day else None
    if shift:
        period = named_shift(shift, midnight, config.shifts)
    elif midnight:
        period = period_at(midnight, "day", config.shifts)
    else:
        period = last_whole_shift(config.shifts)
    return PeriodReport.read(config, period.start, period.end)
