"""What the daemon and the console's process send each other, besides the line's events and requests."""

from dataclasses import dataclass
from pathlib import Path

from pickline.arrays import Size
from pickline.config.schema import Config
from pickline.events.bus import Event
from pickline.events.requests import Request

BY = "the console"


@dataclass(frozen=True, slots=True)
class ConsoleSetup:
    """What the server is told once: the config with which the line started, its file, and the camera's size."""

    config: Config
    file: Path | None
    picture_size: Size

    @property
    def state_dir(self) -> str:
        return str(self.config.state_dir)


@dataclass(frozen=True, slots=True)
class ExpiringRequest:
    """A request that is dropped if the daemon reads it only after `time.monotonic()` has passed `expires_s`."""

    request: Request
    expires_s: float


@dataclass(frozen=True, slots=True)
class PictureRequest:
    """A request for the camera's whole picture."""


@dataclass(frozen=True, slots=True)
class Watching:
    """A notice of whether any page follows the line. While none does, the daemon sends only its status."""

    watched: bool


@dataclass(frozen=True, slots=True)
class JournalEntry:
    """An event for the journal alone, such as the mark of a load."""

    event: Event


ToDaemon = Request | ExpiringRequest | PictureRequest | Watching | JournalEntry
