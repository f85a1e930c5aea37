"""A report in each of its forms, for `pickline report` and the console alike."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from pydantic import TypeAdapter

from pickline.config.schema import Config
from pickline.errors import PicklineError
from pickline.journal.history import History, read_history
from pickline.journal.loads import LoadSummary, pictures_of, read_load
from pickline.journal.periods import PeriodKind, usual_kind
from pickline.journal.report import history_as_html, load_as_html
from pickline.journal.spreadsheet import as_csv


class JournalReport(Protocol):
    """A report that has been read from the journal."""

    @property
    def file_stem(self) -> str: ...

    @property
    def pieces(self) -> int: ...

    def html(self) -> bytes: ...

    def csv(self) -> bytes: ...

    def json(self) -> bytes: ...


@dataclass(frozen=True, slots=True)
class PeriodReport:
    """The report of a shift, or of any stretch of time."""

    config: Config
    history: History

    @classmethod
    def read(cls, config: Config, start: datetime, end: datetime, by: PeriodKind | None = None) -> "PeriodReport":
        if end <= start:
            raise PicklineError(f"The report would end at {end}, before it begins. Give a later end.")
        return cls(config, read_history(str(config.state_dir), start, end, by or usual_kind(start, end), config.shifts))

    @property
    def file_stem(self) -> str:
        return f"{self.config.name}-{self.history.total.start:%Y-%m-%d-%H%M}"

    @property
    def pieces(self) -> int:
        return self.history.total.pieces

    def html(self) -> bytes:
        return history_as_html(self.config.name, self.history).encode()

    def csv(self) -> bytes:
        return as_csv(self.history.periods, self.history.total)

    def json(self) -> bytes:
        return TypeAdapter(History).dump_json(self.history)


@dataclass(frozen=True, slots=True)
class LoadReport:
    """The report of one truck's load, or of a batch."""

    config: Config
    load: LoadSummary

    @classmethod
    def read(cls, config: Config, name: str) -> "LoadReport":
        return cls(config, read_load(str(config.state_dir), name))

    @property
    def file_stem(self) -> str:
        # A ticket may hold anything, a slash included.
        ticket = re.sub(r"[^\w-]+", "_", self.load.total.label.removeprefix("#"))
        return f"{self.config.name}-load-{ticket[:40]}"

    @property
    def pieces(self) -> int:
        return self.load.total.pieces

    def html(self) -> bytes:
        pictures = pictures_of(str(self.config.state_dir), self.load)
        return load_as_html(self.config.name, self.load, pictures).encode()

    def csv(self) -> bytes:
        return as_csv([self.load.total], self.load.total, label_prefix="load ")

    def json(self) -> bytes:
        return TypeAdapter(LoadSummary).dump_json(self.load)
